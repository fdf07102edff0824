"""Records out of log files and container logs, as a stream. Whatever else is there is counted."""

import heapq
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple

from webhook.audit.lines import LONGEST_LINE, STDIN, Damaged, log_files, read_lines
from webhook.audit.records import SCHEMA_VERSION
from webhook.files.errors import unusable
from webhook.model.json_text import BadJson, read_json
from webhook.model.raw import Json
from webhook.model.text import counted

_RECORD_START = re.compile(r'\{"event": ?"')
# A container runtime's own log: time, stream, and whether the line is partial or full.
_RUNTIME_LINE = re.compile(r"\S+ (stdout|stderr) ([PF]) ")
_PADDING = "\ufeff\0\x1a, \t\r\n"
_TEXTS = (
    *("event", "kind", "namespace", "name", "verdict", "reason", "message"),
    *("user", "submitter", "uid", "operation", "queue"),
)
_MAPPINGS = ("charge", "released", "evicted", "queueUsage", "replay")
_MAX_REMEMBERED = 1000
# More than a container's log has room for.
_MAX_LINES_BEFORE_A_RECORD = 1_000_000
# Up to here all files are opened at once, so that a rotation while they are read does no harm.
_MAX_OPEN = 64
# So that every time can be printed, on any platform.
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class Entry(NamedTuple):
    # Unix seconds.
    time: float
    record: Json


@dataclass(slots=True)
class Intake:
    """What reading came across."""

    records: int = 0
    foreign: int = 0
    first_foreign: str = ""
    duplicates: int = 0
    newer: int = 0
    unreadable: int = 0
    damaged: list[str] = field(default_factory=list)
    # The times of the first and the last record.
    first: float = math.inf
    last: float = -math.inf

    def remarks(self) -> list[str]:
        remarks = list(self.damaged)
        if self.foreign:
            lines = counted(self.foreign, "line")
            remarks.append(f"skipped {lines} with no whole audit record, the first at {self.first_foreign}")
        if self.duplicates:
            remarks.append(f"skipped {counted(self.duplicates, 'repeated record')}")
        if self.unreadable:
            remarks.append(f"left {counted(self.unreadable, 'record')} with unreadable amounts out of the hours")
        if self.newer:
            remarks.append(
                f"skipped {counted(self.newer, 'record')} with a schemaVersion above {SCHEMA_VERSION}; "
                "upgrade gpuwarden to read them"
            )
        return remarks

    def uncovered(self, since: float, until: float) -> list[str]:
        """What the log lacks of the period. One whose end is open goes by the log's."""
        if not self.records:
            return []
        remarks = []
        if -math.inf < since < self.first:
            remarks.append(f"the log begins only at {format_time(self.first)} UTC, after the start of the period")
        if self.last < until < math.inf or self.last < since:
            remarks.append(f"the log ends at {format_time(self.last)} UTC, before the end of the period")
        return remarks


def read_entries(
    sources: tuple[str, ...], intake: Intake, advance: Callable[[int], None] = lambda count: None
) -> Iterator[Entry]:
    """Yields the records. Files are merged by time; inside one file its own order is kept."""
    files = log_files(sources)
    moment, seen = 0.0, list[Json]()
    read = _entries if len(files) <= _MAX_OPEN else _when_due
    for entry in heapq.merge(*(read(each, intake, advance) for each in files), key=attrgetter("time")):
        if entry.time != moment:
            moment, seen = entry.time, []
        elif entry.record in seen:
            # A copy of a file, or a rotated one caught both plain and gzipped.
            intake.duplicates += 1
            continue
        if len(seen) < _MAX_REMEMBERED:
            seen.append(entry.record)
        intake.records += 1
        intake.first, intake.last = min(intake.first, moment), max(intake.last, moment)
        yield entry
    if not intake.records and (remarks := intake.remarks()):
        raise unusable(", ".join(map(_title, sources)), f"holds no audit record: {'; '.join(remarks)}")


def parse_time(text: str) -> float:
    """Returns Unix seconds. Raises ValueError. A time without a zone is UTC."""
    moment = datetime.fromisoformat(text)
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not 0 <= seconds < _LATEST:
        raise ValueError(f"{text} is out of range")
    return seconds


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _title(source: str) -> str:
    return "standard input" if source == STDIN else source


