"""The flavor's fields that a child brings from its root's template. They may be those of an earlier plan or policy."""

from webhook.model.decision import Assignment
from webhook.model.raw import Json, Raw
from webhook.mutation.additions import for_template
from webhook.mutation.patches import lacking, merged, subtracted
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import marked_pod_set
from webhook.workloads.authored import flavor_additions


def for_plan(pod: Json, root: str, assignment: Assignment, state: ClusterState, *, is_new: bool) -> Json:
    """The pod without those that its plan's flavor lacks now. A stored pod cannot lose any."""
    if _is_undefined(assignment, state):
        return with_flavor(pod, root, state)
    if is_new:
        current = for_template(Raw({}), assignment, state.policy)
        for ours in _in_template(pod, root, state):
            if stale := subtracted(ours, current):
                pod = subtracted(pod, stale)
    return pod


def without_flavor(pod: Json, root: str, state: ClusterState) -> Json:
    """A new pod that is stored gated, and so may start under any later plan."""
    for ours in _in_template(pod, root, state):
        pod = subtracted(pod, ours)
    return pod


def with_flavor(pod: Json, root: str, state: ClusterState) -> Json:
    """The pod with its plan's flavor; with its template's if there is no plan, or the policy has lost that flavor."""
    slots = state.accounts.slots(root, marked_pod_set(Raw(pod)))
    if slots and not _is_undefined(slots.assignment, state):
        return merged(pod, lacking(pod, for_template(Raw({}), slots.assignment, state.policy)))
    return merged(pod, lacking(pod, next(reversed(_in_template(pod, root, state)), {})))


def _is_undefined(assignment: Assignment, state: ClusterState) -> bool:
    return any(each not in state.policy.flavors for each in assignment.flavors)


def _in_template(pod: Json, root: str, state: ClusterState) -> list[Json]:
    return [flavor_additions(each, marked_pod_set(Raw(pod))) for each in state.stamps_of(root)]
