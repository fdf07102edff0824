"""UPDATE in an enforced namespace: keep our fields, and treat growth as a new admission."""

from dataclasses import replace

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import DRY_RUN_ID, Call
from webhook.admission.review import ALLOWED, Response, denied
from webhook.admission.validate import validate_stamped
from webhook.engine.cases import Case, Growing, New
from webhook.engine.validation import refusal
from webhook.model import keys
from webhook.model.decision import Reason
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.stamp import Stamp, State, stamp_of, stamp_text
from webhook.mutation.admit import Candidate, admit_workload
from webhook.mutation.patches import difference
from webhook.mutation.stamping import at_full_size, is_held_back, restored, with_markers
from webhook.state.leadership import Unavailable
from webhook.workloads.adapter import Adapter, read_owner
from webhook.workloads.gang import ONLY_OURS, is_gang
from webhook.workloads.kinds import GANG


def mutate_update(assumptions: Assumptions, call: Call, old: Json) -> Response:
    adapter, stored, arriving = call.adapter, stamp_of(old), stamp_of(call.obj)
    # A StatefulSet that selects our label would adopt it, and then delete it as old history.
    if adapter is GANG and (not is_gang(old) or read_owner(Raw(call.obj).at("metadata"))):
        return denied(403, ONLY_OURS)
    if arriving and _is_another(arriving, stored) and _was_decided(assumptions, call, arriving):
        return ALLOWED
    if adapter.is_pod and stamp_text(call.obj) and _resumes(adapter, old, call.obj):
        # Not merely put back, since a selector added in the same update could never be removed.
        cause = f"must keep the scheduling gate {keys.GATE}: gpuwarden removes it when the pod's turn comes"
        return call.refuse(call.read(call.obj), refusal(Reason.FORBIDDEN, cause))
    if stored and stored.state == State.WAITING and _is_readable(call, old):
        # Raises Malformed for an edit that would leave it waiting for ever.
        call.read(call.obj)
    obj = restored(adapter, call.obj, old)
    if stored is None or not _needs_admission(adapter, stored, old, obj):
        obj = with_markers(adapter, obj) if stored and adapter is not GANG and adapter.is_elastic(Raw(obj)) else obj
        return Response(patch=difference(call.obj, obj))
    obj = at_full_size(adapter, obj, stored) if _resumes(adapter, old, obj) else obj
    workload = replace(call.read(obj), suspended=False)
    candidate = Candidate(adapter, obj, workload, stored, adapter.templates_frozen(Raw(old)))
    with assumptions.as_leader() as state:
        case: Case = New(waits=workload.top_owner is not None)
        if _is_running(adapter, stored, old) and any(each.count for each in adapter.templates(Raw(old))):
            plan, running = state.accounts.plan(workload.uid), state.accounts.kept_assignments(workload.uid)
            if not (plan and running and workload.uid in state.running().by_uid):
                raise Unavailable("the cache has not yet seen that it is running")
            case, priority = Growing(plan.stamp.queue, running), state.running().by_uid[workload.uid].priority
            candidate = replace(candidate, workload=replace(workload, settled_priority=priority))
        mutation = admit_workload(candidate, state, call.decision_id, call.stamp_time, case)
        if mutation.stamp is None and mutation.decision.reason in (Reason.UNQUEUED, Reason.NOT_GOVERNED):
            cause = f"was in queue {stored.queue} and now has none. Set the label {keys.QUEUE}, or create it anew"
            return call.refuse(workload, refusal(Reason.NO_QUEUE, cause))
        return assumptions.respond(call, mutation, state, log_dry_run=not arriving or arriving.id != DRY_RUN_ID)


def validate_update(assumptions: Assumptions, call: Call, old: Json) -> Response:
    adapter, stored, arriving = call.adapter, stamp_of(old), stamp_of(call.obj)
    if _changes_queue(adapter, old, call.obj) and _is_running(adapter, stored, old):
        workload = call.read(old)
        if stored or call.governs(workload):
            cause = (
                f"cannot change its queue ({keys.QUEUE}, or Volcano's) while it runs. Put it back, or create it anew"
            )
            return call.refuse(workload, refusal(Reason.FORBIDDEN, cause))
    if stamp_text(call.obj) == stamp_text(old):
        if stored is None or not asks_for_more(adapter, stored, old, call.obj):
            return ALLOWED
    elif arriving and _is_another(arriving, stored):
        # /mutate lets no other stamp through than one that we decided.
        return validate_stamped(assumptions, call, call.read(call.obj), arriving)
    cause = "had its stamp, gate or size changed after gpuwarden saw it, by a later webhook. Tell an administrator"
    return call.refuse(call.read(call.obj), refusal(Reason.FORBIDDEN, cause))


def _is_another(arriving: Stamp, stored: Stamp | None) -> bool:
    """A job that ran before we enforced gets its first stamp when it is evicted."""
    return arriving.id != stored.id if stored else arriving.state != State.ADMITTED and not arriving.root


def _was_decided(assumptions: Assumptions, call: Call, arriving: Stamp) -> bool:
    with assumptions.as_leader() as state:
        assumed = state.assumed.get(arriving.id)
    if not assumed or not assumed.result:
        return False
    return assumed.uid == Raw(call.obj).at("metadata").text("uid") and assumed.result.stamp_text == stamp_text(call.obj)


def _is_readable(call: Call, obj: Json) -> bool:
    try:
        call.read(obj)
    except Malformed:
        return False
    return True


def _needs_admission(adapter: Adapter, stored: Stamp, old: Json, new: Json) -> bool:
    if stored.state == State.WAITING:
        return not stored.root and _changes_queue(adapter, old, new)
    return asks_for_more(adapter, stored, old, new)


def asks_for_more(adapter: Adapter, stored: Stamp, old: Json, new: Json) -> bool:
    if adapter.finished(Raw(old)) or is_held_back(adapter, new):
        return False
    if _resumes(adapter, old, new):
        return True
    if adapter.is_elastic(Raw(new)):
        return False
    before = {each.name: each.count for each in adapter.templates(Raw(old))}
    grows = any(each.count > before.get(each.name, 0) for each in adapter.templates(Raw(new)))
    return grows and stored.state == State.ADMITTED


def _resumes(adapter: Adapter, old: Json, new: Json) -> bool:
    return is_held_back(adapter, old) and not is_held_back(adapter, new)


def _changes_queue(adapter: Adapter, old: Json, new: Json) -> bool:
    return adapter.queue_name(Raw(old)) != adapter.queue_name(Raw(new))


def _is_running(adapter: Adapter, stored: Stamp | None, old: Json) -> bool:
    admitted = stored is None or stored.state == State.ADMITTED
    return admitted and not is_held_back(adapter, old) and not adapter.finished(Raw(old))
