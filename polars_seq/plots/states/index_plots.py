"""Index plots: a line for each person, coloured by state over time."""

from collections.abc import Mapping
from typing import Literal

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.core.errors import SeqError, check_choice, listing, whole_number
from polars_seq.core.frames import column_names, optional_columns, schema_of
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.domains.loading import joint_columns
from polars_seq.matrices.handles import sequence_behind, source_columns
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import Figure, figure
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.index_lines import LineSorter, own_distance
from polars_seq.plots.parts.index_panels import IndexPainter
from polars_seq.plots.parts.panels import Order, grid, panels_across
from polars_seq.sequences.columns import resolve_sequence, sequence_columns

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
    membership: str | None = None,
    sort: str = "auto",
    distance: str | None = None,
    colors: Colors = None,
    ids: bool | None = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
    width: int | None = None,
    height: int | None = None,
) -> Figure:
    """Draw a line for each person, as tall as their weight, in a panel for each group.

    A panel with more people than lines of pixels shows an evenly spaced sample of them.

    Parameters
    ----------
    by
        Columns whose groups get a panel each.
    membership
        ``"membership"``, after `fanny`, gives each soft cluster a panel of everyone, weighted by
        their membership in it. ``sort="auto"`` then puts the highest memberships on top.
    sort
        ``"tsp"`` or ``"mds"`` orders lines by `distance` (see `seriate`), ``"sequence"`` by their
        states from the start and ``"end"`` from the end; or name a column. ``"auto"`` is
        ``"tsp"`` if the frame has a distance, and else ``"sequence"``. Of several distances, that
        which made the groups is used, or else the first of these sequences.
    colors
        As in `distribution`, as is `order`.
    ids
        Whether to label lines by the column ``id``, where there is room. By default, never.
    per_row, width, height
        Panels in a row, and each one's size in pixels.

    Examples
    --------
    >>> ps.datasets.careers(80, periods=24).seq.plot.index(by="cohort").save("index.png")
    """
    groupings = optional_columns(frame, by)
    soft = [] if membership is None else membership_columns(frame, membership).names
    distance = own_distance(frame, distance, [*groupings, *soft])
    sequence = sequence_behind(frame, sequence, distance)
    sorter = LineSorter(
        frame,
        [sequence],
        sort=sort,
        distance=distance,
        ids=ids,
        by=groupings,
        membership=membership,
    )
    painter = IndexPainter(sorter.table, sequence, colors, frame)
    groups = sorter.panels(list(sorter.cases.groups), order)
    width = whole_number("width", (260 if len(groups) > 1 else 560) if width is None else width)
    height = whole_number("height", (220 if len(groups) > 1 else 340) if height is None else height)
    panels = [
        painter.panel(sorter.lines(members), width=width, height=height, title=name)
        for name, members in groups
    ]
    return painter.figure(panels, panels_across(len(groups)), title, per_row)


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
    order: Order = None,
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
    sort, distance, colors, ids, order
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
    sorter = LineSorter(
        frame, [sequence], sort=sort, distance=distance, ids=ids, groups=[cluster, *names]
    )
    flags = [sorter.table[name].gather(sorter.cases.rows).to_numpy() for name in names]
    n_flags = np.sum(flags, axis=0)
    deviant = zip(_CRITERIA.values(), flags, strict=True)
    if panels == "severity":
        deviant = zip(_SEVERITIES, [n_flags == 1, n_flags == 2, n_flags == 3], strict=True)
    bands = [("Regular cases", n_flags == 0), *deviant]

    painter = IndexPainter(sorter.table, sequence, colors, frame)
    clusters = sorter.panels([cluster], order)
    drawn = [
        painter.panel(
            sorter.lines(members & band),
            width=width,
            height=height // 3 if row else height,
            title=None if row else name,
            label=None if column else label,
            show_time=row == len(bands) - 1,
        )
        for row, (label, band) in enumerate(bands)
        for column, (name, members) in enumerate(clusters)
    ]
    table = grid(drawn, len(clusters), description=layout_hints(table=True))
    return figure(table, painter.legend(), title=title, spacing=0)


def joint_index(
    frame: AnyFrame,
    cluster: str | None = "cluster",
    *,
    sequences: Columns | None = None,
    by: Columns | None = None,
    distance: str | None = None,
    sort: str = "auto",
    colors: Colors = None,
    ids: bool | None = None,
    title: str | None = None,
    order: Order = None,
    width: int = 170,
    height: int = 150,
) -> Figure:
    """Draw index plots with a row for each domain and a column for each cluster.

    A person is on the same line in every panel of their column.

    Parameters
    ----------
    cluster, by
        The columns whose groups get a column of panels; `by` replaces `cluster`. With None, or
        no column ``cluster``, everyone is in one.
    sequences
        The domains. By default, those of the joint distance, or else all the sequence columns.
    distance
        The distance that orders the lines; by default, the clusters' own, or else the joint one.
    sort, ids, order
        As in `index`.
    colors
        For some domains, by sequence column, colours as in `index`; or ``"grey"``.
    width, height
        Each panel's size in pixels.

    Examples
    --------
    >>> lives = ps.datasets.domains(1, n=80).seq.om(["d1", "d2"]).seq.joint()
    >>> lives.seq.pam(3, distance="joint").seq.plot.joint_index().save("joint.png")
    """
    width = whole_number("width", width)
    height = whole_number("height", height)
    has_clusters = cluster is not None and (cluster != "cluster" or cluster in schema_of(frame))
    groupings = optional_columns(frame, by)
    clusters = optional_columns(frame, cluster if has_clusters and by is None else None)
    is_named = distance is not None
    distance = own_distance(frame, distance, groupings or clusters)
    joints = joint_columns(frame)
    if distance is None and len(joints) > 1:
        raise SeqError(
            f"The frame has several joint distances: {listing(joints)}. Say which orders the "
            f"lines, as in distance={joints[0]!r}."
        )
    distance = joints[0] if distance is None and joints else distance
    only_joint = joints[0] if len(joints) == 1 and not is_named else None
    names = _domains(frame, sequences, distance if distance in joints else only_joint)
    is_by_domain = isinstance(colors, Mapping) and set(colors) <= set(sequence_columns(frame))
    if not is_by_domain and not isinstance(colors, str | None):
        raise SeqError(f"colors must map some of the domains {listing(names)} to their colours.")

    sorter = LineSorter(
        frame, names, sort=sort, distance=distance, ids=ids, by=groupings, groups=clusters
    )
    groups = sorter.panels(groupings or clusters, order)
    columns = [(name, sorter.lines(members)) for name, members in groups]
    rows = []
    for name in names:
        painter = IndexPainter(sorter.table, name, colors, frame)
        panels = [
            painter.panel(
                lines,
                width=width,
                height=height,
                title=heading,
                label=None if column else name,
            )
            for column, (heading, lines) in enumerate(columns)
        ]
        across = grid(panels, len(columns), description=layout_hints(table=True))
        rows.append(alt.vconcat(across, painter.legend(name, symbolSize=100), spacing=0))
    return figure(*rows, title=title, spacing=18, resolve={"scale": {"color": "independent"}})


def _domains(frame: AnyFrame, sequences: Columns | None, joint: str | None) -> list[str]:
    if sequences is not None:
        return [resolve_sequence(frame, name) for name in column_names(frame, sequences)]
    own = [] if joint is None else list(dict.fromkeys(filter(None, source_columns(frame, joint))))
    return own or sequence_columns(frame) or [resolve_sequence(frame, None)]
