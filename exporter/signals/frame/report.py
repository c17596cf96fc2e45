"""What the signals say at one moment. Every output is a view of this."""

from collections import defaultdict
from typing import NamedTuple

from exporter.model.records import Claim
from exporter.signals.frame.findings import Finding, Kind
from exporter.signals.frame.metrics import Labels, Metric
from exporter.signals.frame.view import View


class Distribution(NamedTuple):
    buckets: tuple[int, ...]  # not cumulative; the last is +Inf
    total: float


class EndedClaim(NamedTuple):
    claim: Claim  # as last seen
    at: float
    reason: str
    detail: str
    state_reason: str = ""  # EC2's


class Report:
    def __init__(self, view: View) -> None:
        self.view = view
        self.values: dict[Metric, dict[Labels, float]] = defaultdict(dict)
        self.distributions: dict[Metric, dict[Labels, Distribution]] = defaultdict(dict)
        self.findings: list[Finding] = []
        self.ended_claims: list[EndedClaim] = []

    def set(self, metric: Metric, value: float, *labels: str) -> None:
        self.values[metric][labels] = value

    def add(self, metric: Metric, amount: float, *labels: str) -> None:
        series = self.values[metric]
        series[labels] = series.get(labels, 0) + amount

    def raise_to(self, metric: Metric, value: float, *labels: str) -> None:
        series = self.values[metric]
        series[labels] = max(value, series.get(labels, value))

    def find(self, finding: Finding) -> None:
        self.findings.append(finding)

    def found(self, kind: Kind) -> list[Finding]:
        """What the signals that ran earlier have found."""
        return [finding for finding in self.findings if finding.kind is kind]
