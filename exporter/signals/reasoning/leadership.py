"""Whether any replica of the controller is at work."""

from typing import NamedTuple

from exporter.model.health import Source
from exporter.model.records import Lease
from exporter.signals.frame.findings import command, span
from exporter.signals.frame.view import View

# Longer than a change of leader takes, and than a silent watch goes unnoticed.
PATIENCE = 120
LATE = 15  # a renewal may reach us late, and the two clocks may differ
AUTO_MODE_GROUP = "eks.amazonaws.com"


class Leadership(NamedTuple):
    led: bool | None  # None where there is no controller to speak of, or no way to tell
    since: float | None = None  # without a leader
    lease: Lease | None = None

    def lost(self, view: View) -> bool:
        seen = view.store.health.as_of(Source.LEASE, view.now)
        return self.led is False and seen - (self.since or seen) >= PATIENCE


def leadership(view: View) -> Leadership:
    store, pods = view.store, view.controllers
    if not pods and auto_mode(view):
        return Leadership(None)  # a lease may be left over from before the move
    oldest = pods[-1].created if pods else None
    if pods and pods[0].lease_name is None:
        return Leadership(any(pod.ready for pod in pods), max(pod.ready_changed for pod in pods))
    if not view.knows(Source.LEASE) or (pods and store.sought.lease_name != pods[0].lease_name):
        return Leadership(None)
    lease = max(store.leases, key=lambda lease: lease.renewed, default=None)
    if lease is None:
        # Karpenter contends only once its start-up checks pass. A ready pod's lease is somewhere we do not look.
        return Leadership(False, oldest) if pods and not any(pod.ready for pod in pods) else Leadership(None)
    # A lease that we cannot see being renewed has not expired.
    seen = store.health.as_of(Source.LEASE, view.now)
    if store.captured and (not pods or any(pod.ready for pod in pods)):
        seen = min(seen, store.captured)
    led = bool(lease.holder) and seen - lease.renewed <= lease.duration + LATE
    return Leadership(led, None if led else lease.renewed, lease)


def auto_mode(view: View) -> bool:
    """Whether AWS runs the controller for every pool."""
    groups = {pool.class_ref.group for pool in view.store.pools if pool.class_ref}
    return (groups or {nodeclass.group for nodeclass in view.store.classes}) == {AUTO_MODE_GROUP}


def controller_evidence(view: View, state: Leadership) -> list[str]:
    lines = []
    if state.led is False:
        why = "its lease was last renewed then" if state.lease else "no replica has taken the lease"
        lines.append(f"The controller has had no leader for {span(view.age(state.since))}: {why}.")
    for pod in view.controllers[:3]:
        line = f"{pod.name} ({pod.version}) is {'ready' if pod.ready else 'not ready'}, restarts: {pod.restarts}"
        if (end := pod.last_exit) is not None:
            ran = f" after {span(end.finished - end.started)}" if end.started and end.finished else ""
            line += f", last exit code {end.code}{ran}" + (" (OOMKilled)" if end.reason == "OOMKilled" else "")
        lines.append(f"{line}.")
    return lines


def log_commands(view: View) -> list[str]:
    """A replica that fails at start-up logs nothing until it dies, so the error is in its previous log."""
    if not view.controllers:
        return [command("kubectl get deployments -A", f"--selector={view.store.sought.controller_selector}")]
    pod = max(view.controllers, key=lambda pod: pod.restarts)
    logs = "kubectl logs --previous" if pod.restarts else "kubectl logs"
    return [command(logs, f"--namespace={pod.namespace}", f"--container={pod.container}", f"pod/{pod.name}")]
