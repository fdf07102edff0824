"""One workload's turn: it starts, has others evicted, or waits with or without a nomination."""

from collections import Counter
from dataclasses import replace
from typing import Protocol

from webhook.engine.cases import Case, Growing, New, Pending
from webhook.engine.fitting import classify, fit
from webhook.engine.flavor_assigner import Failure, assign_flavors, without_nodes
from webhook.engine.nominations import Rivals, kept_for, left_by
from webhook.engine.others import Others
from webhook.engine.placer import Placer
from webhook.engine.preemption.nominating import Nominating
from webhook.engine.preemption.search import Plan
from webhook.engine.quota import Ledger
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.sizes import at_largest, sized, smaller_sizes
from webhook.engine.users import user_shortfall
from webhook.engine.view import PolicyView
from webhook.model.decision import Decision, Nomination, NominationKind, Reason, Verdict
from webhook.model.obstacles import BehindInLine, NoVictims, Objection, Obstacle, UserShortfall
from webhook.model.workload import Identity, Workload

_AT_SUBMISSION = (NominationKind.PREEMPTOR, NominationKind.WITHIN_QUOTA)
# Kueue's rules can have jobs evict each other in a circle. These bounds end that, and let an owner have the last word.
_ROUNDS_AS_BORROWER, _ROUNDS_AS_OWNER = 2, 4
_Misfit = Failure | UserShortfall


class DecisionView(PolicyView, Protocol):
    """The cluster as one decision sees it: a snapshot of the state, or an audit record."""

    @property
    def ledger(self) -> Ledger: ...

    @property
    def placer(self) -> Placer: ...

    @property
    def others(self) -> Others | None: ...

    def ahead(self, queue: str, priority: int, identity: Identity) -> int:
        """How many wait before it in the queue, or, if it does not wait there, before a newcomer of this priority."""

    def is_behind(self, queue: str, priority: int, identity: Identity) -> bool:
        """Whether one of those waits only for quota, room or time, and so has the next turn."""


