"""Estimates of when waiters will start: the present, played on with the run times that each queue has had."""

import bisect
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from webhook.model.instant import MICROSECONDS
from webhook.model.raw import Raw
from webhook.model.stamp import State
from webhook.model.watched import Key
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.scheduler.actions import Evict
from webhook.simulation.simulator import Simulator
from webhook.state.cluster import ClusterState
from webhook.state.watched import NODES

LEAST_HISTORY = 5
# A cycle does a bounded amount of work, so this bounds a forecast's.
_MOST_CYCLES = 600
# Work that ends within one of these is taken to end together.
_STEP_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Present:
    """The state's records, which never change. So a forecast needs the lock only to take this."""

    policy: Policy
    now: int
    records: Sequence[tuple[str, Key, object]]
    # By queue: how long its finished jobs ran, the shortest first.
    run_times: Mapping[str, Sequence[int]]


def present_of(state: ClusterState) -> Present | None:
    """None unless something waits and there is a history to go by."""
    run_times: dict[str, list[int]] = {}
    for job in state.jobs.values() if state.pending else ():
        if job.ran_seconds:
            run_times.setdefault(state.queue_of(job), []).append(job.ran_seconds)
    known = {queue: sorted(times) for queue, times in run_times.items() if len(times) >= LEAST_HISTORY}
    if not known:
        return None
    records = [*state.catalog.records(), *((NODES, ("", each.name), each) for each in state.nodes.all())]
    workloads = (each for kind in (state.jobs, state.pods) for each in kind.values() if not each.finished)
    records += ((each.identity.resource, each.identity[1:], each) for each in workloads)
    return Present(state.policy, state.wall(), records, known)


def estimate_starts(present: Present, only: Identity | None = None) -> dict[Identity, int]:
    """In Unix microseconds, for those that start after some work has ended. It stops early once `only` has."""
    state = ClusterState(present.policy, PLUGINS, lambda: present.now)
    for record in present.records:
        state.put(*record)
    return _Forecast(state, present).run(only)


class _Forecast(Simulator):
    def __init__(self, state: ClusterState, present: Present) -> None:
        super().__init__(state, present.now, _MOST_CYCLES)
        self._present, self._starts = present, dict[Identity, int]()
        self._waiters = {each.identity for each in state.pending}

    def run(self, only: Identity | None) -> dict[Identity, int]:
        now = self._present.now
        for each in list(self.state.running().by_uid.values()):
            age = (now - each.admitted_at) // MICROSECONDS if each.admitted_at else 0
            usual = math.inf if each.endless else self._usually_left(each.queue, age)
            ends_at = each.gone_by or each.ends_at
            self._expect_end(each.identity, min(usual, (ends_at - now) / MICROSECONDS if ends_at else math.inf))
        self.settle()
        while self.state.pending and only not in self._starts and not (self.is_idle or self.is_spent):
            self.advance_to(int(self.next_moment()))
        return {identity: at for identity, at in self._starts.items() if at > now}

    def store(self, mutation: Mutation) -> None:
        identity, stamp = mutation.candidate.workload.identity, mutation.stamp
        self.state.put(identity.resource, identity[1:], self.state.watched[identity.resource].read(Raw(mutation.obj)))
        if stamp and stamp.state == State.ADMITTED and identity in self._waiters:
            self._starts.setdefault(identity, self._present.now + self.now * MICROSECONDS)
            record = self.state.record(identity)
            usual = math.inf if record and record.evictability.service else self._usually_left(stamp.queue, 0)
            self._expect_end(identity, min(usual, (stamp.limit_seconds - stamp.ran_seconds) or math.inf))

    def evict(self, action: Evict) -> None:
        """A victim does not come back, since too little is kept of a running job to put it in line."""
        self.finish(action.identity)

    def finish(self, identity: Identity) -> None:
        state, record = self.state, self.state.record(identity)
        pods = list(state.lookups.pods_of.get(record.uid, ())) if record else []
        # An evicted job stays in line when its old pods go.
        for each in pods if state.pending.get(identity) else (*pods, identity):
            state.put(each.resource, each[1:], None)

    def _usually_left(self, queue: str, age: int) -> float:
        """By the jobs that ran longer than it has. One that has outlasted them all is taken to be halfway."""
        if not (times := self._present.run_times.get(queue)):
            return math.inf
        longer = times[bisect.bisect_right(times, age) :]
        return statistics.median(longer) - age if longer else age

    def _expect_end(self, identity: Identity, seconds: float) -> None:
        if seconds < math.inf:
            self.end_in(identity, _STEP_SECONDS * max(1, math.ceil(seconds / _STEP_SECONDS)))
