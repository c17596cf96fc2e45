"""Every node drifts and is replaced, but for the two that run Karpenter. Its pods are evicted, and made anew.

The Events are those of Karpenter 1.14. They expire as if the roll took five hours, and it is played without a pause.
"""

import collections
import time

from tests.bench import objects
from tests.lab.objects import condition, event, instance_id
from tests.lab.objects.workloads import evicted

HOURS = 5
WAVE = 50  # nodes
SUCCESSOR = 15_000  # added to a node's number, which keeps its NodePool, zone and workloads
BOOT = 50  # seconds
MARK = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
TRANSITION = "Status condition transitioned, Type: {0}, Status: Unknown -> True, Reason: {0}"
GOING = "Node is deleting or marked for deletion"


def play(fleet, progress):
    """Returns how many pods were evicted."""
    staying, going = fleet.numbers[: len(fleet.controllers)], fleet.numbers[len(fleet.controllers) :]
    waves = [_Wave(fleet, going[start : start + WAVE]) for start in range(0, len(going), WAVE)]
    under_way, done = collections.deque(), collections.deque()
    for number in range(len(waves) + 2):
        under_way.extend((wave, wave.steps()) for wave in waves[number : number + 1])
        for _, steps in under_way:
            next(steps)
        if number >= 2:
            done.append(under_way.popleft()[0])
        if len(done) > len(waves) / HOURS:
            done.popleft().expire()
        fleet.renew_lease()
        if number % 20 == 19:
            progress(f"{(number + 1) * WAVE:,} nodes have drifted")
    fleet.numbers = [*staying, *(number + SUCCESSOR for number in going)]
    return sum(wave.evictions for wave in waves)


class _Wave:
    def __init__(self, fleet, old):
        self.evictions = 0
        self._cluster, self._aws, self._slots = fleet.cluster, fleet.aws, range(fleet.size.pods_per_node)
        self._old, self._new = old, [number + SUCCESSOR for number in old]
        self._events = []

    def steps(self):
        now = time.time()
        why = {"drifted": ("NodePoolDrifted", now), "conditions": [condition("DisruptionReason", True, now, "Drifted")]}
        yield self._launch(now, why)
        yield self._drain(time.time(), why)
        yield self._remove(time.time())

    def expire(self):
        self._cluster.unload(self._events)
        self._events = []

    def _launch(self, now, why):
        for number in self._new:
            self._aws.add_instance(
                instance_id(objects.node_name(number)), pool=objects.pool_name(number), launched_at=now - BOOT
            )
        claims = [objects.claim(number, created=now - BOOT, last_pod_event=now) for number in self._new]
        nodes = [objects.node(number, created=now - BOOT + 30, since=now - 5) for number in self._new]
        self._cluster.plant(*(objects.claim(number, **why) for number in self._old))
        self._cluster.plant(*(objects.node(number, taints=[MARK]) for number in self._old), *claims, *nodes)
        self._cluster.load(self._pods(self._new, daemons=True, created=now))
        steps = [(step, TRANSITION.format(step)) for step in ("Launched", "Registered", "Initialized")]
        self._tell(claims, now, *steps, ("DisruptionLaunching", "Launching NodeClaim: Drifted"))
        self._tell(claims, now - BOOT, ("DisruptionBlocked", "Nodeclaim does not have an associated node"))
        self._tell(nodes, now - 10, ("DisruptionBlocked", "Node isn't initialized"))

    def _drain(self, now, why):
        self._claims = [objects.claim(number, deleted=now, **why) for number in self._old]
        self._nodes = [objects.node(number, deleted=now) for number in self._old]
        self._cluster.plant(*self._claims, *self._nodes)
        self._tell(self._claims, now, ("DisruptionTerminating", "Disrupting NodeClaim: Drifted"))
        waiting = "FailedDraining", f"Failed to drain node, {len(self._slots)} pods are waiting to be evicted"
        self._tell(self._nodes, now, ("DisruptionTerminating", "Disrupting Node: Drifted"), waiting)
        pods = list(self._pods(self._old))
        evictions = [evicted(pod, "Drifted", now) for pod in pods if pod["status"]["phase"] == "Running"]
        self.evictions = len(evictions)
        # One by one, as the API server writes them. A watch that ends within a batch would resume after all of it.
        self._cluster.write(*evictions)
        self._events += evictions
        self._cluster.unload(pods)
        self._cluster.load(map(_slim, self._pods(self._new, created=now)))

    def _remove(self, now):
        gone = [*self._nodes, *self._claims]
        self._tell(gone, now, ("InstanceTerminating", "Instance is terminating"), ("DisruptionBlocked", GOING))
        self._cluster.unload(self._pods(self._old, daemons=True))
        self._cluster.uproot(*gone)
        for number in self._old:
            del self._aws.instances[instance_id(objects.node_name(number))]
        self._nodes = self._claims = ()

    def _pods(self, numbers, daemons=False, **state):
        slots = [slot for slot in self._slots if (slot in objects.DAEMONS) == daemons]
        return (objects.resident_pod(number, slot, **state) for number in numbers for slot in slots)

    def _tell(self, subjects, at, *sayings):
        self._send([event(subject, reason, message, at=at) for subject in subjects for reason, message in sayings])

    def _send(self, events):
        self._cluster.load(events)
        self._events += events


def _slim(pod):
    """A quarter of the size. The API server shares the cores, and would take minutes longer over whole ones."""
    [container], status = pod["spec"]["containers"], pod["status"]
    del pod["metadata"]["managedFields"]
    containers = [{key: container[key] for key in ("name", "image", "resources")}]
    spec = {"nodeName": pod["spec"]["nodeName"], "containers": containers}
    return pod | {"spec": spec, "status": {key: status[key] for key in ("phase", "conditions") if key in status}}
