"""The create of a TrainJob, a RayJob or their like: what it would make is decided now, while its user can be told."""

from dataclasses import replace
from functools import partial

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call, response_for
from webhook.admission.observing import takes_effect
from webhook.admission.owned import find_source
from webhook.admission.review import ALLOWED, Request, Response
from webhook.audit.recorder import Recorder
from webhook.engine.cases import New
from webhook.engine.decide import decide
from webhook.model.decision import Verdict
from webhook.model.raw import Json
from webhook.mutation.gangs import governed_part
from webhook.state.leadership import Unavailable
from webhook.state.snapshot import Snapshot
from webhook.workloads.controllers import made_whole, makes_whole
from webhook.workloads.gang import Description
from webhook.workloads.kinds import GANG
from webhook.workloads.trainjob import RuntimeNotFound


def check_maker(assumptions: Assumptions, recorder: Recorder, request: Request, obj: Json, namespace: str) -> Response:
    """Nothing is assumed, and any replica can answer. What it makes is decided again, and then waits if it must."""
    if not makes_whole(obj):
        return ALLOWED
    shared, started = assumptions.shared, assumptions.clock.now()

    def governed(gang: Description) -> Description | None:
        with shared.locked() as state:
            return governed_part(gang, namespace, state)

    try:
        made = made_whole(obj, namespace, partial(find_source, assumptions), governed)
        if made is None:
            return ALLOWED
        call = Call(request, made.adapter, made.obj, namespace, started, shared, recorder)
        workload = replace(call.read(made.obj), kind=obj["kind"], top_owner=None, submitter=call.user)
        if not call.governs(workload):
            return ALLOWED
        assumptions.leadership.require_fresh()
    except (RuntimeNotFound, Unavailable) as error:
        return Response(warnings=(f"gpuwarden did not check this: {error}",))
    is_service, mode = made.adapter is GANG, shared.policy.mode(namespace)
    with shared.locked() as state:
        decision = decide(workload, Snapshot(state).replacing(workload), New(waits=is_service))
    # As with a Deployment, what may pass by itself is no reason to fail the installation of a service.
    is_edit = request.operation == "UPDATE"
    if decision.verdict == Verdict.DENY and takes_effect("Check" if is_service or is_edit else mode, decision):
        return call.refuse(workload, decision)
    if is_edit:
        # What it replaces still holds the quota, so any other answer would mislead.
        return ALLOWED
    response = response_for(workload, decision)
    warnings = response.warnings if response.allowed else (response.message, *response.warnings)
    return Response(warnings=warnings if mode == "Enforce" else ())
