"""The one decision that the webhook, the scheduler, Events and the commands all make."""

from dataclasses import replace

from webhook.engine.cases import NEW, Case, Growing, Pending
from webhook.engine.flavor_assigner import Failure, assign_flavors
from webhook.engine.placer import Placer
from webhook.engine.quota import Ledger
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.engine.sizes import sized, smaller_sizes, warnings_about_size
from webhook.engine.terms import warnings_about_terms
from webhook.engine.turn import DecisionView, Turn
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.quantities import peak
from webhook.model.workload import Workload


def decide(workload: Workload, view: DecisionView, case: Case = NEW, *, explain: bool = True) -> Decision:
    """Admits it, has it wait, or refuses it.

    Finding out why a waiter does not fit costs more than finding that it does not. Without `explain` its verdict
    is the same, but its reason is a first guess, and nothing is said of quota or nodes.
    """
    resolved = resolve(workload, view, case.queue if isinstance(case, Growing) else "")
    if isinstance(resolved, ResolvedWorkload):
        if isinstance(case, Growing):
            resolved = _growing(resolved, case)
        joins_line = workload.queue_name.label and resolved.policy.behaviour(resolved.queue_name).created_suspended
        if workload.suspended and joins_line != "Queue":
            decision = _while_suspended(workload, resolved, view.placer)
        else:
            decision = Turn(workload, resolved, view, case).decide(explain=explain or not isinstance(case, Pending))
        warnings = (
            *workload.warnings,
            *warnings_about_terms(workload, resolved.policy, resolved.queue_name, resolved.limit_seconds),
            *warnings_about_size(workload, decision),
            *view.placer.warnings(resolved, decision.assignments),
            *(workload.warnings_if_waiting if decision.verdict == Verdict.WAIT else ()),
        )
        return replace(decision, warnings=warnings) if warnings else decision
    if isinstance(case, Pending) and resolved.reason in (Reason.UNQUEUED, Reason.NOT_GOVERNED):
        # Its queue is gone, and the policy lets work without one pass.
        unplanned = tuple(Assignment(each.name, each.count, each.requests) for each in workload.pod_sets)
        return Decision(Verdict.ADMIT, Reason.ADMITTED, "", unplanned)
    if resolved.reason in (Reason.EXEMPT, Reason.NOT_GOVERNED):
        return resolved
    return replace(resolved, warnings=workload.warnings)


def _growing(resolved: ResolvedWorkload, case: Growing) -> ResolvedWorkload:
    """All slots of a pod set have one size. If a template has shrunk, that must still cover the pods that run."""
    pod_sets = tuple(
        replace(each, requests=peak((each.requests, kept.requests))) if (kept := case.running.get(each.name)) else each
        for each in resolved.pod_sets
    )
    return replace(resolved, running=case.running, pod_sets=pod_sets)


def _while_suspended(workload: Workload, resolved: ResolvedWorkload, placer: Placer) -> Decision:
    """Skips it, since it costs nothing yet, unless it could never start: its author should hear that now."""
    sizes = smaller_sizes(resolved, workload.min_count)
    result = assign_flavors(sized(resolved, sizes[0]) if sizes else resolved, Ledger(), placer.idle())
    refuses = resolved.policy.behaviour(resolved.queue_name).impossible == "Reject"
    if refuses and isinstance(result, Failure) and result.is_proved():
        return Decision(Verdict.DENY, Reason.IMPOSSIBLE, resolved.queue_name, obstacles=result.explained())
    return Decision(Verdict.SKIP, Reason.SUSPENDED, resolved.queue_name)
