"""A story, told once for every use: in process, on a real API server, under the alerts, and in the demo."""

from tests.lab import objects
from tests.lab.stage import MINUTE


class Scenario:
    """It keeps to a pool of its own, so that several can share a cluster."""

    pool = ""
    releases = ("1.14",)  # the one that it was reported on first, and the current one last
    needs_aws = False
    alarms = frozenset()  # the kind and severity of every finding above information

    def __init__(self, stage):
        self.stage = stage

    def prepare(self):
        """The healthy state, before the exporter starts."""
        self.stage.pool(self.pool, nodes=2)

    def play(self):
        """What happens."""
        raise NotImplementedError

    def verify(self, seen):
        """Assert the metrics and what the findings say."""
        raise NotImplementedError

    def failed_claims(self, count, *, age=16 * MINUTE, event=None, **options):
        """Claims that come, get no further than `options` say, and are deleted. Returns their names."""
        stage, names = self.stage, [f"{self.pool}-failed-{number}" for number in range(count)]
        for number, name in enumerate(names):
            created = stage.ago(age + count - number)
            fields = {"created": created, "nodeclass": self.pool, "registered": None, **options}
            claim = stage.claim(name, self.pool, **fields)
            stage.plant(claim, *([objects.event(claim, *event, at=stage.now, type="Warning")] if event else []))
            stage.plant(stage.claim(name, self.pool, **fields, deleted=stage.ago(0)))
            stage.uproot(claim)
        return names

    def retire(self, name, why=None, *, created=None, **claim):
        """Remove a healthy node as Karpenter does: marked, deleted, not Ready as it shuts down, gone."""
        stage, now = self.stage, self.stage.ago(0)
        marked = [objects.condition("DisruptionReason", True, now - 20, why, why)] if why else []
        options = {"created": created, "conditions": marked, "deleted": now - 10, **claim}
        stage.plant(*stage.machine(name, self.pool, node={"deleted": now - 10}, **options))
        last = stage.machine(name, self.pool, node={"deleted": now - 10, "ready": None, "since": now}, **options)
        stage.plant(*last)
        stage.uproot(*last)
