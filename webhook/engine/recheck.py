"""Checking a decision that was made earlier, when it is too late to patch in another."""

from collections.abc import Sequence
from dataclasses import replace

from webhook.engine.flavor_assigner import quota_shortfall
from webhook.engine.flavors import merged
from webhook.engine.guarantees import guarantee_shortfall
from webhook.engine.others import Others
from webhook.engine.quota import Ledger, charge_of
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.engine.room import NodeSnapshot
from webhook.engine.users import user_shortfall
from webhook.engine.validation import refusal
from webhook.engine.view import PolicyView
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.pod_rules import CONFLICTS
from webhook.model.quantities import Resources, peak, total_requests
from webhook.model.stamp import Stamp
from webhook.model.workload import Workload
from webhook.policy.compiled import Policy

_RETRY = "Nothing was stored; submit it again"


def recheck(
    workload: Workload,
    view: PolicyView,
    ledger: Ledger,
    nodes: NodeSnapshot,
    stamp: Stamp,
    others: Others,
) -> Decision:
    """Admits the stamp's queue, flavors and nodes at the workload's final size, if they still fit."""
    policy, queue, assignments, running = view.policy, stamp.queue, stamp.assignments, ledger.running
    resolved = resolve(workload, view, queue if running else "")
    if isinstance(resolved, Decision):
        if resolved.verdict == Verdict.SKIP:
            return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, assignments)
        return replace(resolved, verdict=Verdict.DENY)
    by_name = {each.name: each for each in assignments}
    if resolved.queue_name != queue or any(
        each.name not in by_name or each.count > by_name[each.name].count for each in resolved.pod_sets
    ):
        return refusal(Reason.UNAVAILABLE, f"changed its queue or its pod count after it was planned. {_RETRY}")
    if over := user_shortfall(workload, resolved, others):
        return Decision(Verdict.DENY, Reason.OVER_QUOTA, queue, obstacles=(over,))
    final: list[Assignment] = []
    for pod_set in resolved.pod_sets:
        assignment = by_name[pod_set.name]
        assignment = replace(assignment, requests=peak((assignment.requests, pod_set.requests)))
        spent = charge_of(policy, queue, final)
        if short := quota_shortfall(
            policy, resolved.queue, ledger, assignment.flavors, assignment.requests, assignment.count, spent
        ):
            return Decision(Verdict.DENY, Reason.OVER_QUOTA, queue, obstacles=(short,))
        final.append(assignment)
    wanted = total_requests(each for each in final if each.nodes)
    if not running and guarantee_shortfall(policy, resolved.queue, ledger, nodes, wanted):
        return refusal(Reason.UNAVAILABLE, f"would now take what another queue is guaranteed. {_RETRY}", queue=queue)
    if not running and (full := first_full_node(resolved, nodes, final)):
        return refusal(Reason.UNAVAILABLE, f"no longer fits its planned node {full}. {_RETRY}", queue=queue)
    return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, tuple(final))


def first_full_node(resolved: ResolvedWorkload, snapshot: NodeSnapshot, assignments: Sequence[Assignment]) -> str:
    for pod_set, assignment in zip(resolved.pod_sets, assignments, strict=True):
        flavored = resolved.flavored(pod_set, merged(resolved.policy, assignment.flavors))
        room = replace(flavored, applying=CONFLICTS).room(snapshot)
        for name, pods in assignment.nodes.items():
            row = snapshot.nodes.row_of(name)
            if row is None or room[row] < pods:
                return name
        snapshot = snapshot.after(pod_set, assignment.nodes)
    return ""


def decide_resize(
    queue: str, flavors: tuple[str, ...], requests: Resources, policy: Policy, ledger: Ledger
) -> Decision:
    """Checks a running pod's new size against quota. Whether its node has room is the kubelet's to say."""
    if short := quota_shortfall(policy, policy.queues.get(queue), ledger, flavors, requests, 1, {}):
        reason = Reason.IMPOSSIBLE if short.needed > short.ceiling else Reason.OVER_QUOTA
        return Decision(Verdict.DENY, reason, queue, obstacles=(short,))
    return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, (Assignment("main", 1, requests, flavors),))
