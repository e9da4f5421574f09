"""Charts of mean times, transition rates and the most frequent sequences."""

from __future__ import annotations

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.describe.distributions import time_statistics
from polars_seq.describe.frequent import rank_sequences
from polars_seq.describe.timelines import Missing, load_timelines
from polars_seq.describe.transitions import pair_counts
from polars_seq.measures.costs.rates import row_shares
from polars_seq.plots.parts.chart import INK, SHADES, Figure
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.facets import facets_of, state_palette
from polars_seq.plots.parts.time_scale import time_encoding

_NORMAL_QUANTILE = 1.959964  # Of 0.975, for a 95% interval.
_MOST_STATES_WITH_FIGURES = 16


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
    cases, timelines = load_timelines(frame, sequence, by, missing)
    facets = facets_of(cases, timelines)
    palette = state_palette(timelines, colors)
    statistics = time_statistics(cases, timelines)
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
    cases, timelines = load_timelines(frame, sequence, by, missing)
    facets = facets_of(cases, timelines)
    labels = state_palette(timelines, None).labels
    rates = row_shares(
        pair_counts(cases, timelines, lag, by_period=False, changes_only=changes_only)[:, 0]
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
        dark = alt.when(f"!datum.stays && datum.rate > {0.35 * largest}")
        layers.append(
            base.transform_filter("datum.rate > 0")
            .transform_calculate(
                percent="datum.rate < 0.0005 ? '<0.1' : format(100 * datum.rate, '.1f')"
            )
            .mark_text(fontSize=10)
            .encode(text="percent:N", color=dark.then(alt.value("white")).otherwise(alt.value(INK)))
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
    cases, timelines = load_timelines(frame, sequence, by, "state")
    facets = facets_of(cases, timelines)
    ranking = rank_sequences(cases, timelines, top)
    spells = timelines.spells
    rows = ranking["row"].to_numpy()
    starts = timelines.first_periods[rows]
    drawn = (
        pl.DataFrame(
            {
                "panel": ranking["group"],
                "rank": ranking["rank"],
                "share": ranking["share"],
                "start": starts,
                "last": starts + spells.lengths[rows],
            }
        )
        .with_columns(
            top=pl.col("share").cum_sum().over("panel"),
            spell=pl.int_ranges(*(pl.Series(spells.offsets[at]) for at in (rows, rows + 1))),
        )
        .explode("spell")
    )
    spell = drawn["spell"].to_numpy()
    states = spells.states[spell]
    palette = palette_for(
        timelines.alphabet, colors, missing=states.max() == len(timelines.alphabet)
    )
    table = drawn.drop("spell").with_columns(
        start=pl.col("start") + spells.starts[spell],
        state=pl.Series(palette.labels).gather(states),
        bottom=pl.col("top") - pl.col("share"),
    )
    # Each spell runs to the sequence's end, under the later ones, so that no seam shows.
    bars = (
        alt.Chart()
        .mark_rect(aria=False)
        .encode(
            x=time_encoding("start", timelines.periods, facets.width),
            x2="last:Q",
            y=alt.Y("top:Q")
            .scale(nice=False, zero=True)
            .axis(title="Cumulative share", format="~%", tickCount=5, grid=False),
            y2="bottom:Q",
            color=palette.encoding(),
            tooltip=["rank:O", "state:N", alt.Tooltip("share:Q", format=".2%")],
        )
    )
    thickest = pl.col("share") > 3 / facets.height * pl.col("top").max().over("panel")
    dividers = alt.Chart().transform_filter("datum.divided").mark_rule(color="white")
    chart = alt.layer(bars, dividers.encode(y="top:Q"), width=facets.width, height=facets.height)
    table = table.with_columns(divided=thickest & pl.struct("panel", "rank").is_first_distinct())
    return facets.draw(chart, table, title, scale={"y": "independent"})
