"""Starting waiters: which one is next, among all queues.

A *pass* looks at every waiter once. It is spread over cycles, each of which starts at most one waiter and does a
bounded amount of work, because creates wait for the lock meanwhile. Within a cycle it keeps the lock, so that a short
line is judged on one state.

So room can be freed after a pass has turned some waiters down, and a later one must not get it first. A pass therefore
sees nothing that was freed after it began: that is for the next one.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from webhook.engine.flavor_assigner import least_borrowing
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.explain.decisions import describe
from webhook.model.decision import Decision, NominationKind, Verdict
from webhook.model.instant import Instant
from webhook.model.obstacles import BehindInLine, Restarting
from webhook.mutation.admit import let_go, mutation_for
from webhook.policy.compiled import Policy
from webhook.scheduler.actions import Admit, Cycle, LetGo, Notify
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.nominator import Kinds, Nominator
from webhook.scheduler.pending import candidate_for, decide_pending, snapshot_for
from webhook.scheduler.prefilter import PreFilter, Sizes, at_its_smallest
from webhook.state.cluster import ClusterState
from webhook.state.peak_usage import PeakUsage
from webhook.state.pending import PendingWorkload, QueueKey
from webhook.state.stale import stale_kinds

# The work of one cycle, and what each step costs of it. The unit is one look by the prefilter, about 10 µs.
WORK_PER_CYCLE = 1500
_READING, _ORDERING, _PLANNING = 40, 10, 60
_PLANNED_PODS_PER_UNIT = 4
# Each look at quota adds up the cohort.
_QUEUES_PER_UNIT = 8
# A pass starts over when the state changes under it. After this many times it also goes on, so that it ends.
_MAX_RESTARTS = 2


@dataclass(order=True, slots=True)
class _Head:
    """A queue's first waiter that has the quota, or may be nominated. Heads go in the order of these fields."""

    borrows: bool
    dominant_share: float
    key: QueueKey
    pending: PendingWorkload = field(compare=False)
    seeks: Kinds = field(compare=False)


@dataclass(slots=True)
class _Pass:
    # The state's requeue generation when it began.
    generation: int
    policy: Policy
    # Queues whose next head is yet to be found, each with the last waiter that was looked at.
    searching: list[tuple[str, QueueKey | None]]
    heads: list[_Head] = field(default_factory=list)
    prefilter: PreFilter = field(default_factory=PreFilter)
    # When the first backoff ends among those that it passed over.
    due: float = math.inf
    # None during its first cycle.
    peak: PeakUsage | None = None

    @property
    def done(self) -> bool:
        return not (self.searching or self.heads)


