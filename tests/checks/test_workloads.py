"""Disruptions, kept nodes and waits by workload, as a running exporter sees them."""

import pytest

from exporter.checks.disruptions import IDLE, LONGEST_HELD, OTHER, ZERO_SHOWN_FOR
from exporter.explain.overview import overview
from exporter.model import tenants
from exporter.model.health import Source
from exporter.model.workloads import BARE_PODS
from tests.lab import objects
from tests.lab.objects.workloads import evicted, replica
from tests.lab.stage import MINUTE
from tests.lab.world import World

FORCEFUL = "Forceful Termination"
PROTECTED = {"karpenter.sh/do-not-disrupt": "true"}


@pytest.fixture
def world():
    world = World()
    world.pool("web", nodes=2)
    return world


def rows(world, **options):
    world.settled()
    found = overview(world.engine.report(world.now), **{"since": None, "namespace": "", **options})
    return {row.name: row for row in found.workloads}


def reasons(world):
    return {name: row.reasons for name, row in rows(world).items() if row.disruptions}


def counter(world):
    world.settled()
    samples = world.advance(LONGEST_HELD).engine.report(world.now).values
    [series] = (values for metric, values in samples.items() if metric.short_name == "pod_disruptions_total")
    return {labels: value for labels, value in series.items() if value}


def delete(world, name="web-0", why=None, node=None, **claim):
    """Begin a node's deletion, and let the exporter list its pods."""
    now = world.ago(0)
    marked = [objects.condition("DisruptionReason", True, now, why, why)] if why else []
    machine = world.machine(name, "web", deleted=now, conditions=marked, node={"deleted": now, **(node or {})}, **claim)
    world.plant(*machine)
    world.read_tenants()
    return machine


def evict(world, *pods, said=FORCEFUL):
    world.plant(*(evicted(pod, said, world.ago(0)) for pod in pods))
    world.uproot(*pods)


@pytest.mark.parametrize(
    ("how", "said", "reason"),
    [
        ({"why": "Drifted"}, "Drifted", "drift"),
        ({"why": "Underutilized"}, "Underutilized", "consolidation"),
        ({"why": "Underutilized"}, "", "consolidation"),
        ({"expire_after": "1h"}, FORCEFUL, "expiry"),
        ({}, FORCEFUL, "deletion"),
    ],
)
def test_an_eviction_takes_the_reason_of_its_nodes_ending(world, how, said, reason):
    world.plant(pod := replica("cart", 1, "web-0"), replica("cart", 2, "web-1"))
    machine = delete(world.start(), **how)
    evict(world, pod, said=said)
    world.advance(20).uproot(*machine)
    assert counter(world) == {("default", "Deployment", "cart", reason): 1}
    [lost] = world.store.disruptions
    assert (lost.node, lost.claim, lost.pool, lost.inferred) == ("web-0", "web-0", "web", False)


def test_a_pod_that_went_before_it_was_listed_is_joined_by_its_time(world):
    world.plant(pod := replica("cart", 1, "web-0"))
    world.start().uproot(pod)
    claim, _ = delete(world)
    world.plant(
        objects.event(claim, "TerminatingOnInterruption", at=world.ago(0)), evicted(pod, FORCEFUL, world.ago(0))
    )
    row = rows(world)["cart"]
    assert (row.kind, row.reasons, row.inferred) == ("Deployment", {"interruption": 1}, True)


def test_two_nodes_that_go_together_for_different_reasons_leave_an_unlisted_pod_unknown(world):
    world.start()
    delete(world, "web-0")
    delete(world, "web-1", expire_after="1h")
    world.plant(evicted(replica("cart", 1, "web-0"), FORCEFUL, world.ago(0)))
    assert reasons(world) == {"cart": {"unknown": 1}}


