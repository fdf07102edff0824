"""The devices that DRA drivers publish in ResourceSlices, and the classes that select them."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from webhook.model.quantities import thousandths
from webhook.model.raw import Raw

# Attributes whose values differ on every node. They are kept out of shapes, of which a cluster then has few.
IDENTIFIERS = ("uuid", "parentUUID", "pciBusID", "pcieBusID", "pciAddr")
# What a container may name under `limits` to get a device of a class. A device that no quota counts goes by it too.
CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
_BARRING = ("NoSchedule", "NoExecute")


class Version(NamedTuple):
    text: str


class Quantity(NamedTuple):
    thousandths: int


Value = str | int | bool | Version | Quantity
# Driver, pool and name.
DeviceName = tuple[str, str, str]


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """What selectors can see of a device. Equal ones are mostly one object, and are compared as such."""

    driver: str
    # By name, each with its domain.
    attributes: dict[str, Value]
    capacity: dict[str, Value]
    tainted: bool
    # A partition, which uses up others; or a device that serves several claims.
    partitioned: bool
    shareable: bool

    def own(self, name: str) -> Value | None:
        key = f"{self.driver}/{name}"
        return self.attributes.get(key, self.capacity.get(key))


class Device(NamedTuple):
    name: str
    shape: Shape
    identifiers: tuple[tuple[str, Value], ...]


class ResourceSlice(NamedTuple):
    driver: str
    pool: str
    generation: int
    # Empty for devices that several nodes can use.
    node: str
    devices: tuple[Device, ...]


class DeviceClass(NamedTuple):
    selectors: tuple[str, ...]
    extended_resource: str


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """One node's devices, in the scheduler's order. A set of them is a bit mask. Nodes that are alike share one."""

    # A pool that is named after the node is empty here.
    names: tuple[DeviceName, ...]
    shapes: tuple[Shape, ...]
    # Each value is replaced by a number, which keeps only which of them are equal.
    identifiers: tuple[tuple[tuple[str, int], ...], ...]

    def position(self, name: DeviceName, node: str) -> int | None:
        local = (name[0], "" if name[1] == node else name[1], name[2])
        return self.names.index(local) if local in self.names else None

    def value(self, at: int, attribute: str) -> Value | None:
        return self.shapes[at].attributes.get(attribute, dict(self.identifiers[at]).get(attribute))


_layout = lru_cache(maxsize=8192)(Layout)


def layout_of(node: str, slices: Iterable[ResourceSlice]) -> Layout | None:
    devices = [(each, device) for each in slices for device in each.devices]
    numbers: dict[Value, int] = {}
    if not devices:
        return None
    return _layout(
        tuple((each.driver, "" if each.pool == node else each.pool, device.name) for each, device in devices),
        tuple(device.shape for _, device in devices),
        tuple(
            tuple((key, numbers.setdefault(value, len(numbers))) for key, value in device.identifiers)
            for _, device in devices
        ),
    )


def read_device_class(raw: Raw) -> DeviceClass:
    return DeviceClass(read_selectors(raw.at("spec")), raw.at("spec").text("extendedResourceName"))


def read_selectors(parent: Raw) -> tuple[str, ...]:
    return tuple(each.at("cel").text("expression") for each in parent.each("selectors"))


def read_slice(raw: Raw) -> ResourceSlice:
    spec = raw.at("spec")
    driver, pool = sys.intern(spec.text("driver")), spec.at("pool")
    devices = tuple(_read_device(each, driver) for each in spec.each("devices"))
    node = sys.intern(spec.text("nodeName"))
    return ResourceSlice(driver, sys.intern(pool.text("name")), pool.integer("generation") or 0, node, devices)


def _read_device(raw: Raw, driver: str) -> Device:
    def qualified(name: object) -> str:
        return sys.intern(str(name) if "/" in str(name) else f"{driver}/{name}")

    attributes, capacity = raw.at("attributes"), raw.at("capacity")
    values = [(qualified(key), value) for key in attributes.data if (value := _value(attributes.at(key))) is not None]
    identifiers = tuple(each for each in values if each[0].partition("/")[2] in IDENTIFIERS)
    shape = _shape(
        driver,
        tuple(each for each in values if each not in identifiers),
        tuple((qualified(key), _quantity(capacity.at(key))) for key in capacity.data),
        any(each.text("effect") in _BARRING for each in raw.each("taints")),
        bool(raw.each("consumesCounters")),
        raw.flag("allowMultipleAllocations"),
    )
    return Device(sys.intern(raw.text("name")), shape, identifiers)


@lru_cache(maxsize=65536)
def _shape(
    driver: str, attributes: tuple[tuple[str, Value], ...], capacity: tuple[tuple[str, Value], ...], *flags: bool
) -> Shape:
    return Shape(driver, dict(attributes), dict(capacity), *flags)


def _value(raw: Raw) -> Value | None:
    """None for a type that we do not know, such as a list."""
    if "string" in raw.data:
        return raw.text("string")
    if "version" in raw.data:
        return Version(raw.text("version"))
    return raw.flag("bool") if "bool" in raw.data else raw.integer("int")


def _quantity(raw: Raw) -> Quantity:
    try:
        return Quantity(thousandths(raw.text("value")))
    except ValueError as error:
        raise raw.error("value", str(error)) from None
