"""The state behind its one lock."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from webhook.model.watched import Key
from webhook.state.cluster import ClusterState


class SharedState:
    """Nobody does I/O while holding the lock."""

    def __init__(self, state: ClusterState) -> None:
        self.state = state
        # The newest resourceVersion taken in, by resource.
        self.versions: dict[str, int] = {}
        # Set when something happened that might let a waiter start.
        self.opened = threading.Event()
        self._changed = threading.Condition(threading.RLock())

    @contextmanager
    def locked(self) -> Iterator[ClusterState]:
        with self._changed:
            requeue_generation = self.state.requeue_generation
            try:
                yield self.state
            finally:
                if self.state.requeue_generation != requeue_generation:
                    self.opened.set()
                    self._changed.notify_all()

    def wait_for_change(self, seconds: float) -> None:
        """Call with the lock held; it is let go while waiting."""
        self._changed.wait(seconds)

    def apply(self, resource: str, changes: Iterable[tuple[Key, object | None]], version: int) -> None:
        with self.locked() as state:
            for key, record in changes:
                state.put(resource, key, record)
            self.versions[resource] = max(version, self.versions.get(resource, 0))
