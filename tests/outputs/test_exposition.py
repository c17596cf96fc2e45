"""Every metric change shows as a diff of one file. `UPDATE_GOLDEN=1` rewrites it."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.programs import find
from tests.lab.world import World
from tests.scenarios.catalog import INCIDENTS, prepared
from tests.scenarios.founding import FOUNDING

GOLDEN = Path(__file__).with_name("founding_incidents.prom")


def exposition(scenarios, **options):
    world = World(**options)
    stories = prepared(world, *scenarios)
    world.start()
    for story in stories:
        story.play()
    return world.settled().text


def test_the_founding_incidents_give_the_golden_exposition():
    text = exposition(FOUNDING)
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(text, encoding="utf-8")
    assert text.splitlines() == GOLDEN.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("scenario", INCIDENTS)
def test_promtool_has_no_complaint(scenario):
    text = exposition([scenario], release=scenario.releases[-1], with_aws=True)
    result = subprocess.run([find("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
