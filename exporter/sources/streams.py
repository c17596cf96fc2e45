"""Every stream of Kubernetes objects: what is selected, how it is decoded, and where it goes in the store.

Watches, dumps and the tests' replays all go through this table, so none of them sees what another would not.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

from exporter.model.feeds import EventFeed, Feed, KarpenterEventFeed, WarningFeed
from exporter.model.health import Source
from exporter.model.store import Store
from exporter.sources.kube.decoding.activity import (
    EVENT_SENDERS,
    decode_binding,
    decode_event,
    decode_lease,
    decode_node_event,
    decode_scale_up,
    decode_taint_eviction,
    decode_warning,
)
from exporter.sources.kube.decoding.claims import decode_claim
from exporter.sources.kube.decoding.common import Decode
from exporter.sources.kube.decoding.configuration import decode_class, decode_pool
from exporter.sources.kube.decoding.controller import decode_controller_pod
from exporter.sources.kube.decoding.kinds import CLAIM_KINDS, CORE_GROUP, POOL_KINDS
from exporter.sources.kube.decoding.nodes import decode_node
from exporter.sources.kube.decoding.pdbs import decode_pdb
from exporter.sources.kube.decoding.pods import (
    decode_agent_pod,
    decode_pod,
    decode_starting_pod,
    decode_unschedulable_pod,
)
from exporter.sources.kube.resource import EVENTS, LEASES, NODES, PDBS, PODS, Resource
from exporter.sources.kube.settings import KubeSettings

# Karpenter's frequent Events that no check reads.
NOISY_EVENTS = (
    "ConsolidationCandidate",
    "ConsolidationRejected",
    "ConsolidationApproved",
    "DisruptionWaitingReadiness",
    "Ready",
    "MemoryPressure",
    "DiskPressure",
    "PIDPressure",
    "Drained",
    "VolumesDetached",
    "Finalized",
)
# Others' Warnings that come for each pod or workload, and say nothing that its status does not.
NOISY_WARNINGS = (
    "FailedScheduling",
    "NodeNotReady",
    "DNSConfigForming",
    "FailedGetResourceMetric",
    "FailedComputeMetricsReplicas",
    "PolicyViolation",
)
# What every node's boot and removal leave behind.
ROUTINE_NODE_EVENTS = (
    "Starting",
    "NodeHasSufficientMemory",
    "NodeHasNoDiskPressure",
    "NodeHasSufficientPID",
    "NodeAllocatableEnforced",
    "RegisteredNode",
    "Synced",
    "NodeReady",
    "DeletingNode",
    "RemovingNode",
)
# What the life of every pod leaves behind.
ROUTINE_POD_EVENTS = (
    "Scheduled",
    "Pulling",
    "Pulled",
    "Created",
    "Started",
    "Killing",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "ScalingReplicaSet",
    "SawCompletedJob",
    "Completed",
    "PolicyViolation",
)


class Stream(NamedTuple):
    source: Source
    resource: Resource
    decode: Decode
    table: str  # the store's attribute
    feed_type: type[Feed] = Feed

    def feed(self, store: Store) -> Feed:
        return self.feed_type(store, getattr(store, self.table), self.source)

    def where(self, *, namespace: str | None = None, labels: str = "", fields: str = "") -> Self:
        return self._replace(resource=self.resource.where(namespace=namespace, labels=labels, fields=fields))


def standing(settings: KubeSettings) -> list[Stream]:
    """The streams of Kubernetes's own kinds."""
    unbound = PODS.where(fields="spec.nodeName=,status.phase=Pending")
    starting = PODS.where(fields="spec.nodeName!=,status.phase=Pending")
    dns = PODS.where(namespace="kube-system", labels="k8s-app=kube-dns")
    controller = PODS.where(namespace=settings.controller_namespace, labels=settings.controller_selector)
    lease = LEASES.where(namespace=settings.controller_namespace, fields=f"metadata.name={settings.lease_name}")
    agents = PODS.where(namespace=settings.agent_namespace, labels=settings.agent_selector)
    return [
        Stream(Source.NODES, NODES, decode_node, "nodes"),
        Stream(Source.PODS, unbound, decode_unschedulable_pod, "unbound_pods"),
        Stream(Source.PODS, starting, decode_starting_pod, "starting_pods"),
        Stream(Source.PODS, dns, decode_agent_pod, "dns_pods"),
        Stream(Source.CONTROLLER, controller, decode_controller_pod, "controller_pods"),
        Stream(Source.LEASE, lease, decode_lease, "leases"),
        Stream(Source.AGENTS, agents, decode_agent_pod, "agent_pods"),
        Stream(Source.PDBS, PDBS, decode_pdb, "pdbs"),
        *_event_streams(),
    ]


