"""Deciding manifests as a create would, with nothing stored."""

import hashlib
from dataclasses import replace
from functools import partial

import jsonpatch

from webhook.admission.observing import takes_effect
from webhook.audit.records import decision_record
from webhook.engine import decide
from webhook.engine.cases import NEW, New
from webhook.engine.validation import is_governed, refusal
from webhook.explain.gangs import incomplete
from webhook.model import keys
from webhook.model.decision import Decision, Reason, Verdict, by_flavor
from webhook.model.obstacles import Objection
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp
from webhook.model.workload import Identity, Workload
from webhook.mutation.admit import Candidate, Mutation, mutation_for
from webhook.mutation.gangs import Gang, decide_gang, gang_candidate, governed_part, source_of
from webhook.mutation.members import admit_member, member_in
from webhook.mutation.patches import difference, set_at
from webhook.mutation.queue_label import with_queue_label
from webhook.mutation.stamping import unstamped
from webhook.state.assumed import AssumedWorkload
from webhook.state.catalog import CATALOG_KINDS
from webhook.state.claims import DRA_KINDS
from webhook.state.cluster import ClusterState
from webhook.state.members import gang_of
from webhook.state.owners import inherited_queue
from webhook.state.records import read_pod
from webhook.state.snapshot import Snapshot
from webhook.workloads.adapter import Adapter, read_queue_name
from webhook.workloads.controllers import made_by, made_whole, makes_whole
from webhook.workloads.evictability import REPLICA, Evictability, read_evictability
from webhook.workloads.kinds import GANG
from webhook.workloads.members import Source
from webhook.workloads.pod_rules import neighbors_of
from webhook.workloads.trainjob import RUNTIME_KINDS, RuntimeNotFound


