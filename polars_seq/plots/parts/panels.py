"""A panel for each group: their names, number, headings and layout."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.spreading import spread_over_clusters
from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, listing, whole_number
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.describe.timelines import Missing, Timelines, load_timelines
from polars_seq.plots.output.specs import layout_hints
from polars_seq.plots.parts.chart import MUTED, Figure, figure, inline, text_at
from polars_seq.plots.parts.colors import Colors, Palette, domain_colors, palette_for
from polars_seq.plots.parts.labels import NO_VALUE
from polars_seq.plots.parts.time_scale import time_encoding
from polars_seq.sequences.columns import time_title

Order: TypeAlias = str | Sequence[Any] | None
MAX_PANELS = 100
MOST_NAMED = 60
_PIXELS_PER_CHARACTER = 7
_PIXELS_PER_SMALL_CHARACTER = 4.6
MAX_MARKS = 2_000_000
_ONE_PANEL = (480, 260)
_ONE_OF_SEVERAL = (250, 170)


def check_panels(n_panels: int, by: Sequence[str]) -> None:
    """Refuse a grouping with too many groups to draw."""
    if n_panels > MAX_PANELS:
        raise SeqError(
            f"{listing(by)} would make {n_panels:,} panels, and the limit is {MAX_PANELS}. Merge "
            "values, as with cut(), or filter the rows."
        )


def panels_across(n_panels: int) -> int:
    """Return how many panels to put in a row."""
    return n_panels if n_panels <= 4 else max(3, math.ceil(math.sqrt(n_panels)))


def grid(
    panels: Sequence[Any],
    columns: int,
    *,
    per_row: int | None = None,
    share_rows: bool = False,
    **layout: Any,
) -> alt.ConcatChart:
    """Lay panels out row by row, each with its own scales.

    A narrow page may take fewer `columns`, but `per_row` replaces them and holds on any page.
    With `share_rows`, only the first panel of a row labels the vertical axis.
    """
    resolve = {"scale": {"x": "independent", "y": "independent"}}
    if share_rows:
        resolve["axis"] = {"y": "shared"}
    layout |= _row_length(columns, per_row)
    spacing = {"row": 8, "column": 14}
    return alt.ConcatChart(concat=list(panels), spacing=spacing, resolve=resolve, **layout)


def faceted(panel: Any, headings: Sequence[list[str]], per_row: int | None) -> Any:
    """Repeat a chart for each value of its data's ``panel``, which numbers the headings."""
    header = alt.Header(labelExpr=text_at(headings), labelLimit=panel["width"])
    facet = alt.Facet("panel:O", title=None, header=header)
    return panel.facet(facet, **_row_length(4, per_row)).resolve_axis(x="independent")


def _row_length(columns: int, per_row: int | None) -> dict[str, Any]:
    if per_row is None:
        return {"columns": columns}
    return {"columns": whole_number("per_row", per_row), "description": layout_hints(fixed=True)}


def panel_order(order: Order, keys: Sequence[pl.Series], weights: Sequence[float]) -> list[int]:
    """Return the groups' numbers as they are drawn: by size, or the listed ones first."""
    numbers = list(range(len(weights)))
    if order is None:
        return numbers
    if not keys:
        raise SeqError("order arranges the panels of groups. Give by= too, or leave it out.")
    if isinstance(order, str) and order == "size":
        return sorted(numbers, key=lambda number: -float(f"{weights[number]:.12g}"))
    groups = [tuple(str(key[number]) for key in keys) for number in numbers]
    wanted = [tuple(map(str, as_list(value))) for value in as_list(order)]
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(groups):
        known = [group[0] if len(keys) == 1 else group for group in groups]
        raise SeqError(f"order must be 'size', or list some of {listing(known, 12)} once each.")
    first = [groups.index(group) for group in wanted]
    return first + [number for number in numbers if number not in first]


def panel_name(values: Mapping[str, Any]) -> str | None:
    """Name a group by its value in each grouping column; None if there is no such column."""
    return ", ".join(_value_name(column, value) for column, value in values.items()) or None


def panel_names(keys: Sequence[pl.Series]) -> list[str | None]:
    """Name the panels from their values in each grouping column, refusing too many."""
    n_panels = len(keys[0]) if keys else 1
    check_panels(n_panels, [key.name for key in keys])
    return [panel_name({key.name: key[panel] for key in keys}) for panel in range(n_panels)]


def result_panels(
    table: pl.DataFrame, own_columns: Sequence[str]
) -> list[tuple[str | None, pl.DataFrame]]:
    """Split a method's table by the columns of ``by=``, which stand before its own."""
    by = table.columns[: min(map(table.columns.index, own_columns))]
    parts = table.partition_by(pl.selectors.by_name(by)) if by else [table]
    check_panels(len(parts), by)
    return [(panel_name({name: part[name][0] for name in by}), part) for part in parts]


