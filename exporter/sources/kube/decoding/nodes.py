"""Nodes."""

from msgspec import field

from exporter.model.records import Node
from exporter.sources.kube.decoding.common import (
    Json,
    Metadata,
    Wire,
    WireCondition,
    identity,
    parser,
    shared,
)

# The status in which each condition reports trouble: the kubelet's, then the EKS node monitoring agent's.
FAULTS = {
    "DiskPressure": "True",
    "MemoryPressure": "True",
    "PIDPressure": "True",
    "NetworkUnavailable": "True",
    "AcceleratedHardwareReady": "False",
    "ContainerRuntimeReady": "False",
    "KernelReady": "False",
    "NetworkingReady": "False",
    "StorageReady": "False",
}
DISRUPTION_TAINTS = {"karpenter.sh/disrupted", "karpenter.sh/disruption"}


class Labels(Wire, frozen=True):
    nodepool: str = field(default="", name="karpenter.sh/nodepool")
    provisioner: str = field(default="", name="karpenter.sh/provisioner-name")
    initialized: str | bool = field(default="", name="karpenter.sh/initialized")
    instance_type: str = field(default="", name="node.kubernetes.io/instance-type")
    capacity_type: str = field(default="", name="karpenter.sh/capacity-type")
    compute_type: str = field(default="", name="eks.amazonaws.com/compute-type")
    os: str = field(default="linux", name="kubernetes.io/os")


class NodeMetadata(Metadata, frozen=True):
    labels: Labels | None = None


class Taint(Wire, frozen=True):
    key: str = ""


class Spec(Wire, frozen=True):
    provider_id: str = field(default="", name="providerID")
    taints: tuple[Taint, ...] | None = None


class Status(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] | None = None


class WireNode(Wire, frozen=True):
    metadata: NodeMetadata
    spec: Spec | None = None
    status: Status | None = None


_parse = parser(WireNode)


def decode_node(body: Json) -> Node:
    wire = _parse(body)
    labels, spec = wire.metadata.labels or Labels(), wire.spec or Spec()
    conditions = (wire.status and wire.status.conditions) or ()
    condition = next((each.record() for each in conditions if each.type == "Ready"), None)
    return Node(
        **identity("Node", wire.metadata, conditions),
        pool=shared(labels.nodepool or labels.provisioner),
        provider_id=spec.provider_id,
        instance_type=shared(labels.instance_type),
        condition=condition,
        ready=condition is not None and condition.true,
        faults=tuple(each.record() for each in conditions if FAULTS.get(each.type) == str(each.status).title()),
        initialized=str(labels.initialized).lower() == "true",
        disrupted=any(taint.key in DISRUPTION_TAINTS for taint in spec.taints or ()),
        runs_agent_pod=labels.compute_type not in ("fargate", "auto", "hybrid") and labels.os != "windows",
        on_fargate=labels.compute_type == "fargate",
        spot=labels.capacity_type == "spot",
    )
