"""Tracks workloads that were allowed but are not yet in the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from webhook.admission.call import Call, response_for
from webhook.admission.checked import as_checked, generated_name
from webhook.admission.review import Response
from webhook.audit.context import decision_context
from webhook.engine.devices.demands import requests_under
from webhook.model.decision import Verdict
from webhook.model.quantities import excess
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_text
from webhook.model.workload import Workload
from webhook.mutation.admit import Mutation
from webhook.mutation.patches import difference
from webhook.state.assumed import (
    COMMITTED_SECONDS,
    TENTATIVE_SECONDS,
    Assumed,
    AssumedPod,
    AssumedWorkload,
    MutateResult,
)
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Leadership, Unavailable
from webhook.state.shared import SharedState
from webhook.workloads.evictability import read_evictability
from webhook.workloads.pod_rules import neighbors_of


@dataclass(frozen=True, slots=True)
class Assumptions:
    shared: SharedState
    leadership: Leadership
    clock: Clock

    @contextmanager
    def as_leader(self) -> Iterator[ClusterState]:
        """Takes the lock. Raises NotLeader or Unavailable unless this replica may decide now."""
        with self.shared.locked() as state:
            self.leadership.term()
            yield state

    def assume(self, mutation: Mutation, state: ClusterState, patch: list[Json]) -> None:
        """Counts a mutation's quota and nodes as taken, tentatively, until /validate commits it."""
        assert mutation.stamp
        candidate = mutation.candidate
        # As /validate will see it, unless another webhook changes it.
        final = state.read(candidate.adapter, mutation.obj, candidate.workload.namespace)
        context = decision_context(final, mutation.decision, state, self.clock.now().wall)
        result = MutateResult(final, candidate.workload, mutation.decision, stamp_text(mutation.obj), patch, context)
        assumed = self.tentative(candidate.workload, mutation.stamp, state, is_new=not candidate.stored)
        if isinstance(assumed, AssumedWorkload):
            assumed = replace(assumed, evictability=read_evictability(candidate.adapter, Raw(mutation.obj)))
        state.assume(replace(assumed, uid=assumed.uid if candidate.stored else "", result=result))

    def tentative(self, workload: Workload, stamp: Stamp, state: ClusterState, *, is_new: bool = False) -> Assumed:
        """What assuming this workload with this stamp would add to the state."""
        deadline = self.clock.monotonic() + TENTATIVE_SECONDS
        neighbors = neighbors_of(workload, stamp.id)
        common = (workload.identity, workload.uid, stamp, deadline)
        if not stamp.root:
            owner = workload.owner.uid if workload.owner and is_new and stamp.state != State.SUSPENDED else ""
            return AssumedWorkload(*common, neighbors=neighbors, owner=owner)
        requests = requests_under(workload.pod_sets[0], stamp.assignments[0].claims)
        # The root's own commit covered the slot, unless a pod stranded on a lost node still fills it.
        slots = state.accounts.slots(stamp.root, stamp.assignments[0].name)
        is_covered = not (excess(requests, stamp.assignments[0].requests) or (slots and slots.spare <= 0))
        return AssumedPod(*common, neighbors=neighbors, requests=requests, is_covered=is_covered)

    def respond(self, call: Call, mutation: Mutation, state: ClusterState, *, log_dry_run: bool = True) -> Response:
        """Answers /mutate, and assumes the workload unless it is refused or the call is a dry run."""
        workload, decision = mutation.candidate.workload, mutation.decision
        if decision.verdict == Verdict.DENY:
            return call.refuse(workload, decision)
        patch = difference(call.obj, mutation.obj)
        if mutation.stamp is None or not mutation.stamp.id:
            return Response(patch=patch)
        if not call.dry_run:
            self.assume(mutation, state, patch)
        elif log_dry_run:
            call.log(workload, decision, patch=patch)
        return replace(response_for(workload, decision), patch=patch)

    def respond_to_child(self, call: Call, mutation: Mutation, state: ClusterState) -> Response:
        """Answers /mutate for a new pod that has been given a slot. If it needs no more, that is committed now."""
        assert mutation.stamp
        workload = mutation.candidate.workload
        assumed = self.tentative(workload, mutation.stamp, state)
        identity = workload.identity._replace(name=workload.name or generated_name(workload.generate_name, assumed.id))
        is_taken = identity in state.pods or not (workload.name or workload.generate_name)
        if is_taken or assumed.needs_lease or (checked := as_checked(mutation.obj, identity.name)) is mutation.obj:
            return self.respond(call, mutation, state)
        # It has no UID yet, so the watch ends it by its id.
        self.commit(replace(assumed, identity=identity, uid=""), state)
        return replace(response_for(workload, mutation.decision), patch=difference(call.obj, checked))

    def commit(self, assumed: Assumed, state: ClusterState) -> Callable[[], None]:
        """Commits it in memory. Returns the step that writes it to the Lease, to be run once the lock is let go."""
        term = self.leadership.term()
        earlier = state.assumed.get(assumed.id)
        state.assume(replace(assumed, committed=True, deadline=self.clock.monotonic() + COMMITTED_SECONDS))

        def record() -> None:
            try:
                if assumed.needs_lease:
                    self.leadership.record_assumed(term)
            except Unavailable:
                # An earlier call may have been allowed under it.
                if not (earlier and earlier.committed):
                    with self.shared.locked() as locked:
                        locked.forget(assumed.id)
                raise

        return record
