"""The latest start that time limits prove for a waiter, if nothing more is submitted."""

import bisect

from webhook.engine.fitting import fit
from webhook.engine.flavor_assigner import Failure
from webhook.engine.others import Running, without_work
from webhook.engine.placer import NodePlacer
from webhook.engine.quota import Ledger, usage_without
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.engine.room import NodeSnapshot
from webhook.model.decision import Decision, Reason
from webhook.model.instant import MICROSECONDS
from webhook.model.obstacles import Restarting, UserShortfall
from webhook.model.quantities import total
from webhook.policy.compiled import Queue
from webhook.scheduler.prefilter import size_of
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload

# It runs under the lock. With more waiters in its way, the time would be too late to be of use anyway.
_MAX_LOOKED_AT, _MAX_RIVALS = 100, 10


def waits_for_work_to_end(decision: Decision) -> bool:
    restarts = any(isinstance(each, Restarting) for each in decision.obstacles)
    return decision.reason in (Reason.OVER_QUOTA, Reason.NO_ROOM) and not restarts


def latest_start(pending: PendingWorkload, decision: Decision, state: ClusterState) -> int:
    """In Unix microseconds; 0 if there is no proof.

    From some time on, it and each waiter that could get in first would fit alone. After that one of them always runs.
    """
    index, held = state.running(), pending.stamp.nomination
    if not index.limited or any(isinstance(each, UserShortfall) for each in decision.obstacles):
        return 0
    if not isinstance(own := resolve(pending.workload, state), ResolvedWorkload) or not own.queue:
        return 0
    if (rivals := _rivals(pending, own.queue, state)) is None:
        return 0
    # A service's next pod takes the place of one that ends.
    ending = sorted(
        (each for each in (*index.limited.values(), *index.stopping.values()) if not each.service), key=_end
    )
    times = [_fits_from(each, ending, state) for each in (own, *rivals)]
    if not all(times):
        return 0
    return max(*times, held.start_by if held else 0) + sum(each.limit_seconds for each in rivals) * MICROSECONDS


def _end(running: Running) -> int:
    return running.gone_by or running.ends_at


def _fits_from(resolved: ResolvedWorkload, ending: list[Running], state: ClusterState) -> int:
    def fits_without_first(count: int) -> bool:
        gone = ending[:count]
        ledger = Ledger(usage_without(state.usage, total(each.usage for each in gone)))
        nodes = without_work(NodeSnapshot(state.nodes), gone)
        return not isinstance(fit(resolved, ledger, NodePlacer(nodes), ()), Failure)

    if not fits_without_first(len(ending)):
        return 0
    count = bisect.bisect_left(range(len(ending)), True, key=fits_without_first)
    return max(state.wall(), _end(ending[count - 1]) if count else 0)


def _rivals(pending: PendingWorkload, queue: Queue, state: ClusterState) -> list[ResolvedWorkload] | None:
    """The waiters that could get in before it; None if one of them could hold it up for an unknown time."""
    rivals = list[ResolvedWorkload]()
    queues = (state.policy.queues.get(name) for name in state.pending.queue_names())
    near = [each for one in queues if one and queue.competes_with(one) for each in state.pending.line(one.name)]
    if queue.strict_fifo and not queue.behaviour.user_fairness:
        near = [each for each in near if each.queue != queue.name or each.key < pending.key]
    if len(near) > _MAX_LOOKED_AT:
        return None
    for other in (each for each in near if each is not pending and each.record):
        resolved = resolve(other.workload, state)
        if not isinstance(resolved, ResolvedWorkload) or _stays_behind(other, pending, state):
            continue
        # Its victims would use the rest of their time later, and its user's cap could keep it a nominee for ever.
        evicts = resolved.queue and (resolved.queue.preemption or resolved.queue.per_user)
        if evicts or state.service_of(other.workload) or not resolved.limit_seconds or len(rivals) == _MAX_RIVALS:
            return None
        rivals.append(resolved)
    return rivals


def _stays_behind(other: PendingWorkload, pending: PendingWorkload, state: ClusterState) -> bool:
    """One that asks for the same, from further back. Kept room proves nothing, since it is dropped when it stalls."""
    is_next = other.queue == pending.queue and pending.key < other.key and not other.stamp.nomination
    keeps_order = not state.policy.behaviour(pending.queue).user_fairness
    return is_next and keeps_order and size_of(other.workload)[:2] == size_of(pending.workload)[:2]
