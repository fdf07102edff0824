"""One test's use of a real control plane: its nodes, its policy and its gpuwarden replicas."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.support.builders import GATE, GPU, STAMP
from tests.support.proxy import Proxy
from webhook.kube.api import MERGE_PATCH, ApiError
from webhook.model.stamp import decode
from webhook.sandbox.kubelet import Kubelet, add_nodes, pod_path, set_phase
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import LocalReplica, is_intercepted, register

LEASE = "/apis/coordination.k8s.io/v1/namespaces/gpuwarden/leases/gpuwarden"
WEBHOOKS = [f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations" for kind in ("mutating", "validating")]
_NAMESPACED = [
    ("/apis/batch/v1", "cronjobs"),
    ("/apis/apps/v1", "deployments"),
    ("/apis/apps/v1", "replicasets"),
    ("/apis/apps/v1", "statefulsets"),
    ("/apis/apps/v1", "daemonsets"),
    ("/apis/apps/v1", "controllerrevisions"),
    ("/apis/batch/v1", "jobs"),
    ("/api/v1", "pods"),
    ("/api/v1", "persistentvolumeclaims"),
    ("/api/v1", "limitranges"),
    ("/api/v1", "resourcequotas"),
    ("/api/v1", "events"),
]


def collection(manifest):
    prefix = "/api/v1" if manifest["apiVersion"] == "v1" else f"/apis/{manifest['apiVersion']}"
    return f"{prefix}/namespaces/{manifest['metadata'].get('namespace', 'default')}/{manifest['kind'].lower()}s"


def is_gated(pod):
    return {"name": GATE} in pod["spec"].get("schedulingGates", [])


def gpus_of(pod):
    return sum(int(each["resources"].get("limits", {}).get(GPU, 0)) for each in pod["spec"]["containers"])


def stamp(obj):
    return decode(obj["metadata"]["annotations"][STAMP])


class Lab:
    def __init__(self, plane, folder):
        self.plane, self.api, self.folder = plane, plane.api, folder
        self.policy_dir = folder / "policy"
        self.replicas = []
        self.service = None
        self.cleanup = contextlib.ExitStack()
        self._namespaces = {"default", "kube-system"}

    def start(self, policy, nodes, *, replicas=1, kubelet=True, flags=()):
        """With several replicas, a round-robin proxy plays the Service."""
        self.write_policy(policy)
        starting = [self.add_replica(flags, wait=False) for _ in range(replicas)]
        add_nodes(self.api, nodes)
        if kubelet:
            self.cleanup.enter_context(Kubelet(self.api))
        for replica in starting:
            replica.wait_ready()
        if replicas > 1:
            self.service = self.cleanup.enter_context(Proxy([each.port for each in starting]))
        register(self.plane, starting[0], f"https://127.0.0.1:{self.service.port}" if self.service else "")
        return self

    def write_policy(self, documents):
        self.policy_dir.mkdir(exist_ok=True)
        (self.policy_dir / ".new").write_text(yaml.safe_dump_all(documents))
        (self.policy_dir / ".new").replace(self.policy_dir / "policy.yaml")

    def add_replica(self, flags=(), *, wait=True):
        """A --kubeconfig among the flags replaces the administrator's."""
        replica = LocalReplica(self.folder, self.policy_dir, [f"--kubeconfig={self.plane.kubeconfig}", *flags])
        self.replicas.append(replica)
        if wait:
            replica.wait_ready()
        return replica

    def leader(self):
        def find():
            lease = self.api.find(LEASE)
            if lease and lease["spec"].get("holderIdentity"):
                address = json.loads(lease["metadata"]["annotations"]["gpuwarden.io/journal"])["address"]
                return next((each for each in self.replicas if each.url.endswith(address)), None)
            return None

        return wait_until(find, "a holder of the Lease")

    def add_namespace(self, name, **labels):
        self._namespaces.add(name)
        self.ok(
            "apply",
            "-f",
            "-",
            manifest={"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
        )
        wait_until(lambda: self.api.find(f"/api/v1/namespaces/{name}/serviceaccounts/default"), "a service account")

    def kubectl(self, *arguments, manifest=None):
        return self.plane.kubectl(*arguments, stdin=json.dumps(manifest) if manifest else "")

    def ok(self, *arguments, manifest=None):
        result = self.kubectl(*arguments, manifest=manifest)
        assert result.returncode == 0, result.stderr
        return result

    def create(self, manifest, *flags):
        """With kubectl; it must succeed. Returns the warnings."""
        return self.ok("create", "-f", "-", *flags, manifest=manifest).stderr

    def refused(self, manifest, *flags):
        """With kubectl; it must fail. Returns the message."""
        result = self.kubectl("create", "-f", "-", *flags, manifest=manifest)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def post(self, manifest, *, dry_run=False):
        """Returns the object or the ApiError."""
        try:
            return self.api.request(
                "POST", collection(manifest), manifest, query={"dryRun": "All"} if dry_run else None
            )
        except ApiError as error:
            return error

    def post_all(self, manifests, clients):
        with ThreadPoolExecutor(clients) as pool:
            return list(pool.map(self.post, manifests))

    def fits(self, manifest):
        """Whether a dry run is admitted and would not wait."""
        result = self.post(manifest, dry_run=True)
        return isinstance(result, dict) and stamp(result).state == "admitted"

    def wait_fits(self, manifest, fits=True, seconds=60):
        wait_until(lambda: self.fits(manifest) == fits, f"a dry run to {'fit' if fits else 'stop fitting'}", seconds)

    def get(self, kind, name, namespace="default"):
        return json.loads(self.ok("get", kind, name, "-n", namespace, "-o", "json").stdout)

    def job(self, name, namespace="default"):
        return self.api.get(f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}")

    def pods(self, prefix="", namespace="default"):
        """Those that are not finished, in name order."""
        items = self.api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        return [
            each
            for each in items
            if each["metadata"]["name"].startswith(prefix) and each["status"]["phase"] in ("Pending", "Running")
        ]

    def gpus_in_use(self, namespace="default"):
        return sum(gpus_of(each) for each in self.pods(namespace=namespace) if not is_gated(each))

    def landed(self, prefix, count, namespace="default", seconds=60):
        """Waits until exactly `count` such pods exist, all bound. Returns their nodes in name order."""

        def nodes():
            pods = self.pods(prefix, namespace)
            found = [each["spec"].get("nodeName") for each in pods if "deletionTimestamp" not in each["metadata"]]
            return len(pods) == len(found) == count and all(found) and found

        return wait_until(nodes, f"{count} bound pods named {prefix}*", seconds)

    def finish(self, prefix, phase="Succeeded", namespace="default"):
        for each in self.pods(prefix, namespace):
            set_phase(self.api, each, phase)

    def delete_job(self, name):
        self.ok("delete", "job", name)
        wait_until(lambda: not self.pods(f"{name}-"), f"the pods of {name} to go")

    def set_allocatable(self, name, gpus):
        patch = {"status": {"allocatable": {GPU: str(gpus)}}}
        self.api.request("PATCH", f"/api/v1/nodes/{name}/status", patch, content_type=MERGE_PATCH)

    def events(self, name):
        query = {"fieldSelector": f"involvedObject.name={name},source=gpuwarden"}
        return self.api.get("/api/v1/namespaces/default/events", query)["items"]

    def records(self, name=None, event="decision"):
        """Audit records of all replicas, without dry runs."""
        records = [record for each in self.replicas for record in each.records()]
        return [
            each
            for each in records
            if each["event"] == event and not each.get("dryRun") and name in (None, each["name"])
        ]

    def wait_logged(self, text):
        wait_until(lambda: text in self.logs(), f"a replica to log {text!r}")

    def logs(self):
        return "\n".join(each.log.read_text() for each in self.replicas)

    def close(self):
        for path in WEBHOOKS:
            self.api.request("DELETE", path)
        for replica in self.replicas:
            replica.kill()
        self.cleanup.close()
        with contextlib.suppress(ApiError):
            self.api.request("DELETE", LEASE)
        with contextlib.suppress(ApiError):
            self.api.request("DELETE", "/api/v1/namespaces/gpuwarden/configmaps/gpuwarden-policy-in-force")
        self.sweep()
        self.api.request("DELETE", "/api/v1/nodes")
        wait_until(lambda: not is_intercepted(self.plane), "the webhooks to be forgotten")

    def sweep(self):
        """Removes all workloads, and leaves the nodes and the replicas."""
        wait_until(self._swept, "the test's objects to go")

    def _swept(self):
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for namespace in self._namespaces:
            for prefix, plural in _NAMESPACED:
                self.api.request("DELETE", f"{prefix}/namespaces/{namespace}/{plural}", options)
        left = self.api.get("/api/v1/pods")["items"]
        for each in left:
            with contextlib.suppress(ApiError):
                self.api.request("PATCH", pod_path(each), {"metadata": {"finalizers": None}}, content_type=MERGE_PATCH)
                self.api.request("DELETE", pod_path(each), options)
        return not left
