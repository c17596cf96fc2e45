"""Why each pod lost its node, and what that did to its workload."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from exporter.facts.drains import CLOCK_SLACK, Drain, drain_of, drains, only, reason_for_pods
from exporter.facts.view import View, per_report
from exporter.model.disruptions import Disruption, PodWait, Sign
from exporter.model.durations import HOUR
from exporter.model.health import Source
from exporter.model.records import Workload
from exporter.model.traces import disruption_in, pool_of_name
from exporter.model.workloads import workload_by_name

AT_ONCE = 10  # seconds between the first and the last of the pods that go together
LONGEST_WAIT_FOR_READS = 30
PROMPT_EVICTION = 10  # Karpenter evicts what it may as soon as a node's deletion begins
JOINED = (Source.NODES, Source.CLAIMS, Source.POOLS, Source.EVENTS)
CHOSEN = ("consolidation", "drift")  # Karpenter's Event on the pod names these, from 1.2
NO_DRAIN = Drain("", "", "", "", math.inf)
IN_WORDS = {"node_lost": "a node's death", "deletion": "a node's deletion", "unknown": "an unknown reason"}


def settle(view: View, *, everything: bool = False) -> list[Disruption]:
    """Move what is pending into the history, once the other streams have had time to explain it. Returns the new."""
    store, rules, pending = view.store, view.rules, view.store.disruptions.pending
    if not pending:
        return []
    caught_up = all(store.health.caught_up(each, view.now, settle=rules.settle, hold=rules.hold) for each in JOINED)
    patience = (LONGEST_WAIT_FOR_READS if store.tenants.leaving else rules.settle) if caught_up else rules.hold
    at_once = everything or store.captured is not None

    def is_due(lost: Disruption) -> bool:
        return at_once or (caught_up if lost.heard is None else abs(view.now - lost.heard) >= patience)

    due = sorted((pending.pop(key) for key, lost in list(pending.items()) if is_due(lost)), key=lambda lost: lost.at)
    new = [lost for lost in due if _explain(view, lost) and store.disruptions.record(lost)]
    for lost in new:
        store.tenants.release(lost)
    for workload in dict.fromkeys(lost.workload for lost in new):
        if _size_matters(view, workload):
            store.tenants.count_replicas(workload)
    return new


def history_of(view: View, workload: Workload, since: float = 0) -> list[Disruption]:
    """Oldest first."""
    own = view.store.disruptions.by_workload.get(workload, ())
    return sorted((lost for lost in own if lost.at >= since), key=lambda lost: lost.at)


def by_reason(history: Iterable[Disruption]) -> str:
    """Such as `8 to expiry, 1 to drift`."""
    counts = Counter(lost.reason for lost in history)
    return ", ".join(f"{count} to {IN_WORDS.get(reason, reason)}" for reason, count in counts.most_common())


def occasions(history: Iterable[Disruption]) -> list[list[Disruption]]:
    """The pods of one workload that went together for one reason. `history` is oldest first."""
    found: list[list[Disruption]] = []
    for lost in history:
        if found and lost.at - found[-1][0].at <= AT_ONCE and lost.reason == found[-1][0].reason:
            found[-1].append(lost)
        else:
            found.append([lost])
    return found


def batches(history: Sequence[Disruption]) -> list[list[Disruption]]:
    """The pods that one workload lost on one node in one way."""
    found = defaultdict(list)
    for lost in history:
        found[lost.workload, lost.node, lost.reason, lost.sign, lost.said, lost.protected, lost.inferred].append(lost)
    return [occasion for alike in found.values() for occasion in occasions(alike)]


def past_waits(view: View) -> Iterator[PodWait]:
    """Without a running exporter a wait counts from Karpenter's first Event on the pod, a few seconds in."""
    yield from view.store.pod_waits
    for bound in view.store.bindings:
        namespace, name = bound.subject_namespace, bound.subject_name
        events = (event for share in view.store.pod_events for event in share.all(namespace, name))
        since = min((each.first or each.at for each in events if each.subject_uid == bound.subject_uid), default=None)
        if since and since <= bound.at and (node := drain_of(view, bound.target_node, bound.at)):
            owner = view.store.tenants.owner_by_name(f"{namespace}/{name}") or workload_by_name(namespace, name)
            yield PodWait(bound.at, bound.at - since, owner, node.pool)


