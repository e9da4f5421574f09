"""Who is missing when."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from polars_seq.core.frames import optional_columns, read_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.plots.parts.chart import Figure
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.panels import Order
from polars_seq.plots.states.index_plots import index
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    with_time_axis,
    with_time_title,
)
from polars_seq.sequences.reshape.grids import Layout, grid_of
from polars_seq.sequences.weights import weight_columns

_COLORS = {
    "Observed": "#d9d9d9",
    "Not yet seen": "#56b4e9",
    "Gap": "#d55e00",
    "Dropped out": "#332288",
    "Never seen": "#000000",
}


def missing(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
    width: int | None = None,
    height: int | None = None,
) -> Figure:
    """Draw a line for each person, which shows when they were observed and when not.

    Late entries, gaps and drop-out each have a colour. Periods before a sequence starts or after
    it ends count as missing. The parameters are those of `index`; with ``by="cluster"``, the chart
    shows whether a cluster is made of drop-outs.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-*-B-B", "A-A-*-*", "A-B-B-B"]}).seq.from_text("text")
    >>> lives.seq.plot.missing().save("missing.png")
    """
    sequence = resolve_sequence(frame, sequence)
    groupings = optional_columns(frame, by)
    timed = with_time_axis(frame, sequence)
    table = read_columns(frame, [*timed, *groupings, *weight_columns(frame)])
    periods = period_labels(table, sequence)
    grid, _, _ = grid_of(table, sequence, len(periods))
    seen = grid != len(alphabet(table.schema[sequence]))
    before = np.logical_or.accumulate(seen, axis=1)
    after = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    codes = np.arange(len(_COLORS), dtype=np.uint8)
    kinds = np.select([seen, after & ~before, after, before], list(codes[:-1]), codes[-1])
    layout = Layout(sequence, pl.Enum(list(_COLORS)), periods)
    return index(
        with_time_title(table.with_columns(layout.from_grid(kinds)), frame, sequence),
        sequence,
        by=by,
        sort="sequence",
        colors={**_COLORS, **colors} if isinstance(colors, Mapping) else colors or _COLORS,
        title=title,
        per_row=per_row,
        order=order,
        width=width,
        height=height,
    )
