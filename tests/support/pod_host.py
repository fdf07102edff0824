"""Plays the kubelet and kube-proxy for one namespace, so that the chart's own pods run, as local processes.

A pod gets a loopback address of its own, and runs its command, arguments and environment with its volumes as
folders. Only the mount paths are changed, and a kubeconfig with the pod's token stands in for the in-cluster one.
"""

import base64
import contextlib
import itertools
import os
import random
import re
import socket
import socketserver
import sys
import threading
import time
from pathlib import Path

import urllib3

from webhook.kube.api import ApiError
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.kubelet import pod_path
from webhook.sandbox.processes import Process

# As a kubelet's probes, which verify nothing.
_PROBES = urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False, timeout=10, headers={"Connection": "close"})


class LocalPod:
    def __init__(self, plane, pod, folder):
        self.plane, self.manifest, self.name = plane, pod, pod["metadata"]["name"]
        self.ip = f"127.88.{random.SystemRandom().randrange(256)}.{random.SystemRandom().randrange(1, 255)}"
        self.ready = self.stopping = False
        (self.container,) = pod["spec"]["containers"]
        self._core = f"/api/v1/namespaces/{pod['metadata']['namespace']}"
        self._written = {}
        self.volumes = {each["name"]: folder / self.name / each["name"] for each in pod["spec"]["volumes"]}
        self.sync_volumes()
        fields = {"status.podIP": self.ip, "metadata.name": self.name}
        environment = {
            each["name"]: self._local(each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]])
            for each in self.container["env"]
        }
        command = [
            re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], self._local(each))
            for each in (*self.container["command"], *self.container["args"])
        ]
        command[0] = str(Path(sys.executable).with_name(command[0]))
        self.process = Process(
            command, folder / f"{self.name}.log", {**environment, "KUBECONFIG": str(self._kubeconfig())}
        )

    def port(self, name):
        return next(each["containerPort"] for each in self.container["ports"] if each["name"] == name)

    def get(self, path, port="https"):
        return _PROBES.request("GET", f"https://{self.ip}:{self.port(port)}{path}")

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        assert request["scheme"] == "HTTPS"
        try:
            return self.get(request["path"], request["port"]).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def sync_volumes(self):
        for volume in self.manifest["spec"]["volumes"]:
            folder = self.volumes[volume["name"]]
            folder.mkdir(parents=True, exist_ok=True)
            sources = volume["projected"]["sources"] if "projected" in volume else [volume]
            files = {name: content for each in sources for name, content in self._files_of(each).items()}
            if files != self._written.get(folder, {}):
                _swap_in(folder, files)
                self._written[folder] = files

    def _files_of(self, source):
        if reference := source.get("configMap"):
            data = self.plane.api.get(f"{self._core}/configmaps/{reference['name']}")["data"]
            files = {name: text.encode() for name, text in data.items()}
        elif reference := source.get("secret"):
            data = self.plane.api.get(f"{self._core}/secrets/{reference.get('secretName') or reference['name']}")
            files = {name: base64.b64decode(text) for name, text in data["data"].items()}
        else:
            return {}
        return {each["path"]: files[each["key"]] for each in reference.get("items", ())} or files

    def _local(self, text):
        for mount in self.container["volumeMounts"]:
            text = re.sub(f"(^|=){mount['mountPath']}(?=/|$)", f"\\1\0{mount['name']}\0", text)
        return re.sub("\0(.*?)\0", lambda match: str(self.volumes[match[1]]), text)

    def _kubeconfig(self):
        account = f"{self._core}/serviceaccounts/{self.manifest['spec']['serviceAccountName']}"
        token = self.plane.api.request("POST", f"{account}/token", {"spec": {}})["status"]["token"]
        return self.plane.write_kubeconfig(self.name, token)


def _swap_in(folder, files):
    version = folder / f"..{time.time_ns()}"
    version.mkdir()
    for name, content in files.items():
        (version / name).write_bytes(content)
    (folder / "..new").symlink_to(version.name)
    os.replace(folder / "..new", folder / "..data")
    for name in files:
        with contextlib.suppress(FileExistsError):
            (folder / name).symlink_to(f"..data/{name}")


class PodHost:
    def __init__(self, plane, namespace, folder):
        self.pods = {}
        # Tests may narrow where the Service sends new connections.
        self.eligible = lambda pod: True
        self._plane, self._core, self._folder = plane, f"/api/v1/namespaces/{namespace}", folder
        self._service = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for pod in self.pods.values():
            pod.process.kill()
        if self._service:
            self._service.shutdown()
            self._service.server_close()

    def serving(self):
        return [each for each in list(self.pods.values()) if each.ready and not each.stopping]

    def logs(self):
        return "\n".join(each.process.log.read_text() for each in list(self.pods.values()))

    def _run(self):
        while not self._stop.wait(0.25):
            with contextlib.suppress(ApiError):
                if not self._service and (service := self._plane.api.find(f"{self._core}/services/gpuwarden")):
                    self._service = _Service(service["spec"], self)
                    threading.Thread(target=self._service.serve_forever, daemon=True).start()
                for pod in self._plane.api.get(f"{self._core}/pods")["items"]:
                    self._tend(pod)

    def _tend(self, pod):
        name = pod["metadata"]["name"]
        local = self.pods.get(name)
        if "deletionTimestamp" in pod["metadata"]:
            if local and not local.stopping:
                local.stopping = True
                os.kill(local.process.pid, 15)
            if not (local and _is_running(local.process)):
                self._plane.api.request("DELETE", pod_path(pod), {"gracePeriodSeconds": 0})
        elif local:
            local.sync_volumes()
            if not local.ready and all(map(local.passes, ("startupProbe", "livenessProbe", "readinessProbe"))):
                status = {"phase": "Running", "podIP": local.ip, "conditions": [{"type": "Ready", "status": "True"}]}
                local.ready = True
                self._plane.api.request(
                    "PATCH",
                    f"{pod_path(pod)}/status",
                    {"status": status},
                    content_type="application/strategic-merge-patch+json",
                )
        elif pod["spec"].get("nodeName"):
            self.pods[name] = LocalPod(self._plane, pod, self._folder)


def _is_running(process):
    try:
        process.require_running()
    except SandboxError:
        return False
    return True


class _Service(socketserver.ThreadingTCPServer):
    """Listens where the API server dials: the ClusterIP, which the sandbox keeps on loopback."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, spec, host):
        assert spec["clusterIP"].startswith("127.")
        (self._port,) = spec["ports"]
        self._selector, self._host, self._turn = spec["selector"], host, itertools.count()
        super().__init__((spec["clusterIP"], self._port["port"]), None)

    def finish_request(self, client, _):
        pods = [
            each
            for each in self._host.serving()
            if self._selector.items() <= each.manifest["metadata"]["labels"].items() and self._host.eligible(each)
        ]
        if pods:
            pod = pods[next(self._turn) % len(pods)]
            with socket.create_connection((pod.ip, pod.port(self._port["targetPort"]))) as server:
                threading.Thread(target=_copy, args=(client, server), daemon=True).start()
                _copy(server, client)


def _copy(source, target):
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
