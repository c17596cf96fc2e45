"""The HTTP server: the metrics, the health checks, and who may read the status pages."""

import contextlib
import ipaddress
import logging
import os
import re
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from aiohttp import web
from prometheus_client.exposition import choose_encoder, gzip_accepted

from exporter.engine.report import Report
from exporter.model.errors import UserError
from exporter.outputs.exposition import Exposition
from exporter.outputs.reports import Reports
from exporter.runtime.slices import in_slices

log = logging.getLogger(__name__)

FORMATS_KEPT = 4
BLOCK = 1 << 16
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Vary": "Accept, Accept-Encoding"}

# Not all of 127.0.0.0/8: a service mesh's sidecar passes on other pods' requests from 127.0.0.6.
LOCAL_PEERS = ("127.0.0.1", "::1", "::ffff:127.0.0.1")
HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.-]+))(?::[0-9]+)?")
HOW_TO_OPEN = (
    "The status page and its JSON are private: they answer only on localhost, as through `kubectl port-forward`. "
    "To open them to everyone who can reach this port, start the exporter with --web.open-status, or set the chart's "
    "statusPage.open=true. To open them behind a login, set a password or client certificates in --web.config.file."
)

PLAN_ROUTE = "/api/v1/plan"  # the one that is posted to, since manifests are too long for a query

Block = bytes | memoryview
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class WebSettings:
    addresses: Sequence[tuple[str, int]] = (("", 8940),)
    config_file: Path | None = None
    disable_status: bool = False
    open_status: bool = False


class Routes:
    """The routes that answer everyone: the metrics and the health checks."""

    def __init__(self, reports: Reports, is_ready: Callable[[], bool]) -> None:
        self._reports, self._is_ready = reports, is_ready
        self._bodies = Bodies()
        self._expositions: dict[str, Exposition] = {}

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        if content_type not in self._expositions:
            if len(self._expositions) >= FORMATS_KEPT:  # the client chooses the version in the content type
                self._expositions.clear()
                self._bodies = Bodies()
            self._expositions[content_type] = Exposition(encode)
        make = self._expositions[content_type].pieces
        return await self._bodies.send(request, self._reports.scraping, {"Content-Type": content_type}, make)

    async def healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(self, _: web.Request) -> web.Response:
        if self._is_ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="the first sync has not settled\n")


class Bodies:
    """Sends a whole report. Each form of it is made once, and kept for as long as the report is."""

    def __init__(self) -> None:
        self._bodies = WeakKeyDictionary[Report, dict[Hashable, list[Block]]]()

    async def send(
        self,
        request: web.Request,
        turn: Callable[[], contextlib.AbstractAsyncContextManager[Report]],
        headers: Mapping[str, str],
        make: Callable[[Report], Iterable[bytes]],
    ) -> web.StreamResponse:
        compress = gzip_accepted(request.headers.get("Accept-Encoding", ""))
        async with turn() as report:
            bodies, key = self._bodies.setdefault(report, {}), (headers["Content-Type"], compress)
            if key not in bodies:
                blocks, body = _in_blocks(make(report)), list[Block]()
                await in_slices(map(body.append, _gzipped(blocks) if compress else blocks))
                bodies[key] = body
            body = bodies[key]
        del report, bodies  # a slow client must not keep them alive
        encoding = {"Content-Encoding": "gzip"} if compress else {}
        response = web.StreamResponse(headers={**HEADERS, **headers, **encoding})
        response.content_length = sum(map(len, body))
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            for block in body if request.method != "HEAD" else ():
                await response.write(block)  # waits for the client, so that none gets its own copy of the whole
        return response


def _in_blocks(pieces: Iterable[bytes]) -> Iterator[Block]:
    pending = b""
    for piece in pieces:
        pending += piece
        if len(pending) >= BLOCK:
            whole = memoryview(pending)
            yield from (whole[start : start + 2 * BLOCK] for start in range(0, len(pending), 2 * BLOCK))
            pending = b""
    yield pending


def _gzipped(blocks: Iterable[Block]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=3, wbits=zlib.MAX_WBITS + 16)  # with gzip's header
    yield from map(compressor.compress, blocks)
    yield compressor.flush()


def _is_local(request: web.Request) -> bool:
    """Whether the request comes from this machine and names it. Forwarding headers can be forged, and are ignored.

    The Host header matters because any web site can point its own name at 127.0.0.1 and read through a browser.
    """
    host = HOST_HEADER.fullmatch(request.headers.get("Host", "").lower())
    if request.remote not in LOCAL_PEERS or not host:
        return False
    name = host["ipv6"] or host["name"].removesuffix(".")
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return address.is_loopback or address.is_unspecified  # the log gives 0.0.0.0 as the listening address


def _private(handler: Handler, is_logged_in: Callable[[web.Request], bool] | None) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        if _is_local(request) or (is_logged_in and is_logged_in(request)):
            return await handler(request)
        if request.path.startswith("/api/"):
            return web.json_response({"error": HOW_TO_OPEN}, status=403, headers=HEADERS)
        return web.Response(text=f"{HOW_TO_OPEN}\n", status=403, headers=HEADERS)

    return guarded


@contextlib.asynccontextmanager
async def listening(routes: Routes, settings: WebSettings, status_routes: Mapping[str, Handler]) -> AsyncIterator[None]:
    """Serve until the block ends. `status_routes` are private unless the settings open them."""
    security = None
    if settings.config_file:
        from exporter.outputs import webconfig  # brings PyYAML and bcrypt

        security = webconfig.load(settings.config_file)
    tls = security.ssl_context if security else None
    app = web.Application(middlewares=[security.middleware] if security else [])
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    if not settings.disable_status:
        is_logged_in = security.is_logged_in if security else None
        for path, handler in status_routes.items():
            add = app.router.add_post if path == PLAN_ROUTE else app.router.add_get
            add(path, handler if settings.open_status else _private(handler, is_logged_in))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, keepalive_timeout=75)
    await runner.setup()
    try:
        for host, port in settings.addresses:
            try:
                await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
            except OSError as error:
                cause = os.strerror(error.errno) if (error.errno or 0) > 0 and error.errno else error.strerror
                raise UserError(f"cannot listen on {host}:{port}: {cause}") from None
        for host, port, *_ in runner.addresses:
            log.info("listening on %s:%d", f"[{host}]" if ":" in host else host, port)
        yield
    finally:
        await runner.cleanup()
