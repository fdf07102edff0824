"""The Lease holder's chores on a cluster in memory, with a clock that the test moves."""

import itertools
from types import SimpleNamespace

from tests.support.builders import compiled, state_of
from webhook.admission.assumptions import Assumptions
from webhook.admission.creates import admit_create
from webhook.controller.pending_events import PendingEvents
from webhook.controller.repair import Repairer
from webhook.controller.scheduler import Scheduler
from webhook.controller.ungating import Ungater
from webhook.controller.writer import Writer
from webhook.model.raw import Raw
from webhook.model.stamp import stamp_of
from webhook.mutation.admit import Candidate, read_workload
from webhook.mutation.patches import merged, set_at
from webhook.plugins.registry import watched_kind
from webhook.state.leadership import Offline
from webhook.state.shared import SharedState
from webhook.workloads.kinds import adapter_for

JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
INDEX = "batch.kubernetes.io/job-completion-index"


class _NotedWriter(Writer):
    """Takes its holds as usual, and notes each write in place of sending it."""

    def __init__(self, assumptions):
        super().__init__(None, assumptions)
        self.written, self.deleted = [], []
        self._pool = SimpleNamespace(submit=lambda run, identity, write, _: self.endings.append((identity, write)))
        self.endings = []

    def apply(self, mutation, source, state, then=None):
        super().apply(mutation, source, state, then)
        self.written.append((mutation.obj, then))

    def delete(self, identity, uid, **options):
        super().delete(identity, uid, **options)
        self.deleted.append(identity.name)


class Leader:
    def __init__(self, policy, objects):
        self.state = state_of(policy, objects)
        self.now, self.events, self.objects = 1000.0, [], {}
        self._numbers = itertools.count(1)
        shared = SharedState(self.state)
        leadership = Offline(shared)
        leadership.fetch = lambda identity: self.objects.get(identity.name)
        assumptions = Assumptions(shared, leadership, lambda record: None, lambda: self.now)
        self.writer = _NotedWriter(assumptions)
        self.scheduler, self.ungater = (
            Scheduler(assumptions, self.writer, self),
            Ungater(assumptions, self.writer, self),
        )
        self.repairer = Repairer(assumptions, self.writer, self.ungater, self)
        self.pending_events = PendingEvents(assumptions, self.writer, self)

    def emit(self, identity, uid, reason, message, *, warning=False):
        self.events.append(SimpleNamespace(name=identity.name, reason=reason, message=message, warning=warning))

    def put(self, obj, *, gone=False):
        watched, raw = watched_kind(obj), Raw(obj)
        self.objects[obj["metadata"]["name"]] = obj
        self.state.put(watched.resource, watched.key(raw), None if gone else watched.read(raw))

    def edit(self, name, **overlay):
        self.put(merged(self.objects[name], overlay))

    def remove(self, *names):
        for name in names:
            self.put(self.objects[name], gone=True)

    def set_policy(self, documents):
        self.state.set_policy(compiled(documents))

    def stamp(self, name):
        return stamp_of(self.objects[name])

    def submit(self, manifest, user="researcher"):
        """Stores it as admission would, and returns the verdict."""
        number, adapter = next(self._numbers), adapter_for(manifest)
        workload = read_workload(adapter, manifest, manifest["metadata"]["namespace"], self.state)
        mutation = admit_create(Candidate(adapter, manifest, workload), self.state, f"claim-{number}", user, number)
        if mutation.decision.verdict != "deny":
            self.put(set_at(mutation.obj, ("metadata", "uid"), f"uid-{number}"))
        return mutation.decision.verdict

    def make_pod(self, job_name, rank, name=None, *, bind=True):
        """As the Job controller and the scheduler would. Returns its planned node, or None if it is gated."""
        job, name = self.objects[job_name], name or f"{job_name}-{rank}"
        owner = {"kind": "Job", "name": job_name, "uid": job["metadata"]["uid"], "controller": True}
        annotations = {} if rank is None else {INDEX: str(rank)}
        metadata = {"name": name, "namespace": "default", "ownerReferences": [owner], "annotations": annotations}
        template = adapter_for(job).templates(Raw(job))[0].raw.data
        pod = merged(template, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        self.submit(pod, JOB_CONTROLLER)
        node = self.planned_node(name)
        if node and bind:
            self.edit(name, spec={"nodeName": node})
        return node

    def planned_node(self, name):
        return next((node for each in self.stamp(name).assignments for node in each.nodes), None)

    def terminate(self, name):
        self.edit(name, metadata={"deletionTimestamp": "2025-01-01T00:00:00Z"})

    def release(self):
        """One pass; the names of those that it wrote to, in order."""
        self.ungater.run_pass()
        self.scheduler.run_pass()
        return self._store()

    def wait(self, seconds):
        """Lets the timed chores run; the names of those that they wrote to."""
        names = []
        for _ in range(seconds):
            self.repairer.tick()
            self.pending_events.tick()
            names += self._store()
            self.now += 1
        return names

    def _store(self):
        written, self.writer.written = self.writer.written, []
        while self.writer.endings:
            self.writer._run(*self.writer.endings.pop(), lambda: None)
        for obj, then in written:
            self.put(obj)
            if then:
                then()
        return [obj["metadata"]["name"] for obj, _ in written]