def test_daemonset_finished_and_scaled_down_pods_are_no_disruption(world):
    daemon = objects.daemon_pod("logs", "web-0", tolerates_all=False)
    done, leaving = objects.pod("report-x", "web-0", owner="Job", phase="Succeeded"), replica("cart", 1, "web-0")
    world.plant(daemon, done, objects.daemon_pod("cni", "web-0"), replica("cart", 1, "web-0", deleted=world.ago(5)))
    machine = delete(world.start())
    evict(world, daemon)
    world.uproot(leaving, *machine)
    assert counter(world) == {}


def test_an_eviction_by_someone_else_from_a_node_that_stays_is_no_disruption(world):
    pod = replica("cart", 1, "web-0", deleted=world.ago(-30))
    pod["status"]["conditions"].append(objects.condition("DisruptionTarget", True, world.now, "EvictionByEvictionAPI"))
    world.start().plant(pod)
    world.store.tenants.leaving["web-0"] = None
    assert counter(world) == {}


def test_pods_of_a_node_that_died_count_once_from_the_event_the_pod_and_the_nodes_removal(world):
    world.plant(first := replica("cart", 1, "web-0"), replica("queue", 1, "web-0"))
    dead = world.machine("web-0", "web", node={"ready": None, "since": world.now})
    world.start().plant(*dead)
    world.advance(5 * MINUTE)
    marked = objects.event(first, "TaintManagerEviction", "Marking for deletion Pod x", at=world.now, type="Normal")
    del marked["involvedObject"]["uid"]
    marked["source"]["component"] = "taint-eviction-controller"
    first = replica("cart", 1, "web-0", deleted=world.ago(-30))
    first["status"]["conditions"].append(
        objects.condition("DisruptionTarget", True, world.now, "DeletionByTaintManager")
    )
    world.plant(marked, first)
    assert reasons(world) == {"cart": {"node_lost": 1}}
    world.advance(30 * MINUTE).uproot(*dead)
    assert reasons(world.advance(1)) == {"cart": {"node_lost": 1}, "queue": {"node_lost": 1}}


def test_nodes_that_are_down_leave_room_for_a_drain_and_their_other_pods_still_count(world, monkeypatch):
    monkeypatch.setattr(tenants, "MOST_WHILE_DOWN", 1)
    monkeypatch.setattr(tenants, "MOST_TENANTS", 2)
    stranded, drained = [replica("cart", number, "web-0") for number in range(3)], objects.pod("lone", "web-1")
    world.plant(*stranded, drained)
    world.start().plant(*world.machine("web-0", "web", node={"ready": None, "since": world.now}))
    world.advance(5 * MINUTE)
    world.plant(
        *(
            objects.event(pod, "TaintManagerEviction", "Marking for deletion Pod x", at=world.now, type="Normal")
            for pod in stranded
        )
    )
    delete(world, "web-1", why="Drifted")
    evict(world, drained, said="Drifted")
    world.settled()
    assert [(lost.reason, lost.node, lost.inferred) for lost in world.store.disruptions] == [
        *[("node_lost", "web-0", False)] * 3,
        ("drift", "web-1", False),
    ]


def test_pods_that_are_counted_make_room_for_those_of_the_next_drain(world, monkeypatch):
    monkeypatch.setattr(tenants, "MOST_TENANTS", 1)
    pods = {"web-0": replica("cart", 1, "web-0"), "web-1": objects.pod("lone", "web-1")}
    world.plant(*pods.values())
    world.start()
    for node, pod in pods.items():
        delete(world, node, why="Drifted")
        evict(world, pod, said="Drifted")
        world.settled()
    assert [(lost.node, lost.inferred) for lost in world.store.disruptions] == [("web-0", False), ("web-1", False)]


def test_without_events_the_pods_that_nothing_protected_still_count(world):
    plain, job = replica("cart", 1, "web-0"), objects.pod("train-x", "web-0", owner="Job", annotations=PROTECTED)
    world.plant(plain, job)
    machine = delete(world.start(), why="Drifted")
    world.uproot(plain, job)  # the job finished, which is what the drain waited for
    world.advance(60).uproot(*machine)
    assert reasons(world.advance(1)) == {"cart": {"drift": 1}}


