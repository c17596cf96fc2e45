"""Why a pod waits, and for which NodePools."""

import math
from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from itertools import chain, takewhile
from typing import NamedTuple

from exporter.facts.fit import POOL_LABELS, Objection, objection, too_narrow
from exporter.facts.pool_conflicts import conflict
from exporter.facts.pools import cannot_launch, no_instance_types
from exporter.facts.settings import unmatched_evidence
from exporter.facts.unused_launches import overestimate, unused_launches_began
from exporter.facts.view import View, per_report
from exporter.facts.zones import shift_evidence, shifted_zones
from exporter.knowledge import TITLES, Diagnosis, phrase, topic
from exporter.model.durations import HOUR
from exporter.model.health import Source
from exporter.model.records import Claim, Event, Placement, Pod, Pool, Refusal, Requirement
from exporter.model.text import excerpt, join_names, plural, uncapitalized
from exporter.model.traces import pool_of_name

# The causes with which a pod would get its node if only the pool could launch one.
AWAITS_A_LAUNCH = ("launching", "no_offering", "unknown")
CAUSES_BY_REASON = {"offering": "no_offering", "limit": "limit", "volume": "volume", "topology": "topology"}
ZONAL_CAUSES = ("no_matching_pool", "no_offering")
# By why a NodePool is out. The one that came nearest to taking the pod is first.
ROWS_BY_OBJECTION = {
    "static": "only-static-pool-fits",
    "taint": "pod-lacks-toleration",
    "requirements": "no-pool-has-label",
}
LARGEST_NODE = {"cpu": 384, "memory": 4 * 2**40}  # a pod that needs more is unlikely to fit under any limit
USABLE_DISK = 0.9  # the kubelet evicts pods when less than a tenth is free
SCALE_UP_EVENTS = ("TriggeredScaleUp", "NotTriggerScaleUp")  # the Cluster Autoscaler's
WINDOWS = Requirement("kubernetes.io/os", "In", ("windows",))
MISMATCHES = ("requirements", "taint")
KNOWN_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu", "aws.amazon.com/", "habana.ai/", "vpc.amazonaws.com/", "eks.amazon")
MOST_LINES = 3
PASSED_OVER = "While it waited, Karpenter launched nodes that became usable, and the pod was scheduled on none."
NOT_MENTIONED = "It could run in NodePool {pools}, which Karpenter does not mention."
NO_SUCH_POOL = "It asks for NodePool {pools}, and there is none of that name."
VOLUME_IN_ZONE = "The pod's own selectors do not ask for that zone, so a volume of the pod's is there."
TOO_LARGE = "The pod and the DaemonSets together ask for more than any of these instance types can give."

Asks = tuple[Requirement, ...]


class Wait(NamedTuple):
    cause: str
    pools: tuple[str, ...]  # those that it waits for; none if no pool is to blame
    evidence: tuple[str, ...]
    claim: str = ""  # a NodeClaim that it waits for, which has registered and not initialized
    harmless: bool = False  # placeholders that a limit keeps out, or pods that are not Karpenter's to serve
    advice: str = ""  # where more is known than the cause tells
    known_error: str = ""
    culprit: str = ""

    @property
    def found(self) -> Diagnosis:
        advice = self.advice or topic("pod_wait").causes[self.cause].advice
        return Diagnosis(self.cause, advice, self.known_error, self.culprit)

    def because(self, found: Diagnosis) -> "Wait":
        return self._replace(advice=found.advice, known_error=found.known_error)

    @property
    def in_words(self) -> str:
        return uncapitalized(TITLES.get(self.known_error) or topic("pod_wait").causes[self.cause].title)


def why_it_waits(view: View, pod: Pod) -> Wait:
    """Whatever this reads of the pod and its Events must be part of `what_decides`."""
    wait = _for_karpenter(view, pod)
    if wait.cause == "no_matching_pool" and (other := _other_autoscalers_word(view, pod)):
        return Wait("other_autoscaler", (), (excerpt(f"The Cluster Autoscaler: {other}"),), harmless=True)
    if wait.cause == "scheduler_disagrees" and (known := _schedulers_objection(pod.message)):
        return wait.because(known)
    if wait.evidence == (PASSED_OVER,) and (short := overestimate(view, wait.pools[0], _scarce(pod.message))):
        return wait._replace(evidence=(PASSED_OVER, short.evidence)).because(short.found)
    return wait


