"""What all charts with a panel for each group share: their names, number and headings."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.plots.parts.chart import MUTED

MAX_PANELS = 100
MOST_NAMED = 60
NO_VALUE = "(no value)"
_PIXELS_PER_CHARACTER = 7
_PIXELS_PER_SMALL_CHARACTER = 4.6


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


def names_people(n_rows: int, ids: bool | None) -> bool:
    """Tell whether a chart may show ids. Real studies get published, so they have to ask."""
    return n_rows <= MOST_NAMED if ids is None else ids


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
