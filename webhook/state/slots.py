"""The node room that a plan keeps for pods that do not exist yet."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from webhook.engine.plugin import NodeUse
from webhook.model.decision import Assignment
from webhook.state.node_index import NodeIndex


class SlotBook:
    """Holds the first `wanted` of one pod set's vacant slots in the node index."""

    def __init__(self, assignment: Assignment, nodes: NodeIndex) -> None:
        self.assignment = assignment
        self.held: dict[str, int] = {}
        self._nodes = nodes
        # Set while every vacant slot is held, which lets one pod event cost one node's update.
        self._vacancies: int | None = None

    @cached_property
    def by_rank(self) -> list[str]:
        return [name for name, pods in self.assignment.nodes.items() for _ in range(min(pods, self.assignment.count))]

    def settle(self, filled: Mapping[str, int], wanted: int, touched: Iterable[str] | None) -> None:
        """`touched` names the nodes whose entry in `filled` changed; None means any."""
        plan = self.assignment.nodes
        if self._vacancies is not None and touched is not None:
            for name in touched:
                self._vacancies += self._hold(name, max(0, plan.get(name, 0) - filled.get(name, 0)))
            if wanted >= self._vacancies:
                return
        held, vacancies, left = {}, 0, wanted
        for name, pods in plan.items():
            if (vacant := pods - filled.get(name, 0)) <= 0:
                continue
            vacancies += vacant
            if left <= 0:
                break
            held[name] = min(vacant, left)
            left -= vacant
        for name in [*held, *(self.held.keys() - held.keys())]:
            self._hold(name, held.get(name, 0))
        self._vacancies = vacancies if vacancies <= wanted else None

    def release(self) -> None:
        for name in list(self.held):
            self._hold(name, 0)
        self._vacancies = None

    def _hold(self, name: str, pods: int) -> int:
        change = pods - self.held.get(name, 0)
        if change:
            self._nodes.use(NodeUse(name, self.assignment.requests, change, self.assignment.guaranteed))
            if pods:
                self.held[name] = pods
            else:
                del self.held[name]
        return change
