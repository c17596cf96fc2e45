import json

import msgspec
import pytest

from exporter.model.records import Budget, ClassRef, Exit, Requirement
from exporter.sources.kube.decoding.activity import decode_event, decode_lease
from exporter.sources.kube.decoding.claims import decode_claim
from exporter.sources.kube.decoding.common import MALFORMED, MAX_CONDITIONS, MAX_MESSAGE
from exporter.sources.kube.decoding.configuration import decode_class, decode_pool
from exporter.sources.kube.decoding.nodes import decode_node
from exporter.sources.kube.decoding.pods import (
    decode_agent_pod,
    decode_controller_pod,
    decode_pod,
    decode_unschedulable_pod,
)
from tests.lab import objects
from tests.lab.crds import AUTO_MODE, AWS
from tests.lab.objects import AMI, condition
from tests.lab.objects.pods import CREDENTIALS

T = 1_780_000_000
SECRET = "hunter2"
CLASS_OF = {
    "0.13": (AWS, "AWSNodeTemplate"),
    "0.30": (AWS, "AWSNodeTemplate"),
    "0.32": (AWS, "EC2NodeClass"),
    "0.37": (AWS, "EC2NodeClass"),
    "1.0": (AWS, "EC2NodeClass"),
    "1.14": (AWS, "EC2NodeClass"),
    "auto": (AUTO_MODE, "NodeClass"),
}
WITH_CLAIMS = list(CLASS_OF)[1:]


def read(decode, obj, **options):
    return decode(json.dumps(obj).encode(), **options)


def controller(env=None, *, credentials="none", sidecars=(), **container):
    pod = objects.controller_pod(credentials=credentials)
    own = pod["spec"]["containers"][0]
    own["env"] += [{"name": name, "value": value} for name, value in (env or {}).items()]
    pod["spec"]["containers"] = [*sidecars, own | container]
    return read(decode_controller_pod, pod)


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


@pytest.mark.parametrize("release", WITH_CLAIMS)
def test_a_claim_has_one_shape_in_every_release(release):
    built = objects.claim("a", "web", created=T, nodeclass="fast", drifted=("AMIDrift", T + 99), release=release)
    claim = read(decode_claim, built)
    assert (claim.pool, claim.class_ref) == ("web", ClassRef(*CLASS_OF[release], "fast"))
    assert (claim.launched, claim.registered, claim.initialized, claim.pending) == (T + 3, T + 30, T + 45, None)
    assert (claim.drifted.type, claim.drifted.reason, claim.drifted.since) == ("Drifted", "AMIDrift", T + 99)
    assert (claim.node_name, claim.instance_id) == ("a", objects.instance_id("a"))
    assert claim.ami == ("" if release == "0.30" else AMI)
    assert claim.labels["kubernetes.io/arch"] == "amd64"


@pytest.mark.parametrize("release", WITH_CLAIMS)
@pytest.mark.parametrize(
    ("step", "phase"), [("launched", "launch"), ("registered", "register"), ("initialized", "initialize")]
)
def test_a_step_is_pending_whether_it_is_false_or_unknown(release, step, phase):
    claim = read(decode_claim, objects.claim("a", reason="Because", release=release, **{step: None}))
    assert (claim.phase, claim.pending.type, claim.pending.reason) == (phase, step.title(), "Because")


def test_a_settled_claim_keeps_no_conditions_or_labels():
    claim = read(decode_claim, objects.claim("a", conditions=[condition("Drifted", False)]))
    assert (claim.conditions, claim.labels, claim.drifted) == ((), None, None)


@pytest.mark.parametrize(("lifetime", "expires"), [("720h", T + 720 * 3600), ("1h30m0s", T + 5400), ("Never", None)])
def test_expiry_counts_from_creation(lifetime, expires):
    assert read(decode_claim, objects.claim("a", created=T, expire_after=lifetime)).expires == expires


@pytest.mark.parametrize(("text", "at"), [(objects.timestamp(T), T), ("soon", None), ("0001-01-01T00:00:00Z", None)])
def test_a_bad_termination_annotation_does_not_lose_the_claim(text, at):
    built = objects.claim("a", annotations={"karpenter.sh/nodeclaim-termination-timestamp": text})
    assert read(decode_claim, built).force_deleted_at == at


