"""Claims and nodes that were deleted and are still there, and the stage that they are at."""

from exporter.model.health import Source
from exporter.model.records import Claim, Node, Record, find
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, span
from exporter.signals.frame.metrics import Gauge
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View

PATIENCE = 3600
STAGES = {
    "drain": "Pods cannot be evicted: look for `karpenter.sh/do-not-disrupt` and for a PDB that allows nothing.",
    "volume_detachment": "A volume does not detach. Look at its VolumeAttachment and at the CSI controller.",
    "instance_termination": "EC2 was asked to terminate the instance and has not finished.",
    "unknown": "Karpenter reports no stage. Look at the pods left on the node, and at the controller's log.",
}
STAGE_EVENTS = {"FailedDraining": "drain", "AwaitingVolumeDetachment": "volume_detachment"}

LONGEST = Gauge(
    "terminating_max_seconds",
    "The longest that a claim or node of the pool has been terminating, or 0.",
    ("nodepool",),
    needs=(Source.NODES, Source.CLAIMS),
)
CLAIM_SECONDS = Gauge(
    "nodeclaim_terminating_seconds",
    "How long a claim has been terminating, and at which stage it is.",
    ("nodeclaim", "nodepool", "stage"),
    needs=(Source.CLAIMS,),
    capped=True,
)
NODE_SECONDS = Gauge(
    "node_terminating_seconds",
    "How long a node that has no claim has been terminating.",
    ("node", "nodepool", "stage"),
    needs=(Source.NODES, Source.CLAIMS),
    capped=True,
)
TERMINATING = Kind(
    "terminating",
    "Termination has not finished",
    when="A warning after an hour. Information before that, and outside Karpenter.",
    causes=tuple(STAGES),
)


class Terminating(Signal):
    def report(self, view: View, out: Report) -> None:
        for pool in view.node_groups:
            out.set(LONGEST, 0, pool)
            for claim in view.claims.get(pool, ()):
                if claim.deleted is not None:
                    self._report_one(view, out, pool, claim, self.store.node_of(claim))
            for node, its_claim in view.nodes.get(pool, ()):
                if node.deleted is not None and (its_claim is None or its_claim.deleted is None):
                    self._report_one(view, out, pool, its_claim, node)

    def _report_one(self, view: View, out: Report, pool: str, claim: Claim | None, node: Node | None) -> None:
        records: list[Record] = [record for record in (claim, node) if record]
        subject, since = records[0], min(record.deleted for record in records if record.deleted is not None)
        age = view.age(since)
        out.raise_to(LONGEST, age, pool)
        if age < self.rules.grace or not view.knows(Source.CLAIMS if claim else Source.NODES):
            return
        stage, said = self._stage(claim, node)
        out.set(CLAIM_SECONDS if claim else NODE_SECONDS, age, subject.name, pool, stage)
        kind = claim.kind if claim else "Node"
        evidence = [f"Terminating for {span(age)}, at stage {stage}.", *map(excerpt, said)]
        commands = [command("kubectl describe", f"{kind.lower()}/{subject.name}")]
        if claim and claim.force_deleted_at and claim.force_deleted_at > view.now:
            evidence.append(f"Its grace period ends in {span(claim.force_deleted_at - view.now)}.")
        if stage == "volume_detachment":
            commands.append("kubectl get volumeattachments")
        elif node:
            commands.append(command("kubectl get pods -A -o wide", f"--field-selector=spec.nodeName={node.name}"))
        out.find(
            Finding(
                kind=TERMINATING,
                severity=Severity.WARNING.after(PATIENCE, age) if pool or claim else Severity.INFO,
                subject_kind=kind,
                subject=subject.name,
                pool=pool,
                since=since,
                cause=stage,
                evidence=evidence,
                advice=STAGES[stage],
                commands=commands,
            )
        )

    def _stage(self, claim: Claim | None, node: Node | None) -> tuple[str, list[str]]:
        """From the claim's conditions; before 1.6 only the Node's Events say."""
        conditions = claim.conditions if claim else ()
        drained, detached = find(conditions, "Drained"), find(conditions, "VolumesDetached")
        terminating = find(conditions, "InstanceTerminating")
        events = self.store.events_on("Node", node, *STAGE_EVENTS)
        if terminating and terminating.true:
            stage = "instance_termination"
        elif drained and not drained.true:
            stage = "drain"
        elif detached and detached.status == "Unknown":
            stage = "volume_detachment"
        else:
            stage = STAGE_EVENTS[events[0].reason] if events and not drained else "unknown"
        return stage, [event.message for event in events if STAGE_EVENTS[event.reason] == stage][:1]
