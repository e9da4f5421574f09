"""The text of a cell, without the padding that editors and exports leave around it."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Iterable

import polars as pl

PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
MARKERS = ("NaN", "nan", "N/A", "n/a", "#N/A", "#NULL!", "NULL", ".")
"""Besides ``NA``, what programs write for a missing number."""


def tidy_rows(rows: Iterable[Iterable[str | None]]) -> list[list[str]]:
    """Strip each cell of a few rows, and compose its accents."""

    @functools.cache
    def tidy(text: str | None) -> str:
        return unicodedata.normalize("NFC", (text or "").strip(PADDING))

    return [list(map(tidy, row)) for row in rows]


def tidy_cells(cells: pl.Expr) -> pl.Expr:
    """Do to a column what `tidy_rows` does to each cell."""
    return cells.str.strip_chars(PADDING).str.normalize("NFC")
