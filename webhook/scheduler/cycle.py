"""The scheduler's cycle: the state and the time go in, and actions come out."""

from collections.abc import Callable, Iterator

from webhook.model.instant import MICROSECONDS, Instant
from webhook.scheduler.actions import Cycle
from webhook.scheduler.adoption import Adopter
from webhook.scheduler.deadlines import Deadlines
from webhook.scheduler.gangs import GangKeeper
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.nominator import Nominator
from webhook.scheduler.ordering import Ordering
from webhook.scheduler.pacing import LOOK_AGAIN_SECONDS, Pacing
from webhook.scheduler.pending_events import PendingEvents
from webhook.scheduler.prefilter import Sizes
from webhook.scheduler.repair import Repairer
from webhook.scheduler.resuming import resume_evicted
from webhook.scheduler.reviewing import Reviewer
from webhook.scheduler.ungate import Ungater
from webhook.state.cluster import ClusterState

# The least time between two looks at what only time brings: timeouts, and Events that are due.
TICK_SECONDS = 0.5


class Scheduler:
    """Remembers passes, timeouts and backoffs from one cycle to the next. None of that has to survive a failover.

    Call it under the state's lock. A cycle brings the state up to its time, and otherwise only reads it.
    """

    def __init__(self, new_id: Callable[[], str], look_again_seconds: float = LOOK_AGAIN_SECONDS) -> None:
        self.writes = Writes()
        self._keeper = GangKeeper(self.writes, new_id)
        self._adopter = Adopter(self.writes, new_id)
        self._ungater = Ungater(self.writes, new_id)
        sizes = Sizes()
        self._nominator = Nominator(self.writes, sizes, Pacing(look_again_seconds), new_id)
        self._reviewer = Reviewer(self.writes, self._nominator, new_id)
        self._ordering = Ordering(self.writes, sizes, self._nominator, new_id)
        self._deadlines = Deadlines(self.writes, new_id)
        self._repairer = Repairer(self.writes, new_id)
        self.events = PendingEvents(self.writes, self._nominator.pacing)
        self._tick_at, self._next_deadline = 0.0, float("inf")
        # Cycles that gated pods have used up in vain. Waiters get as many before those are looked at again.
        self._owed, self._waiters_turn = 0, False

    def steps(self, state: ClusterState, now: Instant, cycle: Cycle) -> Iterator[None]:
        """One cycle, which is a bounded amount of work. Run the next at its `again_at`, or once the state has changed.

        Between two steps, the caller may carry out the actions so far and let go of the lock.
        """
        has_created = False
        with cycle.going_on_after_a_fault():
            has_created = self._keeper.run(state, now, cycle)
        for part in (self.watching,) if has_created else (self._starting, self.watching):
            yield
            with cycle.going_on_after_a_fault():
                yield from part(state, now, cycle)

    def start_work(self, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        """Adopts a job, ungates a pod, or nominates or starts a waiter. What runs gets room before what waits."""
        for _ in self._starting(state, now, cycle):
            pass

    def _starting(self, state: ClusterState, now: Instant, cycle: Cycle) -> Iterator[None]:
        state.advance()
        if state.replacements:
            cycle.run_again(now.monotonic + (state.replacements.next_expiry - now.wall) / MICROSECONDS)
        for part in (self._adopter.run, self._reviewer.run, self._nominator.nominate_the_longest):
            with cycle.going_on_after_a_fault():
                if part(state, now, cycle):
                    return
            yield
        if self._waiters_turn:
            self._owed, self._waiters_turn = self._owed - 1, False
            cycle.run_again(now.monotonic)
        elif not self._ungater.run(state, now, cycle):
            self._owed += not cycle.actions
            return
        self._waiters_turn = self._ordering.run(state, now, cycle) and self._owed > 0
        if not self._waiters_turn:
            self._owed = 0

    def watching(self, state: ClusterState, now: Instant, cycle: Cycle) -> Iterator[None]:
        """Repairs what is stuck, evicts what has run out of time, and tells waiters why they wait."""
        next_event = self._tick_at if state.pending else float("inf")
        if now.monotonic >= self._tick_at:
            self._tick_at = now.monotonic + TICK_SECONDS
            with cycle.going_on_after_a_fault():
                self._repairer.run(state, now, self._ungater.unplaceable, cycle)
            with cycle.going_on_after_a_fault():
                self.enforce_deadlines(state, now, cycle)
            resume_evicted(state, now, self.writes, cycle)
            next_event = self.events.pick(state, now)
            self.writes.forget_finished(state, now)
            yield
        self.events.run(state, now, cycle)
        lookups = state.lookups
        has_timeouts = any(
            (lookups.unbound, lookups.terminating_children, self._ungater.unplaceable, state.owners.evicted)
        )
        cycle.run_again(self._tick_at if has_timeouts else max(self._tick_at, min(next_event, self._next_deadline)))

    def enforce_deadlines(self, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        self._next_deadline = self._deadlines.run(state, now, cycle)

    def forget(self) -> None:
        """Drops what it has seen. Call for time in which no cycle could run, as on a standby."""
        self._owed, self._waiters_turn = 0, False
        self._ungater.forget()
        self._ordering.forget()
        self._repairer.forget()
        self._reviewer.forget()
        self._deadlines.forget()
