"""Finds NodePools whose launches keep failing, and so cannot grow or replace a node.

No single NodeClaim lives long enough to show it. Severity follows the harm, and not how sure we are of the cause.
"""

from collections import Counter as Counts

from msgspec.structs import replace

from exporter.engine.check import Watcher
from exporter.engine.findings import Finding, Kind, Severity, Trait, nodepool
from exporter.engine.memory import Settling
from exporter.engine.metrics import Counter, Gauge
from exporter.engine.report import Report
from exporter.facts import conditions
from exporter.facts.attempts import (
    EXPECTED_CAUSES,
    Failure,
    attempts,
    judge,
    karpenters_verdict,
    replaces_drifted,
    still_trying,
)
from exporter.facts.backlog import awaited_claims, awaiting_launch
from exporter.facts.commands import console_output, get_in_pool
from exporter.facts.ec2 import eks_evidence, instance_evidence, next_listing_may_tell, why_ec2_stopped
from exporter.facts.endings import ending, last_phase
from exporter.facts.events import last_hour, quote, recent_warnings
from exporter.facts.join_proofs.claims import ask_why, inquiry_commands, inquiry_evidence
from exporter.facts.joining import why_without_aws
from exporter.facts.launches import diagnose_launch, why_not_initialized
from exporter.facts.nodes import daemon_evidence, last_words, why_not_ready, with_cni_pod
from exporter.facts.pools import missing_replicas
from exporter.facts.release import with_where_to_look
from exporter.facts.view import View
from exporter.knowledge import Diagnosis, topic
from exporter.model.durations import HOUR
from exporter.model.health import Source
from exporter.model.records import Claim, Condition, Node
from exporter.model.store import Change
from exporter.model.text import duration, excerpt, join_names, plural, safe_label

REGISTER_CAUSES = ("timeout", "instance_died", "registration_refused", "interruption", "unknown")
NO_CAUSE_LEFT = "They left no cause, and {claim} is now stuck at {phase}."

FAILURES_TOTAL = Counter(
    "launch_failures_total",
    "NodeClaims deleted before they initialized. The causes `capacity` and `interruption` are routine.",
    ("nodepool", "phase", "cause"),
    zeros=(
        *(("launch", cause) for cause in topic("launch").causes),
        *(("register", cause) for cause in REGISTER_CAUSES),
        *(("initialize", cause) for cause in ("node_not_ready", "interruption", "unknown")),
    ),
)
FAILED_INSTANCES = Gauge(
    "failed_launch_instances",
    "Instances behind the last hour's failed launches that EC2 itself stopped, by its state reason.",
    ("nodepool", "state_reason"),
    needs=(Source.CLAIMS, Source.EC2),
    capped=True,
    remembered=True,
)
LAUNCHES_FAILING = Kind(
    "launches_failing",
    "Launches keep failing",
    when="Critical when a NodePool's latest `failed-launches` failed and nodes are still wanted, or when pods wait "
    "while it gains no node, whatever the cause. A warning for fewer, for more failures than successes, or on "
    "`NodeRegistrationHealthy=False`. A shortage that keeps no pod waiting is informational.",
    causes={**topic("launch").causes, **topic("joining").causes, **topic("initialization").only("not_initialized")},
    worst=Severity.CRITICAL,
    logged=("launch",),
)


class LaunchFailures(Watcher):
    def start(self) -> None:
        self._settling = Settling[tuple[Claim, float]](self.store.health, self.rules, Source.EVENTS)
        self._awaiting_ec2: list[tuple[Claim, float]] = []

    def observe(self, change: Change) -> None:
        if (claim := ending(change)) and last_phase(self.store, claim):
            self._settling.add((replace(claim, deleted=claim.deleted or change.at), change.at), change.at)

    def tick(self, view: View) -> None:
        claims, self._awaiting_ec2 = [*self._awaiting_ec2, *self._settling.release(view.now)], []
        for claim, seen_at in claims:
            failure = judge(view, claim, claim.deleted or view.now)
            if failure.cause == "timeout" and next_listing_may_tell(view, seen_at):
                self._awaiting_ec2.append((claim, seen_at))
                continue
            self.ledger.count(FAILURES_TOTAL, nodepool=claim.pool, phase=failure.phase, cause=failure.cause)

    def report(self, view: View, out: Report) -> None:
        # A dump may hold no NodeClaim at all, and still the Events of those that failed.
        if Source.CLAIMS in self.store.health.sources and not view.knows(Source.CLAIMS):
            return
        pools = view.pool_names if view.knows(Source.POOLS) else sorted({*view.pool_names, *view.gone_claims} - {""})
        for pool in pools:
            failures = attempts(view, pool).failures
            faults = [failure for failure in failures if failure.cause not in EXPECTED_CAUSES]
            for reason in filter(None, (why_ec2_stopped(view, failure.claim.instance_id) for failure in faults)):
                out.add(FAILED_INSTANCES, 1, nodepool=pool, state_reason=safe_label(reason))
            shortages = [failure for failure in failures if failure.cause == "capacity"]
            out.find(_judge_pool(view, pool, faults, shortages))


