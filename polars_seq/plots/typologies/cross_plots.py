"""Charts of clusters against other columns: a shaded table, and stacked bars of covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import column_names, read_columns, schema_of
from polars_seq.core.groups import Groups, distinct_tuples, groups_of
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.plots.parts.chart import (
    SHADES,
    Figure,
    Tone,
    chart_of,
    figure,
    levels_of,
    subheading,
    toned,
    tooltips,
    white_on_dark,
)
from polars_seq.plots.parts.colors import Colors, Palette, colors_among, free_label, palette_for
from polars_seq.plots.parts.labels import NO_VALUE
from polars_seq.plots.parts.panels import grid
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.cross_tables import CrossTable, Nulls, cross_table, read_cross_table
from polars_seq.sequences.encoding import has_data
from polars_seq.sequences.weights import read_weights, weight_columns

_MOST_LEVELS = 100
_MOST_NUMBERS = 8
_SIZES = ("n:Q", "weight:Q", alt.Tooltip("row_share:Q", format=".1%"))


def crosstab(
    frame: AnyFrame,
    rows: str,
    *,
    columns: str = "cluster",
    nulls: Nulls = "keep",
    colors: Tone = None,
    title: str | None = None,
) -> Figure:
    """Draw the people of `polars_seq.crosstab`, shaded by their weighted share of the row.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> careers.seq.plot.crosstab("career_type").save("crosstab.png")
    """
    counted = read_cross_table(frame, rows, columns, nulls)
    row_labels = _labels(counted.rows)
    column_labels = _labels(counted.columns)
    table = replace(counted, rows=row_labels, columns=column_labels).tidy("row", "column")
    plain: dict[str, Any] = {"domain": False, "ticks": False}
    is_weighted = not np.allclose(counted.counts, counted.people)
    slanted = max(map(len, column_labels)) > 6
    base = chart_of(table).encode(
        x=alt.X("column:N")
        .scale(domain=column_labels.to_list())
        .axis(
            title=columns,
            orient="top",
            labelAngle=-35 if slanted else 0,
            labelAlign="left" if slanted else "center",
            **plain,
        ),
        y=alt.Y("row:N").scale(domain=row_labels.to_list()).axis(title=rows, **plain),
    )
    cells = base.mark_rect(stroke="white").encode(
        color=alt.Color("row_share:Q")
        .scale(domain=[0, 1], range=SHADES, interpolate="lab")
        .legend(title="Weighted share of row" if is_weighted else "Share of row", format="%"),
        tooltip=tooltips("row:N", "column:N", *_SIZES),
    )
    figures = base.transform_filter("datum.n > 0").mark_text(fontSize=11)
    ink = white_on_dark(alt.datum.row_share > 0.55)
    figures = figures.encode(text=alt.Text("n:Q", format=",.1~f"), color=ink)
    size = {"width": 58 * len(column_labels), "height": 22 * len(row_labels)}
    return toned(figure(alt.layer(cells, figures, **size), title=title), colors)


def covariates(
    frame: AnyFrame,
    variables: Columns,
    *,
    by: str = "cluster",
    colors: Colors = None,
    per_row: int | None = None,
    title: str | None = None,
) -> Figure:
    """Draw each covariate's weighted distribution in each group, as stacked bars.

    The top bar is everyone. A number with more than eight values is cut at its quartiles, and
    nulls are shown in grey.

    Parameters
    ----------
    variables
        Columns, and interactions: ``"region:sex"`` combines the two, and ``"region*sex"`` also
        shows each alone.
    by
        The groups, such as the clusters or the subtypes of `refine`. Nulls get the last bar.
    colors
        Colours in order, or a mapping from any of the covariates' values to colours.
    per_row
        Panels in a row.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> careers.seq.plot.covariates(["siblings", "region*cohort"]).save("covariates.png")
    """
    terms = _terms(frame, variables)
    names = list(dict.fromkeys(name for term in terms for name in term))
    sequences = sequence_columns(frame)
    table = read_columns(frame, [by, *names, *weight_columns(frame), *sequences])
    if sequences and table[by].has_nulls():  # People without data are in no chart.
        observed = np.logical_or.reduce([has_data(table[name]) for name in sequences])
        table = table.filter(table[by].is_not_null() | pl.Series(observed))
    groups = groups_of(table.get_column(by)).with_null_level()
    bars = _labels(groups.levels).to_list()
    everyone = free_label("All", bars)
    weight = read_weights(table).values
    factors = {name: _categories(table.get_column(name), weight) for name in names}
    values = [_combined([factors[name] for name in term], ":".join(term)) for term in terms]

    if isinstance(colors, Mapping):
        every = list(dict.fromkeys(label for value in values for label in value.levels))
        palette_for(every, colors)  # Refuses a value that no panel has.

    panels = []
    for term, value in zip(terms, values, strict=True):
        labels = value.levels.to_list()
        has_nulls = bool((value.codes < 0).any())
        palette = palette_for(labels, colors_among(colors, labels), missing=has_nulls, offset=1)
        crossed = cross_table(table, groups, Groups(value.nulls_last(), pl.Series(palette.labels)))
        shares = CrossTable(
            pl.Series([everyone, *bars]),
            pl.Series(palette.labels),
            *(np.vstack([each.sum(0), each]) for each in (crossed.counts, crossed.people)),
        ).tidy("group", "value")
        panels.append(_stacked_bars(shares, palette, " × ".join(term), by))
    layout = grid(panels, 4, per_row=per_row, share_rows=True).resolve_scale(color="independent")
    return figure(layout, title=title)


def _stacked_bars(shares: pl.DataFrame, palette: Palette, heading: str, by: str) -> Any:
    groups = levels_of(shares["group"])
    end = pl.col("row_share").cum_sum().over("group")
    table = shares.drop("column_share").with_columns(start=end - pl.col("row_share"), end=end)
    axis: dict[str, Any] = {"title": by, "ticks": False, "domain": False}
    bars = chart_of(table.filter(pl.col("weight") > 0), title=subheading(heading)).mark_bar()
    return bars.properties(width=170, height=20 * len(groups)).encode(
        x=alt.X("start:Q")
        .scale(domain=[0, 1])
        .axis(title=None, format="%", labelFlush=True, values=[0, 0.5, 1]),
        x2=alt.X2("end:Q"),
        y=alt.Y("group:N").scale(domain=groups, paddingInner=0.15).axis(**axis),
        color=palette.encoding("value", orient="bottom", direction="vertical"),
        tooltip=tooltips("group:N", "value:N", *_SIZES),
    )


def _terms(frame: AnyFrame, variables: Columns) -> list[tuple[str, ...]]:
    if isinstance(variables, pl.Expr) or not (given := as_list(variables)):
        return [(name,) for name in column_names(frame, variables)]
    schema = schema_of(frame)
    terms = []
    for term in given:
        if not isinstance(term, str) or term in schema:
            terms.append(tuple(column_names(frame, [term])))
            continue
        parts = column_names(frame, [part.strip() for part in term.replace("*", ":").split(":")])
        terms += [*((part,) for part in parts if "*" in term), tuple(parts)]
    return list(dict.fromkeys(terms))


def _categories(column: pl.Series, weight: Floats) -> Groups:
    """Group a column by its values or, if it is an amount, by its quartiles."""
    groups = groups_of(column)
    known = groups.codes >= 0
    if not column.dtype.is_numeric() or len(groups) <= _MOST_NUMBERS:
        return groups
    running = np.cumsum(np.bincount(groups.codes[known], weight[known]))
    ends = np.searchsorted(running, running[-1] * (np.array([0.25, 0.5, 0.75]) - SUM_TIE))
    ends = np.unique([*ends, len(groups) - 1])
    values = groups.levels.cast(pl.Float64).to_numpy()
    bounds = values[[0, *(ends[:-1] + 1)]], values[ends]
    distinct = len(np.unique(bounds))
    digits = next(
        n for n in range(6, 18) if len({f"{x:.{n}g}" for x in np.ravel(bounds)}) == distinct
    )
    labels = [
        f"{low:.{digits}g}" + (f" to {high:.{digits}g}" if high > low else "")
        for low, high in zip(*bounds, strict=True)
    ]
    return Groups(np.where(known, np.searchsorted(ends, groups.codes), -1), pl.Series(labels))


def _combined(factors: list[Groups], name: str) -> Groups:
    """Group rows by the combinations that occur, with text for levels."""
    known = np.logical_and.reduce([factor.codes >= 0 for factor in factors])
    codes = np.full(len(known), -1)
    codes[known], examples = distinct_tuples([factor.codes[known] for factor in factors])
    parts = [
        factor.levels.cast(pl.String).gather(factor.codes[known][examples]) for factor in factors
    ]
    labels = pl.Series(name, list(map(" × ".join, zip(*parts, strict=True))), dtype=pl.String)
    return Groups(codes, _labels(labels))


def _labels(levels: pl.Series) -> pl.Series:
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise SeqError(
            f"{listing([levels.name])} has {len(levels):,} values, and a chart shows 1 to "
            f"{_MOST_LEVELS}. Use a column with a few groups."
        )
    return levels.cast(pl.String).fill_null(NO_VALUE)
