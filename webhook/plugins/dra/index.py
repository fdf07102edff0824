"""Which devices are taken on each node: allocated, or about to be for a pod that is planned there."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import numpy as np

from webhook.engine.devices.allocator import Specs, allocate, positions, tainted
from webhook.engine.devices.pricing import devices_by_resource
from webhook.engine.plugin import NodeUse
from webhook.engine.topology.tree import IntArray
from webhook.engine.view import NodeView
from webhook.model.device_claims import ALLOCATED, read_devices
from webhook.model.devices import Layout
from webhook.model.quantities import accumulate, scaled, total

# In a stamp: a digest of what its pods ask of their node's devices.
REQUESTS_KEY = "deviceRequests"
_MAX_REMEMBERED = 4096
# By row, the devices that are taken, where a snapshot differs from the index.
Overlay = Mapping[int, int]
_Tenant = tuple[str, str]


@lru_cache(maxsize=_MAX_REMEMBERED)
def _digest(specs: Specs) -> str:
    return hashlib.sha256(repr(specs).encode(errors="replace")).hexdigest()[:12]


def _tenant(use: NodeUse) -> _Tenant | None:
    found = dict(use.plugins)
    return next(((key, found[key]) for key in (ALLOCATED, REQUESTS_KEY) if key in found), None)


class TakenDevices:
    """Nodes with the same layout and the same devices taken share a number, and are worked out together."""

    def __init__(self, nodes: NodeView) -> None:
        self._nodes = nodes
        self._tenants: dict[int, dict[_Tenant, int]] = {}
        self._specs = OrderedDict[str, Specs]()
        # Number 0 is for a node without devices.
        self._states: list[tuple[Layout, int] | None] = [None]
        self._numbers: dict[tuple[Layout, int], int] = {}
        self._now = self._idle = np.zeros(0, np.int64)
        self._stale: set[int] = set()

    def remember(self, specs: Specs) -> str:
        self._specs[digest := _digest(specs)] = specs
        self._specs.move_to_end(digest)
        if len(self._specs) > _MAX_REMEMBERED:
            self._specs.popitem(last=False)
        return digest

    def touch(self, row: int) -> None:
        if row < len(self._now):
            self._stale.add(row)

    def use(self, row: int, use: NodeUse) -> None:
        if use.plugins and (tenant := _tenant(use)):
            accumulate(self._tenants.setdefault(row, {}), {tenant: use.pods})
            if not self._tenants[row]:
                del self._tenants[row]
        self.touch(row)

    def state(self, row: int, overlay: Overlay, ideal: bool) -> tuple[Layout, int] | None:
        """Its layout, and the devices that are taken."""
        found = self._states[self._numbered(ideal)[row]]
        return (found[0], overlay[row]) if found and row in overlay else found

    def layouts(self, rows: IntArray) -> tuple[Layout, ...]:
        numbers = np.unique(self._numbered(ideal=True)[rows]).tolist()
        return tuple(state[0] for each in numbers if (state := self._states[each]))

    def each(self, answer: Callable[[Layout, int], int], rows: IntArray, overlay: Overlay, ideal: bool) -> IntArray:
        """The answer for these rows; -1 for those without devices, and of no meaning for other rows."""
        numbers = self._numbered(ideal)
        by_number = np.full(len(self._states), -1, np.int64)
        for number in np.flatnonzero(np.bincount(numbers[rows])).tolist():
            if state := self._states[number]:
                by_number[number] = answer(*state)
        answers = by_number[numbers]
        for row in overlay:
            if state := self.state(row, overlay, ideal):
                answers[row] = answer(*state)
        return answers

    def without(self, freed: Iterable[NodeUse]) -> Overlay:
        by_row: dict[int, list[NodeUse]] = {}
        for use in freed:
            if (row := self._nodes.row_of(use.node)) is not None and (node := self._nodes.rows[row]) and node.devices:
                by_row.setdefault(row, []).append(use)
        return {row: self._taken(row, uses) for row, uses in by_row.items()}

    def _numbered(self, ideal: bool) -> IntArray:
        rows = self._nodes.rows
        if len(self._now) != len(rows) or len(self._states) > 4 * len(rows) + _MAX_REMEMBERED:
            self._now, self._idle = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
            self._states, self._numbers, self._stale = [None], {}, set(range(len(rows)))
        while self._stale:
            node = rows[row := self._stale.pop()]
            layout = node.devices.layout if node and node.devices else None
            self._idle[row] = self._number(layout, 0) if layout else 0
            self._now[row] = self._number(layout, self._taken(row, [])) if layout else 0
        return self._idle if ideal else self._now

    def _number(self, layout: Layout, taken: int) -> int:
        if (layout, taken) not in self._numbers:
            self._numbers[layout, taken] = len(self._states)
            self._states.append((layout, taken))
        return self._numbers[layout, taken]

    def _taken(self, row: int, freed: list[NodeUse]) -> int:
        node, inventory = self._nodes.rows[row], self._nodes.catalog.claims.inventory
        assert node and node.devices
        layout, tenants = node.devices.layout, dict(self._tenants.get(row, {}))
        for use in freed:
            if (tenant := _tenant(use)) and tenant in tenants:
                accumulate(tenants, {tenant: -use.pods})
        names = (name for key, text in tenants if key == ALLOCATED for name in read_devices(text))
        taken = sum({1 << at for name in names if (at := layout.position(name, node.name)) is not None})
        barred = tainted(layout)
        for (key, digest), pods in tenants.items():
            for _ in range(min(pods, len(layout.shapes)) if key == REQUESTS_KEY and digest in self._specs else 0):
                taken |= allocate(self._specs[digest], layout, taken | barred)
        # Any other pod, such as one that asks under `limits`, takes the first devices of its resource.
        less = total(scaled(each.requests, each.pods) for each in freed)
        for resource, mask in devices_by_resource(layout, inventory).items() if inventory else ():
            more = int(self._nodes.used(resource)[row]) - less.get(resource, 0) - (taken & mask).bit_count()
            taken |= sum(1 << at for at in list(positions(mask & ~taken & ~barred))[: max(0, more)])
        return taken | barred
