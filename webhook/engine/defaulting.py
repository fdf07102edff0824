"""A pod set as it will be stored, with what other objects add to it."""

from dataclasses import replace

from webhook.engine.devices.demands import requests_under
from webhook.engine.flavors import flavor_choices
from webhook.engine.pod_by_pod import MAX_PODS
from webhook.engine.view import PolicyView
from webhook.model import keys
from webhook.model.quantities import is_extended, total
from webhook.model.selectors import Toleration
from webhook.model.text import is_among
from webhook.model.workload import PodSet, Workload
from webhook.policy.compiled import Policy, Queue
from webhook.policy.settings import Behaviour, Settings
from webhook.workloads.pod_rules import with_own_labels
from webhook.workloads.tiers import tiers_as_levels

UNBOUND_VOLUMES = "volume claims that are not bound"


def defaulted(
    workload: Workload, pod_set: PodSet, behaviour: Behaviour, view: PolicyView, queue: Queue | None = None
) -> PodSet:
    catalog = view.catalog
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
    for plugin in view.plugins:
        pod_set = plugin.default(pod_set, behaviour, workload.placeable)
    for plugin in view.plugins:
        pod_set = plugin.settle(workload, pod_set, view.policy, queue)
    for claim in pod_set.volume_claims:
        if (affinities := catalog.volume_affinities(workload.namespace, claim)) is not None:
            pod_set = replace(pod_set, affinities=pod_set.affinities + affinities)
        elif not catalog.static_claim(workload.namespace, claim):
            pod_set = _not_modelling(pod_set, UNBOUND_VOLUMES)
    rules = pod_set.rules
    if pod_set.count > MAX_PODS and (
        rules.spread or any(each.topology_key != keys.HOSTNAME for each in rules.anti_affinity)
    ):
        pod_set = _not_modelling(pod_set, f"spread or anti-affinity across domains for more than {MAX_PODS} pods")
    return with_own_labels(workload, _on_this_cluster(pod_set, view.policy.settings))


def _not_modelling(pod_set: PodSet, what: str) -> PodSet:
    return pod_set if what in pod_set.unmodelled else replace(pod_set, unmodelled=(*pod_set.unmodelled, what))


def _on_this_cluster(pod_set: PodSet, settings: Settings) -> PodSet:
    """The pod set as this cluster's API server and scheduler will take its devices."""
    devices = list(filter(is_extended, pod_set.requests))
    if ignored := {name for name in devices if is_among(name, settings.ignored_resources)}:
        pod_set = replace(pod_set, quota_only=pod_set.quota_only | ignored)
    if settings.extended_resource_toleration:
        own = requests_under(pod_set, ())
        given = (Toleration(name, "Exists", effect="NoSchedule") for name in devices if name in own)
        pod_set = replace(pod_set, tolerations=tuple(dict.fromkeys((*pod_set.tolerations, *given))))
    return pod_set


def with_levels(pod_sets: tuple[PodSet, ...], policy: Policy, queue: Queue | None) -> tuple[PodSet, ...]:
    """The pod sets, with any tiers that they name as levels of the queue's Topology."""
    if not any(each.topology and each.topology.by_tier for each in pod_sets):
        return pod_sets
    trees = [choice.levels for each in pod_sets for choice in flavor_choices(policy, queue, each) if choice.flavors]
    levels = next(filter(None, trees or policy.topologies.values()), ())
    return tuple(tiers_as_levels(each, levels) for each in pod_sets)


def priority_of(workload: Workload, view: PolicyView) -> int:
    if workload.settled_priority is not None:
        return workload.settled_priority
    if (value := view.policy.priorities.get(workload.priority_class)) is not None:
        return value
    return view.catalog.highest_priority(
        each.priority_class if each.priority is None else each.priority for each in workload.pod_sets
    )
