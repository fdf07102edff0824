"""A ledger that workloads are taken out of and put back into, one at a time."""

from dataclasses import dataclass, field

from webhook.engine.quota import Ledger
from webhook.model.decision import Charge
from webhook.policy.compiled import Pair, Policy, Pool


@dataclass(frozen=True, slots=True, kw_only=True)
class Sums(Ledger):
    """It keeps each cohort's sum, so that a change costs the depth of the tree and not its width."""

    policy: Policy
    _sums: dict[tuple[Pool, Pair], int] = field(default_factory=dict)
    _changed: set[tuple[Pool, Pair]] = field(default_factory=set)

    @classmethod
    def of(cls, ledger: Ledger, policy: Policy) -> "Sums":
        return cls(ledger.usage, ledger.credit, ledger.running, ledger.borrows, policy=policy)

    def used(self, pool: Pool, pair: Pair) -> int:
        if (found := self._sums.get((pool, pair))) is None:
            found = self._sums[pool, pair] = Ledger.used(self, pool, pair)
        return found

    def is_over(self, pool: Pool, pair: Pair) -> bool:
        return self.used(pool, pair) > pool.total.get(pair, 0)

    def add(self, charge: Charge, sign: int) -> None:
        for key, amount in charge.items():
            queue, pair, change = self.policy.queues.get(key.queue), key[1:], sign * amount
            pool = queue.pool if queue else None
            # A cohort's sum must be known before anything below it changes.
            if pool and (pool, pair) not in self._changed:
                self._changed.add((pool, pair))
                for each in pool.path():
                    self.used(each, pair)
            while pool and change:
                before, kept = self._sums[pool, pair], pool.kept.get(pair, 0)
                self._sums[pool, pair] = before + change
                pool, change = pool.parent, max(0, before + change - kept) - max(0, before - kept)
