"""From an object to a decision and the object as it should be stored."""

from dataclasses import dataclass, replace

from webhook.engine.cases import NEW, Case, Growing, New
from webhook.engine.decide import decide
from webhook.engine.slots import decide_child, waits_for_slot
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.model.workload import Workload
from webhook.mutation import children
from webhook.mutation.overlays import overlays
from webhook.mutation.patches import set_at
from webhook.mutation.stamping import STAMP_PATH, stamped, with_waiting, without_flavor
from webhook.state.cluster import ClusterState
from webhook.state.snapshot import Snapshot
from webhook.workloads.adapter import Adapter, Stop, marked_pod_set
from webhook.workloads.kinds import POD, RAY_CLUSTER


@dataclass(frozen=True, slots=True)
class Candidate:
    adapter: Adapter
    obj: Json
    workload: Workload
    # The stamp that it is stored with; None for a create.
    stored: Stamp | None = None
    templates_frozen: bool = False


@dataclass(frozen=True, slots=True)
class Mutation:
    candidate: Candidate
    decision: Decision
    obj: Json
    # None when it is refused or left alone.
    stamp: Stamp | None = None


def stored_candidate(adapter: Adapter, source: Json, workload: Workload) -> Candidate:
    return Candidate(adapter, source, workload, stamp_of(source), adapter.templates_frozen(Raw(source)))


def admit_create(candidate: Candidate, state: ClusterState, decision_id: str, user: str, now: int) -> Mutation:
    """Decides a new object: as a child if a stamped job pays for it, and otherwise as a workload of its own."""
    trusted = user in state.policy.settings.trusted_controllers
    root = root_of(candidate.workload, state, trusted=trusted)
    if root and not candidate.adapter.is_pod:
        # Such as an MPIJob's launcher: its pods will find the same root.
        return Mutation(candidate, Decision(Verdict.SKIP, Reason.NOT_GOVERNED), candidate.obj)
    if root:
        mutation = admit_pod(candidate, root, state, decision_id, trusted=trusted)
        if candidate.workload.placeable or mutation.decision.verdict != Verdict.WAIT:
            return mutation
    return admit_workload(candidate, state, decision_id, now, as_new(candidate.workload, state))


def as_new(workload: Workload, state: ClusterState) -> New:
    avoid = state.avoided.by_owner(workload.owner)
    return New(avoid, state.inherited_preemptions(workload), waits=workload.top_owner is not None)


def admit_workload(candidate: Candidate, state: ClusterState, decision_id: str, now: int, case: Case = NEW) -> Mutation:
    """Decides a root. `now`, in Unix microseconds, is stored as the time when it was queued or admitted."""
    decision = decide(candidate.workload, Snapshot(state).replacing(candidate.workload), case)
    return mutation_for(candidate, decision, state, decision_id, now, growing=isinstance(case, Growing))


def mutation_for(
    candidate: Candidate, decision: Decision, state: ClusterState, decision_id: str, now: int, *, growing: bool = False
) -> Mutation:
    """Stamps a root with a decision, and adds what its pods need."""
    workload, obj = candidate.workload, candidate.obj
    stamp = Stamp(decision_id, State.ADMITTED, decision.queue, submitter=workload.submitter)
    stored = candidate.stored or stamp
    # A job that its owner has suspended starts its time afresh.
    ran_seconds = stored.ran_seconds if growing or stored.state == State.WAITING else 0
    preemptions = stored.preemptions if candidate.stored else state.inherited_preemptions(workload)
    if decision.verdict == Verdict.ADMIT:
        local_queue = state.reassigner.local_queue(workload.namespace, workload.queue_name)
        stamp = replace(
            stamp,
            assignments=decision.assignments,
            priority=stored.priority if growing else decision.priority,
            local_queue=stored.local_queue if growing else local_queue,
            since=stored.queued_at if growing or stored.state == State.WAITING else 0,
            admitted_at=stored.admitted_at if growing else now,
            replans=stored.replans,
            avoid=stored.avoid,
            limit_seconds=stored.limit_seconds if growing else decision.limit_seconds,
            ran_seconds=ran_seconds,
            timeouts=stored.timeouts,
            preemptions=preemptions + bool(stored.nomination and stored.nomination.victims),
        )
        if workload.min_count and (count := decision.assignments[0].count) < workload.pod_sets[0].count and not growing:
            stamp = replace(stamp, full_count=candidate.adapter.asked_count(Raw(obj)))
            obj = candidate.adapter.with_count(obj, count)
    elif decision.verdict == Verdict.WAIT:
        stamp = replace(
            stamp,
            state=State.WAITING,
            priority=decision.priority,
            since=now and (_queued_at(workload, state) or now),
            nomination=decision.nomination and replace(decision.nomination, at=now),
            limit_seconds=workload.limit_seconds,
            ran_seconds=ran_seconds,
            preemptions=preemptions,
        )
    elif decision.reason == Reason.SUSPENDED:
        stamp = replace(stamp, state=State.SUSPENDED)
    else:
        return Mutation(candidate, decision, candidate.obj)
    added = stored.added
    keeps_templates = growing or candidate.templates_frozen or candidate.adapter.is_pod
    if candidate.stored and stamp.assignments and not keeps_templates:
        obj, added = without_flavor(candidate.adapter, obj, candidate.stored)
    return with_stamp(candidate, obj, decision, replace(stamp, added=added), state)


