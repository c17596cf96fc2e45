"""What holds across alerts: hold-backs, restarts, counters, probes on every node, and silence."""

import pytest

from tests.alerts.cases import CASES, CLASS, POOL, PROVIDER, boots_taking, drifted, nodeclass, probe, probes_taking
from tests.alerts.timeline import Timeline, alert, finding, sample
from tests.lab.monitoring import PROBE_JOB
from tools.alerts import plain_rules

HALF_HOUR = range(31)
LOOP = finding("replacement_loop", "critical", "web")
STORM = finding("drift_storm", "warning", "web")
IN_USE = [sample("pod_identity_in_use")]


def trouble(*names):
    return [each for name in names for each in CASES[name].trouble]


def its_alert(name, cluster="a"):
    return alert(name, cluster, **CASES[name].labels)


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        ("CredentialEndpointDown", "ControllerNoLeader"),
        ("CredentialEndpointDown", "CredentialProbeFailing"),
        ("CredentialEndpointDown", "LaunchesFailing"),
        ("ControllerNoLeader", "NodeClassNotReady"),
        ("ControllerNoLeader", "NodePoolNotReady"),
        ("ControllerNoLeader", "RolloutFailing"),
        ("NodeClassLatched", "LaunchesFailing"),
        ("NodeClassNotReady", "LaunchesFailing"),
        ("NodeClassNotReady", "RolloutFailing"),
        ("NodePoolNotReady", "LaunchesFailing"),
        ("NodeReplacementLoop", "LaunchesFailing"),
        ("RolloutFailing", "LaunchesFailing"),
        ("RolloutFailing", "LaunchesUnreliable"),
    ],
)
def test_a_page_holds_back_what_it_explains_in_its_own_cluster(timeline, cause, effect):
    timeline.run(range(13), trouble(cause, effect))
    timeline.run(range(13), trouble(effect), cluster="b")
    timeline.ever_fired(12, its_alert(cause), its_alert(effect, "b"))
    timeline.check()


def test_a_broken_class_holds_back_no_pool_of_another_class(timeline):
    other = [finding("launches_failing", "critical", "db"), sample("nodepool_info", nodepool="db", nodeclass="other")]
    timeline.run(range(11), nodeclass() + other)
    timeline.fires(10, its_alert("NodeClassNotReady"), alert("LaunchesFailing", nodepool="db"))
    timeline.check()


@pytest.mark.parametrize("override", [{"enabled": False}, {"severity": "warning"}])
def test_an_alert_that_does_not_page_holds_back_nothing(tmp_path, override):
    timeline = Timeline(tmp_path, plain_rules(rules={"KarpenterCredentialEndpointDown": override}))
    timeline.run(range(11), trouble("CredentialEndpointDown", "ControllerNoLeader"))
    demoted = [alert("CredentialEndpointDown", **override)] if "severity" in override else []
    timeline.fires(10, its_alert("ControllerNoLeader"), *demoted)
    timeline.check()


@pytest.mark.parametrize(("cluster_recovers_at", "pages"), [(15, []), (99, [alert("ControllerNoLeader")])])
def test_a_controller_has_time_to_start_once_its_credentials_are_back(timeline, cluster_recovers_at, pages):
    def samples(minute):
        down = trouble("CredentialEndpointDown") if minute < 10 else []
        return down + (trouble("ControllerNoLeader") if minute < cluster_recovers_at else [])

    timeline.run(HALF_HOUR, samples)
    timeline.ever_fired(30, alert("CredentialEndpointDown"), *pages)
    timeline.check()


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        ("CredentialEndpointDown", "NodeClassNotReady"),
        ("ControllerNoLeader", "NodePoolNotReady"),
        ("ControllerNoLeader", "LaunchesFailing"),
        ("NodeClassNotReady", "LaunchesFailing"),
        ("NodeReplacementLoop", "RolloutFailing"),
    ],
)
def test_an_effect_has_five_minutes_to_follow_its_mended_cause(timeline, cause, effect):
    class_of_pool = [sample("nodepool_info", **POOL, **CLASS)]
    for cluster, effect_ends in ("a", 15), ("b", 99):
        timeline.run(range(10), trouble(cause, effect), cluster=cluster)
        timeline.run(range(10, min(effect_ends, 21)), trouble(effect) + class_of_pool, cluster=cluster)
        timeline.run(range(effect_ends, 21), class_of_pool, cluster=cluster)
    timeline.ever_fired(20, its_alert(cause), its_alert(cause, "b"), its_alert(effect, "b"))
    timeline.check()


