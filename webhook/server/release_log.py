"""The holder logs the end of each charge. Its successor makes up for the time in which nobody held the Lease."""

import time
from collections import deque
from collections.abc import Callable

from webhook.audit.records import logged_release
from webhook.kube.leader_election import LeaderElector
from webhook.model.raw import Json
from webhook.state.releases import Release
from webhook.state.shared import SharedState

_MAX_KEPT = 2000


class ReleaseLog:
    def __init__(self, shared: SharedState, leadership: LeaderElector | None, audit: Callable[[Json], None]) -> None:
        self._shared, self._leadership, self._audit = shared, leadership, audit
        self._as_standby: deque[tuple[float, Json]] = deque(maxlen=_MAX_KEPT)

    def note(self, release: Release) -> None:
        state = self._shared.state
        record = logged_release(release, state.policy, state.usage)
        if self._leadership is None or self._leadership.is_leader:
            self._audit(record)
        else:
            self._as_standby.append((time.monotonic(), record))

    def catch_up(self) -> None:
        """What ended in a killed holder's last second may be logged twice."""
        while self._leadership and self._leadership.is_leader and self._as_standby:
            seen_at, record = self._as_standby.popleft()
            if seen_at >= self._leadership.predecessor_heard_at:
                self._audit(record)
