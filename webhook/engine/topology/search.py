"""The exact search for the fewest domains, with a bound on its work.

A cost is one integer whose digits are, most significant first: domains used at each depth, their free
accelerators at each depth, and their positions. Costs add up and compare as those lists would. Each
domain keeps only its frontier: the cheapest choice of leaves for each number of pods.
"""

from dataclasses import dataclass

import numpy as np

from webhook.engine.topology.tree import IntArray, Tree

# Pairs of choices that one search may combine: a few tens of milliseconds.
SEARCH_STEPS = 60_000
_DIGIT_BITS = 72

# Pods held, cost, and the leaves as bits.
_Choice = tuple[int, int, int]


class _OutOfSteps(Exception):
    pass


@dataclass
class Search:
    tree: Tree
    holds: list[IntArray]
    slack: list[IntArray]
    slices: dict[int, int]
    count: int
    steps: int = 0

    def best(self, depth: int, candidates: list[int]) -> tuple[int, list[int]] | None:
        """The first candidate that needs the fewest domains, and its leaves; None if none was finished."""
        best: tuple[int, int, list[int]] | None = None
        for domain in candidates:
            first_leaf = int(self.tree.first_leaves[depth][domain])
            if self._hopeless(depth, domain, first_leaf):
                break
            try:
                _, cost, bits = self._frontier(depth, domain, first_leaf)[-1]
            except _OutOfSteps:
                break
            domains_used = cost >> _DIGIT_BITS * (self.tree.leaf_depth + 1)
            if best is None or domains_used < best[0]:
                leaves = [first_leaf + at for at in range(bits.bit_length()) if bits >> at & 1]
                best = (domains_used, domain, leaves)
        return best[1:] if best else None

    def _hopeless(self, depth: int, domain: int, first_leaf: int) -> bool:
        """Whether the gang alone spans so many nodes that the steps would surely run out."""
        ends = self.tree.first_leaves[depth][domain + 1 : domain + 2]
        room = self.holds[-1][first_leaf : ends[0] if len(ends) else None]
        return bool(np.count_nonzero(room) * (self.count // room.max()) > SEARCH_STEPS)

    def _frontier(self, depth: int, domain: int, first_leaf: int) -> list[_Choice]:
        frontier: list[_Choice] = [(0, 0, 0)]
        for child in self.tree.children(depth, domain):
            if self.holds[depth + 1][child]:
                frontier = self._combine(frontier, self._choices(depth + 1, child, first_leaf))
        return frontier

    def _choices(self, depth: int, domain: int, first_leaf: int) -> list[_Choice]:
        """The ways to use this domain, with its own cost added."""
        leaf_depth = self.tree.leaf_depth
        below = leaf_depth - depth
        own = (1 << _DIGIT_BITS * (leaf_depth + 1 + below)) + (
            int(self.slack[depth][domain]) << _DIGIT_BITS * (1 + below)
        )
        if not below:
            return [(int(self.holds[depth][domain]), own + domain, 1 << domain - first_leaf)]
        size = self.slices.get(depth, 1)
        return [
            (pods - pods % size, cost + own, bits)
            for pods, cost, bits in self._frontier(depth, domain, first_leaf)
            if pods >= size
        ]

    def _combine(self, frontier: list[_Choice], choices: list[_Choice]) -> list[_Choice]:
        self.steps += len(frontier) * (len(choices) + 1)
        if self.steps > SEARCH_STEPS:
            raise _OutOfSteps
        cheapest = {pods: (cost, bits) for pods, cost, bits in frontier}
        for pods, cost, bits in frontier:
            for more, extra, leaves in choices:
                held = min(pods + more, self.count)
                if held not in cheapest or cost + extra < cheapest[held][0]:
                    cheapest[held] = (cost + extra, bits | leaves)
        kept: list[_Choice] = []
        for held in sorted(cheapest, reverse=True):
            if not kept or cheapest[held][0] < kept[-1][1]:
                kept.append((held, *cheapest[held]))
        return kept[::-1]
