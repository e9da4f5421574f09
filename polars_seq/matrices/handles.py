"""What each handle refers to, and the checks that refuse a stale one."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted
from polars_seq.core.frames import column_names, only_column, read_columns
from polars_seq.core.handles import format_handles, handle_keys, parse_handles
from polars_seq.core.jit import kernel
from polars_seq.core.typing import AnyFrame, Array, Columns, Integers
from polars_seq.matrices.matrix import Matrix
from polars_seq.sequences.columns import resolve_sequence, sequence_columns
from polars_seq.sequences.encoding import Sequences, cells_of
from polars_seq.sequences.weights import weight_columns

_NO_DISTANCE = "Add one with om() or distance(), to a frame in which some row has a sequence."


@dataclass(frozen=True, eq=False)
class Source:
    """A sequence column that a matrix was made from, and a fingerprint of each matrix row."""

    column: str
    states: tuple[str | None, ...]
    drops_missing: bool
    fingerprints: Array

    @classmethod
    def of(cls, sequences: Sequences, *, drops_missing: bool) -> Source:
        starts = np.arange(len(sequences)) * sequences.codes.shape[1]
        codes = sequences.codes.ravel()
        marks = _fingerprints(codes, starts, sequences.lengths, sequences.states, drops_missing)
        return cls(sequences.name, sequences.states, drops_missing, marks)

    def mismatches(self, column: pl.Series, rows: Integers) -> int:
        """Count the rows whose sequence is not the one that their handle stands for."""
        cells = cells_of(column)
        labels = (*cells.states, None)
        found = _fingerprints(cells.codes, cells.offsets, cells.lengths, labels, self.drops_missing)
        return int(np.count_nonzero((found != self.fingerprints[rows]) & (rows >= 0)))


@dataclass(frozen=True, eq=False)
class Entry:
    """A matrix, with what a frame must still hold for its handles to be valid."""

    measure: str
    matrix: Matrix
    sources: tuple[Source, ...] = ()
    weighted: bool = False
    """Whether weights entered the distances, as they do through estimated costs."""

    @cached_property
    def key(self) -> str:
        """The part of a handle before its row."""
        sources = [[source.column, source.states, source.drops_missing] for source in self.sources]
        text = json.dumps([self.matrix.recipe.id, sources, self.weighted])
        return f"{self.measure}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    def handles(self, name: str, rows: Integers) -> pl.Series:
        """Register this entry, and return a distance column for these matrix rows."""
        return format_handles(name, register(self).key, rows)


_entries: dict[str, Entry] = {}


def register(entry: Entry) -> Entry:
    """Make an entry's handles valid in this process."""
    return _entries.setdefault(entry.key, entry)


def lookup(column: pl.Series) -> tuple[Entry, Integers]:
    """Return a distance column's entry, and each row's place in its matrix (-1 for a null)."""
    key, rows = parse_handles(column)
    entry = _entries.get(key)
    if entry is None:
        raise SeqError(
            f"The matrix {key} of column {column.name!r} belonged to a process that has ended. "
            "Compute the distance again with overwrite=True; to keep it between runs, save the "
            "frame in a ps.Study and read it back with table()."
        )
    if rows.max() >= len(entry.matrix):
        raise SeqError(
            f"Column {column.name!r} refers to row {rows.max()} of a matrix of "
            f"{len(entry.matrix)}, so it was edited. Compute it again with overwrite=True."
        )
    return entry, rows


def checked_lookup(table: pl.DataFrame, distance: str) -> tuple[Entry, Integers]:
    """Like `lookup`, but refuse handles that the table's sequences or weights contradict."""
    entry, rows = lookup(table.get_column(distance))
    if entry.weighted and not weight_columns(table):
        raise SeqError(
            f"The distances in {distance!r} were estimated with weights, but the weight column is "
            "gone. Restore it with weighted(), or compute the distance again with overwrite=True."
        )
    for source in entry.sources:
        source_column(table, source, rows, distance)
    return entry, rows


def source_column(table: pl.DataFrame, source: Source, rows: Integers, distance: str) -> str | None:
    """Return the sequence column that a source's handles describe, under whatever name it has."""
    names = sorted(sequence_columns(table), key=lambda name: name != source.column)
    for name in names:
        if not source.mismatches(table.get_column(name), rows):
            return name
    if source.column in names:
        edited = source.mismatches(table.get_column(source.column), rows)
        raise SeqError(
            f"Column {distance!r} is stale: the sequences in {source.column!r} have changed in "
            f"{counted(edited, 'row')} since. Compute the distance again with overwrite=True."
        )
    return None


def resolve_distance(frame: AnyFrame, distance: str | None, *, of: Sequence[str] = ()) -> str:
    """Return the distance column that an argument names or, if it is None, the only one."""
    candidates = list(handle_keys(frame)) if distance is None else column_names(frame, distance)
    if not candidates and frame.lazy().head(1).collect().is_empty():
        raise SeqError("The frame has no rows, and so no distance column. Check any filter().")
    return only_column(candidates, "distance", _NO_DISTANCE)


def resolve_distances(
    frame: AnyFrame, distances: Columns | None, *, of: Sequence[str] = ()
) -> list[str]:
    """Return the distance columns that an argument names or, if it is None, all of them."""
    if distances is not None:
        return column_names(frame, distances)
    return list(handle_keys(frame)) or [resolve_distance(frame, None)]


def sequence_behind(frame: AnyFrame, sequence: str | None, distance: str | None) -> str:
    """Return the sequence column that is named, else the distance's own, else the only one."""
    if sequence is None and distance is not None:
        entry, _ = lookup(read_columns(frame, [distance]).to_series())
        if len(entry.sources) == 1 and entry.sources[0].column in sequence_columns(frame):
            return entry.sources[0].column
    return resolve_sequence(frame, sequence)


def _fingerprints(
    codes: Array,
    starts: Integers,
    lengths: Integers,
    labels: Sequence[str | None],
    drops_missing: bool,
) -> Array:
    """Hash sequences by their states' labels, so that the order of the alphabet does not matter."""
    digests = [hashlib.sha256(json.dumps(label).encode()).digest()[:8] for label in labels]
    marks = np.frombuffer(b"".join(digests), dtype="<u8").copy()
    skipped = labels.index(None) if drops_missing and None in labels else -1
    flat = codes.astype(np.uint8 if len(labels) < 256 else np.uint16, copy=False).view()
    flat.flags.writeable = False
    found = np.empty(len(lengths), dtype=np.uint64)
    _hash_spells(flat, starts, lengths, marks, skipped, found)
    return found


@kernel
def _hash_spells(
    codes: Array, starts: Integers, lengths: Integers, marks: Array, skipped: int, found: Array
) -> None:
    for row in range(len(lengths)):
        sequence = codes[starts[row] : starts[row] + lengths[row]]
        mixed, kept, state = np.uint64(0), np.uint64(0), -1
        for position in range(len(sequence)):
            code = sequence[position]
            if code != skipped:
                if code != state:
                    mixed = (mixed + kept + marks[code]) * np.uint64(0x9E3779B97F4A7C15)
                    mixed ^= mixed >> np.uint64(29)
                    state = code
                kept += np.uint64(1)
        found[row] = mixed + kept
