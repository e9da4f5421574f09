"""What a model predicts: probabilities by covariate, and survival by cluster."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import col
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import (
    Figure,
    chart_of,
    figure,
    inline,
    levels_of,
    result_table,
)
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.labels import NO_VALUE, Labels
from polars_seq.plots.parts.panels import faceted, name_lines, panel_name

_INTERVAL = ["estimate", "conf_low", "conf_high"]
_PANEL = (210, 170)
_CURVES = (480, 260)
# More whole numbers than this are taken for a scale, and joined by a line.
_MOST_CATEGORIES = 12
_MOST_STEPS = 600


def predicted_probabilities(
    frame: AnyFrame,
    *,
    labels: Mapping[Any, str] | None = None,
    per_row: int | None = None,
    colors: Colors = None,
    title: str | None = "Predicted probabilities",
) -> Figure:
    """Draw a table of `predicted_probabilities`, with a panel for each outcome.

    The first covariate runs along the horizontal axis: as a line in its band if it is a number,
    and otherwise as points with their intervals. Any others have a colour for each combination.

    Parameters
    ----------
    labels
        Words for variables, values and outcomes, as in `write_table`.
    per_row
        Panels in a row.

    Examples
    --------
    >>> careers = ps.datasets.careers(400, periods=24).seq.om().seq.pam(3)
    >>> table = careers.seq.predicted_probabilities("cluster ~ region + cohort", by="region")
    >>> table.seq.plot.predicted_probabilities().save("probabilities.png")
    """
    table = result_table(frame, ["outcome", *_INTERVAL], "predicted_probabilities")
    keys = table.columns[table.columns.index("outcome") + 1 : table.columns.index("estimate")]
    if "term" in keys:
        raise SeqError("This is a table of effects. Draw it with plot.coefficients().")
    words = Labels(labels)
    table = table.with_columns(labelled(table[key], words, key) for key in ["outcome", *keys])
    first = table[keys[0]] if keys else pl.Series("", ["everyone"] * table.height)
    first = first.alias(words.of(first.name))
    words.check_used()
    is_line = first.dtype.is_numeric() and not first.has_nulls()
    is_line &= first.n_unique() > (2 if first.dtype.is_float() else _MOST_CATEGORIES)
    outcomes = table["outcome"].unique(maintain_order=True)
    drawn = table.select(
        *_INTERVAL,
        x=first.cast(pl.Float64) if is_line else first.cast(pl.String).fill_null(NO_VALUE),
        series=series_names(table, keys[1:]),
        panel=pl.col("outcome").replace_strict(outcomes, range(len(outcomes))),
    )
    series = levels_of(drawn["series"])
    palette = palette_for(series, colors, offset=1)
    legend: dict[str, Any] = {"orient": "bottom", "columns": 4}
    color = palette.encoding("series", **legend) if keys[1:] else alt.value(palette.colors[0])
    y_axis = alt.Axis(title="Probability", format="%", tickCount=5)
    estimate = alt.Y("estimate:Q", axis=y_axis)
    low = alt.Y("conf_low:Q", axis=y_axis)
    marks = alt.Chart().encode(color=color)
    if is_line:
        scale = alt.Scale(zero=False, nice=False)
        axis = alt.Axis(title=first.name, grid=False, tickCount=5, format="~f")
        marks = marks.encode(alt.X("x:Q", scale=scale, axis=axis))
        layers = [
            marks.mark_area(opacity=0.2).encode(low, y2="conf_high:Q"),
            marks.mark_line().encode(estimate),
        ]
    else:
        levels = levels_of(drawn["x"])
        is_crowded = 6 * max(map(len, levels)) * len(levels) > _PANEL[0]
        axis = alt.Axis(title=first.name or None, labelAngle=-40 if is_crowded else 0)
        marks = marks.encode(
            alt.X("x:N", scale=alt.Scale(domain=levels), axis=axis),
            xOffset=alt.XOffset("series:N", scale=alt.Scale(domain=series, paddingOuter=0.8)),
        )
        layers = [
            marks.mark_rule(strokeWidth=1.4).encode(low, y2="conf_high:Q"),
            marks.mark_point(size=40, opacity=1, filled=True).encode(estimate),
        ]
    headings = [name_lines(panel_name({"outcome": each}) or "", _PANEL[0]) for each in outcomes]
    panel = alt.layer(*layers, data=inline(drawn), width=_PANEL[0], height=_PANEL[1])
    panels = faceted(panel, headings, per_row)
    note = "Those that cannot be estimated are left out." if table["estimate"].has_nulls() else None
    return figure(panels, title=title, subtitle=note)


def labelled(column: pl.Series, labels: Labels, variable: str) -> pl.Series:
    """Return a column under the user's words for its values or, without any, as it is."""
    texts = column.cast(pl.String)
    words = {text: labels.of_level(variable, text) for text in texts.drop_nulls().unique()}
    return column if list(words) == list(words.values()) else texts.replace(words)


