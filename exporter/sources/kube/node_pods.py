"""Reads the pods of nodes that are not Ready, and of no others, so that cost follows nodes and not pods."""

import asyncio
from collections import OrderedDict
from typing import NoReturn

from exporter.model.health import Link, Source
from exporter.model.readiness import outages
from exporter.model.records import Node
from exporter.model.store import Occupancy, Store
from exporter.sources.kube.decoding.pods import decode_pod
from exporter.sources.kube.watch import Connection, Resource, Watch

REVIEW_INTERVAL = 0.5
CONCURRENT_LISTS = 8


class NodePods:
    """The longest outages get a watch each. Past the bound on watches, nodes are listed in rotation."""

    def __init__(self, connection: Connection, store: Store, grace: float) -> None:
        self._connection = connection
        self._store = store
        self._grace = grace
        self._watched: dict[str, tuple[Watch, asyncio.Task[NoReturn]]] = {}
        self._rotation: OrderedDict[str, Watch] = OrderedDict()  # next in turn first
        self._being_listed: str | None = None
        self._rotation_link = store.health.link(Source.PODS)
        self._rotation_link.load(connection.clock())

    @property
    def complete(self) -> bool:
        """Whether the nodes that are due a watch have been read, or cannot be."""
        if self._rotation_link.status.failing_since is not None:
            return True
        due = list(self._due())[: self._connection.settings.max_pod_watches]
        return all(uid in self._store.occupancy and self._store.occupancy[uid].listed for uid in due)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._rotate())
            while True:
                self._review(tasks)
                await asyncio.sleep(REVIEW_INTERVAL)

    async def read_once(self) -> None:
        nodes = iter(self._due().values())

        async def read_some() -> None:
            for node in nodes:
                if await self._watch(node, self._store.health.link(Source.PODS)).read_once():
                    return

        await asyncio.gather(*(read_some() for _ in range(CONCURRENT_LISTS)))

    def _due(self) -> dict[str, Node]:
        now = self._connection.clock()
        due = [outage for outage in outages(self._store) if now - outage.since >= self._grace]
        return {outage.node.uid: outage.node for outage in due}

    def _review(self, tasks: asyncio.TaskGroup) -> None:
        due = self._due()
        for uid in self._store.occupancy.keys() - due.keys():
            del self._store.occupancy[uid]
            self._rotation.pop(uid, None)
            if uid in self._watched:
                watch, task = self._watched.pop(uid)
                task.cancel()
                watch.link.close()
        for uid, node in due.items():
            # A list that is under way could arrive after a new watch's events, and undo them.
            if uid in self._watched or uid == self._being_listed:
                continue
            if len(self._watched) < self._connection.settings.max_pod_watches:
                self._rotation.pop(uid, None)
                watch = self._watch(node, self._store.health.link(Source.PODS))
                self._watched[uid] = watch, tasks.create_task(watch.run())
            elif uid not in self._rotation:
                self._rotation[uid] = self._watch(node, self._rotation_link)
                self._rotation.move_to_end(uid, last=False)

    async def _rotate(self) -> NoReturn:
        backoff = self._connection.backoff()
        while True:
            if not self._rotation:
                if self._rotation_link.error:
                    self._rotation_link.succeed(self._connection.clock())
                await asyncio.sleep(REVIEW_INTERVAL)
                continue
            uid, watch = next(iter(self._rotation.items()))
            self._rotation.move_to_end(uid)
            self._being_listed = uid
            error = await watch.read_once()
            self._being_listed = None
            if error:
                await backoff.wait(error.retry_after)
            await self._await_next_turn()

    async def _await_next_turn(self) -> None:
        """Spread a round over the interval, but let a node that was never read go at once."""
        remaining = self._connection.settings.pod_rotation_interval / max(1, len(self._rotation))
        while remaining > 0 and self._rotation and self._store.occupancy[next(iter(self._rotation))].listed:
            await asyncio.sleep(min(remaining, REVIEW_INTERVAL))
            remaining -= REVIEW_INTERVAL

    def _watch(self, node: Node, link: Link) -> Watch:
        # The server's cache has an index on this field; any other way, it would scan every pod.
        resource = Resource("", "v1", "pods", "Pod", fields=f"spec.nodeName={node.name}")
        occupancy = self._store.occupancy.setdefault(node.uid, Occupancy())
        return Watch(self._connection, resource, decode_pod, occupancy, link)
