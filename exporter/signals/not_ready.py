"""Nodes that are not Ready, and those of them that are empty too."""

from exporter.model.health import Source
from exporter.model.readiness import Outage
from exporter.model.records import instance_id
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, plural, span
from exporter.signals.frame.metrics import Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning.instances import instance_evidence
from exporter.signals.reasoning.kubelet import CAUSES, not_ready_cause

# Long enough for Karpenter to collect a node whose instance was reclaimed without notice.
PATIENCE = 300
STATES = ("ready", "booting", "not_ready", "terminating")
HISTORY = {"true": " It was Ready before.", "false": " It has never been Ready.", "unknown": ""}
WITH_PODS = (Source.NODES, Source.PODS)

NODES = Gauge(
    "nodes",
    "Nodes by state: `ready`, `booting` (never Ready, under ten minutes old), `not_ready` or `terminating`.",
    ("nodepool", "state"),
    needs=(Source.NODES,),
)
LONGEST = Gauge(
    "nodes_not_ready_max_seconds",
    "The longest that a node in state `not_ready` has been so, or 0.",
    ("nodepool",),
    needs=(Source.NODES,),
)
EMPTY = Gauge("nodes_not_ready_empty", "Nodes in state `not_ready` that are empty.", ("nodepool",), needs=WITH_PODS)
LONGEST_EMPTY = Gauge(
    "nodes_not_ready_empty_max_seconds",
    "The longest that a node in state `not_ready` has been both not Ready and empty, or 0.",
    ("nodepool",),
    needs=WITH_PODS,
)
NOT_READY_SECONDS = Gauge(
    "node_not_ready_seconds",
    "How long a node has not been Ready. `was_ready` is `true`, `false`, or outside Karpenter `unknown`.",
    ("node", "nodepool", "cause", "was_ready"),
    needs=(Source.NODES,),
    capped=True,
)
EMPTY_SECONDS = Gauge(
    "node_not_ready_empty_seconds",
    "How long a node has been both not Ready and empty.",
    ("node", "nodepool", "cause", "was_ready"),
    needs=WITH_PODS,
    capped=True,
)
NOT_READY = Kind(
    "node_not_ready",
    "Node is not Ready",
    when="A warning after 5 minutes, or 10 for a boot. Information before that, and outside Karpenter.",
    causes=tuple(CAUSES),
    needs=(Source.NODES,),
)
NOT_READY_EMPTY = Kind(
    "node_not_ready_empty",
    "Node is not Ready and empty",
    when="In place of `node_not_ready`, where the node's pods are known and none is a workload.",
    causes=tuple(CAUSES),
    needs=WITH_PODS,
)


class NotReady(Signal):
    def report(self, view: View, out: Report) -> None:
        pods_known = view.knows(Source.PODS)
        for pool in view.node_groups:
            nodes, outages = view.nodes.get(pool, []), view.outages.get(pool, [])
            broken = [outage for outage in outages if not outage.booting(view.now)]
            leaving = sum(
                node.deleted is not None or (claim is not None and claim.deleted is not None) for node, claim in nodes
            )
            counts = (len(nodes) - len(outages) - leaving, len(outages) - len(broken), len(broken), leaving)
            for state, count in zip(STATES, counts, strict=True):
                out.set(NODES, count, pool, state)
            out.set(LONGEST, view.age(broken[0].since) if broken else 0, pool)

            empty_for = [view.age(since) for outage in broken if (since := self._empty_since(outage))]
            unread = any(self._workloads(each) is None and self._named(view, each.since) for each in broken)
            if empty_for or not unread:  # "none" is not known until the pods have been read
                out.set(EMPTY, len(empty_for), pool)
                out.set(LONGEST_EMPTY, max(empty_for, default=0), pool)
            for outage in outages:
                if self._named(view, outage.since):
                    self._report_node(view, out, outage, pods_known)

    def _named(self, view: View, since: float) -> bool:
        return view.age(since) >= self.rules.grace

    def _workloads(self, outage: Outage) -> int | None:
        occupancy = self.store.occupancy.get(outage.node.uid)
        return len(occupancy.workloads) if occupancy and occupancy.listed else None

    def _empty_since(self, outage: Outage) -> float | None:
        if self._workloads(outage) != 0:
            return None
        emptied = self.store.occupancy[outage.node.uid].emptied or (outage.claim and outage.claim.last_pod_event)
        return max(outage.since, emptied or 0)

    def _report_node(self, view: View, out: Report, outage: Outage, pods_known: bool) -> None:
        node, age, cause = outage.node, view.age(outage.since), not_ready_cause(outage.node)
        labels = (node.name, outage.pool, cause, outage.was_ready)
        out.set(NOT_READY_SECONDS, age, *labels)

        evidence = [f"Not Ready for {span(age)}.{HISTORY[outage.was_ready]}"]
        advice = CAUSES[cause]
        commands = [
            command("kubectl describe", f"node/{node.name}"),
            command("kubectl get pods -A -o wide", f"--field-selector=spec.nodeName={node.name}"),
        ]
        workloads = self._workloads(outage) if pods_known else None
        empty_since = self._empty_since(outage) if pods_known else None
        empty = empty_since is not None and self._named(view, empty_since)
        troubled = bool(outage.pool) and not outage.booting(view.now)
        if empty:
            out.set(EMPTY_SECONDS, view.age(empty_since), *labels)
            evidence.append(f"Empty for {span(view.age(empty_since))}: it runs no workload.")
            if troubled:
                advice += " Karpenter keeps such a node as evidence; delete it once you have looked."
                commands.append(command("kubectl delete", f"node/{node.name}"))
        elif workloads is None:
            evidence.append("Whether it is empty is unknown: its pods have not been read.")
        else:
            evidence.append(f"It holds {plural(workloads, 'workload pod')}.")
        if node.condition:
            evidence.append(excerpt(f"{node.condition.reason}: {node.condition.message}"))
        evidence += [excerpt(f"{each.type}={each.status}: {each.message}") for each in node.faults]
        out.find(
            Finding(
                kind=NOT_READY_EMPTY if empty else NOT_READY,
                severity=Severity.WARNING.after(PATIENCE, age) if troubled else Severity.INFO,
                subject_kind="Node",
                subject=node.name,
                pool=outage.pool,
                since=empty_since if empty else outage.since,
                cause=cause,
                evidence=evidence + instance_evidence(view, instance_id(node.provider_id)),
                advice=advice,
                commands=commands,
            )
        )
