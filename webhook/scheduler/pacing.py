"""How often to search for nominations. A search looks at all running work, and creates wait meanwhile."""

from collections.abc import Hashable

from webhook.model.instant import MICROSECONDS, Instant
from webhook.state.cluster import ClusterState

# Estimated, since the scheduler has no clock.
_SECONDS_PER_SEARCH, _SECONDS_PER_WORKLOAD = 0.001, 0.00001
_SHARE_OF_TIME, _BURST_SECONDS = 0.2, 0.5
# Only a safety net: every change that could let a waiter start is a requeue.
LOOK_AGAIN_SECONDS = 15.0


class Pacing:
    def __init__(self, look_again_seconds: float) -> None:
        self.look_again_seconds = look_again_seconds
        # When the searches so far are paid for.
        self._paid_at = 0.0
        self._cost = _SECONDS_PER_SEARCH
        # By kind of search: the requeue generation and the time at which it last found nothing.
        self._fruitless: dict[Hashable, tuple[int, float]] = {}

    @property
    def open_at(self) -> float:
        return self._paid_at - _BURST_SECONDS / _SHARE_OF_TIME

    def has_time_to_spare(self, now: Instant) -> bool:
        return self._paid_at - now.monotonic < _BURST_SECONDS

    def quiet_seconds(self, state: ClusterState) -> float:
        """How soon to look again though nothing has happened: minimum run times end, and victims get stuck."""
        preemption = state.policy.settings.preemption
        stuck = preemption.stuck_after_seconds if preemption.enabled and state.running().stopping else 0
        least = preemption.min_runtime_seconds if preemption.enabled else 0
        # With time for two more looks after the last one has ended.
        protects = least and state.wall() < state.running().last_admitted_at + (1.2 * least + 2) * MICROSECONDS
        spans = (least if protects else 0, stuck)
        return min([self.look_again_seconds, *(max(1.0, each / 10) for each in spans if each)])

    def worthwhile_at(self, key: Hashable, state: ClusterState) -> float:
        """When this kind of search may find something new. All kinds get their turn before any is repeated."""
        if key not in self._fruitless:
            return 0.0
        generation, at = self._fruitless[key]
        pause = len(self._fruitless) * self._cost / _SHARE_OF_TIME
        return at + (max(pause, self.quiet_seconds(state)) if generation == state.requeue_generation else pause)

    def spend(self, state: ClusterState, now: Instant) -> None:
        self._cost = _SECONDS_PER_SEARCH + _SECONDS_PER_WORKLOAD * len(state.running().by_uid)
        self._paid_at = max(self._paid_at, now.monotonic) + self._cost / _SHARE_OF_TIME

    def note_fruitless(self, key: Hashable, state: ClusterState, now: Instant) -> None:
        self._fruitless.pop(key, None)
        self._fruitless[key] = (state.requeue_generation, now.monotonic)
        forgotten = now.monotonic - 2 * max(LOOK_AGAIN_SECONDS, len(self._fruitless) * self._cost / _SHARE_OF_TIME)
        while self._fruitless[oldest := next(iter(self._fruitless))][1] < forgotten:
            del self._fruitless[oldest]
