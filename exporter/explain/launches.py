"""How a node came to be: for which pods, why of that type, and how its boot went."""

import statistics
from collections.abc import Iterable, Iterator
from itertools import pairwise

from exporter.explain.result import Fact
from exporter.facts.join_proofs.claims import why_not_joined
from exporter.facts.launches import NOT_YET, launch_error
from exporter.facts.view import View
from exporter.model.details import Order
from exporter.model.records import PHASES, Claim, Event, Phase
from exporter.model.store import Store
from exporter.model.text import amounts, duration, excerpt, join_names, plural
from exporter.model.traces import disruption_in

CREATED_FOR = "Created for "  # how the timeline begins a purpose
NOMINATION_DELAY = 10  # a pod that is nominated later was only fitted onto a node that was already coming
REPLACES = {"drift": "a drifted node", "underutilized": "underutilized nodes", "expiry": "an expired node"}
PROGRESS: dict[Phase, str] = {
    "launch": "has no instance yet",
    "register": "has an instance, which has not joined the cluster yet",
    "initialize": "has joined the cluster, and has not initialized yet",
}
# The allocation strategies that Karpenter asks EC2 for.
HOW_EC2_CHOOSES = {"on-demand": "takes the cheapest that it has", "spot": "weighs price and spare capacity"}


def _was_launched_for(claim: Claim, event: Event) -> bool:
    chosen = event.reason == "Nominated" and event.target_claim == claim.name and not event.target_node
    return chosen and (event.first or event.at) <= (claim.created or claim.launched or 0) + NOMINATION_DELAY


def purposes(store: Store, claims: list[Claim]) -> list[str]:
    """What each was launched for, as far as Karpenter said. It names at most five pods a second."""
    events: dict[str, list[Event]] = {claim.name: [] for claim in claims}
    for share in store.pod_events:
        for event in share.promising(events):
            events[event.target_claim].append(event)
    return [_purpose(store, claim, events[claim.name]) for claim in claims]


def _purpose(store: Store, claim: Claim, pod_events: Iterable[Event]) -> str:
    pods = {f"{each.subject_namespace}/{each.subject_name}" for each in pod_events if _was_launched_for(claim, each)}
    named = f"{'pod' if len(pods) == 1 else 'pods'} {join_names(pods)}" if pods else ""
    if not (launching := store.events_on(claim.kind, claim, "DisruptionLaunching")):
        return named
    # When it replaces a node, Karpenter also launches for the waiting pods of every NodePool.
    old = REPLACES.get(disruption_in(launching[0].message), "another node")
    return f"{named}, while Karpenter was replacing {old} of this or another NodePool" if pods else f"replacing {old}"


def progress(view: View, claim: Claim, phase: Phase) -> str:
    """How far it has got, to follow its name."""
    others = _initialized(view, claim)
    usual = statistics.median((each.initialized or 0) - each.created for each in others) if others else None
    beside = f" (others in its NodePool took {duration(usual)} in all)" if usual is not None else ""
    why = launch_error(view.store, claim).detail if phase == "launch" else ""
    if proof := why_not_joined(view, [claim]).proof:
        why = proof.detail
    if not why and (node := view.store.node_of(claim)) and not node.ready and node.condition:
        why = node.condition.message
    why = why or (claim.pending.message if claim.pending and claim.pending.reason not in NOT_YET else "")
    return f"{PROGRESS[phase]}, after {duration(view.age(claim.created))}{beside}" + (
        f": {excerpt(why)}" if why else ""
    )


def boot_facts(view: View, claim: Claim) -> Iterator[Fact]:
    others = [_durations(each) for each in _initialized(view, claim)]
    for phase, took in _durations(claim).items():
        usual = [each[phase] for each in others if phase in each]
        beside = "no other node of its NodePool to compare with"
        if usual:
            beside = f"usually {duration(statistics.median(usual))}, the median of {plural(len(usual), 'other node')}"
        yield Fact(f"Time to {phase}", f"{duration(took)} ({beside})", id=f"time_to_{phase}")


def type_facts(claim: Claim, order: Order) -> Iterator[Fact]:
    if order.requests:
        yield Fact("Sized for", f"{amounts(order.requests)} (DaemonSets included)", id="sized_for")
    types = order.instance_types
    if len(types) == 1:
        yield Fact("Why this type", f"{types[0]} was the only type that the NodeClaim allowed.", id="why_type")
    elif types:
        strategy = HOW_EC2_CHOOSES.get(claim.capacity_type) if claim.instance_id and not order.price_overlay else None
        choice = f" Of those that Karpenter offers it, EC2 {strategy}." if strategy else ""
        yield Fact(
            "Why this type",
            f"The NodeClaim allowed the {len(types)} types that fitted: {join_names(types)}.{choice}",
            id="why_type",
        )
    if claim.capacity_type == "on-demand" and claim.instance_id and "spot" in order.capacity_types:
        yield Fact(
            "Why on-demand",
            "Spot was allowed, and Karpenter prefers it, so it found none that it could use.",
            id="why_on_demand",
        )


def _initialized(view: View, claim: Claim) -> list[Claim]:
    return [each for each in view.claims.get(claim.pool, ()) if each.initialized and each.uid != claim.uid]


def _durations(claim: Claim) -> dict[Phase, float]:
    times = pairwise((claim.created, claim.launched, claim.registered, claim.initialized))
    return {phase: end - start for phase, (start, end) in zip(PHASES, times, strict=True) if start and end}
