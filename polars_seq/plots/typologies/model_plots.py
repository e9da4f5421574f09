"""Charts of a fitted Markov model's tables."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import (
    INK,
    Figure,
    Tone,
    chart_of,
    figure,
    inline,
    levels_of,
    subheading,
    toned,
)
from polars_seq.plots.parts.colors import Colors, colors_among, palette_for
from polars_seq.plots.states.transition_plots import rate_cells

_PANELS_IN_A_ROW = 3


def model_transitions(frame: AnyFrame, *, colors: Tone = None, title: str | None = None) -> Figure:
    """Draw a model's `transitions`, in percent, as a shaded table for each cluster.

    Staying is usually so likely that it would drown the rest, so the diagonal is grey.

    Examples
    --------
    >>> model = ps.datasets.careers(100, periods=24).seq.markov_mixture(2, starts=4)
    >>> model.transitions.seq.plot.model_transitions().save("transitions.svg")
    """
    needed = ["cluster", "from_state", "to_state", "probability"]
    table = _model_table(frame, needed, "transitions")
    table = table.rename({"probability": "rate"})
    table = table.with_columns(stays=pl.col("from_state") == pl.col("to_state"))
    largest = float(table.filter(~pl.col("stays"))["rate"].to_numpy().max(initial=0)) or 1.0
    clusters = table.partition_by("cluster")
    panels = []
    for own in clusters:
        labels = levels_of(own["from_state"])
        cells = rate_cells(labels, "To", "Probability", largest, least_written=0.0005)
        name = f"Cluster {own['cluster'][0]}" if len(clusters) > 1 else None
        cells.title = subheading(name)
        panels.append(cells.properties(data=inline(own)))
    return toned(figure(alt.concat(*panels, columns=_PANELS_IN_A_ROW), title=title), colors)


def emissions(frame: AnyFrame, *, colors: Colors = None, title: str | None = None) -> Figure:
    """Draw a hidden model's `emissions`: the observed states behind each hidden one, by domain.

    Examples
    --------
    >>> model = ps.datasets.careers(100, periods=24).seq.hmm(3, starts=4)
    >>> model.emissions.seq.plot.emissions().save("emissions.svg")
    """
    needed = ["hidden", "domain", "state", "probability"]
    table = _model_table(frame, needed, "emissions")
    hidden = levels_of(table["hidden"])
    if isinstance(colors, Mapping):  # Each state that it names must be in some domain.
        palette_for(levels_of(table["state"]), colors)
    panels = []
    for own in table.partition_by("domain"):
        labels = levels_of(own["state"])
        palette = palette_for(labels, colors_among(colors, labels))
        own = own.with_columns(place=pl.int_range(pl.len()))
        panels.append(
            chart_of(own, width=420, height=22 * len(hidden))
            .mark_bar()
            .encode(
                x=alt.X("probability:Q").scale(domain=[0, 1]).axis(title="Probability", format="%"),
                y=alt.Y("hidden:N").scale(domain=hidden).title("Hidden state"),
                color=palette.encoding(title=str(own["domain"][0])),
                order="place:Q",
                tooltip=["hidden:N", "state:N", alt.Tooltip("probability:Q", format=".2%")],
            )
        )
    return figure(*panels, title=title, resolve={"scale": {"color": "independent"}})


def model_sizes(frame: AnyFrame, *, colors: Colors = None, title: str | None = None) -> Figure:
    """Draw a model's `sizes`: the BIC of each size that was tried, with a ring around the choice.

    Examples
    --------
    >>> model = ps.datasets.careers(100, periods=24).seq.markov_mixture([1, 2, 3], starts=4)
    >>> model.sizes.seq.plot.model_sizes().save("sizes.svg")
    """
    needed = ["k", "n_states", "bic", "adjusted_bic", "chosen"]
    table = _model_table(frame, needed, "sizes")
    is_adjusted = ((table["bic"] - table["adjusted_bic"]).abs() > 1e-6).any()
    criterion = "BIC, adjusted for weights" if is_adjusted else "BIC"
    by_states = table["n_states"].n_unique() > 1
    x = alt.X("n_states:O", title="Hidden states") if by_states else alt.X("k:O", title="Clusters")
    base = chart_of(table, width=360, height=220).encode(
        x=x.axis(labelAngle=0),
        y=alt.Y("adjusted_bic:Q")
        .scale(zero=False, padding=12)
        .title(f"{criterion} (lower is better)"),
    )
    palette = palette_for(levels_of(table["k"]), colors, offset=1)
    color: Any = alt.value(palette.colors[0])
    if by_states and len(palette.labels) > 1:
        base = base.transform_calculate(clusters="'' + datum.k")
        color = palette.encoding("clusters", title="Clusters")
    lines = base.mark_line().encode(color=color) + base.mark_circle(opacity=1).encode(color=color)
    ring = base.transform_filter("datum.chosen").mark_point(size=220, color=INK)
    return figure(lines + ring, title=title)


def _model_table(frame: AnyFrame, needed: list[str], field: str) -> pl.DataFrame:
    if absent := [name for name in needed if name not in schema_of(frame)]:
        raise SeqError(
            f"This chart draws model.{field}, of a model from hmm() or markov_mixture(), but the "
            f"frame lacks {listing(absent)}. Call it on that table."
        )
    table = read_columns(frame, needed)
    if table.is_empty():
        reason = " Only a model from hmm() has emissions." if field == "emissions" else ""
        raise SeqError(f"model.{field} has no rows, so there is nothing to draw.{reason}")
    return table
