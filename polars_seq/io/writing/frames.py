"""Writing a frame in the format that its file's extension names."""

import os
import re
from pathlib import Path

import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.io.paths import PARQUET
from polars_seq.io.writing.spreadsheets import as_csv, as_workbook
from polars_seq.io.writing.targets import checked_target, written_whole
from polars_seq.sequences.columns import (
    period_labels,
    sequence_columns,
    time_title,
    title_column,
    with_time_axis,
)
from polars_seq.sequences.reshape.wide import to_wide

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_STATISTICAL = (".dta", ".sav")
_SUFFIXES = (*_STATISTICAL, *_SEPARATORS, ".xlsx", *PARQUET)
_LONGEST_NAME = 32


def write(frame: AnyFrame, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a frame as a Stata, SPSS, CSV, Excel or Parquet file, and return its path.

    Parquet holds the frame as it is. In the others, a sequence column ``work`` becomes a column
    for each period (``work_1``, ``work_2``), and distance columns are left out. In Stata and SPSS,
    states and other Enums get value labels, and codes from 1 in their order; labels that are whole
    numbers are their own codes. The file is whole or absent, and only its owner may read it.

    Parameters
    ----------
    path
        Ends in ``.dta``, ``.sav``, ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``.
    overwrite
        Replace a file of that name.

    Examples
    --------
    >>> lives = pl.DataFrame({"id": [7], "text": ["school-job"]}).seq.from_text("text", name="work")
    >>> ps.read(ps.write(lives, "lives.dta")).rows(named=True)
    [{'id': 7, 'work_1': 'school', 'work_2': 'job'}]
    """
    if not schema_of(frame):
        raise SeqError("The frame has no column, so there is nothing to write.")
    target = checked_target(path, _SUFFIXES, overwrite=overwrite)
    with written_whole(target) as temporary:
        _write(frame, temporary, target.suffix.lower())
    return target


def _write(frame: AnyFrame, path: Path, suffix: str) -> None:
    if suffix in PARQUET:
        with path.open("wb") as file:  # Python's file reports a failed last write.
            frame.lazy().sink_parquet(file)
        return
    table, periods = _with_periods(frame.lazy().collect(), as_names=suffix in _STATISTICAL)
    if suffix in _STATISTICAL:
        from polars_seq.io.writing.statistical import write_statistical

        write_statistical(table, path, suffix, periods)
    elif suffix == ".xlsx":
        path.write_bytes(as_workbook(table))
    else:
        path.write_bytes(as_csv(table, _SEPARATORS[suffix]).encode())


def _with_periods(table: pl.DataFrame, *, as_names: bool) -> tuple[pl.DataFrame, dict[str, str]]:
    """Put each sequence's periods in its place, and return a title for each of those columns."""
    sequences = sequence_columns(table)
    inputs = {name for sequence in sequences for name in with_time_axis(table, sequence)}
    inputs |= {title_column(name) for name in sequences if time_title(table, name) is not None}
    left_out = inputs | handle_keys(table).keys()
    columns = []
    titles: dict[str, str] = {}
    for column in table:
        if column.name in sequences:
            labels = period_labels(table, column.name)
            names = _period_names(column.name, labels, as_names=as_names)
            if taken := sorted(set(names) & {*table.columns, *titles}):
                raise SeqError(
                    f"The periods of {column.name!r} need the names {listing(taken, 3)}, which "
                    "other columns have. Rename those, or the sequence column with seq.rename()."
                )
            wide = to_wide(table[with_time_axis(table, column.name)], column.name, prefix="\0")
            columns += [period.alias(name) for period, name in zip(wide, names, strict=True)]
            titles |= {
                name: f"{column.name}, {label}" for name, label in zip(names, labels, strict=True)
            }
        elif column.name not in left_out:
            columns.append(column)
    return pl.DataFrame(columns), titles


def _period_names(sequence: str, labels: list[str], *, as_names: bool) -> list[str]:
    """Name periods by their labels or, where a variable's name cannot show those, by position."""
    names = [f"{sequence}_{label}" for label in labels]
    if not as_names:
        return names
    names = [re.sub(r"\W+", "_", name) for name in names]
    is_lossy = any(re.match(r"-|\d+\.\d", label) for label in labels)
    is_lossy |= len(set(names)) < len(names)
    if is_lossy or any(len(name.encode()) > _LONGEST_NAME for name in names):
        return [f"{sequence[: _LONGEST_NAME - 6]}_{place + 1}" for place in range(len(labels))]
    return names
