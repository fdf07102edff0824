"""Totals over a log of any length. Records may come in any order, and only a few numbers of each are kept."""

import heapq
import itertools
import math
from array import array
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt

from webhook.audit.query import devices_of, outcome_of
from webhook.audit.reading import Entry, format_time, parse_time
from webhook.audit.updates import FIELD
from webhook.model.raw import Json

FloatArray = npt.NDArray[np.float64]

# Of refusals and waits, and again of all other records.
MAX_ROWS = 1000
_MAX_NAMES = 50_000
_OTHERS = "(others)"
_LONGEST_TEXT = 600


@dataclass(slots=True)
class Series:
    """One queue's use of one accelerator, as each record left it."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    used: "array[float]" = field(default_factory=lambda: array("d"))
    quota: "array[float]" = field(default_factory=lambda: array("d"))
    borrowed: "array[float]" = field(default_factory=lambda: array("d"))

    def since(self, start: float) -> "Series":
        """In order, and from the level that was in force at `start`."""
        order = np.argsort(self.times, kind="stable")
        order = order[max(0, int(np.searchsorted(np.asarray(self.times)[order], start, side="right")) - 1) :]
        columns = (np.maximum(self.times, start), self.used, self.quota, self.borrowed)
        return Series(*(array("d", np.asarray(each)[order].tobytes()) for each in columns))

    def steps(self, end: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The times, with `end` added; and the use and the quota from each time to the next."""
        order = np.argsort(self.times, kind="stable")
        times = np.asarray(self.times)[order]
        return np.append(times, max(end, times[-1])), np.asarray(self.used)[order], np.asarray(self.quota)[order]


@dataclass(slots=True)
class _Moments:
    """When things happened to objects, known by a hash of their UID."""

    objects: "array[int]" = field(default_factory=lambda: array("q"))
    times: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, uid: str, time: float) -> None:
        self.objects.append(hash(uid))
        self.times.append(time)


