"""gpuwarden audit list, report, usage and replay"""

import csv
import functools
import io
import itertools
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from webhook.audit.borrowing import Borrowing
from webhook.audit.lines import STDIN
from webhook.audit.page import render_page
from webhook.audit.query import CSV_COLUMNS, Query, csv_cell, csv_row, parse_moment
from webhook.audit.reading import Entry, Intake
from webhook.audit.replay import Replay
from webhook.audit.sorting import SortedEntries
from webhook.audit.summary import Summary
from webhook.audit.totals import add_up
from webhook.audit.usage import HOURS, KEYS, Usage
from webhook.cli import audit_text
from webhook.cli.display import echo, echo_array, note, progress
from webhook.cli.logs import reading
from webhook.cli.options import Command, output_option, policy_option, read_policy
from webhook.cli.outputs import check_writable, write_text
from webhook.model.decision import EvictionReason, Reason, Verdict

_CHOICES = {
    "verdict": [*(each.value for each in Verdict), "eviction", "release"],
    "reason": [each.value for each in (*Reason, *EvictionReason)],
}
_FILTERS = {
    "verdict": "admit, wait, deny or skip; or eviction or release.",
    "reason": "Such as OverQuota, NoRoom or Released.",
    "queue": "A ClusterQueue.",
    "namespace": "A namespace.",
    "user": "Who made the request, or whose work it is.",
    "name": "The workload's name.",
}
_files_argument = click.argument("files", nargs=-1, metavar="FILE...")
_past_policy_option = click.option(
    "--policy",
    "policy_dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The policy of the time, to count borrowing by flavor in an older release's records.",
)


