"""One webhook call, with the ways to read its objects, log its decision and answer it."""

import hashlib
from dataclasses import dataclass

from webhook.admission.review import Request, Response
from webhook.audit.recorder import Recorder
from webhook.audit.records import RequestInfo
from webhook.engine.validation import is_governed
from webhook.explain.decisions import describe, describe_nodes
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.instant import Instant
from webhook.model.raw import Json
from webhook.model.workload import Workload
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
    started: Instant
    shared: SharedState
    recorder: Recorder

    @property
    def user(self) -> str:
        return self.request.user_info.username

    @property
    def dry_run(self) -> bool:
        return bool(self.request.dry_run)

    @property
    def decision_id(self) -> str:
        """An id that is the same when a replica forwards the call a second time, so that it is not assumed twice."""
        return DRY_RUN_ID if self.dry_run else hashlib.sha256(self.request.uid.encode()).hexdigest()[:20]

    @property
    def stamp_time(self) -> int:
        """The time to store in a stamp: none in a dry run, so that `kubectl diff` shows the same each time."""
        return 0 if self.dry_run else self.recorder.clock.now().wall

    def read(self, obj: Json) -> Workload:
        return self.shared.read(self.adapter, obj, self.namespace)

    def governs(self, workload: Workload) -> bool:
        return is_governed(workload, self.shared.policy, self.shared.plugins)

    def refuse(self, workload: Workload, decision: Decision) -> Response:
        self.log(workload, decision)
        return response_for(workload, decision)

    def log(
        self,
        workload: Workload,
        decision: Decision,
        *,
        decision_id: str = "",
        patch: list[Json] | None = None,
        context: Json | None = None,
        enforced: bool = True,
    ) -> None:
        latency = self.recorder.clock.monotonic() - self.started.monotonic
        info = RequestInfo(
            self.user, self.request.operation, self.dry_run, enforced, decision_id, latency, patch or [], context or {}
        )
        self.recorder.log_decision(workload, decision, info)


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
