"""Writes the reference pages from the declarations in the code."""

import inspect
from pathlib import Path

from exporter.config import FLAGS
from exporter.signals.catalog import SIGNALS
from exporter.signals.engine import all_metrics, declared
from exporter.signals.frame.findings import Kind
from exporter.signals.frame.metrics import PREFIX, Gauge, Histogram, Metric

DOCS = Path(__file__).parent.parent / "docs"
GENERATED = "<!-- Written by `make generate` from {}. -->"

METRICS = f"""# Metrics

{GENERATED.format("the declarations in exporter/signals/")}

Every name begins with `{PREFIX}`. The standard `process_*` metrics come with them.
[How to read them](signals.md) gives the definitions and the rules that all of them follow.

- **Needs:** the gauge is withheld once one of these sources has failed for five minutes.
- **Capped:** at most `--metrics.max-series` series, the highest values first. `series_omitted` counts the rest.
- **Remembered:** draws on what this process saw, so two replicas may differ. Take the maximum.
"""
FINDINGS = f"""# Findings

{GENERATED.format("the declarations in exporter/signals/")}

A finding is one thing that is wrong. `check`, the status page, `/api/v1/findings` and the gauge
`{PREFIX}findings` show the same ones. Only `critical` is meant to page.
"""
FLAG_LIST = f"""# Flags

{GENERATED.format("exporter/config.py")}

Each flag has a variable: `--web.listen-address` is `KARPENTER_HEALTH_WEB_LISTEN_ADDRESS`. The flag wins, and an
empty variable is not set. Durations are written as in Prometheus (`500ms`, `1h30m`). A switch is on when it is given
alone, and takes `=true` or `=false`. `-f` and `--web.listen-address` can be repeated.
"""


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def metric_row(metric):
    notes = []
    if isinstance(metric, Gauge):
        notes += [f"Needs {code(metric.needs)}."] if metric.needs else []
        notes += ["Capped."] * metric.capped + ["Remembered."] * metric.remembered
    elif isinstance(metric, Histogram):
        notes.append(f"Buckets: {', '.join(map(str, metric.buckets))}.")
    kind = type(metric).__name__.lower()
    return f"`{metric.short_name}`", kind, code(metric.labels), " ".join([metric.help, *notes])


def metrics_page():
    page, unlisted = METRICS, all_metrics(SIGNALS)
    for signal in SIGNALS:
        # The engine's own go with the last signal, the exporter's health.
        own = unlisted if signal is SIGNALS[-1] else [each for each in declared([signal], Metric) if each in unlisted]
        unlisted = [metric for metric in unlisted if metric not in own]
        module = inspect.getmodule(signal)
        title = (
            module.__name__.rpartition(".")[2]
            .replace("_", " ")
            .capitalize()
            .replace("Aws", "AWS")
            .replace("Amis", "AMIs")
        )
        page += f"\n## {title}\n\n{module.__doc__}\n"
        page += table(("Metric", "Type", "Labels", "Meaning"), map(metric_row, own))
    return page


def findings_page():
    rows = ((f"`{kind.name}`", kind.title, kind.when, code(kind.causes)) for kind in declared(SIGNALS, Kind))
    return FINDINGS + table(("Kind", "Title", "When", "Causes"), rows)


def flags_page():
    def row(flag):
        meaning = flag.help + (f": {code(flag.choices)}" if flag.choices else "")
        names = code(filter(None, (flag.short, f"--{flag.name}")))
        return names, ", ".join(flag.commands), code(filter(None, [flag.default])), meaning

    return FLAG_LIST + table(("Flag", "Commands", "Default", "Meaning"), map(row, FLAGS))


PAGES = {"metrics.md": metrics_page, "findings.md": findings_page, "flags.md": flags_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
