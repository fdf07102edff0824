"""What the Lease carries from one holder to the next. docs/formats.md describes it."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import orjson

from webhook.model import stamp as stamps
from webhook.model.nodes import read_amounts
from webhook.model.quantities import format_resources
from webhook.model.raw import Json, Raw
from webhook.model.workload import Identity
from webhook.state.assumed import COMMITTED_SECONDS, TENTATIVE_SECONDS, AssumedWorkload

ANNOTATION = "gpuwarden.io/journal"
VERSION = 1
# An object's annotations hold 256 KiB in all.
MAX_BYTES = 240 * 1024
_READABLE_BYTES = 8 * 1024
_COMPRESSED = "zlib:"
_LARGEST_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Journal:
    # Where the holder takes forwarded calls.
    address: str = ""
    # By resource: every claim that has ended did so at or before this resourceVersion.
    versions: Mapping[str, int] = field(default_factory=dict)
    assumed: tuple[AssumedWorkload, ...] = ()


class Encoder:
    """A claim is in every write until it ends, and is encoded only for the first."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[AssumedWorkload, orjson.Fragment]] = {}

    def encode(self, journal: Journal) -> str:
        self._known = {assumed.id: self._entry(assumed) for assumed in journal.assumed}
        all_assumed = [fragment for _, fragment in self._known.values()]
        text = orjson.dumps(
            {"v": VERSION, "address": journal.address, "versions": journal.versions, "claims": all_assumed}
        )
        if len(text) <= _READABLE_BYTES:
            return text.decode()
        return _COMPRESSED + base64.b64encode(zlib.compress(text, 1)).decode()

    def _entry(self, assumed: AssumedWorkload) -> tuple[AssumedWorkload, orjson.Fragment]:
        known = self._known.get(assumed.id)
        return (
            known if known and known[0] is assumed else (assumed, orjson.Fragment(orjson.dumps(_assumed_json(assumed))))
        )


def decode(text: str, now: float) -> Journal:
    """Raises ValueError. Clocks are not shared, so each claim's time starts again at `now`."""
    data = text.encode()
    if text.startswith(_COMPRESSED):
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(data[len(_COMPRESSED) :]), _LARGEST_BYTES)
        except zlib.error as error:
            raise ValueError(str(error)) from None
    raw = Raw(orjson.loads(data))
    if raw.integer("v") != VERSION:
        raise raw.error("v", "not a version that this release reads")
    versions = raw.at("versions")
    return Journal(
        address=raw.text("address"),
        versions={name: versions.integer(name) or 0 for name in versions.data},
        assumed=tuple(_read_assumed(each, now) for each in raw.each("claims")),
    )


def _assumed_json(assumed: AssumedWorkload) -> Json:
    written: Json = {
        "object": "/".join(assumed.identity),
        "uid": assumed.uid,
        "stamp": replace(assumed.stamp, added={}).encode(),
    }
    if assumed.child_requests is not None:
        written["childRequests"] = format_resources(assumed.child_requests)
    flags = {"hold": not assumed.committed, "resize": assumed.resize}
    return written | {name: True for name, is_set in flags.items() if is_set}


def _read_assumed(raw: Raw, now: float) -> AssumedWorkload:
    stamp = stamps.decode(raw.text("stamp"))
    if stamp is None:
        raise raw.error("stamp", "is unreadable")
    resource, namespace, name = raw.text("object").split("/", 2)
    return AssumedWorkload(
        identity=Identity(resource, namespace, name),
        uid=raw.text("uid"),
        stamp=stamp,
        deadline=now + (TENTATIVE_SECONDS if raw.flag("hold") else COMMITTED_SECONDS),
        committed=not raw.flag("hold"),
        child_requests=read_amounts(raw.at("childRequests")) or None,
        resize=raw.flag("resize"),
    )
