"""A fresh control plane for one measurement, and gpuwarden on it."""

import base64
import contextlib
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import yaml

from benchmarks import fleet
from tests.support.builders import compiled, pod
from tests.support.lab import collection
from webhook.admission.registration import configurations
from webhook.model.raw import Json
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import Process, wait_until
from webhook.sandbox.replicas import GPUWARDEN, LocalReplica, register

_PARTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


class Rig:
    def __init__(self, plane: ControlPlane, cleanup: contextlib.ExitStack) -> None:
        self.plane, self.api, self.cleanup = plane, plane.api, cleanup
        self.processes: dict[str, Process] = {name: plane.process(name) for name in _PARTS}

    def start_gpuwarden(
        self, command: Sequence[str] = GPUWARDEN, policy: Sequence[Json] = fleet.POLICY
    ) -> LocalReplica:
        folder = self.plane.folder / "policy"
        folder.mkdir(exist_ok=True)
        (folder / "policy.yaml").write_text(yaml.safe_dump_all(policy))
        replica = LocalReplica(self.plane.folder, folder, [f"--kubeconfig={self.plane.kubeconfig}"], command)
        self.cleanup.callback(replica.kill)
        self.processes["webhook"] = replica
        return replica

    def enforce(self) -> None:
        replica = self.start_gpuwarden()
        replica.wait_ready()
        register(self.plane, replica)
        # The API server compiles each webhook's conditions at their first use.
        self.api.request("POST", collection(probe := pod()), probe, query={"dryRun": "All"})

    def allow_everything(self) -> None:
        """Two Flask webhooks that do nothing, and have no conditions for the API server to evaluate."""
        replica = self.start_gpuwarden((sys.executable, "-m", "benchmarks.noop_webhook"))
        replica.wait_ready()
        bundle = base64.b64encode((replica.cert_dir / "ca.crt").read_bytes()).decode()
        for each in configurations(compiled(fleet.POLICY), replica.url, bundle):
            (webhook,) = each["webhooks"]
            del webhook["matchConditions"]
            webhook["rules"] = [
                {**rule, "operations": ["CREATE"]} for rule in webhook["rules"] if "CREATE" in rule["operations"]
            ]
            self.api.request("POST", f"/apis/{each['apiVersion']}/{each['kind'].lower()}s", each)

    def stop_controllers(self) -> None:
        """For a measurement that they have no part in, and would take the cores from."""
        for name in ("kube-scheduler", "kube-controller-manager"):
            self.processes.pop(name).kill()

    def create(self, manifest: Json) -> None:
        self.api.request("POST", "/api/v1/nodes" if manifest["kind"] == "Node" else collection(manifest), manifest)

    def create_all(self, manifests: Iterable[Json], clients: int = 8) -> None:
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(self.create, manifests))

    def cpu_seconds(self) -> dict[str, float]:
        return {name: sum(sum(each.cpu_times()[:2]) for each in family(one)) for name, one in self.processes.items()}

    def cpu_meter(self) -> Callable[[], str]:
        """Call the result to learn who has used the cores since."""
        start = self.cpu_seconds()
        return lambda: ", ".join(
            f"{name.removeprefix('kube-')} {used - start[name]:.1f}" for name, used in self.cpu_seconds().items()
        )

    def wait_quiet(self) -> None:
        """Until the controllers have caught up with the set-up."""
        readings = [-1.0]

        def is_quiet() -> bool:
            readings.append(sum(self.cpu_seconds().values()))
            return readings[-1] - readings[-2] < 0.25

        wait_until(is_quiet, "the control plane to settle", 600, pause=1.0)


def review_of_create(obj: Json, *, dry_run: bool = False) -> Json:
    request = {"uid": str(uuid.uuid4()), "operation": "CREATE", "namespace": "default", "dryRun": dry_run}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {**request, "object": obj}}


def family(process: Process) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def resident_mib(replica: LocalReplica) -> float:
    """Of gunicorn's two processes together, with the pages that they share counted once."""
    return sum(each.memory_full_info().pss for each in family(replica)) / 2**20


@contextlib.contextmanager
def fresh_rig(node_count: int) -> Iterator[Rig]:
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gpuwarden-bench-")))
        # No kubelet would take the not-ready taint off new nodes.
        plane = cleanup.enter_context(ControlPlane(folder, ["--disable-admission-plugins=TaintNodesByCondition"]))
        rig = Rig(plane, cleanup)
        rig.create_all(fleet.nodes(node_count))
        yield rig
