import pytest

from exporter.sources.aws import instances
from tests.lab.aws import CLUSTER, karpenter_tags

TAGS = "".join(f"<item><key>{key}</key><value>{value}</value></item>" for key, value in karpenter_tags().items())
ADDRESSES = "<item><privateIpAddress>10.0.0.1</privateIpAddress></item>" * 3
INTERFACE = f"<item><privateIpAddressesSet>{ADDRESSES}</privateIpAddressesSet></item>"
NETWORK = f"<networkInterfaceSet>{INTERFACE}</networkInterfaceSet>"


def page(*reservations):
    def instance(id_):
        launch = "<launchTime>2026-06-01T12:00:00.000Z</launchTime>"
        return f"\n<item><instanceId>{id_}</instanceId>{launch}{NETWORK}<tagSet>{TAGS}</tagSet></item>"

    items = "".join(f"<item><instancesSet>{''.join(map(instance, ids))}</instancesSet></item>" for ids in reservations)
    return (
        '<?xml version="1.0"?><DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
        f"<reservationSet>{items}</reservationSet><nextToken>more</nextToken></DescribeInstancesResponse>"
    ).encode()


@pytest.mark.parametrize("chunk", [1, 37, 500, 100_000])
def test_each_instance_is_read_once_wherever_the_page_is_cut(monkeypatch, chunk):
    monkeypatch.setattr(instances, "CHUNK", chunk)
    read = instances.read_page(page("abc", "", "d", "ef"), CLUSTER)
    assert [(each.id, each.addresses) for each in read["Instances"]] == [(id_, 3) for id_ in "abcdef"]
    assert read["NextToken"] == "more"
