"""The pod subresources that can change what a running pod uses."""

from dataclasses import replace

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call, response_for
from webhook.admission.review import ALLOWED, Response
from webhook.engine.devices.demands import requests_under
from webhook.engine.recheck import decide_resize
from webhook.engine.validation import exposure_refusal
from webhook.model.decision import Verdict
from webhook.model.quantities import excess, total
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.state.assumed import AssumedResize
from webhook.state.snapshot import Snapshot
from webhook.workloads.pod_rules import neighbors_of
from webhook.workloads.pod_sets import exposing_containers


def validate_resize(assumptions: Assumptions, call: Call, old: Json) -> Response:
    workload, stored = call.read(call.obj), stamp_of(old)
    requests = requests_under(workload.pod_sets[0], ())
    if not excess(requests, requests_under(call.read(old).pod_sets[0], ())):
        return ALLOWED
    with assumptions.as_leader() as state:
        charged = state.accounts.pod_usage(workload.identity)
        if (pod := state.pods.get(workload.identity)) and pod.claims:
            requests = total((requests, excess(pod.requests, pod.claims.requests)))
        if charged and charged.queue:
            queue, flavors = charged.queue, charged.flavors
        elif stored and stored.assignments:
            queue, flavors = stored.queue, stored.assignments[0].flavors
        else:
            return ALLOWED
        ledger = replace(Snapshot(state).replacing(workload).ledger, running=True)
        decision = decide_resize(queue, flavors, requests, state.policy, ledger)
        if decision.verdict == Verdict.DENY or call.dry_run:
            return call.refuse(workload, decision)
        stamp = Stamp(call.decision_id, State.ADMITTED, queue, decision.assignments)
        resize = AssumedResize(workload.identity, workload.uid, stamp, 0.0, neighbors=neighbors_of(workload, stamp.id))
        record = assumptions.commit(resize, state)
    record()
    call.log(workload, decision, decision_id=stamp.id)
    return response_for(workload, decision)


def validate_ephemeral_containers(assumptions: Assumptions, call: Call, old: Json) -> Response:
    before, after = (exposing_containers(Raw(pod).at("spec").each("ephemeralContainers")) for pod in (old, call.obj))
    if added := tuple(name for name in after if name not in before):
        return call.refuse(call.read(call.obj), exposure_refusal(added))
    return ALLOWED
