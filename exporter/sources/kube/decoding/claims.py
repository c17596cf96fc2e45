"""NodeClaims of every version, and the Machines that came before them."""

from datetime import datetime
from functools import lru_cache

import durationpy
from msgspec import Raw, field

from exporter.model.records import Claim, ClassRef, Condition, Taint
from exporter.sources.kube.decoding.common import (
    MAX_CONDITIONS,
    Json,
    Metadata,
    Wire,
    WireCondition,
    identity,
    parser,
    resource_list,
    seconds,
    shared,
)
from exporter.sources.kube.decoding.kinds import AWS_GROUP

MAX_NAME = 254  # one more than any object may have, so that a longer reference still names none
STEPS = ("Launched", "Registered", "Initialized")


class Reference(Wire, frozen=True):
    name: str
    kind: str = ""
    group: str = ""
    api_version: str = ""

    def record(self, owner_kind: str) -> ClassRef:
        """Before v1 only the name was required."""
        default_kind = "AWSNodeTemplate" if owner_kind in ("Machine", "Provisioner") else "EC2NodeClass"
        default_group = "karpenter.azure.com" if self.kind == "AKSNodeClass" else AWS_GROUP
        named = self.api_version.partition("/")[0]  # Karpenter did not check it, so it may be only a version
        group = self.group or (named if "." in named else default_group)
        return shared(ClassRef(group[:MAX_NAME], self.kind[:MAX_NAME] or default_kind, self.name[:MAX_NAME]))


class Labels(Wire, frozen=True):
    nodepool: str = field(default="", name="karpenter.sh/nodepool")
    provisioner: str = field(default="", name="karpenter.sh/provisioner-name")
    instance_type: str = field(default="", name="node.kubernetes.io/instance-type")
    zone: str = field(default="", name="topology.kubernetes.io/zone")
    capacity_type: str = field(default="", name="karpenter.sh/capacity-type")


class Hashes(Wire, frozen=True, kw_only=True):
    """Karpenter's hashes of a pool's and a class's spec, which a claim keeps from its launch."""

    pool_hash: str | int = field(default="", name="karpenter.sh/nodepool-hash")
    class_hash: str | int = field(default="", name="karpenter.k8s.aws/ec2nodeclass-hash")


class Annotations(Hashes, frozen=True):
    termination: str = field(default="", name="karpenter.sh/nodeclaim-termination-timestamp")


class ClaimMetadata(Metadata, frozen=True):
    labels: Raw = Raw(b"null")
    annotations: Annotations | None = None
    finalizers: tuple[str, ...] | None = None


class Spec(Wire, frozen=True):
    node_class_ref: Reference | None = None
    machine_template_ref: Reference | None = None
    expire_after: str | None = None
    termination_grace_period: str | None = None
    startup_taints: tuple[Taint, ...] | None = None
    requirements: Raw = Raw(b"null")


class _Requirement(Wire, frozen=True):
    key: str = ""
    values: Raw = Raw(b"null")  # there may be hundreds of instance types


class Status(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] | None = None
    provider_id: str = field(default="", name="providerID")
    image_id: str = field(default="", name="imageID")
    node_name: str = ""
    last_pod_event_time: datetime | None = None
    capacity: Raw = Raw(b"null")
    allocatable: Raw = Raw(b"null")


class WireClaim(Wire, frozen=True):
    metadata: ClaimMetadata
    api_version: str = ""
    kind: str = "NodeClaim"
    spec: Spec | None = None
    status: Status | None = None


_parse = parser(WireClaim)
_parse_requirements = parser(tuple[_Requirement, ...])
_parse_known_labels = parser(Labels)
_parse_all_labels = parser(dict[str, str | bool | int])


