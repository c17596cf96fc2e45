"""Every incident and every piece of normal life, from a real API server through the real command."""

import contextlib

import pytest

from tests.lab.aws import FakeAws
from tests.lab.exporter import Exporter
from tests.lab.stage import LiveStage
from tests.scenarios.catalog import CRDS, SCENARIOS, prepared, told

CASES = sorted(((release, each) for each in SCENARIOS for release in each.releases), key=lambda case: case[0])


@pytest.mark.parametrize(("release", "scenario"), CASES, ids=lambda value: getattr(value, "__name__", value))
def test_the_exporter_tells_the_story(shared_cluster, release, scenario):
    shared_cluster.reset()
    shared_cluster.install_crds(CRDS.get(release, release))
    with (
        FakeAws() if scenario.needs_aws else contextlib.nullcontext() as aws,
        LiveStage(shared_cluster, release, aws) as stage,
    ):
        [story] = prepared(stage, scenario)
        with Exporter(shared_cluster.kubeconfig(), *stage.flags, env=stage.env) as exporter:
            assert exporter.seen().alarms() == set()
            story.play()
            seen = exporter.until(lambda seen: told(story, seen))
            assert seen.document["verdict"] == ("trouble" if story.alarms else "healthy")
            assert seen.value("source_malformed_objects_total") == 0
