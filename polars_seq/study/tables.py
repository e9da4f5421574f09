"""A frame to and from a study's Parquet file, with what its handles need."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, read_columns, schema_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.lineage import certain_origins, remember
from polars_seq.core.typing import AnyFrame, Array
from polars_seq.matrices.handles import Entry, keeping_handles_valid, lookup
from polars_seq.matrices.store import load_later
from polars_seq.queries.sql_text import enums_of
from polars_seq.study.entries import read_entry, write_entry
from polars_seq.study.files import (
    damaged,
    digest_of,
    keep_unless_present,
    open_checked,
    temporary_file,
)
from polars_seq.study.manifest import Record
from polars_seq.study.origins import read_origins
from polars_seq.study.subsets import Subset

TABLES = "tables"
MATRICES = "matrices"


def write_table(folder: Path, name: str, frame: AnyFrame, contents: Record) -> list[Subset]:
    """Write a frame's files, add its records to the contents, and return the matrices it uses."""
    schema = schema_of(frame)
    if not schema:
        raise SeqError("The frame has no columns, so there is nothing to save.")
    if objects := [column for column, dtype in schema.items() if dtype == pl.Object]:
        raise SeqError(
            f"Python objects cannot be saved, as in {listing(objects)}. Convert or drop them."
        )
    contents["tables"].pop(name, None)
    with temporary_file(folder / TABLES) as first, temporary_file(folder / TABLES) as second:
        # A lazy query may give other rows on another run, so the file says what is needed.
        saved = _sink(frame.lazy(), first)
        columns = handle_keys(saved)
        n_rows = saved.select(pl.len()).collect().item()
        subsets = _subsets(saved, columns)
        origins = certain_origins(frame if isinstance(frame, pl.DataFrame) else saved)
        borrowed = sorted(_owned(contents) & {key for key in subsets if subsets[key].is_cut})
        subsets |= {key: replace(subsets[key], entry=subsets[key].whole) for key in borrowed}
        repointed = [
            col(column).map_batches(subsets[key].handles, pl.String, is_elementwise=True)
            for column, key in columns.items()
            if subsets[key].is_cut
        ]
        if repointed:
            _sink(saved.with_columns(repointed), second)
        final = second if repointed else first
        digest = digest_of(final)
        file_name = f"{re.sub('[^a-z0-9]+', '_', name.lower())[:40]}-{digest[:16]}.parquet"
        keep_unless_present(final, folder / TABLES / file_name, digest)
    for subset in subsets.values():
        write_entry(folder, subset.entry, contents)
    contents["tables"][name] = {
        "file": file_name,
        "sha256": digest,
        "rows": n_rows,
        "enums": enums_of(schema),
        "lineage": {subset.entry.key: {} for subset in subsets.values()},
        "origins": json.loads(json.dumps([asdict(origin) for origin in origins])),
        "borrowed": borrowed,
    }
    return list(subsets.values())


def cut_orphans(folder: Path, contents: Record) -> list[Subset]:
    """Save again each table that borrowed the matrix of a larger one, which is now gone."""
    subsets = []
    for name, table in list(contents["tables"].items()):
        if set(table.get("borrowed", ())) - _owned(contents):
            subsets += write_table(folder, name, read_table(folder, name, contents), contents)
    return subsets


def _owned(contents: Record) -> set[str]:
    """Return the entries of which some table uses every row."""
    tables = contents["tables"].values()
    return {key for t in tables for key in t["lineage"] if key not in t.get("borrowed", ())}


def _sink(frame: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    with path.open("wb") as file:
        frame.sink_parquet(file)
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _subsets(table: pl.LazyFrame, columns: dict[str, str]) -> dict[str, Subset]:
    """Return the rows of each matrix that the distance columns use."""
    used: dict[Entry, Array] = {}
    for column in columns:
        entry, rows = lookup(read_columns(table, [column]).to_series())
        used.setdefault(entry, np.zeros(len(entry.matrix), dtype=bool))[rows[rows >= 0]] = True
    return {entry.key: Subset.of(entry, np.flatnonzero(mask)) for entry, mask in used.items()}


def read_table(folder: Path, name: str, contents: Record) -> pl.DataFrame:
    """Read a table, and make its handles valid in this process."""
    record = contents["tables"][name]
    with open_checked(folder / TABLES / record["file"], record["sha256"]) as file:
        # From a copy: polars would map the file, which another program may yet overwrite.
        try:
            table = pl.read_parquet(file.read())
        except pl.exceptions.PolarsError as error:
            raise damaged(folder / TABLES / record["file"], "it is not Parquet") from error
    entries = [read_entry(folder, key, contents).register() for key in record["lineage"]]
    for entry in entries:
        load_later(entry.matrix, folder / MATRICES)
    table = keeping_handles_valid(_with_enums(table, record["enums"]))
    return remember(table, read_origins(record, table))


def _with_enums(table: pl.DataFrame, enums: Record) -> pl.DataFrame:
    """Restore alphabets, should a later polars no longer read its own notes in the file."""
    types = {}
    for column, dtype in table.schema.items():
        if column in enums and not enums_of({column: dtype}):
            labels = pl.Enum(enums[column]["labels"])
            types[column] = pl.List(labels) if enums[column]["is_list"] else labels
    return table.with_columns(table.get_column(c).cast(dtype) for c, dtype in types.items())
