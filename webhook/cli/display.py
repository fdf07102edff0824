"""Tables, bars and progress. Every text that passes through here is made safe for a terminal."""

import contextlib
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

import click
import msgspec
from rich.cells import cell_len

from webhook.cli.terminal import styled
from webhook.model.text import printable

VERDICT_COLOURS = {"admit": "green", "wait": "yellow", "deny": "red"}
SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "blue"}
_BAR_CELLS = 20
_ASCII = str.maketrans("█▒░│├└─", "#+.||`-")
# msgspec writes 1e16, where our output has 1e+16.
_UNSIGNED_EXPONENT = re.compile(r"e[0-9][0-9]+[,}\]]")


def echo(*lines: str) -> None:
    """Lines must be printable already. Drawing falls back on ASCII where the output is not UTF-8."""
    text, encoding = "\n".join(lines), sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text)


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def paragraph(text: str, indent: str) -> str:
    """Wrapped on a terminal, and one line in a pipe, for grep. Commands and names are never split inside a word."""
    if not sys.stdout.isatty():
        return indent + printable(text)
    width = min(shutil.get_terminal_size().columns, 120)
    return textwrap.TextWrapper(width, indent, " " * len(indent), break_long_words=False, break_on_hyphens=False).fill(
        printable(text)
    )


def heading(text: str) -> str:
    return styled(printable(text), "cyan")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    """A column whose title starts with > is set to the right."""
    titles = [each.removeprefix(">") for each in header]
    cells = [[printable(str(each)) for each in row] for row in (*([titles] if any(titles) else []), *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, title: str) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if title.startswith(">") else cell + gap

    return [(indent + "  ".join(map(padded, row, widths, header))).rstrip() for row in cells]


def bar(own: int, borrowed: int, limit: int) -> str:
    """Any use shows as at least one cell, and a full bar means full."""
    whole = max(limit, own + borrowed, 1)
    filled = max(_BAR_CELLS * (own + borrowed) // whole, bool(own) + bool(borrowed))
    lent = min(max(_BAR_CELLS * borrowed // whole, bool(borrowed)), filled)
    return "█" * (filled - lent) + "▒" * lent + "░" * (_BAR_CELLS - filled)


def echo_array(records: Iterable[object]) -> int:
    """Streams one JSON array, an element a line, in ASCII. Returns its length."""
    count, write = 0, sys.stdout.write
    for count, record in enumerate(records, 1):
        text = msgspec.json.encode(record).decode()
        if not text.isascii() or "\x7f" in text or _UNSIGNED_EXPONENT.search(text):
            text = json.dumps(record, separators=(",", ":"))
        write(("[\n" if count == 1 else ",\n") + text)
    write("\n]\n" if count else "[]\n")
    sys.stdout.flush()
    return count


@contextlib.contextmanager
def progress(title: str, total: int | None, *, hidden: bool = False) -> Iterator[Callable[[int], None]]:
    """On standard error, only when that is a terminal, and gone afterwards."""
    if hidden or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
        task = shown.add_task(title, total=total)
        yield lambda count: shown.advance(task, count)
