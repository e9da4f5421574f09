"""The text of cells, and the header among the first rows of a text file or a sheet."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, warn

PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
MARKERS: tuple[str, ...] = (
    "NaN",
    "nan",
    "N/A",
    "n/a",
    "#N/A",
    "#NULL!",
    "#DIV/0!",
    "NULL",
    ".",
    "._",
)
MARKERS += tuple(f".{letter}" for letter in string.ascii_letters)
"""Besides ``NA``, what programs write for a missing number. Stata has ``.a``, and SAS ``.A``."""
SAMPLE_ROWS = 80
_WORD = re.compile(r"\w+")
_MOST_TITLE_ROWS = 50


def tidy_rows(rows: Iterable[Iterable[str | None]]) -> list[list[str]]:
    """Strip each cell of a few rows, and compose its accents."""
    return [
        [unicodedata.normalize("NFC", (cell or "").strip(PADDING)) for cell in row] for row in rows
    ]


def tidy_cells(cells: pl.Expr) -> pl.Expr:
    """Do to a column what `tidy_rows` does to each cell."""
    return cells.str.strip_chars(PADDING).str.normalize("NFC")


@dataclass(frozen=True)
class Header:
    """The header's row (from 1; 0 for none), and each column's name, which may be empty."""

    row: int
    names: list[str]


def find_header(
    rows: Sequence[Sequence[str]], header_row: int | None, source: str, *, quoted: bool = False
) -> Header:
    """Find the header among rows of tidy cells, or check the one (from 1) that the user gave."""
    if not any(map(any, rows)):
        raise SeqError(f"{source} is empty. Export the data again.")
    if header_row == 0:
        return Header(0, [f"column_{place + 1}" for place in range(max(map(len, rows)))])
    position = _first_full_row(rows, source) if header_row is None else header_row - 1
    if position >= len(rows) or not any(rows[position]):
        raise SeqError(f"Row {header_row} of {source} is empty. Check header_row=.")
    names = list(rows[position])
    body = [row for row in rows[position + 1 :] if any(row) and row != names]
    if _has_row_names(names, body, quoted):
        names.insert(0, "")
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise SeqError(
            f"The header of {source} (row {position + 1}) has {listing(repeated)} more than once. "
            "Give each column its own name. If another row is the header, pass header_row=, or "
            "header_row=0 if there is none."
        )
    if header_row is None and _is_like_data(names, body):
        warn(
            f"The header of {source} looks like a row of data: {listing(names, 4)}. Pass "
            f"header_row=0 if the file has no header, or header_row={position + 1} if this is it."
        )
    return Header(position + 1, names)


def _is_like_data(names: list[str], body: list[Sequence[str]]) -> bool:
    """Tell whether most names, other than periods 1, 2, 3, are made of their columns' words."""
    alike = []
    for place, name in enumerate(names):
        below = " ".join(row[place] for row in body if place < len(row))
        if name and set(_WORD.findall(name) or [name]) <= set(_WORD.findall(below)):
            alike.append(name)
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 9]
    are_periods = len(numbers) >= max(2, len(names) - 1) and numbers == sorted(numbers)
    are_periods &= names[-1].isdecimal()
    return 2 * len(alike) >= len(names) + (len(names) == 2) and not are_periods


def _first_full_row(rows: Sequence[Sequence[str]], source: str) -> int:
    """Return the first row that names most columns; titles and notes above it fill fewer."""
    used = {place for row in rows for place, cell in enumerate(row) if cell}
    corner = min(used)  # Blank above R's row names, and in a table of costs.
    filled = [sum(map(bool, row)) + (any(row[corner + 1 :]) and not row[corner]) for row in rows]
    # One overlong row must not make the header look like a title.
    lengths = sorted(len(row) for row, n in zip(rows, filled, strict=True) if n > 1)
    width = min(len(used), lengths[-2] if len(lengths) > 2 else len(used))
    top = filled[:_MOST_TITLE_ROWS]
    position = next((i for i, n in enumerate(top) if n > width / 2), top.index(max(top)))
    full = next((i for i, n in enumerate(top) if n >= width), position)
    if full > position and (not filled[full - 1] or _heads_numbers(rows[full : full + 2])):
        position = full  # Above it are notes and an empty row, or names for groups of columns.
    if skipped := [row for row in rows[:position] if sum(map(bool, row)) > 1]:
        warn(
            f"Row {position + 1} of {source} is taken as the header, and "
            f"{counted(len(skipped), 'row')} above it as notes: {listing(skipped[0], 4)}. "
            "Pass header_row= to confirm or change that."
        )
    return position


def _heads_numbers(pair: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row of words stands above one with numbers or dates."""
    return [any(cell[:1].isdigit() for cell in row) for row in pair] == [False, True]


def _has_row_names(names: list[str], body: list[Sequence[str]], quoted: bool) -> bool:
    """Recognise R's write.table(), whose header has no cell above the row names."""
    firsts = [row[0] for row in body]
    return (
        all(len(row) == len(names) + 1 for row in body)
        and any(row[-1] for row in body)
        and len(set(firsts)) == len(firsts)
        and (quoted or all(map(str.isdigit, firsts)))
    )
