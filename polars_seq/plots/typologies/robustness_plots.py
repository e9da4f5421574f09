"""The chart of a study's findings under other analytic choices."""

from typing import Any

import altair as alt
import polars as pl

from polars_seq.clustering.wording import METHOD_LABELS
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import (
    Figure,
    chart_of,
    figure,
    result_table,
    subheading,
    text_at,
    white_on_dark,
)
from polars_seq.plots.parts.colors import Colors, is_grey, palette_for
from polars_seq.plots.parts.panels import grid
from polars_seq.validation.choices.robustness import robustness_summary

_NEEDED = ("measure", "costs", "method", "k", "is_study", "findings")
_OUTCOMES = ("holds", "holds, split", "merged", "does not hold", "reversed")
_COLORS = ("#0072b2", "#a6d3ee", "#e4e4e4", "#f3c178", "#aa0033")
_GREYS = ("#5c5c5c", "#a8a8a8", "#d0d0d0", "#f2f2f2", "#000000")
_HEADINGS = {"cluster": "Clusters", "flag": "Flags", "effect": "Significant effects"}
_CELL_WIDTH = 36
_CELL_HEIGHT = 14


def robustness(
    frame: AnyFrame,
    *,
    colors: Colors = None,
    title: str | None = "Which findings hold under other choices",
) -> Figure:
    """Draw each finding under each analytic choice, and below it the share in which it holds.

    Of the effects, only those that are significant in the study are drawn.

    Parameters
    ----------
    frame
        The result of `polars_seq.robustness`, or some of its rows.
    colors
        For ``holds``, ``holds, split``, ``merged``, ``does not hold`` and ``reversed``.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=24).seq.om().seq.pam(3)
    >>> careers.seq.robustness(measures="lcs").seq.plot.robustness().save("robustness.png")
    """
    table = result_table(frame, _NEEDED, "robustness")
    summary = robustness_summary(table).filter(pl.col("significant").fill_null(True))
    summary = summary.with_columns(column=pl.int_range(pl.len()).over("kind"))
    status = pl.col("status")
    outcome = status.replace_strict(
        {"same": "holds", "split": "holds, split", "merged": "merged", "reversed": "reversed"},
        default="does not hold",
    )
    cells = (
        table.select("findings", row=pl.int_range(pl.len()))
        .explode("findings")
        .unnest("findings")
        .filter(status != "absent")
        .join(summary.select("kind", "finding", "column"), on=["kind", "finding"])
        .select("kind", "finding", "row", "column", "value", "status", outcome=outcome)
        .sort("kind", "row", "column")
    )
    labels = [_label(*row) for row in table.select(_NEEDED[:-1]).iter_rows()]
    colors = _GREYS if is_grey(colors) else colors
    palette = palette_for(_OUTCOMES, _COLORS if colors is None else colors)
    color = palette.encoding("outcome", orient="bottom")
    panels = [
        _panel(cells.filter(kind=kind), summary.filter(kind=kind), labels, color, kind)
        for kind in summary["kind"].unique(maintain_order=True)
    ]
    subtitle = "Cells give the overlap with the study (Jaccard), or the average marginal effect."
    if "sampled" in table.columns and table["sampled"].any():
        subtitle += " Estimated from a sample."
    return figure(
        grid(panels, len(panels), share_rows=True, align="none"),
        title=title,
        subtitle=subtitle,
    )


def _label(measure: str, costs: str | None, method: str, k: int, is_study: bool) -> str:
    parts = [measure, costs, METHOD_LABELS.get(method, method), f"k = {k}"]
    return ("The study: " if is_study else "") + ", ".join(filter(None, parts))


def _panel(
    cells: pl.DataFrame, summary: pl.DataFrame, labels: list[str], color: alt.Color, kind: str
) -> Any:
    names = summary["finding"].str.replace_all("_", " ") if kind == "flag" else summary["finding"]
    bare: dict[str, Any] = {"title": None, "ticks": False, "domain": False}
    is_short = bool((names.str.len_chars() <= 4).all())
    x = (
        alt.X("column:O")
        .scale(domain=list(range(len(names))))
        .axis(labelExpr=text_at(names.to_list()), labelAngle=0 if is_short else -45, **bare)
    )
    rows = alt.Axis(labelExpr=text_at([*labels, "Holds in"]), labelLimit=340, **bare)
    y = alt.Y(
        "row:O",
        scale=alt.Scale(domain=list(range(len(labels) + 1))),
        axis=rows,
    )
    base = chart_of(cells).encode(x, y)
    tiles = base.mark_rect(stroke="white").encode(color, tooltip=["finding:N", "status:N"])
    is_dark = (alt.datum.outcome == "holds") | (alt.datum.outcome == "reversed")
    values = base.transform_filter("isValid(datum.value)").mark_text(fontSize=9)
    values = values.encode(alt.Text("value:Q", format=".2f"), color=white_on_dark(is_dark))
    shares = chart_of(summary.drop_nulls("share").select("column", "share", row=len(labels)))
    shares = shares.mark_text(fontSize=10, fontWeight="bold")
    return alt.layer(
        tiles,
        values.properties(description=layout_hints(needs_width=21 * len(names))),
        shares.encode(x, y, alt.Text("share:Q", format=".0%")),
        title=subheading(_HEADINGS[kind]),
    ).properties(width=_CELL_WIDTH * len(names), height=_CELL_HEIGHT * (len(labels) + 1))
