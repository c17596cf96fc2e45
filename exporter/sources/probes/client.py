"""The HTTP side of a probe: a new connection, no redirect, no retry, a bounded body, and a named failure."""

import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from exporter.errors import UserError
from exporter.model.probes import Failure

MAX_BODY_BYTES = 64 * 1024  # credentials take a few kilobytes


class ProbeFailed(Exception):
    """`detail` is in our own words, and never quotes a request or a response."""

    def __init__(self, failure: Failure, detail: str) -> None:
        super().__init__(detail)
        self.failure = failure
        self.detail = detail


@dataclass(frozen=True)
class Target:
    url: URL
    proxy: URL | None = field(default=None, repr=False)  # may hold a password
    trust: ssl.SSLContext | None = None  # the system's authorities by default

    def __str__(self) -> str:
        address = self.url.host_port_subcomponent
        return f"{address} through {self.proxy.host_port_subcomponent}" if self.proxy else f"{address}"


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    body: bytes

    def failed(self) -> ProbeFailed:
        """What the status alone says, for an answer that the provider does not recognise."""
        if self.status == 429:
            return ProbeFailed(Failure.THROTTLED, "throttled (HTTP 429)")
        if self.status in (401, 403):
            return ProbeFailed(Failure.DENIED, f"access denied (HTTP {self.status})")
        if self.status >= 500:
            return ProbeFailed(Failure.SERVER_ERROR, f"server error (HTTP {self.status})")
        return ProbeFailed(
            Failure.UNEXPECTED_RESPONSE,
            f"not the expected answer (HTTP {self.status}); is it another server?",
        )


def parse_url(text: str, origin: str, *, allow_user: bool = False) -> URL:
    """`origin` is the flag or variable that gave the text, which is not repeated: it may hold a password."""
    try:
        url = URL(text.strip())
        valid = url.scheme in ("http", "https") and url.host and url.port and " " not in url.host
    except ValueError:
        valid = False
    if not valid:
        raise UserError(f"{origin} must be a URL of the form http[s]://HOST[:PORT][/PATH]")
    if (url.user or url.password) and not allow_user:
        raise UserError(f"{origin} must not hold a user name or password")
    return url


class Client:
    """Makes the requests of one probe, and knows how far they got in case the deadline passes."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.waiting_for = Failure.TOKEN_UNREADABLE, "token from its file"  # all that precedes a request

    async def request(
        self,
        method: str,
        path: str = "",
        *,
        headers: Mapping[str, str] | None = None,
        form: Mapping[str, str] | None = None,
    ) -> Reply:
        target = self._target
        self.waiting_for = Failure.CONNECT_TIMEOUT, "connection"
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(),  # none: the probe's deadline covers everything
                trace_configs=[self._progress()],
                middlewares=[_fail_without_retry],
                auto_decompress=False,
                skip_auto_headers=["Accept-Encoding"],
            ) as session,
            session.request(
                method,
                target.url / path if path else target.url,
                headers=headers,
                data=form,
                proxy=target.proxy,
                ssl=target.trust or True,
                allow_redirects=False,
            ) as response,
        ):
            self.waiting_for = Failure.READ_TIMEOUT, "end to the answer"
            return Reply(response.status, await _read_body(response))

    def _progress(self) -> aiohttp.TraceConfig:
        trace = aiohttp.TraceConfig()
        for signal, waiting_for in (
            (trace.on_dns_resolvehost_start, (Failure.DNS, "answer from DNS")),
            (trace.on_dns_resolvehost_end, (Failure.CONNECT_TIMEOUT, "connection")),
            (trace.on_connection_create_end, (Failure.READ_TIMEOUT, "answer")),
        ):

            async def note(*_: object, waiting_for: tuple[Failure, str] = waiting_for) -> None:
                self.waiting_for = waiting_for

            signal.append(note)
        return trace


async def _fail_without_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    # aiohttp would repeat a GET or PUT whose connection broke, and so hide the fault.
    try:
        return await send(request)
    except (aiohttp.ClientError, OSError) as error:
        raise _explain(error) from None


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    try:
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise ProbeFailed(Failure.UNEXPECTED_RESPONSE, f"the answer is over {MAX_BODY_BYTES} bytes")
    except (aiohttp.ClientError, OSError) as error:
        raise _explain(error) from None
    return bytes(body)


def _explain(error: Exception) -> ProbeFailed:
    match error:
        case aiohttp.ClientConnectorDNSError():
            return ProbeFailed(Failure.DNS, "the name does not resolve")
        case aiohttp.ClientConnectorCertificateError(certificate_error=ssl.SSLCertVerificationError() as why):
            return ProbeFailed(Failure.TLS, f"certificate not trusted: {why.verify_message}")
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return ProbeFailed(Failure.TLS, "the TLS handshake failed")
        case aiohttp.ClientHttpProxyError():
            return ProbeFailed(Failure.UNREACHABLE, f"the proxy refused the tunnel (HTTP {error.status})")
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return ProbeFailed(Failure.REFUSED, "connection refused")
        case aiohttp.ClientConnectorError(os_error=TimeoutError()):
            return ProbeFailed(Failure.CONNECT_TIMEOUT, "the system gave up connecting")
        case aiohttp.ClientConnectorError() if not isinstance(error.os_error, ConnectionError):
            reason = os.strerror(error.errno) if error.errno else "no address accepts connections"
            return ProbeFailed(Failure.UNREACHABLE, reason)
        case aiohttp.ClientResponseError():
            return ProbeFailed(Failure.UNEXPECTED_RESPONSE, "the answer is not HTTP")
    return ProbeFailed(Failure.RESET, "the connection closed before the answer was complete")