def series_names(table: pl.DataFrame, keys: list[str]) -> pl.Series:
    """Name each row by its values in some columns."""
    if not keys:
        return pl.Series([""] * table.height)
    return pl.Series(
        [panel_name(row) for row in table.select(map(col, keys)).iter_rows(named=True)]
    )


def survival(
    frame: AnyFrame,
    *,
    intervals: bool = True,
    at_risk: bool = True,
    time_title: str = "Time since the landmark",
    colors: Colors = None,
    title: str | None = "Survival",
) -> Figure:
    """Draw the Kaplan–Meier curves of `survival`.

    Parameters
    ----------
    frame
        The result's ``curves``.
    intervals
        Whether to shade each curve's pointwise interval.
    at_risk
        Whether to count the people at risk beneath the axis.
    time_title
        The title of the time axis, which may name its unit.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 2] * 3, "month": [9, 14, 15, 16, 18, 20], "died": 1})
    >>> curves = people.seq.survival("month", event="died", landmark=6).curves
    >>> curves.seq.plot.survival().save("survival.png")
    """
    check_choice("intervals", intervals, (True, False))
    check_choice("at_risk", at_risk, (True, False))
    table = result_table(frame, ["time", "at_risk", *_INTERVAL], "survival")
    group = table.to_series(0)
    end = float(table["time"].to_numpy().max())
    curves = table.select("time", "at_risk", *_INTERVAL, group=group.cast(pl.String))
    groups = levels_of(curves["group"])
    palette = palette_for(groups, colors, offset=1)
    ticks = _ticks(end)
    scale = alt.Scale(domain=[0, end], nice=False)
    x = alt.X("time:Q", scale=scale, axis=alt.Axis(title=time_title, values=ticks, grid=False))
    y_axis = alt.Axis(title="Share without the event", format="%", tickCount=5)
    y_scale = alt.Scale(zero=False)
    steps = chart_of(_steps(curves, end)).encode(x, color=palette.encoding("group", group.name))
    layers = [
        steps.mark_area(opacity=0.15, interpolate="step-after").encode(
            alt.Y("conf_low:Q", axis=y_axis, scale=y_scale), y2="conf_high:Q"
        ),
        steps.mark_line(interpolate="step-after").encode(
            alt.Y("estimate:Q", axis=y_axis, scale=y_scale)
        ),
    ]
    shown = layers if intervals else layers[1:]
    parts = [alt.layer(*shown).properties(width=_CURVES[0], height=_CURVES[1])]
    if at_risk:
        parts.append(_at_risk(curves, groups, ticks, scale))
    return figure(*parts, title=title, spacing=8)


def _steps(curves: pl.DataFrame, end: float) -> pl.DataFrame:
    """Start each curve at 1, and keep its last step in each sliver of the axis."""
    sliver = (pl.col("time") / end * _MOST_STEPS).ceil()
    kept = curves.filter(sliver.is_last_distinct().over("group")).drop("at_risk")
    starts = kept.unique("group", maintain_order=True).with_columns(
        time=pl.lit(0.0), **{name: pl.lit(1.0) for name in _INTERVAL}
    )
    # A curve that has reached 0 has no interval, but its band should run up to there.
    bounds = pl.col("conf_low", "conf_high")
    at_zero = pl.when(pl.col("estimate") == 0).then(bounds.fill_null(0.0)).otherwise(bounds)
    return pl.concat([starts, kept.with_columns(at_zero)], how="vertical_relaxed")


def _ticks(end: float) -> list[float]:
    """Return about six round times from 0."""
    unit = 10 ** np.floor(np.log10(end / 6))
    step = next(unit * size for size in (1, 2, 5, 10) if end / (unit * size) <= 7)
    return [float(step * count) for count in range(int(end / step) + 1)]


def _at_risk(curves: pl.DataFrame, groups: list[str], ticks: list[float], scale: alt.Scale) -> Any:
    counts = pl.concat(
        curves.group_by("group", maintain_order=True).agg(
            time=pl.lit(tick), people=pl.col("at_risk").filter(pl.col("time") >= tick).max()
        )
        for tick in ticks
    )
    rows = alt.Axis(title=None, ticks=False, domain=False, labelPadding=26)
    heading = alt.Title("At risk", fontSize=11, fontWeight="normal", frame="group")
    return (
        chart_of(counts.fill_null(0), width=_CURVES[0], height=15 * len(groups), title=heading)
        .mark_text(fontSize=10)
        .encode(
            alt.X("time:Q", scale=scale, axis=None),
            alt.Y("group:N", scale=alt.Scale(domain=groups), axis=rows),
            alt.Text("people:Q", format=",.0f"),
        )
    )
