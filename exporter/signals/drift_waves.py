"""Tells a storm and a loop from a rollout, and a rollout that fails from one that works."""

import statistics
from collections import Counter as Counts

from msgspec.structs import replace

from exporter.model.health import Source
from exporter.model.records import Claim
from exporter.model.store import Change
from exporter.signals.drift import DRIFT
from exporter.signals.frame.findings import Finding, Kind, Severity, plural, span
from exporter.signals.frame.memory import HOUR, LastHour
from exporter.signals.frame.metrics import Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.launch_failures import LAUNCHES_FAILING
from exporter.signals.reasoning import drift_causes
from exporter.signals.reasoning.budgets import drift_allowance
from exporter.signals.reasoning.drift_causes import CAUSES, drifted_at, reason_of

YOUNG = 1800
AT_LEAST = 3
PAUSE = 'A disruption budget of `nodes: "0"` pauses it; from 1.0 that can be for the reason `Drifted` alone.'
AMI_ADVICE = {  # by whether the class follows the latest AMI
    True: "Pin the AMI in the class's amiSelectorTerms to stop it for good. ",
    False: "The class is pinned and still resolves to another AMI, as an alias does after an EKS upgrade. ",
    None: "",
}
NEEDS = (Source.CLAIMS,)

UNEXPLAINED = Gauge(
    "unexplained_drifted_nodeclaims",
    "Claims still present that drifted in the last hour with no known edit to the pool or its class.",
    ("nodepool",),
    needs=NEEDS,
    remembered=True,
)
STORM = Kind(
    "drift_storm",
    "Most of a pool drifted with no edit",
    when="A warning when over half of a pool, and at least three nodes, drifted within an hour with no known edit "
    "and no zero budget. Critical when launches fail too.",
    causes=CAUSES,
    needs=NEEDS,
)
LOOP = Kind(
    "drift_loop",
    "Replacements drift too",
    when="A warning when at least three, and most, of an hour's drifted claims were under 30 minutes old, with no "
    "known edit. Critical when launches fail too.",
    causes=CAUSES,
    needs=NEEDS,
)
ROLLOUT_FAILING = Kind(
    "rollout_failing",
    "Drifted nodes cannot be replaced",
    when="Critical when a pool has drifted claims and its launches keep failing, outside a storm or a loop.",
    causes=CAUSES,
    needs=NEEDS,
)


class DriftWaves(Signal):
    def start(self) -> None:
        self._replaced = LastHour[Claim]()

    def observe(self, change: Change) -> None:
        if change.new is None and isinstance(claim := change.old, Claim) and claim.drifted:
            self._replaced.put(claim.pool, claim.uid, drifted_at(claim), claim)

    def tick(self, now: float) -> None:
        self._replaced.prune(now)

    def report(self, view: View, out: Report) -> None:
        backlogs = out.found(DRIFT)
        failing = {each.pool: each for each in out.found(LAUNCHES_FAILING) if _fails_now(view, each)}
        for pool in view.pool_names:
            claims = view.claims.get(pool, [])
            present = [claim for claim in claims if claim.drifted and view.now - drifted_at(claim) < HOUR]
            recent = present + list(self._replaced.of(pool, view.now).values())
            unexplained = _unexplained(view, recent)
            out.set(UNEXPLAINED, sum(self.store.claims.get(claim.uid) is not None for claim in unexplained), pool)

            if not (recent or view.drifted.get(pool)) or drift_allowance(view, pool).closed:
                continue
            own = [backlog for backlog in backlogs if backlog.pool == pool]
            finding = _loop(view, recent, unexplained) or _storm(view, claims, unexplained)
            if launches := failing.get(pool):
                finding = _with_failing_launches(finding, own, launches)
            if finding:
                superseded = {id(backlog) for backlog in own if backlog.cause == finding.cause}
                out.findings = [each for each in out.findings if id(each) not in superseded]
                out.find(finding)


def _fails_now(view: View, launches: Finding) -> bool:
    """An unknown cause may be a shortage, and the pool's own verdict stands until its next launches."""
    return launches.severity is not Severity.INFO and launches.cause != "unknown" and view.age(launches.since) <= HOUR


