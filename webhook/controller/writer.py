"""The controller's writes. Each passes through our own webhooks, which commit its claim."""

import logging
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from webhook.admission.assumptions import Assumptions
from webhook.kube.api import JSON_PATCH, Api, ApiError
from webhook.model.raw import Json
from webhook.model.stamp import stamp_text
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation
from webhook.mutation.patches import difference, get_at, pointer
from webhook.state.cluster import ClusterState
from webhook.state.watched import WORKLOAD_KINDS

log = logging.getLogger(__name__)

_THREADS = 8
# Few enough that no hold lapses while its write waits for a thread.
_MAX_IN_FLIGHT = 32
_LONGEST_BACKOFF_SECONDS = 30.0
# Fewer failures in a row than this can be conflicts with somebody's edit.
_LASTING_FAILURES = 3


@dataclass(slots=True)
class _Write:
    id: str = ""
    in_flight: bool = False
    failures: int = 0
    not_before: float = 0.0
    error: str = ""


def new_id() -> str:
    return secrets.token_hex(10)


class Writer:
    """Call its methods under the state's lock; the I/O happens on other threads."""

    def __init__(self, api: Api, assumptions: Assumptions) -> None:
        self._api, self._assumptions = api, assumptions
        self._pool = ThreadPoolExecutor(_THREADS, "write")
        self._writes: dict[Identity, _Write] = {}
        self._in_flight = 0

    @property
    def full(self) -> bool:
        return self._in_flight >= _MAX_IN_FLIGHT

    def under_way(self, identity: Identity, state: ClusterState) -> bool:
        """Whether a write to it has begun that the cache does not show yet."""
        write = self._writes.get(identity)
        return write is not None and (write.in_flight or (write.id in state.assumed and not write.failures))

    def busy(self, identity: Identity, state: ClusterState) -> bool:
        write = self._writes.get(identity)
        return write is not None and (self.under_way(identity, state) or self._assumptions.clock() < write.not_before)

    def lasting_error(self, identity: Identity) -> str:
        write = self._writes.get(identity)
        return write.error if write and write.failures >= _LASTING_FAILURES else ""

    def apply(
        self, mutation: Mutation, source: Json, state: ClusterState, then: Callable[[], None] | None = None
    ) -> None:
        """Take the ruling's hold, and patch the object from `source`, provided that it is still that."""
        patch = difference(source, mutation.obj)
        if mutation.stamp:
            self._assumptions.assume(mutation, state, patch)
        identity = mutation.candidate.workload.identity
        # Status updates are no reason to fail, so this does not test the resourceVersion.
        unchanged = [("metadata", "uid"), ("metadata", "generation"), ("metadata", "annotations")]
        tests = [
            {"op": "test", "path": pointer(*path), "value": value}
            for path in unchanged
            if (value := get_at(source, path))
        ]

        def send() -> None:
            stored = self._api.request("PATCH", path_of(identity), [*tests, *patch], content_type=JSON_PATCH)
            if stamp_text(stored) != stamp_text(mutation.obj):
                raise ApiError(409, "the holder of the Lease did not know this decision")
            if then:
                then()

        self._submit(identity, mutation.stamp.id if mutation.stamp else "", send)

    def delete(self, identity: Identity, uid: str, *, force: bool = False, only_unbound: bool = False) -> None:
        def send() -> None:
            options: Json = {"preconditions": {"uid": uid}, **({"gracePeriodSeconds": 0} if force else {})}
            if only_unbound:
                current = self._api.find(path_of(identity))
                if not current or current["spec"].get("nodeName"):
                    return
                options["preconditions"]["resourceVersion"] = current["metadata"]["resourceVersion"]
            self._api.request("DELETE", path_of(identity), options)

        self._submit(identity, "", send)

    def forget_finished(self, state: ClusterState) -> None:
        now = self._assumptions.clock()
        for identity, write in list(self._writes.items()):
            if not self.busy(identity, state) and now > write.not_before + (
                _LONGEST_BACKOFF_SECONDS if write.failures else 0
            ):
                del self._writes[identity]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _submit(self, identity: Identity, claim: str, send: Callable[[], None]) -> None:
        write = self._writes.setdefault(identity, _Write())
        write.id, write.in_flight = claim, True
        self._in_flight += 1
        self._pool.submit(self._run, identity, write, send)

    def _run(self, identity: Identity, write: _Write, send: Callable[[], None]) -> None:
        failed, refused = True, False
        try:
            send()
            failed = False
        except ApiError as error:
            refused, write.error = 400 <= error.status < 500, str(error)
            log.log(
                logging.DEBUG if error.status == 404 else logging.INFO, "writing %r: %r", "/".join(identity), str(error)
            )
        except Exception:
            log.exception("writing %r", "/".join(identity))
        with self._assumptions.shared.locked() as state:
            was_full = self.full
            self._in_flight -= 1
            write.in_flight = False
            write.failures = write.failures + 1 if failed else 0
            # Without a claim there is no sign of when the cache shows the write, so give it a moment.
            pause = 0.1 * 2 ** min(write.failures, 10) if failed else 0.0 if write.id else 2.0
            write.not_before = self._assumptions.clock() + min(pause, _LONGEST_BACKOFF_SECONDS)
            claim = state.assumed.get(write.id)
            # A committed write that got no clear answer may yet be stored.
            if failed and claim and (refused or not claim.committed):
                state.forget(claim.id)
            state.requeue_generation += was_full or failed


def path_of(identity: Identity) -> str:
    return WORKLOAD_KINDS[identity.resource].path(identity.namespace, identity.name)
