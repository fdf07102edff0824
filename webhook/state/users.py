"""What each submitter has in a queue, and has had lately."""

from collections.abc import Callable, Mapping

from webhook.model.quantities import Resources, total, total_requests
from webhook.model.workload import Identity
from webhook.policy.compiled import Policy
from webhook.state.assumed import Assumed
from webhook.state.pending import PendingQueues
from webhook.state.recent_use import RecentUse
from webhook.state.running import RunningIndex


class Users:
    def __init__(self, running: Callable[[], RunningIndex], assumed: Mapping[str, Assumed]) -> None:
        # By queue.
        self.recent_use: dict[str, RecentUse] = {}
        self._running, self._assumed = running, assumed

    def used_in(self, queue: str, without: Identity | None = None) -> Mapping[str, Resources]:
        """Creates that have no UID yet count too, but for one of this name. A child is counted with its root."""
        used = dict(self._running().used_in(queue))
        for each in self._assumed.values():
            stamp, retried = each.stamp, each.identity.name and each.identity == without
            if not (each.uid or retried or stamp.root) and stamp.submitter and stamp.queue == queue:
                used[stamp.submitter] = total((used.get(stamp.submitter, {}), total_requests(stamp.assignments)))
        return used

    def rank(self, policy: Policy, pending: PendingQueues, now: int) -> bool:
        """Samples their use, and orders the lines by it. Returns whether any order changed."""
        changed = False
        for name in [*policy.fair_to_users, *(self.recent_use.keys() - policy.fair_to_users)]:
            ranks = {}
            if half_life := policy.fair_to_users.get(name):
                present = {user: _accelerators(used, policy) for user, used in self.used_in(name).items()}
                recent = self.recent_use.setdefault(name, RecentUse())
                recent.sample(present, now, half_life)
                ranks = recent.ranks(half_life)
            else:
                del self.recent_use[name]
            changed |= pending.rank_users(name, ranks)
        return changed


def _accelerators(used: Resources, policy: Policy) -> int:
    return sum(amount for name, amount in used.items() if policy.is_accelerator(name))
