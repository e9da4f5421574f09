"""Ids by which the people of several frames are matched."""

import polars as pl

from polars_seq.core.errors import SeqError, counted, listing
from polars_seq.core.frames import col


def comparable(name: str, one: pl.DataType, other: pl.DataType) -> pl.Expr:
    """Return a column in a form in which 7, 7.0 and "7" are equal, if its two types differ."""
    if one == other:
        return col(name)
    return col(name).cast(pl.String).str.replace(r"^(-?[0-9]+)\.0$", "$1")


def checked_ids(table: pl.DataFrame, title: str, key: pl.Expr, id: str) -> pl.Series:
    """Return a table's ids in the form of `key`, refusing empty and repeated ones."""
    ids = table.select(key).to_series()
    if ids.has_nulls():
        raise SeqError(
            f"{id!r} is empty in {counted(ids.null_count(), 'row')} of {title}. Fill it in, or "
            "drop those rows."
        )
    if ids.n_unique() < len(ids):
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        raise SeqError(f"{id} {listing(repeated)} repeats in {title}. Keep one row for each.")
    return ids
