"""List, then watch, for ever: client-go's reflector with kopf's idle deadline.

- A stream that ends cleanly, fails to connect or gets a 429 resumes from its last event or bookmark, with no list.
- A 410 or any other error leads to a new list, which is compared with the old by UID. Streaming lists are not used.
- Silence for `idle_timeout` reconnects. 70 s is above the minute between bookmarks, and below the 75 s for which the
  server keeps events.
- Silence alone proves nothing, since a quiet kind gets no bookmarks. So the next watch is a trial, which the server is
  asked to end within seconds. If that is silent too, the source is down. If its events come only as it ends, a proxy is
  buffering them, and watches stay that short.
- A watch that closes at once is a failure, so there is no hot loop.
- A malformed object keeps its last state, and is counted as blindness.
"""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass, field
from typing import NoReturn, Protocol, Self

import msgspec

from exporter.model.feeds import Feed
from exporter.model.health import Link
from exporter.model.records import Record
from exporter.model.store import Store
from exporter.runtime.slices import in_slices
from exporter.sources.kube.backoff import Backoff
from exporter.sources.kube.checkpoint import Checkpoint
from exporter.sources.kube.client import ApiError, Client, Silence, status_error
from exporter.sources.kube.decoding.common import MALFORMED, Decode
from exporter.sources.kube.decoding.watch_events import Identity, WatchEvent, decode_header, decode_line
from exporter.sources.kube.framing import FramingError, Items, Lines, ListMetadata
from exporter.sources.kube.resource import Resource
from exporter.sources.kube.settings import KubeSettings
from exporter.sources.streams import Stream

log = logging.getLogger(__name__)

PAGE_SIZE = 500
WATCH_SECONDS = (300, 600)  # random, so that clients do not all come back at once
SHORTEST_WATCH = 1
TRIAL_SHARE = 0.5  # of the request timeout, for which a trial watch lasts
UNCACHED = ("events",)  # the API server reads these from etcd for every list and watch
UNCACHED_PAGE_SIZE = 2500  # for each page, etcd counts all the keys that are left
UNCACHED_WATCH_SHARE = (0.7, 0.85)  # of the idle timeout, so that the server ends a quiet watch before we give it up


class Sink(Protocol):
    def replace(self, records: Iterable[Record], unreadable: set[str], now: float, /) -> None: ...
    def put(self, record: Record, now: float, /) -> None: ...
    def remove(self, uid: str, last: Record | None, now: float, /) -> None: ...


@dataclass(frozen=True)
class Connection:
    """What every watch needs."""

    client: Client
    settings: KubeSettings
    clock: Callable[[], float]
    # Held to change the store's tables, and by a report while it is made in slices.
    store_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def backoff(self) -> Backoff:
        return Backoff(self.settings.backoff_initial, self.settings.backoff_max)


