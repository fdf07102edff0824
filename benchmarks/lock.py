"""The longest that one piece of work holds the lock, which is how long a create may have to wait for it."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from benchmarks import fleet
from benchmarks.figures import Figure
from tests.support.builders import HOST, job, node, pod, policy, queue
from tests.support.leader import EPOCH, Leader
from tests.support.waiting import WAIT
from webhook.diagnosis.answering import Answers
from webhook.model import keys
from webhook.model.raw import Json
from webhook.model.stamp import Stamp, State
from webhook.mutation.patches import merged

_NODES, _SECONDS = 5000, 6


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.thread_time()
    work()
    return (time.thread_time() - started) * 1000


def _waiting(manifest: Json, number: int, name: str) -> Json:
    stamp = Stamp(f"{number:020x}", State.WAITING, name, since=EPOCH * 10**6 + number)
    metadata = {"uid": f"waiter-{number}", "annotations": {keys.STAMP: stamp.encode()}}
    return merged(manifest, {"metadata": metadata, "spec": {"suspend": True}})


def _cycles(name: str, leader: Leader, waiters: Iterable[Json]) -> Figure:
    """With a node that changes each second. A second has at most 20 cycles."""
    for each in waiters:
        leader.put(each)
    leader.state.running()
    # As in the server, where collections run apart from decisions.
    gc.disable()
    samples, cycles = [], []
    for second in range(_SECONDS):
        leader.put(node("changing", 0, pool="none", labels={"second": str(second)}))
        for _ in range(20):
            samples.append(
                _milliseconds(lambda: cycles.append(leader.scheduler.cycle(leader.state, leader.clock.now())))
            )
            leader.execute(cycle := cycles.pop())
            if not leader.store() and cycle.again_at > leader.now:
                break
        leader.now += 1
    gc.enable()
    assert not leader.faults, leader.faults
    detail = f"{len(samples)} cycles, of which {sum(each > 100 for each in samples)} took over 100 ms"
    return Figure(name, max(samples), " ms", at_most=100, detail=detail)


def _full(documents: list[Json], nodes: int, name: str) -> Leader:
    """One pod of this queue has each node's GPUs."""
    busy = (pod(f"busy-{n}", 8, queue=name, nodeName=fleet.node_name(n)) for n in range(nodes))
    return Leader(documents, [*fleet.nodes(nodes), *busy])


def lock() -> Iterator[Figure]:
    queues = [each for n in range(1500) for each in queue(f"q{n}", 8, cohortName="all")]
    leader = _full(policy(queues=queues, defaults=WAIT), 1500, "q0")
    waiters = (_waiting(job(f"w{n}", 1, 8, queue=f"q{n}"), n, f"q{n}") for n in range(1500))
    yield _cycles("Lock: 1,500 queues in one cohort, a waiter in each", leader, waiters)

    leader = _full(policy(10**6, defaults=WAIT), _NODES, "team")
    leader.put(node("idle"))
    waiters = (_waiting(job(f"w{n}", 1, 8, nodeSelector={HOST: fleet.node_name(n)}), n, "team") for n in range(1000))
    yield _cycles("Lock: 1,000 waiters that each select one of 5,000 hosts", leader, waiters)
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [f"absent-{n}"]}]} for n in range(2000)]
    manifest = pod(affinity={"nodeAffinity": {keys.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms}}})
    took = _milliseconds(partial(leader.submit, manifest))
    yield Figure("Lock: one create with 2,000 affinity terms", took, " ms", at_most=100, detail=leader.decision.reason)

    reclaims = {"preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}
    queues = [
        *queue("a", _NODES * 4, cohortName="all", **reclaims),
        *queue("b", _NODES * 4, cohortName="all", **reclaims),
    ]
    leader = _full(policy(queues=queues, defaults=WAIT, preemption={"enabled": True, "barePods": True}), _NODES, "b")
    waiters = (_waiting(job(f"w{n}", 1 + n % 4, 8, queue="ab"[n % 2]), n, "ab"[n % 2]) for n in range(10_000))
    yield _cycles("Lock: 10,000 waiters with preemption, 5,000 nodes", leader, waiters)
    stored = SimpleNamespace(term=lambda: 0, fetch=lambda identity: leader.objects[identity.name])
    asking = partial(Answers().why, replace(leader.assumptions, leadership=stored), "default", "job/w9999")
    yield Figure("Lock: `why` for the last of those", _milliseconds(asking), " ms", at_most=100)
