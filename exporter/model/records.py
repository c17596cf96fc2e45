"""Cluster objects, trimmed to what the signals use. Times are seconds since the epoch."""

from typing import Literal

from msgspec import Struct

Phase = Literal["launch", "register", "initialize"]
PHASES: tuple[Phase, ...] = ("launch", "register", "initialize")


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


class ClassRef(Value, frozen=True):
    group: str
    kind: str
    name: str


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Budget(Value, frozen=True):
    nodes: str = "10%"
    reasons: tuple[str, ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class Ami(Value, frozen=True):
    id: str
    name: str = ""
    requirements: tuple[Requirement, ...] = ()


class Edit(Value, frozen=True):
    at: float
    fields: tuple[str, ...] = ()  # names only; empty if the edit was made before we looked


class Exit(Value, frozen=True):
    code: int
    reason: str
    started: float | None
    finished: float | None


class Record(Value, frozen=True, kw_only=True):
    uid: str
    name: str
    created: float
    deleted: float | None = None


class Node(Record, frozen=True, kw_only=True):
    pool: str = ""
    provider_id: str = ""
    instance_type: str = ""
    condition: Condition | None = None  # Ready; a new Node may have none
    faults: tuple[Condition, ...] = ()  # other conditions that report trouble
    initialized: bool = False
    disrupted: bool = False  # tainted by Karpenter for removal
    runs_agent_pod: bool = True  # False on Fargate, Auto Mode, hybrid and Windows nodes
    on_fargate: bool = False
    spot: bool = False
    ready: bool = False
    # Carried from one version of the Node to the next; see history.py.
    first_ready: float | None = None
    not_ready_since: float | None = None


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
    has_grace_period: bool = False  # then no pod and no PDB can hold back its drift
    records_pod_activity: bool = False
    last_pod_event: float | None = None
    # To save memory, kept only where they are needed:
    conditions: tuple[Condition, ...] = ()  # while launching or being removed
    labels: dict[str, str] | None = None  # while drifted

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
    spec_written: float | None = None  # from managedFields
    edits: tuple[Edit, ...] = ()  # the latest that can cause drift, oldest first; see history.py


class Pool(Configuration, frozen=True, kw_only=True):
    """A NodePool or a Provisioner."""

    class_ref: ClassRef | None = None
    requirements: tuple[Requirement, ...] = ()
    budgets: tuple[Budget, ...] = ()
    limits: tuple[tuple[str, float, float], ...] = ()  # resource, limit, usage


class NodeClass(Configuration, frozen=True, kw_only=True):
    group: str
    follows_latest_ami: bool | None = None
    amis: tuple[Ami, ...] = ()
    subnets: frozenset[str] = frozenset()
    security_groups: frozenset[str] = frozenset()

    @property
    def ref(self) -> ClassRef:
        return ClassRef(self.group, self.kind, self.name)


class Pod(Record, frozen=True, kw_only=True):
    namespace: str
    node_name: str = ""
    workload: bool = True  # whether it keeps a node from being empty
    unschedulable_since: float | None = None


class AgentPod(Record, frozen=True, kw_only=True):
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


class Lease(Record, frozen=True, kw_only=True):
    holder: str = ""
    renewed: float
    duration: float


class Event(Record, frozen=True, kw_only=True):
    subject_kind: str
    subject_name: str
    subject_namespace: str = ""
    subject_uid: str = ""
    reason: str
    message: str
    at: float


def find(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def instance_id(provider_id: str) -> str:
    """The EC2 instance in `aws:///<zone>/<id>`; empty for Fargate and other providers."""
    last = provider_id.rpartition("/")[2]
    return last if provider_id.startswith("aws:") and last.startswith("i-") else ""
