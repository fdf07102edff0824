"""What Volcano is told about work that it will schedule."""

from collections.abc import Iterable

from webhook.engine.moves import Child
from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import Workload
from webhook.mutation.patches import set_at
from webhook.policy.compiled import Policy
from webhook.policy.settings import Behaviour
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import kinds_of
from webhook.workloads.members import gang_named_by
from webhook.workloads.tasks import shares_pins

_TASK = "volcano.sh/task-spec"


def pod_annotations(adapter: Adapter, stamp: Stamp, state: ClusterState) -> dict[str, str]:
    told_otherwise = adapter.makes_pod_group or (stamp.root and not gang_named_by(stamp.root))
    return {keys.VOLCANO_QUEUE: stamp.queue} if _has_queue(stamp.queue, state) and not told_otherwise else {}


def queue_field(adapter: Adapter, stamp: Stamp, state: ClusterState) -> Json:
    """Its queue, in the field that its operator makes the PodGroup from. That cannot be changed later."""
    path = adapter.volcano_queue_path
    return set_at({}, path, stamp.queue) if path and stamp.queue != "default" and _has_queue(stamp.queue, state) else {}


def queue_fields(added: Raw, policy: Policy) -> Json:
    """The part of a stamp's `added` that `queue_field` could have written."""
    found: Json = {}
    for path in filter(None, {each.volcano_queue_path for each in kinds_of(policy)}):
        found = set_at(found, path, added.at(*path[:-1]).text(path[-1]) or None)
    return found


def _has_queue(name: str, state: ClusterState) -> bool:
    """Volcano refuses, or never schedules, work that names a queue which it lacks."""
    queue = state.policy.queues.get(name)
    return bool(queue and queue.volcano) or state.catalog.has_volcano_queue(name)


def is_in_task(pod: Raw, scheduler: str, stamp: Stamp, state: ClusterState) -> bool:
    """Whether it must share its pin with the other pods of a Volcano task."""
    named = any(pod.at("metadata", each).text(_TASK) for each in ("annotations", "labels"))
    root = state.workloads.get(stamp.root)
    return shares_pins(state.policy, root.identity if root else None, scheduler, named=named)


def nodes_of_task(workload: Workload, stamp: Stamp, state: ClusterState) -> set[str] | None:
    """Where it and its siblings are, are planned, or are about to move to. None for a pod that pays for itself."""
    assignment, root = stamp.assignments[0], state.workloads.get(stamp.root)
    slots = state.accounts.slots(stamp.root, assignment.name)
    if not (root and slots):
        return None
    siblings = (each.node for each in root.pods.values() if each.pod_set == assignment.name)
    return {*assignment.nodes, *slots.assignment.nodes, *siblings, *Child.of(workload, slots, state).spare_nodes()}


def job_annotations(adapter: Adapter, count: int) -> dict[str, str]:
    """The size of the gang, for a kind that makes no PodGroup."""
    return {keys.MIN_MEMBER: str(count)} if adapter.takes_min_member and count else {}


def could_be_chosen(template: Raw, behaviours: Iterable[Behaviour]) -> set[str]:
    """Volcano's scheduler name, if a NUMA policy could have brought it onto this template."""
    asked = keys.NUMA_POLICY in template.at("metadata", "annotations").data
    return {keys.VOLCANO} if asked or any(each.numa_policy for each in behaviours) else set()
