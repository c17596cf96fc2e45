"""The state of every pool: its conditions, its limits, and whether its class lets it launch."""

from exporter.model.health import Source
from exporter.model.records import Pool, find
from exporter.signals.frame.findings import Finding, Kind, Severity, command
from exporter.signals.frame.metrics import Gauge, word
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning import conditions
from exporter.signals.reasoning.expiry import expiry_evidence, next_expiry

PATIENCE = 300
ADVICE = {
    "class_missing": "Create the class, or correct the pool's class reference.",
    "class_not_ready": "The pool's class is not ready. Read its conditions.",
    "validation": "Karpenter rejects the pool's spec. Correct what the message names.",
    "unknown": "Read the pool's conditions and the controller's log.",
}
POOL = ("nodepool",)
NEEDS = (Source.POOLS,)

INFO = Gauge("nodepool_info", "1 for each pool, with its class.", (*POOL, "nodeclass", "kind"), needs=NEEDS)
CONDITION = Gauge(
    "nodepool_condition",
    "1 for the current status of each condition of a pool, of any type.",
    (*POOL, "condition", "status", "reason"),
    needs=NEEDS,
)
CONDITION_SECONDS = Gauge(
    "nodepool_condition_seconds",
    "How long each condition has had its status.",
    (*POOL, "condition", "status"),
    needs=NEEDS,
)
READY = Gauge(
    "nodepool_ready",
    "1 if the pool is Ready, or of a release whose pools have no conditions.",
    POOL,
    needs=NEEDS,
)
TERMINATING = Gauge("nodepool_terminating", "1 if the pool is being deleted.", POOL, needs=NEEDS)
UNRECONCILED = Gauge("nodepool_unreconciled", "1 if Karpenter has yet to write any condition.", POOL, needs=NEEDS)
STALE = Gauge("nodepool_stale_generation", "1 if Ready describes an earlier version of the spec.", POOL, needs=NEEDS)
LIMIT_RATIO = Gauge(
    "nodepool_limit_usage_ratio",
    "The pool's usage as a share of its limit, for each limited resource. A limit of zero reads as 1.",
    (*POOL, "resource"),
    needs=NEEDS,
)
LAST_EDIT = Gauge(
    "nodepool_last_edit_timestamp_seconds",
    "When the pool or its class was last edited in a way that can cause drift. Absent if neither is known to be.",
    POOL,
    needs=(Source.POOLS, Source.CLASSES),
    remembered=True,
)
NEXT_EXPIRY = Gauge(
    "nodepool_next_expiry_seconds",
    "Time until the next node expires, only for a pool that cannot launch a replacement.",
    POOL,
    needs=(Source.POOLS, Source.CLAIMS),
)
POOL_NOT_READY = Kind(
    "nodepool_not_ready",
    "Pool cannot launch",
    when="After five minutes with a missing class or at Ready=False, where no finding on its class says why. "
    "Critical if the pool has nodes, else a warning.",
    causes=tuple(ADVICE),
    needs=NEEDS,
)
AT_LIMIT = Kind("nodepool_at_limit", "Pool is at its limit", when="Information.", causes=("limit",), needs=NEEDS)


class Pools(Signal):
    def report(self, view: View, out: Report) -> None:
        for name, pool in view.pools.items():
            ref = pool.class_ref
            nodeclass = self.store.classes.one(ref) if view.knows(Source.CLASSES) else None
            out.set(INFO, 1, name, *((ref.name, ref.kind) if ref else ("", "")))
            conditions.report_conditions(out, pool, CONDITION, CONDITION_SECONDS, name)
            out.set(READY, conditions.ready(pool), name)
            out.set(TERMINATING, pool.deleted is not None, name)
            out.set(UNRECONCILED, conditions.unreconciled(pool), name)
            out.set(STALE, conditions.stale(pool), name)
            if edits := [*pool.edits, *(nodeclass.edits if nodeclass else ())]:
                out.set(LAST_EDIT, max(edit.at for edit in edits), name)
            self._report_limits(out, pool)

            class_blocks = nodeclass and (nodeclass.deleted is not None or not conditions.ready(nodeclass))
            finding = None if class_blocks or pool.deleted is not None else self._own_trouble(view, pool)
            if finding:
                out.find(finding)
            if (class_blocks or finding) and (left := next_expiry(view, name)) is not None:
                out.set(NEXT_EXPIRY, left, name)

    def _report_limits(self, out: Report, pool: Pool) -> None:
        for resource, limit, usage in pool.limits:
            out.set(LIMIT_RATIO, usage / limit if limit > 0 else 1, pool.name, word(resource))
        if full := [
            f"{name}: {usage:.12g} of {limit:.12g}." for name, limit, usage in pool.limits if usage >= limit > 0
        ]:
            out.find(
                Finding(
                    kind=AT_LIMIT,
                    severity=Severity.INFO,
                    subject_kind=pool.kind,
                    subject=pool.name,
                    pool=pool.name,
                    since=None,
                    cause="limit",
                    evidence=full,
                    advice="This matters only when pods wait for the pool.",
                    commands=[command("kubectl describe", f"{pool.kind.lower()}/{pool.name}")],
                )
            )

    def _own_trouble(self, view: View, pool: Pool) -> Finding | None:
        ref, ready, leaf = pool.class_ref, find(pool.conditions, "Ready"), conditions.leaf(pool)
        since: float | None
        if leaf and ready and ready.status == "False":
            since, evidence = conditions.not_ready_since(pool), conditions.describe(leaf)
            causes = {"ValidationSucceeded": "validation", "NodeClassReady": "class_not_ready"}
            cause = "class_missing" if leaf.reason == "NodeClassNotFound" else causes.get(leaf.type, "unknown")
        elif ref and self.store.lists_all(ref.group, ref.kind) and not self.store.classes.one(ref):
            since = max(pool.created, pool.spec_written or 0)
            cause, evidence = "class_missing", f"{ref.kind} {ref.name} does not exist."
        elif ref and self._ignored(view, pool):
            since, cause = max(pool.created, pool.spec_written or 0), "class_missing"
            evidence = f"Karpenter has written no status on it, and there is no {ref.kind} {ref.name} in {ref.group}."
        else:
            return None
        severity = Severity.CRITICAL if view.nodes.get(pool.name) else Severity.WARNING
        return Finding(
            kind=POOL_NOT_READY,
            severity=severity.after(PATIENCE, view.age(since)),
            subject_kind=pool.kind,
            subject=pool.name,
            pool=pool.name,
            since=since,
            cause=cause,
            evidence=[evidence, *expiry_evidence(view, [pool.name])],
            advice=ADVICE[cause],
            commands=[command("kubectl describe", f"{pool.kind.lower()}/{pool.name}")],
        )

    def _ignored(self, view: View, pool: Pool) -> bool:
        """Karpenter passes over a pool that names another group or kind of class. A dump may just lack both."""
        live = self.store.captured is None and view.knows(Source.CLASSES)
        return live and conditions.unreconciled(pool) and not self.store.classes.one(pool.class_ref)
