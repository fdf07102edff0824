"""Keeping Python's cycle collector out of request latency.

A full collection walks every cached record, which stops all threads for a good part of a second in a large
cluster. Records have no cycles, so whatever outlives one small collection is set aside from the next.
"""

import gc
import itertools
import threading
import time

_SECONDS = 0.5
# Once an hour, for the few cycles that were set aside while a request or a connection still used them.
_TURNS_BETWEEN_FULL_COLLECTIONS = 7200


def take_over() -> None:
    gc.disable()
    threading.Thread(target=_run, name="gc", daemon=True).start()


def _run() -> None:
    for turn in itertools.count(1):
        if not turn % _TURNS_BETWEEN_FULL_COLLECTIONS:
            gc.unfreeze()
        gc.collect()
        gc.freeze()
        time.sleep(_SECONDS)
