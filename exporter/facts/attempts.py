"""A NodePool's launches of the last hour: which worked, and where and why the others failed."""

from typing import NamedTuple

from exporter.facts.backlog import awaited_claims, awaiting_launch
from exporter.facts.ec2 import has_stopped, why_ec2_stopped
from exporter.facts.endings import reason_given
from exporter.facts.launches import launch_error, overdue, pending_since, registration_refused
from exporter.facts.view import View, per_report
from exporter.knowledge import Diagnosis, topic
from exporter.model.aws import SPOT_RECLAIMED
from exporter.model.durations import HOUR
from exporter.model.records import Claim, Condition, Phase, find
from exporter.model.traces import REGISTRATION_TIMEOUT

EXPECTED_CAUSES = ("capacity", "interruption")
ROUNDING = 10


class Failure(NamedTuple):
    claim: Claim
    phase: Phase
    cause: str  # as the counter of failed launches has it
    detail: str = ""
    known: Diagnosis | None = None

    @property
    def found(self) -> Diagnosis:
        """For a finding, which tells fewer causes apart than the counter does."""
        if self.known:
            return self.known
        if self.cause == "registration_refused":
            return topic("joining").diagnose(self.detail, self.cause)
        if self.cause in topic("joining").causes:
            return topic("joining").cause(self.cause)
        if self.phase == "register":
            return topic("joining").cause("not_joined")
        return topic("initialization").cause("not_initialized")


class Attempts(NamedTuple):
    """Only those with the spec and AMI of now: older ones say nothing of the next launch."""

    failures: list[Failure]  # in the order of their start
    successes: list[float]  # when each was created


@per_report
def attempts(view: View, pool: str) -> Attempts:
    failures, successes = [], []
    for claim in (*view.claims.get(pool, ()), *view.gone_claims.get(pool, ())):
        awaited = claim.initialized is None and claim.name in awaited_claims(view)
        if not awaited and (view.now - claim.created >= HOUR or not is_current(view, claim)):
            continue
        if claim.initialized is not None or _initialized_unseen(view, claim):
            successes.append(claim.created)
        elif _has_failed(view, claim):
            failures.append(judge(view, claim, claim.deleted or view.now))
        elif claim.deleted is None and overdue(view, claim, view.now) and pool in awaiting_launch(view):
            # Karpenter keeps the pods waiting for this node, and launches no other for them.
            detail = f"{claim.pending.reason}: {claim.pending.message}" if claim.pending else ""
            failures.append(Failure(claim, "initialize", "not_initialized", detail))
    return Attempts(sorted(failures, key=lambda failure: (failure.claim.created, failure.claim.name)), successes)


def still_trying(view: View, pool: str) -> Failure | None:
    """A NodeClaim that is not yet overdue and shows a cause, for when those before it left none."""
    for claim in sorted(view.claims.get(pool, ()), key=lambda claim: (claim.created, claim.name)):
        if claim.deleted is None and claim.phase in ("launch", "register"):
            failure = judge(view, claim, view.now)
            slow = view.age(pending_since(claim)) >= view.policy(pool).launch_time
            if failure.cause != "unknown" or (claim.phase == "register" and slow):
                return failure
    return None


def replaces_drifted(view: View, pool: str) -> bool:
    """Whether the pool has drifted, and no node has come up with the new spec or AMI since."""
    if not view.drifted.get(pool) or attempts(view, pool).successes:
        return False
    drifted_at = min((claim.drifted and claim.drifted.since) or 0 for claim in view.drifted[pool])
    newer = (claim for claim in view.claims[pool] if claim.initialized and claim.created >= drifted_at)
    return not any(is_current(view, claim) for claim in newer)


def karpenters_verdict(view: View, pool: str) -> Condition | None:
    """From 1.4 the pool remembers failed launches, which a freshly started exporter has not seen."""
    healthy = find(view.pools[pool].conditions, "NodeRegistrationHealthy") if pool in view.pools else None
    return healthy if healthy and healthy.status == "False" else None


def is_current(view: View, claim: Claim) -> bool:
    """Whether Karpenter would launch it the same way now."""
    pool, nodeclass = view.store.pool_of(claim), view.store.class_of(claim)
    old_ami = claim.ami and nodeclass and nodeclass.amis and all(ami.id != claim.ami for ami in nodeclass.amis)
    if claim.drifted or old_ami:
        return False
    for spec, own_hash in (pool, claim.pool_hash), (nodeclass, claim.class_hash):
        if spec and spec.spec_hash and own_hash and own_hash != spec.spec_hash:
            return False
    if claim.class_ref or claim.initialized is None:
        return True
    # One that is known only by its Events shows neither its AMI nor its hashes.
    return all(claim.created >= edit.at for spec in (pool, nodeclass) if spec for edit in spec.edits)


def judge(view: View, claim: Claim, at: float) -> Failure:
    """Why a claim failed: one that was deleted at that time before it initialized, or is overdue."""
    store, phase = view.store, claim.phase or "initialize"
    if phase == "launch":
        found, detail = launch_error(store, claim)
        return Failure(claim, phase, found.cause, detail, found)
    state_reason = why_ec2_stopped(view, claim.instance_id)
    if state_reason in SPOT_RECLAIMED:
        return Failure(claim, phase, "interruption")
    given = reason_given(store, claim)
    if phase == "register" and (state_reason or given == "failed_launch"):
        return Failure(claim, phase, "instance_died")
    if given == "interruption":
        return Failure(claim, phase, "interruption")
    if claim.pending and registration_refused(claim):
        return Failure(claim, phase, "registration_refused", f"{claim.pending.reason}: {claim.pending.message}")
    if phase == "register" and at - pending_since(claim) >= REGISTRATION_TIMEOUT - ROUNDING:
        return Failure(claim, phase, "timeout")
    return Failure(claim, phase, "node_not_ready" if _never_ready(claim) and overdue(view, claim, at) else "unknown")


def is_final(view: View, claim: Claim) -> bool:
    """Whether waiting cannot help a claim that has not registered."""
    return registration_refused(claim) or (claim.phase == "register" and has_stopped(view, claim.instance_id))


def _has_failed(view: View, claim: Claim) -> bool:
    if claim.deleted is not None:
        its_event_may_yet_come = view.now - claim.deleted < view.rules.settle and view.store.captured is None
        return not its_event_may_yet_come or overdue(view, claim, claim.deleted)
    waits_in_vain = claim.registered is None or _never_ready(claim)
    return is_final(view, claim) or (waits_in_vain and overdue(view, claim, view.now))


def _initialized_unseen(view: View, claim: Claim) -> bool:
    """A claim that vanished while its stream was down may have got further than its last state shows."""
    node = view.store.node_of(claim, or_departed=True) if claim.deleted is not None else None
    return node is not None and node.initialized


def _never_ready(claim: Claim) -> bool:
    """Karpenter has no timeout for such a claim, so it fails by staying."""
    return claim.pending is not None and claim.pending.reason == "NodeNotReady"
