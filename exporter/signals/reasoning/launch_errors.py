"""Why a claim did not launch, and when it has waited too long."""

import re
from typing import NamedTuple

from exporter.model.records import Claim, Phase
from exporter.model.store import Store

PATIENCE: dict[Phase, float] = {"launch": 180, "register": 600, "initialize": 900}

# Each cause, and what to do about it.
LAUNCH_CAUSES = {
    "capacity": "EC2 is short of these instances. If it lasts, allow more instance types, zones or on-demand.",
    "quota": "An EC2 quota is used up. Raise it in Service Quotas, or free capacity in the account.",
    "subnet_full": "The subnets have no free addresses. Add subnets to the class, or free addresses.",
    "authorization": "AWS denies the launch. Check the controller's IAM policy, and any SCP, key or AMI policy.",
    "nodeclass": "The pool's class is missing or not ready.",
    "error": "Read the launch error on the claim and in the controller's log.",
    "unknown": "Karpenter recorded no cause. Read the controller's log.",
}
# Karpenter's reasons and EC2's error codes. It reports a quota or a full subnet as a shortage too, so those go first.
PATTERNS = {
    "quota": r"(VcpuLimit|MaxSpotInstanceCount|MaxFleetCount|InstanceLimit|Quota)Exceeded",
    "subnet_full": r"InsufficientFreeAddressesInSubnet",
    "authorization": r"Unauthorized|Auth(orization)?Failure|AccessDenied|not authorized|SLRCreation|ServiceLinkedRole",
    "nodeclass": r"NodeClassNotReady|NodeClassReadinessUnknown|resolving (node ?class|node template)",
    "capacity": r"InsufficientInstanceCapacity|UnfulfillableCapacity|insufficient capacity",
}
_COMPILED = {cause: re.compile(pattern, re.IGNORECASE) for cause, pattern in PATTERNS.items()}


class LaunchError(NamedTuple):
    cause: str
    detail: str = ""


def launch_error(store: Store, claim: Claim) -> LaunchError:
    if events := store.events_on(claim.kind, claim, "InsufficientCapacityError"):
        return LaunchError(_classify(events[0].message) or "capacity", events[0].message)
    if claim.pending is None or claim.pending.reason in ("", "AwaitingReconciliation"):
        return LaunchError("unknown")
    detail = f"{claim.pending.reason}: {claim.pending.message}"
    return LaunchError(_classify(detail) or "error", detail)


def pending_since(claim: Claim) -> float:
    """The claim's creation, or an earlier time in its status where the clocks differ."""
    step_began = claim.pending.since if claim.pending else None
    return min(filter(None, (claim.created, claim.launched, step_began)), default=0)


def overdue(claim: Claim, now: float) -> bool:
    return claim.phase is not None and now - pending_since(claim) >= PATIENCE[claim.phase]


def _classify(text: str) -> str | None:
    return next((cause for cause, pattern in _COMPILED.items() if pattern.search(text)), None)
