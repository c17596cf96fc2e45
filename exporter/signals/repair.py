"""Pools with so many broken nodes that Karpenter's auto repair stands back."""

import math

from exporter.model.health import Source
from exporter.model.readiness import Outage
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, some
from exporter.signals.frame.metrics import Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View

REPAIR_LIMIT = 0.2  # of the pool, rounded up
REPAIR_TOLERATION = 1800
EVENT_LIFE = 2100  # Karpenter repeats the Event every 15 minutes while it holds

BLOCKED = Gauge(
    "nodepool_repair_blocked",
    "1 while too many of a pool's nodes are unhealthy for auto repair to replace them. Absent otherwise.",
    ("nodepool",),
    needs=(Source.NODES,),
)
REPAIR_BLOCKED = Kind(
    "repair_blocked",
    "Auto repair is blocked",
    when="A warning on a recent `NodeRepairBlocked` Event, or with the `NodeRepair` gate on, when over 20% of a "
    "pool is unhealthy and a node is due for repair.",
    causes=("too_many_unhealthy",),
    needs=(Source.NODES,),
)


class Repair(Signal):
    def report(self, view: View, out: Report) -> None:
        gate_on = any(dict(pod.feature_gates).get("NodeRepair") for pod in view.controllers)
        for pool in view.pool_names:
            nodes = view.nodes.get(pool, [])
            unhealthy = [node for node, _ in nodes if (not node.ready or node.faults) and node.deleted is None]
            events = [
                event
                for node in unhealthy
                for event in self.store.events_on("Node", node, "NodeRepairBlocked")
                if view.age(event.at) < EVENT_LIFE
            ]
            outages: list[Outage] = view.outages.get(pool, [])
            due = bool(outages) and view.age(outages[0].since) >= REPAIR_TOLERATION
            if not (events or (gate_on and due and len(outages) > math.ceil(REPAIR_LIMIT * len(nodes)))):
                continue
            out.set(BLOCKED, 1, pool)
            out.find(
                Finding(
                    kind=REPAIR_BLOCKED,
                    severity=Severity.WARNING,
                    subject_kind="NodePool",
                    subject=pool,
                    pool=pool,
                    since=outages[0].since if outages else min(event.created for event in events),
                    cause="too_many_unhealthy",
                    evidence=[
                        f"{len(unhealthy)} of {len(nodes)} nodes ({len(unhealthy) / len(nodes):.0%}) are unhealthy: "
                        f"{some(node.name for node in unhealthy)}.",
                        *(excerpt(f"NodeRepairBlocked: {event.message}") for event in events[:1]),
                    ],
                    advice="Karpenter repairs nothing while over 20% of a pool is unhealthy. Find what the nodes "
                    "have in common, then delete them by hand.",
                    commands=[command("kubectl get nodes", f"--selector=karpenter.sh/nodepool={pool}")],
                )
            )
