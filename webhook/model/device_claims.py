"""What ResourceClaims and their templates ask for, and what a pod's claims come to."""

import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.model.devices import CLASS_PREFIX, DeviceName, read_selectors
from webhook.model.quantities import Resources, total
from webhook.model.raw import Raw
from webhook.model.selectors import NodeAffinity, read_node_affinity

# The count of `allocationMode: All`.
ALL = 0
# No claim can get nearly so many, and sums of larger counts would overflow.
_MAX_COUNT = 100_000
# Among the `plugins` of a pod's use of its node: the devices that it has been given.
ALLOCATED = "allocatedDevices"


class DeviceRequest(NamedTuple):
    """A request, or one of its alternatives, which is named request/alternative."""

    name: str
    device_class: str
    # In a Demand, its class's come first.
    selectors: tuple[str, ...] = ()
    number: int = 1
    admin_access: bool = False
    # A field of it that placement does not follow.
    unmodelled: str = ""


class Constraint(NamedTuple):
    # Empty for all.
    requests: tuple[str, ...]
    attribute: str
    distinct: bool = False

    def binds(self, request: DeviceRequest) -> bool:
        return not self.requests or request.name in self.requests or request.name.partition("/")[0] in self.requests


class ClaimSpec(NamedTuple):
    # Each with its alternatives, in order.
    requests: tuple[tuple[DeviceRequest, ...], ...] = ()
    constraints: tuple[Constraint, ...] = ()

    def each(self) -> Iterator[DeviceRequest]:
        return (each for alternatives in self.requests for each in alternatives)


class Allocation(NamedTuple):
    # Each with the name of its request. Those for adminAccess, which block nobody, are left out.
    devices: tuple[tuple[str, DeviceName], ...]
    nodes: NodeAffinity
    # Whether it is reserved for a pod.
    has_pods: bool

    @property
    def node(self) -> str:
        """Empty for devices that several nodes can use."""
        return next((name for term in self.nodes for each in term.fields for name in each.values), "")


class ResourceClaim(NamedTuple):
    spec: ClaimSpec
    allocation: Allocation | None


class ClaimRef(NamedTuple):
    """An entry of a pod's resourceClaims, or a class that it names under `limits`."""

    entry: str
    template: str = ""
    # Given by the pod; or, with `template`, known once it has been generated.
    claim: str = ""
    spec: ClaimSpec | None = None

    @property
    def shared(self) -> str:
        """The claim's name, if other pods may use it too."""
        return "" if self.template else self.claim


class ClaimCharge(NamedTuple):
    """What one of a pod's claims was admitted with."""

    entry: str
    amounts: Resources
    shared: str = ""
    # False for a shared one that another pod is charged for.
    pays: bool = True


def paid(charges: Iterable[ClaimCharge]) -> Resources:
    return total(each.amounts for each in charges if each.pays)


class Demand(NamedTuple):
    """A pod's claims, looked up."""

    charges: tuple[ClaimCharge, ...] = ()
    # For each of those: what it asks of the pod's node.
    specs: tuple[ClaimSpec, ...] = ()
    # Titles of the templates and claims, and names of the classes, that do not exist.
    missing: tuple[str, ...] = ()
    unknown_classes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # Shared claims that one of a job's pods will be charged for. They must fit, and they hold the pods to one node.
    once: tuple[int, ...] = ()
    # Shared claims that pods of another queue are using, each with that queue.
    elsewhere: tuple[tuple[str, str], ...] = ()

    @property
    def amounts(self) -> Resources:
        return total(each.amounts for each in self.charges)

    @property
    def amounts_once(self) -> Resources:
        return total(self.charges[at].amounts for at in self.once)

    @property
    def needs_one_node(self) -> bool:
        return any(self.specs[at].requests for at in self.once)

    @property
    def varies(self) -> bool:
        """Whether it may cost less once its queue and the other pods are known."""
        return any(each.shared for each in self.charges) or any(e.number == ALL for s in self.specs for e in s.each())