class Turn:
    def __init__(self, workload: Workload, resolved: ResolvedWorkload, view: DecisionView, case: Case) -> None:
        self._workload, self._resolved, self._view, self._case = workload, resolved, view, case
        self._queue, self._behaviour = resolved.queue, resolved.policy.behaviour(resolved.queue_name)
        self._others, self._placer = view.others, view.placer
        self._ledger = replace(view.ledger, running=True) if isinstance(case, Growing) else view.ledger
        self._avoid = () if isinstance(case, Growing) else case.avoid
        self._can_wait = workload.placeable and not isinstance(case, Growing)
        # Growth changes no time limit, so it cannot promise to end in time.
        timed = replace(resolved, limit_seconds=0) if isinstance(case, Growing) else resolved
        self._rivals = Rivals.of(workload, timed, self._others)
        self._held = self._rivals.own.nomination if self._rivals.own else None
        self._seeks = case.seeks if isinstance(case, Pending) else _AT_SUBMISSION if self._can_wait else ()
        self._spared = Counter[str]()
        self._rounds = 0 if isinstance(case, Growing) else case.preemptions

    def decide(self, *, explain: bool) -> Decision:
        case, resolved, name = self._case, self._resolved, self._resolved.queue_name
        if isinstance(case, Pending) and case.restarting:
            return self._not_now(Reason.NO_ROOM, (case.restarting,))
        if behind := self._is_behind():
            self._seeks, self._held = (), None
        outcome = None if behind and not explain else self._start(resolved)
        if isinstance(outcome, _Misfit) and (sizes := self._smaller_sizes()):
            outcome = self._start(resolved := sized(resolved, sizes[0]))
            if not isinstance(outcome, _Misfit):
                outcome = at_largest(sizes[1:], self._start_at) or outcome
        if isinstance(outcome, _Misfit):
            return self._misfit(resolved, outcome, explain)
        if isinstance(outcome, Nomination):
            return self._waiting(Reason.PREEMPTING, (), outcome)
        if outcome is None or behind:
            return self._not_now(Reason.OVER_QUOTA, (BehindInLine(name, self._ahead()),))
        limit = resolved.limit_seconds
        return Decision(Verdict.ADMIT, Reason.ADMITTED, name, outcome, priority=resolved.priority, limit_seconds=limit)

    def _is_behind(self) -> bool:
        in_line = not isinstance(self._case, Pending) or self._case.queued
        if not (self._queue and self._queue.strict_fifo and in_line) or self._rivals.has_had_its_turn:
            return False
        return self._view.is_behind(self._queue.name, self._resolved.priority, self._workload.identity)

    def _ahead(self) -> int:
        return self._view.ahead(self._resolved.queue_name, self._resolved.priority, self._workload.identity)

    def _smaller_sizes(self) -> range:
        least = self._workload.min_count if self._can_wait else 0
        if least and self._unchecked_preemption:
            # Its victims go for that many.
            least = max(least, self._unchecked_preemption.assignments[0].count)
        return smaller_sizes(self._resolved, least)

    @property
    def _unchecked_preemption(self) -> Nomination | None:
        held = self._held
        return held if held and held.kind == NominationKind.PREEMPTOR and not self._seeks else None

    def _start_at(self, count: int) -> Plan | Nomination | None:
        outcome = self._start(sized(self._resolved, count))
        return None if isinstance(outcome, _Misfit) else outcome

    def _start(self, resolved: ResolvedWorkload) -> Plan | Nomination | _Misfit:
        """At one size: its plan; or else whom to evict; or else what stopped it."""
        if short := user_shortfall(self._workload, resolved, self._others, self._rivals.earlier()):
            return short
        result, queue = self._fit(resolved), self._queue
        plan = None if isinstance(result, Failure) else result
        if not (queue and queue.preemption) or (plan and not queue.preemption.prefers_it_to_a_fit):
            return result
        if plan and (held := self._unchecked_preemption):
            return plan if [each.flavors for each in plan] == [each.flavors for each in held.assignments] else held
        if NominationKind.PREEMPTOR in self._seeks and self._may_preempt() and (search := self._nominating(resolved)):
            found = search.as_preemptor(plan)
            if found and self._rounds < (_ROUNDS_AS_OWNER if found.within_quota else _ROUNDS_AS_BORROWER):
                return found
        return result

    def _may_preempt(self) -> bool:
        classes = (each.priority_class for each in self._workload.pod_sets)
        return self._workload.preempts and not any(map(self._view.catalog.never_preempts, classes))

    def _fit(self, resolved: ResolvedWorkload) -> Plan | Failure:
        """In what the nominees leave it."""
        failures = []
        for ledger, placer in left_by(self._rivals, resolved, self._ledger, self._placer):
            if not isinstance(result := fit(resolved, ledger, placer, self._avoid), Failure):
                return result
            failures.append((ledger, result))
        for ledger, failure in failures if self._can_wait and self._behaviour.no_room == "Admit" else ():
            on_idle_nodes = failure.within_quota and assign_flavors(resolved, ledger, self._placer.idle())
            if isinstance(on_idle_nodes, tuple):
                return tuple(map(without_nodes, on_idle_nodes))
        return max((failure for _, failure in failures), key=lambda each: each.within_quota)

    def _nominating(self, resolved: ResolvedWorkload) -> Nominating | None:
        if not (self._others and self._queue):
            return None
        case = self._case if isinstance(self._case, Pending) else Pending(self._avoid)
        queued_at = case.queued_at or self._others.now
        return Nominating(
            self._workload,
            resolved,
            self._queue,
            self._ledger,
            self._others,
            self._rivals,
            queued_at,
            case.avoid,
            case.immovable,
            self._spared,
        )

    def _misfit(self, resolved: ResolvedWorkload, misfit: _Misfit, explain: bool) -> Decision:
        if isinstance(misfit, UserShortfall):
            return self._not_now(Reason.IMPOSSIBLE if misfit.needed > misfit.cap else Reason.OVER_QUOTA, (misfit,))
        if held := self._unchecked_preemption:
            return self._waiting(Reason.PREEMPTING, (), held)
        reason, obstacles = Reason.NO_ROOM if misfit.within_quota else Reason.OVER_QUOTA, tuple[Obstacle, ...]()
        if explain:
            reason, obstacles = self._explained(resolved, misfit, reason)
        decision = self._not_now(reason, obstacles)
        if decision.verdict == Verdict.DENY or reason == Reason.IMPOSSIBLE:
            return decision
        return replace(decision, nomination=self._as_waiter(resolved) if self._seeks else self._held)

    def _explained(
        self, resolved: ResolvedWorkload, failure: Failure, guess: Reason
    ) -> tuple[Reason, tuple[Obstacle, ...]]:
        spared: tuple[Obstacle, ...] = (NoVictims(tuple(self._spared.most_common())),) if self._spared else ()
        if self._rounds >= _ROUNDS_AS_BORROWER:
            unless = " in order to borrow" * (self._rounds < _ROUNDS_AS_OWNER)
            cause = f"has evicted others {self._rounds} times and been evicted soon after, so it evicts no more{unless}"
            spared = (Objection(cause, lasting=False),)
        if not (binding := self._rivals.binding(borrows=True)):
            reason, obstacles = classify(resolved, self._ledger, self._placer, failure)
        elif isinstance(alone := fit(resolved, self._ledger, self._placer, self._avoid), Failure):
            reason, obstacles = classify(resolved, self._ledger, self._placer, alone)
            obstacles += kept_for(binding, resolved, decisive=False) if reason != Reason.IMPOSSIBLE else ()
        else:
            reason, obstacles = guess, kept_for(binding, resolved, decisive=True)
        return reason, obstacles if reason == Reason.IMPOSSIBLE else obstacles + spared

    def _as_waiter(self, resolved: ResolvedWorkload) -> Nomination | None:
        kinds = [NominationKind.LONGEST_WAITER, *([NominationKind.WITHIN_QUOTA] if resolved.policy.lends else ())]
        search = self._nominating(resolved)
        found = (search.as_waiter(each) for each in kinds if search and each in self._seeks)
        return next(filter(None, found), None)

    def _not_now(self, reason: Reason, obstacles: tuple[Obstacle, ...]) -> Decision:
        behaviour = self._behaviour
        actions = {Reason.NO_ROOM: behaviour.no_room, Reason.OVER_QUOTA: behaviour.over_quota}
        waits = actions.get(reason, behaviour.impossible) == "Wait" or any(
            isinstance(each, BehindInLine) for each in obstacles
        )
        if isinstance(self._case, New) and reason != Reason.IMPOSSIBLE and not waits:
            # One that was created suspended expects to wait. So does a pod whose forerunner is still stopping.
            waits = self._case.waits or self._workload.suspended
            waits = waits or bool(self._others and self._others.is_replacing(self._workload))
        if isinstance(self._case, Pending) or (waits and self._can_wait):
            return self._waiting(reason, obstacles)
        return Decision(Verdict.DENY, reason, self._resolved.queue_name, obstacles=obstacles)

    def _waiting(
        self, reason: Reason, obstacles: tuple[Obstacle, ...], nomination: Nomination | None = None
    ) -> Decision:
        return Decision(
            Verdict.WAIT,
            reason,
            self._resolved.queue_name,
            obstacles=obstacles,
            priority=self._resolved.priority,
            position=self._ahead() + 1,
            nomination=nomination,
        )
