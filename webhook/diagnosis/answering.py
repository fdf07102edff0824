"""The leader's answers to those who may not list the cluster. They come from its own state, under its lock."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from webhook.admission.assumptions import Assumptions
from webhook.diagnosis.privacy import without_others
from webhook.diagnosis.queues import queue_records
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.why import explain_reference
from webhook.files.errors import InputError
from webhook.model.instant import MICROSECONDS
from webhook.model.raw import Json
from webhook.model.workload import Identity
from webhook.state.leadership import Unavailable

_MAX_ASKERS, _MAX_FETCHES = 16, 12
_PATIENCE_SECONDS = 5.0
# Questions get at most this share of the lock, however many come.
_SHARE_OF_TIME = 0.1


class _NotFetched(Exception):
    def __init__(self, identity: Identity) -> None:
        self.identity = identity


class _Objects(dict[Identity, Json]):
    """The state keeps no whole objects, and they cannot be fetched under the lock."""

    def __missing__(self, identity: Identity) -> Json:
        raise _NotFetched(identity)


class Answers:
    """Each reply has the `answer`, or else an `error`."""

    def __init__(self) -> None:
        self._askers, self._turn, self._next_at = threading.Semaphore(_MAX_ASKERS), threading.Lock(), 0.0

    def why(self, assumptions: Assumptions, namespace: str, reference: str) -> Json:
        """With `eventsOf`, a UID: gpuwarden may not read Events, and the asker may."""

        def answer(survey: Survey) -> Json:
            uids = list[str]()

            def events(_: str, uid: str) -> list[Json]:
                uids.append(uid)
                return []

            found = explain_reference(survey, reference, namespace, events).to_json()
            return {"answer": found, "eventsOf": next(iter(uids), None)}

        return self._reply(assumptions, namespace, answer)

    def queues(self, assumptions: Assumptions, namespace: str) -> Json:
        return self._reply(assumptions, namespace, lambda survey: {"answer": queue_records(survey)})

    def _reply(self, assumptions: Assumptions, namespace: str, answer: Callable[[Survey], Json]) -> Json:
        if not self._askers.acquire(blocking=False):
            raise Unavailable("too many are asking; try again")
        objects = _Objects()
        try:
            for _ in range(_MAX_FETCHES):
                try:
                    reply: Json = without_others(self._in_turn(assumptions, namespace, objects, answer), namespace)
                    return reply
                except _NotFetched as needed:
                    if (found := assumptions.leadership.fetch(needed.identity)) is None:
                        break
                    objects[needed.identity] = found
            raise Unavailable("it is changing, or has too many parts; try again, or ask about one of its pods")
        finally:
            self._askers.release()

    def _in_turn(
        self, assumptions: Assumptions, namespace: str, objects: _Objects, answer: Callable[[Survey], Json]
    ) -> Json:
        if not self._turn.acquire(timeout=_PATIENCE_SECONDS):
            raise Unavailable("too many are asking; try again")
        try:
            time.sleep(max(0.0, self._next_at - time.monotonic()))
            with assumptions.as_leader() as state:
                started, now = time.thread_time(), datetime.fromtimestamp(state.wall() / MICROSECONDS, UTC)
                forecast = assumptions.shared.estimates
                try:
                    return answer(Survey(state, now, True, objects, {}, namespace, True, forecast))
                except InputError as error:
                    return {"error": "; ".join(each.cause for each in error.findings)}
                finally:
                    self._next_at = time.monotonic() + (time.thread_time() - started) / _SHARE_OF_TIME
        finally:
            self._turn.release()