class PodClaims(NamedTuple):
    """Those of a stored pod."""

    refs: tuple[ClaimRef, ...]
    # Its requests without them.
    requests: Resources
    # As in its stamp.
    charges: tuple[ClaimCharge, ...]
    # The claim that the scheduler made for its extended resources, which are charged as they stand.
    extended: str
    allocated: str | None = None


def write_devices(devices: Iterable[DeviceName]) -> str:
    return "\n".join(map(" ".join, devices))


def read_devices(text: str) -> list[DeviceName]:
    return [(each[0], each[1], each[2]) for each in map(str.split, text.splitlines()) if len(each) == 3]


def read_claim_template(raw: Raw) -> ClaimSpec:
    return _read_spec(raw.at("spec", "spec", "devices"))


def read_claim(raw: Raw) -> ResourceClaim:
    status, allocation = raw.at("status"), None
    if found := status.at("allocation"):
        devices = tuple(
            (sys.intern(each.text("request")), _device_name(each))
            for each in found.at("devices").each("results")
            if not each.flag("adminAccess")
        )
        has_pods = any(each.text("resource") == "pods" for each in status.each("reservedFor"))
        allocation = Allocation(devices, read_node_affinity(found.at("nodeSelector")), has_pods)
    return ResourceClaim(_read_spec(raw.at("spec", "devices")), allocation)


def read_claim_refs(pod: Raw, requests: Resources) -> tuple[ClaimRef, ...]:
    entries, by_limits = pod.at("spec").each("resourceClaims"), [e for e in requests if e.startswith(CLASS_PREFIX)]
    if not (entries or by_limits):
        return ()
    made = {e.text("name"): e.text("resourceClaimName") for e in pod.at("status").each("resourceClaimStatuses")}
    refs: dict[tuple[str, str], ClaimRef] = {}
    for each in entries:
        entry, template = sys.intern(each.text("name")), sys.intern(each.text("resourceClaimTemplateName"))
        ref = ClaimRef(entry, template, made.get(entry, "") if template else each.text("resourceClaimName"))
        # Two entries may name one claim.
        refs.setdefault((entry, "") if template else ("", ref.claim), ref)
    implicit = {name: DeviceRequest("", name.removeprefix(CLASS_PREFIX), number=requests[name]) for name in by_limits}
    return (*refs.values(), *(ClaimRef(name, spec=ClaimSpec(((each,),))) for name, each in implicit.items()))


def _device_name(result: Raw) -> DeviceName:
    return sys.intern(result.text("driver")), sys.intern(result.text("pool")), sys.intern(result.text("device"))


def _read_spec(devices: Raw) -> ClaimSpec:
    requests = tuple(
        tuple(_read_request(f"{each.text('name')}/{one.text('name')}", one) for one in each.each("firstAvailable"))
        or (_read_request(each.text("name"), each.at("exactly")),)
        for each in devices.each("requests")
    )
    constraints = tuple(
        Constraint(
            e.texts("requests"), e.text("matchAttribute") or e.text("distinctAttribute"), not e.text("matchAttribute")
        )
        for e in devices.each("constraints")
    )
    return _shared_spec(requests, constraints)


_shared_spec = lru_cache(maxsize=4096)(ClaimSpec)


def _read_request(name: str, raw: Raw) -> DeviceRequest:
    if not (device_class := raw.text("deviceClassName")):
        raise raw.error("deviceClassName", "is missing; gpuwarden reads the form of resource.k8s.io/v1")
    if (count := raw.integer("count")) is not None and count < 0:
        raise raw.error("count", f"{count} is negative")
    number = ALL if raw.text("allocationMode") == "All" else min(count or 1, _MAX_COUNT)
    unmodelled = next((key for key in ("tolerations", "capacity") if raw.data.get(key)), "")
    return DeviceRequest(name, device_class, read_selectors(raw), number, raw.flag("adminAccess"), unmodelled)
