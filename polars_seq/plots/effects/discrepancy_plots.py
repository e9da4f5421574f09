"""How the differences between groups change along the time axis."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import INK, Figure, figure, inline
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.time_scale import line_over_time, time_encoding

_WIDTH = 520
_HEIGHT = 150
_STATISTICS = {
    "pseudo_r2": "Pseudo R²",
    "pseudo_f": "Pseudo F",
    "pseudo_fbf": "Pseudo F (Brown-Forsythe)",
    "levene": "Levene",
    "bartlett": "Bartlett",
}


def discrepancy_over_time(
    frame: AnyFrame,
    statistic: str = "pseudo_r2",
    *,
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw how much the groups explain in each period, above each group's own discrepancy.

    Parameters
    ----------
    frame
        The table of `discrepancy_over_time`.
    statistic
        Its column for the upper panel.
    colors
        For the groups.

    Examples
    --------
    >>> table = ps.datasets.careers(200, periods=24).seq.discrepancy_over_time("education")
    >>> table.seq.plot.discrepancy_over_time().save("differences.svg")
    """
    check_choice("statistic", statistic, _STATISTICS)
    needed = ["period", "group", "discrepancy", statistic]
    schema = schema_of(frame)
    if not (set(needed) <= set(schema) and isinstance(period := schema["period"], pl.Enum)):
        raise SeqError("This chart draws the table of discrepancy_over_time(). Call that first.")
    table = read_columns(frame, needed).select(
        "discrepancy",
        value=statistic,
        group=pl.col("group").cast(pl.String),
        time=pl.col("period").to_physical() + 0.5,
    )
    labels = period.categories.to_list()
    palette = palette_for(table["group"].unique(maintain_order=True).to_list(), colors, offset=1)

    def lines(data: pl.DataFrame, field: str, name: str, **look: Any) -> Any:
        mark = line_over_time(data[field], len(labels), **look)
        chart = alt.Chart(inline(data), mark=mark, width=_WIDTH, height=_HEIGHT)
        return chart.encode(time_encoding("time", labels, _WIDTH), alt.Y(f"{field}:Q", title=name))

    overall = table.select("time", "value").unique("time", maintain_order=True)
    return figure(
        lines(overall, "value", _STATISTICS[statistic], color=INK),
        lines(table.drop("value"), "discrepancy", "Discrepancy within the group").encode(
            color=palette.encoding("group", symbolType="stroke")
        ),
        title=title or "When the groups differ",
    )
