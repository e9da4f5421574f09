"""The chart of a sweep over the criteria of deviance."""

from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import (
    INK,
    Figure,
    chart_of,
    figure,
    levels_of,
    result_table,
    subheading,
    tooltips,
)
from polars_seq.plots.parts.colors import PALETTE, Colors, Palette, is_grey, palette_for

_DISSIMILAR = {
    "far_from_cluster": "(a) Far from the cluster",
    "far_from_medoid": "(b) Far from the medoid",
    "dissimilar": "Either",
}
_NEEDED = ("threshold", "neighbors", "quantile", "weight", "noise", *_DISSIMILAR)


def deviance_sweep(frame: AnyFrame, *, colors: Colors = None, title: str | None = None) -> Figure:
    """Draw the share of cases that each criterion flags, as its settings vary.

    Parameters
    ----------
    frame
        The result of `polars_seq.deviance_sweep`.
    colors
        For ``far_from_cluster``, ``far_from_medoid`` and ``dissimilar``.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> careers.seq.deviance_sweep().seq.plot.deviance_sweep().save("sweep.png")
    """
    sweep = result_table(frame, _NEEDED, "deviance_sweep")
    threshold = pl.col("threshold")
    scale = "Threshold, as a multiple of the mean"
    if sweep["threshold"].dtype == pl.String:
        threshold = threshold.str.strip_chars(" pP").cast(pl.Float64)
        scale = "Threshold, as a percentile"
    far = pl.concat(
        sweep.select(setting=threshold, line=pl.lit(label), share=pl.col(name) / pl.col("weight"))
        for name, label in _DISSIMILAR.items()
    )
    noise = sweep.sort("neighbors", maintain_order=True).select(
        setting="quantile",
        line=pl.format("Neighbours: {}", pl.col("neighbors")),
        share=pl.col("noise") / pl.col("weight"),
    )
    chosen = palette_for(
        list(_DISSIMILAR), (*PALETTE[1:3], INK) if colors is None else colors, offset=1
    )
    lines = palette_for(levels_of(noise["line"]), "grey" if is_grey(colors) else None, offset=3)
    panels = alt.hconcat(
        _lines(far, Palette(tuple(_DISSIMILAR.values()), chosen.colors), "Dissimilar", scale),
        _lines(noise, lines, "(c) Noise", "Quantile that sets the radius"),
        spacing=30,
    ).resolve_scale(color="independent", strokeDash="independent")
    return figure(panels, title=title)


def _lines(table: pl.DataFrame, palette: Palette, heading: str, setting: str) -> Any:
    # "Either" often coincides with (b), which then shows through its dashes.
    is_either = alt.datum.line == "Either"
    dashes = alt.when(is_either).then(alt.value([4, 4])).otherwise(alt.value([1, 0]))
    base = chart_of(table.unique(maintain_order=True), width=300, height=220).encode(
        x=alt.X("setting:Q")
        .scale(zero=False, nice=False, padding=10)
        .axis(title=setting, tickCount=6),
        y=alt.Y("share:Q").axis(title="Cases flagged", format="~%", tickCount=5),
        color=palette.encoding("line", orient="bottom", direction="vertical"),
    )
    points = base.mark_circle(size=28, opacity=1).encode(
        tooltip=tooltips("line:N", "setting:Q", alt.Tooltip("share:Q", format=".1%"))
    )
    lines = base.mark_line().encode(strokeDash=dashes)
    return alt.layer(lines, points, title=subheading(heading))
