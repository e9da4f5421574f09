"""Index plots: a line for each person, coloured by state over time."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, whole_number
from polars_seq.core.frames import optional_columns, schema_of
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.matrices.handles import sequence_behind
from polars_seq.plots.parts.chart import Figure
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.index_panels import IndexPainter
from polars_seq.plots.parts.index_rows import Stacker, own_distance
from polars_seq.plots.parts.panels import panels_across

_CRITERIA = {
    "far_from_cluster": "(a) Far from\nthe cluster",
    "far_from_medoid": "(b) Far from\nthe medoid",
    "noise": "(c) Noise",
}
_SEVERITIES = ("Deviant on\n1 criterion", "Deviant on\n2 criteria", "Deviant on\nall 3")


def index(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    sort: str = "auto",
    distance: str | None = None,
    colors: Colors = None,
    ids: bool | None = None,
    title: str | None = None,
    per_row: int | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Figure:
    """Draw a line for each person, as tall as their weight, in a panel for each group.

    A panel with more people than lines of pixels shows an evenly spaced sample of them.

    Parameters
    ----------
    by
        Columns whose groups get a panel each.
    sort
        ``"tsp"`` or ``"mds"`` orders lines by `distance` (see `seriate`), ``"sequence"`` by their
        states from the start and ``"end"`` from the end; or name a column. ``"auto"`` is
        ``"tsp"`` if the frame has a distance, and else ``"sequence"``. Of several distances, that
        which made the groups is used, or else the first of these sequences.
    colors
        A colour for each state in order, or a mapping from some states to colours.
    ids
        Whether to label lines by the column ``id``, where there is room. By default, only in a
        chart of at most 60 people.
    per_row, width, height
        Panels in a row, and each one's size in pixels.

    Examples
    --------
    >>> ps.datasets.careers(80, periods=24).seq.plot.index(by="cohort").save("index.png")
    """
    groupings = optional_columns(frame, by)
    distance = own_distance(frame, distance, groupings)
    sequence = sequence_behind(frame, sequence, distance)
    stacker = Stacker(frame, [sequence], sort=sort, distance=distance, ids=ids, by=groupings)
    painter = IndexPainter(stacker.table, sequence, colors)
    groups = stacker.panels(groupings)
    per_row = whole_number("per_row", panels_across(len(groups)) if per_row is None else per_row)
    width = whole_number("width", (260 if len(groups) > 1 else 560) if width is None else width)
    height = whole_number("height", (220 if len(groups) > 1 else 340) if height is None else height)
    panels = [
        painter.panel(stacker.stack(members), width=width, height=height, title=name)
        for name, members in groups
    ]
    return painter.figure(panels, per_row, title)


def flagged_index(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    sequence: str | None = None,
    panels: Literal["criteria", "severity"] = "criteria",
    prefix: str = "",
    sort: str = "auto",
    distance: str | None = None,
    colors: Colors = None,
    ids: bool | None = None,
    title: str | None = None,
    width: int = 210,
    height: int = 240,
) -> Figure:
    """Draw a column for each cluster: its regular cases on top, and its deviant ones below.

    Parameters
    ----------
    panels
        ``"criteria"`` has a short panel for each flag, so a case may be in several.
        ``"severity"`` has one for the cases with one flag, with two and with all three.
    prefix
        That of the columns of `flag_deviant`.
    sort, distance, colors, ids
        As in `index`.
    width, height
        The size of a top panel, in pixels; the others are a third as tall.

    Examples
    --------
    >>> careers = ps.datasets.careers(80, periods=24).seq.om().seq.pam(2).seq.flag_deviant()
    >>> careers.seq.plot.flagged_index().save("flagged.png")
    """
    check_choice("panels", panels, ("criteria", "severity"))
    width = whole_number("width", width)
    height = whole_number("height", height, minimum=3)
    names = [prefix + criterion for criterion in _CRITERIA]
    if absent := [name for name in names if schema_of(frame).get(name) != pl.Boolean]:
        raise SeqError(
            f"The frame lacks the Boolean flags {listing(absent)}. Call flag_deviant() first."
        )
    distance = own_distance(frame, distance, [cluster])
    sequence = sequence_behind(frame, sequence, distance)
    stacker = Stacker(
        frame, [sequence], sort=sort, distance=distance, ids=ids, groups=[cluster, *names]
    )
    flags = [stacker.table[name].gather(stacker.cases.rows).to_numpy() for name in names]
    n_flags = np.sum(flags, axis=0)
    deviant = zip(_CRITERIA.values(), flags, strict=True)
    if panels == "severity":
        deviant = zip(_SEVERITIES, [n_flags == 1, n_flags == 2, n_flags == 3], strict=True)
    bands = [("Regular cases", n_flags == 0), *deviant]

    painter = IndexPainter(stacker.table, sequence, colors)
    clusters = stacker.panels([cluster])
    drawn = [
        painter.panel(
            stacker.stack(members & band),
            width=width,
            height=height // 3 if row else height,
            title=None if row else name,
            label=None if column else label,
            show_time=row == len(bands) - 1,
        )
        for row, (label, band) in enumerate(bands)
        for column, (name, members) in enumerate(clusters)
    ]
    return painter.figure(drawn, len(clusters), title)
