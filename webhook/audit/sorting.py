"""Records in the order of their decisions. Sorted on disk, since a log may outgrow memory."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Self

import msgspec

from webhook.audit.charge_events import ChargeEvent
from webhook.audit.reading import Entry, parse_time
from webhook.files.errors import unusable
from webhook.model.json_text import read_json


class _OnDisk:
    def __init__(self) -> None:
        # SQLite deletes a database that has no name when it is closed.
        self._scratch = sqlite3.connect("")
        self._scratch.execute("CREATE TABLE records (time REAL, record BLOB)")
        self._scratch.execute("CREATE INDEX by_time ON records (time)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    def _rows(self) -> Iterator[tuple[float, bytes]]:
        return self._scratch.execute("SELECT time, record FROM records ORDER BY time, rowid")

    def _insert(self, rows: Iterable[tuple[float, bytes]]) -> None:
        try:
            self._scratch.executemany("INSERT INTO records VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise unusable("the temporary folder", f"cannot hold the log for sorting ({error}); set TMPDIR") from None


class SortedEntries(_OnDisk):
    """`kubectl logs` prints one replica after another, and even one replica writes a little out of order."""

    def __iter__(self) -> Iterator[Entry]:
        return (Entry(time, read_json(line)) for time, line in self._rows())

    def extend(self, entries: Iterable[Entry]) -> None:
        self._insert(map(_row, entries))


class SortedCharges(_OnDisk):
    def __iter__(self) -> Iterator[ChargeEvent]:
        decode = msgspec.json.Decoder(ChargeEvent).decode
        return (decode(line) for _, line in self._rows())

    def extend(self, events: Iterable[ChargeEvent]) -> None:
        self._insert((each.time, msgspec.json.encode(each)) for each in events)


def _row(entry: Entry) -> tuple[float, bytes]:
    time, record = entry
    with contextlib.suppress(KeyError, TypeError, ValueError):
        time = parse_time(record["replay"]["decidedAt"])
    return time, msgspec.json.encode({key: value for key, value in record.items() if key != "patch"})
