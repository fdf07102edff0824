"""A Leader with a Job controller, a ReplicaSet controller and kubelets, all in memory."""

from datetime import UTC, datetime

from tests.support.builders import GPU, QUEUE, job, kueue, pod, state_of
from tests.support.leader import EPOCH, Leader
from webhook.admission.assumptions import Assumptions
from webhook.model import keys
from webhook.mutation.patches import merged
from webhook.scheduler.cycle import Scheduler
from webhook.state.leadership import Offline
from webhook.state.shared import SharedState

PRIORITIES = {"low": -10, "high": 10, "urgent": 20}
CLASSES = [
    {key: value for key, value in kueue("WorkloadPriorityClass", name).items() if key != "spec"} | {"value": value}
    for name, value in PRIORITIES.items()
]
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def gang(name, gpus, queue, *, pods=1, priority=None, limit=None, marks=None, **details):
    """`marks` are the Job's own annotations."""
    manifest = job(name, pods, gpus, queue=queue, **details)
    labels = {keys.PRIORITY_CLASS: priority, keys.TIME_LIMIT: limit and str(limit)}
    manifest["metadata"]["labels"] |= {key: value for key, value in labels.items() if value}
    return merged(manifest, {"metadata": {"annotations": marks}}) if marks else manifest


class World(Leader):
    def __init__(self, documents, objects, grace=5):
        super().__init__(documents, objects)
        self._documents, self._fixed, self.grace = documents, objects, grace
        # By name: how long each Job runs, when it began to, and when each terminating pod goes.
        self.durations, self.began, self._goes_at = {}, {}, {}
        # Jobs whose pods never become ready, and pods that never go.
        self.unready, self.stuck = set(), set()
        self.starts, self.finished, self._services = [], [], {}

    def start(self, manifest, seconds=None, user="researcher"):
        """Returns the verdict."""
        self.durations[manifest["metadata"]["name"]] = seconds
        verdict = self.submit(manifest, user)
        self._reconcile()
        self.now += 0.001
        return verdict

    def serve(self, name, replicas, gpus, queue, priority=None):
        """A Deployment with one ReplicaSet."""
        labels = {"app": name, **({keys.PRIORITY_CLASS: priority} if priority else {})}
        self._services[name] = (replicas, pod("", gpus, queue=queue, labels=labels))
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": name, "controller": True}
        for kind, own, owners in (("Deployment", name, []), ("ReplicaSet", f"{name}-rs", [owner])):
            metadata = {"name": own, "namespace": "default", "uid": own, "ownerReferences": owners}
            self.put({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"replicas": replicas}})
        self._reconcile()

    def pause(self, name):
        """Its ReplicaSet makes no pods, until the function that this returns is called."""
        service = self._services.pop(name)
        return lambda: self._services.update({name: service})

    def run(self, seconds, step=1):
        for _ in range(round(seconds / step)):
            self.now += step
            self._reconcile()
            while self.step(self._cycle) | bool(self._unstored):
                self.store()
                self._reconcile()
        assert self.faults == []

    def crash(self):
        """A new leader takes over. It has the stored objects, and nothing else."""
        self.state = state_of(self._documents, [*self._fixed, *self.live()])
        self.state.wall, shared = self.clock.wall, SharedState(self.state)
        self.scheduler, self._unstored = Scheduler(self.clock.new_id), []
        self._assumptions = Assumptions(shared, Offline(shared), self.clock)

    def set_policy(self, documents):
        self._documents = documents
        super().set_policy(documents)

    def live(self, kind=None):
        return [each for name, each in self.objects.items() if name not in self.gone and kind in (None, each["kind"])]

    def pods_of(self, name):
        return [each for each in self.live("Pod") if _owner(each) in (name, f"{name}-rs")]

    def running(self):
        """The Jobs that are admitted, and the Deployments that have a pod on a node."""
        serving = (name for name in self.objects if any(map(_serves, self.pods_of(name))))
        return {*self.began, *(name for name in serving if self.objects[name]["kind"] == "Deployment")}

    def evicted(self):
        return [each.identity.name for each in self.evictions]

    def kept(self):
        return {each.identity.name: each.nomination.kind for each in self.state.nominees}

    def told(self, name, reason):
        return [each.message for each in self.events if (each.name, each.reason) == (name, reason)]

    def gpus_by(self, key):
        """The GPUs of the pods that are on nodes, by `key(pod)`."""
        found = {}
        for each in (each for each in self.live("Pod") if each["spec"].get("nodeName")):
            found[key(each)] = found.get(key(each), 0) + int(each["spec"]["containers"][0]["resources"]["limits"][GPU])
        return found

    def terminate(self, name):
        if name not in self._goes_at:
            self._goes_at[name] = self.now + self.grace
            when = datetime.fromtimestamp(EPOCH + self._goes_at[name], UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            self.edit(name, metadata={"deletionTimestamp": when})

    def _cycle(self, state, now, cycle):
        list(self.scheduler.steps(state, now, cycle))

    def _reconcile(self):
        while self.deleted:
            self.terminate(self.deleted.pop())
        for name, at in list(self._goes_at.items()):
            if at <= self.now and _owner(self.objects[name]) not in self.stuck and name not in self.gone:
                self.remove(name)
        for each in self.live("Job"):
            self._reconcile_job(each["metadata"]["name"], each)
        for name, (replicas, template) in self._services.items():
            for _ in range(replicas - sum("deletionTimestamp" not in each["metadata"] for each in self.pods_of(name))):
                owner = {"kind": "ReplicaSet", "name": f"{name}-rs", "uid": f"{name}-rs", "controller": True}
                metadata = {**template["metadata"], "name": f"{name}-{self._new_id()}", "ownerReferences": [owner]}
                self.submit({**template, "metadata": metadata})
        for each in self.live("Pod"):
            name = each["metadata"]["name"]
            if not each["spec"].get("nodeName") and (node := self.planned_node(name)):
                self.edit(name, spec={"nodeName": node}, status={} if _owner(each) in self.unready else READY)

    def _reconcile_job(self, name, obj):
        pods = [each["metadata"]["name"] for each in self.pods_of(name)]
        if obj["spec"].get("suspend"):
            self.began.pop(name, None)
            for each in pods:
                self.terminate(each)
        elif name not in self.began:
            self.began[name] = self.now
            self.starts.append(name)
            for rank in range(obj["spec"]["parallelism"]):
                self.make_pod(name, rank, f"{name}-{rank}-{self._new_id()}", bind=False)
        elif self.durations.get(name) is not None and self.now - self.began[name] >= self.durations[name]:
            self.remove(*pods, name)
            del self.began[name]
            self.finished.append(name)


def queue_of(world, each):
    return each["metadata"].get("labels", {}).get(QUEUE) or world.objects[_owner(each)]["metadata"]["labels"][QUEUE]


def _owner(each):
    return next((one["name"] for one in each["metadata"].get("ownerReferences", ())), None)


def _serves(each):
    return each["spec"].get("nodeName") and "deletionTimestamp" not in each["metadata"]
