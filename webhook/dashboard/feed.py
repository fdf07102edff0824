"""Reading the cluster again and again while somebody is looking, and saying how old the last reading is."""

import logging
import threading
import time
from collections.abc import Callable

from webhook.dashboard.overview import Overview
from webhook.files.errors import InputError
from webhook.model.raw import Json, Malformed
from webhook.model.spans import format_span

log = logging.getLogger(__name__)

_LEAST_PAUSE_SECONDS = 2.0
# Each reading lists the whole cluster, so a large one is read less often.
_PAUSE_IN_READINGS = 4
_GRACE_SECONDS = 10.0


class Feed:
    def __init__(self, read: Callable[[], Overview | None], *, is_live: bool) -> None:
        """`read` gives None if nothing has changed. The first reading raises InputError."""
        self._read, self._is_live = read, is_live
        self._read_at, self._problem, self._looked_at = time.monotonic(), "", threading.Event()
        overview = read()
        assert overview
        # Replaced together. A page from another run of the command has another number.
        self.current = (time.time_ns() // 10**6, overview)
        self._seconds = time.monotonic() - self._read_at

    @property
    def _pause(self) -> float:
        return max(_LEAST_PAUSE_SECONDS, _PAUSE_IN_READINGS * self._seconds * self._is_live)

    def run(self) -> None:
        while True:
            time.sleep(self._pause)
            self._looked_at.wait()
            self._looked_at.clear()
            self.refresh()

    def refresh(self) -> None:
        started = time.monotonic()
        try:
            if overview := self._read():
                self.current = (self.current[0] + 1, overview)
            self._read_at, self._seconds, self._problem = started, time.monotonic() - started, ""
        except (InputError, Malformed) as error:
            self._problem = str(error).partition("\n")[0]
        except Exception:
            log.exception("reading the cluster failed")
            self._problem = "a fault of gpuwarden's own; see the command's output"

    def status(self) -> Json:
        self._looked_at.set()
        (version, overview), age = self.current, time.monotonic() - self._read_at
        is_late = self._is_live and age > self._pause + 3 * self._seconds + _GRACE_SECONDS
        when = f"{overview.survey.now:%Y-%m-%d %H:%M:%S} UTC"
        if self._problem or is_late:
            cause = f"It cannot be read now: {self._problem}" if self._problem else "It is being read again."
            text = f"Stale: this is the cluster as it was read {format_span(age)} ago. {cause}"
        elif self._is_live:
            text = f"Live, as of {when}. It is read again after {format_span(self._pause)}."
        else:
            text = f"Not live: a saved cluster{f', taken at {when}' * overview.survey.dated}."
        return {"version": version, "stale": bool(self._problem or is_late), "text": text}
