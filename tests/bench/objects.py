"""The lab's objects, filled out to the size that they have in a real cluster."""

import functools
import hashlib

from tests.lab import objects
from tests.lab.objects import LONG_AGO, condition, requirement, timestamp
from tests.lab.objects.common import owned_by
from tests.lab.objects.workloads import LETTERS

POOLS = 20
FIRST_NODES_STATUS = {}  # while a stand-in kubelet serves Karpenter's log there
BORN = LONG_AGO - 86400
ZONES = ("us-west-2a", "us-west-2b", "us-west-2c")
TYPES = [f"{family}.{size}xlarge" for family in ("c6i", "c7i", "m6a", "m6i", "m7i", "r6i") for size in (2, 4, 8, 12)]
AGENT = "eks-pod-identity-agent"
DAEMONS = {0: AGENT, 1: "aws-node", 3: "kube-proxy"}  # by a pod's slot on its node
APPS = 5000  # Deployments
FACTS = {
    "category": "m",
    "cpu": "16",
    "cpu-manufacturer": "intel",
    "cpu-sustained-clock-speed-mhz": "3500",
    "ebs-bandwidth": "10000",
    "encryption-in-transit-supported": "true",
    "family": "m6i",
    "generation": "6",
    "hypervisor": "nitro",
    "memory": "65536",
    "network-bandwidth": "6250",
    "size": "4xlarge",
}
RESOURCES = {"cpu": "16", "ephemeral-storage": "104779756Ki", "hugepages-2Mi": "0", "memory": "64Gi", "pods": "234"}
LIST_KEYS = ("type", "mountPath", "uid", "name", "containerPort", "ip")


def node_name(number):
    return f"ip-10-{number >> 16}-{number >> 8 & 255}-{number & 255}.us-west-2.compute.internal"


def pool_name(number):
    return f"pool-{number % POOLS:02}"


def is_idle(number):
    """Whether the node's workloads have all finished, which makes it empty."""
    return number % 50 == 7


def pool_and_class(number):
    name = pool_name(number)
    needs = [requirement("karpenter.sh/capacity-type", "on-demand"), requirement("kubernetes.io/arch", "amd64")]
    pool = objects.nodepool(name, nodeclass=name, created=BORN, requirements=needs, limits={"cpu": "100000"})
    return [_managed(each, "helm", "karpenter") for each in (pool, objects.nodeclass(name, created=BORN))]