def what_decides(view: View, pod: Pod, has_other_autoscaler: bool) -> Hashable:
    """Pods for which this is equal wait for the same reason."""
    event = view.store.gist_on(pod)
    said = (event.target_claim, event.target_node, event.refusals, event.asks) if event else pod.message
    other = _other_autoscalers_word(view, pod) if has_other_autoscaler else ""
    passed_over = _scarce(pod.message) if event and _was_passed_over(view, pod, event) else None
    return pod.placement, pod.placeholder, said, _schedulers_objection(pod.message), other, passed_over


def _other_autoscalers_word(view: View, pod: Pod) -> str:
    events = view.store.events.all(("Pod", pod.namespace, pod.name))
    return next(
        (event.message for event in events if event.reason in SCALE_UP_EVENTS and view.age(event.at) < HOUR), ""
    )


@lru_cache(maxsize=1024)
def _schedulers_objection(message: str) -> Diagnosis | None:
    known = topic("scheduler").match(message)
    return known if known and known.cause == "volume_placement" else None


@lru_cache(maxsize=256)
def _scarce(message: str) -> frozenset[str]:
    """The resources of which the scheduler finds too little on some node."""
    return frozenset(phrase("scarce-resource").findall(message))


def _shifts_in_the_way(view: View, refusals: tuple[Refusal, ...]) -> list[str]:
    """A line for each shifted zone, where the pod is tied to those."""
    shifted = shifted_zones(view)
    tied = [refusal.zones for refusal in refusals if refusal.zones and shifted.keys() >= set(refusal.zones)]
    return [shift_evidence(view, zone) for zone in sorted(set(chain(*tied)))]


def _for_karpenter(view: View, pod: Pod) -> Wait:
    event = view.store.gist_on(pod)
    if event is None:
        if (found := topic("scheduler").diagnose(pod.message)).cause == "volume":
            return Wait("volume", (), ()).because(found)
        return _without_event(view, pod.placement)
    if _was_passed_over(view, pod, event):
        line = PASSED_OVER
        return Wait("scheduler_disagrees", (pool_of_name(view.store, event.target_claim),), (line,))
    if event.target_claim or event.target_node:
        return _promised(view, event.target_claim, event.target_node)
    wait = _refused(view, pod.placement, event.refusals, event.asks)
    if wait.cause in ZONAL_CAUSES and (not_windows := _not_windows(view, pod.placement, event.asks)):
        found = topic("pod_wait").row("class-is-not-windows")
        return Wait("no_matching_pool", (), (*not_windows, *wait.evidence)).because(found)
    if wait.cause in ZONAL_CAUSES and (shifts := _shifts_in_the_way(view, event.refusals)):
        return Wait("zonal_shift", wait.pools, (*shifts, *wait.evidence))
    if wait.cause in ZONAL_CAUSES and (lines := _without_any_subnet(view, pod.placement, event.asks)):
        found = topic("nodeclass").row("subnets-not-found")
        evidence = (*lines.values(), *wait.evidence)
        return Wait("nodepool_not_ready", tuple(lines), evidence).because(found)
    if wait.cause in ZONAL_CAUSES and (unusable := _all_in_conflict(view, pod.placement, event.asks)):
        return unusable._replace(cause=wait.cause, evidence=(*unusable.evidence, *wait.evidence))
    if wait.cause in ZONAL_CAUSES and (lines := _without_subnets(view, event.refusals)):
        row, pools = topic("pod_wait").row("zone-has-no-subnet"), wait.pools or tuple(sorted(lines))
        return Wait(wait.cause, pools, (*lines.values(), *wait.evidence)).because(row)
    return wait._replace(harmless=True) if pod.placeholder and wait.cause == "limit" else wait


@per_report
def wanted_pools(view: View, placement: Placement | None, asks: Asks) -> list[Pool]:
    """Those that do not rule the pod out, in the order in which Karpenter tries them."""
    return [pool for pool in _pools_in_order(view) if objection(pool, placement, asks) is None]


@per_report
def _pools_in_order(view: View) -> list[Pool]:
    return sorted(view.pools.values(), key=lambda pool: (pool.weight, pool.name), reverse=True)


def _was_passed_over(view: View, pod: Pod, event: Event) -> bool:
    began = unused_launches_began(view, event.target_claim) if event.target_claim else None
    return began is not None and (pod.unschedulable_since or view.now) <= began


