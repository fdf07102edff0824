"""Volcano's tasks, whose pods cannot be pinned one by one.

Once a node has refused one pod of a task, Volcano skips it for the others. So each pod must accept every node that
its siblings are planned on, and can only prefer its own.
"""

from collections.abc import Iterator

from webhook.model import keys
from webhook.model.decision import Assignment
from webhook.model.workload import Identity, PodSet
from webhook.policy.compiled import Policy
from webhook.workloads.kinds import kinds_of

# Every pod carries the list, so its cost in etcd grows with the square of the task's size.
MAX_SHARED_VALUES = 500
_REMEDY = "To pin each pod, set predicateErrorCacheEnable to false in Volcano and in gpuwarden's policy"


def shares_pins(policy: Policy, root: Identity | None, scheduler: str, *, named: bool = False) -> bool:
    """Whether the pods of this root are a task. `named` is for a pod that says so itself."""
    adapter = kinds_of(policy).by_resource.get(root.resource) if root else None
    by_operator = scheduler == keys.VOLCANO and bool(adapter and adapter.names_volcano_tasks)
    return policy.settings.volcano.predicate_error_cache_enable and (named or by_operator)


def warn_about_shared_pins(
    policy: Policy, queue: str, root: Identity | None, pod_set: PodSet, assignment: Assignment
) -> Iterator[str]:
    scheduler = pod_set.scheduler or policy.behaviour(queue).scheduler_name or ""
    if len(assignment.nodes) < 2 or not shares_pins(policy, root, scheduler):
        return
    if keys.HOSTNAME in assignment.pin and len(assignment.nodes) > MAX_SHARED_VALUES:
        yield f"a Volcano task on more than {MAX_SHARED_VALUES} hosts only prefers them. {_REMEDY}"
    if 0 < assignment.slice_size < assignment.count:
        yield f"the pods of a Volcano task share their hosts, so gpuwarden's slices are only preferred. {_REMEDY}"
