"""Why each claim went: counted, and kept for the last to have gone."""

from collections import deque

from exporter.model.health import Source
from exporter.model.records import Claim
from exporter.model.store import Change
from exporter.signals.frame.findings import excerpt
from exporter.signals.frame.memory import Settling
from exporter.signals.frame.metrics import Counter, each
from exporter.signals.frame.report import EndedClaim, Report
from exporter.signals.frame.signal import Signal
from exporter.signals.frame.view import View
from exporter.signals.reasoning.endings import REASONS, ending, why_it_went
from exporter.signals.reasoning.launch_errors import launch_error

RECORD_LENGTH = 100

TERMINATIONS_TOTAL = Counter(
    "nodeclaim_terminations_total",
    "Claims by why they were deleted, counted when the deletion begins.",
    ("nodepool", "reason"),
    zeros=each(*REASONS),
)


class Terminations(Signal):
    def start(self) -> None:
        self._settling = Settling[tuple[Claim, float]](self.store.health, self.rules, Source.EVENTS, Source.NODES)
        # Two records, so that a night of consolidation does not push out the one claim that failed.
        self._routine = deque[EndedClaim](maxlen=RECORD_LENGTH)
        self._failed = deque[EndedClaim](maxlen=RECORD_LENGTH)

    def observe(self, change: Change) -> None:
        if claim := ending(change):
            self._settling.add((claim, claim.deleted or change.at), change.at)

    def tick(self, now: float) -> None:
        for claim, at in self._settling.release(now):
            reason = why_it_went(self.store, claim, at)
            self.ledger.count(TERMINATIONS_TOTAL, claim.pool, reason)
            cause, detail = launch_error(self.store, claim) if claim.phase == "launch" else ("", "")
            node = self.store.node_of(claim, or_departed=True)
            broke = node and node.condition if node and (node.not_ready_since or at) < at else None
            if broke:
                detail = f"Not Ready when it was deleted. {broke.reason}: {broke.message}"
            failed = (claim.phase and cause != "capacity") or broke or reason == "repair"
            (self._failed if failed else self._routine).append(EndedClaim(claim, at, reason, excerpt(detail)))

    def report(self, view: View, out: Report) -> None:
        for record in self._routine, self._failed:
            updated = [self._updated(ended) for ended in record]
            record.clear()
            record.extend(updated)
        out.ended_claims = sorted([*self._routine, *self._failed], key=lambda ended: ended.at, reverse=True)

    def _updated(self, ended: EndedClaim) -> EndedClaim:
        """Take in later conditions and EC2's state reason while they can still be had."""
        uid = ended.claim.uid
        claim = self.store.claims.get(uid) or self.store.departed_claims.get(uid) or ended.claim
        instance = self.store.aws.instances.get(claim.instance_id)
        state_reason = instance and (instance.reason_message or instance.reason_code)
        return ended._replace(claim=claim, state_reason=excerpt(state_reason) if state_reason else ended.state_reason)
