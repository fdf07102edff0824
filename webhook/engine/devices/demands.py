"""A pod set with its claims looked up, and their devices among its requests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from webhook.engine.devices.pricing import Inventory, cost, is_searchable, on_its_node
from webhook.model.device_claims import ALL, ClaimCharge, ClaimRef, ClaimSpec, Demand, ResourceClaim, paid
from webhook.model.devices import CLASS_PREFIX
from webhook.model.quantities import Resources, excess, shared, total
from webhook.model.workload import UNCOUNTED_CLAIMS, Identity, PodSet
from webhook.workloads.adapter import Source


class ClaimView(Protocol):
    @property
    def inventory(self) -> Inventory | None:
        """None unless the policy counts claims."""

    def template(self, namespace: str, name: str) -> ClaimSpec | None: ...

    def claim(self, namespace: str, name: str) -> ResourceClaim | None: ...

    def payer(self, namespace: str, name: str, other_than: Identity) -> tuple[str, str] | None:
        """The queue and the node of the pod that is charged for a shared claim. It needs the lock."""


def spec_of(ref: ClaimRef, namespace: str, claims: ClaimView) -> ClaimSpec | None:
    """A claim that has been generated keeps its size, whatever becomes of its template."""
    if claim := claims.claim(namespace, ref.claim):
        return claim.spec
    return ref.spec or claims.template(namespace, ref.template)


def without_classes(requests: Resources) -> Resources:
    return {name: amount for name, amount in requests.items() if not name.startswith(CLASS_PREFIX)}


@dataclass(frozen=True, slots=True)
class DemandReader:
    namespace: str
    claims: ClaimView
    inventory: Inventory

    def read(self, source: Source, pod_sets: list[PodSet]) -> list[PodSet]:
        return [_with_demand(e, self.namespace, self.claims, self.inventory) if e.claim_refs else e for e in pod_sets]


def _with_demand(pod_set: PodSet, namespace: str, claims: ClaimView, inventory: Inventory) -> PodSet:
    """As if it paid for every claim. Safe without the lock."""
    found = [(ref, spec_of(ref, namespace, claims)) for ref in pod_set.claim_refs]
    specs = [(ref, spec) for ref, spec in found if spec is not None]
    placed = [on_its_node(spec, inventory) for _, spec in specs]
    if not is_searchable(tuple(each for each, _ in placed), inventory):
        placed = [(ClaimSpec(), (*doubts, "so many requests, alternatives or constraints")) for _, doubts in placed]
    classes = dict.fromkeys(each.device_class for _, spec in specs for each in spec.each())
    demand = Demand(
        tuple(ClaimCharge(ref.entry, cost(spec, inventory), ref.shared) for ref, spec in specs),
        tuple(each for each, _ in placed),
        tuple(_title(ref) for ref, spec in found if spec is None),
        tuple(each for each in classes if each not in inventory.classes),
        tuple(warning for _, spec in specs for warning in _warnings(spec, inventory)),
    )
    unmodelled = (*pod_set.unmodelled, *(each for _, doubts in placed for each in doubts))
    # How many of these a node must have free is for the allocator to say.
    inexact = {
        name
        for (_, spec), (followed, _) in zip(specs, placed, strict=True)
        if len(followed.requests) < len(spec.requests)
        or any(e.number == ALL or "/" in e.name for e in spec.each())
        or len(cost(spec, inventory)) > len({each.device_class for each in spec.each()})
        for name in cost(spec, inventory)
    }
    if not inexact.isdisjoint(without_classes(pod_set.requests)):
        unmodelled += ("a claim of no fixed size beside the same devices under limits",)
    return replace(
        pod_set,
        requests=shared(total((without_classes(pod_set.requests), demand.amounts))),
        demand=demand,
        quota_only=frozenset(without_classes(dict.fromkeys(pod_set.quota_only, 0))).union(inexact),
        unmodelled=tuple(each for each in dict.fromkeys(unmodelled) if each != UNCOUNTED_CLAIMS),
    )


def requests_under(pod_set: PodSet, charges: tuple[ClaimCharge, ...]) -> Resources:
    """Its requests, with its claims charged in this way."""
    if pod_set.demand is None:
        return pod_set.requests
    return shared(total((excess(pod_set.requests, paid(pod_set.demand.charges)), paid(charges))))


def surely_needed(pod_set: PodSet) -> PodSet:
    """Without the claims that may cost less than they seem to."""
    return (
        replace(pod_set, requests=requests_under(pod_set, ())) if pod_set.demand and pod_set.demand.varies else pod_set
    )


def _title(ref: ClaimRef) -> str:
    return (
        f"ResourceClaimTemplate {ref.template}" if ref.template else f"ResourceClaim {ref.claim or 'of ' + ref.entry}"
    )


def _warnings(spec: ClaimSpec, inventory: Inventory) -> Iterator[str]:
    for each in spec.each():
        if each.admin_access:
            yield f"it has adminAccess to devices of the class {each.device_class}, which is not charged"
        elif not inventory.is_mapped(each.device_class):
            yield f"no quota counts devices of the class {each.device_class}, since the policy's deviceClasses lacks it"