class Preview:
    """Each admitted workload counts against the next."""

    def __init__(self, state: ClusterState, namespace: str = "default", user: str = "") -> None:
        self.namespace, self.user = namespace, user
        self._state = state
        self._decided, self._began = 0, state.wall()
        # The decisions for pod groups whose pods have been seen.
        self._groups: dict[Identity, Decision] = {}
        self._stored: set[Identity] = set()

    def foresee(self, obj: Json) -> None:
        """Takes in a training runtime or one of DRA's objects, which count for all manifests. Raises Malformed."""
        if (watched := self._state.watched_kind(obj)) in (*RUNTIME_KINDS, *DRA_KINDS) and watched:
            metadata = Raw(obj).at("metadata")
            key = watched.key_of(metadata.text("namespace") or self.namespace, metadata.text("name"))
            self._state.put(watched.resource, key, watched.read(Raw(obj)))

    def check(self, obj: Json) -> Json | None:
        """The decision record, or None for an object that makes no pods. Raises Malformed."""
        metadata = Raw(obj).at("metadata")
        namespace = metadata.text("namespace") or self.namespace
        if (adapter := self._state.kinds.adapter_for(obj)) and adapter is not GANG:
            mutation = self._admit(adapter, obj, namespace)
            workload, decision, patched = mutation.candidate.workload, mutation.decision, mutation.obj
        elif makes_whole(obj):
            (workload, decision), patched = self._admit_made(obj, namespace), obj
        elif made := made_by(obj):
            label = read_queue_name(Raw(obj)).label
            workload, decision = self._admit_copies(*made, namespace, label)
            workload, patched = replace(workload, kind=obj["kind"], name=metadata.text("name")), obj
            if label and label != workload.queue_name.label and decision.reason != Reason.EXEMPT:
                decision = replace(decision, warnings=(*decision.warnings, _label_unused(label, workload)))
        elif not self._state.watched_kind(obj) and _may_make_pods(obj):
            workload, patched = Workload("", str(obj.get("kind")), namespace, metadata.text("name")), obj
            decision = _undecided(_unknown_kind(obj))
        else:
            self._take_in(obj, namespace)
            return None
        policy = self._state.policy
        patch = difference(obj, patched) if policy.enforces(namespace) and decision.verdict != Verdict.DENY else []
        if workload.name and workload.identity not in self._stored and self._state.record(workload.identity):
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
        watched, raw = self._state.watched_kind(obj), Raw(obj)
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
        if not replicated and (mutation := self._as_member(candidate)):
            return mutation
        case = New(waits=True) if adapter is GANG else NEW
        decision = decide.decide(candidate.workload, Snapshot(state).replacing(candidate.workload), case)
        return self._stamped(replace(candidate, templates_frozen=adapter is GANG), decision, replicated=replicated)

    def _as_member(self, candidate: Candidate) -> Mutation | None:
        """A pod of a group. The one that makes the group complete gets the answer for all of it."""
        state, workload = self._state, candidate.workload
        member = member_in(candidate, state.kinds, by_kubernetes=False)
        if not (member and state.policy.enforces(workload.namespace)):
            return None
        identity = gang_of(workload.namespace, member)
        if not is_governed(workload, state.policy, state.plugins):
            self._store(workload, candidate.obj)
            return None
        if identity in self._groups and member.source != Source.PLAIN:
            return None
        mutation = admit_member(candidate, member, source_of(identity, member, state), state)
        if not (mutation and mutation.stamp):
            return mutation
        self._store(workload, mutation.obj)
        gang, warnings = Gang(identity, state), mutation.decision.warnings
        if gang.stored or identity in self._groups:
            return mutation
        if not gang.wanted:
            cause = Objection(incomplete(member.of, len(gang.gated), gang.size), lasting=False)
            return replace(mutation, decision=replace(mutation.decision, obstacles=(cause,)))
        whole = gang_candidate(identity, gang.wanted, self.user, state)
        decision = self._groups[identity] = self._stamped(whole, decide_gang(whole, state)).decision
        warnings = tuple(dict.fromkeys((*warnings, *decision.warnings)))
        return Mutation(whole, replace(decision, warnings=warnings), mutation.obj)

    def _store(self, workload: Workload, pod: Json) -> None:
        self._decided += 1
        name = workload.name or f"{workload.generate_name}{self._decided}"
        stored = set_at(set_at(pod, ("metadata", "namespace"), workload.namespace), ("metadata", "name"), name)
        self._stored.add(workload.identity._replace(name=name))
        self._state.put(workload.resource, (workload.namespace, name), read_pod(Raw(stored)))

    def _admit_made(self, obj: Json, namespace: str) -> tuple[Workload, Decision]:
        state, name = self._state, Raw(obj).at("metadata").text("name")
        nothing, skipped = Workload("", obj["kind"], namespace, name), Decision(Verdict.SKIP, Reason.NOT_GOVERNED)
        try:
            made = made_whole(
                obj,
                namespace,
                lambda runtime: state.catalog.all(*runtime[:2]).get(runtime.name),
                partial(governed_part, namespace=namespace, state=state),
            )
        except RuntimeNotFound as error:
            return nothing, _undecided(f"{error}. Give the runtime with -f or --cluster")
        if made is None:
            label = read_queue_name(Raw(obj)).label if obj["kind"] == "LeaderWorkerSet" else ""
            return nothing, replace(skipped, warnings=(_label_unused(label, nothing),) if label else ())
        workload, decision = self._admit_copies(*made, namespace, "", numbered=obj["kind"] == "LeaderWorkerSet")
        own = Raw(made.obj).at("metadata").text("name")
        return replace(workload, kind=obj["kind"], name=own, top_owner=None), decision

    def _stamped(self, candidate: Candidate, decision: Decision, *, replicated: bool = False) -> Mutation:
        state = self._state
        self._decided += 1
        # The same from run to run, so that output can be compared.
        decision_id = hashlib.sha256(f"{self._decided}/{candidate.workload.title}".encode()).hexdigest()[:20]
        # A count stands in for the time, where only the order matters.
        mutation = mutation_for(
            candidate, decision, state, decision_id, self._decided * (decision.verdict == Verdict.WAIT)
        )
        if mutation.stamp:
            evictability = REPLICA if replicated else read_evictability(candidate.adapter, Raw(candidate.obj))
            self._assume(mutation, mutation.stamp, evictability)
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
        self, adapter: Adapter, obj: Json, copies: int, namespace: str, label: str, *, numbered: bool = False
    ) -> tuple[Workload, Decision]:
        """Stops at the first that is not admitted, whose answer then stands for all."""
        name, mutations = Raw(obj).at("metadata").text("name"), list[Mutation]()
        while not mutations or (len(mutations) < copies and mutations[-1].decision.verdict == Verdict.ADMIT):
            # Creates of one name would share a charge. A numbered one replaces the stored group of its number.
            copy = (
                set_at(obj, ("metadata", "name"), f"{name}-{len(mutations)}")
                if name and (mutations or numbered)
                else obj
            )
            mutations.append(self._admit(adapter, copy, namespace, label, replicated=adapter.is_pod))
        workload, decision = mutations[0].candidate.workload, mutations[-1].decision
        if copies == 1:
            return workload, decision
        workload = replace(workload, pod_sets=tuple(replace(e, count=e.count * copies) for e in workload.pod_sets))
        if decision.verdict == Verdict.ADMIT:
            by_pod_set = zip(*(each.decision.assignments for each in mutations), strict=True)
            return workload, replace(
                decision, assignments=tuple(part for each in by_pod_set for part in by_flavor(each))
            )
        if decision.verdict != Verdict.SKIP:
            unit = "pods" if adapter.is_pod else "groups"
            note = (
                f"its {unit} are decided one by one: {len(mutations) - 1} of {copies} fit, and this is about the next"
            )
            decision = replace(decision, warnings=(*decision.warnings, note))
        return workload, decision


def _may_make_pods(value: object) -> bool:
    """Whether it has a pod template or a queue label, anywhere."""
    if isinstance(value, dict):
        is_one = keys.QUEUE in value or isinstance(value.get("containers"), list)
        return is_one or any(map(_may_make_pods, value.values()))
    return isinstance(value, list) and any(map(_may_make_pods, value))


def _undecided(warning: str) -> Decision:
    obstacle = Objection("cannot be decided from this manifest")
    return Decision(Verdict.SKIP, Reason.NOT_GOVERNED, obstacles=(obstacle,), warnings=(warning,))


def _unknown_kind(obj: Json) -> str:
    return (
        f"gpuwarden does not admit the kind {obj.get('kind')} of {obj.get('apiVersion')} whole. "
        "Each pod or job that it makes is decided on its own, and some may start without the rest"
    )


def _label_unused(label: str, made: Workload) -> str:
    start = f"its label {keys.QUEUE}: {label} has no effect"
    if own := made.queue_name.label:
        return f"{start}, since its template names the queue {own}; remove one of the two"
    return f"{start}, since pods that ask for no accelerator are not sent to gpuwarden; move it to the template"