def _moment(_: click.Context, parameter: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else parse_moment(value, time.time())
    except ValueError as error:
        raise click.BadParameter(str(error), param=parameter) from None


def _query_options(*keys: str) -> Callable[[Command], Command]:
    """Gives the command one `query` argument."""

    def decorate(command: Command) -> Command:
        @click.option("--since", metavar="WHEN", callback=_moment, help="Such as 2h, 7d, or 2026-03-01T12:00 (UTC).")
        @click.option("--until", metavar="WHEN", callback=_moment, help="Only records before this.")
        @functools.wraps(command)
        def with_query(*, since: float | None, until: float | None, **others: tuple[str, ...]) -> object:
            span = {key: value for key, value in (("since", since), ("until", until)) if value is not None}
            query = Query(**span, patterns={key: others.pop(key) for key in keys})
            if query.since >= query.until:
                raise click.UsageError("--since must be earlier than --until.")
            return command(query=query, **others)

        decorated: Command = with_query
        for key in reversed(keys):
            decorated = click.option(
                *(["-n"] if key == "namespace" else []),
                f"--{key}",
                multiple=True,
                type=click.Choice(_CHOICES[key], case_sensitive=False) if key in _CHOICES else str,
                metavar=key.upper(),
                help=f"{_FILTERS[key]} Repeatable{'' if key in _CHOICES else '; * matches anything'}.",
            )(decorated)
        return decorated

    return decorate


class _ByKeys(click.Command):
    """Reads `--by user queue` and `--by user,queue` as `--by user --by queue`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled = list[str]()
        for each in (part for one in args for part in (one.split("=", 1) if one.startswith("--by=") else [one])):
            if spelled[-1:] == ["--by"] or (spelled[-2:-1] == ["--by"] and set(each.split(",")) <= set(KEYS)):
                spelled = spelled[:-1] if spelled[-1] == "--by" else spelled
                spelled += [word for key in each.split(",") for word in ("--by", key)]
            else:
                spelled.append(each)
        return super().parse_args(ctx, spelled)


@click.group()
def audit() -> None:
    """Review the audit log: list, report, usage, replay.

    FILE is a log, gzipped or not; a folder of them; or - for standard input, which takes `kubectl logs` output.
    """


@audit.command("list")
@_files_argument
@_query_options(*_FILTERS)
@click.option("--last", type=click.IntRange(1, 10_000), metavar="N", help="Only the last N that match.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "wide", "json", "csv"]),
    default="text",
    help="wide adds the message; json prints one array and nothing else.",
)
def list_records(files: tuple[str, ...], query: Query, last: int | None, output: str) -> None:
    """List records, merged by time.

    \b
    Example:
      gpuwarden audit list /var/log/gpuwarden --verdict deny --since 24h -o wide
    """
    with reading(files, Intake(), query, streams=True) as entries:
        found: Iterator[Entry] = filter(query.matches, entries)
        if last:
            found = iter(deque(found, last))
        # Nothing is printed until it is clear that the input can be read.
        first = list(itertools.islice(found, 1))
        found = itertools.chain(first, found)
        if output == "json":
            echo_array(each.record for each in found)
        elif output == "csv":
            _echo_csv(CSV_COLUMNS, (csv_row(each.record) for each in found))
        elif first:
            audit_text.echo_records(found, wide=output == "wide", live=files in ((), (STDIN,)) and sys.stdout.isatty())
        else:
            note("No record matches.")


@audit.command()
@_files_argument
@_query_options("queue")
@click.option("--html", type=click.Path(path_type=Path), metavar="OUT", help="Also write one self-contained page.")
@_past_policy_option
@output_option
def report(files: tuple[str, ...], query: Query, html: Path | None, policy_dir: Path | None, output: str) -> None:
    """Sum up refusals, waits and GPU-hours.

    \b
    Example:
      gpuwarden audit report /var/log/gpuwarden --since 7d --html week.html
    """
    check_writable(html, "--html", files)
    summary = Summary(query.since, query.until)
    hours, remarks = _add_up(files, query, policy_dir, summary)
    found = summary.to_json() | {"usage": {key: hours.rows([key]) for key in KEYS}}
    if html:
        write_text(html, render_page(found, summary, remarks))
    if output == "json":
        echo_array([found])
    else:
        echo(*audit_text.report_lines(found))


@audit.command(cls=_ByKeys)
@_files_argument
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(KEYS),
    default=["user"],
    show_default=True,
    help="What a row is for; name several to split by all of them. The user is the submitter.",
)
@_query_options("queue", "namespace", "user")
@_past_policy_option
@click.option("-o", "--output", type=click.Choice(["text", "csv", "json"]), default="text")
def usage(files: tuple[str, ...], by: tuple[str, ...], query: Query, policy_dir: Path | None, output: str) -> None:
    """Add up the hours of each accelerator that were charged, for a bill.

    HOURS is OWN plus BORROWED. LOST is the part of it that ended in an eviction.

    \b
    Example:
      gpuwarden audit usage /var/log/gpuwarden --by user flavor --since 2026-03-01 --until 2026-04-01 -o csv
    """
    by = tuple(dict.fromkeys(by))
    rows = _add_up(files, query, policy_dir)[0].rows(by)
    if output == "json":
        echo_array(rows)
    elif output == "csv":
        cells = ([f"{each:f}" if isinstance(each, float) else csv_cell(each) for each in row.values()] for row in rows)
        _echo_csv((*by, "resource", *HOURS), cells)
    else:
        echo(*audit_text.usage_lines(by, rows) if rows else ["No accelerator was charged."])


def _add_up(
    files: tuple[str, ...], query: Query, policy_dir: Path | None, summary: Summary | None = None
) -> tuple[Usage, list[str]]:
    """Also returns all the notes that it printed."""
    intake, borrowing = Intake(), Borrowing(read_policy(policy_dir) if policy_dir else None)
    with reading(files, intake, query) as entries:
        hours = add_up(entries, intake, query, borrowing, summary)
    for remark in (remarks := borrowing.remarks() + hours.remarks()):
        note(f"note: {remark}")
    return hours, intake.remarks() + intake.uncovered(query.since, query.until) + remarks


def _echo_csv(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)


@audit.command()
@_files_argument
@policy_option
@_query_options("queue", "namespace", "user")
@output_option
def replay(files: tuple[str, ...], policy_dir: Path, query: Query, output: str) -> None:
    """List the past verdicts that another policy would have changed.

    Validation and quota are replayed. Node state is not: where the log says that nodes had room, or had none,
    that stands. The filters choose what is listed; the whole log is replayed. Exits with 1 if any is listed.

    \b
    Example:
      gpuwarden audit replay /var/log/gpuwarden --policy policies
    """
    run, intake = Replay(read_policy(policy_dir)), Intake()
    with SortedEntries() as ordered, SortedEntries() as changes:
        with reading(files, intake, query) as entries:
            ordered.extend(entries)
        with progress("Replaying", intake.records) as advance:
            changes.extend(filter(query.matches, run.changes(_counted(ordered, advance))))
        count = echo_array(each.record for each in changes) if output == "json" else audit_text.echo_changes(changes)
    for line in audit_text.replay_lines(run, count):
        (note if output == "json" else echo)(line)
    if count:
        raise SystemExit(1)


def _counted(entries: Iterable[Entry], advance: Callable[[int], None]) -> Iterator[Entry]:
    for entry in entries:
        advance(1)
        yield entry
