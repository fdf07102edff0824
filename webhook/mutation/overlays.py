"""Which additions an object gets at this point of its life."""

from webhook.engine.plugin import PatchTarget
from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import Workload
from webhook.mutation import additions, volcano
from webhook.mutation.patches import merged
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import WHOLE_OBJECT, Adapter


def overlays(
    adapter: Adapter, obj: Json, workload: Workload, stamp: Stamp, state: ClusterState, *, is_new: bool, frozen: bool
) -> dict[str, Json]:
    """What to add to each pod set's template, by its name."""
    policy, behaviour, raw = state.policy, state.policy.behaviour(stamp.queue), Raw(obj)
    wanted = {WHOLE_OBJECT: field} if is_new and (field := volcano.queue_field(adapter, stamp, state)) else {}
    if not workload.placeable:
        return wanted | {each.name: additions.at_creation(each.name, None) for each in workload.pod_sets if is_new}
    if frozen and not adapter.is_pod:
        return {}
    assignments = {each.name: each for each in stamp.assignments}
    for template, pod_set in zip(adapter.templates(raw), workload.pod_sets, strict=True):
        # A child's assignment has the name of its root's pod set.
        assignment = next(iter(stamp.assignments), None) if adapter.is_pod else assignments.get(template.name)
        # An update can bring a new role.
        first = is_new or not (adapter.is_pod or pod_set.marked)
        target = PatchTarget(pod_set, assignment, behaviour, None if adapter.is_pod else raw, bool(stamp.root), first)
        patches = [patch for each in state.plugins if (patch := each.patch(target))]
        annotations = {key: value for each in patches for key, value in each.annotations.items()}
        scheduler = None
        if first and not pod_set.scheduler:
            scheduler = next(filter(None, (behaviour.scheduler_name, *(each.scheduler for each in patches))), None)
        overlay = additions.at_creation(template.name, behaviour, scheduler) if first else {}
        if assignment and adapter.is_pod and volcano.is_in_task(raw, scheduler or pod_set.scheduler, stamp, state):
            shared = volcano.nodes_of_task(workload, stamp, state)
            overlay = merged(overlay, additions.for_pod_of_task(assignment, policy, state.nodes, shared))
        elif assignment and adapter.is_pod:
            overlay = merged(overlay, additions.for_pod(assignment, policy, state.nodes))
            # Nobody applies a job's pod again, which an added affinity would break.
            if stamp.root:
                overlay = merged(overlay, additions.scheduler_shortcut(pod_set, assignment, state.nodes))
        elif assignment:
            overlay = merged(overlay, additions.for_template(template.raw, assignment, policy))
        # Volcano reads these when it first sees a pod, even a gated one.
        last_chance = is_new and (adapter.is_pod or adapter.frozen_once_stored)
        if keys.VOLCANO in (scheduler, pod_set.scheduler) and (last_chance or (assignment and not adapter.is_pod)):
            annotations |= volcano.pod_annotations(adapter, stamp, state)
            if of_job := volcano.job_annotations(adapter, template.count):
                wanted[WHOLE_OBJECT] = additions.annotated(of_job)
        wanted[template.name] = merged(overlay, additions.annotated(annotations))
    return wanted
