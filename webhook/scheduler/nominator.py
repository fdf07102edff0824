"""Looking for a waiter's nomination, and storing it in its stamp."""

import math
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace

from webhook.engine.quota import Ledger
from webhook.model.decision import Decision, Nomination, NominationKind, Verdict
from webhook.model.instant import MICROSECONDS, Instant
from webhook.model.obstacles import BehindInLine, Objection, Restarting
from webhook.model.quantities import Resources
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation
from webhook.mutation.stamping import stamped
from webhook.policy.compiled import Queue
from webhook.scheduler.actions import Cycle, Nominate
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.pacing import Pacing
from webhook.scheduler.pending import candidate_for, decide_pending
from webhook.scheduler.prefilter import Sizes, at_its_smallest
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload

Kinds = tuple[NominationKind, ...]
_LONGEST: Kinds = (NominationKind.LONGEST_WAITER,)
_SCAN_SECONDS = 1.0
# A gang's wait counts this many times. One pod mostly finds room by itself, but must not be passed over for ever.
_GANG_WEIGHT = 8


class Nominator:
    def __init__(self, writes: Writes, sizes: Sizes, pacing: Pacing, new_id: Callable[[], str]) -> None:
        self.pacing = pacing
        # Until when: running work that has refused its eviction, and waiters whose nomination had stalled.
        self.immovable: dict[str, float] = {}
        self.resting: dict[Identity, float] = {}
        self._writes, self._sizes, self._new_id = writes, sizes, new_id
        self._aged = deque[PendingWorkload]()
        self._scanned, self._scan_at = (-1, -math.inf), math.inf

    def kinds_for(self, pending: PendingWorkload, state: ClusterState, now: Instant) -> Kinds:
        """Those that a pass should look for. The longest waiter is found apart from passes, since age alone counts."""
        queue, held = state.policy.queues.get(pending.queue), pending.stamp.nomination
        if queue is None or (held and held.kind == NominationKind.PREEMPTOR):
            return ()
        if not (queue.preemption or state.policy.lends) or self._writes.cannot_start(pending.identity, now):
            return ()
        within = _may_be_within_quota(self._sizes.of(pending).least, queue, state)
        kinds: Kinds = (NominationKind.PREEMPTOR,) if queue.preemption and (within or _may_evict(queue, state)) else ()
        if state.policy.lends and within and not (held or self._rests(pending, now)):
            kinds += (NominationKind.WITHIN_QUOTA,)
        return kinds

    def due_at(self, pending: PendingWorkload, kinds: Kinds, state: ClusterState) -> float:
        return max(self.pacing.open_at, self.pacing.worthwhile_at(self._key(pending, kinds), state))

    def look_again_at(self, now: Instant) -> float:
        """When to begin a pass though nothing has happened."""
        rests = (until for until in self.resting.values() if until > now.monotonic)
        return min([now.monotonic + self.pacing.look_again_seconds, *rests])

    def seek(self, pending: PendingWorkload, kinds: Kinds, state: ClusterState, now: Instant, cycle: Cycle) -> Decision:
        """Adds a Nominate to the cycle if the decision has a nomination."""
        decision = self.decide(pending, kinds, state, now)
        if decision.verdict == Verdict.ADMIT or any(
            isinstance(e, BehindInLine | Restarting) for e in decision.obstacles
        ):
            return decision
        self.pacing.spend(state, now)
        if decision.nomination:
            self.store(pending, decision, state, now, cycle)
        else:
            self.pacing.note_fruitless(self._key(pending, kinds), state, now)
        return decision

    def decide(
        self, pending: PendingWorkload, kinds: Collection[NominationKind], state: ClusterState, now: Instant
    ) -> Decision:
        self.immovable = {uid: until for uid, until in self.immovable.items() if until > now.monotonic}
        return decide_pending(pending, state, now, explain=False, seeks=kinds, immovable=self.immovable)

    def store(
        self, pending: PendingWorkload, decision: Decision, state: ClusterState, now: Instant, cycle: Cycle
    ) -> None:
        queue = pending.queue if decision.nomination else pending.stamp.queue
        nomination = dated(decision.nomination, pending.stamp.nomination, now)
        stamp = replace(pending.stamp, id=self._new_id(), queue=queue, nomination=nomination)
        candidate = candidate_for(pending)
        # It was decided without the reasons, which nobody reads here.
        decision = replace(decision, verdict=Verdict.WAIT, obstacles=(Objection("goes on waiting", lasting=False),))
        mutation = Mutation(candidate, decision, *stamped(candidate.adapter, candidate.obj, stamp, {}))
        self._writes.begin(cycle, Nominate(mutation))
        cycle.run_again(now.monotonic)

    def nominate_the_longest(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Tries one of those that have waited long enough, the longest first. Returns whether it added a Nominate."""
        if not (state.pending and state.policy.reserves):
            self._aged.clear()
            return False
        generation, at = self._scanned
        scan_at = self._scan_at if generation == state.requeue_generation else min(self._scan_at, at + _SCAN_SECONDS)
        if not self._aged and scan_at <= now.monotonic:
            self._scanned, self._scan_at = (state.requeue_generation, now.monotonic), math.inf
            self.resting = {identity: until for identity, until in self.resting.items() if until > now.monotonic}
            self._aged = deque(sorted(self._scan(state, now), key=lambda each: _longest_first(each, now)))
        elif not self._aged:
            cycle.run_again(scan_at)
        while self._aged and self.pacing.open_at <= now.monotonic:
            pending = self._aged.popleft()
            if state.pending.get(pending.identity) is not pending or not self._writes.may_write(
                pending.identity, state, now
            ):
                continue
            if (due := self.due_at(pending, _LONGEST, state)) > now.monotonic:
                self._scan_at = min(self._scan_at, max(due, now.monotonic + _SCAN_SECONDS))
                continue
            decision = self.seek(pending, _LONGEST, state, now, cycle)
            if decision.nomination:
                self._aged.clear()
                return True
            if any(isinstance(each, BehindInLine) for each in decision.obstacles):
                self._aged = deque(e for e in self._aged if e.queue != pending.queue or e.key < pending.key)
            break
        cycle.run_again(max(now.monotonic, self.pacing.open_at) if self._aged else self._scan_at)
        return False

    def _scan(self, state: ClusterState, now: Instant) -> Iterator[PendingWorkload]:
        longest = (each for each in state.nominees if each.nomination.kind == NominationKind.LONGEST_WAITER)
        taken = {name for each in longest for one in each.nomination.assignments for name in one.flavors[:1]}
        for name in state.pending.queue_names():
            queue = state.policy.queues.get(name)
            if queue is None or (after := queue.behaviour.reserve_after_seconds) is None:
                continue
            if taken >= queue.flavors:
                continue
            lightest = math.inf
            for pending in state.pending.line(name):
                is_free = not (held := pending.stamp.nomination) or held.kind == NominationKind.WITHIN_QUOTA
                can_start = not self._writes.cannot_start(pending.identity, now)
                if (left := after - (now.wall - pending.stamp.queued_at) / MICROSECONDS) > 0:
                    self._scan_at = min(self._scan_at, now.monotonic + max(left, _SCAN_SECONDS))
                    lightest = min(lightest, pending.key.user_rank)
                elif self._rests(pending, now):
                    self._scan_at = min(self._scan_at, self.resting[pending.identity])
                # One user's old sweep must not keep out, job after job, someone who has had less.
                elif pending.record and pending.key.user_rank <= lightest and is_free and can_start:
                    yield pending

    def _rests(self, pending: PendingWorkload, now: Instant) -> bool:
        return self.resting.get(pending.identity, 0.0) > now.monotonic

    def _key(self, pending: PendingWorkload, kinds: Kinds) -> Hashable:
        """Equal for waiters whose searches would end alike."""
        size, stamp = self._sizes.of(pending), pending.stamp
        classes = tuple(each.priority_class for each in pending.workload.pod_sets)
        return kinds, pending.queue, classes, stamp.preemptions, size.family, tuple(size.amounts.items())


def _longest_first(pending: PendingWorkload, now: Instant) -> tuple[int, Identity]:
    is_gang = sum(each.count for each in at_its_smallest(pending.workload).pod_sets) > 1
    return (pending.stamp.queued_at - now.wall) * (_GANG_WEIGHT if is_gang else 1), pending.identity


def dated(nomination: Nomination | None, held: Nomination | None, now: Instant) -> Nomination | None:
    """It keeps its seniority for as long as it keeps its kind."""
    if nomination is None:
        return None
    return replace(nomination, at=held.at if held and held.kind == nomination.kind else now.wall)


def _may_evict(queue: Queue, state: ClusterState) -> bool:
    """Whether a search could find victims for a waiter that has to borrow now. Most queues only reclaim."""
    preemption, in_a_tree = queue.preemption, len(queue.pool.path()) > 2
    if preemption.within != "Never" or preemption.while_borrowing or in_a_tree:
        return True
    stopping = state.running().stopping.values()
    return bool(state.policy.settings.preemption.fair_sharing) or any(each.queue == queue.name for each in stopping)


def _may_be_within_quota(wanted: Resources, queue: Queue, state: ClusterState) -> bool:
    """A quick test, over all flavors together."""
    ledger, pool, unused = Ledger(state.usage), queue.pool, dict[str, int]()
    for pair in filter(queue.owns, pool.quotas):
        unused[pair[1]] = unused.get(pair[1], 0) + max(0, pool.total.get(pair, 0) - ledger.used(pool, pair))
    return all(wanted.get(resource, 0) <= amount for resource, amount in unused.items())