def _value_name(column: str, value: Any) -> str:
    # A name speaks for itself; a number or a "yes" needs its column.
    if isinstance(value, str) and value.lower() not in ("yes", "no") and not value.isdigit():
        return value
    return f"{column}: {NO_VALUE if value is None else value}"


def people_note(n: float, weight: float) -> str:
    """Say how many people a panel has and, if it is another number, their total weight."""
    # Imputations and memberships make fractions of people, which matter only among a few.
    note = f"n = {n:,.0f}" if n >= 10 else f"n = {n:.1f}".removesuffix(".0")
    return note if abs(weight - n) < 0.5 else f"{note}, weighted {weight:,.0f}"


def share_note(weight: float, total: float) -> str:
    """Say what share of all the weight a group has, unless it is the only one."""
    if not 0 < weight < total * (1 - 1e-9):
        return ""
    share = weight / total
    return " (<1%)" if share <= 0.005 else " (>99%)" if share >= 0.995 else f" ({share:.0%})"


def name_lines(name: str, width: int) -> list[str]:
    """Break a panel's name into lines that fit its width."""
    letters = max(width // _PIXELS_PER_CHARACTER, 8)
    return textwrap.wrap(name, letters, max_lines=4, placeholder="…", break_on_hyphens=False)


def heading(name: str | None, note: str, width: int) -> Any:
    """Return a panel's title: its name, if it has one, above a note in grey."""
    look = {"offset": 3, "frame": "group", "limit": width}
    notes = note.split("; ") if len(note) * _PIXELS_PER_SMALL_CHARACTER > width else note
    if name is None:
        return {"text": notes, "fontSize": 10, "fontWeight": "normal", "color": MUTED, **look}
    lines = name_lines(name, width)
    return {"text": lines, "subtitle": notes, "fontSize": 12, "subtitleFontSize": 10, **look}


class Facets:
    """The described cases, and a panel for each group, headed by its values and its people."""

    def __init__(
        self,
        frame: AnyFrame,
        sequence: str | None,
        by: Columns | None,
        missing: Missing,
        membership: str | None = None,
        *,
        per_row: int | None = None,
        order: Order = None,
    ) -> None:
        soft = None if membership is None else membership_columns(frame, membership)
        cases, timelines = load_timelines(frame, sequence, by, missing, soft.names if soft else ())
        if not len(cases):
            raise SeqError(f"There is nothing to draw: no row has data in {timelines.name!r}.")
        if soft:
            cases, _ = spread_over_clusters(cases, soft)
        self.cases = cases
        self.timelines = timelines
        self.width, self.height = _ONE_PANEL if len(cases) == 1 else _ONE_OF_SEVERAL
        keys = cases.labels(list(cases.groups), np.arange(len(cases)))
        self._columns = _n_columns(keys, len(cases))
        self._per_row = per_row
        self._time_title = time_title(frame, timelines.name)
        self._order = panel_order(order, keys, cases.weight.tolist())
        self.names = panel_names(keys)
        self._notes = [
            people_note(n, weight) + share_note(weight, cases.weight.sum())
            for n, weight in zip(cases.people, cases.weight, strict=True)
        ]

    def time(self, field: str) -> alt.X:
        """Place a field of positions on the time axis."""
        return time_encoding(field, self.timelines.periods, self.width, title=self._time_title)

    def draw(self, panel: Any, table: pl.DataFrame, title: str | None, **resolve: Any) -> Figure:
        """Repeat a chart without data for each value of the table's ``panel``, a group's number.

        The panels share their vertical axis, unless `resolve` makes its scale independent.
        """
        if table.height > MAX_MARKS:
            raise SeqError(
                f"The chart would draw {table.height:,} values, and the limit is {MAX_MARKS:,}. "
                "Use fewer groups in by=, fewer states or coarser periods."
            )
        panels = []
        for number in self._order:
            own = panel.copy(deep=False)
            own["title"] = heading(
                self.names[number], self._notes[number], max(panel["width"], self.width)
            )
            own["transform"] = [{"filter": {"field": "panel", "equal": number}}]
            panels.append(own)
        is_shared = resolve.get("scale", {}).get("y") != "independent"
        laid_out = grid(panels, self._columns, per_row=self._per_row, share_rows=is_shared)
        return figure(laid_out, title=title, data=inline(table))


def state_palette(timelines: Timelines, colors: Colors, frame: AnyFrame) -> Palette:
    """Colour the states; its labels are in the order of the states' codes."""
    colors = domain_colors(colors, frame, timelines.name)
    return palette_for(timelines.alphabet, colors, missing=None in timelines.states)


def _n_columns(keys: list[pl.Series], n: int) -> int:
    """Give the last of several crossed columns a row of panels; otherwise make a compact grid."""
    if len(keys) > 1:
        across = keys[-1].n_unique()
        if 1 < across <= 6 and n == math.prod(key.n_unique() for key in keys):
            return across
    return panels_across(n)
