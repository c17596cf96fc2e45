"""What the controller writes as it works: its Events and its leader lease."""

from datetime import datetime

from msgspec.structs import replace

from exporter.knowledge import phrase, topic
from exporter.model.records import Event, Lease
from exporter.model.text import excerpt
from exporter.sources.kube.decoding import scheduling
from exporter.sources.kube.decoding.common import (
    Int32,
    Json,
    Metadata,
    Wire,
    identity,
    message,
    parser,
    seconds,
    shared,
)

AUTO_MODE_SENDER = "eks-auto-mode/compute"
EVENT_SENDERS = ("karpenter", AUTO_MODE_SENDER)
# Karpenter's Normal Events that are of use.
NORMAL_REASONS = frozenset(
    {
        "AwaitingVolumeDetachment",
        "DisruptionBlocked",
        "DisruptionLaunching",
        "DisruptionTerminating",
        "Disrupted",
        "Evicted",
        "Initialized",
        "Launched",
        "Nominated",
        "Registered",
        "SpotRebalanceRecommendation",
        "ZonalShiftCleared",
    }
)
# Any other Warning is kept too, to be shown as it is. These are kept whatever type a release gives them.
EVENT_REASONS = NORMAL_REASONS | {
    "FailedDraining",
    "FailedScheduling",
    "InstanceStopping",
    "InstanceTerminating",
    "InstanceUnhealthy",
    "InsufficientCapacityError",
    "NodeRepairBlocked",
    "SpotInterrupted",
    "TerminatingOnInterruption",
}
WARNED_KINDS = ("Pod", "Node", "NodeClaim", "NodePool", "NodeClass", "ReplicaSet")
NODE_REASONS = ("NodeNotReady", "NodeNotSchedulable", "ScaleDown")  # the last is the Cluster Autoscaler's
MAX_EVENT_MESSAGE = 1024


