"""What each handle refers to, and the checks that refuse a stale one."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import format_handles, handle_keys, parse_handles
from polars_seq.core.columns.lineage import Step, origins
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.frames import column_names, only_column, read_columns
from polars_seq.core.jit import kernel
from polars_seq.core.registry import Shelf, registry, tied
from polars_seq.core.typing import AnyFrame, Array, Columns, Integers
from polars_seq.matrices.matrix import Matrix
from polars_seq.measures.recipes.procedure import Procedure
from polars_seq.sequences.columns import resolve_sequence, sequence_columns
from polars_seq.sequences.encoding import Sequences, cells_of
from polars_seq.sequences.weights import weight_columns

_STEPS_KEPT = 512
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

    def find(self, table: pl.DataFrame, rows: Integers) -> tuple[str | None, int]:
        """Return the table's column of these sequences, if any, and its number of edited rows.

        It is the one that has them all, under whatever name, or else the one with their name.
        """
        names = sorted(sequence_columns(table), key=lambda name: name != self.column)
        for name in names:
            if not self.mismatches(table[name], rows):
                return name, 0
        if self.column in names:
            return self.column, self.mismatches(table[self.column], rows)
        return None, 0


@dataclass(frozen=True, eq=False)
class Entry:
    """A matrix, with what a frame must still hold for its handles to be valid."""

    measure: str
    matrix: Matrix
    sources: tuple[Source, ...] = ()
    weighted: bool = False
    """Whether weights entered the distances, as they do through estimated costs."""
    procedure: Procedure | None = None
    """How the distance was asked for; None for a user's matrix, or if a study did not save it."""
    steps: Shelf[Step] = field(
        default_factory=lambda: Shelf(_STEPS_KEPT, is_cache=False), init=False
    )
    """The calls that added columns from these distances."""

    @cached_property
    def key(self) -> str:
        """The part of a handle before its row."""
        sources = [[source.column, source.states, source.drops_missing] for source in self.sources]
        procedure = [] if self.procedure is None else [asdict(self.procedure)]
        text = json.dumps([self.matrix.recipe.id, sources, self.weighted, *procedure])
        return f"{self.measure}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    @property
    def description(self) -> str:
        """The measure and its settings, as a phrase that completes "Distances were ..."."""
        return (self.procedure or Procedure(self.measure)).in_words()

    def register(self) -> Entry:
        """Return the process's one entry with this key, having counted it as just used."""
        with registry.lock:
            known: Entry = registry.entries.get(self.key) or self
            n_bytes = known.matrix.recipe.n_bytes + known.steps.n_bytes
            registry.entries.keep(self.key, known, n_bytes)
        return known

    def handles(self, name: str, rows: Integers) -> pl.Series:
        """Return a distance column for these matrix rows, which stays valid while it exists."""
        return tied(format_handles(name, self.key, rows), self.register())

    def renamed(self, names: Mapping[str, str]) -> Entry:
        """Return the entry for the same distances, once their sequence columns are renamed."""
        sources = [
            replace(each, column=names.get(each.column, each.column)) for each in self.sources
        ]
        return replace(self, sources=tuple(sources))

    def depends_on(self, frame: AnyFrame, distance: str, names: set[str]) -> bool:
        """Tell whether a column of these handles was computed from any of the frame's `names`."""
        if self.weighted and names.intersection(weight_columns(frame)):
            return True
        sequences = sequence_columns(frame)
        if names.isdisjoint(sequences):
            return False
        table = read_columns(frame, [distance, *sequences])
        try:
            _, rows = lookup(table[distance])
        except SeqError:  # Mixed or edited handles: only the names are left to go by.
            return any(source.column in names for source in self.sources)
        return any(source.find(table, rows)[0] in names for source in self.sources)


