"""PromQL that is right with several replicas and clusters, and that tells "none" from "unknown".

The cluster label is always written first, as `cluster=~` or `(cluster`, so that text replacement can rename it.
A query's fallbacks follow it after a top-level `or`.
"""

from exporter.signals.catalog import SIGNALS
from exporter.signals.engine import all_metrics
from exporter.signals.frame.metrics import PREFIX

LABELS = {metric.short_name: metric.labels for metric in all_metrics(SIGNALS)}
SCOPE = 'cluster=~"$cluster"', 'job=~"$job"', 'instance=~"$instance"'
UNKNOWN = -1  # no metric that is shown goes below zero


def labels_of(name: str) -> tuple[str, ...]:
    return (*LABELS[name.removesuffix("_bucket")], "le") if name.endswith("_bucket") else LABELS[name]


def selector(name: str, *matchers: str) -> str:
    return f"{name}{{{', '.join((*SCOPE, *matchers))}}}"


def series(name: str, *matchers: str) -> str:
    """A metric of the exporter, narrowed by the variables."""
    if name == "findings":  # the empty alternative keeps those that belong to no single pool
        matchers = 'nodepool=~"$nodepool|"', *matchers
    elif "nodepool" in labels_of(name):
        matchers = 'nodepool=~"$nodepool"', *matchers
    return selector(PREFIX + name, *matchers)


def by(operator: str, expression: str, *labels: str) -> str:
    return f"{operator} by ({', '.join(('cluster', *labels))}) ({expression})"


def where(expression: str, condition: str, *labels: str) -> str:
    return f"({expression} and on ({', '.join(('cluster', *labels))}) {condition})"


def gauge(name: str, *matchers: str) -> str:
    """Each series once, however many replicas export it."""
    return by("max", series(name, *matchers), *labels_of(name))


def per_minute(name: str, *matchers: str) -> str:
    """The rate of events that every replica counts, taken once."""
    return by("max", own_per_minute(name, *matchers), *labels_of(name))


def own_per_minute(name: str, *matchers: str) -> str:
    """The rate of each process's own work, which does add up over replicas."""
    return f"60 * rate({series(name, *matchers)}[$__rate_interval])"


def quantile(share: float, buckets: str, *labels: str) -> str:
    """The comparison drops the NaN of a window without observations."""
    return f"histogram_quantile({share}, {by('sum', buckets, *labels, 'le')}) >= 0"


def labelled(expression: str, label: str, text: str) -> str:
    """Give the label this text wherever it is absent."""
    return f'label_replace({expression}, "{label}", "{text}", "{label}", "")'


def coded(code: int, expression: str, *labels: str) -> str:
    """A state's number, for each group in which the expression has a series."""
    return f"{code} * {by('group', expression, *labels)}"


def first_of(*alternatives: str) -> str:
    return "\nor ".join(alternatives)


_SOME_REPLICA_SEES = by("max", by("min", series("source_up"), "job", "instance"))
_ONCE_THERE = f"""last_over_time({series("source_up", 'source="nodes"')}[$__range])"""
# By cluster: 1 while a replica has every source up, 0 if none has, or if the exporter has gone silent.
SIGHT = f"({_SOME_REPLICA_SEES} or {coded(0, _ONCE_THERE)})"
# 0 while every chosen cluster is in sight, and absent otherwise.
ALL_IN_SIGHT = f"(min{SIGHT} - 1 == 0)"
NO_EXPORTER = f"on () vector({UNKNOWN})"


def in_sight(expression: str) -> str:
    """Good news is believed only from a cluster that is in sight: a blind exporter repeats its last state."""
    return where(expression, f"{_SOME_REPLICA_SEES} == 1")


def lacking(source: str) -> str:
    """UNKNOWN for each cluster whose exporter does not use the source."""
    used = series("source_up", f'source="{source}"')
    return coded(UNKNOWN, f"{series('source_up')} unless on (cluster) {used}")


def or_zero(expression: str) -> str:
    """One number for all clusters. Trouble always shows; its absence is 0 only if all are in sight."""
    return first_of(f"{expression} > 0", ALL_IN_SIGHT, NO_EXPORTER)
