"""Repair: what is done about a pod that cannot start where it was planned."""

from collections.abc import Callable

from webhook.engine.slots import is_lost
from webhook.model.avoiding import domain_place, flavor_place
from webhook.model.decision import EvictionReason
from webhook.model.instant import Instant
from webhook.model.stamp import State
from webhook.model.text import listed
from webhook.model.workload import Identity
from webhook.scheduler.actions import Cycle, Delete, Evict, Notify
from webhook.scheduler.in_flight import Writes
from webhook.scheduler.stuck import GRACE_SECONDS, StuckPins, is_doomed
from webhook.scheduler.ungate import Unplaceable
from webhook.state.cluster import ClusterState
from webhook.state.records import PodRecord
from webhook.state.stale import stale_kinds
from webhook.workloads.adapter import Stop

# After this many, the cause is more likely common to the flavor's nodes.
_FAILURES_IN_ONE_FLAVOR = 2
_CANNOT_STOP = {
    Stop.GATE: "It would not survive a suspension: delete the pod, or the job, to have it placed afresh.",
    Stop.NEVER: "It is a work queue with a success, so stopped pods would not come back: delete the stuck pod.",
}


class Repairer:
    def __init__(self, writes: Writes, new_id: Callable[[], str]) -> None:
        self._writes, self._new_id = writes, new_id
        self._pins = StuckPins()
        self._terminating_since: dict[str, float] = {}
        self._told: set[str] = set()

    def forget(self) -> None:
        """Starts the timeouts afresh. While the API server is away, no pod can be bound either."""
        self._pins.forget()

    def run(self, state: ClusterState, now: Instant, unplaceable: dict[str, Unplaceable], cycle: Cycle) -> None:
        stuck = self._pins.find(state, now.monotonic)
        self._force_delete(state, now, cycle)
        self._told &= {*stuck, *unplaceable}
        for root, pods in sorted(stuck.items()):
            if pods[0].assigned and pods[0].assigned.root:
                job, names = state.job(root), sorted(pod.identity.name for pod in pods)
                places, where = _failed_places(pods, job.stamp.avoid if job and job.stamp else (), state)
                cause = f"{'pods' if names[1:] else 'pod'} {listed(names, 3)} cannot start {where}"
                self._replan(root, places, cause, state, now, cycle)
            else:
                self._replace_pod(pods[0], state, now, cycle)
        for root, (since, cause, places) in unplaceable.items():
            if now.monotonic - since >= GRACE_SECONDS:
                self._replan(root, (*places, *state.avoided.by(root)), cause, state, now, cycle)

    def _replace_pod(self, pod: PodRecord, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        places, where = _failed_places([pod], state.avoided.by_owner(pod.owner), state)
        cause = f"It cannot start {where}, where gpuwarden put it."
        if pod.stop != Stop.DELETE:
            advice = "Delete it and create it again to have it placed afresh."
        elif self._writes.may_write(pod.identity, state, now):
            evict = Evict(pod.identity, pod.uid, EvictionReason.REPLANNING, cause, pod.stop, places, owner=pod.owner)
            self._writes.begin(cycle, evict)
            advice = "It is deleted, so that its replacement is placed afresh."
        else:
            return
        self._tell_once(pod.identity, pod.uid, f"{cause} {advice}", cycle)

    def _replan(
        self, root: str, places: tuple[str, ...], cause: str, state: ClusterState, now: Instant, cycle: Cycle
    ) -> None:
        job = state.job(root)
        if not (job and job.stamp and job.running and self._writes.may_write(job.identity, state, now)):
            return
        if (stop := state.stop_of(job)) == Stop.NEVER or (stop == Stop.GATE and state.has_children(root)):
            self._tell_once(job.identity, root, f"It is stuck: {cause}. {_CANNOT_STOP[stop]}", cycle)
            return
        evict = Evict(job.identity, root, EvictionReason.REPLANNING, cause, stop, places, self._new_id(), job.stamp.id)
        self._writes.begin(cycle, evict)

    def _force_delete(self, state: ClusterState, now: Instant, cycle: Cycle) -> None:
        patience, since = state.policy.settings.repair.force_delete_after_seconds, self._terminating_since
        if patience is None:
            self._terminating_since = {}
            return
        pods = map(state.pods.__getitem__, sorted(state.lookups.terminating_children))
        lingering = [pod for pod in pods if _outlives_its_plan(pod, state)]
        since = self._terminating_since = {pod.uid: since.get(pod.uid, now.monotonic) for pod in lingering}
        for pod in lingering:
            is_due = now.monotonic - since[pod.uid] >= patience and not _is_victim_in_grace(pod, state, now)
            if is_due and self._writes.may_write(pod.identity, state, now):
                self._writes.begin(cycle, Delete(pod.identity, pod.uid, at_once=True))

    def _tell_once(self, identity: Identity, uid: str, message: str, cycle: Cycle) -> None:
        if uid not in self._told:
            self._told.add(uid)
            cycle.actions.append(Notify(identity, uid, "StuckPin", message, warning=True))


def _failed_places(pods: list[PodRecord], earlier: tuple[str, ...], state: ClusterState) -> tuple[tuple[str, ...], str]:
    """The places that their next plan should avoid, and in words where they are stuck."""
    nodes = sorted({pod.assigned.planned_node for pod in pods if pod.assigned} - {""})
    wider, where = list[str](), f"on {listed(nodes) or 'its nodes'}"
    for assigned in (pod.assigned for pod in pods if pod.assigned and not is_doomed(pod, state)):
        # Where the scheduler chose the host, it has turned down every node that it was offered.
        if assigned.free_within:
            wider.append(domain_place(assigned.free_within))
            where = f"in {listed(map('='.join, assigned.free_within.items()))}"
        elif assigned.free_within is not None:
            wider.append(flavor_place(assigned.flavors))
            where = f"in flavor {assigned.flavors[0]}" if assigned.flavors else "on any node"
        if len(earlier) >= _FAILURES_IN_ONE_FLAVOR:
            wider.append(flavor_place(assigned.flavors))
    return tuple(dict.fromkeys((*wider, *nodes))), where


def _is_victim_in_grace(pod: PodRecord, state: ClusterState, now: Instant) -> bool:
    """It may be writing a checkpoint."""
    job = state.job(pod.assigned.root) if pod.assigned else None
    return bool(job and job.stamp and job.stamp.evicted_at) and now.wall < pod.gone_by


def _outlives_its_plan(pod: PodRecord, state: ClusterState) -> bool:
    """Whether it is an old pod that its evicted job waits for, or has left behind on a lost node."""
    job = state.job(pod.assigned.root) if pod.assigned else None
    if not (job and job.stamp and job.stamp.was_stopped) or job.identity.resource in stale_kinds(state):
        return False
    return job.stamp.state == State.WAITING or is_lost(pod.node, state.nodes)
