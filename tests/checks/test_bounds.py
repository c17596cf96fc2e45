"""What is kept of many Events, and what the exporter says past each bound."""

import pytest

from exporter.engine.metrics import MAX_LABEL
from exporter.engine.run import LOWER_BOUNDS
from exporter.facts import backlog
from exporter.model import pod_events
from exporter.model.health import Source
from tests.lab import objects
from tests.lab.stage import HOUR

TOO_LARGE = (
    'Failed to schedule pod, no instance type has enough resources, requirements=a In [b], resources={"cpu":"%d"}'
)
AT_LIMIT = "Failed to schedule pod, all available instance types exceed limits for nodepool (NodePool=web)"


def waiting(world, name, **options):
    return objects.pod(name, unschedulable_since=world.ago(HOUR), **options)


def refused(world, pod, message, ago=0):
    return objects.event(pod, "FailedScheduling", message, at=world.ago(ago))


def causes(world):
    return world.seen().by("cause", "unschedulable_pods")


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("listed", [True, False])
def test_a_pod_is_judged_by_its_latest_event_and_few_others_are_kept(world, monkeypatch, order, listed):
    monkeypatch.setattr(pod_events, "MOST_EARLIER", 5)
    pod = waiting(world, "a")
    events = [*(refused(world, pod, TOO_LARGE % ago, ago) for ago in range(50, 0, -1)), refused(world, pod, AT_LIMIT)]
    world.start()
    if listed:
        world.disconnect(Source.EVENTS)
    world.plant(pod, *order(events))
    if listed:
        world.reconnect(Source.EVENTS)
    assert causes(world) == {"limit": 1}
    assert len(list(world.store.every_event())) == 6

    world.uproot(events[-1])
    assert causes(world) == {"no_matching_pool": 1}
    world.uproot(*events[:-1])
    assert causes(world) == {"unknown": 1}
    assert list(world.store.every_event()) == []


def test_a_relist_drops_the_events_that_expired_in_the_gap_and_copies_no_other(world):
    a, b = waiting(world, "a"), waiting(world, "b")
    world.plant(a, b, refused(world, a, AT_LIMIT), expired := refused(world, b, AT_LIMIT))

    def held():
        packed = (share._held(pod.namespace, pod.name) for share in store.pod_events for pod in store.unbound_pods)
        return {id(each): each for each in (*filter(None, packed), *store.unbound_pods)}

    store = world.start().store
    before = held()
    for source in Source.EVENTS, Source.PODS:
        world.disconnect(source)
    world.uproot(expired)
    for source in Source.EVENTS, Source.PODS:
        world.reconnect(source)
    assert causes(world) == {"limit": 1, "unknown": 1}
    assert held().keys() < before.keys()


def test_past_the_bound_on_different_messages_the_cause_stays_and_the_detail_goes(world, monkeypatch):
    monkeypatch.setattr(pod_events, "MOST_DETAILED", 2)
    world.start()
    pods = [waiting(world, f"p{number}") for number in range(5)]
    events = [refused(world, pod, TOO_LARGE % number) for number, pod in enumerate(pods)]
    world.plant(*pods, *events)

    def details():
        return [world.store.last_word_on(pod).refusals[0].detail for pod in world.store.unbound_pods]

    brief = "no instance type has enough resources"
    assert details() == [brief + ', for {"cpu":"0"}', brief + ', for {"cpu":"1"}', brief, brief, brief]
    assert causes(world) == {"no_matching_pool": 5}
    world.uproot(events[0])
    world.plant(refused(world, pods[0], TOO_LARGE % 9))
    assert details()[0].endswith('{"cpu":"9"}')


@pytest.mark.parametrize("listed", [True, False])
def test_a_pod_keeps_the_kubelets_latest_warning_of_each_reason(world, listed):
    pod = objects.pod("a", "web-0", phase="Pending")

    def warning(reason, ago):
        return objects.event(pod, reason, f"try {ago}", at=world.ago(ago), type="Warning", component="kubelet")

    tries = [warning("FailedCreatePodSandBox", ago) for ago in (30, 10, 20)]
    if not listed:
        world.start()
    world.plant(pod, *tries, warning("FailedMount", 40))
    if listed:
        world.start()
    world.uproot(tries[0])
    assert sorted(each.message for each in world.store.events) == ["try 10", "try 40"]
    world.uproot(tries[1])
    assert [each.message for each in world.store.events] == ["try 40"]


def test_too_many_pods_are_counted_up_to_the_bound_until_a_list_fits(world):
    world.start().store.unbound_pods.capacity = 2
    world.plant(*(pods := [waiting(world, name) for name in "abc"]))
    for _ in "watched", "listed":
        seen = world.seen()
        assert seen.value("unschedulable_pods") == 2
        assert seen.by("part", "blind_spots") == {"pods": 1}
        assert LOWER_BOUNDS in seen.document["unseen"][0]["lost"]
        assert not any(feed.wants_a_list for feed in world.store.health.overflows)
        world.reconnect(Source.PODS)
    world.uproot(pods[0])
    assert [feed.wants_a_list for feed in world.store.health.overflows] == [True]
    world.reconnect(Source.PODS)
    assert world.seen().value("unschedulable_pods") == 2
    assert not world.seen().document["blind"]


def test_events_on_too_many_pods_are_a_blind_spot(world, monkeypatch):
    monkeypatch.setattr(pod_events, "MOST_PODS", 1)
    for pod in waiting(world, "a"), waiting(world, "b"):
        world.plant(pod, refused(world, pod, AT_LIMIT))
    assert world.start().seen().by("part", "blind_spots") == {"events": 1}
    assert causes(world) == {"limit": 1, "unknown": 1}


def test_a_nodeclaim_that_was_turned_away_is_not_taken_for_a_missing_one(world):
    world.start().store.claims.capacity = 1
    world.plant(*world.machine("a", "web"), *world.machine("b", "web"))
    seen = world.advance(HOUR).seen()
    assert seen.alarms() == set()
    assert (seen.document["verdict"], seen.by("part", "blind_spots")) == ("unknown", {"nodeclaims": 1})
    assert seen.value("launching_nodeclaims") is None


def test_the_rarest_reasons_to_wait_are_not_judged(world, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_JUDGED", 1)
    for name, message in ("a", TOO_LARGE % 1), ("b", AT_LIMIT), ("c", AT_LIMIT):
        world.plant(pod := waiting(world, name), refused(world, pod, message))
    assert world.start().seen().by("part", "blind_spots") == {"waiting_pods": 1}
    assert causes(world) == {"limit": 2, "unknown": 1}


def test_a_reference_to_a_very_long_class_name_reaches_no_output(world):
    world.plant(world.nodepool("odd", nodeclass="x" * 200_000))
    seen = world.start().advance(HOUR).seen()
    assert seen.series("nodepool_info", nodepool="odd")
    assert "x" * MAX_LABEL not in seen.text + str(seen.document)


def test_labels_that_are_too_long_are_cut_and_stay_apart(world):
    for ending in "ab":
        world.plant(world.nodeclass("x" * 200_000 + ending))
    seen = world.start().seen()
    assert len({labels["nodeclass"] for labels, _ in seen.series("nodeclass_ready")}) == 3
    assert max(len(value) for _, labels, _ in seen.samples for value in labels.values()) == MAX_LABEL
    assert seen.by("part", "blind_spots") == {"labels": 1}
