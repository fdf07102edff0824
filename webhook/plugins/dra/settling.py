"""What a pod set's claims come to, once its queue, its NUMA policy and the other pods are known."""

from collections.abc import Callable
from dataclasses import replace

from webhook.engine.devices.allocator import positions
from webhook.engine.devices.demands import ClaimView, requests_under
from webhook.engine.devices.pricing import Inventory, cost
from webhook.model.device_claims import ALL, ClaimSpec, Constraint, Demand
from webhook.model.device_selectors import select
from webhook.model.devices import Layout
from webhook.model.quantities import excess, total
from webhook.model.selectors import NodeAffinity, NodeTerm, Requirement
from webhook.model.workload import POD_RESOURCE, PodSet, Workload

NUMA_NODE = "resource.kubernetes.io/numaNode"


def with_sharing(workload: Workload, pod_set: PodSet, queue: str, claims: ClaimView) -> PodSet:
    """A shared claim is charged to one pod, and keeps the others on its node."""
    assert pod_set.demand
    demand, affinities, unmodelled = pod_set.demand, list[NodeAffinity](), list[str]()
    charges, specs, once, elsewhere = list(demand.charges), list(demand.specs), [], []
    for at, charge in ((at, each) for at, each in enumerate(demand.charges) if each.shared):
        claim = claims.claim(workload.namespace, charge.shared)
        allocation = claim.allocation if claim else None
        payer = claims.payer(workload.namespace, charge.shared, workload.identity)
        users = [each.count for each in workload.pod_sets if any(e.shared == charge.shared for e in each.claim_refs)]
        if allocation and allocation.nodes:
            affinities.append(allocation.nodes)
        elif payer and payer[1] and specs[at].requests:
            affinities.append((NodeTerm((), (Requirement("metadata.name", "In", (payer[1],)),)),))
        elif specs[at].requests and (payer or users[1:]):
            unmodelled.append("a shared claim whose node is not known yet")
        if payer or allocation:
            specs[at] = ClaimSpec()
        if payer and payer[0] not in ("", queue) and charge.amounts:
            elsewhere.append((charge.shared, payer[0]))
        if payer or (workload.resource != POD_RESOURCE and sum(users) > 1):
            charges[at] = charge._replace(pays=False)
            once += [] if payer else [at]
    demand = demand._replace(charges=tuple(charges), specs=tuple(specs), once=tuple(once), elsewhere=tuple(elsewhere))
    pod_set = replace(pod_set, affinities=(*pod_set.affinities, *affinities))
    return _charged(replace(pod_set, unmodelled=tuple(dict.fromkeys((*pod_set.unmodelled, *unmodelled)))), demand)


def with_all_of(pod_set: PodSet, inventory: Inventory, layouts: Callable[[], tuple[Layout, ...]]) -> PodSet:
    """`allocationMode: All` costs the most that it can get on the nodes that it may use."""
    assert pod_set.demand
    demand, charges = pod_set.demand, list(pod_set.demand.charges)
    for at, spec in enumerate(demand.specs):
        if any(each.number == ALL for each in spec.each()) and (usable := layouts()):
            others = excess(charges[at].amounts, cost(spec, inventory))
            charges[at] = charges[at]._replace(amounts=total((others, cost(spec, replace(inventory, layouts=usable)))))
    return _charged(pod_set, demand._replace(charges=tuple(charges)))


def in_one_zone(pod_set: PodSet, inventory: Inventory) -> PodSet:
    """Asks for a node where one NUMA zone has each claim's devices, if their driver says where they are."""
    assert pod_set.demand
    demand, specs, warnings = pod_set.demand, list(pod_set.demand.specs), []
    for at, spec in enumerate(specs):
        shapes = [
            layout.shapes[position]
            for layout in inventory.layouts
            for each in spec.each()
            for position in positions(select(each.selectors, layout).matching)
        ]
        known = shapes and all(NUMA_NODE in each.attributes for each in shapes)
        if known and (same := Constraint((), NUMA_NODE)) not in spec.constraints:
            specs[at] = spec._replace(constraints=(*spec.constraints, same))
            warnings.append(
                f"the scheduler chooses the devices of the claim {demand.charges[at].entry}, whatever the NUMA policy; "
                f"to keep them in one zone, give it the constraint matchAttribute: {NUMA_NODE}"
            )
    return replace(pod_set, demand=demand._replace(specs=tuple(specs), warnings=(*demand.warnings, *warnings)))


def _charged(pod_set: PodSet, demand: Demand) -> PodSet:
    return replace(pod_set, requests=requests_under(pod_set, demand.charges), demand=demand)
