"""What EC2 says about the instance behind a node or claim."""

from exporter.model.aws import Instance
from exporter.model.health import Source
from exporter.signals.frame.findings import excerpt
from exporter.signals.frame.view import View

SPOT_RECLAIMED = ("Server.SpotInstanceTermination", "Server.SpotInstanceShutdown")


def instance_of(view: View, instance_id: str) -> Instance | None:
    instance = view.store.aws.instances.get(instance_id)
    return instance if instance and view.knows(Source.EC2) else None


def why_ec2_stopped(view: View, instance_id: str) -> str:
    """The code of the state reason. Karpenter's own clean-up is none."""
    instance = instance_of(view, instance_id)
    return instance.reason_code if instance and instance.reason_code != "Client.UserInitiatedShutdown" else ""


def instance_evidence(view: View, instance_id: str) -> list[str]:
    """Nothing with AWS off, or for an instance that runs well."""
    lines = []
    if (instance := instance_of(view, instance_id)) and instance.state not in ("running", "pending"):
        why = instance.reason_message or instance.reason_code
        lines.append(f"EC2: {instance.id} is {instance.state}" + (f": {excerpt(why)}" if why else "."))
    if (checks := view.store.aws.impaired_checks.get(instance_id)) and view.knows(Source.EC2_STATUS):
        lines.append(f"EC2: {instance_id} fails its {' and '.join(checks)} status check.")
    return lines
