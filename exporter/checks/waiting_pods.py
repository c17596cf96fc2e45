"""Finds pods that wait for a node, by NodePool and cause. This is where any fault of Karpenter's reaches a workload."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from exporter.engine.findings import MOST_WORKLOADS, Finding, Harm, Kind, Severity, Trait
from exporter.engine.metrics import Gauge
from exporter.engine.report import Report
from exporter.facts.backlog import MOST_JUDGED, NOT_JUDGED, longest_wait, sort_out, waiting_order, waits
from exporter.facts.boots import boot_allowance, initialization_allowance
from exporter.facts.release import with_where_to_look
from exporter.facts.settings import with_wrong_setting
from exporter.facts.view import View
from exporter.facts.waits import AWAITS_A_LAUNCH, Wait
from exporter.knowledge import topic
from exporter.model.health import BlindSpot, Source
from exporter.model.policy import DEFAULT
from exporter.model.records import Pod
from exporter.model.text import duration, excerpt, join_names, plural

CAUSES = topic("pod_wait").without("launches_failing")  # that one comes from another finding
ALWAYS_EXPORTED = ("limit", "no_matching_pool", "unknown")
NEEDS = (Source.PODS,)
ONLY_PLACEHOLDERS = "All have a negative priority, as pods do that only reserve room."
NONE_LAUNCHING = "No NodeClaim is launching."

WAITING = Gauge(
    "unschedulable_pods",
    f"Pods that the scheduler cannot place, by cause: {', '.join(f'`{cause}`' for cause in CAUSES)}. Those whose "
    "affinity rules out Karpenter's nodes are left out.",
    ("cause",),
    needs=NEEDS,
)
OLDEST = Gauge(
    "unschedulable_pods_oldest_seconds",
    "The longest that an unschedulable pod has waited, or 0.",
    ("cause",),
    needs=NEEDS,
)
WAITING_BY_POOL = Gauge(
    "nodepool_waiting_pods",
    "The same pods by the NodePool that they wait for, which is empty where that is none or several. Absent if none.",
    ("nodepool", "cause"),
    needs=NEEDS,
)
LAUNCHING = Gauge("launching_nodeclaims", "NodeClaims on their way up, in all NodePools.", needs=(Source.CLAIMS,))
UNSCHEDULABLE = Kind(
    "pods_unschedulable",
    "Pods are waiting for a node",
    when="A warning after `pod-wait-time`, for each NodePool and cause; later where they wait for a slow boot. "
    "Informational where a limit keeps out only pods of negative priority, or the Cluster Autoscaler serves them. "
    "Where the NodePool cannot launch, its own finding is the critical one.",
    causes=topic("pod_wait").causes,
    needs=NEEDS,
    logged=("claims_refused", "unsynced", "scheduling_fails", "scheduling"),
)


def check(view: View, out: Report) -> Iterator[None]:
    yield from sort_out(view)
    if NOT_JUDGED in waits(view):
        why = f"pods wait for over {MOST_JUDGED:,} different reasons"
        out.blind_spots["waiting_pods"] = BlindSpot(why, "the rarest of them, which count as `unknown`")
    launching = sum(claim.initialized is None and claim.deleted is None for claim in view.store.claims)
    out.set(LAUNCHING, launching)
    for cause in ALWAYS_EXPORTED:
        out.set(WAITING, 0, cause=cause)
        out.set(OLDEST, 0, cause=cause)
    groups = defaultdict[tuple[str, str], dict[Wait, list[Pod]]](dict)
    for wait, pods in waits(view).items():
        groups[wait.pools[0] if len(wait.pools) == 1 else "", wait.cause][wait] = pods
    for (pool, cause), alike in groups.items():
        firsts = {wait: pods[0] for wait, pods in alike.items()}
        wait = min(firsts, key=lambda each: (each.harmless, waiting_order(firsts[each])))
        count, age = sum(map(len, alike.values())), longest_wait(view, list(firsts.values()))
        out.add(WAITING, count, cause=cause)
        out.raise_to(OLDEST, age, cause=cause)
        out.set(WAITING_BY_POOL, count, nodepool=pool, cause=cause)
        if age >= min(view.rules.grace, view.policy(pool).pod_wait_time):
            out.find(_finding(view, pool, alike, wait, firsts[wait], launching))


def _finding(view: View, pool: str, alike: dict[Wait, list[Pod]], wait: Wait, oldest: Pod, launching: int) -> Finding:
    policy, age = view.policy(pool), view.age(oldest.unschedulable_since)
    count = sum(map(len, alike.values()))
    owners = {pod.owner for pods in alike.values() for pod in pods}
    namespaces = join_names(owner.namespace for owner in owners if owner)
    evidence = [f"{plural(count, 'pod')} waiting, the oldest for {duration(age)}, in namespace {namespaces}."]
    # Another workload may wait for another reason of the same kind.
    others = {other.evidence[0]: pods[0] for other, pods in alike.items() if other.evidence}
    unsaid = sorted(others.keys() - set(wait.evidence))[:2]
    evidence += [*map(excerpt, wait.evidence), *(excerpt(f"Pod {others[line].full_name}: {line}") for line in unsaid)]
    if wait.harmless and wait.cause == "limit":
        evidence.append(ONLY_PLACEHOLDERS)
    if oldest.message:
        evidence.append(excerpt(f"The scheduler: {oldest.message}"))
    if view.knows(Source.CLAIMS) and wait.cause in AWAITS_A_LAUNCH and (wait.cause == "unknown" or not launching):
        evidence.append(f"{plural(launching, 'NodeClaim')} launching." if launching else NONE_LAUNCHING)
    patience = policy.pod_wait_time
    pools = tuple(sorted({name for each in alike for name in each.pools}))
    if wait.cause in ("launching", "unknown"):
        slow_pools = (name for name in pools if _is_booting_slowly(view, name))
        patience = max([patience, *(initialization_allowance(view, name) for name in slow_pools)])
    found = with_where_to_look(view, pool, wait.found)
    if wait.cause in ("no_matching_pool", "no_offering"):
        found, lines = with_wrong_setting(view, "sizing", found)
        evidence += lines
    workloads = tuple(heapq.nsmallest(MOST_WORKLOADS, {owner.full_name for owner in owners if owner}))
    return UNSCHEDULABLE.about(
        oldest,
        evidence,
        severity=Severity.INFO if wait.harmless else Severity.WARNING.after(patience, age),
        pool=pool,
        pools=pools,
        since=oldest.unschedulable_since,
        cause=found,
        traits=[Trait.LONG_WAIT] if age >= policy.launch_wait_time else [],
        harm=Harm(False, count, workloads) if not wait.harmless else None,
    )


def _is_booting_slowly(view: View, pool: str) -> bool:
    """Whether a node is on its way up, in a pool whose nodes need longer than most."""
    on_its_way = any(claim.phase and claim.deleted is None for claim in view.claims.get(pool, ()))
    return on_its_way and boot_allowance(view, pool) > DEFAULT.boot_time
