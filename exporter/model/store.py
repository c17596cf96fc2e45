"""Everything that is known about the cluster. Sources write to it; signals hear of each change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.model import history
from exporter.model.aws import Account
from exporter.model.health import Health, Link, Source
from exporter.model.probes import ProbeResult, Provider
from exporter.model.records import (
    AgentPod,
    Claim,
    ControllerPod,
    Event,
    Lease,
    Node,
    NodeClass,
    Pod,
    Pool,
    Record,
)
from exporter.model.tables import Departed, Table


class Origin(Enum):
    FIRST_LIST = auto()  # state, not news
    RELIST = auto()  # versions may have been missed
    WATCH = auto()


class Change(NamedTuple):
    old: Record | None
    new: Record | None
    origin: Origin
    at: float

    @property
    def news(self) -> bool:
        return self.origin is not Origin.FIRST_LIST


class Sought(NamedTuple):
    """How Karpenter's and the agent's own objects were asked for."""

    controller_selector: str = "app.kubernetes.io/name=karpenter"
    agent_selector: str = "app.kubernetes.io/name=eks-pod-identity-agent"
    lease_name: str = "karpenter-leader-election"


@dataclass
class Occupancy:
    """The workloads on one node that is not Ready. Nothing else is kept of its pods."""

    workloads: set[str] = field(default_factory=set)
    emptied: float | None = None  # when the last one was seen to leave
    listed: bool = False

    def replace(self, pods: Iterable[Record], unreadable: set[str], now: float) -> None:
        # A pod that cannot be read may well be a workload.
        self._set({pod.uid for pod in pods if isinstance(pod, Pod) and pod.workload} | unreadable, now)
        self.listed = True

    def put(self, pod: Record, now: float) -> None:
        if isinstance(pod, Pod) and pod.workload:
            self.workloads.add(pod.uid)
        else:
            self.remove(pod.uid, None, now)

    def remove(self, uid: str, _last: Record | None, now: float) -> None:
        self._set(self.workloads - {uid}, now)

    def _set(self, workloads: set[str], now: float) -> None:
        if self.workloads and not workloads:
            self.emptied = now
        self.workloads = workloads


def _node_keys(node: Node) -> tuple[str, ...]:
    return node.provider_id, node.name


def _claim_keys(claim: Claim) -> tuple[str, ...]:
    return claim.provider_id, claim.node_name


class Store:
    def __init__(self) -> None:
        self.health = Health()
        self.nodes = Table[Node](_node_keys)
        self.claims = Table[Claim](_claim_keys)
        self.departed_nodes = Departed[Node](_node_keys)
        self.departed_claims = Departed[Claim](_claim_keys)
        self.pools = Table[Pool](lambda pool: ((pool.kind, pool.name),))
        self.classes = Table[NodeClass](lambda nodeclass: (nodeclass.ref,))
        self.unbound_pods = Table[Pod]()
        self.agent_pods = Table[AgentPod](lambda pod: (pod.node_name,))
        self.controller_pods = Table[ControllerPod]()
        self.leases = Table[Lease]()
        self.events = Table[Event](lambda event: ((event.subject_kind, event.subject_name),))
        self.occupancy: dict[str, Occupancy] = {}  # by node UID
        self.served: dict[tuple[str, str], Link] = {}  # Karpenter's kinds that discovery found, by group and kind
        self.sought = Sought()
        self.captured: float | None = None  # the newest time in a dump
        self.versions = history.Versions()
        self.probes: dict[Provider, ProbeResult] = {}
        self.probes_failing_since: dict[Provider, float] = {}
        self.aws = Account()
        self.on_change: list[Callable[[Change], None]] = []
        self.on_probe: list[Callable[[ProbeResult], None]] = []

    def apply(self, table: Table[Any], record: Record, origin: Origin, now: float) -> None:
        old = table.get(record.uid)
        new = history.carry(old, record, unbroken=origin is Origin.WATCH, now=now)
        if new == old:
            return  # a heartbeat, or a field that is not kept
        table.put(new)
        if isinstance(new, ControllerPod):
            self.versions.see(new)
        self._announce(Change(old, new, origin, now))

    def drop(self, table: Table[Any], uid: str, origin: Origin, now: float) -> None:
        if (old := table.get(uid)) is None:
            return
        table.remove(uid)
        if isinstance(old, Node):
            self.departed_nodes.add(old, now)
        elif isinstance(old, Claim):
            # One that vanished in a gap was deleted, at the earliest, when the gap began.
            deleted = old.deleted or int(self.health.as_of(Source.CLAIMS, now))
            self.departed_claims.add(replace(old, deleted=deleted), now)
        self._announce(Change(old, None, origin, now))

    def record_probe(self, result: ProbeResult) -> None:
        self.probes[result.provider] = result
        if result.failure:
            self.probes_failing_since.setdefault(result.provider, result.at)
        else:
            self.probes_failing_since.pop(result.provider, None)
        for listener in self.on_probe:
            listener(result)

    def forget(self, now: float) -> None:
        self.departed_nodes.forget(now)
        self.departed_claims.forget(now)

    def _announce(self, change: Change) -> None:
        for listener in self.on_change:
            listener(change)

    def lists_all(self, group: str, kind: str) -> bool:
        """Whether an object of this kind that is not here does not exist. A dump never promises that."""
        return (group, kind) in self.served and self.served[group, kind].loaded

    def may_have_claims(self) -> bool:
        """False where the cluster is known to have no kind of claim, as before Karpenter 0.28."""
        status = self.health.sources.get(Source.CLAIMS)
        if status is None:
            return False  # a dump without any
        return not status.loaded or len(self.claims) > 0 or any(link in status.links for link in self.served.values())

    def claim_of(self, node: Node, *, or_departed: bool = False) -> Claim | None:
        # Names are private addresses, which later instances reuse, so the name serves only where no id does.
        key = node.provider_id or node.name
        return self.claims.one(key) or (self.departed_claims.one(key) if or_departed else None)

    def node_of(self, claim: Claim, *, or_departed: bool = False) -> Node | None:
        key = claim.provider_id or claim.node_name
        return self.nodes.one(key) or (self.departed_nodes.one(key) if or_departed else None)

    def pool_of(self, claim: Claim) -> Pool | None:
        return self.pools.one(("Provisioner" if claim.kind == "Machine" else "NodePool", claim.pool))

    def class_of(self, claim: Claim) -> NodeClass | None:
        """The class that Karpenter compares the claim with: the one that its pool names now."""
        pool = self.pool_of(claim)
        return self.classes.one(pool.class_ref if pool else claim.class_ref)

    def deleting(self, node: Node) -> bool:
        claim = self.claim_of(node)
        return node.deleted is not None or (claim is not None and claim.deleted is not None)

    def events_on(self, kind: str, subject: Record | None, *reasons: str) -> list[Event]:
        """Karpenter's Events on one object, newest first."""
        if subject is None:
            return []
        namespace = subject.namespace if isinstance(subject, Pod) else None
        events = [
            event
            for event in self.events.all((kind, subject.name))
            if event.reason in reasons
            and namespace in (None, event.subject_namespace)
            and (event.subject_uid == subject.uid or not event.subject_uid or "/" in subject.uid)
        ]
        return sorted(events, key=lambda event: event.at, reverse=True)


