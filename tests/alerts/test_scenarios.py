"""Every scenario's real exposition under the shipped rules, on the virtual clock.

A scenario is a snapshot, which is left to age for 24 minutes: longer than any `for` that it could meet, and shorter
than its oldest event takes to leave the exporter's one-hour windows. Only ScaleUp moves on meanwhile, because a boot
that never ends is trouble.
"""

import pytest

from tests.alerts.timeline import alert, shipped_rules
from tests.lab import objects
from tests.lab.stage import MINUTE
from tests.lab.world import World
from tests.scenarios.catalog import INCIDENTS, prepared
from tests.scenarios.founding import FOUNDING
from tests.scenarios.normal import NORMAL, ScaleUp

PLAYED, BOOTED, RESTART, END = 2, 9, 14, 26
CLUSTERS = "rolled", "restarted", "scraped-late"

# Each incident's alerts, and what their descriptions say.
EXPECTED = {
    "MissingAgent": {"CredentialEndpointDown": "Cause: agent_missing. The probe fails with connect_timeout."},
    "RemovedAgent": {"CredentialEndpointDown": "The probe fails with refused."},
    "ReplacementLoop": {"NodeReplacementLoop": "Cause: kubelet_silent."},
    "LoopWhereDeadNodesStay": {"NodeReplacementLoop": "kubelet_silent", "NodeNotReadyAndEmpty": "batch-0"},
    "LatchedClass": {"NodeClassLatched": "Pool gpu cannot launch."},
    "EmptyNotReadyNode": {"NodeNotReadyAndEmpty": "cause cni."},
    "MysteryDrift": {"DriftStorm": "to ami-0f9e8d7c6b5a40312. The class follows the latest AMI."},
    "DriftAfterUpgrade": {"DriftStorm": "Karpenter went from 0.32.1 to 0.37.3"},
    "WrongAccessEntry": {"LaunchesFailing": "Cause: not_joined."},
    "UnusableDiskKey": {"LaunchesFailing": "EC2 says Client.InvalidKMSKey.InvalidState."},
    "LaunchDenied": {"LaunchesFailing": "Cause: authorization."},
    "QuotaUsedUp": {"LaunchesFailing": "Cause: quota."},
    "SubnetFull": {"LaunchesFailing": "Cause: subnet_full."},
    "LaunchFailsWithNoEvent": {"LaunchesUnreliable": "Cause: unknown."},
    "StartupTaintStays": {"NodeClaimStuck": "waiting for ebs.csi.aws.com/agent-not-ready."},
    "NoDevicePlugin": {"NodeClaimStuck": "at initialize, waiting for nvidia.com/gpu."},
    "FlappingNode": {"NodeFlapping": "Cause: pleg."},
    "RepairBlocked": {"NodeRepairBlocked": "50% of its nodes", "NodeNotReady": "cause kubelet_silent."},
    "DrainHeld": {"NodeStuckTerminating": "at drain."},
    "VolumeNeverDetaches": {"NodeStuckTerminating": "at volume_detachment."},
    "InstanceTooSmall": {"NodesNeverUsed": "pool tiny"},
    "SecurityGroupAddedAfterLaunch": {"DriftLoop": "Differs: sg-0c0a11ab1e."},
    "RolloutToBrokenAmi": {"RolloutFailing": "to ami-0badbadbadbadbad0. Launches: not_joined."},
    "BudgetUsedUp": {"DriftBlocked": "Cause: budget. The oldest drifted 22h", "NodeNotReadyAndEmpty": "frozen-0"},
    "PdbHoldsDrift": {"DriftBlocked": "Cause: pdb."},
    "AnnotationHoldsDrift": {"DriftBlocked": "Cause: do_not_disrupt."},
    "ValidationDenied": {"NodeClassNotReady": "ValidationSucceeded: RunInstancesAuthCheckFailed. Pool audited"},
    "NodesExpireUnderBrokenClass": {"NodeClassNotReady": "The next node expires in 2h"},
    "CredentialsNeverInjected": {"ControllerNoLeader": "Cause: no_credentials."},
    "PodsWaitOnLimit": {"PodsUnschedulable": "3 with cause limit."},
    "PodsMatchNoPool": {"PodsUnschedulable": "3 with cause no_matching_pool."},
    "ControllerDoesNothing": {"PodsUnschedulable": "Claims launching: 0."},
    "LeakedInstances": {"LeakedInstances": "i-0aaaaaaaaaaaaaaa1: 10d"},
}


