"""What the conditions of a pool or class add up to."""

from exporter.model.records import Condition, Configuration, NodeClass, find
from exporter.signals.frame.findings import excerpt
from exporter.signals.frame.metrics import Gauge, word
from exporter.signals.frame.report import Report

# Reported beside Ready, and no part of it.
ADVISORY = ("NodeRegistrationHealthy",)


def ready(spec: Configuration) -> bool:
    condition = find(spec.conditions, "Ready")
    return condition.true if condition else not spec.reports_conditions


def unreconciled(spec: Configuration) -> bool:
    return spec.reports_conditions and not spec.conditions


def stale(spec: Configuration) -> bool:
    """Whether Karpenter has yet to judge the latest spec. Deletion moves the generation too, with no edit."""
    condition = find(spec.conditions, "Ready")
    if condition is None or condition.generation is None or spec.deleted is not None:
        return False
    return condition.generation < (spec.generation or 0)


def latched(nodeclass: NodeClass) -> bool:
    condition = find(nodeclass.conditions, "Ready")
    others = [other for other in nodeclass.conditions if other.type != "Ready"]
    return bool(condition and condition.status == "False" and others and all(other.true for other in others))


def leaf(spec: Configuration) -> Condition | None:
    """The condition that keeps Ready from being True: Ready itself, if no other does."""
    failing = [each for each in spec.conditions if not each.true and each.type not in ("Ready", *ADVISORY)]
    # DependenciesNotReady only points at one of the others.
    failing.sort(key=lambda each: (each.reason == "DependenciesNotReady", each.status != "False", each.type))
    return failing[0] if failing else find(spec.conditions, "Ready")


def not_ready_since(spec: Configuration) -> float:
    condition = find(spec.conditions, "Ready")
    return (condition and condition.since) or spec.created


def describe(condition: Condition) -> str:
    return excerpt(f"{condition.type}={condition.status}, {condition.reason or 'no reason'}: {condition.message}")


def report_conditions(out: Report, spec: Configuration, state: Gauge, seconds: Gauge, *owner: str) -> None:
    for condition in spec.conditions:
        labels = (*owner, word(condition.type), condition.status)
        out.set(state, 1, *labels, word(condition.reason))
        if condition.since:
            out.set(seconds, out.view.age(condition.since), *labels)
