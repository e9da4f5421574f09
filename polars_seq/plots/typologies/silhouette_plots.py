"""The chart of everyone's silhouette, cluster by cluster."""

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.judging.quality import unit_silhouettes
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.plots.parts.chart import INK, Figure, chart_of, figure
from polars_seq.plots.parts.colors import Colors, palette_for

_STEPS = 150
_MOST_CLUSTERS = 200


def silhouettes(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    weighted: bool = False,
    colors: Colors = None,
    title: str | None = "Silhouettes",
) -> Figure:
    """Draw each cluster's silhouettes from the widest down, each as thick as its weight.

    Cases left of 0 are nearer to another cluster than to their own. A cluster with many distinct
    cases is drawn by its quantiles, the two extremes among them.

    Parameters
    ----------
    weighted
        As for the method `silhouettes`.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(3)
    >>> careers.seq.plot.silhouettes().save("silhouettes.png")
    """
    cases, widths = unit_silhouettes(frame, cluster, distance, weighted=weighted)
    (groups,) = cases.groups.values()
    weight = cases.weight
    has_weight = cases.weight > 0
    if np.isnan(widths[has_weight]).any():
        raise SeqError(
            "A cluster weighs less than 1, so its silhouettes are undefined. Pass weighted=True."
        )
    if len(groups) > _MOST_CLUSTERS:
        raise SeqError(
            f"There are {counted(len(groups), 'cluster')}, and a chart can show "
            f"{_MOST_CLUSTERS}. Check that the right column was given, or filter the rows."
        )
    names = groups.levels.cast(pl.String).to_list()
    height = max(380, 26 * len(groups))
    gap = 14 / height  # Room for a label, however small the cluster.
    top = 0.0
    outlines = []
    labels = []
    for name, members in zip(names, groups.members(), strict=True):
        units = members[has_weight[members]]
        if not len(units):
            continue
        share = weight[units] / weight.sum()
        depth, width = _outline(widths[units], share)
        outlines.append(pl.DataFrame({"cluster": name, "depth": top + depth, "silhouette": width}))
        mean = np.average(widths[units], weights=share)
        label = f"{name}  ({share.sum():.0%}, mean {mean:.2f})"
        labels.append({"label": label, "depth": top + share.sum() / 2})
        top += share.sum() + gap

    least = min(-0.1, float(widths[has_weight].min()))
    x = alt.X("silhouette:Q", title="Silhouette width", scale={"domain": [least, 1]}, stack=None)
    y = alt.Y("depth:Q", axis=None, scale=alt.Scale(domain=[top, -gap], nice=False))
    color = palette_for(names, colors, offset=1).encoding("cluster").legend(None)
    average = float(np.average(widths[has_weight], weights=weight[has_weight]))
    areas = chart_of(pl.concat(outlines)).encode(x, y, color)
    captions = chart_of(pl.DataFrame(labels)).encode(y, text="label:N")
    line = chart_of(pl.DataFrame({"silhouette": [average]})).encode(x)
    layers = alt.layer(
        areas.mark_area(orient="horizontal", interpolate="linear", opacity=1),
        captions.mark_text(align="right", x=-8, color=INK, limit=260),
        line.mark_rule(strokeDash=[4, 3], color=INK),
    ).properties(width=440, height=height)
    return figure(layers, title=title, subtitle=f"The dashed line is the average, {average:.2f}.")


def _outline(widths: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return points down the edge of a cluster's silhouette: depths, and the widths there."""
    order = np.argsort(-widths, kind="stable")
    widths = widths[order]
    ends = np.cumsum(shares[order])
    if len(widths) <= _STEPS:
        return np.repeat(np.append(0, ends), 2)[1:-1], np.repeat(widths, 2)
    depths = np.linspace(0, ends[-1], 2 * _STEPS)
    return depths, widths[np.searchsorted(ends, depths)]
