"""When each of the holder's chores runs."""

import logging
import threading
import time
from collections.abc import Callable

from webhook.admission.assumptions import Assumptions
from webhook.controller.pending_events import PendingEvents
from webhook.controller.repair import Repairer
from webhook.controller.scheduler import Scheduler
from webhook.controller.ungating import Ungater
from webhook.controller.writer import Writer
from webhook.kube.api import Api, ApiError
from webhook.kube.events import Events
from webhook.state.leadership import NotLeader, Unavailable

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5


def attempt(chore: Callable[[], object]) -> None:
    """A chore that cannot run now runs next time, and one that fails must not stop the others."""
    try:
        chore()
    except (NotLeader, Unavailable):
        pass
    except ApiError as error:
        log.warning("%s", error)
    except Exception:
        log.exception("a background task failed")


def repeat(stop: threading.Event, seconds: float, chore: Callable[[], object]) -> None:
    while not stop.wait(seconds):
        attempt(chore)


class Controller:
    def __init__(self, api: Api, assumptions: Assumptions, events: Events) -> None:
        self._assumptions = assumptions
        self._writer = Writer(api, assumptions)
        self._ungater = Ungater(assumptions, self._writer, events)
        self._scheduler = Scheduler(assumptions, self._writer, events)
        self._pending_events = PendingEvents(assumptions, self._writer, events)
        self._repairer = Repairer(assumptions, self._writer, self._ungater, events)

    def run(self, stop: threading.Event) -> None:
        # Repair reads from the API server, and a release must not wait for that.
        threading.Thread(target=repeat, args=(stop, TICK_SECONDS, self._tick), name="repair", daemon=True).start()
        opened = self._assumptions.shared.opened
        while not stop.is_set():
            opened.wait(TICK_SECONDS)
            opened.clear()
            started = time.monotonic()
            # Work that is running already gets room before work that waits.
            attempt(self._ungater.run_pass)
            attempt(self._scheduler.run_pass)
            # Under a storm of events, leave most of the time to admission.
            stop.wait(min(TICK_SECONDS, max(0.02, 2 * (time.monotonic() - started))))
        self._writer.close()

    def _tick(self) -> None:
        attempt(self._repairer.tick)
        attempt(self._pending_events.tick)
        with self._assumptions.shared.locked() as state:
            self._writer.forget_finished(state)
