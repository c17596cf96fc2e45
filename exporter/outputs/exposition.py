"""A report as Prometheus text or OpenMetrics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from exporter.signals.frame.metrics import Counter, Histogram, Metric
from exporter.signals.frame.report import Report

END = b"# EOF\n"  # of OpenMetrics


@dataclass(eq=False)
class _Families(Collector):
    families: Iterable[Family]

    def collect(self) -> Iterable[Family]:
        return self.families


class Exposition:
    """Writes one format. Most families stay the same from one scrape to the next, and so keep their text."""

    def __init__(self, encode: Callable[[Collector], bytes]) -> None:
        self._encode = encode
        self._written: dict[Metric, tuple[object, bytes]] = {}

    def render(self, report: Report) -> bytes:
        before, self._written = self._written, {}
        for metric in sorted({*report.values, *report.distributions}, key=lambda metric: metric.name):
            series = report.distributions.get(metric) or report.values.get(metric)
            if metric in before and before[metric][0] == series:
                self._written[metric] = before[metric]
            elif series:
                self._written[metric] = series, self._encode(_Families([_family(report, metric)])).removesuffix(END)
        return b"".join(text for _, text in self._written.values()) + self._encode(ProcessCollector(registry=None))


def _family(report: Report, metric: Metric) -> Family:
    if isinstance(metric, Histogram):
        histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
        bounds = [*map(floatToGoString, metric.buckets), "+Inf"]
        for labels, (buckets, total) in sorted(report.distributions[metric].items()):
            histogram.add_metric(labels, list(zip(bounds, accumulate(buckets), strict=True)), total)
        return histogram
    kind = CounterMetricFamily if isinstance(metric, Counter) else GaugeMetricFamily
    family = kind(metric.name, metric.help, labels=metric.labels)
    for labels, value in sorted(report.values[metric].items()):
        family.add_metric(labels, round(value, 3))
    return family
