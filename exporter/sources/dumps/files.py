"""Finds the dumps in a folder."""

from collections.abc import Iterator
from pathlib import Path

# Naming what to leave out is the safe side: a dump may be called `ip-10-0-1-7.ec2.internal`.
_NOT_A_DUMP = (
    *(".md", ".rst", ".html", ".htm", ".pdf", ".doc", ".docx", ".rtf", ".csv", ".tsv", ".xls", ".xlsx"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".mp4", ".mov"),
    *(".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"),
    *(".sh", ".ps1", ".bat", ".py", ".pyc", ".go", ".tf", ".toml", ".ini", ".xml", ".exe"),
    *(".log", ".db", ".bak", ".swp", "~"),
)


def dumps_in(folder: Path) -> Iterator[Path]:
    """Every file below `folder` that may be a dump, in order of path."""
    visited: set[Path] = set()  # links may form a loop
    pending = [folder]
    while pending:
        path = pending.pop()
        if path.is_dir():
            if (real := path.resolve()) not in visited:
                visited.add(real)
                pending += sorted((p for p in path.iterdir() if not p.name.startswith(".")), reverse=True)
        elif _may_be_dump(path):
            yield path


def _may_be_dump(path: Path) -> bool:
    if path.name.lower().removesuffix(".gz").endswith(_NOT_A_DUMP):
        return False
    # A pipe would block for ever; a broken link is kept so that it is reported.
    return path.is_file() or not path.exists()
