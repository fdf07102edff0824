"""The modes Audit and Check, which patch nothing and assume nothing."""

from dataclasses import replace

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call, response_for
from webhook.admission.owned import inheriting, with_submitter
from webhook.admission.review import ALLOWED, Response
from webhook.engine.decide import decide
from webhook.explain.decisions import describe
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.obstacles import Objection
from webhook.mutation.admit import Candidate
from webhook.policy.settings import Mode
from webhook.state.snapshot import Snapshot
from webhook.workloads.kinds import GANG


def observe_create(assumptions: Assumptions, call: Call) -> Response:
    workload, policy = call.read(call.obj), assumptions.shared.policy
    trusted = call.user in policy.settings.trusted_controllers
    judged_with_its_owner = trusted and assumptions.shared.kinds.is_job(workload.owner)
    if judged_with_its_owner or call.adapter is GANG or not call.governs(workload):
        return ALLOWED
    assumptions.leadership.require_fresh()
    workload = inheriting(assumptions, Candidate(call.adapter, call.obj, workload)).workload
    workload = with_submitter(assumptions, call, workload)
    with assumptions.shared.locked() as state:
        decision = decide(workload, Snapshot(state).replacing(workload))
    mode = policy.mode(call.namespace)
    enforced = takes_effect(mode, decision)
    call.log(workload, decision, enforced=enforced)
    response = response_for(workload, decision)
    if enforced or decision.verdict not in (Verdict.DENY, Verdict.WAIT):
        return response
    would = "refuse this" if decision.verdict == Verdict.DENY else "make this wait"
    message = describe(workload, replace(decision, position=0))
    warning = f"gpuwarden is in {mode} mode; enforced, it would {would}: [{decision.reason}] {message}"
    return Response(warnings=(warning, *decision.warnings), annotations=response.annotations)


def takes_effect(mode: Mode, decision: Decision) -> bool:
    """Whether the mode acts on the decision. Check refuses only what can never run."""
    if mode != "Check":
        return mode == "Enforce"
    return (
        decision.verdict == Verdict.DENY
        and decision.reason in (Reason.INVALID, Reason.IMPOSSIBLE, Reason.FORBIDDEN, Reason.NO_QUEUE)
        and all(each.lasting for each in decision.obstacles if isinstance(each, Objection))
    )
