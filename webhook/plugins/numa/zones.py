"""How many pods the NUMA zones of each node hold, by the rules of the kubelet's Topology Manager."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from webhook.engine.topology.tree import BoolArray, IntArray
from webhook.model.quantities import CPU, Resources, is_extended, total
from webhook.plugins.numa import reports

NO_DATA = -1
# Policies as numbers, so that the stricter of two is the larger.
RANK = {policy: rank for rank, policy in enumerate(reports.POLICIES)}
ALIGNING, RESTRICTED, SINGLE = RANK[reports.BEST_EFFORT], RANK[reports.RESTRICTED], RANK[reports.SINGLE_ZONE]


@dataclass(slots=True)
class ZoneTable:
    """Arrays by row of the node index; the amounts are by zone and then by row."""

    zones: int
    # The rank of the kubelet's policy, and of the policy that Volcano accepts there.
    kubelet: IntArray
    volcano: IntArray
    pod_scope: BoolArray
    reported: dict[str, BoolArray]
    capacity: dict[str, IntArray]
    # What an idle, healthy node would offer, and what is free now.
    idle: dict[str, IntArray]
    free: dict[str, IntArray]

    def after(self, parts: Sequence[Resources], pods_by_row: Mapping[int, int], ideal: bool) -> "ZoneTable":
        left = {name: column.copy() for name, column in (self.idle if ideal else self.free).items()}
        for row, pods in pods_by_row.items():
            here = {name: column[:, row].tolist() for name, column in left.items() if self.reported[name][row]}
            for part in ([total(parts)] if self.pod_scope[row] else list(parts)) * pods:
                occupy(here, part)
            for name, amounts in here.items():
                left[name][:, row] = amounts
        return replace(self, idle=left) if ideal else replace(self, free=left)


def occupy(free: Mapping[str, list[int]], amounts: Resources) -> None:
    """As the kubelet would: the lowest zone that holds all of it, or else the emptiest zones."""
    wanted = {name: amount for name, amount in amounts.items() if name in free and amount > 0}
    zones = range(len(next(iter(free.values()), ())))
    whole = [zone for zone in zones if all(free[name][zone] >= amount for name, amount in wanted.items())]
    for name, amount in wanted.items():
        for zone in whole[:1] or sorted(zones, key=free[name].__getitem__, reverse=True):
            taken = min(amount, free[name][zone])
            free[name][zone] -= taken
            amount -= taken


def zone_room(
    table: ZoneTable, parts: Sequence[Resources], asked: int, widest: int, room: IntArray, most: int, ideal: bool
) -> IntArray:
    """`room`, less the pods that zones rule out. A node obeys the stricter of its own policy and `asked`.

    Unless `widest` is 0, no container may span more zones than that, whatever the policy.
    Counting may stop at `most` pods for a node.
    """
    rank = np.maximum(table.kubelet, asked)
    bound = (table.kubelet != NO_DATA) & (room > 0)
    if not widest:
        bound &= rank >= RESTRICTED
    needs = _needs(table, parts) if bound.any() else []
    if not needs:
        return room
    free = table.idle if ideal else table.free
    widths = [_widths(table, need, rank, widest or table.zones) for need in needs]
    if len(needs) == 1 and (widths[0][bound] == 1).all():
        held = _in_single_zones(table, free, total(parts), room)
    else:
        held = _one_by_one(
            {name: free[name].copy() for name in needs[0]}, needs, widths, np.minimum(room, most) * bound
        )
    return np.where(bound, np.minimum(room, held), room)


def fewest_zones(capacity: IntArray, amount: IntArray) -> IntArray:
    """For each row, how many zones of the empty machine the amount needs."""
    zones = np.ones_like(amount)
    # Sorting is slow, and most requests fit in one zone.
    if len(wide := np.flatnonzero(capacity.max(axis=0) < amount)):
        zones[wide] += (np.cumsum(-np.sort(-capacity[:, wide], axis=0), axis=0) < amount[wide]).sum(axis=0)
    return zones


def _needs(table: ZoneTable, parts: Sequence[Resources]) -> list[dict[str, IntArray]]:
    """What each container needs on each node: nothing of what is not reported, and all at once under pod scope."""
    whole = {name: amount for name, amount in total(parts).items() if name in table.reported}
    if len(parts) == 1:
        return [{name: table.reported[name] * amount for name, amount in whole.items()}] if whole else []
    return [
        {
            name: np.where(table.pod_scope, 0 if index else amount, part.get(name, 0)) * table.reported[name]
            for name, amount in whole.items()
        }
        for index, part in enumerate(parts if whole else ())
    ]


def _widths(table: ZoneTable, need: Mapping[str, IntArray], rank: IntArray, widest: int) -> IntArray:
    """The most zones that one container may span on each node; 0 where the kubelet would never admit it."""
    widths = np.where(rank == SINGLE, 1, widest)
    if not (restricted := rank == RESTRICTED).any():
        return widths
    fewest = {name: fewest_zones(table.capacity[name], amount) for name, amount in need.items()}
    most = np.maximum.reduce(list(fewest.values()))
    widths = np.where(restricted, np.minimum(most, widest), widths)
    # The kubelet prefers a set of zones only if it is the smallest for the CPUs and for each device alike.
    for name, zones in fewest.items():
        if name == CPU or is_extended(name):
            widths[restricted & (table.kubelet == RESTRICTED) & (need[name] > 0) & (zones != most)] = 0
    return widths


def _in_single_zones(table: ZoneTable, free: Mapping[str, IntArray], need: Resources, room: IntArray) -> IntArray:
    by_resource = [
        np.where(table.reported[name], free[name] // amount, room) for name, amount in need.items() if name in free
    ]
    held: IntArray = np.minimum.reduce(by_resource).sum(axis=0)
    return held


def _one_by_one(
    free: dict[str, IntArray], needs: list[dict[str, IntArray]], widths: list[IntArray], room: IntArray
) -> IntArray:
    """Starts a pod on every node at once, again and again, until none takes another."""
    held, going = np.zeros_like(room), room > 0
    while going.any():
        for need, width in zip(needs, widths, strict=True):
            going = _take(free, need, width, going)
        held += going
        going = going & (held < room)
    return held


def _take(free: dict[str, IntArray], need: Mapping[str, IntArray], width: IntArray, rows: BoolArray) -> BoolArray:
    """Gives one container the narrowest, then lowest, zones that hold it. Returns the rows where some did."""
    for name, amount in need.items():
        rows = rows & (free[name].sum(axis=0) >= amount)
    zones, waiting = len(next(iter(free.values()))), rows.copy()
    for size in range(1, min(zones, int(width.max())) + 1):
        for chosen in itertools.combinations(range(zones), size):
            fits = waiting & (width >= size)
            if not fits.any():
                break
            for name, amount in need.items():
                fits &= free[name][list(chosen)].sum(axis=0) >= amount
            if not fits.any():
                continue
            for name, amount in need.items():
                left = amount * fits
                for zone in chosen:
                    taken = np.minimum(left, free[name][zone])
                    free[name][zone] -= taken
                    left -= taken
            waiting &= ~fits
    return rows & ~waiting
