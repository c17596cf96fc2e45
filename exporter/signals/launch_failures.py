"""Pools whose launches keep failing. No single claim lives long enough to show it."""

from collections import Counter as Counts
from typing import NamedTuple

from exporter.model.health import Source
from exporter.model.records import Claim, Phase, find
from exporter.model.store import Change
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, plural, some
from exporter.signals.frame.memory import HOUR, LastHour, Settling
from exporter.signals.frame.metrics import Counter, Gauge, word
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning.endings import ending, events_about, interrupted, last_phase
from exporter.signals.reasoning.instances import SPOT_RECLAIMED, instance_evidence, why_ec2_stopped
from exporter.signals.reasoning.launch_errors import LAUNCH_CAUSES, launch_error, overdue, pending_since

REGISTRATION_TIMEOUT = 890  # Karpenter's 15 minutes, less rounding
ADVICE = {
    **LAUNCH_CAUSES,
    "not_joined": "Instances start and never join. Check the node role's access entry, the AMI and the user data.",
    "instance_died": "Instances stop before they join. EC2's state reason says why; suspect the disks' KMS key.",
    "not_initialized": "Nodes join and never become usable. See why they did not initialize.",
}
WEATHER = ("capacity", "interruption")

FAILURES_TOTAL = Counter(
    "launch_failures_total",
    "Claims deleted before they initialized. The causes `capacity` and `interruption` are normal life.",
    ("nodepool", "phase", "cause"),
    zeros=(
        *(("launch", cause) for cause in LAUNCH_CAUSES),
        *(("register", cause) for cause in ("timeout", "instance_died", "interruption", "unknown")),
        *(("initialize", cause) for cause in ("node_not_ready", "interruption", "unknown")),
    ),
)
FAILED_INSTANCES = Gauge(
    "failed_launch_instances",
    "Instances behind the last hour's failed launches that EC2 itself stopped, by its state reason.",
    ("nodepool", "state_reason"),
    needs=(Source.CLAIMS, Source.EC2),
    capped=True,
    remembered=True,
)
LAUNCHES_FAILING = Kind(
    "launches_failing",
    "Launches keep failing",
    when="Critical when a pool's three latest launches in an hour failed for a known cause. A warning for two, "
    "for more failures than successes, or on `NodeRegistrationHealthy=False`. A shortage is information.",
    causes=tuple(ADVICE),
    needs=(Source.CLAIMS,),
)


class Failure(NamedTuple):
    claim: Claim
    phase: Phase
    cause: str
    detail: str = ""

    @property
    def finding_cause(self) -> str:
        if self.phase == "launch" or self.cause == "instance_died":
            return self.cause
        return "not_joined" if self.phase == "register" else "not_initialized"