def node(number, *, heartbeat=LONG_AGO, **state):
    name, placement = node_name(number), _placement(number)
    labels = _labels(number) | {
        "beta.kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/instance-type": placement["instance_type"],
        "beta.kubernetes.io/os": "linux",
        "failure-domain.beta.kubernetes.io/region": "us-west-2",
        "failure-domain.beta.kubernetes.io/zone": placement["zone"],
    }
    annotations = {
        "alpha.kubernetes.io/provided-node-ip": _address(number),
        "csi.volume.kubernetes.io/nodeid": f'{{"ebs.csi.aws.com":"{objects.instance_id(name)}"}}',
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    state = {"created": BORN + 30, "since": BORN + 40, **state}
    result = objects.node(name, pool_name(number), labels=labels, annotations=annotations, **placement, **state)
    result["metadata"]["ownerReferences"] = owned_by("karpenter.sh/v1", "NodeClaim", _claim_name(number))
    for each in result["status"]["conditions"]:
        each.setdefault("reason", f"KubeletHasNo{each['type']}")
        each.setdefault("message", f"kubelet has no {each['type']}")
        each["lastHeartbeatTime"] = timestamp(heartbeat)
    result["status"] |= {
        "capacity": RESOURCES,
        "allocatable": RESOURCES,
        "addresses": [
            {"type": "InternalIP", "address": _address(number)},
            *({"type": kind, "address": name} for kind in ("InternalDNS", "Hostname")),
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "images": [_stored_image((number + offset) % APPS) for offset in range(25)],
        "nodeInfo": {
            **dict.fromkeys(("bootID", "machineID", "systemUUID"), _digest(name)[:32]),
            "architecture": "amd64",
            "containerRuntimeVersion": "containerd://2.1.4",
            "kernelVersion": "6.12.46-66.121.amzn2023.x86_64",
            "kubeletVersion": "v1.34.1-eks-113cf36",
            "operatingSystem": "linux",
            "osImage": "Amazon Linux 2023.9.20251014",
        },
    }
    if number == 0:
        result["status"] |= FIRST_NODES_STATUS
    return _managed(result, "karpenter", "kubelet")


def claim(number, *, created=BORN, conditions=(), **state):
    pool = pool_name(number)
    needs = [
        requirement("karpenter.k8s.aws/ec2nodeclass", pool),
        requirement("karpenter.k8s.aws/instance-category", "c", "m", "r"),
        requirement("karpenter.k8s.aws/instance-generation", "5", operator="Gt"),
        requirement("karpenter.sh/capacity-type", "on-demand"),
        requirement("karpenter.sh/nodepool", pool),
        requirement("kubernetes.io/arch", "amd64"),
        requirement("kubernetes.io/os", "linux"),
        requirement("node.kubernetes.io/instance-type", *TYPES),
        requirement("topology.kubernetes.io/zone", *ZONES),
    ]
    settled = [condition(kind, True, BORN + 600) for kind in ("ConsistentStateFound", "Consolidatable")]
    result = objects.claim(
        _claim_name(number),
        pool,
        node=node_name(number),
        nodeclass=pool,
        created=created,
        labels=_labels(number),
        conditions=[*(settled if created == BORN else ()), *conditions],
        spec={"requirements": needs, "resources": {"requests": {"cpu": "7500m", "memory": "15Gi", "pods": "30"}}},
        **_placement(number),
        **{"last_pod_event": BORN + 60, **state},
    )
    result["status"] |= {"capacity": RESOURCES, "allocatable": RESOURCES}
    return _managed(result, "karpenter", "karpenter")


def resident_pod(number, slot, **state):
    if slot in DAEMONS:
        return pod(DAEMONS[slot], name_suffix(number), number, **state)
    phase = "Succeeded" if is_idle(number) else "Running"
    return pod(f"app-{(number + slot * 167) % APPS}", name_suffix(100 * number + slot), number, phase=phase, **state)


def name_suffix(number):
    """Five letters, as Kubernetes generates them."""
    return "".join(LETTERS[number // 20**place % 20] for place in range(5))


def _revision(app):
    """Each Deployment has its own, by which its pods can be selected."""
    return "".join(LETTERS[int(digit, 16)] for digit in _digest(app)[:10])


def pod(app, suffix, number, *, phase="Running", created=BORN + 60, **state):
    """A pod on node `number`, or on none yet."""
    template, name = _pod_template(app), f"{app}-{_revision(app)}-{suffix}"
    host = None if number is None else node_name(number)
    namespace = template["metadata"]["namespace"]
    result = objects.pod(name, host, namespace=namespace, phase=phase, created=created, spec=template["spec"], **state)
    result["metadata"] |= template["metadata"]
    if host and phase == "Running":
        result["status"] = template["status"] | {"hostIP": _address(number)}
    return result


@functools.cache
def _pod_template(app):
    """What the pods of one owner share."""
    daemon, at = app in DAEMONS.values(), timestamp(BORN + 60)
    image, token = f"images.example/platform/{app}:v1.42.0", "kube-api-access-x7k2p"
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    resources = {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}}
    mounts = [{"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": True}]
    container = {
        "name": app,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": f"SETTING_{index}", "value": f"{app}-value-{index}"} for index in range(6)],
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "resources": resources,
        "livenessProbe": probe,
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": mounts,
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]
    pressures = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable") if daemon else ()
    spec = {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {"runAsNonRoot": True},
        "serviceAccountName": app,
        "terminationGracePeriodSeconds": 30,
        "tolerations": [
            {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute"}
            for taint in ("not-ready", "unreachable", *pressures)
        ],
        "volumes": [{"name": token, "projected": {"defaultMode": 420, "sources": sources}}],
    }
    running = {
        "name": app,
        "image": image,
        "imageID": f"{image.partition(':')[0]}@sha256:{_digest(image)}",
        "containerID": f"containerd://{_digest(app)}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "resources": resources,
        "state": {"running": {"startedAt": at}},
        "volumeMounts": mounts,
    }
    steps = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "conditions": [condition(step, True, BORN + 60) for step in steps],
        "containerStatuses": [running],
        "podIP": "10.64.0.10",
        "podIPs": [{"ip": "10.64.0.10"}],
        "qosClass": "Burstable",
        "startTime": at,
    }
    (owner,) = owned_by("apps/v1", *(("DaemonSet", app) if daemon else ("ReplicaSet", f"{app}-{_revision(app)}")))
    metadata = {
        "namespace": "kube-system" if daemon else f"team-{int(_digest(app), 16) % 30}",
        "generateName": f"{app}-{_revision(app)}-",
        "labels": {
            "app.kubernetes.io/name": app,
            "app.kubernetes.io/instance": app,
            "pod-template-hash": _revision(app),
        },
        "annotations": {"prometheus.io/scrape": "true", "checksum/config": _digest(app)},
        "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
    }
    template = {"apiVersion": "v1", "metadata": metadata, "spec": spec, "status": status}
    return _managed(template, "kube-controller-manager", "kubelet")


def _managed(obj, author, reporter):
    """With the managedFields of one client that wrote the object, and of one that wrote its status."""
    written = {key: obj["metadata"].get(key) for key in ("annotations", "finalizers", "labels", "ownerReferences")}
    entry = {"operation": "Update", "apiVersion": obj["apiVersion"], "time": timestamp(BORN), "fieldsType": "FieldsV1"}
    obj["metadata"]["managedFields"] = [
        entry | {"manager": author, "fieldsV1": _fields({"metadata": written, "spec": obj["spec"]})},
        entry | {"manager": reporter, "subresource": "status", "fieldsV1": _fields({"status": obj["status"]})},
    ]
    return obj


def _fields(value):
    if isinstance(value, dict):
        return {f"f:{key}": {} if key == "containerStatuses" else _fields(each) for key, each in value.items() if each}
    if isinstance(value, list) and (key := next((k for k in LIST_KEYS if k in value[0]), None)):
        return {f'k:{{"{key}":"{each[key]}"}}': {".": {}, **_fields(each)} for each in value}
    return {}


def _claim_name(number):
    return f"{pool_name(number)}-{number:05}"


def _placement(number):
    return {"zone": ZONES[number % len(ZONES)], "instance_type": TYPES[number // POOLS % len(TYPES)]}


def _labels(number):
    return {f"karpenter.k8s.aws/instance-{fact}": value for fact, value in FACTS.items()} | {
        "karpenter.k8s.aws/ec2nodeclass": pool_name(number),
        "topology.k8s.aws/zone-id": f"usw2-az{number % len(ZONES) + 1}",
        "topology.kubernetes.io/region": "us-west-2",
    }


def _address(number):
    return node_name(number).partition(".")[0].removeprefix("ip-").replace("-", ".")


@functools.cache
def _stored_image(app):
    name = f"images.example/platform/app-{app}"
    return {"names": [f"{name}@sha256:{_digest(name)}", f"{name}:v1.42.0"], "sizeBytes": 80_000_000 + app}


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()
