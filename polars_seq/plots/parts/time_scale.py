"""The horizontal axis of charts over time."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_seq.plots.output.ticks import TIME_STYLE, default_time_title, time_ticks

_MOST_POINTS = 30


def time_encoding(
    field: str, labels: Sequence[str], width: int, *, axis: bool = True, title: str | None = None
) -> alt.X:
    """Place a field of positions, in which period i spans i to i + 1, under the periods' labels."""
    scale = {"domain": [0, max(len(labels), 1)], "nice": False, "zero": False}
    ticks = {
        "title": default_time_title(labels) if title is None else title or None,
        "grid": False,
        "labelFlush": False,
        "style": TIME_STYLE,
        **time_ticks(labels, width),
    }
    return alt.X(field=field, type="quantitative", scale=scale, axis=ticks if axis else None)


def line_over_time(values: pl.Series, n_periods: int, **look: Any) -> alt.MarkDef:
    """Return a line that breaks at nulls. It has points if they are few, or may be isolated."""
    point: dict[str, Any] | bool = False
    if n_periods <= _MOST_POINTS or values.has_nulls():
        point = {"size": 18 if n_periods <= _MOST_POINTS else 5, **look}
    return alt.MarkDef(
        "line", point=point, invalid="break-paths-show-domains", strokeJoin="round", **look
    )
