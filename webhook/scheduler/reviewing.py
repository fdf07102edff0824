"""Keeping stored nominations true: each is confirmed, moved or dropped, and a preemptor's victims are evicted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from webhook.engine.quota import Ledger, charge_of
from webhook.explain.nominations import PREEMPTED_AS
from webhook.model.decision import Nomination, NominationKind, Verdict
from webhook.model.instant import Instant
from webhook.model.workload import Identity
from webhook.scheduler.actions import Cycle, Preemptor
from webhook.scheduler.eviction import eviction_of
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.nominator import Nominator, dated
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload

_PREEMPTOR_SECONDS, _WAITER_SECONDS = 0.1, 1.0
_IMMOVABLE_SECONDS = 600.0
_LEAST_PATIENCE_SECONDS, _USUAL_PATIENCE_SECONDS = 600, 3600
_REST_PER_PATIENCE = 0.1


@dataclass(slots=True)
class _Review:
    # What the last review saw.
    decision_id: str = ""
    generation: int = -1
    at: float = -math.inf
    # The least that has stood in its way, and since when.
    least: float = math.inf
    progress_at: float = 0.0
    stalls_at: float = math.inf


class Reviewer:
    def __init__(self, writes: Writes, nominator: Nominator, new_id: Callable[[], str]) -> None:
        self._writes, self._nominator, self._new_id = writes, nominator, new_id
        self._reviews: dict[Identity, _Review] = {}
        self._stalls: dict[Identity, int] = {}

    def forget(self) -> None:
        self._reviews = {}

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Reviews the one that is most overdue. Returns whether it added a Nominate."""
        waiters = state.nominees.waiters
        self._reviews = {identity: self._reviews.get(identity) or _Review() for identity in waiters}
        self._stalls = {identity: times for identity, times in self._stalls.items() if state.pending.get(identity)}
        if not waiters:
            return False
        due, identity = min((self._due_at(each, state), identity) for identity, each in waiters.items())
        cycle.run_again(max(due, now.monotonic))
        if due > now.monotonic:
            return False
        pending, review = waiters[identity], self._reviews[identity]
        review.decision_id, review.generation, review.at = pending.stamp.id, state.requeue_generation, now.monotonic
        try:
            return self._review(pending, review, state, now, cycle)
        except Exception as error:
            self._writes.fault(cycle, identity, now, error)
            return False

    def _due_at(self, pending: PendingWorkload, state: ClusterState) -> float:
        review, held = self._reviews[pending.identity], pending.stamp.nomination
        changed = review.generation != state.requeue_generation
        if held and held.kind == NominationKind.PREEMPTOR:
            if review.decision_id != pending.stamp.id:
                return -math.inf
            return review.at + (_PREEMPTOR_SECONDS if changed else self._nominator.pacing.quiet_seconds(state))
        pause = _WAITER_SECONDS if changed else self._nominator.pacing.quiet_seconds(state)
        if review.at < review.stalls_at:
            pause = min(pause, review.stalls_at - review.at)
        return max(review.at + pause, self._nominator.pacing.open_at)

    def _review(
        self, pending: PendingWorkload, review: _Review, state: ClusterState, now: Instant, cycle: Cycle
    ) -> bool:
        held = pending.stamp.nomination
        assert held
        if not self._writes.may_write(pending.identity, state, now) or self._awaits_evictions(held, state, now):
            review.generation = -1
            return False
        decision = self._nominator.decide(pending, {held.kind, NominationKind.WITHIN_QUOTA}, state, now)
        if self._writes.cannot_start(pending.identity, now):
            decision = replace(decision, nomination=None)
        elif decision.verdict == Verdict.ADMIT:
            return False
        found = dated(decision.nomination, held, now)
        if found != held or held.start_by > now.wall:
            self._nominator.pacing.spend(state, now)
        if found != held or pending.queue != pending.stamp.queue:
            review.least = math.inf
        elif held.kind == NominationKind.PREEMPTOR:
            self._evict(pending, held, state, now, cycle)
            return False
        elif self._has_stalled(pending, held, review, state, now):
            decision = replace(decision, nomination=None)
        else:
            return False
        self._nominator.store(pending, decision, state, now, cycle)
        return True

    def _awaits_evictions(self, held: Nomination, state: ClusterState, now: Instant) -> bool:
        """Until the cache shows them, a disruption budget could look spent twice."""
        awaits, running = False, state.running().by_uid
        for victim in (found for each in held.victims if (found := running.get(each.uid)) and not found.gone_by):
            if self._writes.lasting_error(victim.identity):
                self._nominator.immovable[victim.uid] = now.monotonic + _IMMOVABLE_SECONDS
            else:
                awaits = awaits or self._writes.busy(victim.identity, state, now)
        return awaits

    def _evict(
        self, pending: PendingWorkload, held: Nomination, state: ClusterState, now: Instant, cycle: Cycle
    ) -> None:
        assert pending.record
        preemptor, running = Preemptor(pending.identity, pending.record.uid, pending.queue), state.running().by_uid
        for victim in held.victims:
            found = running.get(victim.uid)
            if found and not found.gone_by and self._writes.may_write(found.identity, state, now):
                cause = f"for {pending.workload.title} of queue {pending.queue}, which {PREEMPTED_AS[victim.reason]}"
                evict = eviction_of(found, victim.reason, cause, state, self._new_id)
                self._writes.begin(cycle, replace(evict, preemptor=preemptor))
                self._reviews[pending.identity].generation = -1

    def _has_stalled(
        self, pending: PendingWorkload, held: Nomination, review: _Review, state: ClusterState, now: Instant
    ) -> bool:
        """Patience doubles each time, so that it outlasts any work in the end."""
        in_the_way = _in_the_way(pending, held, state)
        if in_the_way < review.least or held.start_by > now.wall:
            review.least, review.progress_at = in_the_way, now.monotonic
        after = state.policy.behaviour(pending.queue).reserve_after_seconds
        patience = max(_LEAST_PATIENCE_SECONDS, _USUAL_PATIENCE_SECONDS if after is None else after)
        stalls = self._stalls.get(pending.identity, 0)
        review.stalls_at = review.progress_at + patience * 2**stalls
        if now.monotonic < review.stalls_at:
            return False
        self._stalls[pending.identity] = stalls + 1
        self._nominator.resting[pending.identity] = now.monotonic + patience * _REST_PER_PATIENCE
        return True


def _in_the_way(pending: PendingWorkload, held: Nomination, state: ClusterState) -> int:
    """The workloads on its nodes, and the quota that it lacks. Only a fall in it means anything."""
    running, ledger, queue = state.running(), Ledger(state.usage), state.policy.queues[pending.queue]
    there = {each.uid for one in held.assignments for name in one.nodes for each in running.on_node(name)}
    charge = charge_of(state.policy, pending.queue, held.assignments)
    return len(there) + sum(max(0, amount - ledger.available(queue, key[1:])) for key, amount in charge.items())
