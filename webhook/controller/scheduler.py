"""Starting waiters, in order, when something has made room."""

import heapq
from dataclasses import dataclass, field
from functools import partial

from webhook.admission.assumptions import Assumptions
from webhook.controller.prefilter import PreFilter
from webhook.controller.restarts import fit_avoiding, restart_obstacle
from webhook.controller.stored import let_go, stored_candidate
from webhook.controller.waiters import Group, PendingWorkload, Waiters
from webhook.controller.writer import Writer, new_id
from webhook.engine.decide import resolve
from webhook.engine.flavor_assigner import Failure, ResolvedWorkload, least_borrowing
from webhook.engine.quota import Ledger
from webhook.explain.decisions import describe
from webhook.kube.events import Events
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.mutation.admit import mutation_for
from webhook.policy.compiled import Queue
from webhook.state.cluster import ClusterState
from webhook.state.pending import QueueKey
from webhook.workloads.kinds import BY_RESOURCE

# Without any event. Only a safety net: every change that could let a waiter start is an opening.
_LOOK_AGAIN_SECONDS = 15.0


@dataclass(slots=True)
class _Line:
    """One queue in one pass: a heap of the next waiter of each group, with its index there."""

    queue: Queue | None
    fronts: list[tuple[QueueKey, int, Group]] = field(default_factory=list)

    @property
    def strict(self) -> bool:
        return bool(self.queue and self.queue.strict_fifo)

    def offer(self, group: Group, index: int) -> None:
        if index < len(group.waiters):
            heapq.heappush(self.fronts, (group.waiters[index].place, index, group))


@dataclass(order=True, slots=True)
class _Head:
    """A queue's first waiter that has the quota. Heads go in the order of these fields."""

    borrows: bool
    dominant_share: float
    place: QueueKey
    line: _Line = field(compare=False)
    group: Group = field(compare=False)
    index: int = field(compare=False)


