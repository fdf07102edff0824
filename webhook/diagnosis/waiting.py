"""Why gpuwarden itself holds a workload back: the decision made again, with all that stands behind it."""

from dataclasses import replace

from webhook.diagnosis import nodes
from webhook.diagnosis.answers import Answer, advice_for_node, advice_for_obstacle
from webhook.diagnosis.privacy import visible_titles
from webhook.diagnosis.queues import holders, pairs_of, quota_record
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.turns import others_started
from webhook.engine import flavors
from webhook.engine.decide import decide
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.explain.decisions import describe
from webhook.explain.starts import describe_start
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.instant import MICROSECONDS, Instant
from webhook.model.obstacles import (
    BehindInLine,
    GroupShortfall,
    KeptFor,
    PluginShortfall,
    QuotaShortfall,
    Restarting,
    RoomShortfall,
    RuleShortfall,
)
from webhook.model.quantities import format_amount
from webhook.model.spans import format_span
from webhook.model.stamp import stamp_of
from webhook.model.text import counted, listed
from webhook.model.workload import Identity, PodSet, Workload
from webhook.policy.compiled import ANY_FLAVOR
from webhook.scheduler.latest_start import latest_start, waits_for_work_to_end
from webhook.scheduler.pending import decide_pending, with_victims
from webhook.state.pending import PendingWorkload
from webhook.state.snapshot import Snapshot
from webhook.workloads.kinds import title_of

_ABOUT_NODES = (RoomShortfall, RuleShortfall, PluginShortfall, GroupShortfall)
_WAITS_FOR = {
    Reason.NO_ROOM: "waits for room on the nodes",
    Reason.OVER_QUOTA: "waits for quota",
    Reason.PREEMPTING: "waits for the work that is evicted for it to stop",
    Reason.INVALID: "waits, and cannot start as it is written",
    Reason.IMPOSSIBLE: "waits for more than the cluster or its queue can ever give",
    Reason.UNAVAILABLE: "waits until gpuwarden can read a kind that it depends on",
}
NEEDS_POLICY = "Ask again with --policy DIR, the folder that gpuwarden runs with."


def stored_workload(survey: Survey, identity: Identity) -> Workload:
    """As if it were running, since that is the question."""
    adapter = survey.adapter(identity)
    return replace(survey.state.read(adapter, survey.workloads[identity], identity.namespace), suspended=False)


def decide_as_new(survey: Survey, workload: Workload) -> Decision:
    return decide(workload, Snapshot(survey.state).replacing(workload))


def explain_waiter(survey: Survey, pending: PendingWorkload) -> Answer:
    state, workload = survey.state, pending.workload
    ahead = [each.identity for each in state.pending.line(pending.queue) if each.key < pending.key]
    answer = Answer(pending.identity, "waiting", "", queue=pending.queue, position=len(ahead) + 1)
    answer.ahead = visible_titles(survey, ahead)
    if not survey.has_policy:
        answer.summary = f"{workload.title} waits in gpuwarden's line. Without the policy, it cannot be told what for."
        answer.reason, answer.advice = "NoPolicy", [NEEDS_POLICY]
        return answer
    now = Instant(round(survey.now.timestamp() * MICROSECONDS), 0.0)
    decision = decide_pending(pending, state, now)
    if decision.verdict == Verdict.ADMIT and not survey.is_shared and _loses_its_turn(survey, answer, pending, now):
        return answer
    decision = with_victims(decision, pending, state, now) if survey.judges_nodes else decision
    restarting = next((each for each in decision.obstacles if isinstance(each, Restarting)), None)
    if restarting or decision.verdict in (Verdict.ADMIT, Verdict.SKIP):
        _needs_no_room(answer, pending, restarting)
        return answer
    add_decision(survey, answer, workload, decision)
    _add_start(survey, answer, pending, decision)
    waits_for = _WAITS_FOR.get(decision.reason, "waits, and the policy no longer lets it start")
    if any(isinstance(each, BehindInLine) for each in decision.obstacles):
        waits_for = f"waits for its turn, behind {counted(len(ahead), 'other')}"
    if any(isinstance(each, KeptFor) and each.decisive for each in decision.obstacles):
        waits_for = "waits, since what is free is kept for others"
    if pending.stamp.evicted_because:
        answer.details.insert(0, f"It was evicted {pending.stamp.evicted_because}.")
    if decision.reason == Reason.PREEMPTING:
        answer.advice.append("It starts by itself once their pods have gone.")
    if decision.reason == Reason.UNAVAILABLE:
        answer.advice.append("`gpuwarden doctor` says what to mend. It then starts by itself, in its turn.")
    if not answer.advice:
        answer.advice.append(
            "It starts by itself once that has changed. To ask for less, delete it and submit it again."
        )
    lost = answer.nearest and any(each.lost_devices for each in answer.nearest.lacks)
    answer.summary = f"{workload.title} {waits_for}{f': {answer.nearest}' if lost else ''}."
    return answer


