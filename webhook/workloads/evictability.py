"""What an object says about whether it can be evicted, and whether it would ever end by itself."""

import contextlib
from functools import lru_cache
from typing import NamedTuple

from webhook.model import keys
from webhook.model.raw import Malformed, Raw
from webhook.workloads.adapter import Adapter, Stop, read_owner
from webhook.workloads.gang import GangAdapter, description_of
from webhook.workloads.pod import REPLACING_OWNERS
from webhook.workloads.ray import RayClusterAdapter

_FALSE = ("false", "f", "0")


class Evictability(NamedTuple):
    stop: Stop = Stop.NEVER
    # A pod without a controller, or a group of such pods.
    bare: bool = False
    # What a controller keeps running.
    service: bool = False
    # False if it says so in Volcano's way.
    preemptable: bool = True


UNKNOWN = Evictability()
REPLICA = Evictability(Stop.DELETE, service=True)
_shared = lru_cache(maxsize=None)(Evictability)


def read_evictability(adapter: Adapter, raw: Raw) -> Evictability:
    owner = read_owner(raw.at("metadata"))
    service = bool(adapter.is_pod and owner and owner.kind in (*REPLACING_OWNERS, "DaemonSet", "Node"))
    bare = adapter.is_pod and not owner
    if isinstance(adapter, GangAdapter):
        service, bare = (description_of(raw).upkeep == each for each in ("service", "bare"))
    elif isinstance(adapter, RayClusterAdapter):
        service = bool(owner and owner.kind == "RayService")
    parts = [raw] if adapter.is_pod else [raw, *(each.raw for each in adapter.templates(raw))]
    return _shared(adapter.stop(raw), bare, service, not any(map(_opts_out, parts)))


def _opts_out(part: Raw) -> bool:
    # A typo here must not make the object's pods free.
    with contextlib.suppress(Malformed):
        marks = (part.at("metadata", each).text(keys.PREEMPTABLE) for each in ("annotations", "labels"))
        return next(filter(None, marks), "").lower() in _FALSE
    return False
