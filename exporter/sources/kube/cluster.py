"""Everything that is read from the API server."""

import asyncio

from exporter.model.health import Source
from exporter.model.store import Store
from exporter.sources import streams
from exporter.sources.kube import once
from exporter.sources.kube.custom_resources import CustomResources
from exporter.sources.kube.lease_check import LeaseCheck
from exporter.sources.kube.node_pods import NodePods
from exporter.sources.kube.tenants import TenantReader
from exporter.sources.kube.watch import Connection, Watch


class ClusterSource:
    def __init__(self, connection: Connection, store: Store, grace: float) -> None:
        self._connection, self._store = connection, store
        self._watches = [Watch.of(connection, store, stream) for stream in streams.standing(connection.settings)]
        [leases] = (watch for watch in self._watches if watch.link.status.source is Source.LEASE)
        self._lease_check = LeaseCheck(connection, store, leases.sink)
        self._custom_resources = CustomResources(connection, store)
        self._tenants = TenantReader(connection, store)
        self._node_pods = NodePods(connection, store, grace)
        # AWS's sources are left out, since they are first asked once these have settled.
        self._sources = [
            each for name, each in store.health.sources.items() if name.watched or name is Source.DISCOVERY
        ]
        store.sought = connection.settings.sought

    @property
    def settled(self) -> bool:
        """Whether the nodes have been listed, and every other source has delivered or failed."""
        return (
            self._store.health.sources[Source.NODES].loaded
            and all(status.answered for status in self._sources)
            and self._custom_resources.complete
            and self._node_pods.complete
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches:
                tasks.create_task(watch.run())
            tasks.create_task(self._custom_resources.run())
            tasks.create_task(self._node_pods.run())
            tasks.create_task(self._tenants.run())
            tasks.create_task(self._lease_check.run())

    async def read_once(self, *further: streams.Stream) -> None:
        watches = self._watches + [Watch.of(self._connection, self._store, stream) for stream in further]
        await asyncio.gather(self._custom_resources.read_once(), once.read_once(self._connection, watches))
        await self._node_pods.read_once()