def test_a_page_that_is_out_is_not_resolved_by_a_later_one(timeline):
    for minutes, more in (range(10), []), (range(10, 15), trouble("ControllerNoLeader")), (range(15, 25), []):
        timeline.run(minutes, trouble("NodeClassNotReady") + more)
    timeline.run(range(25, 27), [])
    timeline.fires_throughout(12, 14, its_alert("NodeClassNotReady"), its_alert("ControllerNoLeader"))
    timeline.fires_throughout(15, 24, its_alert("NodeClassNotReady"))
    timeline.fires(25)
    timeline.check()


def test_a_class_that_breaks_with_its_launches_pages_alone_unless_it_only_flaps(timeline):
    def samples(minute, broken_for):
        ready = [sample("nodeclass_ready", broken_for < 0, **CLASS), sample("nodepool_info", **POOL, **CLASS)]
        unready = nodeclass(seconds=60 * broken_for) if broken_for >= 0 else []
        return ready + unready + (trouble("LaunchesFailing") if minute >= 5 else [])

    timeline.run(range(21), lambda minute: samples(minute, minute - 5))
    timeline.run(range(21), lambda minute: samples(minute, minute % 4 - 1), cluster="b")
    timeline.ever_fired(20, its_alert("NodeClassNotReady"), its_alert("LaunchesFailing", "b"))
    timeline.check()


def test_an_edit_that_drifts_a_pool_whose_launches_fail_sends_no_second_page(timeline):
    timeline.run(range(10), trouble("LaunchesFailing"))
    timeline.run(range(10, 25), [finding("rollout_failing", "critical", "web"), *trouble("LaunchesUnreliable")])
    timeline.run(range(25, 31), [])
    timeline.fires_throughout(3, 24, its_alert("LaunchesFailing"))
    timeline.fires_throughout(25, 30)
    timeline.check()


def test_a_changing_reason_resets_nothing(timeline):
    timeline.run(
        range(11), lambda n: [*nodeclass(reason=f"R{n}"), finding("launches_failing", "critical", "db", str(n))]
    )
    timeline.fires_throughout(3, 10, its_alert("NodeClassNotReady"), alert("LaunchesFailing", nodepool="db"))
    timeline.check()


def test_a_class_that_is_deleted_under_its_pools_pages(timeline):
    own = CASES["NodeClassNotReady"].labels
    samples = [sample("nodeclass_terminating", **own), sample("nodeclass_nodepools", **own)]
    for cluster, severity in ("a", "critical"), ("just-now", "info"):
        timeline.run(range(6), [*samples, finding("nodeclass_not_ready", severity, "", "terminating")], cluster=cluster)
    timeline.fires(5, its_alert("NodeClassNotReady"))
    timeline.check()


def test_a_counter_whose_first_sample_is_not_zero_counts_in_full(timeline):
    events = [sample("drift_events_total", 2, **POOL, reason=reason) for reason in ("AMIDrift", "SubnetDrift")]
    counted = [sample("nodes_died_young_total", 3, **POOL), *events]
    timeline.run(range(11), [*counted, LOOP, STORM])
    timeline.run(range(11), counted, cluster="counted-long-ago")
    timeline.ever_fired(10, its_alert("NodeReplacementLoop"), its_alert("DriftStorm"))
    timeline.check()


