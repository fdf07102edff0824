"""What queues are guaranteed stays free for them, even while they do not use it."""

from webhook.engine.filters import NodeFilter
from webhook.engine.quota import Ledger
from webhook.engine.room import NodeSnapshot
from webhook.model.obstacles import GuaranteeShortfall
from webhook.model.quantities import Resources
from webhook.model.selectors import Toleration
from webhook.policy.compiled import ANY_FLAVOR, Policy, Queue


def guarantee_shortfall(
    policy: Policy, queue: Queue | None, ledger: Ledger, snapshot: NodeSnapshot, wanted: Resources
) -> GuaranteeShortfall | None:
    def unused(owner: Queue, resource: str) -> int:
        used = 0 if snapshot.ideal else ledger.used(owner.pool, (ANY_FLAVOR, resource))
        return max(0, owner.guarantee.get(resource, 0) - used)

    for resource, amount in wanted.items():
        kept = {
            each.name: left
            for each in policy.guaranteed_queues
            if each is not queue and (left := unused(each, resource))
        }
        if not kept or (queue and amount <= unused(queue, resource)):
            continue
        usable = NodeFilter(tolerations=(Toleration(operator="Exists"),), ignore_health=snapshot.ideal)
        free = int(snapshot.free(resource)[snapshot.nodes.matching(usable)].sum())
        if free - sum(kept.values()) < amount <= free:
            return GuaranteeShortfall(resource, amount, free, tuple(kept.items()), snapshot.ideal)
    return None
