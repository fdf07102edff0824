"""Events that say why something waits: one at first, one when the reason changes, and a rare reminder."""

import heapq
from dataclasses import dataclass, replace

from webhook.admission.assumptions import Assumptions
from webhook.controller.restarts import restart_obstacle
from webhook.controller.stored import stored_candidate
from webhook.controller.writer import Writer
from webhook.engine.decide import History, decide
from webhook.explain.decisions import describe
from webhook.kube.events import Events
from webhook.model.decision import Reason, Verdict
from webhook.model.obstacles import BehindInLine
from webhook.model.workload import Identity
from webhook.state.cluster import ClusterState
from webhook.state.records import JobRecord, PodRecord
from webhook.workloads.kinds import BY_RESOURCE

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 60.0
# The API server keeps an Event for an hour.
_REMIND_SECONDS = 45 * 60.0
_MAX_PER_TICK = 10
# Reasons that pass by themselves. The rest need somebody to act, and are warnings.
_ORDINARY = (Reason.OVER_QUOTA, Reason.NO_ROOM, "Restarting")


@dataclass(slots=True)
class _Told:
    id: str
    reason: str = ""
    told_at: float = 0.0
    look_at: float = 0.0
    pause: float = _FIRST_PAUSE_SECONDS


class PendingEvents:
    def __init__(self, assumptions: Assumptions, writer: Writer, events: Events) -> None:
        self._assumptions, self._writer, self._events = assumptions, writer, events
        self._told: dict[Identity, _Told] = {}
        with assumptions.shared.locked() as state:
            self._changed = state.pending.follow()

    def tick(self) -> None:
        self._catch_up()
        now = self._assumptions.clock()
        due = ((told.look_at, identity) for identity, told in self._told.items() if told.look_at <= now)
        for _, identity in heapq.nsmallest(_MAX_PER_TICK, due):
            self._look_at(identity, self._told[identity], now)

    def _catch_up(self) -> None:
        with self._assumptions.shared.locked() as state:
            while self._changed:
                identity = self._changed.pop()
                record, told = state.record(identity), self._told.get(identity)
                if not (record and identity in state.pending):
                    self._told.pop(identity, None)
                elif not told or told.id != record.id:
                    self._told[identity] = _Told(record.id)

    def _look_at(self, identity: Identity, told: _Told, now: float) -> None:
        with self._assumptions.as_leader() as state:
            # Ever more rarely, so that a reason which flaps cannot flood.
            told.look_at, told.pause = now + told.pause, min(4 * told.pause, _LONGEST_PAUSE_SECONDS)
            record = state.record(identity)
            found = self._explain(record, state) if record else None
        if record and found and (found[0] != told.reason or now - told.told_at > _REMIND_SECONDS):
            (told.reason, message), told.told_at = found, now
            warning = told.reason not in _ORDINARY
            self._events.emit(identity, record.uid, "Waiting", f"[{told.reason}] {message}", warning=warning)

    def _explain(self, record: PodRecord | JobRecord, state: ClusterState) -> tuple[str, str] | None:
        """A reason and a message; None when it is about to start."""
        identity, stamp = record.identity, record.waiting
        if record.source is None or stamp is None:
            return None
        workload = stored_candidate(BY_RESOURCE[identity.resource], record.source, state).workload
        if error := self._writer.lasting_error(identity):
            return Reason.UNAVAILABLE, f"{workload.title} has its turn, but could not be started: {error}"
        if state.accounts.assumed_for(identity):
            return None
        if obstacle := restart_obstacle(record, stamp, state):
            return "Restarting", f"{workload.title} {obstacle}."
        decision = decide(workload, state.policy, state, History(in_line=True))
        queue, ahead = (
            state.policy.queues.get(decision.queue),
            state.pending.ahead(decision.queue, stamp.priority, identity),
        )
        if decision.verdict == Verdict.ADMIT and queue and queue.strict_fifo and ahead:
            behind = (BehindInLine(queue.name, ahead),)
            decision = replace(
                decision, verdict=Verdict.WAIT, reason=Reason.OVER_QUOTA, obstacles=behind, position=ahead + 1
            )
        if decision.verdict in (Verdict.WAIT, Verdict.DENY):
            return decision.reason, describe(workload, decision)
        return None