def test_a_relist_counts_nothing_again_and_a_restart_keeps_the_history_without_counting_it(world):
    world.plant(pod := replica("cart", 1, "web-0"))
    delete(world.start(), why="Drifted")
    evict(world, pod, said="Drifted")
    assert sum(counter(world).values()) == 1
    world.disconnect(Source.EVENTS)
    world.reconnect(Source.EVENTS)
    assert sum(counter(world).values()) == 1
    assert counter(world.start()) == {}
    assert reasons(world) == {"cart": {"drift": 1}}


def test_a_statefulsets_pod_counts_each_time_although_its_name_stays(world):
    world.start()
    for number in range(2):
        pod = objects.pod("db-0", f"web-{number}", owner="StatefulSet", uid=f"db-{number}")
        world.plant(pod)
        delete(world, f"web-{number}", why="Drifted")
        evict(world, pod, said="Drifted")
        world.advance(MINUTE)
    assert counter(world) == {("default", "StatefulSet", "db", "drift"): 2}


def test_a_new_series_is_scraped_at_zero_before_it_shows_its_count(world):
    world.plant(pod := replica("cart", 1, "web-0"))
    delete(world.start(), why="Drifted")
    evict(world, pod, said="Drifted")
    world.advance(10).advance(100)  # nothing scrapes
    assert world.seen().value("pod_disruptions_total", workload="cart") == 0
    assert world.advance(ZERO_SHOWN_FOR - 1).seen().value("pod_disruptions_total", workload="cart") == 0
    assert world.advance(1).seen().value("pod_disruptions_total", workload="cart") == 1


def test_workloads_beyond_the_cap_share_a_series_until_another_has_been_idle():
    world = World(max_workloads=2)
    world.pool("web", nodes=2)
    pods = [objects.pod("bare", "web-0", owner=None), *(replica(name, 1, "web-0") for name in "abc")]
    world.plant(*pods, later := replica("d", 1, "web-1"))
    delete(world.start(), why="Drifted")
    evict(world, *pods, said="Drifted")
    own = {("default", "Pod", BARE_PODS, "drift"): 1, ("default", "Deployment", "a", "drift"): 1}
    assert counter(world) == own | {(*OTHER, "drift"): 2}
    delete(world.advance(IDLE), "web-1", why="Drifted")
    evict(world, later, said="Drifted")
    assert {labels[2] for labels in counter(world)} == {"a", "d", OTHER[2]}


def test_with_a_cap_of_zero_every_workload_shares_that_series():
    world = World(max_workloads=0)
    world.pool("web", nodes=2)
    world.plant(pod := replica("cart", 1, "web-0"))
    delete(world.start(), why="Drifted")
    evict(world, pod, said="Drifted")
    assert counter(world) == {(*OTHER, "drift"): 1}


def test_the_history_is_bounded_and_says_how_far_back_it_is_whole(world):
    world.start().store.disruptions.capacity = 3
    for number in range(5):
        world.advance(MINUTE).plant(evicted(replica("cart", number, "gone"), "Drifted", world.ago(0)))
        world.settled()
    assert len(list(world.store.disruptions)) == 3
    world.disconnect(Source.EVENTS)
    world.reconnect(Source.EVENTS)
    assert sum(counter(world).values()) == 5
    found = overview(world.engine.report(world.now), since=world.ago(3600), namespace="")
    assert found.since == objects.timestamp(world.opened + 2 * MINUTE + world.rules.settle)


def test_an_annotation_that_was_removed_to_let_a_drain_go_on_was_not_ignored(world):
    world.plant(pod := replica("cart", 1, "web-0", annotations=PROTECTED))
    delete(world.start())
    evict(world.advance(MINUTE), pod)
    assert reasons(world) == {"cart": {"deletion": 1}}
    assert world.seen().findings(kind="protected_pods_evicted") == []


