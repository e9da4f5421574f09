"""Charts that sum up each group's states: by period, in time spent, and in their order."""

import altair as alt
import numpy as np
import polars as pl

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
from polars_seq.describe.transitions import pair_counts
from polars_seq.measures.costs.rates import row_shares
from polars_seq.plots.parts.chart import INK, SHADES, Figure, white_on_dark
from polars_seq.plots.parts.colors import PALETTE, Colors, palette_for
from polars_seq.plots.parts.panels import Facets, state_palette
from polars_seq.plots.parts.time_scale import line_over_time, time_encoding

_NORMAL_QUANTILE = 1.959964  # Of 0.975, for a 95% interval.
_MOST_STATES_WITH_FIGURES = 16


def distribution(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    membership: str | None = None,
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
    membership
        ``"membership"``, after `fanny`, gives each soft cluster a panel of everyone, weighted by
        their membership in it.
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
    facets = Facets(frame, sequence, by, missing, membership)
    shares = np.nan_to_num(shares_of(state_counts(facets.cases, facets.timelines)))
    tops = np.where(shares > 0, shares.cumsum(axis=2), 0)
    return _state_areas(facets, shares, tops, "Share", colors, title)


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
    facets = Facets(frame, sequence, by, missing)
    modes, largest = modes_of(state_counts(facets.cases, facets.timelines))
    is_mode = modes[..., None] == np.arange(len(facets.timelines.states))
    shares = np.nan_to_num(largest)[..., None] * is_mode
    return _state_areas(facets, shares, shares, "Share in the modal state", colors, title)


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
    facets = Facets(frame, sequence, by, missing)
    values = entropy_of(state_counts(facets.cases, facets.timelines))
    panel, period = np.indices(values.shape).reshape(2, -1)
    table = pl.DataFrame(
        {"panel": panel, "time": period + 0.5, "entropy": values.ravel()}, nan_to_null=True
    )
    line = line_over_time(table["entropy"], len(facets.timelines.periods), color=PALETTE[1])
    chart = alt.Chart(mark=line, width=facets.width, height=facets.height).encode(
        x=time_encoding("time", facets.timelines.periods, facets.width),
        y=alt.Y("entropy:Q").scale(domain=[0, 1]).axis(title="Entropy", tickCount=5),
    )
    return facets.draw(chart, table, title)


def _state_areas(
    facets: Facets, shares: Floats, tops: Floats, measure: str, colors: Colors, title: str | None
) -> Figure:
    """Draw each state as one stepped area up to its `tops`, given as groups by periods by states.

    Areas that merely touch show seams. These all rise from 0, each in front of the higher ones.
    """
    palette = state_palette(facets.timelines, colors)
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
        x=time_encoding("time", facets.timelines.periods, facets.width),
        y=alt.Y("top:Q")
        .stack(None)
        .scale(domain=[0, 1])
        .axis(title=measure, format="%", tickCount=5, grid=False),
        color=palette.encoding(),
    )
    return facets.draw(chart, table, title)


def mean_time(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw the mean number of periods in each state, with its 95% interval.

    The parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.mean_time(by="region").save("time.svg")
    """
    facets = Facets(frame, sequence, by, missing)
    palette = state_palette(facets.timelines, colors)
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
    base = alt.Chart().encode(y=alt.Y("state:N").scale(domain=palette.labels).axis(title=None))
    bars = base.mark_bar().encode(
        x=alt.X("mean:Q").axis(title="Mean periods, with 95% interval", tickCount=5),
        color=palette.encoding().legend(None),
        tooltip=["state:N", alt.Tooltip("mean:Q", format=".2f")],
    )
    intervals = base.mark_rule(color=INK).encode(x="low:Q", x2="high:Q")
    chart = alt.layer(bars, intervals, width=facets.width, height=20 * len(palette.labels))
    return facets.draw(chart, table, title)


def transition_rates(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    lag: int = 1,
    changes_only: bool = False,
    missing: Missing = "skip",
    title: str | None = None,
) -> Figure:
    """Draw the transition rates, in percent, as a table shaded by rate.

    Staying is usually so likely that it would drown the rest, so the diagonal is grey. The
    parameters are those of `polars_seq.transition_rates`, and `title`.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.plot.transition_rates(lag=6).save("rates.svg")
    """
    facets = Facets(frame, sequence, by, missing)
    labels = state_palette(facets.timelines, None).labels
    rates = row_shares(
        pair_counts(
            facets.cases, facets.timelines, lag, by_period=False, changes_only=changes_only
        )[:, 0]
    )
    panel, origin, target = np.indices(rates.shape).reshape(3, -1)
    table = pl.DataFrame(
        {
            "panel": panel,
            "from_state": pl.Series(labels).gather(origin),
            "to_state": pl.Series(labels).gather(target),
            "rate": rates.ravel(),
            "stays": origin == target,
        }
    )
    largest = float(rates.ravel()[origin != target].max(initial=0)) or 1.0
    later = "To" if lag == 1 else f"To, {lag} periods later"
    base = alt.Chart().encode(
        x=alt.X("to_state:N").scale(domain=labels).axis(title=later, labelAngle=-45, domain=False),
        y=alt.Y("from_state:N").scale(domain=labels).axis(title="From", domain=False),
    )
    shade = (
        alt.Color("rate:Q")
        .scale(domain=[0, largest], range=SHADES, interpolate="lab", type="sqrt")
        .legend(title="Rate", format="~%")
    )
    layers = [
        base.mark_rect(stroke="white").encode(
            color=alt.when("datum.stays").then(alt.value("#e6e6e6")).otherwise(shade),
            tooltip=["from_state:N", "to_state:N", alt.Tooltip("rate:Q", format=".2%")],
        )
    ]
    cell = max(480 // len(labels), 4)
    if len(labels) <= _MOST_STATES_WITH_FIGURES:
        cell = 34
        is_dark = f"!datum.stays && datum.rate > {0.35 * largest}"
        layers.append(
            base.transform_filter("datum.rate > 0")
            .transform_calculate(
                percent="datum.rate < 0.0005 ? '<0.1' : format(100 * datum.rate, '.1f')"
            )
            .mark_text(fontSize=10)
            .encode(text="percent:N", color=white_on_dark(is_dark))
        )
    side = cell * len(labels)
    return facets.draw(alt.layer(*layers, width=side, height=side), table, title)


def frequent_sequences(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    top: int | None = 10,
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw the `top` commonest sequences from the bottom up, each as thick as its share.

    The other parameters are those of `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(200, periods=12).seq.plot.frequent_sequences().save("frequent.svg")
    """
    facets = Facets(frame, sequence, by, "state")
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
    palette = palette_for(timelines.alphabet, colors, missing=has_missing)
    table = drawn.drop("spell").with_columns(
        start=pl.col("start") + spells.starts[spell],
        state=pl.Series(palette.labels).gather(states),
        bottom=pl.col("top") - pl.col("share"),
    )
    # Each spell runs to the sequence's end, under the later ones, so that no seam shows.
    bars = alt.Chart(mark=alt.MarkDef("rect", aria=False)).encode(
        x=time_encoding("start", timelines.periods, facets.width),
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
