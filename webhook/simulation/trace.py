"""A history from a CSV trace. docs/simulate.md describes the columns."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from webhook.files.documents import MIB, STDIN, read_text
from webhook.files.errors import Finding, InputError, unusable
from webhook.model import keys
from webhook.model.raw import Json, quoted
from webhook.model.text import listed, suggestion
from webhook.simulation.jobs import History, Job, Shape
from webhook.state.pending import Read
from webhook.workloads.adapter import MAX_PODS
from webhook.workloads.kinds import JOB

MAX_TRACE_BYTES = 256 * MIB
_REQUIRED = ("name", "queue", "submit", "duration", "pods", "gpus")
_OPTIONAL = ("namespace", "user", "priority", "limit", "topology", "resource")
_SEPARATORS = ",;\t|"
_MAX_FINDINGS = 20
# Not 1.000 or 1,000, which mean one in some countries and a thousand in others.
_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]0{1,2}|[.,]0{4,})?")
_ADVICE = {
    r"[0-9][Ee]\+?[0-9]": "a spreadsheet rounds a number that it shows so: format the column as whole numbers",
    r"[0-9][\s.,'][0-9]{3}\b": "write it without a thousands separator",
}
_MOST = {"submit": 2**32, "duration": 2**31 - 1, "pods": MAX_PODS, "gpus": 2**20, "limit": 2**31 - 1}
_MODES = {"required": keys.REQUIRED_TOPOLOGY, "preferred": keys.PREFERRED_TOPOLOGY}


class _BadCell(Exception):
    def __init__(self, column: str, cause: str) -> None:
        self.column, self.cause = column, cause


class _Request(NamedTuple):
    namespace: str
    queue: str
    pods: int
    gpus: int
    resource: str
    priority: int | str
    limit: int
    topology: tuple[str, str] | None


def read_trace(source: str, read: Read) -> History:
    """Raises InputError. `read` gives a manifest its namespace's defaults."""
    title, history, findings = "standard input" if source == STDIN else source, History([]), list[Finding]()
    shapes, first_seen = dict[_Request, Shape](), dict[tuple[str, str], int]()
    for line, columns, cells in _rows(title, read_text(source, MAX_TRACE_BYTES), history.remarks):
        try:
            row = _by_column(columns, cells)
            request = _request(row)
            if request not in shapes:
                shapes[request] = Shape(read(JOB, _manifest(request), request.namespace))
            name = _filled(row, "name")
            if (first := first_seen.setdefault((request.namespace, name), line)) != line:
                raise _BadCell("name", f"{quoted(name)} is on line {first} too")
            times = _number(row, "submit", 0), _number(row, "duration", 0)
            history.jobs.append(Job(name, shapes[request], *times, row.get("user", "")))
        except _BadCell as error:
            findings.append(Finding(title, line, error.column, error.cause))
        if len(findings) >= _MAX_FINDINGS:
            findings.append(Finding(title, line + 1, "", f"not read from here on, after {len(findings)} bad rows"))
            break
    if findings:
        raise InputError(findings)
    if not history.jobs:
        raise unusable(title, "has a header and no jobs")
    history.jobs.sort(key=lambda each: each.submit)
    return history


