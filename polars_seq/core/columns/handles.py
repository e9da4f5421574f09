"""The text of a handle, ``om-3fa9c0d1e2b4a5f6#17``: which matrix, and which row of it."""

import re

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame, Integers

_HANDLE = re.compile(r"([a-z][a-z0-9_]*-[0-9a-f]{16})#[0-9]+")


def key_of(handle: object) -> str | None:
    """Return the part of a handle that names its matrix, or None for any other value."""
    match = _HANDLE.fullmatch(handle) if isinstance(handle, str) else None
    return match[1] if match else None


def handle_keys(frame: AnyFrame) -> dict[str, str]:
    """Return the name of each distance column, with the matrix key of its first handle."""
    names = [name for name, dtype in schema_of(frame).items() if dtype == pl.String]
    if isinstance(frame, pl.DataFrame):
        firsts = [frame.get_column(name).first(ignore_nulls=True) for name in names]
    elif names:
        texts = frame.select(pl.selectors.string().first(ignore_nulls=True))
        firsts = list(texts.collect().row(0))
    else:
        firsts = []
    keys = zip(names, map(key_of, firsts), strict=True)
    return {name: key for name, key in keys if key is not None}


def format_handles(name: str, key: str, rows: Integers) -> pl.Series:
    """Return a distance column; a negative row gives a null."""
    row = pl.col("row")
    handle = pl.when(row >= 0).then(pl.lit(f"{key}#") + row.cast(pl.String))
    return pl.DataFrame({"row": rows}).select(handle.alias(name)).to_series()


def parse_handles(column: pl.Series) -> tuple[str, Integers]:
    """Return the matrix key of a distance column, and each row in it (-1 for a null)."""
    first = column.first(ignore_nulls=True)
    key = key_of(first)
    if key is None:
        found = "no value" if first is None else f"values such as {first!r}"
        raise SeqError(
            f"Column {column.name!r} is not a distance column: it holds {found}. "
            "Make one with om() or distance(), and keep at least one row that has a sequence."
        )
    column = column.cast(pl.String)  # From a Categorical, as pandas and Stata may return it.
    digits = column.str.strip_prefix(f"{key}#")
    rows = digits.cast(pl.UInt32, strict=False)
    foreign = column.filter(rows.is_null() | (digits == column)).drop_nulls()
    if len(foreign):
        raise SeqError(
            f"Column {column.name!r} mixes handles of matrix {key} with other values "
            f"({listing(foreign, 3)}), so its rows have no common distance. After a concat, "
            "compute the distance again on the whole frame, with overwrite=True."
        )
    return key, np.asarray(rows.cast(pl.Int64).fill_null(-1).to_numpy(writable=True))
