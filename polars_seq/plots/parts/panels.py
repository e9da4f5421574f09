"""What all charts with a panel for each group share: their names, number and headings."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from polars_seq.core.errors import SeqError, listing
from polars_seq.plots.parts.chart import MUTED

MAX_PANELS = 100
MOST_NAMED = 60
_PIXELS_PER_CHARACTER = 7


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


def _value_name(column: str, value: Any) -> str:
    # A name speaks for itself; a number or a "yes" needs its column.
    if isinstance(value, str) and value.lower() not in ("yes", "no") and not value.isdigit():
        return value
    return f"{column}: {'(no value)' if value is None else value}"


def names_people(n_rows: int, ids: bool | None) -> bool:
    """Tell whether a chart may show ids. Real studies get published, so they have to ask."""
    return n_rows <= MOST_NAMED if ids is None else ids


def people_note(n: float) -> str:
    """Say how many people a panel stands for."""
    return f"n = {n:,.1f}".removesuffix(".0")


def name_lines(name: str, width: int) -> list[str]:
    """Break a panel's name into lines that fit its width."""
    return textwrap.wrap(name, max(width // _PIXELS_PER_CHARACTER, 8), max_lines=3, placeholder="…")


def heading(name: str | None, note: str, width: int) -> Any:
    """Return a panel's title: its name, if it has one, above a note in grey."""
    look = {"offset": 3, "frame": "group", "limit": width}
    if name is None:
        return {"text": note, "fontSize": 10, "fontWeight": "normal", "color": MUTED, **look}
    lines = name_lines(name, width)
    return {"text": lines, "subtitle": note, "fontSize": 12, "subtitleFontSize": 10, **look}
