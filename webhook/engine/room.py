"""How many pods of one pod set each node has room for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from webhook.engine.filters import NodeFilter, NodeRule, labelled, passing
from webhook.engine.flavors import FlavorChoice
from webhook.engine.plugin import NodeUse
from webhook.engine.topology.packing import Space
from webhook.engine.topology.tree import BoolArray, IntArray, Tree
from webhook.engine.view import NodeView
from webhook.model.quantities import CPU
from webhook.model.workload import Identity, PodSet


@dataclass(frozen=True, slots=True)
class NodeSnapshot:
    """The nodes as one try sees them: the live arrays with changes laid over them. It never writes to those."""

    nodes: NodeView
    # Whether to imagine them idle and healthy, at full capacity.
    ideal: bool = False
    # By resource: what is in use beyond what `nodes` shows, or, where negative, short of it.
    delta: Mapping[str, IntArray] = field(default_factory=dict)
    # By plugin: what it uses in place of its live index.
    overlays: Mapping[str, Any] = field(default_factory=dict)
    avoid: tuple[str, ...] = ()
    # The rows that are being tried, such as one domain's.
    only: BoolArray | None = None
    # Whether to leave out nodes that a plugin would rather not use.
    preferred_only: bool = False

    def used(self, resource: str) -> IntArray:
        used = self.nodes.used(resource)
        return used + self.delta[resource] if resource in self.delta else used

    def free(self, resource: str) -> IntArray:
        whole = self.nodes.capacity(resource) if self.ideal else self.nodes.allocatable(resource)
        free: IntArray = np.maximum(whole - (self.delta.get(resource, 0) if self.ideal else self.used(resource)), 0)
        return free

    def after(self, pod_set: PodSet, plan: Mapping[str, int]) -> "NodeSnapshot":
        """The snapshot with these pods planned too."""
        by_row = {row: pods for name, pods in plan.items() if (row := self.nodes.row_of(name)) is not None}
        overlays = {each.name: each.after(self, pod_set, by_row) for each in self.nodes.plugins}
        return self._changed((NodeUse(name, pod_set.node_requests, pods) for name, pods in plan.items()), 1, overlays)

    def without(self, freed: Sequence[NodeUse], plans: Sequence[Identity]) -> "NodeSnapshot":
        """The snapshot with these pods and these jobs' plans gone. It must have no planned pods yet."""
        return self._changed(freed, -1, {each.name: each.without(freed, plans) for each in self.nodes.plugins})

    def _changed(self, uses: Iterable[NodeUse], sign: int, overlays: Mapping[str, object | None]) -> "NodeSnapshot":
        changed: dict[str, IntArray] = {}
        for use in uses:
            row = self.nodes.row_of(use.node)
            for resource, amount in use.requests.items():
                if resource not in changed:
                    changed[resource] = np.zeros(len(self.nodes.rows), np.int64) + self.delta.get(resource, 0)
                changed[resource][row] += sign * use.pods * amount
        new = {name: overlay for name, overlay in overlays.items() if overlay is not None}
        return replace(self, delta={**self.delta, **changed}, overlays={**self.overlays, **new})


@dataclass(frozen=True, slots=True)
class PodSetInFlavor:
    pod_set: PodSet
    choice: FlavorChoice
    # The resource by which a node counts as full: its accelerator, or else CPU.
    main_resource: str
    placeable: bool = True
    # The plugins' demands on its nodes.
    rules: tuple[NodeRule, ...] = ()
    # Labels of the domain that it must stay inside.
    within: Mapping[str, str] = field(default_factory=dict)
    # By plugin: the one of its `prefer` that is being tried.
    preferences: Mapping[str, Any] = field(default_factory=dict)
    # A plugin that is left out, to learn whether it is what stands in the way.
    ignoring: str = ""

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
            rules=self.rules,
        )

    def in_flavor(self, snapshot: NodeSnapshot) -> BoolArray:
        """The nodes that it could use if they were healthy."""
        return snapshot.nodes.matching(self.node_filter(ideal=True))

    def has_nodes_failing(self, rule: NodeRule, nodes: NodeView) -> bool:
        """Whether the rule keeps it off any node of its flavor."""
        return bool((nodes.matching(labelled(self.choice.labels)) & ~nodes.matching(passing(rule))).any())

    def tree(self, snapshot: NodeSnapshot) -> Tree:
        return snapshot.nodes.tree(self.levels)

    def eligible(self, snapshot: NodeSnapshot) -> BoolArray:
        nodes = snapshot.nodes
        eligible = nodes.matching(self.node_filter(snapshot.ideal))
        for label in self.within.items():
            eligible = eligible & nodes.matching(labelled((label,)))
        if snapshot.only is not None:
            eligible = eligible & snapshot.only
        if snapshot.preferred_only:
            for rule in filter(None, (each.preferred(self.pod_set, self.choice) for each in nodes.plugins)):
                eligible = eligible & nodes.matching(passing(rule))
        if snapshot.avoid:
            eligible = eligible.copy()
            eligible[[row for name in snapshot.avoid if (row := nodes.row_of(name)) is not None]] = False
        return eligible

    def room(self, snapshot: NodeSnapshot) -> IntArray:
        """How many of its pods each row of the node index can take."""
        each = (snapshot.free(resource) // amount for resource, amount in self.pod_set.node_requests.items())
        room: IntArray = np.minimum.reduce(list(each)) * self.eligible(snapshot)
        for plugin in snapshot.nodes.plugins:
            if plugin.name != self.ignoring:
                room = plugin.filter(self, snapshot, room)
        return room

    def space(self, snapshot: NodeSnapshot) -> Space:
        tree = self.tree(snapshot)
        slack = snapshot.free(self.main_resource) * self.eligible(snapshot)
        return Space(tree, self.room(snapshot)[tree.rows], slack[tree.rows], snapshot.free(CPU)[tree.rows])


@dataclass(frozen=True, slots=True)
class Need:
    """The pods of one pod set that need a node."""

    flavored: PodSetInFlavor
    more: int
    # Where a growing job's other pods are.
    kept: Mapping[str, int]
