"""Which pods are on the nodes that are about to go or are being kept, and which reads of pods are due to find out.

An Event on a pod names neither its node nor its owner, and the pod is gone within seconds. So a node's pods are listed
when it is marked, when its deletion begins, when it stops being Ready and when it has gone. The cost follows nodes.
"""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from exporter.knowledge import topic
from exporter.model import disruptions
from exporter.model.disruptions import Disruption, Disruptions, Sign
from exporter.model.occupancy import Occupancy
from exporter.model.records import DisruptionBudget, Event, Node, Pod, Record, Workload
from exporter.model.sharing import shared
from exporter.model.tables import Departed, Table
from exporter.model.workloads import name_prefix, rules_out_spot, selector_of

MOST_TENANTS = 15_000
MOST_WHILE_DOWN = 5000  # a node may be down for hours, and a lost zone must leave room for the nodes that are drained
MOST_OWNERS = 20_000
KEPT_FOR = 120  # a list of a node that is not leaving, for late Events to be joined with
QUICK_DRAIN = 600  # a pod that is missing after a longer drain may have ended in some other way
JUST_BEFORE = 10
HOLDERS_LIFE = 1800
NOT_DISRUPTED = ("DaemonSet", "Node")  # these owners' pods belong to their node


class Tenant(Struct, gc=False):
    uid: str
    owner: Workload
    node: str
    listed: float
    created: float
    protected_until: float
    finished: bool
    evictable: bool  # whether a drain would remove it at once


class _Listing(Struct):
    """The tenants of one node."""

    at: float
    pods: set[str]
    some_recorded: bool = False  # whether others have been recorded as lost, and released


class Replicas(NamedTuple):
    """The pods that a workload has, without those that have finished or are shutting down."""

    at: float
    pods: int
    oldest: float  # the earliest creation
    first_ready: float | None


class Holders(NamedTuple):
    """The pods that kept a node from being disrupted, or from being spot, when it was listed."""

    at: float
    pods: Occupancy


