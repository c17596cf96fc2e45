"""The one loader. It gets a command's answer from a live cluster, from saved files or from a running exporter.

A command subclasses `Request` and calls `load`. It must say how to work out its answer from a `Snapshot`, and how to
ask an exporter for it. By default all of a live cluster is read, and a command that needs less overrides `read`.
"""

import asyncio
import contextlib
import logging
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from exporter.checks.catalog import CHECKS
from exporter.checks.relations import RELATIONS
from exporter.cli.config import Config
from exporter.engine.report import Report
from exporter.engine.run import Engine
from exporter.facts.disruptions import settle
from exporter.facts.view import View
from exporter.model.errors import UserError
from exporter.model.health import Source
from exporter.model.policy import DEFAULT
from exporter.model.rules import Rules
from exporter.model.store import Store
from exporter.outputs import stdio
from exporter.outputs.document import Clock
from exporter.outputs.text import printable
from exporter.sources.aws import ApiServer, AwsSource
from exporter.sources.dumps import reading
from exporter.sources.dumps.load import Dump
from exporter.sources.inputs import MAKE_A_DUMP, Inputs
from exporter.sources.kube import plugin
from exporter.sources.kube.aws_auth import read_aws_auth
from exporter.sources.kube.client import Client
from exporter.sources.kube.cluster import ClusterSource
from exporter.sources.kube.decoding.common import MALFORMED
from exporter.sources.kube.lease_check import LeaseCheck
from exporter.sources.kube.tenants import TenantReader
from exporter.sources.kube.watch import Connection
from exporter.sources.logs.live import LogSource
from exporter.sources.streams import BINDINGS

log = logging.getLogger(__name__)

T = TypeVar("T")

PROGRESS_INTERVAL = 3
MOST_POD_LISTS = 50
MOST_NODES_READ = 200  # in a larger cluster, only those that Karpenter reports as blocked


@dataclass(frozen=True)
class Snapshot:
    """A cluster's store, with what is needed to judge it and to read more into it."""

    store: Store
    rules: Rules
    clock: Callable[[], float]
    now_from: Clock
    aws: AwsSource | None
    connection: Connection | None = None  # None for saved files

    def view(self) -> View:
        return View(self.store, self.rules, self.clock())

    def engine(self) -> Engine:
        return Engine(self.store, self.rules, CHECKS, RELATIONS, on_error=_log_failed_check)

    def report(self) -> Report:
        return self.engine().report(self.clock())


class Request(ABC, Generic[T]):
    """What a command needs from one cluster."""

    needs_time = True  # whether files that show no time are refused
    needs_objects = False  # whether a log or other text alone is refused
    is_about_workloads = False  # whether to read more pods, and the scheduler's Events

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    async def answer(self, snapshot: Snapshot) -> T:
        """Work out the answer. A live cluster's connection is still open."""

    async def ask(self) -> T:
        """Get the same answer from the exporter that `--from` names. See relay.py."""
        raise UserError(f"{self.config.command} cannot ask a running exporter")

    def keep(self, document: reading.Document) -> None:
        """Called with each object of a dump, for a command that needs more of it than the store holds."""

    async def read(self, snapshot: Snapshot, connection: Connection) -> None:
        """Fill the store from a live cluster and AWS. A source that does not answer in time is marked as failing."""
        cluster = ClusterSource(connection, snapshot.store, snapshot.rules.grace)
        further = [BINDINGS] if self.is_about_workloads else []
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(cluster.read_once(*further), self.config.load.timeout)
        await LogSource(connection, snapshot.store).read_once(self.config.load.timeout)
        if snapshot.aws:
            await snapshot.aws.poll_once()
        if snapshot.store.health.up(Source.PODS):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._read_workloads(snapshot, connection), self.config.load.timeout)
        settle(snapshot.view(), everything=True)
        for status in snapshot.store.health.sources.values():
            for link in status.links:
                if not (link.loaded or link.error):
                    link.fail(snapshot.clock(), "no answer within --timeout")

    async def _read_workloads(self, snapshot: Snapshot, connection: Connection) -> None:
        """Read the pods of some nodes, and count those of the workloads that may have been harmed."""
        store, reader = snapshot.store, TenantReader(connection, snapshot.store)
        await reader.read_leaving(MOST_POD_LISTS)
        if self.is_about_workloads:
            own = [node.name for node in store.nodes if node.pool]
            wanted = own if len(own) <= MOST_NODES_READ else list(store.tenants.held)[:MOST_NODES_READ]
            await reader.read_nodes(wanted)
        settle(snapshot.view(), everything=True)
        await reader.count_replicas(MOST_POD_LISTS)

    @contextlib.asynccontextmanager
    async def deadline(self, connection: Connection) -> AsyncIterator[None]:
        """Apply `--timeout` to reads without which there is no answer."""
        try:
            async with asyncio.timeout(self.config.load.timeout):
                yield
        except TimeoutError:
            raise UserError(f"{connection.client.server} was not read within --timeout") from None


