"""Finding a waiter its nomination: in which flavors, on which nodes, and at whose cost."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from webhook.engine import flavors
from webhook.engine.flavor_assigner import as_one, units_of
from webhook.engine.nominations import Rivals, charged_with, plans_of
from webhook.engine.others import Nominee, Others, Running, without_work
from webhook.engine.preemption.ending import Ending, has_other_room, lacking
from webhook.engine.preemption.fair_sharing import FairSharing
from webhook.engine.preemption.rules import OWN_QUEUE, Candidate, Classic, Deserved, Request, Rule
from webhook.engine.preemption.search import Found, Plan, Search, Taken
from webhook.engine.preemption.sums import Sums
from webhook.engine.quota import Ledger, charge_of, usage_without
from webhook.engine.recheck import first_full_node
from webhook.engine.resolving import ResolvedWorkload
from webhook.model.avoiding import ever_fewer
from webhook.model.decision import Assignment, Charge, Nomination, NominationKind, Victim
from webhook.model.instant import MICROSECONDS
from webhook.model.quantities import total
from webhook.model.workload import Workload
from webhook.policy.compiled import Queue

# With several pod sets the choices of flavor multiply.
_MAX_OPTIONS = 32
# They are all stored in the preemptor's stamp.
MAX_VICTIMS = 1000
# Each nominee costs every decision a little. The next in line is nominated when one of these starts.
MAX_WITHIN_QUOTA = 32

# By pod set.
_Option = Mapping[str, flavors.FlavorChoice]


@dataclass(frozen=True)
class Nominating:
    workload: Workload
    resolved: ResolvedWorkload
    queue: Queue
    ledger: Ledger
    others: Others
    rivals: Rivals
    queued_at: int
    avoid: tuple[str, ...] = ()
    immovable: Collection[str] = ()
    # What saved work that it could otherwise have evicted.
    spared: Counter[str] = field(default_factory=Counter)

    def as_preemptor(self, fit: Plan | None = None) -> Nomination | None:
        """Goes through the flavors as Kueue does. With a plan that fits now, None unless evicting is preferred."""
        held = self._held(NominationKind.PREEMPTOR)
        option = self._option_of(held.assignments) if held else None
        if fit and option == self._option_of(fit):
            return None
        if held and option and (found := self._evicting(option, held)):
            # Its first victims stay on record after they have gone.
            known = {each.uid for each in held.victims}
            if all(each.candidate.uid in known for each in found.taken if each.fresh):
                wanted = {each.candidate.uid for each in found.taken}
                needless = [each for each in held.victims if each.uid not in wanted and self._runs_on(each.uid)]
                return replace(held, victims=tuple(each for each in held.victims if each not in needless))
        preemption, results = self.queue.preemption, list[tuple[tuple[int, ...], Nomination | None]]()
        for option in self._options:
            charge = self._charge(option)
            if fit and option == self._option_of(fit):
                nomination, mode, height = None, (0, 0), self._height(self.ledger, charge)
            elif (found := self._evicting(option)) and (victims := self._victims(found)):
                freed = total(each.candidate.running.usage for each in found.taken)
                after = replace(self._claimed, usage=usage_without(self._claimed.usage, freed))
                nomination = Nomination(
                    NominationKind.PREEMPTOR, found.plan, victims, after.within_nominal(self.queue, charge)
                )
                short = {
                    key.flavor for key, amount in charge.items() if not self.ledger.fits(self.queue, {key: amount})
                }
                own = any(each.candidate.group == OWN_QUEUE for each in found.taken if each.reason)
                mode, height = (max(1, len(short)), own), self._height(after, charge)
            else:
                continue
            if (nomination is None or preemption.stops_search) and not (height and self.queue.avoid_borrowing):
                return nomination
            results.append(((height, *mode) if preemption.over_borrowing else (*mode, height), nomination))
            if not fit and (mode, height) == ((1, False), 0):
                break
        return min(results, key=lambda each: each[0])[1] if results else None

    def as_waiter(self, kind: NominationKind) -> Nomination | None:
        """Keeps the nodes that will be free soonest. It changes them only for a sooner start, or for more free room."""
        held = self._held(NominationKind.WITHIN_QUOTA, NominationKind.LONGEST_WAITER)
        if held and (option := self._option_of(held.assignments)) and (found := self._ending(option, kind, held)):
            return found
        each = (self._ending(option, kind) for option in self._options)
        return next(filter(None, each), None)

    def _held(self, *kinds: NominationKind) -> Nomination | None:
        own = self.rivals.own
        return own.nomination if own and own.nomination.kind in kinds else None

    def _runs_on(self, uid: str) -> bool:
        running = self.others.running(uid)
        return bool(running and not running.gone_by)

    def _evicting(self, option: _Option, held: Nomination | None = None) -> Found | None:
        """The cheaper of the two ways: as a borrower, and within nominal quota, where less is kept from it."""
        charge, results = self._charge(option), []
        most, fewer = (self.rivals.binding(borrows=each, starts_now=False) for each in (True, False))
        for kept in [most] if len(most) == len(fewer) else [fewer, most]:
            request = self._request(charge, charged_with(replace(self.ledger, borrows=kept is most), kept))
            if not self._may_preempt(request):
                continue
            rule = self._rule(request)
            stopping, attempts = self._stopping(rule), rule.attempts()
            for rule.borrows in attempts if kept is most else (False,):
                for avoid in ever_fewer(self.avoid):
                    search = self._search(option, rule, kept, kept, avoid)
                    if held:
                        victims = filter(None, (self.others.running(each.uid) for each in held.victims))
                        found = search.confirm(stopping, rule.among(victims), held.assignments)
                    else:
                        found = search.run(stopping)
                    if found:
                        break
                if found and len(self._victims(found)) <= MAX_VICTIMS:
                    results.append(found)
                    break
            self.spared.update(rule.spared - self.spared)
        return min(results, key=lambda each: each.cost(self.others.now, by_group=True), default=None)

    def _may_preempt(self, request: Request) -> bool:
        """Kueue tries only for what the queue owns, or a cohort below the root does, unless it may evict to borrow."""
        preemption, path = self.queue.preemption, self.queue.pool.path()
        fair = request.policy.settings.preemption.fair_sharing and preemption.reclaim != "Never"
        return Ledger().fits(self.queue, request.charge) and all(
            preemption.while_borrowing
            or fair
            or amount <= self.queue.pool.total.get(key[1:], 0)
            or self.ledger.borrowing_height(self.queue, key[1:], amount) < len(path) - 1
            for key, amount in request.charge.items()
            if not self.ledger.fits(self.queue, {key: amount})
        )

    def _rule(self, request: Request) -> Rule:
        ledger = Sums.of(self._claimed, request.policy)
        if self.queue.by_deserved_share:
            return Deserved(request, self.others, ledger)
        if not request.policy.settings.preemption.fair_sharing:
            return Classic(request, self.others, ledger)
        ledger.add(request.charge, 1)
        return FairSharing(request, self.others, ledger)

    @cached_property
    def _claimed(self) -> Ledger:
        """Real usage, with its own queue's earlier preemptors: they and it cannot each reclaim the same quota."""
        binding = self.rivals.binding(borrows=False, starts_now=False)
        return charged_with(self.ledger, (each for each in binding if each.queue == self.queue.name))

    @cached_property
    def _others_victims(self) -> set[str]:
        return {victim.uid for each in self.rivals.earlier() for victim in each.nomination.victims}

    def _victims(self, found: Found) -> tuple[Victim, ...]:
        """Without those of earlier preemptors. One that needs only what those leave over names the last of them."""
        taken = ((each.candidate.running, each.reason) for each in found.taken)
        victims = tuple(Victim(each.identity, each.uid, each.queue, reason) for each, reason in taken if reason)
        return tuple(each for each in victims if each.uid not in self._others_victims) or victims[-1:]

    def _stopping(self, rule: Rule) -> list[Taken]:
        """Work that is going anyway, which it takes out of the rule's ledger. Those that are stuck count as staying."""
        others, patience = self.others, self.resolved.policy.settings.preemption.stuck_after_seconds * MICROSECONDS
        claimed, held = self._others_victims, self._held(NominationKind.PREEMPTOR)
        ours = {each.uid for each in held.victims} if held else set()
        going = {each.uid: each for each in (*others.stopping, *filter(None, map(others.running, claimed)))}
        going = {uid: each for uid, each in going.items() if not 0 < each.gone_by < others.now - patience}
        going.pop(self.workload.uid, None)
        candidates, taken, rule.borrows = {each.uid: each for each in sorted(rule.among(going.values()))}, [], False
        for uid in (*candidates, *sorted(going.keys() - candidates.keys())):
            reason = rule.reason(candidates[uid]) if uid in candidates else None
            if reason or uid in claimed or uid in ours or not others.is_replaced(going[uid]):
                taken.append(Taken(candidates.get(uid) or _unranked(going[uid]), reason, fresh=False))
                rule.ledger.add(going[uid].usage, -1)
        return taken

    def _ending(self, option: _Option, kind: NominationKind, held: Nomination | None = None) -> Nomination | None:
        charge, earlier = self._charge(option), self.rivals.earlier()
        peers = [each for each in earlier if each.nomination.within_quota]
        own = [each for each in peers if each.queue == self.queue.name]
        within = charged_with(self.ledger, own).within_nominal(self.queue, charge)
        if kind == NominationKind.WITHIN_QUOTA and not (within and len(own) < MAX_WITHIN_QUOTA):
            return None
        if kind == NominationKind.LONGEST_WAITER and self._is_taken(option):
            return None
        kept = list(dict.fromkeys((*self.rivals.binding(borrows=not within, starts_now=False), *peers)))
        for_good = Ledger(self.others.endless_usage)
        if not charged_with(for_good, kept).fits(self.queue, charge):
            return None
        # Only earlier nominees can make it move, or three of them could chase each other for ever.
        seniors = [each for each in kept if each in earlier]
        if not (held and self._will_be_free(option, held.assignments, seniors)):
            return self._soonest(option, kind, within, kept, kept)
        held = replace(held, kind=kind, within_quota=within)
        if held.start_by > self.others.now:
            found = self._soonest(option, kind, within, kept, kept)
            # Work that has filled in since must not put its start back.
            return found if found and found.start_by < held.start_by else held
        nodes, rest = self.others.nodes.keeping(plans_of(seniors)), self.rivals.others
        lacks = lacking(self.resolved, held.assignments, nodes)
        if not (lacks and has_other_room(self.resolved, held.assignments, self.others.nodes.keeping(plans_of(rest)))):
            return held
        found = self._soonest(option, kind, within, kept, rest)
        return found if found and lacking(self.resolved, found.assignments, nodes) < lacks else held

    def _soonest(
        self, option: _Option, kind: NominationKind, within: bool, kept: list[Nominee], beside: Sequence[Nominee]
    ) -> Nomination | None:
        """Leaving the quota of those in `kept`, and the nodes of those in `beside`."""
        request = self._request(self._charge(option), charged_with(self.ledger, kept))
        rule = Ending(request, self.others, Sums.of(self.ledger, self.resolved.policy))
        stopping = self._stopping(rule)
        each = (self._search(option, rule, kept, beside, avoid).run(stopping) for avoid in ever_fewer(self.avoid))
        if not (found := next(filter(None, each), None)):
            return None
        start_by = max((each.candidate.running.ends_at for each in found.taken if each.fresh), default=0)
        return Nomination(kind, found.plan, (), within, start_by)

    def _is_taken(self, option: _Option) -> bool:
        """Whether one of these flavors has its longest waiter already."""
        longest = (each for each in self.rivals.others if each.nomination.kind == NominationKind.LONGEST_WAITER)
        taken = {each.flavors[:1] for each in plans_of(longest) if each.count}
        return any(each.flavors[:1] in taken for each in option.values())

    def _will_be_free(self, option: _Option, plan: Plan, kept: list[Nominee]) -> bool:
        """Whether its nodes are healthy, and hold it once all that will end has."""
        if [(each.name, each.count) for each in plan] != [(each.name, each.count) for each in self.resolved.pod_sets]:
            return False
        stuck = self.others.now - self.resolved.policy.settings.preemption.stuck_after_seconds * MICROSECONDS
        there = {each for one in plan for name in one.nodes for each in self.others.on_node(name)}
        gone = [each for each in there if not (0 < each.gone_by < stuck if each.gone_by else each.endless)]
        nodes = without_work(self.others.nodes.keeping(plans_of(kept)), gone)
        return not first_full_node(self.resolved, nodes, plan)

    def _search(
        self, option: _Option, rule: Rule, kept: list[Nominee], beside: Sequence[Nominee], avoid: tuple[str, ...]
    ) -> Search:
        borrows = rule.borrows or isinstance(rule, Ending)
        ledger = Sums.of(charged_with(replace(self.ledger, borrows=borrows), kept), self.resolved.policy)
        nodes = replace(self.others.nodes.keeping(plans_of(beside)), avoid=avoid)
        return Search(replace(self.resolved, choices=option), rule, ledger, nodes)

    def _request(self, charge: Charge, ledger: Ledger) -> Request:
        policy, workload = self.resolved.policy, self.workload
        short = [key for key, amount in charge.items() if not ledger.fits(self.queue, {key: amount})]
        contested = short or [key for key in charge if policy.is_accelerator(key.resource)] or charge
        pairs, enforced = frozenset(key[1:] for key in contested), policy.enforces(workload.namespace)
        return Request(
            policy,
            self.queue,
            workload.uid,
            self.resolved.priority,
            self.queued_at,
            charge,
            pairs,
            self.immovable,
            enforced,
        )

    @cached_property
    def _options(self) -> list[_Option]:
        policy, units = self.resolved.policy, units_of(self.resolved)
        usable = (
            [
                choice
                for choice in flavors.flavor_choices(policy, self.queue, as_one(unit))
                if not any(flavors.mismatch(choice, each) for each in unit)
            ]
            for unit in units
        )
        combinations = itertools.islice(itertools.product(*usable), _MAX_OPTIONS) if units else ()
        return [
            {each.name: choice for unit, choice in zip(units, choices, strict=True) for each in unit}
            for choices in combinations
        ]

    def _option_of(self, plan: Plan) -> _Option | None:
        wanted = {each.name: each.flavors for each in plan if each.count}
        same = (each for each in self._options if {name: one.flavors for name, one in each.items()} == wanted)
        return next(same, None)

    def _charge(self, option: _Option) -> Charge:
        pod_sets = (each for each in self.resolved.pod_sets if each.count)
        plan = (Assignment(each.name, each.count, each.requests, option[each.name].flavors) for each in pod_sets)
        return charge_of(self.resolved.policy, self.queue.name, plan)

    def _height(self, ledger: Ledger, charge: Charge) -> int:
        return max((ledger.borrowing_height(self.queue, key[1:], amount) for key, amount in charge.items()), default=0)


def _unranked(running: Running) -> Candidate:
    return Candidate(0, 0, 0, running.identity.name, running.uid, running)
