"""Index plots of several domains side by side."""

from __future__ import annotations

import math
from collections.abc import Mapping

from altair import Chart

from polars_seq.core.errors import SeqError, listing, whole_number
from polars_seq.core.frames import column_names, optional_columns, read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.domains.loading import joint_columns
from polars_seq.matrices.handles import lookup, source_column
from polars_seq.plots.parts.chart import Figure, figure
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.index_panels import IndexPainter, grid
from polars_seq.plots.parts.index_rows import Stacker, own_distance
from polars_seq.sequences.columns import alphabet, resolve_sequence, sequence_columns

_LEGEND_LINE = 16
# The first domain has the usual colours. Then come Paul Tol's "muted" and "light" sets, and
# Tableau's ten, so that a colour does not seem to mean the same state in two domains.
_LATER_PALETTES = (
    "#88ccee #332288 #ddcc77 #cc6677 #117733 #882255 #44aa99 #999933 #aa4499",
    "#ee8866 #77aadd #eedd88 #44bb99 #ffaabb #aaaa00 #99ddff #bbcc33",
    "#4e79a7 #f28e2b #e15759 #76b7b2 #59a14f #edc948 #b07aa1 #ff9da7 #9c755f",
)


def joint_index(
    frame: AnyFrame,
    cluster: str | None = "cluster",
    *,
    sequences: Columns | None = None,
    by: Columns | None = None,
    distance: str | None = None,
    sort: str = "auto",
    colors: Mapping[str, Colors] | None = None,
    ids: bool | None = None,
    title: str | None = None,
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
    sort, ids
        As in `index`.
    colors
        For some domains, by sequence column, colours as in `index`.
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
    colors = {} if colors is None else colors
    if not isinstance(colors, Mapping) or not set(colors) <= set(names):
        raise SeqError(f"colors must map some of the domains {listing(names)} to their colours.")

    stacker = Stacker(
        frame, names, sort=sort, distance=distance, ids=ids, by=groupings, groups=clusters
    )
    groups = stacker.panels(groupings or clusters)
    columns = [(name, stacker.stack(members)) for name, members in groups]
    rows: list[list[Chart]] = []
    for name in names:
        own = _colors(alphabet(stacker.table.schema[name]), len(rows), colors.get(name))
        painter = IndexPainter(stacker.table, name, own)
        panels = [
            painter.panel(
                stack,
                width=width,
                height=height,
                title=None if rows else heading,
                label=None if column else name,
                show_n=not rows,
            )
            for column, (heading, stack) in enumerate(columns)
        ]
        n_legend_columns = math.ceil(len(painter.palette.labels) * _LEGEND_LINE / (height + 20))
        legend = painter.legend(name, columns=n_legend_columns, offset=0, symbolSize=100)
        rows.append([*panels, legend])
    chart = grid([panel for row in rows for panel in row], len(columns) + 1)
    return figure(chart.resolve_scale(color="independent"), title=title)


def _domains(frame: AnyFrame, sequences: Columns | None, joint: str | None) -> list[str]:
    if sequences is not None:
        return [resolve_sequence(frame, name) for name in column_names(frame, sequences)]
    names = sequence_columns(frame)
    if joint is not None:
        table = read_columns(frame, [joint, *names])
        entry, rows = lookup(table.get_column(joint))
        own = (source_column(table, source, rows, joint) for source in entry.sources)
        names = list(dict.fromkeys(filter(None, own))) or names
    return names or [resolve_sequence(frame, None)]


def _colors(states: tuple[str, ...], domain: int, given: Colors) -> Colors:
    """Complete the colours that were given for a domain with its own palette."""
    palette = ("", *_LATER_PALETTES)[domain % (1 + len(_LATER_PALETTES))].split()
    if len(palette) < len(states) or not isinstance(given, Mapping | None):
        return given
    return dict(zip(states, palette, strict=False)) | {str(s): c for s, c in (given or {}).items()}
