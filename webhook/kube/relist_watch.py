"""The changes that happen while a long list is being read."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator

from webhook.kube.api import ApiError, version_of
from webhook.model.raw import Json


class RelistWatch:
    """Watches from the list's own version. On any error it just ends: the watch after the list meets that again."""

    def __init__(
        self, watch: Callable[[int], Iterator[list[Json]]], version: int, proven: Callable[[float, bool], float]
    ) -> None:
        self._proven = proven
        self._events = queue.SimpleQueue[Json]()
        self._closed = threading.Event()
        # When it last showed that it is alive.
        self.heard_at = 0.0
        threading.Thread(target=self._run, args=(watch, version), name="meanwhile", daemon=True).start()

    def take(self) -> list[Json]:
        return [self._events.get() for _ in range(self._events.qsize())]

    def close(self) -> None:
        self._closed.set()

    def _run(self, watch: Callable[[int], Iterator[list[Json]]], version: int) -> None:
        with contextlib.suppress(ApiError):
            while not self._closed.is_set():
                started = time.monotonic()
                for events in watch(version):
                    for event in events:
                        if event["type"] == "ERROR" or self._closed.is_set():
                            return
                        version = version_of(event["object"])
                        self._events.put(event)
                    self.heard_at = self._proven(started, True)
                self.heard_at = self._proven(started, False) or self.heard_at
                # A server that ends every watch at once must not be hammered.
                self._closed.wait(0.1)
