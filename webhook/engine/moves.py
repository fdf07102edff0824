"""Whether a child can use its planned node, and where it goes if not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from webhook.engine.defaulting import defaulted
from webhook.engine.flavors import merged
from webhook.engine.neighbors import limits
from webhook.engine.placement import plan_nodes
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.engine.view import ClusterView
from webhook.model.selectors import has_labels
from webhook.model.workload import Workload

if TYPE_CHECKING:
    from webhook.engine.slots import Slots

_MOST_MOVES_FORESEEN = 64


@dataclass(frozen=True, slots=True)
class Child:
    flavored: PodSetInFlavor
    slots: Slots
    state: ClusterView

    @classmethod
    def of(cls, workload: Workload, slots: Slots, state: ClusterView) -> Child:
        policy = state.policy
        queue = policy.queues.get(slots.queue)
        pod_set = defaulted(workload, workload.pod_sets[0], policy.behaviour(slots.queue), state, queue)
        pod_set = replace(pod_set, topology=None, owner=None)
        resolved = ResolvedWorkload(policy, queue, (pod_set,), state.plugins, workload.placeable)
        return cls(resolved.flavored(pod_set, merged(policy, slots.assignment.flavors)), slots, state)

    def place(self, candidates: Sequence[str], avoid: tuple[str, ...]) -> tuple[str, str] | None:
        """One of these slots, and the node to use for it: as planned, or else moved inside the required domain."""
        for name in candidates:
            if name in self.slots.vacant and name not in avoid and self._still_holds(name):
                return name, name
        snapshot, tried = self._for_moves(avoid), []
        for name in candidates:
            if (within := self._domain_of(name)) not in tried:
                tried.append(within)
                if plan := self._move(name, snapshot):
                    return name, next(iter(plan))
        return None

    def spare_nodes(self) -> Iterator[str]:
        """Where pods like it that are yet to come would move, because their planned nodes no longer hold them."""
        slots, snapshot = self.slots, self._for_moves(self.slots.rejecting)
        coming = Counter(slots.vacant) + slots.stranded(self.state.nodes)
        moving = {name: pods for name, pods in coming.items() if name in slots.rejecting or not self._still_holds(name)}
        for name in islice(Counter(moving).elements(), _MOST_MOVES_FORESEEN):
            if plan := self._move(name, snapshot):
                snapshot = self._leaving(name, snapshot).after(self.flavored.pod_set, plan)
                yield from plan

    def _move(self, slot: str, snapshot: NodeSnapshot) -> dict[str, int] | None:
        if (within := self._domain_of(slot)) is None:
            return None
        return plan_nodes(replace(self.flavored, within=within), self._leaving(slot, snapshot), 1)

    def _leaving(self, slot: str, snapshot: NodeSnapshot) -> NodeSnapshot:
        """What stands in for it in its own slot must not keep it away."""
        return snapshot.without_neighbor(slot, self.slots.neighbor) if slot in self.slots.vacant else snapshot

    def _for_moves(self, avoid: tuple[str, ...]) -> NodeSnapshot:
        snapshot = NodeSnapshot(self.state.nodes, avoid=avoid)
        for plugin in self.state.plugins:
            if (allowed := plugin.replacement_nodes(self.slots.assignment, self.state.policy)) is not None:
                snapshot = replace(snapshot, only=allowed if snapshot.only is None else allowed & snapshot.only)
        return snapshot

    def _still_holds(self, name: str) -> bool:
        nodes, flavored, assignment = self.state.nodes, self.flavored, self.slots.assignment
        node, row = nodes.node(name), nodes.row_of(name)
        if not node or flavored.node_filter(ideal=False).objection(node):
            return False
        # `used` includes the slot itself.
        has_room = all(
            node.allocatable.get(resource, 0) - nodes.used(resource)[row] + assignment.requests.get(resource, 0)
            >= amount
            for resource, amount in flavored.pod_set.node_requests.items()
        )
        allowed = (limit[row] for _, limit in limits(flavored, self._leaving(name, NodeSnapshot(nodes))))
        return has_room and has_labels(node.labels, assignment.domain) and all(allowed)

    def _domain_of(self, slot: str) -> dict[str, str] | None:
        """The labels that a pod moved from this slot must keep; None when they went with the node."""
        assignment, by_rank = self.slots.assignment, self.slots.by_rank
        if not assignment.slice_path or not assignment.slice_size:
            return dict(assignment.domain)
        start = by_rank.index(slot) // assignment.slice_size * assignment.slice_size
        for sibling in (slot, *by_rank[start : start + assignment.slice_size]):
            if (node := self.state.nodes.node(sibling)) and all(key in node.labels for key in assignment.slice_path):
                return {**assignment.domain, **{key: node.labels[key] for key in assignment.slice_path}}
        return None
