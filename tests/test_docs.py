import re
from pathlib import Path

import pytest

from tests.checking import check
from tools.reference import DOCS, PAGES

ROOT = Path(__file__).parent.parent
MARKDOWN = sorted([ROOT / "README.md", ROOT / "examples/README.md", *DOCS.rglob("*.md")])


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_is_current(name):
    assert (DOCS / name).read_text(encoding="utf-8") == PAGES[name](), "run `make generate`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in MARKDOWN:
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []


def test_the_readmes_example_is_real_output(monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    [(arguments, shown)] = re.findall(r"^\$ karpenter-health check (.*?)\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    assert check(*arguments.split()).out == shown