@per_report
def _promised(view: View, claim_name: str, node_name: str) -> Wait:
    node = view.store.nodes.one(node_name)
    claim = view.store.claim_of(node) if node else None
    pool = node.pool if node else pool_of_name(view.store, claim_name)
    pools = (pool,) if pool else ()
    usable_since = (claim.initialized if claim else node.created) if node and node.ready else None
    if usable_since and view.age(usable_since) >= view.policy(pool).mismatch_time:
        line = f"Karpenter expects it to fit on Node {node_name}, which is already there."
        return Wait("scheduler_disagrees", pools, (line,)).because(topic("pod_wait").row("promised-node-refused"))
    chosen = claim or _uninitialized_claims(view).get(claim_name)
    awaited = chosen.name if chosen and chosen.phase == "initialize" else ""
    line = "Karpenter has chosen a NodeClaim for it, which is not yet a usable node."
    return Wait("launching", pools, (line,), awaited)


@per_report
def _uninitialized_claims(view: View) -> dict[str, Claim]:
    return {claim.name: claim for claim in view.store.claims if claim.initialized is None}


@per_report
def _without_event(view: View, placement: Placement | None) -> Wait:
    silent = ("Karpenter has sent no Event on it.",) if view.knows(Source.EVENTS) else ()
    if wait := _no_usable_pool(view, placement, (), ()):
        return wait
    wanted = wanted_pools(view, placement, ())
    narrow = [too_narrow(pool, placement) for pool in wanted]
    if narrow and all(narrow):
        found = topic("refusal").row("too-few-for-min-values")
        return Wait("no_matching_pool", (), (*narrow[0], *silent)).because(found)
    zonal = [pool.name for pool in wanted if any(key.endswith("/zone") for key in pool.min_values)]
    tied = (
        f"NodePool {join_names(zonal)} has minValues for zones, so it launches nothing for a pod that is tied to one."
    )
    return Wait("unknown", _names(wanted), (*silent, tied) if silent and zonal else silent)


@per_report
def _refused(view: View, placement: Placement | None, refusals: tuple[Refusal, ...], asks: Asks) -> Wait:
    if refusals and refusals[0].reason == "pod_refused":
        return _with_advice(Wait("pod_refused", (), (_line(refusals[0]),)), refusals[0])
    wanted = wanted_pools(view, placement, asks)
    usable = [pool for pool in wanted if not cannot_launch(view, pool)]
    # Karpenter tests a pool's limit before anything else, and so reports it to pods that never wanted that pool.
    unwanted = view.pools.keys() - set(_names(wanted))
    # Older releases also report a limit for a pool that has no instance type at all.
    unwanted |= {pool.name for pool in wanted if cannot_launch(view, pool)}
    relevant = [each for each in refusals if each.pool not in unwanted]
    relevant = relevant or [each for each in refusals if each.reason in MISMATCHES]
    relevant.sort(key=lambda refusal: refusal.reason != "offering")
    reason = relevant[0].reason if relevant else ""
    # Where some pool got past the pod's selectors, what the others made of them is beside the point.
    telling = [each for each in relevant if each.reason not in MISMATCHES] or relevant
    said = tuple(dict.fromkeys(map(_line, telling)))[:MOST_LINES]
    if reason in CAUSES_BY_REASON:
        named = tuple(sorted({refusal.pool for refusal in relevant if refusal.reason == reason} - {""}))
        pools = () if reason == "volume" else named or _names(usable)
        usage = _usage(view, pools) if reason == "limit" else ()
        return _with_advice(Wait(CAUSES_BY_REASON[reason], pools, (*said, *usage)), relevant[0])
    # A pool with nothing left to launch is not in the message at all.
    if skipped := [pool for pool in usable if (asks and not relevant) or no_instance_types(view, pool)]:
        line = f"Karpenter finds no instance type that it can launch for NodePool {join_names(_names(skipped))}."
        return Wait("no_offering", _names(skipped), (line,))
    # Older releases name every pool that they tried, so one that is missing was left out.
    named_all = 0 < len(refusals) < MOST_LINES and all(refusal.pool in unwanted for refusal in refusals)
    if named_all and usable:
        line = NOT_MENTIONED.format(pools=join_names(_names(usable)))
        return Wait("unknown", _names(usable), (line,))
    if wait := _no_usable_pool(view, placement, asks, said):
        return wait
    if unready := [pool for pool in wanted if cannot_launch(view, pool)]:
        return Wait("nodepool_not_ready", _names(unready), (_unready_line(unready), *said))
    if reason in ("resources", "instance_type") and (wait := _kept_small(view, relevant[0], said)):
        return wait
    if reason == "resources":
        return _too_large(view, relevant[0], usable, said)
    if reason in ("unknown", ""):
        return Wait("unknown", _names(usable), said)
    return _with_advice(Wait("no_matching_pool", (), said), relevant[0])


