"""A finding is one thing that is wrong."""

import shlex
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

from msgspec import Struct

from exporter.model.health import Source

EXCERPT_LENGTH = 400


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


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    title: str
    _: KW_ONLY
    when: str  # for the reference
    causes: tuple[str, ...] = ("unknown",)
    needs: tuple[Source, ...] = ()  # withheld while any of these is blind


class Finding(Struct, kw_only=True, gc=False):
    kind: Kind
    severity: Severity
    subject_kind: str
    subject: str
    pool: str = ""
    since: float | None  # None where no object says
    cause: str = "unknown"
    evidence: list[str]
    advice: str
    commands: list[str]

    def __post_init__(self) -> None:
        if self.cause not in self.kind.causes:
            raise ValueError(f"{self.cause!r} is not a declared cause of {self.kind.name}")


def command(fixed: str, *arguments: str) -> str:
    """A command to paste. Names from the cluster go in `arguments`, as `kind/name` or `--flag=name`."""
    return f"{fixed} {shlex.join(arguments)}" if arguments else fixed


def span(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d{hours % 24}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m" if minutes >= 10 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def some(names: Iterable[str], most: int = 5) -> str:
    unique = sorted(set(names))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + more


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def excerpt(message: str) -> str:
    line = " ".join(message.split())
    return line if len(line) <= EXCERPT_LENGTH else f"{line[:EXCERPT_LENGTH]}…"