def load(request: Request[T]) -> T:
    """Raises UserError where there is no answer."""
    config = request.config
    origin = "the exporter" if config.remote.url else "the dump" if config.load.files else "the cluster"
    with showing_progress(lambda: origin):
        # Outside the event loop, where Ctrl-C would not interrupt a read of standard input.
        if config.load.files and not config.remote.url:
            return asyncio.run(request.answer(_read_files(request)))
        return asyncio.run(load_live(request))


@contextlib.asynccontextmanager
async def connect(config: Config) -> AsyncIterator[tuple[Snapshot, Connection]]:
    """Connect to a live cluster. The store starts empty, and the time is the API server's unless `--now` gives it."""
    store, fixed = Store(), config.load.now
    async with contextlib.aclosing(await Client.connect(config.kube)) as client:
        connection = Connection(client, config.kube, client.clock if fixed is None else lambda: fixed)
        rules = replace(config.rules, cluster=config.rules.cluster or client.context)
        server = ApiServer(client.server, client.authority)
        aws_auth = partial(read_aws_auth, client, connection.clock)
        aws = AwsSource(config.aws, store, connection.clock, server, aws_auth) if config.aws else None
        yield Snapshot(store, rules, connection.clock, "flag" if fixed else "clock", aws, connection), connection


async def load_live(request: Request[T]) -> T:
    """From a running exporter if `--from` names one, and otherwise from the cluster."""
    config = request.config
    if config.remote.url:
        if config.load.files or config.load.now:
            raise UserError("--from asks a running exporter about the present, so it cannot be used with -f or --now")
        if replace(config.rules.policy, ignore=DEFAULT.ignore) != DEFAULT:
            raise UserError("--from cannot be used with --policy.file: the exporter uses its own policy")
        return await request.ask()
    async with connect(config) as (snapshot, connection):
        await request.read(snapshot, connection)
        await LeaseCheck(connection, snapshot.store).read_if_overdue()  # it may have aged while the rest was read
        return await request.answer(snapshot)


def _read_files(request: Request[T]) -> Snapshot:
    config, store = request.config, Store()
    with contextlib.closing(Inputs(config.load.files, sys.stdin.buffer)) as inputs:
        dump = inputs.read_dump(lambda documents: Dump(_shown_to(request, documents), config.kube))
        dump_time = config.load.now or (dump.newest if dump else None)
        inputs.read_text_into(store, until=dump_time, cluster=config.rules.cluster)
    if request.needs_objects and not dump:
        raise UserError(f"{config.command} needs the cluster's objects, and no file has any. {MAKE_A_DUMP}")
    own = store.own_log
    now = dump_time or max(store.log.newest or 0, own.newest if own else 0)
    if dump and request.needs_time and not now:
        raise UserError("the dump has no time to count durations to: pass --now")
    now_from: Clock = "flag" if config.load.now else "dump" if dump_time else "log" if now else "clock"
    now = now or time.time()
    if dump:
        dump.fill(store, now, own_clock=not config.load.now)
    aws = AwsSource(config.aws, store, lambda: now, ApiServer()) if config.aws else None
    rules = replace(config.rules, cluster=config.rules.cluster or (own.cluster if own else ""))
    return Snapshot(store, rules, lambda: now, now_from, aws)


def _shown_to(request: Request[T], documents: Iterable[reading.Document]) -> Iterator[reading.Document]:
    for document in documents:
        with contextlib.suppress(*MALFORMED):  # the dump reports a malformed object
            request.keep(document)
        yield document


def _log_failed_check(name: str, error: Exception) -> None:
    log.error("the check %s failed, and its metrics and findings are missing", name, exc_info=error)


@contextlib.contextmanager
def showing_progress(what: Callable[[], str]) -> Iterator[None]:
    """Say on standard error, every few seconds, what is still being read."""
    done, started = threading.Event(), time.monotonic()

    def tell() -> None:
        while not done.wait(PROGRESS_INTERVAL):
            if not plugin.may_be_prompting.is_set():  # do not write over a login prompt
                stdio.say(f"still reading {printable(what())} ({time.monotonic() - started:.0f} s)")

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        done.set()