def _queued_at(workload: Workload, state: ClusterState) -> int:
    """An evicted RayJob makes a new cluster, which must not go to the back of the line."""
    top = state.owners.controller(workload.namespace, workload.top_owner) if workload.top_owner else None
    return state.owners.places_in_line.get(top.uid, 0) if top else 0


def let_go(candidate: Candidate, state: ClusterState) -> Mutation:
    """Resumes a waiter whose namespace is no longer enforced, and takes its stamp off."""
    obj = set_at(with_waiting(candidate.adapter, candidate.obj, False), STAMP_PATH, None)
    if candidate.stored and candidate.stored.root:
        obj = children.with_flavor(obj, candidate.stored.root, state)
    return Mutation(candidate, Decision(Verdict.SKIP, Reason.EXEMPT), obj)


def root_of(workload: Workload, state: ClusterState, *, trusted: bool) -> str | None:
    """The UID of the stamped job object that pays for this one, if there is any."""
    owner = workload.owner
    if owner is None:
        return None
    if job := state.owner_of(workload.namespace, owner.uid):
        if job.stamp or job.owner is None or state.job(job.owner.uid):
            return job.uid if job.stamp else None
        # Such as an MPIJob's launcher, which the cache may show before the MPIJob.
        owner = job.owner
    if (assumed := state.accounts.committed_root(owner.uid)) and assumed.identity.namespace == workload.namespace:
        return owner.uid
    # Its controller can be ahead of our cache.
    from_our_template = workload.pod_sets and workload.pod_sets[0].marked
    return owner.uid if trusted and from_our_template and state.kinds.is_job(owner) else None


def place_of(pod: Raw, root: str, state: ClusterState) -> tuple[str, int | None]:
    """A child's pod set, and its rank in that."""
    job, plan = state.job(root), state.accounts.plan(root)
    # Its root may only be assumed yet.
    identity = job.identity if job else info.identity if (info := state.workloads.get(root)) else None
    if not (adapter := job.adapter if job else state.kinds.by_resource.get(identity.resource) if identity else None):
        return marked_pod_set(pod), None
    counts = plan.counts if plan else {}
    pod_set = adapter.pod_set_of(pod, tuple(job.counts if job else counts))
    step, first = job.numbering.get(pod_set, (1, 0)) if job else (1, 0)
    rank = adapter.rank(pod, counts.get(pod_set, 0), step)
    return pod_set, None if rank is None else rank - first


def admit_pod(
    candidate: Candidate, root: str, state: ClusterState, decision_id: str, *, trusted: bool = True
) -> Mutation:
    """Gives a child a slot of its root's plan. Unless a trusted controller made it, it waits until it is stored."""
    obj, job, plan = candidate.obj, state.job(root), state.accounts.plan(root)
    pod_set, rank = place_of(Raw(obj), root, state)
    slots, count = state.accounts.slots(root, pod_set, rank), plan.counts.get(pod_set, 0) if plan else 0
    # Growth that waits must not take the slot of a pod that is being replaced.
    beyond_plan = job and job.adapter.resizes_unseen and count <= (rank or 0) < job.counts.get(pod_set, 0)
    # A RayCluster's ranks cannot be told until the cache shows it.
    unknown = not job and candidate.workload.owner and candidate.workload.owner.kind == RAY_CLUSTER.kind
    if slots and trusted and not (beyond_plan or unknown):
        obj = children.for_plan(obj, root, slots.assignment, state, is_new=not candidate.stored)
        workload = candidate.workload if obj is candidate.obj else state.read(POD, obj, candidate.workload.namespace)
        if job and job.stamp and (rejecting := state.avoided.by(root)):
            # A plan that was made knowing of them had no other nodes to take.
            can_replan = state.stop_of(job) == Stop.SUSPEND and not set(rejecting) <= set(job.stamp.avoid)
            slots = replace(slots, rejecting=rejecting, can_replan=can_replan)
        decision = decide_child(workload, rank, slots, state)
    else:
        decision = waits_for_slot(slots.queue if slots else state.queue_of(job) if job else "")
    if decision.verdict == Verdict.DENY:
        return Mutation(candidate, decision, candidate.obj)
    added = candidate.stored.added if candidate.stored else {}
    if decision.verdict == Verdict.WAIT:
        obj = candidate.obj if candidate.stored else children.without_flavor(candidate.obj, root, state)
        return with_stamp(candidate, obj, decision, Stamp("", State.WAITING, decision.queue, (), added, root), state)
    moved = "" if decision.slot in decision.assignments[0].nodes else decision.slot
    stamp = Stamp(decision_id, State.ADMITTED, decision.queue, decision.assignments, added, root, moved)
    return with_stamp(candidate, obj, decision, _with_terms_of(plan.stamp, stamp) if plan else stamp, state)


def _with_terms_of(root: Stamp, child: Stamp) -> Stamp:
    """They go on holding for a pod whose job is deleted without it."""
    return replace(
        child,
        local_queue=root.local_queue,
        submitter=root.submitter,
        priority=root.priority,
        admitted_at=root.admitted_at,
        limit_seconds=root.limit_seconds,
        ran_seconds=root.ran_seconds,
    )


def with_stamp(candidate: Candidate, obj: Json, decision: Decision, stamp: Stamp, state: ClusterState) -> Mutation:
    wanted = overlays(
        candidate.adapter,
        obj,
        candidate.workload,
        stamp,
        state,
        is_new=candidate.stored is None,
        frozen=candidate.templates_frozen,
    )
    return Mutation(candidate, decision, *stamped(candidate.adapter, obj, stamp, wanted))
