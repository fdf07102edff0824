"""Whether one waiter can start. The scheduler, its Events and `why` all ask here."""

from collections.abc import Collection
from dataclasses import replace

from webhook.engine import decide
from webhook.engine.cases import Pending
from webhook.engine.slots import is_lost
from webhook.model.decision import Decision, NominationKind, Reason, Verdict
from webhook.model.instant import MICROSECONDS, Instant
from webhook.model.obstacles import Objection, Restarting
from webhook.mutation.admit import Candidate, stored_candidate
from webhook.state.cluster import ClusterState
from webhook.state.peak_usage import PeakUsage
from webhook.state.pending import PendingWorkload
from webhook.state.records import JobRecord
from webhook.state.snapshot import Snapshot
from webhook.state.stale import stale_dependency


def decide_pending(
    pending: PendingWorkload,
    state: ClusterState,
    now: Instant,
    *,
    explain: bool = True,
    peak: PeakUsage | None = None,
    seeks: Collection[NominationKind] = (),
    immovable: Collection[str] = (),
) -> Decision:
    """Decides a stored waiter, with its credit, the nodes that failed it, its backoff and its place in the queue."""
    assert pending.record
    if cause := stale_dependency(pending.workload, state):
        obstacle = Objection(f"cannot be decided now: {cause}", lasting=False)
        return Decision(Verdict.WAIT, Reason.UNAVAILABLE, pending.queue, obstacles=(obstacle,))
    stamp = pending.stamp
    avoid = stamp.avoid or state.avoided.by_owner(pending.record.owner)
    case = Pending(avoid, _restarting(pending, state, now), True, seeks, stamp.queued_at, immovable, stamp.preemptions)
    return decide.decide(pending.workload, snapshot_for(pending, state, peak), case, explain=explain)


def with_victims(decision: Decision, pending: PendingWorkload, state: ClusterState, now: Instant) -> Decision:
    """A waiter's decision with whom it is about to evict, or what protects those that it could. That takes a search."""
    queue = state.policy.queues.get(pending.queue)
    if decision.verdict != Verdict.WAIT or decision.reason == Reason.PREEMPTING or not (queue and queue.preemption):
        return decision
    searched = decide_pending(pending, state, now, seeks=(NominationKind.PREEMPTOR,))
    return searched if searched.nomination else replace(searched, nomination=decision.nomination)


def snapshot_for(pending: PendingWorkload, state: ClusterState, peak: PeakUsage | None) -> Snapshot:
    """The state less what its start would replace. Stranded pods may still be running, so they keep their charge."""
    stranded = pending.stamp.was_stopped and pending.record and state.has_children(pending.record.uid)
    return Snapshot(state, peak).replacing(pending.workload, with_credit=not stranded)


def candidate_for(pending: PendingWorkload) -> Candidate:
    assert pending.record and pending.record.source is not None
    return stored_candidate(pending.record.adapter, pending.record.source, pending.workload)


def _restarting(pending: PendingWorkload, state: ClusterState, now: Instant) -> Restarting | None:
    record, stamp = pending.record, pending.stamp
    if not (record and stamp.was_stopped):
        return None
    left = 0
    if info := state.workloads.get(record.uid):
        left = sum(info.children.pods.values())
        if isinstance(record, JobRecord) and len(record.counts) == 1:
            # Those on lost nodes may never go, and their replacements can start beside them.
            leaving = (each for by_slot in info.children.leaving.values() for each in by_slot.items())
            left -= sum(pods for (_, node), pods in leaving if is_lost(node, state.nodes))
    backoff = max(0, stamp.not_before - now.wall) / MICROSECONDS
    return Restarting(stamp.replans, left, backoff, stamp.evicted_because) if left or backoff else None
