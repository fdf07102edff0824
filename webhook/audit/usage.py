"""Hours of charged accelerators by submitter, namespace, queue and flavor. They add up to each queue's logged use."""

import math
import re
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.audit.charge_events import ChargeEvent, Level, Step
from webhook.audit.query import Query
from webhook.model.quantities import accumulate
from webhook.model.raw import Json

KEYS = ("user", "namespace", "queue", "flavor")
HOURS = ("hours", "ownHours", "borrowedHours", "lostHours")
UNKNOWN = "(unknown)"
_MAX_REMEMBERED = 200_000
_OWN_ACCOUNT = re.compile("system:serviceaccount:[^:]+:gpuwarden")


class _Row(NamedTuple):
    user: str
    namespace: str
    queue: str
    flavor: str
    resource: str


@dataclass(slots=True)
class _Meter:
    """One queue's accelerator. It sums the seconds of one device, so a record costs the same however much runs."""

    until: float
    level: Level | None = None
    # What the known workloads hold, by flavor.
    held: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    borrowed: dict[str, float] = field(default_factory=dict)
    # Device-seconds that no known workload accounts for, and the borrowed part of those.
    unknown: float = 0.0
    unknown_borrowed: float = 0.0
    # Device-seconds by which the known workloads were scaled down to the queue's use.
    scaled_off: float = 0.0

    def advance(self, time: float) -> None:
        span, self.until = max(0.0, time - self.until), max(time, self.until)
        known = sum(self.held.values())
        used, borrowed, by_flavor = self.level[1:] if self.level else (known, 0, {})
        scale = min(1.0, used / known) if known else 1.0
        self.seconds += span * scale
        self.scaled_off += span * max(0, known - used)
        self.unknown += span * max(0, used - known)
        left = float(borrowed)
        for flavor, amount in self.held.items() if borrowed and used else ():
            share = min(scale, by_flavor.get(flavor, 0) / amount) if by_flavor else scale * borrowed / used
            self.borrowed[flavor] = self.borrowed.get(flavor, 0.0) + span * share
            left -= share * amount
        self.unknown_borrowed += span * min(max(0.0, left), max(0, used - known))


@dataclass(slots=True)
class _Run:
    """One workload in one queue, from a start to its release."""

    user: str
    namespace: str
    stated_at: float
    evicted: bool = False
    # By flavor and resource: the amount, with its meter's two readings when it was set; and the seconds before that.
    charge: dict[tuple[str, str], tuple[int, float, float]] = field(default_factory=dict)
    seconds: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)


