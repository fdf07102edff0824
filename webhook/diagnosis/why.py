"""Why a workload does not run, whoever it is that holds it back."""

from collections.abc import Callable
from dataclasses import replace

from webhook.diagnosis.answers import SETTLED, Answer, mend_node
from webhook.diagnosis.nodes import outage_of
from webhook.diagnosis.pending import explain_pending
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.targets import find_targets, pods_of
from webhook.diagnosis.waiting import (
    NEEDS_POLICY,
    add_decision,
    decide_as_new,
    explain_suspended,
    explain_waiter,
    stored_workload,
)
from webhook.engine.slots import is_lost
from webhook.explain.gangs import incomplete
from webhook.model import keys
from webhook.model.decision import Reason, Verdict
from webhook.model.instant import MICROSECONDS
from webhook.model.raw import Json, Raw
from webhook.model.spans import format_span
from webhook.model.stamp import State
from webhook.model.text import counted, listed
from webhook.model.workload import Identity
from webhook.mutation.admit import Candidate, admit_pod, place_of
from webhook.mutation.gangs import Gang
from webhook.scheduler.adoption import decide_adoption
from webhook.state.members import gang_of
from webhook.state.records import JobRecord, PodRecord
from webhook.state.stale import stale_kinds
from webhook.workloads.kinds import POD, title_of
from webhook.workloads.members import gang_named_by
from webhook.workloads.volcano_job import is_aborted

# The Warning events of an object, by its namespace and UID.
Events = Callable[[str, str], list[Json]]
_FAILED = "reason=FailedCreate"


def explain_reference(survey: Survey, reference: str, namespace: str, events: Events) -> Answer:
    targets = find_targets(survey, reference, namespace)
    is_named = [each.name for each in targets] == [reference.rpartition("/")[2]]
    return (explain_some if is_named else explain_owned)(survey, targets, events)


def explain(survey: Survey, identity: Identity, events: Events) -> Answer:
    record = survey.state.record(identity)
    assert record
    if record.finished:
        return Answer(identity, "finished", f"{title_of(identity)} has finished.")
    if isinstance(record, JobRecord):
        return _explain_job(survey, record, events)
    return _explain_pod(survey, record, events)


def explain_owned(survey: Survey, identities: list[Identity], events: Events) -> Answer:
    """For what a controller owns. Pods that it could not create are not among those."""
    answer, owners = explain_some(survey, identities, events), survey.state.owners
    pod, namespace = survey.state.pods.get(identities[0]), identities[0].namespace
    service = owners.service(namespace, pod.owner) if pod and pod.owner and answer.state == "running" else None
    for title, controller, live in owners.short_of_pods(namespace, service) if service else ():
        summary = f"{title} has {live} of its {counted(controller.replicas or 0, 'pod')}: it could not make the rest."
        advice = f"It retries by itself. For the cause: kubectl get events -n {namespace} --field-selector {_FAILED}"
        details = latest_warnings(events, namespace, controller.uid)
        return Answer(identities[0], "podless", summary, "PodsMissing", details, advice=[advice])
    return answer


def latest_warnings(events: Events, namespace: str, uid: str) -> list[str]:
    latest = sorted(events(namespace, uid), key=lambda each: Raw(each).text("lastTimestamp"))[-2:]
    return [f"{Raw(each).text('reason')}: {Raw(each).text('message')}" for each in latest]


