"""From a name on a page to the answer about it. Every address is relative, so that any path prefix works."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import urlencode

from exporter.explain.names import is_namespaced, kind_named, known_workloads
from exporter.facts.view import View, per_report
from exporter.model.records import instance_id
from exporter.model.store import Store

_WORD = re.compile(r"(\w(?:[\w./-]*\w)?)", re.ASCII)
_POD = re.compile(r"[a-z0-9-]+/[a-z0-9.-]+")


def address_of(kind: str, name: str, at: str = "") -> str:
    """Empty for a kind that has no answer. `at` picks, of the objects that have had this name, the one of that time."""
    parameter = kind_named(kind)
    if not (parameter and name):
        return ""
    if parameter == "nodeclass" and kind != parameter:
        name = f"{kind}/{name}"  # two kinds of NodeClass may share a name
    query = {parameter: name} | ({"at": at} if at and parameter in ("node", "pod") else {})
    return f"explain?{urlencode(query, safe='/:')}"


@per_report
def names_in(view: View) -> "Names":
    return Names(view.store)


class Names:
    """Finds the names of objects in a text. Only those that the exporter knows become links."""

    def __init__(self, store: Store) -> None:
        self._pools = {pool.name for pool in store.pools}
        self._classes = {(each.kind, each.name) for each in store.classes}
        self._workloads = {(each.kind, each.full_name) for each in known_workloads(store)}
        self._machines = dict.fromkeys(store.aws.instances, "Instance")
        for node in (*store.departed_nodes, *store.nodes):
            self._machines |= {node.name: "Node", instance_id(node.provider_id): "Instance"}
        for claim in (*(ending.claim for ending in store.timeline.endings()), *store.departed_claims, *store.claims):
            self._machines |= {claim.name: "NodeClaim", claim.node_name: "Node", claim.instance_id: "Instance"}

    def in_text(self, text: str, skip: Collection[str] = (), at: str = "", kind: str = "") -> Iterator[tuple[str, str]]:
        """The text in parts, each with its address if it is a name. `skip` holds addresses to leave out.

        `kind` is that of the names that open the text. A NodePool may be called `spot` or `default`, so its name
        counts only after its kind, as in "NodePools a and b".
        """
        plain = ""
        for index, part in enumerate(_WORD.split(text)):
            if index % 2 == 0 or part in ("and", "or"):
                kind = kind if part.strip(",: ") in ("", "and", "or") else ""
                plain += part
                continue
            name = part
            prefix, _, rest = part.partition("/")
            if rest and not is_namespaced(kind_named(kind)) and kind_named(prefix):  # as in nodeclaim/NAME
                kind, name, plain = prefix, rest, f"{plain}{prefix}/"
            found = self._kind_of(name, kind)
            if found and address_of(found, name) not in skip:
                yield from ((plain, ""), (name, address_of(found, name, at)))
                plain = ""
            else:
                plain += name
            kind = kind if found else part if kind_named(part) and "/" not in part else ""
        yield plain, ""

    def _kind_of(self, name: str, expected: str) -> str:
        match kind_named(expected):
            case "nodepool" if name in self._pools:
                return expected
            case "nodeclass":
                kinds = [kind for kind, each in self._classes if each == name]
                return expected if expected in kinds else kinds[0] if len(kinds) == 1 else ""
            case "pod" if _POD.fullmatch(name):
                return expected
            case "node" | "nodeclaim" if name in self._machines:
                return expected
        return expected if (expected, name) in self._workloads else self._machines.get(name, "")
