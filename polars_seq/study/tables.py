"""A frame to and from a study's Parquet file, with what its handles need."""

from __future__ import annotations

import re
from pathlib import Path

import polars as pl

from polars_seq.core.adding import lineage, record_lineage
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame
from polars_seq.matrices.registry import Entry, lookup, register
from polars_seq.matrices.store import load_later
from polars_seq.study.entries import read_entry, write_entry
from polars_seq.study.files import digest_of, keep_unless_present, open_checked, temporary_file
from polars_seq.study.manifest import Record
from polars_seq.study.sql_text import enums_of

TABLES, MATRICES = "tables", "matrices"


def write_table(folder: Path, name: str, frame: AnyFrame, contents: Record) -> list[Entry]:
    """Write a frame's files, add its records to the contents, and return its entries."""
    schema = schema_of(frame)
    if not schema:
        raise SeqError("The frame has no columns, so there is nothing to save.")
    if objects := [column for column, dtype in schema.items() if dtype == pl.Object]:
        raise SeqError(
            f"Python objects cannot be saved, as in {listing(objects)}. Convert or drop them."
        )
    with temporary_file(folder / TABLES) as temporary:
        with temporary.open("wb") as file:
            frame.lazy().sink_parquet(file)
        # A lazy query may give other rows on another run, so the file says what is needed.
        saved = pl.scan_parquet(temporary, glob=False, hive_partitioning=False)
        columns = handle_keys(saved)
        entries = {
            key: lookup(read_columns(saved, [column]).to_series())[0]
            for column, key in columns.items()
        }
        n_rows, digest = saved.select(pl.len()).collect().item(), digest_of(temporary)
        file_name = f"{re.sub('[^a-z0-9]+', '_', name.lower())[:40]}-{digest[:16]}.parquet"
        keep_unless_present(temporary, folder / TABLES / file_name, digest)
    for entry in entries.values():
        write_entry(folder, entry, contents)
    contents["tables"][name] = {
        "file": file_name,
        "sha256": digest,
        "rows": n_rows,
        "enums": enums_of(schema),
        "lineage": {key: lineage(key) for key in entries},
    }
    return list(entries.values())


def read_table(folder: Path, name: str, contents: Record) -> pl.DataFrame:
    """Read a table, and make its handles valid in this process."""
    record = contents["tables"][name]
    with open_checked(folder / TABLES / record["file"], record["sha256"]) as file:
        # From a copy: polars would map the file, which another program may yet overwrite.
        table = pl.read_parquet(file.read())
    for key, parents_of in record["lineage"].items():
        entry = register(read_entry(folder, key, contents))
        record_lineage(key, parents_of)
        load_later(entry.matrix, folder / MATRICES)
    return _with_enums(table, record["enums"])


def _with_enums(table: pl.DataFrame, enums: Record) -> pl.DataFrame:
    """Restore alphabets, should a later polars no longer read its own notes in the file."""
    types = {}
    for column, dtype in table.schema.items():
        if column in enums and not enums_of({column: dtype}):
            labels = pl.Enum(enums[column]["labels"])
            types[column] = pl.List(labels) if enums[column]["is_list"] else labels
    return table.with_columns(table.get_column(c).cast(dtype) for c, dtype in types.items())
