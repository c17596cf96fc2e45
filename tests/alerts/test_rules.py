"""The rules as text: against the declared metrics, the runbooks and the chart's values."""

import re
import subprocess

import pytest
import yaml

from exporter.signals.catalog import SIGNALS
from exporter.signals.engine import all_metrics, declared
from exporter.signals.frame.findings import Kind
from exporter.signals.frame.metrics import Histogram
from tests.alerts.cases import CASES
from tests.alerts.timeline import Timeline, alert, shipped_alerts, shipped_rules
from tests.lab.programs import find
from tools.alerts import ROOT, RULE_FILE, RenderError, plain_rules, render

RUNBOOKS = ROOT / "docs/runbooks"
MANUAL = ROOT / "docs/alerts.md"
TARGET_LABELS = {"job", "instance", "cluster", "node"}
SELECTOR = re.compile(r"\b(karpenter_health_\w+)(?:\{([^}]*)\})?")
LABEL_LIST = re.compile(r"\b(?:by|on|without) \(([\w, ]*)\)|\.Labels\.(\w+)|\$labels\.(\w+)")


def declared_labels():
    labels = {}
    for metric in all_metrics(SIGNALS):
        suffixes = {"_bucket": {"le"}, "_count": (), "_sum": ()} if isinstance(metric, Histogram) else {"": ()}
        labels |= {metric.name + suffix: {*metric.labels, *more} for suffix, more in suffixes.items()}
    return labels


def labels_offered_in(text):
    """Those of every metric in the text, each of which must be declared, with the labels that it is matched on."""
    labels, offered = declared_labels(), set(TARGET_LABELS)
    for name, matchers in SELECTOR.findall(text):
        assert set(re.findall(r"(\w+)(?:=~?|![=~])", matchers)) <= labels[name] | TARGET_LABELS, name
        offered |= labels[name]
    return offered


def rules_of(text):
    return {rule.get("alert") or rule["record"]: rule for rule in yaml.safe_load(text)["groups"][0]["rules"]}


def test_the_rule_file_is_current_and_valid():
    assert RULE_FILE.read_text() == plain_rules(), "run `make generate`"
    subprocess.run([find("promtool"), "check", "rules", "--lint-fatal", RULE_FILE], check=True)


def test_every_metric_label_and_finding_in_a_rule_is_declared():
    kinds = {kind.name for kind in declared(SIGNALS, Kind)}
    for rule in shipped_rules():
        text = f"{rule['expr']} {rule.get('annotations', {}).get('description')}"
        used = {label for groups in LABEL_LIST.findall(text) for label in re.findall(r"\w+", " ".join(groups))}
        assert used <= labels_offered_in(text), rule
        for choices in re.findall(r"""\bkind=~?\\?["']([\w|]+)""", text):
            assert set(choices.split("|")) <= kinds, rule
        assert all('job="' in matchers for _, matchers in SELECTOR.findall(rule["expr"])), rule


def test_the_rules_suit_older_rulers_and_prometheus_3():
    assert not re.search(r"keep_firing_for|\ble=", RULE_FILE.read_text())


def test_every_alert_has_a_runbook_with_commands_and_a_row_in_the_manual():
    assert {path.stem for path in RUNBOOKS.glob("Karpenter*.md")} == shipped_alerts().keys()
    for name, rule in shipped_alerts().items():
        text = (ROOT / rule["annotations"]["runbook"]).read_text()
        headings = re.findall(r"^#+ (.+)", re.sub(r"```.*?```", "", text, flags=re.S), re.M)
        assert headings == [name, "Meaning", "Impact", "Diagnosis", "Mitigation"]
        commands = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M))
        assert "kubectl " in commands, name
        subprocess.run(["sh", "-n"], input=commands, encoding="utf-8", check=True)
        labels_offered_in(text)
        assert f"[{name}](runbooks/{name}.md) | {rule['labels']['severity']} | {rule['for']} |" in MANUAL.read_text()