def explain_some(survey: Survey, identities: list[Identity], events: Events) -> Answer:
    """Explains several workloads. The first that does not run stands for the others."""
    if identities[1:] and any(each in survey.state.jobs for each in identities):
        answers = [explain(survey, each, events) for each in identities]
        first = next((each for each in answers if each.state not in SETTLED), answers[0])
        running = sum(each.state in SETTLED for each in answers)
        return replace(first, details=[*first.details, f"This is one of {len(answers)}, of which {running} run."])
    stuck = [each for each in identities if not _runs(survey, each)]
    if not stuck and len(identities) > 1:
        return Answer(identities[0], "running", f"All {len(identities)} pods are running.")
    # One that has a node is further along than one that has none.
    stuck.sort(key=lambda each: bool(each in survey.state.pods and survey.state.pods[each].node))
    answer = explain(survey, (stuck or identities)[0], events)
    if len(identities) > 1 and identities[0] in survey.state.pods:
        lost = sorted(filter(None, {_lost_node(survey, each) for each in stuck[1:]} - {_lost_node(survey, stuck[0])}))
        if lost:
            answer.details.append(f"Other pods are on lost nodes: {_with_outages(survey, lost)}.")
        answer.details.append(f"{len(stuck)} of {len(identities)} pods are not running; this is about the first.")
    return answer


def saved_events(survey: Survey) -> Events:
    return lambda _, uid: [
        each
        for each in survey.others.get("Event", ())
        if each.get("type") == "Warning" and Raw(each).at("involvedObject").text("uid") == uid
    ]


def _runs(survey: Survey, identity: Identity) -> bool:
    pod = survey.state.pods.get(identity)
    return bool(pod and pod.started and not _lost_node(survey, identity))


def _lost_node(survey: Survey, identity: Identity) -> str:
    """The pod's node if that is gone or not Ready, so that its phase is only the last that was heard."""
    pod, nodes = survey.state.pods.get(identity), survey.state.nodes
    # A file may hold pods alone.
    return pod.node if pod and nodes.count and is_lost(pod.node, nodes) else ""


def _with_outages(survey: Survey, names: list[str]) -> str:
    return listed((f"{name} is {outage_of(survey.state, name)}" for name in names), 5)


def _explain_job(survey: Survey, job: JobRecord, events: Events) -> Answer:
    identity = job.identity
    if pending := survey.state.pending.get(identity):
        return explain_waiter(survey, pending)
    if job.waiting and job.top_owner and (top := survey.state.owners.top_of(job)):
        how = "has finished" if top.finished else "was evicted, and will be resumed" if top.evicted else "is suspended"
        summary = f"{title_of(identity)} is out of line: its {job.top_owner.kind} {job.top_owner.name} {how}."
        return Answer(identity, "suspended", summary, Reason.SUSPENDED, queue=job.waiting.queue)
    if job.stamp and job.stamp.state == State.WAITING and not job.unadopted:
        return _explain_out_of_line(survey, identity, job.stamp.queue)
    manager = job.adapter.managed_by(Raw(survey.workloads[identity]))
    if manager and not pods_of(survey.state, job):
        summary = f"{title_of(identity)} is managed by {manager}, and has no pods in this cluster."
        advice = "gpuwarden leaves it alone. Ask that controller where it runs."
        return Answer(identity, "podless", summary, "ManagedElsewhere", advice=[advice])
    if job.suspended:
        return explain_suspended(survey, identity)
    if growth := _explain_growth(survey, job):
        return growth
    pods, wanted = pods_of(survey.state, job), sum(job.counts.values())
    if not all(_runs(survey, each) for each in pods):
        return replace(explain_some(survey, pods, events), identity=identity)
    if len(pods) >= wanted:
        of = f" of the {job.stamp.full_count} that it asked for" if job.stamp and job.stamp.full_count else ""
        answer = Answer(identity, "running", f"{title_of(identity)} is running, with {counted(len(pods), 'pod')}{of}.")
        if ends_at := job.seniority.ends_at:
            left = max(0.0, ends_at / MICROSECONDS - survey.now.timestamp())
            answer.details.append(f"Its time limit ends in {format_span(left)}.")
        return replace(answer, queue=survey.state.queue_of(job))
    summary = (
        f"{title_of(identity)} has {len(pods)} of its {counted(wanted, 'pod')}: its controller has not made the rest."
    )
    answer = Answer(identity, "podless", summary, "PodsMissing", latest_warnings(events, identity.namespace, job.uid))
    if not job.stamp and not pods and survey.has_policy:
        workload = stored_workload(survey, identity)
        decision = decide_as_new(survey, workload)
        if decision.verdict in (Verdict.DENY, Verdict.WAIT):
            answer.details.append("gpuwarden did not admit it, and would not now:")
            add_decision(survey, answer, workload, decision)
    about = f"{identity.resource} {identity.name}"
    if job.gang:
        about = f"{job.top_owner.kind.lower()} {job.top_owner.name}" if job.top_owner else "pods"
    answer.advice.append(
        f"Its controller retries by itself. For its events: kubectl describe {about} -n {identity.namespace}"
    )
    return answer


