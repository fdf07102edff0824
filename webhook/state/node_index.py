"""Nodes as columns of numbers, so that one decision costs a few array operations."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from webhook.engine.filters import NodeFilter, labelled
from webhook.engine.plugin import NodeUse, Plugin
from webhook.engine.topology.tree import BoolArray, IntArray, Tree, build_tree
from webhook.model.nodes import UNKNOWN, Node
from webhook.model.quantities import is_extended
from webhook.model.selectors import NodeAffinity, NodeTerm
from webhook.state.catalog import Catalog
from webhook.state.neighbor_index import NeighborIndex

_MAX_MASKS = 512
_MAX_LABELS = 64
# Each may cost a look at every node, and a selector can have thousands.
_MAX_KEYS_TRIED = 4
_MAX_AFFINITIES = 2**16
# For a device of which no node says how many it has.
_PLENTY = 2**20


class _Columns(dict[str, IntArray]):
    """One array for each resource, made on first use."""

    def __init__(self) -> None:
        super().__init__()
        self.length = 0

    def __missing__(self, resource: str) -> IntArray:
        self[resource] = np.zeros(self.length, np.int64)
        return self[resource]

    def read(self, resource: str) -> IntArray:
        """A resource's column, which it never makes: requests can name any resource."""
        return self[resource] if resource in self else np.zeros(self.length, np.int64)

    def grow(self, length: int) -> None:
        for resource, column in self.items():
            self[resource] = np.pad(column, (0, length - self.length))
        self.length = length