class Ordering:
    def __init__(self, writes: Writes, sizes: Sizes, nominator: Nominator, new_id: Callable[[], str]) -> None:
        self._writes, self._sizes, self._nominator, self._new_id = writes, sizes, nominator, new_id
        self._pass: _Pass | None = None
        self._restarts = 0
        # The generation at which the front of the queues was last looked at.
        self._seen = -1

    def forget(self) -> None:
        self._pass, self._seen = None, -1

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Adds at most one Admit or Nominate to the cycle. Returns whether it has more to do at once."""
        if self._writes.full:
            # The end of a write is a requeue then.
            return False
        current, generation = self._pass, state.requeue_generation
        if current is None or current.done or current.policy is not state.policy:
            if current is None or current.generation != generation or now.monotonic >= current.due:
                current, self._restarts = self._begin(state, now), 0
            self._advance(current, state, now, cycle)
        elif self._seen == generation:
            self._advance(current, state, now, cycle)
        else:
            fresh, self._restarts = self._begin(state, now), self._restarts + 1
            started = self._advance(fresh, state, now, cycle)
            if fresh.done or self._restarts <= _MAX_RESTARTS:
                current = fresh
            elif started:
                # The front of the queues need not wait for the long pass to end. Look there again next time.
                self._seen = -1
            else:
                self._advance(current, state, now, cycle)
        if not (current.done or current.peak):
            current.peak = PeakUsage(state)
        self._pass = current
        settled = current.done and current.generation == generation
        cycle.run_again(current.due if settled else now.monotonic)
        return not settled

    def _begin(self, state: ClusterState, now: Instant) -> _Pass:
        self._seen = state.requeue_generation
        due = self._nominator.look_again_at(now) if state.pending else math.inf
        return _Pass(self._seen, state.policy, [(name, None) for name in state.pending.queue_names()], due=due)

    def _advance(self, current: _Pass, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Does one cycle's work of the pass, and returns whether that started or nominated a waiter."""
        work = 0
        if current.peak and not current.done:
            current.peak.look(state)
        while work < WORK_PER_CYCLE and not (current.done or self._writes.full):
            head = None if current.searching else heapq.heappop(current.heads)
            if head:
                pending = head.pending
            elif following := state.pending.after(*current.searching.pop()):
                pending = following
            else:
                continue
            # The queue goes on after it, unless one of the steps below says otherwise.
            current.searching.append((pending.queue, pending.key))
            queue = state.policy.queues.get(pending.queue)
            work += queue.pool.root.size // _QUEUES_PER_UNIT if queue else 0
            try:
                if head is None:
                    work += self._consider(pending, current, state, now, cycle)
                elif state.pending.get(pending.identity) is pending and self._start(head, current, state, now, cycle):
                    return True
                else:
                    work += _PLANNING + sum(each.count for each in pending.workload.pod_sets) // _PLANNED_PODS_PER_UNIT
                    work += len(state.running().by_uid) if head.seeks else 0
            except Exception as error:
                self._writes.fault(cycle, pending.identity, now, error)
                current.due, work = min(current.due, self._writes.not_before(pending.identity)), work + _PLANNING
        return False

    def _consider(
        self, pending: PendingWorkload, current: _Pass, state: ClusterState, now: Instant, cycle: Cycle
    ) -> int:
        """Makes it its queue's head if it has the quota, or is due a search. Returns the work done."""
        identity = pending.identity
        if pending.record is None or self._writes.under_way(identity, state) or identity.resource in stale_kinds(state):
            return 1
        if now.monotonic < (not_before := self._writes.not_before(identity)):
            current.due = min(current.due, not_before)
            return 1
        if not state.policy.enforces(identity.namespace):
            self._writes.begin(cycle, LetGo(let_go(candidate_for(pending), state)))
            return _READING
        work = 1 if pending in self._sizes else 1 + _READING
        size, queue, smallest = (
            self._sizes.of(pending),
            state.policy.queues.get(pending.queue),
            at_its_smallest(pending.workload),
        )
        seeks = self._nominator.kinds_for(pending, state, now)
        if seeks and (due := self._nominator.due_at(pending, seeks, state)) > now.monotonic:
            seeks, current.due = (), min(current.due, due)
        # The prefilter knows nothing of credit, or of room that is kept for this one.
        apart = _is_kept_room(pending, state) or state.accounts.credit(identity, pending.record.uid)
        if not (seeks or apart) and current.prefilter.rules_out(smallest, size, queue, state):
            return work
        resolved, ledger = resolve(smallest, state), snapshot_for(pending, state, current.peak).ledger
        # One that the policy refuses, or lets pass, is left to `decide` too.
        height = least_borrowing(resolved, ledger) if isinstance(resolved, ResolvedWorkload) else 0
        if height is None and not seeks:
            current.prefilter.note_misfit(size, state)
        else:
            borrows = NominationKind.WITHIN_QUOTA not in seeks if height is None else height > 0
            share = ledger.dominant_share(queue) if queue else 0.0
            heapq.heappush(current.heads, _Head(borrows, share, pending.key, pending, seeks))
            current.searching.pop()
        return work + _ORDERING

    def _start(self, head: _Head, current: _Pass, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        pending, decision = head.pending, None
        if self._writes.busy(pending.identity, state, now):
            return False
        if head.seeks:
            # Victims are chosen among what runs now, whatever the pass has seen.
            decision = self._nominator.seek(pending, head.seeks, state, now, cycle)
            if decision.nomination:
                return True
        if decision is None or (decision.verdict == Verdict.ADMIT and current.peak):
            decision = decide_pending(pending, state, now, explain=False, peak=current.peak)
        if decision.verdict == Verdict.ADMIT:
            mutation = mutation_for(candidate_for(pending), decision, state, self._new_id(), now.wall)
            self._writes.begin(cycle, Admit(mutation, _admitted(pending, decision)))
            current.prefilter.note_start()
            return True
        match decision.obstacles:
            case [BehindInLine()]:
                # So is everyone after it.
                current.searching.pop()
            case [Restarting(pods_left=pods_left, backoff_seconds=seconds)]:
                if not pods_left:
                    current.due = min(current.due, now.monotonic + seconds)
            case _ if not _is_kept_room(pending, state):
                current.prefilter.note_misfit(self._sizes.of(pending), state)
        return False


def _is_kept_room(pending: PendingWorkload, state: ClusterState) -> bool:
    return bool(pending.stamp.nomination or (state.replacements and pending.workload.owner))


def _admitted(pending: PendingWorkload, decision: Decision) -> Notify:
    """Its Event, with the warnings that a create would have printed."""
    assert pending.record
    sentences = (describe(pending.workload, decision), *(f"Warning: {each}." for each in decision.warnings))
    return Notify(pending.identity, pending.record.uid, "Admitted", " ".join(sentences))
