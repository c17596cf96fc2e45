"""boto3 and its credentials. All of this blocks, the import included, so it runs off the event loop."""

import gzip
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
import botocore.session
import msgspec
from botocore import xform_name
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.loaders import JSONFileLoader, Loader

from exporter.sources.aws import failures, instances
from exporter.sources.aws.errors import AwsError
from exporter.sources.aws.settings import NO_REGION, AwsSettings

# botocore logs session tokens at debug level, and a credential endpoint's answer in its warnings.
logging.getLogger("botocore").setLevel(logging.CRITICAL)

CREDENTIAL_SERVICES = ("sts", "portal.sso", "oidc", "signin")  # as botocore's list of endpoints names them


class Clients:
    def __init__(self, settings: AwsSettings, actions: Collection[str]) -> None:
        self._settings = settings
        self._actions = actions
        self._credentials: Credentials | None = None
        self._factory: Any = None
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()  # a session must not make two clients at once

    def refresh_credentials(self) -> None:
        """Finds or renews the credentials, so that a call's time and errors are its own."""
        try:
            (self._credentials or self._connect()).get_frozen_credentials()
        except AwsError:
            raise
        except Exception as error:
            raise failures.set_up_error(error) from None

    def call(self, action: str, parameters: dict[str, Any]) -> Any:
        service, operation = action.split(":")
        with self._as_aws_error(action):
            return getattr(self._client(service), xform_name(operation))(**parameters)

    def pager(self, action: str, parameters: dict[str, Any]) -> Callable[[], Any]:
        """A function that requests the next page each time it is called, and returns None after the last."""
        service, operation = action.split(":")
        listing: Iterable[Any] | None = None
        pages: Iterator[Any] | None = None

        def next_page() -> Any:
            nonlocal listing, pages
            with self._as_aws_error(action):
                listing = listing or self._client(service).get_paginator(xform_name(operation)).paginate(**parameters)
                # An error ends the iterator. The listing keeps its token, so a new one asks for the same page again.
                current, pages = pages or iter(listing), None
                page, pages = next(current, None), current
                return page

        return next_page

    def _client(self, service: str) -> Any:
        """Made on first use, since a healthy cluster never calls IAM or KMS."""
        with self._lock:
            if service not in self._clients:
                self._clients[service] = self._factory.client(service)
            return self._clients[service]

    @contextmanager
    def _as_aws_error(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if failures.rejects_credentials(error):
                self._credentials = None  # keys from a file may have been replaced
            raise failures.call_error(action, error) from None

    def _connect(self) -> Credentials:
        session = _session(self._settings, self._actions)  # a new one, because a session reads its files only once
        if not session.get_config_variable("region"):
            raise AwsError(NO_REGION, our_fault=True)
        credentials: Credentials | None = session.get_credentials()
        if credentials is None:
            hint = "" if self._settings.allow_imds else ", or allow the node's role with --aws.allow-imds"
            raise AwsError(f"no AWS credentials were found: use Pod Identity or IRSA{hint}", our_fault=True)
        factory = boto3.Session(botocore_session=session)
        clients: dict[str, Any] = {"ec2": factory.client("ec2"), "eks": factory.client("eks")}
        clients["ec2"].meta.events.register("before-parse.ec2.DescribeInstances", self._read_instances)
        with self._lock:
            self._factory, self._clients, self._credentials = factory, clients, credentials
        return credentials

    def _read_instances(
        self, response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object
    ) -> None:
        if response_dict["status_code"] == 200:
            customized_response_dict |= instances.read_page(response_dict["body"], self._settings.cluster_name)
            response_dict["body"] = b"<read/>"  # leaves botocore's parser nothing to do


def _session(settings: AwsSettings, actions: Collection[str]) -> botocore.session.Session:
    session = botocore.session.Session()
    session.register_component("data_loader", Loader(file_loader=_SlimLoader(actions)))
    if settings.region:
        session.set_config_variable("region", settings.region)
    session.set_config_variable("defaults_mode", "legacy")  # "auto" would ask IMDS for the region
    # As the default, this also binds the STS client that fetches credentials. Retries are made in api.py.
    session.set_default_client_config(
        Config(
            connect_timeout=settings.timeout,
            read_timeout=settings.timeout,
            retries={"mode": "standard", "total_max_attempts": 1},
            user_agent_extra="karpenter-health-exporter",
        )
    )
    if not settings.allow_imds:
        # Removing it from the chain would not do: a profile's credential_source holds the same object.
        session.get_component("credential_provider").get_provider("iam-role").load = lambda: None
    return session


class _Model(msgspec.Struct):
    metadata: dict[str, Any]
    operations: dict[str, msgspec.Raw]
    shapes: dict[str, msgspec.Raw]


class _Endpoints(msgspec.Struct):
    partitions: list[dict[str, msgspec.Raw]]


class _SlimLoader(JSONFileLoader):
    """Loads only the operations and endpoints in use. The others would take more memory than all of boto3's code."""

    def __init__(self, actions: Collection[str]) -> None:
        self._actions = [action.split(":") for action in actions]

    def load_file(self, file_path: str) -> Any:
        path = Path(f"{file_path}.json.gz")  # .../<service>/<API version>/service-2.json.gz
        service = path.parent.parent.name
        operations = [operation for prefix, operation in self._actions if prefix == service]
        if operations and path.name == "service-2.json.gz" and path.is_file():
            return _slim(gzip.decompress(path.read_bytes()), operations)
        if path.name == "endpoints.json.gz" and (plain := path.with_suffix("")).is_file():
            return _endpoints_of(plain.read_bytes(), {*CREDENTIAL_SERVICES, *(prefix for prefix, _ in self._actions)})
        loaded: Any = super().load_file(file_path)
        if loaded and path.name == "paginators-1.json.gz":
            return {"pagination": {name: each for name, each in loaded["pagination"].items() if name in operations}}
        return loaded


def _endpoints_of(text: bytes, services: set[str]) -> dict[str, Any]:
    partitions = []
    for parts in msgspec.json.decode(text, type=_Endpoints).partitions:
        known = msgspec.json.decode(parts.pop("services"), type=dict[str, msgspec.Raw])
        wanted = {name: msgspec.json.decode(known[name]) for name in services & known.keys()}
        partitions.append({key: msgspec.json.decode(part) for key, part in parts.items()} | {"services": wanted})
    return {"partitions": partitions}


def _slim(text: bytes, names: list[str]) -> dict[str, Any]:
    model = msgspec.json.decode(text, type=_Model)
    operations = {name: msgspec.json.decode(model.operations[name]) for name in names}
    shapes: dict[str, Any] = {}
    wanted = list(_shapes_named_in(operations))
    while wanted:
        if (name := wanted.pop()) not in shapes:
            shapes[name] = msgspec.json.decode(model.shapes[name])
            wanted += _shapes_named_in(shapes[name])
    return {"metadata": model.metadata, "operations": operations, "shapes": shapes}


def _shapes_named_in(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(name := node.get("shape"), str):
            yield name
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _shapes_named_in(child)