@pytest.mark.parametrize("release", CLASS_OF)
def test_a_pool_has_one_shape_in_every_release(release):
    options = {"limits": {"memory": "2Gi", "cpu": 8}, "usage": {"cpu": "1500m", "pods": "29"}, "release": release}
    pool = read(
        decode_pool, objects.nodepool(nodeclass="fast", requirements=[objects.requirement("a", "b")], **options)
    )
    assert pool.class_ref == ClassRef(*CLASS_OF[release], "fast")
    assert pool.requirements == (Requirement("a", "In", ("b",)),)
    assert pool.limits == (("cpu", 8, 1.5), ("memory", 2 << 30, 0))
    assert pool.reports_conditions == (release in ("1.0", "1.14", "auto"))


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        (0, 0),
        (2.5, 2.5),
        ("100m", 0.1),
        ("1k", 1000),
        ("1Ki", 1024),
        ("1.5Ti", 1.5 * 2**40),
        ("1e3", 1000),
        ("1E", 1e18),
    ],
)
def test_quantities(quantity, value):
    pool = read(decode_pool, objects.nodepool(limits={"cpu": quantity}, usage={"cpu": quantity}))
    assert pool.limits == (("cpu", value, value),)


@pytest.mark.parametrize("quantity", ["lots", "", "NaN", "1e999", "1e9999999", "1e1.5"])
def test_a_limit_that_is_no_number_is_left_out_and_the_pool_is_kept(quantity):
    limits, usage = {"cpu": quantity, "memory": 4, "nodes": 2}, {"memory": quantity}
    assert read(decode_pool, objects.nodepool(limits=limits, usage=usage)).limits == (("nodes", 2, 0),)


def test_budgets_keep_their_schedule_and_reasons():
    nightly = {"nodes": 0, "reasons": ["Drifted"], "schedule": "@daily", "duration": "8h"}
    pool = read(decode_pool, objects.nodepool(budgets=[{}, nightly]))
    assert pool.budgets == (Budget("10%"), Budget("0", ("Drifted",), "@daily", "8h"))


@pytest.mark.parametrize("size", ["9" * 400, "-1", "half"])
def test_a_budget_that_is_no_count_is_kept_as_invalid(size):
    assert read(decode_pool, objects.nodepool(budgets=[{"nodes": size}])).budgets == (Budget(""),)


@pytest.mark.parametrize(
    ("reference", "group", "kind"),
    [
        ({"group": "example.com", "kind": "Shape"}, "example.com", "Shape"),
        ({"apiVersion": "example.com/v1", "kind": "Shape"}, "example.com", "Shape"),
        ({"apiVersion": AWS}, AWS, "EC2NodeClass"),
        ({"apiVersion": "v1beta1", "kind": "EC2NodeClass"}, AWS, "EC2NodeClass"),
        ({"kind": "AKSNodeClass"}, "karpenter.azure.com", "AKSNodeClass"),
    ],
)
def test_what_a_class_reference_leaves_out_is_filled_in(reference, group, kind):
    pool = read(decode_pool, objects.nodepool(nodeclass={"name": "a", **reference}, release="0.37"))
    assert pool.class_ref == ClassRef(group, kind, "a")


def test_a_provisioner_with_an_inline_provider_has_no_class():
    built = objects.nodepool(release="0.13") | {"spec": {"provider": {"instanceProfile": "node"}}}
    assert read(decode_pool, built).class_ref is None


@pytest.mark.parametrize("release", list(CLASS_OF)[:-1])
@pytest.mark.parametrize(("alias", "follows"), [("al2023@latest", True), ("al2023@v20260101", False), (None, False)])
def test_a_class_follows_the_latest_ami_unless_it_is_pinned(release, alias, follows):
    assert read(decode_class, objects.nodeclass(alias=alias, release=release)).follows_latest_ami is follows


@pytest.mark.parametrize(
    ("release", "spec", "follows"),
    [
        ("1.14", {"amiSelectorTerms": [{"name": "node-v20260101"}]}, False),
        ("1.14", {"amiSelectorTerms": [{"name": "node-*"}]}, True),
        ("1.14", {"amiSelectorTerms": [{"tags": {"team": "web"}}]}, True),
        ("1.14", {"amiSelectorTerms": [{"ssmParameter": "/images/node"}]}, True),
        ("1.14", {"amiSelectorTerms": [{"id": AMI}, {"name": "node-?"}]}, True),
        ("0.30", {"amiSelector": {"aws::ids": AMI}}, False),
        ("0.30", {"amiSelector": {"aws::name": "node-v20260101", "aws::owners": "self"}}, False),
        ("0.30", {"amiSelector": {"aws::name": "node-*"}}, True),
        ("0.30", {"amiSelector": {"team": "web"}}, True),
        ("auto", {}, None),
    ],
)
def test_only_an_id_a_full_name_or_a_version_pins(release, spec, follows):
    assert read(decode_class, objects.nodeclass(spec=spec, release=release)).follows_latest_ami is follows


