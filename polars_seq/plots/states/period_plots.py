"""Charts of the states in each period."""

from __future__ import annotations

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.describe.distributions import entropy_of, modes_of, shares_of, state_counts
from polars_seq.describe.timelines import Missing, Timelines, load_timelines
from polars_seq.plots.parts.chart import Figure
from polars_seq.plots.parts.colors import PALETTE, Colors
from polars_seq.plots.parts.facets import Facets, facets_of, state_palette
from polars_seq.plots.parts.time_scale import line_over_time, time_encoding


def distribution(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw the share of each state in each period, stacked, with the first state at the bottom.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    by
        Columns whose groups get a panel each.
    missing
        ``"skip"`` gives the shares of those who have a state; ``"state"`` draws missing cells too.
    colors
        A colour for each state, or a mapping from some of the states to colours.
    title
        The figure's title.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24)
    >>> careers.seq.plot.distribution(by="region").save("distribution.svg")
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    facets = facets_of(cases, timelines)
    shares = np.nan_to_num(shares_of(state_counts(cases, timelines)))
    tops = np.where(shares > 0, shares.cumsum(axis=2), 0)
    return _state_areas(timelines, facets, shares, tops, "Share", colors, title)


def modal_states(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw the commonest state of each period, as high as its share.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.modal_states().save("modal.svg")
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    facets = facets_of(cases, timelines)
    modes, largest = modes_of(state_counts(cases, timelines))
    is_mode = modes[..., None] == np.arange(len(timelines.states))
    shares = np.nan_to_num(largest)[..., None] * is_mode
    return _state_areas(
        timelines, facets, shares, shares, "Share in the modal state", colors, title
    )


def entropy(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    title: str | None = None,
) -> Figure:
    """Draw how varied the states are in each period, from 0 to 1.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.entropy(by="cohort").save("entropy.svg")
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    facets = facets_of(cases, timelines)
    values = entropy_of(state_counts(cases, timelines))
    panel, period = np.indices(values.shape).reshape(2, -1)
    table = pl.DataFrame(
        {"panel": panel, "time": period + 0.5, "entropy": values.ravel()}, nan_to_null=True
    )
    line = line_over_time(table["entropy"], len(timelines.periods), color=PALETTE[1])
    chart = alt.Chart(mark=line, width=facets.width, height=facets.height).encode(
        x=time_encoding("time", timelines.periods, facets.width),
        y=alt.Y("entropy:Q").scale(domain=[0, 1]).axis(title="Entropy", tickCount=5),
    )
    return facets.draw(chart, table, title)


def _state_areas(
    timelines: Timelines,
    facets: Facets,
    shares: Floats,
    tops: Floats,
    measure: str,
    colors: Colors,
    title: str | None,
) -> Figure:
    """Draw each state as one stepped area up to its `tops`, given as groups by periods by states.

    Areas that merely touch show seams. These all rise from 0, each in front of the higher ones.
    """
    palette = state_palette(timelines, colors)
    # A step is a row of data only where it changes; one more closes the last period.
    shares, tops = (
        np.concatenate([values, values[:, -1:]], axis=1).round(5).transpose(0, 2, 1)[:, ::-1]
        for values in (shares, tops)
    )
    changes = np.ones(tops.shape, dtype=np.bool_)
    changes[..., 1:-1] = ((np.diff(tops) != 0) | (np.diff(shares) != 0))[..., :-1]
    changes &= tops.any(axis=2, keepdims=True)
    panel, layer, time = np.nonzero(changes)
    table = pl.DataFrame(
        {
            "panel": panel,
            "state": pl.Series(palette.labels[::-1]).gather(layer),
            "time": time,
            "share": shares[changes],
            "top": tops[changes],
        }
    )
    area = alt.Chart(width=facets.width, height=facets.height).mark_area(
        interpolate="step-after", opacity=1, aria=False
    )
    chart = area.encode(
        x=time_encoding("time", timelines.periods, facets.width),
        y=alt.Y("top:Q")
        .stack(None)
        .scale(domain=[0, 1])
        .axis(title=measure, format="%", tickCount=5, grid=False),
        color=palette.encoding(),
    )
    return facets.draw(chart, table, title)
