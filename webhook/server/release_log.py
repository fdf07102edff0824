"""The leader logs the end of each charge. Its successor makes up for the time in which nobody held the Lease."""

import time
from collections import deque

from webhook.audit.recorder import Recorder
from webhook.kube.leader_election import LeaderElector
from webhook.model.raw import Json
from webhook.state.releases import Release

_MAX_KEPT = 2000


class ReleaseLog:
    def __init__(self, recorder: Recorder, leadership: LeaderElector | None) -> None:
        self._recorder, self._leadership = recorder, leadership
        self._as_standby: deque[tuple[float, Json]] = deque(maxlen=_MAX_KEPT)

    def note(self, release: Release) -> None:
        record = self._recorder.release_record(release)
        if self._leadership is None or self._leadership.is_leader:
            self._recorder.write(record)
        else:
            self._as_standby.append((time.monotonic(), record))

    def catch_up(self) -> None:
        """What ended in a killed leader's last second may be logged twice."""
        while self._leadership and self._leadership.is_leader and self._as_standby:
            seen_at, record = self._as_standby.popleft()
            if seen_at >= self._leadership.predecessor_heard_at:
                self._recorder.write(record)
