"""The annotation that records a decision on the object itself. docs/formats.md describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Final, Literal

import msgspec

from webhook.model import keys
from webhook.model.compression import pack, unpack
from webhook.model.decision import Assignment, EvictionReason, Nomination, NominationKind, Victim
from webhook.model.device_claims import ClaimCharge
from webhook.model.instant import MICROSECONDS
from webhook.model.json_text import read_json
from webhook.model.nodes import read_amounts
from webhook.model.quantities import PODS, format_resources, shared
from webhook.model.raw import Json, Raw
from webhook.model.workload import Identity

VERSION: Final = 1
_READABLE_BYTES = 4096
# A plan of 100,000 nodes with long names is smaller than this; a forged stamp may not be.
_LARGEST_BYTES = 8 * 2**20


class State(StrEnum):
    ADMITTED = "admitted"
    WAITING = "waiting"
    SUSPENDED = "suspended"


@dataclass(frozen=True, slots=True)
class Stamp:
    id: str
    state: State
    queue: str = ""
    assignments: tuple[Assignment, ...] = ()
    # What we added to each pod set's template, so that it can be restored or taken back.
    added: Mapping[str, Json] = field(default_factory=dict)
    # A child pod's root, and the planned node whose slot it fills.
    root: str = ""
    slot: str = ""
    # A waiter's place in line: higher priority first, then the earlier `since` (Unix microseconds).
    priority: int = 0
    since: int = 0
    # When it was last admitted. Like `priority` and `since`, it is missing from older admitted stamps.
    admitted_at: int = 0
    # How often repair has planned it again, when it may next start, and the places that failed it.
    replans: int = 0
    not_before: int = 0
    avoid: tuple[str, ...] = ()
    # What led to `queue` when it was admitted. Older stamps lack it.
    local_queue: str = ""
    submitter: str = ""
    nomination: Nomination | None = None
    # Its time limit, and how much of that its earlier admissions used.
    limit_seconds: int = 0
    ran_seconds: int = 0
    # While it is stopped after an eviction: when that was, and why, as the rest of "It was evicted".
    evicted_at: int = 0
    evicted_because: str = ""
    # How often its pods were not ready in time.
    timeouts: int = 0
    # How often it has had others evicted since it last ran for long.
    preemptions: int = 0
    # The parallelism that a Job asked for, while it runs with less.
    full_count: int = 0

    @property
    def ends_at(self) -> int:
        """When its time limit runs out; 0 without one."""
        runs = self.limit_seconds and self.state == State.ADMITTED and self.admitted_at
        return self.admitted_at + (self.limit_seconds - self.ran_seconds) * MICROSECONDS if runs else 0

    @property
    def was_stopped(self) -> bool:
        """Whether a waiter has run before, so that its old pods may still be there."""
        return bool(self.replans or self.evicted_at)

    @property
    def queued_at(self) -> int:
        """When it joined its queue. An older release left `since` out when it planned a job again."""
        return self.since or self.not_before

    def encode(self) -> str:
        stored = _StoredStamp(
            v=VERSION,
            claim=self.id,
            state=self.state,
            queue=self.queue,
            local_queue=self.local_queue,
            root=self.root,
            slot=self.slot,
            pod_sets=tuple(map(_write_assignment, self.assignments)),
            priority=self.priority,
            since=self.since,
            admitted_at=self.admitted_at,
            replans=self.replans,
            not_before=self.not_before,
            avoid=self.avoid,
            submitter=self.submitter,
            nomination=_write_nomination(self.nomination) if self.nomination else None,
            limit_seconds=self.limit_seconds,
            ran_seconds=self.ran_seconds,
            evicted_at=self.evicted_at,
            evicted_because=self.evicted_because,
            timeouts=self.timeouts,
            preemptions=self.preemptions,
            full_count=self.full_count,
            added=dict(self.added),
        )
        return pack(msgspec.json.encode(stored), _READABLE_BYTES)


_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _StoredClaim(msgspec.Struct, omit_defaults=True):
    name: str
    devices: dict[str, _Count] = {}
    shared: str = ""
    pays: bool = True


class _StoredPodSet(msgspec.Struct, rename="camel", omit_defaults=True):
    """The stored names, which never change. Any other key of a pod set belongs to a plugin."""

    name: str = ""
    count: _Count = 0
    requests: Json = {}
    flavors: list[str] = []
    nodes: dict[str, _Count] = {}
    pin: list[str] = []
    soft: bool = False
    domain: dict[str, str] = {}
    slice_path: list[str] = []
    slice_size: _Count = 0
    guaranteed: bool = False
    device_claims: list[_StoredClaim] = []


class _StoredVictim(msgspec.Struct):
    resource: str
    namespace: str
    name: str
    uid: str
    queue: str
    reason: EvictionReason


class _StoredNomination(msgspec.Struct, rename="camel", omit_defaults=True):
    kind: NominationKind
    pod_sets: tuple[Json, ...] = ()
    victims: tuple[_StoredVictim, ...] = ()
    within_quota: bool = False
    start_by: _Int64 = 0
    at: _Int64 = 0


class _StoredStamp(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The stored names, which never change."""

    v: Literal[1]
    claim: str = ""
    state: State
    queue: str = ""
    local_queue: str = ""
    root: str = ""
    slot: str = ""
    pod_sets: tuple[Json, ...] = ()
    priority: _Int64 = 0
    since: _Int64 = 0
    admitted_at: _Int64 = 0
    replans: _Int64 = 0
    not_before: _Int64 = 0
    avoid: tuple[str, ...] = ()
    submitter: str = ""
    nomination: _StoredNomination | None = None
    limit_seconds: _Count = 0
    ran_seconds: _Count = 0
    evicted_at: _Int64 = 0
    evicted_because: str = ""
    timeouts: _Count = 0
    preemptions: _Count = 0
    full_count: _Count = 0
    added: dict[str, Json] = {}


