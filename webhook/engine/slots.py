"""Giving one pod of an admitted Job a slot of the Job's plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from webhook.engine.flavor_assigner import quota_shortfall
from webhook.engine.moves import Child
from webhook.engine.quota import Ledger
from webhook.engine.resolving import lacks_claims
from webhook.engine.validation import accelerators, check_against_queue, guard
from webhook.engine.view import ClusterView, NodeView
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.obstacles import Objection, Obstacle
from webhook.model.pod_rules import NO_RULES, NOBODY, Neighbor
from webhook.model.quantities import excess
from webhook.model.text import listed
from webhook.model.workload import Workload


@dataclass(frozen=True, slots=True)
class Slots:
    """One pod set of an admitted root, as its next child finds it."""

    queue: str
    assignment: Assignment
    # The planned node of each rank.
    by_rank: Sequence[str]
    # Slots that no pod fills and that are still reserved, by planned node.
    vacant: Mapping[str, int]
    # How many more pods may exist, and how many of those that do are being deleted.
    spare: int
    terminating: int = 0
    # Those being deleted, by slot and node; and all pods, by slot.
    leaving: Mapping[tuple[str, str], int] = field(default_factory=dict)
    filled: Mapping[str, int] = field(default_factory=dict)
    # What stands in a vacant slot, for other pods to keep away from or stay near.
    neighbor: Neighbor = NOBODY
    # Nodes whose kubelet turned one of the root's pods away, and whether a new plan could get it off them.
    rejecting: tuple[str, ...] = ()
    can_replan: bool = False
    # Whether the root has a pod past its gate, in any pod set.
    root_runs: bool = False

    def stranded(self, nodes: NodeView) -> Counter[str]:
        """Counts, by slot, the pods that will go on terminating, since no kubelet is there to finish them off."""
        found = Counter[str]()
        for (slot, node), pods in self.leaving.items():
            if is_lost(node, nodes):
                found[slot] += pods
        return found


def is_lost(name: str, nodes: NodeView) -> bool:
    node = nodes.node(name)
    return bool(name) and not (node and node.ready)


def decide_child(workload: Workload, rank: int | None, slots: Slots, state: ClusterView) -> Decision:
    """Admits it to one node, or has it wait behind the gate. The assignment's requests are the slot's."""
    policy = state.policy
    if refused := guard(workload, policy):
        return refused
    assignment, queue = slots.assignment, policy.queues.get(slots.queue)
    child = Child.of(workload, slots, state)
    pod_set = child.flavored.pod_set
    stranded = slots.stranded(state.nodes)
    if slots.spare + stranded.total() <= 0:
        return waits_for_slot(slots.queue)
    if (demand := pod_set.demand) and demand.missing:
        return Decision(Verdict.WAIT, Reason.OVER_QUOTA, slots.queue, obstacles=(lacks_claims(demand.missing),))
    if demand and (refused := check_against_queue(pod_set, policy, queue, state.plugins)):
        return refused
    # A stranded pod may still be running, so it keeps its charge, and its replacement needs quota of its own.
    if extra := excess(pod_set.requests, assignment.requests if slots.spare > 0 else {}):
        if accelerators(policy, replace(pod_set, requests=extra)) and (
            refused := check_against_queue(pod_set, policy, queue, state.plugins)
        ):
            return refused
        if short := quota_shortfall(policy, queue, Ledger(state.usage), assignment.flavors, extra, 1, {}):
            obstacles = (short,) if slots.spare > 0 else (short, _held_by_stranded(slots, state.nodes))
            return Decision(Verdict.WAIT, Reason.OVER_QUOTA, slots.queue, obstacles=obstacles)
    one = replace(
        assignment, count=1, soft=bool(pod_set.unmodelled) or (assignment.soft and pod_set.rules is not NO_RULES)
    )
    one = replace(one, claims=demand.charges if demand else ())
    if not assignment.nodes:
        return Decision(Verdict.ADMIT, Reason.ADMITTED, slots.queue, (one,))
    own = slots.by_rank[rank] if rank is not None and 0 <= rank < len(slots.by_rank) else None
    usable = [
        *slots.vacant,
        *(name for name, pods in stranded.items() if slots.filled[name] - pods < assignment.nodes.get(name, 0)),
    ]
    if own not in usable and slots.terminating > stranded.total() and (own or not usable):
        # Its own slot is about to be free again; taking another would swap two ranks.
        return waits_for_slot(slots.queue)
    candidates, confined = [own] if own and own in usable else usable, assignment.domain or assignment.slice_path
    found = child.place(candidates, slots.rejecting)
    if slots.rejecting and not found:
        # Unless it will be planned again, a node that turned it away is better than none.
        found = None if slots.can_replan and (confined or not slots.root_runs) else child.place(candidates, ())
    if found:
        slot, node = found
        return Decision(Verdict.ADMIT, Reason.ADMITTED, slots.queue, (replace(one, nodes={node: 1}),), slot=slot)
    where = "its required domain" if confined else "its flavor"
    cause = f"cannot use its planned node, and no other node of {where} has room"
    return Decision(Verdict.WAIT, Reason.NO_ROOM, slots.queue, obstacles=(Objection(cause, lasting=False),))


def waits_for_slot(queue: str) -> Decision:
    cause = "waits for a slot: its owner is not running, or has as many pods as it was admitted with"
    return Decision(Verdict.WAIT, Reason.OVER_QUOTA, queue, obstacles=(Objection(cause, lasting=False),))


def _held_by_stranded(slots: Slots, nodes: NodeView) -> Obstacle:
    lost = listed(sorted({node for _, node in slots.leaving if is_lost(node, nodes)}))
    cause = (
        f"replaces a pod that is still terminating on the lost node {lost}, and still holds its quota. "
        "If that node is really down, remove the old pod with kubectl delete pod --force"
    )
    return Objection(cause, lasting=False)