class Watch:
    def __init__(self, connection: Connection, resource: Resource, decode: Decode, sink: Sink, link: Link) -> None:
        self.resource = resource
        self.link = link
        self._connection = connection
        self.decode = decode
        self.sink = sink
        self._version = "0"  # any cache may answer the first list; later ones must not go back in time
        self._server_pages = False
        self._cached = resource.name not in UNCACHED
        self._on_trial = False  # whether the last watch went silent
        self._buffered = False  # whether the last events arrived only when their watch ended

    @classmethod
    def of(cls, connection: Connection, store: Store, stream: Stream) -> Self:
        """A watch that feeds the store, and counts towards the health of the stream's source."""
        return cls(connection, stream.resource, stream.decode, stream.feed(store), store.health.link(stream.source))

    async def run(self) -> NoReturn:
        backoff = self._connection.backoff()
        listed = False
        while True:
            verb, expiry_is_routine_at = "list", 0.0
            try:
                if not listed:
                    await self._list()
                    # A version that expires as soon as it is listed would make a hot loop.
                    expiry_is_routine_at = time.monotonic() + SHORTEST_WATCH
                verb, listed = "watch", True
                if self._on_trial or self._buffered:
                    await self._watch_briefly()
                elif self._cached:
                    await self._watch(random.randint(*WATCH_SECONDS))
                else:
                    await self._watch_uncached()
                listed = not (isinstance(self.sink, Feed) and self.sink.wants_a_list)
            except ApiError as error:
                # After a lost connection or a 429 our version is still good.
                listed = listed and error.code in (None, 429)
                if error.code == 410 and verb == "watch" and time.monotonic() >= expiry_is_routine_at:
                    log.debug("the watch of %s has expired; listing again", self.resource.name)
                    continue
                self._fail(verb, error)
                await backoff.wait(error.retry_after)

    async def read_once(self, *, from_cache: bool = True) -> ApiError | None:
        """List, and return the error if that fails."""
        try:
            await self._list(from_cache)
        except ApiError as error:
            self._fail("list", error)
            return error
        self._succeed()
        return None

    async def _list(self, from_cache: bool = True) -> None:
        if not (self._cached and from_cache):
            await self._list_pages({}, paged=True)
            return
        # Only an unpaged list can be served from the cache at a given version.
        paged = self._version == "0" or self._server_pages
        try:
            await self._list_pages({"resourceVersion": self._version}, paged)
        except ApiError as error:
            if not error.version_unavailable:
                raise
            await self._list_pages({}, paged=True)

    async def _list_pages(self, start: dict[str, str], paged: bool) -> None:
        sink, records, unreadable = self.sink, list[Record](), set[str]()
        # A feed takes each record as it comes, since it may keep few of them.
        if isinstance(sink, Feed):
            sink.begin()
        take = sink.offer if isinstance(sink, Feed) else records.append
        limit = {"limit": str(PAGE_SIZE if self._cached else UNCACHED_PAGE_SIZE)} if paged else {}
        page = await self._read_page(start | limit, take, unreadable)
        while page.next_page:
            self._server_pages = self._server_pages or start.get("resourceVersion") == "0"
            try:
                page = await self._read_page({"continue": page.next_page} | limit, take, unreadable)
            except ApiError as error:
                if error.code != 410 or not paged:
                    raise
                return await self._list_pages(start, paged=False)
        now = self._connection.clock()
        async with self._connection.store_lock:
            if not isinstance(sink, Feed):
                sink.replace(records, unreadable, now)
            else:
                await in_slices(sink.commit(unreadable, now))
        self._version, self.link.unreadable = page.version, unreadable
        self.link.status.tallies["lists"] += 1
        self.link.load(now)
        return None

    async def _read_page(
        self, query: dict[str, str], take: Callable[[Record], None], unreadable: set[str]
    ) -> ListMetadata:
        def keep(body: msgspec.Raw) -> None:
            try:
                if record := self.decode(body):
                    take(record)
            except MALFORMED as error:
                unreadable.add(self._skip(body, error))

        async def keep_all(bodies: list[msgspec.Raw]) -> None:
            if bodies:
                async with self._connection.store_lock:  # so that a report need not share the CPU with long lists
                    await in_slices(map(keep, bodies))

        items = Items()
        # The server assembles a list before it answers, which for a large one takes long.
        patience = self._connection.settings.idle_timeout
        async with self._request(query, patience, patience) as chunks:
            async for chunk in chunks:
                self.link.status.tallies["bytes"] += len(chunk)
                await keep_all(items.feed(chunk))
                await asyncio.sleep(0)  # a full buffer never yields, and scrapes must go on
        try:
            rest, page = items.finish()
        except FramingError as error:
            raise ApiError(200, str(error)) from None
        await keep_all(rest)
        return page

    async def _watch_uncached(self) -> None:
        seconds = max(1, int(self._connection.settings.idle_timeout * random.uniform(*UNCACHED_WATCH_SHARE)))
        checkpoint = Checkpoint(self._connection.client, self.resource, seconds, lambda: self._version)
        async with aclosing(checkpoint):
            if await self._watch(seconds):
                self._version = checkpoint.version()

    async def _watch_briefly(self) -> None:
        """Follow a stream that must deliver or end within the request timeout. Being answered 200 is not enough."""
        timeout, loop = self._connection.settings.request_timeout, asyncio.get_running_loop()
        seconds = max(SHORTEST_WATCH, int(timeout * TRIAL_SHARE))
        started, first_version, delays = loop.time(), self._version, []
        try:
            async with self._open_watch(seconds, idle=max(timeout, seconds + 1)) as chunks:
                async for _ in self._follow(chunks):
                    delays.append(loop.time() - started)
                    self._succeed()
        except Silence:
            raise ApiError(None, "the watch is open and delivers nothing; a proxy may be buffering it") from None
        self._refuse_instant_end(started, first_version)
        self._succeed()
        self._on_trial = False
        if delays:
            self._buffered = delays[0] >= seconds

    async def _watch(self, seconds: int) -> bool:
        """Follow one stream. True if the server ended it cleanly, and False if it went silent."""
        loop = asyncio.get_running_loop()
        started, first_version, recovery = loop.time(), self._version, None
        try:
            async with self._open_watch(seconds, idle=self._connection.settings.idle_timeout) as chunks:
                if self.link.error:
                    # A 200 ends no outage yet: its first event may say that our version has expired.
                    recovery = loop.call_later(SHORTEST_WATCH, self._succeed)
                else:
                    self._succeed()
                async for _ in self._follow(chunks):
                    pass
        except Silence:
            log.debug("the watch of %s is silent; reconnecting", self.resource.name)
            self._on_trial = True
            return False
        finally:
            if recovery:
                recovery.cancel()
        self._refuse_instant_end(started, first_version)
        return True

    def _open_watch(self, seconds: int, idle: float) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        return self._request(query, self._connection.settings.request_timeout, idle)

    async def _follow(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[None]:
        """Apply a watch's events, and yield after each chunk."""
        lines = Lines()
        try:
            async for chunk in chunks:
                self.link.status.tallies["bytes"] += len(chunk)
                async with self._connection.store_lock:
                    await in_slices(map(self._handle, lines.feed(chunk)))
                await asyncio.sleep(0)
                yield
        except FramingError as error:
            raise ApiError(200, str(error)) from None

    def _refuse_instant_end(self, started: float, first_version: str) -> None:
        if self._version == first_version and asyncio.get_running_loop().time() - started < SHORTEST_WATCH:
            raise ApiError(200, "the server closed the watch at once")

    def _handle(self, line: bytearray) -> None:
        try:
            event, header = decode_line(line)
        except MALFORMED:
            self.link.status.tallies["malformed"] += 1
            raise FramingError("the stream contains something that is not an event") from None
        if event.type == "ERROR":
            raise status_error(event.object)
        if event.type not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK") or header.kind != self.resource.kind:
            self._skip(event.object, f"unexpected event {event.type[:40]!r} of kind {header.kind[:40]!r}")
            return
        now = self._connection.clock()
        if event.type != "BOOKMARK":
            self._apply(event, header.metadata.uid, now)
        self._version = header.metadata.resource_version or self._version
        self.link.status.last_contact = now

    def _apply(self, event: WatchEvent, uid: str, now: float) -> None:
        try:
            record = self.decode(event.object)
        except MALFORMED as error:
            self.link.unreadable.add(self._skip(event.object, error))
            if event.type != "DELETED":
                return
            record = None
        self.link.unreadable.discard(uid)
        if record is None or event.type == "DELETED":
            self.sink.remove(uid, record, now)
        else:
            self.sink.put(record, now)

    def _skip(self, body: msgspec.Raw, why: object) -> str:
        """Count an object that cannot be used, and return its UID."""
        try:
            metadata = decode_header(body).metadata
        except MALFORMED:
            metadata = Identity()
        self.link.status.tallies["malformed"] += 1
        log.warning("skipped %s %r: %s", self.resource.kind, metadata.name, why)
        return metadata.uid

    def _request(
        self, query: dict[str, str], answer_within: float, idle: float
    ) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        selectors = {"labelSelector": self.resource.labels, "fieldSelector": self.resource.fields}
        return self._connection.client.stream(
            self.resource.path,
            query | {name: selector for name, selector in selectors.items() if selector},
            answer_within=answer_within,
            idle=idle,
        )

    def _succeed(self) -> None:
        if self.link.error:
            log.info("%s can be read again", self.resource.name)
        self.link.succeed(self._connection.clock())

    def _fail(self, verb: str, error: ApiError) -> None:
        scope = f" in namespace {self.resource.namespace}" if self.resource.namespace else ""
        why = f"RBAC does not grant it ({error})" if error.code == 403 else error
        message = f"cannot {verb} {self.resource.name}{scope}: {why}"
        if message != self.link.status.error and message != self.link.error:
            log.warning("%s", message)
        self.link.fail(self._connection.clock(), message, str(why))
