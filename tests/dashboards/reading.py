"""The committed dashboards, and what Grafana would do to their queries."""

import json
import re
from typing import NamedTuple

import promql_parser as promql

from tools.dashboards import FOLDERS

BOARDS = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(FOLDERS[0].glob("*.json"))}
PANELS = {
    f"{uid.rpartition('-')[2]}/{panel['title']}": panel
    for uid, board in BOARDS.items()
    for panel in board["panels"]
    if panel["type"] != "row"
}
VARIABLES = BOARDS["karpenter-health-overview"]["templating"]["list"]
ANNOTATIONS = BOARDS["karpenter-health-overview"]["annotations"]["list"]
ALL = {variable["name"]: variable["allValue"] for variable in VARIABLES if variable["type"] == "query"}
INTERVALS = {"__rate_interval": "7m", "__range": "6h"}


class Query(NamedTuple):
    name: str
    expr: str
    instant: bool = False


QUERIES = [
    *(
        Query(f"{name}/{target['refId']}", target["expr"], target["instant"])
        for name, panel in PANELS.items()
        for target in panel["targets"]
    ),
    *(Query(f"annotation/{each['name']}", each["expr"]) for each in ANNOTATIONS),
]


def expand(text, **chosen):
    """Every variable is at All, unless it is chosen."""
    values = ALL | INTERVALS | chosen
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)


def parse(text):
    """With the variables left as they are in matchers."""
    return promql.parse(expand(text, **{name: f"${name}" for name in ALL}))


def label_values(variable):
    """The selector and the label of a variable's query."""
    return re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()


def nodes(tree, type_=object):
    if isinstance(tree, type_):
        yield tree
    children = [getattr(tree, name, None) for name in ("expr", "lhs", "rhs", "vector_selector")]
    for child in [*children, *getattr(tree, "args", ())]:
        if child is not None:
            yield from nodes(child, type_)


def without_fallbacks(text):
    """What comes before the first top-level `or`."""
    tree = promql.parse(text)
    while isinstance(tree, promql.BinaryExpr) and str(tree.op) == "or":
        tree = tree.lhs
    return str(tree)


def shown(panel, value):
    """The text and colour that Grafana gives a number: by a mapping, else by the thresholds."""
    defaults = panel["fieldConfig"]["defaults"]
    if mapped := defaults["mappings"][0]["options"].get(f"{value:g}"):
        return mapped["text"], mapped["color"]
    steps = defaults["thresholds"]["steps"]
    return f"{value:g}", [step["color"] for step in steps if step["value"] is None or step["value"] <= value][-1]
