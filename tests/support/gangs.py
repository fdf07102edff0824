"""Builders for Ray, Trainer, LeaderWorkerSet, StatefulSets, pod groups, and a kind that the policy describes."""

from pathlib import Path

import yaml

from tests.support.builders import QUEUE, deployment, pod, template
from tests.support.kinds import replicated
from webhook.model import keys

_EXAMPLE = Path(__file__).parents[2] / "examples/ascend/policy/atlas.yaml"
(ASCEND_JOB,) = next(yaml.safe_load_all(_EXAMPLE.read_text()))["spec"]["kinds"]
# The same, with an operator that can suspend it.
RESEARCH_JOB = ASCEND_JOB | {
    "apiVersion": "example.com/v1",
    "kind": "ResearchJob",
    "plural": "researchjobs",
    "suspend": "spec.runPolicy.suspend",
}
COSCHEDULING, VOLCANO = "scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1"


def _object(api_version, kind, name, queue, **spec):
    metadata = {"name": name, "namespace": "default", "labels": {QUEUE: queue} if queue else {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def _ray_spec(replicas, gpus, hosts=1, **details):
    group = {"groupName": "work", "replicas": replicas, "minReplicas": 0, "maxReplicas": 1000, "numOfHosts": hosts}
    return {
        "headGroupSpec": {"template": template(0)},
        "workerGroupSpecs": [{**group, "template": template(gpus, **details)}],
    }


def ray_cluster(name="ray", replicas=1, gpus=8, *, queue=None, **details):
    return _object("ray.io/v1", "RayCluster", name, queue, **_ray_spec(replicas, gpus, **details))


def ray_job(name="ray", replicas=1, gpus=8, *, queue=None, shutdown=True, **details):
    spec = {"entrypoint": "true", "submissionMode": "HTTPMode", "shutdownAfterJobFinishes": shutdown}
    return _object("ray.io/v1", "RayJob", name, queue, rayClusterSpec=_ray_spec(replicas, gpus, **details), **spec)


def ray_service(name="ray", replicas=1, gpus=8, *, queue=None, **details):
    cluster = _ray_spec(replicas, gpus, **details)
    cluster["headGroupSpec"]["template"]["spec"]["containers"][0]["ports"] = [{"name": "serve", "containerPort": 8000}]
    return _object("ray.io/v1", "RayService", name, queue, rayClusterConfig=cluster)


def runtime(name="torch", gpus=0, *, namespace=None, policy=None, jobs=None, **details):
    node = replicated(
        "node", gpus=gpus, job_labels={"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}, **details
    )
    node["template"]["spec"] = {"template": node["template"]["spec"]["template"]}
    node["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "node"
    return {
        "apiVersion": "trainer.kubeflow.org/v1alpha1",
        "kind": "TrainingRuntime" if namespace else "ClusterTrainingRuntime",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {"mlPolicy": policy or {"numNodes": 1}, "template": {"spec": {"replicatedJobs": jobs or [node]}}},
    }


def train_job(name="train", nodes=1, gpus=8, *, queue=None, runtime="torch", **spec):
    trainer = {
        "numNodes": nodes,
        **({"resourcesPerNode": template(gpus)["spec"]["containers"][0]["resources"]} if gpus else {}),
    }
    spec = {"runtimeRef": {"name": runtime}, "trainer": trainer, **spec}
    return _object("trainer.kubeflow.org/v1alpha1", "TrainJob", name, queue, **spec)


def leader_worker_set(
    name="lws", size=2, gpus=8, *, queue=None, groups=1, leader=None, startup="LeaderCreated", **details
):
    group = {
        "size": size,
        "workerTemplate": template(gpus, **details),
        **({"leaderTemplate": leader} if leader else {}),
    }
    spec = {"replicas": groups, "startupPolicy": startup, "leaderWorkerTemplate": group}
    return _object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, queue, **spec)


def stateful_set(name="sts", replicas=2, gpus=8, *, queue=None, order="OrderedReady", **details):
    spec = deployment(name, replicas, gpus, **details)["spec"]
    return _object("apps/v1", "StatefulSet", name, queue, podManagementPolicy=order, **spec)


def ascend_job(name="ascend", replicas=1, gpus=8, *, queue=None, **details):
    roles = {"Worker": {"replicas": replicas, "template": template(gpus, **details)}}
    return _object(ASCEND_JOB["apiVersion"], "AscendJob", name, queue, replicaSpecs=roles)


def research_job(*arguments, **details):
    return ascend_job(*arguments, **details) | {key: RESEARCH_JOB[key] for key in ("apiVersion", "kind")}


def pod_group(name, size, api_version=COSCHEDULING, queue=None):
    return _object(api_version, "PodGroup", name, queue, minMember=size)


def joining(group, size=0, api_version=None, annotations=None):
    """What puts a pod into a PodGroup of this API, or else into one of Kueue's groups."""
    labels, own = {
        None: ({keys.POD_GROUP: group}, {keys.POD_GROUP_SIZE: str(size)}),
        COSCHEDULING: ({keys.COSCHEDULING_GROUP: group}, {}),
        VOLCANO: ({}, {keys.VOLCANO_GROUP: group}),
    }[api_version]
    return {"labels": labels, "annotations": own | (annotations or {})}


def group_pods(group, size, gpus=8, *, api_version=None, annotations=None, **details):
    return [pod(f"{group}-{n}", gpus, **joining(group, size, api_version, annotations), **details) for n in range(size)]


def replicated_group(group, size, gpus=8, *, api_version=None, **details):
    """A Deployment whose pods are one group."""
    joins = joining(group, size, api_version)
    manifest = deployment(group, size, gpus, annotations=joins["annotations"], **details)
    manifest["spec"]["template"]["metadata"]["labels"] |= joins["labels"]
    return manifest
