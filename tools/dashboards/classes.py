"""What every launch depends on: classes, pools, the controller and its credentials. Also the exporter's own health."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards import queries as q
from tools.dashboards.board import CLASSES, amount, board
from tools.dashboards.panels import BLUE, GREEN, ORANGE, PER_MINUTE, RED, Panel, counts, lines, table, timeline

NO_PROBES = "No probes seen in this range"
PROBE = "job", "provider", "mode"
# The probe DaemonSet cannot tell whether its probe matters, so its cluster's exporter is asked.
REQUIRED = f"{q.gauge('credential_probe_required')} == 1"
FAILING = f"{q.series('credential_probe_success')} == 0"


def build() -> Dashboard:
    rows = {
        "Classes and pools": _classes(),
        "Credentials": _credentials(),
        "Controller": _controller(),
        "Exporter": _exporter(),
    }
    return board(CLASSES, __doc__, _summary(), rows)


def _summary() -> list[Panel]:
    return [
        amount(
            "Classes latched",
            "Ready is False although every other condition is True. A restart of Karpenter does not clear it.",
            f"sum({q.gauge('nodeclass_latched')})",
            ORANGE,
        ),
        amount("Pools not Ready", "Pools that cannot launch.", f"count({q.gauge('nodepool_ready')} == 0)", ORANGE),
        amount(
            "Controllers with no agent",
            "Replicas of Karpenter that use Pod Identity on a node with no ready agent.",
            f"sum({q.gauge('controller_replicas_without_agent')})",
            RED,
        ),
        amount(
            "Nodes with no agent",
            "Ready nodes that have lacked a Pod Identity agent for five minutes, where Pod Identity is in use.",
            f"sum({q.gauge('nodes_without_agent')})",
            ORANGE,
        ),
    ]


def _conditions(title: str, description: str, owner: str) -> Panel:
    labels = owner, "condition"

    def status(code: int, name: str) -> str:
        return q.coded(code, q.series(f"{owner}_condition", f'status="{name}"'), *labels)

    return timeline(
        title,
        f"{description} A gap is a time when the exporter was blind.",
        q.first_of(status(2, "False"), status(1, "Unknown"), q.in_sight(status(0, "True"))),
        *labels,
        states={0: ("True", GREEN), 1: ("Unknown", BLUE), 2: ("False", RED)},
        empty="No conditions seen",
        height=12,
    )


def _classes() -> list[Panel]:
    return [
        table(
            "Classes that are not ready",
            "With the condition and reason at the root of it.",
            q.gauge("nodeclass_not_ready_seconds"),
            *("nodeclass", "kind", "condition", "reason"),
            value="For",
            unit="s",
            steps={300: ORANGE},
            width=16,
        ),
        table(
            "Next expiry with no replacement",
            "For pools that cannot launch, the time until they lose their next node.",
            q.gauge("nodepool_next_expiry_seconds"),
            "nodepool",
            value="In",
            unit="s",
            steps={0: RED, 86400: ORANGE},
            sort=("In", False),
            width=8,
        ),
        _conditions("Class conditions", "Every condition of every class, whichever pool is chosen.", "nodeclass"),
        _conditions(
            "Pool conditions", "NodeRegistrationHealthy is Unknown after an edit, which is normal.", "nodepool"
        ),
    ]


def _credentials() -> list[Panel]:
    # Each process makes probes of its own, so these add up over replicas.
    durations = q.own_per_minute("credential_probe_duration_seconds_bucket")
    failures = q.by("sum", q.own_per_minute("credential_probe_failures_total"), "provider", "reason")
    failing = q.by("count", q.series("credential_probe_failure"), "provider", "mode", "reason", "node", "instance")
    return [
        timeline(
            "Credential probes",
            "The worst result among each job's pods. A failure is no fault where the provider is not in use.",
            q.first_of(
                q.coded(2, q.where(FAILING, REQUIRED, "provider"), *PROBE),
                q.coded(1, FAILING, *PROBE),
                q.coded(0, q.series("credential_probe_success"), *PROBE),
            ),
            *PROBE,
            states={0: ("Answers", GREEN), 1: ("Fails, not known to be needed", BLUE), 2: ("Fails", RED)},
            empty=NO_PROBES,
            height=8,
        ),
        table(
            "Failing probes",
            "Where a provider that is in use fails now. The probe DaemonSet's rows name their node.",
            q.where(failing, REQUIRED, "provider"),
            *("provider", "mode", "reason", "node", "instance"),
            value="Probes",
        ),
        lines(
            "Probe duration",
            "Of the probes of all pods, failures included. A hang shows as the probe's timeout.",
            {f"p{percent}": q.quantile(percent / 100, durations, "provider", "mode") for percent in (50, 99)},
            *("provider", "mode"),
            unit="s",
            empty=NO_PROBES,
            limit=1,
        ),
        counts(
            "Probe failures",
            "Failed probes of all pods, whether or not the provider is in use.",
            failures,
            *("provider", "reason"),
            unit=PER_MINUTE,
        ),
    ]


def _controller() -> list[Panel]:
    leader = q.by("min", q.series("controller_has_leader"))
    return [
        timeline(
            "Leader",
            "Whether a replica of Karpenter holds the lease. Without a leader nothing is launched or removed.",
            q.first_of(
                q.labelled(f"{leader} == 0", "lease", "lease"), q.labelled(q.in_sight(leader), "lease", "lease")
            ),
            "lease",
            states={0: ("No leader", RED), 1: ("Leading", GREEN)},
            empty="No controller seen",
            width=8,
            height=8,
        ),
        counts(
            "Controller restarts",
            "Restarts of Karpenter's container. The error is in the previous container's log.",
            q.labelled(q.per_minute("controller_restarts_total"), "event", "restarts"),
            "event",
            unit=PER_MINUTE,
            width=8,
        ),
        table(
            "Controller replicas",
            "By version and credential source. With none, Karpenter has only its node's role.",
            q.gauge("controller_info"),
            *("version", "credentials"),
            value="Replicas",
            empty="No controller seen",
            width=8,
        ),
    ]


def _exporter() -> list[Panel]:
    def largest(usage: str) -> dict[str, str]:
        """Every program exports `process_*`, so only the exporter's targets are kept."""
        return {"": q.by("max", q.where(usage, q.series("build_info"), "job", "instance"), "job")}

    return [
        timeline(
            "Sources",
            "Whether the replicas can read each source. Their logs and status pages give the error.",
            q.by("max", q.series("source_up"), "source") + " + " + q.by("min", q.series("source_up"), "source"),
            "source",
            states={0: ("Down", RED), 1: ("Down on some replicas", ORANGE), 2: ("Up", GREEN)},
            height=13,
        ),
        table(
            "Series left out",
            "Objects that the tables do not name, because a gauge is over --metrics.max-series. Totals include them.",
            q.gauge("series_omitted"),
            "metric",
            value="Series",
            width=6,
            height=13,
        ),
        table(
            "Exporter pods",
            "Scraped processes, by job and version.",
            q.by("count", q.series("build_info"), "job", "version"),
            *("job", "version"),
            value="Pods",
            empty="No pods seen",
            width=6,
            height=13,
        ),
        lines(
            "Full lists",
            "Lists that the replicas read from the API server. Steady lists mean that watches keep breaking.",
            {"": q.by("sum", q.own_per_minute("source_lists_total"), "source")},
            "source",
            unit=PER_MINUTE,
        ),
        lines(
            "AWS calls",
            "Requests of all replicas, retries included.",
            {"": q.by("sum", q.own_per_minute("aws_calls_total"), "action", "result")},
            *("action", "result"),
            unit=PER_MINUTE,
            empty="No AWS calls seen",
        ),
        lines(
            "CPU",
            "The share of one core that each job's busiest pod uses.",
            largest(f"rate({q.selector('process_cpu_seconds_total')}[$__rate_interval])"),
            "job",
            unit="percentunit",
        ),
        lines(
            "Memory",
            "The resident memory of each job's largest pod.",
            largest(q.selector("process_resident_memory_bytes")),
            "job",
            unit="bytes",
        ),
    ]
