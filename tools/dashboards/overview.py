"""Is Karpenter healthy, and if not, where?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards import queries as q
from tools.dashboards.board import (
    CLASSES,
    DRIFT,
    HEALTH,
    LIFECYCLE,
    OVERVIEW,
    amount,
    board,
    opens,
    pools_open,
    severities,
)
from tools.dashboards.panels import (
    BLUE,
    GREEN,
    GREY,
    NOT_KNOWN,
    ORANGE,
    RED,
    Panel,
    counts,
    lines,
    table,
    tile,
    timeline,
)

ABOVE_INFORMATION = q.gauge("findings", 'severity!="info"')


def build() -> Dashboard:
    top = [*_summary(), _findings(), _pools(), *_fleet()]
    return board(OVERVIEW, __doc__, top, {"Over time": _history(), "Demand": _demand()})


def _total(name: str, *matchers: str) -> str:
    return f"sum({q.gauge(name, *matchers)})"


def _summary() -> list[Panel]:
    leader = f"min({q.series('controller_has_leader')})"
    controller = tile(
        "Controller",
        "Whether Karpenter holds its leader lease. Not visible where it runs outside the cluster, as on Auto Mode.",
        q.first_of(f"{leader} == 0", f"({leader} and {q.ALL_IN_SIGHT})", f"{q.ALL_IN_SIGHT} + 2", q.NO_EXPORTER),
        states={0: ("No leader", RED), 1: ("Leading", GREEN), 2: ("Not visible", BLUE)},
    )
    exporter = tile(
        "Exporter",
        "Seeing while each cluster has a replica with every source up. Blind if a source is down on all of a "
        "cluster's replicas, or they have gone silent. Absent if none has been scraped in this time range.",
        q.first_of(f"min{q.SIGHT}", q.NO_EXPORTER),
        states={q.UNKNOWN: ("Absent", GREY), 0: ("Blind", ORANGE), 1: ("Seeing", GREEN)},
    )
    critical, warnings = (_total("findings", f'severity="{name}"') for name in ("critical", "warning"))
    return [
        amount("Critical", "Findings where capacity cannot be added or is being lost.", critical, RED),
        amount("Warnings", "Findings that need attention, but no page.", warnings, ORANGE),
        opens(CLASSES, controller),
        opens(CLASSES, exporter),
    ]


def _findings() -> Panel:
    panel = table(
        "What is wrong",
        "Warnings and critical findings. Those that belong to no single pool show whichever "
        "pool is chosen. The exporter's status page has the evidence and the next step for each.",
        ABOVE_INFORMATION,
        *("severity", "kind", "nodepool", "cause"),
        value="Findings",
        sort=("Severity", False),
        height=10,
    )
    return pools_open(panel, LIFECYCLE, DRIFT)


def _pools() -> Panel:
    not_ready = q.coded(3, f"{q.series('nodepool_ready')} == 0", "nodepool")
    quiet = f"{q.by('group', q.series('nodes'), 'nodepool')} * on (cluster) group_left () ({q.SIGHT} - 1)"
    critical, warning = (q.labelled(each, "nodepool", "(no pool)") for each in severities("nodepool"))
    return timeline(
        "Health by pool",
        "Each pool's worst finding, or that it is not Ready, as under a broken class. (no pool) stands for shared "
        "classes, the controller, waiting pods and nodes outside Karpenter.",
        q.first_of(critical, not_ready, warning, q.labelled(quiet, "nodepool", "(no pool)")),
        "nodepool",
        states={**HEALTH, 3: ("Not Ready", "dark-red"), **NOT_KNOWN},
        height=10,
    )


def _fleet() -> list[Panel]:
    unready_classes = f"count({q.gauge('nodeclass_ready')} == 0)"
    tiles = [
        (
            LIFECYCLE,
            "Nodes not Ready",
            "Not counting those that boot or terminate.",
            _total("nodes", 'state="not_ready"'),
        ),
        (LIFECYCLE, "Claims launching", "Claims that have yet to initialize.", _total("pending_nodeclaims")),
        (LIFECYCLE, "Nodes terminating", "Nodes that are being deleted.", _total("nodes", 'state="terminating"')),
        (DRIFT, "Claims drifted", "Drifted claims that have yet to be deleted.", _total("drifted_nodeclaims")),
        (CLASSES, "Classes not ready", "In the whole cluster, whether or not a pool uses them.", unready_classes),
    ]
    waiting = amount("Pods waiting", "Pods in the whole cluster that cannot be placed.", _total("unschedulable_pods"))
    return [*(opens(uid, amount(*rest)) for uid, *rest in tiles), waiting]


def _history() -> list[Panel]:
    return [
        counts(
            "Findings",
            "Warnings and critical findings, by kind. The first to appear is often the cause of the others.",
            q.by("sum", ABOVE_INFORMATION, "kind"),
            "kind",
        ),
        table(
            "For information",
            "Findings that are part of normal life, or too young to be trouble.",
            q.by("sum", q.gauge("findings", 'severity="info"'), "kind", "nodepool", "cause"),
            *("kind", "nodepool", "cause"),
            value="Findings",
        ),
        counts("Nodes by pool", "Nodes in any state.", q.by("sum", q.gauge("nodes"), "nodepool"), "nodepool"),
        counts(
            "Nodes by state",
            "A node is booting until it first is Ready, for ten minutes at most.",
            q.by("sum", q.gauge("nodes"), "state"),
            "state",
        ),
    ]


def _demand() -> list[Panel]:
    return [
        counts(
            "Waiting pods",
            "Pods that the scheduler cannot place, by the cause in Karpenter's Events.",
            q.gauge("unschedulable_pods"),
            "cause",
            width=8,
        ),
        lines(
            "Longest wait",
            "How long the oldest unschedulable pod has waited. Ten minutes is a warning.",
            {"": q.gauge("unschedulable_pods_oldest_seconds")},
            "cause",
            unit="s",
            limit=600,
            width=8,
        ),
        lines(
            "Use of pool limits",
            "Usage as a share of each limit. A pool stops launching when one more node would not fit.",
            {"": q.gauge("nodepool_limit_usage_ratio")},
            *("nodepool", "resource"),
            unit="percentunit",
            empty="No limits seen",
            limit=1,
            width=8,
        ),
    ]
