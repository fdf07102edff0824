"""One pod set in one flavor: its nodes, and the labels that will hold its pods there."""

from collections.abc import Mapping
from dataclasses import replace

from webhook.engine.node_search import NodeSearch, Plan
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.model import keys
from webhook.model.decision import Assignment


def plan_nodes(flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> Plan | None:
    """Pods for each node in rank order, or None when no plan is found."""
    search = NodeSearch(flavored, snapshot, count)
    plan = search.run()
    if plan is None or not flavored.placeable or flavored.ignoring:
        return plan
    for plugin in snapshot.nodes.plugins:
        for preference in plugin.prefer(flavored, snapshot):
            stricter = replace(flavored, preferences={**flavored.preferences, plugin.name: preference})
            if (better := NodeSearch(stricter, snapshot, count).run()) and search.is_no_wider(better, plan):
                flavored, plan = stricter, better
                break
    return plan


def unplanned(flavored: PodSetInFlavor) -> Assignment:
    pod_set = flavored.pod_set
    claims = pod_set.demand.charges if pod_set.demand else ()
    return Assignment(pod_set.name, pod_set.count, pod_set.requests, flavored.choice.flavors, claims=claims)


def planned(flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int], pin: str) -> Assignment:
    assignment = _in_topology(flavored, snapshot, plan, pin)
    for plugin in snapshot.nodes.plugins:
        assignment = plugin.assign(assignment, flavored, snapshot, pin)
    return assignment


def on_hosts(assignment: Assignment, flavored: PodSetInFlavor) -> Assignment:
    """The assignment pinned to its very nodes, for a rule that the scheduler does not plan for."""
    return replace(assignment, pin=(keys.HOSTNAME,), soft=bool(flavored.pod_set.unmodelled))


def _in_topology(flavored: PodSetInFlavor, snapshot: NodeSnapshot, plan: Mapping[str, int], pin: str) -> Assignment:
    assignment = replace(unplanned(flavored), nodes=plan)
    levels, request = flavored.levels, flavored.request
    if not levels:
        return assignment
    first_node = snapshot.nodes.node(next(iter(plan)))
    required = flavored.path_to(request.level) if request.mode == "required" else ()
    domain = {key: first_node.labels[key] for key in required} if first_node else {}
    slice_path = flavored.path_to(request.slices[-1].level) if request.slices else ()
    pinned = {
        "Host": levels,
        "Domain": flavored.path_to(request.level) if request.level else (),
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


def _shortest(path: tuple[str, ...]) -> tuple[str, ...]:
    """The labels that identify a domain. A hostname is unique by itself; any other domain needs its whole path."""
    return (keys.HOSTNAME,) if keys.HOSTNAME in path else path
