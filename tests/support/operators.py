"""Definitions for other projects' kinds, and the part of their operators that makes pods."""

import copy

from tests.support.kinds import NUMA, ROLES_KEYS
from webhook.kube.api import MERGE_PATCH
from webhook.plugins.registry import watched_kind
from webhook.sandbox.custom_resources import define, undefine
from webhook.sandbox.processes import wait_until

VOLCANO_CONTROLLER = "system:serviceaccount:volcano-system:volcano-controllers"
TRAINING_OPERATOR = "system:serviceaccount:kubeflow:training-operator"
MPI_OPERATOR = "system:serviceaccount:mpi-operator:mpi-operator"
JOBSET_CONTROLLER = "system:serviceaccount:jobset-system:jobset-controller-manager"


def install(lab, *examples):
    """Defines the kinds of these objects until the test ends."""
    for example in examples:
        watched = watched_kind(example)
        lab.cleanup.callback(undefine, lab.api, watched)
        define(lab.api, watched)


def path_of(obj):
    watched = watched_kind(obj)
    return watched.path("default" if watched.namespaced else "", obj["metadata"]["name"])


def stored(lab, manifest):
    return lab.api.get(path_of(manifest))


def change(lab, manifest, **fields):
    return lab.api.request("PATCH", path_of(manifest), fields, content_type=MERGE_PATCH)


def wait_resumed(lab, manifest):
    wait_until(lambda: not stored(lab, manifest)["spec"].get("runPolicy", {}).get("suspend"), "it to be resumed")


def make_pods(lab, manifest, *only):
    """Creates the stored job's pods as its operator's service account would; `only` picks them by name."""
    job = stored(lab, manifest)
    if job["kind"] == "Job":
        user, children = VOLCANO_CONTROLLER, _volcano_pods(job)
    else:
        user, children = MPI_OPERATOR if job["kind"] == "MPIJob" else TRAINING_OPERATOR, _kubeflow_children(job)
    items = [each for each in children if not only or each["metadata"]["name"] in only]
    lab.create({"apiVersion": "v1", "kind": "List", "items": items}, f"--as={user}", "--as-group=system:masters")


def jobs_of(jobset):
    """The Jobs of a stored JobSet, as its controller would have them now."""
    for each in jobset["spec"]["replicatedJobs"]:
        for index in range(each["replicas"]):
            job = {"apiVersion": "batch/v1", "kind": "Job", **copy.deepcopy(each["template"])}
            job["metadata"] = {**job.get("metadata", {}), **_owned(jobset, f"{each['name']}-{index}")}
            job["spec"]["suspend"] = bool(jobset["spec"].get("suspend"))
            own = {"job-index": index, "replicatedjob-replicas": each["replicas"], "replicatedjob-name": each["name"]}
            for part in (job, job["spec"]["template"]):
                labels = part.setdefault("metadata", {}).setdefault("labels", {})
                labels |= {f"jobset.sigs.k8s.io/{key}": str(value) for key, value in own.items()}
            yield job


def as_jobset_controller(lab, *arguments, manifest=None):
    lab.ok(*arguments, f"--as={JOBSET_CONTROLLER}", "--as-group=system:masters", manifest=manifest)


def _owned(job, name):
    owner = {key: job[key] for key in ("apiVersion", "kind")} | {key: job["metadata"][key] for key in ("name", "uid")}
    return {"name": f"{owner['name']}-{name}", "ownerReferences": [{**owner, "controller": True}]}


def _pod(job, template, name):
    pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(template)}
    pod["metadata"] = {"labels": {}, "annotations": {}, **pod.get("metadata", {}), **_owned(job, name)}
    return pod


def _volcano_pods(job):
    for task in job["spec"]["tasks"]:
        for index in range(task["replicas"]):
            pod = _pod(job, task["template"], f"{task['name']}-{index}")
            pod["spec"].setdefault("schedulerName", job["spec"].get("schedulerName", "volcano"))
            pod["metadata"]["annotations"] |= {
                "volcano.sh/task-index": str(index),
                "volcano.sh/queue-name": job["spec"].get("queue", "default"),
                **({NUMA: task["topologyPolicy"]} if "topologyPolicy" in task else {}),
            }
            yield pod


def _kubeflow_children(job):
    for role, spec in job["spec"][ROLES_KEYS[job["kind"]]].items():
        if role == "Launcher":
            template = {**spec["template"], "spec": {**spec["template"]["spec"], "restartPolicy": "Never"}}
            metadata = _owned(job, "launcher")
            yield {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}}
            continue
        for index in range(spec.get("replicas", 1)):
            pod = _pod(job, spec["template"], f"{role.lower()}-{index}")
            pod["metadata"]["labels"]["training.kubeflow.org/replica-index"] = str(index)
            yield pod
