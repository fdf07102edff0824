"""Pods and job objects, cut down to what accounting needs."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from webhook.engine.view import PolicyView
from webhook.model import keys
from webhook.model.device_claims import PodClaims, read_claim_refs
from webhook.model.instant import MICROSECONDS, parse_timestamp
from webhook.model.pod_rules import NOBODY, Neighbor
from webhook.model.quantities import Resources, excess, is_extended
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.stamp import Stamp, State, decode
from webhook.model.workload import NO_QUEUE, POD_RESOURCE, Identity, Owner, QueueName
from webhook.workloads.adapter import MAIN, Adapter, Stop, read_owner, read_queue_name
from webhook.workloads.authored import flavor_selector
from webhook.workloads.evictability import UNKNOWN, Evictability, read_evictability
from webhook.workloads.gang import Description, description_of
from webhook.workloads.kinds import GANG, JOB, POD
from webhook.workloads.kueue_keys import first_label
from webhook.workloads.members import Member, names_a_pod_group, read_member
from webhook.workloads.pod import gates_of
from webhook.workloads.pod_rules import read_neighbor
from webhook.workloads.sizes import size_of


@dataclass(frozen=True, slots=True)
class PodAssignment:
    """The part of a pod's stamp that says what to charge."""

    id: str
    queue: str
    flavors: tuple[str, ...] = ()
    planned_node: str = ""
    pinned: bool = False
    # For a child: its root's UID, its pod set, its slot, and how much that slot covers.
    root: str = ""
    pod_set: str = ""
    slot: str = ""
    covered: Resources | None = None
    guaranteed: bool = False
    # The labels of the required domain, if the scheduler chooses the host; None if we do.
    free_within: Mapping[str, str] | None = None
    plugins: tuple[tuple[str, str], ...] = ()
    local_queue: str = ""
    # Its nodeSelector, if it has no planned node to tell its flavor by.
    selector: Mapping[str, str] | None = None


class Seniority(NamedTuple):
    """What ranks a root against others. Times are Unix microseconds, and 0 when they are not known."""

    # Numbers, or names of PriorityClasses. The highest counts.
    priorities: tuple[int | str, ...] = ()
    queued_at: int = 0
    admitted_at: int = 0
    # Its WorkloadPriorityClass, which goes before those.
    priority_class: str = ""
    submitter: str = ""
    # When its time limit runs out.
    ends_at: int = 0
    preemptions: int = 0

    def priority(self, view: PolicyView) -> int:
        value = view.policy.priorities.get(self.priority_class)
        return view.catalog.highest_priority(self.priorities) if value is None else value


_NO_SENIORITY = Seniority()
_NO_SPEC = Raw({})
# A victim chooses its own grace period, and must not hold a preemptor up with it.
_LONGEST_GRACE_SECONDS = 600
_REJECTIONS = ("TopologyAffinityError", "SMTAlignmentError", "UnexpectedAdmissionError", "OutOf", "NodeAffinity")


@dataclass(frozen=True, slots=True)
class PodRecord:
    identity: Identity
    uid: str
    requests: Resources
    node: str = ""
    finished: bool = False
    # While it is terminating: when its grace period ends.
    gone_by: int = 0
    ready: bool = False
    owner: Owner | None = None
    queue_name: QueueName = NO_QUEUE
    assigned: PodAssignment | None = None
    # Its label, for a job's pod that we did not stamp.
    pod_set: str = ""
    # Held by someone else's scheduling gate.
    held_back: bool = False
    guaranteed: bool = False
    neighbor: Neighbor = NOBODY
    # Its kubelet turned it away after it was bound.
    rejected: bool = False
    # A child goes by its root's, for as long as that is there.
    seniority: Seniority = _NO_SENIORITY
    evictability: Evictability = UNKNOWN
    # Kept only while it is behind our gate, for the controller to decide and patch.
    waiting: Stamp | None = None
    source: Json | None = None
    # The gang that it names.
    member: Member | None = None
    succeeded: bool = False
    claims: PodClaims | None = None
    started: bool = False

    @property
    def adapter(self) -> Adapter:
        return POD

    @property
    def id(self) -> str:
        return self.assigned.id if self.assigned else ""

    @property
    def terminating(self) -> bool:
        return bool(self.gone_by)

    @property
    def stop(self) -> Stop:
        return self.evictability.stop

    @property
    def active(self) -> bool:
        return not self.finished and self.waiting is None

    @property
    def is_unbound(self) -> bool:
        """Whether we found room for it, or chose its domain, and the scheduler is yet to bind it."""
        planned = self.assigned and (self.assigned.planned_node or self.assigned.pinned)
        return bool(planned) and self.active and not (self.node or self.terminating or self.held_back)


