"""Pods, in their three roles: workload, Pod Identity agent, Karpenter's controller."""

import re
from datetime import datetime
from typing import Literal

from exporter.model.records import AgentPod, Condition, ControllerPod, Exit, Pod
from exporter.sources.kube.decoding.affinity import Affinity
from exporter.sources.kube.decoding.common import (
    Int32,
    Json,
    Metadata,
    Wire,
    WireCondition,
    identity,
    parser,
    seconds,
    shared,
)
from exporter.sources.kube.settings import USUAL

FINISHED = ("Succeeded", "Failed")
VERSION_TAG = re.compile(r":v?(\d+\.\d+\.\d+[\w.-]{0,40})(?:@|$)")


class Owner(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""


class PodMetadata(Metadata, frozen=True):
    owner_references: tuple[Owner, ...] | None = None


class Spec(Wire, frozen=True):
    node_name: str = ""
    affinity: Affinity | None = None


class Status(Wire, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: tuple[WireCondition, ...] | None = None

    def condition(self, type_: str) -> Condition | None:
        return next((each.record() for each in self.conditions or () if each.type == type_), None)


class WirePod(Wire, frozen=True):
    metadata: PodMetadata
    spec: Spec = Spec()
    status: Status = Status()


class Variable(Wire, frozen=True):
    name: str
    value: str | None = None


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    env: tuple[Variable, ...] | None = None
    env_from: tuple[object, ...] | None = None


class ControllerSpec(Spec, frozen=True):
    service_account_name: str = "default"
    containers: tuple[Container, ...] = ()


class Terminated(Wire, frozen=True):
    exit_code: Int32 = 0
    reason: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None

    def record(self) -> Exit:
        return Exit(self.exit_code, self.reason, seconds(self.started_at), seconds(self.finished_at))


class ContainerState(Wire, frozen=True):
    terminated: Terminated | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    restart_count: Int32 = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class ControllerStatus(Status, frozen=True):
    container_statuses: tuple[ContainerStatus, ...] | None = None


class WireController(Wire, frozen=True):
    metadata: Metadata
    spec: ControllerSpec = ControllerSpec()
    status: ControllerStatus = ControllerStatus()


_parse = parser(WirePod)
_parse_controller = parser(WireController)


def decode_pod(body: Json) -> Pod:
    wire = _parse(body)
    owners = {(owner.api_version or None, owner.kind) for owner in wire.metadata.owner_references or ()}

    def owned_by(api_version: str, kind: str) -> bool:
        return (api_version, kind) in owners or (None, kind) in owners

    follows_node = owned_by("apps/v1", "DaemonSet") or owned_by("v1", "Node")
    terminating = wire.metadata.deletion_timestamp is not None
    # A StatefulSet makes no new pod until the old one is gone, so Karpenter still counts it.
    leaving = wire.status.phase in FINISHED or (terminating and not owned_by("apps/v1", "StatefulSet"))

    fields = identity("Pod", wire.metadata, wire.status.conditions or ())
    waiting_since = None
    if not (wire.spec.node_name or follows_node or terminating or leaving or wire.status.nominated_node_name):
        scheduled = wire.status.condition("PodScheduled")
        ignored = wire.spec.affinity and wire.spec.affinity.shuns_karpenter
        if scheduled and scheduled.reason == "Unschedulable" and not ignored:
            waiting_since = scheduled.since or fields["created"]
    return Pod(
        **fields,
        namespace=shared(wire.metadata.namespace),
        node_name=wire.spec.node_name,
        workload=not (follows_node or leaving),
        unschedulable_since=waiting_since,
    )


def decode_unschedulable_pod(body: Json) -> Pod | None:
    pod = decode_pod(body)
    return None if pod.unschedulable_since is None else pod


def decode_agent_pod(body: Json) -> AgentPod:
    wire = _parse(body)
    fields = identity("Pod", wire.metadata)
    ready = wire.status.condition("Ready")
    return AgentPod(
        **fields,
        node_name=wire.spec.node_name,
        ready=ready is not None and ready.true,
        since=(ready and ready.since) or fields["created"],
    )


def decode_controller_pod(body: Json) -> ControllerPod | None:
    wire = _parse_controller(body)
    containers = wire.spec.containers
    container = next((each for each in containers if each.name == "controller"), None)
    if container is None:
        # The label is also on the chart's hook jobs and on the old webhook's pods.
        container = next((each for each in containers if "controller" in each.image), None)
    if container is None:
        return None
    statuses = wire.status.container_statuses or ()
    status = next((each for each in statuses if each.name == container.name), ContainerStatus())
    ended = status.state.terminated or status.last_state.terminated
    env = {variable.name: variable.value or "" for variable in container.env or ()}
    elects = env.get("DISABLE_LEADER_ELECTION") != "true" and env.get("LEADER_ELECT") != "false"
    version = VERSION_TAG.search(container.image)
    ready = wire.status.condition("Ready")
    fields = identity("Pod", wire.metadata)
    return ControllerPod(
        **fields,
        namespace=wire.metadata.namespace,
        node_name=wire.spec.node_name,
        service_account=wire.spec.service_account_name,
        container=container.name,
        version=version[1] if version else "unknown",
        feature_gates=_feature_gates(env),
        credentials=_credentials(env, hidden=bool(container.env_from)),
        lease_name=(env.get("LEADER_ELECTION_NAME") or USUAL.lease_name) if elects else None,
        ready=ready is not None and ready.true,
        ready_changed=(ready and ready.since) or fields["created"],
        finished=wire.status.phase in FINISHED,
        restarts=status.restart_count,
        last_exit=ended.record() if ended else None,
    )


def _feature_gates(env: dict[str, str]) -> tuple[tuple[str, bool], ...]:
    gates = f"{env.get('FEATURE_GATES', '')},{env.get('AWS_FEATURE_GATES', '')}"
    found = re.findall(r"\b([A-Za-z]\w{0,62})\s*=\s*(true|false)\b", gates, re.IGNORECASE)
    return tuple(sorted({name: value.lower() == "true" for name, value in found[:32]}.items()))


def _credentials(env: dict[str, str], *, hidden: bool) -> Literal["static", "irsa", "pod_identity", "none", "unknown"]:
    """The first source that the AWS SDK would take."""
    if "AWS_ACCESS_KEY_ID" in env:
        return "static"
    if "AWS_WEB_IDENTITY_TOKEN_FILE" in env and "AWS_ROLE_ARN" in env:
        return "irsa"
    if uri := env.get("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
        # EKS always injects the agent's path and a token file; anything else is some other provider.
        injected = uri.endswith("/v1/credentials") or "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE" in env
        return "pod_identity" if injected else "unknown"
    elsewhere = {"AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}
    return "unknown" if hidden or elsewhere & env.keys() else "none"
