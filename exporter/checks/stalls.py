"""Finds one NodePool that stalls all the others: Karpenter provisions nothing while any NodeClaim lacks an instance."""

from exporter.engine.findings import Finding, Kind, Severity, nodepool
from exporter.engine.report import Report
from exporter.facts.backlog import longest_wait, waits
from exporter.facts.commands import kubectl
from exporter.facts.launches import launch_error, unlaunched
from exporter.facts.release import same_controller
from exporter.facts.view import View
from exporter.knowledge import topic
from exporter.model.health import Source
from exporter.model.records import Claim
from exporter.model.text import duration, excerpt, join_names, plural

STALLED = Kind(
    "provisioning_stalled",
    "One NodePool stalls the others",
    when="Critical when a NodeClaim has had no instance for `launch-wait-time`, and pods of other NodePools have "
    "waited as long with no Event from Karpenter.",
    causes=topic("launch").causes,
    needs=(Source.CLAIMS, Source.PODS),
    worst=Severity.CRITICAL,
    stops_karpenter=True,
    logged=("launch", "unsynced"),
)


def check(view: View, out: Report) -> None:
    for pool, claims in unlaunched(view).items():
        out.find(_finding(view, pool, claims))


def _finding(view: View, pool: str, claims: list[Claim]) -> Finding | None:
    neighbours = {name for name in view.pools if name != pool and same_controller(view, pool, name)}
    unanswered = [wait for wait in waits(view) if wait.cause == "unknown" and neighbours.intersection(wait.pools)]
    groups = [waits(view)[wait] for wait in unanswered]
    if not groups or (waited := longest_wait(view, [pods[0] for pods in groups])) < view.policy(pool).launch_wait_time:
        return None
    others = tuple(sorted({name for wait in unanswered for name in wait.pools} & neighbours))
    found, detail = launch_error(view.store, claims[0])
    names, longest = join_names(claim.name for claim in claims), duration(view.age(claims[0].created))
    evidence = [
        f"Karpenter provisions for no NodePool while a NodeClaim lacks an instance, and these have had none for up to "
        f"{longest}: {names}.",
        excerpt(detail),
        f"{plural(sum(map(len, groups)), 'pod')} waiting for {join_names(others)}, for up to {duration(waited)}.",
    ]
    return STALLED.about(
        nodepool(pool),
        evidence,
        pools=others,
        since=claims[0].created,
        cause=found,
        advice=f"{found.advice} To free the others meanwhile, set this NodePool's limits to zero and delete its "
        "NodeClaims that have no instance.",
        commands=[kubectl("describe", claims[0])],
    )