class Tenants:
    def __init__(
        self, nodes: Table[Node], departed: Departed[Node], pdbs: Table[DisruptionBudget], lost: Disruptions
    ) -> None:
        self._nodes, self._departed, self._pdbs, self._lost = nodes, departed, pdbs, lost
        self._started: float | None = None
        self._tenants: dict[str, Tenant] = {}  # by NAMESPACE/NAME
        self._lists: dict[str, _Listing] = {}  # by node
        self._owners = OrderedDict[str, Workload]()  # by how their pods' names begin
        self._selectors: dict[Workload, str] = {}
        self._blocked_by: dict[str, str] = {}  # by node, the Event that its holders were read for
        self.holders: dict[str, Holders] = {}  # by node
        self.replicas: dict[Workload, Replicas] = {}
        # The reads that are due. Leaving nodes cannot wait, and the others can.
        self.leaving: dict[str, None] = {}
        self.held: dict[str, None] = {}
        self.uncounted: dict[Workload, str] = {}  # with a label selector for its pods

    @property
    def workloads(self) -> Iterable[Workload]:
        """Those of which a pod has been seen."""
        return self._owners.values()

    def see(self, old: Record | None, new: Record | None, now: float) -> None:
        """Hear of a change in the store."""
        self._started = self._started or now
        if isinstance(node := new or old, Node):
            before = _stage(old) if isinstance(old, Node) else ""
            if node.pool and (stage := _stage(node) if new else "gone") and stage != before:
                self.leaving[node.name] = None
        elif isinstance(new, Pod):
            self._learn(new)
        elif isinstance(new, Event) and new.reason == "DisruptionBlocked" and new.subject_kind == "Node":
            self._see_block(new, now)

    def note(self, event: Event, heard: float | None) -> bool:
        """Hear of an Event, and say whether it reports the loss of a pod."""
        if lost := disruptions.in_event(event):
            lost.heard = heard
            self._lost.note(lost)
            if (node := self._nodes.one(event.host)) and node.pool and lost.pod in self._lost.pending:
                self.leaving[node.name] = None  # a pod that the kubelet has evicted stays there to be read
        return lost is not None

    def take(self, node_name: str, pods: Sequence[Pod], now: float) -> None:
        """Take in all the pods of one node."""
        node = self._nodes.one(node_name)
        gone = None if node else self._departed.one(node_name)
        listing = self._lists.setdefault(node_name, _Listing(now, set()))
        listing.at = now
        room = MOST_WHILE_DOWN if node and _stage(node) == "down" else MOST_TENANTS
        for pod in pods:
            self._learn(pod)
            stranded = gone and not (pod.finished or pod.deleted)
            lost = disruptions.in_pod(pod) or (disruptions.of_pod(pod, now, Sign.REMOVED) if stranded else None)
            if lost and lost.workload.kind not in NOT_DISRUPTED:
                self._note(lost, now)
            wanted = lost or pod.full_name in self._lost.pending or (node and _stage(node))
            if wanted and pod.owner and (len(self._tenants) < room or pod.full_name in self._tenants):
                listing.pods.add(name := pod.full_name)
                self._tenants[name] = self._tenant(pod, pod.owner, now)
        if gone and gone.deleted and now - gone.deleted < QUICK_DRAIN:
            self._note_unreported(gone.name, gone.deleted, now)
        if node:
            self._note_holders(node, pods, now)

    def take_replicas(self, workload: Workload, pods: Sequence[Pod], now: float) -> None:
        own = [pod for pod in pods if pod.owner == workload and not (pod.finished or pod.deleted)]
        ready = [pod.ready_since for pod in own if pod.ready_since]
        oldest = min((pod.created for pod in own), default=now)
        self.replicas[workload] = Replicas(now, len(own), oldest, min(ready, default=None))

    def selector_for(self, workload: Workload) -> str:
        """A label selector for its pods. Empty if none is known."""
        lost = self._lost.by_workload.get(workload)
        return self._selectors.get(workload) or (selector_of(workload, lost[-1].pod, ()) if lost else "")

    def count_replicas(self, workload: Workload) -> None:
        if selector := self.selector_for(workload):
            self.uncounted[workload] = selector

    def identify(self, lost: Disruption) -> bool:
        """Fill in its workload and node, as far as they are known. False for a pod whose loss is no disruption."""
        tenant = self._tenants.get(lost.pod)
        if tenant and (tenant.uid == lost.uid if lost.uid else tenant.created <= lost.at):
            lost.workload, lost.inferred, lost.node = tenant.owner, False, lost.node or tenant.node
            # People remove the annotation to let a drain go on, so an old list does not show that it was ignored.
            current = tenant.listed >= lost.at - JUST_BEFORE or lost.sign is not Sign.EVICTED
            lost.protected |= current and tenant.protected_until > lost.at
            if tenant.finished and lost.sign is Sign.NODE_DOWN and not lost.uid:
                return False
        elif lost.inferred and (owner := self.owner_by_name(lost.pod)):
            lost.workload, lost.inferred = owner, False
        return lost.workload.kind not in NOT_DISRUPTED

    def release(self, lost: Disruption) -> None:
        """Make room, now that its loss is recorded."""
        if (tenant := self._tenants.get(lost.pod)) and tenant.uid == lost.uid:
            del self._tenants[lost.pod]
            listing = self._lists[tenant.node]
            listing.pods.remove(lost.pod)
            listing.some_recorded = True

    def owner_by_name(self, pod: str) -> Workload | None:
        """The owner of another pod whose name was generated from the same prefix."""
        return self._owners.get(name_prefix(pod))

    def forget(self, now: float) -> None:
        # Where pods cannot be read, reads stay due. They end with the memory of their node.
        for name in [name for name in self.leaving if not (self._nodes.one(name) or self._departed.one(name))]:
            del self.leaving[name]
        for name, listing in list(self._lists.items()):
            node = self._nodes.one(name)
            if abs(now - listing.at) > KEPT_FOR and not (node and _stage(node)) and name not in self.leaving:
                del self._lists[name]
                for pod in listing.pods:
                    if pod in self._tenants and self._tenants[pod].node == name:
                        del self._tenants[pod]
        for name in [name for name, each in self.holders.items() if abs(now - each.at) > 2 * HOLDERS_LIFE]:
            del self.holders[name]
            self._blocked_by.pop(name, None)
        for name in self._blocked_by.keys() - self.holders.keys() - self.held.keys():
            if not self._nodes.one(name):  # it went before its pods were read
                del self._blocked_by[name]
        if len(self.replicas) + len(self._selectors) > MOST_OWNERS:
            self.replicas = {each: count for each, count in self.replicas.items() if each in self._lost.by_workload}
            self._selectors = {each: text for each, text in self._selectors.items() if each in self._lost.by_workload}

    def _note(self, lost: Disruption, now: float) -> None:
        lost.heard = now if lost.at >= int(self._started or now) else None
        self._lost.note(lost)

    def _note_unreported(self, node_name: str, deleted: float, now: float) -> None:
        """Events can be dropped or withheld. A pod that nothing protected went when its node's deletion began."""
        listing = self._lists[node_name]
        tenants = {pod: self._tenants[pod] for pod in listing.pods if pod in self._tenants}
        unreported = {pod: each for pod, each in tenants.items() if not self._lost.knows(pod, each.uid, deleted)}
        # One that was listed only before then may have ended by itself, if the others' Events did arrive.
        earliest = deleted - (0 if listing.some_recorded or len(unreported) < len(tenants) else QUICK_DRAIN)
        for pod, each in unreported.items():
            may_finish = each.owner.kind in ("Job", "CronJob", "Pod")
            if each.evictable and each.node == node_name and each.listed >= (deleted if may_finish else earliest):
                lost = Disruption(at=deleted, pod=pod, workload=each.owner, sign=Sign.REMOVED, uid=each.uid)
                self._note(lost, now)

    def _tenant(self, pod: Pod, owner: Workload, now: float) -> Tenant:
        evictable = not (pod.finished or pod.deleted or pod.survives_drain or self._may_hold(pod, now))
        protected_until = pod.protected_until or 0
        return Tenant(pod.uid, owner, shared(pod.node_name), now, pod.created, protected_until, pod.finished, evictable)

    def _see_block(self, event: Event, now: float) -> None:
        name, known = event.subject_name, self.holders.get(event.subject_name)
        if known and abs(now - known.at) < HOLDERS_LIFE and self._blocked_by.get(name) == event.message:
            return
        if topic("hold").diagnose(event.message).cause in ("pdb", "do_not_disrupt"):
            self._blocked_by[name] = event.message
            self.held[name] = None

    def _note_holders(self, node: Node, pods: Sequence[Pod], now: float) -> None:
        self.held.pop(node.name, None)
        running = (pod for pod in pods if not (pod.finished or pod.deleted))
        one_of_each = {pod.owner: pod for pod in running if self._may_hold(pod, now) or rules_out_spot(pod)}
        if one_of_each or node.name in self._blocked_by:
            occupancy = Occupancy(keeps_pods=True, whole=False, pods={pod.uid: pod for pod in one_of_each.values()})
            self.holders[node.name] = Holders(now, occupancy)
        else:
            self.holders.pop(node.name, None)

    def _may_hold(self, pod: Pod, now: float) -> bool:
        budgets = [pdb for pdb in self._pdbs.all(pod.namespace) if pdb.covers(pod)]
        return (pod.protected_until or 0) > now or len(budgets) > 1 or any(pdb.allowed <= 0 for pdb in budgets)

    def _learn(self, pod: Pod) -> None:
        if pod.owner is None or pod.owner.name == pod.name:
            return
        if (prefix := name_prefix(pod.full_name)) not in self._owners:
            self._owners[prefix] = pod.owner
            if len(self._owners) > MOST_OWNERS:
                self._owners.popitem(last=False)
        if pod.labels and pod.owner not in self._selectors:
            self._selectors[pod.owner] = selector_of(pod.owner, pod.full_name, pod.labels)


def _stage(node: Node) -> str:
    """How far it is on its way out. Empty for a node in service."""
    if node.deleted is not None:
        return "deleting"
    return "marked" if node.disrupted else "down" if node.initialized and not node.ready else ""
