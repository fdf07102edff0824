"""`gpuwarden serve` as a local process, and its registration with a sandbox control plane."""

import base64
import json
import ssl
import sys
from collections.abc import Sequence
from pathlib import Path

import urllib3

from webhook.admission.registration import configurations
from webhook.model import keys
from webhook.model.raw import Json
from webhook.policy.loading import load_policy
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until
from webhook.tls.issuing import CA_FILE, write_certificates

GPUWARDEN = (sys.executable, "-m", "webhook")


class LocalReplica(Process):
    def __init__(self, folder: Path, policy: Path, flags: Sequence[str], command: Sequence[str] = GPUWARDEN) -> None:
        """Replicas in one folder share its certificates. `flags` must name the cluster."""
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.policy, self.cert_dir = policy, folder / "certs"
        self.audit_log = folder / f"audit-{self.port}.jsonl"
        if not self.cert_dir.exists():
            write_certificates(self.cert_dir, (LOOPBACK, "localhost"))
        self.http = urllib3.PoolManager(
            ssl_context=ssl.create_default_context(cafile=self.cert_dir / CA_FILE), retries=False, timeout=30
        )
        own = (f"--policy={policy}", f"--cert-dir={self.cert_dir}", f"--audit-log={self.audit_log}")
        super().__init__(
            [*command, "serve", *own, f"--listen={LOOPBACK}:{self.port}", *flags], folder / f"gpuwarden-{self.port}.log"
        )

    def status(self, path: str) -> int:
        """0 when nothing answers."""
        self.require_running()
        try:
            return self.http.request("GET", self.url + path).status
        except urllib3.exceptions.HTTPError:
            return 0

    def wait_ready(self) -> None:
        wait_until(lambda: self.status("/readyz") == 200, "gpuwarden to be ready", 120)

    def records(self) -> list[Json]:
        """Leaves out a last line that is still being written."""
        return [json.loads(line) for line in self.audit_log.read_text().split("\n")[:-1]]


def register(plane: ControlPlane, replica: LocalReplica, url: str = "") -> None:
    """Returns once the API server calls both webhooks. `url` is for a proxy in front of several replicas."""
    bundle = base64.b64encode((replica.cert_dir / CA_FILE).read_bytes()).decode()
    for each in configurations(load_policy(replica.policy), url or replica.url, bundle):
        path = f"/apis/{each['apiVersion']}/{each['kind'].lower()}s/{each['metadata']['name']}"
        query = {"fieldManager": "sandbox", "force": "true"}
        plane.api.request("PATCH", path, each, query=query, content_type="application/apply-patch+yaml")
    wait_until(lambda: is_intercepted(plane), "the API server to call the webhooks")


def is_intercepted(plane: ControlPlane) -> bool:
    """By a dry run that gpuwarden would refuse. In Audit mode it only warns, which kubectl shows."""
    container = {"name": "probe", "image": "none"}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "registration-probe", "labels": {keys.QUEUE: "no-such-queue"}},
        "spec": {"containers": [container]},
    }
    return "NoQueue" in plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod)).stderr