@dataclass(frozen=True, slots=True)
class JobRecord:
    identity: Identity
    uid: str
    stamp: Stamp | None = None
    # Pods that each pod set can still have at one time.
    counts: Mapping[str, int] = field(default_factory=dict)
    suspended: bool = False
    finished: bool = False
    owner: Owner | None = None
    queue_name: QueueName = NO_QUEUE
    seniority: Seniority = _NO_SENIORITY
    evictability: Evictability = UNKNOWN
    succeeded: int = 0
    # How long its last run took, once it has completed.
    ran_seconds: int = 0
    # By pod set, while it is admitted.
    neighbors: Mapping[str, Neighbor] = field(default_factory=dict)
    selectors: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Kept only while it waits.
    source: Json | None = None
    # The same, while it runs with more pods than its stamp has slots for, or is charged for more than it has.
    unadopted: Json | None = None
    adapter: Adapter = JOB
    top_owner: Owner | None = None
    # By pod set: the pods of one replica, and the index of the first. Only where those are not 1 and 0.
    numbering: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    gang: Description | None = None

    @property
    def id(self) -> str:
        return self.stamp.id if self.stamp else ""

    @property
    def stop(self) -> Stop:
        return self.evictability.stop

    @property
    def running(self) -> bool:
        return bool(self.stamp and self.stamp.state == State.ADMITTED and not self.suspended and not self.finished)

    @property
    def waiting(self) -> Stamp | None:
        return self.stamp if self.source is not None else None


def read_pod(raw: Raw) -> PodRecord:
    metadata, spec = raw.at("metadata"), raw.at("spec")
    identity, stamp = _identity(POD_RESOURCE, metadata), _stamp(metadata)
    gates, size = gates_of(raw), size_of(spec)
    finished, terminating = POD.finished(raw), bool(metadata.text("deletionTimestamp"))
    if stamp and not stamp.assignments and keys.GATE not in gates:
        # Its gate was removed while we did not enforce, so we never admitted it.
        stamp = None
    waiting, is_child = stamp if keys.GATE in gates else None, stamp and stamp.root
    owner, neighbor = read_owner(metadata), NOBODY if finished else read_neighbor(identity, "", MAIN, raw)
    if terminating:
        neighbor = neighbor._replace(terminating=True)
    elif (owner and owner.kind == "DaemonSet") or keys.MIRROR_POD in metadata.at("annotations").data:
        neighbor = neighbor._replace(permanent=True)
    claims = _claims(raw, size.requests, stamp)
    may_be_member = stamp or claims or any(map(is_extended, size.requests)) or names_a_pod_group(metadata)
    return PodRecord(
        identity=identity,
        uid=_uid(identity, metadata),
        requests=size.requests,
        node=sys.intern(spec.text("nodeName")),
        finished=finished,
        gone_by=_gone_by(metadata) if terminating else 0,
        ready=bool(stamp) and _is_ready(raw.at("status")),
        owner=_shared_owner(owner),
        queue_name=read_queue_name(raw),
        assigned=pod_assignment(stamp, spec) if stamp else None,
        pod_set="" if stamp else metadata.at("labels").text(keys.POD_SET),
        held_back=bool(gates),
        guaranteed=qos == "Guaranteed" if (qos := raw.at("status").text("qosClass")) else size.guaranteed,
        neighbor=neighbor,
        rejected=finished and _was_rejected(raw.at("status")),
        seniority=_shared_seniority(seniority_of(stamp)) if stamp and is_child else _seniority(POD, raw, stamp),
        evictability=UNKNOWN if is_child else read_evictability(POD, raw),
        waiting=waiting,
        source=_source(POD, raw) if waiting and not finished and not terminating else None,
        member=read_member(raw, shaped=bool(waiting)) if may_be_member else None,
        succeeded=finished and raw.at("status").text("phase") == "Succeeded",
        claims=claims,
        started=raw.at("status").text("phase") == "Running",
    )


