"""Free accelerators, domain by domain."""

import itertools

from webhook.engine.filters import NodeFilter
from webhook.model import keys
from webhook.model.nodes import Node
from webhook.model.raw import Json
from webhook.model.selectors import Toleration, has_labels
from webhook.policy.compiled import ANY_FLAVOR, Flavor
from webhook.state.cluster import ClusterState

_SUMMED = ("free", "allocatable", "capacity", "pods")


def accelerator_flavors(state: ClusterState) -> list[tuple[Flavor, str]]:
    """Each flavor with each accelerator that some queue may use in it."""
    policy = state.policy
    queues = policy.queues.values()
    pairs = {pair for queue in queues if not queue.volcano for pair in queue.pool.quotas}
    # A Volcano Queue may use whatever the nodes of its flavors have.
    for name in {name for queue in queues if queue.volcano for name in queue.hardware or (ANY_FLAVOR,)}:
        nodes = nodes_of(state, policy.flavors[name])
        pairs |= {(name, resource) for node in nodes for resource, amount in node.capacity.items() if amount}
    return [(policy.flavors[name], resource) for name, resource in sorted(pairs) if policy.is_accelerator(resource)]


def nodes_of(state: ClusterState, flavor: Flavor) -> list[Node]:
    return [node for node in state.nodes.all() if has_labels(node.labels, flavor.labels)]


def topology_records(state: ClusterState, per_pod: int) -> list[Json]:
    flavors = accelerator_flavors(state)
    return [tree_of(state, nodes_of(state, flavor), flavor, resource, per_pod) for flavor, resource in flavors]


def tree_of(state: ClusterState, nodes: list[Node], flavor: Flavor, resource: str, per_pod: int) -> Json:
    # A pod that uses the flavor tolerates its taints, and GPU pods commonly tolerate their resource's name.
    expected = (Toleration(key, "Exists") for key in (resource, *(each.key for each in flavor.taints)))
    usable = NodeFilter(tolerations=(*flavor.tolerations, *expected), levels=flavor.levels)
    levels = tuple(each for each in flavor.levels if each != keys.HOSTNAME)
    leaves = sorted(
        (
            (
                tuple(node.labels.get(each, "(no label)") for each in levels),
                _leaf(state, node, resource, usable, per_pod),
            )
            for node in nodes
            if node.capacity.get(resource)
        ),
        key=lambda each: each[0],
    )
    root = _domain("", flavor.name, levels, leaves)
    largest, layer = [], [("", root)]
    for level in ("", *levels, keys.HOSTNAME):
        if not leaves:
            break
        path, best = max(layer, key=lambda each: each[1]["pods"])
        name = best["name"] if level == keys.HOSTNAME else path
        largest.append(
            {"level": level or None, "domain": name or None, "pods": best["pods"], "gpus": best["pods"] * per_pod}
        )
        layer = [
            (f"{path}/{each['name']}".lstrip("/"), each) for path, above in layer for each in above.get("domains", ())
        ]
    sums = {key: root[key] for key in (*_SUMMED, "domains")}
    return {"flavor": flavor.name, "resource": resource, "gpusPerPod": per_pod, "largestGang": largest, **sums}


def _leaf(state: ClusterState, node: Node, resource: str, usable: NodeFilter, per_pod: int) -> Json:
    objection, allocatable = usable.objection(node), node.allocatable.get(resource, 0)
    free = 0 if objection else max(0, allocatable - state.nodes.used_on(node.name).get(resource, 0))
    return {
        "level": keys.HOSTNAME,
        "name": node.name,
        "free": free,
        "allocatable": allocatable,
        "capacity": node.capacity[resource],
        "pods": free // per_pod,
        "unusable": objection.phrase if objection else None,
    }


def _domain(level: str, name: str, below: tuple[str, ...], leaves: list[tuple[tuple[str, ...], Json]]) -> Json:
    children = [leaf for _, leaf in leaves]
    if below:
        children = [
            _domain(below[0], value, below[1:], [(path[1:], leaf) for path, leaf in group])
            for value, group in itertools.groupby(leaves, key=lambda each: each[0][0])
        ]
    sums = {key: sum(each[key] for each in children) for key in _SUMMED}
    return {"level": level, "name": name, **sums, "domains": children}
