"""Which nodes have devices of the kind that a pod asks for, and the wording for when too few are free."""

from dataclasses import dataclass

from webhook.engine.devices.allocator import Specs
from webhook.model.device_claims import ALL, ClaimSpec, DeviceRequest
from webhook.model.device_selectors import select
from webhook.model.nodes import Node
from webhook.model.obstacles import PluginShortfall
from webhook.model.text import counted, listed


@dataclass(frozen=True, slots=True)
class DeviceRule:
    specs: Specs
    # The resources of those claims; and the ones that it asks for under `limits`, and no class serves.
    claimed: tuple[str, ...]
    by_plugin: tuple[str, ...]

    @property
    def advice(self) -> str:
        if not self.specs:
            return "Ask for the devices through a ResourceClaimTemplate, or use another queue."
        return "Check its claims' classes and selectors against `kubectl get resourceslices`, or use another queue."

    def objection(self, node: Node) -> str | None:
        own = node.devices
        for name in self.by_plugin:
            if own and node.capacity.get(name) and not own.capacity.get(name):
                return f"whose {name} only a resource claim can get"
        if not node.missing_devices.keys().isdisjoint(self.claimed):
            # Its driver may be restarting.
            return None
        for alternatives in (each for spec in self.specs for each in spec.requests):
            if not (own and any(select(each.selectors, own.layout).matching for each in alternatives)):
                return f"without a device of the class {alternatives[0].device_class} that its claim selects"
        return None


@dataclass(frozen=True, slots=True)
class DeviceShortfall(PluginShortfall):
    pod_set: str
    count: int
    specs: Specs
    ideal: bool
    level: str
    # The pods that all nodes hold; and a node that falls short, with its devices for each request.
    pods_held: int
    node: str
    matching: tuple[int, ...]

    def describe(self, whose: str) -> str:
        pods = f" for each of {self.count} pods" if self.count > 1 else ""
        where = f", all inside one {self.level}" if self.level and pods else ""
        held = f" Nodes hold {counted(self.pods_held, 'such pod')} in all." if self.pods_held else ""
        advice = " Claim fewer devices, or loosen the selectors and constraints." if self.ideal else ""
        return (
            f"claims {' and '.join(map(_wanted, self.specs))} on one node{pods}{whose}{where}; node {self.node} has "
            f"{' and '.join(map(str, self.matching))} that match{'' if self.ideal else ' and are free'}.{held}{advice}"
        )


def _wanted(spec: ClaimSpec) -> str:
    def one(request: DeviceRequest) -> str:
        return (
            f"{'all devices' if request.number == ALL else counted(request.number, 'device')} of {request.device_class}"
        )

    same = f" with the same {listed(each.attribute for each in spec.constraints)}" if spec.constraints else ""
    return " and ".join(" or ".join(map(one, each)) for each in spec.requests) + same
