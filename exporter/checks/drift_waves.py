"""Finds drift that nobody asked for: a storm that takes most of a NodePool, or a loop whose replacements drift too.

Either evicts every pod, at a time that nobody chose.
"""

import statistics
from collections import Counter as Counts

from msgspec.structs import replace

from exporter.engine.check import Watcher
from exporter.engine.findings import Finding, Kind, Severity, amend, nodepool
from exporter.engine.memory import LastHour
from exporter.engine.metrics import Gauge
from exporter.engine.report import Report
from exporter.facts.budgets import drift_allowance
from exporter.facts.drift import (
    PAUSE,
    cause_of,
    differences,
    drift_evidence,
    drifted_at,
    follows_edit,
    inspect_drift,
    owners,
    reason_of,
    what_changed,
)
from exporter.facts.events import last_hour
from exporter.facts.view import View
from exporter.knowledge import topic
from exporter.model.durations import HOUR
from exporter.model.health import Source
from exporter.model.records import Claim
from exporter.model.store import Change
from exporter.model.text import duration, join_names, plural

AMI_ADVICE = {  # by whether the class follows the latest AMI
    True: "Pin the AMI in the EC2NodeClass's amiSelectorTerms to stop it for good. ",
    False: "The NodeClass is pinned and still resolves to another AMI, as an alias does after an EKS upgrade. ",
    None: "",
}
NEEDS = (Source.CLAIMS,)

UNEXPLAINED = Gauge(
    "unexplained_drifted_nodeclaims",
    "NodeClaims still present that drifted in the last hour with no known edit to the NodePool or its NodeClass.",
    ("nodepool",),
    needs=NEEDS,
    remembered=True,
)
STORM = Kind(
    "drift_storm",
    "Most of a NodePool drifted with no edit",
    when="A warning when over half of a NodePool, and `drift-storm-nodes`, drifted within an hour with no edit "
    "and no zero budget. Critical when launches fail too.",
    causes=topic("drift").causes,
    needs=NEEDS,
    worst=Severity.CRITICAL,
)
LOOP = Kind(
    "drift_loop",
    "Replacements drift too",
    when="A warning when `drift-loop-nodes`, and most, of an hour's drifted nodes were younger than `drift-loop-age`, "
    "with no edit, or in more rounds than edits explain. Critical when launches fail too.",
    causes=topic("drift").causes,
    needs=NEEDS,
    worst=Severity.CRITICAL,
)


class DriftWaves(Watcher):
    def start(self) -> None:
        self._replaced = LastHour[Claim]()
        self._differences = LastHour[None]()

    def observe(self, change: Change) -> None:
        if change.new is None and isinstance(claim := change.old, Claim) and claim.drifted:
            self._replaced.put(claim.pool, claim.uid, drifted_at(claim), replace(claim, conditions=()))

    def tick(self, view: View) -> None:
        self._replaced.prune(view.now)
        self._differences.prune(view.now)

    def report(self, view: View, out: Report) -> None:
        out.admit_overflow("drift_waves", self._replaced)
        for pool in view.pool_names:
            claims = view.claims.get(pool, [])
            present = [claim for claim in claims if claim.drifted and view.now - drifted_at(claim) < HOUR]
            recent = present + list(self._replaced.of(pool, view.now).values())
            unexplained = _unexplained(view, recent)
            out.set(UNEXPLAINED, sum(bool(self.store.claims.get(claim.uid)) for claim in unexplained), nodepool=pool)
            unseen = _known_by_events(view, pool, unexplained or recent)
            if not (recent or unseen) or drift_allowance(view, pool).closed:
                continue
            # Events do not say when a node drifted, so they only add to a wave that the objects show.
            times = {drifted_at(claim) for claim in unexplained}
            wave = unexplained + [claim for claim in unseen if drifted_at(claim) in times]
            if finding := _loop(view, recent + unseen, unexplained) or (wave and _storm(view, claims, wave)):
                out.find(self._with_earlier_differences(view, finding, recent))

    def _with_earlier_differences(self, view: View, finding: Finding, wave: list[Claim]) -> Finding:
        """A terminated instance no longer shows the subnet or security group that made it drift."""
        if finding.cause not in ("SubnetDrift", "SecurityGroupDrift"):
            return finding
        alike = (claim for claim in wave if reason_of(claim) == finding.cause)
        current = {name for claim in alike for name in differences(view, claim)}
        for name in current:
            self._differences.put(finding.pool, name, view.now, None)
        if current or not (earlier := self._differences.of(finding.pool, view.now)):
            return finding
        return amend(
            finding, evidence=(*finding.evidence, f"The nodes that are gone differed in: {join_names(earlier)}.")
        )


