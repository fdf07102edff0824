"""A new pod that names a gang: gated as one of it, refused, or left to be decided on its own."""

from dataclasses import replace

from webhook.engine.decide import decide
from webhook.engine.resolving import resolve
from webhook.engine.validation import refusal
from webhook.explain.decisions import describe
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.raw import Raw, quoted
from webhook.model.workload import Workload
from webhook.mutation.admit import Candidate, Mutation
from webhook.mutation.gangs import Gang, as_member, gang_candidate, group_size, makes_a_gang
from webhook.mutation.queue_label import with_queue_label
from webhook.state.cluster import ClusterState
from webhook.state.members import gang_of
from webhook.state.snapshot import Snapshot
from webhook.workloads import gang_sources
from webhook.workloads.adapter import MAX_PODS, read_queue_name
from webhook.workloads.controllers import Controller
from webhook.workloads.gang_sources import PodGroup
from webhook.workloads.kinds import Kinds
from webhook.workloads.members import Member, Source, read_member


def member_in(candidate: Candidate, kinds: Kinds, *, by_kubernetes: bool) -> Member | None:
    """Only Kubernetes' own controller makes the pods of a StatefulSet. A job's pods belong to that job."""
    workload = candidate.workload
    if not (candidate.adapter.is_pod and workload.placeable) or kinds.is_job(workload.owner):
        return None
    member = read_member(Raw(candidate.obj))
    return member if member and (by_kubernetes or member.source.is_pod_group) else None


def admit_member(
    candidate: Candidate, member: Member, source: Controller | PodGroup | None, state: ClusterState
) -> Mutation | None:
    """None if it is to be decided on its own. `source` may be newer than the state."""
    if not makes_a_gang(member, source):
        return None
    whole = Raw(
        source.metadata if isinstance(source, PodGroup) else source.gang.metadata if source and source.gang else {}
    )
    candidate = with_queue_label(candidate, whole.at("labels").text(keys.QUEUE), state.read)
    workload, gang = candidate.workload, Gang(gang_of(candidate.workload.namespace, member), state)
    if named := not workload.queue_name and whole.at("annotations").text(keys.VOLCANO_QUEUE):
        workload = replace(workload, queue_name=read_queue_name(field=named))
    resolved = resolve(workload, state)
    # One whose claims are missing waits with its gang.
    if isinstance(resolved, Decision) and resolved.verdict != Verdict.WAIT:
        return Mutation(candidate, resolved, candidate.obj)
    own_queue = resolved.queue if isinstance(resolved, Decision) else resolved.queue_name
    mutation = as_member(candidate, gang.identity, own_queue, state)
    # Its shape is that of the pod as it will be stored.
    member = read_member(Raw(mutation.obj), shaped=True) or member
    if gang.leaves_out(member) if gang.stored else gang.outside:
        # Its owner may have seen a pod end that the cache has not. The watch shows that before it shows this pod.
        return mutation if workload.owner and gang.could_take(member, own_queue) else None
    if not member.source.is_pod_group:
        return mutation
    if gang.stored and not gang.is_idle:
        if (queue := state.queue_of(gang.stored)) == own_queue:
            return mutation
        problem = f"it is for queue {own_queue}, and the group {quoted(member.of)} runs in {queue}"
        return Mutation(candidate, refusal(Reason.INVALID, f"is invalid: {problem}"), candidate.obj)
    if problem := _disagreement(workload, member, gang, own_queue):
        return Mutation(candidate, refusal(Reason.INVALID, f"is invalid: {problem}"), candidate.obj)
    return _checked(mutation, member, gang, source if isinstance(source, PodGroup) else None, state)


def _disagreement(workload: Workload, member: Member, gang: Gang, queue: str) -> str:
    if member.source == Source.PLAIN and not 0 < member.size <= MAX_PODS:
        return f"a pod of a group needs the annotation {keys.POD_GROUP_SIZE}, with a number from 1 to {MAX_PODS}"
    other = next((each for each in gang.gated if each.identity != workload.identity), None)
    if not (other and other.member and other.waiting):
        return ""
    theirs = f"pod {other.identity.name} of the group {quoted(member.of)}"
    if other.member.size != member.size:
        return f"its {keys.POD_GROUP_SIZE} is {member.size}, and that of {theirs} is {other.member.size}"
    if other.member.starts_alone != member.starts_alone:
        return f"it and {theirs} differ in {keys.POD_GROUP_FAST}"
    return "" if other.waiting.queue == queue else f"it is for queue {queue}, and {theirs} for {other.waiting.queue}"


def _checked(mutation: Mutation, member: Member, gang: Gang, group: PodGroup | None, state: ClusterState) -> Mutation:
    """Refuses it once the pods like it can never run together. The first is warned if a group of such could not."""
    candidate, size = mutation.candidate, group_size(member, group)
    alike = 1 + sum(bool(each.member and each.member.pod_set == member.pod_set) for each in gang.gated)

    def never_runs(count: int) -> tuple[Workload, Decision] | None:
        description = gang_sources.of_alike(member, mutation.obj, count, group)
        workload = gang_candidate(gang.identity, description, candidate.workload.submitter, state).workload
        decision = decide(replace(workload, suspended=True), Snapshot(state))
        return (workload, decision) if decision.verdict == Verdict.DENY else None

    if refused := never_runs(size if member.starts_alone else min(alike, size)):
        return Mutation(replace(candidate, workload=refused[0]), refused[1], candidate.obj)
    warnings = candidate.workload.warnings
    if not gang.gated and (refused := never_runs(size)):
        warnings += (f"if all {size} pods of its group are like it, they can never run: {describe(*refused)}",)
    return replace(mutation, decision=replace(mutation.decision, warnings=warnings))
