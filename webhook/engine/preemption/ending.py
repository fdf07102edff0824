"""For a waiter that evicts nobody: the work that will end by itself, the soonest first."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from webhook.engine.flavors import merged
from webhook.engine.others import Running
from webhook.engine.preemption.rules import Candidate, Rule
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import NodeSnapshot
from webhook.engine.topology.tree import IntArray
from webhook.model.decision import Assignment, EvictionReason

# The rank of work without a time limit.
_UNKNOWN = 2**61


class Ending(Rule):
    def queues(self) -> Iterable[str]:
        return self.request.policy.queues

    def among(self, running: Iterable[Running]) -> Iterator[Candidate]:
        for each in running:
            if not each.endless and each.uid != self.request.uid:
                # The longer work has run, the longer it tends to run on.
                yield Candidate(0, each.ends_at or _UNKNOWN, -each.admitted_at, each.identity.name, each.uid, each)

    def reason(self, candidate: Candidate) -> EvictionReason:
        return EvictionReason.TIME_LIMIT

    def uses_contested(self, candidate: Candidate) -> bool:
        queue = self.request.policy.queues[candidate.running.queue]
        return queue.pool.root is self.request.queue.pool.root and super().uses_contested(candidate)


def lacking(resolved: ResolvedWorkload, plan: Sequence[Assignment], nodes: NodeSnapshot) -> int:
    """The plan's pods whose room is not free yet."""
    return sum(int(np.maximum(-spare, 0).sum()) for spare in _spare(resolved, plan, nodes))


def has_other_room(resolved: ResolvedWorkload, plan: Sequence[Assignment], nodes: NodeSnapshot) -> bool:
    """Whether some node has room for more of its pods than the plan has there."""
    return any((spare > 0).any() for spare in _spare(resolved, plan, nodes))


def _spare(resolved: ResolvedWorkload, plan: Sequence[Assignment], nodes: NodeSnapshot) -> Iterator[IntArray]:
    """For each pod set, by node: the pods that there is room for now, less those that the plan has there."""
    for pod_set, assignment in zip(resolved.pod_sets, plan, strict=True):
        spare = resolved.flavored(pod_set, merged(resolved.policy, assignment.flavors)).room(nodes).copy()
        for name, pods in assignment.nodes.items():
            spare[nodes.nodes.row_of(name)] -= pods
        yield spare
        nodes = nodes.keeping([assignment])
