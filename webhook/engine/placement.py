"""One pod set in one flavor: its nodes, and the labels that will hold its pods there."""

from collections.abc import Mapping
from dataclasses import replace

from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.engine.topology.packing import pack_closest, pack_fullest
from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.workload import TopologyRequest

_UNCONSTRAINED = TopologyRequest()


def plan_nodes(flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> dict[str, int] | None:
    """Pods for each node in rank order, or None when they do not fit."""
    plan = _pack(flavored, snapshot, count)
    if plan is None or not flavored.placeable or flavored.ignoring:
        return plan
    for plugin in snapshot.nodes.plugins:
        for preference in plugin.prefer(flavored, snapshot):
            stricter = replace(flavored, preferences={**flavored.preferences, plugin.name: preference})
            better = _pack(stricter, snapshot, count)
            # No preference is worth more racks.
            if better and _spread(flavored, snapshot, better) <= _spread(flavored, snapshot, plan):
                flavored, plan = stricter, better
                break
    return plan


def _spread(flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int]) -> int:
    """How many domains of the level that it asked for."""
    level = request_of(flavored).level
    path, nodes = _path(flavored.levels, level) if level else (), filter(None, map(snapshot.nodes.node, plan))
    return len({tuple(node.labels[key] for key in path) for node in nodes}) if path else 1


def _pack(flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> dict[str, int] | None:
    tree = flavored.tree(snapshot)
    if not tree.names:
        return None
    request = request_of(flavored)
    space = flavored.space(snapshot)
    if request == _UNCONSTRAINED:
        packing = pack_fullest(space, count)
    else:
        # A Job that has partly finished may be left with part of a slice.
        whole_slices = count + -count % request.slices[0].size if request.slices else count
        required = tree.depth_of(request.level) if request.mode == "required" else 0
        packing = pack_closest(space, whole_slices, required, slice_depths(flavored, snapshot))
    if packing is None:
        return None
    return first_pods({tree.names[leaf]: pods for leaf, pods in packing.items()}, count)


def request_of(flavored: PodSetInFlavor) -> TopologyRequest:
    return flavored.pod_set.topology if flavored.pod_set.topology and flavored.placeable else _UNCONSTRAINED


def slice_depths(flavored: PodSetInFlavor, snapshot: NodeSnapshot) -> dict[int, int]:
    return {flavored.tree(snapshot).depth_of(each.level): each.size for each in request_of(flavored).slices}


def first_pods(plan: Mapping[str, int], count: int) -> dict[str, int]:
    trimmed = {}
    for name, pods in plan.items():
        if count <= 0:
            break
        trimmed[name] = min(pods, count)
        count -= pods
    return trimmed


def unplanned(flavored: PodSetInFlavor) -> Assignment:
    return Assignment(flavored.pod_set.name, flavored.pod_set.count, flavored.pod_set.requests, flavored.choice.flavors)


def planned(flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int], pin: str) -> Assignment:
    assignment = _in_topology(flavored, snapshot, plan, pin)
    for plugin in snapshot.nodes.plugins:
        assignment = plugin.assign(assignment, flavored, snapshot, pin)
    return assignment


def on_hosts(assignment: Assignment, flavored: PodSetInFlavor) -> Assignment:
    """The assignment pinned to its very nodes, for a rule that the scheduler does not know."""
    return replace(assignment, pin=(keys.HOSTNAME,), soft=bool(flavored.pod_set.unmodelled))


def _in_topology(flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int], pin: str) -> Assignment:
    assignment = replace(unplanned(flavored), nodes=plan)
    levels, request = flavored.levels, request_of(flavored)
    if not levels:
        return assignment
    first_node = snapshot.nodes.node(next(iter(plan)))
    required = _path(levels, request.level) if request.mode == "required" else ()
    domain = {key: first_node.labels[key] for key in required} if first_node else {}
    slice_path = _path(levels, request.slices[-1].level) if request.slices else ()
    pinned = {
        "Host": levels,
        "Domain": _path(levels, request.level) if request.level else (),
        "Flavor": (),
    }[pin]
    return replace(
        assignment,
        pin=_shortest(pinned),
        soft=bool(flavored.pod_set.unmodelled),
        domain={key: domain[key] for key in _shortest(tuple(domain))} | dict(flavored.within),
        slice_path=_shortest(slice_path),
        slice_size=request.slices[-1].size if request.slices else 0,
    )


def _path(levels: tuple[str, ...], level: str) -> tuple[str, ...]:
    return levels[: levels.index(level) + 1]


def _shortest(path: tuple[str, ...]) -> tuple[str, ...]:
    """The labels that identify a domain. A hostname is unique by itself; any other domain needs its whole path."""
    return (keys.HOSTNAME,) if keys.HOSTNAME in path else path