def expected_alerts(scenario, clusters):
    def subject(name):
        if name.startswith("NodeClass"):
            return {"nodeclass": scenario.pool, "kind": "EC2NodeClass"}
        return {} if name.startswith(("Credential", "Controller", "Pods")) else {"nodepool": scenario.pool}

    return [alert(name, cluster, **subject(name)) for name in EXPECTED[scenario.__name__] for cluster in clusters]


def exposition(world):
    """Less the metrics that no rule reads."""
    read = str(shipped_rules())
    return [sample for sample in world.seen().samples if sample[0] in read]


def finish_booting(story):
    world = story.stage
    created = world.ago(150 + (BOOTED - PLAYED) * MINUTE)
    for number in range(50):
        ready = {"created": created, "node": {"since": world.now}, "initialized": world.now}
        world.plant(*world.machine(f"{story.pool}-new-{number}", story.pool, **ready))
    world.uproot(objects.pod("waiting-0"))


def record(timeline, scenario, release):
    """Three clusters see the same: two replicas that are replaced, one that restarts, and one first scraped late."""
    world = World(release, with_aws=scenario.needs_aws)
    [story] = prepared(world, scenario)
    world.start()
    for minute in range(END + 1):
        if minute == PLAYED:
            story.play()
        if minute == BOOTED and scenario is ScaleUp:
            finish_booting(story)
        world.advance(MINUTE)
        if minute <= RESTART:
            samples = exposition(world)
            for pod in "old-0", "old-1":
                timeline.scrape(minute, samples, "rolled", pod)
            timeline.scrape(minute, samples, "restarted")
        if minute == RESTART:
            world.start()
        if minute >= RESTART:
            samples = exposition(world)
            for pod in "new-0", "new-1":
                timeline.scrape(minute, samples, "rolled", pod, started=RESTART)
        if minute > RESTART + 2:
            timeline.scrape(minute, samples, "restarted", started=RESTART + 2)
        if minute >= PLAYED:  # so its counters begin above zero
            timeline.scrape(minute, samples, "scraped-late", started=RESTART if minute >= RESTART else 0)


@pytest.mark.parametrize(("scenario", "release"), [(each, release) for each in INCIDENTS for release in each.releases])
def test_an_incident_raises_its_alerts_once_and_pages_at_most_once(timeline, scenario, release):
    record(timeline, scenario, release)
    alerts = expected_alerts(scenario, CLUSTERS)
    timeline.ever_fired(END, *alerts)
    timeline.fires_throughout(RESTART - 1, END, *alerts)
    timeline.check()

    pages = [each for each in expected_alerts(scenario, ["one"]) if each["severity"] == "critical"]
    assert len(pages) == any(severity == "critical" for _, severity in scenario.alarms)
    texts = timeline.descriptions(RESTART - 1, *alerts)
    for phrase in EXPECTED[scenario.__name__].values():
        assert sum(phrase in text for text in texts) >= len(CLUSTERS), texts


@pytest.mark.parametrize("scenario", NORMAL)
def test_normal_life_raises_nothing(timeline, scenario):
    record(timeline, scenario, scenario.releases[-1])
    timeline.ever_fired(END)
    timeline.check()


@pytest.mark.parametrize("scenario", FOUNDING)
def test_a_mended_incident_resolves_at_once_and_nothing_follows(timeline, scenario):
    world = World()
    [story] = prepared(world, scenario)
    world.start()
    for minute in range(END + 1):
        if step := {PLAYED: story.play, BOOTED: story.mend}.get(minute):
            step()
        timeline.scrape(minute, exposition(world.advance(MINUTE)))
    timeline.fires(BOOTED - 1, *expected_alerts(scenario, "a"))
    timeline.fires_throughout(BOOTED, BOOTED + 4)
    timeline.check()
