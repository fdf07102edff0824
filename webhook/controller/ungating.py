"""Giving gated children their slots."""

from webhook.admission.assumptions import Assumptions
from webhook.controller.stored import let_go, stored_candidate
from webhook.controller.writer import Writer, new_id
from webhook.engine.decide import History
from webhook.engine.slots import Slots
from webhook.explain.decisions import describe
from webhook.kube.events import Events
from webhook.model import keys
from webhook.model.decision import Reason, Verdict
from webhook.model.obstacles import Objection
from webhook.model.raw import Raw
from webhook.model.workload import Identity
from webhook.mutation.admit import Mutation, admit_pod, admit_workload, root_of
from webhook.state.cluster import ClusterState
from webhook.state.records import PodRecord
from webhook.workloads.kinds import POD
from webhook.workloads.pod import MAIN


class Ungater:
    def __init__(self, assumptions: Assumptions, writer: Writer, events: Events) -> None:
        # Roots with a child that only a new plan can place: since when, and why. Replaced whole, never edited.
        self.unplaceable: dict[str, tuple[float, str]] = {}
        self._assumptions, self._writer, self._events = assumptions, writer, events
        self._told: set[Identity] = set()

    def run_pass(self) -> None:
        earlier, unplaceable = self.unplaceable, {}
        try:
            with self._assumptions.as_leader() as state:
                gated = {root: list(children) for root, children in state.gated.items() if not _waits(root, state)}
            self._told.intersection_update(identity for children in gated.values() for identity in children)
            for root, children in gated.items():
                for identity in children:
                    if self._writer.full:
                        return
                    with self._assumptions.shared.locked():
                        if cause := self._try(identity, state):
                            unplaceable[root] = (
                                earlier[root][0] if root in earlier else self._assumptions.clock(),
                                cause,
                            )
        finally:
            # Only what this pass has seen for itself may cost a Job its running pods.
            self.unplaceable = unplaceable

    def _try(self, identity: Identity, state: ClusterState) -> str:
        """Returns why its root should be planned again, if it should."""
        pod = state.pods.get(identity)
        if pod is None or pod.source is None or self._writer.busy(identity, state):
            return ""
        enforced, slots = state.policy.enforces(identity.namespace), _slots_for(pod, state)
        if enforced and not _has_a_chance(pod, slots, state):
            return ""
        self._assumptions.leadership.term()
        candidate = stored_candidate(POD, pod.source, state)
        if not enforced:
            mutation = let_go(candidate)
        elif root := root_of(candidate.workload, state, trusted=True):
            mutation = admit_pod(candidate, root, state, new_id())
        else:
            # It was orphaned, or its owner turned out not to be ours.
            mutation = admit_workload(candidate, state, new_id(), 0, History(in_line=True))
        if mutation.decision.verdict == Verdict.ADMIT or not enforced:
            self._writer.apply(mutation, pod.source, state)
            return ""
        self._tell(pod, mutation)
        return _cause_to_replan(pod, mutation.decision.reason, slots, state) if slots else ""

    def _tell(self, pod: PodRecord, mutation: Mutation) -> None:
        decision = mutation.decision
        passing = decision.reason == Reason.OVER_QUOTA and all(
            isinstance(each, Objection) for each in decision.obstacles
        )
        if not passing and pod.identity not in self._told:
            self._told.add(pod.identity)
            message = f"[{decision.reason}] {describe(mutation.candidate.workload, decision)}"
            self._events.emit(pod.identity, pod.uid, "Waiting", message, warning=True)


def _waits(root: str, state: ClusterState) -> bool:
    """A kind that cannot be suspended waits with all its pods gated, and they need no look."""
    job = state.job(root)
    return bool(job and job.waiting and state.policy.enforces(job.identity.namespace))


def _slots_for(pod: PodRecord, state: ClusterState) -> Slots | None:
    job = state.owner_of(pod.identity.namespace, pod.owner.uid) if pod.owner else None
    pod_set = Raw(pod.source).at("metadata", "labels").text(keys.POD_SET, MAIN)
    return state.accounts.slots(job.uid, pod_set) if job else None


def _has_a_chance(pod: PodRecord, slots: Slots | None, state: ClusterState) -> bool:
    """A quick no for the common case: its root is suspended, unknown, or has all its pods."""
    if slots:
        return slots.spare + slots.stranded(state.nodes).total() > 0
    job = state.owner_of(pod.identity.namespace, pod.owner.uid) if pod.owner else None
    return pod.owner is None or bool(job and not job.stamp)


def _cause_to_replan(pod: PodRecord, reason: Reason, slots: Slots, state: ClusterState) -> str:
    """A new plan stops every pod of the root, so it must promise more than waiting does."""
    if reason == Reason.NO_ROOM and (slots.assignment.domain or slots.assignment.slice_path):
        return f"its required domain has no room for pod {pod.identity.name}"
    if reason == Reason.NO_ROOM and pod.assigned and pod.assigned.root not in state.accounts.child_usage:
        return f"no node has room for pod {pod.identity.name}, and none of its pods runs"
    if reason == Reason.OVER_QUOTA and slots.spare <= 0 and state.policy.settings.repair.force_delete_after_seconds:
        return f"a pod on a lost node holds the quota that pod {pod.identity.name} needs"
    return ""
