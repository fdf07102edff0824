"""Giving gated children their slots."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from webhook.engine.cases import Pending
from webhook.engine.slots import Slots
from webhook.explain.decisions import describe
from webhook.model.avoiding import domain_place
from webhook.model.decision import Reason, Verdict
from webhook.model.instant import Instant
from webhook.model.obstacles import Objection
from webhook.model.raw import Raw
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation, admit_pod, admit_workload, let_go, place_of, root_of, stored_candidate
from webhook.mutation.gangs import Gang
from webhook.scheduler.actions import Cycle, LetGo, Notify, Ungate, Update
from webhook.scheduler.in_flight import Writes
from webhook.state.cluster import ClusterState
from webhook.state.members import gang_of
from webhook.state.records import JobRecord, PodRecord
from webhook.state.stale import stale_kinds
from webhook.workloads.kinds import POD
from webhook.workloads.members import gang_named_by

# The work of one cycle, and what a decision costs of it. The unit is one pod that has no chance, about 10 µs.
_WORK_PER_CYCLE, _DECIDING = 1500, 60
# A root's slots also appear when it is committed, which is no requeue.
_LOOK_AGAIN_SECONDS = 0.5


class Unplaceable(NamedTuple):
    """A root with a child that only a new plan can place."""

    since: float
    cause: str
    # What its next plan should avoid.
    places: tuple[str, ...] = ()


class Ungater:
    """Goes through all gated children in a pass, which is spread over cycles."""

    def __init__(self, writes: Writes, new_id: Callable[[], str]) -> None:
        # By root UID, as the last pass found them. Only what was seen may cost a Job its running pods.
        self.unplaceable: dict[str, Unplaceable] = {}
        self._writes, self._new_id = writes, new_id
        self._told: set[Identity] = set()
        # The pass under way: the roots and children that are left, and what it has found.
        self._left: deque[tuple[str, Identity]] | None = None
        self._found: dict[str, Unplaceable] = {}
        self._seen, self._due, self._any_gated = -1, 0.0, False
        # For one cycle.
        self._gangs: dict[Identity, Gang] = {}

    def forget(self) -> None:
        self.unplaceable, self._left, self._seen = {}, None, -1

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Adds at most one Ungate to the cycle. Returns whether no pass is under way any more."""
        if self._left is None and (state.requeue_generation != self._seen or now.monotonic >= self._due):
            self._begin(state, now)
        work, self._gangs = 0, {}
        while self._left and not self._writes.full and work < _WORK_PER_CYCLE:
            root, identity = self._left.popleft()
            try:
                work += self._try(root, identity, state, now, cycle)
            except Exception as error:
                self._writes.fault(cycle, identity, now, error)
        if work >= _WORK_PER_CYCLE:
            cycle.run_again(now.monotonic)
            return False
        if self._left is not None:
            self.unplaceable, self._left = self._found, None
            self._due = now.monotonic + _LOOK_AGAIN_SECONDS if self._any_gated else math.inf
        cycle.run_again(self._due)
        return True

    def _begin(self, state: ClusterState, now: Instant) -> None:
        roots = (root for root in state.lookups.gated if not _waits(root, state))
        self._left = deque((root, identity) for root in roots for identity in _in_order(root, state))
        self._told.intersection_update(identity for _, identity in self._left)
        self._found, self._seen = {}, state.requeue_generation
        self._any_gated = bool(self._left)

    def _try(self, root: str, identity: Identity, state: ClusterState, now: Instant, cycle: Cycle) -> int:
        """Returns the work done. An Ungate uses up the cycle, since the next decision must see it assumed."""
        pod = state.pods.get(identity)
        if pod is None or pod.source is None or self._writes.busy(identity, state, now):
            return 1
        enforced, job = state.policy.enforces(identity.namespace), _job_of(pod, state)
        is_member = gang_named_by(root) is not None
        if is_member and pod.member:
            named = gang_of(identity.namespace, pod.member)
            gang = self._gangs.get(named) or self._gangs.setdefault(named, Gang(named, state))
            alone = gang.leaves_out(pod.member)
            if enforced and (self._writes.busy(named, state, now) or (not alone and gang.holds_back(pod.member))):
                return 1
            job = None if alone else gang.stored
        slots = state.accounts.slots(job.uid, _pod_set_of(pod, job)) if job else None
        if enforced and not (is_member and not job) and not _has_a_chance(pod, job, slots, state):
            return 1
        candidate = stored_candidate(POD, pod.source, state.read(POD, pod.source, identity.namespace))
        if not enforced:
            self._writes.begin(cycle, LetGo(let_go(candidate, state)))
            return _DECIDING
        if paying := (job and job.uid) if is_member else root_of(candidate.workload, state, trusted=True):
            root = paying if is_member else root
            mutation = admit_pod(candidate, paying, state, self._new_id())
        else:
            # It was orphaned, its owner turned out not to be ours, or its gang leaves it out.
            mutation = admit_workload(candidate, state, self._new_id(), now.wall, Pending(queued=is_member))
            if is_member and mutation.decision.verdict == Verdict.WAIT:
                # From now on it waits in line, as any other pod.
                self._writes.begin(cycle, Update(mutation))
                return _WORK_PER_CYCLE
        if mutation.decision.verdict == Verdict.ADMIT:
            self._writes.begin(cycle, Ungate(mutation))
            # Repair may run before this pass ends.
            self.unplaceable.pop(root, None)
            return _WORK_PER_CYCLE
        self._tell(pod, mutation, cycle)
        if slots and (cause := _cause_to_replan(pod, root, mutation.decision.reason, slots, state)):
            earlier = self.unplaceable.get(root)
            # The plan did not know of this pod's own volumes, and would be the same again.
            domain = slots.assignment.domain if is_member and candidate.workload.pod_sets[0].volume_claims else None
            places = (domain_place(domain),) if domain else ()
            self._found[root] = Unplaceable(earlier.since if earlier else now.monotonic, cause, places)
        return _DECIDING

    def _tell(self, pod: PodRecord, mutation: Mutation, cycle: Cycle) -> None:
        decision = mutation.decision
        passing = decision.reason == Reason.OVER_QUOTA and all(
            isinstance(each, Objection) for each in decision.obstacles
        )
        if not passing and pod.identity not in self._told:
            self._told.add(pod.identity)
            message = f"[{decision.reason}] {describe(mutation.candidate.workload, decision)}"
            cycle.actions.append(Notify(pod.identity, pod.uid, "Waiting", message, warning=True))


