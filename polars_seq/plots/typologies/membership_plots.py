"""The chart of everyone's memberships in soft clusters."""

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.spreading import cluster_names
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import optional_columns, read_columns
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.plots.parts.chart import Figure, chart_of, figure
from polars_seq.plots.parts.colors import MISSING_COLOR, Colors, Palette, palette_for
from polars_seq.plots.parts.panels import heading, panel_names, people_note
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import load_aligned

_SLICES = 280
_WIDTH = 560


def memberships(
    frame: AnyFrame,
    membership: str = "membership",
    *,
    by: Columns | None = None,
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw everyone's memberships as a stack, by their main cluster and from its core outwards.

    People are as wide as their weight, and each thin slice shows the mean of those in it.

    Parameters
    ----------
    membership
        The start of the names of the membership columns.
    by
        Columns whose groups get a panel each, such as ``"deviant"``.
    colors
        A colour for each cluster, or a mapping from names such as ``"Cluster 1"``.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24).seq.om().seq.fanny(3)
    >>> careers.seq.plot.memberships(by="cohort").save("memberships.svg")
    """
    columns = membership_columns(frame, membership)
    groupings = optional_columns(frame, by)
    table = read_columns(frame, [*columns.names, *groupings, *weight_columns(frame)])
    shares = columns.read(table)
    known = ~np.isnan(shares[0])
    cases = load_aligned(table, [], by=groupings, columns=columns.names, among=known).counted()
    if not len(cases):
        raise SeqError("No row has memberships, so there is nothing to draw.")
    names = panel_names(cases.labels(groupings, np.arange(len(cases))))
    labels = cluster_names(columns).to_list()
    palette = palette_for(labels[: columns.k], colors, offset=1)
    if columns.has_noise:
        palette = Palette(tuple(labels), (*palette.colors, MISSING_COLOR))
    panels = []
    for name, part in zip(names, cases.split(groupings), strict=True):
        tops = _slices(shares[:, part.rows], part.row_weights.values).cumsum(axis=0)
        # The areas all rise from 0, each in front of the higher ones, so that no seam shows.
        steps = np.column_stack([tops, tops[:, -1]])[::-1].round(4)
        drawn = {
            "cluster": np.repeat(labels[::-1], _SLICES + 1),
            "people": np.tile(np.linspace(0, 1, _SLICES + 1).round(4), len(labels)),
            "top": steps.ravel(),
        }
        note = heading(name, people_note(part.n, float(part.weight.sum())), _WIDTH)
        height = 220 if len(names) == 1 else 130
        area = chart_of(pl.DataFrame(drawn), width=_WIDTH, height=height, title=note)
        panels.append(
            area.mark_area(interpolate="step-after", opacity=1, aria=False).encode(
                x=alt.X("people:Q").axis(
                    title="People, by main cluster", format="%", tickCount=5, grid=False
                ),
                y=alt.Y("top:Q")
                .stack(None)
                .scale(domain=[0, 1])
                .axis(title="Membership", tickCount=5, grid=False),
                color=palette.encoding("cluster"),
            )
        )
    return figure(*panels, title=title)


def _slices(shares: Floats, weight: Floats) -> Floats:
    """Order the people, and return the mean memberships in slices of equal weight."""
    order = np.lexsort((*shares, -shares.max(axis=0), shares.argmax(axis=0)))
    widths = weight[order] / weight.sum()
    ends = np.append(0, widths.cumsum())
    cuts = np.linspace(0, 1, _SLICES + 1)
    running = [
        np.interp(cuts, ends, np.append(0, (each[order] * widths).cumsum())) for each in shares
    ]
    return np.asarray(np.diff(running) * _SLICES)