class LaunchFailures(Signal):
    def start(self) -> None:
        self._settling = Settling[tuple[Claim, float]](self.store.health, self.rules, Source.EVENTS)
        self._failures = LastHour[Failure]()
        self._successes = LastHour[float]()  # when each was created

    def observe(self, change: Change) -> None:
        if claim := ending(change):
            if last_phase(self.store, claim):
                self._settling.add((claim, claim.deleted or change.at), change.at)
            else:
                self._successes.put(claim.pool, claim.uid, claim.created, claim.created)

    def tick(self, now: float) -> None:
        for claim, at in self._settling.release(now):
            failure = self._judge(claim, at)
            self.ledger.count(FAILURES_TOTAL, claim.pool, failure.phase, failure.cause)
            self._failures.put(claim.pool, claim.uid, claim.created, failure)
        self._failures.prune(now)
        self._successes.prune(now)

    def _judge(self, claim: Claim, at: float) -> Failure:
        phase = claim.phase or "initialize"
        if phase == "launch":
            return Failure(claim, phase, *launch_error(self.store, claim))
        if interrupted(self.store, claim):
            # The interruption queue also reports an instance that stopped by itself, with no spot notice before.
            stopped = events_about(self.store, claim, "InstanceTerminating", "InstanceStopping")
            died = phase == "register" and stopped and not events_about(self.store, claim, "SpotInterrupted")
            return Failure(claim, phase, "instance_died" if died else "interruption")
        if phase == "register" and at - pending_since(claim) >= REGISTRATION_TIMEOUT:
            return Failure(claim, phase, "timeout")
        return Failure(claim, phase, "node_not_ready" if _never_ready(claim) and overdue(claim, at) else "unknown")

    def report(self, view: View, out: Report) -> None:
        for pool in view.pool_names:
            failures, successes = self._failures.of(pool, view.now), self._successes.of(pool, view.now)
            for claim in view.claims.get(pool, ()):
                if view.now - claim.created >= HOUR:
                    continue
                if claim.initialized is not None:
                    successes[claim.uid] = claim.created
                elif claim.uid not in failures and self._lost(claim, view.now):
                    failures[claim.uid] = self._judge(claim, claim.deleted or view.now)
            ordered = [_with_ec2s_word(view, failure) for failure in failures.values()]
            ordered.sort(key=lambda failure: (failure.claim.created, failure.claim.name))
            faults = [failure for failure in ordered if failure.cause not in WEATHER]
            for failure in faults:
                if state_reason := why_ec2_stopped(view, failure.claim.instance_id):
                    out.add(FAILED_INSTANCES, 1, pool, word(state_reason))
            shortages = [failure for failure in ordered if failure.cause == "capacity"]
            if severity := _severity(faults, list(successes.values())):
                out.find(self._finding(view, pool, severity, faults, len(successes)))
            elif finding := self._karpenters_verdict(view, pool):
                out.find(finding)
            elif shortages:
                out.find(self._finding(view, pool, Severity.INFO, shortages, len(successes)))

    def _lost(self, claim: Claim, now: float) -> bool:
        """Whether a claim that is still here has failed. A deleted one first waits for its Event."""
        if claim.deleted is not None:
            return now - claim.deleted >= self.rules.settle
        return (claim.registered is None or _never_ready(claim)) and overdue(claim, now)

    def _finding(self, view: View, pool: str, severity: Severity, failures: list[Failure], successes: int) -> Finding:
        [(cause, _)] = Counts(failure.finding_cause for failure in reversed(failures)).most_common(1)
        alike = [failure for failure in failures if failure.finding_cause == cause]
        latest = alike[-1]
        from_ec2 = next(filter(None, (instance_evidence(view, each.claim.instance_id) for each in alike[::-1])), [])
        amis = some(failure.claim.ami for failure in alike if failure.claim.ami)
        commands = [command("kubectl get nodeclaims -o wide", f"--selector=karpenter.sh/nodepool={pool}")]
        if instance := latest.claim.instance_id:
            commands.append(command("aws ec2 get-console-output --output=text", f"--instance-id={instance}"))
        return Finding(
            kind=LAUNCHES_FAILING,
            severity=severity,
            subject_kind="NodePool",
            subject=pool,
            pool=pool,
            since=failures[0].claim.created,
            cause=cause,
            evidence=[
                f"In the last hour {plural(len(failures), 'claim')} failed and {successes} initialized.",
                f"{len(alike)} failed at {latest.phase}, most recently {latest.claim.name}.",
                *([excerpt(latest.detail)] if latest.detail else []),
                *([f"AMI: {amis}."] if amis else []),
                *from_ec2,
            ],
            advice=ADVICE[cause],
            commands=commands,
        )

    def _karpenters_verdict(self, view: View, pool: str) -> Finding | None:
        """From 1.4 the pool remembers failed launches, which a freshly started exporter has not seen."""
        healthy = find(view.pools[pool].conditions, "NodeRegistrationHealthy") if pool in view.pools else None
        if healthy is None or healthy.status != "False":
            return None
        cause = "not_joined" if healthy.reason == "RegistrationFailed" else "error"
        return Finding(
            kind=LAUNCHES_FAILING,
            severity=Severity.WARNING,
            subject_kind="NodePool",
            subject=pool,
            pool=pool,
            since=healthy.since,
            cause=cause,
            evidence=[excerpt(f"NodeRegistrationHealthy=False, {healthy.reason}: {healthy.message}")],
            advice=ADVICE[cause],
            commands=[command("kubectl describe", f"nodepool/{pool}")],
        )


def _never_ready(claim: Claim) -> bool:
    """Karpenter has no timeout for such a claim, so it fails by staying."""
    return claim.pending is not None and claim.pending.reason == "NodeNotReady"


def _with_ec2s_word(view: View, failure: Failure) -> Failure:
    state_reason = why_ec2_stopped(view, failure.claim.instance_id)
    if state_reason in SPOT_RECLAIMED:
        return failure._replace(cause="interruption")
    return failure._replace(cause="instance_died") if state_reason and failure.phase == "register" else failure


def _severity(faults: list[Failure], successes: list[float]) -> Severity | None:
    # Launches are ordered by their start: a dud from a good batch fails long after its siblings succeed.
    last_success = max(successes, default=0)
    streak = [failure for failure in faults if failure.claim.created >= last_success]
    if len(streak) > successes.count(last_success):
        # A shortage with no Event, a slow boot or a claim that someone withdrew must not page.
        explained = [failure for failure in streak if failure.cause != "unknown"]
        if len(explained) >= 3:
            return Severity.CRITICAL
        if len(explained) == 2 or len(streak) >= 3:
            return Severity.WARNING
    return Severity.WARNING if len(faults) >= 3 and len(faults) > len(successes) else None
