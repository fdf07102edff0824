"""A node's NUMA zones, as Volcano's exporter or a NodeResourceTopology exporter reports them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from webhook.model.nodes import read_amounts
from webhook.model.quantities import CPU, is_extended
from webhook.model.raw import Json, Malformed, Raw, quoted
from webhook.workloads.exclusive import can_be_exclusive

NONE, BEST_EFFORT, RESTRICTED, SINGLE_ZONE = "none", "best-effort", "restricted", "single-numa-node"
# From the loosest.
POLICIES = (NONE, BEST_EFFORT, RESTRICTED, SINGLE_ZONE)
AUTO = "Auto"
# The kubelet's own default limit.
MAX_ZONES = 8

_CPU_RANGE = re.compile(r"([0-9]{1,6})(?:-([0-9]{1,6}))?")
_OLD_POLICY_NAMES = {"None": NONE, "BestEffort": BEST_EFFORT, "Restricted": RESTRICTED, "SingleNUMANode": SINGLE_ZONE}


@dataclass(frozen=True, slots=True)
class Stock:
    """One resource in one zone."""

    capacity: int = 0
    allocatable: int = 0
    available: int = 0


@dataclass(frozen=True, slots=True)
class ZoneReport:
    # By zone number, then by resource.
    zones: Mapping[int, Mapping[str, Stock]]
    # The kubelet's Topology Manager policy; empty when it is not reported.
    policy: str = ""
    pod_scope: bool = False
    # The one policy that Volcano's plugin lets a pod ask for here; empty when Volcano has no data.
    volcano_policy: str = ""

    @property
    def resources(self) -> set[str]:
        return {name for stocks in self.zones.values() for name in stocks}


def combined(volcano: ZoneReport | None, topology: ZoneReport | None) -> ZoneReport | None:
    """One report from two. Volcano reports only CPUs, which count where the other report has none."""
    if not (volcano and topology):
        return volcano or topology
    zones = topology.zones
    if CPU not in topology.resources:
        zones = {each: {**volcano.zones.get(each, {}), **zones.get(each, {})} for each in {*zones, *volcano.zones}}
    return replace(
        topology, zones=zones, policy=topology.policy or volcano.policy, volcano_policy=volcano.volcano_policy
    )


def read_numatopology(raw: Raw) -> ZoneReport:
    spec = raw.at("spec")
    policies, details = spec.at("policies"), spec.at("cpuDetail")
    # The exporter copies both from the kubelet's file, where a policy that is left out is none.
    policy = _policy(policies, "TopologyManagerPolicy") or NONE
    if policies.text("CPUManagerPolicy") != "static":
        # No pod gets CPUs of its own there, so their zones decide nothing.
        return ZoneReport({}, policy, volcano_policy=NONE)
    free = _cpu_ranges(spec.at("numares", CPU), "allocatable")
    all_in: dict[int, list[bool]] = {}
    for cpu in details.data:
        if not re.fullmatch("[0-9]{1,6}", str(cpu)):
            raise Malformed(details.path, f"{quoted(cpu)} is not a CPU number")
        zone = details.at(cpu).integer("numa") or 0
        all_in.setdefault(zone, []).append(any(int(cpu) in each for each in free))
    # The free set includes the reserved CPUs, which the kubelet takes from the lowest zone up.
    reserved = math.ceil(read_amounts(spec.at("resReserved")).get(CPU, 0) / 1000)
    zones = {}
    for zone, cpus in sorted(all_in.items()):
        kept = min(reserved, sum(cpus))
        reserved -= kept
        zones[zone] = {CPU: Stock(len(cpus) * 1000, (len(cpus) - kept) * 1000, (sum(cpus) - kept) * 1000)}
    return ZoneReport(zones, policy, volcano_policy=policy)


def read_resource_topology(raw: Raw) -> ZoneReport:
    attributes = {each.text("name"): each for each in raw.each("attributes")}
    old_name = next(iter(raw.texts("topologyPolicies")), "")
    policy = next((new for old, new in _OLD_POLICY_NAMES.items() if old_name.startswith(old)), "")
    if "topologyManagerPolicy" in attributes:
        policy = _policy(attributes["topologyManagerPolicy"], "value") or NONE
    scope = attributes.get("topologyManagerScope")
    zones = {}
    for index, zone in enumerate(each for each in raw.each("zones") if each.text("type", "Node") == "Node"):
        number = re.search("[0-9]{1,6}$", zone.text("name"))
        zones[int(number[0]) if number else index] = {
            each.text("name"): _stock(each) for each in zone.each("resources") if can_be_exclusive(each.text("name"))
        }
    pod_scope = scope.text("value") == "pod" if scope else old_name.endswith("PodLevel")
    return ZoneReport(_managed(zones), policy, pod_scope)


def as_idle(obj: Json) -> Json:
    """A report as its node would give it with nothing running. Any other object stays as it is."""
    if obj.get("kind") == "Numatopology":
        return {**obj, "spec": {**Raw(obj).at("spec").data, "numares": {CPU: {"allocatable": "0-999999"}}}}
    if obj.get("kind") != "NodeResourceTopology":
        return obj

    def freed(stock: Raw) -> Json:
        return {**stock.data, "available": stock.data.get("allocatable", stock.data.get("capacity"))}

    zones = [{**each.data, "resources": list(map(freed, each.each("resources")))} for each in Raw(obj).each("zones")]
    return {**obj, "zones": zones}


def _managed(zones: Mapping[int, Mapping[str, Stock]]) -> dict[int, Mapping[str, Stock]]:
    """The zones, less the CPUs and memory of a kubelet that hands out none, and so does not align them.

    NFD lists the CPUs of a zone that has nothing else as all reserved, even without the static CPU manager.
    """
    managed = {
        name for stocks in zones.values() for name, each in stocks.items() if each.allocatable or is_extended(name)
    }
    kept = {zone: {name: each for name, each in stocks.items() if name in managed} for zone, stocks in zones.items()}
    return {zone: stocks for zone, stocks in kept.items() if any(each.capacity for each in stocks.values())}


def _stock(raw: Raw) -> Stock:
    def amount(key: str, default: int) -> int:
        if raw.data.get(key) is None:
            return default
        return read_amounts(Raw({name: raw.text(key)}, (*raw.path, key)))[name]

    name = raw.text("name")
    available = amount("available", amount("allocatable", amount("capacity", 0)))
    allocatable = max(available, amount("allocatable", amount("capacity", 0)))
    return Stock(max(allocatable, amount("capacity", 0)), allocatable, available)


def _policy(raw: Raw, key: str) -> str:
    policy = raw.text(key)
    if policy and policy not in POLICIES:
        raise raw.error(key, f"{quoted(policy)} is not one of {', '.join(POLICIES)}")
    return policy


def _cpu_ranges(raw: Raw, key: str) -> list[range]:
    ranges = []
    for part in filter(None, raw.text(key).replace(" ", "").split(",")):
        if not (match := _CPU_RANGE.fullmatch(part)):
            raise raw.error(key, f"expected CPU numbers like 0-3,8, found {quoted(part)}")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges
