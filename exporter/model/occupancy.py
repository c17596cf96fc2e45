"""The pods on a node."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from exporter.model.records import Pod, Record

MOST_NAMED = 10


@dataclass(slots=True)
class Occupancy:
    """The workloads on one node. The pods themselves are kept only where a finding may have to name them."""

    # The hashes of their UIDs. A lost zone has 50,000, and the UIDs would take twenty times the memory.
    workloads: "array[int]" = field(default_factory=partial(array, "q"))
    emptied: float | None = None  # when the last one was seen to leave
    listed: bool = False
    whole: bool = True  # False where a dump may lack some namespaces
    keeps_pods: bool = False
    pods: dict[str, Pod] = field(default_factory=dict)
    without_requests: dict[str, str] = field(default_factory=dict)  # the names of some pods that request no memory

    def replace(self, pods: Iterable[Record], unreadable: set[str], now: float) -> None:
        by_uid = {pod.uid: pod for pod in pods if isinstance(pod, Pod)}
        self.pods = {uid: pod for uid, pod in by_uid.items() if self._keeps(pod)}
        self.without_requests = {}
        for pod in by_uid.values():
            self._note_requests(pod)
        # A pod that cannot be read may well be a workload.
        self._set(map(hash, {uid for uid, pod in by_uid.items() if pod.workload} | unreadable), now)
        self.listed = True

    def put(self, pod: Record, now: float) -> None:
        self.pods.pop(pod.uid, None)
        if isinstance(pod, Pod) and self._keeps(pod):
            self.pods[pod.uid] = pod
        if isinstance(pod, Pod):
            self._note_requests(pod)
        if isinstance(pod, Pod) and pod.workload:
            self._set({*self.workloads, hash(pod.uid)}, now)
        else:
            self._set({*self.workloads} - {hash(pod.uid)}, now)

    def remove(self, uid: str, _last: Record | None, now: float) -> None:
        self.pods.pop(uid, None)
        self._set({*self.workloads} - {hash(uid)}, now)

    def _note_requests(self, pod: Pod) -> None:
        """A pod that is evicted from the node stays listed, since it may be what broke the node."""
        if pod.requests_no_memory and not (pod.daemon or pod.finished) and len(self.without_requests) < MOST_NAMED:
            self.without_requests[pod.uid] = pod.full_name

    def _keeps(self, pod: Pod) -> bool:
        """A DaemonSet's pod that does not run may be why its node does not work."""
        return self.keeps_pods or bool(pod.daemon and pod.reason)

    def _set(self, workloads: Iterable[int], now: float) -> None:
        before, self.workloads = self.workloads, array("q", workloads)
        if before and not self.workloads:
            self.emptied = now