class Summary:
    def __init__(self, since: float = -math.inf, until: float = math.inf) -> None:
        self._since, self._until = since, until
        self.start, self.end = math.inf, -math.inf
        self.records = self.dry_runs = self.only_warned = 0
        self.series: dict[tuple[str, str], Series] = {}
        self._verdicts: Counter[tuple[str, str]] = Counter()
        self._reasons: Counter[str] = Counter()
        self._evictions: Counter[str] = Counter()
        self._users: dict[str, Counter[str]] = {}
        self._waits: dict[str, _Moments] = {}
        self._starts = _Moments()
        # The latest records, as heaps: refusals and waits apart, so that admissions cannot crowd them out.
        self._latest: dict[bool, list[tuple[float, int, Json]]] = {True: [], False: []}
        self._arrivals = itertools.count()

    def add(self, entry: Entry) -> None:
        time, record = entry
        if time < self._since or record["event"] == FIELD:
            if time < self._until and not record.get("dryRun"):
                self._add_usage(record.get("queue") or "", time, record)
            return
        if time >= self._until:
            return
        self.records += 1
        if record.get("dryRun"):
            self.dry_runs += 1
            return
        self.start, self.end = min(self.start, time), max(self.end, time)
        verdict, queue = record["verdict"], record.get("queue") or ""
        self._add_usage(queue, time, record)
        if record["event"] == "eviction":
            self._evictions[record.get("reason") or ""] += 1
        if record["event"] != "decision":
            return
        self._remember(verdict in ("deny", "wait"), time, record)
        self._verdicts[queue, verdict] += 1
        enforced, uid = record.get("enforced") is not False, record.get("uid")
        self.only_warned += not enforced and verdict in ("deny", "wait")
        if verdict == "deny":
            user, reason = record.get("user") or "", record.get("reason") or ""
            self._reasons[reason] += 1
            known = user in self._users or len(self._users) < _MAX_NAMES
            self._users.setdefault(user if known else _OTHERS, Counter())[reason] += 1
        elif verdict == "wait" and enforced and uid:
            self._waits.setdefault(queue, _Moments()).add(uid, time)
        elif verdict == "admit" and uid and record.get("operation") == "UPDATE":
            self._starts.add(uid, time)

    def run_on_to(self, last: float) -> None:
        """Takes in that work runs through the period's ends, as far as the log shows. `last` is the log's end."""
        if self.series and last >= self._since:
            self.series = {key: each.since(self._since) for key, each in self.series.items()}
            self.start = min(self.start, *(min(each.times) for each in self.series.values()))
            self.end = max(self.end, min(last, self._until))
        else:
            self.series = {}

    def to_json(self) -> Json:
        totals: Counter[str] = Counter()
        for (_, verdict), count in self._verdicts.items():
            totals[verdict] += count
        queues = sorted({queue for queue, _ in (*self._verdicts, *self.series)})
        users = sorted(self._users.items(), key=lambda item: (-item[1].total(), item[0]))
        return {
            "from": _iso(self.start),
            "to": _iso(self.end),
            "records": self.records,
            "dryRuns": self.dry_runs,
            "onlyWarned": self.only_warned,
            "verdicts": {verdict: totals[verdict] for verdict in ("admit", "wait", "deny", "skip")},
            "evictionsByReason": dict(self._evictions.most_common()),
            "refusalsByReason": dict(self._reasons.most_common()),
            "refusalsByUser": [
                {"user": user, "refusals": reasons.total(), "reasons": dict(reasons.most_common())}
                for user, reasons in users
            ],
            "queues": [self._queue(each) for each in queues],
        }

    def rows(self) -> list[dict[str, str]]:
        """The latest decisions, newest first."""
        return [
            {
                "time": format_time(time),
                "verdict": record["verdict"],
                "outcome": outcome_of(record),
                "workload": f"{record.get('kind')} {record.get('namespace')}/{record.get('name')}",
                "devices": devices_of(record),
                **{key: (record.get(key) or "")[:_LONGEST_TEXT] for key in ("reason", "user", "queue", "message")},
            }
            for time, _, record in sorted(itertools.chain(*self._latest.values()), reverse=True)
        ]

    def _remember(self, stopped: bool, time: float, record: Json) -> None:
        latest = self._latest[stopped]
        # A gang's plan and patch can take megabytes.
        record["patch"] = record["replay"] = None
        if record.get("charge"):
            record["podSets"] = None
        push = heapq.heappushpop if len(latest) >= MAX_ROWS else heapq.heappush
        push(latest, (time, next(self._arrivals), record))

    def _add_usage(self, queue: str, time: float, record: Json) -> None:
        try:
            # A record is written a moment after its decision, and others may come between.
            decided = (record.get("replay") or {}).get("decidedAt")
            time = parse_time(decided) if decided else time
            levels = [
                (resource, float(int(each["used"])), float(int(each["quota"])), float(int(each.get("borrowed", 0))))
                for resource, each in (record.get("queueUsage") or {}).items()
            ]
        except (KeyError, TypeError, ValueError, OverflowError):
            return
        for resource, used, quota, borrowed in levels:
            series = self.series.get((queue, resource)) or self.series.setdefault((queue, resource), Series())
            series.times.append(time)
            series.used.append(used)
            series.quota.append(quota)
            # For a record that does not say, the sums give the least that it can be.
            series.borrowed.append(max(borrowed, used - quota))

    def _queue(self, name: str) -> Json:
        waited, unstarted = _waiting_times(self._waits.get(name, _Moments()), self._starts)
        spread = np.percentile(waited, (50, 95, 100)).round(1).tolist() if len(waited) else (None, None, None)
        return {
            "queue": name or None,
            **{verdict: self._verdicts[name, verdict] for verdict in ("admit", "wait", "deny")},
            "waits": {
                "started": len(waited),
                "notStarted": unstarted,
                **dict(zip(("medianSeconds", "p95Seconds", "longestSeconds"), spread, strict=True)),
            },
            "accelerators": [
                {"resource": resource, **_hours(series, self.end)}
                for (queue, resource), series in sorted(self.series.items())
                if queue == name
            ],
        }


def _hours(series: Series, end: float) -> Json:
    times, used, quota = series.steps(end)
    hours, borrowed = np.diff(times) / 3600, np.asarray(series.borrowed)[np.argsort(series.times, kind="stable")]
    return {
        "hours": round(float(hours @ used), 3),
        "borrowedHours": round(float(hours @ np.maximum(borrowed, 0)), 3),
        "quotaHours": round(float(hours @ quota), 3),
        "peak": int(used.max()),
        "quota": int(quota[-1]),
    }


def _waiting_times(waits: _Moments, starts: _Moments) -> tuple[FloatArray, int]:
    """The times from an object's first wait to its next start, and how many waits have no start."""
    if not waits.objects:
        return np.zeros(0), 0
    ours = np.isin(starts.objects, waits.objects)
    objects = np.concatenate((waits.objects, np.asarray(starts.objects)[ours]))
    times = np.concatenate((waits.times, np.asarray(starts.times)[ours]))
    order = np.lexsort((times, objects))
    objects, times, is_wait = objects[order], times[order], order < len(waits.objects)
    # A wait that follows another of the same object, as after a change of queue, continues it.
    continues = np.append(False, is_wait[1:] & is_wait[:-1] & (objects[1:] == objects[:-1]))
    objects, times, is_wait = objects[~continues], times[~continues], is_wait[~continues]
    ended = is_wait[:-1] & (objects[1:] == objects[:-1])
    return np.diff(times)[ended], int(is_wait.sum() - ended.sum())


def _iso(seconds: float) -> str | None:
    return format_time(seconds).replace(" ", "T") + "Z" if math.isfinite(seconds) else None