def _judge_pool(view: View, pool: str, faults: list[Failure], shortages: list[Failure]) -> Finding | None:
    severity = _severity_of_faults(view, pool, faults) if faults else None
    if severity is not Severity.CRITICAL and _shortage_harms(view, pool, shortages):
        return _finding(view, pool, Severity.CRITICAL, shortages)
    if severity:
        return _finding(view, pool, severity, faults)
    if verdict := karpenters_verdict(view, pool):
        return _finding_from_verdict(view, pool, verdict)
    return _finding(view, pool, Severity.INFO, shortages) if shortages else None


def _severity_of_faults(view: View, pool: str, faults: list[Failure]) -> Severity | None:
    policy, streak = view.policy(pool), _streak(view, pool, faults)
    enough = policy.failed_launches
    # An unknown cause may be a shortage with no Event, a slow boot, or a claim that someone withdrew.
    explained = [failure for failure in streak if failure.cause != "unknown"]
    # Karpenter tries one replacement at a time, each for a quarter of an hour.
    if len(explained) >= max(enough - 1, 1) and replaces_drifted(view, pool):
        return Severity.CRITICAL
    if len(explained) >= enough and _nodes_are_wanted(view, pool, streak):
        return Severity.CRITICAL
    repeated = len(streak) >= enough or len(explained) >= max(enough - 1, 1)
    if (
        streak
        and (repeated or karpenters_verdict(view, pool))
        and _pods_have_waited(view, pool, policy.launch_wait_time)
    ):
        return Severity.CRITICAL
    # One NodeClaim is proof enough if AWS refuses every try, or if Karpenter will wait for its node for ever.
    hopeless = any(failure.phase == "launch" or failure.claim.name in awaited_claims(view) for failure in explained)
    if hopeless and _pods_have_waited(view, pool, policy.pod_wait_time):
        return Severity.CRITICAL
    unreliable = len(faults) >= enough and len(faults) > len(attempts(view, pool).successes)
    return Severity.WARNING if repeated or unreliable or (streak and replaces_drifted(view, pool)) else None


def _shortage_harms(view: View, pool: str, shortages: list[Failure]) -> bool:
    patience, last_success = view.policy(pool).pod_wait_time, max(attempts(view, pool).successes, default=0)
    lasting = len(_streak(view, pool, shortages)) > 1 and view.now - last_success >= patience
    return lasting and _pods_have_waited(view, pool, patience)


def _streak(view: View, pool: str, failures: list[Failure]) -> list[Failure]:
    """Those since the last success. They go by their start: a dud from a good batch fails long after its siblings."""
    successes = attempts(view, pool).successes
    last_success = max(successes, default=0)
    streak = [failure for failure in failures if failure.claim.created >= last_success]
    return streak if len(streak) > successes.count(last_success) else []


def _pods_have_waited(view: View, pool: str, seconds: float) -> bool:
    backlog = awaiting_launch(view).get(pool)
    return backlog is not None and view.age(backlog.since) >= seconds


def _nodes_are_wanted(view: View, pool: str, streak: list[Failure]) -> bool:
    if not view.knows(Source.PODS) or pool in awaiting_launch(view):
        return True
    last_try = max(failure.claim.deleted or view.now for failure in streak)
    lacks_replicas = pool in view.pools and missing_replicas(view, view.pools[pool]) > 0
    return lacks_replicas or view.age(last_try) < view.policy(pool).launch_idle_time


