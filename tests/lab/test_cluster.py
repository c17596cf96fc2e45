import json
import ssl
import urllib.request

import pytest

from tests.lab import crds
from tests.lab.client import ApiError
from tests.lab.objects import (
    LONG_AGO,
    agent_pod,
    claim,
    condition,
    controller_pod,
    event,
    lease,
    node,
    nodeclass,
    nodepool,
    pod,
    requirement,
    timestamp,
)

CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"


def holds(stored, written):
    """Whether all that was written is there, whatever defaults the server added."""
    if isinstance(written, dict):
        return all(holds(stored.get(key, {}), value) for key, value in written.items())
    if isinstance(written, list):
        return len(stored) == len(written) and all(map(holds, stored, written))
    return stored == written


def open_as(cluster, token, path):
    request = urllib.request.Request(cluster.url + path, headers={"Authorization": f"Bearer {token}"})
    return urllib.request.urlopen(request, context=ssl.create_default_context(cafile=cluster.ca_file))


@pytest.mark.parametrize("source", [*crds.RELEASES, *crds.upstream_releases()], ids=lambda s: getattr(s, "name", s))
def test_karpenter_objects_are_stored_whole_on_every_release(shared_cluster, source):
    release = getattr(source, "name", source)
    shared_cluster.reset()
    shared_cluster.install_crds(source)
    arm = [requirement("kubernetes.io/arch", "arm64")]
    objects = [
        nodepool(requirements=arm, limits={"cpu": "8"}, usage={"cpu": "2"}, release=release),
        nodeclass(release=release),
        nodeclass("pinned", alias=None, amis=[("ami-0abc", arm)], release=release),
    ]
    if release != "0.13":
        objects += [claim(f"no-{s}", release=release, **{s: None}) for s in ("launched", "registered", "initialized")]
        objects += [claim("old", drifted=("AMIDrift", LONG_AGO), last_pod_event=LONG_AGO, release=release)]

    for written in objects:
        stored = shared_cluster.apply(written)
        assert holds(stored, {"spec": written["spec"], "status": written["status"]}), (stored, written)


@pytest.mark.parametrize(("release", "other_version"), [("0.37", "v1"), ("1.0", "v1beta1")])
def test_only_the_stored_version_can_be_read_while_the_webhook_is_down(shared_cluster, release, other_version):
    shared_cluster.install_crds(release)
    written = claim("a", release=release)
    shared_cluster.plant(written)

    assert shared_cluster.get(written)
    with pytest.raises(ApiError, match=r"conversion webhook.*127\.0\.0\.1"):
        shared_cluster.get(written | {"apiVersion": f"karpenter.sh/{other_version}"})


def every_kind(**meta):
    return [
        node("a", ready=False, **meta),
        claim("a", **meta),
        pod("web-1", "a", namespace="shop", **meta),
        pod("web-2", unschedulable_since=LONG_AGO, **meta),
        controller_pod(ready=False, restarts=3, last_exit=(1, LONG_AGO, LONG_AGO + 120), **meta),
        agent_pod("a", **meta),
        lease(LONG_AGO, **meta),
        event(claim("a"), "DisruptionBlocked", "held", at=LONG_AGO, **meta),
    ]


def test_applied_objects_can_be_replaced_and_reset_removes_them(cluster):
    first = cluster.apply(*every_kind())
    second = cluster.apply(*every_kind(labels={"edited": "yes"}))

    for before, after, written in zip(first, second, every_kind(), strict=True):
        assert after["metadata"]["uid"] == before["metadata"]["uid"]
        assert after["metadata"]["labels"]["edited"] == "yes"
        assert holds(after.get("status"), written.get("status"))
    assert first[-1]["involvedObject"]["uid"] == first[1]["metadata"]["uid"]
    assert cluster.apply(pod("web-2", "a"))["spec"]["nodeName"] == "a"
    cluster.reset()
    assert not any(map(cluster.get, first))


def test_planted_objects_keep_their_own_times_through_updates(cluster):
    for objects in every_kind(), every_kind(deleted=LONG_AGO + 60, finalizers=["lab.test/hold"]):
        cluster.plant(*objects)
        for written in objects:
            assert holds(cluster.get(written), written)
    cluster.remove(*objects)
    assert not any(map(cluster.get, objects))


def test_planting_is_seen_by_a_watch(cluster):
    start = cluster.plant(claim("a"))["metadata"]["resourceVersion"]
    cluster.load([claim("b")])
    cluster.plant(claim("a", generation=2))
    cluster.uproot(claim("b"))

    with open_as(cluster, cluster.token, f"{CLAIMS}?watch=1&resourceVersion={start}") as stream:
        assert [json.loads(stream.readline())["type"] for _ in range(3)] == ["ADDED", "MODIFIED", "DELETED"]


def test_a_planted_object_can_be_patched_and_deleted_like_any_other(cluster):
    old = cluster.plant(node("a"))
    patched = cluster.patch(old, {"spec": {"unschedulable": True}, "status": {"conditions": [condition("X")]}})

    assert patched["metadata"]["creationTimestamp"] == timestamp(LONG_AGO)
    assert (patched["spec"]["unschedulable"], patched["status"]["conditions"][0]["type"]) == (True, "X")
    assert cluster.delete(old)["metadata"]["deletionTimestamp"]
    assert cluster.apply(pod("p", deleted=LONG_AGO))["metadata"]["deletionTimestamp"]


def test_removed_crds_take_their_objects_along(cluster):
    cluster.apply(claim("a"))
    cluster.remove_crds()
    assert cluster.request("GET", CLAIMS, tolerate=[404]) is None

    cluster.install_crds("1.14", crds.crd("karpenter.azure.com", "AKSNodeClass", "v1beta1"))
    assert cluster.request("GET", CLAIMS)["items"] == []
    assert cluster.request("GET", "/apis/karpenter.azure.com/v1beta1/aksnodeclasses")["items"] == []


def test_a_service_account_may_read_nothing_by_default(cluster):
    with pytest.raises(urllib.request.HTTPError, match="403"):
        open_as(cluster, cluster.service_account_token("monitoring", "nobody"), "/api/v1/nodes")


def test_a_watch_from_before_a_restart_and_compaction_is_gone(own_cluster):
    start = own_cluster.plant(node("a"))["metadata"]["resourceVersion"]
    own_cluster.kill_apiserver()
    own_cluster.plant(node("b"))
    own_cluster.compact()
    own_cluster.start_apiserver()

    assert len(own_cluster.request("GET", "/api/v1/nodes?resourceVersion=0")["items"]) == 2
    with open_as(own_cluster, own_cluster.token, f"/api/v1/nodes?watch=1&resourceVersion={start}") as stream:
        assert json.loads(stream.readline())["object"]["code"] == 410
