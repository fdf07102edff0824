"""A node, cut down to what placement reads."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from webhook.model.devices import Layout
from webhook.model.quantities import LARGEST_AMOUNT, PODS, Resources, is_extended, parse_amount, shared
from webhook.model.raw import Raw
from webhook.model.selectors import Taint

# What a kubelet offers unless told otherwise; only a hand-written node lacks the field.
_DEFAULT_POD_SLOTS = 110
UNKNOWN = -1


class NodeDevices(NamedTuple):
    """Those that DRA drivers publish for a node, and its resources without them."""

    layout: Layout
    allocatable: Resources
    capacity: Resources


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str]
    allocatable: Resources
    capacity: Resources
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    cordoned: bool = False
    addresses: tuple[str, ...] = ()
    devices: NodeDevices | None = None

    @property
    def soft_taints(self) -> tuple[Taint, ...]:
        return tuple(each for each in self.taints if each.effect == "PreferNoSchedule")

    @property
    def missing_devices(self) -> Resources:
        """Those that it offers none of while their device plugin is away or yet to start.

        Feature discovery labels a node with its number of each device. Without that, it is UNKNOWN.
        """
        vendors = {name.partition("/")[0] for name, amount in self.capacity.items() if amount}
        labelled = (key.removesuffix(".count") for key in self.labels if key.endswith(".count"))
        names = [name for name, amount in self.capacity.items() if not amount]
        names += (name for name in labelled if name.partition("/")[0] not in vendors)
        return {name: self._labelled_count(name) for name in names if is_extended(name)}

    def _labelled_count(self, device: str) -> int:
        count, replicas = self.labels.get(f"{device}.count", ""), self.labels.get(f"{device}.replicas", "1")
        known = all(each.isascii() and each.isdigit() and len(each) < 7 for each in (count, replicas))
        return int(count) * max(1, int(replicas)) if known else UNKNOWN


def read_node(raw: Raw) -> Node:
    metadata, spec, status = raw.at("metadata"), raw.at("spec"), raw.at("status")
    capacity = read_amounts(status.at("capacity"))
    allocatable = {PODS: _DEFAULT_POD_SLOTS, **(read_amounts(status.at("allocatable")) or capacity)}
    return Node(
        name=sys.intern(metadata.text("name")),
        labels={sys.intern(key): sys.intern(value) for key, value in metadata.text_map("labels").items()},
        allocatable=shared(allocatable),
        capacity=shared({**allocatable, **capacity}),
        taints=tuple(Taint(each.text("key"), each.text("value"), each.text("effect")) for each in spec.each("taints")),
        ready=all(
            condition.text("status").lower() == "true"
            for condition in status.each("conditions")
            if condition.text("type") == "Ready"
        ),
        cordoned=spec.flag("unschedulable"),
        addresses=tuple(each.text("address") for each in status.each("addresses")),
    )


def read_amounts(resources: Raw) -> dict[str, int]:
    amounts = {}
    for name in resources.data:
        text = resources.text(name, "0")
        try:
            amounts[name] = min(parse_amount(name, text), LARGEST_AMOUNT)
        except ValueError as error:
            raise resources.error(name, str(error)) from None
    return amounts
