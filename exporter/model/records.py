"""Cluster objects, trimmed to what the checks use. Times are seconds since the epoch."""

import operator
from collections.abc import Mapping
from typing import ClassVar, Literal

from msgspec import Struct

Phase = Literal["launch", "register", "initialize"]
PHASES: tuple[Phase, ...] = ("launch", "register", "initialize")
COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt, "Gte": operator.ge, "Lte": operator.le}


class Value(Struct, frozen=True, gc=False):
    """Immutable and free of cycles, so the garbage collector need not track it."""


class Condition(Value, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    since: float | None = None
    generation: int | None = None

    @property
    def true(self) -> bool:
        return self.status == "True"


class ClassRef(Value, frozen=True, cache_hash=True):
    group: str
    kind: str
    name: str


class Requirement(Value, frozen=True, cache_hash=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Taint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Placement(Value, frozen=True, cache_hash=True):
    """Where a pod may run."""

    alternatives: tuple[tuple[Requirement, ...], ...] = ((),)  # a node must meet all the requirements of any one
    tolerations: tuple[Toleration, ...] = ()

    def tolerates(self, taint: Taint) -> bool:
        return any(
            own.key in ("", taint.key)
            and own.effect in ("", taint.effect)
            and (own.operator == "Exists" or own.value == taint.value)
            for own in self.tolerations
        )


class Workload(Value, frozen=True, cache_hash=True, order=True):
    """What owns a pod, such as a Deployment. A pod with no owner is its own, of the kind Pod."""

    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.full_name}"

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


class Refusal(Value, frozen=True, cache_hash=True):
    """One clause of Karpenter's message on a pod that it could not place."""

    pool: str  # from 1.3 most clauses do not say
    reason: str
    detail: str
    zones: tuple[str, ...] = ()  # the only ones that the pod and the pool together allow, where the clause lists them
    known_error: str = ""  # the id of the row in `knowledge` that the clause matched
    requests: tuple[tuple[str, float], ...] = ()  # of the pod and the DaemonSets together, by resource


class Budget(Value, frozen=True):
    nodes: str = "10%"
    reasons: tuple[str, ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class Ami(Value, frozen=True):
    id: str
    name: str = ""
    requirements: tuple[Requirement, ...] = ()


class NodeSettings(Value, frozen=True, kw_only=True):
    """The parts of a NodeClass that bear on whether its instances can join."""

    role: str = ""
    profile: str = ""  # the instance profile's name
    has_public_address: bool | None = None  # None leaves it to the subnet
    metadata_disabled: bool = False
    uses_proxy: bool = False
    has_node_config: bool = False  # in its own user data
    named_by_instance_id: bool = False  # then the node need not ask EC2 for its private DNS name
    volume_keys: frozenset[str] = frozenset()


class Edit(Value, frozen=True):
    at: float
    fields: tuple[str, ...] = ()  # names only; empty if the edit was made before we looked
    doubtful: bool = False  # the write may have changed only labels or annotations


class Exit(Value, frozen=True):
    code: int
    reason: str
    started: float | None
    finished: float | None
    message: str = ""


class Record(Value, frozen=True, kw_only=True):
    uid: str
    name: str
    created: float
    deleted: float | None = None


class Node(Record, frozen=True, kw_only=True):
    kind: ClassVar[str] = "Node"
    pool: str = ""
    provider_id: str = ""
    instance_type: str = ""
    arch: str = ""
    kubelet_version: str = ""  # such as v1.34.3-eks-1
    condition: Condition | None = None  # Ready; a new Node may have none
    allocatable: tuple[tuple[str, float], ...] = ()  # by resource
    faults: tuple[Condition, ...] = ()  # other conditions that report trouble
    initialized: bool = False
    disrupted: bool = False  # tainted by Karpenter for removal
    runs_agent_pod: bool = True  # False on Fargate, Auto Mode, hybrid and Windows nodes
    on_fargate: bool = False
    spot: bool = False
    ready: bool = False
    do_not_disrupt: bool = False
    finalizers: tuple[str, ...] = ()  # while it is being deleted
    taint_keys: tuple[str, ...] = ()  # of the taints that keep pods off
    # Carried from one version of the Node to the next; see history.py.
    first_ready: float | None = None
    not_ready_since: float | None = None
    disrupted_since: float | None = None  # None if it was already tainted when first seen
    taints_changed: float | None = None  # None if they have not since it was first seen
    clock_ahead: bool = False  # its Ready condition is dated in the future


class Claim(Record, frozen=True, kw_only=True):
    """A NodeClaim or a Machine."""

    kind: str = "NodeClaim"
    pool: str = ""
    class_ref: ClassRef | None = None
    provider_id: str = ""
    node_name: str = ""
    ami: str = ""
    instance_type: str = ""
    launched: float | None = None
    registered: float | None = None
    initialized: float | None = None
    pending: Condition | None = None  # the first step that is not True
    drifted: Condition | None = None  # only while True
    expires: float | None = None
    force_deleted_at: float | None = None  # Karpenter's deadline for the drain
    grace_period: float | None = None  # terminationGracePeriod; with one, no pod can hold back its drift
    capacity: tuple[tuple[str, float], ...] = ()  # by resource, as a NodePool's limits count it
    allocatable: tuple[tuple[str, float], ...] = ()  # what Karpenter expects its Node to have
    records_pod_activity: bool = False
    last_pod_event: float | None = None
    consolidatable: float | None = None  # since when `consolidateAfter` has passed; before 1.0, since when it is empty
    expired: float | None = None  # since when Expired is True, which only releases before 1.0 say
    startup_taints: tuple[str, ...] = ()  # their keys
    inconsistent: Condition | None = None  # ConsistentStateFound, only while False
    zone: str = ""
    capacity_type: str = ""
    fell_back: bool = False  # whether it is on-demand although Karpenter asked for spot first
    pool_hash: str = ""  # of the specs that it was launched from
    class_hash: str = ""
    # To save memory, kept only where they are needed:
    conditions: tuple[Condition, ...] = ()  # while launching or being removed
    labels: dict[str, str] | None = None  # while drifted
    finalizers: tuple[str, ...] = ()  # while it is being deleted

    @property
    def phase(self) -> Phase | None:
        """The step that the claim has yet to finish."""
        if self.initialized is not None:
            return None
        if self.registered is not None:
            return "initialize"
        return "launch" if self.launched is None else "register"

    @property
    def instance_id(self) -> str:
        return instance_id(self.provider_id)


class Configuration(Record, frozen=True, kw_only=True):
    """What pools and classes share: a spec that people edit, and conditions."""

    kind: str
    generation: int | None = None
    conditions: tuple[Condition, ...] = ()
    reports_conditions: bool = True  # classes do from 0.37, pools from 1.0
    spec_digests: dict[str, bytes] = {}
    spec_hash: str = ""  # Karpenter's own, which it copies to new claims
    has_status: bool = True
    spec_written: float | None = None  # from managedFields
    spec_write_is_doubtful: bool = False  # its writer owns metadata too, and managedFields has one time for both
    edits: tuple[Edit, ...] = ()  # the latest that can cause drift, oldest first; see history.py


class Pool(Configuration, frozen=True, kw_only=True):
    """A NodePool or a Provisioner."""

    class_ref: ClassRef | None = None
    requirements: tuple[Requirement, ...] = ()
    min_values: dict[str, int] = {}  # by the requirement's key
    budgets: tuple[Budget, ...] = ()
    limits: tuple[tuple[str, float, float], ...] = ()  # resource, limit, usage
    labels: dict[str, str] = {}
    annotations: tuple[tuple[str, str], ...] = ()  # only ours, without their prefix; see policy.py
    node_labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    weight: int = 0
    replicas: int | None = None  # only a static pool has any
    counted_nodes: int | None = None  # Karpenter's own count
    consolidation_policy: str = ""
    consolidate_after: float | None = None  # None for never
    expire_after: float | None = None  # that its template gives new nodes; None for never
    has_grace_period: bool = False  # whether it gives them a terminationGracePeriod


class NodeClass(Configuration, frozen=True, kw_only=True):
    group: str
    follows_latest_ami: bool | None = None
    amis: tuple[Ami, ...] = ()
    subnets: frozenset[str] = frozenset()
    zones: frozenset[str] = frozenset()  # of those subnets, by name and by id
    security_groups: frozenset[str] = frozenset()
    ami_alias: str = ""  # such as al2023@latest
    ami_family: str = ""  # in lower case, such as al2023
    instance_profile: str = ""
    placeholder: str = ""  # such as ${CLUSTER_NAME}, in its role or selectors
    user_data_fault: str = ""  # why its family cannot parse it, as the end of a sentence
    unmatched_ids: tuple[str, ...] = ()  # that selector terms name, and that Karpenter did not resolve
    disk: float | None = (
        None  # the bytes for pods and images; None where that depends on the instance type, or is not known
    )
    node_settings: NodeSettings = NodeSettings()

    @property
    def ref(self) -> ClassRef:
        return ClassRef(self.group, self.kind, self.name)


class Pod(Record, frozen=True, kw_only=True):
    kind: ClassVar[str] = "Pod"
    namespace: str
    node_name: str = ""
    owner: Workload | None = None
    workload: bool = True  # whether it keeps a node from being empty
    unschedulable_since: float | None = None  # only for a pod that Karpenter should find a node for
    daemon: str = ""  # its DaemonSet's name
    # For a pod that waits:
    pending_since: float | None = None  # for a DaemonSet's pod that does not fit, or a bound pod that does not run
    reason: str = ""  # why a container waits
    message: str = ""  # the scheduler's, or the waiting container's
    placement: Placement | None = None
    placeholder: bool = False  # of negative priority: it reserves room, and gives way to any other pod
    # For a pod that may hold its node:
    labels: tuple[tuple[str, str], ...] = ()
    protected_until: float | None = None  # by `karpenter.sh/do-not-disrupt`; infinite unless that gives a duration
    has_finalizers: bool = False
    finished: bool = False
    requests_no_memory: bool = False
    unready: bool = False  # its Ready condition is False
    ready_since: float | None = None
    disruption_target: Condition | None = None  # only while True
    survives_drain: bool = False  # it tolerates Karpenter's disruption taint, or is a static pod

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


class AgentPod(Record, frozen=True, kw_only=True):
    """A pod of something that Karpenter depends on: the Pod Identity agent, or cluster DNS."""

    node_name: str
    ready: bool
    since: float  # in that state


class ControllerPod(Record, frozen=True, kw_only=True):
    namespace: str
    node_name: str = ""
    service_account: str = ""
    container: str = "controller"
    version: str = "unknown"
    feature_gates: tuple[tuple[str, bool], ...] = ()
    credentials: Literal["static", "irsa", "pod_identity", "none", "unknown"] = "unknown"
    lease_name: str | None = None  # None with leader election off
    ready: bool = False
    ready_changed: float = 0
    finished: bool = False  # evicted or completed, and only waiting to be collected
    restarts: int = 0
    last_exit: Exit | None = None
    lease_namespace: str = ""  # if not its own
    cluster_name: str = ""  # its CLUSTER_NAME, if the pod's spec shows it
    cluster_endpoint: str = ""  # likewise
    wrong_settings: tuple[str, ...] = ()  # as NAME=value, those that `knowledge/setting.toml` knows to be wrong
    uses_cluster_dns: bool = False
    has_interruption_queue: bool | None = None  # None where a flag or a ConfigMap could name one
    reason: str = ""  # why it is not scheduled, or why its container waits
    message: str = ""


class Lease(Record, frozen=True, kw_only=True):
    holder: str = ""
    renewed: float
    duration: float
    namespace: str = ""
    seen_renewed: float | None = None  # by our own clock; see history.py


class Event(Record, frozen=True, kw_only=True):
    subject_kind: str
    subject_name: str
    subject_namespace: str = ""
    subject_uid: str = ""
    reason: str
    message: str
    at: float  # the latest occurrence
    first: float | None = None
    count: int = 1
    warning: bool = False
    from_karpenter: bool = True
    from_auto_mode: bool = False  # EKS Auto Mode's Karpenter, which may run beside a self-managed one
    host: str = ""  # the node of the kubelet that sent it
    # Parsed from Karpenter's messages on pods, which are too long to keep:
    refusals: tuple[Refusal, ...] = ()
    asks: tuple[Requirement, ...] = ()  # what the refusals show of the pod's own requirements
    target_claim: str = ""  # where the pod is meant to go
    target_node: str = ""


class DisruptionBudget(Record, frozen=True, kw_only=True):
    """A PodDisruptionBudget."""

    namespace: str
    selector: tuple[Requirement, ...] | None  # None selects no pod, and an empty one all
    allowed: int
    healthy: int = 0
    desired: int = 0
    spares_only_ready: bool = False  # unhealthyPodEvictionPolicy: AlwaysAllow

    def covers(self, pod: Pod) -> bool:
        labels = dict(pod.labels)
        return self.selector is not None and all(met(each, labels) for each in self.selector)

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


def met(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    if value is None:
        return requirement.operator in ("NotIn", "DoesNotExist")
    if compare := COMPARISONS.get(requirement.operator):
        try:
            return bool(compare(int(value), int(requirement.values[0])))
        except (ValueError, IndexError):
            return False
    if requirement.operator in ("In", "NotIn"):
        return (value in requirement.values) == (requirement.operator == "In")
    return requirement.operator != "DoesNotExist"


def refers_to(uid: str, subject: Record) -> bool:
    """For the UID in an Event on an object of that name. A dump may lack it, and the kubelet gives its node's name."""
    return uid in (subject.uid, "", subject.name) or "/" in subject.uid


def find(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def instance_id(provider_id: str) -> str:
    """The EC2 instance in `aws:///<zone>/<id>`; empty for Fargate and other providers."""
    last = provider_id.rpartition("/")[2]
    return last if provider_id.startswith("aws:") and last.startswith("i-") else ""
