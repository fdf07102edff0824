"""Turning the scheduler's actions into writes and Events. Each write passes through our own webhooks."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from webhook.admission.assumptions import Assumptions
from webhook.audit.recorder import Recorder
from webhook.kube.api import JSON_PATCH, MERGE_PATCH, Api, ApiError
from webhook.kube.events import Events
from webhook.model.decision import EvictionReason
from webhook.model.raw import Json, Malformed
from webhook.model.stamp import stamp_text
from webhook.model.workload import Identity
from webhook.mutation.patches import difference, get_at, merged, pointer
from webhook.scheduler.actions import Action, Amend, Create, Delete, Evict, Notify, Update, Write
from webhook.scheduler.eviction import back_in_queue, event_for, note_for_replacement, suspension_of_owner
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.subjects import subjects_of
from webhook.state.cluster import ClusterState
from webhook.state.leadership import NotLeader, Unavailable
from webhook.workloads.adapter import Stop

log = logging.getLogger(__name__)

_THREADS = 8
# Status updates are no reason for a write to fail, so the resourceVersion is not among these.
_MUST_BE_UNCHANGED = (("metadata", "uid"), ("metadata", "generation"), ("metadata", "annotations"))

Send = Callable[[], None]


class Executor:
    def __init__(self, api: Api, assumptions: Assumptions, writes: Writes, events: Events, recorder: Recorder) -> None:
        self._api, self._assumptions, self._writes, self._events = api, assumptions, writes, events
        self._recorder = recorder
        self._pool = ThreadPoolExecutor(_THREADS, "write")

    def execute(self, action: Action, state: ClusterState) -> None:
        """Begins the action. Call it under the lock of its cycle; the I/O happens on other threads."""
        if isinstance(action, Notify):
            self._notify(action)
            return
        try:
            send = self._prepare(action, state)
        except Exception as error:
            # To be logged and reported like a failed write, outside the lock.
            send = partial(_fail, error)
        self._pool.submit(self._run, action.identity, send)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _prepare(self, action: Write, state: ClusterState) -> Send:
        """Changes the state as the action needs, and returns the I/O that is left to do."""
        match action:
            case Update():
                patch = difference(action.mutation.candidate.obj, action.mutation.obj)
                if action.mutation.stamp:
                    self._assumptions.assume(action.mutation, state, patch)
                return (
                    partial(self._create, action) if isinstance(action, Create) else partial(self._patch, action, patch)
                )
            case Amend():
                return partial(self._amend, action)
            case Delete():
                options = {
                    "preconditions": {"uid": action.uid},
                    **({"gracePeriodSeconds": 0} if action.at_once else {}),
                }
                return partial(self._delete, action.identity, options)
        if action.stop != Stop.DELETE:
            return partial(self._stop_job, action)
        note_for_replacement(action, state, self._assumptions.clock.now())
        return partial(
            self._delete_if_unbound if action.reason == EvictionReason.REPLANNING else self._evict_pod, action
        )

    def _run(self, identity: Identity, send: Send) -> None:
        problem, refused = "", False
        try:
            send()
        except Exception as error:
            problem, refused = _logged(identity, error), isinstance(error, ApiError) and 400 <= error.status < 500
        with self._assumptions.shared.locked() as state:
            self._writes.end(identity, state, self._assumptions.clock.now(), problem, refused)

    def _patch(self, update: Update, patch: list[Json]) -> None:
        source = update.mutation.candidate.obj
        tests = [
            {"op": "test", "path": pointer(*path), "value": value}
            for path in _MUST_BE_UNCHANGED
            if (value := get_at(source, path))
        ]
        stored = self._api.request("PATCH", self._path(update.identity), [*tests, *patch], content_type=JSON_PATCH)
        if stamp_text(stored) != stamp_text(update.mutation.obj):
            raise ApiError(409, "the leader did not know this decision")
        if update.event:
            self._notify(update.event)

    def _create(self, create: Create) -> None:
        # As JSON, a ControllerRevision's `data` is stored byte for byte, and a later patch then seems to change it.
        path = self._path(create.identity._replace(name=""))
        self._api.request("POST", path, create.mutation.obj, content_type="application/yaml")
        if create.event:
            self._notify(create.event)

    def _amend(self, amend: Amend) -> None:
        fields = merged(amend.fields, {"metadata": {"uid": amend.uid}})
        self._api.request("PATCH", self._path(amend.identity), fields, content_type=MERGE_PATCH)

    def _stop_job(self, evict: Evict) -> None:
        """Reads the job first, since the cache keeps too little of one that runs to patch it."""
        with self._assumptions.as_leader() as state:
            first = suspension_of_owner(evict, state, self._assumptions.clock.now())
        if first:
            self._amend(first)
            # Its operator may have stopped the job before we can.
            self._notify(event_for(evict))
            self._recorder.log_eviction(evict)
        source = self._assumptions.leadership.fetch(evict.identity)
        with self._assumptions.as_leader() as state:
            update = back_in_queue(evict, source, state, self._assumptions.clock.now()) if source else None
            send = self._prepare(replace(update, event=None) if first else update, state) if update else None
        if send:
            send()
            if not first:
                self._recorder.log_eviction(evict)

    def _evict_pod(self, evict: Evict) -> None:
        options = {"preconditions": {"uid": evict.uid}}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": evict.identity.namespace, "name": evict.identity.name},
            "deleteOptions": options,
        }
        if evict.past_budgets:
            self._delete(evict.identity, options)
        else:
            self._api.request("POST", f"{self._path(evict.identity)}/eviction", eviction)
        self._notify(event_for(evict))
        self._recorder.log_eviction(evict)

    def _delete_if_unbound(self, evict: Evict) -> None:
        current = self._api.find(self._path(evict.identity))
        if current and not current["spec"].get("nodeName"):
            preconditions = {"uid": evict.uid, "resourceVersion": current["metadata"]["resourceVersion"]}
            self._delete(evict.identity, {"preconditions": preconditions})

    def _delete(self, identity: Identity, options: Json) -> None:
        self._api.request("DELETE", self._path(identity), options)

    def _notify(self, event: Notify) -> None:
        with self._assumptions.shared.locked() as state:
            subjects = subjects_of(event, state)
        for each in subjects:
            self._events.emit(event.identity.namespace, each, event.reason, event.message, warning=event.warning)

    def _path(self, identity: Identity) -> str:
        if not (kind := self._assumptions.shared.watched.get(identity.resource)):
            raise Unavailable("the policy no longer describes its kind")
        return kind.path(identity.namespace, identity.name)


def _fail(error: Exception) -> None:
    raise error


def _logged(identity: Identity, error: Exception) -> str:
    """Logs why a write failed, and returns that in words."""
    name, cause = "/".join(identity), str(error) or type(error).__name__
    if isinstance(error, ApiError | NotLeader | Unavailable | Malformed):
        gone = isinstance(error, ApiError) and error.status == 404
        log.log(logging.DEBUG if gone else logging.INFO, "writing %r: %r", name, cause)
    else:
        log.error("writing %r", name, exc_info=error)
    return cause
