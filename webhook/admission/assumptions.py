"""What creates, updates and the controller share: holds, commits, and the record of each decision."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from webhook.admission.review import Request, Response
from webhook.audit.records import RequestInfo, decision_context, logged_decision
from webhook.engine.quota import charge_of
from webhook.explain.decisions import describe, describe_nodes
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.quantities import excess
from webhook.model.raw import Json
from webhook.model.stamp import Stamp, stamp_text
from webhook.model.workload import Workload
from webhook.mutation.admit import Mutation, read_workload
from webhook.mutation.patches import difference
from webhook.state.assumed import COMMITTED_SECONDS, TENTATIVE_SECONDS, AssumedWorkload, MutateResult
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Leadership, Unavailable
from webhook.state.shared import SharedState
from webhook.workloads.adapter import Adapter

DRY_RUN_ID = "dry-run"


@dataclass(frozen=True, slots=True)
class Call:
    """One webhook call about an object of a kind that we admit."""

    request: Request
    adapter: Adapter
    obj: Json
    namespace: str
    started: float

    @property
    def user(self) -> str:
        return self.request.user_info.username

    @property
    def dry_run(self) -> bool:
        return bool(self.request.dry_run)

    @property
    def decision_id(self) -> str:
        """The same when a replica forwards the call a second time, so that no second hold is taken."""
        return DRY_RUN_ID if self.dry_run else hashlib.sha256(self.request.uid.encode()).hexdigest()[:20]


@dataclass(frozen=True, slots=True)
class Assumptions:
    shared: SharedState
    leadership: Leadership
    audit: Callable[[Json], None]
    clock: Callable[[], float] = time.monotonic

    @contextmanager
    def as_leader(self) -> Iterator[ClusterState]:
        with self.shared.locked() as state:
            self.leadership.term()
            yield state

    def read(self, call: Call, obj: Json) -> Workload:
        return read_workload(call.adapter, obj, call.namespace, self.shared.state)

    def assume(self, mutation: Mutation, state: ClusterState, patch: list[Json]) -> None:
        assert mutation.stamp
        candidate = mutation.candidate
        # As /validate will see it, unless another webhook changes it.
        final = read_workload(candidate.adapter, mutation.obj, candidate.workload.namespace, state)
        context = decision_context(final, mutation.decision, state)
        result = MutateResult(final, candidate.workload, mutation.decision, stamp_text(mutation.obj), patch, context)
        assumed = self.tentative(candidate.workload, mutation.stamp, state)
        state.assume(replace(assumed, uid=assumed.uid if candidate.stored else "", result=result))

    def tentative(self, workload: Workload, stamp: Stamp, state: ClusterState) -> AssumedWorkload:
        deadline = self.clock() + TENTATIVE_SECONDS
        if stamp.root:
            requests = workload.pod_sets[0].requests
            # The root's own claim covered the slot, unless a pod stranded on a lost node still fills it.
            slots = state.accounts.slots(stamp.root, stamp.assignments[0].name)
            larger = bool(excess(requests, stamp.assignments[0].requests)) or bool(slots and slots.spare <= 0)
            return AssumedWorkload(
                workload.identity, workload.uid, stamp, deadline, durable=larger, child_requests=requests
            )
        costs = bool(charge_of(state.policy, stamp.queue, stamp.assignments))
        return AssumedWorkload(workload.identity, workload.uid, stamp, deadline, durable=costs)

    def respond_to_mutation(
        self, call: Call, mutation: Mutation, state: ClusterState, *, log_dry_run: bool = True
    ) -> Response:
        workload, decision = mutation.candidate.workload, mutation.decision
        if decision.verdict == Verdict.DENY:
            return self.refuse(call, workload, decision)
        patch = difference(call.obj, mutation.obj)
        if mutation.stamp is None or not mutation.stamp.id:
            return Response(patch=patch)
        if not call.dry_run:
            self.assume(mutation, state, patch)
        elif log_dry_run:
            self.log(call, workload, decision, patch=patch)
        return replace(response_for(workload, decision), patch=patch)

    def commit(self, assumed: AssumedWorkload, state: ClusterState) -> Callable[[], None]:
        """Returns the step that makes it durable, to be run once the lock is let go."""
        term = self.leadership.term()
        earlier = state.assumed.get(assumed.id)
        state.assume(replace(assumed, committed=True, deadline=self.clock() + COMMITTED_SECONDS))

        def record() -> None:
            try:
                if assumed.durable:
                    self.leadership.record_assumed(term)
            except Unavailable:
                # An earlier call may have been allowed under it.
                if not (earlier and earlier.committed):
                    with self.shared.locked():
                        state.forget(assumed.id)
                raise

        return record

    def refuse(self, call: Call, workload: Workload, decision: Decision) -> Response:
        self.log(call, workload, decision)
        return response_for(workload, decision)

    def log(
        self,
        call: Call,
        workload: Workload,
        decision: Decision,
        *,
        decision_id: str = "",
        patch: list[Json] | None = None,
        context: Json | None = None,
        enforced: bool = True,
    ) -> None:
        if context is None:
            with self.shared.locked() as state:
                context = decision_context(workload, decision, state)
        latency = self.clock() - call.started
        request_info = RequestInfo(
            call.user, call.request.operation, call.dry_run, enforced, decision_id, latency, patch or [], context
        )
        self.audit(logged_decision(workload, decision, self.shared.state.policy, request_info))


def response_for(workload: Workload, decision: Decision) -> Response:
    annotations = {"verdict": decision.verdict.value, "reason": decision.reason.value}
    if decision.queue:
        annotations["queue"] = decision.queue
    if plan := "; ".join(describe_nodes(each) for each in decision.assignments if each.nodes):
        annotations["plan"] = plan
    if decision.verdict == Verdict.DENY:
        code = 503 if decision.reason == Reason.UNAVAILABLE else 403
        message = f"[{decision.reason}] {describe(workload, decision)}"
        return Response(False, code, message, warnings=decision.warnings, annotations=annotations)
    waiting = (f"[{decision.reason}] {describe(workload, decision)}",) if decision.verdict == Verdict.WAIT else ()
    return Response(warnings=(*waiting, *decision.warnings), annotations=annotations)
