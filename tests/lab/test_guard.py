"""No test here opens a socket: audit events are raised by hand."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import guard

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "localhost", None])
def test_loopback_is_allowed(host):
    assert guard.is_loopback(host)


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", b"host.invalid", "127.0.0.1.invalid"])
def test_other_hosts_are_not(host):
    assert not guard.is_loopback(host)


@pytest.mark.parametrize(
    "event",
    [
        ("socket.connect", None, ("192.0.2.1", 80)),
        ("socket.sendto", None, ("192.0.2.1", 53)),
        ("socket.getaddrinfo", "host.invalid", 80, 0, 0, 0),
    ],
)
def test_leaving_loopback_is_refused_and_recorded(event):
    with pytest.raises(guard.NotLoopbackError):
        sys.audit(*event)
    assert len(guard.take_refusals()) == 1


def test_the_users_credentials_and_proxies_are_hidden():
    inherited = dict.fromkeys(["AWS_PROFILE", "KUBECONFIG", "https_proxy", "KARPENTER_HEALTH_CONTEXT"], "mine")
    script = "from tests.lab import guard; guard.install(); import json, os; print(json.dumps({**os.environ}))"
    seen = json.loads(subprocess.check_output([sys.executable, "-c", script], env=os.environ | inherited, cwd=ROOT))

    assert not inherited.keys() & seen.keys()
    assert seen["HOME"] != os.environ["HOME"]
    assert seen["AWS_EC2_METADATA_DISABLED"] == "true"


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_swallowed_refusal_in_a_child_and_a_skip_in_ci_fail_the_run(tmp_path, workers):
    (tmp_path / "test_module.py").write_text("import pytest\npytest.skip(allow_module_level=True)")
    (tmp_path / "test_functions.py").write_text(
        "import subprocess, sys, pytest\n"
        "def test_passes(): pass\n"
        "def test_skips(): pytest.skip()\n"
        "def test_child():\n"
        """    script = "import sys; sys.audit('socket.gethostbyname', 'host.invalid')"\n"""
        "    subprocess.run([sys.executable, '-c', script])\n"
    )
    options = ["-p", "tests.conftest", "-n", workers, "--continue-on-collection-errors", tmp_path]
    environment = os.environ | {"CI": "true"}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=ROOT, env=environment, capture_output=True, text=True
    )

    assert run.returncode == 1
    assert "2 failed, 1 passed, 1 error" in run.stdout
    assert "Tried to leave loopback" in run.stdout
