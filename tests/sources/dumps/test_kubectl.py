"""What a real kubectl prints."""

import subprocess

import pytest

from exporter.sources.dumps import DUMP_COMMAND
from tests.lab.objects.claims import claim
from tests.lab.objects.nodes import node
from tests.lab.objects.pods import pod
from tests.lab.objects.pools import nodeclass, nodepool
from tests.lab.programs import find
from tests.sources.dumps.samples import bodies, documents, refusal

GET_ALL = DUMP_COMMAND.removeprefix("kubectl ").removesuffix(" -o json > dump.json")


@pytest.fixture
def kubectl(cluster, tmp_path):
    cluster.plant(node("a"), claim("a"), nodepool("default"), nodeclass("default"), pod("web", "a"))
    command = [find("kubectl"), f"--kubeconfig={cluster.kubeconfig()}", f"--cache-dir={tmp_path}"]

    def run(arguments):
        return subprocess.run(command + arguments.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    return run


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return str(value).lower() if isinstance(value, int | float) else value


def test_the_dump_command_gives_the_same_objects_in_each_format(kubectl):
    expected = as_text(bodies(kubectl(f"{GET_ALL} -o json")))
    assert {body["kind"] for body in expected} >= {"Node", "NodeClaim", "NodePool", "EC2NodeClass", "Pod"}
    assert bodies(kubectl(f"{GET_ALL} -o yaml") * 2) == expected * 2


def test_a_raw_list_is_read_beside_an_error(kubectl):
    (found,) = documents(kubectl("get machines") + kubectl("get --raw /api/v1/nodes"))
    assert (found.api_version, found.kind) == ("v1", "Node")


def test_output_for_people_is_refused(kubectl):
    for kind in ("nodes", "pods", "nodeclaims"):
        assert "kubectl describe" in refusal(kubectl(f"describe {kind} -A"))
        assert "a table" in refusal(kubectl(f"get {kind} -A"))
    assert "a message from kubectl" in refusal(kubectl("get nodes,machines -o json"))
