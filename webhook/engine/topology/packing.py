"""Packing a gang into a layout. Pure arithmetic on how many pods each node has room for."""

from dataclasses import dataclass

import numpy as np

from webhook.engine.topology.search import Search
from webhook.engine.topology.tree import IntArray, Tree

# Pods for each leaf, in path order.
Packing = dict[int, int]


@dataclass(frozen=True, slots=True)
class Space:
    """Arrays over the leaves of a layout."""

    tree: Tree
    room: IntArray
    # Free accelerators, and free CPU: the less of them is left, the tighter the fit.
    slack: IntArray
    spare_cpu: IntArray


def pack_fullest(space: Space, count: int) -> Packing | None:
    """The fullest node that holds everything; otherwise fill the fullest first."""
    whole = np.flatnonzero(space.room >= count)
    if len(whole):
        return {_first_by(whole, space.slack, space.spare_cpu): count}
    if space.room.sum() < count:
        return None
    usable = np.flatnonzero(space.room)
    order = usable[np.lexsort((space.spare_cpu[usable], space.slack[usable]))]
    before = np.cumsum(space.room[order]) - space.room[order]
    taken = np.minimum(space.room[order], count - before)
    return dict(sorted(zip(order[taken > 0].tolist(), taken[taken > 0].tolist(), strict=True)))


def pack_closest(space: Space, count: int, required_depth: int, slices: dict[int, int]) -> Packing | None:
    """The fewest domains at each level from the top, then the tightest. `slices` maps depths to sizes."""
    tree = space.tree
    holds = tree.sums(space.room, slices)
    depth = max((at for at, each in enumerate(holds) if each.max() >= count), default=-1)
    if depth < required_depth:
        return None
    candidates = np.flatnonzero(holds[depth] >= count)
    if depth < tree.leaf_depth:
        needed = _children_needed(tree, holds, depth, count)[candidates]
        candidates = candidates[needed == needed.min()]
    slack = tree.sums(space.slack)
    candidates = _tightest_first(space, slack, depth, candidates)
    if depth == tree.leaf_depth:
        return {int(candidates[0]): count}
    if depth + 1 == tree.leaf_depth:
        # They all need equally many nodes, so only the tightest is worth a search.
        candidates = candidates[:1]
    found = Search(tree, holds, slack, slices, count).best(depth, candidates.tolist())
    domain, leaves = found or (int(candidates[0]), None)
    if leaves is None:
        leaves = _greedy_leaves(tree, holds, depth, domain, count, slices)
    chosen = np.zeros_like(space.room)
    chosen[leaves] = space.room[leaves]
    packing: Packing = {}
    _share_out(tree, [each.tolist() for each in tree.sums(chosen, slices)], depth, domain, count, packing)
    return dict(sorted(packing.items()))


def _first_by(candidates: IntArray, *criteria: IntArray) -> int:
    for criterion in criteria:
        values = criterion[candidates]
        candidates = candidates[values == values.min()]
    return int(candidates[0])


def _children_needed(tree: Tree, holds: list[IntArray], depth: int, count: int) -> IntArray:
    """For every domain at a depth: how many of its children, largest first, hold the gang."""
    parents = tree.parents[depth + 1]
    sizes = holds[depth + 1][np.lexsort((-holds[depth + 1], parents))]
    before = np.cumsum(sizes) - sizes
    before -= before[tree.child_starts[depth][:-1]][parents]
    return np.bincount(parents[before < count], minlength=len(holds[depth]))


def _tightest_first(space: Space, slack: list[IntArray], depth: int, candidates: IntArray) -> IntArray:
    """Ties go to the tighter parent, which keeps whole racks free, and then to the first path."""
    candidates = candidates[np.argsort(slack[depth][candidates], kind="stable")]
    if depth == space.tree.leaf_depth:
        candidates = candidates[slack[depth][candidates] == slack[depth][candidates[0]]]
    criteria, ancestors = [], candidates
    for above in range(depth, 0, -1):
        criteria.append(slack[above][ancestors])
        ancestors = space.tree.parents[above][ancestors]
    if depth == space.tree.leaf_depth:
        criteria.append(space.spare_cpu[candidates])
    return candidates[np.lexsort((candidates, *criteria[::-1]))]


def _best_fit(domains: list[int], sizes: list[int], count: int) -> list[tuple[int, int]]:
    """Takes the largest domains until one can hold the rest, and then the smallest such."""
    order = sorted(domains, key=lambda domain: -sizes[domain])
    taken: list[tuple[int, int]] = []
    for position, domain in enumerate(order):
        if sizes[domain] >= count:
            last = min((each for each in order[position:] if sizes[each] >= count), key=sizes.__getitem__)
            return [*taken, (last, count)]
        taken.append((domain, sizes[domain]))
        count -= sizes[domain]
    raise AssertionError("the domains were chosen to hold the count")


def _greedy_leaves(
    tree: Tree, holds: list[IntArray], depth: int, domain: int, count: int, slices: dict[int, int]
) -> list[int]:
    """Chooses leaves without a search.

    Level by level, from the children of everything chosen so far. Below a slice level that would split slices, so there
    every leaf stays and `_share_out` picks within each domain.
    """
    chosen = [domain]
    for above in range(depth, tree.leaf_depth):
        chosen = [child for each in chosen for child in tree.children(above, each)]
        if not any(level <= above for level in slices):
            chosen = [child for child, _ in _best_fit(chosen, holds[above + 1].tolist(), count)]
    return chosen


def _share_out(tree: Tree, holds: list[list[int]], depth: int, domain: int, count: int, into: Packing) -> None:
    for child, share in _best_fit(list(tree.children(depth, domain)), holds[depth + 1], count):
        if depth + 1 == tree.leaf_depth:
            into[child] = share
        else:
            _share_out(tree, holds, depth + 1, child, share, into)