def test_replicas_that_a_budget_let_go_one_by_one_were_not_lost_at_once(world):
    world.plant(*(pods := [replica("cart", number, "web-0") for number in range(2)]))
    delete(world.start(), why="Drifted")
    for number, pod in enumerate(pods):
        evict(world, pod, said="Drifted")
        world.plant(replica("cart", f"new{number}", "web-1", created=world.now, since=world.now + 3))
        world.advance(4)
    assert reasons(world) == {"cart": {"drift": 2}}
    assert world.seen().findings(kind="workload_lost_all_replicas") == []


def test_kept_nodes_are_put_down_to_the_workload_behind_a_budget_until_it_opens(world):
    labels = {"app": "db"}
    world.plant(
        objects.pod("db-0", "web-0", owner="StatefulSet", labels=labels), objects.disruption_budget("guard", labels)
    )
    message = "Pdb prevents pod evictions (PodDisruptionBudget=[default/guard])"
    world.start().plant(objects.event(world.node("web-0", "web"), "DisruptionBlocked", message, at=world.now))
    seen = world.advance(5 * MINUTE).seen()
    assert seen.value("held_nodes", nodepool="web", blocker="pdb") == 1
    assert (
        seen.value("workload_held_nodes", workload_namespace="default", workload_kind="StatefulSet", workload="db") == 1
    )
    assert rows(world)["db"].cpu_held == seen.value("held_cpu_cores", nodepool="web") > 0
    assert rows(world, namespace="shop") == {}
    world.plant(objects.disruption_budget("guard", labels, allowed=1))
    assert rows(world) == {}


def test_no_workload_is_blamed_for_the_limit_of_its_nodepool(world):
    message = "Not all pods would schedule, default/db-0 => all available instance types exceed limits for nodepool "
    blocked = objects.event(world.node("web-0", "web"), "DisruptionBlocked", f"{message}(NodePool=web)", at=world.now)
    world.start().plant(blocked)
    assert world.advance(MINUTE).seen().value("held_nodes", nodepool="web", blocker="limit") == 1
    assert rows(world) == {}


def test_on_demand_nodes_are_counted_only_where_spot_is_allowed():
    world, key = World(), "karpenter.sh/capacity-type"
    for name, types in ("mixed", ["spot", "on-demand"]), ("steady", ["on-demand"]):
        world.plant(pool := world.nodepool(name, nodeclass=name))
        pool["spec"]["template"]["spec"]["requirements"] = [{"key": key, "operator": "In", "values": types}]
        for number, asked in enumerate((types, ["on-demand"])):
            claim, node = world.machine(f"{name}-{number}", name)
            claim["spec"]["requirements"] = [{"key": key, "operator": "In", "values": asked}]
            claim["metadata"]["labels"][key] = "on-demand"
            world.plant(claim, node)
    report = world.start().engine.report(world.now)
    assert overview(report, None, "").on_demand == {"mixed": {"no_spot_capacity": 1, "unknown": 1}}


def test_a_wait_runs_from_unschedulable_to_bound_on_a_karpenter_node(world):
    world.plant(world.node("managed", None))
    since, nodes = world.ago(0), ("web-0", "managed", None)
    world.start().plant(*(replica("cart", node, None, unschedulable_since=since) for node in nodes))
    world.advance(50)
    world.uproot(replica("cart", None, None))
    for tag, node in ("web-0", "web-0"), ("managed", "managed"), ("had room", "web-1"):
        world.plant(replica("cart", tag, node, created=world.now, waiting=("ContainerCreating", "")))
    seen = world.settled()
    assert seen.value("pod_wait_seconds_count", nodepool="web") == 1
    assert seen.value("pod_wait_seconds_sum", nodepool="web") == 50
    assert (rows(world)["cart"].waited, rows(world)["cart"].longest_wait_seconds) == (1, 50)