class Reference(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    uid: str = ""


class Sender(Wire, frozen=True):
    component: str = ""
    host: str = ""


class Series(Wire, frozen=True):
    last_observed_time: datetime | None = None
    count: Int32 = 1


class WireEvent(Wire, frozen=True):
    metadata: Metadata
    involved_object: Reference = Reference()
    source: Sender = Sender()
    reporting_component: str = ""
    reason: str = ""
    message: str | None = None
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: Series | None = None
    type: str = ""
    count: Int32 | None = None
    first_timestamp: datetime | None = None

    @property
    def text(self) -> str:
        """Without the preface that client-go adds from the tenth different message on."""
        text = self.message or ""
        return str(phrase("combined-event").sub("", text, count=1)) if text.startswith("(") else text

    @property
    def sender(self) -> str:
        return self.source.component or self.reporting_component

    @property
    def from_karpenter(self) -> bool:
        return self.sender in EVENT_SENDERS

    @property
    def warning(self) -> bool:
        return self.type == "Warning" or (not self.type and self.reason not in NORMAL_REASONS)  # trimmed from a dump


class LeaseSpec(Wire, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: Int32 = 15
    renew_time: datetime | None = None


class WireLease(Wire, frozen=True):
    metadata: Metadata
    spec: LeaseSpec = LeaseSpec()


_parse_event = parser(WireEvent)
_parse_lease = parser(WireLease)


def decode_event(body: Json) -> Event | None:
    """One of Karpenter's own."""
    wire = _parse_event(body)
    text = wire.text
    if wire.reason == "Unconsolidatable":  # it comes for every node, and only a few matter to a check
        return _event(wire, text) if wire.from_karpenter and topic("hold").diagnose(text).cause == "buffer" else None
    useful = wire.warning or wire.reason in EVENT_REASONS or _is_node_transition(wire.involved_object.kind, text)
    if not (wire.from_karpenter and useful):
        return None
    if wire.reason == "FailedScheduling":
        refusals, asks = scheduling.parse(text)
        launching = "; ".join(refusal.detail for refusal in refusals if refusal.reason == "launching")
        return _with_target(replace(_event(wire, ""), refusals=refusals, asks=asks), launching)
    if wire.reason == "Nominated":
        return _with_target(_event(wire, ""), text)
    return _event(wire, scheduling.without_other_pools(text) if wire.reason == "DisruptionBlocked" else text)


def decode_warning(body: Json) -> Event | None:
    """A Warning from anyone else, such as the kubelet, about a kind of object that findings name."""
    wire = _parse_event(body)
    return _event(wire, wire.text) if wire.involved_object.kind.endswith(WARNED_KINDS) else None


def decode_node_event(body: Json) -> Event | None:
    """A Normal Event from anyone else that shows a node's loss of Ready, or that it was being emptied."""
    wire = _parse_event(body)
    return _event(wire, wire.text) if wire.reason in NODE_REASONS else None


def decode_scale_up(body: Json) -> Event | None:
    """The Cluster Autoscaler's word that one of its node groups fits a pod."""
    wire = _parse_event(body)
    return _event(wire, wire.text) if phrase("other-autoscaler-has-a-group").search(wire.text) else None


def decode_taint_eviction(body: Json) -> Event | None:
    """The word that a pod is being deleted because its node is not Ready."""
    wire = _parse_event(body)
    return _event(wire, wire.text) if phrase("marked-for-deletion").match(wire.text) else None


def decode_binding(body: Json) -> Event | None:
    """The scheduler's word on which node a pod was given."""
    wire = _parse_event(body)
    node = phrase("assigned-node").match(wire.text)
    return replace(_event(wire, ""), target_node=shared(node[1])) if node else None


def decode_any_event(body: Json) -> Event:
    """With its message as it is, whoever sent it."""
    wire = _parse_event(body)
    return _event(wire, wire.text)


def _is_node_transition(kind: str, text: str) -> bool:
    return kind == "Node" and phrase("condition-transition").match(text) is not None


def _event(wire: WireEvent, text: str) -> Event:
    fields = identity("Event", wire.metadata)
    if wire.from_karpenter and not wire.warning:
        fields["name"] = ""  # names only put Warnings in order
    last_seen = (wire.series and wire.series.last_observed_time) or wire.last_timestamp or wire.event_time
    at = seconds(last_seen) or fields["created"]
    # A node gets a dozen Events in a row. Pods are so many that they would only crowd out what is shared.
    subject = wire.involved_object if wire.involved_object.kind == "Pod" else shared(wire.involved_object)
    return Event(
        **fields,
        subject_kind=shared(subject.kind),
        subject_name=subject.name,
        subject_namespace=shared(subject.namespace),
        subject_uid=subject.uid,
        reason=shared(wire.reason),
        message=message(text if len(text) <= MAX_EVENT_MESSAGE else excerpt(text, MAX_EVENT_MESSAGE)),
        at=at,
        first=min(seconds(wire.first_timestamp or wire.event_time) or at, at),
        count=max(wire.count or 1, wire.series.count if wire.series else 1),
        warning=wire.warning,
        from_karpenter=wire.from_karpenter,
        from_auto_mode=wire.sender == AUTO_MODE_SENDER,
        host=shared(wire.source.host),
    )


def _with_target(event: Event, text: str) -> Event:
    names = dict(phrase("pod-target").findall(text))
    claim = names.get("nodeclaim") or names.get("machine", "")
    bare = None if names or not text else phrase("bare-pod-target").match(text)
    return replace(event, target_claim=shared(claim), target_node=shared(bare[1] if bare else names.get("node", "")))


def decode_lease(body: Json) -> Lease:
    wire = _parse_lease(body)
    fields = identity("Lease", wire.metadata)
    return Lease(
        **fields,
        holder=wire.spec.holder_identity or "",
        renewed=seconds(wire.spec.renew_time) or fields["created"],
        duration=wire.spec.lease_duration_seconds,
        namespace=wire.metadata.namespace,
    )
