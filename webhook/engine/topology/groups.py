"""Pod sets that are placed as one: a group inside one domain, or a job under the switches that it may span."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from webhook.engine.placement import plan_nodes, request_of, slice_depths
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.engine.shortfall import room_shortfall
from webhook.engine.switches import NO_SWITCH, Fabric, Rules
from webhook.engine.topology.tree import BoolArray
from webhook.engine.view import NodeView
from webhook.engine.zone_shortfall import zone_shortfall
from webhook.model.decision import Assignment
from webhook.model.obstacles import GroupShortfall, Obstacle, SwitchShortfall
from webhook.model.quantities import scaled, total
from webhook.model.workload import Identity
from webhook.policy.settings import Ascend

# Pod sets that may be planned at one level in its tightest domains, and as many again in its emptiest.
_MAX_TRIES = 32

Plan = dict[str, int]


@dataclass(frozen=True, slots=True)
class Need:
    flavored: PodSetInFlavor
    # Pods that need a node, and where a growing job's other pods are.
    more: int
    kept: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Switching:
    fabric: Fabric
    rules: Rules


def switching_for(
    needs: Sequence[Need], snapshot: NodeSnapshot, settings: Ascend, own: Identity | None
) -> Switching | None:
    """None without switch affinity, and when no switch of the flavor's nodes is known."""
    flavored = needs[0].flavored
    if not (flavored.pod_set.switch_role and flavored.placeable):
        return None
    fabric = snapshot.nodes.fabric(settings.switch_label)
    if not (fabric.switch_of[flavored.in_flavor(snapshot)] != NO_SWITCH).any():
        return None
    others = [] if snapshot.ideal else [each for identity, each in fabric.crossings.items() if identity != own]
    return Switching(fabric, Rules(settings, flavored.pod_set.switch_role, others))


def snapshot_for_moves(assignment: Assignment, settings: Ascend, nodes: NodeView) -> NodeSnapshot:
    """A replacement pod stays under the switches that its job was given."""
    if not assignment.switch_role:
        return NodeSnapshot(nodes)
    switch_of = nodes.fabric(settings.switch_label).switch_of
    own = switch_of[[row for name in assignment.nodes if (row := nodes.row_of(name)) is not None]]
    own = own[own != NO_SWITCH]
    return NodeSnapshot(nodes, only=np.isin(switch_of, own) if len(own) else None)


def plan_together(needs: Sequence[Need], snapshot: NodeSnapshot, switching: Switching | None) -> list[Plan] | None:
    if len(needs) == 1 and not switching:
        return _in_turn(needs, snapshot, snapshot)
    for inside in _domains(needs, snapshot):
        for under in _under_switches(needs, inside, switching) if switching else [inside]:
            if (plans := _in_turn(needs, inside, under)) is not None:
                return [_by_switch(each, need, snapshot, switching) for each, need in zip(plans, needs, strict=True)]
    return None


def _in_turn(needs: Sequence[Need], inside: NodeSnapshot, under: NodeSnapshot) -> list[Plan] | None:
    plans, snapshot = list[Plan](), inside
    for need in needs:
        pod_set = need.flavored.pod_set
        here = replace(snapshot, only=under.only) if pod_set.switch_role and under is not inside else snapshot
        plan = plan_nodes(need.flavored, here, need.more) if need.more else {}
        if plan is None:
            return None
        plans.append(plan)
        if len(plans) < len(needs):
            snapshot = snapshot.after(pod_set.requests, plan, pod_set.aligned)
    return plans


