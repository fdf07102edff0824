"""The map: each accelerator of each host, and what has it."""

import string
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from webhook.diagnosis.topology import accelerator_flavors, nodes_of, tree_of
from webhook.engine.plugin import NodeUse
from webhook.model.raw import Json
from webhook.policy.compiled import Flavor
from webhook.state.cluster import ClusterState
from webhook.state.snapshot import Snapshot

_COLOURS = 10
# A host with more, as under time slicing, shows numbers.
_MAX_DRAWN = 16


class Mark(NamedTuple):
    """Each has a sign of its own, so that colour is never needed."""

    name: str
    sign: str
    style: str


UNQUEUED = Mark("in no queue", "+", "unqueued")
KEPT = Mark("kept for a waiter", "◇", "kept")
FREE = Mark("free", "·", "free")
SICK = Mark("sick or unusable", "✕", "sick")


def queue_marks(state: ClusterState) -> dict[str, Mark]:
    letters = string.ascii_uppercase + string.ascii_lowercase
    return {
        name: Mark(f"queue {name}", letters[at % len(letters)], f"q{at % _COLOURS}")
        for at, name in enumerate(sorted(state.policy.queues))
    }


def node_map(state: ClusterState) -> list[Json]:
    """The trees of `topology`, and one for the hosts that those leave out. Each host gains `cells` and `counts`."""
    flavors = [(nodes_of(state, flavor), flavor, resource) for flavor, resource in accelerator_flavors(state)]
    covered = {(node.name, resource) for nodes, _, resource in flavors for node in nodes}
    for resource in sorted(filter(state.policy.is_accelerator, {r for n in state.nodes.all() for r in n.capacity})):
        flavors.append(([n for n in state.nodes.all() if (n.name, resource) not in covered], Flavor(""), resource))
    trees = [tree for each in flavors if (tree := tree_of(state, *each, 1))["domains"]]
    marks, kept = queue_marks(state), Counter[tuple[str, str]]()
    for plan in (each for nominee in Snapshot(state).others.nominees for each in nominee.nomination.assignments):
        kept.update(
            {(n, name): pods * amount for n, pods in plan.nodes.items() for name, amount in plan.requests.items()}
        )
    uses: dict[str, list[tuple[str, NodeUse]]] = {}
    for running in state.running().by_uid.values():
        for use in running.node_usage:
            uses.setdefault(use.node, []).append((running.queue, use))
    for tree in trees:
        for host in hosts_in(tree):
            name, resource = host["name"], tree["resource"]
            counts = host["counts"] = _counts(state, host, resource, uses.get(name, []), marks, kept[name, resource])
            drawn = counts.total() <= _MAX_DRAWN
            host["cells"] = [(mark.style, mark.sign * n if drawn else f"{n}{mark.sign}") for mark, n in counts.items()]
            host["title"] = ", ".join(f"{n} {mark.name}" for mark, n in counts.items())
    return trees


def hosts_in(domain: Json) -> Iterator[Json]:
    for each in domain["domains"]:
        yield from hosts_in(each) if "domains" in each else (each,)


def _counts(
    state: ClusterState, host: Json, resource: str, uses: list[tuple[str, NodeUse]], marks: dict[str, Mark], kept: int
) -> Counter[Mark]:
    name, counts = host["name"], Counter[Mark]()
    for queue, use in sorted(uses, key=lambda each: each[0]):
        counts[marks.get(queue, UNQUEUED)] += use.requests.get(resource, 0) * use.pods
    counts[UNQUEUED] += max(0, state.nodes.used_on(name).get(resource, 0) - counts.total())
    counts[KEPT] = min(kept, host["free"])
    counts[FREE] = host["free"] - counts[KEPT]
    counts[SICK] = host["capacity"] - counts.total()
    return +counts
