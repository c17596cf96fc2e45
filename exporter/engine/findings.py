"""A finding is one thing that is wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum, StrEnum, auto
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import asdict, force_setattr

from exporter.engine.chains import Link
from exporter.facts.commands import command, kubectl
from exporter.knowledge import TITLES, Cause, Diagnosis, topic
from exporter.model.health import Source
from exporter.model.records import Claim, Configuration, Node, Pod
from exporter.model.sharing import shared
from exporter.model.text import join_names, plural, uncapitalized

MOST_WORKLOADS = 10
MOST_NAMED = 2
STOPS_KARPENTER = "No NodePool gets a node"


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        """0 is the worst."""
        return _RANKS[self]

    def after(self, patience: float, lasted: float) -> "Severity":
        """This severity once the trouble has lasted long enough, and information until then."""
        return self if lasted >= patience else Severity.INFO


_RANKS = {Severity.CRITICAL: 0, Severity.WARNING: 1, Severity.INFO: 2}


class Subject(NamedTuple):
    """What a finding is about, where no record is at hand."""

    kind: str
    name: str


CONTROLLER = Subject("Controller", "karpenter")


def nodepool(name: str) -> Subject:
    return Subject("NodePool", name)


def only_unknown(advice: str) -> dict[str, Cause]:
    """For a kind of finding that tells no causes apart."""
    return {"unknown": Cause("Not known", advice)}


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    title: str
    _: KW_ONLY
    when: str  # for the reference
    causes: Mapping[str, Cause]
    needs: tuple[Source, ...] = ()  # withheld while any of these is blind
    worst: Severity = Severity.WARNING  # it needs an alert for this severity, and for each down to warning
    stops_karpenter: bool = False  # whether no NodePool gets a node while it is critical
    logged: tuple[str, ...] = ()  # the causes of the topic `log` that may explain it; see evidence.py

    def about(
        self,
        subject: Node | Claim | Configuration | Pod | Subject,
        evidence: Iterable[str],
        *,
        since: float | None = None,
        cause: str | Diagnosis = "unknown",
        severity: Severity | None = None,
        pool: str | None = None,
        pools: Iterable[str] = (),
        advice: str = "",
        commands: Iterable[str] | None = None,
        traits: Iterable["Trait"] = (),
        harm: "Harm | None" = None,
    ) -> "Finding":
        """By default it has the kind's worst severity, the cause's advice, the subject's NodePool and a command that
        describes the subject. Empty lines of evidence are left out.
        """
        found = cause if isinstance(cause, Diagnosis) else Diagnosis(cause, self.causes[cause].advice)
        if pool is None:
            pool = subject.name if subject.kind in ("NodePool", "Provisioner") else getattr(subject, "pool", "")
        if commands is None and isinstance(subject, Subject):
            commands = [command("kubectl describe", f"{subject.kind.lower()}/{subject.name}")]
        elif commands is None and not isinstance(subject, Subject):
            commands = [kubectl("describe", subject)]
        return Finding(
            kind=self,
            severity=severity or self.worst,
            subject_kind=subject.kind,
            subject=subject.full_name if isinstance(subject, Pod) else subject.name,
            pool=pool,
            pools=tuple(pools),
            since=since,
            cause=found.cause,
            known_error=found.known_error,
            culprit=found.culprit,
            evidence=tuple(filter(None, evidence)),
            advice=advice or found.advice,
            commands=tuple(commands or ()),
            traits=shared(frozenset(traits)),
            harm=harm or NO_HARM,
        )


class Trait(Enum):
    """What a finding knows about itself, for `checks/relations.py` and the metrics to read."""

    PAUSED = auto()  # drift that a zero budget holds on purpose
    FAILS_NOW = auto()  # launches that failed within the hour, for a known cause
    REPLACEMENTS = auto()  # the launches that fail are all that were tried since the pool drifted
    LONG_WAIT = auto()  # pods that have waited long enough to make a broken pool critical
    NEAR = auto()  # a forecast whose time is near enough for a warning
    PASTED = auto()  # an error in a short log or in other text, which someone chose to show
    NEVER_READY = auto()  # a node that has not been Ready once
    HARM = auto()  # its subject is a workload that disruptions have harmed
    BESIDE_KARPENTER = auto()  # it concerns only NodePools that Auto Mode serves, beside Karpenter's
    IGNORED = auto()  # trouble that the policy has made information


class Harm(Struct, frozen=True, gc=False):
    """Whom a finding hurts, through itself and through all that follow from it."""

    stops_karpenter: Annotated[bool, Meta(description="Whether no NodePool gets a node")] = False
    waiting_pods: int = 0
    workloads: Annotated[tuple[str, ...], Meta(description="Some of those pods' workloads, as NAMESPACE/NAME")] = ()

    def __add__(self, other: "Harm") -> "Harm":
        workloads = tuple(sorted({*self.workloads, *other.workloads}))[:MOST_WORKLOADS]
        return Harm(self.stops_karpenter or other.stops_karpenter, self.waiting_pods + other.waiting_pods, workloads)

    @property
    def in_words(self) -> str:
        parts = [STOPS_KARPENTER] if self.stops_karpenter else []
        if count := self.waiting_pods:
            many = len(self.workloads) >= MOST_WORKLOADS
            whose = "many workloads" if many else join_names(self.workloads, MOST_NAMED)
            parts.append(f"{plural(count, 'pod')} of {whose} {'waits' if count == 1 else 'wait'}")
        return "; ".join(parts)


NO_HARM = Harm()


class Finding(Struct, frozen=True, kw_only=True, gc=False):
    kind: Kind
    severity: Severity
    subject_kind: str
    subject: str
    pool: str = ""
    pools: tuple[str, ...] = ()  # all that it concerns, where those are not just `pool`
    since: float | None  # None where no object says
    cause: str = "unknown"
    known_error: str = ""  # the id of the row in `knowledge` that gave the cause
    culprit: str = ""  # see Diagnosis
    evidence: tuple[str, ...]
    advice: str
    commands: tuple[str, ...]
    traits: frozenset[Trait] = frozenset()
    explained_by: Kind | None = None  # the critical finding that pages in its place
    follows: str = ""  # the kind of the finding that this one is a likely consequence of
    follows_subject: str = ""
    harm: Harm = NO_HARM
    what: str = ""  # stands for the title of a kind that is too wide to say what fails

    def __post_init__(self) -> None:
        if self.cause not in self.kind.causes:
            raise ValueError(f"{self.cause!r} is not a declared cause of {self.kind.name}")
        if self.severity.rank < self.kind.worst.rank:
            raise ValueError(f"{self.kind.name} is declared to be {self.kind.worst} at worst")
        if self.pool and self.pool not in self.pools:
            force_setattr(self, "pools", (self.pool, *self.pools))

    @property
    def link(self) -> Link:
        is_trouble = self.severity is not Severity.INFO
        return Link((self.kind.name, self.subject), (self.follows, self.follows_subject), self.pools, is_trouble)

    @property
    def cause_title(self) -> str:
        return self.kind.causes[self.cause].title

    @property
    def why(self) -> str:
        """The cause in a few words, as exactly as it is known. Empty if it is not."""
        general, exact = "" if self.cause == "unknown" else self.cause_title, TITLES.get(self.known_error)
        if general and exact and self.known_error in topic("contrast").rows:  # a comparison only adds to a cause
            return f"{general}, and {uncapitalized(exact)}"
        return f"{exact}: {self.culprit}" if exact and self.culprit else exact or general

    @property
    def what_and_why(self) -> str:
        """Such as `launches keep failing (an EC2 quota is used up)`."""
        why = f" ({uncapitalized(self.why)})" if self.why not in ("", self.kind.title) else ""
        return uncapitalized(self.kind.title) + why

    @property
    def in_brief(self) -> str:
        return f"{self.subject_kind} {self.subject}: {self.what_and_why}"

    @property
    def because(self) -> str:
        is_karpenter = self.subject_kind == CONTROLLER.kind
        return f"because {self.what_and_why}" if is_karpenter else f"because of {self.in_brief}"


def amend(finding: Finding, **changes: Any) -> Finding:
    """A changed copy. Unlike msgspec's `replace`, it is checked as a new finding is."""
    return Finding(**asdict(finding) | changes)
