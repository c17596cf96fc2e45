"""Karpenter's Events on where pods should go, in some hundred bytes for each pod however many it sends."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import chain
from typing import Any

from msgspec.structs import replace

from exporter.knowledge import topic
from exporter.model.records import Event, Pod, Refusal, Value, refers_to
from exporter.model.sharing import shared
from exporter.model.tables import Table

REASONS = ("FailedScheduling", "Nominated")
SAME_ROUND = 660  # each controller repeats its answer on a waiting pod at least every five minutes
MOST_PODS = 200_000
MOST_EARLIER = 1000
MOST_DETAILED = 500  # different messages; further ones keep each clause's NodePool, reason and opening words
_OPENING = re.compile(r"""[^,:("{=\d]{0,120}""")
_NO_NAMES_OR_TIMES: dict[str, Any] = {
    "uid": "",
    "name": "",
    "subject_namespace": "",
    "subject_name": "",
    "subject_uid": "",
    "created": 0,
    "at": 0,
    "first": None,
}


def is_about_scheduling(event: Event) -> bool:
    return event.subject_kind == "Pod" and event.reason in REASONS


def combined(events: list[Event]) -> Event:
    """One answer from the latest Event of each controller, of which each speaks only of its own NodePools."""
    latest = max(events, key=lambda event: event.at)
    current = [event for event in events if latest.at - event.at < SAME_ROUND]
    if promises := [event for event in current if event.target_claim or event.target_node]:
        return max(promises, key=lambda event: event.at)
    refusals = sorted({refusal for event in current for refusal in event.refusals}, key=rank_of)
    return replace(latest, refusals=tuple(refusals), asks=tuple(dict.fromkeys(chain(*(own.asks for own in current)))))


def rank_of(refusal: Refusal) -> tuple[int, str, str]:
    """The further that Karpenter got with a NodePool, the more its refusal tells."""
    return list(topic("refusal").causes).index(refusal.reason), refusal.pool, refusal.detail


class _Packed(Value, frozen=True):
    """An Event in a third of the memory."""

    gist: Event  # with no names or times, so that the pods that were told the same share it
    uid_hash: int
    pod_uid: str
    at: float
    first: float | None

    def unpack(self, namespace: str, name: str) -> Event:
        subject = {"subject_namespace": namespace, "subject_name": name, "subject_uid": self.pod_uid}
        times = {"created": self.first or self.at, "at": self.at, "first": self.first}
        return replace(self.gist, uid=str(self.uid_hash), **subject, **times)


class PodEvents:
    """The latest Event on each pod, and the last `MOST_EARLIER` that a later one has overtaken."""

    def __init__(self, pods: Table[Pod]) -> None:
        self._pods = pods
        self._latest: dict[str, dict[str, _Packed]] = {}  # by namespace and name
        self._count = 0
        self._detailed = Counter[tuple[Refusal, ...]]()
        self.earlier = Table[Event](lambda event: ((event.subject_namespace, event.subject_name),))

    def __iter__(self) -> Iterator[Event]:
        yield from self.earlier
        for namespace, by_name in self._latest.items():
            yield from (packed.unpack(namespace, name) for name, packed in by_name.items())

    def __len__(self) -> int:
        """The number of pods."""
        return self._count

    def all(self, namespace: str, name: str) -> list[Event]:
        """The latest is first."""
        held = self._held(namespace, name)
        return [held.unpack(namespace, name), *self.earlier.all((namespace, name))] if held else []

    def promising(self, claims: Container[str]) -> Iterator[Event]:
        """Those that name one of these NodeClaims as their pod's."""
        yield from (event for event in self.earlier if event.target_claim in claims)
        for namespace, by_name in self._latest.items():
            yield from (own.unpack(namespace, name) for name, own in by_name.items() if own.gist.target_claim in claims)

    def gist_on(self, pod: Pod) -> Event | None:
        """The latest Event without its names and times, unless it is on an earlier pod of that name."""
        by_name = self._latest.get(pod.namespace)  # not through `_held`: each report asks this of every waiting pod
        held = by_name.get(pod.name) if by_name else None
        return held.gist if held and (held.pod_uid == pod.uid or refers_to(held.pod_uid, pod)) else None

    def put(self, event: Event, before: "PodEvents | None" = None) -> bool:
        """False if there is no room. What `before` holds already is not held twice."""
        namespace, name = event.subject_namespace, event.subject_name
        if self._count >= MOST_PODS and self._held(namespace, name) is None:
            return False
        if (pod := self._pods.get(event.subject_uid)) and pod.name == name:  # equal strings, and one copy will do
            name, event = pod.name, replace(event, subject_uid=pod.uid)
        packed = self._pack(event, _uid_hash(event))
        if before and (same := before._held(namespace, name)) == packed:
            packed = same
        self._place(namespace, name, packed)
        return True

    def remove(self, event: Event) -> None:
        self.earlier.remove(str(_uid_hash(event)))
        namespace, name = event.subject_namespace, event.subject_name
        if (held := self._held(namespace, name)) and held.uid_hash == _uid_hash(event):
            self._release(namespace, name)
            for each in self.earlier.all((namespace, name)):
                self._place(namespace, name, self._pack(each, int(each.uid)))

    def _held(self, namespace: str, name: str) -> _Packed | None:
        by_name = self._latest.get(namespace)
        return by_name.get(name) if by_name else None

    def _pack(self, event: Event, uid_hash: int) -> _Packed:
        refusals = event.refusals if self._has_room_for(event.refusals) else _brief(event.refusals)
        gist = shared(replace(event, refusals=refusals, **_NO_NAMES_OR_TIMES))
        return _Packed(gist, uid_hash, event.subject_uid, shared(event.at), shared(event.first))

    def _place(self, namespace: str, name: str, new: _Packed) -> None:
        held = self._held(namespace, name)
        self.earlier.remove(str(new.uid_hash))
        if held and held.uid_hash != new.uid_hash:
            if held.at > new.at:
                self._keep_as_earlier(new.unpack(namespace, name))
                return
            self._keep_as_earlier(held.unpack(namespace, name))
        if held:
            self._release(namespace, name)
        self._latest.setdefault(namespace, {})[name] = new
        self._count += 1
        if self._has_room_for(new.gist.refusals):
            self._detailed[new.gist.refusals] += 1

    def _has_room_for(self, refusals: tuple[Refusal, ...]) -> bool:
        return len(self._detailed) < MOST_DETAILED or refusals in self._detailed

    def _release(self, namespace: str, name: str) -> None:
        refusals = self._latest[namespace].pop(name).gist.refusals
        if not self._latest[namespace]:
            del self._latest[namespace]
        self._count -= 1
        if (users := self._detailed.pop(refusals, 0)) > 1:
            self._detailed[refusals] = users - 1

    def _keep_as_earlier(self, event: Event) -> None:
        self.earlier.put(event)
        if len(self.earlier) > MOST_EARLIER:
            self.earlier.remove(next(iter(self.earlier)).uid)


def _uid_hash(event: Event) -> int:
    return hash(event.uid) >> 4  # Python holds 60 bits in 32 bytes, and 64 in 48


def _brief(refusals: tuple[Refusal, ...]) -> tuple[Refusal, ...]:
    openings = (replace(each, detail=_OPENING.findall(each.detail)[0].strip(), requests=()) for each in refusals)
    return shared(tuple(dict.fromkeys(openings)))
