"""Distances in SQL: the function ``seq_distance``, and each table's view of pairs."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import read_columns
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame, Integers
from polars_seq.matrices.handles import Entry, checked_lookup, lookup
from polars_seq.queries.sql_text import PAIRS_SUFFIX, identifier
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import weight_columns

_BRIEFLY = "seq_distance() takes two handles of one distance column"


class DistanceFunctions:
    """Defines one connection's functions, which check a table's handles before first using them."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, frames: Mapping[str, AnyFrame]):
        self.failure: Exception | None = None
        """What a function raised, of which DuckDB passes on only the text."""
        self._connection = connection
        self._frames = frames
        self._checked: dict[tuple[str, str], tuple[Entry, Integers]] = {}
        self._met: dict[str, Entry] = {}
        self._lock = threading.RLock()

    def define_seq_distance(self) -> None:
        self._define("seq_distance", self._between_handles, "VARCHAR")

    def define_pairs(self, name: str, numbered: str, columns: list[str]) -> None:
        """Define the view of a table's pairs, given its rows with their positions as a last column.

        DuckDB applies filters on the two sides before the cross join, and calls a function only
        for the distance columns that a query uses.
        """
        *named, position = columns
        outputs = []
        for side in "ab":
            outputs.append(f"{side}.{identifier(position)} AS row_{side}")
            outputs += [f"{side}.{identifier(c)} AS {identifier(f'{side}_{c}')}" for c in named]
        for number, column in enumerate(handle_keys(self._frames[name])):
            function = f"_pairs_{list(self._frames).index(name)}_{number}"
            self._define(function, functools.partial(self._between_rows, name, column), "BIGINT")
            sides = f"a.{identifier(position)}, b.{identifier(position)}"
            outputs.append(f"{function}({sides}) AS {identifier(column)}")
        self._connection.execute(
            f"CREATE TEMP VIEW {identifier(name + PAIRS_SUFFIX)} AS "
            f"SELECT {', '.join(outputs)} FROM ({numbered}) a, ({numbered}) b"
        )

    def _define(self, name: str, function: Callable[[Any, Any], Any], argument: str) -> None:
        def call(left: Any, right: Any) -> Any:
            try:
                return function(left, right)
            except Exception as error:
                self.failure = self.failure or error
                raise

        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self._connection.create_function(name, call, [argument] * 2, "DOUBLE", **options)

    def _between_rows(self, name: str, column: str, left: Any, right: Any) -> Any:
        entry, rows = self._check(name, column)
        return _distances(entry, rows[_integers(left)], rows[_integers(right)])

    def _between_handles(self, left: Any, right: Any) -> Any:
        both = pa.concat_arrays([*left.chunks, *right.chunks]).cast(pa.large_string())
        if both.null_count == len(both):
            return pa.nulls(len(left), pa.float64())
        entry, rows = self._parse(both)
        return _distances(entry, rows[: len(left)], rows[len(left) :])

    def _parse(self, handles: Any) -> tuple[Entry, Integers]:
        """Read handles: in Arrow if all are of a matrix met before, and otherwise with checks.

        DuckDB calls with 2,048 at a time, on which `lookup` makes a query four times as slow.
        """
        for entry in list(self._met.values()):
            prefix = f"{entry.key}#"
            if pc.all(pc.starts_with(handles, prefix), skip_nulls=False).as_py():
                with contextlib.suppress(pa.ArrowInvalid):  # Not a number: `lookup` says so.
                    digits = pc.binary_replace_slice(handles, 0, len(prefix), "")
                    rows = digits.cast(pa.uint32()).to_numpy().astype(np.int64)
                    if rows.max() < len(entry.matrix):
                        return entry, rows
        try:
            entry, rows = lookup(pl.Series("seq_distance(...)", handles))
        except SeqError as error:
            raise SeqError(f"{_BRIEFLY}. {error}") from error
        with self._lock:
            if entry.key not in self._met:
                for name, frame in self._frames.items():
                    for column, key in handle_keys(frame).items():
                        if key == entry.key:
                            self._check(name, column)
                self._met[entry.key] = entry
        return entry, rows

    def _check(self, name: str, column: str) -> tuple[Entry, Integers]:
        with self._lock:
            if (name, column) not in self._checked:
                frame = self._frames[name]
                needed = [column, *sequence_columns(frame), *weight_columns(frame)]
                self._checked[name, column] = checked_lookup(read_columns(frame, needed), column)
            return self._checked[name, column]


def _integers(array: Any) -> Integers:
    return np.concatenate([chunk.to_numpy() for chunk in array.chunks])


def _distances(entry: Entry, left: Integers, right: Integers) -> Any:
    """Return each pair's distance, and a null where either person has no data."""
    present = (left | right) >= 0
    if present.all():
        return pa.array(entry.matrix.pairs(left, right).astype(np.float64))
    distances = np.zeros(len(left))
    distances[present] = entry.matrix.pairs(left[present], right[present])
    return pa.array(distances, mask=~present)
