"""Why a drifted node is still there."""

import math
from collections import defaultdict

from msgspec.structs import replace

from exporter.model.health import Source
from exporter.model.records import Claim, find
from exporter.model.store import Change
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, plural, some, span
from exporter.signals.frame.memory import HOUR, LastHour
from exporter.signals.frame.metrics import Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning.budgets import Allowance, drift_allowance, just_opened
from exporter.signals.reasoning.drift_causes import drifted_at
from exporter.signals.reasoning.endings import events_about

EVENT_LIFE = 900  # Karpenter repeats the Event every few minutes while the block holds
OPENING = 1800  # after a scheduled budget opens, for Karpenter to get going
# Each blocker, how long it may last before it is a warning, and what to do.
BLOCKERS = {
    "budget": (
        HOUR,
        "Nodes that are not Ready, or stuck terminating, use up the budget. Repair or delete them.",
    ),
    "pdb": (
        6 * HOUR,
        "A PodDisruptionBudget allows no eviction. Give the workload a spare replica, or relax it.",
    ),
    "do_not_disrupt": (6 * HOUR, "A pod or the node has `karpenter.sh/do-not-disrupt`. Remove it, or wait."),
    "unknown": (6 * HOUR, "Read the claim's Events: its pods may fit nowhere else."),
    "zero_budget": (math.inf, "The pool's budget is zero on purpose, for now or for good."),
    "not_initialized": (math.inf, "Karpenter replaces only nodes that have initialized."),
    "rollout": (math.inf, "The rollout is moving, and these wait their turn."),
}
NEEDS = (Source.NODES, Source.CLAIMS, Source.POOLS)

BUDGET = Gauge(
    "nodepool_drift_budget_nodes",
    "Nodes that the pool's budgets let drift disrupt at once, before those in use are taken off. Absent if unlimited.",
    ("nodepool",),
    needs=NEEDS,
)
BLOCKED = Gauge(
    "drift_blocked_nodeclaims",
    f"Drifted claims by what holds them: {', '.join(f'`{blocker}`' for blocker in BLOCKERS)}.",
    ("nodepool", "blocker"),
    needs=NEEDS,
    remembered=True,
)
BLOCKED_OLDEST = Gauge(
    "drift_blocked_oldest_seconds",
    "How long the longest-drifted claim behind each blocker has been drifted.",
    ("nodepool", "blocker"),
    needs=NEEDS,
    remembered=True,
)
DRIFT_BLOCKED = Kind(
    "drift_blocked",
    "Drifted nodes are not being replaced",
    when="A warning after an hour behind a used-up budget, or six behind a PDB, `do-not-disrupt` or an unknown "
    "blocker. Information before that, behind a zero budget or just after one, and while the rollout moves.",
    causes=tuple(blocker for blocker in BLOCKERS if blocker != "rollout"),
    needs=NEEDS,
)


