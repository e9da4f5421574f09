"""Reading users' files and tables."""

from __future__ import annotations

import os

import polars as pl


def read(source: str | os.PathLike[str]) -> pl.DataFrame:
    """Read a CSV file."""
    return pl.read_csv(source, infer_schema_length=None, glob=False)
