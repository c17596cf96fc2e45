"""Keeps this process and its Python children on loopback, away from the user's AWS account and clusters.

Children load a copy of this file as `sitecustomize`, so it imports only the standard library.
"""

import atexit
import ipaddress
import os
import shutil
import sys
import tempfile
from pathlib import Path

LOG_VARIABLE = "LAB_GUARD_LOG"
CLOSED_PORT = 1
REMOVED_PREFIXES = ("AWS_", "KUBECONFIG", "KUBERNETES_", "KARPENTER_HEALTH_", "HELM_")
AWS_VARIABLES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{CLOSED_PORT}",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
}
# Audit events, and which of their arguments is a host name or a socket address.
LOOKUPS = {"socket.getaddrinfo": 0, "socket.gethostbyname": 0, "socket.gethostbyaddr": 0}
ADDRESSED = {"socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1, "socket.getnameinfo": 0}

_original = {}


class NotLoopbackError(PermissionError):
    pass


def install():
    """Guard this process and those that it starts. Install programs first: that needs the network."""
    if installed():
        return
    _original.update(os.environ)
    folder = Path(tempfile.mkdtemp(prefix="lab-guard-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copy(__file__, folder / "sitecustomize.py")
    (folder / "home").mkdir()
    (folder / "refused").touch()

    for name in list(os.environ):
        if name.startswith(REMOVED_PREFIXES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(AWS_VARIABLES)
    os.environ["HOME"] = str(folder / "home")  # hides ~/.aws and ~/.kube
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    os.environ[LOG_VARIABLE] = str(folder / "refused")
    _watch_sockets()


def installed():
    return bool(_original)


def original_environment():
    """The environment as it was before `install`, for installers that run ahead of the tests."""
    return dict(_original or os.environ)


def take_refusals():
    """What was refused, here or in a child, since the last call."""
    with Path(os.environ[LOG_VARIABLE]).open("r+") as log:
        refusals = log.read().splitlines()
        if refusals:
            log.truncate(0)
    return refusals


def is_loopback(host):
    if isinstance(host, bytes | bytearray):
        host = host.decode(errors="replace")
    if not host or host.lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # servers look up 0.0.0.0 to bind it


def _host(event, arguments):
    if event in LOOKUPS:
        return arguments[LOOKUPS[event]]
    address = arguments[ADDRESSED[event]]
    # Unix and netlink sockets name no host.
    return address[0] if isinstance(address, tuple) and isinstance(address[0], str | bytes) else None


def _watch_sockets():
    log_path = os.environ.get(LOG_VARIABLE, os.devnull)

    def refuse_other_hosts(event, arguments):
        if (event not in LOOKUPS and event not in ADDRESSED) or is_loopback(host := _host(event, arguments)):
            return
        refusal = f"{event} to {host!r} by {sys.argv[0] if sys.argv else 'python'} (pid {os.getpid()})"
        # Written down, because the caller may swallow the error.
        with Path(log_path).open("a") as log:
            print(refusal, file=log)
        raise NotLoopbackError(f"the lab allows loopback only: {refusal}")

    sys.addaudithook(refuse_other_hosts)


if __name__ == "sitecustomize":
    _watch_sockets()
