"""Quick ways to learn that a group of waiters cannot start, without planning it."""

import numpy as np

from webhook.controller.waiters import Group
from webhook.engine.quota import Ledger
from webhook.engine.room import NodeSnapshot
from webhook.model.quantities import Resources, excess, is_extended
from webhook.policy.compiled import Queue
from webhook.state.cluster import ClusterState


class PreFilter:
    """Good for one pass, in which room only shrinks."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        # By family, the smallest sizes that did not fit.
        self._misfits: dict[str, list[Resources]] = {}
        self._quota: dict[tuple[str, str], float] = {}
        self._room: dict[tuple[str, int], int] = {}

    def note_misfit(self, group: Group) -> None:
        kept = [each for each in self._misfits.get(group.family, ()) if excess(group.size, each)]
        self._misfits[group.family] = [*kept, group.size]

    def note_start(self) -> None:
        self._quota.clear()
        self._room.clear()

    def rules_out(self, group: Group, queue: Queue) -> bool:
        for pod_set in group.workload.pod_sets:
            for resource, amount in pod_set.requests.items():
                if amount * pod_set.count > self._most_quota(queue, resource):
                    return True
                if is_extended(resource) and pod_set.count > self._most_pods(resource, amount) and self._plans(queue):
                    return True
        return any(not excess(each, group.size) for each in self._misfits.get(group.family, ()))

    def _most_quota(self, queue: Queue, resource: str) -> float:
        """What is free in the queue's emptiest flavor."""
        key = (queue.name, resource)
        if key not in self._quota:
            ledger = Ledger(self._state.usage)
            free = (ledger.available(queue, pair) for pair in queue.pool.quotas if pair[1] == resource)
            self._quota[key] = max(free, default=float("inf"))
        return self._quota[key]

    def _most_pods(self, resource: str, amount: int) -> int:
        """What all nodes together have room for."""
        key = (resource, amount)
        if key not in self._room:
            self._room[key] = int(np.sum(NodeSnapshot(self._state.nodes).free(resource) // amount))
        return self._room[key]

    def _plans(self, queue: Queue) -> bool:
        """Whether the queue's work starts only when nodes have room for it."""
        flavors = self._state.policy.flavors
        autoscaled = any(flavors[name].autoscaled for group in queue.groups for name in group.flavors)
        return not autoscaled and queue.behaviour.no_room != "Admit"
