"""The checks that need no quota and no nodes: is it ours, is it well formed, and whose queue is it in?"""

from collections.abc import Sequence

from webhook.engine.flavors import flavor_choices
from webhook.engine.plugin import Plugin
from webhook.engine.view import CatalogView
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.obstacles import Objection
from webhook.model.raw import quoted
from webhook.model.text import listed, suggestion
from webhook.model.workload import PodSet, Workload
from webhook.policy.compiled import Policy, Queue

MAX_DEVICES_PER_POD = 1_000_000
# Each is tried on every node, under the lock.
MAX_EXPRESSIONS = 128


def accelerators(policy: Policy, pod_set: PodSet) -> list[str]:
    return [name for name in pod_set.requests if policy.is_accelerator(name)]


def is_governed(workload: Workload, policy: Policy, plugins: Sequence[Plugin]) -> bool:
    if workload.managed_by:
        return False
    return bool(workload.queue_name or workload.problems) or any(
        each.marked
        or each.in_pod_group
        or each.topology
        or each.exposing_containers
        or each.has_device_claims
        or accelerators(policy, each)
        or any(plugin.governs(each) for plugin in plugins)
        for each in workload.pod_sets
    )


def skip_reason(workload: Workload, policy: Policy, plugins: Sequence[Plugin]) -> Reason | None:
    if workload.namespace in policy.exempt_namespaces:
        return Reason.EXEMPT
    return None if is_governed(workload, policy, plugins) else Reason.NOT_GOVERNED


def refusal(reason: Reason, *causes: str, queue: str = "", lasting: bool = True) -> Decision:
    return Decision(Verdict.DENY, reason, queue, obstacles=tuple(Objection(each, lasting) for each in causes))


def exposure_refusal(containers: tuple[str, ...]) -> Decision:
    return refusal(
        Reason.FORBIDDEN,
        f"sets {keys.VISIBLE_DEVICES} in container {listed(containers)}, which exposes GPUs that no quota counts. "
        "Remove the variable or set it to void, and ask for GPUs under resources.limits",
    )


def guard(workload: Workload, policy: Policy) -> Decision | None:
    """The refusal of a malformed or forbidden workload."""
    problems = list(workload.problems) or [
        f"{pod_set.requests[name]} {name} for one pod is more than any machine has"
        for pod_set in workload.pod_sets
        for name in accelerators(policy, pod_set)
        if pod_set.requests[name] > MAX_DEVICES_PER_POD
    ]
    if problems:
        return refusal(Reason.INVALID, *(f"is invalid: {each}" for each in problems))
    for pod_set in workload.pod_sets:
        terms = (term for each in pod_set.affinities[:1] for term in each)
        if pod_set.affinities and sum(len(each.labels) + len(each.fields) for each in terms) > MAX_EXPRESSIONS:
            cause = f"its required node affinity has over {MAX_EXPRESSIONS} expressions. List hosts as values of one"
            return refusal(Reason.INVALID, f"is invalid: {cause}")
        if pod_set.exposing_containers:
            return exposure_refusal(pod_set.exposing_containers)
        if pod_set.has_device_claims and policy.settings.device_claims == "Reject":
            return refusal(
                Reason.FORBIDDEN,
                "has spec.resourceClaims, which this cluster's quota cannot count. "
                "Ask for devices under resources.limits instead",
            )
    return None


def resolve_queue(workload: Workload, policy: Policy, catalog: CatalogView) -> Queue | Decision | None:
    """Its queue; None for work that needs none; otherwise the final answer."""
    labels = catalog.namespace_labels(workload.namespace)
    local = policy.queue_for(workload.namespace, workload.queue_name, labels)
    if local is None:
        return _without_queue(workload, policy)
    queue = policy.queues[local.queue]
    selector = queue.namespace_selector
    if selector is None or not all(each.matches(labels) for each in selector):
        return refusal(
            Reason.FORBIDDEN,
            f"may not use queue {queue.name}: its namespaceSelector does not match namespace {workload.namespace}. "
            "Use another queue, or ask an administrator to widen the selector or label the namespace",
            queue=queue.name,
        )
    for title, stop in ((f"LocalQueue {local.name}", local.stop_policy), (f"queue {queue.name}", queue.stop_policy)):
        if stop != "None":
            cause = f"cannot start: {title} is {queue.stopped_as(stop)}. Use another queue, or try again later"
            return refusal(Reason.FORBIDDEN, cause, queue=queue.name, lasting=False)
    return queue


def _without_queue(workload: Workload, policy: Policy) -> Decision | None:
    open_to_all = (each.name for each in policy.queues.values() if each.serves_all_namespaces)
    choices = sorted({*policy.local_queues.get(workload.namespace, {}), *open_to_all})
    advice = (
        f"Set the label {keys.QUEUE} to one of: {listed(choices)}"
        if choices
        else f"Namespace {workload.namespace} has no LocalQueue: ask an administrator to add one to the policy"
    )
    wanted = sorted({name for each in workload.pod_sets for name in accelerators(policy, each)})
    name, direct = workload.queue_name
    # A scheduler's queue that the policy leaves out is that scheduler's business, unless accelerators need a queue.
    if name and (not direct or (wanted and policy.settings.unqueued == "Reject")):
        cause = f"names the queue {quoted(name)}, which its namespace does not have{suggestion(name, choices)}"
        return refusal(Reason.NO_QUEUE, f"{cause}. {advice}")
    if not wanted:
        return None
    if policy.settings.unqueued == "Allow":
        return Decision(Verdict.SKIP, Reason.UNQUEUED)
    return refusal(Reason.NO_QUEUE, f"asks for {listed(wanted)} but names no queue. {advice}", lasting=False)


def check_against_queue(
    pod_set: PodSet, policy: Policy, queue: Queue | None, plugins: Sequence[Plugin]
) -> Decision | None:
    """The refusal of a request that none of the queue's flavors could serve."""
    name = queue.name if queue else ""
    covered = [resource for group in (queue.groups if queue else ()) for resource in group.resources]
    missing = [each for each in pod_set.resources if policy.is_accelerator(each) and each not in covered]
    if missing and not (queue and queue.spans_flavors):
        others = listed(filter(policy.is_accelerator, covered)) or "no accelerator"
        cause = f"asks for {listed(missing)}, but queue {name} has quota for {others}. Change the resource or the queue"
        return refusal(Reason.IMPOSSIBLE, cause, queue=name)
    if pod_set.topology and (cause := _level_problem(pod_set, policy, queue)):
        return refusal(Reason.INVALID, cause, queue=name)
    return next(filter(None, (each.validate(pod_set, policy, queue) for each in plugins)), None)


def _level_problem(pod_set: PodSet, policy: Policy, queue: Queue | None) -> str:
    assert pod_set.topology
    wanted = pod_set.topology.levels
    choices = flavor_choices(policy, queue, pod_set)
    trees = [each.levels for each in choices] if choices[0].flavors else list(policy.topologies.values())
    known = list(dict.fromkeys(level for levels in trees for level in levels))
    for level in wanted:
        if level not in known:
            advice = f"Use one of: {listed(known, 16)}" if known else "No flavor has a Topology: remove the annotation"
            return f"names the unknown topology level {quoted(level)}{suggestion(level, known)}. {advice}"
    for levels in trees:
        if set(wanted) <= set(levels) and list(wanted) != sorted(wanted, key=levels.index):
            return f"has slices wider than the level that holds them. From the widest, levels are: {listed(levels, 16)}"
    return ""
