"""`serve` watches a cluster, and serves metrics and pages. If one of its tasks fails, they all stop."""

import asyncio
import gc
import logging
import os
from functools import partial
from typing import NoReturn

from exporter.cli.config import Config
from exporter.cli.load import connect
from exporter.cli.lookups import look_up
from exporter.cli.recording import Recording
from exporter.engine.run import Engine
from exporter.model.disruptions import MOST_KEPT
from exporter.model.log import MAX_FOLLOWED_STORIES
from exporter.outputs.plan_route import PlanRoute
from exporter.outputs.reports import Reports
from exporter.outputs.server import PLAN_ROUTE, Routes, listening
from exporter.outputs.status import StatusPages
from exporter.runtime.process import keep_heap_small, until_signalled
from exporter.sources import probes
from exporter.sources.details.readers import ClusterReader, RateLimit
from exporter.sources.kube.cluster import ClusterSource
from exporter.sources.kube.watch import Connection
from exporter.sources.logs.live import LogSource

log = logging.getLogger(__name__)

TICK = 1
SYNC_POLL = 0.02
LOOK_UP_TIMEOUT = 3  # a page waits this long for the API server, and then does without


def run(config: Config) -> int:
    keep_heap_small()
    asyncio.run(until_signalled(serve(config)))
    return 0


async def serve(config: Config) -> None:
    """Run until cancelled."""
    synced, own_probes = asyncio.Event(), probes.configured(config.probes, os.environ)
    async with connect(config) as (snapshot, connection):
        store, clock, client = snapshot.store, snapshot.clock, connection.client
        store.disruptions.capacity, store.log.most_stories = MOST_KEPT, MAX_FOLLOWED_STORIES
        engine = snapshot.engine()
        cluster = ClusterSource(connection, store, config.rules.grace)
        reports = Reports.of(engine, clock, connection.store_lock)
        reader = ClusterReader(client, store, LOOK_UP_TIMEOUT, RateLimit())
        pages = StatusPages(engine.rules.cluster, reports, partial(look_up, store, reader))
        handlers = {PLAN_ROUTE: PlanRoute(partial(_plan, config)).handle, **pages.handlers()}
        routes = Routes(reports, synced.is_set)
        async with listening(routes, config.web, handlers), asyncio.TaskGroup() as tasks:
            await client.set_clock()  # before anything is dated
            recording = Recording(store, engine.rules, clock)
            tasks.create_task(cluster.run())
            tasks.create_task(_tick(engine, connection))
            for probe in own_probes:
                tasks.create_task(probe.run(clock, store.record_probe))
            while not cluster.settled:  # noqa: ASYNC110 - it depends on a dozen streams, and only this once
                await asyncio.sleep(SYNC_POLL)
            log.info("read %d nodes and %d NodeClaims from %s", len(store.nodes), len(store.claims), client.server)
            gc.freeze()  # or each full collection would walk the imported modules, and hold up a scrape for 40 ms
            synced.set()
            tasks.create_task(recording.run(reports, connection.store_lock))
            tasks.create_task(LogSource(connection, store).run())
            # Only now, so that no instance is judged against a list of claims that is older than it.
            if snapshot.aws:
                tasks.create_task(snapshot.aws.run())


async def _plan(config: Config, question: bytes) -> bytes:
    from exporter.cli.commands.plan import plan_for_client  # most exporters are never asked, and need not carry it

    return await plan_for_client(config, question)


async def _tick(engine: Engine, connection: Connection) -> NoReturn:
    while True:
        await asyncio.sleep(TICK)
        async with connection.store_lock:
            engine.tick(connection.clock())
