"""What one name reserves: the plan of its job object, and the plans that are assumed for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.engine.plugin import NodeUse
from webhook.engine.quota import charge_for
from webhook.model.decision import Charge
from webhook.model.pod_rules import Neighbor
from webhook.model.quantities import scaled, total
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity
from webhook.policy.compiled import Policy
from webhook.state.assumed import AssumedWorkload
from webhook.state.records import JobRecord
from webhook.state.slots import SlotBook


@dataclass(frozen=True, slots=True)
class Plan:
    """An admitted stamp, and the pods that it still needs by pod set."""

    uid: str
    stamp: Stamp
    counts: Mapping[str, int]
    # Whether children may be given its slots.
    firm: bool
    neighbors: Mapping[str, Neighbor]
    # By pod set, the planned nodes that the policy has since put into other flavors than the rest.
    split: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)

    def charge(self, policy: Policy) -> Charge:
        return total(
            scaled(charge_for(policy, self.stamp.queue, each.flavors, each.requests), self.counts.get(each.name, 0))
            for each in self.stamp.assignments
        )


@dataclass(slots=True)
class Reservation:
    """It goes by name and not by UID: a create has no UID at first, and only one object of a name can be stored."""

    identity: Identity
    job: JobRecord | None = None
    assumed: dict[str, AssumedWorkload] = field(default_factory=dict)
    # The rest follows from those two. The largest of their charges, and the part of it that no pod is charged.
    reserved: Charge = field(default_factory=dict)
    top_up: Charge = field(default_factory=dict)
    # The plan whose nodes are kept, and its vacant slots by pod set.
    current: Plan | None = None
    books: dict[str, SlotBook] = field(default_factory=dict)
    # Whose children it counts.
    uid: str = ""

    def stored_plan(self) -> Plan | None:
        job = self.job
        if not (job and job.stamp and job.running):
            return None
        counts = {each.name: each.count for each in job.stamp.assignments}
        # Otherwise it could give quota up and take it back unasked.
        if not job.adapter.resizes_unseen:
            counts = {name: min(count, job.counts.get(name, 0)) for name, count in counts.items()}
        return Plan(job.uid, job.stamp, counts, firm=True, neighbors=job.neighbors)

    def plans(self) -> list[Plan]:
        """The stored plan and the assumed ones, oldest first."""
        stored = self.stored_plan()
        return ([stored] if stored else []) + [
            Plan(
                each.uid,
                each.stamp,
                {one.name: one.count for one in each.stamp.assignments},
                each.committed,
                each.neighbors,
            )
            for each in self.assumed.values()
            if each.stamp.state == State.ADMITTED
        ]

    def charge_of_missing(self, policy: Policy, pods: Mapping[str, int]) -> Charge:
        """What the current plan needs beyond these pods, each in the flavors of a vacant slot."""
        assert self.current
        plan, charges = self.current, []
        for name, book in self.books.items():
            missing, planned = plan.counts.get(name, 0) - pods.get(name, 0), book.assignment
            for node, vacant in (*book.vacant.items(), ("", missing)):
                if (count := min(vacant, missing)) > 0:
                    flavors = plan.split.get(name, {}).get(node, planned.flavors)
                    charges.append(scaled(charge_for(policy, plan.stamp.queue, flavors, planned.requests), count))
                    missing -= count
        return total(charges)

    def vacant_slots(self) -> list[NodeUse]:
        return [book.on_node(name, pods) for book in self.books.values() for name, pods in book.vacant.items()]
