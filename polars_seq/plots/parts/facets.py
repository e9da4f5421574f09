"""A panel for each group of the described cases."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.describe.timelines import Timelines
from polars_seq.plots.parts.chart import Figure, figure, inline, text_at
from polars_seq.plots.parts.colors import Colors, Palette, palette_for
from polars_seq.plots.parts.panels import name_lines, panel_names, panels_across, people_note
from polars_seq.stats.cases import Cases

MAX_MARKS = 2_000_000
_ONE_PANEL = (480, 260)
_ONE_OF_SEVERAL = (250, 170)


@dataclass(frozen=True)
class Facets:
    """The panels' headings, each a list of lines, and their layout in pixels."""

    headings: list[list[str]]
    columns: int
    width: int
    height: int

    def draw(self, panel: Any, table: pl.DataFrame, title: str | None, **resolve: Any) -> Figure:
        """Repeat a chart without data for each value of the table's ``panel``, a group's number."""
        if table.height > MAX_MARKS:
            raise SeqError(
                f"The chart would draw {table.height:,} values, and the limit is {MAX_MARKS:,}. "
                "Use fewer groups in by=, fewer states or coarser periods."
            )
        header = {"labelExpr": text_at(self.headings), "labelPadding": 6}
        grid = alt.FacetChart(
            data=alt.NamedData("described"),
            facet={"field": "panel", "type": "ordinal", "title": None, "header": header},
            spec=panel,
            columns=self.columns,
            spacing={"row": 16, "column": 22},
            resolve={"axis": {"x": "independent"}, **resolve},
        )
        # As a named data set, the values are spared Altair's slow check of each row.
        return figure(grid, title=title, datasets={"described": inline(table)["values"]})


def facets_of(cases: Cases, timelines: Timelines) -> Facets:
    """Head each group's panel with its values and its number of people."""
    if not len(cases):
        raise SeqError(f"There is nothing to draw: no row has data in {timelines.name!r}.")
    keys = cases.labels(list(cases.groups), np.arange(len(cases)))
    width, height = _ONE_PANEL if len(cases) == 1 else _ONE_OF_SEVERAL
    headings = [
        [*name_lines(name or "", width), people_note(n, weight)]
        for name, n, weight in zip(panel_names(keys), cases.people, cases.weight, strict=True)
    ]
    return Facets(headings, _n_columns(keys, len(cases)), width, height)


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
