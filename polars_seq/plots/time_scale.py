"""The horizontal axis of charts over time."""

from __future__ import annotations

import json
from collections.abc import Sequence

import altair as alt

_STEPS = (1, 2, 3, 4, 6, 12, 24, 36, 60, 120, 240, 360, 600, 1200, 2400, 6000, 12000, 60000)
_PIXELS_PER_CHARACTER = 6


def time_encoding(field: str, labels: Sequence[str], width: int, *, axis: bool = True) -> alt.X:
    """Place a field of positions, in which period i spans i to i + 1, under the periods' labels."""
    scale = alt.Scale(domain=[0, max(len(labels), 1)], nice=False, zero=False)
    if not axis:
        return alt.X(field=field, type="quantitative", scale=scale, axis=None)
    room = _PIXELS_PER_CHARACTER * max(map(len, labels), default=1) + 14
    step = next(step for step in _STEPS if step * width >= room * len(labels) or step == _STEPS[-1])
    ticks = alt.Axis(
        title=None,
        grid=False,
        labelFlush=False,
        values=[position + 0.5 for position in range(0, len(labels), step)],
        # A JSON array is a valid expression whatever its strings hold, so labels stay text.
        labelExpr=f"{json.dumps(list(labels[::step]))}[floor(datum.value / {step})]",
    )
    return alt.X(field=field, type="quantitative", scale=scale, axis=ticks)
