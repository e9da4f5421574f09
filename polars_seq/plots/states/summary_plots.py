"""Charts that sum up each group's states: by period, in time spent, and in their order."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import check_choice
from polars_seq.core.frames import column_names
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.describe.distributions import (
    entropy_of,
    modes_of,
    shares_of,
    state_counts,
    time_statistics,
)
from polars_seq.describe.frequent import rank_sequences
from polars_seq.describe.timelines import Missing
from polars_seq.plots.parts.chart import INK, Figure, Tone, figure, toned
from polars_seq.plots.parts.colors import PALETTE, Colors, Palette, domain_colors, palette_for
from polars_seq.plots.parts.panels import Facets, Order, state_palette
from polars_seq.plots.parts.time_scale import line_over_time

_NORMAL_QUANTILE = 1.959964  # Of 0.975, for a 95% interval.
_SHARE_AND_ENTROPY = "Share; line: entropy"


def distribution(
    frame: AnyFrame,
    sequence: Columns | None = None,
    *,
    by: Columns | None = None,
    membership: str | None = None,
    missing: Missing = "skip",
    entropy: bool = False,
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the share of each state in each period, stacked, with the first state at the bottom.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several. A list draws one domain below the other.
    by
        Columns whose groups get a panel each.
    membership
        ``"membership"``, after `fanny`, gives each soft cluster a panel of everyone, weighted by
        their membership in it.
    missing
        ``"skip"`` gives the shares of those who have a state; ``"state"`` draws missing cells too.
    entropy
        Whether to draw the entropy of each period as a line on top, from 0 to 1.
    colors
        A colour for each state; ``"grey"``; a ramp such as ``"blues"``; a mapping from states to
        colours, or from tuples of states to ramps; or any of these for each sequence column.
    title
        The figure's title.
    per_row
        Panels in a row.
    order
        The groups whose panels come first, or ``"size"`` for the heaviest first.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24)
    >>> careers.seq.plot.distribution(by="region").save("distribution.svg")
    """
    check_choice("entropy", entropy, (False, True))
    names = [None] if sequence is None else column_names(frame, sequence)
    domains = []
    for name in names:
        facets = Facets(frame, name, by, missing, membership, per_row=per_row, order=order)
        counts = state_counts(facets.cases, facets.timelines)
        shares = np.nan_to_num(shares_of(counts))
        tops = np.where(shares > 0, shares.cumsum(axis=2), 0)
        palette = state_palette(facets.timelines, colors, frame)
        measure = _SHARE_AND_ENTROPY if entropy else "Share"
        chart, table = _state_areas(facets, shares, tops, measure, palette)
        if entropy:
            chart, table = _under_entropy(facets, chart, table, entropy_of(counts))
        domains.append(facets.draw(chart, table, title if len(names) == 1 else name))
    return domains[0] if len(names) == 1 else figure(*domains, title=title)


def _under_entropy(
    facets: Facets, areas: Any, table: pl.DataFrame, values: Floats
) -> tuple[Any, pl.DataFrame]:
    """Add a black line with a white edge, which shows on any colour."""
    entropies = _entropy_table(values)
    y = alt.Y("entropy:Q", title=_SHARE_AND_ENTROPY)
    line = alt.Chart().transform_filter("!isValid(datum.state)").encode(facets.time("time"), y)
    layers = [areas.transform_filter("isValid(datum.state)")]
    for color, thickness in (("white", 3.4), ("black", 1.4)):
        mark = line_over_time(
            entropies["entropy"], values.shape[1], color=color, strokeWidth=thickness
        )
        layers.append(line.properties(mark=mark))
    chart = alt.layer(*layers, width=facets.width, height=facets.height)
    return chart, pl.concat([table, entropies], how="diagonal_relaxed")


def _entropy_table(values: Floats) -> pl.DataFrame:
    panel, period = np.indices(values.shape).reshape(2, -1)
    columns = {"panel": panel, "time": period + 0.5, "entropy": values.ravel()}
    return pl.DataFrame(columns, nan_to_null=True)


