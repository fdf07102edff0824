"""The hooks through which hardware rules take part, in the order in which a workload meets them.

The names follow kube-scheduler's. Every hook has a default that does nothing, and none may do I/O.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from webhook.model.pod_rules import NOBODY, Neighbor

if TYPE_CHECKING:
    from webhook.engine.filters import NodeRule
    from webhook.engine.flavors import FlavorChoice
    from webhook.engine.room import Need, NodeSnapshot, PodSetInFlavor
    from webhook.engine.topology.tree import BoolArray, IntArray
    from webhook.engine.view import NodeView
    from webhook.model.decision import Assignment, Decision
    from webhook.model.nodes import Node
    from webhook.model.obstacles import FlavorMismatch, Obstacle
    from webhook.model.quantities import Resources
    from webhook.model.raw import Raw
    from webhook.model.watched import Key, WatchedKind
    from webhook.model.workload import Identity, PodSet, Workload
    from webhook.policy.compiled import Policy, Queue
    from webhook.policy.settings import Behaviour
    from webhook.workloads.adapter import Source


class NodeUse(NamedTuple):
    """Pods of one size that take room on one node. A negative number of them gives it back."""

    node: str
    requests: Resources
    pods: int
    guaranteed: bool = False
    # False while they are only planned.
    bound: bool = False
    neighbor: Neighbor = NOBODY
    # The items of their assignment's `plugins`.
    plugins: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class PatchTarget:
    """A pod or a pod template that is about to be patched."""

    pod_set: PodSet
    # None until it is planned.
    assignment: Assignment | None
    behaviour: Behaviour
    # The job object around a template; None for a pod.
    job: Raw | None
    is_child: bool
    # Whether gpuwarden sees it for the first time, when it can still be given a scheduler.
    is_new: bool


@dataclass(frozen=True, slots=True)
class Patch:
    annotations: Mapping[str, str] = field(default_factory=dict)
    # Used only if neither the pod nor the policy names one.
    scheduler: str | None = None


class GroupConstraint(Protocol):
    """A rule on the nodes that the pod sets of one job may take together."""

    def applies_to(self, pod_set: PodSet) -> bool: ...

    def allowed_nodes(self, needs: Sequence[Need], snapshot: NodeSnapshot) -> Iterator[BoolArray]:
        """Sets of nodes that keep the rule, the best first."""

    def in_rank_order(self, plan: dict[str, int], need: Need) -> dict[str, int]: ...

    def assign(self, assignment: Assignment, flavored: PodSetInFlavor, pin: str) -> Assignment: ...

    def explain(self, needs: Sequence[Need], snapshot: NodeSnapshot) -> Obstacle:
        """Why they do not fit, when they would without the rule."""


class Plugin:
    """One instance serves one node index, and may keep an index of its own."""

    # Its key in PodSet.plugins, PodSetInFlavor.preferences and NodeSnapshot.overlays.
    name: ClassVar[str]
    watched_kinds: ClassVar[tuple[WatchedKind, ...]] = ()
    # The annotations that `patch` may write.
    annotations: ClassVar[tuple[str, ...]] = ()

    def __init__(self, nodes: NodeView) -> None:
        self.nodes = nodes

    # Reading. This runs without the state's lock, so it must not look at nodes or at an index.

    def read(self, source: Source, pod_sets: list[PodSet]) -> list[PodSet]:
        """The pod sets, with what the object asks of this plugin."""
        return pod_sets

    def governs(self, pod_set: PodSet) -> bool:
        """Whether this request alone makes the workload gpuwarden's business."""
        return False

    # Validating.

    def default(self, pod_set: PodSet, behaviour: Behaviour, placeable: bool) -> PodSet:
        """The pod set, with what its queue's settings add."""
        return pod_set

    def settle(self, workload: Workload, pod_set: PodSet, policy: Policy, queue: Queue | None) -> PodSet:
        """After every `default`: the pod set, with what depends on its queue's nodes or on other pods."""
        return pod_set

    def validate(self, pod_set: PodSet, policy: Policy, queue: Queue | None) -> Decision | None:
        """The refusal of a request that none of the queue's flavors could serve."""
        return None

    def mismatch(self, pod_set: PodSet, policy: Policy, choice: FlavorChoice) -> FlavorMismatch | None:
        """Why it cannot take this flavor, whatever the nodes."""
        return None

    # Placing.

    def required(self, pod_set: PodSet, choice: FlavorChoice) -> NodeRule | None:
        """What a node must be."""
        return None

    def preferred(self, pod_set: PodSet, choice: FlavorChoice) -> NodeRule | None:
        """What a node should be. Every flavor is tried with this rule before any is tried without."""
        return None

    def filter(self, flavored: PodSetInFlavor, snapshot: NodeSnapshot, room: IntArray) -> IntArray:
        """`room`, in pods for each node, less those that the plugin rules out."""
        return room

    def prefer(self, flavored: PodSetInFlavor, snapshot: NodeSnapshot) -> Iterable[object]:
        """Stricter ways to filter, the best first. `filter` finds each in `flavored.preferences`."""
        return ()

    def places_together(self, pod_set: PodSet) -> bool:
        """Whether it is planned as one with its job's other such pod sets."""
        return False

    def constraint(
        self, needs: Sequence[Need], snapshot: NodeSnapshot, policy: Policy, identity: Identity | None
    ) -> GroupConstraint | None:
        return None

    def after(self, snapshot: NodeSnapshot, pod_set: PodSet, pods_by_row: Mapping[int, int]) -> object | None:
        """Its overlay once these pods are planned too; None to keep the one that it has."""
        return None

    def without(self, freed: Sequence[NodeUse], plans: Iterable[Identity]) -> object | None:
        """Its overlay for a cluster without these pods and these jobs' plans. It must leave its index as it is."""
        return None

    def assign(self, assignment: Assignment, flavored: PodSetInFlavor, snapshot: NodeSnapshot, pin: str) -> Assignment:
        """The assignment, with the pin and the stamp keys that the plugin needs."""
        return assignment

    def replacement_nodes(self, assignment: Assignment, policy: Policy) -> BoolArray | None:
        """Where a pod may go when it cannot use its planned node; None for anywhere."""
        return None

    # Answering.

    def explain(self, flavored: PodSetInFlavor, snapshot: NodeSnapshot, count: int) -> Obstacle | None:
        """Why the pods do not fit, if its `filter` is the cause."""
        return None

    def warn_about_request(self, pod_set: PodSet) -> Iterable[str]:
        return ()

    def warn_about_plan(self, pod_set: PodSet, assignment: Assignment, choice: FlavorChoice) -> Iterable[str]:
        return ()

    def patch(self, target: PatchTarget) -> Patch | None:
        return None

    # Keeping its index.

    def put(self, resource: str, key: Key, record: object | None) -> bool:
        """Takes in an object of one of `watched_kinds`, and returns whether anything changed."""
        return False

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        return

    def reserve(self, row: int, use: NodeUse) -> None:
        """Notes pods that come to a node, or, with a negative number, unreserves those that leave it."""
        return

    def plan_changed(self, identity: Identity, assignments: Iterable[Assignment]) -> None:
        return