def _domains(needs: Sequence[Need], snapshot: NodeSnapshot) -> Iterator[NodeSnapshot]:
    """Each domain that might hold them all: the narrowest level first, and in it the tightest."""
    flavored = needs[0].flavored
    request = request_of(flavored)
    if not request.level or any(each.kept for each in needs) or not (tree := flavored.tree(snapshot)).names:
        yield snapshot
        return
    holds = [
        tree.sums(each.flavored.room(snapshot)[tree.rows], slice_depths(each.flavored, snapshot)) for each in needs
    ]
    eligible = np.logical_or.reduce([each.flavored.eligible(snapshot) for each in needs])
    wanted = total(scaled(each.flavored.pod_set.requests, each.more) for each in needs)
    free = {name: tree.sums((snapshot.free(name) * eligible)[tree.rows]) for name in {*wanted, flavored.main_resource}}
    widest = tree.depth_of(request.level) if request.mode == "required" else 0
    tried = max(1, _MAX_TRIES // len(needs))
    for depth in range(tree.leaf_depth, widest - 1, -1):
        enough = [held[depth] >= each.more for held, each in zip(holds, needs, strict=True)]
        enough += [free[name][depth] >= amount for name, amount in wanted.items()]
        found = np.flatnonzero(np.logical_and.reduce(enough))
        found = found[np.argsort(free[flavored.main_resource][depth][found], kind="stable")].tolist()
        starts = np.append(tree.first_leaves[depth], len(tree.rows))
        for domain in dict.fromkeys(found[:tried] + found[-tried:]):
            only = np.zeros_like(eligible)
            only[tree.rows[starts[domain] : starts[domain + 1]]] = True
            yield replace(snapshot, only=only)


def _switch_room(needs: Sequence[Need], snapshot: NodeSnapshot, fabric: Fabric) -> tuple[dict[int, int], int]:
    """Room under each switch and the room needed, both in pods as large as the job's largest."""
    flavored = needs[0].flavored
    known = fabric.switch_of != NO_SWITCH
    room = np.bincount(fabric.switch_of[known], flavored.room(snapshot)[known]).astype(np.int64)
    size = flavored.pod_set.requests.get(flavored.main_resource, 1)
    amount = sum(
        each.more * each.flavored.pod_set.requests.get(flavored.main_resource, size)
        for each in needs
        if each.flavored.pod_set.switch_role
    )
    return {switch: int(room[switch]) for switch in np.flatnonzero(room).tolist()}, -(-amount // size)


def _under_switches(needs: Sequence[Need], snapshot: NodeSnapshot, switching: Switching) -> Iterator[NodeSnapshot]:
    """First with the last switch cut down to the nodes that the others leave it, so that those are taken whole."""
    switch_of = switching.fabric.switch_of
    rows = (snapshot.nodes.row_of(name) for each in needs if each.flavored.pod_set.switch_role for name in each.kept)
    kept = {int(switch_of[row]) for row in rows if row is not None} - {NO_SWITCH}
    room, count = _switch_room(needs, snapshot, switching.fabric)
    chosen = switching.rules.choose(room, count, kept)
    if chosen is None:
        return
    only: BoolArray = np.isin(switch_of, list(chosen)) & (True if snapshot.only is None else snapshot.only)
    if len(chosen) > 1:
        last = min(chosen, key=lambda each: (each in kept, switching.rules.is_idle(each), room.get(each, 0), -each))
        count -= sum(room.get(each, 0) for each in chosen - {last})
        pods = needs[0].flavored.room(snapshot) * (switch_of == last)
        yield replace(snapshot, only=only & ((switch_of != last) | (np.cumsum(pods) - pods < count)))
    yield replace(snapshot, only=only)


def _by_switch(plan: Plan, need: Need, snapshot: NodeSnapshot, switching: Switching | None) -> Plan:
    """Neighbouring ranks go under one switch, unless slices have put them in order."""
    if switching is None or request_of(need.flavored).slices:
        return plan
    return dict(sorted(plan.items(), key=lambda each: int(switching.fabric.switch_of[snapshot.nodes.row_of(each[0])])))


def why_not(needs: Sequence[Need], snapshot: NodeSnapshot, switching: Switching | None) -> Obstacle:
    for need in needs:
        alone = len(needs) == 1 and not switching
        if alone or (need.more and plan_nodes(need.flavored, snapshot, need.more) is None):
            return zone_shortfall(need.flavored, snapshot, need.more) or room_shortfall(
                need.flavored, snapshot, need.more
            )
    flavored = needs[0].flavored
    if switching and plan_together(needs, snapshot, None) is not None:
        room, count = _switch_room(needs, snapshot, switching.fabric)
        rules, best = switching.rules, max(room, key=room.__getitem__, default=None)
        return SwitchShortfall(
            flavor=flavored.choice.name,
            role=rules.role,
            count=count,
            version=rules.settings.nslb_version,
            most_shared=rules.settings.shared_tor_num,
            best_switch="" if best is None else switching.fabric.names[best],
            best_switch_pods=max(room.values(), default=0),
            idle_pods=sum(pods for switch, pods in room.items() if rules.is_idle(switch)),
            busy_pods=sum(pods for switch, pods in room.items() if not rules.is_idle(switch)),
        )
    request, tree = request_of(flavored), flavored.tree(snapshot)
    level = request.level if request.mode == "required" else ""
    free = tree.sums((snapshot.free(flavored.main_resource) * flavored.eligible(snapshot))[tree.rows])
    return GroupShortfall(
        flavor=flavored.choice.name,
        pod_sets=tuple(each.flavored.pod_set.name for each in needs),
        resource=flavored.main_resource,
        needed=sum(each.more * each.flavored.pod_set.requests.get(flavored.main_resource, 0) for each in needs),
        level=level,
        best_amount=int(free[tree.depth_of(level) if level else 0].max()),
        ideal=snapshot.ideal,
    )
