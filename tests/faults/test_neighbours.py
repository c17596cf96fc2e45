"""AWS, the credential endpoint and scrapers misbehave, and the cluster is watched as before."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.rig import POOL, UPHEAVAL, down, stops_cleanly
from tests.lab import objects
from tests.lab.agent import Agent, Behaviour
from tests.lab.aws import SECRET, FakeAws
from tests.lab.exporter import Exporter
from tests.lab.seen import Seen
from tests.lab.stage import DAY
from tests.lab.waiting import until


@pytest.fixture
def aws():
    with FakeAws() as server:
        yield server


@pytest.mark.parametrize("fault", ["throttle", "deny", "hang"])
def test_a_fault_in_aws_blinds_only_its_own_source(rig, aws, fault):
    aws.add_instance(pool=POOL, launched_at=rig.stage.ago(DAY))
    for name in 0, 1, 3, "drifted", "dead":
        aws.add_instance(objects.instance_id(f"{POOL}-{name}"), pool=POOL)
    flags = f"--aws.cluster-name={aws.cluster}", "--aws.interval=300ms", "--aws.timeout=3s"
    exporter = rig.start(*flags, env=aws.environment)
    rig.before = exporter.until(lambda seen: seen.value("leaked_instances") == 1)
    began, called = time.monotonic(), aws.count("ec2:DescribeInstances")
    rig.goes_blind(lambda: aws.fail("ec2:DescribeInstances", fault), "ec2")
    rig.upheaval()
    exporter.until(lambda seen: down(seen) == {"ec2"} and seen.counted() == UPHEAVAL)
    polls = (time.monotonic() - began) / 0.3 + 2
    assert 0 < aws.count("ec2:DescribeInstances") - called <= 2 * polls  # a poll may try twice
    aws.heal()
    assert rig.recovers().value("leaked_instances") == 1
    assert SECRET not in exporter.process.output()


def test_aws_credentials_that_hang_delay_no_scrape_watch_or_stop(rig, aws):
    with Agent(Behaviour.DRIP) as endpoint:  # every byte resets boto3's read timeout, so it never gives up
        keyless = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        env = aws.environment | keyless | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": endpoint.url}
        flags = f"--aws.cluster-name={aws.cluster}", "--aws.timeout=1h"
        with Exporter(rig.cluster.kubeconfig(), *flags, env=env) as exporter:
            until(lambda: any("urllib3" in each.headers.get("user-agent", "urllib3") for each in endpoint.requests))
            rig.upheaval()
            seen = exporter.until(lambda seen: seen.counted() == UPHEAVAL)
            assert {source[:3] for source in down(seen)} == {"ec2", "eks"}
            assert (seen.value("leaked_instances"), aws.calls) == (None, [])
            stops_cleanly(exporter)


def test_a_credential_endpoint_that_drips_redirects_or_never_ends_is_only_a_failed_probe(rig):
    faults = {
        Behaviour.DRIP: "read_timeout",
        Behaviour.REDIRECT: "unexpected_response",
        Behaviour.ENDLESS: "unexpected_response",
    }
    with Agent() as agent:
        began = time.monotonic()
        exporter = rig.start(f"--probe.pod-identity-url={agent.url}", "--probe.interval=200ms", "--probe.timeout=1s")
        for behaviour, reason in faults.items():
            exporter.until(lambda seen: seen.value("credential_probe_success") == 1)
            agent.behave(behaviour)
            seen = exporter.until(lambda seen, why=reason: seen.value("credential_probe_failure", reason=why) == 1)
            assert (seen.value("credential_probe_success"), down(seen)) == (0, set())
            agent.behave(Behaviour.HEALTHY)
        rig.upheaval()
        rig.recovers()
        assert {each.path for each in agent.requests} == {"/v1/credentials"}
        assert len(agent.requests) <= (time.monotonic() - began) / 0.2 + 1


def test_slow_and_many_scrapers_hold_up_nothing(rig):
    exporter = rig.start()
    process = psutil.Process(exporter.process.pid)
    files = process.num_fds()
    host, port = exporter.address.split(":")
    request = b"GET /metrics HTTP/1.1\r\nHost: exporter\r\n\r\n"
    with contextlib.ExitStack() as slow, ThreadPoolExecutor(30) as pool:
        # Some say nothing, some half a request, and some ask for more than the socket holds and read none of it.
        for said in [b"", request[:20]] * 20 + [request * 300] * 2:
            slow.enter_context(socket.create_connection((host, int(port)))).sendall(said)
        scrapes = pool.map(lambda _: exporter.get("/metrics"), range(90))
        rig.upheaval()
        for status, _, body in scrapes:
            assert (status, Seen(body.decode()).value("source_up", source="nodes")) == (200, 1)
        rig.recovers()
    until(lambda: process.num_fds() < files + 15)
    with socket.create_connection((host, int(port))) as lingering:
        lingering.sendall(request * 300)
        stops_cleanly(exporter)
