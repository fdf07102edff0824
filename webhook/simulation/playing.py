"""A history, played from an idle cluster to its last job."""

import heapq
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from webhook.engine.flavors import merged
from webhook.explain.decisions import describe
from webhook.files.documents import Document
from webhook.model import keys
from webhook.model.decision import Decision, EvictionReason, Verdict
from webhook.model.instant import MICROSECONDS
from webhook.model.quantities import total
from webhook.model.raw import Json
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity, Workload
from webhook.mutation.admit import Candidate, Mutation, admit_create
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.policy.settings import Behaviour
from webhook.scheduler.actions import Evict
from webhook.scheduler.eviction import back_in_queue
from webhook.scheduler.pending import decide_pending
from webhook.simulation.jobs import History, Job, Outcome, Run, Schedule, Unfinished
from webhook.simulation.owed import OwedTime
from webhook.simulation.simulator import Simulator
from webhook.state.catalog import NAMESPACES
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill
from webhook.state.records import JobRecord, seniority_of
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import JOB
from webhook.workloads.pod_rules import neighbors_of

# In a stamp, the time 0 means that it is not known.
_ORIGIN = 10**9 * MICROSECONDS
_MAX_WARNINGS = 5


@dataclass(slots=True)
class _Submitted:
    job: Job
    workload: Workload
    obj: Json
    # The seconds of work that it keeps.
    done: int = 0
    # Of its latest run.
    started: int = 0
    number: int = 0


