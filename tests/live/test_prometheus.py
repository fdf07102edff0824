"""A real Prometheus scrapes a replica over verified TLS, loads the alerts, and answers every dashboard query."""

import json

import urllib3
import yaml

from tests.support.builders import node, pod, policy
from tests.support.chart import CHART, program
from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until

VARIABLES = {"$__rate_interval": "1m", "$queue": ".*", "$resource": ".+/.+"}


def test_the_dashboard_has_data_and_the_right_alert_is_raised(lab):
    (replica,) = lab.start(policy(), [node("n1", allocatable=7)]).replicas
    scraping = {
        "job_name": "gpuwarden",
        "scheme": "https",
        "tls_config": {"ca_file": str(replica.cert_dir / "ca.crt"), "server_name": "localhost"},
        "static_configs": [{"targets": [f"{LOOPBACK}:{replica.port}"]}],
    }
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [scraping],
    }
    (lab.folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    address = f"{LOOPBACK}:{free_port()}"
    flags = {
        "config.file": lab.folder / "prometheus.yaml",
        "storage.tsdb.path": lab.folder / "series",
        "web.listen-address": address,
    }
    command = [program("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
    prometheus = Process(command, lab.folder / "prometheus.log")
    lab.cleanup.callback(prometheus.kill)

    def ask(query):
        prometheus.require_running()
        try:
            response = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": query}, retries=False)
        except urllib3.exceptions.HTTPError:
            return []
        assert response.status in (200, 503), f"{query}: {response.data}"
        return response.json()["data"]["result"] if response.status == 200 else []

    lab.create(pod(gpus=2))
    for panel in json.loads((CHART / "files/dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"]
            for name, value in VARIABLES.items():
                query = query.replace(name, value)
            wait_until(lambda query=query: ask(query), f"data for {query}", pause=0.2)

    def raised():
        return {each["metric"]["alertname"] for each in ask('ALERTS{alertname!="GpuwardenSlow"}')}

    wait_until(lambda: raised() == {"GpuwardenAcceleratorsDegraded"}, "that alert alone to be pending", pause=0.2)
