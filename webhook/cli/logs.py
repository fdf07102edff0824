"""Reading audit logs for a command."""

import contextlib
import os
import sys
from collections.abc import Iterator

import click

from webhook.audit.lines import STDIN, log_files
from webhook.audit.query import Query
from webhook.audit.reading import Entry, Intake, read_entries
from webhook.cli.display import note, progress


@contextlib.contextmanager
def reading(
    files: tuple[str, ...], intake: Intake, query: Query | None = None, *, streams: bool = False
) -> Iterator[Iterator[Entry]]:
    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a log file or a folder of them, or pipe `kubectl logs` in.")
    sources = files or (STDIN,)
    sizes = [os.path.getsize(each) if os.path.isfile(each) else None for each in log_files(sources)]
    size = None if None in sizes else sum(filter(None, sizes))
    with progress("Reading", size, hidden=streams and sys.stdout.isatty()) as advance:
        yield read_entries(sources, intake, advance)
    for remark in intake.remarks() + (intake.uncovered(query.since, query.until) if query else []):
        note(f"note: {remark}")
