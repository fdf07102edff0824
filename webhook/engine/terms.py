"""The priority and the running time that a workload may ask for."""

from collections.abc import Iterator

from webhook.engine.validation import refusal
from webhook.model import keys
from webhook.model.decision import Decision, Reason
from webhook.model.raw import quoted
from webhook.model.text import listed, suggestion
from webhook.model.workload import Workload
from webhook.policy.compiled import Policy, Queue
from webhook.policy.settings import Behaviour
from webhook.workloads.kinds import kinds_of


def limit_of(workload: Workload, behaviour: Behaviour, policy: Policy) -> int:
    """The time limit that is enforced on it, in seconds; 0 for none."""
    wanted = _wanted_limit(workload, behaviour)
    adapter = kinds_of(policy).by_resource.get(workload.resource) if wanted and workload.placeable else None
    return wanted if adapter and adapter.can_be_ended else 0


def _wanted_limit(workload: Workload, behaviour: Behaviour) -> int:
    limits = (workload.limit_seconds or behaviour.default_runtime_seconds, behaviour.max_runtime_seconds)
    return min(filter(None, limits), default=0)


def refusal_of_terms(workload: Workload, priority: int, policy: Policy, queue: Queue | None) -> Decision | None:
    name, named = queue.name if queue else "", workload.priority_class
    behaviour, whose = policy.behaviour(name), f"queue {name}" if queue else "the policy"
    if named and policy.priorities and named not in policy.priorities:
        cause = (
            f"names the unknown WorkloadPriorityClass {quoted(named)}{suggestion(named, policy.priorities)}. "
            f"Set the label {keys.PRIORITY_CLASS} to one of: {listed(sorted(policy.priorities))}"
        )
        return refusal(Reason.INVALID, cause, queue=name)
    if behaviour.max_priority is not None and priority > behaviour.max_priority:
        allowed = sorted(each for each, value in policy.priorities.items() if value <= behaviour.max_priority)
        advice = f"Set the label {keys.PRIORITY_CLASS} to one of: {listed(allowed)}" if allowed else "Use a lower class"
        cause = f"has priority {priority}, and {whose} allows at most {behaviour.max_priority}. {advice}"
        return refusal(Reason.FORBIDDEN, cause, queue=name)
    if behaviour.max_runtime_seconds and workload.limit_seconds > behaviour.max_runtime_seconds:
        cause = (
            f"asks to run for {workload.limit_seconds} s, and {whose} allows at most "
            f"{behaviour.max_runtime_seconds} s. Lower the label {keys.TIME_LIMIT}"
        )
        return refusal(Reason.FORBIDDEN, cause, queue=name)
    return None


def warnings_about_terms(workload: Workload, policy: Policy, queue: str, limit_seconds: int) -> Iterator[str]:
    if workload.priority_class and not policy.priorities:
        yield f"the label {keys.PRIORITY_CLASS} has no effect: the policy has no WorkloadPriorityClass"
    wanted = _wanted_limit(workload, policy.behaviour(queue)) if queue else workload.limit_seconds
    if wanted and not limit_seconds:
        cause = "gpuwarden cannot stop this kind of work" if queue else "it is in no queue"
        yield f"its time limit of {wanted} s is not enforced: {cause}"
    elif limit_seconds and not workload.limit_seconds:
        stops = "stops" if policy.enforces(workload.namespace) else "would, if enforced, stop"
        other = f"for another limit, submit it with the label {keys.TIME_LIMIT}"
        yield f"queue {queue} {stops} it after {limit_seconds} s of running; {other}"