def _explain_growth(survey: Survey, job: JobRecord) -> Answer | None:
    decision = decide_adoption(job, survey.state) if job.unadopted and job.running and survey.has_policy else None
    if not (job.stamp and decision and decision.verdict != Verdict.ADMIT):
        return None
    has, wants = sum(each.count for each in job.stamp.assignments), sum(job.counts.values())
    summary = f"{title_of(job.identity)} is admitted for {has} of its {wants} pods. The rest are gated until they fit."
    answer = Answer(job.identity, "gated", summary)
    add_decision(survey, answer, stored_workload(survey, job.identity), decision)
    return answer


def _explain_out_of_line(survey: Survey, identity: Identity, queue: str) -> Answer:
    if Raw(survey.workloads[identity]).at("metadata").text("deletionTimestamp"):
        return Answer(identity, "terminating", f"{title_of(identity)} is being deleted.", queue=queue)
    if is_aborted(Raw(survey.workloads[identity])):
        answer = Answer(
            identity, "suspended", f"{title_of(identity)} was aborted while it waited.", "OnHold", queue=queue
        )
        answer.advice.append(
            f"To get its place in line back: vcctl job resume --name {identity.name} --namespace {identity.namespace}"
        )
        return answer
    summary = f"{title_of(identity)} is on hold, by its annotation {keys.HOLD}."
    answer = Answer(identity, "suspended", summary, "OnHold", queue=queue)
    answer.advice.append(
        f"To get its place in line back: kubectl annotate {identity.resource} {identity.name} "
        f"-n {identity.namespace} {keys.HOLD}-"
    )
    return answer


def _explain_pod(survey: Survey, pod: PodRecord, events: Events) -> Answer:
    identity, title = pod.identity, title_of(pod.identity)
    phase = Raw(survey.workloads[identity]).at("status").text("phase", "Pending")
    lost = _lost_node(survey, identity)
    if pod.terminating and lost:
        summary = f"{title} is being deleted, but its node {_with_outages(survey, [lost])}, so it keeps its quota."
        advice = f"If that node is really down: kubectl delete pod {identity.name} -n {identity.namespace} --force"
        return Answer(identity, "terminating", summary, "NodeLost", advice=[advice])
    if pod.terminating:
        return Answer(identity, "terminating", f"{title} is being deleted, and holds its quota until it is gone.")
    if pod.waiting and pod.waiting.root:
        return _explain_gated_child(survey, pod, pod.waiting.root, events)
    if pending := survey.state.pending.get(identity):
        return explain_waiter(survey, pending)
    if phase == "Pending":
        return explain_pending(survey, identity)
    if phase == "Running" and lost:
        summary = f"{title} may no longer be running: its node {_with_outages(survey, [lost])}."
        later = "Otherwise Kubernetes evicts the pod, by default after five minutes, and its controller replaces it."
        advice = mend_node(lost) if survey.state.nodes.node(lost) else "Kubernetes deletes such a pod within minutes."
        details = [later] if pod.owner and survey.state.nodes.node(lost) else []
        return Answer(identity, "unreachable", summary, "NodeLost", details, advice=[advice])
    if phase == "Running":
        return Answer(identity, "running", f"{title} is running on {pod.node}.")
    return Answer(identity, "starting", f"{title} is in phase {phase}: its node {pod.node} does not report on it.")


