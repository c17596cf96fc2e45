"""The Grafana dashboards, as code. `python -m tools.dashboards` writes them."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from tools.dashboards import classes, drift, lifecycle, overview

ROOT = Path(__file__).resolve().parents[2]
# A chart can read no file outside its own folder, so it has copies.
FOLDERS = ROOT / "dashboards", ROOT / "charts/karpenter-health-exporter/dashboards"


def files() -> dict[str, str]:
    """Each dashboard's file name and text."""
    boards = (page.build() for page in (overview, lifecycle, drift, classes))
    return {
        f"{board.uid}.json": json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n" for board in boards
    }
