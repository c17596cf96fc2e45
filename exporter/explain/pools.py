"""The answer about a NodePool."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from exporter.checks.not_ready import NODES
from exporter.engine.findings import Finding
from exporter.engine.report import Report
from exporter.explain.relevance import early_sign, findings_in, main_trouble, stall_of
from exporter.explain.result import Answer, Fact, Subject
from exporter.explain.words import SOURCES, Step, history, said
from exporter.facts import conditions
from exporter.facts.backlog import waits
from exporter.facts.boots import usual_boot
from exporter.facts.budgets import BUDGET_REASONS, budget_as_written, budget_in_words
from exporter.facts.commands import get_in_pool, kubectl
from exporter.facts.departures import endings_in
from exporter.facts.events import event_lifetime, recent_warnings
from exporter.facts.holds import own_holds
from exporter.facts.pools import cannot_launch, next_expiry
from exporter.facts.risks import risks_of
from exporter.facts.view import View
from exporter.knowledge.planning import risks
from exporter.model.durations import DAY, HOUR, written
from exporter.model.health import Source
from exporter.model.policy import DEFAULT, SETTINGS
from exporter.model.records import Pool
from exporter.model.text import amount, duration, plural, when

MOST_WARNINGS = 4
NO_TROUBLE_SEEN = "shows no trouble in what could be read"


def about_pool(report: Report, name: str) -> Answer[Finding]:
    view, pool = report.view, report.view.pools.get(name)
    states = {labels["state"]: int(count) for labels, count in report.samples(NODES) if labels["nodepool"] == name}
    answer = Answer[Finding](answer="", subject=Subject("NodePool", name), state="", nodepool=name)
    answer.findings = findings_in(report, name)
    answer.state, standing = _standing(view, pool)
    nodes = f"has {plural(sum(states.values()), 'node')}" if states else "has nodes that were not read"
    if trouble := main_trouble(report, answer.findings) or early_sign(report, [name]) or stall_of(report, name):
        answer.findings += [] if trouble in answer.findings else [trouble]
        harm = f" {trouble.harm.in_words}." if trouble.harm.in_words else ""
        rest = nodes if answer.state == "ready" else f"{standing}, and {nodes}"
        answer.answer = f"NodePool {name} {_in_trouble(name, trouble)}.{harm} It {rest}."
    else:
        whole = view.store.health.up(*SOURCES) and not report.blind_spots
        answer.answer = f"NodePool {name} {standing}, {nodes}, and {'shows no trouble' if whole else NO_TROUBLE_SEEN}."
    answer.facts = [*_node_facts(view, name, states), *(_spec_facts(view, pool) if pool else ())]
    answer.facts += [*(_risk_facts(view, pool) if pool else ()), *_turnover(view, name), *_policy_facts(view, name)]
    answer.history = history(_moments(view, name, pool))
    if pool:
        for spec in filter(None, (pool, view.store.classes.one(pool.class_ref))):
            answer.evidence += [
                f"{spec.kind}: {conditions.describe(each)}" for each in spec.conditions if not each.true
            ]
            warnings = recent_warnings(view, view.store.all_events_on(spec.kind, spec))
            answer.evidence += [said(event, view.now) for event in warnings[:MOST_WARNINGS]]
        answer.commands = [kubectl("describe", pool), get_in_pool("nodeclaims -o wide", name)]
    if (left := next_expiry(view, name)) is not None:
        answer.next.append(f"Its next node expires at {when(view.now + left, view.now)}.")
    if view.store.timeline.started is None and not view.store.own_log:
        answer.unknown.append(
            f"Terminations are known only from Events, which last {event_lifetime(view)} and do not cover every "
            "reason, and of edits only the time of the last write. An exporter that was running knows more: use --from."
        )
    return answer


def _in_trouble(name: str, cause: Finding) -> str:
    if cause.subject == name and cause.subject_kind in ("NodePool", "Provisioner"):
        return f"is in trouble: {cause.what_and_why}"
    return f"gets no node {cause.because}" if cause.harm.stops_karpenter else f"has trouble with {cause.in_brief}"


def _standing(view: View, pool: Pool | None) -> tuple[str, str]:
    if pool is None:
        known = view.knows(Source.POOLS) and view.store.captured is None
        return ("gone", "no longer exists") if known else ("unknown", "was not read")
    if pool.deleted is not None:
        return "terminating", "is being deleted"
    return ("not_ready", "is not ready") if cannot_launch(view, pool) else ("ready", "is ready")


def _node_facts(view: View, name: str, states: dict[str, int]) -> Iterator[Fact]:
    claims = [claim for claim in view.claims.get(name, ()) if claim.deleted is None]
    if states:
        yield Fact(
            "Nodes", ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in states.items()), id="nodes"
        )
    if view.knows(Source.CLAIMS):
        launching, drifted = sum(claim.phase is not None for claim in claims), len(view.drifted.get(name, ()))
        yield Fact("NodeClaims", f"{len(claims)}, with {launching} launching and {drifted} drifted", id="nodeclaims")
    if kinds := Counter(f"{claim.instance_type} {claim.capacity_type}" for claim in claims if claim.instance_type):
        yield Fact("Instances", _counted(kinds), id="instances")
    if (usual := usual_boot(view, name)) is not None:
        yield Fact("Usual time to Ready", duration(usual), id="usual_boot")
    if waiting := sum(len(pods) for wait, pods in waits(view).items() if name in wait.pools):
        yield Fact("Pods waiting for it", str(waiting), id="waiting_pods")


def _spec_facts(view: View, pool: Pool) -> Iterator[Fact]:
    if pool.class_ref:
        yield Fact(pool.class_ref.kind, pool.class_ref.name, id="nodeclass")
    for resource, limit, used in pool.limits:
        room = f"room for {amount(resource, limit - used)}" if used < limit else "no room"
        yield Fact(
            f"Limit on {resource}",
            f"{amount(resource, used)} of {amount(resource, limit)} in use, {room}",
            id=f"limit:{resource}",
        )
    if not pool.limits:
        yield Fact("Limits", "none", id="limits")
    if pool.replicas is not None:
        yield Fact("Replicas", str(pool.replicas), id="replicas")
    elif pool.consolidation_policy:
        after = "Never" if pool.consolidate_after is None else duration(pool.consolidate_after)
        yield Fact("Consolidation", f"{pool.consolidation_policy}, consolidateAfter {after}", id="consolidation")
    if pool.expire_after:
        yield Fact("Expiry", f"expireAfter {written(pool.expire_after)}", id="expiry")
    if pool.budgets:
        yield Fact("Budgets", "; ".join(map(budget_as_written, pool.budgets)), id="budgets")
    alike = defaultdict(list)
    for reason in BUDGET_REASONS if view.knows(Source.NODES, Source.CLAIMS) else ():
        alike[budget_in_words(view, pool.name, reason)[0]].append(reason)
    for text, reasons in alike.items():
        yield Fact(
            "Budget now" if len(alike) == 1 else f"Budget now, {', '.join(reasons)}",
            text,
            id="budget_now" if len(alike) == 1 else f"budget_now:{','.join(reasons)}",
        )


def _risk_facts(view: View, pool: Pool) -> Iterator[Fact]:
    nodeclass = view.store.classes.one(pool.class_ref)
    holds = (hold for claim in view.claims.get(pool.name, ()) for hold in own_holds(view, claim))
    has_protected_pods = any(hold.kind == "do_not_disrupt" for hold in holds)
    for name in risks_of(pool, nodeclass.ami_alias if nodeclass else "", has_protected_pods, view.now):
        yield Fact(f"Risk in {risks()[name].field.rpartition('.')[2]}", f"It {risks()[name].text}", id=name)


def _turnover(view: View, name: str) -> Iterator[Fact]:
    own, ended = view.store.own_log, endings_in(view, name)
    recorded = own.oldest if own else view.store.timeline.complete_since
    since = max(recorded, view.now - DAY) if recorded else view.now - HOUR
    everyone = {claim.name: claim for claim in (*(ending.claim for ending in ended), *view.claims.get(name, ()))}
    outcomes = Counter(
        "initialized" if claim.initialized else "failed" if claim.deleted else "under way"
        for claim in everyone.values()
        if claim.created > since - 1
    )
    reasons = Counter(ending.reason for ending in ended if (ending.claim.deleted or 0) > since - 1)
    if view.knows(Source.CLAIMS) or (ended and not view.store.has_objects):
        yield Fact(f"Launches in the last {duration(view.now - since)}", _counted(outcomes) or "none", id="launches")
        yield Fact(f"Terminations in the last {duration(view.now - since)}", _counted(reasons) or "none", id="endings")


def _policy_facts(view: View, name: str) -> Iterator[Fact]:
    policy, applied, _ = view.pool_policy(name)
    own = [
        f"{key} {setting.written(policy)} ({'annotation' if key in applied else 'policy file'})"
        for key, setting in SETTINGS.items()
        if key in applied or setting.written(policy) != setting.written(DEFAULT)
    ]
    yield Fact(
        "Thresholds of findings",
        "; ".join([*own, "otherwise the defaults"]) if own else "the defaults",
        id="thresholds",
    )


def _moments(view: View, name: str, pool: Pool | None) -> Iterator[Step]:
    entries = [
        entry
        for entry in view.store.timeline
        if name in entry.pools and entry.kind not in ("Node", "NodeClaim", "Machine") and entry.event != "spec_created"
    ]
    yield from ((entry.at, entry.event, f"{entry.kind} {entry.name}: {entry.text}") for entry in entries)
    for spec in filter(None, (pool, pool and view.store.classes.one(pool.class_ref))):
        yield spec.created, "spec_created", f"{spec.kind} {spec.name}: Created."
        seen = any((each.kind, each.name, each.event) == (spec.kind, spec.name, "spec_edited") for each in entries)
        for edit in () if seen else spec.edits:
            what = f"Edited: {', '.join(edit.fields)}." if edit.fields else "Last written."
            yield edit.at, "spec_edited" if edit.fields else "spec_written", f"{spec.kind} {spec.name}: {what}"


def _counted(counts: Counter[str], most: int = 12) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{count} {name}" for name, count in ranked[:most]) + (" and more" if ranked[most:] else "")