def test_slow_boots_count_from_a_first_sample_that_is_not_zero_and_only_for_their_window(timeline):
    timeline.run(range(71), boots_taking(400)(3))
    timeline.fires_throughout(10, 59, its_alert("NodeSlowToReady"))
    timeline.fires(61)
    timeline.check()


def test_a_raised_threshold_counts_the_last_hour_of_one_replica(tmp_path):
    raised = {"threshold": 5}
    rules = plain_rules(rules={"KarpenterNodeReplacementLoop": raised, "KarpenterDriftStorm": raised})
    timeline = Timeline(tmp_path, rules)
    for cluster, count in ("a", 5), ("b", 4):
        counted = [sample(name, 50, **POOL) for name in ("nodes_died_young_total", "drift_events_total")]
        more = [(name, labels, value + count) for name, labels, value in counted]
        for pod in "exporter-0", "exporter-1":
            timeline.run(range(65), counted, cluster=cluster, pod=pod)
            timeline.run(range(65, 71), [*more, LOOP, STORM], cluster=cluster, pod=pod)
    timeline.ever_fired(70, its_alert("NodeReplacementLoop"), its_alert("DriftStorm"))
    timeline.check()


def test_one_dead_node_pages_nobody(timeline):
    dead = [sample("new_nodes", **POOL, died_young="true"), sample("nodes_died_young_total", **POOL)]
    timeline.run(HALF_HOUR, dead + trouble("NodeNotReadyAndEmpty"))
    timeline.ever_fired(30, alert("NodeNotReadyAndEmpty", **POOL, severity="warning"))
    timeline.check()


def test_a_storm_inside_a_restart_is_found_from_the_gauges(timeline):
    uncounted = [sample("drift_events_total", 0, **POOL, reason="AMIDrift")]
    timeline.run(range(5), uncounted)
    timeline.run(range(8, 13), uncounted + drifted(6, of=6), started=8)
    timeline.fires(12, its_alert("DriftStorm"))
    timeline.check()


def test_a_page_outlasts_the_memory_of_the_exporter_until_a_launch_succeeds(timeline):
    def launches(succeeds_at):
        return lambda minute: [sample("nodeclaim_outcomes_total", minute >= succeeds_at, **POOL, outcome="initialized")]

    for cluster, succeeds_at in ("a", 20), ("b", 99):
        timeline.run(range(10), trouble("LaunchesFailing"), cluster=cluster)
        timeline.run(range(10, 56), launches(succeeds_at), cluster=cluster, pod="exporter-new", started=10)
    timeline.fires_throughout(3, 19, its_alert("LaunchesFailing"), its_alert("LaunchesFailing", "b"))
    timeline.fires_throughout(20, 54, its_alert("LaunchesFailing", "b"))
    timeline.fires(55)
    timeline.check()


def test_a_restart_does_not_bring_back_a_resolved_alert(timeline):
    timeline.run(range(15), lambda minute: trouble("NodeReplacementLoop") if minute < 10 else [])
    timeline.run(range(17, 31), [], started=17)
    timeline.fires(9, its_alert("NodeReplacementLoop"))
    timeline.fires_throughout(10, 30)
    timeline.check()


def test_alerts_resolve_where_process_metrics_are_dropped(timeline):
    timeline.run(range(11), lambda minute: trouble("NodeReplacementLoop") if minute < 10 else [], started=None)
    timeline.fires(9, its_alert("NodeReplacementLoop"))
    timeline.fires(10)
    timeline.check()


def test_going_blind_resolves_nothing(timeline):
    timeline.run(range(5), trouble("NodeClassLatched"))
    timeline.run(range(5, 31), [sample("source_up", 0, source="nodes")])
    timeline.fires_throughout(10, 30, its_alert("NodeClassLatched"), alert("ExporterBlind"))
    timeline.check()


def test_one_replica_that_sees_is_enough(timeline):
    timeline.run(range(11), [sample("source_up", 0, source="nodes")])
    timeline.run(range(11), [], pod="exporter-1")
    timeline.ever_fired(10)
    timeline.check()


