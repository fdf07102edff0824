"""The leader looks for changed charges, and states them all when it takes over and at the start of each day."""

import time
from collections.abc import Callable

from webhook.admission.assumptions import Assumptions
from webhook.audit.records import logged_updates
from webhook.audit.updates import UsageUpdates
from webhook.model.instant import MICROSECONDS
from webhook.model.raw import Json
from webhook.state.leadership import NotLeader, Unavailable

_DAY = 86_400 * MICROSECONDS
_LOCK_PAUSE_SECONDS = 0.02


class UsageLog:
    def __init__(self, assumptions: Assumptions, updates: UsageUpdates, write: Callable[[Json], None]) -> None:
        self._assumptions, self._updates, self._write = assumptions, updates, write
        self._term: int | None = None
        self._day = 0

    def tick(self) -> None:
        while self.look():
            time.sleep(_LOCK_PAUSE_SECONDS)
        self.flush()

    def flush(self, *, closing: bool = False) -> None:
        while self._updates.is_overdue(now := self._assumptions.clock.wall(), closing=closing):
            self._write(logged_updates(self._assumptions.shared.policy, now))

    def look(self) -> bool:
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
