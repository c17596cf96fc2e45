"""Why a pod that has a node does not start, where the node is to blame and not the application."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from exporter.facts.events import quote, recent_warnings
from exporter.facts.view import View, per_report
from exporter.knowledge import Diagnosis, phrase, topic
from exporter.model.health import Source
from exporter.model.records import Pod
from exporter.model.text import excerpt

NOT_CREATED = ("", "ContainerCreating", "PodInitializing")
# By instance size, with the VPC CNI and without prefix delegation.
USUAL_MAX_PODS = {"large": 29, "xlarge": 58, "2xlarge": 58, "4xlarge": 234, "8xlarge": 234, "12xlarge": 234}


class Stuck(NamedTuple):
    since: float
    pod: str  # namespace/name
    found: Diagnosis
    evidence: str


class Failing(NamedTuple):
    """A failure that is its owner's business alone. Several unrelated ones on one node point at the node."""

    pod: Pod
    stuck: Stuck
    workload: Hashable


def why_not_started(view: View, pool: str, pod: Pod) -> Stuck | None:
    """None where the pod itself is at fault, or may only be slow."""
    known, since = topic("pod_start"), pod.pending_since or pod.created
    if (found := _by_status(pod)).cause == "disk":
        return _stuck_by_status(pod, found)
    if pod.reason not in NOT_CREATED:
        return None
    events = recent_warnings(view, view.store.all_events_on("Pod", pod))
    matches = [(match, event) for event in events if (match := known.match(f"{event.reason}: {event.message}"))]
    if matches:
        found, event = min(matches, key=lambda pair: known.rank(pair[0]))
        if found.known_error == "no-pod-address" and (line := _beyond_interfaces(view, pod.node_name)):
            return Stuck(since, pod.full_name, known.row("max-pods-above-addresses"), f"{line} {quote(event)}")
        return None if found.cause == "application" else Stuck(since, pod.full_name, found, quote(event))
    # Without Events, a missing ConfigMap would look the same.
    if view.knows(Source.EVENTS) and view.age(since) >= view.policy(pool).pod_creation_time:
        said = quote(events[0]) if events else f"Its state is {pod.reason or 'not reported by the kubelet'}."
        return Stuck(since, pod.full_name, known.cause("unknown"), said)
    return None


@per_report
def _starting(view: View) -> set[int]:
    return {hash(pod.uid) for pod in view.store.starting_pods}


@per_report
def _beyond_interfaces(view: View, node_name: str) -> str:
    """Whether the node admits more pods than its size has addresses for, and failed about where those run out."""
    node = view.store.nodes.one(node_name)
    occupancy = view.store.occupancy.get(node.uid) if node else None
    if not (node and occupancy and (usual := USUAL_MAX_PODS.get(node.instance_type.partition(".")[2]))):
        return ""
    allowed = dict(node.allocatable).get("pods", 0)
    started = len(set(occupancy.workloads) - _starting(view))
    if allowed < 1.5 * usual or not usual / 2 <= started <= usual:  # some families have a few more addresses
        return ""
    return f"It admits {allowed:.0f} pods and runs {started} workload pods. Its size usually has addresses for {usual}."


def rejections(view: View) -> dict[str, list[Stuck]]:
    """By node. A pod that the kubelet refuses fails at once, and so does its replacement. Only Events show it."""
    by_node = defaultdict(list)
    for event in view.store.events.all("Pod"):
        if (
            event.host
            and (found := topic("pod_start").diagnose(f"{event.reason}: {event.message}")).cause == "rejected"
        ):
            name = f"{event.subject_namespace}/{event.subject_name}"
            by_node[event.host].append(Stuck(event.at, name, found, quote(event)))
    return by_node


def failing_by_node(view: View) -> dict[str, list[Failing]]:
    by_node = defaultdict(list)
    for failing in (*_cannot_pull(view), *_crash_only_here(view)):
        by_node[failing.pod.node_name].append(failing)
    return by_node


def _by_status(pod: Pod) -> Diagnosis:
    return topic("pod_start").diagnose(f"{pod.reason}: {pod.message}")


def _stuck_by_status(pod: Pod, found: Diagnosis) -> Stuck:
    return Stuck(pod.pending_since or pod.created, pod.full_name, found, excerpt(f"{pod.reason}: {pod.message}"))


def _cannot_pull(view: View) -> Iterator[Failing]:
    for pod in view.store.starting_pods:
        found = _by_status(pod) if pod.message else None
        if found and found.cause == "image_pull" and (image := phrase("pulled-image").search(pod.message)):
            yield Failing(pod, _stuck_by_status(pod, found), image[1])


def _crash_only_here(view: View) -> Iterator[Failing]:
    """Only a dump has the pods that have started. Those of one workload have the same labels."""
    if view.store.captured is None:
        return
    pods = [pod for node in view.store.occupancy.values() for pod in node.pods.values() if pod.labels]
    working_on, crashing = defaultdict(set), defaultdict(list)
    for pod in pods:
        if pod.reason == "CrashLoopBackOff":
            crashing[pod.namespace, pod.labels].append(pod)
        elif not (pod.reason or pod.finished):
            working_on[pod.namespace, pod.labels].add(pod.node_name)
    for workload, failed in crashing.items():
        good, bad = working_on[workload], {pod.node_name for pod in failed}
        works, fails = _architectures(view, good), _architectures(view, bad)
        by_architecture = len(bad) > 1 and len(works) == len(fails) == 1 and works != fails
        found = topic("pod_start").row("crashes-on-one-architecture" if by_architecture else "crashes-only-here")
        for pod in failed:
            if good and pod.node_name not in good:
                yield Failing(pod, _stuck_by_status(pod, found), workload)


def _architectures(view: View, node_names: set[str]) -> set[str]:
    return {node.arch for name in node_names if (node := view.store.nodes.one(name)) and node.arch}
