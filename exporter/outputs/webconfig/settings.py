"""The file's format. No message from here quotes a key, a hash or a line of the file."""

import re
from collections.abc import Hashable
from typing import Any, Literal

import msgspec
import yaml
from msgspec import Struct, field

from exporter.errors import UserError

BCRYPT_HASH = re.compile(r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")

# The headers that the toolkit lets one set, with their values where those are limited.
HEADERS = {
    "Content-Security-Policy": (),
    "Strict-Transport-Security": (),
    "X-Content-Type-Options": ("nosniff",),
    "X-Frame-Options": ("deny", "sameorigin"),
    "X-XSS-Protection": (),
}


class Tls(Struct, forbid_unknown_fields=True):
    cert: str = ""
    cert_file: str = ""
    key: str = ""
    key_file: str = ""
    client_ca: str = ""
    client_ca_file: str = ""
    client_auth_type: str = ""
    client_allowed_sans: list[str] | None = None
    min_version: Literal["TLS12", "TLS13"] = "TLS12"
    max_version: Literal["TLS12", "TLS13"] = "TLS13"
    cipher_suites: list[str] = []
    prefer_server_cipher_suites: bool = True

    def __post_init__(self) -> None:
        if self.client_auth_type not in ("", "NoClientCert") and not self.verifies_clients:
            raise ValueError(
                f"client_auth_type {self.client_auth_type!r} is not supported; "
                "use RequireAndVerifyClientCert, VerifyClientCertIfGiven or NoClientCert"
            )
        if "-----BEGIN" in self.key_file:  # an error about that path would show the key
            raise ValueError("key_file takes a path; the PEM text belongs under key")
        has_ca = self.client_ca or self.client_ca_file
        if self.verifies_clients and not has_ca:
            raise ValueError(f"{self.client_auth_type} needs client_ca_file or client_ca")
        if not self.verifies_clients and (has_ca or self.client_allowed_sans is not None):
            raise ValueError("a client CA or client_allowed_sans needs a client_auth_type that verifies")
        if self.enabled and not (self.cert or self.cert_file):
            raise ValueError("cert_file or cert is missing")
        if self.enabled and not (self.key or self.key_file):
            raise ValueError("key_file or key is missing")
        if self.min_version > self.max_version:
            raise ValueError("min_version is above max_version")

    @property
    def enabled(self) -> bool:
        return any((self.cert, self.cert_file, self.key, self.key_file, self.client_auth_type))

    @property
    def verifies_clients(self) -> bool:
        return self.client_auth_type in ("RequireAndVerifyClientCert", "VerifyClientCertIfGiven")

    @property
    def fixed_at_start(self) -> tuple[object, ...]:
        """What a connection takes from the listener, before its certificates can be swapped."""
        ciphers = self.cipher_suites, self.prefer_server_cipher_suites
        return self.enabled, self.verifies_clients, self.min_version, self.max_version, ciphers


class Http(Struct, forbid_unknown_fields=True):
    http2: bool = False
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.http2:
            raise ValueError("http2: true is not supported")
        # A value folded over several lines becomes one line; a blank one is unset.
        self.headers = {name: " ".join(text.split()) for name, text in self.headers.items() if text.strip()}
        for name, value in self.headers.items():
            if name not in HEADERS:
                raise ValueError(f"header {name!r} is not supported; use {', '.join(HEADERS)}")
            if HEADERS[name] and value.lower() not in HEADERS[name]:
                raise ValueError(f"header {name} must be {' or '.join(HEADERS[name])}")
            if not value.isprintable():
                raise ValueError(f"header {name} holds a control character")


class Settings(Struct, forbid_unknown_fields=True):
    tls: Tls = field(name="tls_server_config", default_factory=Tls)
    http: Http = field(name="http_server_config", default_factory=Http)
    users: dict[str, str] | None = field(name="basic_auth_users", default=None)  # None: no password needed

    def __post_init__(self) -> None:
        self.users = {name: hashed.strip() for name, hashed in (self.users or {}).items()} or None
        for name, hashed in (self.users or {}).items():
            if not BCRYPT_HASH.fullmatch(hashed):
                raise ValueError(f"basic_auth_users: the value for {name!r} is not a bcrypt hash")


class _Loader(yaml.SafeLoader):
    """Reads YAML as the toolkit does: a key may not repeat, and a name such as `007` or `no` is text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping: dict[Hashable, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise UserError(f"line {key.start_mark.line + 1}: the key is repeated or is not a name")
            content = self.construct_object(value, deep=True)
            mapping[key.value] = "" if content is None else content
        return mapping


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def parse(text: str) -> Settings:
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # What the parser quotes may be a password that was mistaken for a tag or an alias.
        problem = re.sub(r"\b(alias|tag) .*", r"\1", error.problem or "")
        if (pasted := text.find("\xa0")) >= 0:  # invisible, and the parser stumbles only further on
            line, problem = text.count("\n", 0, pasted) + 1, "a no-break space, as pasted from a web page"
        raise UserError(f"line {line} is not valid YAML: {problem.strip()}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError("not valid YAML: it holds a control character or is nested too deeply") from None
    try:
        return msgspec.convert(_without_blanks(document or {}, Settings), Settings)
    except msgspec.ValidationError as error:
        raise UserError(_reword(str(error))) from None


def _without_blanks(section: object, shape: object) -> object:
    """A key of the format with nothing after it is as good as absent. Unknown keys stay, to be refused."""
    if not (isinstance(section, dict) and isinstance(shape, type) and issubclass(shape, Struct)):
        return section
    known = {entry.encode_name: entry.type for entry in msgspec.structs.fields(shape)}
    return {
        key: _without_blanks(value, known.get(key)) for key, value in section.items() if value != "" or key not in known
    }


def _reword(message: str) -> str:
    problem, _, place = message.partition(" - at `$.")
    problem = problem.replace("Object contains unknown field", "unknown or unsupported key")
    problem = problem.replace("Invalid enum value", "must be TLS12 or TLS13, not")
    problem = problem.replace("`object", "`mapping").replace("`array", "`list")
    return f"{place.rstrip('`')}: {problem}" if place else problem
