"""What each record says about who is charged for which accelerators, in one form for every release's records."""

import contextlib
import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from webhook.audit.reading import Entry, parse_time
from webhook.audit.updates import FIELD
from webhook.model import keys
from webhook.model.decision import EvictionReason
from webhook.model.quantities import LARGEST_AMOUNT, accumulate, is_extended, parse_amount
from webhook.model.raw import Json
from webhook.model.stamp import decode

_UNREADABLE = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


class Step(IntEnum):
    SEEN, CHARGED, EVICTED, RELEASED, RESTATED = range(5)


class Level(NamedTuple):
    """A queue's use of one accelerator."""

    resource: str
    used: int
    borrowed: int
    by_flavor: dict[str, int]


class ChargeEvent(NamedTuple):
    time: float
    step: Step
    queue: str
    # None if it says nothing of the queue's use.
    levels: list[Level] | None = None
    uid: str = ""
    namespace: str = ""
    # The submitter; and who asked, which stands in for that in an older release's first record of a workload.
    submitter: str = ""
    user: str = ""
    owner_uid: str = ""
    # By flavor and resource.
    charge: tuple[tuple[str, str, int], ...] = ()
    # With RESTATED: whatever has not been stated since this time has ended.
    since: float = 0.0


def updates_in(record: Json) -> Iterator[Entry]:
    """Its updates, as records of their own."""
    for update in record[FIELD] if isinstance(record.get(FIELD), list) else ():
        with contextlib.suppress(*_UNREADABLE):
            if isinstance(update["queue"], str) and isinstance(update["queueUsage"], dict):
                yield Entry(parse_time(update["time"]), {**update, "event": FIELD, "verdict": "skip"})


def events_of(entry: Entry) -> list[ChargeEvent] | None:
    """None for a record whose amounts cannot be read."""
    time, record = entry
    try:
        if record["event"] == FIELD:
            return _of_update(time, record)
        return [_of_record(time, record)] if record.get("queue") and not record.get("dryRun") else []
    except _UNREADABLE:
        return None


def _of_update(time: float, update: Json) -> list[ChargeEvent]:
    queue, since = update["queue"], update.get("completeSince")
    events = [
        ChargeEvent(
            time,
            Step.CHARGED,
            queue,
            uid=str(each["uid"]),
            namespace=str(each["namespace"]),
            submitter=str(each.get("submitter") or ""),
            owner_uid=str(each.get("ownerUid") or ""),
            charge=tuple((f, name, _count(n)) for f, amounts in each["charge"].items() for name, n in amounts.items()),
        )
        for each in update["holders"]
    ]
    last = ChargeEvent(time, Step.RESTATED if since else Step.SEEN, queue, _levels(update))
    return [*events, last._replace(since=parse_time(since)) if since else last]


def _of_record(time: float, record: Json) -> ChargeEvent:
    get, replay = record.get, record.get("replay") or {}
    step, charge = Step.SEEN, dict[tuple[str, str], int]()
    if record["event"] == "release":
        step, charge = Step.RELEASED, {("", name): n for name, n in _accelerators(get("released"), record).items()}
    elif record["event"] == "eviction":
        step = Step.SEEN if get("reason") == EvictionReason.TIME_LIMIT else Step.EVICTED
    elif record["verdict"] == "admit" and get("mode") in (None, "Enforce") and (replay or not _is_child(record)):
        step, charge = Step.CHARGED, _by_flavor(record, replay)
    return ChargeEvent(
        parse_time(replay["decidedAt"]) if "decidedAt" in replay else time,
        step,
        record["queue"],
        None if record["event"] == "eviction" else _levels(record),
        uid=get("uid") or "",
        namespace=get("namespace") or "",
        submitter=get("submitter") or "",
        user=get("user") or "",
        charge=tuple((*pair, amount) for pair, amount in charge.items()),
    )


def _count(value: str | int, most: float = LARGEST_AMOUNT) -> int:
    if not 0 <= (count := int(value)) <= most:
        raise ValueError(value)
    return count


def _levels(record: Json) -> list[Level]:
    return [
        Level(
            name,
            used := _count(each["used"]),
            max(_count(each.get("borrowed", 0)), used - _count(each["quota"], math.inf)),
            {flavor: _count(amount) for flavor, amount in each.get("borrowedByFlavor", {}).items()},
        )
        for name, each in (record.get("queueUsage") or {}).items()
    ]


def _accelerators(amounts: Json | None, record: Json) -> dict[str, int]:
    known = record.get("queueUsage")
    names = (name for name in amounts or () if (name in known if known else is_extended(name)))
    return {name: parse_amount(name, str((amounts or {})[name])) for name in names}


def _by_flavor(record: Json, replay: Json) -> dict[tuple[str, str], int]:
    if exact := replay.get("charge", {}).get(record["queue"]):
        return {(f, name): n for f, amounts in exact.items() for name, n in _accelerators(amounts, record).items()}
    left, charge = _accelerators(record.get("charge"), record), dict[tuple[str, str], int]()
    for each in record.get("podSets") or ():
        for name, amount in _accelerators(each.get("requests"), record).items():
            share = min(left.get(name, 0), amount * int(each["count"]))
            accumulate(charge, {(str(each.get("flavor") or ""), name): share})
            accumulate(left, {name: -share})
    accumulate(charge, {("", name): amount for name, amount in left.items()})
    return charge


def _is_child(record: Json) -> bool:
    """Whether it is about a pod that its job pays for, and that is released with that job."""
    for each in record.get("patch") or () if record.get("kind") == "Pod" else ():
        value = each.get("value")
        text = value.get(keys.STAMP) if isinstance(value, dict) else each["path"].endswith("~1stamp") and value
        if isinstance(text, str) and (stamp := decode(text)):
            return bool(stamp.root)
    return False
