"""The metrics that describe the cluster, worked out at each scrape."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.model.decision import QuotaKey
from webhook.model.instant import MICROSECONDS
from webhook.model.nodes import Node
from webhook.model.quantities import CPU
from webhook.policy.compiled import Policy
from webhook.state.shared import SharedState


def gauge(name: str, text: str, labels: Sequence[str], values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(f"gpuwarden_{name}", text, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class ClusterGauges(Collector):
    def __init__(self, shared: SharedState) -> None:
        self._shared = shared

    def collect(self) -> Iterator[Metric]:
        # Admissions wait for this lock, so it covers copying alone.
        with self._shared.locked() as state:
            policy, usage, nodes = state.policy, dict(state.usage), list(state.nodes.rows)
            all_assumed, waiters = list(state.assumed.values()), list(state.pending)
        yield from _quota(policy, usage)
        yield from _accelerators(policy, filter(None, nodes))
        committed = sum(each.committed for each in all_assumed)
        yield gauge(
            "claims",
            "Decisions whose object the watch has not shown yet.",
            ["state"],
            {("held",): len(all_assumed) - committed, ("committed",): committed},
        )
        waiting: dict[tuple[str, ...], float] = {(name,): 0 for name in policy.queues}
        longest, now = dict(waiting), time.time()
        for each in waiters:
            key = (each.queue if each.queue in policy.queues else "",)
            waiting[key] = waiting.get(key, 0) + 1
            longest[key] = max(longest.get(key, 0), now - each.stamp.queued_at / MICROSECONDS if each.record else 0)
        yield gauge("waiting_workloads", "Workloads in a queue's line.", ["queue"], waiting)
        yield gauge("longest_wait_seconds", "How long the oldest in a queue's line has waited.", ["queue"], longest)


def _quota(policy: Policy, usage: Mapping[QuotaKey, int]) -> Iterator[Metric]:
    nominal = {
        QuotaKey(name, *pair): quota.nominal
        for name, queue in policy.queues.items()
        for pair, quota in queue.pool.quotas.items()
    }
    for name, text, amounts in (
        ("quota_nominal", "A queue's own quota, in devices, cores or bytes.", nominal),
        ("quota_used", "What a queue is charged; more than nominal while it borrows.", usage),
    ):
        values = {tuple(key): amounts.get(key, 0) / (1000 if key.resource == CPU else 1) for key in nominal}
        yield gauge(name, text, QuotaKey._fields, values)


def _accelerators(policy: Policy, nodes: Iterable[Node]) -> Iterator[Metric]:
    capacity, degraded, degraded_nodes = (Counter[tuple[str, ...]]() for _ in range(3))
    # Nodes of one shape share their amounts, so there are few to look at.
    shapes: dict[tuple[int, int], list[Node]] = {}
    for node in nodes:
        shapes.setdefault((id(node.capacity), id(node.allocatable)), []).append(node)
    for alike in shapes.values():
        for resource in filter(policy.is_accelerator, alike[0].capacity):
            installed = alike[0].capacity[resource]
            missing = max(0, installed - alike[0].allocatable.get(resource, 0))
            capacity[resource,] += installed * len(alike)
            degraded[resource,] += missing * len(alike)
            degraded_nodes[resource,] += len(alike) if missing else 0
    yield gauge("accelerators", "Devices in the nodes' capacity.", ["resource"], capacity)
    yield gauge("degraded_accelerators", "Devices in capacity but not in allocatable.", ["resource"], degraded)
    yield gauge("degraded_nodes", "Nodes that have such a device.", ["resource"], degraded_nodes)
