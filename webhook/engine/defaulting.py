"""A pod set as it will be stored, with what other objects add to it."""

from dataclasses import replace

from webhook.engine.flavors import flavor_choices
from webhook.engine.view import CatalogView
from webhook.model import keys
from webhook.model.quantities import total
from webhook.model.workload import PodSet, Workload
from webhook.policy.compiled import Policy, Queue
from webhook.policy.settings import Behaviour

UNBOUND_VOLUMES = "volume claims that are not bound"
UNMAPPED_TIERS = "Volcano's network tiers"


def completed(workload: Workload, pod_set: PodSet, behaviour: Behaviour, catalog: CatalogView) -> PodSet:
    from_policy = behaviour.runtime_class_name if workload.placeable else None
    if (name := pod_set.runtime_class or from_policy) and (runtime := catalog.runtime_class(name)):
        pod_set = replace(
            pod_set,
            requests=pod_set.requests if pod_set.has_overhead else total((pod_set.requests, runtime.overhead)),
            selector={**runtime.selector, **pod_set.selector},
            tolerations=pod_set.tolerations + runtime.tolerations,
        )
    if behaviour.numa_policy and not pod_set.numa_policy and workload.placeable:
        pod_set = replace(pod_set, numa_policy=behaviour.numa_policy, numa_inherited=True)
    if behaviour.scheduler_name and not pod_set.scheduler and workload.placeable:
        pod_set = replace(pod_set, scheduler=behaviour.scheduler_name)
    if behaviour.time_slicing == "Reject" and pod_set.gpu:
        pod_set = replace(pod_set, gpu=replace(pod_set.gpu, never_shared=True))
    for claim in pod_set.volume_claims:
        affinities = catalog.volume_affinities(workload.namespace, claim)
        if affinities is not None:
            pod_set = replace(pod_set, affinities=pod_set.affinities + affinities)
        elif UNBOUND_VOLUMES not in pod_set.unmodelled:
            pod_set = replace(pod_set, unmodelled=(*pod_set.unmodelled, UNBOUND_VOLUMES))
    return pod_set


def with_levels(pod_sets: tuple[PodSet, ...], policy: Policy, queue: Queue | None) -> tuple[PodSet, ...]:
    """Volcano's tiers as levels of the queue's Topology, in which tier 1 is the narrowest level above the host."""
    if not any(level.startswith(keys.TIER) for each in pod_sets if each.topology for level in each.topology.levels):
        return pod_sets
    trees = [choice.levels for each in pod_sets for choice in flavor_choices(policy, queue, each) if choice.flavors]
    levels = next(filter(None, trees or policy.topologies.values()), ())
    return tuple(_with_levels(each, levels) for each in pod_sets)


def _with_levels(pod_set: PodSet, levels: tuple[str, ...]) -> PodSet:
    request = pod_set.topology
    if request is None or not any(level.startswith(keys.TIER) for level in request.levels):
        return pod_set
    tiers = [level for level in reversed(levels) if level != keys.HOSTNAME]
    if not tiers:
        return replace(pod_set, topology=None, group="", unmodelled=(*pod_set.unmodelled, UNMAPPED_TIERS))

    def level_of(tier: str) -> str:
        name = tier.removeprefix(keys.TIER)
        if name.isascii() and name.isdigit() and len(name) < 20:
            return tiers[max(int(name), 1) - 1] if int(name) <= len(tiers) else ""
        return next((level for level in levels if name in (level, level.rpartition("/")[2])), name)

    slices = tuple(replace(each, level=level) for each in request.slices if (level := level_of(each.level)))
    if level := level_of(request.level):
        return replace(pod_set, topology=replace(request, level=level, slices=slices))
    # Past the widest level the whole cluster is allowed, and closer is still better.
    wide = {"mode": "preferred", "level": tiers[-1]} if request.level else {}
    return replace(pod_set, topology=replace(request, slices=slices, **wide))  # type: ignore[arg-type]


def priority_of(workload: Workload, catalog: CatalogView) -> int:
    return max(
        (
            catalog.priority(each.priority_class) if each.priority is None else each.priority
            for each in workload.pod_sets
        ),
        default=0,
    )
