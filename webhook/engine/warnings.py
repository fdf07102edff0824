"""What the author of a workload should know about its plan."""

from collections.abc import Iterator, Sequence

from webhook.engine.flavors import FlavorChoice, merged
from webhook.engine.resolving import ResolvedWorkload
from webhook.model.decision import Assignment
from webhook.model.text import listed
from webhook.model.workload import PodSet
from webhook.workloads.tasks import warn_about_shared_pins
from webhook.workloads.tiers import UNMAPPED_TIERS, UNMAPPED_WARNING


def warnings_for(resolved: ResolvedWorkload, assignments: Sequence[Assignment]) -> list[str]:
    warnings, plugins = [], resolved.plugins
    if any(each.has_device_claims and not each.demand for each in resolved.pod_sets):
        warnings.append("devices asked for through spec.resourceClaims (DRA) are not counted against any quota")
    for pod_set in resolved.pod_sets:
        if pod_set.count:
            warnings += (warning for each in plugins for warning in each.warn_about_request(pod_set))
    for pod_set, assignment in zip(resolved.pod_sets, assignments, strict=False):
        if assignment.count:
            choice = merged(resolved.policy, assignment.flavors)
            asked = bool(pod_set.levels) or any(each.places_together(pod_set) for each in plugins)
            warnings += _about_pins(pod_set, assignment, choice, asked)
            warnings += warn_about_shared_pins(
                resolved.policy, resolved.queue_name, resolved.identity, pod_set, assignment
            )
            warnings += (warning for each in plugins for warning in each.warn_about_plan(pod_set, assignment, choice))
    return list(dict.fromkeys(warnings))


def _about_pins(pod_set: PodSet, assignment: Assignment, choice: FlavorChoice, asked: bool) -> Iterator[str]:
    if choice.autoscaled:
        if asked:
            yield f"flavor {assignment.flavors[0]} is autoscaled, so the topology request is not enforced"
    elif not assignment.nodes:
        yield "no nodes have room now; it is admitted unpinned, so that the scheduler may preempt"
    elif UNMAPPED_TIERS in pod_set.unmodelled:
        yield UNMAPPED_WARNING
    elif asked and pod_set.unmodelled:
        yield (
            f"gpuwarden does not model {listed(pod_set.unmodelled)}, so the planned hosts are only preferred, "
            "and the pods stay Pending if the required domain cannot satisfy them"
        )
