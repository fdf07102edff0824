"""Keeping the estimates for Waiting Events current, apart from the lock."""

from webhook.admission.assumptions import Assumptions
from webhook.scheduler.pending_events import PendingEvents
from webhook.simulation.forecast import estimate_starts, present_of

_SHARE_OF_TIME = 0.01
_LEAST_PAUSE_SECONDS = 5.0
# A forecast has a second state of its own, and that takes memory.
_MOST_OBJECTS = 20_000


class Forecaster:
    def __init__(self, assumptions: Assumptions, events: PendingEvents) -> None:
        self._assumptions, self._events, self._due = assumptions, events, 0.0

    def tick(self) -> None:
        clock = self._assumptions.clock
        if (started := clock.monotonic()) < self._due:
            return
        estimates = {}
        try:
            with self._assumptions.as_leader() as state:
                present = present_of(state) if len(state.pods) + len(state.jobs) <= _MOST_OBJECTS else None
            estimates = estimate_starts(present) if present else {}
        finally:
            self._due = started + max(_LEAST_PAUSE_SECONDS, (clock.monotonic() - started) / _SHARE_OF_TIME)
            with self._assumptions.shared.locked():
                self._events.estimates = self._assumptions.shared.estimates = estimates
