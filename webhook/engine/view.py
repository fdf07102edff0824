"""What the engine may ask about the cluster. The state layer answers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from webhook.engine.devices.demands import ClaimView
from webhook.engine.filters import NodeFilter
from webhook.engine.plugin import Plugin
from webhook.engine.topology.tree import BoolArray, IntArray, Tree
from webhook.model.decision import Charge
from webhook.model.nodes import Node
from webhook.model.pod_rules import Neighbor, PodTerm
from webhook.model.quantities import Resources
from webhook.model.selectors import NodeAffinity, Toleration
from webhook.model.volumes import Volume, VolumeClaim
from webhook.policy.compiled import Policy


@dataclass(frozen=True, slots=True)
class RuntimeClass:
    overhead: Resources = field(default_factory=dict)
    selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class PodTest(Protocol):
    """Picks out some pods. It must be hashable, and depend on nothing but the pod."""

    @property
    def filed_under(self) -> Iterable[Hashable] | None:
        """Where to look: in some namespaces, at one port number or at one anti-affinity term. None for everywhere."""

    def __call__(self, pod: Neighbor) -> bool: ...


class NeighborView(Protocol):
    @property
    def namespaces(self) -> Iterable[str]: ...

    @property
    def planned_claims(self) -> Mapping[tuple[str, str, int], int]:
        """How many pods that are not bound yet use each claim, by namespace, name and row."""

    def anti_affinity_in(self, namespace: str) -> Iterable[PodTerm]:
        """The required terms of pods on nodes that might apply to a pod of this namespace."""

    def count(self, test: PodTest, rows: int) -> IntArray: ...


class NodeView(Protocol):
    """Nodes as columns: every array has one entry for each of `rows`. Callers do not write to them."""

    @property
    def rows(self) -> Sequence[Node | None]: ...

    @property
    def count(self) -> int: ...

    def row_of(self, name: str) -> int | None: ...

    def node(self, name: str) -> Node | None: ...

    def capacity(self, resource: str) -> IntArray: ...

    def allocatable(self, resource: str) -> IntArray: ...

    def used(self, resource: str) -> IntArray: ...

    def potential(self, resource: str) -> IntArray:
        """What each node would offer were it healthy."""

    def used_for_good(self, resource: str) -> IntArray:
        """By DaemonSets and mirror pods."""

    def domains(self, label: str) -> IntArray:
        """A number from 1 for each value of the label; 0 without it."""

    def rows_within(self, affinities: tuple[NodeAffinity, ...]) -> Sequence[int]: ...

    @property
    def has_soft_taints(self) -> bool: ...

    @property
    def catalog(self) -> "CatalogView": ...

    def matching(self, node_filter: NodeFilter) -> BoolArray: ...

    def tree(self, levels: tuple[str, ...]) -> Tree: ...

    @property
    def neighbors(self) -> NeighborView: ...

    @property
    def plugins(self) -> Sequence[Plugin]: ...


class CatalogView(Protocol):
    @property
    def claims(self) -> ClaimView: ...

    def namespace_labels(self, namespace: str) -> Mapping[str, str]: ...

    def runtime_class(self, name: str) -> RuntimeClass | None: ...

    def highest_priority(self, priorities: Iterable[int | str]) -> int:
        """The highest of these numbers and of these PriorityClasses' values."""

    def never_preempts(self, priority_class: str) -> bool:
        """Whether the class, or else the default one, has `preemptionPolicy: Never`."""

    def volume_affinities(self, namespace: str, claim: str) -> tuple[NodeAffinity, ...] | None:
        """Where the claim's volume can be used; None unless it is bound."""

    def volumes(self) -> Mapping[str, Volume]: ...

    def claim(self, namespace: str, name: str) -> VolumeClaim | None: ...

    def static_claim(self, namespace: str, name: str) -> VolumeClaim | None:
        """The claim, if it waits for the scheduler to bind it to a volume that exists already."""


class PolicyView(Protocol):
    """All that it takes to find a workload's queue and to check its form."""

    @property
    def policy(self) -> Policy: ...

    @property
    def catalog(self) -> CatalogView: ...

    @property
    def plugins(self) -> Sequence[Plugin]: ...


class ClusterView(PolicyView, Protocol):
    @property
    def nodes(self) -> NodeView: ...

    @property
    def usage(self) -> Charge: ...
