"""What all probes share: the settings, the deadline, the timer and the log."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from exporter.model.probes import Failure, Mode, ProbeResult, Provider
from exporter.sources.probes.client import Client, ProbeFailed, Target

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProbeSettings:
    pod_identity_url: str | None = None
    fetch_credentials: bool = False
    imds: bool = False
    imds_url: str | None = None
    interval: float = 30
    sts_interval: float = 300
    timeout: float = 5


@dataclass(frozen=True, kw_only=True)
class Probe:
    provider: Provider
    mode: Mode
    target: Target
    interval: float
    timeout: float
    ask: Callable[[Client], Awaitable[float | None]]  # gives the expiry, if any, or raises ProbeFailed

    async def once(self, clock: Callable[[], float]) -> ProbeResult:
        """Probe now. Whatever goes wrong is a result, and it comes within the timeout."""
        client = Client(self.target)
        failure, detail, expires_at = None, "", None
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.timeout):
                expires_at = await self.ask(client)
        except ProbeFailed as error:
            failure, detail = error.failure, error.detail
        except TimeoutError:
            failure, awaited = client.waiting_for
            detail = f"no {awaited} within {self.timeout:g}s"
        except Exception as error:
            # Only the type: the text of an error may quote the response.
            failure, detail = Failure.UNEXPECTED_RESPONSE, f"unreadable answer ({type(error).__name__})"
        return ProbeResult(
            provider=self.provider,
            mode=self.mode,
            at=clock(),
            duration=time.monotonic() - started,
            failure=failure,
            detail=f"{self.target}: {detail}" if failure else "",
            expires_at=expires_at,
        )

    async def run(self, clock: Callable[[], float], report: Callable[[ProbeResult], None]) -> NoReturn:
        """Probe at once and then every interval, logging only when the outcome changes."""
        previous = None
        while True:
            result = await self.once(clock)
            if previous is None or result.failure != previous.failure:
                self._log(result)
            previous = result
            report(result)
            await asyncio.sleep(max(0, self.interval - result.duration))

    def _log(self, result: ProbeResult) -> None:
        name = f"{self.provider} probe ({self.mode})"
        if result.failure:
            log.warning("%s fails with %s: %s", name, result.failure, result.detail)
        else:
            log.info("%s succeeds at %s", name, self.target)
