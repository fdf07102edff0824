"""The scheduler on a cluster in memory, with a clock that the test moves. Its actions take effect at once."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

from tests.support.builders import compiled, state_of
from webhook.admission.assumptions import Assumptions
from webhook.admission.submitters import is_system_controller
from webhook.explain.decisions import describe
from webhook.model.raw import Raw
from webhook.model.stamp import stamp_of
from webhook.model.workload import GANG_RESOURCE
from webhook.mutation.admit import Candidate, admit_create
from webhook.mutation.gangs import source_of
from webhook.mutation.members import admit_member, member_in
from webhook.mutation.patches import merged, set_at
from webhook.scheduler.actions import Amend, Create, Cycle, Delete, Evict, Nominate, Notify, Update
from webhook.scheduler.cycle import Scheduler
from webhook.scheduler.eviction import back_in_queue, note_for_replacement
from webhook.state.clock import Clock
from webhook.state.leadership import Offline
from webhook.state.members import gang_of
from webhook.state.shared import SharedState
from webhook.workloads.adapter import Stop

JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
INDEX = "batch.kubernetes.io/job-completion-index"
# The wall clock, less `Leader.now`.
EPOCH = 1_780_000_000


class Leader:
    def __init__(self, policy, objects):
        self.state = state_of(policy, objects)
        self.now, self.events, self.objects, self.deleted, self.faults = 1000.0, [], {}, [], []
        self.evictions = []
        # `objects` keeps these too, as they last were.
        self.gone = set()
        self._numbers = itertools.count(1)
        self.clock = Clock(lambda: round((EPOCH + self.now) * 10**6) * 1000, lambda: self.now, self._new_id)
        self.state.wall = self.clock.wall
        self.scheduler = Scheduler(self.clock.new_id)
        shared = SharedState(self.state)
        self.assumptions = Assumptions(shared, Offline(shared), self.clock)
        # Writes that are assumed, and that the cache does not show yet.
        self._unstored = []

    def put(self, obj, *, gone=False):
        watched, raw = self.state.watched_kind(obj), Raw(obj)
        self.objects[obj["metadata"]["name"]] = obj
        (self.gone.add if gone else self.gone.discard)(obj["metadata"]["name"])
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
        number, adapter = next(self._numbers), self.state.kinds.adapter_for(manifest)
        workload = self.state.read(adapter, manifest, manifest["metadata"]["namespace"])
        candidate = Candidate(adapter, manifest, replace(workload, submitter=user))
        mutation = self._as_member(candidate, user) or admit_create(
            candidate, self.state, f"decision-{number}", user, self.clock.now().wall + number
        )
        self.decision = mutation.decision
        self.said = describe(workload, mutation.decision) if mutation.decision.verdict != "skip" else ""
        if mutation.decision.verdict != "deny":
            self.put(set_at(mutation.obj, ("metadata", "uid"), f"uid-{number}"))
        return mutation.decision.verdict

    def make_pod(self, job_name, rank, name=None, *, bind=True):
        """As the Job controller and the scheduler would. Returns its planned node, or None if it is gated."""
        job, name = self.objects[job_name], name or f"{job_name}-{rank}"
        owner = {"kind": "Job", "name": job_name, "uid": job["metadata"]["uid"], "controller": True}
        annotations = {} if rank is None else {INDEX: str(rank)}
        metadata = {"name": name, "namespace": "default", "ownerReferences": [owner], "annotations": annotations}
        template = self.state.kinds.adapter_for(job).templates(Raw(job))[0].raw.data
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

    def cycle(self):
        list(self.scheduler.steps(self.state, self.clock.now(), cycle := Cycle()))
        return cycle

    def settle(self, seconds=5):
        """Whole cycles, for so long."""
        for _ in range(seconds):
            while True:
                self.execute(cycle := self.cycle())
                if not self.store() and cycle.again_at > self.now:
                    break
            self.now += 1
        assert self.faults == []

    def release(self):
        """Starts all that can start; the names of those that it wrote to, in order."""
        self._run(self.scheduler.start_work)
        return self.store()

    def wait(self, seconds):
        """Lets timeouts and Events run, and starts nothing; the names of those that it wrote to."""
        names = []
        for _ in range(seconds):
            self._run(lambda *arguments: list(self.scheduler.watching(*arguments)))
            names += self.store()
            self.now += 1
        return names

    def step(self, part):
        """One cycle of a part of the scheduler. Returns whether the next is due at once."""
        part(self.state, self.clock.now(), cycle := Cycle())
        self.execute(cycle)
        return cycle.again_at <= self.now

    def execute(self, cycle):
        self.faults += cycle.faults
        for action in cycle.actions:
            if isinstance(action, Notify):
                self._notify(action)
                continue
            update = action if isinstance(action, Update) else None
            if isinstance(action, Evict) and action.stop != Stop.DELETE:
                update = back_in_queue(action, self.objects[action.identity.name], self.state, self.clock.now())
            elif isinstance(action, Amend):
                self.edit(action.identity.name, **action.fields)
            elif isinstance(action, Delete) and action.identity.resource == GANG_RESOURCE:
                self.remove(action.identity.name)
            elif not update:
                self.deleted.append(action.identity.name)
                if isinstance(action, Evict):
                    note_for_replacement(action, self.state, self.clock.now())
            if update and update.mutation.stamp:
                self.assumptions.assume(update.mutation, self.state, [])
            if isinstance(action, Evict) and (update or action.stop == Stop.DELETE):
                self.evictions.append(action)
            self._unstored.append((action.identity, update))

    def store(self, error=""):
        """Ends the writes that have begun, and shows them to the cache unless they fail."""
        unstored, self._unstored = self._unstored, []
        for identity, _ in unstored:
            self.scheduler.writes.end(identity, self.state, self.clock.now(), error, refused=True)
        updates = [update for _, update in unstored if update and not error]
        for update in updates:
            uid = {"metadata": {"uid": f"uid-{next(self._numbers)}"}} if isinstance(update, Create) else {}
            self.put(merged(update.mutation.obj, uid))
            if update.event:
                self._notify(update.event)
        return [update.identity.name for update in updates if not isinstance(update, Nominate)]

    def _as_member(self, candidate, user):
        if not (member := member_in(candidate, self.state.kinds, by_kubernetes=is_system_controller(user))):
            return None
        source = source_of(gang_of(candidate.workload.namespace, member), member, self.state)
        return admit_member(candidate, member, source, self.state)

    def _run(self, part):
        while self.step(part):
            pass

    def _notify(self, event):
        name, reason = event.identity.name, event.reason
        self.events.append(SimpleNamespace(name=name, reason=reason, message=event.message, warning=event.warning))

    def _new_id(self):
        return f"decision-{next(self._numbers)}"
