"""What every signal is."""

from exporter.model.store import Change, Store
from exporter.signals.frame.ledger import Ledger
from exporter.signals.frame.report import Report
from exporter.signals.frame.rules import Rules
from exporter.signals.frame.view import View


class Signal:
    """Its metrics and kinds of finding are the ones that its module declares."""

    def __init__(self, store: Store, ledger: Ledger, rules: Rules) -> None:
        self.store = store
        self.ledger = ledger
        self.rules = rules
        self.start()

    def start(self) -> None:
        """Set up whatever the signal remembers."""

    def observe(self, change: Change) -> None:
        """Hear of one change, after the store has applied it."""

    def tick(self, now: float) -> None:
        """Count what has settled and forget what is old. Called about once a second."""

    def report(self, view: View, out: Report) -> None:
        """Describe the present."""
