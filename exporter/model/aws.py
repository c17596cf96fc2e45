"""What AWS says about the cluster."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct


class Instance(Struct, frozen=True, gc=False, kw_only=True):
    id: str
    pool: str
    state: str  # pending, running, stopping, stopped, shutting-down or terminated
    launched_at: float  # the first launch, not the latest start
    instance_type: str = ""
    ami: str = ""
    subnet: str = ""
    security_groups: frozenset[str] = frozenset()
    reason_code: str = ""  # such as Client.InvalidKMSKey.InvalidState
    reason_message: str = ""


class Image(Struct, frozen=True, kw_only=True):
    id: str
    name: str = ""
    created_at: float | None = None
    deprecated_at: float | None = None  # may lie in the future


class ClusterCall(Struct, frozen=True, kw_only=True):
    """One EKS DescribeCluster, the call whose failure latches a NodeClass."""

    duration: float
    error: str = ""
    conclusive: bool = True  # False where our own credentials or permissions failed: EKS's state is unknown


@dataclass
class Account:
    """The latest answer of each API. A poll replaces a field whole, and only when it succeeds."""

    instances: dict[str, Instance] = field(default_factory=dict)
    instances_listed_at: float | None = None  # when the listing began
    impaired_checks: dict[str, tuple[str, ...]] = field(default_factory=dict)  # id: system, instance, ebs
    images: dict[str, Image] = field(default_factory=dict)
    cluster_call: ClusterCall | None = None  # failures included
    associations: dict[tuple[str, str], bool] = field(default_factory=dict)  # by namespace, service account
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)  # by IAM action and result
