"""Charts that show a few sequences for many: representative sets, and relative frequencies."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.frames import optional_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.describe.similarity import relative_frequency as frequency_groups
from polars_seq.describe.similarity import representatives as representative_sets
from polars_seq.matrices.handles import sequence_behind
from polars_seq.plots.parts.chart import INK, Figure, chart_of, inline
from polars_seq.plots.parts.colors import Colors
from polars_seq.plots.parts.index_lines import Lines, own_distance
from polars_seq.plots.parts.index_panels import IndexPainter
from polars_seq.plots.parts.panels import (
    Order,
    grid,
    heading,
    panel_names,
    panel_order,
    panels_across,
    people_note,
    share_note,
)

_MOST_DIVIDED = 40


def representatives(
    frame: AnyFrame,
    criterion: representative_sets.Criterion = "density",
    *,
    distance: str | None = None,
    sequence: str | None = None,
    by: Columns | None = None,
    k: int | None = None,
    coverage: float = 0.25,
    radius: float = 0.1,
    sample: int | None = None,
    seed: int = 0,
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw representative sequences, best first, each as tall as the weight assigned to it.

    That share labels it, and the heading says how much of the group lies within the radius of a
    representative. The parameters are those of `polars_seq.representatives` and `distribution`.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(2)
    >>> careers.seq.plot.representatives(by="cluster").save("representatives.png")
    """
    distance = own_distance(frame, distance, optional_columns(frame, by))
    sequence = sequence_behind(frame, sequence, distance)
    table = representative_sets.representatives(
        frame,
        criterion,
        distance=distance,
        by=by,
        k=k,
        coverage=coverage,
        radius=radius,
        sample=sample,
        seed=seed,
    )
    painter = IndexPainter(table, sequence, colors, frame)
    groups = _groups(frame, table, by, "rank", order)
    width = 260 if len(groups) > 1 else 520
    panels = []
    for name, chosen, lines in groups:
        labelled = replace(lines, ids=[f"{share:.0%}" for share in chosen["share"]])
        panel = painter.panel(labelled, width=width, height=170, show_n=False)
        note = _note(chosen, lines, f"{chosen['coverage'].sum():.0%} covered")
        layers = [panel]
        if 1 < chosen.height <= _MOST_DIVIDED:
            edges = chart_of(pl.DataFrame({"top": np.cumsum(lines.shares)[:-1]}))
            layers.append(edges.mark_rule(color="white", strokeWidth=2).encode(y="top:Q"))
        panels.append(alt.layer(*layers, title=heading(name, note, width)))
    return painter.figure(panels, panels_across(len(groups)), title, per_row)


def relative_frequency(
    frame: AnyFrame,
    k: int | None = None,
    *,
    distance: str | None = None,
    sequence: str | None = None,
    by: Columns | None = None,
    sort: str | None = None,
    whole_rows: bool = False,
    sample: int | None = None,
    seed: int = 0,
    colors: Colors = None,
    title: str | None = None,
    per_row: int | None = None,
    order: Order = None,
) -> Figure:
    """Draw the medoids of k equal parts, each beside a box plot of its part's distances to it.

    The first part is on top. Whiskers reach the extremes. The parameters are those of
    `polars_seq.relative_frequency` and `distribution`.

    Examples
    --------
    >>> ps.datasets.careers(200, periods=36).seq.om().seq.plot.relative_frequency().save("rf.png")
    """
    distance = own_distance(frame, distance, optional_columns(frame, by))
    sequence = sequence_behind(frame, sequence, distance)
    table = frequency_groups.relative_frequency(
        frame,
        k,
        distance=distance,
        by=by,
        sort=sort,
        whole_rows=whole_rows,
        sample=sample,
        seed=seed,
    )
    painter = IndexPainter(table, sequence, colors, frame)
    groups = _groups(frame, table, by, "part", order)
    width, height = (250, 260) if len(groups) > 1 else (440, 400)
    largest = float(table["maximum"].to_numpy().max()) or 1.0
    panels = []
    for name, parts, lines in groups:
        r2 = parts["pseudo_r2"][0]
        fit = "" if r2 is None else f"; pseudo R² = {r2:.2f}"
        note = _note(parts, lines, f"{parts.height} medoids{fit}")
        panel = painter.panel(lines, width=width, height=height, show_n=False)
        medoids = panel.properties(title=heading(name, note, width))
        boxes = _boxes(parts, lines, largest).properties(width=width * 2 // 5, height=height)
        panels.append(grid([medoids, boxes], 2, per_row=2))
    return painter.figure(panels, 2, title, per_row)


def _groups(
    frame: AnyFrame, table: pl.DataFrame, by: Columns | None, number: str, order: Order
) -> list[tuple[str | None, pl.DataFrame, Lines]]:
    """Return each group's name, table and lines; a group starts where the column `number` is 1."""
    starts = (table[number] == 1).arg_true()
    keys = [table[name].gather(starts) for name in optional_columns(frame, by)]
    names = panel_names(keys)
    total = float(table["weight"].sum())
    members = np.split(np.arange(table.height), starts.to_list()[1:])
    groups = []
    for name, rows in zip(names, members, strict=True):
        own = table[rows]
        weight = own["weight"].to_numpy()
        lines = Lines(rows, weight / weight.sum(), float(own["n"].sum()), weight.sum(), None, total)
        groups.append((name, own, lines))
    weights = [lines.weight for _, _, lines in groups]
    return [groups[number] for number in panel_order(order, keys, weights)]


def _note(group: pl.DataFrame, lines: Lines, about: str) -> str:
    sampled = "; from a sample" if group["sampled"].any() else ""
    people = people_note(lines.n, lines.weight) + share_note(lines.weight, lines.total)
    return f"{people}; {about}{sampled}"


def _boxes(parts: pl.DataFrame, lines: Lines, largest: float) -> Any:
    middle = np.cumsum(lines.shares) - lines.shares / 2
    half = 0.36 * lines.shares
    table = parts.select("part", *frequency_groups.SPREAD).with_columns(
        middle=middle, top=middle - half, bottom=middle + half
    )

    def at(x: str, y: str) -> Any:
        return alt.Chart().encode(
            x=alt.X(f"{x}:Q")
            .scale(domain=[0, largest])
            .axis(title="Distance to medoid", tickCount=4),
            y=alt.Y(f"{y}:Q").scale(domain=[0, 1], reverse=True, nice=False).axis(None),
        )

    return alt.layer(
        at("minimum", "middle").mark_rule(color="#999999", strokeWidth=0.6).encode(x2="maximum:Q"),
        at("q1", "top").mark_rect(color="#b4b4b4").encode(x2="q3:Q", y2="bottom:Q"),
        at("median", "top").mark_rule(color=INK, strokeWidth=1.4).encode(y2="bottom:Q"),
        data=inline(table),
    )
