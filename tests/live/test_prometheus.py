"""A real Prometheus scrapes a replica over verified TLS, loads the alerts, and answers every dashboard query."""

import json

from tests.support.builders import node, pod, policy
from tests.support.chart import CHART
from tests.support.prometheus import prometheus
from webhook.sandbox.processes import wait_until

VARIABLES = {"$__rate_interval": "1m", "$queue": ".*", "$resource": ".+/.+"}


def test_the_dashboard_has_data_and_the_right_alert_is_raised(lab):
    (replica,) = lab.start(policy(), [node("n1", allocatable=7)]).replicas
    tls = {"ca_file": str(replica.cert_dir / "ca.crt"), "server_name": "localhost"}
    api = lab.cleanup.enter_context(prometheus(lab.folder, replica.port, scheme="https", tls_config=tls))

    def ask(query):
        return api("query", query=query)["result"]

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
