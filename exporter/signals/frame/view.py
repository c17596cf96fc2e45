"""The cluster at one moment, grouped as the signals need it. Each grouping is made once per report."""

from collections import defaultdict
from functools import cached_property

from exporter.model.health import Source
from exporter.model.readiness import Outage, outages, pool_name
from exporter.model.records import Claim, ClassRef, ControllerPod, Node, Pool
from exporter.model.store import Store
from exporter.signals.frame.rules import Rules


class View:
    def __init__(self, store: Store, rules: Rules, now: float) -> None:
        self.store = store
        self.rules = rules
        self.now = now

    def knows(self, *sources: Source) -> bool:
        return all(self.store.health.known(source, self.now, self.rules.hold) for source in sources)

    def age(self, since: float | None) -> float:
        """Never negative, whatever the clocks say."""
        return max(0, self.now - since) if since else 0

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """By name. In 0.32 a NodePool may share its name with a Provisioner, and then stands for both."""
        return {pool.name: pool for pool in sorted(self.store.pools, key=lambda pool: pool.kind, reverse=True)}

    @cached_property
    def pool_names(self) -> list[str]:
        """Pools that exist or still have nodes or claims."""
        return sorted({*self.pools, *self.nodes, *self.claims} - {""})

    @cached_property
    def node_groups(self) -> list[str]:
        """The pools, and "" for nodes outside Karpenter."""
        return ["", *self.pool_names]

    @cached_property
    def claim_groups(self) -> list[str]:
        """The pools, and "" if a claim was made by hand."""
        return self.node_groups if "" in self.claims else self.pool_names

    @cached_property
    def nodes(self) -> dict[str, list[tuple[Node, Claim | None]]]:
        by_pool = defaultdict(list)
        for node in self.store.nodes:
            claim = self.store.claim_of(node)
            by_pool[pool_name(node, claim)].append((node, claim))
        return dict(by_pool)

    @cached_property
    def claims(self) -> dict[str, list[Claim]]:
        by_pool = defaultdict(list)
        for claim in self.store.claims:
            by_pool[claim.pool].append(claim)
        return dict(by_pool)

    @cached_property
    def drifted(self) -> dict[str, list[Claim]]:
        """Drifted claims that have yet to be deleted."""
        return {
            pool: [claim for claim in claims if claim.drifted and claim.deleted is None]
            for pool, claims in self.claims.items()
        }

    @cached_property
    def outages(self) -> dict[str, list[Outage]]:
        by_pool = defaultdict(list)
        for outage in outages(self.store):
            by_pool[outage.pool].append(outage)
        return dict(by_pool)

    @cached_property
    def controllers(self) -> list[ControllerPod]:
        """Newest first."""
        pods = (pod for pod in self.store.controller_pods if not pod.finished and pod.deleted is None)
        return sorted(pods, key=lambda pod: (pod.created, pod.name), reverse=True)

    def pools_using(self, ref: ClassRef) -> list[str]:
        return sorted({pool.name for pool in self.store.pools if pool.class_ref == ref and pool.deleted is None})
