"""Which additions an object gets at this point of its life."""

from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import Workload
from webhook.mutation import additions
from webhook.mutation.patches import merged
from webhook.mutation.stamping import WHOLE_OBJECT
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Adapter


def overlays(
    adapter: Adapter, obj: Json, workload: Workload, stamp: Stamp, state: ClusterState, *, is_new: bool, frozen: bool
) -> dict[str, Json]:
    """By pod set."""
    policy, behaviour, raw = state.policy, state.policy.behaviour(stamp.queue), Raw(obj)
    if not workload.placeable:
        return {each.name: additions.at_creation(each.name, None) for each in workload.pod_sets} if is_new else {}
    if frozen and not adapter.is_pod:
        return {}
    assignments, wanted = {each.name: each for each in stamp.assignments}, {}
    for template, pod_set in zip(adapter.templates(raw), workload.pod_sets, strict=True):
        # A child's assignment has the name of its root's pod set.
        assignment = next(iter(stamp.assignments), None) if adapter.is_pod else assignments.get(template.name)
        numa_policy = additions.numa_policy_for(assignment, state.nodes) if assignment else "" if stamp.root else None
        overlay: Json = {}
        annotations, scheduler = {keys.NUMA_POLICY: numa_policy}, None
        # An update can bring a new role.
        if is_new or not (adapter.is_pod or pod_set.marked):
            scheduler = additions.scheduler_for(pod_set, behaviour, numa_policy, state.nodes)
            overlay = additions.at_creation(template.name, behaviour, scheduler)
            if pod_set.gpu and not adapter.is_pod:
                # A replacement pod is placed by what it says itself.
                annotations |= {key: raw.at("metadata", "annotations").text(key) for key in keys.GPU_ANNOTATIONS}
        if assignment and adapter.is_pod:
            overlay = merged(overlay, additions.for_pod(assignment, policy, state.nodes))
            # Nobody applies a job's pod again, which an added affinity would break.
            if stamp.root:
                overlay = merged(overlay, additions.scheduler_shortcut(pod_set, assignment, state.nodes))
        elif assignment:
            overlay = merged(overlay, additions.for_template(template.raw, assignment, policy))
        # Volcano reads these when it first sees a pod, even a gated one.
        if keys.VOLCANO in (scheduler, pod_set.scheduler) and (is_new if adapter.is_pod else assignment):
            if not (adapter.makes_pod_group or stamp.root) and _volcano_has(stamp.queue, state):
                annotations[keys.VOLCANO_QUEUE] = stamp.queue
            if adapter.takes_min_member and pod_set.count:
                wanted[WHOLE_OBJECT] = additions.annotated({keys.MIN_MEMBER: str(pod_set.count)})
        wanted[template.name] = merged(overlay, additions.annotated(annotations))
    return wanted


def _volcano_has(queue: str, state: ClusterState) -> bool:
    """Volcano never schedules a pod that names a queue which it lacks."""
    known = state.policy.queues.get(queue)
    return bool(known and known.volcano) or state.catalog.has_volcano_queue(queue)
