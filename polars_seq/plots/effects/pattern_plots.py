"""The chart of frequent and of discriminant patterns."""

import altair as alt
import polars as pl

from polars_seq.core.errors import whole_number
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import SHAPES, Figure, chart_of, figure, result_table, text_at
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.panels import result_panels

_WIDTH = 300
_ROW_HEIGHT = 20
_STAR = "* The groups differ at the 5% level, allowing for all the patterns searched."


def patterns(
    frame: AnyFrame, *, top: int = 15, colors: Colors = None, title: str | None = None
) -> Figure:
    """Draw the support of the first patterns of a table, with a dot for each group.

    Parameters
    ----------
    frame
        The table of `frequent_patterns` or of `discriminant_patterns`.
    top
        How many patterns to draw, in the table's order. With ``by=``, the groups take turns.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24)
    >>> careers.seq.frequent_patterns().seq.plot.patterns(top=8).save("patterns.svg")
    """
    top = whole_number("top", top)
    result = result_table(frame, ["pattern", "label", "support"], "frequent_patterns")
    is_tested = "p_unadjusted" in result.columns
    supports, groups = _of_discriminant(result) if is_tested else _of_frequent(result)
    labels = supports["label"].unique(maintain_order=True).head(top).to_list()
    table = supports.filter(pl.col("label").is_in(labels)).with_columns(
        row=pl.col("label").replace_strict(labels, range(len(labels)))
    )
    height = len(labels) * _ROW_HEIGHT
    palette = palette_for(groups, colors, offset=1)
    base = chart_of(table.select("row", "group", "support"), width=_WIDTH, height=height).encode(
        x=alt.X("support:Q", title="Share with the pattern").axis(format="%", tickCount=5),
        y=alt.Y("row:O", title=None, scale=alt.Scale(domain=list(range(len(labels))))).axis(
            labelExpr=text_at(labels), labelLimit=0, ticks=False, domain=False, grid=len(groups) > 1
        ),
    )
    if len(groups) == 1:
        marks = base.mark_bar(color=palette.colors[0], height={"band": 0.7})
    else:
        marks = base.mark_point(filled=True, size=60, opacity=0.9).encode(
            color=alt.Color("group:N", scale=palette.scale(), title=None),
            shape=alt.Shape("group:N", scale=alt.Scale(domain=groups, range=SHAPES), title=None),
        )
    if title is None:
        title = "The patterns that differ most" if is_tested else "The most frequent patterns"
    has_stars = is_tested and result["p_value"].count()
    return figure(marks, title=title, subtitle=_STAR if has_stars else None)


def _of_discriminant(result: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    groups = [name.removeprefix("share_") for name in result.columns if name.startswith("share_")]
    label = pl.col("label") + pl.when(pl.col("p_value") <= 0.05).then(pl.lit(" *")).otherwise(
        pl.lit("")
    )
    parts = (
        result.select(label, group=pl.lit(group), support=result[f"share_{group}"])
        for group in groups
    )
    return pl.concat(parts), groups


def _of_frequent(result: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    parts = [(name or "All", part) for name, part in result_panels(result, ["pattern"])]
    supports = pl.concat(
        part.select("label", "support", group=pl.lit(group)).with_row_index("rank")
        for group, part in parts
    )
    return supports.sort("rank", maintain_order=True), [group for group, _ in parts]
