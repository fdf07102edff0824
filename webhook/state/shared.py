"""The state behind its one lock."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from webhook.model.watched import Key, WatchedKind
from webhook.model.workload import Identity
from webhook.policy.compiled import Policy
from webhook.state.claims import DRA_KINDS
from webhook.state.cluster import ClusterState
from webhook.workloads.kinds import Kinds

_TURN_SECONDS = 0.0005


class SharedState:
    """Use the state only inside `locked`, and do no I/O there. docs/architecture.md has the rules."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        # These two need no lock: plugins never change, and `read` looks only at records that are replaced whole.
        self.plugins, self.read = state.plugins, state.read
        # The newest resourceVersion taken in, by resource.
        self.versions: dict[str, int] = {}
        # When waiters may start, by the latest forecast. It is replaced whole.
        self.estimates: Mapping[Identity, int] = {}
        # Set when something happened that might let a waiter start.
        self.requeued = threading.Event()
        self._changed = threading.Condition(threading.RLock())
        # An object for each thread that waits for the lock.
        self._waiting = set[object]()

    @property
    def policy(self) -> Policy:
        """The policy in force. It needs no lock, since it is replaced whole, as are the next two."""
        return self._state.policy

    @property
    def kinds(self) -> Kinds:
        return self._state.kinds

    @property
    def watched(self) -> Mapping[str, WatchedKind]:
        return self._state.watched

    @contextmanager
    def locked(self) -> Iterator[ClusterState]:
        self._waiting.add(caller := object())
        with self._changed:
            self._waiting.remove(caller)
            requeue_generation = self._state.requeue_generation
            try:
                yield self._state
            finally:
                if self._state.requeue_generation != requeue_generation:
                    self.requeued.set()
                    self._changed.notify_all()

    def wait_for_change(self, seconds: float) -> None:
        """Waits for a requeue. Call it under the lock, which is let go meanwhile."""
        self._changed.wait(seconds)

    def give_way(self) -> None:
        """Lets go of the lock until all who wait for it now have had it. Python's locks are not fair by themselves."""
        ahead = self._waiting.copy()
        # Once in any case, for those that come back from `wait_for_change`.
        self._changed.wait(_TURN_SECONDS)
        while ahead := ahead & self._waiting:
            self._changed.wait(_TURN_SECONDS)

    def apply(self, resource: str, changes: Sequence[tuple[Key, object | None]], version: int) -> None:
        if any(resource == each.resource for each in DRA_KINDS):
            self._state.catalog.claims.prepare(record for _, record in changes)
        with self.locked() as state:
            for key, record in changes:
                state.put(resource, key, record)
            self.versions[resource] = max(version, self.versions.get(resource, 0))
