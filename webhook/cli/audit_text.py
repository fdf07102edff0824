"""The audit commands' output for people."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from webhook.audit.page import format_hours
from webhook.audit.query import devices_of, outcome_of
from webhook.audit.reading import Entry, format_time
from webhook.audit.replay import Replay
from webhook.audit.usage import HOURS
from webhook.cli.display import VERDICT_COLOURS, echo, heading, table
from webhook.cli.terminal import styled
from webhook.model.raw import Json
from webhook.model.spans import format_span
from webhook.model.text import counted, listed, printable

_HEADER = ("TIME (UTC)", "VERDICT", "REASON", "QUEUE", "WORKLOAD", "USER", "DEVICES")
# A stream cannot be measured whole, so columns fit each batch and never narrow.
_BATCH = 500
_WIDEST = 48
_USUAL_WIDTHS = (19, 7, 10, 12, 32, 16, 17)
_MAX_USERS = 10


def echo_records(entries: Iterator[Entry], *, wide: bool, live: bool) -> None:
    """`live` prints each record as it comes, for `kubectl logs --follow`."""
    header = [*_HEADER, *(["MESSAGE"] if wide else [])]
    rows = itertools.chain([header], (_row(each, wide) for each in entries))
    widths, coloured = [*(_USUAL_WIDTHS if live else [0] * len(_HEADER)), *[0] * wide], sys.stdout.isatty()
    while batch := list(itertools.islice(rows, 1 if live else _BATCH)):
        longest = (max(map(cell_len, set(column))) for column in zip(*batch, strict=True))
        widths = [max(width, min(length, _WIDEST)) for width, length in zip(widths, longest, strict=True)]
        lines = []
        for row in batch:
            cells = [
                cell.ljust(width) if cell.isascii() else cell + " " * (width - cell_len(cell))
                for cell, width in zip(row, widths, strict=True)
            ]
            if coloured and row[1] in VERDICT_COLOURS:
                cells[1] = styled(cells[1], VERDICT_COLOURS[row[1]])
            lines.append("  ".join(cells).rstrip())
        echo(*lines)


def _row(entry: Entry, wide: bool) -> list[str]:
    record = entry.record
    cells = [
        format_time(entry.time),
        outcome_of(record),
        record.get("reason"),
        record.get("queue"),
        _title(record),
        record.get("user"),
        devices_of(record),
    ]
    if wide:
        cells.append(" ".join((record.get("message") or "").split()))
    return [printable(each or "-") for each in cells]


def _title(record: Json) -> str:
    return f"{record.get('kind')} {record.get('namespace')}/{record.get('name')}"


def report_lines(report: Json) -> list[str]:
    verdicts = report["verdicts"]
    if not report["from"]:
        return [f"Nothing to report: {counted(report['records'], 'record')} matched, and dry runs are left out."]
    lines = [
        f"{report['from']} to {report['to']}: {verdicts['admit']:,} admitted, {verdicts['wait']:,} made to wait, "
        f"{verdicts['deny']:,} refused."
    ]
    if report["onlyWarned"]:
        lines.append(f"Of the refusals and waits, {report['onlyWarned']:,} were only warnings (Audit or Check mode).")
    header = ("QUEUE", ">ADMITTED", ">REFUSED", ">WAITED", ">MEDIAN WAIT", ">P95", ">LONGEST", ">NO START SEEN")
    rows = [
        (
            each["queue"] or "(none)",
            *(each[key] for key in ("admit", "deny", "wait")),
            *(format_span(each["waits"][f"{key}Seconds"]) for key in ("median", "p95", "longest")),
            each["waits"]["notStarted"],
        )
        for each in report["queues"]
    ]
    lines += ["", heading("Queues"), *table(header, rows, "  ")]
    hours = [
        (
            queue["queue"],
            each["resource"],
            format_hours(each["hours"]),
            format_hours(each["borrowedHours"]),
            f"{each['hours'] / each['quotaHours']:.0%}" if each["quotaHours"] else "-",
            each["peak"],
            each["quota"],
        )
        for queue in report["queues"]
        for each in queue["accelerators"]
    ]
    if hours:
        titles = ("QUEUE", "RESOURCE", ">HOURS", ">BORROWED", ">OF QUOTA", ">PEAK", ">QUOTA")
        lines += ["", heading("GPU-hours"), *table(titles, hours, "  ")]
    for key in ("user", "namespace", "flavor") if hours else ():
        rows_of_key = sorted(report["usage"][key], key=lambda each: -each["hours"])
        lines += ["", heading(f"GPU-hours by {key}"), *usage_lines([key], rows_of_key[:_MAX_USERS], "  ")]
        if len(rows_of_key) > _MAX_USERS:
            lines.append(f"  and {len(rows_of_key) - _MAX_USERS} more; `audit usage` lists all")
    if evictions := report["evictionsByReason"]:
        lines += ["", heading("Evictions by reason"), *table(("", ">"), evictions.items(), "  ")]
    if verdicts["deny"]:
        users = [
            (each["user"], each["refusals"], listed(f"{reason} {count}" for reason, count in each["reasons"].items()))
            for each in report["refusalsByUser"]
        ]
        lines += ["", heading("Refusals by reason"), *table(("", ">"), report["refusalsByReason"].items(), "  ")]
        lines += ["", heading("Refusals by user"), *table(("", ">", ""), users[:_MAX_USERS], "  ")]
        if len(users) > _MAX_USERS:
            lines.append(f"  and {len(users) - _MAX_USERS} more; -o json lists all")
    return lines


def usage_lines(by: Sequence[str], rows: list[Json], indent: str = "") -> list[str]:
    header = (*map(str.upper, by), "RESOURCE", ">HOURS", ">OWN", ">BORROWED", ">LOST")
    cells = ((*(row[key] for key in (*by, "resource")), *(format_hours(row[key]) for key in HOURS)) for row in rows)
    return table(header, cells, indent)


def echo_changes(changes: Iterable[Entry]) -> int:
    count = 0
    for time, record in changes:
        count += 1
        new = record["replayed"]
        verdict = styled(new["verdict"], VERDICT_COLOURS.get(new["verdict"], "white"))
        echo(
            f"{format_time(time)}  {printable(record['verdict'])} -> {verdict} [{new['reason']}]  "
            + printable(f"{_title(record)}, by {record['user']}"),
            *(f"    {printable(line)}" for line in new["message"].split("\n")),
        )
    return count


def replay_lines(run: Replay, listed_changes: int) -> list[str]:
    hidden = f" ({listed_changes:,} listed)" if listed_changes != run.changed else ""
    lines = [f"{run.changed:,} of {run.replayed:,} verdicts would change{hidden}."]
    if run.newly_enforced:
        lines.append(f"{run.newly_enforced:,} that passed with at most a warning would be refused or made to wait.")
    if run.dry_runs or run.unreplayable:
        lines.append(
            f"Not replayed: {counted(run.dry_runs, 'dry run')}, and {counted(run.unreplayable, 'record')} "
            "that no policy decides, such as outages and repairs."
        )
    return [*lines, "Node state is not replayed: where the log says that nodes had room, or had none, that stands."]
