"""A watch of Events, which get no bookmarks, must keep its version fresh and still miss nothing."""

import asyncio
import contextlib
import time

import pytest

from exporter.model.health import Source
from exporter.model.store import Store
from exporter.sources import streams
from exporter.sources.kube import watch
from exporter.sources.kube.client import Client
from exporter.sources.kube.resource import Resource
from exporter.sources.kube.settings import KubeSettings
from exporter.sources.kube.watch import Connection, Watch
from tests.lab import objects
from tests.lab.proxy import Proxy
from tests.lab.waiting import eventually
from tests.sources.kube.scripted import (
    bookmark,
    drop,
    event,
    hang,
    listing,
    refusal,
    status,
    stream,
    watching,
)

EVENTS = Resource("", "v1", "events", "Node")  # of the kind that the script's objects have


def after(seconds):
    return lambda _: asyncio.sleep(seconds)


def slowly(seconds, answer):
    async def late(request):
        await asyncio.sleep(seconds)
        return await answer(request)

    return late


@pytest.mark.usefixtures("virtual_time")
@pytest.mark.parametrize(
    ("watched", "newest", "resumed"),
    [
        pytest.param(stream(after(2.5)), listing("9"), "9", id="quiet to its end"),
        pytest.param(stream(bookmark("6"), after(2.5)), listing("9"), "9", id="news before the checkpoint"),
        pytest.param(stream(after(2), bookmark("6"), after(0.5)), listing("9"), "6", id="news after it"),
        pytest.param(stream(after(1.5)), listing("9"), "5", id="ended early"),
        pytest.param(stream(after(2.5), drop), listing("9"), "5", id="broken"),
        pytest.param(stream(hang), listing("9"), "5", id="silent"),
        pytest.param(stream(after(2.5)), refusal(403), "5", id="no checkpoint"),
        pytest.param(stream(after(2.5)), slowly(1.3, listing("9")), "5", id="a late checkpoint"),
    ],
)
async def test_the_version_advances_only_if_nothing_can_be_missed(tmp_path, monkeypatch, watched, newest, resumed):
    monkeypatch.setattr(watch, "UNCACHED_WATCH_SHARE", (0.5, 0.5))
    async with watching(tmp_path, [listing("5"), watched, newest], EVENTS, idle_timeout=4) as script:
        await script.played()
        assert script.asked[1].query["timeoutSeconds"] == "2"
        assert script.calls[3] == ("watch", resumed)


async def test_every_list_is_paged(tmp_path):
    async with watching(tmp_path, [listing("5"), stream(event("ERROR", status(410))), listing("9")], EVENTS) as script:
        await script.played()
        assert script.asked[0].query == script.asked[2].query == {"limit": "2500"}


async def test_a_quiet_watch_outlives_a_compaction_on_the_real_server(own_cluster):
    claim, store = objects.node("subject"), Store()
    with Proxy(own_cluster) as proxy:
        token = own_cluster.grant("events", events=["list", "watch"])
        settings = KubeSettings(str(proxy.kubeconfig(token)), idle_timeout=3)
        [each, *_] = (each for each in streams.standing(settings) if each.source is Source.EVENTS)
        link = store.health.link(each.source)

        async def watch_from(revision):
            def versions():
                return [int(request.query["resourceVersion"]) for request in proxy.watches("/events")]

            await eventually(lambda: max(versions(), default=0) >= revision)

        async with contextlib.aclosing(await Client.connect(settings)) as client:
            watcher = Watch(Connection(client, settings, time.time), each.resource, each.decode, each.feed(store), link)
            task = asyncio.create_task(watcher.run())
            await watch_from(1)
            unrelated = own_cluster.plant(objects.event(claim, "Pulled", component="kubelet"))
            revision = int(unrelated["metadata"]["resourceVersion"])
            await watch_from(revision)
            own_cluster.etcd.compact()
            await watch_from(revision + 1)
            own_cluster.plant(objects.event(claim, "DisruptionBlocked", "a PDB"))
            await eventually(lambda: len(store.events) == 1)
            task.cancel()
            await asyncio.wait([task])
    assert (link.status.tallies["lists"], link.error) == (1, "")
