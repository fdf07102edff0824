"""Kueue on the benchmark's control plane, from a manager and the manifests of its release, which the caller brings."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

import click
import yaml

from benchmarks import fleet
from benchmarks.rig import Rig
from tests.support.builders import job
from tests.support.lab import collection
from webhook.files.documents import read_documents
from webhook.kube.api import ApiError
from webhook.model.raw import Json
from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until

_NAMESPACE, _SERVICE, _SECRET = "kueue-system", "kueue-webhook-service", "kueue-webhook-server-cert"
_CONFIG = "controller_manager_config.yaml"
_WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_INSTALLED = ("Namespace", "Secret", "CustomResourceDefinition", *_WEBHOOKS)


@dataclass(frozen=True)
class Kueue:
    manager: Path
    objects: list[Json]
    config: Json

    @classmethod
    def read(cls, manager: Path, manifests: Path) -> "Kueue":
        objects = [each.data for each in read_documents([str(manifests)])]
        configs = [text for each in objects if (text := each.get("data", {}).get(_CONFIG))]
        if not configs:
            raise click.ClickException(f"{manifests}: no ConfigMap has {_CONFIG}; give a release's manifests.yaml")
        return cls(
            manager.resolve(), [each for each in objects if each["kind"] in _INSTALLED], yaml.safe_load(configs[0])
        )

    def start(self, rig: Rig) -> None:
        """With the configuration that it ships, but for where it listens. Returns once its queue is active."""
        port, folder = free_port(), rig.plane.folder / "kueue"
        folder.mkdir()
        self._install(rig, port)
        config = self.config | {
            "webhook": {"host": LOOPBACK, "port": port, "certDir": str(folder)},
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "featureGates": {"VisibilityOnDemand": False},
        }
        (folder / _CONFIG).write_text(yaml.safe_dump(config))
        command = [str(self.manager), f"--config={folder / _CONFIG}", f"--kubeconfig={rig.plane.kubeconfig}"]
        manager = rig.processes["kueue"] = Process(command, folder / "kueue.log")
        rig.cleanup.callback(manager.kill)

        def certificates() -> Json | None:
            manager.require_running()
            return rig.api.get(f"/api/v1/namespaces/{_NAMESPACE}/secrets/{_SECRET}").get("data")

        # As a kubelet would mount them.
        for name, data in wait_until(certificates, "Kueue's certificates").items():
            (folder / name).write_bytes(base64.b64decode(data))
        wait_until(lambda: manager.require_running() or _serves(rig), "Kueue's webhooks", 120, pause=0.5)
        _create(rig, [each for each in fleet.POLICY if each["apiVersion"].startswith("kueue.")])
        if failure := rig.plane.kubectl("wait", "--for=condition=Active", "clusterqueue", "--all").stderr:
            raise click.ClickException(failure)

    def _install(self, rig: Rig, port: int) -> None:
        for each in self.objects:
            hooks = [*each.get("webhooks", ()), each.get("spec", {}).get("conversion", {}).get("webhook")]
            for hook in filter(None, hooks):
                hook["clientConfig"]["service"]["port"] = port
        service = {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": _SERVICE, "namespace": _NAMESPACE},
            "spec": {"type": "ExternalName", "externalName": LOOPBACK},
        }
        _create(rig, [*self.objects, service])


def _create(rig: Rig, objects: list[Json]) -> None:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    if (result := rig.plane.kubectl("create", "-f", "-", stdin=listed)).returncode:
        raise click.ClickException(result.stderr)


def _serves(rig: Rig) -> bool:
    probe = job("probe", queue=fleet.QUEUE)
    try:
        return bool(rig.api.request("POST", collection(probe), probe, query={"dryRun": "All"})["spec"]["suspend"])
    except ApiError:
        return False
