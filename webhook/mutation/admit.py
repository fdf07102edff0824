"""From an object to a decision and the object as it should be stored. All but reading needs the state's lock."""

from dataclasses import dataclass, replace

from webhook.engine.decide import History, decide
from webhook.engine.slots import decide_child, waits_for_slot
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Workload
from webhook.mutation.overlays import overlays
from webhook.mutation.stamping import stamped
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import ADAPTERS, BY_RESOURCE
from webhook.workloads.pod import MAIN
from webhook.workloads.requests import NO_DEFAULTS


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


def read_workload(adapter: Adapter, obj: Json, namespace: str, state: ClusterState) -> Workload:
    # A pod that has a UID has been through the LimitRanger already.
    defaulted = adapter.is_pod and Raw(obj).at("metadata").text("uid")
    return adapter.read(
        obj, namespace, state.nodes.plugins, NO_DEFAULTS if defaulted else state.catalog.container_defaults(namespace)
    )


def admit_workload(
    candidate: Candidate, state: ClusterState, decision_id: str, now: int, history: History | None = None
) -> Mutation:
    """`now`, in Unix microseconds, is its place in line if it has to wait."""
    with state.accounts.lifted(candidate.workload.identity):
        decision = decide(candidate.workload, state.policy, state, history or History())
    return mutation_for(candidate, decision, state, decision_id, now)


def mutation_for(
    candidate: Candidate, decision: Decision, state: ClusterState, decision_id: str, now: int = 0
) -> Mutation:
    replans, avoid = (candidate.stored.replans, candidate.stored.avoid) if candidate.stored else (0, ())
    if decision.verdict == Verdict.ADMIT:
        stamp = Stamp(decision_id, State.ADMITTED, decision.queue, decision.assignments, replans=replans, avoid=avoid)
    elif decision.verdict == Verdict.WAIT:
        stamp = Stamp(decision_id, State.WAITING, decision.queue, priority=decision.priority, since=now)
    elif decision.reason == Reason.SUSPENDED:
        stamp = Stamp(decision_id, State.SUSPENDED, decision.queue)
    else:
        return Mutation(candidate, decision, candidate.obj)
    return _mutation(candidate, decision, stamp, state)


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
    if (
        decision_id := state.accounts.committed_root(owner.uid)
    ) and decision_id.identity.namespace == workload.namespace:
        return owner.uid
    # Its controller can be ahead of our cache.
    from_our_template = workload.pod_sets and workload.pod_sets[0].marked
    known_kind = any(owner.kind == each.kind for each in ADAPTERS if not each.is_pod)
    return owner.uid if trusted and from_our_template and known_kind else None


def admit_pod(
    candidate: Candidate, root: str, state: ClusterState, decision_id: str, *, trusted: bool = True
) -> Mutation:
    """Only a trusted controller's pod gets a slot at once; any other waits until it is stored."""
    pod = Raw(candidate.obj)
    job = state.job(root)
    slots = state.accounts.slots(root, pod.at("metadata", "labels").text(keys.POD_SET, MAIN))
    if slots and trusted:
        adapters = [BY_RESOURCE[job.identity.resource]] if job else ADAPTERS
        rank = next((rank for each in adapters if (rank := each.rank(pod)) is not None), None)
        decision = decide_child(candidate.workload, rank, slots, state.policy, state)
    else:
        decision = waits_for_slot(slots.queue if slots else job.stamp.queue if job and job.stamp else "")
    if decision.verdict == Verdict.DENY:
        return Mutation(candidate, decision, candidate.obj)
    if decision.verdict == Verdict.WAIT:
        return _mutation(candidate, decision, Stamp("", State.WAITING, decision.queue, root=root), state)
    moved = "" if decision.slot in decision.assignments[0].nodes else decision.slot
    stamp = Stamp(decision_id, State.ADMITTED, decision.queue, decision.assignments, root=root, slot=moved)
    return _mutation(candidate, decision, stamp, state)


def _mutation(candidate: Candidate, decision: Decision, stamp: Stamp, state: ClusterState) -> Mutation:
    wanted = overlays(
        candidate.adapter,
        candidate.obj,
        candidate.workload,
        stamp,
        state,
        is_new=candidate.stored is None,
        frozen=candidate.templates_frozen,
    )
    stamp = replace(stamp, added=candidate.stored.added) if candidate.stored else stamp
    return Mutation(candidate, decision, *stamped(candidate.adapter, candidate.obj, stamp, wanted))
