"""For each alert: samples that fire it, samples that just miss, and what its description then says.

Samples are a list, or a function of how many minutes the process has seen of the trouble.
"""

from typing import NamedTuple

from tests.alerts.timeline import finding, sample

POOL = {"nodepool": "web"}
CLASS = {"nodeclass": "linux", "kind": "EC2NodeClass"}
PROVIDER = {"provider": "pod_identity"}


class Case(NamedTuple):
    labels: dict
    trouble: object
    near_miss: object
    says: str


def found(kind, severity, cause, *more, labels=POOL, near="info"):
    pool = labels.get("nodepool", "")
    trouble, miss = [finding(kind, severity, pool, cause), *more], [finding(kind, near, pool, cause), *more]
    return Case(labels, trouble, miss if near else list(more), f"Cause: {cause}.")


def above(name, value, miss, says, *more, labels=POOL):
    return Case(labels, [sample(name, value, **labels), *more], [sample(name, miss, **labels), *more], says)


def nodeclass(pools=1, seconds=900, latched=0, condition="SubnetsReady", reason="SubnetsNotFound"):
    return [
        sample("nodeclass_not_ready_seconds", seconds, **CLASS, condition=condition, reason=reason),
        sample("nodeclass_latched", latched, **CLASS),
        sample("nodeclass_nodepools", pools, **CLASS),
        sample("nodepool_info", **POOL, **CLASS),
        sample("nodepool_next_expiry_seconds", 7200, **POOL),
    ]


def probe(success, required=1):
    own = {**PROVIDER, "mode": "tokenless"}
    failure = [] if success else [sample("credential_probe_failure", **own, reason="refused")]
    return [sample("credential_probe_success", success, **own), *failure] + (
        [] if required is None else [sample("credential_probe_required", required, **PROVIDER)]
    )


def histogram(name, bounds, value, *more, **labels):
    """One observation of the value each minute."""
    buckets = {f"{bound:.1f}": value <= bound for bound in bounds} | {"+Inf": True}
    return lambda minutes: [
        *(sample(f"{name}_bucket", minutes * holds, le=le, **labels) for le, holds in buckets.items()),
        sample(f"{name}_count", minutes, **labels),
        *more,
    ]


def probes_taking(seconds):
    return histogram("credential_probe_duration_seconds", (0.5, 1, 2.5), seconds, *probe(1), **PROVIDER)


def boots_taking(seconds):
    return histogram("node_time_to_ready_seconds", (180, 300, 600), seconds, **POOL)


def drifted(count, of):
    return [
        sample("unexplained_drifted_nodeclaims", count, **POOL),
        sample("nodes", of, **POOL, state="ready"),
        sample("ami_drifted_nodeclaims", count, **POOL, from_ami="ami-old", to_ami="ami-new"),
    ]


def stale(pools):
    return [sample("nodeclass_stale_generation", **CLASS), sample("nodeclass_nodepools", pools, **CLASS)]


NODE = {"node": "web-1", **POOL, "cause": "cni"}
CASES = {
    "CredentialEndpointDown": found("credential_endpoint_down", "critical", "agent_missing", labels={}),
    "ControllerNoLeader": found("controller_no_leader", "critical", "crashing", labels={}, near=None),
    "ControllerRestarting": found("controller_restarting", "warning", "out_of_memory", labels={}, near=None),
    "ControllerCredentialsAtRisk": found("controller_no_credentials", "warning", "no_credentials", labels={}),
    "CredentialProbeFailing": Case(PROVIDER, probe(0), probe(0, required=0), "-0:8940: refused."),
    "CredentialEndpointSlow": Case(PROVIDER, probes_taking(2), probes_taking(0.9), "takes 2.35s or longer"),
    "PodIdentityAgentMissing": Case(
        POOL, [sample("nodes_without_agent", **POOL)], [sample("nodes_without_agent", nodepool="")], "pool web"
    ),
    "NodeClassLatched": Case(
        CLASS, nodeclass(latched=1), nodeclass(latched=1, pools=0), "for 15m 0s. Pool web cannot launch."
    ),
    "NodeClassNotReady": Case(
        CLASS,
        nodeclass(),
        nodeclass(seconds=299),
        "SubnetsReady: SubnetsNotFound. Pool web cannot launch. The next node expires in 2h",
    ),
    "NodeClassStale": Case(CLASS, stale(pools=1), stale(pools=0), "EC2NodeClass linux"),
    "NodePoolNotReady": found("nodepool_not_ready", "critical", "class_missing", near="warning"),
    "NodeReplacementLoop": found(
        "replacement_loop", "critical", "cni", sample("new_nodes", 3, **POOL, died_young="true"), near=None
    ),
    "NodeNotReadyAndEmpty": above(
        "nodes_not_ready_empty_max_seconds",
        600,
        599,
        "web-1: 10m 0s, cause cni.",
        sample("node_not_ready_empty_seconds", 600, **NODE),
    ),
    "NodeNotReady": above(
        "nodes_not_ready_max_seconds",
        600,
        599,
        "web-1: 10m 0s, cause cni.",
        finding("node_not_ready", "warning", "web"),
        sample("node_not_ready_seconds", 600, **NODE),
    ),
    "NodeFlapping": found("node_flapping", "warning", "pleg"),
    "NodeRepairBlocked": above(
        "nodepool_repair_blocked",
        1,
        0,
        "25% of its nodes",
        sample("nodes", 6, **POOL, state="ready"),
        sample("nodes", 2, **POOL, state="not_ready"),
    ),
    "NodeStuckTerminating": above(
        "terminating_max_seconds",
        3600,
        3599,
        "web-1: 1h 0m 0s, at drain.",
        sample("nodeclaim_terminating_seconds", 3600, nodeclaim="web-1", **POOL, stage="drain"),
    ),
    "NodeSlowToReady": Case(POOL, boots_taking(400), boots_taking(290), "about 7m 30s"),
    "NodesNeverUsed": Case(POOL, [finding("nodes_never_used", "warning", "web")], [], "pool web"),
    "LeakedInstances": above(
        "leaked_instances", 1, 0, "i-1: 1h", sample("leaked_instance_age_seconds", 3600, instance_id="i-1", **POOL)
    ),
    "RolloutFailing": found("drift_storm", "critical", "AMIDrift", near="warning"),
    "LaunchesFailing": found("launches_failing", "critical", "quota"),
    "LaunchesUnreliable": found("launches_failing", "warning", "unknown"),
    "NodeClaimStuck": found("claim_pending", "warning", "taint"),
    "PodsUnschedulable": above(
        "unschedulable_pods_oldest_seconds",
        600,
        599,
        "Pods cannot be scheduled. 3 with cause limit. The oldest",
        sample("unschedulable_pods", 3, cause="limit"),
        labels={},
    ),
    "DriftStorm": Case(POOL, drifted(4, of=7), drifted(4, of=8), "4 from ami-old to ami-new."),
    "DriftLoop": found("drift_loop", "warning", "SecurityGroupDrift", near=None),
    "DriftBlocked": found("drift_blocked", "warning", "pdb", sample("drifted_nodeclaims_oldest_seconds", 3e4, **POOL)),
    "ExporterBlind": Case({}, [sample("source_up", 0, source="ec2")], [sample("source_up", source="ec2")], ": ec2."),
}
