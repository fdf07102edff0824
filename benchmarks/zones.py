"""What NUMA zones, CUDA versions and groups add to the cost of `decide`."""

import random
import statistics
from collections.abc import Iterator

from benchmarks import fleet
from benchmarks.engine import milliseconds
from benchmarks.figures import Figure
from tests.support.builders import RACK, TAS, job, pod, state_of
from tests.support.kinds import NUMA, guaranteed, kubeflow, resource_topology, role

_NODES = 5000


def zones() -> Iterator[Figure]:
    nodes, chance = fleet.nodes(_NODES), random.Random(1)
    reports = [
        resource_topology(
            fleet.node_name(number),
            [chance.randint(0, 4), chance.randint(0, 4)],
            cpus=[chance.randint(8, 32), chance.randint(8, 32)],
            policy=chance.choice(["best-effort", "restricted", "single-numa-node"]),
        )
        for number in range(_NODES)
    ]
    plain, zoned = state_of(fleet.POLICY, nodes), state_of(fleet.POLICY, nodes + reports)
    one, strict = {"limits": guaranteed(4)}, {NUMA: "single-numa-node"}
    together = {"required": RACK, "annotations": {TAS + "group-name": "all"}}
    base = statistics.median(milliseconds(plain, pod(**one), 300))
    yield Figure("One pod, no zone data", base, " ms")
    for name, state, manifest in (
        ("One pod of 2 GPUs that declares CUDA", plain, pod(gpus=2, annotations={"gpuwarden.io/cuda-version": "12.4"})),
        ("One pod, every node with zones", zoned, pod(**one)),
        ("One pod that asks for single-numa-node", zoned, pod(annotations=strict, **one)),
        ("One pod that asks for best-effort", zoned, pod(annotations={NUMA: "best-effort"}, **one)),
        ("8 such pods of 4 GPUs in one rack", zoned, job("j", 8, 4, required=RACK, annotations=strict, **one)),
        (
            "A group of 1 + 16 pods in one rack",
            plain,
            kubeflow(Chief=role(1, 0, **together), Worker=role(16, 8, **together)),
        ),
    ):
        first, *rest = milliseconds(state, manifest, 100)
        median = statistics.median(rest)
        yield Figure(name, median / base, "x", detail=f"{median:.2f} ms; the first call took {first:.0f} ms")
