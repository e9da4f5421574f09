"""Index plots: a line for each person, coloured by state over time."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, whole_number
from polars_seq.core.frames import optional_columns, read_columns, schema_of
from polars_seq.core.groups import distinct_tuples, groups_of
from polars_seq.core.typing import AnyFrame, Array, Columns
from polars_seq.matrices.handles import sequence_behind
from polars_seq.plots.parts.chart import Figure, figure
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.index_panels import IndexPainter, grid
from polars_seq.plots.parts.index_rows import People
from polars_seq.plots.parts.panels import check_panels, panel_name, panels_across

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
        ``"tsp"`` if the frame has a distance, and else ``"sequence"``.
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
    sequence, groupings = (
        sequence_behind(frame, sequence, distance),
        optional_columns(frame, by),
    )
    people = People(frame, [sequence], sort=sort, distance=distance, columns=groupings, ids=ids)
    painter, groups = IndexPainter(people.table, sequence, colors), panel_groups(people, groupings)
    per_row = whole_number("per_row", panels_across(len(groups)) if per_row is None else per_row)
    width = whole_number("width", (260 if len(groups) > 1 else 560) if width is None else width)
    height = whole_number("height", (220 if len(groups) > 1 else 340) if height is None else height)
    panels = [
        painter.panel(people.stack(members), width=width, height=height, title=name)
        for name, members in groups
    ]
    return figure(grid(panels, per_row), painter.legend(), title=title, spacing=0)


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
    width, height = whole_number("width", width), whole_number("height", height, minimum=3)
    names = [prefix + criterion for criterion in _CRITERIA]
    if absent := [name for name in names if schema_of(frame).get(name) != pl.Boolean]:
        raise SeqError(
            f"The frame lacks the Boolean flags {listing(absent)}. Call flag_deviant() first."
        )
    sequence = sequence_behind(frame, sequence, distance)
    people = People(
        frame, [sequence], sort=sort, distance=distance, columns=[cluster, *names], ids=ids
    )
    people.drawn &= people.table.get_column(names[0]).is_not_null().to_numpy()
    if not people.drawn.any():
        raise SeqError(f"No row has a value in {names[0]!r}, so there is nothing to draw.")
    flags = [people.table.get_column(name).fill_null(False).to_numpy() for name in names]
    n_flags = np.sum(flags, axis=0)
    deviant = zip(_CRITERIA.values(), flags, strict=True)
    if panels == "severity":
        deviant = zip(_SEVERITIES, [n_flags == 1, n_flags == 2, n_flags == 3], strict=True)
    bands = [("Regular cases", n_flags == 0), *deviant]

    painter, clusters = (
        IndexPainter(people.table, sequence, colors),
        panel_groups(people, [cluster]),
    )
    drawn = [
        painter.panel(
            people.stack(members & band),
            width=width,
            height=height // 3 if row else height,
            title=None if row else name,
            label=None if column else label,
            show_time=row == len(bands) - 1,
        )
        for row, (label, band) in enumerate(bands)
        for column, (name, members) in enumerate(clusters)
    ]
    return figure(grid(drawn, len(clusters)), painter.legend(), title=title, spacing=0)


def panel_groups(people: People, by: list[str]) -> list[tuple[str | None, Array]]:
    """Return each group's title and mask, in natural order. Nulls make a last group."""
    if not by:
        return [(None, people.drawn)]
    rows = np.flatnonzero(people.drawn)
    groupings = [groups_of(people.table.get_column(name)) for name in by]
    number, examples = distinct_tuples([each.nulls_last()[rows] for each in groupings])
    check_panels(len(examples), by)
    panel = np.full(people.table.height, -1)
    panel[rows] = number
    groups = read_columns(people.table, by)[rows[examples]].iter_rows(named=True)
    return [(panel_name(values), panel == position) for position, values in enumerate(groups)]