class _State(ClusterState):
    """Its jobs were read beforehand, so their objects hold nothing but a name and a stamp."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy, PLUGINS, lambda: _ORIGIN)
        self.submitted: dict[Identity, _Submitted] = {}

    def read(self, adapter: Adapter, obj: Json, namespace: str) -> Workload:
        return self.submitted[Identity(JOB.resource, namespace, obj["metadata"]["name"])].workload


def as_played(policy: Policy) -> Policy:
    """Enforced everywhere, and without what depends on real pods."""

    def played(behaviour: Behaviour) -> Behaviour:
        no_room = "Wait" if behaviour.no_room == "Admit" else behaviour.no_room
        return behaviour.model_copy(update={"no_room": no_room, "pods_ready_timeout_seconds": None})

    queues = {name: replace(each, behaviour=played(each.behaviour)) for name, each in policy.queues.items()}
    settings = policy.settings.model_copy(update={"mode": "Enforce", "namespaces": {}})
    return replace(policy, settings=settings, queues=queues)


def play(
    history: History,
    policy: Policy,
    cluster: Iterable[Document],
    checkpoint: int | None = None,
    advance: Callable[[int], None] = lambda count: None,
) -> Schedule:
    """`advance` hears of each job that is done with."""
    state = _State(as_played(policy))
    for name, labels in history.namespaces.items():
        state.put(NAMESPACES, ("", name), labels)
    fill(state, cluster)
    return _Player(state, checkpoint, advance).play(history.jobs)


class _Player(Simulator):
    def __init__(self, state: _State, checkpoint: int | None, advance: Callable[[int], None]) -> None:
        super().__init__(state, _ORIGIN)
        self._submitted, self._checkpoint, self._advance = state.submitted, checkpoint, advance
        nodes = state.nodes.all()
        amounts = (each for node in nodes if node.ready and not node.cordoned for each in node.allocatable.items())
        accelerators = sum(amount for name, amount in amounts if state.policy.is_accelerator(name))
        self._schedule, self._owed = Schedule(len(nodes), accelerators), OwedTime(state)
        self._starts = itertools.count()

    def play(self, jobs: list[Job]) -> Schedule:
        # A heap, and a sorted list is one. Each has its place in the history, and how often it was refused.
        coming = [(job.submit, number, 0) for number, job in enumerate(jobs)]
        while coming or not self.is_idle:
            moment = int(min(self.next_moment(), coming[0][0]) if coming else self.next_moment())
            self._owed.count(moment - self.now)
            self.advance_to(moment)
            if coming and coming[0][0] == moment:
                while coming and coming[0][0] == moment:
                    _, number, refusals = heapq.heappop(coming)
                    retries = jobs[number].retries[refusals:]
                    if not self._submit(jobs[number], tries_again=bool(retries)):
                        heapq.heappush(coming, (retries[0], number, refusals + 1))
                self.note_change()
                self.settle()
        for pending in list(self.state.pending):
            self._give_up(self._submitted[pending.identity], decide_pending(pending, self.state, self.instant))
        self._schedule.owed_seconds = self._owed.seconds
        return self._schedule

    def store(self, mutation: Mutation) -> None:
        identity, stamp = mutation.candidate.workload.identity, mutation.stamp
        assert stamp
        submitted, runs = self._submitted[identity], stamp.state == State.ADMITTED
        submitted.obj, workload = mutation.obj, submitted.workload
        record = JobRecord(
            identity,
            workload.uid,
            stamp,
            counts={each.name: each.count for each in workload.pod_sets},
            suspended=not runs,
            queue_name=workload.queue_name,
            seniority=seniority_of(stamp),
            evictability=submitted.job.shape.evictability,
            neighbors=neighbors_of(workload) if runs else {},
            source=None if runs else mutation.obj,
        )
        self.state.put(identity.resource, identity[1:], record)
        self._owed.note(submitted.job, waits=not runs)
        if runs:
            submitted.started, submitted.number = self.now, next(self._starts)
            left = submitted.job.duration - submitted.done
            allowed = stamp.limit_seconds - stamp.ran_seconds if stamp.limit_seconds else left
            self.end_in(identity, min(left, allowed), at_its_limit=allowed < left)

    def evict(self, action: Evict) -> None:
        submitted = self._submitted[action.identity]
        if action.reason == EvictionReason.TIME_LIMIT:
            self._end_run(submitted, Outcome.TIMED_OUT)
            self._remove(submitted)
            return
        ran = self.now - submitted.started
        kept = ran - ran % self._checkpoint if self._checkpoint else 0
        self._end_run(submitted, Outcome.PREEMPTED, lost=ran - kept)
        submitted.done += kept
        update = back_in_queue(action, submitted.obj, self.state, self.instant)
        assert update
        self.store(update.mutation)

    def finish(self, identity: Identity) -> None:
        self._end_run(self._submitted[identity], Outcome.FINISHED)
        self._remove(self._submitted[identity])

    def _submit(self, job: Job, *, tries_again: bool) -> bool:
        """Returns False if it is to be submitted again."""
        identity, uid = job.identity, self.new_id()
        workload = replace(job.shape.workload, name=job.name, uid=uid, submitter=job.user)
        # A Job that has started once gets no patches, and none is needed here.
        obj: Json = {"metadata": {"name": job.name}, "spec": {}, "status": {"startTime": "played"}}
        submitted = self._submitted[identity] = _Submitted(job, workload, obj)
        candidate = Candidate(JOB, obj, workload, templates_frozen=True)
        mutation = admit_create(candidate, self.state, self.new_id(), job.user, self.instant.wall)
        warnings = self._schedule.warnings
        warnings += [each for each in mutation.decision.warnings if each not in warnings][
            : _MAX_WARNINGS - len(warnings)
        ]
        if mutation.decision.verdict in (Verdict.ADMIT, Verdict.WAIT):
            self.store(mutation)
        elif tries_again:
            return False
        else:
            self._give_up(submitted, mutation.decision)
        return True

    def _end_run(self, submitted: _Submitted, outcome: Outcome, lost: int = 0) -> None:
        stamp = self.state.jobs[submitted.workload.identity].stamp
        assert stamp
        nodes = total(each.nodes for each in stamp.assignments)
        run = Run(
            submitted.job,
            submitted.number,
            stamp.queue,
            submitted.started,
            self.now,
            nodes,
            outcome,
            submitted.done,
            lost,
            self._racks(stamp),
        )
        self._schedule.runs.append(run)

    def _racks(self, stamp: Stamp) -> int:
        """The domains that it spans at the lowest level above the host; 0 without a Topology."""
        racks = set[tuple[str | None, ...]]()
        for each in stamp.assignments:
            path = [level for level in merged(self.state.policy, each.flavors).levels if level != keys.HOSTNAME]
            nodes = filter(None, map(self.state.nodes.node, each.nodes)) if path else ()
            racks.update(tuple(map(node.labels.get, path)) for node in nodes)
        return len(racks)

    def _give_up(self, submitted: _Submitted, decision: Decision) -> None:
        message = describe(submitted.workload, replace(decision, position=0))
        self._schedule.unfinished.append(Unfinished(submitted.job, decision.verdict, decision.reason, message))
        del self._submitted[submitted.workload.identity]
        self._advance(1)

    def _remove(self, submitted: _Submitted) -> None:
        identity = submitted.workload.identity
        self.state.put(identity.resource, identity[1:], None)
        del self._submitted[identity]
        self._advance(1)
