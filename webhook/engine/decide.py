"""The one decision that the webhook, the controller and the commands all make."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from webhook.engine.defaulting import defaulted, priority_of, with_levels
from webhook.engine.filters import labelled, passing
from webhook.engine.flavor_assigner import Failure, ResolvedWorkload, assign_flavors, without_nodes
from webhook.engine.flavors import merged
from webhook.engine.quota import Ledger
from webhook.engine.room import NodeSnapshot
from webhook.engine.validation import check_against_queue, guard, resolve_queue, skip_reason
from webhook.engine.view import ClusterView, NodeView
from webhook.engine.warnings import warnings_for
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.obstacles import BehindInLine
from webhook.model.workload import Workload
from webhook.policy.compiled import Policy


@dataclass(frozen=True, slots=True)
class History:
    """What is already true of a workload that is decided again."""

    # For a running Job that grows: its queue, and what it holds by pod set.
    queue: str = ""
    running: Mapping[str, Assignment] = field(default_factory=dict)
    # Nodes that failed it, used again only when nothing else fits.
    avoid: tuple[str, ...] = ()
    # It waits already, so it cannot be behind itself.
    in_line: bool = False


_NEW = History()


def decide(workload: Workload, policy: Policy, state: ClusterView, history: History = _NEW) -> Decision:
    resolved = resolve(workload, policy, state, history)
    if isinstance(resolved, Decision):
        decision = resolved
    elif workload.suspended:
        decision = _while_suspended(resolved, state)
    else:
        decision = _decide(workload, resolved, state, history)
    if decision.reason in (Reason.EXEMPT, Reason.NOT_GOVERNED):
        return decision
    warnings = warnings_for(resolved, decision.assignments) if isinstance(resolved, ResolvedWorkload) else ()
    return replace(decision, warnings=(*workload.warnings, *warnings))


def resolve(
    workload: Workload, policy: Policy, state: ClusterView, history: History = _NEW
) -> ResolvedWorkload | Decision:
    """What it asks of its queue, or the answer when it does not get that far."""
    if reason := skip_reason(workload, policy, state.nodes.plugins):
        return Decision(Verdict.SKIP, reason)
    queue = guard(workload, policy) or resolve_queue(workload, policy, state.catalog)
    if isinstance(queue, Decision):
        return queue
    queue = policy.queues.get(history.queue, queue)
    behaviour = policy.behaviour(queue.name if queue else "")
    pod_sets = tuple(
        defaulted(workload, each, behaviour, state.catalog, state.nodes.plugins) for each in workload.pod_sets
    )
    pod_sets = with_levels(pod_sets, policy, queue)
    for pod_set in pod_sets:
        if refused := check_against_queue(pod_set, policy, queue, state.nodes.plugins):
            return refused
    return ResolvedWorkload(
        policy, queue, pod_sets, state.nodes.plugins, workload.placeable, history.running, workload.identity
    )


def fit_now(
    resolved: ResolvedWorkload, ledger: Ledger, state: ClusterView, avoid: tuple[str, ...]
) -> tuple[Assignment, ...] | Failure:
    """The first half of `decide`: all that is needed to learn that a waiter must go on waiting."""
    if _has_preferences(resolved, state.nodes):
        result = assign_flavors(resolved, ledger, NodeSnapshot(state.nodes, avoid=avoid, preferred_only=True))
        if not isinstance(result, Failure):
            return result
    result = assign_flavors(resolved, ledger, NodeSnapshot(state.nodes, avoid=avoid))
    if avoid and isinstance(result, Failure) and result.within_quota:
        result = assign_flavors(resolved, ledger, NodeSnapshot(state.nodes))
    if (
        isinstance(result, Failure)
        and result.within_quota
        and resolved.placeable
        and not resolved.running
        and resolved.policy.behaviour(resolved.queue_name).no_room == "Admit"
        and not isinstance(ideal := assign_flavors(resolved, ledger, NodeSnapshot(state.nodes, ideal=True)), Failure)
    ):
        return tuple(map(without_nodes, ideal))
    return result


def _decide(workload: Workload, resolved: ResolvedWorkload, state: ClusterView, history: History) -> Decision:
    ledger = Ledger(state.usage, state.credit(workload.identity), bool(history.running))
    queue, priority = resolved.queue_name, priority_of(workload, state.catalog)
    ahead = state.waiting_ahead(queue, priority, workload.identity)
    can_wait = workload.placeable and not history.running
    result = fit_now(resolved, ledger, state, history.avoid)
    if not isinstance(result, Failure):
        if not (ahead and resolved.queue and resolved.queue.strict_fifo) or history.in_line:
            return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, result, priority=priority)
        refused, waits = Decision(Verdict.DENY, Reason.OVER_QUOTA, queue, obstacles=(BehindInLine(queue, ahead),)), True
    else:
        reason, failure = _classify(resolved, ledger, state, result)
        refused = Decision(Verdict.DENY, reason, queue, obstacles=tuple(each() for each in failure.obstacles))
        behaviour = resolved.policy.behaviour(queue)
        action = {
            Reason.NO_ROOM: behaviour.no_room,
            Reason.OVER_QUOTA: behaviour.over_quota,
            Reason.IMPOSSIBLE: behaviour.impossible,
        }[reason]
        waits = action == "Wait"
    if history.in_line or (waits and can_wait):
        return replace(refused, verdict=Verdict.WAIT, priority=priority, position=ahead + 1)
    return refused


def _classify(resolved: ResolvedWorkload, ledger: Ledger, state: ClusterView, now: Failure) -> tuple[Reason, Failure]:
    """Imagine the nodes idle, and then the queues empty too. The last attempt that fails says why."""
    ideal = NodeSnapshot(state.nodes, ideal=True)
    with_idle_nodes = assign_flavors(resolved, ledger, ideal)
    if not isinstance(with_idle_nodes, Failure):
        return Reason.NO_ROOM, now
    with_nothing_running = assign_flavors(resolved, Ledger(), ideal)
    if not isinstance(with_nothing_running, Failure):
        return Reason.OVER_QUOTA, with_idle_nodes
    return Reason.IMPOSSIBLE, with_nothing_running


def _while_suspended(resolved: ResolvedWorkload, state: ClusterView) -> Decision:
    """It costs nothing yet, but its author should hear now if it could never start."""
    result = assign_flavors(resolved, Ledger(), NodeSnapshot(state.nodes, ideal=True))
    if isinstance(result, Failure) and resolved.policy.behaviour(resolved.queue_name).impossible == "Reject":
        obstacles = tuple(each() for each in result.obstacles)
        return Decision(Verdict.DENY, Reason.IMPOSSIBLE, resolved.queue_name, obstacles=obstacles)
    return Decision(Verdict.SKIP, Reason.SUSPENDED, resolved.queue_name)


def _has_preferences(resolved: ResolvedWorkload, nodes: NodeView) -> bool:
    """Whether a plugin would rather not use some node."""
    any_flavor = merged(resolved.policy, ())
    rules = (plugin.preferred(each, any_flavor) for each in resolved.pod_sets for plugin in nodes.plugins)
    return any((nodes.matching(labelled(())) != nodes.matching(passing(rule))).any() for rule in rules if rule)
