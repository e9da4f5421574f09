"""The look that all charts share, and saving them offline with users' text kept as text."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame

INK = "#222222"
MUTED = "#6b6b6b"
SHADES = ("#f7fbff", "#08519c")
_FORMATS = ("png", "svg", "pdf", "html", "json")
# The menu's link to the online editor would send the chart's data to another site.
_EMBED = {"actions": {"export": True, "source": False, "compiled": False, "editor": False}}
_LOOK = {
    "background": "white",
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "padding": 12,
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED},
    "axis": {
        "domainColor": "#999999",
        "tickColor": "#999999",
        "gridColor": "#ececec",
        "labelColor": INK,
        "labelLimit": 260,
        "titleColor": INK,
        "titleFontWeight": "normal",
    },
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "labelColor": INK},
    "legend": {"labelFontSize": 11, "labelLimit": 260, "titleFontWeight": "normal"},
}


class ScriptSafeEncoder(json.JSONEncoder):
    """Writes JSON that cannot close the ``<script>`` element that it stands in."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


class Figure(alt.VConcatChart):
    """An Altair chart whose files need no option and no network."""

    def save(self, fp: Any, format: Any = None, *arguments: Any, **options: Any) -> None:
        """Save as PNG, SVG, PDF, HTML or JSON, by the path's suffix. Options are Altair's."""
        if isinstance(fp, str | os.PathLike):
            fp = Path(fp).expanduser()
            format = format or fp.suffix.lower().lstrip(".")
            if not fp.parent.is_dir():
                raise SeqError(f"The folder {str(fp.parent)!r} does not exist. Create it first.")
        if format not in _FORMATS:
            raise SeqError(
                f"A chart cannot be saved as {format!r}. End the path in one of {_FORMATS}."
            )
        if format == "html":
            options = _html_options(options)
        elif format == "png" and "scale_factor" not in options:
            options.setdefault("ppi", 216)
        super().save(fp, format, *arguments, **options)

    def to_html(self, *arguments: Any, **options: Any) -> str:
        """Return a page that draws the chart offline."""
        return super().to_html(*arguments, **_html_options(options))

    def _repr_mimebundle_(self, *arguments: Any, **options: Any) -> Any:
        # Altair's own notebook output loads scripts from the network, and does not escape labels.
        import vl_convert

        image = vl_convert.vegalite_to_png(self.to_dict(), scale=2)
        width = int.from_bytes(image[16:20]) // 2  # These bytes of a PNG hold its width.
        return {"image/png": image}, {"image/png": {"width": width}}


def _html_options(options: dict[str, Any]) -> dict[str, Any]:
    json_options = {**(options.get("json_kwds") or {}), "cls": ScriptSafeEncoder}
    return {"inline": True, "embed_options": _EMBED, **options, "json_kwds": json_options}


def figure(
    *parts: Any, title: str | None = None, subtitle: str | list[str] | None = None, **layout: Any
) -> Figure:
    """Stack Altair charts into a finished figure, in the shared look."""
    if title is not None:
        layout["title"] = alt.Title(title, subtitle=subtitle or alt.Undefined)
    return Figure(vconcat=list(parts), config=_LOOK, **layout)


def text_at(texts: Sequence[Any], position: str = "datum.value") -> str:
    """Return a Vega expression for one of the texts. As JSON, whatever they hold stays text."""
    return f"{json.dumps(list(texts))}[{position}]"


def inline(table: pl.DataFrame) -> dict[str, Any]:
    """Return a tidy frame as a chart's data. Give it fixed column names, never a user's."""
    return {"values": json.loads(table.write_json())}


def chart_of(table: pl.DataFrame, **properties: Any) -> Any:
    """Start a chart of a tidy frame."""
    return alt.Chart(inline(table), **properties)


def levels_of(column: pl.Series) -> list[str]:
    """Return a column's distinct values as text, in the order in which they come."""
    return column.cast(pl.String).unique(maintain_order=True).to_list()


def white_on_dark(is_dark: Any) -> Any:
    """Colour the figures in a shaded table so that they can be read."""
    return alt.when(is_dark).then(alt.value("white")).otherwise(alt.value(INK))


def result_table(frame: AnyFrame, needed: Sequence[str], method: str) -> pl.DataFrame:
    """Return the table of a method, refusing any other frame."""
    if absent := [name for name in needed if name not in schema_of(frame)]:
        raise SeqError(
            f"This chart draws the table of .seq.{method}(), but the frame lacks "
            f"{listing(absent)}. Call that first."
        )
    table = frame.lazy().collect()
    if table.is_empty():
        raise SeqError(f"The table of {method}() has no rows, so there is nothing to draw.")
    return table
