"""The leader looks for changed charges, and states them all when it takes over and at the start of each day."""

import time

from webhook.admission.assumptions import Assumptions
from webhook.audit.updates import UsageUpdates
from webhook.model.instant import MICROSECONDS
from webhook.state.leadership import NotLeader, Unavailable

_DAY = 86_400 * MICROSECONDS
_LOCK_PAUSE_SECONDS = 0.02


class UsageLog:
    def __init__(self, assumptions: Assumptions, updates: UsageUpdates) -> None:
        self._assumptions, self._updates = assumptions, updates
        self._term: int | None = None
        self._day = 0

    def tick(self) -> None:
        while self._look():
            time.sleep(_LOCK_PAUSE_SECONDS)

    def _look(self) -> bool:
        with self._assumptions.shared.locked() as state:
            try:
                term, day = self._assumptions.leadership.term(), state.wall() // _DAY
            except (NotLeader, Unavailable):
                self._updates.forget(state)
                self._term = None
                return False
            if term != self._term or (day != self._day and self._updates.is_idle):
                self._term, self._day = term, day
                self._updates.restate(state)
            return self._updates.look(state)
