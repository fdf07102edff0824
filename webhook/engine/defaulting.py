"""A pod set as it will be stored, with what other objects add to it."""

from collections.abc import Iterable
from dataclasses import replace

from webhook.engine.flavors import flavor_choices
from webhook.engine.plugin import Plugin
from webhook.engine.view import CatalogView
from webhook.model.quantities import total
from webhook.model.workload import PodSet, Workload
from webhook.policy.compiled import Policy, Queue
from webhook.policy.settings import Behaviour
from webhook.workloads.tiers import tiers_as_levels

UNBOUND_VOLUMES = "volume claims that are not bound"


def defaulted(
    workload: Workload, pod_set: PodSet, behaviour: Behaviour, catalog: CatalogView, plugins: Iterable[Plugin]
) -> PodSet:
    from_policy = behaviour.runtime_class_name if workload.placeable else None
    if (name := pod_set.runtime_class or from_policy) and (runtime := catalog.runtime_class(name)):
        pod_set = replace(
            pod_set,
            requests=pod_set.requests if pod_set.has_overhead else total((pod_set.requests, runtime.overhead)),
            selector={**runtime.selector, **pod_set.selector},
            tolerations=pod_set.tolerations + runtime.tolerations,
        )
    if behaviour.scheduler_name and not pod_set.scheduler and workload.placeable:
        pod_set = replace(pod_set, scheduler=behaviour.scheduler_name)
    for plugin in plugins:
        pod_set = plugin.default(pod_set, behaviour, workload.placeable)
    for claim in pod_set.volume_claims:
        affinities = catalog.volume_affinities(workload.namespace, claim)
        if affinities is not None:
            pod_set = replace(pod_set, affinities=pod_set.affinities + affinities)
        elif UNBOUND_VOLUMES not in pod_set.unmodelled:
            pod_set = replace(pod_set, unmodelled=(*pod_set.unmodelled, UNBOUND_VOLUMES))
    return pod_set


def with_levels(pod_sets: tuple[PodSet, ...], policy: Policy, queue: Queue | None) -> tuple[PodSet, ...]:
    """The pod sets, with any tiers that they name as levels of the queue's Topology."""
    if not any(each.topology and each.topology.by_tier for each in pod_sets):
        return pod_sets
    trees = [choice.levels for each in pod_sets for choice in flavor_choices(policy, queue, each) if choice.flavors]
    levels = next(filter(None, trees or policy.topologies.values()), ())
    return tuple(tiers_as_levels(each, levels) for each in pod_sets)


def priority_of(workload: Workload, catalog: CatalogView) -> int:
    return catalog.highest_priority(
        each.priority_class if each.priority is None else each.priority for each in workload.pod_sets
    )
