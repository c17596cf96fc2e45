"""Everything that is read from the API server."""

import asyncio
from typing import Any

from exporter.model.health import Source
from exporter.model.store import Feed, Store
from exporter.model.tables import Table
from exporter.sources.kube.custom_resources import CustomResources
from exporter.sources.kube.decoding.activity import EVENT_SENDERS, decode_event, decode_lease
from exporter.sources.kube.decoding.common import Decode
from exporter.sources.kube.decoding.nodes import decode_node
from exporter.sources.kube.decoding.pods import (
    decode_agent_pod,
    decode_controller_pod,
    decode_unschedulable_pod,
)
from exporter.sources.kube.node_pods import NodePods
from exporter.sources.kube.watch import Connection, Resource, Watch

# A field selector has no "or", so each sender has a watch, which leaves out the frequent reasons that are of no use.
NOISY_EVENTS = (
    "Nominated",
    "Evicted",
    "Unconsolidatable",
    "ConsolidationCandidate",
    "ConsolidationRejected",
    "ConsolidationApproved",
    "DisruptionLaunching",
    "DisruptionWaitingReadiness",
    "Launched",
    "Registered",
    "Initialized",
    "Ready",
    "Drained",
    "VolumesDetached",
    "Finalized",
)
USEFUL_EVENTS = ",".join(f"reason!={reason}" for reason in NOISY_EVENTS)


class ClusterSource:
    def __init__(self, connection: Connection, store: Store, grace: float) -> None:
        def watch(source: Source, resource: Resource, decode: Decode, table: Table[Any]) -> Watch:
            return Watch(connection, resource, decode, Feed(store, table), store.health.link(source))

        def pods(namespace: str | None = None, labels: str = "", fields: str = "") -> Resource:
            return Resource("", "v1", "pods", "Pod", namespace, labels, fields)

        settings = connection.settings
        nodes = Resource("", "v1", "nodes", "Node")
        unbound = pods(fields="spec.nodeName=,status.phase=Pending")
        controllers = pods(settings.controller_namespace, settings.controller_selector)
        agents = pods(settings.agent_namespace, settings.agent_selector)
        events = [
            Resource("", "v1", "events", "Event", fields=f"source={each},{USEFUL_EVENTS}") for each in EVENT_SENDERS
        ]
        leases = Resource(
            "coordination.k8s.io",
            "v1",
            "leases",
            "Lease",
            settings.controller_namespace,
            fields=f"metadata.name={settings.lease_name}",
        )
        self._store = store
        self._watches = [
            watch(Source.NODES, nodes, decode_node, store.nodes),
            watch(Source.PODS, unbound, decode_unschedulable_pod, store.unbound_pods),
            watch(Source.CONTROLLER, controllers, decode_controller_pod, store.controller_pods),
            watch(Source.LEASE, leases, decode_lease, store.leases),
            watch(Source.AGENTS, agents, decode_agent_pod, store.agent_pods),
            *(watch(Source.EVENTS, each, decode_event, store.events) for each in events),
        ]
        self._custom_resources = CustomResources(connection, store)
        self._node_pods = NodePods(connection, store, grace)
        self._sources = list(store.health.sources.values())
        store.sought = settings.sought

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

    async def read_once(self) -> None:
        await asyncio.gather(self._custom_resources.read_once(), *(watch.read_once() for watch in self._watches))
        await self._node_pods.read_once()