def _when_due(source: str, intake: Intake, advance: Callable[[int], None]) -> Iterator[Entry]:
    """Keeps the file closed until the merge has reached its first record."""
    first = next(_entries(source, Intake(), lambda count: None), None) if os.path.isfile(source) else None
    if first:
        yield first
    yield from itertools.islice(_entries(source, intake, advance), 1 if first else 0, None)


def _entries(source: str, intake: Intake, advance: Callable[[int], None]) -> Iterator[Entry]:
    number, is_a_log = 0, False
    try:
        for number, value in _values(read_lines(source, advance)):
            if number > _MAX_LINES_BEFORE_A_RECORD and not is_a_log:
                lines = f"{_MAX_LINES_BEFORE_A_RECORD:,} lines"
                intake.damaged.append(f"gave up on {_title(source)}, which has no record in its first {lines}")
                return
            for each in value if isinstance(value, list) else (value,):
                version = each.get("schemaVersion") if isinstance(each, dict) else None
                if type(version) is int and version > SCHEMA_VERSION:
                    intake.newer += 1
                elif version in (SCHEMA_VERSION, str(SCHEMA_VERSION)) and (entry := _entry(each)):
                    is_a_log = True
                    yield entry
                else:
                    intake.foreign += 1
                    intake.first_foreign = intake.first_foreign or f"{_title(source)}:{number}"
    except Damaged as error:
        intake.damaged.append(f"{_title(source)} is cut short or damaged after line {number} ({error})")


def _entry(record: Json) -> Entry | None:
    """Checks the types that readers rely on, so that they need not."""
    get = record.get
    for key in _TEXTS:
        if type(get(key)) is not str and get(key) is not None:
            return None
    for key in _MAPPINGS:
        if type(get(key)) is not dict and get(key) is not None:
            return None
    try:
        return Entry(parse_time(record["time"]), record) if record["verdict"] and record["event"] else None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _values(lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each line's number and JSON value, which is None when it has none."""
    partial: dict[str, str] = {}
    # An indented record, as jq prints it: its lines so far, their size, and the line that will end it.
    block, size, closing = list[str](), 0, ""
    for number, line in enumerate(lines, 1):
        if block:
            if line.startswith(closing) or (line.startswith(closing[:-1] + " ") and size < LONGEST_LINE):
                block.append(line)
                size += len(line)
                if line.startswith(closing):
                    yield number, _loads("".join(block).strip(_PADDING))
                    block = []
                continue
            yield number - len(block), None
            block = []
        if "{" not in line and not partial and "std" not in line:
            # No record can begin here, and a file that is no log at all may have millions of such lines.
            if line.strip(_PADDING) not in ("", "[", "]"):
                yield number, None
            continue
        value = _loads(line)
        if isinstance(value, dict) and "schemaVersion" not in value and isinstance(piece := value.get("log"), str):
            # Docker's log, which cuts long lines into pieces.
            line, value = _joined(partial, str(value.get("stream")), piece, piece.endswith("\n")), None
        elif value is None and (prefix := _RUNTIME_LINE.match(line)):
            line = _joined(partial, prefix[1], line[prefix.end() :].rstrip("\n"), prefix[2] == "F")
        if value is not None:
            yield number, value
        elif (bare := line.strip(_PADDING)) == "{":
            block, size, closing = [line], 0, line[: line.index("{")].lstrip("\ufeff") + "}"
        elif bare not in ("", "[", "]"):
            yield from ((number, each) for each in _embedded(bare))
    if block or partial:
        yield number, None


def _embedded(line: str) -> list[Any]:
    """The values behind a prefix, as `kubectl logs --prefix --timestamps` adds, or behind a torn record."""
    if (value := _loads(line)) is not None:
        return [value]
    first = line.find("{")
    if first > 0 and (value := _loads(line[first:])) is not None:
        return [value]
    starts = sorted({max(first, 0), *(each.start() for each in _RECORD_START.finditer(line))})
    return [_loads(line[start:end].strip(_PADDING)) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _joined(partial: dict[str, str], stream: str, piece: str, last: bool) -> str:
    whole = partial.pop(stream, "") + piece
    if last or len(whole) > LONGEST_LINE:
        return whole
    partial[stream] = whole
    return ""


def _loads(text: str) -> Any:
    try:
        return read_json(text)
    except BadJson:
        return None
