"""How many pods of one shape each node has room for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from webhook.engine import numa
from webhook.engine.filters import NodeFilter, labelled, with_gpus
from webhook.engine.flavors import FlavorChoice
from webhook.engine.topology.packing import Space
from webhook.engine.topology.tree import BoolArray, IntArray, Tree
from webhook.engine.view import NodeView
from webhook.engine.zones import ZoneTable
from webhook.model.quantities import CPU, Resources
from webhook.model.workload import PodSet


@dataclass(frozen=True, slots=True)
class NodeSnapshot:
    """The nodes as one attempt sees them: as they are, or idle and healthy at full capacity."""

    nodes: NodeView
    ideal: bool = False
    avoid: tuple[str, ...] = ()
    # What earlier pod sets of the same workload took.
    taken: Mapping[str, IntArray] = field(default_factory=dict)
    zones_left: ZoneTable | None = None
    # The rows of the domain or the switches that are being tried.
    only: BoolArray | None = None
    # Whether to leave out nodes whose GPUs are only the second choice.
    preferred_only: bool = False

    @property
    def zones(self) -> ZoneTable | None:
        return self.zones_left or self.nodes.zones

    def free(self, resource: str) -> IntArray:
        nodes = self.nodes
        free = nodes.capacity(resource) if self.ideal else nodes.allocatable(resource) - nodes.used(resource)
        return np.maximum(free - self.taken.get(resource, 0), 0)

    def after(self, requests: Resources, plan: Mapping[str, int], aligned: Sequence[Resources] = ()) -> "NodeSnapshot":
        pods = np.zeros(len(self.nodes.rows), np.int64)
        for name, count in plan.items():
            pods[self.nodes.row_of(name)] = count
        more = {resource: self.taken.get(resource, 0) + pods * amount for resource, amount in requests.items()}
        zones = self.zones
        if zones and aligned:
            zones = zones.after(aligned, {row: int(pods[row]) for row in np.flatnonzero(pods).tolist()}, self.ideal)
        return replace(self, taken={**self.taken, **more}, zones_left=zones)


@dataclass(frozen=True, slots=True)
class PodSetInFlavor:
    """A pod set in one flavor."""

    pod_set: PodSet
    choice: FlavorChoice
    # The resource by which a node counts as full: its accelerator, or else CPU.
    main_resource: str
    placeable: bool = True
    # Labels of the domain that it must stay inside.
    within: Mapping[str, str] = field(default_factory=dict)
    wish: numa.Wish = numa.NO_WISH
    blind_to_zones: bool = False

    @property
    def levels(self) -> tuple[str, ...]:
        return self.choice.levels if self.placeable else ()

    def node_filter(self, ideal: bool) -> NodeFilter:
        pod_set, choice = self.pod_set, self.choice
        return NodeFilter(
            selector=(*choice.labels, *pod_set.selector.items()),
            affinities=pod_set.affinities,
            tolerations=pod_set.tolerations + (choice.tolerations if self.placeable else ()),
            levels=self.levels,
            node_name=pod_set.node_name,
            ignore_health=ideal or not self.placeable,
            gpus=pod_set.gpu.required(choice.cuda_forward_compatible) if pod_set.gpu else None,
        )

    def in_flavor(self, snapshot: NodeSnapshot) -> BoolArray:
        """The nodes that it could use if they were healthy."""
        return snapshot.nodes.matching(self.node_filter(ideal=True))

    def tree(self, snapshot: NodeSnapshot) -> Tree:
        return snapshot.nodes.tree(self.levels)

    def eligible(self, snapshot: NodeSnapshot) -> BoolArray:
        eligible = snapshot.nodes.matching(self.node_filter(snapshot.ideal))
        for label in self.within.items():
            eligible = eligible & snapshot.nodes.matching(labelled((label,)))
        if snapshot.only is not None:
            eligible = eligible & snapshot.only
        if snapshot.preferred_only and (gpu := self.pod_set.gpu):
            eligible = eligible & snapshot.nodes.matching(with_gpus(gpu.preferred(self.choice.cuda_forward_compatible)))
        if snapshot.avoid:
            eligible = eligible.copy()
            eligible[[row for name in snapshot.avoid if (row := snapshot.nodes.row_of(name)) is not None]] = False
        return eligible

    def room(self, snapshot: NodeSnapshot) -> IntArray:
        """By row of the node index."""
        each = (snapshot.free(resource) // amount for resource, amount in self.pod_set.requests.items())
        room: IntArray = np.minimum.reduce(list(each)) * self.eligible(snapshot)
        zones = None if self.blind_to_zones else snapshot.zones
        if zones is None or not (self.pod_set.aligned or numa.asks(self.pod_set)):
            return room
        return numa.within_zones(self.pod_set, zones, self.wish, room, self.in_flavor(snapshot), snapshot.ideal)

    def space(self, snapshot: NodeSnapshot) -> Space:
        tree = self.tree(snapshot)
        slack = snapshot.free(self.main_resource) * self.eligible(snapshot)
        return Space(tree, self.room(snapshot)[tree.rows], slack[tree.rows], snapshot.free(CPU)[tree.rows])