def test_a_silent_cluster_alerts_until_it_is_back(timeline):
    timeline.run(range(91), [], cluster="steady")
    timeline.run(range(5), [], cluster="steady", pod="scaled-down")
    timeline.run([*range(5), 90], [])
    for minute in range(91):  # a probe's pod, under the same job, is no exporter
        timeline.scrape(minute, [sample("build_info", version="1")], pod="probe-0")
    timeline.fires(14)
    timeline.fires_throughout(15, 89, alert("ExporterAbsent"))
    timeline.fires(90)
    timeline.check()


@pytest.mark.parametrize(("cluster", "minutes"), [("", range(0)), ("", range(1)), ("a", range(1))])
def test_total_silence_is_one_alert(timeline, cluster, minutes):
    timeline.run(minutes, [], cluster=cluster)
    timeline.fires(12, alert("ExporterAbsent", cluster))
    timeline.check()


@pytest.mark.parametrize("job", [PROBE_JOB, "karpenter-health-exporter"])
def test_probes_on_every_node_give_one_warning_where_pod_identity_is_in_use(tmp_path, job):
    timeline = Timeline(tmp_path, plain_rules(probeJobSelector=f'job="{job}"'))
    imds = [sample("credential_probe_success", 0, provider="imds")]
    timeline.run(range(16), IN_USE)
    timeline.run(range(16), [sample("pod_identity_in_use", 0)], cluster="irsa")
    timeline.run(range(16), IN_USE + probe(0, required=0), cluster="growing")  # the exporter is on Fargate
    for minute in range(16):
        for cluster, node, success in ("a", "n1", 0), ("a", "n2", 0), ("a", "n3", 1), ("irsa", "n1", 0):
            timeline.scrape(minute, probe(success, None) + imds, cluster, f"probe-{node}", job=job, node=node)
        for born in range(minute + 1):  # a new node every minute, each without an agent for its first five
            samples = probe(minute - born >= 5, None)
            timeline.scrape(minute, samples, "growing", f"probe-{born}", started=born, job=job, node=f"n{born}")
    failing = alert("CredentialProbeFailing", **PROVIDER, severity="warning")
    timeline.ever_fired(15, failing)
    timeline.check()
    [text] = timeline.descriptions(15, failing)
    assert [f"On {node}: refused." in text for node in ("n1", "n2", "n3")] == [True, True, False]


def test_the_timeouts_of_new_nodes_are_not_slowness_but_a_node_that_stays_slow_is(timeline):
    for cluster, slow_for in ("a", 99), ("growing", 4):
        timeline.run(range(41), IN_USE, cluster=cluster)
        for born in range(0, 41, 3):
            for minute in range(born, 41):
                slow = min(minute - born, slow_for)
                both = zip(probes_taking(2)(slow), probes_taking(0.1)(minute - born - slow), strict=True)
                samples = [(name, labels, a + b) for (name, labels, a), (*_, b) in both if "duration" in name]
                timeline.scrape(minute, samples + probe(1, None), cluster, f"probe-{born}", born, job=PROBE_JOB)
    timeline.ever_fired(40, its_alert("CredentialEndpointSlow"))
    timeline.check()


def test_the_timeouts_of_an_outage_are_not_also_slowness(timeline):
    def samples(minute):
        return probes_taking(5)(min(minute, 20)) + probe(minute >= 20)

    timeline.run(range(41), samples)
    timeline.ever_fired(40, its_alert("CredentialProbeFailing"))
    timeline.check()


def test_a_description_keeps_to_its_own_cluster_whatever_that_is_called(timeline):
    odd = 'prod "eu" \\ 100%s}'
    timeline.run(range(6), [finding("controller_no_leader", "critical", cause="crashing")], cluster=odd)
    timeline.run(range(6), [finding("controller_no_leader", "critical", cause="not_running")])
    texts = timeline.descriptions(5, alert("ControllerNoLeader"), alert("ControllerNoLeader", odd))
    assert sorted(("crashing" in text, "not_running" in text) for text in texts) == [(False, True), (True, False)]
