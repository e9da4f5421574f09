"""A panel for each group: their names, number, headings and layout."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.spreading import spread_over_clusters
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.describe.timelines import Missing, Timelines, load_timelines
from polars_seq.plots.parts.chart import MUTED, Figure, figure, inline, text_at
from polars_seq.plots.parts.colors import Colors, Palette, palette_for

MAX_PANELS = 100
MOST_NAMED = 60
NO_VALUE = "(no value)"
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


def panel_name(values: Mapping[str, Any]) -> str | None:
    """Name a group by its value in each grouping column; None if there is no such column."""
    return ", ".join(_value_name(column, value) for column, value in values.items()) or None


def panel_names(keys: Sequence[pl.Series]) -> list[str | None]:
    """Name the panels from their values in each grouping column, refusing too many."""
    n_panels = len(keys[0]) if keys else 1
    check_panels(n_panels, [key.name for key in keys])
    return [panel_name({key.name: key[panel] for key in keys}) for panel in range(n_panels)]


def _value_name(column: str, value: Any) -> str:
    # A name speaks for itself; a number or a "yes" needs its column.
    if isinstance(value, str) and value.lower() not in ("yes", "no") and not value.isdigit():
        return value
    return f"{column}: {NO_VALUE if value is None else value}"


def people_note(n: float, weight: float) -> str:
    """Say how many people a panel has and, if it is another number, their total weight."""
    note = f"n = {n:,.1f}".removesuffix(".0")
    return note if abs(weight - n) < 0.5 else f"{note}, weighted {weight:,.0f}"


def name_lines(name: str, width: int) -> list[str]:
    """Break a panel's name into lines that fit its width."""
    return textwrap.wrap(name, max(width // _PIXELS_PER_CHARACTER, 8), max_lines=3, placeholder="…")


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
        self._headings = [
            [*name_lines(name or "", self.width), people_note(n, weight)]
            for name, n, weight in zip(panel_names(keys), cases.people, cases.weight, strict=True)
        ]

    def draw(self, panel: Any, table: pl.DataFrame, title: str | None, **resolve: Any) -> Figure:
        """Repeat a chart without data for each value of the table's ``panel``, a group's number."""
        if table.height > MAX_MARKS:
            raise SeqError(
                f"The chart would draw {table.height:,} values, and the limit is {MAX_MARKS:,}. "
                "Use fewer groups in by=, fewer states or coarser periods."
            )
        header = {"labelExpr": text_at(self._headings), "labelPadding": 6}
        grid = alt.FacetChart(
            data=alt.NamedData("described"),
            facet={"field": "panel", "type": "ordinal", "title": None, "header": header},
            spec=panel,
            columns=self._columns,
            spacing={"row": 16, "column": 22},
            resolve={"axis": {"x": "independent"}, **resolve},
        )
        # As a named data set, the values are spared Altair's slow check of each row.
        return figure(grid, title=title, datasets={"described": inline(table)["values"]})


def state_palette(timelines: Timelines, colors: Colors) -> Palette:
    """Colour the states; its labels are in the order of the states' codes."""
    return palette_for(timelines.alphabet, colors, missing=None in timelines.states)


def _n_columns(keys: list[pl.Series], n: int) -> int:
    """Give the last of several crossed columns a row of panels; otherwise make a compact grid."""
    if len(keys) > 1:
        across = keys[-1].n_unique()
        if 1 < across <= 6 and n == math.prod(key.n_unique() for key in keys):
            return across
    return panels_across(n)
