"""A claim's way through launch, registration and initialization."""

import re

from exporter.model.health import Source
from exporter.model.records import PHASES, Claim, Phase
from exporter.model.store import Change
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, span
from exporter.signals.frame.metrics import Counter, Gauge, Histogram, each, word
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning.endings import last_phase
from exporter.signals.reasoning.instances import instance_evidence
from exporter.signals.reasoning.launch_errors import LAUNCH_CAUSES, launch_error, overdue, pending_since

OUTCOMES: dict[Phase | None, str] = {
    None: "initialized",
    "launch": "not_launched",
    "register": "not_registered",
    "initialize": "not_initialized",
}
INITIALIZATION_CAUSES = {
    "NodeNotReady": "node_not_ready",
    "StartupTaintsExist": "taint",
    "KnownEphemeralTaintsExist": "taint",
    "ResourceNotRegistered": "resource",
    "DRADriverPoolsNotPublished": "resource",
}
ADVICE = {
    "taint": "The DaemonSet that removes this taint is not running on the node, or does not tolerate it.",
    "resource": "The device plugin or driver that advertises this resource is not running on the node.",
    "node_not_ready": "The node's own finding says why it is not Ready.",
    "not_joined": "Check the node role's access entry, the user data and the route to the API server.",
}
# Karpenter quotes a taint as key[=value]:effect, and a resource or driver by name.
QUOTED_KEY = re.compile(r'"([^"=:]+)[^"]*"')

PHASE_DURATION = Histogram(
    "nodeclaim_phase_duration_seconds",
    "How long each finished phase of a claim took.",
    ("nodepool", "phase"),
    buckets=(5, 15, 30, 60, 120, 300, 900),
    zeros=each(*PHASES),
)
OUTCOMES_TOTAL = Counter(
    "nodeclaim_outcomes_total",
    "Claims that initialized, or were deleted before they did. Each is counted once, however short its life.",
    ("nodepool", "outcome"),
    zeros=each(*OUTCOMES.values()),
)
PENDING = Gauge(
    "pending_nodeclaims",
    "Claims that are still launching, by phase.",
    ("nodepool", "phase"),
    needs=(Source.CLAIMS,),
)
PENDING_OLDEST = Gauge(
    "pending_nodeclaims_oldest_seconds",
    "Age of the oldest claim in each phase, or 0.",
    ("nodepool", "phase"),
    needs=(Source.CLAIMS,),
)
PENDING_SECONDS = Gauge(
    "nodeclaim_pending_seconds",
    "Age of a claim that has not initialized, with Karpenter's reason and the taint or resource it waits for.",
    ("nodeclaim", "nodepool", "phase", "reason", "blocker"),
    needs=(Source.CLAIMS,),
    capped=True,
)
STUCK = Kind(
    "claim_pending",
    "Claim has not initialized",
    when="A warning after 3 minutes of a launch error, 10 unregistered or 15 uninitialized. Information before "
    "that, for a capacity shortage, and where the node's own finding says why.",
    causes=(*LAUNCH_CAUSES, "not_joined", "node_not_ready", "taint", "resource"),
    needs=(Source.CLAIMS,),
)


class Launches(Signal):
    def observe(self, change: Change) -> None:
        claim = change.new or change.old
        if not (change.news and isinstance(claim, Claim)):
            return
        before = change.old if isinstance(change.old, Claim) else None
        for phase, took in _finished_phases(claim).items():
            if before is None or phase not in _finished_phases(before):
                self.ledger.observe(PHASE_DURATION, took, claim.pool, phase)
        was_open = before is None or (before.phase and before.deleted is None)
        if was_open and (change.new is None or not claim.phase or claim.deleted is not None):
            self.ledger.count(OUTCOMES_TOTAL, claim.pool, OUTCOMES[last_phase(self.store, claim)])

    def report(self, view: View, out: Report) -> None:
        for pool in view.claim_groups:
            for phase in PHASES:
                out.set(PENDING, 0, pool, phase)
                out.set(PENDING_OLDEST, 0, pool, phase)
            for claim in view.claims.get(pool, ()):
                if claim.initialized is None and claim.deleted is None and claim.phase:
                    self._report_pending(view, out, claim, claim.phase)

    def _report_pending(self, view: View, out: Report, claim: Claim, phase: Phase) -> None:
        age = view.age(pending_since(claim))
        out.add(PENDING, 1, claim.pool, phase)
        out.raise_to(PENDING_OLDEST, age, claim.pool, phase)
        if age < self.rules.grace:
            return
        reason, message = (claim.pending.reason, claim.pending.message) if claim.pending else ("", "")
        if phase == "launch":
            cause = launch_error(self.store, claim).cause
        else:
            cause = "not_joined" if phase == "register" else INITIALIZATION_CAUSES.get(reason, "unknown")
        quoted = QUOTED_KEY.search(message) if cause in ("taint", "resource") else None
        blocker = word(quoted[1]) if quoted else ""
        out.set(PENDING_SECONDS, age, claim.name, claim.pool, phase, word(reason), blocker)

        commands = [command("kubectl describe", f"{claim.kind.lower()}/{claim.name}")]
        if phase == "initialize" and claim.node_name:
            commands.append(command("kubectl get pods -A -o wide", f"--field-selector=spec.nodeName={claim.node_name}"))
        elif claim.instance_id:
            commands.append(command("aws ec2 get-console-output --output=text", f"--instance-id={claim.instance_id}"))
        told_elsewhere = cause == "node_not_ready" and self.store.node_of(claim) is not None
        stuck = overdue(claim, view.now) and cause != "capacity" and not told_elsewhere
        out.find(
            Finding(
                kind=STUCK,
                severity=Severity.WARNING if stuck else Severity.INFO,
                subject_kind=claim.kind,
                subject=claim.name,
                pool=claim.pool,
                since=pending_since(claim),
                cause=cause,
                evidence=[
                    f"Pending for {span(age)}, at {phase}" + (f", waiting for {blocker}." if blocker else "."),
                    *([excerpt(f"{reason}: {message}")] if reason else []),
                    *instance_evidence(view, claim.instance_id),
                ],
                advice=ADVICE.get(cause) or LAUNCH_CAUSES[cause],
                commands=commands,
            )
        )


def _finished_phases(claim: Claim) -> dict[Phase, float]:
    times = (claim.created, claim.launched, claim.registered, claim.initialized)
    return {phase: end - start for phase, start, end in zip(PHASES, times, times[1:], strict=False) if start and end}
