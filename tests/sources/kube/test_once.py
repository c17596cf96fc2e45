"""The commands' one list of Events, on a real API server."""

import asyncio
import contextlib

import pytest

from exporter.model.health import Source
from exporter.model.store import Store
from exporter.sources import streams
from exporter.sources.kube import once, watch
from exporter.sources.kube.client import Client
from exporter.sources.kube.settings import KubeSettings
from exporter.sources.kube.watch import Connection, Watch
from tests.lab import objects
from tests.lab.proxy import Proxy

AT = 1_780_315_200


@pytest.fixture
def proxy(cluster):
    node, pod = objects.node("a"), objects.pod("web-0", "a")
    sent = [
        (node, "FailedDraining", "Failed to drain node", "karpenter", "Warning"),
        (node, "Drained", "All pods are gone", "karpenter", "Normal"),
        (node, "NodeNotReady", "Node a status is now: NodeNotReady", "node-controller", "Normal"),
        (node, "Starting", "Starting kubelet.", "kubelet", "Normal"),
        (pod, "FailedScheduling", "Failed to schedule pod, no nodepools found", "karpenter", "Warning"),
        (pod, "FailedScheduling", "0/1 nodes are available", "default-scheduler", "Warning"),
        (pod, "FailedMount", "No volume", "kubelet", "Warning"),
        (pod, "Evicted", "Evicted pod: Drifted", "karpenter", "Normal"),
        (pod, "Scheduled", "Successfully assigned default/web-0 to a", "default-scheduler", "Normal"),
        (pod, "Pulled", "Pulled an image", "kubelet", "Normal"),
    ]
    cluster.plant(*(objects.event(*said, at=AT, component=sender) | {"type": type_} for *said, sender, type_ in sent))
    with Proxy(cluster) as proxy:
        yield proxy


async def read(proxy, how, *further):
    settings, store = KubeSettings(kubeconfig=str(proxy.kubeconfig())), Store()
    wanted = [stream for stream in streams.standing(settings) if stream.source is Source.EVENTS]
    async with contextlib.aclosing(await Client.connect(settings)) as client:
        connection = Connection(client, settings, lambda: AT)
        await how(connection, [Watch.of(connection, store, stream) for stream in (*wanted, *further)])
    return store


async def one_by_one(_, watches):
    await asyncio.gather(*(each.read_once() for each in watches))


def held(store):
    return set(store.every_event()), set(store.bindings), store.disruptions.pending


@pytest.mark.parametrize("further", [(), (streams.BINDINGS,)])
async def test_one_list_gives_what_a_list_for_each_stream_does(proxy, monkeypatch, further):
    monkeypatch.setattr(watch, "UNCACHED_PAGE_SIZE", 3)
    store = await read(proxy, once.read_once, *further)
    assert len([each for each in proxy.requests if "continue" not in each.query]) == 1
    assert store.health.up(Source.EVENTS)
    assert held(store) == held(await read(proxy, one_by_one, *further))
    assert list(map(len, held(store))) == [4, len(further), 1]


async def test_if_it_fails_the_source_is_down_and_nothing_is_held(proxy):
    proxy.refuse("events")
    store = await read(proxy, once.read_once)
    assert not store.health.up(Source.EVENTS)
    assert store.health.sources[Source.EVENTS].error.startswith("cannot list events")
    assert not any(held(store))
