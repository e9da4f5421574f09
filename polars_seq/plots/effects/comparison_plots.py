"""Charts of groups and pairs: typical states, linked lives, and an alignment."""

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import optional_columns, read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.plots.parts.chart import (
    INK,
    Figure,
    Tone,
    chart_of,
    figure,
    inline,
    result_table,
    text_at,
    toned,
)
from polars_seq.plots.parts.colors import PALETTE, Colors, Palette, palette_for
from polars_seq.plots.parts.panels import (
    heading,
    panel_names,
    panels_across,
    people_note,
    result_panels,
)
from polars_seq.plots.parts.time_scale import time_encoding
from polars_seq.sequences.columns import time_title
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned

_WIDTH = 300
_HEIGHT = 190
_MOST_STEPS = 200
_STRIP_WIDTH = 640
_STATES_ACROSS = 6
_CURVES = Palette(("Real", "Random"), (PALETTE[1], "#999999"))


def typical_states(
    frame: AnyFrame,
    *,
    colors: Colors = None,
    title: str | None = "The states that are typical of each group",
) -> Figure:
    """Draw how typical each state is of each group over time, with a dot where it is beyond chance.

    The height is the implicative statistic with its sign turned, and is cut off below 0.

    Parameters
    ----------
    frame
        The table of `typical_states`.
    colors, title
        As in `distribution`.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24)
    >>> table = careers.seq.typical_states("education", permutations=99)
    >>> table.seq.plot.typical_states().save("typical.svg")
    """
    result = result_table(frame, ["period", "state", "implication", "typical"], "typical_states")
    period = result.schema["period"]
    if not isinstance(period, pl.Enum):
        raise SeqError("This chart draws the table of typical_states(). Call that first.")
    palette = _palette([result["state"]], colors)
    strength = (-pl.col("implication")).clip(0)
    scale = alt.Scale(domain=[0, max(result.select(strength.max()).item() or 0, 2)], nice=True)
    panels = []
    for name, group in result_panels(result, ["period"]):
        table = group.select(
            "typical",
            state=_label("state", palette),
            time=pl.col("period").to_physical() + 0.5,
            strength=strength.round(4),
        )
        marks = alt.Chart().encode(
            x=time_encoding("time", period.categories.to_list(), _WIDTH, title=time_title(result)),
            y=alt.Y("strength:Q", scale=scale, title="Implicative statistic, negated"),
            color=palette.encoding("state"),
        )
        lines = marks.mark_line(strokeWidth=1.2, invalid="break-paths-show-domains")
        dots = marks.mark_circle(size=30, opacity=1).transform_filter("datum.typical")
        panel = alt.layer(lines, dots, data=inline(table), width=_WIDTH, height=_HEIGHT)
        panels.append(panel.properties(title=heading(name, "", _WIDTH)))
    return figure(
        alt.concat(*panels, columns=panels_across(len(panels))),
        title=title,
        subtitle="A dot marks a share above that of the other groups, allowing for all the tests.",
    )


def linked_lives(
    frame: AnyFrame,
    linked: str = "linked",
    *,
    by: Columns | None = None,
    colors: Tone = None,
    title: str | None = "Linked lives against random ones",
) -> Figure:
    """Draw the share of real polyads within each distance, beside that of random ones.

    The more the real curve lies above the other, the more alike the members are.

    Parameters
    ----------
    linked
        The `name` that `linked_lives` was given.
    by
        The groups that it was given, for a panel each.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24).sort("career_type")
    >>> pairs = careers.with_columns(sibling=pl.col("work").shift())
    >>> pairs.seq.linked_lives(["work", "sibling"]).seq.plot.linked_lives().save("linked.svg")
    """
    columns = [f"{linked}_distance", f"{linked}_v"]
    if not set(columns).issubset(schema_of(frame)):
        raise SeqError(
            f"The frame lacks {columns[0]!r} or {columns[1]!r}. Add them with linked_lives(), and "
            "pass its name= here."
        )
    grouping = optional_columns(frame, by)
    table = read_columns(frame, [*columns, *grouping, *weight_columns(frame)])
    strata = load_aligned(table, [], groups=columns, by=grouping).counted()
    groups = strata.split(grouping)
    names = panel_names(strata.labels(grouping, strata.group_codes(grouping)[1]))
    panels = []
    for name, group in zip(names, groups, strict=True):
        chart = chart_of(_curves(group, columns), width=_WIDTH, height=_HEIGHT).encode(
            x=alt.X("distance:Q", title="Distance between the members"),
            y=alt.Y("share:Q", title="Share at most this distant", axis={"format": "%"}),
            color=_CURVES.encoding("polyads", symbolType="stroke"),
        )
        note = people_note(group.n, group.weight.sum())
        panels.append(
            chart.mark_line(point={"size": 8}).properties(title=heading(name, note, _WIDTH))
        )
    whole = figure(
        alt.concat(*panels, columns=panels_across(len(panels))),
        title=title,
    )
    return toned(whole, colors)