def _waits(root: str, state: ClusterState) -> bool:
    """Whether its pods need no look: it waits with all of them gated, or what we know of its kind is stale."""
    job = state.job(root)
    if job is None or not state.policy.enforces(job.identity.namespace):
        return False
    return bool(job.waiting) or job.identity.resource in stale_kinds(state)


def _job_of(pod: PodRecord, state: ClusterState) -> JobRecord | None:
    return state.owner_of(pod.identity.namespace, pod.owner.uid) if pod.owner else None


def _in_order(root: str, state: ClusterState) -> list[Identity]:
    """By name; but the pods of one replica come together, since the slots may not suffice for all."""
    gated, job = sorted(state.lookups.gated[root]), state.job(root)
    if job and any(step > 1 for step, _ in job.numbering.values()):
        gated.sort(key=lambda each: place_of(Raw(state.pods[each].source), root, state)[1] or 0)
    return gated


def _pod_set_of(pod: PodRecord, job: JobRecord) -> str:
    if job.gang and pod.member:
        return pod.member.pod_set_among(job.counts)
    return job.adapter.pod_set_of(Raw(pod.source), tuple(job.counts))


def _has_a_chance(pod: PodRecord, job: JobRecord | None, slots: Slots | None, state: ClusterState) -> bool:
    """Whether it is worth a decision. Not in the common case that its root is suspended, unknown or full."""
    if slots:
        return slots.spare + slots.stranded(state.nodes).total() > 0
    return not job.stamp if job else pod.owner is None


def _cause_to_replan(pod: PodRecord, root: str, reason: Reason, slots: Slots, state: ClusterState) -> str:
    """Why its root needs a new plan; empty unless that, which stops all its pods, promises more than waiting."""
    if reason == Reason.NO_ROOM and (slots.assignment.domain or slots.assignment.slice_path):
        return f"its required domain has no room for pod {pod.identity.name}"
    if reason == Reason.NO_ROOM and not state.has_children(root):
        return f"no node has room for pod {pod.identity.name}, and none of its pods runs"
    if reason == Reason.OVER_QUOTA and slots.spare <= 0 and state.policy.settings.repair.force_delete_after_seconds:
        return f"a pod on a lost node holds the quota that pod {pod.identity.name} needs"
    return ""
