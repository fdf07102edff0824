"""The two webhooks. Whatever goes wrong inside, the API server gets a well-formed answer."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from webhook.admission import creates, subresources, updates
from webhook.admission.allocations import is_claim, validate_allocation
from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call
from webhook.admission.checked import unchecked
from webhook.admission.makers import check_maker
from webhook.admission.observing import observe_create
from webhook.admission.questions import MARK, Answerer, question_in
from webhook.admission.review import ALLOWED, Request, Response, denied
from webhook.admission.submitters import mutate_controller
from webhook.audit.recorder import Recorder
from webhook.engine.validation import refusal
from webhook.model.decision import Reason
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.text import printable
from webhook.mutation.admit import root_of
from webhook.mutation.patches import difference
from webhook.state.leadership import Conditional, NotLeader, Unavailable
from webhook.state.stale import stale_dependency
from webhook.workloads.controllers import ROLLING_KINDS, is_controller

Phase = Literal["mutate", "validate"]
log = logging.getLogger(__name__)


class Admitter:
    def __init__(self, assumptions: Assumptions, recorder: Recorder, answer: Answerer | None = None) -> None:
        self._answer = answer
        self._assumptions, self._shared, self._recorder = assumptions, assumptions.shared, recorder

    def respond(self, phase: Phase, request: Request) -> Response:
        """Answers one review. Raises NotLeader when only the leader can."""
        return self._guarded(request, lambda call: self._route(phase, call))

    def give_up(self, request: Request, cause: str) -> Response:
        return self._guarded(request, lambda call: self._unavailable(call, cause))

    def _guarded(self, request: Request, handle: Callable[[Call], Response]) -> Response:
        if request.operation not in ("CREATE", "UPDATE"):
            return ALLOWED
        if request.object is None or (request.operation == "UPDATE" and request.old_object is None):
            return denied(400, f"gpuwarden cannot read this AdmissionReview: a {request.operation} lacks its object")
        adapter, namespace = self._shared.kinds.adapter_for(request.object), request.namespace
        try:
            namespace = namespace or Raw(request.object).at("metadata").text("namespace") or "default"
            if is_controller(request.object) and namespace not in self._shared.policy.exempt_namespaces:
                return self._controller(request, request.object, namespace)
            if is_claim(request.object):
                return validate_allocation(self._assumptions, request, namespace)
            if adapter is None or namespace in self._shared.policy.exempt_namespaces:
                return ALLOWED
            call = Call(
                request, adapter, request.object, namespace, self._assumptions.clock.now(), self._shared, self._recorder
            )
            try:
                return handle(call)
            except Unavailable as error:
                return self._unavailable(call, str(error))
        except NotLeader:
            raise
        except Malformed as error:
            return self._failure(namespace, 400, f"[Invalid] {printable(str(error))}")
        except Exception:
            log.exception("failed on request %r", request.uid)
            return self._failure(
                namespace,
                500,
                "gpuwarden failed on this request through a fault of its own. "
                f"Its log has the details under the request id {printable(request.uid)}; tell an administrator.",
            )

    def _controller(self, request: Request, obj: Json, namespace: str) -> Response:
        policy, checked = self._shared.policy, ALLOWED
        if (request.operation == "CREATE" or obj["kind"] in ROLLING_KINDS) and policy.mode(namespace) != "Audit":
            checked = check_maker(self._assumptions, self._recorder, request, obj, namespace)
        if not (checked.allowed and policy.enforces(namespace)):
            return checked
        response = mutate_controller(request, obj, policy)
        return replace(response, warnings=(*response.warnings, *checked.warnings))

    def _route(self, phase: Phase, call: Call) -> Response:
        assumptions, request = self._assumptions, call.request
        if request.dry_run and self._answer and (question := question_in(request)):
            return denied(403, f"{MARK}\n{self._answer(assumptions, call.namespace, question)}")
        if assumptions.leadership.any_stale:
            check = cache(partial(self._require_its_kinds, call))
            assumptions = replace(assumptions, leadership=Conditional(assumptions.leadership, check))
        old = request.old_object if request.operation == "UPDATE" else None
        if not self._shared.policy.enforces(call.namespace):
            is_new = phase == "validate" and old is None and not request.sub_resource
            if phase == "mutate" and old is None:
                return Response(patch=difference(call.obj, unchecked(call.obj)))
            return observe_create(assumptions, call) if is_new else ALLOWED
        if request.sub_resource:
            validate = {
                "resize": subresources.validate_resize,
                "ephemeralcontainers": subresources.validate_ephemeral_containers,
            }.get(request.sub_resource)
            return validate(assumptions, call, old) if validate and old and phase == "validate" else ALLOWED
        if old is None:
            return (creates.mutate_create if phase == "mutate" else creates.validate_create)(assumptions, call)
        return (updates.mutate_update if phase == "mutate" else updates.validate_update)(assumptions, call, old)

    def _require_its_kinds(self, call: Call) -> None:
        workload = call.read(call.obj)
        with self._shared.locked() as state:
            # A child needs only its slot, in a plan that stands.
            if not root_of(workload, state, trusted=True) and (cause := stale_dependency(workload, state)):
                raise Unavailable(cause)

    def _unavailable(self, call: Call, cause: str) -> Response:
        if question_in(call.request):
            return denied(503, f"[{Reason.UNAVAILABLE}] gpuwarden cannot answer now: {cause}")
        if not self._shared.policy.enforces(call.namespace):
            return Response(warnings=(f"gpuwarden did not look at this: {cause}",))
        decision = refusal(Reason.UNAVAILABLE, f"cannot be decided now: {cause}. Nothing was stored; try again")
        return call.refuse(call.read(call.obj), decision)

    def _failure(self, namespace: str, code: int, message: str) -> Response:
        return denied(code, message) if self._shared.policy.enforces(namespace) else Response(warnings=(message,))
