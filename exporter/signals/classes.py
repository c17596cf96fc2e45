"""The state of every NodeClass, of any provider."""

import re

from exporter.model.health import Source
from exporter.model.records import NodeClass, find
from exporter.signals.frame.findings import Finding, Kind, Severity, command, excerpt, some, span
from exporter.signals.frame.metrics import Gauge, word
from exporter.signals.frame.report import Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning import conditions
from exporter.signals.reasoning.expiry import expiry_evidence

# An edit or an upgrade leaves a class Unknown for a moment.
RECONCILE_PATIENCE = 300
# The leaf condition's cause, and what to do about it.
LEAVES = {
    "AMIsReady": (
        "amis",
        "No AMI matches amiSelectorTerms. Check the alias, id or tags, and who owns the AMI.",
    ),
    "SubnetsReady": ("subnets", "No subnet matches subnetSelectorTerms. Check the subnets' tags."),
    "SecurityGroupsReady": (
        "security_groups",
        "No group matches securityGroupSelectorTerms. Check their tags.",
    ),
    "InstanceProfileReady": (
        "instance_profile",
        "Check the node role, and the controller's IAM permissions on it.",
    ),
    "ValidationSucceeded": (
        "validation",
        "Karpenter's dry run was refused: check its IAM policy and any SCP. It caches the verdict for up to "
        "30 minutes; changing an annotation on the class makes it try again and drifts nothing.",
    ),
}
OTHER_ADVICE = {
    "unreconciled": "Karpenter has not processed this class. Check that the controller runs and has a leader.",
    "terminating": "The class is being deleted and waits for its nodes. Point the pools at another class.",
    "unknown": "Read the class's conditions and the controller's log.",
}
LATCH_FIXES = ((1, 3, 5), (1, 4, 1), (1, 5, 5), (1, 6, 4), (1, 7, 0))
SAFE_EDIT = (
    "edit a field outside the drift hash, as the patch below does by repeating a subnet term. A restart does not "
    "help, and editing tags or user data replaces every node."
)
REPEAT_SUBNET_TERM = '[{"op":"copy","from":"/spec/subnetSelectorTerms/0","path":"/spec/subnetSelectorTerms/-"}]'

OWNER = ("nodeclass", "kind")
NEEDS = (Source.CLASSES,)

CONDITION = Gauge(
    "nodeclass_condition",
    "1 for the current status of each condition of a class, of any type.",
    (*OWNER, "condition", "status", "reason"),
    needs=NEEDS,
)
CONDITION_SECONDS = Gauge(
    "nodeclass_condition_seconds",
    "How long each condition has had its status.",
    (*OWNER, "condition", "status"),
    needs=NEEDS,
)
READY = Gauge(
    "nodeclass_ready",
    "1 if the class is Ready, or of a release whose classes have no conditions. No status yet is 0.",
    OWNER,
    needs=NEEDS,
)
LATCHED = Gauge("nodeclass_latched", "1 if Ready is False while every other condition is True.", OWNER, needs=NEEDS)
TERMINATING = Gauge("nodeclass_terminating", "1 if the class is being deleted.", OWNER, needs=NEEDS)
UNRECONCILED = Gauge("nodeclass_unreconciled", "1 if Karpenter has yet to write any condition.", OWNER, needs=NEEDS)
STALE = Gauge("nodeclass_stale_generation", "1 if Ready describes an earlier version of the spec.", OWNER, needs=NEEDS)
POOLS = Gauge("nodeclass_nodepools", "Pools that use the class.", OWNER, needs=(Source.CLASSES, Source.POOLS))
NOT_READY_SECONDS = Gauge(
    "nodeclass_not_ready_seconds",
    "How long a class has not been ready, with the leaf condition and reason behind that.",
    (*OWNER, "condition", "reason"),
    needs=NEEDS,
)
CLASS_LATCHED = Kind(
    "nodeclass_latched",
    "Class is latched at not Ready",
    when="Critical after the grace period. Information if no pool uses the class.",
    causes=("cluster_cidr", "unknown"),
    needs=NEEDS,
)
CLASS_NOT_READY = Kind(
    "nodeclass_not_ready",
    "Class is not ready",
    when="Critical after the grace period at Ready=False, or five minutes at Unknown, without status or being "
    "deleted. Information if no pool uses the class.",
    causes=(*(cause for cause, _ in LEAVES.values()), *OTHER_ADVICE),
    needs=NEEDS,
)
CLASS_STALE = Kind(
    "nodeclass_stale",
    "An edit to a class has not been processed",
    when="A warning five minutes after the edit. Information before that, or if no pool uses the class.",
    needs=NEEDS,
)


