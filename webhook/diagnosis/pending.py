"""Why a pod that gpuwarden does not hold back is still Pending."""

from dataclasses import replace

from webhook.diagnosis import nodes, volcano
from webhook.diagnosis.answers import Answer, advice_for_node
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.waiting import add_quota, stored_workload
from webhook.engine.defaulting import defaulted
from webhook.engine.flavors import merged
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.model import keys
from webhook.model.raw import Raw
from webhook.model.spans import format_span
from webhook.model.text import counted, listed
from webhook.model.workload import NO_QUEUE, Identity, PodSet
from webhook.plugins.numa.plugin import Numa
from webhook.policy.settings import Behaviour
from webhook.workloads.kinds import title_of
from webhook.workloads.pod import gates_of


def explain_pending(survey: Survey, identity: Identity) -> Answer:
    state, raw, workload = survey.state, Raw(survey.workloads[identity]), stored_workload(survey, identity)
    pod, age = state.pods[identity], survey.age(identity)
    start = f"{workload.title} " + ("is Pending" if age is None else f"has been Pending for {format_span(age)}")
    if pod.node:
        return _bound(survey, identity, raw, start)
    if gates := gates_of(raw):
        summary = f"{start} behind the scheduling gate {listed(gates)}, which gpuwarden did not set."
        return Answer(identity, "gated", summary, "ForeignGate", advice=["Ask the controller that owns that gate."])
    # As the scheduler sees it: whatever flavor it has is in its own selector by now.
    plugins = state.plugins
    pod_set = replace(defaulted(workload, workload.pod_sets[0], Behaviour(), state), topology=None)
    # Of what the plugins check, only NUMA zones are known to a scheduler, and only to Volcano.
    if pod_set.scheduler == keys.VOLCANO:
        pod_set = replace(pod_set, plugins={name: each for name, each in pod_set.plugins.items() if name == Numa.name})
    else:
        pod_set = replace(pod_set, plugins={}, exclusive=())
    flavored = ResolvedWorkload(state.policy, None, (pod_set,), plugins).flavored(pod_set, merged(state.policy, ()))
    fits = nodes.judge_nodes(state, [flavored], state.accounts.pod_usage(identity)) if survey.judges_nodes else []
    answer = Answer(identity, "pending", "", "NoRoom", nodes=nodes.grouped(fits))
    if fitting := [each.node.name for each in fits if each.cause == nodes.FITS]:
        answer.reason, answer.summary = "NotScheduled", f"{start}, though it fits on {listed(fitting, 3)}."
        if pod.assigned and (rivals := volcano.rival_waiters(survey, identity)):
            waiters = listed((f"{title_of(each)} in its queue {queue}" for each, queue in rivals.items()), 3)
            answer.reason = "VolcanoShare"
            answer.summary += f" Volcano is likely keeping that room for what waits: {waiters}."
            answer.advice.append(volcano.ADVICE)
        answer.advice += _other_causes(survey, identity, pod_set, raw)
    elif miss := nodes.nearest_miss(fits):
        answer.nearest, answer.summary = miss, f"{start}: {miss}."
        answer.details.append(f"That is the nearest miss of {counted(len(fits), 'node')}; none takes it.")
        answer.advice += advice_for_node(miss)
    elif not survey.judges_nodes:
        answer.reason, answer.summary = (
            "NotScheduled",
            f"{start}. An administrator's `why` can say which node is nearest.",
        )
    else:
        answer.summary = f"{start}: the cluster has no nodes."
    if pod.assigned and pod.assigned.pinned:
        answer.details.append(f"gpuwarden pinned it to {pod.assigned.planned_node or 'one domain'}.")
    if identity in state.lookups.unbound:
        answer.advice.append(
            "gpuwarden plans it again by itself; if that does not happen within minutes, run `gpuwarden doctor`."
            if pod.owner
            else "Delete it and create it again to have it placed afresh."
        )
    elif not pod.assigned:
        answer.details.append("gpuwarden did not admit it, so it is the scheduler that it waits for.")
    for each in raw.at("status").each("conditions"):
        if each.text("type") == "PodScheduled" and each.text("message"):
            answer.details.append(f"The scheduler says: {each.text('message')}")
    owner = state.owner_of(identity.namespace, pod.owner.uid) if pod.owner else None
    queued = replace(workload, queue_name=state.queue_name_of(pod) or (owner.queue_name if owner else NO_QUEUE))
    if isinstance(resolved := resolve(queued, state), ResolvedWorkload):
        add_quota(survey, answer, resolved, set())
        # Its own share is part of `used` already.
        answer.quota = [{**each, "needed": None} for each in answer.quota]
    return answer


def _other_causes(survey: Survey, identity: Identity, pod_set: PodSet, raw: Raw) -> list[str]:
    catalog, advice = survey.state.catalog, []
    if unbound := [
        each for each in pod_set.volume_claims if catalog.volume_affinities(identity.namespace, each) is None
    ]:
        advice.append(
            f"Its volume claim {listed(unbound)} is missing or not bound: kubectl get pvc -n {identity.namespace}"
        )
    if pod_set.unmodelled:
        advice.append(
            f"Check its {listed(pod_set.unmodelled)}: the scheduler enforces those, and this answer does not."
        )
    scheduler = raw.at("spec").text("schedulerName") or keys.DEFAULT_SCHEDULER
    if not raw.at("status").each("conditions"):
        advice.append(f"No scheduler has looked at it yet: check that the scheduler {scheduler} is running.")
    return advice or [f"The room may be new: {scheduler} tries again within five minutes."]


def _bound(survey: Survey, identity: Identity, raw: Raw, start: str) -> Answer:
    name, status = survey.state.pods[identity].node, raw.at("status")
    node = survey.state.nodes.node(name)
    waiting = [
        f"container {each.text('name')} is in {reason}"
        for each in status.each("initContainerStatuses") + status.each("containerStatuses")
        if (reason := each.at("state", "waiting").text("reason"))
    ]
    cause = listed(waiting, 3) or "the kubelet has not started it"
    if node is None or not node.ready:
        cause = f"that node is {'not Ready' if node else 'gone'}"
    advice = (
        f"Quota and placement are done with. For the rest: kubectl describe pod {identity.name} -n {identity.namespace}"
    )
    return Answer(identity, "starting", f"{start} on {name}: {cause}.", "NotStarted", advice=[advice])
