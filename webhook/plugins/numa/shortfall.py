"""The numbers behind a pod set that nodes would hold, and their NUMA zones do not."""

from collections import Counter
from dataclasses import replace

import numpy as np

from webhook.engine.placement import plan_nodes, request_of
from webhook.engine.room import NodeSnapshot, PodSetInFlavor
from webhook.model.quantities import CPU, Resources, is_extended, peak, total
from webhook.plugins.numa import policies
from webhook.plugins.numa.obstacles import PolicyMismatch, ZoneShortfall
from webhook.plugins.numa.reading import NAME, numa_request
from webhook.plugins.numa.reports import POLICIES
from webhook.plugins.numa.zones import NO_DATA, RESTRICTED, ZoneTable, fewest_zones


def zone_shortfall(
    flavored: PodSetInFlavor, snapshot: NodeSnapshot, table: ZoneTable, count: int
) -> ZoneShortfall | PolicyMismatch | None:
    """The numbers; None when zones are not what stands in the way."""
    pod_set, blind = flavored.pod_set, replace(flavored, ignoring=NAME)
    if plan_nodes(blind, snapshot, count) is None:
        return None
    room, asked = flavored.room(snapshot), policies.asked_rank(pod_set)
    lost = np.minimum(blind.room(snapshot), count) > room
    if policies.bound_to_volcano(pod_set, table):
        unequal, lost = lost, lost & (table.volcano == asked)
        if not lost.any():
            found = Counter(table.volcano[unequal].tolist())
            others = tuple(("" if rank == NO_DATA else POLICIES[rank], nodes) for rank, nodes in found.most_common())
            matching = int((flavored.in_flavor(snapshot) & (table.volcano == asked)).sum())
            return PolicyMismatch(flavored.choice.name, pod_set.name, numa_request(pod_set).policy, matching, others)
    free = table.idle if snapshot.ideal else table.free
    names = [name for name in total(pod_set.exclusive) if name in free]
    rows = np.flatnonzero(lost & (table.kubelet >= (0 if asked >= RESTRICTED else RESTRICTED)))
    row = int(rows[0]) if len(rows) else int(lost.argmax())
    part = total(pod_set.exclusive) if table.pod_scope[row] else peak(pod_set.exclusive)
    names = [name for name in names if table.reported[name][row]]
    names.sort(key=lambda name: (int((free[name][:, row] // part[name]).sum()), not is_extended(name)))
    node, request = snapshot.nodes.rows[row], request_of(flavored)
    return ZoneShortfall(
        flavor=flavored.choice.name,
        pod_set=pod_set.name,
        count=count,
        policy=POLICIES[max(asked, int(table.kubelet[row]))],
        asked=asked >= int(table.kubelet[row]),
        ideal=snapshot.ideal,
        level=request.level if request.mode == "required" else "",
        pods_held=int(room.sum()),
        node=node.name if node else "",
        amounts=tuple(
            (name, part[name], tuple(free[name][table.capacity[name][:, row] > 0, row].tolist())) for name in names
        ),
        unequal_widths=_unequal_widths(table, row, {name: part[name] for name in names}),
    )


def _unequal_widths(table: ZoneTable, row: int, part: Resources) -> tuple[tuple[str, int], ...]:
    widths = {
        name: int(fewest_zones(table.capacity[name][:, row : row + 1], np.array([amount]))[0])
        for name, amount in part.items()
        if name == CPU or is_extended(name)
    }
    return tuple(widths.items()) if table.kubelet[row] == RESTRICTED and len(set(widths.values())) > 1 else ()
