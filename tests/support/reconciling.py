"""Trainer, JobSet, KubeRay, LeaderWorkerSet and a Kubeflow-like operator, played under their service accounts.

Each does what bears on admission, as its source has it. Kubernetes' real controllers and garbage collector do the rest.
"""

import copy
import json

from tests.support import gangs
from tests.support.kinds import ROLES_KEYS, jobset, kubeflow
from tests.support.operators import JOBSET_CONTROLLER, TRAINING_OPERATOR, jobs_of
from webhook.model import keys
from webhook.model.watched import WatchedKind
from webhook.mutation.patches import merged
from webhook.sandbox.custom_resources import define, undefine
from webhook.sandbox.processes import wait_until

TRAINER = "system:serviceaccount:kubeflow-system:kubeflow-trainer-controller-manager"
KUBERAY = "system:serviceaccount:ray-system:kuberay-operator"
LWS = "system:serviceaccount:lws-system:lws-controller-manager"
_ROLES = {**ROLES_KEYS, "AscendJob": "replicaSpecs", "ResearchJob": "replicaSpecs"}
_EXAMPLES = (
    *(gangs.runtime(), gangs.train_job(), jobset(), gangs.ray_job(), gangs.ray_service(), gangs.ray_cluster()),
    *(gangs.leader_worker_set(), gangs.ascend_job(), gangs.research_job(), kubeflow("JAXJob"), kubeflow("PyTorchJob")),
    *(gangs.pod_group("", 0), gangs.pod_group("", 0, gangs.VOLCANO)),
)


def kind_of(obj):
    kind = obj["kind"]
    return WatchedKind(obj["apiVersion"], kind, f"{kind.lower()}s", None, namespaced=not kind.startswith("Cluster"))


def path_to(obj, name=None):
    kind = kind_of(obj)
    return kind.path("default" * kind.namespaced, obj["metadata"]["name"] if name is None else name)


