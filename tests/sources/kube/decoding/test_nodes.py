import pytest

from exporter.sources.kube.decoding.nodes import decode_node
from tests.lab import objects
from tests.lab.objects import condition
from tests.sources.kube.decoding.samples import CLASS_OF, T, read


@pytest.mark.parametrize("release", CLASS_OF)
def test_a_node_names_its_pool_in_every_release(release):
    node = read(decode_node, objects.node("a", "web", created=T, since=T + 9, release=release))
    assert (node.pool, node.ready, node.initialized, node.condition.since) == ("web", True, True, T + 9)
    assert (node.provider_id, node.runs_agent_pod) == (objects.provider_id("a"), release != "auto")


def test_a_node_without_a_status_is_not_ready():
    node = read(decode_node, objects.node("a", None) | {"status": {}})
    assert (node.pool, node.ready, node.condition) == ("", False, None)


def test_only_conditions_that_report_trouble_are_faults():
    reported = {"DiskPressure": True, "KernelReady": False, "StorageReady": True, "PIDPressure": None, "Custom": True}
    node = read(decode_node, objects.node("a", conditions=[condition(*each) for each in reported.items()]))
    assert [fault.type for fault in node.faults] == ["DiskPressure", "KernelReady"]


@pytest.mark.parametrize(
    ("taint", "disrupted"), [("karpenter.sh/disrupted", True), ("karpenter.sh/disruption", True), ("gpu", False)]
)
def test_a_node_is_disrupted_under_either_name_of_the_taint(taint, disrupted):
    assert read(decode_node, objects.node("a", taints=[{"key": taint}])).disrupted == disrupted