def _finding(view: View, pool: str, severity: Severity, failures: list[Failure]) -> Finding:
    causes = Counts(failure.found.cause for failure in reversed(failures))
    cause = max(causes, key=lambda each: (each != "unknown", causes[each]))
    alike = [failure for failure in failures if failure.found.cause == cause]
    if cause == "unknown" and (present := still_trying(view, pool)):
        cause, alike = present.found.cause, [present]
    latest, node = alike[-1], view.store.node_of(alike[-1].claim, or_departed=True)
    successes, waiting = len(attempts(view, pool).successes), awaiting_launch(view).get(pool)
    found, inquiry = ask_why(view, with_where_to_look(view, pool, latest.found), [each.claim for each in alike])
    evidence = [
        f"In {last_hour(view)} {plural(len(failures), 'NodeClaim')} failed and {successes} initialized.",
        f"{len(alike)} failed at {latest.phase}, most recently {latest.claim.name}."
        if latest in failures
        else NO_CAUSE_LEFT.format(claim=latest.claim.name, phase=latest.phase),
        *inquiry_evidence(inquiry),
        excerpt(latest.detail),
        *([eks_evidence(view)] if cause == "eks" else _instances_and_events(view, alike)),
    ]
    if cause == "not_initialized":
        found = _why_never_usable(view, latest.claim, node)._replace(cause=cause)
        evidence += last_words(node) if node else []
        evidence += daemon_evidence(view, node)
    found, clues = why_without_aws(view, found, [failure.claim for failure in alike])
    evidence += clues
    amis = join_names(failure.claim.ami for failure in alike if failure.claim.ami)
    if amis and not any(amis in clue for clue in clues):
        evidence.append(f"AMI: {amis}.")
    if view.store.events_on(latest.claim.kind, latest.claim, "DisruptionLaunching"):
        evidence.append("Karpenter launched the last of them while replacing a node, of this or another NodePool.")
    if waiting:
        evidence.append(f"{plural(waiting.pods, 'pod')} waiting for it, for up to {duration(view.age(waiting.since))}.")
    commands = [*inquiry_commands(inquiry), get_in_pool("nodeclaims -o wide", pool)]
    commands += [console_output(latest.claim.instance_id)] if latest.claim.instance_id else []
    traits = {Trait.FAILS_NOW: cause != "unknown", Trait.REPLACEMENTS: replaces_drifted(view, pool)}
    return LAUNCHES_FAILING.about(
        nodepool(pool),
        evidence,
        severity=severity,
        since=failures[0].claim.created,
        cause=found,
        commands=commands,
        traits=[trait for trait, applies in traits.items() if applies],
    )


def _why_never_usable(view: View, claim: Claim, node: Node | None) -> Diagnosis:
    found = with_cni_pod(view, node, why_not_ready(node)) if node and not node.ready else why_not_initialized(claim)
    return found._replace(advice=f"Nodes join and never become usable. {found.advice}")


def _instances_and_events(view: View, failures: list[Failure]) -> list[str]:
    # Karpenter terminates the instance of each claim that it gives up, and that is evidence of nothing.
    claims = [failure.claim for failure in reversed(failures)]
    telling = (claim for claim in claims if claim.deleted is None or why_ec2_stopped(view, claim.instance_id))
    lines = next(filter(None, (instance_evidence(view, claim.instance_id) for claim in telling)), [])
    said_already = ["InsufficientCapacityError", "NodeClassNotReady", "TerminatingOnInterruption"]
    said_already += [] if failures[-1].cause == "instance_died" else ["InstanceTerminating"]
    events = recent_warnings(view, view.store.all_events_on(claims[0].kind, claims[0]))
    return lines + [quote(event) for event in events if event.reason not in said_already][:2]


def _finding_from_verdict(view: View, pool: str, verdict: Condition) -> Finding:
    not_joined = verdict.reason == "RegistrationFailed"
    found = topic("joining").cause("not_joined") if not_joined else diagnose_launch(verdict.reason)
    found, inquiry = ask_why(view, found, [*view.claims.get(pool, ()), *view.gone_claims.get(pool, ())])
    unjoined = [claim for claim in view.claims.get(pool, ()) if claim.phase == "register"]
    found, clues = why_without_aws(view, found, unjoined) if unjoined else (found, [])
    kept = "Karpenter keeps this verdict until its next launches succeed."
    return LAUNCHES_FAILING.about(
        nodepool(pool),
        [conditions.describe(verdict), kept, *inquiry_evidence(inquiry), *clues],
        commands=inquiry_commands(inquiry) or None,
        severity=Severity.WARNING,
        since=verdict.since,
        cause=with_where_to_look(view, pool, found),
        traits=[Trait.FAILS_NOW] if view.age(verdict.since) <= HOUR else [],
    )
