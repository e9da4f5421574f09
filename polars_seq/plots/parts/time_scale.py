"""The horizontal axis of charts over time."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_seq.plots.parts.chart import text_at

_DECIMAL_STEPS = tuple(digit * 10**power for power in range(6) for digit in (1, 2, 5))
_MONTHLY_STEPS = (1, 2, 3, 4, 6, 12, 24, 36, 60, 120, 240, 360, 600, 1200, 2400, 6000, 12000, 60000)
_PIXELS_PER_CHARACTER = 6
_MOST_POINTS = 30


def time_encoding(field: str, labels: Sequence[str], width: int, *, axis: bool = True) -> alt.X:
    """Place a field of positions, in which period i spans i to i + 1, under the periods' labels."""
    scale = alt.Scale(domain=[0, max(len(labels), 1)], nice=False, zero=False)
    if not axis:
        return alt.X(field=field, type="quantitative", scale=scale, axis=None)
    first, step = _ticks(labels, width)
    ticks = alt.Axis(
        title=None,
        grid=False,
        labelFlush=False,
        values=[position + 0.5 for position in range(first, len(labels), step)],
        labelExpr=text_at(labels[first::step], f"floor(datum.value / {step})"),
    )
    return alt.X(field=field, type="quantitative", scale=scale, axis=ticks)


def line_over_time(values: pl.Series, n_periods: int, **look: Any) -> alt.MarkDef:
    """Return a line that breaks at nulls. It has points if they are few, or may be isolated."""
    point: dict[str, Any] | bool = False
    if n_periods <= _MOST_POINTS or values.has_nulls():
        point = {"size": 18 if n_periods <= _MOST_POINTS else 5, **look}
    return alt.MarkDef(
        "line", point=point, invalid="break-paths-show-domains", strokeJoin="round", **look
    )


def _ticks(labels: Sequence[str], width: int) -> tuple[int, int]:
    """Return the first labelled period and the step: round numbers, or whole years of months."""
    room = _PIXELS_PER_CHARACTER * max(map(len, labels), default=1) + 14
    start = int(labels[0]) if labels and labels[0].isdecimal() and len(labels[0]) < 9 else None
    counts = start is not None and list(labels) == [str(start + i) for i in range(len(labels))]
    monthly = not counts or (start in (0, 1) and len(labels) % 12 == 0)
    steps = _MONTHLY_STEPS if monthly else _DECIMAL_STEPS
    step = next((step for step in steps if step * width >= room * len(labels)), steps[-1])
    return (-start % step % len(labels) if counts and start is not None else 0), step
