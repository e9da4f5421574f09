"""A map of the cases on two axes of multidimensional scaling."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.groups import distinct_tuples, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Floats, Integers
from polars_seq.describe.similarity import mds as scaling
from polars_seq.matrices.handles import resolve_distance
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import Figure, figure, inline
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.sequences.weights import read_weights, weight_columns

_SIDE = 440
_MOST_MARKS = 8000
_MOST_GROUPS = 100


def mds(
    frame: AnyFrame,
    by: str | None = None,
    *,
    mark: str | None = None,
    axes: tuple[int, int] = (1, 2),
    name: str = "mds",
    distance: str | None = None,
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw the cases on two axes of `polars_seq.mds`, at the same scale.

    Cases that fall together share a point, whose area grows with their weight.

    Parameters
    ----------
    by
        A column whose groups get a colour each.
    mark
        A Boolean column, such as ``deviant``, whose cases get a black ring.
    name, distance
        The frame's columns ``mds_1``, ``mds_2``... are used if it has them and no `distance` is
        named; otherwise the axes are computed.

    Examples
    --------
    >>> ps.datasets.careers(200, periods=36).seq.om().seq.plot.mds("career_type").save("map.png")
    """
    if not isinstance(axes, tuple | list) or len(axes) != 2:
        raise SeqError(f"axes must be two numbers, such as (1, 2), not {axes!r}.")
    names = [f"{name}_{whole_number('axes', axis)}" for axis in axes]
    if distance is not None or not set(names) <= set(schema_of(frame)):
        whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        distance = resolve_distance(whole, distance, of=[by] if by else [])
        frame = scaling.mds(whole, max(axes), distance=distance, name=name, overwrite=True)
    others = [column for column in (by, mark) if column is not None]
    table = read_columns(frame, [*names, *others, *weight_columns(frame)])
    if mark is not None and table.schema[mark] != pl.Boolean:
        raise SeqError(f"mark={mark!r} must be a Boolean column, not {table.schema[mark]}.")
    points = np.array([table.get_column(axis).cast(pl.Float64, strict=False) for axis in names])
    drawn = np.isfinite(points).all(axis=0)
    if not drawn.any():
        raise SeqError(f"No row has a number in {names[0]!r}, so there is nothing to draw.")
    weights = read_weights(table, drawn)
    points = points[:, drawn]
    table = table.filter(pl.Series(drawn))

    groups = groups_of(pl.repeat("", table.height, eager=True) if by is None else table[by])
    if len(groups) > _MOST_GROUPS:
        raise SeqError(
            f"{by!r} has {len(groups):,} values. Colour by at most {_MOST_GROUPS} groups."
        )
    labels = groups.levels.cast(pl.String).to_list()
    missing = bool((groups.codes < 0).any())
    palette = palette_for(labels, colors, missing=missing, offset=1)
    group = groups.nulls_last()
    marked = np.zeros_like(group) if mark is None else table[mark].fill_null(False).to_numpy() * 1
    point, example = _merged(points, [marked, group])
    total = group_sums(point, weights.values, len(example))
    x, y = (group_sums(point, values, len(example)) / np.bincount(point) for values in points)
    marks = pl.DataFrame(
        {
            "x": x,
            "y": y,
            "n": group_sums(point, weights.people, len(example)),
            "weight": total,
            "group": pl.Series(palette.labels).gather(group[example]),
            "kind": np.where(marked[example], str(mark), f"not {mark}"),
        }
    ).filter(pl.col("weight") > 0)

    spans = np.ptp(points, axis=1)
    longest = spans.max() or 1.0
    spans = np.maximum(spans, longest / 4) + longest / 12
    middles = (points.min(axis=1) + points.max(axis=1)) / 2
    (width, height) = (_SIDE * spans / spans.max()).round()
    domains = middles + np.outer([-0.5, 0.5], spans)
    scales = [alt.Scale(domain=domain, nice=False, zero=False) for domain in domains.T.tolist()]
    areas = alt.Scale(domain=[0, max(total.max(), 25)], range=[10, 400])
    encoding: dict[str, Any] = {
        "x": alt.X("x:Q", scale=scales[0], title=f"Axis {axes[0]}"),
        "y": alt.Y("y:Q", scale=scales[1], title=f"Axis {axes[1]}"),
        "size": alt.Size("weight:Q", scale=areas, legend=None),
        "color": alt.value(palette.colors[0]) if by is None else palette.encoding("group", by),
        "tooltip": ["group:N", "n:Q", "weight:Q"],
    }
    if mark is not None:
        rings = alt.Scale(domain=[f"not {mark}", mark], range=["transparent", "black"])
        encoding["stroke"] = alt.Stroke("kind:N", scale=rings).legend(
            title=None, symbolFillColor="#bbbbbb"
        )
    chart = alt.Chart(width=width, height=height, description=layout_hints(same_scale=True))
    chart = chart.mark_point(
        filled=True, fillOpacity=0.7, opacity=1, strokeWidth=0.8, aria=False
    ).encode(**encoding)
    return figure(chart, title=title, data=inline(marks))


def _merged(points: Floats, keys: list[Integers]) -> tuple[Integers, Integers]:
    """Number the points by keys and by cell, on the finest grid that leaves few enough marks."""
    shifted = points - points.min(axis=1, keepdims=True)
    n_cells = _SIDE
    while True:
        cells = (shifted * (n_cells / (shifted.max() or 1))).astype(np.int64)
        number, example = distinct_tuples([*keys, *cells])
        if len(example) <= _MOST_MARKS:
            return number, example
        n_cells = n_cells * 2 // 3
