"""The lines of a log file, however it was compressed or encoded."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from webhook.files.errors import unusable

STDIN = "-"
# The record of a Job on 100,000 nodes is smaller.
LONGEST_LINE = 16 * 2**20

# Not xopen: its gzip readers drop up to 8 KiB of good records before a cut.
_UNPACKERS: tuple[tuple[bytes, Callable[[Any], Any]], ...] = (
    (b"\x1f\x8b", lambda stream: gzip.GzipFile(fileobj=stream)),
    (b"BZh", bz2.BZ2File),
    (b"\xfd7zXZ", lzma.LZMAFile),
)
_UNSUPPORTED = ((b"\x28\xb5\x2f\xfd", "zstd"), (b"PK\x03\x04", "zip"))


class Damaged(Exception):
    """The lines so far were good, and the rest cannot be had."""


class _Counted(io.RawIOBase):
    def __init__(self, stream: Any, advance: Callable[[int], None]) -> None:
        self._stream, self._advance = stream, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto1(buffer)
        self._advance(count)
        return count


def log_files(sources: tuple[str, ...]) -> list[str]:
    """The files to read. A folder stands for the files in it, and a file that is named twice is read once."""
    found: dict[object, str] = {}
    for source in sources:
        if source == STDIN:
            found[source] = source
            continue
        path = Path(source)
        try:
            inside = [each for each in path.iterdir() if each.is_file()] if path.is_dir() else None
        except OSError as error:
            raise unusable(source, f"cannot be read: {error.strerror}") from None
        files = [path] if inside is None else sorted(each for each in inside if not each.name.startswith("."))
        if not files:
            raise unusable(source, "holds no files")
        found |= {each.resolve(): str(each) for each in files}
    return list(found.values())


def read_lines(source: str, advance: Callable[[int], None]) -> Iterator[str]:
    """Yields the file's lines.

    A line that is too long comes as its first part only. `advance` hears of the bytes read from disk.
    """
    with contextlib.ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if source == STDIN else stack.enter_context(open(source, "rb"))
        except OSError as error:
            raise unusable(source, f"cannot be read: {error.strerror}") from None
        try:
            text = _as_text(source, io.BufferedReader(_Counted(stream, advance), 2**16))
            while line := text.readline(LONGEST_LINE):
                whole = len(line) < LONGEST_LINE or line.endswith("\n")
                yield line if whole else line[:80]
                while not whole and (rest := text.readline(LONGEST_LINE)):
                    whole = rest.endswith("\n")
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise Damaged(str(error)) from None


def _as_text(source: str, stream: Any) -> IO[str]:
    start = stream.peek(8)
    for mark, name in _UNSUPPORTED:
        if start.startswith(mark):
            raise unusable(source, f"is compressed with {name}; unpack it, or pipe it in and name - as the file")
    stream = next((unpack(stream) for mark, unpack in _UNPACKERS if start.startswith(mark)), stream)
    start = stream.peek(4)[:4]
    # The hole that copytruncate leaves would pass for UTF-32.
    return io.TextIOWrapper(stream, json.detect_encoding(start) if any(start) else "utf-8", errors="replace")
