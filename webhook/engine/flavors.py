"""The flavors that a pod set could take, in the order to try them."""

import itertools
from dataclasses import dataclass

from webhook.model.obstacles import FlavorMismatch
from webhook.model.selectors import NodeTerm, Taint, Toleration, first_untolerated
from webhook.model.text import listed
from webhook.model.workload import PodSet
from webhook.policy.compiled import Flavor, Policy, Queue, cached_by_policy

# With several resource groups the choices multiply.
_MAX_CHOICES = 256


@dataclass(frozen=True, slots=True)
class FlavorChoice:
    """One flavor from each resource group that the pod set uses, merged. It may hold none."""

    flavors: tuple[str, ...]
    labels: tuple[tuple[str, str], ...]
    taints: tuple[Taint, ...]
    tolerations: tuple[Toleration, ...]
    levels: tuple[str, ...]
    autoscaled: bool
    # The flavors themselves, for the settings that plugins read.
    members: tuple[Flavor, ...] = ()

    @property
    def name(self) -> str:
        return "+".join(self.flavors)


@cached_by_policy
def merged(policy: Policy, names: tuple[str, ...]) -> FlavorChoice:
    flavors = [policy.flavors[name] for name in names if name in policy.flavors]
    return FlavorChoice(
        flavors=names,
        labels=tuple(dict.fromkeys(pair for flavor in flavors for pair in flavor.labels.items())),
        taints=tuple(taint for flavor in flavors for taint in flavor.taints),
        tolerations=tuple(dict.fromkeys(each for flavor in flavors for each in flavor.tolerations)),
        levels=next((flavor.levels for flavor in flavors if flavor.levels), ()),
        autoscaled=any(flavor.autoscaled for flavor in flavors),
        members=tuple(flavors),
    )


def flavor_choices(policy: Policy, queue: Queue | None, pod_set: PodSet) -> list[FlavorChoice]:
    if queue and queue.spans_flavors:
        hardware = queue.hardware if any(map(policy.is_accelerator, pod_set.resources)) else ()
        return [merged(policy, (name,)) for name in hardware] or [_any_node(policy, pod_set)]
    resources = set(pod_set.resources)
    groups = [group for group in (queue.groups if queue else ()) if not resources.isdisjoint(group.resources)]
    if not groups:
        return [_any_node(policy, pod_set)]
    groups.sort(key=lambda group: not any(policy.is_accelerator(each) for each in group.resources))
    combinations = itertools.product(*(group.flavors for group in groups))
    return [merged(policy, names) for names in itertools.islice(combinations, _MAX_CHOICES)]


def _any_node(policy: Policy, pod_set: PodSet) -> FlavorChoice:
    wanted = set(pod_set.levels)
    levels = next((each for each in policy.topologies.values() if wanted and wanted <= set(each)), ())
    return FlavorChoice((), (), (), (), levels, autoscaled=False)


def mismatch(choice: FlavorChoice, pod_set: PodSet) -> FlavorMismatch | None:
    cause = _label_conflict(choice, pod_set) or _topology_conflict(choice, pod_set)
    if not cause and (taint := first_untolerated(choice.taints, pod_set.tolerations + choice.tolerations)):
        cause = f"it is only for pods that tolerate {taint}"
    return FlavorMismatch(choice.name, cause) if cause else None


def _label_conflict(choice: FlavorChoice, pod_set: PodSet) -> str:
    labels = dict(choice.labels)
    for key, value in choice.labels:
        if labels[key] != value:
            return f"its flavors disagree about the node label {key}"
        if pod_set.selector.get(key, value) != value:
            return f"its nodes have {key}={value}, and the nodeSelector asks for {pod_set.selector[key]}"

    def possible(term: NodeTerm) -> bool:
        return all(each.matches(labels) for each in term.labels if each.key in labels)

    if not all(any(map(possible, terms)) for terms in pod_set.affinities):
        return "its node labels contradict the required node or volume affinity"
    return ""


def _topology_conflict(choice: FlavorChoice, pod_set: PodSet) -> str:
    topologies = sorted({each.topology for each in choice.members} - {""})
    if pod_set.levels and topologies[1:]:
        return f"its flavors have different Topologies, {listed(topologies)}"
    for level in pod_set.levels:
        if level not in choice.levels:
            return f"it has no topology level {level}"
    return ""
