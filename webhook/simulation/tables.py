"""The results side by side, as the terminal and the page both show them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from webhook.model.raw import Json


class Table(NamedTuple):
    title: str
    # What names a row, and then each figure's heading.
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def hours(value: float) -> str:
    return f"{value:,.0f} h" if value >= 100 else f"{value:.1f} h" if value >= 10 else f"{value:.2f} h"


def _delay(key: str) -> Callable[[Json], str]:
    return lambda each: hours(each["delayHours"][key]) if each["delayHours"] else "-"


def _count(key: str) -> Callable[[Json], str]:
    return lambda each: f"{each[key]:,}"


def _racks(each: Json) -> str:
    return f"{each['racksPerGang']['mean']:.2f}" if each["racksPerGang"] else "-"


def _owed(each: Json) -> str:
    return hours(each["owedHours"])


def _lost(each: Json) -> str:
    return f"{each['lostWork']:.2%}"


_TOTALS: dict[str, Callable[[Json], str]] = {
    "Nodes": _count("nodes"),
    "GPUs": _count("accelerators"),
    "Jobs finished": _count("finished"),
    "Timed out": _count("timedOut"),
    "Refused": _count("refused"),
    "In no queue": _count("unqueued"),
    "Never started": _count("neverStarted"),
    "Mean delay": _delay("mean"),
    "95th percentile": _delay("p95"),
    "Worst delay": _delay("worst"),
    "Owed": _owed,
    "Utilisation": lambda each: f"{each['utilisation']:.1%}",
    "Evictions": _count("evictions"),
    "Lost work": _lost,
    "Racks per gang": _racks,
}
_ONLY_IF_ANY = ("Timed out", "Refused", "In no queue", "Never started")
_OF_A_PART: dict[str, Callable[[Json], str]] = {
    "Jobs": lambda each: f"{each['finished'] + each['timedOut']:,}",
    "Mean delay": _delay("mean"),
    "P95": _delay("p95"),
    "Worst": _delay("worst"),
    "Evictions": _count("evictions"),
    "Lost": _lost,
}


def totals(records: Sequence[Json]) -> Table:
    rows = [(name, *map(show, records)) for name, show in _TOTALS.items()]
    shown = [row for row in rows if row[0] not in _ONLY_IF_ANY or set(row[1:]) != {"0"}]
    return Table("Totals", ("", *(each["policy"] for each in records)), shown)


def parts(records: Sequence[Json]) -> list[Table]:
    """Each row is named by its part and its policy."""
    return [
        _by(records, "By queue", "queue", "Queue", {**_OF_A_PART, "Owed": _owed}),
        _by(records, "By job size", "size", "GPUs", {**_OF_A_PART, "Racks": _racks}),
    ]


def _by(records: Sequence[Json], title: str, key: str, name: str, columns: dict[str, Callable[[Json], str]]) -> Table:
    found: dict[str, list[tuple[str, ...]]] = {}
    for record in records:
        for part in record[f"{key}s"]:
            rows = found.setdefault(part[key], [])
            rows.append(("" if rows else part[key], record["policy"], *(show(part) for show in columns.values())))
    return Table(title, (name, "Policy", *columns), [row for rows in found.values() for row in rows])
