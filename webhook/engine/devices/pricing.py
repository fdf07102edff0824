"""What claims cost, and what a node's devices count as."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from webhook.engine.devices.allocator import MAX_DEVICES, MAX_TRIES, Specs, alike, positions, tainted
from webhook.model.device_claims import ALL, Allocation, ClaimSpec, DeviceRequest
from webhook.model.device_selectors import select
from webhook.model.devices import CLASS_PREFIX, DeviceClass, Layout, Shape
from webhook.model.quantities import Resources, peak, shared, total

_ATTRIBUTE = re.compile(r"\{(\w+)\}")
_MAX_REQUESTS = 64


@dataclass(frozen=True, slots=True, eq=False)
class Inventory:
    """The classes and the kinds of node that the cluster has. It is replaced whole, and so needs no lock."""

    # As the policy's `deviceClasses`.
    resources: Mapping[str, str | None] = field(default_factory=dict)
    classes: Mapping[str, DeviceClass] = field(default_factory=dict)
    layouts: tuple[Layout, ...] = ()
    # The devices that belong to no one node.
    remote: Layout | None = None

    def is_mapped(self, device_class: str) -> bool:
        known = self.classes.get(device_class)
        return device_class in self.resources or bool(known and known.extended_resource)

    def resource(self, device_class: str, shape: Shape | None) -> str:
        known = self.classes.get(device_class)
        name = self.resources.get(device_class, known and known.extended_resource) or CLASS_PREFIX + device_class
        return _ATTRIBUTE.sub(lambda each: str((shape and shape.own(each[1])) or "unknown"), name)

    def selectors(self, request: DeviceRequest) -> tuple[str, ...]:
        known = self.classes.get(request.device_class)
        return (*known.selectors, *request.selectors) if known else ("false",)


@lru_cache(maxsize=4096)
def cost(spec: ClaimSpec, inventory: Inventory) -> Resources:
    """The most that it can take of each resource."""
    costs = (peak(_cost_of(each, inventory) for each in alternatives) for alternatives in spec.requests)
    return shared(total(costs))


def _cost_of(request: DeviceRequest, inventory: Inventory) -> Resources:
    if request.admin_access:
        return {}
    found = [_by_resource(request, inventory, each) for each in (*inventory.layouts, inventory.remote) if each]
    most = peak(found) or {inventory.resource(request.device_class, None): 1}
    return {name: min(count, MAX_DEVICES) if request.number == ALL else request.number for name, count in most.items()}


def _by_resource(request: DeviceRequest, inventory: Inventory, layout: Layout) -> Resources:
    matching = select(inventory.selectors(request), layout).matching
    return total({inventory.resource(request.device_class, layout.shapes[at]): 1} for at in positions(matching))


def cost_of_allocation(
    spec: ClaimSpec, allocation: Allocation, inventory: Inventory, node: str, layout: Layout | None
) -> Resources:
    classes, costs = {each.name: each.device_class for each in spec.each()}, []
    for request, name in allocation.devices:
        at = layout.position(name, node) if layout else None
        shape = layout.shapes[at] if layout and at is not None else None
        costs.append({inventory.resource(classes.get(request, ""), shape): 1})
    return shared(total(costs))


@lru_cache(maxsize=4096)
def on_its_node(spec: ClaimSpec, inventory: Inventory) -> tuple[ClaimSpec, tuple[str, ...]]:
    """The part of a claim that placement follows, with its classes' selectors; and what may make that wrong."""
    requests, doubts = [], list[str]()
    for alternatives in spec.requests:
        full = tuple(each._replace(selectors=inventory.selectors(each)) for each in alternatives)
        doubts += (left_out := [doubt for each in full if (doubt := _why_left_out(each, inventory))])
        doubts += (doubt for each in full for doubt in _doubts(each, inventory.layouts))
        requests += [] if left_out else [full]
    constraints = tuple(each for each in spec.constraints if not each.distinct)
    if constraints != spec.constraints:
        doubts.append("distinctAttribute")
    return ClaimSpec(tuple(requests), constraints), tuple(dict.fromkeys(doubts))


@lru_cache(maxsize=4096)
def is_searchable(specs: Specs, inventory: Inventory) -> bool:
    """Whether the allocator can try all the ways to meet one pod's claims."""
    alternatives = [len(each) for spec in specs for each in spec.requests]
    constraints = [each for spec in specs for each in spec.constraints]
    if len(alternatives) + len(constraints) > _MAX_REQUESTS:
        return False
    values = (math.prod(len(alike(each, layout)) for each in constraints) for layout in inventory.layouts)
    return math.prod(alternatives) * max(values, default=1) <= MAX_TRIES


def _why_left_out(request: DeviceRequest, inventory: Inventory) -> str:
    if request.admin_access or request.unmodelled:
        return f"a device request's {request.unmodelled or 'adminAccess'}"
    if inventory.remote and select(request.selectors, inventory.remote).matching:
        return "devices that are not tied to one node"
    return "devices that serve several claims" * any(each.shareable for each in _shapes(request, inventory.layouts))


def _doubts(request: DeviceRequest, layouts: tuple[Layout, ...]) -> Iterable[str]:
    if any(select(request.selectors, each).unsure for each in layouts):
        yield "a device selector that names a single device, or that fails on some"
    if any(each.partitioned for each in _shapes(request, layouts)):
        yield "partitionable devices"


def _shapes(request: DeviceRequest, layouts: tuple[Layout, ...]) -> Iterable[Shape]:
    return (each.shapes[at] for each in layouts for at in positions(select(request.selectors, each).matching))


@lru_cache(maxsize=8192)
def devices_by_resource(layout: Layout, inventory: Inventory) -> Mapping[str, int]:
    """As masks, since classes may overlap."""
    masks: dict[str, int] = {}
    for name, each in inventory.classes.items():
        for at in positions(select(each.selectors, layout).matching):
            for resource in filter(None, (inventory.resource(name, layout.shapes[at]), each.extended_resource)):
                masks[resource] = masks.get(resource, 0) | 1 << at
    return masks


def offered(layout: Layout, inventory: Inventory, *, healthy: bool) -> Resources:
    barred = tainted(layout) if healthy else 0
    return {name: (mask & ~barred).bit_count() for name, mask in devices_by_resource(layout, inventory).items()}
