"""Which nominations a workload must respect, and what they leave it. docs/preemption.md has the rules."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from webhook.engine.others import Nominee, Others
from webhook.engine.placer import Placer
from webhook.engine.quota import Ledger
from webhook.engine.resolving import ResolvedWorkload
from webhook.model.decision import Assignment, Nomination, NominationKind
from webhook.model.instant import MICROSECONDS
from webhook.model.obstacles import KeptFor
from webhook.model.quantities import excess, total
from webhook.model.workload import Workload


class _Asker(NamedTuple):
    queue: str
    priority: int
    borrows: bool
    nomination: Nomination | None = None
    # When its time limit would run out, were it to start now.
    ends_at: int = 0
    # The UID of its Deployment or StatefulSet, while room is kept for that one's next pod.
    replaces: str = ""
    # Whether it then needs no more accelerators than are kept.
    fills_it: bool = False


_NOBODY = _Asker("", 0, borrows=True)


@dataclass(frozen=True, slots=True)
class Rivals:
    """The nominees, as one workload sees them."""

    own: Nominee | None = None
    others: Sequence[Nominee] = ()
    _asker: _Asker = _NOBODY

    @classmethod
    def of(cls, workload: Workload, resolved: ResolvedWorkload, others: Others | None) -> "Rivals":
        if not (others and (nominees := others.nominees)):
            return _NONE
        own = next((each for each in nominees if workload.name and each.identity == workload.identity), None)
        service = others.service_of(workload)
        kept = [each for each in nominees if service and each.owner == service]
        fills_it = any(_is_no_larger(resolved, each) for each in kept)
        ends_at = others.now + resolved.limit_seconds * MICROSECONDS if resolved.limit_seconds else 0
        held = own.nomination if own else None
        asker = _Asker(resolved.queue_name, resolved.priority, True, held, ends_at, service if kept else "", fills_it)
        return cls(own, [each for each in nominees if each is not own], asker)

    @property
    def has_had_its_turn(self) -> bool:
        """Whether it takes room that was freed for it alone, and so is behind nobody."""
        return self._asker.fills_it or bool(self.own and self.own.nomination.kind == NominationKind.PREEMPTOR)

    def binding(self, *, borrows: bool, starts_now: bool = True) -> list[Nominee]:
        asker = self._asker._replace(borrows=borrows, ends_at=self._asker.ends_at if starts_now else 0)
        return [each for each in self.others if _is_kept_from(each, asker) and not self._goes_before(each)]

    def earlier(self) -> list[Nominee]:
        return [each for each in self.others if self.own is None or _seniority(each) < _seniority(self.own)]

    def _goes_before(self, other: Nominee) -> bool:
        """Of two nominees that would each keep the other out, the earlier goes first."""
        if self.own is None or other.owner or _seniority(other) < _seniority(self.own):
            return False
        as_asker = _Asker(other.queue, other.priority, not other.nomination.within_quota, other.nomination)
        return _is_kept_from(self.own, as_asker)


_NONE = Rivals()


def _is_no_larger(resolved: ResolvedWorkload, kept: Nominee) -> bool:
    more = excess(resolved.pod_sets[0].requests, kept.nomination.assignments[0].requests)
    return not any(map(resolved.policy.is_accelerator, more))


def _seniority(nominee: Nominee) -> tuple[int, tuple[str, ...]]:
    return nominee.nomination.at, nominee.identity


def _is_kept_from(nominee: Nominee, asker: _Asker) -> bool:
    nomination, same_queue = nominee.nomination, asker.queue == nominee.queue
    outranks = asker.priority > nominee.priority
    if nomination.kind == NominationKind.REPLACEMENT:
        preempts = asker.nomination and asker.nomination.kind == NominationKind.PREEMPTOR
        return asker.replaces != nominee.owner and not preempts
    if same_queue and outranks:
        return False
    if nomination.kind == NominationKind.PREEMPTOR:
        if same_queue or asker.borrows or nomination.within_quota:
            return True
        return any(each.queue == asker.queue for each in nomination.victims)
    if asker.fills_it or 0 < asker.ends_at <= nomination.start_by:
        return False
    if asker.borrows and nomination.within_quota:
        return True
    return nomination.kind == NominationKind.LONGEST_WAITER and not outranks and (asker.borrows or same_queue)


def charged_with(ledger: Ledger, nominees: Iterable[Nominee]) -> Ledger:
    """The ledger as if they ran."""
    kept = total(each.charge for each in nominees)
    usage = {key: ledger.usage.get(key, 0) + amount for key, amount in kept.items()}
    return replace(ledger, usage=ChainMap(usage, ledger.usage)) if kept else ledger  # type: ignore[arg-type]


def plans_of(nominees: Iterable[Nominee]) -> list[Assignment]:
    return [each for nominee in nominees for each in nominee.nomination.assignments]


def left_by(rivals: Rivals, resolved: ResolvedWorkload, ledger: Ledger, placer: Placer) -> list[tuple[Ledger, Placer]]:
    """What it may take now: as a borrower; and, where less is kept from it that way, without borrowing."""
    if not (rivals.others and (most := rivals.binding(borrows=True))):
        return [(ledger, placer)]
    ways = [(ledger, most)]
    if resolved.queue and len(fewer := rivals.binding(borrows=False)) < len(most):
        ways.append((replace(ledger, borrows=False), fewer))
    # A pod whose node is settled cannot go round what is kept there.
    return [
        (charged_with(each, kept), placer.keeping(plans_of(kept)) if resolved.placeable else placer)
        for each, kept in ways
    ]


def kept_for(nominees: Sequence[Nominee], resolved: ResolvedWorkload, *, decisive: bool) -> tuple[KeptFor, ...]:
    """Those of them that are kept quota of its cohort, or nodes of its flavors."""
    queue, queues = resolved.queue, resolved.policy.queues
    flavors = queue.flavors if queue else set()
    in_its_way = [
        each
        for each in nominees
        if (queue and queues[each.queue].pool.root is queue.pool.root)
        or any(flavors.intersection(one.flavors) for one in each.nomination.assignments)
    ] or (nominees if decisive else ())
    named = dict.fromkeys((each.title, each.queue, each.nomination.kind.value) for each in in_its_way)
    return (KeptFor(tuple(named), decisive),) if named else ()