_DECODER = msgspec.json.Decoder(_StoredStamp, strict=False)
_POD_SET_KEYS = frozenset(_StoredPodSet.__struct_encode_fields__)


def stamp_text(obj: Json) -> str:
    return Raw(obj).at("metadata", "annotations").text(keys.STAMP)


def stamp_of(obj: Json) -> Stamp | None:
    """The object's stamp; None when it has none that we could have written."""
    text = stamp_text(obj)
    return decode(text) if text else None


@lru_cache(maxsize=256)
def decode(text: str) -> Stamp | None:
    try:
        stored: _StoredStamp = read_json(unpack(text, _LARGEST_BYTES), _DECODER)
        assignments = tuple(map(_read_assignment, stored.pod_sets))
        nomination = _read_nomination(stored.nomination) if stored.nomination else None
    except ValueError:
        return None
    return Stamp(
        id=stored.claim,
        state=stored.state,
        queue=stored.queue,
        local_queue=stored.local_queue,
        assignments=assignments,
        added=stored.added,
        root=stored.root,
        slot=stored.slot,
        priority=stored.priority,
        since=stored.since,
        admitted_at=stored.admitted_at,
        replans=stored.replans,
        not_before=stored.not_before,
        avoid=stored.avoid,
        submitter=stored.submitter,
        nomination=nomination,
        limit_seconds=stored.limit_seconds,
        ran_seconds=stored.ran_seconds,
        evicted_at=stored.evicted_at,
        evicted_because=stored.evicted_because,
        timeouts=stored.timeouts,
        preemptions=stored.preemptions,
        full_count=stored.full_count,
    )


def _write_nomination(nomination: Nomination) -> _StoredNomination:
    return _StoredNomination(
        kind=nomination.kind,
        pod_sets=tuple(map(_write_assignment, nomination.assignments)),
        victims=tuple(_StoredVictim(*each.identity, each.uid, each.queue, each.reason) for each in nomination.victims),
        within_quota=nomination.within_quota,
        start_by=nomination.start_by,
        at=nomination.at,
    )


def _read_nomination(stored: _StoredNomination) -> Nomination:
    return Nomination(
        kind=stored.kind,
        assignments=tuple(map(_read_assignment, stored.pod_sets)),
        victims=tuple(
            Victim(Identity(each.resource, each.namespace, each.name), each.uid, each.queue, each.reason)
            for each in stored.victims
        ),
        within_quota=stored.within_quota,
        start_by=stored.start_by,
        at=stored.at,
    )


def _write_assignment(assignment: Assignment) -> Json:
    stored = _StoredPodSet(
        name=assignment.name,
        count=assignment.count,
        requests=format_resources({name: amount for name, amount in assignment.requests.items() if name != PODS}),
        flavors=list(assignment.flavors),
        nodes=dict(assignment.nodes),
        pin=list(assignment.pin),
        soft=assignment.soft,
        domain=dict(assignment.domain),
        slice_path=list(assignment.slice_path),
        slice_size=assignment.slice_size,
        guaranteed=assignment.guaranteed,
        device_claims=[_StoredClaim(e.entry, dict(e.amounts), e.shared, e.pays) for e in assignment.claims],
    )
    return {**msgspec.to_builtins(stored), **assignment.plugins}


def _read_assignment(data: Json) -> Assignment:
    stored = msgspec.convert(data, _StoredPodSet, strict=False)
    return Assignment(
        name=stored.name,
        count=stored.count,
        requests=shared({**read_amounts(Raw(stored.requests)), PODS: 1}),
        flavors=tuple(stored.flavors),
        nodes=stored.nodes,
        pin=tuple(stored.pin),
        soft=stored.soft,
        domain=stored.domain,
        slice_path=tuple(stored.slice_path),
        slice_size=stored.slice_size,
        guaranteed=stored.guaranteed,
        claims=tuple(ClaimCharge(e.name, shared(e.devices), e.shared, e.pays) for e in stored.device_claims),
        plugins={key: value for key, value in data.items() if key not in _POD_SET_KEYS and isinstance(value, str)},
    )
