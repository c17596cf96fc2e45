"""`serve` and `probe` as processes: their routes, their logs and how they end."""

import gzip
import json
import signal
import socket

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from exporter import __version__
from tests.lab import objects
from tests.lab.agent import Agent, Behaviour
from tests.lab.exporter import Exporter, run


def test_the_routes_answer_in_the_format_that_is_asked_for(cluster):
    cluster.plant(objects.node("a"))
    with Exporter(cluster.kubeconfig()) as exporter:
        assert [exporter.get(path)[0] for path in ("/healthz", "/readyz", "/", "/nowhere")] == [200, 200, 200, 404]
        assert exporter.seen().value("build_info", version=__version__) == 1

        _, headers, body = exporter.get("/metrics", Accept_Encoding="gzip")
        assert headers["Content-Encoding"] == "gzip"
        assert headers["Content-Type"].startswith("text/plain")
        assert b'karpenter_health_nodes{nodepool="default",state="ready"} 1.0' in gzip.decompress(body)

        _, headers, body = exporter.get("/metrics", Accept="application/openmetrics-text;version=1.0.0")
        assert headers["Content-Type"].startswith("application/openmetrics-text")
        types = {family.name: family.type for family in text_string_to_metric_families(body.decode())}
        assert types["karpenter_health_drift_events"] == "counter"


def test_one_switch_turns_off_the_page_and_the_json(cluster):
    with Exporter(cluster.kubeconfig(), "--web.disable-status") as exporter:
        assert [exporter.get(path)[0] for path in ("/", "/api/v1/findings", "/metrics")] == [404, 404, 200]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_a_clean_stop_and_every_log_line_is_json(cluster, number):
    with Exporter(cluster.kubeconfig(), "--log.format=json", "--log.level=debug") as exporter:
        exporter.process.popen.send_signal(number)
        assert exporter.process.popen.wait(30) == 0
        lines = [json.loads(line) for line in exporter.process.output().splitlines()]
    assert {line["level"] for line in lines} <= {"debug", "info"}
    assert lines[-1]["msg"] == "stopped"


def test_a_restarted_process_recounts_nothing_and_resets_no_clock(cluster):
    with Exporter(cluster.kubeconfig()) as exporter:
        cluster.plant(objects.claim("a", drifted=("AMIDrift", objects.LONG_AGO + 600)), objects.node("a"))
        exporter.until(lambda seen: seen.value("node_time_to_ready_seconds_count") == 1)
        cluster.plant(objects.node("a", ready=None, since=objects.LONG_AGO + 1200))
        before = exporter.until(lambda seen: seen.value("node_ready_losses_total") == 1)
        assert before.value("drift_events_total") == 1
    with Exporter(cluster.kubeconfig(), "--metrics.settle=0s") as exporter:
        after = exporter.seen()
    assert after.counted() == {}
    for clock in "node_not_ready_seconds", "drifted_nodeclaims_oldest_seconds":
        assert after.value(clock) >= before.value(clock) > 2000


def test_probe_needs_no_cluster_and_stays_ready_while_its_probe_fails():
    with Agent() as agent, Exporter(None, f"--probe.pod-identity-url={agent.url}", "--probe.interval=200ms") as probe:
        probe.until(lambda seen: seen.value("credential_probe_success", provider="pod_identity", mode="tokenless") == 1)
        agent.behave(Behaviour.REFUSE)
        seen = probe.until(lambda seen: seen.value("credential_probe_failures_total", reason="refused") >= 1)
        assert probe.get("/readyz")[0] == 200
    assert all(name.startswith(("credential_", "build_info", "process_")) for name, _, _ in seen.samples)


def refusal(*arguments):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    return line


def test_a_bad_flag_gives_one_line():
    assert "--metrics.grace: 'soon' is not a duration" in refusal("serve", "--metrics.grace=soon")


def test_a_bad_kubeconfig_gives_one_line(tmp_path):
    (path := tmp_path / "kubeconfig").write_text("clusters: [")
    assert str(path) in refusal("serve", f"--kubeconfig={path}")


def test_a_busy_port_gives_one_line(cluster):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        line = refusal("serve", f"--kubeconfig={cluster.kubeconfig()}", f"--web.listen-address={address}")
    assert line == f"karpenter-health: cannot listen on {address}: Address already in use"


def test_probe_with_nothing_to_probe_gives_one_line():
    assert "nothing to probe" in refusal("probe")
