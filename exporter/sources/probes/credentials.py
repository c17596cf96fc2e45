"""The secrets that pass through a probe: a token goes out, and of what comes back only the expiry is kept."""

import asyncio
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from exporter.model.probes import Failure
from exporter.sources.probes.client import ProbeFailed, Reply

TOKEN = re.compile(r"[!-~]{1,20000}")  # one word that is safe in a header, as long as STS allows
MAX_TOKEN_FILE_BYTES = 64 * 1024


class _Credentials(msgspec.Struct, rename="pascal"):
    access_key_id: Annotated[str, msgspec.Meta(min_length=1)]
    expiration: Annotated[datetime, msgspec.Meta(tz=True)]


async def read_token(path: Path) -> str:
    """Read anew for every probe, because the kubelet rotates the file."""
    try:
        raw = await asyncio.to_thread(_read_start, path)
    except OSError as error:
        raise ProbeFailed(Failure.TOKEN_UNREADABLE, f"cannot read {path}: {error.strerror}") from None
    token = raw.decode(json.detect_encoding(raw), errors="replace").strip()
    if not TOKEN.fullmatch(token):
        problem = "holds something other than one token" if token else "is empty"
        raise ProbeFailed(Failure.TOKEN_UNREADABLE, f"{path} {problem}")
    return token


def _read_start(path: Path) -> bytes:
    if path.is_fifo():  # opening it would hold a thread for ever
        raise ProbeFailed(Failure.TOKEN_UNREADABLE, f"{path} is a pipe, not a file")
    with path.open("rb") as file:
        return file.read(MAX_TOKEN_FILE_BYTES)


def expiry_of(reply: Reply) -> float:
    """When the credentials in an answer from the agent or IMDS expire."""
    if reply.status != 200:
        raise reply.failed()
    try:
        return msgspec.json.decode(reply.body, type=_Credentials).expiration.timestamp()
    except msgspec.DecodeError:
        raise reply.failed() from None
