"""Places pods on nodes where the scheduler can allocate their claims."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from webhook.engine.devices.allocator import Specs, allocate, pods_held
from webhook.engine.devices.demands import requests_under
from webhook.engine.filters import labelled
from webhook.engine.flavors import FlavorChoice, flavor_choices
from webhook.engine.placement import on_hosts, plan_nodes
from webhook.engine.plugin import NodeUse, Plugin
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.engine.topology.tree import IntArray
from webhook.engine.validation import refusal
from webhook.engine.view import NodeView
from webhook.model.decision import Assignment, Decision, Reason
from webhook.model.device_claims import Demand
from webhook.model.device_selectors import select
from webhook.model.devices import Layout
from webhook.model.nodes import Node
from webhook.model.obstacles import Obstacle
from webhook.model.quantities import is_extended
from webhook.model.text import listed, suggestion
from webhook.model.workload import Identity, PodSet, Workload
from webhook.plugins.dra import settling
from webhook.plugins.dra.index import REQUESTS_KEY, Overlay, TakenDevices
from webhook.plugins.dra.rules import DeviceRule, DeviceShortfall
from webhook.plugins.numa.reading import numa_request
from webhook.plugins.numa.reports import SINGLE_ZONE
from webhook.policy.compiled import Policy, Queue

_ANY_NUMBER = 2**40
_MAX_CLAIMS = 64


class Dra(Plugin):
    name = "dra"

    def __init__(self, nodes: NodeView) -> None:
        super().__init__(nodes)
        self._taken = TakenDevices(nodes)

    def settle(self, workload: Workload, pod_set: PodSet, policy: Policy, queue: Queue | None) -> PodSet:
        claims = self.nodes.catalog.claims
        if not (pod_set.demand and (inventory := claims.inventory)):
            return pod_set
        if pod_set.demand.varies:
            pod_set = settling.with_all_of(pod_set, inventory, partial(self._usable_layouts, pod_set, policy, queue))
            pod_set = settling.with_sharing(workload, pod_set, queue.name if queue else "", claims)
        return settling.in_one_zone(pod_set, inventory) if numa_request(pod_set).policy == SINGLE_ZONE else pod_set

    def validate(self, pod_set: PodSet, policy: Policy, queue: Queue | None) -> Decision | None:
        demand, name, inventory = pod_set.demand, queue.name if queue else "", self.nodes.catalog.claims.inventory
        if demand and len(demand.charges) > _MAX_CLAIMS:
            return refusal(Reason.INVALID, f"has more than {_MAX_CLAIMS} resource claims in one pod", queue=name)
        if demand and inventory and demand.unknown_classes:
            unknown = demand.unknown_classes[0]
            cause = (
                f"claims devices of the class {unknown}, which does not exist{suggestion(unknown, inventory.classes)}"
            )
            return refusal(Reason.IMPOSSIBLE, cause, queue=name, lasting=False)
        for claim, other in demand.elsewhere if demand and queue else ():
            if other in policy.queues:
                cause = (
                    f"shares the ResourceClaim {claim} with a pod of queue {other}. Use that queue, or its own claim"
                )
                return refusal(Reason.FORBIDDEN, cause, queue=name, lasting=False)
        return None

    def required(self, pod_set: PodSet, choice: FlavorChoice) -> DeviceRule | None:
        inventory, demand = self.nodes.catalog.claims.inventory, pod_set.demand or Demand()
        if not (inventory and (inventory.layouts or pod_set.demand)):
            return None
        served = {each.extended_resource for each in inventory.classes.values()}
        by_plugin = tuple(each for each in requests_under(pod_set, ()) if is_extended(each) and each not in served)
        specs = tuple(each for each in demand.specs if each.requests)
        return DeviceRule(specs, tuple(demand.amounts), by_plugin) if specs or by_plugin else None

    def filter(self, flavored: PodSetInFlavor, snapshot: NodeSnapshot, room: IntArray) -> IntArray:
        each, once = _specs(flavored.pod_set)
        if not (each or once):
            return room
        held = self._taken.each(
            partial(_held, each, once), np.flatnonzero(room), self._overlay(snapshot), snapshot.ideal
        )
        return np.minimum(room, np.where(held < 0, _ANY_NUMBER * snapshot.ideal, held))

    def after(self, snapshot: NodeSnapshot, pod_set: PodSet, pods_by_row: Mapping[int, int]) -> Overlay | None:
        each, once = _specs(pod_set)
        if not (each or once):
            return None
        overlay = dict(self._overlay(snapshot))
        for row, pods in pods_by_row.items():
            if state := self._taken.state(row, overlay, snapshot.ideal):
                layout, taken = state
                for specs in filter(None, (once, *[each] * min(pods, len(layout.shapes)))):
                    taken |= allocate(specs, layout, taken)
                overlay[row] = taken
        return overlay

    def without(self, freed: Sequence[NodeUse], plans: Iterable[Identity]) -> Overlay | None:
        inventory = self.nodes.catalog.claims.inventory
        return self._taken.without(freed) if inventory and inventory.layouts else None

    def assign(self, assignment: Assignment, flavored: PodSetInFlavor, snapshot: NodeSnapshot, pin: str) -> Assignment:
        each, once = _specs(flavored.pod_set)
        if once and flavored.placeable:
            # The scheduler would choose for the first pod alone.
            assignment = on_hosts(assignment, flavored)
        return assignment.with_plugin(REQUESTS_KEY, self._taken.remember(each)) if each else assignment

    def explain(self, flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> Obstacle | None:
        each, once = _specs(flavored.pod_set)
        blind, specs = replace(flavored, ignoring=self.name), (*once, *each)
        if not specs or plan_nodes(blind, snapshot, count) is None:
            return None
        room, overlay = flavored.room(snapshot), self._overlay(snapshot)

        def matching(layout: Layout, taken: int) -> tuple[int, ...]:
            requests = (alternatives for spec in specs for alternatives in spec.requests)
            return tuple(max((select(e.selectors, layout).matching & ~taken).bit_count() for e in r) for r in requests)

        rows = np.flatnonzero(np.minimum(blind.room(snapshot), count) > room)
        free = self._taken.each(lambda *state: sum(matching(*state)), rows, overlay, snapshot.ideal)
        row = int(rows[free[rows].argmax()]) if len(rows) else 0
        node, state = self.nodes.rows[row], self._taken.state(row, overlay, snapshot.ideal)
        if not (len(rows) and node and state):
            return None
        level, names = (
            flavored.request.level * (flavored.request.mode == "required"),
            (flavored.choice.name, flavored.pod_set.name),
        )
        return DeviceShortfall(
            *names, count, specs, snapshot.ideal, level, int(room.sum()), node.name, matching(*state)
        )

    def warn_about_request(self, pod_set: PodSet) -> Iterable[str]:
        return pod_set.demand.warnings if pod_set.demand else ()

    def warn_about_plan(self, pod_set: PodSet, assignment: Assignment, choice: FlavorChoice) -> Iterable[str]:
        if pod_set.demand and pod_set.unmodelled and assignment.nodes and not pod_set.levels:
            yield f"gpuwarden does not model {listed(pod_set.unmodelled)}, so it is charged, and not pinned to a host"

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        self._taken.touch(row)

    def reserve(self, row: int, use: NodeUse) -> None:
        self._taken.use(row, use)

    def _overlay(self, snapshot: NodeSnapshot) -> Overlay:
        overlay: Overlay = snapshot.overlays.get(self.name, {})
        return overlay

    def _usable_layouts(self, pod_set: PodSet, policy: Policy, queue: Queue | None) -> tuple[Layout, ...]:
        selectors = ((*each.labels, *pod_set.selector.items()) for each in flavor_choices(policy, queue, pod_set))
        usable = np.logical_or.reduce([self.nodes.matching(labelled(each)) for each in selectors])
        return self._taken.layouts(np.flatnonzero(usable))


def _specs(pod_set: PodSet) -> tuple[Specs, Specs]:
    """What each of its pods asks of its node, and what they ask together."""
    if not (demand := pod_set.demand):
        return (), ()
    asking = [(at in demand.once, each) for at, each in enumerate(demand.specs) if each.requests]
    return tuple(each for once, each in asking if not once), tuple(each for once, each in asking if once)


def _held(each: Specs, once: Specs, layout: Layout, taken: int) -> int:
    if once and not (given := allocate(once, layout, taken)):
        return 0
    return pods_held(each, layout, taken | (given if once else 0)) if each else _ANY_NUMBER
