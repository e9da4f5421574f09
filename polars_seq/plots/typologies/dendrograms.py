"""The top of a hierarchical clustering's tree, drawn the same size for any number of people."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.hierarchy.linkages import Linkage, linkage, linkage_tree
from polars_seq.clustering.wording import METHOD_LABELS
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.frames import id_column, read_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.matrices.handles import resolve_distance
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import INK, MUTED, Figure, chart_of, figure
from polars_seq.plots.parts.colors import Colors, Palette, palette_for
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import WEIGHT_COLUMNS, weight_columns

_TREE_COLUMNS = ("left", "right", "height", "n")
_MOST_LEAVES = 1000


def dendrogram(
    frame: AnyFrame,
    k: int | None = None,
    *,
    method: Linkage = "ward",
    distance: str | None = None,
    leaves: int = 50,
    colors: Colors = None,
    ids: bool | None = None,
    title: str | None = "Dendrogram",
) -> Figure:
    """Draw the top of the tree, for a frame of people or for the merges from `ward_tree`.

    A leaf that holds several people is labelled with their number, in brackets. The larger
    branch of each merge is on the left.

    Parameters
    ----------
    k
        Show the cut into k clusters, coloured and numbered as `ward` and `linkage` number them.
        From a frame of merges, they are numbered by decreasing ``n``.
    method
        As for `linkage`. A frame of merges needs neither this nor `distance`.
    leaves
        How many branches to open the tree into, at most.
    ids
        Whether to label a single row by its ``id``, or else its row number. By default, never.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om()
    >>> careers.seq.plot.dendrogram(3).save("tree.png")
    >>> careers.seq.ward_tree().seq.plot.dendrogram(leaves=10).save("top.png")
    """
    n_clusters = 1 if k is None else whole_number("k", k)
    leaves = max(whole_number("leaves", leaves, minimum=2), n_clusters)
    if leaves > _MOST_LEAVES:
        raise SeqError(f"A tree can be drawn with {_MOST_LEAVES:,} leaves. Lower leaves or k.")
    is_merges = set(_TREE_COLUMNS) <= set(schema_of(frame)) and not handle_keys(frame)
    person = None if is_merges else id_column(frame)
    if is_merges:
        tree = _Merges(read_columns(frame, _TREE_COLUMNS))
        notes = []
    else:
        distance = resolve_distance(frame, distance)
        needed = [distance, *weight_columns(frame), *sequence_columns(frame)]
        table = read_columns(frame, [*needed, *filter(None, [person])])
        tree = _Merges(linkage_tree(table, distance, method=method))
        notes = [f"{METHOD_LABELS[method]}."]
        tree.counts = table.get_column(WEIGHT_COLUMNS["frequency"], default=None)
    if ids:
        tree.ids = table[person] if person else pl.int_range(tree.first, eager=True)
    if n_clusters > len(tree.height) + 1:
        raise SeqError(f"k={k} is more than the tree's {len(tree.height) + 1:,} rows. Lower it.")

    roots = sorted(tree.branches(n_clusters), key=lambda node: -tree.size(node))
    if k is not None and not is_merges:
        name = "_".join(table.columns) + "_cluster"  # No column has this name.
        labels = linkage(table, k, method=method, distance=distance, name=name).get_column(name)
        roots.sort(key=lambda node: labels[tree.a_row(node)])
    numbers = {} if k is None else {node: str(i + 1) for i, node in enumerate(roots)}
    n_leaves = max(2, n_clusters, min(leaves, int(np.count_nonzero(tree.height)) + 1))
    links, tips, marks = tree.layout(n_leaves, numbers)
    if any(tip["label"].startswith("(") for tip in tips):
        notes.append("In brackets, the number of people in a branch.")

    palette = palette_for(list(numbers.values()), colors, offset=1)
    color = Palette(("", *palette.labels), (INK, *palette.colors)).encoding("cluster").legend(None)
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-1, n_leaves], nice=False))
    y = alt.Y("y:Q", title="Height", axis=alt.Axis(grid=False, tickCount=6))
    branches = chart_of(pl.DataFrame(links)).encode(x, y, color, x2="x2:Q", y2="y2:Q")
    captions = chart_of(pl.DataFrame(tips)).encode(x, y, text="label:N")
    layers = [
        branches.mark_rule(strokeWidth=1.4, strokeCap="square"),
        captions.mark_text(
            angle=270, align="right", dx=-5, fontSize=10, color=INK, limit=120
        ).properties(description=layout_hints(needs_width=8.5 * n_leaves)),
    ]
    if 1 < n_clusters <= len(tree.height):
        cut = float(tree.height[-n_clusters:][:2].mean())
        line = chart_of(pl.DataFrame({"y": [cut]}))
        layers.append(line.mark_rule(strokeDash=[4, 3], color=MUTED).encode(y))
        notes.append(f"The dashed line cuts it into {counted(n_clusters, 'cluster')}.")
    if marks:
        badges = chart_of(pl.DataFrame(marks)).encode(x, y)
        layers.append(badges.mark_point(size=260, fill="white", opacity=1).encode(color))
        layers.append(badges.mark_text(fontSize=10, color=INK, dy=0.5).encode(text="cluster:N"))
    chart = alt.layer(*layers).properties(width=max(300, 14 * (n_leaves + 1)), height=320)
    return figure(chart, title=title, subtitle=" ".join(notes))


class _Merges:
    """A frame of merges as a tree. Nodes from `first` on are merges, and those below are rows."""

    def __init__(self, merges: pl.DataFrame) -> None:
        if merges.is_empty():
            raise SeqError("A dendrogram needs two or more rows with distances. Add more rows.")
        refusal = SeqError(
            "The frame's left, right, height and n are not a whole tree. Pass the result of "
            "ward_tree() or linkage_tree() without filtering or sorting it; leaves= draws less."
        )
        if not all(dtype.is_numeric() for dtype in merges.dtypes):
            raise refusal
        values = merges.to_numpy().astype(np.float64)
        if not (np.isfinite(values) & (values >= 0)).all():
            raise refusal
        self.children = values[:, :2].astype(np.int64)
        self.height, self.n = values[:, 2:].T
        # The last merge but one is a child of the last, and has the highest number of all.
        self.first = int(self.children.max()) + 2 - len(values)
        is_merge = self.children >= self.first
        if (
            len(np.unique(self.children)) < self.children.size
            or is_merge.sum() != len(values) - 1
            or (self.children.max(axis=1) >= self.first + np.arange(len(values))).any()
            or (np.diff(self.height) < 0).any()
        ):
            raise refusal
        self.ids: pl.Series | None = None
        self.counts: pl.Series | None = None

    def size(self, node: int) -> float:
        if node >= self.first:
            return float(self.n[node - self.first])
        return 1.0 if self.counts is None else float(self.counts[node])

    def a_row(self, node: int) -> int:
        while node >= self.first:
            node = int(self.children[node - self.first].min())
        return node

    def branches(self, count: int) -> list[int]:
        """Return the nodes that are left when the highest ``count - 1`` merges are undone."""
        kept = len(self.height) - count + 1
        nodes = [*self.children[kept:].ravel().tolist(), self.first + len(self.height) - 1]
        return [node for node in nodes if node < self.first + kept]

    def layout(self, n_leaves: int, numbers: dict[int, str]) -> tuple[list[dict[str, Any]], ...]:
        """Return the line segments, the leaves' labels, and where the clusters' numbers go."""
        closed = set(self.branches(n_leaves))
        root = self.first + len(self.height) - 1
        place: dict[int, tuple[float, float]] = {}
        tips: list[dict[str, Any]] = []
        cluster = {root: numbers.get(root, "")}
        waiting = [root]
        while waiting:
            node = waiting.pop()
            if node in closed:
                place[node] = (float(len(tips)), 0.0)
                tips.append({"x": place[node][0], "y": 0.0, "label": self._label(node)})
                continue
            for child in sorted(self.children[node - self.first].tolist(), key=self.size):
                cluster[child] = numbers.get(child, cluster[node])
                waiting.append(child)
        links = []
        for node in sorted(set(cluster) - closed):
            children = self.children[node - self.first].tolist()
            y = self.height[node - self.first]
            left, _ = place[children[0]]
            right, _ = place[children[1]]
            place[node] = ((left + right) / 2, y)
            links.append({"x": left, "x2": right, "y": y, "y2": y, "cluster": cluster[node]})
            for child in children:
                x, bottom = place[child]
                links.append({"x": x, "x2": x, "y": bottom, "y2": y, "cluster": cluster[child]})
        # A number sits on its cluster's stem, clear of the leaves' labels.
        lowest = 0.04 * self.height[-1]
        marks = [
            {"x": place[node][0], "y": max(place[node][1], lowest), "cluster": number}
            for node, number in numbers.items()
        ]
        return links, tips, marks

    def _label(self, node: int) -> str:
        if node >= self.first or self.size(node) > 1 or self.ids is None:
            return f"({self.size(node):,.0f})"
        return str(self.ids[node])
