"""Charts of discrepancy analysis: when groups differ, and the tree that tells them apart."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import read_columns
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.describe.distributions import shares_of, state_counts
from polars_seq.describe.timelines import Missing, load_timelines
from polars_seq.discrepancies.trees import leaf_columns, node_rules, tree_nodes
from polars_seq.matrices.handles import resolve_distance
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import (
    INK,
    MUTED,
    Figure,
    chart_of,
    figure,
    levels_of,
    result_table,
)
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.panels import people_note, state_palette
from polars_seq.plots.parts.time_scale import line_over_time, time_encoding
from polars_seq.sequences.columns import time_title

_LINE_WIDTH = 520
_LINE_HEIGHT = 150
_STATISTICS = {
    "pseudo_r2": "Pseudo R²",
    "pseudo_f": "Pseudo F",
    "pseudo_fbf": "Pseudo F (Brown-Forsythe)",
    "levene": "Levene",
    "bartlett": "Bartlett",
}
_BOX_WIDTH = 150
_BOX_HEIGHT = 50
_COLUMN = 200
_ROW = 88
_CAPTION = 30
_MOST_STEPS = 50


def discrepancy_over_time(
    frame: AnyFrame,
    statistic: str = "pseudo_r2",
    *,
    colors: Colors = None,
    title: str | None = "When the groups differ",
) -> Figure:
    """Draw how much the groups explain in each period, above each group's own discrepancy.

    Parameters
    ----------
    frame
        The table of `discrepancy_over_time`.
    statistic
        Its column for the upper panel.
    colors
        For the groups.

    Examples
    --------
    >>> table = ps.datasets.careers(200, periods=24).seq.discrepancy_over_time("education")
    >>> table.seq.plot.discrepancy_over_time().save("differences.svg")
    """
    check_choice("statistic", statistic, _STATISTICS)
    needed = ["period", "group", "discrepancy", statistic]
    result = result_table(frame, needed, "discrepancy_over_time")
    if not isinstance(period := result.schema["period"], pl.Enum):
        raise SeqError("This chart draws the table of discrepancy_over_time(). Call that first.")
    table = result.select(
        "discrepancy",
        value=statistic,
        group=pl.col("group").cast(pl.String),
        time=pl.col("period").to_physical() + 0.5,
    )
    labels = period.categories.to_list()
    palette = palette_for(levels_of(table["group"]), colors, offset=1)

    def lines(data: pl.DataFrame, field: str, name: str, **look: Any) -> Any:
        mark = line_over_time(data[field], len(labels), **look)
        chart = chart_of(data, mark=mark, width=_LINE_WIDTH, height=_LINE_HEIGHT)
        x = time_encoding("time", labels, _LINE_WIDTH, title=time_title(result))
        return chart.encode(x, alt.Y(f"{field}:Q", title=name))

    overall = table.select("time", "value").unique("time", maintain_order=True)
    return figure(
        lines(overall, "value", _STATISTICS[statistic], color=INK),
        lines(table.drop("value"), "discrepancy", "Discrepancy within the group").encode(
            color=palette.encoding("group", symbolType="stroke")
        ),
        title=title,
    )


def tree(
    frame: AnyFrame,
    leaf: str = "leaf",
    *,
    sequence: str | None = None,
    distance: str | None = None,
    missing: Missing = "skip",
    colors: Colors = None,
    title: str | None = None,
) -> Figure:
    """Draw a tree from its root on the left, with each node's rule, size and states over time.

    Parameters
    ----------
    leaf
        The column that `tree` added.
    sequence
        The sequences to draw, which may be of another domain than the tree was grown on.
    distance
        A distance column, to show the share of the discrepancy that each split explains.
    missing, colors, title
        As in `distribution`.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om()
    >>> careers.seq.tree(["education", "region"]).seq.plot.tree().save("tree.svg")
    """
    rules = node_rules(read_columns(frame, leaf_columns(frame, leaf)), leaf)
    cases, timelines = load_timelines(frame, sequence, leaf, missing)
    paths = cases.groups[leaf].levels.cast(pl.String).to_list()
    nodes = [node for node in rules if any(_is_below(path, node) for path in paths)]
    if not nodes or not timelines.periods:
        raise SeqError(f"No row has both a sequence and a leaf in {leaf!r}. Keep some that do.")
    below = np.array([[_is_below(path, node) for path in paths] for node in nodes], dtype=float)
    sizes = map(people_note, below @ cases.people, below @ cases.weight)
    explained: dict[str, float] = {}
    if distance is not None:
        judged = tree_nodes(frame, leaf, distance=resolve_distance(frame, distance))
        explained = dict(judged.select("node", "split_r2").drop_nulls().rows())

    top = _tops(nodes)
    boxes = pl.DataFrame(
        {
            "node": nodes,
            "x": [_COLUMN * len(node) for node in nodes],
            "y": [top[node] for node in nodes],
            "rule": [rules[node][-1] if node else "all" for node in nodes],
            "size": [
                size + (f"; split R² = {explained[node]:.3f}" if node in explained else "")
                for node, size in zip(nodes, sizes, strict=True)
            ],
        }
    )
    palette = state_palette(timelines, colors, frame)
    areas = _areas(boxes, np.tensordot(below, state_counts(cases, timelines), 1), palette.labels)
    width = _COLUMN * max(map(len, nodes)) + _BOX_WIDTH
    height = max(top.values()) + _BOX_HEIGHT

    def placed(table: pl.DataFrame) -> Any:
        return chart_of(table).encode(
            x=alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, width], nice=False)),
            y=alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[height, 0], nice=False)),
        )

    text = {"align": "left", "baseline": "bottom", "limit": _COLUMN - 10}
    picture = alt.layer(
        placed(_branches(top)).mark_rule(color="#999999").encode(x2="x2:Q", y2="y2:Q"),
        placed(areas)
        .mark_area(interpolate="step-after", orient="vertical", opacity=1)
        .encode(y2="y2:Q", detail="node:N", color=palette.encoding("state")),
        placed(boxes)
        .mark_text(dy=-15, fontWeight="bold", color=INK, **text)
        .encode(text="rule:N", tooltip="rule:N"),
        placed(boxes).mark_text(dy=-3, fontSize=10, color=MUTED, **text).encode(text="size:N"),
    ).properties(width=width, height=height, description=layout_hints(fixed=True))
    periods = timelines.periods
    unit = time_title(frame, timelines.name) or "period"
    span = f"The share of each state over time ({unit}: {periods[0]} to {periods[-1]})."
    title = f"Regression tree: {timelines.name}" if title is None else title
    return figure(picture, title=title, subtitle=span)


def _is_below(path: str | None, node: str) -> bool:
    return path is not None and path.startswith(node)


def _tops(nodes: list[str]) -> dict[str, float]:
    """Stack the leaves, and put each other node midway between its children."""
    children = {node: [node + side for side in "LR" if node + side in nodes] for node in nodes}
    leaves = [node for node in nodes if not children[node]]
    top = {node: float(_CAPTION + _ROW * row) for row, node in enumerate(leaves)}
    for node in reversed(nodes):
        if children[node]:
            top[node] = float(np.mean([top[child] for child in children[node]]))
    return top


def _branches(top: dict[str, float]) -> pl.DataFrame:
    """Return three straight pieces from each parent to each child."""
    pieces = []
    for node in filter(None, top):
        end = float(_COLUMN * len(node))
        start = end - _COLUMN + _BOX_WIDTH
        bend = end - (_COLUMN - _BOX_WIDTH) / 3
        parent = top[node[:-1]] + _BOX_HEIGHT / 2
        child = top[node] + _BOX_HEIGHT / 2
        pieces += [
            (start, parent, bend, parent),
            (bend, parent, bend, child),
            (bend, child, end, child),
        ]
    return pl.DataFrame(pieces, dict.fromkeys(["x", "y", "x2", "y2"], pl.Float64), orient="row")


def _areas(boxes: pl.DataFrame, counts: Floats, states: tuple[str, ...]) -> pl.DataFrame:
    """Stack each node's shares in its box, pooling periods that would be too narrow to see."""
    n_periods = counts.shape[1]
    edges = np.linspace(0, n_periods, min(n_periods, _MOST_STEPS) + 1).round().astype(np.int64)
    shares = np.nan_to_num(shares_of(np.add.reduceat(counts, edges[:-1], axis=1)))
    shares = np.concatenate([shares, shares[:, -1:]], axis=1)  # A step needs its right edge.
    is_used = shares.max(axis=1, keepdims=True) > 0
    node, step, state = np.nonzero(np.broadcast_to(is_used, shares.shape))
    above = 1 - shares.cumsum(axis=2)[node, step, state]
    upper = boxes["y"].to_numpy()[node] + _BOX_HEIGHT * above
    return pl.DataFrame(
        {
            "node": boxes["node"].gather(node),
            "state": pl.Series(states).gather(state),
            "x": (boxes["x"].to_numpy()[node] + _BOX_WIDTH * edges[step] / n_periods).round(2),
            "y": upper.round(2),
            "y2": (upper + _BOX_HEIGHT * shares[node, step, state]).round(2),
        }
    )
