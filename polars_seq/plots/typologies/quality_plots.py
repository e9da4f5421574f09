"""Charts of the quality of partitions: the criteria across k, and the null test."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_seq.clustering.judging.choosing import is_best, is_sampled, long_criteria
from polars_seq.clustering.judging.criteria import CRITERIA
from polars_seq.clustering.judging.evidence import (
    LEVEL,
    NULL_COLUMNS,
    TIES_MATTER,
    Evidence,
    null_table,
)
from polars_seq.clustering.wording import METHOD_LABELS, NULL_LABELS
from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.parts.chart import (
    MUTED,
    Figure,
    chart_of,
    figure,
    inline,
    levels_of,
    result_table,
    subheading,
    tooltips,
)
from polars_seq.plots.parts.colors import Colors, palette_for

USUAL_CRITERIA = (
    "point_biserial",
    "hubert_gamma",
    "hubert_c",
    "silhouette",
    "pseudo_r2",
    "pseudo_f",
)


def quality(
    frame: AnyFrame,
    criteria: str | Sequence[str] | None = None,
    *,
    colors: Colors = None,
    title: str | None = "Quality of the partitions",
) -> Figure:
    """Draw each criterion against k, from the table of `compare_partitions` or `quality`.

    There is a line for each method and distance, and a ring marks its best k: the highest value,
    or the lowest for Hubert's C.

    Parameters
    ----------
    criteria
        The columns to draw, or ``"all"``. By default, the point-biserial correlation, Hubert's
        gamma and C, the silhouette, and pseudo R² and F.
    colors
        For the methods or, in a table with several distances, for those.

    Examples
    --------
    >>> table = ps.datasets.careers(60, periods=24).seq.om().seq.compare_partitions(range(2, 6))
    >>> table.seq.plot.quality().save("quality.png")
    """
    values = long_criteria(frame)
    names = _criteria_to_draw(values, criteria)
    one_at_each_k = not values.select("k", "distance", "criterion").is_duplicated().any()
    if "method" not in schema_of(frame) and one_at_each_k:
        values = values.with_columns(method=pl.lit(""))  # Cluster columns, as points of one line.
    values = values.filter(pl.col("criterion").is_in(names)).with_columns(
        best=is_best("criterion", "method", "distance")
    )
    methods = values["method"].unique(maintain_order=True).to_list()
    distances = values["distance"].unique(maintain_order=True).to_list()
    hue, levels = ("distance", distances) if len(distances) > 1 else ("method", methods)
    palette = palette_for(levels, colors, offset=1)
    legend = {"title": None, "orient": "bottom", "symbolType": "stroke", "symbolStrokeWidth": 2}
    method_legend = dict(legend)
    if set(methods) <= set(METHOD_LABELS):
        method_legend["labelExpr"] = f"{METHOD_LABELS}[datum.label]"
    hue_legend = method_legend if hue == "method" else legend
    is_one_line = levels == [""]
    color = alt.Color(f"{hue}:N", scale=palette.scale(), legend=None if is_one_line else hue_legend)
    dashes: dict[str, Any] = {}
    if hue == "distance" and len(methods) > 1:
        dashes["strokeDash"] = alt.StrokeDash("method:N", sort=methods, legend=method_legend)

    x = _k_axis(values["k"])
    y = alt.Y("value:Q", title=None, scale=alt.Scale(zero=False, padding=10), axis={"tickCount": 5})
    tooltip = tooltips("method:N", "distance:N", "k:Q", "value:Q")

    base = alt.Chart().encode(x, y, color)
    layers = [
        base.mark_line(strokeWidth=1.6).encode(**dashes),
        base.mark_circle(size=18, opacity=1).encode(tooltip=tooltip),
        base.mark_point(size=150, strokeWidth=1.8, opacity=1).transform_filter("datum.best"),
    ]
    panels = [
        alt.LayerChart(
            layer=layers,
            title=_panel_title(name),
            transform=[{"filter": {"field": "criterion", "equal": name}}],
            width=240,
            height=160,
        )
        for name in names
    ]
    grid = alt.ConcatChart(concat=panels, columns=2 if len(names) == 4 else 3)
    subtitle = "A ring marks each line's best number of clusters."
    if is_sampled(frame):
        subtitle += " Estimated from a sample."
    return figure(grid, title=title, subtitle=subtitle, data=inline(values.drop("merit")))


def _k_axis(numbers: pl.Series) -> alt.X:
    ks = numbers.unique().sort().to_list()
    return alt.X(
        "k:Q",
        title="Number of clusters",
        scale=alt.Scale(domain=[ks[0] - 0.5, ks[-1] + 0.5], nice=False, zero=False),
        axis=alt.Axis(values=ks, format="d", grid=False, labelOverlap=True, labelSeparation=2),
    )


def _criteria_to_draw(values: pl.DataFrame, criteria: str | Sequence[str] | None) -> list[str]:
    counts = dict(values["criterion"].value_counts().iter_rows())
    present = [name for name in CRITERIA if name in counts]
    if not present:
        raise SeqError("The table has no criterion to draw: it is empty, or every value is null.")
    if criteria is None:
        usual = list(USUAL_CRITERIA)
        if counts.get("silhouette_weighted", 0) > counts.get("silhouette", 0):
            usual[usual.index("silhouette")] = "silhouette_weighted"
        return [name for name in usual if name in counts] if len(present) > len(usual) else present
    if isinstance(criteria, str) and criteria == "all":
        return present
    names = listed("criteria", criteria)
    for name in names:
        check_choice("criteria", name, present)
    return names


def _panel_title(name: str) -> Any:
    criterion = CRITERIA[name]
    reading = "lower is better" if criterion.is_minimised else "higher is better"
    rising = "rises with k: look for the elbow"
    return subheading(criterion.label, rising if criterion.always_rises else reading)


def null_test(
    frame: AnyFrame,
    *,
    colors: Colors = None,
    title: str | None = "Silhouettes beside those of data without types",
) -> Figure:
    """Draw the table of `null_test`, with a panel for each null model and method.

    The data's silhouettes are a line over the band of the simulated ones. A point is filled where
    it beats the null, as in `choose_k`. That allows for the search over k and for identical
    sequences, so a point just above the band may be open.

    Parameters
    ----------
    colors
        For the methods.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om()
    >>> careers.seq.null_test(range(2, 6), replicates=19).seq.plot.null_test().save("null.png")
    """
    table = null_table(result_table(frame, ["null_low", "null_high"], "null_test"))
    methods = levels_of(table["method"])
    palette = palette_for(methods, colors, offset=1)
    drawn = table.select(*NULL_COLUMNS, "null_low", "null_high", "silhouette_untied", "beats")
    x = _k_axis(table["k"])
    axis: dict[str, Any] = {
        "title": "Average silhouette width",
        "scale": alt.Scale(zero=False, padding=10),
    }
    color = palette.encoding("method").legend(None)
    tooltip = tooltips("k:Q", "silhouette:Q", "null_mean:Q", "p_value:Q")
    panels = []
    for (null, method), rows in drawn.group_by("null", "method", maintain_order=True):
        base = chart_of(rows).encode(x)
        band = base.mark_area(opacity=0.2) if rows.height > 1 else base.mark_bar(opacity=0.2)
        data = base.encode(alt.Y("silhouette:Q", **axis), color, tooltip=tooltip)
        layers = alt.layer(
            band.encode(
                alt.Y("null_low:Q", **axis), y2=alt.Y2("null_high:Q"), color=alt.value(MUTED)
            ),
            base.mark_line(color=MUTED, strokeDash=[4, 3]).encode(alt.Y("null_mean:Q", **axis)),
            data.mark_line(strokeWidth=1.6),
            data.mark_point(size=55, fill="white", opacity=1),
            data.mark_circle(size=70, opacity=1).transform_filter("datum.beats"),
        )
        if _has_ties(table):
            untied = base.encode(alt.Y("silhouette_untied:Q", **axis), color)
            layers += untied.mark_line(strokeWidth=1.2, strokeDash=[1, 3])
        heading = subheading(
            METHOD_LABELS.get(method, method),
            f"against {NULL_LABELS.get(null, 'simulated data')}",
        )
        width = 440 if rows.height == drawn.height else 280
        panels.append(layers.properties(title=heading, width=width, height=210))
    grid = alt.concat(*panels, columns=3 if len(methods) in (1, 3) else 2).resolve_scale(y="shared")
    return figure(grid, title=title, subtitle=null_test_notes(frame))


def null_test_notes(frame: AnyFrame) -> list[str]:
    """Say how to read the chart of `null_test`."""
    sampled = " Estimated from a sample." * is_sampled(frame)
    notes = [
        f"Grey: the mean and the middle 95% of the simulations.{sampled}",
        f"A filled point beats them at p ≤ {LEVEL}, allowing for the search over k.",
    ]
    if _has_ties(null_table(frame)):
        notes.append("Dotted: identical sequences count as slightly different.")
        notes.append(
            "A filled point also beats simulations counted in that way, which are not drawn."
        )
    if Evidence.of(frame).favoured["has_valley"]:
        notes.append("There is other evidence of types: the people thin out between 2 clusters.")
    return notes


def _has_ties(table: pl.DataFrame) -> bool:
    return bool((table["silhouette"] - table["silhouette_untied"] >= TIES_MATTER).any())
