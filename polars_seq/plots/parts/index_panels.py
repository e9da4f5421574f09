"""One panel of an index plot. It is an image: thin rectangles would leave seams or wash out."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from PIL import Image, ImageColor

from polars_seq.core.typing import Array, Integers
from polars_seq.plots.parts.chart import INK, Figure, figure, text_at
from polars_seq.plots.parts.colors import Colors, palette_for
from polars_seq.plots.parts.index_rows import MOST_LINES, Stack
from polars_seq.plots.parts.panels import heading, people_note
from polars_seq.plots.parts.time_scale import time_encoding
from polars_seq.sequences.columns import alphabet, time_axis
from polars_seq.sequences.encoding import cells_of

_LINES_PER_PIXEL = 3
_MOST_COLUMNS = 3000
_LABEL_HEIGHT = 9


class IndexPainter:
    """Draws panels of one sequence column, all with the same colours and time axis."""

    def __init__(self, table: pl.DataFrame, sequence: str, colors: Colors = None) -> None:
        self._column = table.get_column(sequence)
        self._axis = time_axis(table, sequence)
        has_missing = self._column.explode(empty_as_null=False, keep_nulls=False).has_nulls()
        self.palette = palette_for(alphabet(self._column.dtype), colors, missing=has_missing)

    def panel(
        self,
        stack: Stack,
        *,
        width: int,
        height: int,
        title: str | None = None,
        label: str | None = None,
        show_n: bool = True,
        show_time: bool = True,
    ) -> alt.Chart:
        """Draw a stack, under a `title` and its n, with a `label` on its left."""
        place = {"start": 0, "end": len(self._axis.labels), "top": 0, "bottom": 1}
        y_scale = {"domain": [0, 1], "reverse": True, "nice": False}
        return alt.Chart(
            {"values": [{**place, "n": stack.n, "image": self._image(stack, height)}]},
            mark=alt.MarkDef("image", aspect=False, smooth=False, aria=False),
            encoding=alt.FacetedEncoding(
                x=time_encoding("start", self._axis.labels, width, axis=show_time),
                x2={"field": "end"},
                y={
                    "field": "top",
                    "type": "quantitative",
                    "scale": y_scale,
                    "axis": _row_axis(stack, height, label),
                },
                y2={"field": "bottom"},
                url={"field": "image", "type": "nominal"},
            ),
            width=width,
            height=height,
            view={"stroke": "#bbbbbb", "strokeWidth": 0.5},
            title=heading(title, people_note(stack.n, stack.weight) if show_n else "", width)
            if show_n or title is not None
            else alt.Undefined,
        )

    def legend(self, title: str | None = None, **options: object) -> alt.Chart:
        """Return a chart without marks whose legend lists every state."""
        points = alt.Chart(
            {"values": [{"state": label} for label in self.palette.labels]}, width=1, height=1
        )
        colour = self.palette.encoding("state", title, **{"symbolSize": 140, **options})
        chart: alt.Chart = points.mark_square(size=0).encode(color=colour)
        return chart

    def figure(self, panels: Sequence[Any], columns: int, title: str | None) -> Figure:
        """Lay panels out above the legend."""
        return figure(grid(panels, columns), self.legend(), title=title, spacing=0)

    def pixels(self, rows: Integers) -> Array:
        """Return these rows' colours as rows by periods by RGB; white lies outside a sequence."""
        cells = cells_of(self._column.gather(rows))
        starts = self._axis.starts[rows, None]
        periods = np.arange(max(len(self._axis.labels), 1))
        grid = np.full((len(rows), len(periods)), len(self.palette.colors))
        grid[(periods >= starts) & (periods < starts + cells.lengths[:, None])] = cells.codes
        colors = np.array(
            [ImageColor.getrgb(color) for color in (*self.palette.colors, "white")], dtype=np.uint8
        )
        return np.asarray(colors[grid[:, :: math.ceil(len(periods) / _MOST_COLUMNS)]])

    def _image(self, stack: Stack, height: int) -> str:
        if len(stack.rows):
            n_lines = _LINES_PER_PIXEL * height
            n_lines *= math.ceil(min(len(stack.rows), MOST_LINES) / n_lines)
            rows, line_of = np.unique(stack.lines(n_lines), return_inverse=True)
            pixels = self.pixels(rows)[line_of]
        else:
            pixels = np.full((1, 1, 3), 255, dtype=np.uint8)
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG", compress_level=3)
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _row_axis(stack: Stack, height: int, label: str | None) -> dict[str, Any]:
    axis: dict[str, Any] = {
        "title": label and label.split("\n"),
        "titleColor": INK,
        "grid": False,
        "domain": False,
        "ticks": False,
    }
    if stack.ids is None or len(stack.ids) * _LABEL_HEIGHT > height:
        return axis | {"labels": False}
    middles = (np.cumsum(stack.shares) - stack.shares / 2).tolist()
    return axis | {
        "values": middles,
        "labelExpr": text_at(stack.ids, f"indexof({middles}, datum.value)"),
        "labelFontSize": 9,
        "labelLimit": 60,
        "labelOverlap": "greedy",
    }


def grid(panels: Sequence[Any], columns: int) -> alt.ConcatChart:
    """Lay panels out row by row, aligned, each with its own scales."""
    independent = {"scale": {"x": "independent", "y": "independent"}}
    return alt.ConcatChart(
        concat=list(panels), columns=columns, spacing={"row": 8, "column": 14}, resolve=independent
    )
