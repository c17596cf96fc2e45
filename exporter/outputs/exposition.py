"""A report as Prometheus text or OpenMetrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from exporter.signals.frame.metrics import Counter, Histogram, Metric
from exporter.signals.frame.report import Report


@dataclass(eq=False)
class ReportCollector(Collector):
    report: Report

    def collect(self) -> Iterator[Family]:
        for metric in sorted({*self.report.values, *self.report.tallies}, key=lambda metric: metric.name):
            if (family := self._family(metric)).samples:
                yield family

    def _family(self, metric: Metric) -> Family:
        tallies = self.report.tallies.get(metric, {}) if isinstance(metric, Counter) else {}
        if isinstance(metric, Histogram):
            histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
            bounds = [*map(floatToGoString, metric.buckets), "+Inf"]
            for labels, tally in sorted(tallies.items()):
                histogram.add_metric(labels, list(zip(bounds, accumulate(tally.buckets), strict=True)), tally.total)
            return histogram
        kind = CounterMetricFamily if isinstance(metric, Counter) else GaugeMetricFamily
        family = kind(metric.name, metric.help, labels=metric.labels)
        values = self.report.values.get(metric, {}) | {labels: tally.total for labels, tally in tallies.items()}
        for labels, value in sorted(values.items()):
            family.add_metric(labels, round(value, 3))
        return family


def registry(report: Report) -> CollectorRegistry:
    """A registry for one scrape, so that a series leaves with its object."""
    collectors = CollectorRegistry()
    collectors.register(ReportCollector(report))
    ProcessCollector(registry=collectors)
    return collectors
