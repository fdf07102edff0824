"""What Volcano is told about work that it will schedule."""

from collections.abc import Iterable

from webhook.model import keys
from webhook.model.raw import Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import PodSet
from webhook.policy.settings import Behaviour
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Adapter


def pod_annotations(adapter: Adapter, stamp: Stamp, state: ClusterState) -> dict[str, str]:
    """Its queue, if Volcano has that one: it never schedules a pod that names a queue which it lacks."""
    queue = state.policy.queues.get(stamp.queue)
    known = (queue and queue.volcano) or state.catalog.has_volcano_queue(stamp.queue)
    return {keys.VOLCANO_QUEUE: stamp.queue} if known and not (adapter.makes_pod_group or stamp.root) else {}


def job_annotations(adapter: Adapter, pod_set: PodSet) -> dict[str, str]:
    """The size of the gang, for a kind that makes no PodGroup."""
    return {keys.MIN_MEMBER: str(pod_set.count)} if adapter.takes_min_member and pod_set.count else {}


def could_be_chosen(template: Raw, behaviours: Iterable[Behaviour]) -> set[str]:
    """Volcano's scheduler name, if a NUMA policy could have brought it onto this template."""
    asked = keys.NUMA_POLICY in template.at("metadata", "annotations").data
    return {keys.VOLCANO} if asked or any(each.numa_policy for each in behaviours) else set()
