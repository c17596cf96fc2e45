"""Why nodes are being replaced, whether anyone asked for it, and what holds it up."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards import queries as q
from tools.dashboards.board import DRIFT, amount, board
from tools.dashboards.panels import ORANGE, PER_MINUTE, Panel, counts, distribution, table


def build() -> Dashboard:
    rows = {"Drift": _drift(), "What changed": _changes(), "What holds it up": _blockers()}
    return board(DRIFT, __doc__, _summary(), rows)


def _summary() -> list[Panel]:
    held = q.gauge("drift_blocked_nodeclaims", 'blocker!="rollout"')
    return [
        amount("Drifted", "Drifted claims that have yet to be deleted.", f"sum({q.gauge('drifted_nodeclaims')})"),
        amount(
            "With no edit",
            "Claims that drifted in the last hour with no known edit to their pool or class.",
            f"sum({q.gauge('unexplained_drifted_nodeclaims')})",
        ),
        amount("Held up", "Drifted claims that wait for something other than their turn.", f"sum({held})"),
        amount(
            "Oldest drift",
            "How long the longest-drifted claim has been so.",
            f"max({q.series('drifted_nodeclaims_oldest_seconds')})",
            unit="s",
        ),
    ]


def _drift() -> list[Panel]:
    return [
        counts(
            "Drifted claims",
            "The backlog, by Karpenter's reason. It shrinks as nodes are replaced.",
            q.gauge("drifted_nodeclaims"),
            *("nodepool", "reason"),
            width=8,
        ),
        counts(
            "Drift events",
            "Claims that became drifted, or whose reason changed.",
            q.per_minute("drift_events_total"),
            *("nodepool", "reason"),
            unit=PER_MINUTE,
            width=8,
        ),
        distribution(
            "Node age at drift",
            "Drifts a minute, by the claim's age. Ages of minutes mean that the replacements drift too.",
            q.per_minute("node_age_at_drift_seconds_bucket"),
            width=8,
        ),
    ]


def _changes() -> list[Panel]:
    return [
        table(
            "AMI drift",
            "The AMI that drifted claims run, and the one that Karpenter would give them now.",
            q.gauge("ami_drifted_nodeclaims"),
            *("nodepool", "from_ami", "to_ami"),
            value="Claims",
        ),
        table(
            "Other differences",
            "What differs on drifted claims: a requirement's key, an edited field, a subnet or a security group.",
            q.gauge("drift_difference_nodeclaims"),
            *("nodepool", "reason", "difference"),
            value="Claims",
        ),
        counts(
            "Edits to classes",
            "Changes to a class's spec, which someone or something in the cluster made.",
            q.by("sum", q.per_minute("nodeclass_spec_edits_total"), "nodeclass"),
            "nodeclass",
            unit=PER_MINUTE,
        ),
        counts(
            "Changes under classes",
            "Changes to what a class's selectors resolve to. With no edit beside it, the change came from AWS.",
            q.by("sum", q.per_minute("nodeclass_resolved_changes_total"), "nodeclass", "resource"),
            *("nodeclass", "resource"),
            unit=PER_MINUTE,
        ),
        table(
            "Classes that follow the latest AMI",
            "Each AMI release drifts every node of these classes. Pinning the AMI stops that.",
            q.where(
                q.gauge("nodeclass_nodepools"), f"{q.gauge('nodeclass_follows_latest_ami')} == 1", "nodeclass", "kind"
            ),
            *("nodeclass", "kind"),
            value="Pools",
        ),
        table(
            "AMIs in use",
            "The age of each AMI that a node runs.",
            q.gauge("ami_age_seconds"),
            "ami",
            value="Age",
            unit="s",
            empty="No AMIs seen",
            aws_source="ec2_images",
        ),
    ]


def _blockers() -> list[Panel]:
    return [
        counts(
            "Drifted claims by blocker",
            "What keeps each drifted claim from being replaced. Those under rollout only wait for their turn.",
            q.by("sum", q.gauge("drift_blocked_nodeclaims"), "blocker"),
            "blocker",
            width=8,
        ),
        table(
            "Longest held",
            "How long the longest-drifted claim behind each blocker has been drifted.",
            f"{q.gauge('drift_blocked_oldest_seconds')} > 0",
            *("nodepool", "blocker"),
            value="For",
            unit="s",
            steps={6 * 3600: ORANGE},
            width=8,
        ),
        table(
            "Drift budgets",
            "Nodes that each pool lets drift disrupt at once. Unready and terminating nodes use this up.",
            q.gauge("nodepool_drift_budget_nodes"),
            "nodepool",
            value="Nodes",
            empty="No budgets",
            sort=("Nodes", False),
            width=8,
        ),
    ]
