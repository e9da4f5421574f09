"""Groups of rows, in an order that depends on their values and never on the order of the rows."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats, Integers

_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+)?)", re.ASCII)


@dataclass(frozen=True)
class Groups:
    """A column as integer codes: `levels[codes[i]]` is item i's value, and -1 marks a null."""

    codes: Integers
    levels: pl.Series

    def __len__(self) -> int:
        return len(self.levels)

    def nulls_last(self) -> Integers:
        """Return the codes with a null as one more group, after the others."""
        return self.codes % (len(self) + 1)

    def with_null_level(self) -> Groups:
        """Return the groups with the nulls, if there are any, as one more after the others."""
        if self.codes.min(initial=0) >= 0:
            return self
        return Groups(self.nulls_last(), self.levels.extend_constant(None, 1))

    def among(self, items: Integers) -> Groups:
        """Return the groups of some items, none of them null, with only the levels they have."""
        codes, examples = distinct_tuples([self.codes[items]])
        return Groups(codes, self.levels.gather(self.codes[items[examples]]))

    def members(self) -> list[Integers]:
        """Return the positions of each group's items, in increasing order."""
        return members_of(self.codes, len(self))


def members_of(codes: Integers, n_groups: int) -> list[Integers]:
    """Return the positions that hold each code from 0 up, in increasing order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(n_groups)))[1:]


def natural_key(text: str) -> tuple[list[str | float], str]:
    """Sort text with its numbers by value (``t2`` before ``t10``), and regardless of case."""
    pieces = _NUMBER.split(text)
    return [float(piece) if i % 2 else piece.casefold() for i, piece in enumerate(pieces)], text


def groups_of(column: pl.Series) -> Groups:
    """Code a column by its sorted values: an Enum in its own order, other text naturally."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise SeqError(
            f"Column {column.name!r} has type {column.dtype}, which cannot name groups. "
            "Use a column of numbers, text or Booleans."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
    levels = column.alias("").drop_nulls().unique().sort().alias(column.name)
    if column.dtype in (pl.String, pl.Categorical, pl.Null):
        levels = pl.Series(column.name, sorted(levels, key=natural_key), dtype=column.dtype)
        places = column.cast(pl.Enum(levels.cast(pl.String))).to_physical()
    else:
        places = levels.to_physical().search_sorted(column.to_physical())
    codes = places.cast(pl.Int64).set(column.is_null(), -1).to_numpy(writable=True)
    return Groups(codes, levels)


def distinct_tuples(keys: list[Integers]) -> tuple[Integers, Integers]:
    """Number the distinct tuples of non-negative keys in sorted order.

    Returns each item's number, and for each number the position of one item that has it.
    """
    number = np.zeros(len(keys[0]), dtype=np.int64)
    size = 1
    for key in keys:
        span = int(key.max(initial=0)) + 1
        if span == 1:
            continue
        combined = number * span + key if size > 1 else key.astype(np.int64, copy=False)
        if size * span <= 8 * len(key):  # Marking a small range beats sorting.
            present = np.zeros(size * span, dtype=np.bool_)
            present[combined] = True
            number = (np.cumsum(present) - 1)[combined]
        else:
            number = np.unique(combined, return_inverse=True)[1]
        size = int(number.max(initial=-1)) + 1
        if size == len(key):  # Later keys have no tie left to break.
            break
    if size == 1:
        return number, np.zeros(min(len(number), 1), dtype=np.int64)
    example = np.empty(size, dtype=np.int64)
    example[number[::-1]] = np.arange(len(number))[::-1]
    return number, example


def group_sums(codes: Integers, values: Array, n_groups: int) -> Floats:
    """Add up values by group. Sorting first keeps the rounding independent of row order."""
    if (values[1:] < values[:-1]).any():
        order = np.argsort(values)
        codes = codes[order]
        values = values[order]
    if n_groups == 1:  # Several times as quick as counting into one bin.
        return np.array([values.sum()], dtype=np.float64)
    return np.bincount(codes, weights=values, minlength=n_groups).astype(np.float64, copy=False)
