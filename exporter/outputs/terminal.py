"""The report of `check`, for a person. Colour on a terminal, plain in a pipe."""

from collections import Counter
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from exporter.outputs.document import Document, Finding, grouped
from exporter.outputs.text import printable
from exporter.signals.frame.findings import Severity, plural, some, span

COLOURS = {Severity.CRITICAL: "bold red", Severity.WARNING: "bold yellow", Severity.INFO: "blue"}
CLOCKS = {"clock": "the present", "flag": "--now", "dump": "the newest time in the dump"}
INDENT = "  "
PIPE_WIDTH = 300


def print_report(document: Document, stream: TextIO) -> None:
    # Built whole and then written, so that an encoding that lacks a character loses only that character.
    console = Console(file=stream, width=None if stream.isatty() else PIPE_WIDTH)
    with console.capture() as capture:
        _render(document, console)
    stream.write(capture.get().encode(console.encoding, "replace").decode(console.encoding))
    stream.flush()


def _render(document: Document, console: Console) -> None:
    def line(*parts: str | tuple[str, str]) -> None:
        # Never wrapped here, so that a command can be pasted and a line can be searched for.
        styled = ((printable(part), "") if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts)
        console.print(Text.assemble(*styled), soft_wrap=True)

    groups = grouped(document)
    for group in groups:
        first = group[0]
        cause = "" if first.cause == "unknown" else f" ({first.cause})"
        line((first.severity.upper(), COLOURS[first.severity]), " ", (f"{first.title}{cause}", "bold"))
        line(INDENT, _subjects(group))
        if first.age_seconds is not None:
            oldest = f"Oldest: {first.subject.name}, since" if len(group) > 1 else "Since"
            line(INDENT, f"{oldest} {first.since} ({span(first.age_seconds)})")
        for evidence in first.evidence:
            line(INDENT, ("- ", "dim"), evidence)
        line(INDENT, ("Next: ", "bold"), first.advice)
        for command in first.commands:
            line(INDENT * 2, (command, "cyan"))
        line()
    if document.nodepools:
        console.print(_pools(document))
        line()
    for unseen in document.unseen:
        line(("Not seen: ", "yellow"), f"{unseen.source} ({unseen.why}). Unknown: {unseen.lost}.")
    line(_verdict(document, groups), f" Durations count to {document.now}, {CLOCKS[document.now_from]}.")


def _subjects(group: list[Finding]) -> str:
    first, pools = group[0], {finding.nodepool for finding in group} - {""}
    where = f" in pool {some(pools)}" if pools and first.subject.name not in pools else ""
    if len(group) == 1:
        return f"{first.subject.kind} {first.subject.name}{where}"
    return f"{plural(len(group), first.subject.kind)}{where}: {some(finding.subject.name for finding in group)}"


def _pools(document: Document) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in "POOL", "CLASS", "WORST":
        table.add_column(heading, overflow="fold")
    for heading in "READY", "BOOTING", "NOT READY", "TERMINATING", "LAUNCHING", "DRIFTED":
        table.add_column(heading, justify="right", no_wrap=True)
    for pool in document.nodepools:
        counts = [*(pool.nodes.values() if pool.nodes else [None] * 4), pool.launching, pool.drifted]
        table.add_row(
            Text(printable(pool.name)),
            Text(printable(pool.nodeclass or "-")),
            Text(pool.severity, COLOURS[pool.severity]) if pool.severity else "-",
            *("?" if count is None else str(count) for count in counts),
        )
    return table


def _verdict(document: Document, groups: list[list[Finding]]) -> tuple[str, str]:
    if document.verdict == "trouble":
        counts = Counter(group[0].severity for group in groups)
        summary = ", ".join(f"{count} {severity}" for severity, count in counts.items())
        return f"Trouble: {summary}.", COLOURS[groups[0][0].severity]
    if document.verdict == "unknown":
        return "Could not tell: nothing is wrong in what was seen, but not all was seen.", "bold yellow"
    return "Nothing is wrong in what was seen." if document.unseen else "Healthy.", "bold green"
