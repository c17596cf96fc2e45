"""Whether a pod asks for a node that Karpenter did not make, as its own controller does."""

from exporter.sources.kube.decoding.common import Wire


class Expression(Wire, frozen=True):
    key: str = ""
    operator: str = ""


class Term(Wire, frozen=True):
    match_expressions: tuple[Expression, ...] | None = None


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[Term, ...] | None = None


class NodeAffinity(Wire, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity | None = None

    @property
    def shuns_karpenter(self) -> bool:
        required = self.node_affinity and self.node_affinity.required_during_scheduling_ignored_during_execution
        terms = (required and required.node_selector_terms) or ()
        return bool(terms) and all(not OFF_KARPENTER.isdisjoint(term.match_expressions or ()) for term in terms)


OFF_KARPENTER = {Expression(f"karpenter.sh/{name}", "DoesNotExist") for name in ("nodepool", "provisioner-name")}
