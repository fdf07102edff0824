"""The geometry of a usage chart. The page's template draws it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from webhook.audit.summary import FloatArray, Series

WIDTH, HEIGHT = 480, 150
_COLUMNS = 240
_HOUR, _DAY = 3600, 86_400
_TICK_SECONDS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, *(n * _HOUR for n in (1, 2, 3, 6, 12)), _DAY, 2 * _DAY)
_MAX_TICKS = 7


@dataclass(frozen=True, slots=True)
class Chart:
    # SVG paths: two areas and a line.
    mean: str
    peak: str
    quota: str
    # Each tick's position and label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart_of(series: Series, start: float, end: float, *, origin: float | None = 0, at_least: float = 1) -> Chart:
    """`origin` is the Unix time of the series' second 0. Without one, the axis shows the time since `start`."""
    times, used, quota = series.steps(end)
    end = max(end, start + 1)
    times[-1] = max(times[-1], end)
    edges = np.linspace(start, end, _COLUMNS + 1)
    area = np.append(0, np.cumsum(used * np.diff(times)))
    mean = np.diff(np.interp(edges, times, area)) / np.diff(edges)
    most = max(used.max(), quota.max(), at_least, 1)
    step = _round_step(most / 4)
    top = step * math.ceil(most * 1.04 / step)

    def outline(values: FloatArray) -> str:
        """The series' outline, from the column of its first record, since nothing is known before it."""
        first = int(np.clip(np.searchsorted(edges, times[0], side="right") - 1, 0, _COLUMNS - 1))
        heights, width = HEIGHT * (1 - values / top), WIDTH / _COLUMNS
        points = (f"V{heights[at]:.1f}H{(at + 1) * width:g}" for at in range(first, _COLUMNS))
        return f"M{first * width:g} {{:.1f}}" + "".join(points)

    quotas = _peaks(times, quota, edges)
    return Chart(
        mean=outline(mean).format(HEIGHT) + f"V{HEIGHT}Z",
        peak=outline(_peaks(times, used, edges)).format(HEIGHT) + f"V{HEIGHT}Z",
        quota=outline(quotas).format(HEIGHT * (1 - quota[0] / top)),
        x_ticks=_ticks(0, end - start, _elapsed) if origin is None else _ticks(origin + start, origin + end, _date),
        y_ticks=[(round(HEIGHT * (1 - level / top), 1), f"{level:,}") for level in range(0, top + 1, step)],
    )


def _peaks(times: FloatArray, values: FloatArray, edges: FloatArray) -> FloatArray:
    in_force = np.searchsorted(times[:-1], edges[:-1], side="right") - 1
    peaks: FloatArray = np.where(in_force >= 0, values[in_force], 0.0)
    np.maximum.at(peaks, np.clip(np.searchsorted(edges, times[:-1], side="right") - 1, 0, _COLUMNS - 1), values)
    return peaks


def _round_step(least: float) -> int:
    power: int = 10 ** max(0, math.floor(math.log10(least)))
    return next(each * power for each in (1, 2, 4, 5, 10) if each * power >= least)


def _ticks(start: float, end: float, label: Callable[[int, int], str]) -> list[tuple[float, str]]:
    span = end - start
    weeks = 7 * _DAY * math.ceil(span / _MAX_TICKS / (7 * _DAY))
    step = next((each for each in _TICK_SECONDS if span / each <= _MAX_TICKS), weeks)
    moments = range(math.ceil(start / step) * step, math.floor(end) + 1, step)
    return [(round(WIDTH * (each - start) / span, 1), label(each, step)) for each in moments]


def _date(moment: int, step: int) -> str:
    pattern = "%b %d" if moment % _DAY == 0 else "%H:%M" if step >= 60 else "%H:%M:%S"
    return datetime.fromtimestamp(moment, UTC).strftime(pattern)


def _elapsed(seconds: int, step: int) -> str:
    unit, name = next(each for each in ((_DAY, "d"), (_HOUR, "h"), (60, "min"), (1, "s")) if step >= each[0])
    return f"{seconds // unit} {name}"
