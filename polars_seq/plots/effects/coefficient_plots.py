"""Estimates and their intervals, with the samples side by side."""

import json
from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.effects.prediction_plots import labelled, series_names
from polars_seq.plots.parts.chart import (
    MUTED,
    SHAPES,
    Figure,
    figure,
    inline,
    levels_of,
    text_at,
    tooltips,
)
from polars_seq.plots.parts.colors import PALETTE, Colors, palette_for
from polars_seq.plots.parts.labels import Labels
from polars_seq.plots.parts.panels import faceted, name_lines, people_note
from polars_seq.regressions.sensitivity import read_estimates

_SAMPLE_COLORS = ("#222222", *PALETTE[1:3], *PALETTE[4:])
_PIXELS_PER_ESTIMATE = 9
_WIDTH = 230
# By the column that marks a model's table, the axis for its coefficients and for their ratios.
_AXIS_TITLES = {
    "reference": ("Log odds", "Odds ratio"),
    "rate_ratio": ("Log rate ratio", "Rate ratio"),
    "hazard_ratio": ("Log hazard ratio", "Hazard ratio"),
}


def coefficients(
    frame: AnyFrame,
    *,
    odds_ratios: bool = False,
    intercept: bool = False,
    labels: Mapping[Any, str] | None = None,
    per_row: int | None = None,
    colors: Colors = None,
    title: str | None = "Estimates and intervals",
) -> Figure:
    """Draw a regression's table: a panel for each outcome, and the samples side by side.

    Each category is named with its base level, and the groups of ``marginal_effects(by=)`` stand
    side by side too. A mark is filled if its estimate is significant. A term that cannot be
    estimated is marked ``n.e.``, and takes no part in the scale.

    Parameters
    ----------
    frame
        From `multinomial`, `regression`, `regression_sensitivity` or `marginal_effects`, or the
        ``cox`` table of `survival`.
    odds_ratios
        Draw odds, rate or hazard ratios, on a logarithmic axis.
    intercept
        Whether to draw the intercept.
    labels
        Words for variables, values, outcomes and whole terms, as in `write_table`.
    per_row
        Panels in a row.
    colors
        For the samples.

    Examples
    --------
    >>> careers = ps.datasets.careers(400, periods=24).seq.om().seq.pam(3)
    >>> careers.seq.multinomial("cluster ~ region").seq.plot.coefficients().save("model.png")
    """
    columns = schema_of(frame).names()
    is_logit = "reference" in columns
    axis_titles = next((_AXIS_TITLES[name] for name in _AXIS_TITLES if name in columns), None)
    if odds_ratios and axis_titles is None:
        raise SeqError(
            "Only the coefficients of a logit have odds ratios, and those of a Poisson or Cox "
            "model other ratios. Leave odds_ratios out."
        )
    frame, is_grouped = _groups_as_samples(frame)
    extra = [name for name in ("n", "weight", "n_missing", "reference", "base") if name in columns]
    table = read_estimates(frame, ["estimate", "conf_low", "conf_high", *extra])
    others = table.filter(pl.col("term") != "Intercept")
    table = table if intercept or others.is_empty() else others
    table = table.with_columns(pl.col("sample", "term").cast(pl.String))
    samples = levels_of(table["sample"])
    words = Labels(labels)
    terms = _readable_terms(table, words)
    compared = ["outcome", "reference"] if is_logit else ["outcome"]
    table = table.with_columns(labelled(table[name], words, "outcome") for name in compared)
    words.check_used()

    neutral = 1 if odds_ratios else 0
    values = pl.col("estimate", "conf_low", "conf_high")
    label = pl.col("sample") if is_grouped else pl.col("sample").str.replace_all("_", " ")
    if {"n", "weight"} <= set(extra) and not is_grouped:
        sizes = table.group_by("sample").agg(pl.col("n", "weight").first()).iter_rows()
        notes = {name: f" ({people_note(n, weight)})" for name, n, weight in sizes}
        label += pl.col("sample").replace_strict(notes)
    outcome = pl.col("outcome").cast(pl.String)
    drawn = table.select(
        # Beyond 709, the exponential overflows.
        values.clip(-700, 700).exp() if odds_ratios else values,
        term="term",
        sample=label,
        outcome=pl.format("{} vs {}", outcome, pl.col("reference")) if is_logit else outcome,
        clear=((pl.col("conf_low") > 0) | (pl.col("conf_high") < 0)).fill_null(False),
        neutral=pl.lit(neutral),
    )
    series = levels_of(drawn["sample"])
    if colors is None and len(samples) <= len(_SAMPLE_COLORS):
        colors = _SAMPLE_COLORS
    scale = alt.Scale(domain=series, range=list(palette_for(samples, colors, offset=1).colors))
    axis_title = "Estimate" if axis_titles is None else axis_titles[odds_ratios]
    layers = _layers(terms, series, scale, axis_title, logarithmic=odds_ratios)
    row_height = _PIXELS_PER_ESTIMATE * len(samples) + 16
    outcomes = levels_of(drawn["outcome"])
    drawn = drawn.with_columns(panel=pl.col("outcome").cast(pl.Enum(outcomes)).to_physical())
    panel = alt.layer(*layers, data=inline(drawn), width=_WIDTH, height=row_height * len(terms))
    panels = faceted(panel, list(map(_heading, outcomes)), per_row)
    return figure(panels, title=title, subtitle=_notes(table))


