"""/validate of an object that carries a new stamp: commit what was assumed for it, or refuse it."""

from dataclasses import replace

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call, response_for
from webhook.admission.review import ALLOWED, Response
from webhook.engine.cases import Pending
from webhook.engine.decide import decide
from webhook.engine.recheck import recheck
from webhook.engine.slots import decide_child
from webhook.engine.validation import guard, refusal
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.raw import Raw
from webhook.model.stamp import Stamp, State, stamp_of, stamp_text
from webhook.model.workload import Workload
from webhook.mutation.stamping import is_held_back
from webhook.state.cluster import ClusterState
from webhook.state.snapshot import Snapshot


def validate_stamped(assumptions: Assumptions, call: Call, workload: Workload, stamp: Stamp) -> Response:
    if refused := _refusal_without_state(call, workload, stamp):
        return call.refuse(workload, refused)
    if call.dry_run or (stamp.root and stamp.state == State.WAITING):
        return ALLOWED
    with assumptions.as_leader() as state:
        tentative = state.assumed.get(stamp.id)
        if tentative and tentative.uid not in ("", workload.uid):
            cause = "carries the stamp of another object. Nothing was stored; submit it again"
            return call.refuse(workload, refusal(Reason.UNAVAILABLE, cause))
        result = tentative.result if tentative else None
        if tentative and result and result.stamp_text == stamp_text(call.obj) and result.patched == workload:
            decision, assumed = result.decision, replace(tentative, identity=workload.identity, uid=workload.uid)
            logged = replace(result.submitted, name=workload.name, uid=workload.uid)
        else:
            if tentative and (tentative.stamp.root or not tentative.committed):
                state.forget(tentative.id)
            decision, logged = _decide_again(call, workload, stamp, state), workload
            if decision.verdict == Verdict.DENY:
                return call.refuse(workload, decision)
            stamp = replace(stamp, assignments=decision.assignments)
            assumed = assumptions.tentative(workload, stamp, state, is_new=call.request.old_object is None)
        record = assumptions.commit(assumed, state)
    record()
    # A child within its slot was decided with its root, and the API server may ask twice about one update.
    if (
        (assumed.needs_lease or not stamp.root)
        and not (tentative and tentative.committed and (tentative.uid or not stamp.root))
        and _is_news(call, stamp, decision)
    ):
        patch, context = (result.patch, result.context) if result else (None, None)
        call.log(logged, decision, decision_id=assumed.id, patch=patch, context=context)
    return replace(response_for(logged, decision), warnings=())


def _is_news(call: Call, stamp: Stamp, decision: Decision) -> bool:
    """A waiter that goes on waiting is logged again only when it has victims."""
    old = stamp_of(call.request.old_object or {})
    goes_on = old and old.state == stamp.state == State.WAITING and old.since == stamp.since
    return not goes_on or decision.reason == Reason.PREEMPTING


def _refusal_without_state(call: Call, workload: Workload, stamp: Stamp) -> Decision | None:
    can_be_held = call.adapter.is_pod or call.adapter.suspend_path
    if stamp.state != State.ADMITTED and can_be_held and not is_held_back(call.adapter, call.obj):
        return refusal(Reason.FORBIDDEN, "must wait, but a later webhook resumed it. Tell an administrator")
    return guard(workload, call.shared.policy)


def _decide_again(call: Call, workload: Workload, stamp: Stamp, state: ClusterState) -> Decision:
    """Checks the stamp anew: its assumption has lapsed or is on another replica, or a webhook changed the object."""
    if stamp.root:
        return _recheck_child(workload, stamp, state)
    snapshot = Snapshot(state).replacing(workload)
    if stamp.state == State.SUSPENDED:
        return decide(workload, snapshot)
    if stamp.state == State.WAITING:
        decision = decide(replace(workload, suspended=False), snapshot, Pending())
        if decision.verdict == Verdict.WAIT:
            return decision
        return replace(
            refusal(Reason.NO_ROOM, "is looked at again once it is stored"), verdict=Verdict.WAIT, queue=stamp.queue
        )
    old = call.request.old_object
    running = old is not None and state.accounts.reserves(Raw(old).at("metadata").text("uid"))
    return recheck(workload, state, replace(snapshot.ledger, running=running), snapshot.nodes, stamp, snapshot.others)


def _recheck_child(workload: Workload, stamp: Stamp, state: ClusterState) -> Decision:
    assignment = stamp.assignments[0] if stamp.assignments else None
    slot = stamp.slot or next(iter(assignment.nodes if assignment else ()), "")
    if assignment and (slots := state.accounts.slots(stamp.root, assignment.name, slot=slot)):
        slots = replace(slots, vacant={slot: 1} if slot in slots.vacant else {})
        decision = decide_child(workload, None, slots, state)
        if decision.verdict == Verdict.DENY:
            return decision
        if decision.verdict == Verdict.ADMIT and decision.assignments[0].flavors == assignment.flavors:
            return replace(decision, assignments=stamp.assignments)
    return refusal(Reason.UNAVAILABLE, "lost its slot before it was stored. Its controller will try again")