class Scheduler:
    def __init__(self, assumptions: Assumptions, writer: Writer, events: Events) -> None:
        self._assumptions, self._writer, self._events = assumptions, writer, events
        self._waiters = Waiters(assumptions.shared)
        # The openings that the last whole pass had seen, and when to look again even without another.
        self._seen, self._due = -1, 0.0

    def run_pass(self) -> None:
        shared = self._assumptions.shared
        requeue_generation = shared.state.requeue_generation
        # On a standby too, so that it can release as soon as it takes over.
        self._waiters.catch_up()
        if requeue_generation == self._seen and self._assumptions.clock() < self._due:
            return
        self._seen, self._due = -1, self._assumptions.clock() + _LOOK_AGAIN_SECONDS
        # It takes the lock for one waiter at a time, so that creates are not held up. But what is freed
        # meanwhile must not go to a later waiter than one that was just passed over.
        if not self._sweep(requeue_generation):
            with shared.locked() as state:
                requeue_generation = state.requeue_generation
                self._waiters.catch_up()
                self._sweep(requeue_generation)
        self._seen = requeue_generation

    def _sweep(self, requeue_generation: int) -> bool:
        """False when it stopped because the state had changed under it."""
        with self._assumptions.as_leader() as state:
            lines, prefilter, heads = self._lines(state), PreFilter(state), list[_Head]()
        for line in lines:
            self._push_head(heads, line, prefilter)
        while heads and not self._writer.full:
            head = heapq.heappop(heads)
            with self._assumptions.as_leader():
                if state.requeue_generation != requeue_generation:
                    return False
                started = self._start(head.group.waiters[head.index], state)
            if started:
                prefilter.note_start()
                head.line.offer(head.group, head.index + 1)
            else:
                prefilter.note_misfit(head.group)
            if started or not head.line.strict:
                self._push_head(heads, head.line, prefilter)
        return True

    def _lines(self, state: ClusterState) -> list[_Line]:
        """By the queue that each belongs to now, which a new policy may have changed."""
        policy, lines = state.policy, dict[str, _Line]()
        for group in self._waiters.groups():
            namespace = group.workload.namespace
            if not policy.enforces(namespace):
                self._let_go(group, state)
                continue
            local = policy.queue_for(namespace, group.workload.queue_name, state.catalog.namespace_labels(namespace))
            name = local.queue if local else ""
            if name not in lines:
                lines[name] = _Line(policy.queues.get(name))
            lines[name].offer(group, 0)
        return list(lines.values())

    def _push_head(self, heads: list[_Head], line: _Line, prefilter: PreFilter) -> None:
        while line.fronts:
            place, index, group = heapq.heappop(line.fronts)
            waiter = group.waiters[index]
            with self._assumptions.shared.locked() as state:
                if self._writer.under_way(place.identity, state):
                    line.offer(group, index + 1)
                    continue
                if self._writer.busy(place.identity, state) or restart_obstacle(waiter.record, waiter.stamp, state):
                    # A backoff ends without an event.
                    self._due = 0.0
                    if line.strict:
                        return
                    line.offer(group, index + 1)
                    continue
                ledger = _ledger_for(waiter, state)
                if line.queue and not line.strict and not ledger.credit and prefilter.rules_out(group, line.queue):
                    continue
                resolved = resolve(group.workload, state.policy, state)
                if isinstance(resolved, Decision) and resolved.verdict != Verdict.SKIP:
                    # Such as a stopped LocalQueue: no room would help it, so it holds nobody up.
                    continue
                height = least_borrowing(resolved, ledger) if isinstance(resolved, ResolvedWorkload) else 0
                if height is not None:
                    share = ledger.dominant_share(line.queue) if line.queue else 0.0
                    heapq.heappush(heads, _Head(height > 0, share, place, line, group, index))
                    return
            prefilter.note_misfit(group)
            if line.strict:
                return

    def _start(self, waiter: PendingWorkload, state: ClusterState) -> bool:
        record, identity = waiter.record, waiter.record.identity
        assert record.source is not None
        candidate = stored_candidate(BY_RESOURCE[identity.resource], record.source, state)
        resolved = resolve(candidate.workload, state.policy, state)
        if isinstance(resolved, ResolvedWorkload):
            avoid = waiter.stamp.avoid or (state.avoided.nodes(record.owner.uid) if record.owner else ())
            with state.accounts.lifted(identity):
                result = fit_avoiding(resolved, _ledger_for(waiter, state), state, avoid)
            if isinstance(result, Failure):
                return False
            decision = Decision(Verdict.ADMIT, Reason.ADMITTED, resolved.queue_name, result)
        elif resolved.verdict == Verdict.SKIP:
            # Its queue is gone, and the policy lets work without one pass.
            unplanned = tuple(Assignment(each.name, each.count, each.requests) for each in candidate.workload.pod_sets)
            decision = Decision(Verdict.ADMIT, Reason.ADMITTED, "", unplanned)
        else:
            return False
        announce = partial(self._events.emit, identity, record.uid, "Admitted", describe(candidate.workload, decision))
        self._writer.apply(mutation_for(candidate, decision, state, new_id()), candidate.obj, state, announce)
        return True

    def _let_go(self, group: Group, state: ClusterState) -> None:
        self._due = 0.0
        for record in (each.record for each in group.waiters):
            if record.source and not self._writer.full and not self._writer.busy(record.identity, state):
                candidate = stored_candidate(BY_RESOURCE[record.identity.resource], record.source, state)
                self._writer.apply(let_go(candidate), record.source, state)


def _ledger_for(waiter: PendingWorkload, state: ClusterState) -> Ledger:
    """An earlier try to start it is replaced by this one. Its stranded pods are not: they keep their charge."""
    has_pods = waiter.record.uid in state.accounts.child_usage
    return Ledger(state.usage, {} if has_pods and waiter.stamp.replans else state.credit(waiter.record.identity))
