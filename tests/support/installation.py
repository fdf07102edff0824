"""The chart, installed on the real control plane, with its pods running."""

import base64
import contextlib
import json
import re
import threading

from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import node, pod
from tests.support.chart import CHART, helm
from tests.support.lab import WEBHOOKS
from tests.support.pod_host import PodHost
from webhook.kube.api import ApiError
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import wait_until


class Installation:
    def __init__(self, lab, namespace):
        self.lab, self.namespace = lab, namespace
        self.host = PodHost(lab.plane, namespace, lab.folder)
        self._logs_with_a_role = ""
        self.core = f"/api/v1/namespaces/{namespace}"
        self.lease = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/gpuwarden"

    def __enter__(self):
        levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.lab.add_namespace(self.namespace, **levels)
        add_nodes(self.lab.api, [node(f"cpu{n}", 0, pool="cpu", labels={"kubernetes.io/os": "linux"}) for n in (1, 2)])
        self.host.__enter__()
        return self

    def __exit__(self, failure, *_):
        self.host.__exit__()
        logs = self.host.logs()
        print(logs if failure else "")
        self.helm("uninstall", "gpuwarden", "--ignore-not-found")
        self.lab.api.request("DELETE", f"{self.core}/secrets")
        with contextlib.suppress(ApiError):
            self.lab.api.request("DELETE", self.lease)
        if not failure:
            assert re.findall(".*(?:Traceback|PRIVATE KEY).*", logs) == []
            assert re.findall(".*is forbidden.*", self._logs_with_a_role or logs) == []

    def about_to_uninstall(self):
        """The role goes before the pods do, so that they are denied from here on."""
        self._logs_with_a_role = self.host.logs()

    def helm(self, *arguments, **options):
        return helm(*arguments, f"--namespace={self.namespace}", kubeconfig=self.lab.plane.kubeconfig, **options)

    def deploy(self, values=None):
        return self.helm("upgrade", "--install", "gpuwarden", CHART, "--wait", "--timeout=3m", values=values)

    def wait_rolled_out(self):
        """Helm does not wait for the old pods to finish draining."""
        wait_until(lambda: len(self.lab.pods(namespace=self.namespace)) == 2, "the old pods to go", 120)

    def wait_intercepting(self):
        def answered():
            return "NoQueue" in self.lab.kubectl("create", "--dry-run=server", "-f-", manifest=pod(queue="none")).stderr

        wait_until(lambda: len(self.host.serving()) == 2 and all(self.ca_bundles()), "two replicas, and a caBundle")
        wait_until(answered, "the API server to reach gpuwarden")

    def webhooks(self):
        return [self.lab.api.get(f"{path}/gpuwarden")["webhooks"][0] for path in WEBHOOKS]

    def ca_bundles(self):
        return [base64.b64decode(each["clientConfig"].get("caBundle", "")) for each in self.webhooks()]

    def leader(self):
        def find():
            lease = self.lab.api.find(self.lease)
            address = lease and json.loads(lease["metadata"]["annotations"]["gpuwarden.io/journal"])["address"]
            return next((each for each in self.host.serving() if address == f"{each.ip}:{each.port('https')}"), None)

        return wait_until(find, "a pod to hold the Lease")


def samples(text):
    """A scrape, as {(name, label values in the order of their names...): value}."""
    return {
        (each.name, *(value for _, value in sorted(each.labels.items()))): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }


class Load:
    """Creates pods of one GPU without a break, until it is left."""

    def __init__(self, lab, clients=3):
        self.results = []
        self._lab, self._stop = lab, threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(clients)]

    def __enter__(self):
        for each in self._threads:
            each.start()
        self.go_on()
        return self

    def __exit__(self, failure, *_):
        try:
            failure or self.go_on()
        finally:
            self._stop.set()
            for each in self._threads:
                each.join()

    @property
    def failures(self):
        return [str(each) for each in self.results if isinstance(each, ApiError)]

    def go_on(self, creates=10):
        target = len(self.results) + creates
        wait_until(lambda: len(self.results) >= target, "more creates")

    def _run(self):
        while not self._stop.wait(0.1):
            self.results.append(self._lab.post(pod("load-")))