class Classes(Signal):
    def report(self, view: View, out: Report) -> None:
        for nodeclass in self.store.classes:
            owner, pools = (nodeclass.name, nodeclass.kind), view.pools_using(nodeclass.ref)
            conditions.report_conditions(out, nodeclass, CONDITION, CONDITION_SECONDS, *owner)
            out.set(READY, conditions.ready(nodeclass), *owner)
            out.set(LATCHED, conditions.latched(nodeclass), *owner)
            out.set(TERMINATING, nodeclass.deleted is not None, *owner)
            out.set(UNRECONCILED, conditions.unreconciled(nodeclass), *owner)
            out.set(STALE, conditions.stale(nodeclass), *owner)
            out.set(POOLS, len(pools), *owner)
            if not conditions.ready(nodeclass):
                leaf, age = conditions.leaf(nodeclass), view.age(conditions.not_ready_since(nodeclass))
                out.set(
                    NOT_READY_SECONDS,
                    age,
                    *owner,
                    *((word(leaf.type), word(leaf.reason)) if leaf else ("", "")),
                )
            if finding := self._judge(view, nodeclass):
                out.find(_with_impact(view, finding, pools))

    def _judge(self, view: View, nodeclass: NodeClass) -> Finding | None:
        since: float | None = conditions.not_ready_since(nodeclass)
        leaf, ready = conditions.leaf(nodeclass), find(nodeclass.conditions, "Ready")
        # With its group, as Auto Mode's kind is just NodeClass.
        target = f"{nodeclass.kind.lower()}.{nodeclass.group}/{nodeclass.name}"
        commands = [command("kubectl describe", target)]
        kind, severity, patience = CLASS_NOT_READY, Severity.CRITICAL, float(RECONCILE_PATIENCE)
        if nodeclass.deleted is not None:
            since, cause, advice = nodeclass.deleted, "terminating", OTHER_ADVICE["terminating"]
            evidence = [f"Being deleted for {span(view.age(since))}."]
        elif leaf and conditions.latched(nodeclass):
            kind, patience = CLASS_LATCHED, self.rules.grace
            cause = "cluster_cidr" if "cidr" in leaf.message.lower() else "unknown"
            evidence = [f"Ready=False for {span(view.age(since))}, while every other condition is True."]
            evidence += [excerpt(f"{leaf.reason}: {leaf.message}"), _eks_evidence(view)]
            advice = OTHER_ADVICE["unknown"]
            if nodeclass.kind == "EC2NodeClass":
                advice = _way_out(view)
                commands.append(command("kubectl patch", target, "--type=json", "--patch", REPEAT_SUBNET_TERM))
        elif not conditions.ready(nodeclass):
            if ready and ready.status == "False":
                patience = self.rules.grace
            fallback = "unknown" if leaf else "unreconciled"
            cause, advice = LEAVES.get(leaf.type if leaf else "", (fallback, OTHER_ADVICE[fallback]))
            evidence = [f"Not ready for {span(view.age(since))}."]
            evidence.append(conditions.describe(leaf) if leaf else "It has no Ready condition.")
        elif conditions.stale(nodeclass):
            kind, severity, cause, advice = (
                CLASS_STALE,
                Severity.WARNING,
                "unknown",
                OTHER_ADVICE["unreconciled"],
            )
            since = nodeclass.edits[-1].at if nodeclass.edits else None
            evidence = [f"The spec is at generation {nodeclass.generation}, and Ready describes an earlier one."]
        else:
            return None
        return Finding(
            kind=kind,
            severity=severity.after(patience, view.age(since)),
            subject_kind=nodeclass.kind,
            subject=nodeclass.name,
            since=since,
            cause=cause,
            evidence=evidence,
            advice=advice,
            commands=commands,
        )


def _with_impact(view: View, finding: Finding, pools: list[str]) -> Finding:
    if pools:
        finding.pool = pools[0] if len(pools) == 1 else ""
        verb = "use it" if finding.kind is CLASS_STALE else "cannot launch"
        finding.evidence.append(f"Pools that {verb}: {some(pools, most=20)}.")
        finding.evidence += [] if finding.kind is CLASS_STALE else expiry_evidence(view, pools)
    elif view.knows(Source.POOLS):
        finding.severity = Severity.INFO
        finding.evidence.append("No pool uses it.")
    else:
        finding.severity = max(finding.severity, Severity.WARNING, key=lambda severity: severity.rank)
        finding.evidence.append("Which pools use it is unknown.")
    return finding


def _eks_evidence(view: View) -> str:
    call = view.store.aws.cluster_call
    if call is None or not call.conclusive:
        why = f"our own call failed ({call.error})" if call else "AWS has not been asked"
        return f"Whether EKS answers again is unknown: {why}."
    if call.error:
        return f"EKS DescribeCluster still fails, so the outage goes on: {excerpt(call.error)}"
    return f"EKS DescribeCluster answers again (in {call.duration:.2f} s), so the class will not recover by itself."


def _way_out(view: View) -> str:
    version = view.controllers[0].version if view.controllers else ""
    release = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    if release >= LATCH_FIXES[-1] or any(release[:2] == fix[:2] and release >= fix for fix in LATCH_FIXES):
        return (
            f"Karpenter {version} has the fix for the known cause, so read its log too. To free the class, {SAFE_EDIT}"
        )
    fixes = ", ".join(".".join(map(str, fix)) for fix in LATCH_FIXES)
    return f"Upgrade to Karpenter {fixes} or later; or, from 1.1, {SAFE_EDIT}"