def _groups_as_samples(frame: AnyFrame) -> tuple[AnyFrame, bool]:
    """Name each sample by its group, if columns of groups stand between it and the outcome."""
    columns = schema_of(frame).names()
    if not {"sample", "outcome"} <= set(columns):
        return frame, False
    keys = columns[columns.index("sample") + 1 : columns.index("outcome")]
    if not keys:
        return frame, False
    table = frame.lazy().collect()
    keys = keys if table["sample"].n_unique() == 1 else [*keys, "sample"]
    return table.with_columns(sample=series_names(table, keys)), True


def _readable_terms(table: pl.DataFrame, labels: Labels) -> dict[str, str]:
    """Spell ``sex=m`` as ``sex: m (vs f)``, under the user's labels."""
    table = table if "base" in table.columns else table.with_columns(base=None)
    bases = table.group_by("term", maintain_order=True).agg(pl.col("base").unique())
    readable = {}
    for term, found in bases.iter_rows():
        readable[term] = labels.of_term(term)
        # Models that are drawn together may have different bases.
        if len(found) == 1 and found[0] is not None:
            readable[term] += f" (vs {labels.of_level(term.partition('=')[0], found[0])})"
    return readable


def _heading(outcome: str) -> list[str]:
    """Break a long heading between the two outcomes that it compares, not within one."""
    lines = name_lines(outcome, _WIDTH)
    first, _, second = outcome.partition(" vs ")
    if len(lines) == 1 or not second:
        return lines
    return [*name_lines(first, _WIDTH), *name_lines(f"vs {second}", _WIDTH)]


def _layers(
    terms: dict[str, str], samples: list[str], colors: alt.Scale, title: str, *, logarithmic: bool
) -> list[Any]:
    scale = alt.Scale(type="log" if logarithmic else "linear", nice=not logarithmic, padding=8)
    axis = alt.Axis(title=title, tickCount=5, grid=False, format="~g")
    legend = alt.Legend(title=None, orient="bottom", columns=2) if len(samples) > 1 else None
    readable = text_at(list(terms.values()), f"indexof({json.dumps(list(terms))}, datum.value)")
    shapes = alt.Scale(domain=samples, range=SHAPES)

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, axis=axis)

    rows = alt.Chart().encode(
        y=alt.Y(
            "term:N",
            title=None,
            scale=alt.Scale(domain=list(terms), padding=0),
            axis=alt.Axis(
                labelExpr=readable,
                labelLimit=2 * _WIDTH,
                grid=True,
                tickBand="extent",
                ticks=False,
                domain=False,
                labelPadding=6,
            ),
        ),
        yOffset=alt.YOffset("sample:N", scale=alt.Scale(domain=samples, paddingOuter=0.8)),
        color=alt.Color("sample:N", scale=colors, legend=legend),
    )
    estimated = rows.transform_filter("isValid(datum.estimate)")
    points = estimated.encode(
        x("estimate"),
        shape=alt.Shape("sample:N", scale=shapes, legend=legend),
        tooltip=tooltips("sample:N", "term:N", "estimate:Q", "conf_low:Q", "conf_high:Q"),
    )
    return [
        alt.Chart().mark_rule(color=MUTED, strokeWidth=0.7).encode(x("min(neutral)")),
        estimated.mark_rule(strokeWidth=1.4).encode(x("conf_low"), x2=alt.X2("conf_high:Q")),
        points.mark_point(size=36, opacity=1, fill="white", strokeWidth=1.3),
        points.transform_filter("datum.clear").mark_point(size=36, opacity=1, filled=True),
        rows.transform_filter("!isValid(datum.estimate)")
        .mark_text(text="n.e.", align="left", dx=4, fontSize=9)
        .encode(x("neutral")),
    ]


def _notes(table: pl.DataFrame) -> str:
    notes = ["Filled marks are significant."]
    if table["estimate"].has_nulls():
        notes.append("n.e.: not estimable.")
    if "n_missing" in table.columns and (lost := table["n_missing"][0]):
        notes.append(f"Left out for a missing value: {lost:,.0f}.")
    return " ".join(notes)