def _claims(raw: Raw, requests: Resources, stamp: Stamp | None) -> PodClaims | None:
    refs, extended = read_claim_refs(raw, requests), raw.at("status", "extendedResourceClaimStatus")
    if not (refs or extended):
        return None
    charges = stamp.assignments[0].claims if stamp and stamp.assignments else ()
    return PodClaims(refs, requests, charges, extended.text("resourceClaimName"))


def read_job(adapter: Adapter, raw: Raw) -> JobRecord:
    metadata = raw.at("metadata")
    identity, stamp = _identity(adapter.resource, metadata), _stamp(metadata)
    finished = adapter.finished(raw)
    uid, templates, suspended = _uid(identity, metadata), adapter.templates(raw), adapter.suspended(raw)
    counts, is_over = {each.name: each.count for each in templates}, finished or metadata.text("deletionTimestamp")
    # A kind that cannot be suspended waits with its pods gated.
    waits = stamp and stamp.state == State.WAITING and (suspended or not adapter.suspend_path) and not is_over
    unadopted = stamp and not (waits or suspended or is_over) and _has_other_slots(adapter, stamp, counts)
    planned = templates if stamp and stamp.assignments and not finished else ()
    return JobRecord(
        identity=identity,
        uid=uid,
        stamp=stamp,
        counts=counts,
        suspended=suspended,
        finished=finished,
        owner=read_owner(metadata),
        queue_name=adapter.queue_name(raw),
        seniority=_seniority(adapter, raw, stamp),
        evictability=read_evictability(adapter, raw),
        succeeded=adapter.succeeded(raw),
        ran_seconds=_ran_seconds(raw.at("status")) if stamp and finished else 0,
        neighbors={each.name: read_neighbor(identity, uid, each.name, each.raw) for each in planned},
        selectors={each.name: found for each in planned if (found := _selector(each.raw.at("spec")))},
        source=_source(adapter, raw) if waits and not adapter.on_hold(raw) else None,
        unadopted=_source(adapter, raw) if unadopted else None,
        adapter=adapter,
        top_owner=adapter.top_owner(raw),
        numbering={each.name: (each.step, each.first_rank) for each in templates if each.step > 1 or each.first_rank},
        gang=description_of(raw) if adapter is GANG else None,
    )


