"""Renders the chart's alert rules. `python -m tools.alerts` rewrites the plain rule file in alerts/."""

import json
import subprocess
from pathlib import Path

from tests.lab.programs import find

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts/karpenter-health-exporter"
RULE_FILE = ROOT / "alerts/karpenter-health.rules.yaml"
HEADER = "# Written by `make generate` from charts/karpenter-health-exporter/alerts/. See docs/alerts.md.\n"


class RenderError(RuntimeError):
    pass


def render(template: str, values: dict[str, object]) -> str:
    command = [find("helm"), "template", CHART, f"--show-only=templates/{template}", "--values=-"]
    given = json.dumps({"image": {"repository": "unused"}, **values})
    result = subprocess.run(command, input=given, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise RenderError(result.stderr)
    return result.stdout


def plain_rules(**alerts: object) -> str:
    """The rule file for these `alerts` values."""
    text = render("plain-rules.yaml", {"alerts": {"plain": True, **alerts}})
    return HEADER + text[text.index("groups:") :]


if __name__ == "__main__":
    RULE_FILE.write_text(plain_rules(), encoding="utf-8")
