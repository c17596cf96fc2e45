"""The status pages and their JSON: findings, the answers of `explain`, workloads, the timeline and the runbooks."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import msgspec
from aiohttp import web

from exporter import runbooks
from exporter.engine.report import Report
from exporter.explain import history, names
from exporter.explain.answering import answer
from exporter.explain.overview import overview
from exporter.explain.result import ANY_KIND, KINDS, WORKLOAD_KINDS, Ambiguous, NoAnswer, Question
from exporter.model import moments
from exporter.model.details import Details
from exporter.model.errors import UserError
from exporter.outputs import document, page
from exporter.outputs.links import names_in
from exporter.outputs.reports import Reports
from exporter.outputs.server import HEADERS, Bodies, Handler

MOST_WAITING = 32
MOST_ENTRIES = 2000  # of the timeline, in one answer
JSON_HEADERS = {"Content-Type": "application/json"}


class _Refused(Exception):
    def __init__(self, status: int, why: str, shown: str = "") -> None:
        """`shown` is the page to answer with, if not the usual one."""
        super().__init__(why)
        self.status, self.shown = status, shown


class StatusPages:
    """`look_up` is the only part that may read from the API server."""

    def __init__(self, cluster: str, reports: Reports, look_up: Callable[[Question], Awaitable[Details]]) -> None:
        self._cluster, self._reports, self._look_up = cluster, reports, look_up
        self._bodies = Bodies()
        self._waiting = 0

    def handlers(self) -> dict[str, Handler]:
        return {
            "/": self._first_page,
            "/api/v1/findings": self._findings,
            "/explain": partial(self._handle, self._explain, False),
            "/api/v1/explain": partial(self._handle, self._explain, True),
            "/timeline": partial(self._handle, self._timeline, False),
            "/api/v1/timeline": partial(self._handle, self._timeline, True),
            "/workloads": partial(self._handle, self._workloads, False),
            "/api/v1/workloads": partial(self._handle, self._workloads, True),
            "/runbooks/": self._runbook,
            "/runbooks/{name}": self._runbook,
            "/{rest:.+}": self._unknown_path,
        }

    async def _first_page(self, request: web.Request) -> web.StreamResponse:
        def make(report: Report) -> list[bytes]:
            return [page.render(document.build(report), names_in(report.view)).encode()]

        return await self._bodies.send(request, self._reports.reading, page.HEADERS, make)

    async def _findings(self, request: web.Request) -> web.StreamResponse:
        def make(report: Report) -> list[bytes]:
            return [msgspec.json.encode(document.build(report))]

        return await self._bodies.send(request, self._reports.reading, JSON_HEADERS, make)

    async def _handle(
        self, make: Callable[[Mapping[str, str], bool], Awaitable[bytes]], as_json: bool, request: web.Request
    ) -> web.Response:
        self._waiting += 1
        try:
            if self._waiting > MOST_WAITING:
                raise _Refused(429, "too many questions are being asked at once; ask again in a few seconds")
            return _response(200, await make(request.query, as_json), as_json)
        except (NoAnswer, _Refused) as error:
            return self._refuse(request, error)
        finally:
            self._waiting -= 1

    def _refuse(self, request: web.Request, error: NoAnswer | _Refused) -> web.Response:
        if isinstance(error, NoAnswer):
            status = 300 if isinstance(error, Ambiguous) else 404 if error.certain else 503
            why, near, shown = error.why, error.near, ""
        else:
            status, why, near, shown = error.status, str(error), [], error.shown
        if request.path.startswith("/api/"):
            return _response(status, msgspec.json.encode({"error": why, "near": near, "cluster": self._cluster}), True)
        asked = request.query.get(ANY_KIND, "")
        shown = shown or page.render_refusal(why, near, self._cluster, asked, _root_of(request))
        return _response(status, shown.encode(), False)

    async def _explain(self, query: Mapping[str, str], as_json: bool) -> bytes:
        asked = [
            Question(kind, query[kind]) for kind in (*KINDS, *WORKLOAD_KINDS, ANY_KIND) if query.get(kind, "").strip()
        ]
        if len(asked) != 1:
            how = f", with one of {'=, '.join(KINDS)}= or {ANY_KIND}=" if as_json else ""
            raise _Refused(400, f"name one Node, NodeClaim, instance id, NodePool, NodeClass, workload or pod{how}")
        async with self._reports.reading() as report:
            try:
                at = moments.parse(query.get("at", ""), "at", report.view.now)
            except ValueError as error:
                raise _Refused(400, str(error)) from None
            question = names.normalize(report.view.store, asked[0]._replace(at=at))
        del report  # a newer one may be made meanwhile, and two take twice the memory
        details = await self._look_up(question)
        async with self._reports.reading() as report:
            explanation = document.explanation(answer(report, question, details), report.view)
            if as_json:
                return msgspec.json.encode(explanation)
            return page.render_answer(explanation, names_in(report.view), query.get("at", "")).encode()

    async def _timeline(self, query: Mapping[str, str], as_json: bool) -> bytes:
        given = {name: query[name] for name in history.Filter._fields if query.get(name)}
        async with self._reports.reading() as report:
            store, now = report.view.store, report.view.now
            pools = sorted(names.pool_names(store))
            try:
                wanted = history.filter_from(query, now)
            except ValueError as error:
                form = "" if as_json else page.render_bad_filter(str(error), given, pools, self._cluster)
                raise _Refused(400, str(error), form) from None
            part = history.history(report, wanted._replace(limit=min(wanted.limit, MOST_ENTRIES)))
            if as_json:
                return msgspec.json.encode(part)
            return page.render_timeline(part, wanted, given, pools, names_in(report.view)).encode()

    async def _workloads(self, query: Mapping[str, str], as_json: bool) -> bytes:
        given = {name: query[name].strip() for name in ("namespace", "since") if query.get(name, "").strip()}
        async with self._reports.reading() as report:
            try:
                since = moments.parse(given.get("since", ""), "since", report.view.now)
            except ValueError as error:
                raise _Refused(400, str(error)) from None
            found = document.workloads(overview(report, since, given.get("namespace", "")), report.view)
            if as_json:
                return msgspec.json.encode(found)
            return page.render_workloads(found, given, names_in(report.view)).encode()

    async def _runbook(self, request: web.Request) -> web.Response:
        try:
            name = runbooks.find(request.match_info.get("name", runbooks.INDEX))
        except UserError as error:
            return self._refuse(request, _Refused(404, str(error)))
        return _response(200, page.render_runbook(name, self._cluster).encode(), False)

    async def _unknown_path(self, request: web.Request) -> web.Response:
        """Redirects an address that only has a slash too many or too few. Any other gets a 404 that links home."""
        path = "/".join(filter(None, request.rel_url.raw_path.split("/")))
        path = "runbooks/" if path == "runbooks" else path
        served = {resource.canonical for resource in request.app.router.resources()}
        if f"/{path}" in served or re.fullmatch(r"runbooks/[\w.]+", path):
            query = request.rel_url.raw_query_string
            location = f"{_root_of(request) or './'}{path}" + (f"?{query}" if query else "")
            return web.Response(status=302, headers=HEADERS | {"Location": location})
        return self._refuse(request, _Refused(404, "there is no such page"))


def _root_of(request: web.Request) -> str:
    """The relative way up to the first page."""
    return "../" * (request.rel_url.raw_path.count("/") - 1)


def _response(status: int, body: bytes, as_json: bool) -> web.Response:
    return web.Response(status=status, body=body, headers=HEADERS | (JSON_HEADERS if as_json else page.HEADERS))
