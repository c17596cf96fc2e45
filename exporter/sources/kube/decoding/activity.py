"""What the controller writes as it works: its Events and its leader lease."""

from datetime import datetime

from exporter.model.records import Event, Lease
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

EVENT_SENDERS = ("karpenter", "eks-auto-mode/compute")
EVENT_REASONS = frozenset(
    {
        "AwaitingVolumeDetachment",
        "DisruptionBlocked",
        "DisruptionTerminating",
        "FailedDraining",
        "FailedScheduling",
        "InstanceStopping",
        "InstanceTerminating",
        "InsufficientCapacityError",
        "NodeRepairBlocked",
        "SpotInterrupted",
        "TerminatingOnInterruption",
    }
)


class Reference(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    uid: str = ""


class Sender(Wire, frozen=True):
    component: str = ""


class Series(Wire, frozen=True):
    last_observed_time: datetime | None = None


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
    wire = _parse_event(body)
    if wire.reason not in EVENT_REASONS or (wire.source.component or wire.reporting_component) not in EVENT_SENDERS:
        return None
    fields = identity("Event", wire.metadata)
    last_seen = (wire.series and wire.series.last_observed_time) or wire.last_timestamp or wire.event_time
    return Event(
        **fields,
        subject_kind=shared(wire.involved_object.kind),
        subject_name=wire.involved_object.name,
        subject_namespace=shared(wire.involved_object.namespace),
        subject_uid=wire.involved_object.uid,
        reason=shared(wire.reason),
        message=message(wire.message),
        at=seconds(last_seen) or fields["created"],
    )


def decode_lease(body: Json) -> Lease:
    wire = _parse_lease(body)
    fields = identity("Lease", wire.metadata)
    return Lease(
        **fields,
        holder=wire.spec.holder_identity or "",
        renewed=seconds(wire.spec.renew_time) or fields["created"],
        duration=wire.spec.lease_duration_seconds,
    )
