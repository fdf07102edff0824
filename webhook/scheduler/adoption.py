"""Jobs whose stamps lag behind their size: scaled without a call to us, or resumed while we did not enforce."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from webhook.engine.cases import Growing, Pending
from webhook.engine.decide import decide
from webhook.engine.defaulting import defaulted, priority_of
from webhook.engine.flavor_assigner import without_nodes
from webhook.engine.flavors import flavor_choices, mismatch
from webhook.explain.decisions import describe
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.instant import Instant
from webhook.model.quantities import excess, peak
from webhook.model.raw import Raw
from webhook.model.stamp import State
from webhook.model.workload import Identity, PodSet, Workload
from webhook.mutation.admit import Candidate, mutation_for
from webhook.scheduler.actions import Adopt, Cycle, Notify
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.resizing import grown, shrunk, with_counts
from webhook.state.cluster import ClusterState
from webhook.state.pod_usage import PodUsage
from webhook.state.records import JobRecord
from webhook.state.snapshot import Snapshot
from webhook.state.stale import stale_kinds

_LOOK_AGAIN_SECONDS = 1.0


class Adopter:
    """The pods that a job has are adopted whatever the quota, since they count already. The rest must fit."""

    def __init__(self, writes: Writes, new_id: Callable[[], str]) -> None:
        self._writes, self._new_id = writes, new_id
        self._look_at: dict[Identity, float] = {}
        self._told: set[Identity] = set()

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Looks at one job at most. Returns whether it added an Adopt, which the next decision must see assumed."""
        self._look_at = {
            each: self._look_at.get(each, 0.0)
            for each in state.unadopted
            if state.policy.enforces(each.namespace) and each.resource not in stale_kinds(state)
        }
        self._told &= self._look_at.keys()
        if not self._look_at or self._writes.full:
            return False
        look_at, identity = min((at, each) for each, at in self._look_at.items())
        adopted = False
        if look_at <= now.monotonic:
            self._look_at[identity] = now.monotonic + _LOOK_AGAIN_SECONDS
            try:
                busy = self._writes.busy(identity, state, now) or state.accounts.assumed_for(identity)
                adopted = not busy and self._try(state.jobs[identity], state, now, cycle)
            except Exception as error:
                self._writes.fault(cycle, identity, now, error)
        cycle.run_again(now.monotonic if adopted else min(self._look_at.values()))
        return adopted

    def _try(self, job: JobRecord, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        assert job.stamp and job.unadopted
        adapter, decision = job.adapter, decide_adoption(job, state)
        workload = state.read(adapter, job.unadopted, job.identity.namespace)
        is_scaled = adapter.resizes_unseen and job.running
        if decision is None:
            return False
        if decision.verdict != Verdict.ADMIT:
            if job.identity not in self._told:
                self._told.add(job.identity)
                cause = f"[{decision.reason}] {describe(workload, replace(decision, position=0))}"
                after = "What runs is untouched" if is_scaled else "It was resumed or grew unchecked"
                message = f"{cause} {after}, and the pods that it lacks stay gated until it fits."
                cycle.actions.append(Notify(job.identity, job.uid, "Waiting", message, warning=True))
            return False
        if is_scaled:
            workload = with_counts(workload, {each.name: each.count for each in decision.assignments})
        # A change to its templates could restart the pods that run.
        candidate = Candidate(adapter, job.unadopted, workload, job.stamp, templates_frozen=True)
        growing = job.stamp.state == State.ADMITTED
        mutation = mutation_for(candidate, decision, state, self._new_id(), now.wall, growing=growing)
        after = "That is its size after scaling." if is_scaled else "It was resumed or grew unchecked, and is adopted."
        message = f"{describe(workload, decision)} {after}"
        self._writes.begin(cycle, Adopt(mutation, Notify(job.identity, job.uid, "Admitted", message)))
        return True


def decide_adoption(job: JobRecord, state: ClusterState) -> Decision | None:
    """Its next stamp, or what keeps it from one. None while it only has pods left that it no longer wants."""
    assert job.stamp and job.unadopted
    workload = state.read(job.adapter, job.unadopted, job.identity.namespace)
    if found := _as_it_runs(job, workload, state) or shrunk(job, state):
        return found
    if not excess(job.counts, {each.name: each.count for each in job.stamp.assignments}):
        return None
    decide_at = partial(_decide_the_rest, job, state=state)
    in_steps = job.running and job.adapter.is_elastic(Raw(job.unadopted))
    return grown(job, workload, decide_at) if in_steps else decide_at(workload)


def _decide_the_rest(job: JobRecord, workload: Workload, state: ClusterState) -> Decision:
    running = state.accounts.kept_assignments(job.uid)
    snapshot = Snapshot(state).replacing(workload)
    if running:
        decision = decide(workload, snapshot, Growing(state.queue_of(job), running))
        # Where work without a queue may pass, it is let through as a waiter would be.
        if decision.reason != Reason.UNQUEUED or state.queue_of(job) in state.policy.queues:
            return decision
    return decide(workload, snapshot, Pending(queued=False))


def _as_it_runs(job: JobRecord, workload: Workload, state: ClusterState) -> Decision | None:
    """A plan with a slot for each of its pods, where that pod is; None if none of them lacks a slot."""
    info, plan, queue = state.workloads.get(job.uid), state.accounts.plan(job.uid), state.queue_of(job)
    planned = {each.name: each for each in plan.stamp.assignments} if plan else {}
    staying = [each for _, each in sorted(info.pods.items()) if not each.terminating] if info else []
    assignments, any_new = [], False
    for pod_set in workload.pod_sets:
        old = planned.get(pod_set.name)
        # Anyone can name an owner on a small pod, and edit some templates. Neither must win a slot that is larger.
        least = peak((pod_set.requests, old.requests if old and old.count else {}))
        if not job.adapter.resizes_unseen:
            least = {name: amount for name, amount in least.items() if state.policy.is_accelerator(name)}
        own = [each for each in staying if each.pod_set == pod_set.name and not excess(least, each.requests)]
        pods = own[: pod_set.count]
        if old is None or not old.count:
            old = _unplanned(workload, pod_set, pods, queue, state)
        if len(pods) > old.count:
            slots, any_new = Counter(each.slot for each in pods), True
            old = replace(without_nodes(old) if "" in slots else replace(old, nodes=dict(slots)), count=len(pods))
        assignments.append(old)
    priority = priority_of(workload, state)
    return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, tuple(assignments), priority=priority) if any_new else None


def _unplanned(
    workload: Workload, pod_set: PodSet, pods: list[PodUsage], queue: str, state: ClusterState
) -> Assignment:
    """With no slot yet, and the flavors of a pod that is bound; or else the first that it could take."""
    pod_set = defaulted(workload, pod_set, state.policy.behaviour(queue), state)
    choices = flavor_choices(state.policy, state.policy.queues.get(queue), pod_set)
    possible = next((each for each in choices if not mismatch(each, pod_set)), choices[0])
    flavors = next((each.flavors for each in pods if each.bound), possible.flavors)
    return Assignment(pod_set.name, 0, pod_set.requests, flavors)
