"""Deciding manifests as a create would, with nothing stored."""

import hashlib
from dataclasses import replace
from functools import partial

import jsonpatch

from webhook.admission.observing import takes_effect
from webhook.audit.records import decision_record
from webhook.engine import decide
from webhook.engine.validation import is_governed, refusal
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict, by_flavor
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import Workload
from webhook.mutation.admit import Candidate, Mutation, mutation_for
from webhook.mutation.patches import difference
from webhook.mutation.queue_label import with_queue_label
from webhook.mutation.stamping import unstamped
from webhook.plugins.registry import watched_kind
from webhook.state.assumed import AssumedWorkload
from webhook.state.catalog import CATALOG_KINDS
from webhook.state.cluster import ClusterState
from webhook.state.owners import inherited_queue
from webhook.state.snapshot import Snapshot
from webhook.workloads.adapter import Adapter, read_queue_name
from webhook.workloads.controllers import made_by
from webhook.workloads.evictability import REPLICA, Evictability, read_evictability
from webhook.workloads.kinds import adapter_for
from webhook.workloads.pod_rules import neighbors_of


class Preview:
    """Each admitted workload counts against the next."""

    def __init__(self, state: ClusterState, namespace: str = "default", user: str = "") -> None:
        self.namespace, self.user = namespace, user
        self._state = state
        self._decided, self._began = 0, state.wall()

    def check(self, obj: Json) -> Json | None:
        """The decision record, or None for an object that makes no pods. Raises Malformed."""
        metadata = Raw(obj).at("metadata")
        namespace = metadata.text("namespace") or self.namespace
        if adapter := adapter_for(obj):
            mutation = self._admit(adapter, obj, namespace)
            workload, decision, patched = mutation.candidate.workload, mutation.decision, mutation.obj
        elif made := made_by(obj):
            label = read_queue_name(Raw(obj)).label
            workload, decision = self._admit_copies(*made, namespace, label)
            workload, patched = replace(workload, kind=obj["kind"], name=metadata.text("name")), obj
            if label and label != workload.queue_name.label and decision.reason != Reason.EXEMPT:
                decision = replace(decision, warnings=(*decision.warnings, _label_unused(label, workload)))
        elif not watched_kind(obj) and _may_make_pods(obj):
            workload, patched = Workload("", str(obj.get("kind")), namespace, metadata.text("name")), obj
            decision = Decision(Verdict.SKIP, Reason.NOT_GOVERNED, warnings=(_unknown_kind(obj),))
        else:
            self._take_in(obj, namespace)
            return None
        policy = self._state.policy
        patch = difference(obj, patched) if policy.enforces(namespace) and decision.verdict != Verdict.DENY else []
        if workload.name and self._state.record(workload.identity):
            warning = f"{workload.title} already exists, so a create would fail; this is the answer for its replacement"
            decision = replace(decision, warnings=(*decision.warnings, warning))
        return {
            **decision_record(workload, decision, policy),
            "mode": policy.mode(namespace),
            "enforced": takes_effect(policy.mode(namespace), decision),
            "patch": patch,
            "object": jsonpatch.apply_patch(obj, patch),
        }

    def _take_in(self, obj: Json, namespace: str) -> None:
        """Adds a catalog object to the state.

        A Namespace or LimitRange that is created with the workloads bears on those that follow it.
        """
        watched, raw = watched_kind(obj), Raw(obj)
        if watched and watched in CATALOG_KINDS:
            key = (namespace if watched.namespaced else "", raw.at("metadata").text("name"))
            if key[1] not in self._state.catalog.all(watched.resource, key[0]):
                self._state.put(watched.resource, key, watched.read(raw))

    def _admit(
        self, adapter: Adapter, obj: Json, namespace: str, owners_label: str = "", *, replicated: bool = False
    ) -> Mutation:
        state = self._state
        bare = unstamped(adapter, obj, state.policy) if state.policy.enforces(namespace) else obj
        candidate = Candidate(adapter, bare, state.read(adapter, bare, namespace))
        if not (candidate.workload.name or candidate.workload.generate_name):
            return Mutation(candidate, refusal(Reason.INVALID, "is invalid: metadata.name: is required"), bare)
        if is_governed(candidate.workload, state.policy, state.plugins):
            label = owners_label or inherited_queue(candidate.workload.owner, partial(state.controller, namespace))
            candidate = with_queue_label(candidate, label, state.read)
        candidate = replace(candidate, workload=replace(candidate.workload, submitter=self.user))
        self._decided += 1
        # The same from run to run, so that output can be compared.
        decision_id = hashlib.sha256(f"{self._decided}/{candidate.workload.title}".encode()).hexdigest()[:20]
        decision = decide.decide(candidate.workload, Snapshot(state).replacing(candidate.workload))
        # A count stands in for the time, where only the order matters.
        mutation = mutation_for(
            candidate, decision, state, decision_id, self._decided * (decision.verdict == Verdict.WAIT)
        )
        if mutation.stamp:
            self._assume(mutation, mutation.stamp, REPLICA if replicated else read_evictability(adapter, Raw(bare)))
        return mutation

    def _assume(self, mutation: Mutation, stamp: Stamp, evictability: Evictability) -> None:
        """With a UID and a real time, so that a later one can evict it."""
        workload, now = mutation.candidate.workload, self._began + self._decided
        nomination = stamp.nomination and replace(stamp.nomination, at=now)
        stamp = replace(stamp, since=now, admitted_at=now if stamp.assignments else 0, nomination=nomination)
        identity = workload.identity._replace(name=workload.name or f"{workload.generate_name}{self._decided}")
        neighbors = neighbors_of(workload, stamp.id)
        self._state.assume(
            AssumedWorkload(identity, stamp.id, stamp, 0, neighbors=neighbors, evictability=evictability)
        )

    def _admit_copies(
        self, adapter: Adapter, obj: Json, copies: int, namespace: str, label: str
    ) -> tuple[Workload, Decision]:
        """Stops at the first that is not admitted, whose answer then stands for all."""
        admit = partial(self._admit, adapter, obj, namespace, label, replicated=adapter.is_pod)
        mutations = [admit()]
        while len(mutations) < copies and mutations[-1].decision.verdict == Verdict.ADMIT:
            mutations.append(admit())
        workload, decision = mutations[-1].candidate.workload, mutations[-1].decision
        if copies == 1:
            return workload, decision
        workload = replace(workload, pod_sets=(replace(workload.pod_sets[0], count=copies),))
        if decision.verdict == Verdict.ADMIT:
            parts = by_flavor(each.decision.assignments[0] for each in mutations)
            return workload, replace(decision, assignments=parts)
        if decision.verdict != Verdict.SKIP:
            note = f"its pods are decided one by one: {len(mutations) - 1} of {copies} fit, and this is about the next"
            decision = replace(decision, warnings=(*decision.warnings, note))
        return workload, decision


def _may_make_pods(value: object) -> bool:
    """Whether it has a pod template or a queue label, anywhere."""
    if isinstance(value, dict):
        is_one = keys.QUEUE in value or isinstance(value.get("containers"), list)
        return is_one or any(map(_may_make_pods, value.values()))
    return isinstance(value, list) and any(map(_may_make_pods, value))


def _unknown_kind(obj: Json) -> str:
    return (
        f"gpuwarden does not admit a {obj.get('kind')} of {obj.get('apiVersion')} whole, so this says nothing of "
        "whether it fits. Each pod or job that it makes is decided on its own, and some may start without the rest"
    )


def _label_unused(label: str, made: Workload) -> str:
    start = f"its label {keys.QUEUE}: {label} has no effect"
    if own := made.queue_name.label:
        return f"{start}, since its template names the queue {own}; remove one of the two"
    return f"{start}, since pods that ask for no accelerator are not sent to gpuwarden; move it to the template"
