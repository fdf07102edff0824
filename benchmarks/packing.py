"""How much of a real cluster gets used, on Alibaba's cluster-trace-gpu-v2023 (Weng et al., USENIX ATC 2023)."""

import csv
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.figures import Figure
from tests.support.builders import GPU, node, pod, policy, state_of
from webhook.engine.decide import decide
from webhook.engine.plugin import NodeUse
from webhook.state.snapshot import Snapshot
from webhook.workloads.kinds import POD

_SEEDS = range(5)
_NODE_LIST = "openb_node_list_gpu_node.csv"
# CPU in thousandths, memory in MiB, and GPUs.
Size = tuple[int, int, int]


def _read(path: Path, gpu_column: str) -> list[Size]:
    columns = ("cpu_milli", "memory_mib", gpu_column)
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            sizes = [tuple(int(row[each]) for each in columns) for row in csv.DictReader(file)]
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise click.ClickException(f"{path}: expected whole numbers under {', '.join(columns)}: {error!r}") from None
    # A task that shares a GPU is listed with one.
    return [each for each in sizes if each[2]]


def _amounts(size: Size) -> dict[str, str]:
    return {"cpu": f"{size[0]}m", "memory": f"{size[1]}Mi"}


def allocated_percent(machines: list[Size], tasks: list[Size], seed: int) -> float:
    gpus, draw = sum(each[2] for each in machines), random.Random(seed)
    nodes = [node(f"n{n:04}", each[2], resources=_amounts(each)) for n, each in enumerate(machines)]
    state = state_of(policy(10**6, defaults={"noRoom": "Reject", "impossible": "Reject"}), nodes)
    resolved = 0
    while resolved < gpus:
        size = draw.choice(tasks)
        resolved += size[2]
        workload = state.read(POD, pod("p", size[2], limits=_amounts(size)), "default")
        for assignment in decide(workload, Snapshot(state).replacing(workload)).assignments:
            state.nodes.use(NodeUse(next(iter(assignment.nodes)), assignment.requests, 1))
    return 100 * int(state.nodes.used(GPU).sum()) / gpus


def packing(folder: Path) -> Iterator[Figure]:
    machines = _read(folder / _NODE_LIST, "gpu")
    for path in sorted(folder.glob("openb_pod_list_*.csv")):
        tasks = _read(path, "num_gpu")
        results = [allocated_percent(machines, tasks, seed) for seed in _SEEDS]
        name = f"GPUs allocated, {path.stem.removeprefix('openb_pod_list_')} list"
        detail = f"mean of {len(results)} seeds, from {min(results):.2f} to {max(results):.2f}"
        yield Figure(name, statistics.mean(results), "%", at_least=99.3, detail=detail)