class DriftBlockers(Signal):
    def start(self) -> None:
        self._progress = LastHour[None]()

    def observe(self, change: Change) -> None:
        if change.new is None and isinstance(claim := change.old, Claim) and claim.drifted:
            self._progress.put(claim.pool, "replaced", change.at, None)

    def tick(self, now: float) -> None:
        self._progress.prune(now)

    def report(self, view: View, out: Report) -> None:
        for pool in view.pool_names:
            allowance = drift_allowance(view, pool)
            if allowance.allowed < math.inf:
                out.set(BUDGET, allowance.allowed, pool)
            if not view.drifted.get(pool):
                continue
            otherwise = self._pool_blocker(view, pool, allowance)
            groups, said = defaultdict(list), {}
            for claim in view.drifted[pool]:
                blocker, message = self._own_blocker(view, claim)
                if blocker is None or allowance.closed:
                    blocker = otherwise
                groups[blocker].append(claim)
                if message:
                    said[claim.uid] = message
            excused = just_opened(view, pool, OPENING) or (otherwise == "rollout" and self._drift_moves(view, pool))
            for blocker, claims in groups.items():
                oldest = min(claims, key=lambda claim: (drifted_at(claim), claim.name))
                age = view.age(drifted_at(oldest))
                out.set(BLOCKED, len(claims), pool, blocker)
                out.set(BLOCKED_OLDEST, age, pool, blocker)
                # A fresh drift with no known blocker is only waiting for Karpenter's next pass.
                if blocker != "rollout" and age >= (HOUR if blocker == "unknown" else self.rules.grace):
                    finding = _finding(view, blocker, claims, oldest, allowance, said.get(oldest.uid))
                    out.find(replace(finding, severity=Severity.INFO) if excused else finding)

    def _drift_moves(self, view: View, pool: str) -> bool:
        leaving = any(claim.drifted and _on_its_way(view, claim) for claim in view.claims[pool])
        return leaving or bool(self._progress.of(pool, view.now))

    def _pool_blocker(self, view: View, pool: str, allowance: Allowance) -> str:
        if allowance.closed:
            return "zero_budget"
        if allowance.invalid or 0 < allowance.allowed <= allowance.not_ready:
            return "budget"
        if self._progress.of(pool, view.now) or any(_on_its_way(view, claim) for claim in view.claims[pool]):
            return "rollout"
        # Before 1.2 only a taint marks the node whose replacement is launching.
        tainted = any(node.disrupted and node.deleted is None for node, _ in view.nodes.get(pool, ()))
        if tainted and any(claim.phase for claim in view.claims[pool]):
            return "rollout"
        return "budget" if allowance.nodes and not allowance.remaining else "unknown"

    def _own_blocker(self, view: View, claim: Claim) -> tuple[str | None, str]:
        if claim.initialized is None:
            return "not_initialized", ""
        events = events_about(self.store, claim, "DisruptionBlocked") if self.store.events else []
        if not events or view.age(events[0].at) >= EVENT_LIFE:
            return None, ""
        text = events[0].message.lower()
        if claim.has_grace_period and ("pod" in text or "pdb" in text):
            return None, ""  # the Event is about consolidation
        annotated = "do-not-disrupt" in text or "do-not-evict" in text
        return "do_not_disrupt" if annotated else "pdb" if "pdb" in text else None, events[0].message


def _on_its_way(view: View, claim: Claim) -> bool:
    """Whether Karpenter began to remove this claim within the hour."""
    marked = find(claim.conditions, "DisruptionReason") if claim.conditions else None
    began = claim.deleted or (marked.since if marked and marked.true else None)
    return began is not None and view.age(began) < HOUR


def _finding(
    view: View, blocker: str, claims: list[Claim], oldest: Claim, allowance: Allowance, said: str | None
) -> Finding:
    patience, advice = BLOCKERS[blocker]
    age = view.age(drifted_at(oldest))
    evidence = [f"{plural(len(claims), 'drifted claim')} held; the oldest, {oldest.name}, for {span(age)}."]
    look_at = f"{oldest.kind.lower()}/{oldest.name}"
    if blocker in ("budget", "zero_budget"):
        look_at = f"nodepool/{oldest.pool}"
        evidence.append(
            f"The budget allows {allowance.allowed:.0f} of {plural(allowance.nodes, 'node')}; "
            f"{allowance.not_ready} not Ready and {allowance.leaving} being removed count against it."
        )
        if allowance.invalid:
            advice = "A budget entry cannot be parsed, so Karpenter allows no disruption. Correct it."
        elif names := [outage.node.name for outage in view.outages.get(oldest.pool, ()) if outage.was_ready == "true"]:
            evidence.append(f"Not Ready: {some(names)}.")
    elif said:
        evidence.append(excerpt(f"DisruptionBlocked: {said}"))
    return Finding(
        kind=DRIFT_BLOCKED,
        severity=Severity.WARNING.after(patience, age),
        subject_kind="NodePool",
        subject=oldest.pool,
        pool=oldest.pool,
        since=drifted_at(oldest),
        cause=blocker,
        evidence=evidence,
        advice=advice,
        commands=[command("kubectl describe", look_at)],
    )
