"""CREATE in an enforced namespace."""

import time

from webhook.admission.assumptions import DRY_RUN_ID, Assumptions, Call, response_for
from webhook.admission.review import ALLOWED, Response, denied
from webhook.admission.validate import validate_stamped
from webhook.engine.decide import History, resolve
from webhook.engine.validation import is_governed, refusal
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.stamp import stamp_of, stamp_text
from webhook.model.workload import Identity
from webhook.mutation.admit import Candidate, Mutation, admit_pod, admit_workload, root_of
from webhook.mutation.patches import difference
from webhook.mutation.stamping import unstamped
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Unavailable

_DELETION_LAG_SECONDS = 2.0


def mutate_create(assumptions: Assumptions, call: Call) -> Response:
    policy = assumptions.shared.state.policy
    bare = unstamped(call.adapter, call.obj, policy)
    candidate = Candidate(call.adapter, bare, assumptions.read(call, bare))
    if not is_governed(candidate.workload, policy, assumptions.shared.state.nodes.plugins):
        return Response(patch=difference(call.obj, bare))
    if candidate.workload.name and _name_is_taken(assumptions, candidate.workload.identity):
        # Said here, because a full queue would otherwise hide it from controllers that rely on it.
        return denied(409, f'{call.adapter.resource} "{candidate.workload.name}" already exists')
    arriving = stamp_of(call.obj)
    with assumptions.as_leader() as state:
        decision_id = call.decision_id
        tentative = state.assumed.get(arriving.id if arriving else decision_id)
        if (
            tentative
            and tentative.result
            and not (tentative.uid or call.dry_run)
            and tentative.identity.namespace == call.namespace
        ):
            # We are invoked again, after another webhook or a replica's second try at forwarding.
            if tentative.result.stamp_text == stamp_text(call.obj) and tentative.result.patched == assumptions.read(
                call, call.obj
            ):
                return ALLOWED
            decision_id = tentative.id
            state.forget(tentative.id)
        mutation = admit_create(candidate, state, decision_id, call.user, 0 if call.dry_run else time.time_ns() // 1000)
        return assumptions.respond_to_mutation(
            call, mutation, state, log_dry_run=not arriving or arriving.id != DRY_RUN_ID
        )


def admit_create(candidate: Candidate, state: ClusterState, decision_id: str, user: str, now: int) -> Mutation:
    trusted = user in state.policy.settings.trusted_controllers
    root = root_of(candidate.workload, state, trusted=trusted)
    if root and not candidate.adapter.is_pod:
        # Such as an MPIJob's launcher: its pods will find the same root.
        return Mutation(candidate, Decision(Verdict.SKIP, Reason.NOT_GOVERNED), candidate.obj)
    if root:
        mutation = admit_pod(candidate, root, state, decision_id, trusted=trusted)
        if candidate.workload.placeable or mutation.decision.verdict != Verdict.WAIT:
            return mutation
    owner = candidate.workload.owner
    return admit_workload(
        candidate, state, decision_id, now, History(avoid=state.avoided.nodes(owner.uid) if owner else ())
    )


def validate_create(assumptions: Assumptions, call: Call) -> Response:
    workload = assumptions.read(call, call.obj)
    if stamp := stamp_of(call.obj):
        return validate_stamped(assumptions, call, workload, stamp)
    if not is_governed(workload, assumptions.shared.state.policy, assumptions.shared.state.nodes.plugins):
        return ALLOWED
    with assumptions.as_leader() as state:
        trusted = call.user in state.policy.settings.trusted_controllers
        if not call.adapter.is_pod and root_of(workload, state, trusted=trusted):
            return ALLOWED
        decision = resolve(workload, state.policy, state)
    if not isinstance(decision, Decision):
        decision = refusal(
            Reason.FORBIDDEN,
            "reached validation without gpuwarden's stamp: a later webhook added its GPUs or removed the stamp. "
            f"Set the label {keys.QUEUE}, so that gpuwarden sees it again after that webhook",
        )
    assumptions.log(call, workload, decision)
    return response_for(workload, decision)


def _name_is_taken(assumptions: Assumptions, identity: Identity) -> bool:
    with assumptions.as_leader() as state:
        known = state.record(identity)
    if known is None:
        return False
    if assumptions.leadership.fetch(identity) is not None:
        return True
    # It was deleted a moment ago, and must not be charged together with its successor.
    deadline = time.monotonic() + _DELETION_LAG_SECONDS
    with assumptions.shared.locked():
        while (cached := state.record(identity)) and cached.uid == known.uid:
            if time.monotonic() > deadline:
                raise Unavailable("the cache has not yet seen that the earlier object of this name was deleted")
            assumptions.shared.wait_for_change(0.05)
    return False