def test_the_documented_command_gives_the_plain_rules(tmp_path):
    [command] = re.findall(r"^helm template .*?rules\.yaml$", MANUAL.read_text(), re.S | re.M)
    (tmp_path / "charts").symlink_to(ROOT / "charts")
    (tmp_path / "values.yaml").write_text("alerts: {rules: {KarpenterDriftStorm: {severity: info}}}")
    subprocess.run(["sh", "-c", f'helm() {{ "$0" "$@"; }}; {command}', find("helm")], cwd=tmp_path, check=True)
    [written] = tmp_path.glob("*.rules.yaml")
    subprocess.run([find("promtool"), "check", "rules", written], check=True)
    assert rules_of(written.read_text())["KarpenterDriftStorm"]["labels"] == {"severity": "info"}


def test_the_prometheus_rule_holds_the_same_rules():
    values = {"prometheusRule": {"enabled": True, "namespace": "metrics", "additionalLabels": {"release": "stack"}}}
    resource = yaml.safe_load(render("prometheusrule.yaml", values))
    assert resource["spec"] == yaml.safe_load(RULE_FILE.read_text())
    assert (resource["metadata"]["namespace"], resource["metadata"]["labels"]["release"]) == ("metrics", "stack")


def test_values_reach_the_rules():
    text = plain_rules(
        runbookBaseUrl="http://127.0.0.1/runbooks/",
        extraLabels={"team": "platform"},
        extraAnnotations={"pool": "{{ $labels.nodepool }}"},
        rules={
            "KarpenterDriftLoop": {"enabled": False},
            "KarpenterNodeNotReadyAndEmpty": {"severity": "critical", "for": "0s", "threshold": 0, "window": "1h30m"},
        },
    )
    rules = rules_of(text)
    rule = rules["KarpenterNodeNotReadyAndEmpty"]
    assert shipped_alerts().keys() - rules.keys() == {"KarpenterDriftLoop"}
    assert (rule["for"], rule["labels"]) == ("0s", {"severity": "critical", "team": "platform"})
    assert ">= 0\n" in rule["expr"]
    assert rule["expr"].endswith("< 5400")
    assert rule["annotations"]["runbook_url"] == "http://127.0.0.1/runbooks/KarpenterNodeNotReadyAndEmpty.md"
    assert rule["annotations"]["pool"] == "{{ $labels.nodepool }}"


def test_another_job_and_cluster_label_work_throughout(tmp_path):
    selector = 'job="pods", app=~"health-100%|a\\\\.b"'
    rules = plain_rules(jobSelector=selector, probeJobSelector=selector, clusterLabel="site")
    assert not re.search(r'\bcluster[,)=]|job=\\?"karpenter|\$\{', rules.replace("$cluster", ""))
    timeline = Timeline(tmp_path, rules)
    timeline.run(range(6), CASES["ControllerNoLeader"].trouble, cluster="", site="eu", job="pods", app="a.b")
    page = alert("ControllerNoLeader", "", site="eu")
    timeline.fires(5, page)
    timeline.check()
    assert "Cause: crashing." in timeline.descriptions(5, page)[0]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"rules": {"KarpenterDriftStrom": {"enabled": False}}}, "KarpenterDriftStrom: there is no such alert"),
        ({"rules": {"KarpenterDriftLoop": {"threshold": 5}}}, "KarpenterDriftLoop.threshold: this alert has only"),
        ({"rules": {"KarpenterDriftLoop": {"for": "soon"}}}, "KarpenterDriftLoop.for"),
        ({"rules": {"KarpenterDriftLoop": {"window": "0s"}}}, "KarpenterDriftLoop.window"),
        ({"rules": {"KarpenterDriftLoop": {"severity": "page"}}}, "KarpenterDriftLoop.severity"),
        ({"extraLabels": {"cluster": "prod"}}, "extraLabels.cluster"),
        ({"clusterLabel": "k8s-cluster"}, "clusterLabel"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    with pytest.raises(RenderError, match=named):
        plain_rules(**values)