def stand_in_uid(kind: str, namespace: str, name: str) -> str:
    """For an object from a dump that has no UID. No real UID has a slash."""
    return f"{kind}/{namespace}/{name}"


class Feed:
    """One watch's share of a table."""

    def __init__(self, store: Store, table: Table[Any]) -> None:
        self._store = store
        self._table = table
        self._uids: set[str] = set()
        self._listed = False

    def replace(self, records: Iterable[Record], unreadable: set[str], now: float) -> None:
        """Diff a full list against the table. An unreadable object keeps its last state: it has not gone."""
        origin = Origin.RELIST if self._listed else Origin.FIRST_LIST
        by_uid = {record.uid: record for record in records}
        present = by_uid.keys() | (unreadable & self._uids)
        for uid in sorted(self._uids - present):
            self._store.drop(self._table, uid, origin, now)
        for record in by_uid.values():
            self._store.apply(self._table, record, origin, now)
        self._uids, self._listed = present, True

    def put(self, record: Record, now: float) -> None:
        self._uids.add(record.uid)
        self._store.apply(self._table, record, Origin.WATCH, now)

    def remove(self, uid: str, last: Record | None, now: float) -> None:
        """`last` is the state that the deletion carried, which may be newer than any seen so far."""
        if last is not None and uid in self._uids:
            self.put(last, now)
        self._uids.discard(uid)
        self._store.drop(self._table, uid, Origin.WATCH, now)
