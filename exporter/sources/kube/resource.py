"""What a list or watch asks the API server for, and the same selection made in this process."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

from exporter.model.errors import UserError
from exporter.sources.kube.decoding.common import Wire, parser


class _Part(Wire, frozen=True):
    """The fields that our selectors name, in metadata, spec, status or a reference."""

    name: str = ""
    namespace: str = ""
    labels: dict[str, Any] | None = None
    node_name: str = ""
    phase: str = ""
    component: str = ""
    field_path: str = ""
    kind: str = ""


class Selectable(Wire, frozen=True):
    """As much of an object as selectors can see."""

    metadata: _Part = _Part()
    spec: _Part | None = None
    status: _Part | None = None
    involved_object: _Part = _Part()
    source: _Part = _Part()
    reporting_component: str = ""
    reason: str = ""
    type: str = ""

    def field(self, name: str) -> str:
        match name:
            case "metadata.name":
                return self.metadata.name
            case "metadata.namespace":
                return self.metadata.namespace
            case "spec.nodeName":
                return self.spec.node_name if self.spec else ""
            case "status.phase":
                return (self.status and self.status.phase) or "Pending"  # the server's default
            case "involvedObject.fieldPath":
                return self.involved_object.field_path
            case "involvedObject.kind":
                return self.involved_object.kind
            case "involvedObject.name":
                return self.involved_object.name
            case "source":
                return self.source.component or self.reporting_component
            case "reason":
                return self.reason
            case "type":
                return self.type
        raise LookupError(f"no selector on {name} is known here")


selectable = parser(Selectable)


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    namespace: str | None = None
    labels: str = ""
    fields: str = ""

    @property
    def name(self) -> str:
        """As RBAC rules and kubectl spell it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def path(self) -> str:
        root = f"/apis/{self.group}" if self.group else "/api"
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        return f"{root}/{self.version}{scope}/{self.plural}"

    def where(self, *, namespace: str | None = None, labels: str = "", fields: str = "") -> Self:
        """The same kind, with the given parts of the selection replaced."""
        return replace(
            self, namespace=namespace or self.namespace, labels=labels or self.labels, fields=fields or self.fields
        )

    def selects(self, candidate: Selectable) -> bool:
        """Whether the server would send this object, given that it is of the right kind."""
        labels = candidate.metadata.labels or {}
        return (
            self.namespace in (None, candidate.metadata.namespace)
            and all(labels.get(key) == value for key, value in self.required_labels.items())
            and all((candidate.field(name) == value) == equal for name, equal, value in self._field_terms)
        )

    @cached_property
    def required_labels(self) -> dict[str, str]:
        terms = [term.replace("==", "=").partition("=") for term in self.labels.split(",") if self.labels]
        if any(not equals or key.endswith("!") for key, equals, _ in terms):
            raise UserError(f"a dump can be searched only with key=value selectors, not with {self.labels!r}")
        return {key.strip(): value.strip() for key, _, value in terms}

    @property
    def field_names(self) -> list[str]:
        return [name for name, _, _ in self._field_terms]

    @cached_property
    def _field_terms(self) -> list[tuple[str, bool, str]]:
        terms = [term.partition("=") for term in self.fields.split(",") if term]
        return [(name.removesuffix("!"), not name.endswith("!"), value) for name, _, value in terms]


NODES = Resource("", "v1", "nodes", "Node")
PODS = Resource("", "v1", "pods", "Pod")
EVENTS = Resource("", "v1", "events", "Event")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
PDBS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
VOLUME_CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
VOLUMES = Resource("", "v1", "persistentvolumes", "PersistentVolume")
STORAGE_CLASSES = Resource("storage.k8s.io", "v1", "storageclasses", "StorageClass")