def _curves(cases: Cases, columns: list[str]) -> pl.DataFrame:
    """Return both cumulative shares, at the real distances. That of random polyads is 1 - V."""
    distance, farther = (cases.groups[name] for name in columns)
    sizes = np.bincount(distance.codes, cases.weight)
    beyond = farther.levels.to_numpy()[farther.codes]
    random = 1 - np.bincount(distance.codes, cases.weight * beyond) / sizes
    steps = np.linspace(0, len(sizes) - 1, min(len(sizes), _MOST_STEPS)).round().astype(np.int64)
    shares = (sizes.cumsum() / sizes.sum(), random)
    return pl.concat(
        pl.DataFrame({"distance": distance.levels[steps], "share": share[steps], "polyads": label})
        for label, share in zip(_CURVES.labels, shares, strict=True)
    )


def alignment(
    frame: AnyFrame, *, colors: Colors = None, title: str | None = "Alignment of two sequences"
) -> Figure:
    """Draw two aligned sequences, with their gaps, above the cost of each edit.

    Parameters
    ----------
    frame
        The table of `alignment`.
    colors, title
        As in `distribution`.

    Examples
    --------
    >>> careers = ps.datasets.careers(50, periods=24).seq.om()
    >>> careers.seq.alignment([1, 2]).seq.plot.alignment().save("alignment.svg")
    """
    sides = ("first", "second")
    needed = [f"{side}_{part}" for side in sides for part in ("period", "state")]
    steps = result_table(frame, ["step", "operation", "cost", *needed], "alignment")
    steps = steps.with_columns(left=pl.col("step") - 0.5, right=pl.col("step") + 0.5)
    present = [steps.drop_nulls(f"{side}_period") for side in sides]
    states = [each[f"{side}_state"] for side, each in zip(sides, present, strict=True)]
    palette = _palette(states, colors)
    cells = pl.concat(
        each.select(
            "left",
            "right",
            row=row,
            period=pl.col(f"{side}_period").cast(pl.String),
            state=_label(f"{side}_state", palette),
        )
        for row, (side, each) in enumerate(zip(sides, present, strict=True))
    )
    scale = alt.Scale(domain=[steps["left"][0], steps["right"][-1]], nice=False)
    edge = {"stroke": "white", "strokeWidth": 0.5 if steps.height <= _MOST_STEPS else 0}
    rows = {"labelExpr": text_at(["First", "Second"]), "ticks": False, "domain": False}
    strips = chart_of(cells, width=_STRIP_WIDTH, height=56).encode(
        x=alt.X("left:Q", scale=scale, axis=None),
        x2="right:Q",
        y=alt.Y("row:O", title=None, axis=rows, scale={"paddingInner": 0.12}),
        color=palette.encoding("state", orient="top", columns=_STATES_ACROSS),
        tooltip=["period:N", "state:N"],
    )
    edits = steps.filter(pl.col("operation") != "match").select(
        "left", "right", "cost", "operation"
    )
    kinds = Palette(("substitute", "delete", "insert"), (INK, "#808080", "#c4c4c4"))
    bars = chart_of(edits, width=_STRIP_WIDTH, height=56).encode(
        x=alt.X("left:Q", scale=scale, title="Step", axis={"grid": False, "tickMinStep": 1}),
        x2="right:Q",
        y=alt.Y("cost:Q", title="Cost", axis={"tickCount": 2}),
        y2=alt.datum(0),
        color=kinds.encoding("operation", orient="bottom"),
    )
    return figure(
        strips.mark_rect(**edge),
        bars.mark_rect(**edge),
        title=title,
        subtitle=f"The edits cost {steps['cost'].sum():.4g} in all. White is a gap.",
        spacing=8,
        resolve={"scale": {"color": "independent"}},
    )


def _palette(states: list[pl.Series], colors: Colors) -> Palette:
    """Colour the states of a result's columns, in which a null is the missing state."""
    dtype = states[0].dtype
    if not isinstance(dtype, pl.Enum):
        raise SeqError(f"{states[0].name!r} has lost its states' order. Compute the table again.")
    missing = any(each.has_nulls() for each in states)
    return palette_for(dtype.categories.to_list(), colors, missing=missing)


def _label(column: str, palette: Palette) -> pl.Expr:
    return pl.col(column).cast(pl.String).fill_null(palette.labels[-1])
