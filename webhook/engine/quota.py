"""Kueue's quota arithmetic over a tree of queues and cohorts."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, field

from webhook.model.decision import Assignment, Charge, QuotaKey
from webhook.model.quantities import Resources, scaled, total
from webhook.policy.compiled import Pair, Policy, Pool, Queue, ResourceGroup


@dataclass(frozen=True, slots=True)
class Ledger:
    """Usage as one decision sees it. The default is a cluster with every queue empty."""

    usage: Charge = field(default_factory=dict)
    # The part of `usage` that the workload's name has already. An admission replaces it only in the same queue and
    # flavor: pods that are still stopping elsewhere keep their charge.
    credit: Charge = field(default_factory=dict)
    # What runs keeps its credit even in a queue that is past its quota.
    running: bool = False
    # False to offer only what is left of a queue's nominal quota.
    borrows: bool = True

    def used(self, pool: Pool, pair: Pair) -> int:
        if pool.is_queue:
            return self.usage.get(QuotaKey(pool.name, *pair), 0)
        # Written out, since a cohort can have thousands of queues.
        (flavor, resource), usage, borrowed = pair, self.usage.get, 0
        for child in pool.children:
            used = usage((child.name, flavor, resource)) if child.is_queue else self.used(child, pair)  # type: ignore[call-overload]
            if used and (beyond := used - child.kept.get(pair, 0)) > 0:
                borrowed += beyond
        return borrowed

    def free(self, pool: Pool, pair: Pair) -> int:
        """What the pool can still take; negative when a quota was lowered below what is running."""
        used, kept, whole = self.used(pool, pair), pool.kept.get(pair, 0), pool.total.get(pair, 0)
        if pool.parent is None:
            return whole - used
        from_parent = self.free(pool.parent, pair)
        quota = pool.quotas.get(pair)
        if quota and quota.borrowing_limit is not None:
            from_parent = min(from_parent, whole - kept - max(0, used - kept) + quota.borrowing_limit)
        return max(0, kept - used) + from_parent

    def available(self, queue: Queue, pair: Pair) -> int:
        credit = self.credit.get(QuotaKey(queue.name, *pair), 0)
        # Running work can be left in a flavor that its queue no longer lists. It gets no more of it.
        free = self.free(queue.pool, pair) if pair in queue.pool.quotas else -credit
        if not self.borrows and queue.owns(pair):
            free = min(free, queue.pool.total.get(pair, 0) - self.used(queue.pool, pair))
        return max(credit if self.running else 0, free + credit)

    def fits(self, queue: Queue, charge: Charge) -> bool:
        return all(amount <= self.available(queue, key[1:]) for key, amount in charge.items())

    def within_nominal(self, queue: Queue, charge: Charge) -> bool:
        """Whether the queue would not borrow with this added, whoever has its quota now."""
        owned = ((key[1:], amount) for key, amount in charge.items() if queue.owns(key[1:]))
        return not any(self.borrowing_height(queue, *each) for each in owned)

    def borrowing_height(self, queue: Queue, pair: Pair, amount: int) -> int:
        """How many cohorts up the tree the amount must be borrowed from; 0 within nominal quota."""
        amount -= self.credit.get(QuotaKey(queue.name, *pair), 0)
        pool, height = queue.pool, 0
        while pool.parent and self.used(pool, pair) + amount > pool.total.get(pair, 0):
            # What a pool does not lend is used first, and its parent never sees it.
            amount -= max(0, pool.kept.get(pair, 0) - self.used(pool, pair))
            pool, height = pool.parent, height + 1
        return height

    def dominant_share(self, queue: Queue) -> float:
        """The largest part that the queue uses of any resource of its cohort tree, over its weight."""
        used = total({resource: self.used(queue.pool, (flavor, resource))} for flavor, resource in queue.pool.quotas)
        whole = queue.pool.root.nominal
        share = max((amount / whole[resource] for resource, amount in used.items() if resource in whole), default=0)
        return share / queue.pool.weight if queue.pool.weight else float("inf")


def usage_without(usage: Charge, freed: Charge) -> Charge:
    """A view of the usage less what is freed. It copies and changes nothing."""
    if not freed:
        return usage
    return ChainMap({key: usage.get(key, 0) - amount for key, amount in freed.items()}, usage)  # type: ignore[arg-type]


def charge_for(policy: Policy, queue_name: str, flavors: tuple[str, ...], requests: Resources) -> dict[QuotaKey, int]:
    """What requests cost in a queue. A flavor that the queue has lost is charged under its own name."""
    queue = policy.queues.get(queue_name)
    if queue is None:
        return {}
    charge = {}
    for group in queue.groups:
        flavor = next((each for each in flavors if each in group.flavors), "") or _other_flavor(queue, group, flavors)
        for resource in group.resources:
            if amount := requests.get(resource):
                charge[QuotaKey(queue_name, flavor, resource)] = amount
    return charge


def _other_flavor(queue: Queue, group: ResourceGroup, flavors: tuple[str, ...]) -> str:
    lost = (each for each in flavors if not any(each in other.flavors for other in queue.groups))
    return group.flavors[0] if queue.spans_flavors else next(lost, group.flavors[0])


def charge_of(policy: Policy, queue_name: str, assignments: Iterable[Assignment]) -> dict[QuotaKey, int]:
    return total(
        scaled(charge_for(policy, queue_name, each.flavors, each.requests), each.count) for each in assignments
    )
