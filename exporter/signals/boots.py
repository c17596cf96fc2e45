"""Time to Ready: of each node that boots while we watch, and of the fleet that is already there."""

import statistics
from collections import defaultdict
from typing import NamedTuple

from exporter.model.health import Source
from exporter.model.readiness import BOOT_WINDOW, pool_name
from exporter.model.records import Claim, Node
from exporter.model.store import Change
from exporter.signals.frame.memory import HOUR, Settling
from exporter.signals.frame.metrics import Gauge, Histogram, Labels, word
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View

# The kubelet stamps Ready and Karpenter stamps Initialized, each by its own clock.
CLOCK_SKEW = 10
BREAKDOWNS = 20
FLEET = (Source.NODES, Source.CLAIMS)

TIME_TO_READY = Histogram(
    "node_time_to_ready_seconds",
    "From a claim's creation to its Node's first Ready, once per node. Without claims, from the Node's creation.",
    ("nodepool",),
    buckets=(15, 30, 45, 60, 75, 90, 120, 180, 300, 600, 900, 1800),
    outside=True,
)
FLEET_MEDIAN = Gauge(
    "fleet_time_to_ready_median_seconds",
    "Median time to Ready of a pool's present nodes. For one that has flapped since, its time to Initialized.",
    ("nodepool",),
    needs=FLEET,
)
FLEET_MAX = Gauge(
    "fleet_time_to_ready_max_seconds",
    "The longest time to Ready of a pool's present nodes.",
    ("nodepool",),
    needs=FLEET,
)
FLEET_BY_AMI = Gauge(
    "fleet_ami_time_to_ready_median_seconds",
    f"Median time to Ready of the present nodes, for the {BREAKDOWNS} commonest pairs of pool and AMI.",
    ("nodepool", "ami"),
    needs=FLEET,
)
FLEET_BY_TYPE = Gauge(
    "fleet_instance_type_time_to_ready_median_seconds",
    f"Median time to Ready of the present nodes, for the {BREAKDOWNS} commonest pairs of pool and instance type.",
    ("nodepool", "instance_type"),
    needs=FLEET,
)


class Boot(NamedTuple):
    node: Node
    ready_at: float
    seen_at: float


class Boots(Signal):
    def start(self) -> None:
        self._booting: set[str] = set()
        self._settling = Settling[Boot](self.store.health, self.rules, Source.CLAIMS)
        self._unclaimed: list[Boot] = []

    def observe(self, change: Change) -> None:
        old, new = change.old, change.new
        if isinstance(new, Claim) and not change.news and new.initialized is not None:
            if node := self.store.node_of(new):  # the Node's first list may have come before the claims'
                self._booting.discard(node.uid)
        elif isinstance(old, Node) and new is None:
            self._booting.discard(old.uid)
        elif isinstance(new, Node):
            if old is None and (change.news or not (new.ready or self._initialized(new))):
                self._booting.add(new.uid)
            if new.uid in self._booting and (new.ready or new.initialized):
                self._booting.remove(new.uid)
                if new.first_ready is not None:
                    self._settling.add(Boot(new, new.first_ready, change.at), change.at)

    def _initialized(self, node: Node) -> bool:
        claim = self.store.claim_of(node)
        return node.initialized or (claim is not None and claim.initialized is not None)

    def tick(self, now: float) -> None:
        boots, self._unclaimed = [*self._unclaimed, *self._settling.release(now)], []
        for boot in boots:
            claim = self.store.claim_of(boot.node, or_departed=True)
            if claim is None and self._expects_claim(boot.node):
                if abs(now - boot.seen_at) < HOUR:
                    self._unclaimed.append(boot)
            elif not (claim and claim.initialized and claim.initialized < boot.ready_at - CLOCK_SKEW):
                took = boot.ready_at - (claim or boot.node).created
                self.ledger.observe(TIME_TO_READY, took, pool_name(boot.node, claim))

    def _expects_claim(self, node: Node) -> bool:
        return bool(node.pool) and self.store.may_have_claims()

    def report(self, view: View, out: Report) -> None:
        by_ami, by_type = defaultdict[Labels, list[float]](list), defaultdict[Labels, list[float]](list)
        for pool in view.pool_names:
            times = []
            for (ami, instance_type), alike in self._fleet(view, pool).items():
                times += alike
                by_ami[pool, ami] += alike
                by_type[pool, instance_type] += alike
            if times:
                out.set(FLEET_MEDIAN, statistics.median(times), pool)
                out.set(FLEET_MAX, max(times), pool)
        for gauge, groups in (FLEET_BY_AMI, by_ami), (FLEET_BY_TYPE, by_type):
            commonest = sorted((-len(times), key) for key, times in groups.items() if key[1])[:BREAKDOWNS]
            for _, (pool, name) in commonest:
                out.set(gauge, statistics.median(groups[pool, name]), pool, word(name))

    def _fleet(self, view: View, pool: str) -> dict[tuple[str, str], list[float]]:
        """The times by AMI and instance type. From the objects alone, so that every replica agrees."""
        times = defaultdict(list)
        for node, claim in view.nodes.get(pool, ()):
            ready_at = node.condition.since if node.ready and node.condition else None
            if claim and claim.initialized:
                took = (ready_at if ready_at and ready_at < claim.initialized else claim.initialized) - claim.created
            elif ready_at and (claim or not self._expects_claim(node)):
                took = ready_at - (claim or node).created
                if took > 3 * BOOT_WINDOW:
                    continue  # with no upper bound to check against, this is most likely a recovery
            else:
                continue
            if took >= 0:
                times[claim.ami if claim else "", node.instance_type or (claim or node).instance_type].append(took)
        return times
