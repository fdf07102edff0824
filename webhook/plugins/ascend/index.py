"""Which leaf switch each node is under, and which jobs span several."""

from collections.abc import Iterable, Mapping

import numpy as np

from webhook.engine.view import NodeView
from webhook.model.decision import Assignment
from webhook.model.nodes import Node
from webhook.model.workload import Identity
from webhook.plugins.ascend.switches import NO_SWITCH, STAMP_KEY, Crossing, Fabric


class SwitchIndex:
    def __init__(self) -> None:
        # From the ConfigMap; None while there is none.
        self.by_address: Mapping[str, str] | None = None
        self._jobs: dict[Identity, list[Assignment]] = {}
        self._built: tuple[str | None, Fabric, dict[Identity, Crossing]] | None = None
        self._changed: set[Identity] = set()

    def forget(self) -> None:
        """Drops the fabric. Call when a node's labels or addresses, or the map, have changed."""
        self._built = None
        self._changed.clear()

    def put_job(self, identity: Identity, assignments: Iterable[Assignment]) -> None:
        known = self._jobs.pop(identity, [])
        if bound := [each for each in assignments if each.plugins.get(STAMP_KEY)]:
            self._jobs[identity] = bound
        if self._built and bound != known:
            self._built[2].pop(identity, None)
            (self._changed.add if bound else self._changed.discard)(identity)

    def fabric(self, label: str | None, nodes: NodeView) -> Fabric:
        rows = nodes.rows
        if self._built is None or self._built[0] != label or len(self._built[1].switch_of) != len(rows):
            switches = [self._switch(node, label) if node else None for node in rows]
            numbers = {name: number for number, name in enumerate(sorted(set(filter(None, switches))))}
            switch_of = np.array([numbers.get(name or "", NO_SWITCH) for name in switches], np.int64)
            crossings: dict[Identity, Crossing] = {}
            self._built, self._changed = (
                (label, Fabric(switch_of, list(numbers), crossings), crossings),
                set(self._jobs),
            )
        _, fabric, crossings = self._built
        while self._changed:
            assignments = self._jobs[identity := self._changed.pop()]
            planned = (nodes.row_of(name) for each in assignments for name in each.nodes)
            used = {int(fabric.switch_of[row]) for row in planned if row is not None}
            if len(used := used - {NO_SWITCH}) > 1:
                crossings[identity] = Crossing(assignments[0].plugins[STAMP_KEY], frozenset(used))
        return fabric

    def _switch(self, node: Node, label: str | None) -> str | None:
        if label:
            return node.labels.get(label)
        return next(filter(None, map((self.by_address or {}).get, node.addresses)), None)
