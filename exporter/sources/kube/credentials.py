"""The cluster's address and our identity, from a kubeconfig or from the pod's service account."""

import asyncio
import binascii
import json
import math
import os
import shutil
import ssl
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import aiohttp
import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config
from kubernetes.aio.config.exec_provider import ExecProvider
from kubernetes.aio.config.kube_config import ConfigNode, KubeConfigLoader
from yarl import URL

from exporter.errors import UserError

TOKEN_FILE_LIFE = 60  # the kubelet rotates a token long before it expires
EXPIRY_MARGIN = 30
MIN_REFRESH_GAP = 1  # a dozen watches are refused together, and need one new token between them
PLUGIN_TIMEOUT = 25
LOAD_ERRORS = (ConfigException, OSError, ValueError, TypeError, LookupError, AttributeError, aiohttp.ClientError)


class CredentialsError(Exception):
    """Credentials cannot be had now, but may be later."""


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    """Leaves an exec plugin to us: the client hides its errors, never times it out and never reruns it."""

    plugin: Any = None

    async def load_from_exec_plugin(self) -> bool:
        self.plugin = ExecProvider(self._user["exec"])
        if os.sep in self.plugin.args[0]:
            self.plugin.args[0] = str(Path(self._user.path).parent / self.plugin.args[0])
        return True


class Credentials:
    def __init__(self, loader: _Loader | None) -> None:
        self.configuration = Configuration()
        self._loader = loader
        self._lock = asyncio.Lock()
        self._header = ""
        self._failure: CredentialsError | None = None
        self._refreshed = self._valid_until = -math.inf

    @classmethod
    async def find(cls, kubeconfig: str | None, context: str | None) -> "Credentials":
        """Look where kubectl does: the flag, KUBECONFIG, the home folder, the service account."""
        paths = _kubeconfig_paths(kubeconfig)
        if not paths and (context or "KUBERNETES_SERVICE_HOST" not in os.environ):
            raise UserError("no kubeconfig was found: pass --kubeconfig, set KUBECONFIG or run in a pod")
        origin = f"kubeconfig {os.pathsep.join(map(str, paths))}" if paths else "the pod's service account"
        try:
            credentials = cls(_loader(paths, context) if paths else None)
            await credentials._read_files()
        except binascii.Error:
            raise UserError(f"{origin}: a certificate or key in it is not valid base64") from None
        except LOAD_ERRORS as error:
            raise UserError(f"{origin}: {error}") from None
        plugin = credentials._loader and credentials._loader.plugin
        if plugin and not shutil.which(plugin.args[0], path=plugin.env.get("PATH")):
            raise UserError(f"{origin}: its credential plugin {plugin.args[0]!r} is not installed")
        return credentials

    async def header(self, tls: ssl.SSLContext) -> str:
        """The Authorization header, if there is one. A plugin's client certificate goes into `tls`."""
        async with self._lock:
            if time.monotonic() >= self._valid_until:
                await self._refresh(tls)
            if self._failure:
                raise self._failure.with_traceback(None)
            return self._header

    def refused(self) -> None:
        self._valid_until = min(self._valid_until, self._refreshed + MIN_REFRESH_GAP)

    async def _refresh(self, tls: ssl.SSLContext) -> None:
        life: float = TOKEN_FILE_LIFE
        self._failure = None
        try:
            if self._loader and self._loader.plugin:
                life = self._adopt(await _run_plugin(self._loader.plugin), tls)
            else:
                await self._read_files()
        except LOAD_ERRORS as error:
            self._failure, life = CredentialsError(f"no credentials: {error}"), 0
        self._refreshed = time.monotonic()
        self._valid_until = self._refreshed + max(life, MIN_REFRESH_GAP)

    async def _read_files(self) -> None:
        if self._loader:
            await self._loader.load_and_set(self.configuration)
        else:
            load_incluster_config(self.configuration, try_refresh_token=False)
        scheme, _, secret = self.configuration.api_key.get("BearerToken", "").partition(" ")
        secret = secret.strip("\ufeff \t\r\n")
        self._header = f"{scheme.title()} {secret}" if secret else ""

    def _adopt(self, status: dict[str, str], tls: ssl.SSLContext) -> float:
        """Take a plugin's answer into use, and return how long it is good for."""
        if status.get("token"):
            self._header = f"Bearer {status['token'].strip()}"
        elif "clientCertificateData" in status and "clientKeyData" in status:
            with tempfile.NamedTemporaryFile("w") as pair:  # the ssl module reads only files
                pair.write(f"{status['clientCertificateData']}\n{status['clientKeyData']}")
                pair.flush()
                tls.load_cert_chain(pair.name)
        else:
            raise ValueError("the credential plugin gave neither a token nor a certificate")
        if not status.get("expirationTimestamp"):
            return math.inf
        remaining = datetime.fromisoformat(status["expirationTimestamp"]).timestamp() - time.time()
        return max(remaining - EXPIRY_MARGIN, remaining / 2)


