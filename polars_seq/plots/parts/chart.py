"""Making a figure of tidy frames, with users' text kept as text."""

import json
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import altair as alt
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.plots.output.figure import Figure
from polars_seq.plots.output.look import INK, MUTED

__all__ = ["INK", "MUTED", "Figure"]  # Charts import these from here, with the rest.

SHADES = ("#f7fbff", "#08519c")
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
Tone: TypeAlias = Literal["grey", "gray"] | None


def figure(
    *parts: Any, title: str | None = None, subtitle: str | list[str] | None = None, **layout: Any
) -> Figure:
    """Stack Altair charts into a finished figure. Without a title, it has no subtitle."""
    if title:
        layout["title"] = alt.Title(title, subtitle=subtitle or alt.Undefined)
    whole = Figure(vconcat=[], **layout)
    whole.vconcat = list(parts)  # The constructor would copy each part, and all of its data.
    return whole


def subheading(text: str | None, note: Any = alt.Undefined) -> Any:
    """Return the title of a panel that stands for no group of people, if it has one."""
    if text is None:
        return alt.Undefined
    return alt.Title(text, subtitle=note, fontSize=12, subtitleFontSize=10, frame="group")


def toned(chart: Figure, colors: Tone) -> Figure:
    """Turn a chart whose colours stand for no category to grey, if that was asked for."""
    check_choice("colors", colors, (None, "grey", "gray"))
    return chart if colors is None else chart.edited(grey=True)


def text_at(texts: Sequence[Any], position: str = "datum.value") -> str:
    """Return a Vega expression for one of the texts. As JSON, whatever they hold stays text."""
    return f"{json.dumps(list(texts))}[{position}]"


def inline(table: pl.DataFrame) -> dict[str, Any]:
    """Return a tidy frame as a chart's data. Give it fixed column names, never a user's."""
    return {"values": json.loads(table.write_json())}


def chart_of(table: pl.DataFrame, **properties: Any) -> Any:
    """Start a chart of a tidy frame."""
    return alt.Chart(inline(table), **properties)


def tooltips(*fields: str | alt.Tooltip) -> list[alt.Tooltip]:
    """Return a tooltip's fields as channels. Altair takes 3 ms to make one of each text."""
    return [alt.Tooltip(field) if isinstance(field, str) else field for field in fields]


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
