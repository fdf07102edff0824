"""The longest that one piece of work holds the lock, in CPU time and with no API server."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.crowds import changing_node, crowds
from benchmarks.figures import Figure
from tests.support.builders import HOST, pod
from tests.support.leader import EPOCH, Leader
from webhook.controller.loop import holds
from webhook.diagnosis.answering import Answers
from webhook.model import keys
from webhook.scheduler.actions import Cycle
from webhook.state.cluster import ClusterState

_SECONDS, _CYCLES_PER_SECOND = 6, 20


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.thread_time()
    work()
    return (time.thread_time() - started) * 1000


def _longest_hold(leader: Leader, work: Callable[[], object]) -> float:
    shared, samples = leader.assumptions.shared, []
    locked = shared.locked

    @contextmanager
    def timed() -> Iterator[ClusterState]:
        with locked() as state:
            started = time.thread_time()
            yield state
            samples.append((time.thread_time() - started) * 1000)

    with patch.object(shared, "locked", timed):
        work()
    return max(samples)


def _cycles(name: str, leader: Leader) -> Figure:
    samples = []
    for second in range(_SECONDS):
        leader.put(changing_node(second))
        for _ in range(_CYCLES_PER_SECOND):
            parts = holds(leader.scheduler.steps(leader.state, leader.clock.now(), cycle := Cycle()), time.thread_time)
            started = time.thread_time()
            for _ in parts:
                leader.execute(cycle)
                cycle.actions.clear()
                samples.append((time.thread_time() - started) * 1000)
                started = time.thread_time()
            if not leader.store() and cycle.again_at > leader.now:
                break
        leader.now += 1
    assert not leader.faults, leader.faults
    detail = f"{len(samples)} holds, of which {sum(each > 100 for each in samples)} took over 100 ms"
    return Figure(f"Lock: {name}", max(samples), " ms", at_most=100, detail=detail)


def lock() -> Iterator[Figure]:
    for crowd in crowds(EPOCH):
        leader = Leader(crowd.policy, crowd.cluster)
        for each in crowd.waiters:
            leader.put(each)
        leader.state.running()
        # As in the server, where collections run apart from decisions.
        gc.disable()
        yield _cycles(crowd.name, leader)
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [f"absent-{n}"]}]} for n in range(2000)]
    manifest = pod(queue="a", affinity={"nodeAffinity": {keys.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms}}})
    took = _milliseconds(partial(leader.submit, manifest))
    yield Figure("Lock: one create with 2,000 affinity terms", took, " ms", at_most=100, detail=leader.decision.reason)
    stored = SimpleNamespace(term=lambda: 0, fetch=lambda identity: leader.objects[identity.name])
    asking = partial(Answers().why, replace(leader.assumptions, leadership=stored), "default", "job/w9999")
    yield Figure("Lock: `why` for the last of 10,000 waiters", _longest_hold(leader, asking), " ms", at_most=100)
    gc.enable()
