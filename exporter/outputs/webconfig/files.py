"""Reading the configuration's files, and following them as they change."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from exporter.errors import UserError

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 1024 * 1024  # as for a Secret

Content = TypeVar("Content")
Value = TypeVar("Value")


def read_file(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a regular file")
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES} bytes")
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{path} is not UTF-8 or UTF-16 text") from None


class Reloading(Generic[Content, Value]):
    """A value that is built anew when its files change. After a bad change the last good value stays.

    Contents are compared, not times: the files are tiny, and no swap of links or quick rewrite is missed.
    """

    def __init__(
        self, config: Path, read: Callable[[], Content], build: Callable[[Content, Value | None], Value]
    ) -> None:
        self._config, self._read, self._build = config, read, build
        self._content = read()
        self._value = build(self._content, None)
        self._complaint = ""

    def current(self) -> Value:
        try:
            if (content := self._read()) != self._content:
                self._content = content
                self._value = self._build(content, self._value)
                self._complaint = ""
                log.info("%s: reloaded", self._config)
        except UserError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.error("%s: %s; keeping what was loaded before", self._config, error)
        return self._value
