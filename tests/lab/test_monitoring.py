import time

import yaml

from tests.lab.monitoring import Alertmanager, Prometheus, Webhook
from tests.lab.waiting import until


def test_an_alert_on_a_scraped_target_reaches_the_webhook(tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text(yaml.safe_dump({"groups": [{"name": "lab", "rules": [{"alert": "Up", "expr": "up == 1"}]}]}))
    with Webhook() as webhook:
        config = {
            "route": {"receiver": "lab", "group_wait": "0s"},
            "receivers": [{"name": "lab", "webhook_configs": [{"url": webhook.url}]}],
        }
        with (
            Alertmanager(config) as alertmanager,
            Prometheus({alertmanager.address: {"cluster": "a"}}, [rules], alertmanager) as prometheus,
        ):
            until(lambda: webhook.alerts("firing", alertname="Up", cluster="a"), timeout=60)

            assert prometheus.query("up")[0]["value"][1] == "1"
            assert until(lambda: prometheus.query_range("up", time.time() - 60))[0]["metric"]["cluster"] == "a"