def decode_claim(body: Json) -> Claim:
    wire = _parse(body)
    spec, status = wire.spec or Spec(), wire.status or Status()
    fields = identity(wire.kind, wire.metadata, status.conditions or ())
    raw_labels = b"{}" if wire.metadata.labels == Raw(b"null") else wire.metadata.labels
    labels = _parse_known_labels(raw_labels)
    conditions = {
        (type_ := each.type.removeprefix("Machine")): each.record(type_)
        for each in (status.conditions or ())[:MAX_CONDITIONS]
    }

    def if_true(type_: str) -> Condition | None:
        return conditions[type_] if type_ in conditions and conditions[type_].true else None

    launched, registered, initialized = (
        (done.since or fields["created"]) if (done := if_true(step)) else None for step in STEPS
    )
    next_step = "Initialized" if registered else "Registered" if launched else "Launched"
    drifted = if_true("Drifted")
    eventful = initialized is None or fields["deleted"] is not None or "DisruptionReason" in conditions
    reference = spec.node_class_ref or spec.machine_template_ref
    hashes = wire.metadata.annotations or Hashes()
    consolidatable, expired = if_true("Consolidatable") or if_true("Empty"), if_true("Expired")
    consistent = conditions.get("ConsistentStateFound")
    # Karpenter writes the annotation a moment after the deletion.
    deadline = _annotated_time(wire.metadata.annotations) or _after(fields["deleted"], spec.termination_grace_period)
    return Claim(
        **fields,
        kind=shared(wire.kind),
        pool=shared(labels.nodepool or labels.provisioner),
        class_ref=reference.record(wire.kind) if reference else None,
        provider_id=status.provider_id,
        node_name=status.node_name,
        ami=shared(status.image_id),
        instance_type=shared(labels.instance_type),
        launched=launched,
        registered=registered,
        initialized=initialized,
        pending=None if initialized else conditions.get(next_step),
        drifted=drifted,
        expires=_after(fields["created"], spec.expire_after),
        force_deleted_at=deadline,
        grace_period=_after(0, spec.termination_grace_period),
        capacity=resource_list(bytes(status.capacity)),
        allocatable=resource_list(bytes(status.allocatable)),
        records_pod_activity=wire.api_version == "karpenter.sh/v1",
        last_pod_event=seconds(status.last_pod_event_time),
        consolidatable=consolidatable.since if consolidatable else None,
        expired=expired.since if expired else None,
        startup_taints=shared(tuple(taint.key for taint in spec.startup_taints or ())[:MAX_CONDITIONS]),
        inconsistent=consistent if consistent and consistent.status == "False" else None,
        zone=shared(labels.zone),
        capacity_type=shared(labels.capacity_type),
        fell_back=labels.capacity_type == "on-demand" and _allows_spot(spec),
        pool_hash=shared(str(hashes.pool_hash)),
        class_hash=shared(str(hashes.class_hash)),
        conditions=tuple(conditions.values()) if eventful else (),
        finalizers=(fields["deleted"] and wire.metadata.finalizers) or (),
        labels=_all_labels(raw_labels) if drifted else None,
    )


def _allows_spot(spec: Spec) -> bool:
    requirements = () if spec.requirements == Raw(b"null") else _parse_requirements(spec.requirements)
    return any(each.key == "karpenter.sh/capacity-type" and b'"spot"' in bytes(each.values) for each in requirements)


def _all_labels(body: Json) -> dict[str, str]:
    return _as_dict(tuple(shared((key, str(value))) for key, value in _parse_all_labels(body).items()))


@lru_cache(maxsize=1024)  # NodeClaims of one NodePool, instance type and zone share one
def _as_dict(labels: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return dict(labels)


def _after(start: float | None, duration: str | None) -> float | None:
    if start is None or not duration or duration == "Never":
        return None
    return start + _length(duration)


@lru_cache(maxsize=64)
def _length(duration: str) -> float:
    return float(durationpy.from_str(duration).total_seconds())


def _annotated_time(annotations: Annotations | None) -> float | None:
    # Anyone can write an annotation, and a bad one is no reason to lose the claim.
    try:
        return seconds(datetime.fromisoformat(annotations.termination)) if annotations else None
    except ValueError:
        return None
