"""When a claim ends, and why."""

from exporter.model.records import Claim, Event, Phase, find
from exporter.model.store import Change, Store

REASONS = ("drift", "empty", "underutilized", "expiry", "interruption", "repair", "failed_launch", "unknown")
# How the DisruptionReason condition and the DisruptionTerminating Event name a cause, over the releases.
DISRUPTIONS = {
    "drift": "drift",
    "empt": "empty",
    "underutilized": "underutilized",
    "consolidation": "underutilized",
    "expir": "expiry",
}
SAME_MOMENT = 5


def ending(change: Change) -> Claim | None:
    """The claim whose deletion begins with this change. A taint or a condition alone can still be withdrawn."""
    claim = change.new or change.old
    if not (change.news and isinstance(claim, Claim)) or (change.old and change.old.deleted is not None):
        return None
    return claim if change.new is None or claim.deleted is not None else None


def last_phase(store: Store, claim: Claim) -> Phase | None:
    """The step at which a claim ended. If it vanished in a gap, its Node may show that it got further."""
    node = store.node_of(claim, or_departed=True) if claim.phase and claim.deleted is None else None
    return None if node and node.initialized else claim.phase


def events_about(store: Store, claim: Claim, *reasons: str) -> list[Event]:
    """On the claim or on its Node, newest first."""
    node = store.node_of(claim, or_departed=True)
    events = store.events_on(claim.kind, claim, *reasons) + store.events_on("Node", node, *reasons)
    return sorted(events, key=lambda event: event.at, reverse=True)


def interrupted(store: Store, claim: Claim) -> bool:
    return bool(events_about(store, claim, "TerminatingOnInterruption"))


def why_it_went(store: Store, claim: Claim, at: float) -> str:
    """Drifted=True on a deleted claim proves nothing, so it is not looked at."""
    if interrupted(store, claim):
        return "interruption"
    marked = find(claim.conditions, "DisruptionReason")
    texts = [f"{marked.message} {marked.reason}"] if marked and marked.true else []
    texts += [event.message for event in events_about(store, claim, "DisruptionTerminating")]
    for text in texts:
        if reason := next((reason for stem, reason in DISRUPTIONS.items() if stem in text.lower()), None):
            return reason
    if claim.expires is not None and at >= claim.expires:
        return "expiry"
    # Repair sets the drain's deadline to the present; a grace period sets it to the future.
    node = store.node_of(claim, or_departed=True)
    forced = claim.force_deleted_at is not None and claim.force_deleted_at <= at + SAME_MOMENT
    if forced and node and (not node.ready or node.faults):
        return "repair"
    return "failed_launch" if last_phase(store, claim) in ("launch", "register") else "unknown"