def _with_advice(wait: Wait, refusal: Refusal) -> Wait:
    row = topic("refusal").rows.get(refusal.known_error)
    return wait._replace(advice=row.advice, known_error=row.id) if row else wait


@per_report
def _all_in_conflict(view: View, placement: Placement | None, asks: Asks) -> Wait | None:
    """Where each pool that the pod wants rules out every instance type by itself."""
    wanted = wanted_pools(view, placement, asks)
    conflicts = list(takewhile(bool, (conflict(view, pool) for pool in wanted)))
    if not (wanted and len(conflicts) == len(wanted) and (first := conflicts[0])):
        return None
    line = f"NodePool {wanted[0].name}: {first[1]}"
    return Wait("no_offering", _names(wanted), (line,), advice=first[0].advice, known_error=first[0].known_error)


@per_report
def _without_any_subnet(view: View, placement: Placement | None, asks: Asks) -> dict[str, str]:
    """A line for each pool that the pod wants, if none has a subnet. Before 0.37 no condition says so."""
    lines = {}
    for pool in wanted_pools(view, placement, asks):
        own = view.store.classes.one(pool.class_ref)
        if own is None or own.reports_conditions or own.subnets or not (own.amis or own.security_groups):
            return {}
        lines[pool.name] = f"{own.kind} {own.name}, of NodePool {pool.name}, selects no subnet."
    return lines


@per_report
def _not_windows(view: View, placement: Placement | None, asks: Asks) -> list[str]:
    """A line for each pool that the pod wants, if it needs Windows and none of them launches that."""
    if not (placement and all(WINDOWS in requirements for requirements in placement.alternatives)):
        return []
    lines = []
    for pool in wanted_pools(view, placement, asks):
        own = view.store.classes.one(pool.class_ref)
        if own is None or not own.ami_family or own.ami_family.startswith("windows"):
            return []
        lines.append(f"{own.kind} {own.name}, of NodePool {pool.name}, has the AMI family {own.ami_family}.")
    return lines[:MOST_LINES]


@per_report
def _without_subnets(view: View, refusals: tuple[Refusal, ...]) -> dict[str, str]:
    """A line for each pool that cannot launch where the pod must run. Karpenter blames the instance types for that."""
    lines = {}
    for refusal in refusals:
        pool = view.pools.get(refusal.pool)
        nodeclass = view.store.classes.one(pool.class_ref) if pool else None
        if refusal.zones and nodeclass and nodeclass.zones and nodeclass.zones.isdisjoint(refusal.zones):
            lines[refusal.pool] = (
                f"In NodePool {refusal.pool} it would have to run in {join_names(refusal.zones)}, "
                f"where {nodeclass.kind} {nodeclass.name} has no subnet."
                + "".join(f" {line}" for line in unmatched_evidence(nodeclass))
            )
    return lines


def _no_usable_pool(view: View, placement: Placement | None, asks: Asks, said: tuple[str, ...]) -> Wait | None:
    if not view.knows(Source.POOLS):
        return None
    if not (wanted := wanted_pools(view, placement, asks)):
        objections = {name: why for name, pool in view.pools.items() if (why := objection(pool, placement, asks))}
        reasons = {why.reason for why in objections.values() if not why.names_another}
        row = next((ROWS_BY_OBJECTION[reason] for reason in ROWS_BY_OBJECTION if reason in reasons), "")
        if objections and not reasons:
            row = "pod-names-missing-pool"
        lines = _why_none(objections, placement)
        if any(ask.key.endswith("/zone") for ask in asks) and wanted_pools(view, placement, ()):
            lines.append(VOLUME_IN_ZONE)
            row = "volume-zone-has-no-pool"
        evidence = (*said, *(lines if objections else ["There is no NodePool."]))
        nearest = (why for why in objections.values() if ROWS_BY_OBJECTION.get(why.reason) == row)
        culprit = join_names((why.culprit for why in nearest if why.culprit and not why.names_another), 2)
        wait = Wait("no_matching_pool", (), evidence, culprit=culprit)
        return wait.because(topic("pod_wait").row(row)) if row else wait
    if all(cannot_launch(view, pool) for pool in wanted):
        return Wait("nodepool_not_ready", _names(wanted), (_unready_line(wanted),))
    return None


