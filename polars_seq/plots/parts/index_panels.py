"""The panels of index plots. Each is an image, since thin rectangles leave seams or wash out."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from PIL import Image, ImageColor

from polars_seq.core.typing import AnyFrame, Array, Integers
from polars_seq.plots.parts.chart import INK, Figure, chart_of, figure, text_at
from polars_seq.plots.parts.colors import Colors, domain_colors, palette_for
from polars_seq.plots.parts.index_lines import MOST_LINES, Lines
from polars_seq.plots.parts.panels import grid, heading, people_note, share_note
from polars_seq.plots.parts.time_scale import time_encoding
from polars_seq.sequences.columns import alphabet, time_axis, time_title
from polars_seq.sequences.encoding import cells_of

_LINES_PER_PIXEL = 3
_MOST_COLUMNS = 3000
_LABEL_HEIGHT = 9


class IndexPainter:
    """Draws panels of one sequence column, all with the same colours and time axis."""

    def __init__(self, table: pl.DataFrame, sequence: str, colors: Colors, frame: AnyFrame) -> None:
        """Draw rows of a table. The `frame` that it came from has the title of its time axis."""
        colors = domain_colors(colors, frame, sequence)
        self._title = time_title(frame, sequence)
        self._column = table.get_column(sequence)
        self._axis = time_axis(table, sequence)
        has_missing = self._column.explode(empty_as_null=False, keep_nulls=False).has_nulls()
        self.palette = palette_for(alphabet(self._column.dtype), colors, missing=has_missing)

    def panel(
        self,
        lines: Lines,
        *,
        width: int,
        height: int,
        title: str | None = None,
        label: str | None = None,
        show_n: bool = True,
        show_time: bool = True,
    ) -> alt.Chart:
        """Draw the lines, if `show_n` under a `title` and its n, with a `label` on its left."""
        place = {"start": 0, "end": len(self._axis.labels), "top": 0, "bottom": 1}
        y_scale = {"domain": [0, 1], "reverse": True, "nice": False}
        y_axis = _row_axis(lines, height, label)
        note = people_note(lines.n, lines.weight) + share_note(lines.weight, lines.total)
        return alt.Chart(
            {"values": [{**place, "n": lines.n, "image": self._image(lines, height)}]},
            mark=alt.MarkDef("image", aspect=False, smooth=False, aria=False),
            # With Chart.encode, a chart of many panels takes three times as long to build.
            encoding=alt.FacetedEncoding(
                x=time_encoding(
                    "start", self._axis.labels, width, axis=show_time, title=self._title
                ),
                x2={"field": "end"},
                y={"field": "top", "type": "quantitative", "scale": y_scale, "axis": y_axis},
                y2={"field": "bottom"},
                url={"field": "image", "type": "nominal"},
            ),
            width=width,
            height=height,
            view={"stroke": "#bbbbbb", "strokeWidth": 0.5},
            title=heading(title, note, width) if show_n else alt.Undefined,
        )

    def legend(self, title: str | None = None, **options: Any) -> Any:
        """Return a chart without marks whose legend lists every state."""
        points = chart_of(pl.DataFrame({"state": self.palette.labels}), width=1, height=1)
        colour = self.palette.encoding("state", title, **{"symbolSize": 140, **options})
        return points.mark_square(size=0).encode(color=colour)

    def figure(
        self, panels: Sequence[Any], columns: int, title: str | None, per_row: int | None = None
    ) -> Figure:
        """Lay panels out above the legend."""
        return figure(grid(panels, columns, per_row=per_row), self.legend(), title=title, spacing=0)

    def pixels(self, rows: Integers) -> Array:
        """Return these rows' colours as rows by periods by RGB; white lies outside a sequence."""
        cells = cells_of(self._column.gather(rows))
        starts = self._axis.starts[rows, None]
        periods = np.arange(max(len(self._axis.labels), 1))
        codes = np.full((len(rows), len(periods)), len(self.palette.colors))
        codes[(periods >= starts) & (periods < starts + cells.lengths[:, None])] = cells.codes
        colors = np.array(
            [ImageColor.getrgb(color) for color in (*self.palette.colors, "white")], dtype=np.uint8
        )
        return np.asarray(colors[codes[:, :: math.ceil(len(periods) / _MOST_COLUMNS)]])

    def _image(self, lines: Lines, height: int) -> str:
        if len(lines.rows):
            n_lines = _LINES_PER_PIXEL * height
            n_lines *= math.ceil(min(len(lines.rows), MOST_LINES) / n_lines)
            rows, line_of = np.unique(lines.rows_at(n_lines), return_inverse=True)
            pixels = self.pixels(rows)[line_of]
        else:
            pixels = np.full((1, 1, 3), 255, dtype=np.uint8)
        return image_url(pixels)


def image_url(pixels: Array) -> str:
    """Return rows by columns by RGB as the address of an image, which holds the image itself."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _row_axis(lines: Lines, height: int, label: str | None) -> dict[str, Any]:
    title = label and label.split("\n")
    axis = {"title": title, "titleColor": INK, "grid": False, "domain": False, "ticks": False}
    if lines.ids is None or len(lines.ids) * _LABEL_HEIGHT > height:
        return axis | {"labels": False}
    middles = (np.cumsum(lines.shares) - lines.shares / 2).tolist()
    return axis | {
        "values": middles,
        "labelExpr": text_at(lines.ids, f"indexof({middles}, datum.value)"),
        "labelFontSize": 9,
        "labelLimit": 60,
        "labelOverlap": "greedy",
    }
