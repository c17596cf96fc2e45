"""What the dashboards share: variables, annotations, links, and the tiles that open each of them."""

import itertools
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from exporter.signals.frame.metrics import PREFIX
from tools.dashboards import queries as q
from tools.dashboards.panels import BLUE, DATASOURCE, GREEN, ORANGE, RED, Panel, tile

TAG = "karpenter-health"
OVERVIEW, LIFECYCLE, DRIFT, CLASSES = (f"{TAG}-{page}" for page in ("overview", "lifecycle", "drift", "classes"))
TITLES = {OVERVIEW: "Overview", LIFECYCLE: "Node lifecycle", DRIFT: "Drift", CLASSES: "Classes and credentials"}
HEALTH = {0: ("Healthy", GREEN), 1: ("Warning", ORANGE), 2: ("Critical", RED)}


def board(uid: str, description: str, top: Sequence[Panel], rows: Mapping[str, Sequence[Panel]]) -> model.Dashboard:
    """Panels flow from left to right, and each line of them is to fill the 24 columns."""
    siblings = dashboard.DashboardLink("Karpenter health").type(model.DashboardLinkType.DASHBOARDS).tags([TAG])
    builder = (
        dashboard.Dashboard(f"Karpenter health / {TITLES[uid]}")
        .uid(uid)
        .description(description)
        .tags([TAG])
        .readonly()
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.include_vars(True).keep_time(True))
        .variables(_variables())
        .annotations(_annotations())
    )
    ids = itertools.count(1)
    for panel in _verdict(), *top:
        builder.with_panel(panel.id(next(ids)))
    for title, panels in rows.items():
        builder.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            builder.with_panel(panel.id(next(ids)))
    built = builder.build()
    for control in *built.links, *built.annotations.list_val:
        control.placement = None  # the SDK's default would tuck them away in a menu
    return built


def opens(uid: str, panel: Panel) -> Panel:
    """A click on the tile leads to the dashboard."""
    return panel.data_links([_link(uid, "${__all_variables}")])


def pools_open(panel: Panel, *uids: str) -> Panel:
    """A click on a pool in the table leads to the dashboards, narrowed to it."""
    kept = "&".join(f"${{{name}:queryparam}}" for name in ("datasource", "cluster", "job", "instance"))
    links = [_link(uid, kept + "&var-nodepool=${__value.raw}").build() for uid in uids]
    return panel.override_by_name("Pool", [model.DynamicConfigValue(id_val="links", value=links)])


def amount(title: str, description: str, expression: str, colour: str = BLUE, unit: str = "short") -> Panel:
    """A tile that is green at zero. Above that it is blue where normal life can be the reason."""
    return tile(title, description, q.or_zero(expression), steps={0: GREEN, 1: colour}, unit=unit)


def severities(*labels: str) -> list[str]:
    """The codes of HEALTH for each group that has findings, the worst first."""
    codes = {"critical": 2, "warning": 1}
    return [q.coded(code, q.series("findings", f'severity="{name}"'), *labels) for name, code in codes.items()]


def _verdict() -> Panel:
    return tile(
        "Health",
        "The worst finding in each cluster, for the chosen pools and the cluster as a whole. Healthy needs a replica "
        "of the exporter with every source up; without one it is Unknown.",
        q.first_of(*severities(), f"{q.SIGHT} - 1", q.NO_EXPORTER),
        states=HEALTH,
        name="Karpenter {{cluster}}",
        width=8,
    )


def _link(uid: str, variables: str) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(TITLES[uid]).url(f"/d/{uid}?${{__url_time_range}}&{variables}")


def _variables() -> list[dashboard.DatasourceVariable | dashboard.QueryVariable]:
    def choice(label: str, title: str, metric: str, scope: Sequence[str], everything: str) -> dashboard.QueryVariable:
        matchers = f"{{{', '.join(scope)}}}" if scope else ""
        query = f"label_values({PREFIX}{metric}{matchers}, {label})"
        return (
            dashboard.QueryVariable(label)
            .label(title)
            .datasource(DATASOURCE)
            .query(query)
            .definition(query)
            .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
            .sort(model.VariableSort.ALPHABETICAL_ASC)
            .multi(True)
            .include_all(True)
            .all_value(everything)
            .current(model.VariableOption(selected=True, text=["All"], value=["$__all"]))
        )

    # `.*` matches an absent label too: a store with one cluster, and nodes outside Karpenter.
    return [
        dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        choice("cluster", "Cluster", "build_info", (), ".*"),
        choice("job", "Job", "build_info", q.SCOPE[:1], ".+"),
        choice("instance", "Instance", "build_info", q.SCOPE[:2], ".+"),
        choice("nodepool", "Pool", "nodes", q.SCOPE, ".*"),
    ]


def _annotations() -> list[dashboard.AnnotationQuery]:
    def mark(name: str, colour: str, expression: str, title: str) -> dashboard.AnnotationQuery:
        query = dashboard.AnnotationQuery().name(name).datasource(DATASOURCE).enable(True).icon_color(colour)
        return query.expr(expression).title_format(title).text_format("Seen in {{cluster}}")

    amis = q.per_minute("nodeclass_resolved_changes_total", 'resource="amis"')
    upgrade = f"1000 * {q.gauge('controller_upgrade_timestamp_seconds')}"
    return [
        mark("AMI changes", "purple", f"{amis} > 0", "Class {{nodeclass}} resolves to other AMIs"),
        mark("Controller restarts", RED, f"{q.per_minute('controller_restarts_total')} > 0", "Karpenter restarted"),
        mark("Upgrades", BLUE, upgrade, "Karpenter {{from_version}} to {{to_version}}").use_value_for_time(True),
    ]
