"""Pins that outlived their node."""

from dataclasses import replace
from functools import partial

from webhook.admission.assumptions import Assumptions
from webhook.controller.restarts import waiting_again
from webhook.controller.stored import stored_candidate
from webhook.controller.stuck import GRACE_SECONDS, StuckPins
from webhook.controller.ungating import Ungater
from webhook.controller.writer import Writer
from webhook.engine.defaulting import priority_of
from webhook.engine.slots import is_lost
from webhook.engine.validation import refusal
from webhook.kube.events import Events
from webhook.model.decision import Reason, Verdict
from webhook.model.raw import Raw
from webhook.model.stamp import State, stamp_of
from webhook.model.text import listed
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation
from webhook.mutation.stamping import stamped
from webhook.state.cluster import ClusterState
from webhook.state.leadership import NotLeader, Unavailable
from webhook.state.records import PodRecord
from webhook.workloads.kinds import BY_RESOURCE

_REPLACING_OWNERS = ("ReplicaSet", "StatefulSet")


class Repairer:
    def __init__(self, assumptions: Assumptions, writer: Writer, ungater: Ungater, events: Events) -> None:
        self._assumptions, self._writer, self._ungater, self._events = assumptions, writer, ungater, events
        self._pins = StuckPins()
        self._terminating_since: dict[str, float] = {}
        self._told: set[str] = set()

    def tick(self) -> None:
        now = self._assumptions.clock()
        try:
            with self._assumptions.as_leader() as state:
                stuck = self._pins.find(state, now)
                self._force_delete(state, now)
        except (NotLeader, Unavailable):
            # While the API server is away the scheduler cannot bind either.
            self._pins.forget()
            raise
        unplaceable = self._ungater.unplaceable
        self._told &= {*stuck, *unplaceable}
        for root, pods in stuck.items():
            nodes = sorted({pod.assigned.planned_node for pod in pods if pod.assigned} - {""})
            if pods[0].assigned and pods[0].assigned.root:
                names = listed(sorted(pod.identity.name for pod in pods), 3)
                self._replan(root, nodes, f"pod {names} cannot start on {listed(nodes) or 'its nodes'}")
            else:
                self._replace_pod(pods[0], nodes)
        for root, (since, cause) in unplaceable.items():
            if now - since >= GRACE_SECONDS:
                self._replan(root, [], cause)

    def _replace_pod(self, pod: PodRecord, nodes: list[str]) -> None:
        cause = f"It is pinned to {listed(nodes) or 'a domain'}, where it cannot start."
        if not (pod.owner and pod.owner.kind in _REPLACING_OWNERS):
            self._tell_once(pod.uid, pod.identity, f"{cause} Delete it and create it again to have it placed afresh.")
            return
        with self._assumptions.as_leader() as state:
            if self._can_write(pod.identity, state):
                state.avoided.remember(pod.owner.uid, nodes)
                self._writer.delete(pod.identity, pod.uid, only_unbound=True)
                message = f"{cause} It is deleted, so that its replacement is placed afresh."
                self._tell_once(pod.uid, pod.identity, message)

    def _replan(self, root: str, nodes: list[str], cause: str) -> None:
        """Suspending is the way to replace a Job's pods that does not count against its backoffLimit."""
        with self._assumptions.as_leader() as state:
            job = state.job(root)
            if not (job and job.stamp and job.running and self._can_write(job.identity, state)):
                return
            has_pods = root in state.accounts.child_usage
        adapter = BY_RESOURCE[job.identity.resource]
        if has_pods and not adapter.suspend_path:
            advice = "This kind cannot be suspended: delete the pod, or the job, to have it placed afresh."
            self._tell_once(root, job.identity, f"It is stuck: {cause}. {advice}")
            return
        source = self._assumptions.leadership.fetch(job.identity)
        raw = Raw(source)
        if not source or stamp_of(source) != job.stamp or adapter.suspended(raw) or adapter.finished(raw):
            return
        if not adapter.replaces_pods(raw):
            advice = "It is a work queue with a success, so stopped pods would not come back: delete the stuck pod."
            self._tell_once(root, job.identity, f"It is stuck: {cause}. {advice}")
            return
        with self._assumptions.as_leader():
            candidate = stored_candidate(adapter, source, state)
            stamp = waiting_again(raw, job.stamp, nodes, priority_of(candidate.workload, state.catalog))
            decision = replace(
                refusal(Reason.NO_ROOM, f"is planned again: {cause}", queue=stamp.queue), verdict=Verdict.WAIT
            )
            announce = partial(
                self._events.emit, job.identity, root, "Replanning", f"Planning it again: {cause}.", warning=True
            )
            self._writer.apply(
                Mutation(candidate, decision, *stamped(adapter, source, stamp, {})), source, state, announce
            )

    def _force_delete(self, state: ClusterState, now: float) -> None:
        patience = state.policy.settings.repair.force_delete_after_seconds
        if patience is None:
            self._terminating_since = {}
            return
        pods = map(state.pods.__getitem__, state.terminating_children)
        lingering = [pod for pod in pods if _outlives_its_plan(pod, state)]
        self._terminating_since = {pod.uid: self._terminating_since.get(pod.uid, now) for pod in lingering}
        for pod in lingering:
            if now - self._terminating_since[pod.uid] >= patience and self._can_write(pod.identity, state):
                self._writer.delete(pod.identity, pod.uid, force=True)

    def _can_write(self, identity: Identity, state: ClusterState) -> bool:
        enforced = state.policy.enforces(identity.namespace)
        return enforced and not self._writer.busy(identity, state) and not self._writer.full

    def _tell_once(self, uid: str, identity: Identity, message: str) -> None:
        if uid not in self._told:
            self._told.add(uid)
            self._events.emit(identity, uid, "StuckPin", message, warning=True)


def _outlives_its_plan(pod: PodRecord, state: ClusterState) -> bool:
    """A Job that is planned again waits for its old pods, except for those on lost nodes."""
    job = state.job(pod.assigned.root) if pod.assigned else None
    if not (job and job.stamp and job.stamp.replans):
        return False
    return job.stamp.state == State.WAITING or is_lost(pod.node, state.nodes)