@pytest.mark.parametrize(
    ("options", "schema", "reports"),
    [
        ({"release": "0.32"}, None, False),
        ({"release": "0.32"}, True, True),
        ({"release": "0.37"}, False, True),
        ({"reconciled": False}, None, True),
        ({"reconciled": False}, False, False),
    ],
)
def test_conditions_are_expected_by_the_schema_or_else_by_the_status(options, schema, reports):
    assert read(decode_class, objects.nodeclass(**options), schema_has_conditions=schema).reports_conditions is reports


@pytest.mark.parametrize("status", [{"subnets": ["a"]}, {"amis": {"a": "b"}}, {"resources": [1]}])
def test_another_providers_status_may_use_a_known_name_in_its_own_way(status):
    built = objects.nodeclass() | {
        "apiVersion": "example.com/v1",
        "status": {"conditions": [condition("Ready")], **status},
    }
    assert [each.type for each in read(decode_class, built).conditions] == ["Ready"]


@pytest.mark.parametrize(
    ("decode", "build", "field"),
    [
        (decode_class, lambda value: objects.nodeclass(spec={"userData": value}), "userData"),
        (decode_pool, lambda value: objects.nodepool(template={"taints": [{"value": value}]}), "template.spec.taints"),
        (decode_pool, lambda value: objects.nodepool(template={"labels": {"a": value}}, release="0.30"), "labels"),
    ],
)
def test_digests_name_the_edited_field_and_keep_no_value(decode, build, field):
    before, after = read(decode, build("old")), read(decode, build(SECRET))
    assert {name for name, _ in before.spec_digests.items() ^ after.spec_digests.items()} == {field}
    assert SECRET.encode() not in msgspec.msgpack.encode(after)


def test_the_order_of_keys_is_no_edit():
    one, other = (objects.nodeclass(spec={"tags": tags}) for tags in ({"a": "1", "b": "2"}, {"b": "2", "a": "1"}))
    assert read(decode_class, one).spec_digests == read(decode_class, other).spec_digests


def test_only_writes_to_the_spec_date_an_edit():
    built = objects.nodepool()
    writes = {T: "f:spec", T + 5: "f:spec", T + 9: "f:status"}
    fields = [{"time": objects.timestamp(at), "fieldsV1": {part: {}}} for at, part in writes.items()]
    built["metadata"]["managedFields"] = fields
    assert read(decode_pool, built).spec_written == T + 5


def test_conditions_and_messages_are_bounded():
    many = [condition(f"Type{number}", message="x" * 2 * MAX_MESSAGE) for number in range(2 * MAX_CONDITIONS)]
    kept = read(decode_class, objects.nodeclass(conditions=many)).conditions
    assert (len(kept), max(len(each.message) for each in kept)) == (MAX_CONDITIONS, MAX_MESSAGE)


@pytest.mark.parametrize(
    ("options", "workload"),
    [
        ({}, True),
        ({"owner": None}, True),
        ({"phase": "Pending"}, True),
        ({"owner": "DaemonSet"}, False),
        ({"owner": "Node"}, False),
        ({"owner": "Job", "phase": "Succeeded"}, False),
        ({"phase": "Failed"}, False),
        ({"deleted": T}, False),
        ({"owner": "StatefulSet", "deleted": T}, True),
        ({"owner": "StatefulSet", "phase": "Failed"}, False),
    ],
    ids=str,
)
def test_which_pods_keep_a_node_from_being_empty(options, workload):
    assert read(decode_pod, objects.pod("a", "node", **options)).workload is workload


@pytest.mark.parametrize(("api_version", "workload"), [("apps/v1", False), ("apps.kruise.io/v1alpha1", True)])
def test_any_owner_counts_but_only_kubernetes_own_daemonset(api_version, workload):
    pod = objects.pod("a", "node")
    pod["metadata"]["ownerReferences"].append({"apiVersion": api_version, "kind": "DaemonSet"})
    assert read(decode_pod, pod).workload is workload


@pytest.mark.parametrize(
    ("options", "status", "waits"),
    [
        ({}, {}, True),
        ({"owner": "DaemonSet"}, {}, False),
        ({"owner": "StatefulSet", "deleted": T}, {}, False),
        ({}, {"nominatedNodeName": "node"}, False),
        ({}, {"conditions": [condition("PodScheduled", False, T, "SchedulingGated")]}, False),
        ({}, {"conditions": None}, False),
    ],
)
def test_which_pods_wait_for_a_new_node(options, status, waits):
    built = objects.pod("a", unschedulable_since=T, **options)
    built["status"] |= status
    pod = read(decode_unschedulable_pod, built)
    assert (pod and pod.unschedulable_since) == (T if waits else None)