class Usage:
    def __init__(self, events: Iterable[ChargeEvent], query: Query, end: float) -> None:
        """The events come in the order of their times. What has not been released runs until `end`."""
        self._query, self._first = query, math.inf
        self._meters: dict[str, dict[str, _Meter]] = {}
        self._runs: dict[str, dict[str, _Run]] = {}
        # By UID, for recent workloads: the submitter, and whether it has ever been charged.
        self._known = OrderedDict[str, tuple[str, bool]]()
        self._seconds: dict[_Row, list[float]] = {}
        for event in events:
            self._first = min(self._first, event.time)
            self._take(event)
        for queue, runs in self._runs.items():
            self._advance(queue, end)
            for uid in list(runs):
                self._end(queue, uid)
            for resource, meter in self._meters[queue].items():
                self._add(_Row(UNKNOWN, UNKNOWN, queue, UNKNOWN, resource), meter.unknown, meter.unknown_borrowed)

    def rows(self, by: Sequence[str]) -> list[Json]:
        sums: dict[tuple[str, ...], list[float]] = {}
        for row, seconds in self._seconds.items():
            if self._query.matches_fields(row._asdict()):
                key = (*(getattr(row, each) for each in by), row.resource)
                sums[key] = [a + b / 3600 for a, b in zip(sums.get(key, (0.0, 0.0, 0.0)), seconds, strict=True)]
        return [
            dict(zip((*by, "resource", *HOURS), (*key, *(round(each, 6) for each in figures)), strict=True))
            for key, (hours, borrowed, lost) in sorted(sums.items())
            if round(hours, 6)
            for figures in [(hours, max(0.0, hours - borrowed), borrowed, lost)]
        ]

    def remarks(self) -> list[str]:
        meters = [each for by_resource in self._meters.values() for each in by_resource.values()]
        hours, remarks = sum(each[0] for each in self._seconds.values()) / 3600, []
        if (unknown := sum(each.unknown for each in meters) / 3600) > hours / 100:
            remarks.append(f"{unknown / hours:.0%} of the hours are of work that no record names, and are {UNKNOWN}")
        if (off := sum(each.scaled_off for each in meters) / 3600) > hours / 100:
            remarks.append(
                f"queues used {off:,.2f} hours less than their workloads were admitted with, and no record says whose "
                "ended early, so each was lowered by the same share"
            )
        return remarks

    def _take(self, event: ChargeEvent) -> None:
        queue, uid = event.queue, event.uid
        runs, meters = self._runs.setdefault(queue, {}), self._meters.setdefault(queue, {})
        self._advance(queue, event.time)
        user, was_charged = self._remember(event) if uid else (UNKNOWN, True)
        if event.step == Step.CHARGED and uid:
            if uid in runs and runs[uid].evicted and event.user:
                # It starts again before all of its old pods have gone.
                self._end(queue, uid)
            run = runs.get(uid) or runs.setdefault(uid, _Run(user, event.namespace, event.time))
            run.stated_at = event.time
            self._charge(queue, run, event.charge, event.time)
        elif event.step == Step.EVICTED and uid in runs:
            runs[uid].evicted = True
        elif event.step == Step.RELEASED:
            for name in (name for name, each in self._runs.items() if uid in each):
                self._advance(name, event.time)
                self._end(name, uid)
            if not was_charged:
                self._claim_unknown(event, user)
        elif event.step == Step.RESTATED:
            for each in [each for each, run in runs.items() if run.stated_at < event.since]:
                self._end(queue, each)
        if event.levels is not None:
            for meter in meters.values():
                meter.level = None
            for level in event.levels:
                self._meter(queue, level.resource, event.time).level = level

    def _remember(self, event: ChargeEvent) -> tuple[str, bool]:
        user, was_charged = self._known.pop(event.uid, ("", False))
        asker = "" if _OWN_ACCOUNT.fullmatch(event.user) else event.user
        user = event.submitter or user or self._known.get(event.owner_uid, ("",))[0] or asker
        self._known[event.uid] = (user, was_charged or event.step in (Step.CHARGED, Step.RELEASED))
        if len(self._known) > _MAX_REMEMBERED:
            self._known.popitem(last=False)
        return user or UNKNOWN, was_charged or event.uid in self._runs[event.queue]

    def _within(self, time: float) -> float:
        return min(max(time, self._query.since), self._query.until)

    def _meter(self, queue: str, resource: str, time: float) -> _Meter:
        return self._meters[queue].get(resource) or self._meters[queue].setdefault(resource, _Meter(self._within(time)))

    def _advance(self, queue: str, time: float) -> None:
        for meter in self._meters[queue].values():
            meter.advance(self._within(time))

    def _charge(self, queue: str, run: _Run, charge: Iterable[tuple[str, str, int]], time: float) -> None:
        for (flavor, resource), (amount, seconds, borrowed) in run.charge.items():
            meter, before = self._meters[queue][resource], run.seconds.get((flavor, resource), (0.0, 0.0))
            accumulate(meter.held, {flavor: -amount})
            run.seconds[flavor, resource] = (
                before[0] + amount * (meter.seconds - seconds),
                before[1] + amount * (meter.borrowed.get(flavor, 0.0) - borrowed),
            )
        run.charge = {}
        for flavor, resource, amount in (each for each in charge if each[2] > 0):
            accumulate((meter := self._meter(queue, resource, time)).held, {flavor: amount})
            run.charge[flavor, resource] = (amount, meter.seconds, meter.borrowed.get(flavor, 0.0))

    def _end(self, queue: str, uid: str) -> None:
        self._charge(queue, run := self._runs[queue].pop(uid), (), 0.0)
        for (flavor, resource), (seconds, borrowed) in run.seconds.items():
            row = _Row(run.user, run.namespace, queue, flavor or UNKNOWN, resource)
            self._add(row, seconds, borrowed, seconds * run.evicted)

    def _claim_unknown(self, release: ChargeEvent, user: str) -> None:
        """For work that began before the log did."""
        span = self._within(release.time) - self._within(self._first)
        for _, resource, amount in release.charge:
            if (meter := self._meters[release.queue].get(resource)) and meter.unknown > 0:
                seconds = min(meter.unknown, amount * span)
                borrowed = meter.unknown_borrowed * seconds / meter.unknown
                meter.unknown, meter.unknown_borrowed = meter.unknown - seconds, meter.unknown_borrowed - borrowed
                self._add(_Row(user, release.namespace, release.queue, UNKNOWN, resource), seconds, borrowed)

    def _add(self, row: _Row, seconds: float, borrowed: float, lost: float = 0.0) -> None:
        sums = self._seconds.setdefault(row, [0.0, 0.0, 0.0])
        sums[:] = sums[0] + seconds, sums[1] + borrowed, sums[2] + lost