def _size_matters(view: View, workload: Workload) -> bool:
    """Whether to count its pods now. A large workload that loses a few need not be counted again each time."""
    own, known = view.store.disruptions.by_workload.get(workload), view.store.tenants.replicas.get(workload)
    if not own:
        return False
    together = sum(own[-1].at - lost.at <= AT_ONCE for lost in own)
    if known and view.age(known.at) < HOUR:
        return together > 1 and 2 * together > known.pods and known.at <= own[-1].at
    return together > 1 or len(own) >= view.policy(own[-1].pool).repeated_disruptions


def _explain(view: View, lost: Disruption) -> bool:
    """Fill in its reason and NodePool. False where the pod did not lose a node of Karpenter's."""
    if not view.store.tenants.identify(lost):
        return False
    by_karpenter = lost.sign in (Sign.EVICTED, Sign.DEADLINE)
    said = reason_for_pods(disruption_in(lost.said)) if lost.sign is Sign.EVICTED else "unknown"
    lost.node = lost.node or _bound_to(view, lost)
    if lost.node:
        found = drain_of(view, lost.node, lost.at)
    else:
        found = _drained_at(view, int(lost.at), said, bool(lost.said)) if by_karpenter else _down_at(view, lost)
    if not (found or by_karpenter):
        return False
    drain = found or NO_DRAIN
    if lost.sign is Sign.PRESSURE:
        reason = "pressure"
    elif lost.sign is Sign.NODE_DOWN and drain.down_since <= lost.at < drain.began:
        reason = "node_lost"
    elif not by_karpenter and lost.at < drain.began - CLOCK_SLACK:
        return False  # someone else evicted it from a node that was staying
    else:
        reason = said if said in CHOSEN else drain.reason or "unknown"
    lost.reason, lost.node, lost.claim = reason, lost.node or drain.node, drain.claim
    lost.pool = drain.pool or _nominated_pool(view, lost)
    return True


def _in_common(found: Sequence[Drain]) -> Drain | None:
    """What holds whichever of these nodes the pod was on. There may be thousands, so it is worked out once."""
    if not found:
        return None
    return Drain(
        node=only({each.node for each in found}),
        claim=only({each.claim for each in found}),
        pool=only({each.pool for each in found}),
        reason=only({each.reason for each in found}),
        began=min(each.began for each in found),
        down_since=max(each.down_since for each in found),
    )


@per_report
def _drained_at(view: View, at: int, said: str, gives_reason: bool) -> Drain | None:
    """Of the nodes that Karpenter can have evicted a pod from at that time, for that reason."""
    found = [each for each in drains(view) if each.began - CLOCK_SLACK <= at <= each.ended + CLOCK_SLACK]
    if gives_reason:
        found = [each for each in found if (each.reason == said if said in CHOSEN else each.reason not in CHOSEN)]
    return _in_common([each for each in found if at - each.began <= PROMPT_EVICTION] or found)


def _bound_to(view: View, lost: Disruption) -> str:
    namespace, _, name = lost.pod.partition("/")
    bindings = view.store.bindings.all(("Pod", namespace, name))
    own = [each for each in bindings if (each.subject_uid == lost.uid if lost.uid else each.at <= lost.at)]
    return max(own, key=lambda each: each.at).target_node if own else ""


def _nominated_pool(view: View, lost: Disruption) -> str:
    events = (event for share in view.store.pod_events for event in share.all(*lost.pod.split("/", 1)))
    own = (each for each in events if each.target_claim and lost.uid in ("", each.subject_uid))
    return only({pool_of_name(view.store, each.target_claim) for each in own})


def _down_at(view: View, lost: Disruption) -> Drain | None:
    """For a pod that was deleted from a node that nothing names: the Karpenter nodes that were down at the time."""
    return _all_down_at(view, int(lost.at)) if not _others_are_down(view) or _nominated_pool(view, lost) else None


@per_report
def _all_down_at(view: View, at: int) -> Drain | None:
    return _in_common([each for each in drains(view) if each.down_since <= at <= each.ended])


@per_report
def _others_are_down(view: View) -> bool:
    return any(not node.ready and not node.pool for node in view.store.nodes)