def modal_states(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the commonest state of each period, as high as its share.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.modal_states().save("modal.svg")
    """
    facets = Facets(frame, sequence, by, missing, per_row=per_row, order=order)
    modes, largest = modes_of(state_counts(facets.cases, facets.timelines))
    is_mode = modes[..., None] == np.arange(len(facets.timelines.states))
    shares = np.nan_to_num(largest)[..., None] * is_mode
    palette = state_palette(facets.timelines, colors, frame)
    chart, table = _state_areas(facets, shares, shares, "Share in the modal state", palette)
    return facets.draw(chart, table, title)


def entropy(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Tone = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw how varied the states are in each period, from 0 to 1.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.entropy(by="cohort").save("entropy.svg")
    """
    facets = Facets(frame, sequence, by, missing, per_row=per_row, order=order)
    table = _entropy_table(entropy_of(state_counts(facets.cases, facets.timelines)))
    line = line_over_time(table["entropy"], len(facets.timelines.periods), color=PALETTE[1])
    chart = alt.Chart(mark=line, width=facets.width, height=facets.height).encode(
        x=facets.time("time"),
        y=alt.Y("entropy:Q").scale(domain=[0, 1]).axis(title="Entropy", tickCount=5),
    )
    return toned(facets.draw(chart, table, title), colors)


def _state_areas(
    facets: Facets, shares: Floats, tops: Floats, measure: str, palette: Palette
) -> tuple[Any, pl.DataFrame]:
    """Draw each state as one stepped area up to its `tops`, given as groups by periods by states.

    Areas that merely touch show seams. These all rise from 0, each in front of the higher ones.
    """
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
        x=facets.time("time"),
        y=alt.Y("top:Q")
        .stack(None)
        .scale(domain=[0, 1])
        .axis(title=measure, format="%", tickCount=5, grid=False),
        color=palette.encoding(),
    )
    return chart, table


def mean_time(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the mean number of periods in each state, with its 95% interval.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.mean_time(by="region").save("time.svg")
    """
    facets = Facets(frame, sequence, by, missing, per_row=per_row, order=order)
    palette = state_palette(facets.timelines, colors, frame)
    statistics = time_statistics(facets.cases, facets.timelines)
    panel, state = np.indices(statistics["mean"].shape).reshape(2, -1)
    mean = statistics["mean"].ravel()
    margin = _NORMAL_QUANTILE * statistics["std_error"].ravel()
    table = pl.DataFrame(
        {
            "panel": panel,
            "state": pl.Series(palette.labels).gather(state),
            "mean": mean,
            "low": np.maximum(mean - margin, 0),
            "high": mean + margin,
        },
        nan_to_null=True,
    )
    longest = float(np.nanmax([mean, mean + margin]))
    base = alt.Chart().encode(y=alt.Y("state:N").scale(domain=palette.labels).axis(title=None))
    bars = base.mark_bar().encode(
        x=alt.X("mean:Q")
        .scale(domain=[0, longest], nice=True)
        .axis(title="Mean periods, with 95% interval", tickCount=5),
        color=palette.encoding().legend(None),
        tooltip=["state:N", alt.Tooltip("mean:Q", format=".2f")],
    )
    intervals = base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
    chart = alt.layer(bars, intervals, width=facets.width, height=20 * len(palette.labels))
    return facets.draw(chart, table, title)


def frequent_sequences(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    top: int | None = 10,
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the `top` commonest sequences from the bottom up, each as thick as its share.

    The other parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(200, periods=12).seq.plot.frequent_sequences().save("frequent.svg")
    """
    facets = Facets(frame, sequence, by, "state", per_row=per_row, order=order)
    timelines = facets.timelines
    ranking = rank_sequences(facets.cases, timelines, top)
    spells = timelines.spells
    rows = ranking["row"].to_numpy()
    starts = timelines.first_periods[rows]
    drawn = ranking.select(
        "rank",
        "share",
        panel="group",
        start=starts,
        last=starts + spells.lengths[rows],
        top=pl.col("share").cum_sum().over("group"),
        spell=pl.int_ranges(pl.Series(spells.offsets[rows]), pl.Series(spells.offsets[rows + 1])),
    ).explode("spell")
    spell = drawn["spell"].to_numpy()
    states = spells.states[spell]
    has_missing = states.max() == len(timelines.alphabet)
    colors = domain_colors(colors, frame, timelines.name)
    palette = palette_for(timelines.alphabet, colors, missing=has_missing)
    table = drawn.drop("spell").with_columns(
        start=pl.col("start") + spells.starts[spell],
        state=pl.Series(palette.labels).gather(states),
        bottom=pl.col("top") - pl.col("share"),
    )
    # Each spell runs to the sequence's end, under the later ones, so that no seam shows.
    bars = alt.Chart(mark=alt.MarkDef("rect", aria=False)).encode(
        x=facets.time("start"),
        x2="last:Q",
        y=alt.Y("top:Q")
        .scale(nice=False, zero=True)
        .axis(title="Cumulative share", format="~%", tickCount=5, grid=False),
        y2="bottom:Q",
        color=palette.encoding(),
        tooltip=["rank:O", "state:N", alt.Tooltip("share:Q", format=".2%")],
    )
    thickest = pl.col("share") > 3 / facets.height * pl.col("top").max().over("panel")
    dividers = alt.Chart().transform_filter("datum.divided").mark_rule(color="white")
    chart = alt.layer(bars, dividers.encode(y="top:Q"), width=facets.width, height=facets.height)
    table = table.with_columns(divided=thickest & pl.struct("panel", "rank").is_first_distinct())
    return facets.draw(chart, table, title, scale={"y": "independent"})
