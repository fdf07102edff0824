"""The cost of `decide` alone."""

import statistics
import time
from collections.abc import Iterator

from benchmarks import fleet
from benchmarks.figures import Figure
from tests.support.builders import BLOCK, job, pod, state_of
from webhook.engine.decide import decide
from webhook.engine.plugin import NodeUse
from webhook.model.raw import Json
from webhook.state.cluster import ClusterState
from webhook.state.snapshot import Snapshot
from webhook.workloads.kinds import BUILT_IN


def busy_state(node_count: int) -> ClusterState:
    residents = map(fleet.resident, range(node_count * fleet.PODS_PER_NODE))
    return state_of(fleet.POLICY, [*fleet.nodes(node_count), *residents])


def milliseconds(state: ClusterState, manifest: Json, repeats: int) -> list[float]:
    """Usage changes before each call, as it does between real ones."""
    workload, samples = state.read(BUILT_IN.adapter_for(manifest), manifest, "default"), []
    for turn in range(repeats):
        state.nodes.use(NodeUse(fleet.node_name(turn // 2), {"cpu": 1}, -1 if turn % 2 else 1))
        started = time.perf_counter()
        decision = decide(workload, Snapshot(state).replacing(workload))
        samples.append((time.perf_counter() - started) * 1000)
        assert decision.verdict == "admit", decision.reason
    return samples


def engine() -> Iterator[Figure]:
    small, large = busy_state(500), busy_state(5000)
    one = pod(limits={"cpu": "4", "memory": "16Gi"})
    at_500, at_5000 = (statistics.median(milliseconds(each, one, 1000)) for each in (small, large))
    yield Figure("decide, one pod, 5,000 nodes: p50", at_5000, " ms", at_most=1, detail="50,000 pods; 1,000 calls")
    yield Figure("decide, against 500 nodes", at_5000 / at_500, "x", at_most=3, detail=f"{at_500:.3f} ms at 500 nodes")

    idle = state_of(fleet.POLICY, fleet.nodes(5000))
    for name, state, gpus in (("idle", idle, 8), ("busy", large, 2)):
        first, *rest = milliseconds(state, job("gang", 5000, gpus, preferred=BLOCK), 12)
        detail = f"pods of {gpus} GPUs; the first call took {first:.0f} ms"
        yield Figure(f"Planning 5,000 pods on {name} nodes", statistics.median(rest), " ms", at_most=100, detail=detail)
