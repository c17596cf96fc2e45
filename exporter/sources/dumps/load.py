"""Fills a store from saved objects, as if they were a cluster's first lists."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from exporter.errors import UserError
from exporter.model.health import Source
from exporter.model.records import Pod, Record
from exporter.model.store import Feed, Occupancy, Store
from exporter.model.tables import Table
from exporter.sources.dumps import DUMP_COMMAND
from exporter.sources.dumps.reading import Document
from exporter.sources.kube.decoding.activity import decode_event, decode_lease
from exporter.sources.kube.decoding.claims import decode_claim
from exporter.sources.kube.decoding.common import MALFORMED, Decode, Wire, parser, seconds
from exporter.sources.kube.decoding.configuration import decode_class, decode_pool
from exporter.sources.kube.decoding.kinds import CLAIM_KINDS, CORE_GROUP, POOL_KINDS
from exporter.sources.kube.decoding.nodes import decode_node
from exporter.sources.kube.decoding.pods import decode_agent_pod, decode_controller_pod, decode_pod
from exporter.sources.kube.settings import KubeSettings

DECODERS: dict[Source, Decode] = {
    Source.NODES: decode_node,
    Source.CLAIMS: decode_claim,
    Source.POOLS: decode_pool,
    Source.CLASSES: decode_class,
    Source.PODS: decode_pod,
    Source.CONTROLLER: decode_controller_pod,
    Source.AGENTS: decode_agent_pod,
    Source.LEASE: decode_lease,
    Source.EVENTS: decode_event,
}
SYSTEM_NAMESPACE = "kube-system"
SUBJECTS = {Source.NODES, Source.CLAIMS, Source.POOLS, Source.CLASSES, Source.CONTROLLER}


class _Times(Wire, frozen=True):
    """The fields, at any level, that hold a moment which has passed."""

    creation_timestamp: datetime | None = None
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None
    last_pod_event_time: datetime | None = None
    last_timestamp: datetime | None = None
    renew_time: datetime | None = None

    def newest(self) -> float:
        return max(filter(None, (seconds(getattr(self, name)) for name in _Times.__struct_fields__)), default=0)


class _Metadata(_Times, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, Any] | None = None


class _Status(_Times, frozen=True):
    conditions: tuple[_Times, ...] | None = None


class _Outline(_Times, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _Times | None = None
    status: _Status | None = None

    def newest_anywhere(self) -> float:
        parts = (self, self.metadata, self.spec, self.status, *((self.status and self.status.conditions) or ()))
        return max(part.newest() for part in parts if part)


_outline = parser(_Outline)


class Dump:
    def __init__(self, documents: Iterable[Document], settings: KubeSettings) -> None:
        self.newest = 0.0
        self._settings = settings
        self._selectors = {
            Source.CONTROLLER: (settings.controller_namespace, _equalities(settings.controller_selector)),
            Source.AGENTS: (settings.agent_namespace, _equalities(settings.agent_selector)),
        }
        self._records: dict[Source, dict[str, tuple[float, Record]]] = defaultdict(dict)
        self._unreadable: dict[Source, list[str]] = defaultdict(list)
        self._has_agents_namespace = False
        for document in documents:
            if source := _source_of(document):
                self._add(source, document)
        if not SUBJECTS & {source for source, records in self._records.items() if records}:
            problem = next((each[0] for each in self._unreadable.values()), "it has no Node or Karpenter object")
            raise UserError(f"nothing in the dump can be checked: {problem}. Make one with: {DUMP_COMMAND}")

    def _add(self, source: Source, document: Document) -> None:
        try:
            outline = _outline(document.body)
            metadata, at = outline.metadata, outline.newest_anywhere()
            role = self._role(metadata) if source is Source.PODS else None
            if source is Source.PODS and role is None:
                self._has_agents_namespace |= metadata.namespace == (self._settings.agent_namespace or SYSTEM_NAMESPACE)
            if role:
                self._keep(role, DECODERS[role](document.body), at)
            record = DECODERS[source](document.body)
        except MALFORMED as error:
            self._unreadable[source].append(f"a {document.kind} in {document.origin} is malformed ({error})")
            return
        wanted = source is not Source.LEASE or metadata.name == self._settings.lease_name
        self._keep(source, record if wanted else None, at)
        # A pod's deletionTimestamp is the end of its grace period, and may not have come yet.
        self.newest = max(self.newest, at, (source is not Source.PODS and record and record.deleted) or 0)

    def _role(self, metadata: _Metadata) -> Source | None:
        for role, (namespace, labels) in self._selectors.items():
            if namespace in (None, metadata.namespace) and labels.items() <= (metadata.labels or {}).items():
                return role
        return None

    def _keep(self, source: Source, record: Record | None, at: float) -> None:
        records = self._records[source]
        # Of an object that was saved twice, the later state counts.
        if record and (record.uid not in records or at >= records[record.uid][0]):
            records[record.uid] = at, record

    def fill(self, store: Store, now: float) -> None:
        """A kind that the dump lacks is left unknown, not empty."""
        records = {source: [record for _, record in kept.values()] for source, kept in self._records.items()}
        pods = [pod for pod in records.pop(Source.PODS, ()) if isinstance(pod, Pod)]
        # A dump of only Karpenter's or the agent's pods says nothing of the others.
        if len(pods) > len(records.get(Source.CONTROLLER, ())) + len(records.get(Source.AGENTS, ())):
            records[Source.PODS] = [pod for pod in pods if pod.unschedulable_since is not None]
        if self._has_agents_namespace:
            records.setdefault(Source.AGENTS, [])
        tables: dict[Source, Table[Any]] = {
            Source.NODES: store.nodes,
            Source.CLAIMS: store.claims,
            Source.POOLS: store.pools,
            Source.CLASSES: store.classes,
            Source.PODS: store.unbound_pods,
            Source.CONTROLLER: store.controller_pods,
            Source.AGENTS: store.agent_pods,
            Source.LEASE: store.leases,
            Source.EVENTS: store.events,
        }
        store.captured, store.sought = self.newest, self._settings.sought
        for source, table in tables.items():
            if source not in records and source not in self._unreadable:
                continue
            link = store.health.link(source)
            if source in records:
                Feed(store, table).replace(records[source], set(), now)
                link.load(now)
            if problems := self._unreadable.get(source):
                link.fail(now, f"{len(problems)} skipped: {problems[0]}")
        if Source.PODS in records and Source.PODS not in self._unreadable:
            _fill_occupancy(store, pods, now)


def _fill_occupancy(store: Store, pods: list[Pod], now: float) -> None:
    by_node = defaultdict(list)
    for pod in pods:
        by_node[pod.node_name].append(pod)
    # Pods of one namespace, with no system pod among them, were listed without --all-namespaces.
    namespaces = {pod.namespace for pod in pods}
    partial = len(namespaces) == 1 and SYSTEM_NAMESPACE not in namespaces
    for node in store.nodes:
        occupancy = Occupancy()
        occupancy.replace(by_node[node.name], set(), now)
        if occupancy.workloads or not partial:
            store.occupancy[node.uid] = occupancy


def _source_of(document: Document) -> Source | None:
    """By group too: Cluster API has a Machine, and other projects have a NodePool."""
    group, kind = document.api_version.rpartition("/")[0], document.kind
    if kind.endswith("NodeClass") or kind == "AWSNodeTemplate":
        return Source.CLASSES
    if group in (CORE_GROUP, "") and kind in CLAIM_KINDS + POOL_KINDS:
        return Source.CLAIMS if kind in CLAIM_KINDS else Source.POOLS
    if group in ("coordination.k8s.io", "") and kind == "Lease":
        return Source.LEASE
    return None if group else {"Node": Source.NODES, "Pod": Source.PODS, "Event": Source.EVENTS}.get(kind)


def _equalities(selector: str) -> dict[str, str]:
    terms = [term.replace("==", "=").partition("=") for term in selector.split(",")]
    if any(not equals or key.endswith("!") for key, equals, _ in terms):
        raise UserError(f"a dump can be searched only with key=value selectors, not with {selector!r}")
    return {key.strip(): value.strip() for key, _, value in terms}
