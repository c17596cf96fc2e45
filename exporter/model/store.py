"""Everything that is known about the cluster. Sources write to it; checks hear of each change."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from enum import Enum, auto
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from exporter.knowledge import phrase
from exporter.model import history
from exporter.model.aws import Account
from exporter.model.disruptions import MOST_KEPT, Disruptions, PodWait
from exporter.model.health import Health, Link, Source
from exporter.model.inputs import Input, Sort
from exporter.model.log import ControllerLog
from exporter.model.occupancy import Occupancy as Occupancy
from exporter.model.own_log import OwnLog
from exporter.model.pod_events import PodEvents, combined
from exporter.model.probes import ProbeResult, Provider
from exporter.model.records import (
    AgentPod,
    Claim,
    ControllerPod,
    DisruptionBudget,
    Event,
    Lease,
    Node,
    NodeClass,
    Pod,
    Pool,
    Record,
    refers_to,
)
from exporter.model.tables import Departed, Table
from exporter.model.tenants import Tenants
from exporter.model.timeline import Timeline

ZONAL_SHIFT_EVENTS = ("ZonalShiftActive", "ZonalShiftCleared")
MOST_SHIFTS = 10_000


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


def _node_keys(node: Node) -> tuple[str, ...]:
    return node.provider_id, node.name


def _claim_keys(claim: Claim) -> tuple[str, ...]:
    return claim.provider_id, claim.node_name


def _event_keys(event: Event) -> tuple[Hashable, ...]:
    namespace = event.subject_namespace if event.subject_kind == "Pod" else ""
    return (event.subject_kind, namespace, event.subject_name), event.subject_kind


class Store:
    def __init__(self) -> None:
        self.health = Health()
        # The capacities are several times what Kubernetes supports, or users report. docs/performance.md lists them.
        self.nodes = Table[Node](_node_keys, capacity=20_000)
        self.claims = Table[Claim](_claim_keys, capacity=20_000)
        self.departed_nodes = Departed[Node](_node_keys)
        self.departed_claims = Departed[Claim](_claim_keys)
        self.pools = Table[Pool](lambda pool: ((pool.kind, pool.name),), capacity=2000)
        self.classes = Table[NodeClass](lambda nodeclass: (nodeclass.ref,), capacity=2000)
        self.unbound_pods = Table[Pod](capacity=150_000)
        self.starting_pods = Table[Pod](capacity=50_000)  # bound to a node, and still Pending
        self.dns_pods = Table[AgentPod](capacity=20_000)
        self.pdbs = Table[DisruptionBudget](lambda pdb: (pdb.namespace,), capacity=50_000)
        self.agent_pods = Table[AgentPod](lambda pod: (pod.node_name,), capacity=20_000)
        self.controller_pods = Table[ControllerPod](capacity=20_000)
        self.leases = Table[Lease](capacity=2000)
        self.events = Table[Event](_event_keys, capacity=50_000)
        self.pod_events: list[PodEvents] = []  # one for each stream of Karpenter's Events
        self.occupancy: dict[str, Occupancy] = {}  # by node UID
        self.bindings = Table[Event](_event_keys, capacity=1_000_000)  # the scheduler's Events; empty in `serve`
        self.disruptions = Disruptions()
        self.pod_waits = deque[PodWait](maxlen=MOST_KEPT)
        self.tenants = Tenants(self.nodes, self.departed_nodes, self.pdbs, self.disruptions)
        self.served: dict[tuple[str, str], Link] = {}  # Karpenter's kinds that discovery found, by group and kind
        self.served_at: dict[tuple[str, str], str] = {}  # the version at which each is read
        self.sought = Sought()
        self.captured: float | None = None  # the newest time in a dump
        self.leases_saved: float | None = None  # when a dump's leases were saved, if its other leases show that
        self.partial: set[Source] = set()  # kinds of which a dump may lack some objects, or hold another moment's
        self.controller_left: float | None = None  # when one of its pods or its lease was last seen to go
        self.zonal_shifts: dict[tuple[str, str], Event] = {}  # the last Event by NodePool and zone; a shift outlasts it
        self.versions = history.Versions()
        self.probes: dict[Provider, ProbeResult] = {}
        self.probes_failing_since: dict[Provider, float] = {}
        self.aws = Account()
        self.log = ControllerLog()
        self.own_log: OwnLog | None = None
        self.inputs: list[Input] = []  # the files that were given
        self.timeline = Timeline()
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
        elif isinstance(new, Event) and new.reason in ZONAL_SHIFT_EVENTS:
            self._note_shift(new)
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
        elif isinstance(old, ControllerPod | Lease):
            self.controller_left = now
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
        self.tenants.forget(now)

    def _note_shift(self, event: Event) -> None:
        if zone := phrase("shifted-zone").search(event.message):
            key = event.subject_name, zone[1]
            known = self.zonal_shifts.get(key)
            if (known is None and len(self.zonal_shifts) < MOST_SHIFTS) or (known and known.at <= event.at):
                self.zonal_shifts[key] = event

    def _announce(self, change: Change) -> None:
        self.tenants.see(change.old, change.new, change.at)
        for listener in self.on_change:
            listener(change)

    @property
    def has_objects(self) -> bool:
        """False where only a log or other text was given."""
        return not self.inputs or any(each.sort is Sort.OBJECTS for each in self.inputs)

    def lists_all(self, group: str, kind: str) -> bool:
        """Whether an object of this kind that is not here does not exist. A dump never promises that."""
        link = self.served.get((group, kind))
        return link.loaded if link else (group, kind) in self.health.absent_kinds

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
        return [
            event for event in self.all_events_on(kind, subject) if event.from_karpenter and event.reason in reasons
        ]

    def all_events_on(self, kind: str, subject: Record | None) -> list[Event]:
        """Whoever sent them, newest first."""
        if subject is None:
            return []
        namespace = subject.namespace if isinstance(subject, Pod | ControllerPod) else ""
        events = self.events.all((kind, namespace, subject.name))
        for share in self.pod_events if kind == "Pod" else ():
            events += share.all(namespace, subject.name)
        if not events:
            return events
        own = (each for each in events if refers_to(each.subject_uid, subject))
        return sorted(own, key=lambda event: event.at, reverse=True)

    def last_word_on(self, pod: Pod) -> Event | None:
        """Karpenter's latest Event on where the pod should go, or why it cannot."""
        events = [share.all(pod.namespace, pod.name)[0] for share in self.pod_events if share.gist_on(pod)]
        return combined(events) if len(events) > 1 else events[0] if events else None

    def gist_on(self, pod: Pod) -> Event | None:
        """The same without its names and times, which is quicker."""
        found = None
        for share in self.pod_events:
            if gist := share.gist_on(pod):
                if found:
                    return self.last_word_on(pod)
                found = gist
        return found

    def every_event(self) -> Iterator[Event]:
        """With those on where pods should go, which `events` lacks. There may be one for each pod in the cluster."""
        return chain(self.events, *self.pod_events)


def stand_in_uid(kind: str, namespace: str, name: str) -> str:
    """For an object from a dump that has no UID. No real UID has a slash."""
    return f"{kind}/{namespace}/{name}"