class NodeIndex:
    def __init__(self, plugins: Iterable[type[Plugin]], catalog: Catalog | None = None) -> None:
        self.catalog = catalog or Catalog()
        self.neighbors = NeighborIndex()
        self._rows: list[Node | None] = []
        # A name keeps its row while it has a node or any usage: pods can be seen before or after theirs.
        self._row_of: dict[str, int] = {}
        self._spare_rows: list[int] = []
        self._capacity, self._allocatable, self._used = _Columns(), _Columns(), _Columns()
        self._missing, self._used_for_good = _Columns(), _Columns()
        self._soft_tainted = 0
        self._domains: dict[str, tuple[IntArray, dict[str, list[int]]]] = {}
        self._within: dict[tuple[NodeAffinity, ...], list[int]] = {}
        self._trees: dict[tuple[str, ...], Tree] = {}
        # Each mask with the number of `_changed_rows` that it has taken in.
        self._masks: OrderedDict[NodeFilter, tuple[BoolArray, int]] = OrderedDict()
        self._changed_rows: list[int] = []
        self.plugins = tuple(each(self) for each in plugins)

    @property
    def rows(self) -> Sequence[Node | None]:
        return self._rows

    @property
    def count(self) -> int:
        return len(self._row_of)

    def all(self) -> list[Node]:
        return sorted(filter(None, self._rows), key=lambda node: node.name)

    def row_of(self, name: str) -> int | None:
        return self._row_of.get(name)

    def node(self, name: str) -> Node | None:
        row = self._row_of.get(name)
        return None if row is None else self._rows[row]

    def capacity(self, resource: str) -> IntArray:
        return self._capacity.read(resource)

    def allocatable(self, resource: str) -> IntArray:
        return self._allocatable.read(resource)

    def used(self, resource: str) -> IntArray:
        return self._used.read(resource)

    def potential(self, resource: str) -> IntArray:
        if not is_extended(resource):
            return self.allocatable(resource)
        capacity, missing = self.capacity(resource), self._missing.read(resource)
        if not missing.any():
            return capacity
        known = capacity + np.maximum(missing, 0)
        return np.where(missing == UNKNOWN, known.max() or _PLENTY, known)

    def used_for_good(self, resource: str) -> IntArray:
        return self._used_for_good.read(resource)

    @property
    def has_soft_taints(self) -> bool:
        return self._soft_tainted > 0

    def domains(self, label: str) -> IntArray:
        return self._by_label(label)[0]

    def rows_within(self, affinities: tuple[NodeAffinity, ...]) -> list[int]:
        """As `matching`, for the many volumes that each name a few nodes."""
        if affinities not in self._within:
            if len(self._within) >= _MAX_AFFINITIES:
                self._within.clear()
            rows = set().union(*map(self._rows_named_by, affinities[0])) if affinities else range(len(self._rows))
            within = replace(labelled(()), affinities=affinities)
            self._within[affinities] = [row for row in rows if (node := self._rows[row]) and not within.objection(node)]
        return self._within[affinities]

    def _rows_named_by(self, term: NodeTerm) -> Iterable[int]:
        for each in term.labels:
            if each.operator == "In":
                return [row for value in each.values for row in self._by_label(each.key)[1].get(value, ())]
        return range(len(self._rows))

    def _by_label(self, label: str) -> tuple[IntArray, dict[str, list[int]]]:
        if label not in self._domains:
            if len(self._domains) >= _MAX_LABELS:
                self._domains.clear()
            numbers, rows_by_value = np.zeros(len(self._rows), np.int64), dict[str, list[int]]()
            for row, node in enumerate(self._rows):
                if node and label in node.labels:
                    rows_by_value.setdefault(node.labels[label], []).append(row)
            for number, rows in enumerate(rows_by_value.values(), 1):
                numbers[rows] = number
            self._domains[label] = numbers, rows_by_value
        return self._domains[label]

    @property
    def used_resources(self) -> Iterable[str]:
        return self._used.keys()

    def used_on(self, name: str) -> dict[str, int]:
        row = self._row_of.get(name)
        return {} if row is None else {key: int(column[row]) for key, column in self._used.items() if column[row]}

    def tree(self, levels: tuple[str, ...]) -> Tree:
        if levels not in self._trees:
            self._trees[levels] = build_tree(self._rows, levels)
        return self._trees[levels]

    def matching(self, node_filter: NodeFilter) -> BoolArray:
        cached = self._masks.pop(node_filter, None)
        mask = cached[0] if cached else np.zeros(len(self._rows), np.bool_)
        for row in self._changed_rows[cached[1] :] if cached else self._rows_selected_by(node_filter):
            node = self._rows[row]
            mask[row] = node is not None and node_filter.objection(node) is None
        self._masks[node_filter] = (mask, len(self._changed_rows))
        if len(self._masks) > _MAX_MASKS:
            self._masks.popitem(last=False)
        return mask

    def _rows_selected_by(self, node_filter: NodeFilter) -> Iterable[int]:
        """At least those that pass. A thousand waiters may each select a host of their own."""
        return min(
            (self._by_label(key)[1].get(value, ()) for key, value in node_filter.selector[:_MAX_KEYS_TRIED]),
            key=len,
            default=range(len(self._rows)),
        )

    def put(self, name: str, node: Node | None) -> None:
        """Adds or replaces a node, or removes it for None."""
        row = self._row(name)
        old, self._rows[row] = self._rows[row], node
        for columns, before, after in (
            (self._capacity, old.capacity if old else {}, node.capacity if node else {}),
            (self._allocatable, old.allocatable if old else {}, node.allocatable if node else {}),
            (self._missing, old.missing_devices if old else {}, node.missing_devices if node else {}),
        ):
            for resource in {*before, *after}:
                columns[resource][row] = after.get(resource, 0)
        if not (old and node):
            self._forget_labels()
        elif old.labels != node.labels:
            self._forget_labels({key for key, _ in old.labels.items() ^ node.labels.items()})
        self._soft_tainted += bool(node and node.soft_taints) - bool(old and old.soft_taints)
        for plugin in self.plugins:
            plugin.node_changed(row, old, node)
        self._changed_rows.append(row)
        if len(self._changed_rows) > len(self._rows):
            self._forget_masks()
        self._drop_if_unused(name, row)

    def use(self, use: NodeUse) -> None:
        row = self._row(use.node)
        for resource, amount in use.requests.items():
            self._used[resource][row] += amount * use.pods
            if use.neighbor.permanent:
                self._used_for_good[resource][row] += amount * use.pods
        self.neighbors.use(row, use.neighbor, use.pods, bound=use.bound)
        for plugin in self.plugins:
            plugin.reserve(row, use)
        if use.pods < 0:
            self._drop_if_unused(use.node, row)

    def _row(self, name: str) -> int:
        if name not in self._row_of:
            if not self._spare_rows:
                self._grow()
            self._row_of[name] = self._spare_rows.pop()
        return self._row_of[name]

    def _grow(self) -> None:
        length = len(self._rows) + max(16, len(self._rows) // 8)
        self._spare_rows += range(length - 1, len(self._rows) - 1, -1)
        self._rows += [None] * (length - len(self._rows))
        for columns in (self._capacity, self._allocatable, self._used, self._missing, self._used_for_good):
            columns.grow(length)
        self._domains.clear()
        self._forget_masks()

    def _forget_labels(self, only: set[str] | None = None) -> None:
        """Operators relabel nodes all the time, and rarely those labels that placement goes by."""
        self._trees = {levels: tree for levels, tree in self._trees.items() if only and only.isdisjoint(levels)}
        self._domains = {label: found for label, found in self._domains.items() if only and label not in only}
        self._within.clear()

    def _forget_masks(self) -> None:
        self._masks.clear()
        self._changed_rows.clear()

    def _drop_if_unused(self, name: str, row: int) -> None:
        if self._rows[row] is None and not any(column[row] for column in self._used.values()):
            del self._row_of[name]
            self._spare_rows.append(row)