def test_an_agent_pod_says_since_when_it_has_been_unready():
    pod = read(decode_agent_pod, objects.agent_pod("node", ready=False, since=T))
    assert (pod.node_name, pod.ready, pod.since) == ("node", False, T)


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("karpenter/controller:v0.13.2", "0.13.2"),
        ("karpenter/controller:1.14.1@sha256:0123", "1.14.1"),
        ("mirror.test:5000/controller:1.2.0-rc.1", "1.2.0-rc.1"),
        ("mirror.test:5000/controller@sha256:0123", "unknown"),
        ("karpenter/controller:latest", "unknown"),
    ],
)
def test_the_version_is_in_the_controllers_own_image(image, version):
    assert controller(image=image, sidecars=[{"name": "mesh", "image": "mesh:9.9.9"}]).version == version


def test_a_pod_with_the_label_but_no_controller_is_passed_over():
    assert controller(name="hook", image="kubectl:1.30.0") is None
    assert controller(name="karpenter").container == "karpenter"


@pytest.mark.parametrize(
    ("env", "gates"),
    [
        ({}, {}),
        ({"FEATURE_GATES": "NodeRepair=true, Drift=False,"}, {"Drift": False, "NodeRepair": True}),
        ({"FEATURE_GATES": "A=maybe,B=true", "AWS_FEATURE_GATES": "C=false"}, {"B": True, "C": False}),
    ],
)
def test_feature_gates(env, gates):
    assert dict(controller(env).feature_gates) == gates


@pytest.mark.parametrize(
    ("env", "container", "source"),
    [
        *((env, {}, source) for source, env in CREDENTIALS.items()),
        (CREDENTIALS["pod_identity"] | CREDENTIALS["irsa"], {}, "irsa"),
        (CREDENTIALS["irsa"] | CREDENTIALS["static"], {}, "static"),
        ({"AWS_ACCESS_KEY_ID": None}, {}, "static"),  # from a Secret
        ({"AWS_ROLE_ARN": "role"}, {}, "none"),
        ({"AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://127.0.0.1/sidecar"}, {}, "unknown"),
        ({"AWS_PROFILE": "production"}, {}, "unknown"),
        ({}, {"envFrom": [{"secretRef": {"name": "aws"}}]}, "unknown"),
    ],
)
def test_the_credential_source_is_the_first_that_the_sdk_would_take(env, container, source):
    pod = controller(env, **container)
    assert pod.credentials == source
    assert not any(value in repr(pod) for value in env.values() if value)


@pytest.mark.parametrize(
    ("env", "lease"),
    [
        ({}, "karpenter-leader-election"),
        ({"LEADER_ELECTION_NAME": "ours"}, "ours"),
        ({"DISABLE_LEADER_ELECTION": "true"}, None),
        ({"LEADER_ELECT": "false"}, None),
    ],
)
def test_which_lease_a_controller_takes(env, lease):
    assert controller(env).lease_name == lease


def test_a_crashing_controller_keeps_its_last_exit():
    pod = read(decode_controller_pod, objects.controller_pod(ready=False, restarts=4, last_exit=(1, T, T + 120)))
    assert (pod.ready, pod.restarts, pod.last_exit) == (False, 4, Exit(1, "Error", T, T + 120))


def test_a_released_lease_has_no_holder():
    lease = read(decode_lease, objects.lease(T + 0.5, None, duration=1))
    assert (lease.holder, lease.renewed, lease.duration) == ("", T + 0.5, 1)


@pytest.mark.parametrize(
    ("change", "at"),
    [
        ({}, T),
        ({"source": {}, "lastTimestamp": None, "eventTime": objects.timestamp(T + 1)}, T + 1),
        ({"series": {"lastObservedTime": objects.timestamp(T + 2)}}, T + 2),
        ({"source": {"component": "default-scheduler"}}, None),
        ({"reason": "Nominated"}, None),
    ],
)
def test_only_karpenters_useful_events_are_kept_with_their_latest_time(change, at):
    event = read(decode_event, objects.event(objects.pod("a"), "FailedScheduling", at=T) | change)
    assert (event and event.at) == at


@pytest.mark.parametrize(
    ("decode", "obj"),
    [
        (decode_node, {"metadata": {}}),
        (decode_node, objects.node("a") | {"status": {"conditions": "none"}}),
        (decode_claim, objects.claim("a", conditions=[{"type": "Drifted", "lastTransitionTime": "now", "status": ""}])),
        (decode_pool, objects.nodepool(nodeclass={"kind": "Nameless"})),
        (decode_controller_pod, objects.controller_pod(restarts=10**400)),
        (decode_controller_pod, objects.controller_pod(last_exit=(10**400, T, T))),
        (decode_lease, objects.lease(duration=10**400)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_what_cannot_be_understood_is_refused(decode, obj):
    with pytest.raises(MALFORMED):
        read(decode, obj)