class Operators:
    """They run only inside `until`."""

    def __init__(self, lab):
        self.lab = lab
        self._parts = {
            "TrainJob": self._train_job,
            "JobSet": self._jobset,
            "RayJob": self._ray_owner,
            "RayService": self._ray_owner,
            "RayCluster": self._ray_cluster,
            "LeaderWorkerSet": self._leader_worker_set,
            **dict.fromkeys(("AscendJob", "ResearchJob", "JAXJob", "PyTorchJob"), self._kubeflow),
        }

    def install(self):
        for each in map(kind_of, _EXAMPLES):
            self.lab.cleanup.callback(undefine, self.lab.api, each)
            define(self.lab.api, each, ".spec.pytorchReplicaSpecs.Worker.replicas" * (each.kind == "PyTorchJob"))

    def sweep(self):
        for each in _EXAMPLES:
            self.lab.api.request("DELETE", path_to(each, ""))
        self.lab.sweep()

    def until(self, condition, what):
        return wait_until(lambda: self.reconcile() or condition(), what)

    def reconcile(self):
        for example in (each for each in _EXAMPLES if each["kind"] in self._parts):
            for each in self.lab.api.get(path_to(example, ""))["items"]:
                self._parts[example["kind"]](each)

    def _as(self, user, *arguments, manifest=None):
        """A write that fails is tried again in the next round."""
        self.lab.kubectl(*arguments, f"--as={user}", "--as-group=system:masters", manifest=manifest)

    def _keep(self, user, owner, like, wanted, key=lambda each: each["metadata"]["name"]):
        """Creates those of `wanted` that the owner lacks, and deletes its others. Returns those that it has."""
        uid, wanted = owner["metadata"]["uid"], {key(each): each for each in wanted}
        items = self.lab.api.get(path_to(like, ""))["items"]
        own = {key(e): e for e in items if any(o["uid"] == uid for o in e["metadata"].get("ownerReferences", ()))}
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
        owned = {"ownerReferences": [{**reference, "uid": uid, "controller": True}]}
        if lacking := [each | {"metadata": each["metadata"] | owned} for at, each in wanted.items() if at not in own]:
            self._as(user, "create", "-f", "-", manifest={"apiVersion": "v1", "kind": "List", "items": lacking})
        for each in (each for at, each in own.items() if at not in wanted):
            if "deletionTimestamp" not in each["metadata"]:
                self._as(user, "delete", like["kind"], each["metadata"]["name"], "--wait=false")
        return list(own.values())

    def _set(self, user, kind, obj, field, value):
        if (obj["spec"].get(field) or type(value)()) != value:
            patch = json.dumps({"spec": {field: value}})
            self._as(user, "patch", kind, obj["metadata"]["name"], "--type=merge", "-p", patch)

    def _train_job(self, job):
        spec, suspend = job["spec"], bool(job["spec"].get("suspend"))
        runtime = self.lab.api.get(path_to(gangs.runtime(spec["runtimeRef"]["name"])))
        (node,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
        node["template"]["spec"] |= dict.fromkeys(("parallelism", "completions"), spec["trainer"]["numNodes"])
        node["template"]["spec"]["completionMode"] = "Indexed"
        node["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] = spec["trainer"]["resourcesPerNode"]
        wanted = jobset(job["metadata"]["name"], node, suspend=suspend)
        for each in self._keep(TRAINER, job, wanted, [wanted]):
            self._set(TRAINER, "jobset", each, "suspend", suspend)

    def _jobset(self, jobset):
        wanted = list(jobs_of(jobset))
        for each in self._keep(JOBSET_CONTROLLER, jobset, wanted[0], wanted):
            self._set(JOBSET_CONTROLLER, "job", each, "suspend", bool(jobset["spec"].get("suspend")))

    def _ray_owner(self, owner):
        metadata = {key: owner["metadata"].get(key, {}) for key in ("labels", "annotations")}
        cluster = gangs.ray_cluster() | {
            "metadata": {**metadata, "generateName": f"{owner['metadata']['name']}-"},
            "spec": owner["spec"].get("rayClusterSpec") or owner["spec"]["rayClusterConfig"],
        }
        self._keep(KUBERAY, owner, cluster, [] if owner["spec"].get("suspend") else [cluster], lambda _: 0)

    def _ray_cluster(self, cluster):
        def pod(template, group, *rank):
            keys = ("ray.io/group", "ray.io/worker-group-replica-index", "ray.io/replica-host-index")
            labels = dict(zip(keys, (group, *map(str, rank)), strict=False))
            return _pod(template, generateName=f"{cluster['metadata']['name']}-{group}-", labels=labels)

        def place(pod):
            return tuple(value for key, value in sorted(pod["metadata"]["labels"].items()) if key.startswith("ray.io/"))

        spec = cluster["spec"]
        pods = [pod(spec["headGroupSpec"]["template"], "headgroup")] + [
            pod(each["template"], each["groupName"], replica, host)
            for each in spec["workerGroupSpecs"]
            for replica in range(each["replicas"])
            for host in range(each["numOfHosts"])
        ]
        self._keep(KUBERAY, cluster, pods[0], [] if spec.get("suspend") else pods, place)

    def _kubeflow(self, job):
        pods = [
            _pod(
                spec["template"],
                name=f"{job['metadata']['name']}-{role.lower()}-{index}",
                labels={"training.kubeflow.org/replica-index": str(index)},
            )
            for role, spec in job["spec"][_ROLES[job["kind"]]].items()
            for index in range(spec["replicas"])
        ]
        self._keep(TRAINING_OPERATOR, job, pods[0], [] if job["spec"].get("runPolicy", {}).get("suspend") else pods)

    def _leader_worker_set(self, lws):
        name, group = lws["metadata"]["name"], lws["spec"]["leaderWorkerTemplate"]

        def stateful_set(own, template, replicas, start):
            labels = {keys.LWS_NAME: name, "set": own}
            marks = {"labels": labels, "annotations": {keys.LWS_SIZE: str(group["size"])}}
            spec = {"selector": {"matchLabels": labels}, "template": merged(template, {"metadata": marks})}
            spec |= {"replicas": replicas, "ordinals": {"start": start}, "podManagementPolicy": "Parallel"}
            return gangs.stateful_set(own) | {"spec": spec}

        leaders = stateful_set(name, group.get("leaderTemplate", group["workerTemplate"]), lws["spec"]["replicas"], 0)
        for each in self._keep(LWS, lws, leaders, [leaders]):
            self._set(LWS, "statefulset", each, "replicas", lws["spec"]["replicas"])
        for leader in (each for each in self.lab.pods(f"{name}-") if each["metadata"]["labels"].get("set") == name):
            is_due = lws["spec"]["startupPolicy"] == "LeaderCreated" or leader["status"]["phase"] == "Running"
            if is_due and "deletionTimestamp" not in leader["metadata"]:
                workers = stateful_set(leader["metadata"]["name"], group["workerTemplate"], group["size"] - 1, 1)
                self._keep(LWS, {**leader, "apiVersion": "v1", "kind": "Pod"}, workers, [workers])


def _pod(template, **metadata):
    return merged(copy.deepcopy(template), {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
