"""One search for the work that must go, with the flavors and the rule settled."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from webhook.engine.flavor_assigner import Failure, assign_flavors, units_of
from webhook.engine.others import Running, without_work
from webhook.engine.placer import NodePlacer
from webhook.engine.preemption.budgets import Budgets
from webhook.engine.preemption.counting import Gains, Spare
from webhook.engine.preemption.domains import Domain, Estimate, level_of
from webhook.engine.preemption.rules import OWN_QUEUE, Candidate, Evicting, Rule
from webhook.engine.preemption.sums import Sums
from webhook.engine.recheck import first_full_node
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import NodeSnapshot
from webhook.model.decision import Assignment, EvictionReason
from webhook.model.workload import PodSet

# Bounds on the work of one search. A step is one candidate that is taken.
_STEPS, _STEPS_PER_POD, _STEPS_TO_IMPROVE = 4000, 16, 1000
_DOMAINS_COMPARED, _PLANS_REFUSED = 8, 24
_MOST_PLANS_TO_FILL_BACK = 32
Plan = tuple[Assignment, ...]


class Taken(NamedTuple):
    candidate: Candidate
    # None for work that the rule would not take, and that is stopping anyway.
    reason: EvictionReason | None
    # False if it is stopping already, or is another preemptor's victim.
    fresh: bool = True


@dataclass(frozen=True, slots=True)
class Found:
    taken: tuple[Taken, ...]
    plan: Plan

    def cost(self, now: int, *, by_group: bool) -> tuple[float, int, bool, int]:
        """The highest priority, the accelerators, whether its own queue pays, and the running time that is lost."""
        fresh = [each.candidate for each in self.taken if each.fresh]
        return (
            max((level_of(each, by_group=by_group) for each in fresh), default=-math.inf),
            sum(each.running.accelerators for each in fresh),
            any(each.group == OWN_QUEUE for each in fresh),
            sum(max(1, each.running.accelerators) * (now - each.running.admitted_at) for each in fresh),
        )


class Search:
    """`ledger` and `nodes` have other nominees' share set aside. The rule's own ledger is left as it was found."""

    def __init__(self, resolved: ResolvedWorkload, rule: Rule, ledger: Sums, nodes: NodeSnapshot) -> None:
        self._resolved, self._rule, self._ledger, self._nodes = resolved, rule, ledger, nodes
        self._taken: dict[str, Taken] = {}
        self._budgets = Budgets(rule.others) if isinstance(rule, Evicting) else None
        self._steps = _STEPS + _STEPS_PER_POD * sum(each.count for each in resolved.pod_sets)
        self._refusals = 0

    def run(self, stopping: Sequence[Taken]) -> Found | None:
        try:
            self._restore(stopping)
            return self._search(stopping)
        finally:
            self._restore(())

    def confirm(self, stopping: Sequence[Taken], victims: Iterable[Candidate], plan: Plan) -> Found | None:
        """What is still needed of an earlier result; None if that no longer holds."""
        try:
            self._restore(stopping)
            for each in victims:
                self._take(each)
            return self._trimmed(plan) if self._has_quota() and self._holds(plan) else None
        finally:
            self._restore(())

    def _search(self, stopping: Sequence[Taken]) -> Found | None:
        if not self._free_quota():
            return None
        self._fill_back(self._has_quota, fresh_only=True)
        plan = self._plan()
        by_quota = self._trimmed(plan) if plan else None
        pod_set = units_of(self._resolved)[0][0]
        flavored = self._resolved.flavored(pod_set, self._resolved.choices[pod_set.name])
        # Waiting for work to end costs it nothing, so the nodes are chosen anew only for a required domain.
        is_good_enough = flavored.request.mode != "required" and not isinstance(self._rule, Evicting)
        if flavored.choice.autoscaled or (by_quota and is_good_enough):
            return by_quota
        self._restore(stopping)
        alike = (each for each in self._resolved.pod_sets if each is pod_set or _shares_nodes(each, pod_set))
        main = flavored.main_resource
        wanted = sum(each.count * each.requests.get(main, 0) for each in alike)
        count = max(pod_set.count, -(-wanted // pod_set.requests.get(main, wanted or 1)))
        candidates = [each for each in self._rule.candidates if each.uid not in self._taken]
        estimate = Estimate(flavored, count, self._without_taken(), candidates)
        if by_quota and estimate.has_room():
            return by_quota
        found = [by_quota] if by_quota else []
        for domains in estimate.domains():
            found += islice(self._in_each(domains, estimate, stopping, any_found=bool(found)), _DOMAINS_COMPARED)
        if not found and self._refusals:
            found = list(filter(None, [self._in_order(stopping)]))
        if not found:
            return None
        now = self._rule.others.now
        cost = partial(Found.cost, now=now, by_group=estimate.by_group)
        best = min(found, key=cost)
        # Without a required domain, only fewer accelerators are worth leaving Kueue's victims for.
        if by_quota and estimate.by_group and cost(by_quota)[1] <= cost(best)[1]:
            return by_quota
        return self._minimal(best)

    def _in_each(
        self, domains: Iterable[Domain], estimate: Estimate, stopping: Sequence[Taken], *, any_found: bool
    ) -> Iterable[Found]:
        for domain in domains:
            if self._steps <= 0 or self._refusals >= _PLANS_REFUSED:
                return
            self._restore(stopping)
            if found := self._in_domain(domain, estimate):
                if not any_found:
                    any_found, self._steps = True, min(self._steps, _STEPS_TO_IMPROVE)
                yield found

    def _in_domain(self, domain: Domain, estimate: Estimate) -> Found | None:
        """Frees as many places as it lacks; and more, while rules that the estimate leaves out refuse those."""
        steps, gains = iter(domain.steps), Gains(estimate, domain, self._nodes)
        for wanted in (domain.lacks, max(0, domain.lacks) + 1, 2 * max(0, domain.lacks) + 2):
            while gains.total < wanted and (row := next(steps, None)) is not None:
                self._clear(row, estimate, gains)
            if gains.total < domain.lacks:
                return None
            if found := self._completed():
                return found
            if gains.total < wanted:
                break
        if not self._refusals:
            return None
        for row in domain.rows.tolist():
            for each in estimate.on_row(row):
                self._take(each)
        return self._completed()

    def _clear(self, row: int, estimate: Estimate, gains: Gains) -> None:
        """Takes work off a node until that holds one more pod. If it cannot be made to, the work stays."""
        before, tried = gains.on(row), []
        for each in estimate.on_row(row):
            if self._take(each):
                tried.append(each)
                gains.add(each.running, 1)
                if gains.on(row) > before:
                    return
        for each in tried:
            self._put_back(each.uid)
            gains.add(each.running, -1)

    def _in_order(self, stopping: Sequence[Taken]) -> Found | None:
        """Kueue's way, for what the estimate cannot see: take all in order, and try after ever longer runs."""
        self._restore(stopping)
        self._steps, candidates = _STEPS, self._rule.candidates
        for power in range(len(candidates).bit_length() + 1):
            taken = [self._take(each) for each in candidates[2**power // 2 : 2**power]]
            if any(taken) and (found := self._completed()):
                return found
        return None

    def _completed(self) -> Found | None:
        """Adds those that quota needs, and plans. If that fails, the ones that it added stay after all."""
        before = list(self._taken.values())
        if self._free_quota():
            if plan := self._plan():
                return self._trimmed(plan)
            self._refusals += 1
        self._restore(before)
        return None

    def _trimmed(self, plan: Plan) -> Found:
        """Fills back all that this plan does not need gone, going by resources alone if that proves to be enough."""
        before, spare = list(self._taken.values()), Spare(plan, self._without_taken())
        for returns in (spare.admits, spare.is_untouched_by):
            self._fill_back(self._has_quota, returns)
            if len(self._taken) == len(before) or self._holds(plan):
                break
            self._restore(before)
        return Found(tuple(self._taken.values()), plan)

    def _minimal(self, found: Found) -> Found:
        """Fills back by planning again each time, since another plan may do without some of them."""
        if not 1 < sum(each.fresh for each in found.taken) <= _MOST_PLANS_TO_FILL_BACK:
            return found
        self._restore(found.taken)
        plans = [found.plan]

        def fits() -> bool:
            plan = self._has_quota() and self._plan()
            plans.extend([plan] if plan else [])
            return bool(plan)

        self._fill_back(fits, fresh_only=True)
        return Found(tuple(self._taken.values()), plans[-1])

    def _fill_back(
        self, fits: Callable[[], bool], returns: Callable[[Running], bool] | None = None, *, fresh_only: bool = False
    ) -> None:
        before = list(self._taken.values())
        for each in reversed(before):
            if fresh_only and not each.fresh:
                continue
            self._put_back(each.candidate.uid)
            legal = self._rule.stays_legal(each.candidate, (one.candidate for one in self._taken.values() if one.fresh))
            if not (legal and fits() and (returns is None or returns(each.candidate.running))):
                self._remove(each)
        self._taken = {each.candidate.uid: each for each in before if each.candidate.uid in self._taken}

    def _free_quota(self) -> bool:
        return self._has_quota() or self._rule.free_quota(self._take, self._has_quota)

    def _has_quota(self) -> bool:
        return self._ledger.fits(self._rule.request.queue, self._rule.request.charge)

    def _plan(self) -> Plan | None:
        result = assign_flavors(self._resolved, self._ledger, NodePlacer(self._without_taken()))
        return None if isinstance(result, Failure) else result

    def _holds(self, plan: Plan) -> bool:
        """Whether its nodes have room, and planning would find that or other room."""
        same = [(each.name, each.count) for each in plan] == [
            (each.name, each.count) for each in self._resolved.pod_sets
        ]
        return same and not first_full_node(self._resolved, self._without_taken(), plan) and bool(self._plan())

    def _without_taken(self) -> NodeSnapshot:
        gone = [each.candidate.running for each in self._taken.values()]
        return without_work(self._nodes, gone) if gone else self._nodes

    def _take(self, candidate: Candidate) -> bool:
        if candidate.uid in self._taken or candidate.running.gone_by or self._steps <= 0:
            return False
        if (reason := self._rule.reason(candidate)) is None:
            return False
        if self._budgets and not self._budgets.allow(candidate.running):
            self._rule.spared["under a disruption budget"] = len(self._budgets.refused)
            return False
        self._steps -= 1
        self._remove(Taken(candidate, reason))
        return True

    def _remove(self, taken: Taken) -> None:
        self._taken[taken.candidate.uid] = taken
        self._count(taken, -1)

    def _put_back(self, uid: str) -> None:
        self._count(self._taken.pop(uid), 1)

    def _count(self, taken: Taken, sign: int) -> None:
        running = taken.candidate.running
        self._ledger.add(running.usage, sign)
        # The rule's ledger has left out from the start what is stopping.
        if taken.fresh and self._budgets:
            self._rule.ledger.add(running.usage, sign)
            self._budgets.spend(running, -sign)

    def _restore(self, taken: Sequence[Taken]) -> None:
        wanted = {each.candidate.uid: each for each in taken}
        for uid in self._taken.keys() - wanted.keys():
            self._put_back(uid)
        for uid in wanted.keys() - self._taken.keys():
            self._remove(wanted[uid])
        self._taken = wanted


def _shares_nodes(pod_set: PodSet, main: PodSet) -> bool:
    """Whether it competes with the largest pod set for the nodes of one domain."""
    return pod_set.group == main.group if main.group or main.levels else pod_set.selector == main.selector
