"""The kinds of panel, with their look and their reading when there is nothing to show."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from tools.dashboards.queries import ALL_IN_SIGHT, UNKNOWN, first_of, labelled, lacking

Panel = Any  # the SDK's panel builders share their methods, but no base class
States = Mapping[Any, tuple[str, str]]  # a value's text and colour

DATASOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
GREEN, BLUE, ORANGE, RED, GREY = "green", "blue", "orange", "red", "#73737d"
NOT_KNOWN = {UNKNOWN: ("Unknown", GREY)}
PER_MINUTE = "cpm"
HEADINGS = {"nodepool": "Pool", "nodeclass": "Class", "nodeclaim": "Claim", "instance_id": "Instance"}
HEADINGS |= {"ami": "AMI", "from_ami": "From AMI", "to_ami": "To AMI"}


def heading(label: str) -> str:
    return HEADINGS.get(label, label.replace("_", " ").capitalize())


def mappings(states: States) -> list[model.ValueMapping]:
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(states.items())
    }
    return [model.ValueMap(options=results)]


def _thresholds(base: str, steps: Mapping[float, str]) -> dashboard.ThresholdsConfig:
    listed = [model.Threshold(value=value, color=colour) for value, colour in {None: base, **steps}.items()]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(listed)


def _colour(mode: model.FieldColorModeId) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(mode)


def _query(expression: str, ref: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).ref_id(ref)


def _named(expression: str, labels: Sequence[str], ref: str = "A", suffix: str = "") -> prometheus.Dataquery:
    """A range query whose series are named by their labels."""
    legend = " ".join(f"{{{{{label}}}}}" for label in ("cluster", *labels))
    return _query(expression, ref).range().legend_format(f"{legend} {suffix}".rstrip())


def _pool_named(expression: str, labels: Sequence[str]) -> str:
    return labelled(expression, "nodepool", "(no pool)") if "nodepool" in labels else expression


def _panel(builder: Panel, title: str, description: str, width: int, height: int) -> Panel:
    return builder.title(title).description(description).datasource(DATASOURCE).span(width).height(height)


def tile(
    title: str,
    description: str,
    expression: str,
    *,
    states: States | None = None,
    steps: Mapping[float, str] | None = None,
    unit: str = "short",
    name: str = "",
    width: int = 4,
) -> Panel:
    """The present value. Grafana paints a missing value in the base colour, which is therefore grey."""
    return (
        _panel(stat.Panel(), title, description, width, 4)
        .with_target(_query(expression).instant().legend_format(name or title))
        .unit(unit)
        .no_value("Unknown")
        .mappings(mappings({**NOT_KNOWN, **(states or {})}))
        .thresholds(_thresholds(GREY, steps or {}))
        .color_scheme(_colour(model.FieldColorModeId.THRESHOLDS))
        .color_mode(style.BigValueColorMode.BACKGROUND if states else style.BigValueColorMode.VALUE)
        .graph_mode(style.BigValueGraphMode.NONE)
        .text_mode(style.BigValueTextMode.VALUE_AND_NAME if name else style.BigValueTextMode.VALUE)
        .orientation(style.VizOrientation.AUTO)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]).values(False))
    )


def _graph(title: str, description: str, unit: str, width: int, empty: str, limit: float | None) -> Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    panel = (
        _panel(timeseries.Panel(), title, description, width, 8)
        .unit(unit)
        .min(0)
        .no_value(empty)
        .color_scheme(_colour(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    )
    if limit is not None:
        line = common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_thresholds("transparent", {limit: ORANGE})).thresholds_style(line)
    return panel


def counts(title: str, description: str, expression: str, *labels: str, unit: str = "short", width: int = 12) -> Panel:
    """Stacked amounts, without the many that are zero. A line called None runs where all are known to be."""
    found = _pool_named(f"{expression} > 0", labels)
    query = first_of(found, f"on () {labelled(ALL_IN_SIGHT, labels[0], 'None')}")
    as_line = {"custom.drawStyle": "line", "color": {"mode": "fixed", "fixedColor": GREEN}}
    return (
        _graph(title, description, unit, width, "Unknown", None)
        .with_target(_named(query, labels))
        .draw_style(style.GraphDrawStyle.BARS)
        .fill_opacity(70)
        .show_points(style.VisibilityMode.NEVER)
        .axis_soft_max(1)
        .stacking(common.StackingConfig().mode(style.StackingMode.NORMAL).group("A"))
        .override_by_regexp(r"/^\s*None\s*$/", _properties(as_line))
    )


def lines(
    title: str,
    description: str,
    expressions: Mapping[str, str],
    *labels: str,
    unit: str,
    empty: str = "Unknown",
    limit: float | None = None,
    width: int = 12,
) -> Panel:
    """Measurements. `expressions` are keyed by what ends their legend; `limit` is drawn as a dashed line."""
    panel = _graph(title, description, unit, width, empty, limit).show_points(style.VisibilityMode.AUTO)
    for index, (suffix, expression) in enumerate(expressions.items()):
        panel.with_target(_named(_pool_named(expression, labels), labels, chr(ord("A") + index), suffix))
    return panel


def distribution(title: str, description: str, buckets: str, *, width: int = 12) -> Panel:
    """A heatmap of a histogram in seconds. Grafana takes the cumulative buckets apart."""
    query = _query(f"sum by (le) ({buckets})").range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}")
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").fill(BLUE).steps(32)
    return (
        _panel(heatmap.Panel(), title, description, width, 8)
        .with_target(query)
        .max_data_points(120)
        .unit(PER_MINUTE)
        .no_value("Unknown")
        .calculate(False)
        .color(colours.exponent(0.5))
        .cell_values(heatmap.CellValues().unit(PER_MINUTE))
        .filter_values(heatmap.FilterValueRange().le(1e-9))
        .rows_frame(heatmap.RowsHeatmapOptions().layout(style.HeatmapCellLayout.LE))
        .y_axis(heatmap.YAxisConfig().unit("s").axis_placement(style.AxisPlacement.LEFT))
        .tooltip(heatmap.HeatmapTooltip().mode(style.TooltipDisplayMode.SINGLE))
        .show_legend()
    )


def timeline(
    title: str,
    description: str,
    expression: str,
    *labels: str,
    states: States,
    empty: str = "Unknown",
    width: int = 12,
    height: int = 9,
) -> Panel:
    """States over time. Colouring by thresholds would replace the states' names with ranges."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    return (
        _panel(statetimeline.Panel(), title, description, width, height)
        .with_target(_named(expression, labels))
        .no_value(empty)
        .mappings(mappings(states))
        .color_scheme(_colour(model.FieldColorModeId.FIXED).fixed_color(GREY))
        .show_value(style.VisibilityMode.AUTO)
        .merge_values(True)
        .fill_opacity(80)
        .per_page(height + 2)
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.SINGLE).sort(style.SortOrder.NONE))
    )


