"""kube-scheduler's filters that depend on other pods, as limits on the pods that each node can take."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from webhook.engine.topology.tree import BoolArray, IntArray
from webhook.engine.volumes import volume_choices
from webhook.model.pod_rules import NO_RULES, HostPort, Neighbor, PodTerm, Rule
from webhook.model.selectors import Requirement
from webhook.model.workload import PodSet

if TYPE_CHECKING:
    from webhook.engine.room import NodeSnapshot, PodSetInFlavor

_ANY_NUMBER = 2**40


@dataclass(frozen=True, slots=True)
class Selected:
    # None for all.
    filed_under: frozenset[str] | None
    selector: tuple[Requirement, ...]
    with_terminating: bool = True

    def __call__(self, pod: Neighbor) -> bool:
        if self.filed_under is not None and pod.namespace not in self.filed_under:
            return False
        labels = pod.labels
        return (self.with_terminating or not pod.terminating) and all(each.matches(labels) for each in self.selector)


@dataclass(frozen=True, slots=True)
class _UsesPort:
    port: HostPort

    @property
    def filed_under(self) -> Iterable[Hashable]:
        return (self.port.port,)

    def __call__(self, pod: Neighbor) -> bool:
        return any(map(self.port.conflicts, pod.ports))


@dataclass(frozen=True, slots=True)
class _HasTerm:
    term: PodTerm

    @property
    def filed_under(self) -> Iterable[Hashable]:
        return (self.term,)

    def __call__(self, pod: Neighbor) -> bool:
        return self.term in pod.anti_affinity


def selected_by(terms: Sequence[PodTerm], pod: Neighbor, snapshot: NodeSnapshot) -> Selected:
    """The pods that match every one of these terms of the pod."""
    nodes = snapshot.nodes
    if any(each.selector is None for each in terms):
        return Selected(frozenset(), ())
    selector = tuple(requirement for each in terms for requirement in each.selector or ())
    limited = [each for each in terms if each.namespace_selector != ()]
    if not limited:
        return Selected(None, selector)
    by_selector = limited[0].namespace_selector is not None
    names = {*nodes.neighbors.namespaces, pod.namespace} if by_selector else limited[0].namespaces
    covered = (
        name for name in names if all(each.covers(name, nodes.catalog.namespace_labels(name)) for each in limited)
    )
    return Selected(frozenset(covered), selector)


def by_domain(domains: IntArray, pods: IntArray) -> IntArray:
    """From pods on each node to pods in each domain. Nodes without the label, which are domain 0, count none."""
    counts = np.bincount(domains, pods, minlength=1).astype(np.int64)
    counts[0] = 0
    return counts


def limits(flavored: PodSetInFlavor, snapshot: NodeSnapshot) -> Iterator[tuple[Rule, IntArray]]:
    """For each hard rule that applies, the most pods that it allows on each node, taken by itself."""
    if not flavored.placeable:
        return
    rules, pod, applying = flavored.pod_set.rules, flavored.pod_set.neighbor, flavored.applying
    if Rule.REPELLED in applying:
        for term in _repelling(pod, snapshot):
            yield Rule.REPELLED, _unless(_near(term, snapshot.count(_HasTerm(term)), snapshot))
    if Rule.VOLUMES in applying and (choices := volume_choices(flavored.pod_set, snapshot)) is not None:
        yield Rule.VOLUMES, _unless(choices == 0)
    if rules is NO_RULES:
        return
    for port in rules.ports if Rule.HOST_PORTS in applying else ():
        yield Rule.HOST_PORTS, (snapshot.count(_UsesPort(port)) == 0).astype(np.int64)
    for term in rules.anti_affinity if Rule.ANTI_AFFINITY in applying else ():
        selected = selected_by((term,), pod, snapshot)
        yield Rule.ANTI_AFFINITY, _unless(_near(term, snapshot.count(selected), snapshot))
        if selected(pod):
            yield Rule.ANTI_AFFINITY, np.where(snapshot.nodes.domains(term.topology_key) > 0, 1, _ANY_NUMBER)
    for each in rules.spread if Rule.SPREAD in applying else ():
        yield Rule.SPREAD, _unless(snapshot.nodes.domains(each.term.topology_key) == 0)
    if rules.affinity and Rule.AFFINITY in applying:
        # The pods that it asks for may yet come, so their lack says nothing about idle nodes.
        anywhere = snapshot.ideal or is_first_of_its_kind(flavored, snapshot)
        pods = snapshot.count(selected_by(rules.affinity, pod, snapshot))
        for term in rules.affinity:
            usable = snapshot.nodes.domains(term.topology_key) > 0 if anywhere else _near(term, pods, snapshot)
            yield Rule.AFFINITY, _unless(~usable)


def is_first_of_its_kind(flavored: PodSetInFlavor, snapshot: NodeSnapshot) -> bool:
    """Whether its affinity is to pods like itself, and there is none yet. The first may then go anywhere."""
    terms, pod = flavored.pod_set.rules.affinity, flavored.pod_set.neighbor
    if not (terms and Rule.AFFINITY in flavored.applying and (selected := selected_by(terms, pod, snapshot))(pod)):
        return False
    pods = replace(snapshot, ideal=False).count(selected)
    return not any(_near(term, pods, snapshot).any() for term in terms)


def together(flavored: PodSetInFlavor, snapshot: NodeSnapshot) -> list[IntArray]:
    """Numberings of the nodes, in each of which all its pods must have the number of the first."""
    if not flavored.placeable:
        return []
    terms = flavored.pod_set.rules.affinity if is_first_of_its_kind(flavored, snapshot) else ()
    choices = volume_choices(flavored.pod_set, snapshot) if Rule.VOLUMES in flavored.applying else None
    shared = [snapshot.nodes.domains(each.topology_key) for each in terms] + ([] if choices is None else [choices])
    demand = flavored.pod_set.demand
    return [*shared, np.arange(1, len(snapshot.nodes.rows) + 1)] if demand and demand.needs_one_node else shared


def depends_on_siblings(pod_set: PodSet, snapshot: NodeSnapshot) -> bool:
    """Whether the node that one pod gets can rule out nodes for the next, other than by filling them."""
    rules, pod = pod_set.rules, pod_set.neighbor
    unbound = (snapshot.nodes.catalog.static_claim(pod.namespace, name) for name in pod.claims)
    return bool(rules.ports or rules.anti_affinity or rules.affinity or rules.spread or any(unbound))


def _repelling(pod: Neighbor, snapshot: NodeSnapshot) -> list[PodTerm]:
    planned = (term for _, use in snapshot.changes for term in use.neighbor.anti_affinity)
    terms = dict.fromkeys((*snapshot.nodes.neighbors.anti_affinity_in(pod.namespace), *planned))
    if not terms:
        return []
    labels, of_namespace = pod.labels, snapshot.nodes.catalog.namespace_labels(pod.namespace)
    return [each for each in terms if each.selects(labels) and each.covers(pod.namespace, of_namespace)]


def _near(term: PodTerm, pods: IntArray, snapshot: NodeSnapshot) -> BoolArray:
    """The nodes that share the term's domain with any of these pods."""
    domains = snapshot.nodes.domains(term.topology_key)
    return by_domain(domains, pods)[domains] > 0


def _unless(barred: BoolArray) -> IntArray:
    return np.where(barred, 0, _ANY_NUMBER)
