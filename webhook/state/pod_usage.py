"""What one pod costs, and who pays."""

from dataclasses import dataclass, field

from webhook.engine.plugin import NodeUse
from webhook.engine.quota import charge_for
from webhook.model.decision import Charge
from webhook.model.device_claims import ALLOCATED
from webhook.model.pod_rules import NOBODY, Neighbor
from webhook.model.quantities import Resources
from webhook.model.stamp import Stamp
from webhook.model.workload import NO_QUEUE
from webhook.policy.compiled import Policy, cached_by_policy
from webhook.state.reassignment import Matching, Reassigner
from webhook.state.records import JobRecord, PodAssignment, PodRecord

NO_CHARGE: Charge = {}


@dataclass(frozen=True, slots=True)
class PodUsage:
    # Where it is bound, or else planned.
    node: str
    requests: Resources
    queue: str = ""
    charge: Charge | None = None
    # For a child: its root's UID, pod set and slot, and the part of its charge that the root reserved.
    root: str = ""
    pod_set: str = ""
    slot: str = ""
    covered: Charge | None = None
    terminating: bool = False
    guaranteed: bool = False
    bound: bool = False
    neighbor: Neighbor = NOBODY
    plugins: tuple[tuple[str, str], ...] = ()
    flavors: tuple[str, ...] = ()
    # For a pod that pays for itself: its UID, and the pod.
    own_uid: str = ""
    record: PodRecord | None = field(default=None, compare=False)

    @property
    def payer(self) -> str:
        """The UID of the workload that it counts under; empty when it costs no quota."""
        return self.root or self.own_uid

    def on_node(self, pods: int = 1) -> NodeUse:
        return NodeUse(self.node, self.requests, pods, self.guaranteed, self.bound, self.neighbor, self.plugins)


def usage_of(pod: PodRecord, root: JobRecord | None, reassigner: Reassigner) -> PodUsage | None:
    """What a stored pod uses, and who pays.

    `root` is the job that its stamp names. Without a stamp, it is its nearest stamped ancestor, or else its owner.
    """
    policy, namespace = reassigner.policy, pod.identity.namespace
    if not pod.active:
        return None
    if namespace in policy.exempt_namespaces:
        return _uncharged(pod)
    if pod.assigned:
        usage = assigned_usage(namespace, pod.assigned, pod.requests, pod.neighbor, root, reassigner, pod)
        if policy.trusts_stamp(namespace, usage.queue):
            return usage
    elif root and root.stamp and (assigned := _as_child(pod, root, root.stamp)):
        usage = assigned_usage(namespace, assigned, pod.requests, pod.neighbor, root, reassigner, pod)
        if policy.trusts_stamp(namespace, usage.queue):
            return usage
    name = pod.queue_name or (root.queue_name if root else NO_QUEUE)
    if (name or any(map(policy.is_accelerator, pod.requests))) and (queue := reassigner.queue_named(namespace, name)):
        return _usage(PodAssignment("", queue), queue, pod.requests, pod.neighbor, None, reassigner, pod)
    return _uncharged(pod)


def _as_child(pod: PodRecord, root: JobRecord, stamp: Stamp) -> PodAssignment | None:
    """For a stamped job's pod that was made while we did not enforce."""
    plan = {each.name: each for each in stamp.assignments}
    alike = (name for name, each in plan.items() if each.requests == pod.requests)
    pod_set = pod.pod_set if pod.pod_set in root.counts else next(alike, next(iter(plan or root.counts), None))
    if pod_set is None:
        return None
    flavors = plan[pod_set].flavors if pod_set in plan else ()
    return PodAssignment("", stamp.queue, flavors, root=root.uid, pod_set=pod_set, slot=pod.node)


def _uncharged(pod: PodRecord) -> PodUsage | None:
    if not pod.node:
        return None
    return PodUsage(
        pod.node, pod.requests, guaranteed=pod.guaranteed, bound=True, neighbor=pod.neighbor, plugins=_allocated(pod)
    )


def _allocated(pod: PodRecord | None) -> tuple[tuple[str, str], ...]:
    return ((ALLOCATED, pod.claims.allocated),) if pod and pod.claims and pod.claims.allocated is not None else ()


def assigned_usage(
    namespace: str,
    assigned: PodAssignment,
    requests: Resources,
    neighbor: Neighbor,
    root: JobRecord | None,
    reassigner: Reassigner,
    pod: PodRecord | None = None,
) -> PodUsage:
    """What a pod with this assignment uses; without `pod`, one that is assumed."""
    # The pods of a job that has moved to another queue stay in the old one.
    if root and root.stamp and assigned.local_queue in ("", root.stamp.local_queue):
        queue = reassigner.queue(namespace, root.stamp, root.queue_name)
    else:
        name = pod.queue_name if pod and not assigned.root else None
        queue, root = reassigner.queue(namespace, assigned, name), None
    return _usage(assigned, queue, requests, neighbor, root, reassigner, pod)


def _usage(
    assigned: PodAssignment,
    queue: str,
    requests: Resources,
    neighbor: Neighbor,
    root: JobRecord | None,
    reassigner: Reassigner,
    pod: PodRecord | None,
) -> PodUsage:
    policy, at_slot = reassigner.policy, _matching_slot(assigned, root, reassigner)
    at_node = reassigner.on_node((pod and pod.node) or assigned.planned_node)
    flavors = reassigner.flavors(queue, assigned.flavors, requests, at_slot if at_node is None else at_node)
    covered = charge = _charge(policy, queue, flavors, tuple(requests.items()))
    if assigned.root:
        # It stands for what the root reserved for its slot, even from a node of another flavor.
        limits = requests if assigned.covered is None else assigned.covered
        inside = tuple((name, min(amount, limits.get(name, 0))) for name, amount in requests.items())
        covered = _charge(policy, queue, reassigner.flavors(queue, assigned.flavors, requests, at_slot), inside)
    node, payer = pod.node if pod else "", pod if charge and not assigned.root else None
    return PodUsage(
        node or assigned.planned_node,
        requests,
        queue,
        charge,
        assigned.root,
        assigned.pod_set,
        assigned.slot,
        covered,
        terminating=bool(pod and pod.terminating),
        guaranteed=bool(pod and pod.guaranteed) or assigned.guaranteed,
        bound=bool(node),
        neighbor=neighbor,
        plugins=assigned.plugins + _allocated(pod),
        flavors=flavors,
        own_uid=payer.uid if payer else "",
        record=payer,
    )


@cached_by_policy
def _charge(policy: Policy, queue: str, flavors: tuple[str, ...], requests: tuple[tuple[str, int], ...]) -> Charge:
    return charge_for(policy, queue, flavors, dict(requests))


def _matching_slot(assigned: PodAssignment, root: JobRecord | None, reassigner: Reassigner) -> Matching:
    """The flavors of its slot's node; those of its root's plan if that node is gone, or we gave it no slot."""
    found, plan = reassigner.on_node(assigned.slot), root.stamp if root else None
    planned = next((each for each in plan.assignments if each.name == assigned.pod_set), None) if plan else None
    if plan and planned:
        in_plan = assigned.slot in planned.nodes
        if found is None if in_plan else not (assigned.id and (assigned.slot or planned.nodes)):
            return reassigner.of_plan(plan, planned, root)
    return reassigner.without_node(assigned.flavors, assigned.selector or {}) if found is None else found
