"""The thread that runs the scheduler's cycles, and the loop of every other background task."""

import logging
import threading
from collections.abc import Callable, Iterator

from webhook.admission.assumptions import Assumptions
from webhook.audit.recorder import Recorder
from webhook.controller.executor import Executor
from webhook.controller.forecasting import Forecaster
from webhook.kube.api import Api, ApiError
from webhook.kube.events import Events
from webhook.scheduler.actions import Cycle
from webhook.scheduler.cycle import TICK_SECONDS, Scheduler
from webhook.state.cluster import ClusterState
from webhook.state.leadership import NotLeader, Unavailable

log = logging.getLogger(__name__)

_LONG_HOLD_SECONDS = 0.005


def attempt(task: Callable[[], object]) -> None:
    """Runs a task. One that cannot run now runs next time, and one that fails must not end its thread."""
    try:
        task()
    except (NotLeader, Unavailable):
        pass
    except ApiError as error:
        log.warning("%s", error)
    except Exception:
        log.exception("a background task failed")


def repeat(stop: threading.Event, seconds: float, task: Callable[[], object]) -> None:
    while not stop.wait(seconds):
        attempt(task)


class Controller:
    def __init__(self, api: Api, assumptions: Assumptions, events: Events, recorder: Recorder) -> None:
        self._assumptions, self._clock = assumptions, assumptions.clock
        self._scheduler = Scheduler(self._clock.new_id)
        self._executor = Executor(api, assumptions, self._scheduler.writes, events, recorder)
        self.forecaster = Forecaster(assumptions, self._scheduler.events)

    def run(self, stop: threading.Event) -> None:
        requeued = self._assumptions.shared.requeued
        while not stop.is_set():
            # A backoff or a timeout is served at the next tick.
            requeued.wait(TICK_SECONDS)
            requeued.clear()
            started = self._clock.monotonic()
            attempt(lambda: self._run_cycles(stop))
            # Under a storm of events, leave most of the time to admission.
            stop.wait(min(TICK_SECONDS, max(0.02, 2 * (self._clock.monotonic() - started))))
        self._executor.close()

    def _run_cycles(self, stop: threading.Event) -> None:
        """Runs cycles until nothing more is to be done at once, or for one tick."""
        deadline = self._clock.monotonic() + TICK_SECONDS
        while self._run_cycle() and not stop.is_set():
            if self._clock.monotonic() > deadline:
                self._assumptions.shared.requeued.set()
                return

    def _run_cycle(self) -> bool:
        """Returns whether the next is due at once."""
        shared, leadership = self._assumptions.shared, self._assumptions.leadership
        cycle, goes_on = Cycle(), False
        with shared.locked() as state:
            try:
                term, now = leadership.term(), self._clock.now()
                for _ in holds(self._scheduler.steps(state, now, cycle), self._clock.monotonic):
                    self._execute(cycle, state)
                    shared.give_way()
                    if leadership.term() != term:
                        raise NotLeader
                goes_on = cycle.again_at <= now.monotonic
            except (NotLeader, Unavailable):
                self._scheduler.forget()
        for identity, error in cycle.faults:
            log.error("failed on %r", "/".join(identity or ["a cycle"]), exc_info=error)
        return goes_on

    def _execute(self, cycle: Cycle, state: ClusterState) -> None:
        for action in cycle.actions:
            self._executor.execute(action, state)
        cycle.actions.clear()


def holds(steps: Iterator[None], seconds: Callable[[], float]) -> Iterator[None]:
    """Runs a cycle's steps, and yields when the lock should be let go, which includes the end."""
    since = seconds()
    for _ in steps:
        if seconds() - since > _LONG_HOLD_SECONDS:
            yield
            since = seconds()
    yield