def _why_none(objections: dict[str, Objection], placement: Placement | None) -> list[str]:
    """Why each NodePool is out, but for those that the pod passes over by naming another."""
    alike = defaultdict(list)
    for name, why in sorted(objections.items(), key=lambda item: (item[1].reason != "static", item[0])):
        if not why.names_another:
            alike[why.text].append(name)
    named = [each for each in (placement or Placement()).alternatives[0] if each.key in POOL_LABELS]
    if objections and not alike and named:
        return [NO_SUCH_POOL.format(pools=join_names(named[0].values))]
    return [
        f"Every NodePool {text}." if len(names) == len(objections) > 1 else f"NodePool {_one_of(names)} {text}."
        for text, names in list(alike.items())[:MOST_LINES]
    ]


def _one_of(names: list[str]) -> str:
    return names[0] + (f", like {plural(len(names) - 1, 'other')}," if names[1:] else "")


def _kept_small(view: View, refusal: Refusal, said: tuple[str, ...]) -> Wait | None:
    """Karpenter drops the types that would break a limit, and then says only that the rest do not fit."""
    pool, requests = view.pools.get(refusal.pool), dict(refusal.requests)
    for resource, limit, usage in pool.limits if pool and not _foreign(refusal) else ():
        least = requests.get(resource, 0)
        if resource == "cpu" and least > 2:
            least = 4 * math.ceil(least / 4)  # as instance sizes go
        if limit - usage < least < LARGEST_NODE.get(resource, math.inf):
            evidence = (*said, *_usage(view, (refusal.pool,)))
            return Wait("limit", (refusal.pool,), evidence).because(topic("pod_wait").row("limit-leaves-small-types"))
    return None


def _foreign(refusal: Refusal) -> list[str]:
    """The resources that it requests and Karpenter knows on no instance type."""
    asked = phrase("extended-resource").findall(refusal.detail)
    return [name for name in asked if not name.startswith(KNOWN_RESOURCES)]


def _too_large(view: View, refusal: Refusal, pools: list[Pool], said: tuple[str, ...]) -> Wait:
    known, line = topic("refusal"), TOO_LARGE
    found = known.row(refusal.known_error)
    classes = [view.store.classes.one(pool.class_ref) for pool in pools if refusal.pool in ("", pool.name)]
    disk = max(((own and own.disk) or math.inf for own in classes), default=math.inf)
    needed = dict(refusal.requests).get("ephemeral-storage", 0)
    if foreign := _foreign(refusal):
        found = known.row("resource-unknown-to-karpenter")
        line = f"No instance type has {join_names(foreign)}, as far as Karpenter knows, unless a NodeOverlay adds it."
    elif needed > USABLE_DISK * disk:
        found = topic("pod_wait").row("pod-exceeds-disk")
        line = f"It needs {needed / 2**30:.0f} GiB of disk, and a node has {disk / 2**30:.0f} GiB."
    elif found.known_error == "pod-needs-large-disk" and disk < math.inf:
        found = known.row("pod-too-large")
    return Wait("no_matching_pool", (), (*said, line)).because(found)


def _unready_line(pools: list[Pool]) -> str:
    return f"It could run in NodePool {join_names(_names(pools))}, which Karpenter leaves out as not ready."


def _line(refusal: Refusal) -> str:
    where = f" (NodePool {refusal.pool})" if refusal.pool else ""
    return f"Karpenter: Failed to schedule pod, {refusal.detail}{where}."


def _usage(view: View, names: tuple[str, ...]) -> list[str]:
    lines = []
    for pool in (view.pools[name] for name in names[:MOST_LINES] if name in view.pools):
        if amounts := [f"{usage:.12g} of {limit:.12g} {resource}" for resource, limit, usage in pool.limits]:
            lines.append(f"NodePool {pool.name} uses {', '.join(amounts)}.")
    return lines


def _names(pools: list[Pool]) -> tuple[str, ...]:
    return tuple(pool.name for pool in pools)
