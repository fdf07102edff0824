"""Quick ways to learn that a waiter cannot start, without planning it. They never let one start."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from webhook.engine.devices.demands import surely_needed
from webhook.engine.quota import Ledger
from webhook.engine.room import NodeSnapshot
from webhook.model.pod_rules import NO_RULES, Neighbor
from webhook.model.quantities import Resources, excess, is_extended, total_requests
from webhook.model.text import is_among
from webhook.model.workload import Workload
from webhook.policy.compiled import Queue
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload
from webhook.workloads.pod_rules import neighbors_of


class Size(NamedTuple):
    # Equal for workloads that differ only in `amounts`: their pod count, CPU and memory.
    family: str
    amounts: Resources
    # Its pods, which the anti-affinity of others may tell from the rest of its family.
    pods: tuple[Neighbor, ...]
    # What all its pods ask for, at its smallest.
    least: Resources


def size_of(workload: Workload) -> Size:
    pods = tuple(neighbors_of(workload).values())
    pod_sets = tuple(
        replace(each, priority=None, priority_class="", labels={} if each.rules == NO_RULES else pod.labels)
        for each, pod in zip(workload.pod_sets, pods, strict=False)
    )
    anonymous = replace(workload, name="", generate_name="", uid="", owner=None, warnings=(), pod_sets=pod_sets)
    least = total_requests(map(surely_needed, at_its_smallest(workload).pod_sets))
    if len(pod_sets) != 1:
        return Size(repr(anonymous), {}, pods, least)
    pod_set = pod_sets[0]
    # Device counts can have rules of their own, so fewer devices failing says nothing about more.
    requests = {name: amount if is_extended(name) else 0 for name, amount in pod_set.requests.items()}
    family = replace(anonymous, pod_sets=(replace(pod_set, count=0, requests=requests),))
    return Size(repr(family), {**pod_set.requests, "": pod_set.count}, pods, least)


class Sizes:
    """Each waiter's, worked out once."""

    def __init__(self) -> None:
        self._known = WeakKeyDictionary[PendingWorkload, Size]()

    def __contains__(self, pending: PendingWorkload) -> bool:
        return pending in self._known

    def of(self, pending: PendingWorkload) -> Size:
        return self._known.get(pending) or self._known.setdefault(pending, size_of(pending.workload))


def at_its_smallest(workload: Workload) -> Workload:
    if not workload.min_count:
        return workload
    least = (replace(each, count=min(each.count, workload.min_count)) for each in workload.pod_sets)
    return replace(workload, pod_sets=tuple(least))


class PreFilter:
    """Good for one pass, in which room only shrinks."""

    def __init__(self) -> None:
        # By family, the smallest amounts that did not fit.
        self._misfits: dict[str, list[Resources]] = {}
        self._quota: dict[tuple[str, str], float] = {}
        self._room: dict[tuple[str, int], int] = {}

    def note_misfit(self, size: Size, state: ClusterState) -> None:
        terms = ((term, pod) for pod in size.pods for term in state.nodes.neighbors.anti_affinity_in(pod.namespace))
        if any(term.selects(pod.labels) for term, pod in terms):
            return
        kept = [each for each in self._misfits.get(size.family, ()) if excess(size.amounts, each)]
        self._misfits[size.family] = [*kept, size.amounts]

    def note_start(self) -> None:
        self._quota.clear()
        self._room.clear()

    def rules_out(self, workload: Workload, size: Size, queue: Queue | None, state: ClusterState) -> bool:
        if queue and self._exceeds_what_is_free(workload, queue, state):
            return True
        return any(not excess(each, size.amounts) for each in self._misfits.get(size.family, ()))

    def _exceeds_what_is_free(self, workload: Workload, queue: Queue, state: ClusterState) -> bool:
        for pod_set in map(surely_needed, workload.pod_sets):
            for resource, amount in pod_set.requests.items():
                if amount * pod_set.count > self._most_quota(queue, resource, state):
                    return True
                ignored = resource in pod_set.quota_only or is_among(resource, state.policy.settings.ignored_resources)
                on_nodes = is_extended(resource) and not ignored
                if on_nodes and pod_set.count > self._most_pods(resource, amount, state) and _plans(queue, state):
                    return True
        return False

    def _most_quota(self, queue: Queue, resource: str, state: ClusterState) -> float:
        """What is free in the queue's emptiest flavor."""
        key = (queue.name, resource)
        if key not in self._quota:
            ledger = Ledger(state.usage)
            free = (ledger.available(queue, pair) for pair in queue.pool.quotas if pair[1] == resource)
            self._quota[key] = max(free, default=float("inf"))
        return self._quota[key]

    def _most_pods(self, resource: str, amount: int, state: ClusterState) -> int:
        """What all nodes together have room for."""
        key = (resource, amount)
        if key not in self._room:
            self._room[key] = int(np.sum(NodeSnapshot(state.nodes).free(resource) // amount))
        return self._room[key]


def _plans(queue: Queue, state: ClusterState) -> bool:
    """Whether the queue's work starts only when nodes have room for it."""
    autoscaled = any(state.policy.flavors[name].autoscaled for group in queue.groups for name in group.flavors)
    return not autoscaled and queue.behaviour.no_room != "Admit"
