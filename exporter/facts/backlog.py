"""All the waiting pods, grouped by why they wait."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

from exporter.facts.view import View, per_report
from exporter.facts.waits import AWAITS_A_LAUNCH, SCALE_UP_EVENTS, Wait, what_decides, why_it_waits
from exporter.model.records import Pod

PODS_A_STEP = 1000
MOST_JUDGED = 10_000  # groups of pods that ask for the same and were told the same, the largest first
NOT_JUDGED = Wait("unknown", (), ("Too many pods wait for different reasons, so these were not examined.",))


class Backlog(NamedTuple):
    pods: int
    since: float


def waits(view: View) -> dict[Wait, list[Pod]]:
    """The pod that has waited longest is the first of each list."""
    for _ in sort_out(view):
        pass
    return cast(dict[Wait, list[Pod]], view.results[sort_out])


def sort_out(view: View) -> Iterator[None]:
    """Works out `waits` in steps, once for each view. Pods of which the same is known are judged together."""
    if sort_out in view.results:
        return
    alike = defaultdict[Hashable, list[Pod]](list)
    has_other_autoscaler = any(event.reason in SCALE_UP_EVENTS for event in view.store.events.all("Pod"))
    for number, pod in enumerate(view.store.unbound_pods):
        if number % PODS_A_STEP == 0:
            yield
        if pod.unschedulable_since is not None:
            alike[what_decides(view, pod, has_other_autoscaler)].append(pod)
    by_wait = defaultdict[Wait, list[Pod]](list)
    for rank, pods in enumerate(sorted(alike.values(), key=len, reverse=True)):
        yield
        by_wait[why_it_waits(view, pods[0]) if rank < MOST_JUDGED else NOT_JUDGED] += pods
    for pods in by_wait.values():
        yield
        earliest = min([pod.unschedulable_since or 0 for pod in pods])
        oldest = [index for index, pod in enumerate(pods) if (pod.unschedulable_since or 0) == earliest]
        first = min(oldest, key=lambda index: waiting_order(pods[index]))
        pods[0], pods[first] = pods[first], pods[0]
    view.results[sort_out] = dict(by_wait)


def waiting_order(pod: Pod) -> tuple[float, str, str]:
    return pod.unschedulable_since or 0, pod.namespace, pod.name


@per_report
def awaiting_launch(view: View) -> dict[str, Backlog]:
    """By pool."""
    by_pool: dict[str, Backlog] = {}
    for wait, pods in waits(view).items():
        since = pods[0].unschedulable_since or view.now
        for pool in wait.pools if wait.cause in AWAITS_A_LAUNCH else ():
            count, earliest = by_pool.get(pool, (0, since))
            by_pool[pool] = Backlog(count + len(pods), min(earliest, since))
    return by_pool


@per_report
def awaited_claims(view: View) -> set[str]:
    """Karpenter counts on such a node, however long it takes, and launches no other for its pods."""
    return {wait.claim for wait in waits(view) if wait.claim}


def longest_wait(view: View, pods: list[Pod]) -> float:
    return view.age(min((pod.unschedulable_since or view.now for pod in pods), default=None))