def _unexplained(view: View, claims: list[Claim]) -> list[Claim]:
    verdicts: dict[tuple[str, str, float], bool] = {}  # a wave's claims share a few times
    found = []
    for claim in claims:
        key = (claim.kind, reason_of(claim), drifted_at(claim))
        if key not in verdicts:
            verdicts[key] = drift_causes.follows_edit(drift_causes.owners(view, claim), *key[1:])
        if not verdicts[key]:
            found.append(claim)
    return found


def _storm(view: View, claims: list[Claim], wave: list[Claim]) -> Finding | None:
    # A replacement that is still launching stands beside the node that it will replace.
    size = sum(claim.deleted is None and (claim.initialized is not None or bool(claim.drifted)) for claim in claims)
    if len(wave) < AT_LEAST or 2 * len(wave) <= size:
        return None
    # A pool that has shrunk since is no more drifted than it was.
    began, gone = min(map(drifted_at, wave)), (each for each in view.store.departed_claims if each.pool == wave[0].pool)
    size = max(size, sum((each.initialized or began) < began <= (each.deleted or began) for each in (*claims, *gone)))
    if 2 * len(wave) <= size:
        return None
    headline = f"{plural(len(wave), 'claim')} drifted in the last hour, in a pool of {size}"
    nodeclass = view.store.class_of(wave[0])
    advice = AMI_ADVICE[nodeclass.follows_latest_ami if nodeclass else None]
    return _wave_finding(view, STORM, wave, headline, {"AMIDrift": advice})


def _loop(view: View, recent: list[Claim], unexplained: list[Claim]) -> Finding | None:
    young = [claim for claim in unexplained if 0 <= drifted_at(claim) - claim.created < YOUNG]
    if len(young) < AT_LEAST or 2 * len(young) <= len(recent):
        return None
    # A single change also drifts young nodes, if the pool has just grown; but not their replacements.
    if max(claim.created for claim in young) < min(map(drifted_at, recent)):
        return None
    age = statistics.median(drifted_at(claim) - claim.created for claim in young)
    headline = f"{plural(len(young), 'claim')} drifted in the last hour, typically {span(age)} after launch"
    advice = {
        "SecurityGroupDrift": "Something changes the groups after launch. Stop it, or select its group in the class. ",
        "AMIDrift": "The class's AMI keeps changing. Pin it in amiSelectorTerms. ",
    }
    return _wave_finding(view, LOOP, young, headline, advice)


def _wave_finding(view: View, kind: Kind, wave: list[Claim], headline: str, advice: dict[str, str]) -> Finding:
    reasons = sorted(Counts(map(reason_of, wave)).items(), key=lambda item: (-item[1], item[0]))
    reason = reasons[0][0]
    alike = sorted((claim for claim in wave if reason_of(claim) == reason), key=lambda c: (drifted_at(c), c.name))
    still_here = next((claim for claim in alike if view.store.claims.get(claim.uid)), alike[-1])
    return Finding(
        kind=kind,
        severity=Severity.WARNING,
        subject_kind="NodePool",
        subject=wave[0].pool,
        pool=wave[0].pool,
        since=min(map(drifted_at, wave)),
        cause=drift_causes.cause_of(reason),
        evidence=[
            f"{headline}: {', '.join(f'{count} with {name}' for name, count in reasons[:5])}.",
            *drift_causes.explain(view, alike[0], drift_causes.what_changed(view, alike)),
        ],
        advice=advice.get(reason, "") + PAUSE,
        commands=drift_causes.inspect(view, still_here),
    )


def _with_failing_launches(wave: Finding | None, backlogs: list[Finding], launches: Finding) -> Finding | None:
    """One critical finding for the two together; the launches' own then stays below it."""
    if wave is None and backlogs and launches.severity is Severity.CRITICAL:
        latest = max(backlogs, key=lambda backlog: backlog.since or 0)
        wave = replace(latest, kind=ROLLOUT_FAILING)
    if wave is None:
        return None
    launches.severity = Severity.WARNING
    return replace(
        wave,
        severity=Severity.CRITICAL,
        evidence=[*wave.evidence, f"Launches fail too ({launches.cause}).", *launches.evidence],
        advice=f"If the new AMI or spec is at fault, go back to the one that the running nodes have. {PAUSE}",
        commands=wave.commands + launches.commands,
    )
