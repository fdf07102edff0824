"""One pod set in one flavor: its nodes, and the labels that will hold its pods there."""

from collections.abc import Mapping
from dataclasses import replace

from webhook.engine import numa
from webhook.engine.filters import labelled, with_gpus
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.engine.topology.packing import pack_closest, pack_fullest
from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.gpus import GpuFilter
from webhook.model.workload import TopologyRequest

_UNCONSTRAINED = TopologyRequest()


def plan_nodes(flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> dict[str, int] | None:
    """Pods for each node in rank order, or None when they do not fit."""
    plan = _pack(flavored, snapshot, count)
    if plan is None or not (flavored.placeable and numa.asks(flavored.pod_set)) or flavored.blind_to_zones:
        return plan
    spread = _spread(flavored, snapshot, plan)
    for wish in numa.wishes(flavored.pod_set, snapshot.zones) if snapshot.zones else ():
        better = _pack(replace(flavored, wish=wish), snapshot, count)
        # Fewer zones are not worth more racks.
        if better and _spread(flavored, snapshot, better) <= spread:
            return better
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


def planned(
    flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int], pin: str, by_switch: bool = False
) -> Assignment:
    assignment, pod_set, zones = _in_topology(flavored, snapshot, plan, pin), flavored.pod_set, snapshot.zones
    if by_switch and pod_set.switch_role:
        assignment = replace(assignment, switch_role=pod_set.switch_role)
        # Under any other `pin`, the choice of hosts is left to MindCluster's own plugin.
        assignment = _on_hosts(assignment, flavored) if pin == "Host" else assignment
    if flavored.placeable and _gpus_need_a_host(flavored, snapshot, pin):
        assignment = _on_hosts(assignment, flavored)
    if zones is None:
        return assignment
    assignment = replace(assignment, guaranteed=pod_set.guaranteed)
    rows = [row for name in plan if (row := snapshot.nodes.row_of(name)) is not None]
    if not (flavored.placeable and numa.needs_a_host(pod_set, zones, rows, flavored.eligible(snapshot), pin)):
        return assignment
    told = numa.policy_for_volcano(pod_set, zones, rows) if numa.asks(pod_set) and not pod_set.unmodelled else ""
    return replace(_on_hosts(assignment, flavored), numa_policy=told)


def _gpus_need_a_host(flavored: PodSetInFlavor, snapshot: NodeSnapshot, pin: str) -> bool:
    """Whether the scheduler, which knows nothing of CUDA, could choose a node with the wrong GPUs."""
    request, any_driver = flavored.pod_set.gpu, flavored.choice.cuda_forward_compatible
    if request is None:
        return False
    gpus = request.preferred(any_driver) if pin == "Host" else request.required(any_driver)
    return gpus is not None and has_other_gpus(flavored, snapshot, gpus)


def has_other_gpus(flavored: PodSetInFlavor, snapshot: NodeSnapshot, gpus: GpuFilter) -> bool:
    nodes = snapshot.nodes
    return bool((nodes.matching(labelled(flavored.choice.labels)) & ~nodes.matching(with_gpus(gpus))).any())


def _on_hosts(assignment: Assignment, flavored: PodSetInFlavor) -> Assignment:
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
    """A hostname is unique by itself; any other domain needs its whole path."""
    return (keys.HOSTNAME,) if keys.HOSTNAME in path else path