class _PluginOutput(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.written = {1: bytearray(), 2: bytearray()}
        self.ended = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.written[fd] += data

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()


async def _run_plugin(plugin: Any) -> dict[str, str]:
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": False}}
    # Only a transport can close the pipes, which a plugin's own children hold open after it is killed.
    process, pipes = await asyncio.get_running_loop().subprocess_exec(
        _PluginOutput,
        *map(str, plugin.args),
        env={**plugin.env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=asyncio.subprocess.DEVNULL,
    )
    try:
        await asyncio.wait_for(pipes.ended.wait(), PLUGIN_TIMEOUT)
    except TimeoutError:
        raise ValueError(f"{plugin.args[0]} gave no answer in {PLUGIN_TIMEOUT} s") from None
    finally:
        process.close()
        await pipes.ended.wait()
    output, errors = pipes.written.values()
    if code := process.get_returncode():
        complaint = " ".join(errors.decode(errors="replace").split())[-300:]
        raise ValueError(f"{plugin.args[0]} exited with {code}: {complaint}")
    try:
        return dict(json.loads(output)["status"])
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{plugin.args[0]} did not print an ExecCredential") from None


def _kubeconfig_paths(flag: str | None) -> list[Path]:
    named = flag or os.environ.get("KUBECONFIG")
    paths = [Path(path).expanduser() for path in (named or "~/.kube/config").split(os.pathsep) if path]
    present = [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - Path.exists raises on EACCES
    if named and not present:
        raise UserError(f"kubeconfig {named}: no such file")
    return present


def _loader(paths: list[Path], context: str | None) -> _Loader:
    """Merge as kubectl does, where the first file wins. The client's merger takes the last one's context."""
    merged: dict[str, dict[str, Any]] = {"clusters": {}, "contexts": {}, "users": {}}
    for path in paths:
        document = _read_yaml(path)
        context = context or document.get("current-context")
        for section, entries in merged.items():
            for entry in _entries(document, section):
                entries.setdefault(entry["name"], ConfigNode(section, entry, str(path.absolute())))
    if context not in merged["contexts"]:
        wanted = f"has no context {context!r}" if context else "has no current context; pass --context"
        raise ValueError(f"{wanted} (it has: {', '.join(map(str, merged['contexts'])) or 'none'})")
    names = merged["contexts"][context]["context"].value
    cluster = merged["clusters"].get(names.get("cluster"))
    server = URL(str(cluster and cluster["cluster"].safe_get("server")))
    if server.scheme not in ("https", "http") or not server.host:
        raise ValueError(f"context {context!r} names no cluster with an http(s) server")
    if server.password:  # the address is quoted in every error
        raise ValueError(f"the server of context {context!r} has a password in its address; move it to the user")
    if not names.get("user"):  # anonymous, which the client takes only as a user with nothing in it
        names["user"] = "anonymous"
        merged["users"] = {"anonymous": {"name": "anonymous", "user": {}}}
    if names["user"] not in merged["users"]:
        raise ValueError(f"context {context!r} names the user {names['user']!r}, which is not defined")
    config = {section: list(entries.values()) for section, entries in merged.items()}
    return _Loader(config, active_context=context, config_base_path=None)


def _entries(document: dict[str, Any], section: str) -> list[dict[str, Any]]:
    entries, field = document.get(section) or [], section.removesuffix("s")
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) and "name" in entry and isinstance(entry.get(field) or {}, dict) for entry in entries
    ):
        raise ValueError(f"{section} is not a list of entries with a name and a {field}")
    return [{**entry, field: entry.get(field) or {}} for entry in entries]


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        document = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None
    if not isinstance(document, dict | None):
        raise ValueError("not a kubeconfig")
    return document or {}
