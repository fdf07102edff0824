"""Choosing records, and flattening them into rows."""

import fnmatch
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from webhook.audit.reading import Entry, parse_time
from webhook.model.quantities import is_extended
from webhook.model.raw import Json, quoted

CSV_COLUMNS = (
    *("time", "event", "verdict", "reason", "kind", "namespace", "name", "user", "queue", "charge"),
    *("operation", "dryRun", "enforced", "policyRevision", "message"),
)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])")
# What a spreadsheet takes for the start of a formula, the full-width forms included.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")

# Fields that a filter looks at besides its own.
_ALSO = {"verdict": "event", "user": "submitter"}


@dataclass(frozen=True)
class Query:
    since: float = -math.inf
    until: float = math.inf
    # By record field: it must match one of these shell patterns, in any case.
    patterns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def _compiled(self) -> list[tuple[str, re.Pattern[str]]]:
        return [
            (key, re.compile("|".join(f"{fnmatch.translate(each)}|{re.escape(each)}\\Z" for each in wanted), re.I))
            for key, wanted in self.patterns.items()
            if wanted
        ]

    def matches(self, entry: Entry) -> bool:
        return self.since <= entry.time < self.until and self.matches_fields(entry.record)

    def matches_fields(self, record: Json) -> bool:
        return all(any(map(pattern.match, _values(record, key))) for key, pattern in self._compiled)


def _values(record: Json, key: str) -> Iterator[str]:
    yield record.get(key) or ""
    if key in _ALSO:
        yield record.get(_ALSO[key]) or ""
    if isinstance(owner := record.get("owner"), dict) and isinstance(owner.get(key), str):
        yield owner[key]


def parse_moment(text: str, now: float) -> float:
    """A time, or a span such as 1h30m before now. Raises ValueError."""
    if text and not _SPAN.sub("", text):
        return now - sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _SPAN.findall(text))
    try:
        return parse_time(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is neither a span like 2h or 7d, nor a time like 2026-03-01T12:00Z") from None


def devices_of(record: Json) -> str:
    """The devices that it was given, asked for or gave back."""
    amounts = _amounts(record) or _asked(record)
    return ", ".join(f"{amount} {name}" for name, amount in amounts.items() if is_extended(name))


def outcome_of(record: Json) -> str:
    if record["event"] in ("release", "eviction", "usage"):
        return str(record["event"])
    verdict: str = record["verdict"]
    if record.get("dryRun"):
        return f"{verdict} (dry run)"
    return f"{verdict} (warned)" if verdict in ("deny", "wait") and record.get("enforced") is False else verdict


def csv_row(record: Json) -> list[str]:
    charge = _amounts(record)
    flat = {**record, "charge": " ".join(f"{name}={amount}" for name, amount in charge.items())}
    return [csv_cell(flat.get(column)) for column in CSV_COLUMNS]


def _amounts(record: Json) -> Json:
    return record.get("charge") or record.get("released") or record.get("evicted") or {}


def csv_cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    text = "" if value is None else str(value)
    if not text.isprintable():
        text = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _asked(record: Json) -> dict[str, int]:
    amounts: dict[str, int] = {}
    try:
        for pod_set in record.get("podSets") or ():
            for name, amount in pod_set["requests"].items():
                if "/" in name:
                    amounts[name] = amounts.get(name, 0) + int(amount) * int(pod_set["count"])
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}
    return amounts
