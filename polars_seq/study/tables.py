"""A frame to and from a study's Parquet file, with what its handles need."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.lineage import Origin, certain_origins, remember
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Array
from polars_seq.matrices.handles import Entry, keeping_handles_valid, lookup
from polars_seq.matrices.store import load_later
from polars_seq.queries.sql_text import enums_of
from polars_seq.study import files
from polars_seq.study.entries import Subset, read_entry, write_entry
from polars_seq.study.manifest import Record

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
    tables = folder / TABLES
    with files.temporary_file(tables) as first, files.temporary_file(tables) as second:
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
        digest = files.digest_of(final)
        file_name = f"{re.sub('[^a-z0-9]+', '_', name.lower())[:40]}-{digest[:16]}.parquet"
        files.keep_unless_present(final, tables / file_name, digest)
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
            contents["tables"][name] = table | contents["tables"][name]  # A model stays one.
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
    path = folder / TABLES / record["file"]
    with files.open_checked(path, record["sha256"]) as file:
        # From a copy: polars would map the file, which another program may yet overwrite.
        try:
            table = pl.read_parquet(file.read())
        except pl.exceptions.PolarsError as error:
            raise files.damaged(path, "it is not Parquet") from error
    entries = [read_entry(folder, key, contents).register() for key in record["lineage"]]
    for entry in entries:
        load_later(entry.matrix, folder / MATRICES)
    table = keeping_handles_valid(_with_enums(table, record["enums"]))
    return remember(table, _read_origins(record, table))


def _with_enums(table: pl.DataFrame, enums: Record) -> pl.DataFrame:
    """Restore alphabets, should a later polars no longer read its own notes in the file."""
    types = {}
    for column, dtype in table.schema.items():
        if column in enums and not enums_of({column: dtype}):
            labels = pl.Enum(enums[column]["labels"])
            types[column] = pl.List(labels) if enums[column]["is_list"] else labels
    return table.with_columns(table.get_column(c).cast(dtype) for c, dtype in types.items())


def _read_origins(record: Record, table: pl.DataFrame) -> list[Origin]:
    """Return the origins of a table's results."""
    if "origins" not in record:
        return list(_from_lineage(record["lineage"], table))
    origins = [
        Origin(tuple(each["results"]), each["anchor"], tuple(each["inputs"]), each["kind"])
        for each in record["origins"]
    ]
    return [each for each in origins if {each.anchor, *each.results} <= set(table.columns)]


def _from_lineage(lineage: Record, table: pl.DataFrame) -> Iterator[Origin]:
    """Read the lineage that release 0.1 saved.

    It lists every name that the saving process ever gave a result, so a user's column may be among
    them. A true result stands after its inputs, and equal inputs have equal results.
    """
    place = {name: number for number, name in enumerate(table.columns)}
    for anchor, key in handle_keys(table).items():
        for name, parents in lineage.get(key, {}).items():
            inputs = [parent for parent in parents if parent in place and parent != name]
            if name not in place or anchor not in inputs:
                continue
            if place[name] < max(place[parent] for parent in inputs):
                continue
            n_inputs = read_columns(table, inputs).n_unique()
            if read_columns(table, [*inputs, name]).n_unique() == n_inputs:
                inputs.remove(anchor)
                yield Origin((name,), anchor, tuple(inputs), "clusters")
            elif table[name].dtype.is_integer() and name == "order":  # Ranks differ among equals.
                yield Origin((name,), anchor, ())