def _rows(title: str, text: str, remarks: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each with its line and the header."""
    header = None
    for line, cells in _lines(title, text):
        lowered = [each.lower() for each in cells]
        if header is None:
            header = _checked_header(title, line, lowered, remarks)
        # Files that were joined with cat repeat it.
        elif lowered != header:
            yield line, header, cells
    if header is None:
        raise unusable(title, f"is empty; a trace begins with the line {','.join(_REQUIRED)}")


def _lines(title: str, text: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it begins."""
    first = re.search(r"^(?!sep=).*\w.*$", text[: 2**16], re.MULTILINE)
    separator = max(_SEPARATORS, key=(first[0] if first else "").count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [each.strip() for each in row]
            # Excel's note of the separator.
            if any(cells) and not (line == 1 and cells[0].startswith("sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise unusable(title, f"is not valid CSV from here on: {error}; look for a stray quote", line) from None


def _by_column(columns: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[len(columns) :]):
        cause = f"has {len(cells)} cells, and the header has {len(columns)}; quote a cell that holds the separator"
        raise _BadCell("", cause)
    return dict(zip(columns, cells, strict=False))


def _checked_header(title: str, line: int, header: list[str], remarks: list[str]) -> list[str]:
    known = (*_REQUIRED, *_OPTIONAL)
    if missing := [each for each in _REQUIRED if each not in header]:
        found = listed(map(quoted, filter(None, header)), 12)
        raise unusable(title, f"the header lacks {listed(missing)}; it has {found}", line)
    if twice := [each for each in known if header.count(each) > 1]:
        raise unusable(title, f"the header has {listed(twice)} twice", line)
    unused = [each for each in dict.fromkeys(header) if each and each not in known]
    if unused:
        named = (f"{quoted(each)}{suggestion(each, known)}" for each in unused[:20])
        remarks.append(f"{title} has columns that are not used: {listed(named)}")
    return header


def _request(row: Mapping[str, str]) -> _Request:
    priority = row.get("priority", "")
    is_number = re.fullmatch(r"[+-]?[0-9.,]+", priority)
    return _Request(
        namespace=row.get("namespace") or "default",
        queue=_filled(row, "queue"),
        pods=_number(row, "pods", 1),
        gpus=_number(row, "gpus", 0),
        resource=_resource(row.get("resource") or "nvidia.com/gpu"),
        priority=_number(row, "priority", -(2**31)) if is_number else priority,
        limit=_number(row, "limit", 0) if row.get("limit") else 0,
        topology=_topology(row["topology"]) if row.get("topology") else None,
    )


def _filled(row: Mapping[str, str], column: str) -> str:
    if not row.get(column):
        raise _BadCell(column, "is empty")
    return row[column]


def _number(row: Mapping[str, str], column: str, least: int) -> int:
    text, most = _filled(row, column), _MOST.get(column, 2**31 - 1)
    if not (whole := _WHOLE.fullmatch(text)):
        advice = next((f"; {each}" for pattern, each in _ADVICE.items() if re.search(pattern, text)), "")
        unit = " of seconds" if column in ("submit", "duration", "limit") else ""
        raise _BadCell(column, f"expected a whole number{unit}, found {quoted(text)}{advice}")
    if not least <= int(whole[1]) <= most:
        raise _BadCell(column, f"must be from {least} to {most}, and is {whole[1]}")
    return int(whole[1])


def _resource(text: str) -> str:
    if not re.fullmatch(r"[-a-z0-9.]+/[-A-Za-z0-9_.]+", text):
        raise _BadCell("resource", f"expected a name such as nvidia.com/gpu, found {quoted(text)}")
    return text


def _topology(text: str) -> tuple[str, str]:
    mode, _, level = (each.strip() for each in text.rpartition(":"))
    if not level or (mode and mode.lower() not in _MODES):
        raise _BadCell("topology", f"expected LABEL, required:LABEL or preferred:LABEL, found {quoted(text)}")
    return _MODES[mode.lower() or "required"], level


def _manifest(request: _Request) -> Json:
    labels = {keys.QUEUE: request.queue, **({keys.TIME_LIMIT: str(request.limit)} if request.limit else {})}
    limits = {request.resource: str(request.gpus)} if request.gpus else {}
    pod: Json = {"containers": [{"name": "main", "resources": {"limits": limits}}]}
    if isinstance(request.priority, int):
        pod["priority"] = request.priority
    elif request.priority:
        # A WorkloadPriorityClass of this name goes before a PriorityClass.
        labels[keys.PRIORITY_CLASS] = pod["priorityClassName"] = request.priority
    template = {"metadata": {"annotations": dict([request.topology] if request.topology else [])}, "spec": pod}
    spec = {"parallelism": request.pods, "completions": request.pods, "completionMode": "Indexed", "template": template}
    return {"apiVersion": JOB.api_version, "kind": JOB.kind, "metadata": {"labels": labels}, "spec": spec}