def _explain_gated_child(survey: Survey, pod: PodRecord, root: str, events: Events) -> Answer:
    job, identity = survey.state.job(root), pod.identity
    if gang_named_by(root) and (answer := _explain_member(survey, pod)):
        return answer
    if job and (job.suspended or (job.stamp and job.stamp.state == State.WAITING)):
        answer = _explain_job(survey, job, events)
        answer.details.append(f"{title_of(identity)} is gated until then.")
        return replace(answer, identity=identity)
    if job and (growth := _explain_growth(survey, job)):
        return replace(growth, identity=identity)
    workload, root = stored_workload(survey, identity), job.uid if job else root
    answer = Answer(identity, "gated", f"{workload.title} is gated until it gets a slot of its owner's plan.")
    unreadable = [each for each in stale_kinds(survey.state) if each in survey.state.kinds.by_resource]
    if job is None and unreadable:
        answer.reason = Reason.UNAVAILABLE
        answer.details.append(f"Its owner was not found, and {listed(unreadable)} cannot be listed.")
        answer.advice.append("`gpuwarden doctor` says what to mend.")
        return answer
    if not survey.has_policy:
        answer.reason, answer.advice = "NoPolicy", [NEEDS_POLICY]
    else:
        decision = admit_pod(Candidate(POD, survey.workloads[identity], workload), root, survey.state, "").decision
        if decision.verdict == Verdict.ADMIT:
            answer.reason = "AboutToStart"
            answer.advice.append("A slot is free now. If it stays gated, gpuwarden is down: run `gpuwarden doctor`.")
            return answer
        add_decision(survey, answer, workload, decision)
    if job and (out := [each for each in _planned_nodes(survey, identity, job) if outage_of(survey.state, each)]):
        answer.summary = f"{workload.title} is gated: its planned node {_with_outages(survey, out)}."
        found = filter(None, map(survey.state.nodes.node, out[:3]))
        answer.advice[:0] = (mend_node(each.name, cordoned=each.ready) for each in found)
    return answer


def _explain_member(survey: Survey, pod: PodRecord) -> Answer | None:
    """None if its gang is stored, and has a place for it."""
    identity, member = pod.identity, pod.member
    gang = Gang(gang_of(identity.namespace, member), survey.state) if member else None
    if not (member and gang) or gang.leaves_out(member):
        workload = stored_workload(survey, identity)
        answer = Answer(identity, "gated", f"{workload.title} is no part of a gang, and is gated until it fits.")
        if survey.has_policy:
            add_decision(survey, answer, workload, decide_as_new(survey, workload))
        return answer
    if gang.stored and not (gang.stored.running and gang.holds_back(member)):
        return None
    if member.source.is_pod_group and not gang.wanted:
        summary = f"{title_of(identity)} {incomplete(member.of, len(gang.gated), gang.size)}."
        advice = "Create the others. If they are being refused, `gpuwarden audit list --verdict deny` says why."
        return Answer(identity, "gated", summary, "GroupIncomplete", advice=[advice])
    summary = f"{title_of(identity)} is gated until its gang is decided, once any pods of an earlier one have gone."
    advice = f"If it stays so, see its Events, and run `gpuwarden doctor`: kubectl describe pod {identity.name}"
    return Answer(identity, "gated", summary, "AboutToStart", advice=[f"{advice} -n {identity.namespace}"])


def _planned_nodes(survey: Survey, pod: Identity, job: JobRecord) -> list[str]:
    """The node of its rank if that slot is open to it, or else those of all open slots."""
    pod_set, rank = place_of(Raw(survey.workloads[pod]), job.uid, survey.state)
    slots = survey.state.accounts.slots(job.uid, pod_set)
    if slots is None:
        return []
    open_slots = sorted(filter(None, {*slots.vacant, *slots.stranded(survey.state.nodes)}))
    own = slots.by_rank[rank : rank + 1] if rank is not None else ()
    return [each for each in own if each in open_slots] or open_slots
