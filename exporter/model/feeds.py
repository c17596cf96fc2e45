"""How one stream's lists and changes reach the store, and what happens when it brings too much."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from exporter.model import pod_events
from exporter.model.health import Source
from exporter.model.pod_events import PodEvents, is_about_scheduling
from exporter.model.records import Event, Record
from exporter.model.store import Origin, Store
from exporter.model.tables import Table


class Feed:
    """One watch's share of a table, of at most the table's capacity. A list is a `begin`, `offer`s and a `commit`."""

    def __init__(self, store: Store, table: Table[Any], source: Source | None = None) -> None:
        self._store = store
        self._table = table
        self._source = source
        self._uids: dict[str, None] = {}  # a set takes up to twice the memory
        self._listed = False
        self._incoming: dict[str, Record] = {}
        self._incoming_exceeded = 0  # the bound that the list has run into

    @property
    def _capacity(self) -> int:
        """Without a source to name as blind, it turns nothing away."""
        return self._table.capacity if self._source else sys.maxsize

    @property
    def wants_a_list(self) -> bool:
        """Whether it has turned objects away, and may now have room for them."""
        return self in self._store.health.overflows and not self._is_full()

    def replace(self, records: Iterable[Record], unreadable: set[str], now: float) -> None:
        """A whole list at once."""
        self.begin()
        for record in records:
            self.offer(record)
        for _ in self.commit(unreadable, now):
            pass

    def begin(self) -> None:
        self._incoming, self._incoming_exceeded = {}, 0

    def offer(self, record: Record) -> None:
        if len(self._incoming) >= self._capacity and record.uid not in self._incoming:
            self._incoming_exceeded = self._capacity
            return
        held = self._table.get(record.uid)
        record = held if held == record else record  # so that a relist does not double the memory
        self._incoming[record.uid] = record

    def commit(self, unreadable: set[str], now: float) -> Iterator[None]:
        """Diff the list against the table, an object at each step. An unreadable object keeps its last state."""
        origin = Origin.RELIST if self._listed else Origin.FIRST_LIST
        incoming, self._incoming = self._incoming, {}
        self._store.health.overflows.pop(self, None)
        if self._incoming_exceeded:
            self._overflow(self._incoming_exceeded)
        for uid in sorted(uid for uid in self._uids if uid not in incoming and uid not in unreadable):
            del self._uids[uid]
            self._store.drop(self._table, uid, origin, now)
            yield
        for record in incoming.values():
            self._apply(record, origin, now)
            yield
        self._listed = True

    def put(self, record: Record, now: float) -> None:
        if record.uid in self._uids or len(self._uids) < self._capacity:
            self._apply(record, Origin.WATCH, now)
        else:
            self._overflow(self._capacity)

    def remove(self, uid: str, last: Record | None, now: float) -> None:
        """`last` is the state that the deletion carried, which may be newer than any seen so far."""
        if uid not in self._uids:
            return
        if last is not None:
            self._apply(last, Origin.WATCH, now)
        del self._uids[uid]
        self._store.drop(self._table, uid, Origin.WATCH, now)

    def _apply(self, record: Record, origin: Origin, now: float) -> None:
        self._uids[record.uid] = None
        self._store.apply(self._table, record, origin, now)

    def _is_full(self) -> bool:
        return len(self._uids) >= self._capacity

    def _overflow(self, bound: int) -> None:
        if self._source:
            self._store.health.overflows[self] = self._source, bound


class EventFeed(Feed):
    """Events. A roll of the fleet brings a Normal one for each pod that is lost, so those are noted and not kept."""

    def offer(self, record: Record) -> None:
        if not self._only_note(record, record.created if self._listed else None):
            super().offer(record)

    def put(self, record: Record, now: float) -> None:
        if not self._only_note(record, now):
            super().put(record, now)

    def _only_note(self, record: Record, heard: float | None) -> bool:
        return isinstance(record, Event) and self._store.tenants.note(record, heard) and not record.warning


class KarpenterEventFeed(EventFeed):
    """Karpenter's Events. Those on where a pod should go are too many for the table, and no signal hears of each."""

    def __init__(self, store: Store, table: Table[Any], source: Source | None = None) -> None:
        super().__init__(store, table, source)
        self._on_pods = self._incoming_on_pods = PodEvents(store.unbound_pods)
        store.pod_events.append(self._on_pods)

    def begin(self) -> None:
        super().begin()
        self._incoming_on_pods = PodEvents(self._store.unbound_pods)

    def offer(self, record: Record) -> None:
        if not (isinstance(record, Event) and is_about_scheduling(record)):
            super().offer(record)
        elif not self._incoming_on_pods.put(record, before=self._on_pods):
            self._incoming_exceeded = pod_events.MOST_PODS

    def commit(self, unreadable: set[str], now: float) -> Iterator[None]:
        shares = self._store.pod_events
        shares[shares.index(self._on_pods)] = self._incoming_on_pods
        self._on_pods = self._incoming_on_pods
        yield from super().commit(unreadable, now)

    def put(self, record: Record, now: float) -> None:
        if not (isinstance(record, Event) and is_about_scheduling(record)):
            super().put(record, now)
        elif not self._on_pods.put(record):
            self._overflow(pod_events.MOST_PODS)

    def remove(self, uid: str, last: Record | None, now: float) -> None:
        if isinstance(last, Event) and is_about_scheduling(last):
            self._on_pods.remove(last)
        else:
            super().remove(uid, last, now)

    def _is_full(self) -> bool:
        return super()._is_full() or len(self._on_pods) >= pod_events.MOST_PODS


class WarningFeed(EventFeed):
    """Others' Warnings. The kubelet sends a new one for each try at a pod, so a pod keeps the latest of each reason."""

    def offer(self, record: Record) -> None:
        record = _by_reason(record)
        if not _is_overtaken(record, self._incoming.get(record.uid)):
            super().offer(record)

    def put(self, record: Record, now: float) -> None:
        record = _by_reason(record)
        if not _is_overtaken(record, self._table.get(record.uid)):
            super().put(record, now)

    def remove(self, uid: str, last: Record | None, now: float) -> None:
        if last is None:
            super().remove(uid, None, now)
        elif (held := self._table.get((last := _by_reason(last)).uid)) and held.name == last.name:
            super().remove(last.uid, last, now)


def _by_reason(record: Record) -> Record:
    if not (isinstance(record, Event) and record.subject_kind == "Pod"):
        return record
    pod = record.subject_uid or f"{record.subject_namespace}/{record.subject_name}"
    return replace(record, uid=f"{pod}/{record.reason}")


def _is_overtaken(new: Record, held: Record | None) -> bool:
    if not (isinstance(new, Event) and isinstance(held, Event)):
        return False
    return new.name != held.name and (held.at, held.name) > (new.at, new.name)
