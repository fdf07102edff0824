"""CREATE in an enforced namespace: /mutate and then /validate of a new Pod, Job or other job object."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import DRY_RUN_ID, Call, response_for
from webhook.admission.checked import unchecked
from webhook.admission.owned import find_source, in_its_turn, inheriting, paying_owner, with_submitter
from webhook.admission.review import ALLOWED, Response, denied
from webhook.admission.submitters import is_system_controller
from webhook.admission.validate import validate_stamped
from webhook.engine.resolving import resolve
from webhook.engine.validation import refusal
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.stamp import State, stamp_of, stamp_text
from webhook.model.workload import Identity, Workload
from webhook.mutation.admit import Candidate, admit_create, root_of
from webhook.mutation.members import admit_member, member_in
from webhook.mutation.patches import difference
from webhook.mutation.stamping import unstamped
from webhook.state.assumed import Assumed
from webhook.state.claims import CLAIMS, TEMPLATES
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Unavailable
from webhook.workloads.controllers import Controller
from webhook.workloads.gang import ONLY_OURS
from webhook.workloads.gang_sources import PodGroup
from webhook.workloads.kinds import GANG
from webhook.workloads.members import Source

_CACHE_LAG_SECONDS = 2.0
_MOST_LOOKUPS = 8


def mutate_create(assumptions: Assumptions, call: Call) -> Response:
    if call.adapter is GANG:
        return _own_gang(assumptions, call)
    policy = assumptions.shared.policy
    bare = unstamped(call.adapter, unchecked(call.obj), policy)
    candidate = Candidate(call.adapter, bare, call.read(bare))
    if not call.governs(candidate.workload):
        return Response(patch=difference(call.obj, bare))
    if _await_claims(assumptions, candidate.workload):
        candidate = replace(candidate, workload=call.read(bare))
    if candidate.workload.name and _name_is_taken(assumptions, candidate.workload.identity):
        # Said here, because a full queue would otherwise hide it from controllers that rely on it.
        return denied(409, f'{call.adapter.resource} "{candidate.workload.name}" already exists')
    arriving, decision_id, owner = stamp_of(call.obj), call.decision_id, candidate.workload.owner
    if owner:
        with assumptions.as_leader() as state:
            owner = paying_owner(call, candidate.workload, state)
    candidate = inheriting(assumptions, candidate) if owner else candidate
    if owner or not (candidate.workload.owner and is_system_controller(call.user)):
        candidate = replace(candidate, workload=with_submitter(assumptions, call, candidate.workload))
    if (owner or not candidate.workload.owner) and (response := _as_member(assumptions, call, candidate)):
        return response
    limited = None if call.dry_run or candidate.workload.suspended else owner
    with in_its_turn(assumptions, candidate.workload, limited, arriving.id if arriving else decision_id) as state:
        tentative = state.assumed.get(arriving.id if arriving else decision_id)
        is_ours = tentative and not (tentative.uid or call.dry_run) and tentative.identity.namespace == call.namespace
        if tentative and is_ours and ((result := tentative.result) or _is_same_child(call, candidate, tentative)):
            # We are invoked again, after another webhook or a replica's second try at forwarding.
            if result and result.stamp_text == stamp_text(call.obj) and result.patched == call.read(call.obj):
                return Response(patch=difference(call.obj, unchecked(call.obj)))
            decision_id = tentative.id
            state.forget(tentative.id)
        mutation = admit_create(candidate, state, decision_id, call.user, call.stamp_time)
        if not call.dry_run and mutation.stamp and mutation.stamp.root and mutation.stamp.state == State.ADMITTED:
            return assumptions.respond_to_child(call, mutation, state)
        return assumptions.respond(call, mutation, state, log_dry_run=not arriving or arriving.id != DRY_RUN_ID)


def _is_same_child(call: Call, candidate: Candidate, committed: Assumed) -> bool:
    """Its stamp may be stored already, for anyone to copy. But only one pod of its name can be."""
    trusted = call.user in call.shared.policy.settings.trusted_controllers
    return committed.id == call.decision_id or (trusted and committed.identity == candidate.workload.identity)


def validate_create(assumptions: Assumptions, call: Call) -> Response:
    workload = call.read(call.obj)
    if stamp := stamp_of(call.obj):
        return validate_stamped(assumptions, call, workload, stamp)
    if call.adapter is GANG:
        return denied(403, ONLY_OURS)
    if not call.governs(workload):
        return ALLOWED
    with assumptions.as_leader() as state:
        trusted = call.user in state.policy.settings.trusted_controllers
        if not call.adapter.is_pod and root_of(workload, state, trusted=trusted):
            return ALLOWED
        decision = resolve(workload, state)
    if not isinstance(decision, Decision) or decision.verdict == Verdict.WAIT:
        decision = refusal(
            Reason.FORBIDDEN,
            "reached validation without gpuwarden's stamp: a later webhook added its GPUs or removed the stamp. "
            f"Set the label {keys.QUEUE}, so that gpuwarden sees it again after that webhook",
        )
    call.log(workload, decision)
    return response_for(workload, decision)


def _own_gang(assumptions: Assumptions, call: Call) -> Response:
    arriving = stamp_of(call.obj)
    with assumptions.as_leader() as state:
        assumed = state.assumed.get(arriving.id) if arriving else None
    if assumed and assumed.result and not assumed.uid and assumed.result.stamp_text == stamp_text(call.obj):
        return ALLOWED if assumed.identity == call.read(call.obj).identity else denied(403, ONLY_OURS)
    return denied(403, ONLY_OURS)


def _as_member(assumptions: Assumptions, call: Call, candidate: Candidate) -> Response | None:
    """None for a pod that is decided on its own."""
    member = member_in(candidate, assumptions.shared.kinds, by_kubernetes=is_system_controller(call.user))
    if member is None:
        return None
    named = Identity(member.source.value, call.namespace, member.of)
    source = None if member.source == Source.PLAIN else find_source(assumptions, named)
    assert source is None or isinstance(source, Controller | PodGroup)
    with assumptions.as_leader() as state:
        if (arriving := stamp_of(call.obj)) and (own := state.assumed.get(arriving.id)) and not own.committed:
            # It was decided on its own before another webhook changed it.
            return None
        if not (mutation := admit_member(candidate, member, source, state)):
            return None
        response = assumptions.respond(call, mutation, state)
    return replace(response, warnings=mutation.decision.warnings)


def _await_claims(assumptions: Assumptions, workload: Workload) -> bool:
    """Gives the cache time to show a template or a claim that was created a moment ago. Returns whether it has."""
    refs = {ref for each in workload.pod_sets if each.demand and each.demand.missing for ref in each.claim_refs}
    names = (
        Identity((TEMPLATES if e.template else CLAIMS).resource, workload.namespace, e.template or e.claim)
        for e in refs
    )
    stored = [each for each in islice(names, _MOST_LOOKUPS) if find_source(assumptions, each)]
    return bool(stored) and _cache_shows(
        assumptions, lambda state: all(each.name in state.catalog.all(*each[:2]) for each in stored)
    )


def _name_is_taken(assumptions: Assumptions, identity: Identity) -> bool:
    with assumptions.as_leader() as state:
        known = state.record(identity)
    if known is None:
        return False
    if assumptions.leadership.fetch(identity) is not None:
        return True
    # It was deleted a moment ago, and must not be charged together with its successor.
    if not _cache_shows(assumptions, lambda state: not (now := state.record(identity)) or now.uid != known.uid):
        raise Unavailable("the cache has not yet seen that the earlier object of this name was deleted")
    return False


def _cache_shows(assumptions: Assumptions, condition: Callable[[ClusterState], bool]) -> bool:
    """Waits a little for the watch."""
    deadline = assumptions.clock.monotonic() + _CACHE_LAG_SECONDS
    with assumptions.shared.locked() as state:
        while not condition(state):
            if assumptions.clock.monotonic() > deadline:
                return False
            assumptions.shared.wait_for_change(0.05)
    return True
