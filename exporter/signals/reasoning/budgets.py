"""A pool's disruption budget, worked out as Karpenter does."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import durationpy
from cronsim import CronSim, CronSimError

from exporter.model.records import Budget, find
from exporter.signals.frame.view import View

INVALID = (ValueError, ArithmeticError, CronSimError)
CRON_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class Allowance(NamedTuple):
    allowed: float  # infinite with no active budget
    nodes: int
    not_ready: int
    leaving: int
    invalid: bool = False

    @property
    def remaining(self) -> float:
        return max(0, self.allowed - self.not_ready - self.leaving)

    @property
    def closed(self) -> bool:
        """Whether someone has set the budget to zero on purpose."""
        return self.allowed == 0 and self.nodes > 0 and not self.invalid


def drift_allowance(view: View, pool: str) -> Allowance:
    nodes = not_ready = leaving = 0
    for node, claim in view.nodes.get(pool, ()):
        if claim is None or not (node.initialized or claim.initialized):
            continue
        terminating = find(claim.conditions, "InstanceTerminating") if claim.conditions else None
        if terminating and terminating.true:
            continue
        nodes += 1
        if node.disrupted or node.deleted is not None or claim.deleted is not None:
            leaving += 1
        elif not node.ready:
            not_ready += 1
    budgets = view.pools[pool].budgets if pool in view.pools else ()
    try:
        return Allowance(allowed_disruptions(budgets, "Drifted", nodes, view.now), nodes, not_ready, leaving)
    except INVALID:
        return Allowance(0, nodes, not_ready, leaving, invalid=True)


def allowed_disruptions(budgets: tuple[Budget, ...], reason: str, nodes: int, now: float) -> float:
    """The smallest active budget. One invalid entry raises, whatever its reasons: Karpenter then allows none."""
    sizes = [(budget, _size(budget, nodes)) for budget in budgets if _active(budget, now)]
    return min(
        (size for budget, size in sizes if budget.reasons is None or reason in budget.reasons),
        default=math.inf,
    )


def just_opened(view: View, pool: str, within: float) -> bool:
    """Whether the pool's budgets allowed no drift a little while ago."""
    budgets = view.pools[pool].budgets if pool in view.pools else ()
    try:
        return allowed_disruptions(budgets, "Drifted", 1, view.now - within) == 0
    except INVALID:
        return False


def _size(budget: Budget, nodes: int) -> int:
    if budget.nodes.endswith("%"):
        return math.ceil(int(budget.nodes[:-1]) * nodes / 100)
    return int(budget.nodes)


def _active(budget: Budget, now: float) -> bool:
    if budget.schedule is None and budget.duration is None:
        return True
    schedule = CRON_ALIASES.get(budget.schedule or "", budget.schedule or "").replace("?", "*")
    if len(schedule.split()) != 5:
        raise ValueError("a schedule has five fields")
    moment = datetime.fromtimestamp(now, UTC)
    length: timedelta = durationpy.from_str(budget.duration or "0")
    return next(CronSim(schedule, moment - length), datetime.max.replace(tzinfo=UTC)) <= moment
