import pytest

from tests.alerts.cases import CASES
from tests.alerts.timeline import alert, shipped_alerts

BEGINS, RESTART, ENDS, OVER = 3, 23, 28, 90


def test_every_alert_has_a_case():
    assert {f"Karpenter{name}" for name in (*CASES, "ExporterAbsent")} == shipped_alerts().keys()


def during(samples, start=0):
    """The samples while the trouble lasts, as a process that started at that minute has them."""

    def at(minute):
        if callable(samples):
            return samples(max(0, min(minute, ENDS) - max(start, BEGINS)))
        return samples if BEGINS <= minute < ENDS else []

    return at


@pytest.mark.parametrize("name", CASES)
def test_it_fires_once_per_cluster_in_trouble_outlasts_a_restart_and_resolves(timeline, name):
    case = CASES[name]
    for pod in "exporter-0", "exporter-1":
        timeline.run(range(OVER + 1), during(case.trouble), cluster="two-replicas", pod=pod)
        timeline.run(range(OVER + 1), during(case.near_miss), cluster="near-miss", pod=pod)
    timeline.run(range(RESTART), during(case.trouble), cluster="restarted")
    again = RESTART + 2
    timeline.run(range(again, OVER + 1), during(case.trouble, again), cluster="restarted", started=again)

    alerts = [alert(name, cluster, **case.labels) for cluster in ("two-replicas", "restarted")]
    timeline.fires(BEGINS)
    timeline.fires_throughout(RESTART - 1, ENDS - 1, *alerts)
    timeline.fires(OVER)
    timeline.ever_fired(OVER, *alerts)
    timeline.check()
    assert any(case.says in text for text in timeline.descriptions(RESTART - 1, *alerts))