def _known_by_events(view: View, pool: str, seen: list[Claim]) -> list[Claim]:
    """Those that were replaced for drift before we looked. They are taken to have drifted as the first seen did."""
    first = min(seen, key=drifted_at).drifted if seen else None
    found = []
    for claim in view.gone_claims.get(pool, ()):
        if claim.drifted and not view.store.departed_claims.get(claim.uid):
            with_first = first and first.since and claim.created <= first.since <= (claim.deleted or 0)
            drifted = first if with_first else replace(claim.drifted, reason=first.reason if first else "")
            found.append(replace(claim, drifted=drifted))
    return found


def _unexplained(view: View, claims: list[Claim]) -> list[Claim]:
    verdicts: dict[tuple[str, str, float], bool] = {}  # a wave's claims share a few times
    found = []
    for claim in claims:
        key = (claim.kind, reason_of(claim), drifted_at(claim))
        if key not in verdicts:
            verdicts[key] = follows_edit(owners(view, claim), *key[1:])
        if not verdicts[key]:
            found.append(claim)
    return found


def _storm(view: View, claims: list[Claim], wave: list[Claim]) -> Finding | None:
    # A replacement that is still launching stands beside the node that it will replace.
    size = sum(claim.deleted is None and (claim.initialized is not None or bool(claim.drifted)) for claim in claims)
    if len(wave) < view.policy(wave[0].pool).drift_storm_nodes or 2 * len(wave) <= size:
        return None
    # A pool that has shrunk since is no more drifted than it was.
    began, gone = min(map(drifted_at, wave)), view.gone_claims.get(wave[0].pool, ())
    size = max(size, sum((each.initialized or began) < began <= (each.deleted or began) for each in (*claims, *gone)))
    if 2 * len(wave) <= size:
        return None
    headline = f"{plural(len(wave), 'NodeClaim')} drifted in {last_hour(view)}, in a NodePool of {size}"
    nodeclass = view.store.class_of(wave[0])
    advice = AMI_ADVICE[nodeclass.follows_latest_ami if nodeclass else None]
    return _wave_finding(view, STORM, wave, headline, {"AMIDrift": advice})


def _loop(view: View, recent: list[Claim], unexplained: list[Claim]) -> Finding | None:
    policy = view.policy(recent[0].pool)
    young = [
        claim for claim in recent if claim.launched and 0 <= drifted_at(claim) - claim.created < policy.drift_loop_age
    ]
    # Each edit explains one round. Where edits keep coming, as when two tools fight over a spec, that is the loop.
    edits = sum(view.age(edit.at) < HOUR for spec in owners(view, recent[0]) for edit in spec.edits)
    if _rounds(young) < policy.drift_loop_nodes + min(edits, policy.drift_loop_nodes):
        without_edit = {claim.uid for claim in unexplained}
        young = [claim for claim in young if claim.uid in without_edit]
    if len(young) < policy.drift_loop_nodes or 2 * len(young) <= len(recent):
        return None
    # A single change also drifts young nodes, if the pool has just grown; but not their replacements.
    if max(claim.created for claim in young) < min(map(drifted_at, recent)):
        return None
    age = statistics.median(drifted_at(claim) - claim.created for claim in young)
    headline = f"{plural(len(young), 'NodeClaim')} drifted in {last_hour(view)}, typically {duration(age)} after launch"
    advice = {
        "SecurityGroupDrift": "Something changes the groups after launch. Stop it, or select its group too. ",
        "AMIDrift": "The EC2NodeClass's AMI keeps changing. Pin it in amiSelectorTerms. ",
    }
    return _wave_finding(view, LOOP, young, headline, advice)


def _rounds(claims: list[Claim]) -> int:
    """The longest line of NodeClaims of which each was launched after the one before it had drifted."""
    rounds, last_drift = 0, 0.0
    for claim in sorted(claims, key=drifted_at):
        if claim.created >= last_drift:
            rounds, last_drift = rounds + 1, drifted_at(claim)
    return rounds


def _wave_finding(view: View, kind: Kind, wave: list[Claim], headline: str, advice: dict[str, str]) -> Finding:
    reasons = sorted(Counts(map(reason_of, wave)).items(), key=lambda item: (-item[1], item[0]))
    reason = reasons[0][0]
    alike = sorted((claim for claim in wave if reason_of(claim) == reason), key=lambda c: (drifted_at(c), c.name))
    still_here = next((claim for claim in alike if view.store.claims.get(claim.uid)), alike[-1])
    counts = ", ".join(f"{count} with {name}" for name, count in reasons[:5])
    return kind.about(
        nodepool(wave[0].pool),
        [f"{headline}: {counts}.", *drift_evidence(view, alike[0], what_changed(view, alike))],
        severity=Severity.WARNING,
        since=min(map(drifted_at, wave)),
        cause=cause_of(reason),
        advice=advice.get(reason, "") + PAUSE,
        commands=inspect_drift(view, still_here),
    )