def _loses_its_turn(survey: Survey, answer: Answer, pending: PendingWorkload, now: Instant) -> bool:
    """Whether others take what it would fit into. If so, the answer says that."""
    with others_started(survey.state, pending.identity, now) as first:
        decision = decide_pending(pending, survey.state, now) if first else None
    if decision is None or decision.verdict == Verdict.ADMIT:
        return False
    behind = f"behind {counted(answer.position - 1, 'other')}" if answer.ahead else "behind other queues' work"
    answer.reason, answer.summary = decision.reason, f"{pending.workload.title} waits for its turn, {behind}."
    answer.details.append(
        f"It fits what is free now, but that goes to {listed(map(title_of, dict.fromkeys(first)), 5)} first."
    )
    _add_start(survey, answer, pending, decision)
    answer.advice += advice_for_obstacle(BehindInLine(pending.queue, answer.position - 1))
    if isinstance(resolved := resolve(pending.workload, survey.state), ResolvedWorkload):
        add_quota(survey, answer, resolved, set())
    return True


def _add_start(survey: Survey, answer: Answer, pending: PendingWorkload, decision: Decision) -> None:
    if not waits_for_work_to_end(decision):
        return
    state, identity = survey.state, pending.identity
    latest, estimate = latest_start(pending, decision, state), survey.estimates(identity).get(identity, 0)
    estimate *= estimate > state.wall()
    answer.latest_start, answer.estimated_start = latest, min(estimate, latest or estimate)
    answer.details += describe_start(latest, estimate, state.wall()) or [
        "No start time can be given: neither time limits nor finished jobs tell when the work in its way will end."
    ]


def explain_suspended(survey: Survey, identity: Identity) -> Answer:
    workload = stored_workload(survey, identity)
    decision = decide_as_new(survey, workload)
    summary = f"{workload.title} is suspended, and not by gpuwarden: its owner or another controller must resume it."
    if (stamp := stamp_of(survey.workloads[identity])) and stamp.evicted_because:
        summary = f"{workload.title} was suspended {stamp.evicted_because}."
    answer = Answer(identity, "suspended", summary, queue=decision.queue)
    if not survey.has_policy:
        answer.details.append("Without the policy, it cannot be told what resuming it would bring.")
    elif decision.verdict in (Verdict.DENY, Verdict.WAIT):
        outcome = "be refused" if decision.verdict == Verdict.DENY else "wait"
        answer.details.append(f"Resumed now, it would {outcome}:")
        add_decision(survey, answer, workload, decision)
    elif decision.verdict == Verdict.ADMIT:
        answer.details.append("Resumed now, it would be admitted.")
    job = survey.state.jobs[identity]
    where = f" on its {job.top_owner.kind}" if job.top_owner and job.top_owner.kind != "RayService" else ""
    advice = f"Set {'.'.join(job.adapter.suspend_path or ())} to false{where} to resume it."
    answer.advice.insert(0, "Its pods are being deleted, and new ones join the line." if job.gang else advice)
    answer.reason = Reason.SUSPENDED
    return answer


