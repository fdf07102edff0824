"""ResourceClaims and their templates: what stored pods use through them, and who pays for a shared one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from webhook.engine.devices.demands import spec_of, without_classes
from webhook.engine.devices.pricing import Inventory, cost, cost_of_allocation, on_its_node
from webhook.model.device_claims import (
    ClaimRef,
    ClaimSpec,
    ResourceClaim,
    read_claim,
    read_claim_template,
    write_devices,
)
from webhook.model.device_selectors import evaluate
from webhook.model.devices import DeviceClass, ResourceSlice, read_device_class, read_slice
from webhook.model.quantities import Resources, shared, total
from webhook.model.watched import Key, WatchedKind
from webhook.model.workload import POD_RESOURCE, Identity
from webhook.state.assumed import Assumed, AssumedPod
from webhook.state.device_index import DeviceIndex
from webhook.state.records import PodRecord

_API = "resource.k8s.io/v1"
CLASSES = WatchedKind(_API, "DeviceClass", "deviceclasses", read_device_class, optional=True)
SLICES = WatchedKind(_API, "ResourceSlice", "resourceslices", read_slice, optional=True)
CLAIMS = WatchedKind(_API, "ResourceClaim", "resourceclaims", read_claim, namespaced=True, optional=True)
TEMPLATES = WatchedKind(
    _API, "ResourceClaimTemplate", "resourceclaimtemplates", read_claim_template, namespaced=True, optional=True
)
DRA_KINDS = (CLASSES, SLICES, CLAIMS, TEMPLATES)


class Claims:
    def __init__(self, records: Callable[[str, str], Mapping[str, Any]]) -> None:
        self.devices = DeviceIndex()
        self.assumed: Mapping[str, Assumed] = {}
        # What templates ask for.
        self.specs = Counter[ClaimSpec]()
        self._records = records
        # By claim: the stored pods that name it, and the one that is charged if it is shared.
        self._users: dict[Key, dict[Identity, None]] = {}
        self._payers: dict[Key, PodRecord] = {}

    @property
    def inventory(self) -> Inventory | None:
        return self.devices.inventory

    def template(self, namespace: str, name: str) -> ClaimSpec | None:
        return self._records(TEMPLATES.resource, namespace).get(name)

    def claim(self, namespace: str, name: str) -> ResourceClaim | None:
        return self._records(CLAIMS.resource, namespace).get(name)

    def users(self, claim: Key) -> Collection[Identity]:
        return self._users.get(claim, ())

    def payer(self, namespace: str, name: str, other_than: Identity) -> tuple[str, str] | None:
        if (pod := self._payers.get((namespace, name))) and pod.identity != other_than:
            assigned = pod.assigned
            return (assigned.queue, pod.node or assigned.planned_node) if assigned else ("", pod.node)
        for each in self._assumed_users((namespace, name)):
            if not (other_than.name and each.identity == other_than):
                return each.stamp.queue, next(iter(each.stamp.assignments[0].nodes), "")
        return None

    def paid_for(self, claim: Key) -> Resources | None:
        """What the payer of a shared claim was admitted with; None if that is not known."""
        pod = self._payers.get(claim)
        charges = pod.claims.charges if pod and pod.claims else ()
        return next((each.amounts for each in charges if each.shared == claim[1]), None)

    def prepare(self, records: Iterable[object]) -> None:
        """Evaluates the selectors that these will need. Call it without the lock, so that they are cached under it."""
        if not (inventory := self.inventory):
            return
        known = {shape for each in (*inventory.layouts, inventory.remote) if each for shape in each.shapes}
        for record in records:
            if isinstance(record, ResourceSlice):
                for shape in {each.shape for each in record.devices} - known:
                    asked = (request.selectors for spec in list(self.specs) for request in spec.each())
                    for selectors in (*(each.selectors for each in inventory.classes.values()), *asked):
                        all(evaluate(each, shape) is not False for each in selectors)
            elif isinstance(record, DeviceClass):
                for shape in known:
                    all(evaluate(each, shape) is not False for each in record.selectors)
            elif isinstance(record, ClaimSpec | ResourceClaim):
                on_its_node(record if isinstance(record, ClaimSpec) else record.spec, inventory)

    def file_pod(self, old: PodRecord | None, new: PodRecord | None) -> list[Key]:
        """Returns the shared claims that have lost their payer."""
        paid_for = []
        for ref, key in _claims_of(old):
            assert old
            self._users[key].pop(old.identity)
            if not self._users[key]:
                del self._users[key]
            if ref.shared and key in self._payers and self._payers[key].identity == old.identity:
                del self._payers[key]
                paid_for.append(key)
        for ref, key in _claims_of(new):
            assert new
            self._users.setdefault(key, {})[new.identity] = None
            if ref.shared and new.active:
                self._payers.setdefault(key, new)
        return [each for each in paid_for if each not in self._payers]

    def counted(self, pod: PodRecord) -> PodRecord:
        """The pod with its claims' devices among its requests, as far as they are counted now."""
        assert pod.claims
        own, namespace, inventory = pod.claims, pod.identity.namespace, self.inventory
        if not inventory:
            return replace(pod, requests=own.requests, claims=own._replace(allocated=None))
        refs = [each for each in own.refs if self._pays(pod, each)]
        requests = total((without_classes(own.requests), *(self._cost(pod, each, inventory) for each in refs)))
        claims = {name: self.claim(namespace, name) for name in (*(each.claim for each in own.refs), own.extended)}
        allocations = {name: each.allocation for name, each in claims.items() if each and each.allocation}
        theirs = {each.claim for each in own.refs} - {each.claim for each in refs}
        devices = (device for name, each in allocations.items() if name not in theirs for _, device in each.devices)
        # A sharer's own claims may not be allocated yet.
        is_allocated = allocations and all(each.claim in allocations for each in refs if not each.spec)
        allocated = write_devices(devices) if is_allocated else None
        return replace(pod, requests=shared(requests), claims=own._replace(allocated=allocated))

    def allocated(self, claim: ResourceClaim, inventory: Inventory) -> Resources:
        assert claim.allocation
        node = claim.allocation.node
        return cost_of_allocation(claim.spec, claim.allocation, inventory, node, self.devices.layout(node))

    def taking_over(self, claim: Key) -> Assumed | None:
        """For a shared claim that no stored pod pays for: a pod in flight that was to share it, now as its payer."""
        users = [] if claim in self._payers else self._assumed_users(claim)
        charges = [next(e for e in each.stamp.assignments[0].claims if e.shared == claim[1]) for each in users]
        if not users or any(each.pays for each in charges):
            return None
        first, charge, assignment = users[0], charges[0], users[0].stamp.assignments[0]
        claims = tuple(each._replace(pays=True) if each is charge else each for each in assignment.claims)
        if isinstance(first, AssumedPod):
            first = replace(first, requests=total((first.requests, charge.amounts)))
        else:
            assignment = replace(assignment, requests=total((assignment.requests, charge.amounts)))
        return replace(first, stamp=replace(first.stamp, assignments=(replace(assignment, claims=claims),)))

    def _assumed_users(self, claim: Key) -> list[Assumed]:
        return [
            each
            for each in self.assumed.values()
            if each.identity[:2] == (POD_RESOURCE, claim[0])
            and any(charge.shared == claim[1] for one in each.stamp.assignments for charge in one.claims)
        ]

    def _pays(self, pod: PodRecord, ref: ClaimRef) -> bool:
        payer = self._payers.get((pod.identity.namespace, ref.shared))
        return payer is None or payer.identity == pod.identity

    def _cost(self, pod: PodRecord, ref: ClaimRef, inventory: Inventory) -> Resources:
        """What it was given; until then what it was admitted with, since it can get no more; or else what it asks."""
        assert pod.claims
        claim = self.claim(pod.identity.namespace, ref.claim)
        if claim and claim.allocation:
            return self.allocated(claim, inventory)
        if admitted := next((each for each in pod.claims.charges if each.entry == ref.entry), None):
            return admitted.amounts
        spec = spec_of(ref, pod.identity.namespace, self)
        return cost(spec, inventory) if spec else {}


def _claims_of(pod: PodRecord | None) -> list[tuple[ClaimRef, Key]]:
    if not (pod and pod.claims):
        return []
    refs = {each.claim: each for each in (ClaimRef("", "-", pod.claims.extended), *pod.claims.refs) if each.claim}
    return [(each, (pod.identity.namespace, name)) for name, each in refs.items()]