def table(
    title: str,
    description: str,
    expression: str,
    *labels: str,
    value: str,
    unit: str = "short",
    steps: Mapping[float, str] | None = None,
    empty: str = "None",
    aws_source: str = "",
    sort: tuple[str, bool] | None = None,
    width: int = 12,
    height: int = 8,
) -> Panel:
    """The present series, a row each. A last row says Unknown while a cluster is out of sight.

    `sort` is a heading and whether it descends; by default the highest value is first.
    """
    blank = f"vector({UNKNOWN})"
    rows = [expression, labelled(f"{blank} unless {ALL_IN_SIGHT}", labels[0], "Unknown")]
    if aws_source:
        rows.append(f"on () {labelled(lacking(aws_source), labels[0], 'AWS is off')}")
    rows.append(f"on () {labelled(blank, labels[0], empty)}")
    columns = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate((*labels, "Value"))},
        "renameByName": {**{label: heading(label) for label in labels}, "Value": value},
    }
    column, descending = sort or (value, True)
    numbers = {"unit": unit, "mappings": mappings({UNKNOWN: ("-", "text")}), "custom.cellOptions": _COLOURED}
    numbers["thresholds"] = _thresholds("text", steps or {}).build()
    words = {"None": GREEN, "Unknown": GREY, "AWS is off": GREY, "critical": RED, "warning": ORANGE}
    names = {"mappings": mappings({word: (word, colour) for word, colour in words.items()})}
    return (
        _panel(tables.Panel(), title, description, width, height)
        .with_target(_query(first_of(*rows)).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=columns))
        .unit("string")  # or a name such as 007 would be shown as a number
        .thresholds(_thresholds("text", {}))
        .color_scheme(_colour(model.FieldColorModeId.THRESHOLDS))
        .cell_height(style.TableCellHeight.SM)
        .min_width(90)
        .filterable(True)
        .sort_by([common.TableSortByFieldState().display_name(column).desc(descending)])
        .override_by_name(value, _properties(numbers))
        .override_by_name(heading(labels[0]), _properties({**names, "custom.cellOptions": _COLOURED}))
    )


_COLOURED = style.TableColorTextCellOptions()


def _properties(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=name, value=value) for name, value in values.items()]
