"""The scheduler's cycles in simulated time. Writes are stored, and pods start and stop, at once."""

import heapq
import itertools
import math
from abc import ABC, abstractmethod

from webhook.model.instant import MICROSECONDS, Instant
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation
from webhook.scheduler.actions import Cycle, Evict, Notify, Update
from webhook.scheduler.cycle import Scheduler
from webhook.state.cluster import ClusterState

# No change goes unseen here, so the scheduler need hardly look for missed ones.
_LOOK_AGAIN_SECONDS = 3600.0
# While nothing happens, looks become rarer, so that a job that runs for years does not take hours to play.
_PAUSE_PER_QUIET_SECOND = 0.01
# The scheduler's pauses between searches are not played as waiting, up to this much in one second.
_MOST_FREE_SECONDS = 10.0


class Simulator(ABC):
    """`now` counts whole seconds from `origin`, which is in Unix microseconds."""

    def __init__(self, state: ClusterState, origin: int, most_cycles: float = math.inf) -> None:
        self.state, self.now, self._cycles_left = state, 0, most_cycles
        self._origin, self._ids, self._ticks, self._paused = origin, itertools.count(), 0, 0.0
        self._scheduler = Scheduler(self.new_id, _LOOK_AGAIN_SECONDS)
        self._wake_at, self._changed_at = math.inf, 0
        # A heap of when runs end, each with its number and whether that is by its time limit.
        self._ends: list[tuple[int, int, Identity, bool]] = []
        self._run_numbers: dict[Identity, int] = {}
        state.wall = lambda: self.instant.wall

    @abstractmethod
    def store(self, mutation: Mutation) -> None:
        """Takes in the scheduler's write."""

    @abstractmethod
    def evict(self, action: Evict) -> None: ...

    @abstractmethod
    def finish(self, identity: Identity) -> None: ...

    @property
    def instant(self) -> Instant:
        # Each write takes a microsecond, so that those of one second keep their order.
        return Instant(self._origin + self.now * MICROSECONDS + self._ticks % MICROSECONDS, self.now + self._paused)

    @property
    def is_idle(self) -> bool:
        """Whether no run is due to end."""
        return not self._run_numbers

    @property
    def is_spent(self) -> bool:
        return self._cycles_left <= 0

    def new_id(self) -> str:
        self._ticks += 1
        return f"{next(self._ids):020x}"

    def end_in(self, identity: Identity, seconds: int, *, at_its_limit: bool = False) -> None:
        number = self._run_numbers[identity] = next(self._ids)
        heapq.heappush(self._ends, (self.now + seconds, number, identity, at_its_limit))

    def next_moment(self) -> float:
        while self._ends and self._run_numbers.get(self._ends[0][2]) != self._ends[0][1]:
            heapq.heappop(self._ends)
        return min(self._wake_at, self._ends[0][0] if self._ends else math.inf)

    def advance_to(self, moment: int) -> None:
        """Ends the runs that are due then, and lets waiters have what they leave."""
        self.now, is_due, overdue = moment, self._wake_at <= moment, False
        while self._ends and self._ends[0][0] <= moment:
            _, number, identity, at_its_limit = heapq.heappop(self._ends)
            if self._run_numbers.get(identity) == number:
                del self._run_numbers[identity]
                is_due, overdue, self._changed_at = True, overdue or at_its_limit, moment
                if not at_its_limit:
                    self.finish(identity)
        # A cycle begins only so many writes.
        while overdue:
            self._scheduler.enforce_deadlines(self.state, self.instant, cycle := Cycle())
            self._execute(cycle)
            overdue = any(isinstance(each, Evict) for each in cycle.actions)
        if is_due:
            self.settle()

    def settle(self) -> None:
        """Runs cycles until the scheduler has nothing more to do in this second."""
        state, most = self.state, self._paused + _MOST_FREE_SECONDS
        while True:
            now, generation = self.instant, state.requeue_generation
            self._scheduler.start_work(state, now, cycle := Cycle())
            self._execute(cycle)
            pause = 0 if state.requeue_generation != generation else cycle.again_at - now.monotonic
            self._cycles_left -= 1
            if pause >= 1 or (pause > 0 and self._paused + pause > most) or self.is_spent:
                break
            # A little more, since a sum of floats can fall short.
            self._paused += pause + 1e-5 if pause > 0 else 0
        self._scheduler.writes.forget_finished(state, now)
        pause = max(pause, (self.now - self._changed_at) * _PAUSE_PER_QUIET_SECOND)
        self._wake_at = self.now + math.ceil(pause) if state.pending and pause < math.inf else math.inf

    def note_change(self) -> None:
        self._changed_at = self.now

    def _execute(self, cycle: Cycle) -> None:
        for _, error in cycle.faults:
            raise error
        for action in cycle.actions:
            if isinstance(action, Update):
                self.store(action.mutation)
            elif isinstance(action, Evict):
                self._run_numbers.pop(action.identity, None)
                self.evict(action)
            if not isinstance(action, Notify):
                self._scheduler.writes.end(action.identity, self.state, self.instant)
