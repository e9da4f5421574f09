"""A table as it is printed: cells of plain text, which each format escapes in its own way."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

UNDEFINED = "–"
_MOST_DECIMALS = 10
# XML cannot hold control characters, and a blank line would end a cell in LaTeX.
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")


class Heading(NamedTuple):
    """The text above one column or several."""

    text: str
    span: int = 1


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    """One for each column, or a single one that heads the rows below it."""
    indented: bool = False
    ruled: bool = False
    """Whether a line is drawn above it."""


@dataclass(frozen=True)
class Grid:
    headings: Sequence[Sequence[Heading]]
    rows: Sequence[Row]
    alignment: str
    """A letter for each column, as in LaTeX: ``l``, ``c`` or ``r``."""
    notes: Sequence[str] = ()
    title: str = ""


def one_line(text: str) -> str:
    return _BREAKS.sub(" ", text)


def number(value: float | None, decimals: int, *, thousands: bool = False) -> str:
    """Round a number for print, with a true minus sign, and none before a zero."""
    if value is None or math.isnan(value):
        return UNDEFINED
    return format(value, f"z{',' * thousands}.{decimals}f").replace("-", "−")


def people(value: float | None) -> str:
    """Print a number of people, which frequency weights or imputations can make a fraction."""
    return number(value, 1 if value and round(value, 6) % 1 else 0, thousands=True)


def decimals_for(values: Iterable[float | None], usual: int, significant: int = 1) -> int:
    """Return the usual decimals, or as many more as show the first digits of the largest value."""
    largest = max((abs(value) for value in values if value and math.isfinite(value)), default=1)
    needed = significant - 1 - math.floor(math.log10(largest))
    return max(usual, needed) if needed <= _MOST_DECIMALS else usual


def nested_headings(columns: Sequence[Sequence[str]]) -> list[list[Heading]]:
    """Turn each column's texts, outermost first, into rows in which equal neighbours are merged."""
    depth = len(columns[0])
    rows = []
    for level in range(1, depth):
        runs = groupby(tuple(column[:level]) for column in columns)
        rows.append([Heading(path[-1], len(list(run))) for path, run in runs])
    return [*rows, [Heading(column[-1]) for column in columns]]
