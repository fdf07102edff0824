"""Finding nodes for pod sets whose flavor has the quota."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

from webhook.engine import placement
from webhook.engine.filters import labelled, passing
from webhook.engine.flavors import FlavorChoice, merged
from webhook.engine.guarantees import guarantee_shortfall
from webhook.engine.quota import Ledger
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import Need, NodeSnapshot
from webhook.engine.topology.groups import plan_together, why_not
from webhook.engine.warnings import warnings_for
from webhook.model.decision import Assignment
from webhook.model.obstacles import Obstacle
from webhook.model.quantities import scaled, total
from webhook.model.workload import PodSet

# Working out why nodes fall short costs more than finding that they do, and is often not needed.
LazyObstacle = Callable[[], Obstacle]


class Placed(NamedTuple):
    assignment: Assignment
    # The pods that it newly puts on each node.
    added: Mapping[str, int]


class Placer(Protocol):
    """All that `decide` asks about nodes. `audit replay` answers from a record."""

    def order(self, pod_set: PodSet, choices: list[FlavorChoice]) -> list[FlavorChoice]:
        """The flavors to try."""

    def kept_for_others(self, resolved: ResolvedWorkload, needs: Sequence[Need], ledger: Ledger) -> Obstacle | None:
        """What other queues are guaranteed, if these pods would take it."""

    def place(self, resolved: ResolvedWorkload, needs: Sequence[Need]) -> list[Placed] | LazyObstacle: ...

    def after(self, pod_set: PodSet, added: Mapping[str, int]) -> "Placer": ...

    def idle(self) -> "Placer":
        """A placer for the same nodes, idle and healthy."""

    def avoiding(self, nodes: tuple[str, ...]) -> "Placer": ...

    def preferring(self, resolved: ResolvedWorkload) -> "Placer | None":
        """A placer for only the nodes that plugins prefer for it; None when they prefer all."""

    def warnings(self, resolved: ResolvedWorkload, assignments: Sequence[Assignment]) -> Iterable[str]: ...


@dataclass(frozen=True, slots=True)
class NodePlacer:
    snapshot: NodeSnapshot

    def order(self, pod_set: PodSet, choices: list[FlavorChoice]) -> list[FlavorChoice]:
        return choices

    def kept_for_others(self, resolved: ResolvedWorkload, needs: Sequence[Need], ledger: Ledger) -> Obstacle | None:
        if not resolved.policy.guaranteed_queues:
            return None
        wanted = total(scaled(each.flavored.pod_set.requests, each.more) for each in needs)
        return guarantee_shortfall(resolved.policy, resolved.queue, ledger, self.snapshot, wanted)

    def place(self, resolved: ResolvedWorkload, needs: Sequence[Need]) -> list[Placed] | LazyObstacle:
        snapshot, policy = self.snapshot, resolved.policy
        constraints = (each.constraint(needs, snapshot, policy, resolved.identity) for each in resolved.plugins)
        constraint = next(filter(None, constraints), None)
        plans = plan_together(needs, snapshot, constraint)
        if plans is None:
            return partial(why_not, needs, snapshot, constraint)
        pin, placed = policy.behaviour(resolved.queue_name).pin, []
        for need, plan in zip(needs, plans, strict=True):
            assignment = placement.planned(need.flavored, snapshot, total((need.kept, plan)), pin)
            placed.append(Placed(constraint.assign(assignment, need.flavored, pin) if constraint else assignment, plan))
        return placed

    def after(self, pod_set: PodSet, added: Mapping[str, int]) -> "NodePlacer":
        return NodePlacer(self.snapshot.after(pod_set, added))

    def idle(self) -> "NodePlacer":
        return NodePlacer(NodeSnapshot(self.snapshot.nodes, ideal=True))

    def avoiding(self, nodes: tuple[str, ...]) -> "NodePlacer":
        return NodePlacer(replace(self.snapshot, avoid=nodes)) if nodes else self

    def preferring(self, resolved: ResolvedWorkload) -> "NodePlacer | None":
        nodes, any_flavor = self.snapshot.nodes, merged(resolved.policy, ())
        rules = (plugin.preferred(each, any_flavor) for each in resolved.pod_sets for plugin in resolved.plugins)
        if any((nodes.matching(labelled(())) != nodes.matching(passing(rule))).any() for rule in rules if rule):
            return NodePlacer(replace(self.snapshot, preferred_only=True))
        return None

    def warnings(self, resolved: ResolvedWorkload, assignments: Sequence[Assignment]) -> Iterable[str]:
        return warnings_for(resolved, assignments)
