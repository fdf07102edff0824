"""What the Lease carries from one leader to the next. docs/formats.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import msgspec

from webhook.model import stamp as stamps
from webhook.model.compression import pack, unpack
from webhook.model.json_text import read_json
from webhook.model.nodes import read_amounts
from webhook.model.quantities import format_resources
from webhook.model.raw import Raw
from webhook.model.workload import Identity
from webhook.state.assumed import (
    COMMITTED_SECONDS,
    TENTATIVE_SECONDS,
    Assumed,
    AssumedPod,
    AssumedResize,
    AssumedWorkload,
)

ANNOTATION = "gpuwarden.io/journal"
VERSION = 1
# An object's annotations hold 256 KiB in all.
MAX_BYTES = 240 * 1024
_READABLE_BYTES = 8 * 1024
_LARGEST_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Journal:
    # Where the leader takes forwarded calls.
    address: str = ""
    # By resource: whatever is no longer assumed was seen at or before this resourceVersion.
    versions: Mapping[str, int] = field(default_factory=dict)
    assumed: tuple[Assumed, ...] = ()


class _StoredEntry(msgspec.Struct, omit_defaults=True):
    identity: str = msgspec.field(name="object")
    uid: str = msgspec.field(name="uid")
    stamp: str = msgspec.field(name="stamp")
    child_requests: dict[str, str] | None = msgspec.field(name="childRequests", default=None)
    hold: bool = msgspec.field(name="hold", default=False)
    resize: bool = msgspec.field(name="resize", default=False)
    owner: str = msgspec.field(name="owner", default="")


# Entries are written from text that is encoded already.
_Entry = TypeVar("_Entry", _StoredEntry, msgspec.Raw)


class _StoredJournal(msgspec.Struct, Generic[_Entry]):
    version: int = msgspec.field(name="v")
    address: str = msgspec.field(name="address", default="")
    versions: dict[str, int] = msgspec.field(name="versions", default_factory=dict)
    claims: list[_Entry] = msgspec.field(name="claims", default_factory=list)


_DECODER = msgspec.json.Decoder(_StoredJournal[_StoredEntry])


class Encoder:
    """An assumed workload is in every write until it ends, and is encoded only for the first."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Assumed, msgspec.Raw]] = {}

    def encode(self, journal: Journal) -> str:
        self._known = {assumed.id: self._entry(assumed) for assumed in journal.assumed}
        claims = [text for _, text in self._known.values()]
        stored = _StoredJournal(VERSION, journal.address, dict(journal.versions), claims)
        return pack(msgspec.json.encode(stored), _READABLE_BYTES, level=1)

    def _entry(self, assumed: Assumed) -> tuple[Assumed, msgspec.Raw]:
        known = self._known.get(assumed.id)
        if known and known[0] is assumed:
            return known
        return assumed, msgspec.Raw(msgspec.json.encode(_stored_entry(assumed)))


def within_share(entries: Sequence[Assumed]) -> tuple[Assumed, ...]:
    """As many as leave most of the Lease to the creates in flight."""
    kept, encoder = tuple(entries), Encoder()
    while len(encoder.encode(Journal(assumed=kept))) > MAX_BYTES // 4:
        kept = kept[: len(kept) * 3 // 4]
    return kept


def decode(text: str, now: float) -> Journal:
    """Returns the journal, or raises ValueError. Clocks are not shared, so each entry's time starts again at `now`."""
    stored: _StoredJournal[_StoredEntry] = read_json(unpack(text, _LARGEST_BYTES), _DECODER)
    if stored.version != VERSION:
        raise ValueError("v: not a version that this release reads")
    return Journal(stored.address, stored.versions, tuple(_read_entry(each, now) for each in stored.claims))


def _stored_entry(assumed: Assumed) -> _StoredEntry:
    return _StoredEntry(
        identity="/".join(assumed.identity),
        uid=assumed.uid,
        stamp=replace(assumed.stamp, added={}).encode(),
        child_requests=format_resources(assumed.requests) if isinstance(assumed, AssumedPod) else None,
        hold=not assumed.committed,
        resize=isinstance(assumed, AssumedResize),
        owner=assumed.owner if isinstance(assumed, AssumedWorkload) else "",
    )


def _read_entry(entry: _StoredEntry, now: float) -> Assumed:
    stamp = stamps.decode(entry.stamp)
    if stamp is None:
        raise ValueError(f"the stamp of {entry.identity} is unreadable")
    resource, namespace, name = entry.identity.split("/", 2)
    deadline = now + (TENTATIVE_SECONDS if entry.hold else COMMITTED_SECONDS)
    common = (Identity(resource, namespace, name), entry.uid, stamp, deadline, not entry.hold)
    if entry.child_requests is not None:
        return AssumedPod(*common, requests=read_amounts(Raw(entry.child_requests)))
    return (AssumedResize if entry.resize else AssumedWorkload)(*common, owner=entry.owner)
