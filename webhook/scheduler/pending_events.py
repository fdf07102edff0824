"""Events that say why something waits: one at first, one when the reason changes, and a rare reminder."""

import heapq
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from webhook.explain.decisions import describe
from webhook.explain.starts import describe_start
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.instant import Instant
from webhook.model.obstacles import Restarting
from webhook.model.workload import Identity
from webhook.scheduler.actions import Cycle, Notify
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.latest_start import latest_start, waits_for_work_to_end
from webhook.scheduler.pacing import Pacing
from webhook.scheduler.pending import decide_pending, with_victims
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60.0
# The API server keeps an Event for an hour.
_REMIND_SECONDS = 45 * 60.0
_MAX_PER_TICK = 10
_RESTARTING = "Restarting"
# Reasons that pass by themselves. The rest need somebody to act, and are warnings.
_ORDINARY = (Reason.OVER_QUOTA, Reason.NO_ROOM, Reason.PREEMPTING, _RESTARTING)


@dataclass(slots=True)
class _Told:
    decision_id: str
    reason: str = ""
    told_at: float = 0.0
    estimated: bool = False
    look_at: float = 0.0
    pause: float = _FIRST_PAUSE_SECONDS


class PendingEvents:
    """Each tick picks a few waiters, and each cycle explains one of them, since that is a whole decision."""

    def __init__(self, writes: Writes, pacing: Pacing) -> None:
        # When waiters may start, in Unix microseconds. A forecast replaces it now and then.
        self.estimates: Mapping[Identity, int] = {}
        self._writes, self._pacing = writes, pacing
        self._told: dict[Identity, _Told] = {}
        self._picked: list[Identity] = []

    def pick(self, state: ClusterState, now: Instant) -> float:
        """Picks those that are due, and returns when the next one is."""
        known, self._told = self._told, {}
        for pending in state.pending:
            if pending.record:
                told = known.get(pending.identity)
                self._told[pending.identity] = (
                    told if told and told.decision_id == pending.stamp.id else _Told(pending.stamp.id)
                )
        first = heapq.nsmallest(_MAX_PER_TICK, ((told.look_at, identity) for identity, told in self._told.items()))
        self._picked = [identity for look_at, identity in reversed(first) if look_at <= now.monotonic]
        return first[0][0] if first else math.inf

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        if self._picked and (pending := state.pending.get(self._picked.pop())):
            with cycle.going_on_after_a_fault(pending.identity):
                self._look_at(pending, self._told[pending.identity], state, now, cycle)
        if self._picked:
            cycle.run_again(now.monotonic)

    def _look_at(self, pending: PendingWorkload, told: _Told, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        # Ever more rarely, so that a reason which flaps cannot flood.
        told.look_at, told.pause = now.monotonic + told.pause, min(4 * told.pause, _LONGEST_PAUSE_SECONDS)
        found = self._explain(pending, state, now)
        estimated = told.estimated or bool(self._estimate(pending, now))
        is_due = estimated != told.estimated or now.monotonic - told.told_at > _REMIND_SECONDS
        if pending.record and found and (found[0] != told.reason or is_due):
            told.reason, told.told_at, told.estimated = found[0], now.monotonic, estimated
            text, warning = f"[{told.reason}] {found[1]()}", told.reason not in _ORDINARY
            cycle.actions.append(Notify(pending.identity, pending.record.uid, "Waiting", text, warning))

    def _explain(
        self, pending: PendingWorkload, state: ClusterState, now: Instant
    ) -> tuple[str, Callable[[], str]] | None:
        """A reason and what makes the message; None when it is about to start."""
        if error := self._writes.lasting_error(pending.identity):
            return (
                Reason.UNAVAILABLE,
                lambda: f"{pending.workload.title} has its turn, but could not be started: {error}",
            )
        if state.accounts.assumed_for(pending.identity):
            return None
        decision = decide_pending(pending, state, now)
        if decision.verdict not in (Verdict.WAIT, Verdict.DENY):
            return None
        if any(isinstance(each, Restarting) for each in decision.obstacles):
            return _RESTARTING, lambda: describe(pending.workload, replace(decision, position=0))
        return decision.reason, lambda: self._message(decision, pending, state, now)

    def _message(self, decision: Decision, pending: PendingWorkload, state: ClusterState, now: Instant) -> str:
        first, *rest = describe(pending.workload, self._with_victims(decision, pending, state, now)).split("\n")
        if waits_for_work_to_end(decision):
            start = describe_start(latest_start(pending, decision, state), self._estimate(pending, now), now.wall)
            # Before the details, since an Event's message is cut short.
            first = " ".join((first, *start))
        return "\n".join((first, *rest))

    def _estimate(self, pending: PendingWorkload, now: Instant) -> int:
        return at if (at := self.estimates.get(pending.identity, 0)) > now.wall else 0

    def _with_victims(
        self, decision: Decision, pending: PendingWorkload, state: ClusterState, now: Instant
    ) -> Decision:
        """Only with time to spare, since the searches that start work go first."""
        if not (state.policy.settings.preemption.enabled and self._pacing.has_time_to_spare(now)):
            return decision
        self._pacing.spend(state, now)
        searched = with_victims(decision, pending, state, now)
        return searched if searched.reason == decision.reason else decision