def _ran_seconds(status: Raw) -> int:
    start, end = (parse_timestamp(str(status.data.get(key))) for key in ("startTime", "completionTime"))
    return max(1, (end - start) // MICROSECONDS) if start and end else 0


def _has_other_slots(adapter: Adapter, stamp: Stamp, counts: Mapping[str, int]) -> bool:
    slots = {each.name: each.count for each in stamp.assignments}
    return bool(excess(counts, slots) or (adapter.resizes_unseen and excess(slots, counts)))


def _selector(spec: Raw) -> Mapping[str, str]:
    # A typo in it must not make the object's pods free.
    with contextlib.suppress(Malformed):
        return spec.text_map("nodeSelector")
    return {}


def pod_assignment(stamp: Stamp, spec: Raw = _NO_SPEC) -> PodAssignment:
    queue, root = sys.intern(stamp.queue), sys.intern(stamp.root)
    if not stamp.assignments:
        return PodAssignment(stamp.id, queue, root=root)
    assignment = stamp.assignments[0]
    node, bound_to = sys.intern(next(iter(assignment.nodes), "")), spec.text("nodeName")
    # A pin to a host lets a pod elsewhere only if its task shares its hosts. It has then taken a sibling's slot.
    swapped = bound_to not in ("", node) and keys.HOSTNAME in assignment.pin and not assignment.soft
    return PodAssignment(
        id=stamp.id,
        queue=queue,
        flavors=_shared_flavors(assignment.flavors),
        planned_node=node,
        pinned=bool((assignment.pin and not assignment.soft) or assignment.domain or assignment.slice_path),
        root=root,
        pod_set=sys.intern(assignment.name),
        slot=sys.intern(bound_to) if swapped else stamp.slot or node,
        covered=assignment.requests if root else None,
        guaranteed=assignment.guaranteed,
        plugins=tuple(assignment.plugins.items()),
        local_queue=sys.intern(stamp.local_queue),
        selector=None if node else _selector(spec) or flavor_selector(stamp, MAIN),
        free_within=assignment.domain if assignment.soft or not assignment.pin else None,
    )


def seniority_of(stamp: Stamp) -> Seniority:
    queued_at, submitter = stamp.queued_at or stamp.admitted_at, sys.intern(stamp.submitter)
    return Seniority((stamp.priority,), queued_at, stamp.admitted_at, "", submitter, stamp.ends_at, stamp.preemptions)


def _seniority(adapter: Adapter, raw: Raw, stamp: Stamp | None) -> Seniority:
    """Reads it from the stamp; from the object if there is none, or an older release wrote it."""
    if stamp and (stamp.admitted_at or stamp.state == State.WAITING):
        return seniority_of(stamp)
    # A typo in one of these fields must not make the object's pods free.
    with contextlib.suppress(Malformed):
        priorities = tuple(
            adapter.priority_class(raw, each) if (number := each.raw.at("spec").integer("priority")) is None else number
            for each in adapter.templates(raw)
        )
        started = parse_timestamp(raw.at("status").text("startTime"))
        created = parse_timestamp(raw.at("metadata").text("creationTimestamp"))
        named = first_label((raw, *(each.raw for each in adapter.templates(raw))), keys.PRIORITY_CLASS)
        return Seniority(priorities, created or started, started, named, stamp.submitter if stamp else "")
    return _NO_SENIORITY


def _gone_by(metadata: Raw) -> int:
    too_long = max(0, (metadata.integer("deletionGracePeriodSeconds") or 0) - _LONGEST_GRACE_SECONDS)
    return max(1, parse_timestamp(metadata.text("deletionTimestamp")) - too_long * MICROSECONDS)


def _is_ready(status: Raw) -> bool:
    return any(each.text("type") == "Ready" and each.text("status") == "True" for each in status.each("conditions"))


def _was_rejected(status: Raw) -> bool:
    """The kubelet words every refusal alike, whichever of its many checks gave the reason."""
    return status.text("message").startswith("Pod was rejected") or status.text("reason").startswith(_REJECTIONS)


def _identity(resource: str, metadata: Raw) -> Identity:
    return Identity(resource, sys.intern(metadata.text("namespace") or "default"), metadata.text("name"))


def _uid(identity: Identity, metadata: Raw) -> str:
    # Only hand-written files lack one.
    return metadata.text("uid") or "/".join(identity)


def _stamp(metadata: Raw) -> Stamp | None:
    text = metadata.at("annotations").text(keys.STAMP)
    return decode(text) if text else None


def _source(adapter: Adapter, raw: Raw) -> Json:
    metadata = {key: value for key, value in raw.at("metadata").data.items() if key != "managedFields"}
    return {**raw.data, "apiVersion": adapter.api_version, "kind": adapter.kind, "metadata": metadata}


@lru_cache(maxsize=1024)
def _shared_owner(owner: Owner | None) -> Owner | None:
    return owner


@lru_cache(maxsize=1024)
def _shared_seniority(seniority: Seniority) -> Seniority:
    return seniority


@lru_cache(maxsize=1024)
def _shared_flavors(flavors: tuple[str, ...]) -> tuple[str, ...]:
    return flavors
