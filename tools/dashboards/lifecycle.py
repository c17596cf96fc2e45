"""Nodes from launch to termination: how fast they come up, and which are stuck, unready or leaked."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards import queries as q
from tools.dashboards.board import LIFECYCLE, amount, board
from tools.dashboards.panels import ORANGE, PER_MINUTE, Panel, counts, distribution, lines, table

NO_BOOTS = "No boots seen in this range"


def build() -> Dashboard:
    rows = {"Time to Ready": _boots(), "Launches": _launches(), "Not Ready": _unready(), "Terminations": _endings()}
    return board(LIFECYCLE, __doc__, _longest(), rows)


def _longest() -> list[Panel]:
    tiles = [
        ("Longest launch", "Age of the oldest claim that has not initialized.", "pending_nodeclaims_oldest_seconds"),
        ("Longest not Ready", "Among nodes that neither boot nor terminate.", "nodes_not_ready_max_seconds"),
        ("Longest empty", "Among nodes that are not Ready and run no workload.", "nodes_not_ready_empty_max_seconds"),
        ("Longest termination", "Among claims and nodes that are being deleted.", "terminating_max_seconds"),
    ]
    return [amount(title, description, f"max({q.series(name)})", unit="s") for title, description, name in tiles]


def _boots() -> list[Panel]:
    boots = q.per_minute("node_time_to_ready_seconds_bucket")

    def fleet(title: str, name: str, *labels: str) -> Panel:
        description = "Median time to Ready of the nodes that are there now, whenever they booted."
        options = {"value": "Median", "unit": "s", "steps": {300: ORANGE}, "empty": "No nodes", "width": 8}
        return table(title, description, q.gauge(name), "nodepool", *labels, **options)

    return [
        distribution("Time to Ready", "Boots a minute, by the time from the claim's creation to Ready.", boots),
        lines(
            "Time to Ready percentiles",
            "Of the boots that ended at each moment, estimated from the histogram's buckets.",
            {f"p{percent}": q.quantile(percent / 100, boots) for percent in (50, 90, 99)},
            unit="s",
            empty=NO_BOOTS,
            limit=300,
        ),
        fleet("Present nodes by pool", "fleet_time_to_ready_median_seconds"),
        fleet("Present nodes by AMI", "fleet_ami_time_to_ready_median_seconds", "ami"),
        fleet("Present nodes by instance type", "fleet_instance_type_time_to_ready_median_seconds", "instance_type"),
    ]


def _launches() -> list[Panel]:
    return [
        counts(
            "Launch outcomes",
            "Claims that initialized, or were deleted before they did.",
            q.by("sum", q.per_minute("nodeclaim_outcomes_total"), "outcome"),
            "outcome",
            unit=PER_MINUTE,
            width=8,
        ),
        counts(
            "Failed launches",
            "By the phase that was not passed, and why. The causes capacity and interruption are normal life.",
            q.per_minute("launch_failures_total"),
            *("nodepool", "phase", "cause"),
            unit=PER_MINUTE,
            width=8,
        ),
        lines(
            "Launch phases",
            "The 90th percentile of each finished phase: launch is EC2, register the kubelet, initialize the add-ons.",
            {"p90": q.quantile(0.9, q.per_minute("nodeclaim_phase_duration_seconds_bucket"), "phase")},
            "phase",
            unit="s",
            empty=NO_BOOTS,
            width=8,
        ),
        table(
            "Claims that have not initialized",
            "With Karpenter's reason, and the taint or resource that each waits for.",
            q.gauge("nodeclaim_pending_seconds"),
            *("nodeclaim", "nodepool", "phase", "reason", "blocker"),
            value="Age",
            unit="s",
            steps={900: ORANGE},
            width=16,
        ),
        table(
            "Instances that EC2 stopped",
            "Behind the last hour's failed launches, by EC2's state reason.",
            q.gauge("failed_launch_instances"),
            *("nodepool", "state_reason"),
            value="Instances",
            aws_source="ec2",
            width=8,
        ),
    ]


def _unready() -> list[Panel]:
    def nodes(title: str, description: str, name: str) -> Panel:
        labels = "node", "nodepool", "cause", "was_ready"
        return table(title, description, q.gauge(name), *labels, value="For", unit="s", steps={600: ORANGE})

    return [
        nodes("Nodes that are not Ready", "A node with no pool is outside Karpenter.", "node_not_ready_seconds"),
        nodes(
            "Nodes that are not Ready and empty",
            "They run no workload, and still cost money and disruption budget.",
            "node_not_ready_empty_seconds",
        ),
        _events("Ready losses", "Nodes that stop being Ready, between scrapes too.", "node_ready_losses_total"),
        _events(
            "Nodes that died young",
            "They lost Ready within 15 minutes of reaching it, for good. A run of them is a replacement loop.",
            "nodes_died_young_total",
        ),
    ]


def _endings() -> list[Panel]:
    return [
        counts(
            "Terminations",
            "Claims by why they were deleted.",
            q.by("sum", q.per_minute("nodeclaim_terminations_total"), "reason"),
            "reason",
            unit=PER_MINUTE,
        ),
        _events("Nodes never used", "Removed as unneeded without ever running a workload.", "nodes_never_used_total"),
        table(
            "Still terminating",
            "Claims, and nodes that have no claim, with the stage that each is at. An hour is a warning.",
            q.first_of(q.gauge("nodeclaim_terminating_seconds"), q.gauge("node_terminating_seconds")),
            *("nodeclaim", "node", "nodepool", "stage"),
            value="For",
            unit="s",
            steps={3600: ORANGE},
        ),
        table(
            "Leaked instances",
            "Instances that Karpenter launched and that run with no claim or Node.",
            q.gauge("leaked_instance_age_seconds"),
            *("instance_id", "nodepool"),
            value="Age",
            unit="s",
            steps={0: ORANGE},
            aws_source="ec2",
        ),
    ]


def _events(title: str, description: str, name: str) -> Panel:
    return counts(title, description, q.per_minute(name), "nodepool", unit=PER_MINUTE)
