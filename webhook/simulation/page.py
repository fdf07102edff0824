"""The results as one HTML file, in the style of the audit report."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from typing import NamedTuple

from webhook.audit import charts
from webhook.audit.page import render
from webhook.audit.summary import Series
from webhook.model.raw import Json
from webhook.simulation import tables
from webhook.simulation.measures import Result

_MAX_QUEUES, _MAX_NOT_RUN = 20, 200


class _Bar(NamedTuple):
    part: str
    policy: str
    # Its policy's number, for its colour.
    number: int
    hours: str
    percent: float


def render_page(results: Sequence[Result], records: Sequence[Json], source: str, remarks: list[str]) -> str:
    start, end = results[0].span[0], max(each.span[1] for each in results)
    origin = results[0].history.origin

    def side_by_side(series_of: Callable[[Result], Series | None]) -> list[tuple[str, charts.Chart]]:
        """On one scale."""
        found = [(each.title, series) for each in results if (series := series_of(each))]
        most = max(max(*series.used, *series.quota) for _, series in found)
        return [(title, charts.chart_of(series, start, end, origin=origin, at_least=most)) for title, series in found]

    hours = {each["queue"]: each["gpuHours"] for record in records for each in record["queues"]}
    busiest = sorted(sorted(hours, key=lambda name: -hours[name])[:_MAX_QUEUES])
    assets = resources.files("webhook.simulation") / "assets"
    return render(
        (assets / "simulation.html").read_text("utf-8"),
        more_style=(assets / "simulation.css").read_text("utf-8"),
        source=source,
        remarks=remarks,
        records=records,
        seconds=end - start,
        totals=tables.totals(records),
        parts=tables.parts(records),
        bars={
            "Mean delay by queue": _bars(records, "queue", "mean", busiest),
            "Worst delay by job size, in GPUs": _bars(records, "size", "worst"),
        },
        in_use=side_by_side(lambda each: each.usage(None)),
        waiting=side_by_side(Result.waiting),
        queues={name: side_by_side(partial(_usage, name)) for name in busiest},
        queues_left_out=len(hours) - len(busiest),
        most_not_run=_MAX_NOT_RUN,
    )


def _usage(queue: str, result: Result) -> Series | None:
    return result.usage(queue) if queue in result.by_queue else None


def _bars(records: Sequence[Json], key: str, measure: str, only: Sequence[str] = ()) -> list[_Bar]:
    found: dict[str, list[tuple[int, float]]] = {}
    for number, record in enumerate(records):
        for part in record[f"{key}s"]:
            if part["delayHours"] and (not only or part[key] in only):
                found.setdefault(part[key], []).append((number, part["delayHours"][measure]))
    most = max((value for values in found.values() for _, value in values), default=0) or 1
    return [
        _Bar("" if at else part, records[number]["policy"], number, tables.hours(value), round(100 * value / most, 2))
        for part, values in found.items()
        for at, (number, value) in enumerate(values)
    ]
