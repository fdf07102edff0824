"""A view of the state in which nothing has been freed since some moment."""

import numpy as np

from webhook.engine.room import NodeSnapshot
from webhook.engine.topology.tree import IntArray
from webhook.model.decision import Charge
from webhook.model.quantities import PODS, peak
from webhook.state.cluster import ClusterState


class PeakUsage:
    """The most quota and room that was in use whenever it looked. A node that came or changed meanwhile is full."""

    def __init__(self, state: ClusterState) -> None:
        self.quota: Charge = dict(state.usage)
        self.nodes = NodeSnapshot(state.nodes)
        self._rows = list(state.nodes.rows)
        self._used = {resource: state.nodes.used(resource).copy() for resource in state.nodes.used_resources}

    def look(self, state: ClusterState) -> None:
        """Brings `quota` and `nodes` up to date. They are good until the state's lock is let go."""
        nodes, delta = state.nodes, dict[str, IntArray]()
        self.quota = peak((self.quota, state.usage))
        for resource in {PODS, *nodes.used_resources}:
            now, before = nodes.used(resource), self._used.get(resource, ())
            most = self._used[resource] = now.copy()
            most[: len(before)] = np.maximum(before, now[: len(before)])
            delta[resource] = most - now
        self._rows += [None] * (len(nodes.rows) - len(self._rows))
        changed = [row for row, node in enumerate(nodes.rows) if node is not self._rows[row]]
        delta[PODS][changed] = nodes.allocatable(PODS)[changed]
        self.nodes = NodeSnapshot(nodes, delta=delta)
