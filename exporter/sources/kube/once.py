"""Lists several streams once. Those of Events share one list, since for each list the API server reads every Event."""

import asyncio
from collections.abc import Iterable, Sequence

from exporter.model.feeds import Feed
from exporter.model.occupancy import Occupancy
from exporter.sources import streams
from exporter.sources.kube.decoding.common import Json
from exporter.sources.kube.resource import EVENTS, selectable
from exporter.sources.kube.watch import Connection, Watch


async def read_once(connection: Connection, watches: Sequence[Watch]) -> None:
    events = {each: each.sink for each in watches if each.resource.kind == EVENTS.kind and isinstance(each.sink, Feed)}
    reads = [each.read_once() for each in watches if each not in events]
    await asyncio.gather(*reads, *([_read_events(connection, events)] if events else []))


async def _read_events(connection: Connection, feeds: dict[Watch, Feed]) -> None:
    fields = sorted({name for watch in feeds for name in watch.resource.field_names})
    takers: dict[tuple[str, ...], Iterable[Watch]] = {}  # by the values of those fields

    def offer(body: Json) -> None:
        event = selectable(body)
        if (key := tuple(map(event.field, fields))) not in takers:
            takers[key] = [watch for watch in feeds if watch.resource.selects(event)]
        for watch in takers[key]:
            if record := watch.decode(body):
                feeds[watch].offer(record)

    link, *others = (watch.link for watch in feeds)
    for other in others:
        other.close()
    for feed in feeds.values():
        feed.begin()
    resource = streams.events_for([watch.resource for watch in feeds])
    if await Watch(connection, resource, offer, Occupancy(), link).read_once() is None:
        for feed in feeds.values():
            for _ in feed.commit(link.unreadable, connection.clock()):
                pass