def _event_streams() -> Iterator[Stream]:
    """A field selector has no "or", so each group of Events has a stream of its own."""
    for sender in EVENT_SENDERS:
        yield events(f"source={sender},{_none_of('reason', NOISY_EVENTS)}", decode_event, KarpenterEventFeed)
    from_others = _none_of("source", EVENT_SENDERS)
    warnings = f"type=Warning,{from_others},{_none_of('reason', NOISY_WARNINGS)}"
    # A Warning about a container is its application's business, unless that is Karpenter's `controller`.
    for path in "", "spec.containers{controller}":
        yield events(f"{warnings},involvedObject.fieldPath={path}", decode_warning, WarningFeed)
    # The only trace of a node that flaps or has gone, for `check` or after a restart.
    unusual = f"{from_others},{_none_of('reason', ROUTINE_NODE_EVENTS)}"
    yield events(f"type=Normal,involvedObject.kind=Node,{unusual}", decode_node_event, WarningFeed)
    yield events("source=cluster-autoscaler,involvedObject.kind=Pod", decode_scale_up, WarningFeed)
    yield events("reason=TaintManagerEviction", decode_taint_eviction, EventFeed)


def events(fields: str, decode: Decode, feed_type: type[Feed] = Feed) -> Stream:
    return Stream(Source.EVENTS, EVENTS.where(fields=fields), decode, "events", feed_type)


# One for each pod that starts, so `serve` does without. It sees the pods themselves.
BINDINGS = Stream(Source.EVENTS, EVENTS.where(fields="reason=Scheduled"), decode_binding, "bindings")


def events_for(selections: Sequence[Resource]) -> Resource:
    """One selection that holds all of these, and leaves out the commonest Events that none of them asks for."""
    unwanted = tuple(each for each in ROUTINE_POD_EVENTS if EVENTS.where(fields=f"reason={each}") not in selections)
    return EVENTS.where(fields=_none_of("reason", unwanted))


def custom(resource: Resource, schema_has_conditions: bool | None = None) -> Stream:
    """The stream of one of Karpenter's kinds, or of a provider's NodeClass."""
    if resource.group == CORE_GROUP and resource.kind in CLAIM_KINDS:
        return Stream(Source.CLAIMS, resource, decode_claim, "claims")
    if resource.group == CORE_GROUP:
        return Stream(Source.POOLS, resource, decode_pool, "pools")
    decode = partial(decode_class, schema_has_conditions=schema_has_conditions)
    return Stream(Source.CLASSES, resource, decode, "classes")


def pods_on(node_name: str) -> tuple[Resource, Decode]:
    """These go to the node's `Occupancy`. The server's cache has an index on the field, so it scans no other pod."""
    return PODS.where(fields=f"spec.nodeName={node_name}"), decode_pod


class Router:
    """Finds the streams for objects that come with no API server to select them."""

    def __init__(self, settings: KubeSettings) -> None:
        self.standing = [*standing(settings), BINDINGS]
        self._by_kind: dict[tuple[str, str], list[Stream]] = {}

    def streams_of(self, api_version: str, kind: str) -> list[Stream]:
        """By group too: Cluster API has a Machine, and other projects have a NodePool. A dump may lack the group."""
        group = api_version.rpartition("/")[0]
        if (group, kind) not in self._by_kind:
            self._by_kind[group, kind] = self._find(group, kind)
        return self._by_kind[group, kind]

    def _find(self, group: str, kind: str) -> list[Stream]:
        if kind.endswith("NodeClass") or kind == "AWSNodeTemplate":
            return [custom(Resource(group, "", "", kind))]
        if group in (CORE_GROUP, "") and kind in CLAIM_KINDS + POOL_KINDS:
            return [custom(Resource(CORE_GROUP, "", "", kind))]
        return [each for each in self.standing if each.resource.kind == kind and group in (each.resource.group, "")]


def _none_of(field: str, values: tuple[str, ...]) -> str:
    return ",".join(f"{field}!={value}" for value in values)
