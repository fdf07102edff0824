"""The annotation that records a decision on the object itself. docs/formats.md describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

import msgspec

from webhook.model import keys
from webhook.model.compression import pack, unpack
from webhook.model.decision import Assignment
from webhook.model.json_text import read_json
from webhook.model.nodes import read_amounts
from webhook.model.quantities import PODS, format_resources, shared
from webhook.model.raw import Json, Raw

VERSION = 1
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
    # How often repair has planned it again, when it may next start, and the nodes that failed it.
    replans: int = 0
    not_before: int = 0
    avoid: tuple[str, ...] = ()

    def encode(self) -> str:
        return pack(msgspec.json.encode(self.to_json()), _READABLE_BYTES)

    def to_json(self) -> Json:
        return _without_empty(
            v=VERSION,
            claim=self.id,
            state=self.state.value,
            queue=self.queue,
            root=self.root,
            slot=self.slot,
            podSets=[_assignment_json(each) for each in self.assignments],
            priority=self.priority,
            since=self.since,
            replans=self.replans,
            notBefore=self.not_before,
            avoid=self.avoid,
            added=self.added,
        )


def stamp_text(obj: Json) -> str:
    return Raw(obj).at("metadata", "annotations").text(keys.STAMP)


def stamp_of(obj: Json) -> Stamp | None:
    """The object's stamp; None when it has none that we could have written."""
    text = stamp_text(obj)
    return decode(text) if text else None


@lru_cache(maxsize=256)
def decode(text: str) -> Stamp | None:
    try:
        return from_json(Raw(read_json(unpack(text, _LARGEST_BYTES))))
    except ValueError:
        return None


def from_json(raw: Raw) -> Stamp:
    if raw.integer("v") != VERSION:
        raise raw.error("v", "not a stamp version that this release reads")
    added = raw.at("added")
    return Stamp(
        id=raw.text("claim"),
        state=State(raw.text("state")),
        queue=raw.text("queue"),
        assignments=tuple(_read_assignment(each) for each in raw.each("podSets")),
        added={name: added.at(name).data for name in added.data},
        root=raw.text("root"),
        slot=raw.text("slot"),
        priority=raw.integer("priority") or 0,
        since=raw.integer("since") or 0,
        replans=raw.integer("replans") or 0,
        not_before=raw.integer("notBefore") or 0,
        avoid=raw.texts("avoid"),
    )


def _assignment_json(assignment: Assignment) -> Json:
    requests = {name: amount for name, amount in assignment.requests.items() if name != PODS}
    return _without_empty(
        name=assignment.name,
        count=assignment.count,
        requests=format_resources(requests),
        flavors=assignment.flavors,
        nodes=assignment.nodes,
        pin=assignment.pin,
        soft=assignment.soft,
        domain=assignment.domain,
        slicePath=assignment.slice_path,
        sliceSize=assignment.slice_size,
        guaranteed=assignment.guaranteed,
        **assignment.plugins,
    )


def _read_assignment(raw: Raw) -> Assignment:
    nodes = raw.at("nodes")
    return Assignment(
        name=raw.text("name"),
        count=_count(raw, "count"),
        requests=shared({**read_amounts(raw.at("requests")), PODS: 1}),
        flavors=raw.texts("flavors"),
        nodes={name: _count(nodes, name) for name in nodes.data},
        pin=raw.texts("pin"),
        soft=raw.flag("soft"),
        domain=raw.text_map("domain"),
        slice_path=raw.texts("slicePath"),
        slice_size=_count(raw, "sliceSize"),
        guaranteed=raw.flag("guaranteed"),
        plugins={key: raw.text(key) for key in ("numaPolicy", "switchRole") if raw.text(key)},
    )


def _count(raw: Raw, key: str) -> int:
    count = raw.integer(key) or 0
    if not 0 <= count < 2**31:
        raise raw.error(key, "not a number of pods")
    return count


def _without_empty(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