def add_decision(survey: Survey, answer: Answer, workload: Workload, decision: Decision) -> None:
    state = survey.state
    answer.reason = decision.reason
    first, *rest = describe(workload, replace(decision, position=0)).split("\n")
    answer.details += [f"It{first.removeprefix(workload.title)}", *(each.strip() for each in rest)]
    answer.advice += [each for obstacle in decision.obstacles for each in advice_for_obstacle(obstacle)]
    resolved = resolve(workload, state)
    if not isinstance(resolved, ResolvedWorkload):
        return
    add_quota(
        survey, answer, resolved, {each.resource for each in decision.obstacles if isinstance(each, QuotaShortfall)}
    )
    short = [each for each in decision.obstacles if isinstance(each, _ABOUT_NODES)]
    if short and survey.judges_nodes:
        # An obstacle that is about several pod sets is best shown by the one with the most devices.
        named = (each for each in resolved.pod_sets if each.name == getattr(short[0], "pod_set", None))
        pod_set = next(named, None) or max(resolved.pod_sets, key=lambda each: _devices(resolved, each))
        within_quota = {each.flavor for each in short}
        choices = [each for each in _flavor_choices(resolved, pod_set) if each.name in within_quota] or _flavor_choices(
            resolved, pod_set
        )
        fits = nodes.judge_nodes(state, [resolved.flavored(pod_set, each) for each in choices])
        answer.nodes, answer.nearest = nodes.grouped(fits), nodes.nearest_miss(fits)
        answer.advice += advice_for_node(answer.nearest) if answer.nearest else []


def add_quota(survey: Survey, answer: Answer, resolved: ResolvedWorkload, scarce: set[str]) -> None:
    """Adds the quota of the accelerators that it asks for, and of whatever else has run out."""
    if resolved.queue is None:
        return
    state, needed = survey.state, dict[tuple[str, str], int]()
    for pod_set in resolved.pod_sets:
        usable = {ANY_FLAVOR, *(name for choice in _flavor_choices(resolved, pod_set) for name in choice.flavors)}
        for flavor, resource in pairs_of(state, resolved.queue):
            matters = resource in scarce or state.policy.is_accelerator(resource)
            if flavor in usable and matters and (amount := pod_set.requests.get(resource, 0) * pod_set.count):
                needed[flavor, resource] = needed.get((flavor, resource), 0) + amount
    answer.queue = resolved.queue_name
    answer.quota = [
        {**quota_record(state, resolved.queue, pair), "needed": format_amount(pair[1], amount)}
        for pair, amount in needed.items()
    ]
    answer.holders = holders(survey, resolved.queue, needed)


def _devices(resolved: ResolvedWorkload, pod_set: PodSet) -> int:
    return sum(amount for name, amount in pod_set.requests.items() if resolved.policy.is_accelerator(name))


def _flavor_choices(resolved: ResolvedWorkload, pod_set: PodSet) -> list[flavors.FlavorChoice]:
    choices = flavors.flavor_choices(resolved.policy, resolved.queue, pod_set)
    return [each for each in choices if not flavors.mismatch(each, pod_set)]


def _needs_no_room(answer: Answer, pending: PendingWorkload, restarting: Restarting | None) -> None:
    title = title_of(pending.identity)
    answer.reason = "Replanning" if pending.stamp.replans else "AboutToStart"
    stopped = "planned again after a node failed it, and starts"
    if restarting and restarting.cause:
        answer.reason, stopped = "Evicted", f"evicted {restarting.cause}. It may start again"
    if restarting and restarting.pods_left:
        answer.summary = f"{title} was {stopped} once its old pods are gone."
        answer.advice.append("If a pod stays Terminating on a dead node, delete it with --force, or delete the Node.")
    elif restarting:
        pause = format_span(restarting.backoff_seconds)
        answer.summary = f"{title} was {stopped} in {pause}."
    else:
        answer.summary = f"{title} fits now, and should start within seconds."
        answer.advice.append(
            "If it stays, gpuwarden is down or runs another policy than this one: run `gpuwarden doctor`."
        )
