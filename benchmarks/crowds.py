"""Full clusters with long lines, which are the most work for the scheduler."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks import fleet
from tests.support.builders import HOST, job, node, pod, policy, queue
from tests.support.waiting import WAIT
from webhook.model import keys
from webhook.model.raw import Json
from webhook.model.stamp import Stamp, State
from webhook.mutation.patches import merged

_NODES = 5000


class Crowd(NamedTuple):
    name: str
    policy: list[Json]
    # Nodes and running pods.
    cluster: list[Json]
    waiters: list[Json]


def changing_node(second: int) -> Json:
    return node("changing", 0, pool="none", labels={"second": str(second)})


def crowds(now: int) -> Iterator[Crowd]:
    """`now` is in Unix seconds."""

    def waiting(jobs: Iterable[Json]) -> list[Json]:
        return [_waiting(each, number, now) for number, each in enumerate(jobs)]

    queues = [each for n in range(1500) for each in queue(f"q{n}", 8, cohortName="all")]
    yield Crowd(
        "1,500 queues in one cohort, a waiter in each",
        policy(queues=queues, defaults=WAIT),
        _full(1500, "q0"),
        waiting(job(f"w{n}", 1, 8, queue=f"q{n}") for n in range(1500)),
    )
    yield Crowd(
        "1,000 waiters that each select one of 5,000 hosts",
        policy(10**6, defaults=WAIT),
        [*_full(_NODES, "team"), node("idle")],
        waiting(job(f"w{n}", 1, 8, queue="team", nodeSelector={HOST: fleet.node_name(n)}) for n in range(1000)),
    )
    reclaims = {"preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}
    queues = [each for name in "ab" for each in queue(name, _NODES * 4, cohortName="all", **reclaims)]
    yield Crowd(
        "10,000 waiters with preemption, 5,000 nodes",
        policy(queues=queues, defaults=WAIT, preemption={"enabled": True, "barePods": True}),
        _full(_NODES, "b"),
        waiting(job(f"w{n}", 1 + n % 4, 8, queue="ab"[n % 2]) for n in range(10_000)),
    )


def _waiting(manifest: Json, number: int, now: int) -> Json:
    name = manifest["metadata"]["labels"][keys.QUEUE]
    stamp = Stamp(f"{number:020x}", State.WAITING, name, since=now * 10**6 + number)
    metadata = {"uid": f"waiter-{number}", "annotations": {keys.STAMP: stamp.encode()}}
    return merged(manifest, {"metadata": metadata, "spec": {"suspend": True}})


def _full(nodes: int, name: str) -> list[Json]:
    """One pod of this queue has each node's GPUs."""
    return [*fleet.nodes(nodes), *(pod(f"busy-{n}", 8, queue=name, nodeName=fleet.node_name(n)) for n in range(nodes))]
