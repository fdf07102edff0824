"""Kubernetes objects and policies with keyword defaults, so that a test shows only what differs."""

import yaml

from webhook.admission.preview import Preview
from webhook.files.documents import Document
from webhook.plugins.registry import PLUGINS
from webhook.policy.loading import compile_policy
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill
from webhook.state.node_index import NodeIndex
from webhook.workloads.kinds import BUILT_IN

GPU = "nvidia.com/gpu"
HOST = "kubernetes.io/hostname"
RACK = "example.com/rack"
BLOCK = "example.com/block"
QUEUE = "kueue.x-k8s.io/queue-name"
STAMP = "gpuwarden.io/stamp"
GATE = "gpuwarden.io/admission"
TAS = "kueue.x-k8s.io/podset-"
GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}
GPU_TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}


def node(name, gpus=8, *, allocatable=None, rack="r1", block="b1", pool="gpu", labels=None, resources=None, **spec):
    capacity = {"cpu": "64", "memory": "512Gi", "pods": "110", GPU: str(gpus), **(resources or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, RACK: rack, BLOCK: block, "pool": pool, **(labels or {})}},
        "spec": spec,
        "status": {
            "capacity": capacity,
            "allocatable": capacity if allocatable is None else {**capacity, GPU: str(allocatable)},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def container(gpus=1, name="main", limits=None, **fields):
    limits = {**({GPU: str(gpus)} if gpus else {}), **(limits or {})}
    return {"name": name, "image": "busybox", "resources": {"limits": limits}, **fields}


def template(gpus=1, *, limits=None, required=None, preferred=None, annotations=None, labels=None, **spec):
    topology = {TAS + "required-topology": required, TAS + "preferred-topology": preferred}
    annotations = {**{key: value for key, value in topology.items() if value}, **(annotations or {})}
    metadata = {key: dict(value) for key, value in (("annotations", annotations), ("labels", labels)) if value}
    return {"metadata": metadata, "spec": {"containers": [container(gpus, limits=limits)], **spec}}


def _metadata(name, namespace, queue):
    naming = {"generateName": name} if name.endswith("-") else {"name": name}
    return {**naming, "namespace": namespace, **({"labels": {QUEUE: queue}} if queue else {})}


def pod(name="p", gpus=1, *, namespace="default", queue=None, owner=None, phase=None, **details):
    """A name that ends in - is a generateName."""
    body, own = template(gpus, **details), _metadata(name, namespace, queue)
    metadata = {**body["metadata"], **own}
    if queue:
        metadata["labels"] = {**body["metadata"].get("labels", {}), **own["labels"]}
    if owner:
        metadata["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "controller": True, **owner}]
    status = {"status": {"phase": phase}} if phase else {}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": body["spec"], **status}


def job(name="j", pods=1, gpus=1, *, namespace="default", queue=None, indexed=True, spec=None, **details):
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(name, namespace, queue),
        "spec": {
            "parallelism": pods,
            "completions": pods,
            "completionMode": "Indexed" if indexed else "NonIndexed",
            "template": template(gpus, restartPolicy="Never", **details),
            **(spec or {}),
        },
    }


def deployment(name="d", replicas=1, gpus=1, *, queue=None, **details):
    labels = {"app": name}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(name, "default", queue),
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": template(gpus, labels=labels, **details),
        },
    }


def kueue(kind, name, namespace=None, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def topology(levels=(BLOCK, RACK, HOST)):
    return kueue("Topology", "dc", levels=[{"nodeLabel": level} for level in levels])


def flavor(name="gpu", **spec):
    """Selects the nodes whose `pool` is its name."""
    return kueue("ResourceFlavor", name, **{"nodeLabels": {"pool": name}, "topologyName": "dc", **spec})


def resource_group(flavors):
    """From {flavor: quota}, where a quota is a GPU count or {resource: amount or limits}."""
    flavors = {name: quota if isinstance(quota, dict) else {GPU: quota} for name, quota in flavors.items()}
    return {
        "coveredResources": list(next(iter(flavors.values()))),
        "flavors": [
            {
                "name": name,
                "resources": [
                    {"name": resource, **(amount if isinstance(amount, dict) else {"nominalQuota": amount})}
                    for resource, amount in quota.items()
                ],
            }
            for name, quota in flavors.items()
        ],
    }


def queue(name="team", quota=8, *, flavors=None, namespace="default", **spec):
    """A ClusterQueue and its LocalQueue."""
    spec = {"namespaceSelector": {}, "resourceGroups": [resource_group(flavors or {"gpu": quota})], **spec}
    return [kueue("ClusterQueue", name, **spec), kueue("LocalQueue", name, namespace, clusterQueue=name)]


def settings(**spec):
    return {"apiVersion": "gpuwarden.io/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "a"}, "spec": spec}


def policy(quota=8, *, queues=None, **own):
    """Policy documents: one flavor and, unless `queues` is given, one queue. Keywords go to the AdmissionPolicy."""
    return [topology(), flavor(tolerations=[GPU_TOLERATION]), *(queues or queue(quota=quota)), settings(**own)]


def compiled(documents):
    return compile_policy({"policy.yaml": yaml.safe_dump_all(documents).encode()})


def workload_of(manifest, namespace="default"):
    return BUILT_IN.adapter_for(manifest).read(manifest, namespace, NodeIndex(PLUGINS).plugins)


def state_of(documents, objects):
    state = ClusterState(compiled(documents), PLUGINS, Clock().wall)
    fill(state, [Document("cluster", each) for each in objects])
    return state


def check_all(documents, objects, manifests):
    preview = Preview(state_of(documents, objects))
    return [preview.check(each) for each in manifests]


def check(documents, objects, manifest):
    return check_all(documents, objects, [manifest])[0]
