"""ResourceSlices and DeviceClasses, as devices on nodes."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from webhook.engine.devices.pricing import Inventory, offered
from webhook.model.devices import DeviceClass, Layout, ResourceSlice, layout_of
from webhook.model.nodes import Node, NodeDevices
from webhook.model.quantities import peak, shared

# A driver and a pool.
_Pool = tuple[str, str]


class DeviceIndex:
    def __init__(self) -> None:
        self.inventory: Inventory | None = None
        self._pools: dict[_Pool, dict[str, ResourceSlice]] = {}
        # By node; under the empty name, the devices that belong to none.
        self._pools_on: dict[str, Counter[_Pool]] = {}
        self._layouts: dict[str, Layout] = {}
        self._nodes_with = Counter[Layout]()

    @property
    def nodes(self) -> Collection[str]:
        return self._layouts.keys() - {""}

    def layout(self, node: str) -> Layout | None:
        return self._layouts.get(node)

    def count(self, resources: Mapping[str, str | None] | None, classes: Mapping[str, DeviceClass]) -> bool:
        """Takes in how devices are counted; None for not at all. Returns whether that has changed."""
        old = self.inventory
        if (old and (old.resources, old.classes)) == (resources and (resources, classes)):
            return False
        self.inventory = Inventory(resources, dict(classes), *self._known()) if resources else None
        return True

    def put_slice(self, name: str, old: ResourceSlice | None, new: ResourceSlice | None) -> set[str]:
        """Returns the nodes whose devices may have changed."""
        nodes = set[str]()
        for each, sign in ((old, -1), (new, 1)):
            if each:
                pool = self._pools.setdefault(key := (each.driver, each.pool), {})
                nodes.update((each.node, *(one.node for one in pool.values())))
                self._pools_on[each.node] = self._pools_on.get(each.node, Counter()) + Counter({key: sign})
                if sign > 0:
                    pool[name] = each
                elif pool.pop(name) and not pool:
                    del self._pools[key]
        for node in nodes:
            self._lay_out(node)
        if self.inventory and (known := self._known()) != (self.inventory.layouts, self.inventory.remote):
            self.inventory = replace(self.inventory, layouts=known[0], remote=known[1])
        return nodes - {""}

    def with_devices(self, node: Node) -> Node:
        """The node with its devices among its resources, as far as they are counted now."""
        if own := node.devices:
            node = replace(node, allocatable=own.allocatable, capacity=own.capacity, devices=None)
        if not (self.inventory and (layout := self._layouts.get(node.name))):
            return node
        # A device plugin on the same node offers the same devices.
        return replace(
            node,
            allocatable=shared(peak((node.allocatable, offered(layout, self.inventory, healthy=True)))),
            capacity=shared(peak((node.capacity, offered(layout, self.inventory, healthy=False)))),
            devices=NodeDevices(layout, node.allocatable, node.capacity),
        )

    def _known(self) -> tuple[tuple[Layout, ...], Layout | None]:
        return tuple(self._nodes_with), self._layouts.get("")

    def _lay_out(self, node: str) -> None:
        old, new = self._layouts.pop(node, None), layout_of(node, self._current_slices(node))
        if new:
            self._layouts[node] = new
        if not self._pools_on.get(node):
            self._pools_on.pop(node, None)
        if node and old is not new:
            self._nodes_with.update([new] if new else ())
            self._nodes_with -= Counter([old] if old else ())

    def _current_slices(self, node: str) -> Iterable[ResourceSlice]:
        for key in sorted(self._pools_on.get(node, ())):
            pool = self._pools[key]
            newest = max(each.generation for each in pool.values())
            yield from (each for _, each in sorted(pool.items()) if (each.node, each.generation) == (node, newest))