def keeping_handles_valid(table: pl.DataFrame) -> pl.DataFrame:
    """Tie the distance columns that come from a file or from DuckDB to their entries."""
    entries = {name: registry.entries.get(key) for name, key in handle_keys(table).items()}
    return table.with_columns(tied(table[name], entry) for name, entry in entries.items() if entry)


def lookup(column: pl.Series) -> tuple[Entry, Integers]:
    """Return a distance column's entry, and each row's place in its matrix (-1 for a null)."""
    key, rows = parse_handles(column)
    entry = registry.entries.get(key)
    if entry is None:
        raise SeqError(
            f"The matrix {key} of column {column.name!r} belonged to a process that has ended, or "
            "to a frame that is gone. Compute the distance again with overwrite=True; to keep it, "
            "save the frame in a ps.Study and read it back with table()."
        )
    if rows.max() >= len(entry.matrix):
        raise SeqError(
            f"Column {column.name!r} refers to row {rows.max()} of a matrix of "
            f"{len(entry.matrix)}, so it was edited. Compute it again with overwrite=True."
        )
    return entry.register(), rows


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
    name, n_edited = source.find(table, rows)
    if n_edited:
        raise SeqError(
            f"Column {distance!r} is stale: the sequences in {name!r} have changed in "
            f"{counted(n_edited, 'row')} since. Compute the distance again with overwrite=True."
        )
    return name


def source_columns(frame: AnyFrame, distance: str) -> list[str | None]:
    """Return the `source_column` of each of a distance's sources."""
    table = read_columns(frame, [distance, *sequence_columns(frame)])
    entry, rows = lookup(table[distance])
    return [source_column(table, source, rows, distance) for source in entry.sources]


def resolve_distance(frame: AnyFrame, distance: str | None, *, of: Sequence[str] = ()) -> str:
    """Return the distance column that an argument names.

    If it is None, that is the one that the last result among the columns `of` was computed from,
    or else the only one.
    """
    if distance is not None:
        return only_column(column_names(frame, distance), "distance", _NO_DISTANCE)
    candidates = list(handle_keys(frame))
    if not candidates and frame.lazy().head(1).collect().is_empty():
        raise SeqError("The frame has no rows, and so no distance column. Check any filter().")
    own = _own_distances(frame, of, candidates)
    return own[-1] if own else only_column(candidates, "distance", _NO_DISTANCE)


def resolve_distances(
    frame: AnyFrame, distances: Columns | None, *, of: Sequence[str] = ()
) -> list[str]:
    """Like `resolve_distance`, for results with a row for each distance: by default, all."""
    if distances is not None:
        return column_names(frame, distances)
    candidates = list(handle_keys(frame))
    own = list(dict.fromkeys(_own_distances(frame, of, candidates)))
    return own or candidates or [resolve_distance(frame, None)]


def _own_distances(frame: AnyFrame, columns: Sequence[str], candidates: list[str]) -> list[str]:
    """Return the distance that each of the columns was computed from, where that is known."""
    if len(candidates) < 2 or not columns:
        return []
    found = origins(frame, columns)
    anchors = [{origin.anchor for origin in found.get(name, [])} for name in columns]
    return [name for own in anchors if len(own) == 1 for name in own if name in candidates]


def sequence_behind(frame: AnyFrame, sequence: str | None, distance: str | None) -> str:
    """Return the sequence column that is named, else the distance's own, else the only one."""
    if sequence is None and distance is not None and len(sequence_columns(frame)) > 1:
        own = source_columns(frame, distance)
        sequence = own[0] if len(own) == 1 else None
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
        mixed = np.uint64(0)
        kept = np.uint64(0)
        state = -1
        for position in range(len(sequence)):
            code = sequence[position]
            if code != skipped:
                if code != state:
                    mixed = (mixed + kept + marks[code]) * np.uint64(0x9E3779B97F4A7C15)
                    mixed ^= mixed >> np.uint64(29)
                    state = code
                kept += np.uint64(1)
        found[row] = mixed + kept
