"""A distance matrix: a recipe, with its stored values as a cache."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, warn
from polars_seq.core.jit import kernel
from polars_seq.core.registry import registry
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.tasks import stop_if_abandoned
from polars_seq.measures.recipes.recipe import Engine, Recipe, fill_in_pieces

# Engines spread columns over vector lanes, so fewer than this are better taken as rows.
_FEW_COLUMNS = 32
_SECONDS_PER_CALL = 1e-4
_CHECKED_BYTES_PER_SECOND = 2e9
# Nothing interrupts a kernel, so none is given more work than this.
_KERNEL_SECONDS = 0.6


@dataclass(frozen=True, eq=False)
class Stored:
    """The read-only square of a matrix, in memory or mapped from a file."""

    values: Block
    is_intact: Callable[[], bool] | None = None
    """For a file that other programs can reach: whether it is still as it was when checked."""


class Matrix:
    """The distances among a recipe's distinct sequences, stored or computed again."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.stored: Stored | None = None
        self.load: Callable[[Matrix], None] | None = None
        """Sets `stored` from a saved file, when the values are first wanted."""
        self.reload: Callable[[Matrix], None] | None = None
        """The next `load` after an eviction: a user's measure may not be registered here."""
        # Computing a few pairs is quicker than checking a large file, up to the time that takes.
        self._seconds_before_loading = self.n_bytes / _CHECKED_BYTES_PER_SECOND - 0.2
        self.lock = threading.RLock()
        self.memo: dict[Any, Any] = {}
        """Small results worth keeping, such as a tree, under a key that covers all their inputs."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self.recipe,)

    def __len__(self) -> int:
        return self.recipe.size

    @property
    def n_bytes(self) -> int:
        """The size of the stored square."""
        return 4 * len(self) ** 2

    @cached_property
    def engine(self) -> Engine:
        return self.recipe.build()

    @property
    def values(self) -> Block | None:
        """The read-only square matrix, while it is stored. Take a reference before using it."""
        if self.load is not None:
            with self.lock:
                if self.load is not None:
                    self.load(self)
                    self.load = None
        stored = self.stored
        if stored is None:
            return None
        if stored.is_intact is not None and not stored.is_intact():
            self.stored = None
            warn("A study's matrix file changed while in use, so its distances are computed again.")
            return None
        return stored.values

    def block(self, rows: Integers, columns: Integers) -> Block:
        """Return any rows by any columns."""
        values = self.values
        if values is None:
            return self.compute(rows, columns, np.float32)
        block = np.empty((len(rows), len(columns)), dtype=np.float32)
        _gather(values, rows.astype(np.uint32), columns.astype(np.uint32), block)
        return block

    def compute(self, rows: Integers, columns: Integers, dtype: Any) -> Array:
        """Compute a block afresh, as float32 or float64, doing repeated rows only once."""
        if len(columns) < min(len(rows), _FEW_COLUMNS):
            return np.ascontiguousarray(self.compute(columns, rows, dtype).T)
        distinct_rows, row_of = _distinct(rows)
        distinct_columns, column_of = _distinct(columns)
        block = np.zeros((len(distinct_rows), len(distinct_columns)), dtype=dtype)
        if block.size:
            self.fill(distinct_rows, distinct_columns, block)
        if row_of is not None:
            block = block[row_of]
        if column_of is not None:
            block = block.take(column_of, axis=1)
        return block

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        """Do `Engine.fill`, in pieces between which Ctrl-C is heard."""

        def fill_piece(*piece: Any) -> None:
            stop_if_abandoned()
            self.engine.fill(*piece)

        # Engines share work among rows, so the pieces are narrow before they are short.
        n_pairs = int(_KERNEL_SECONDS / max(self.engine.seconds_per_pair, 1e-12))
        width = _FEW_COLUMNS * max(1, n_pairs // (len(rows) * _FEW_COLUMNS))
        if len(rows) * len(columns) <= n_pairs:
            width = len(columns)
        fill_in_pieces(fill_piece, (max(1, n_pairs // width), width), rows, columns, out, upper)

    def pairs(self, left: Integers, right: Integers) -> Block:
        """Return the distance of each pair."""
        if self.load is not None and self._seconds_before_loading > 0:
            start = time.perf_counter()
            with contextlib.suppress(SeqError):  # A user's measure may not be registered here.
                distances = self._compute_pairs(left, right)
                self._seconds_before_loading -= time.perf_counter() - start
                return distances
        values = self.values
        return self._compute_pairs(left, right) if values is None else values[left, right]

    def _compute_pairs(self, left: Integers, right: Integers) -> Block:
        if len(np.unique(right)) < len(np.unique(left)):
            left, right = right, left
        distances = np.empty(len(left), dtype=np.float32)
        order = np.argsort(left, kind="stable")
        starts = np.flatnonzero(np.diff(left[order], prepend=-1))
        # Rows with few pairs share a block, whose other cells cost less than a call for each row.
        side = int(np.clip(np.sqrt(_SECONDS_PER_CALL / self.engine.seconds_per_pair), 1, 256))
        has_many = np.diff(starts, append=len(left)) >= side
        cuts = starts[has_many | (np.diff(starts // side, prepend=0) > 0)]
        for some in np.split(order, cuts):
            rows, row = _distinct(left[some])
            block = self.compute(rows, right[some], np.float32)
            each = np.arange(len(some))
            distances[some] = block[each if row is None else row, each]
        return distances


def matrix_for(recipe: Recipe) -> Matrix:
    """Return the process's one matrix for a recipe."""
    matrix: Matrix = registry.matrices.keep(recipe.id, Matrix(recipe), recipe.n_bytes)
    return matrix


def evict(matrix: Matrix) -> None:
    """Drop a matrix's values; its handles stay valid, and its blocks are recomputed."""
    with registry.lock:
        registry.stored.pop(matrix, None)
        matrix.stored = None
        matrix.load = matrix.load or matrix.reload


def _distinct(index: Integers) -> tuple[Integers, Integers | None]:
    """Return the sorted distinct values and, unless that is the input, where each one went."""
    if (index[1:] > index[:-1]).all():
        return np.array(index, dtype=np.int64), None
    return np.unique(index, return_inverse=True)


@kernel
def _gather(values: Block, rows: Array, columns: Array, block: Block) -> None:
    for i in range(len(rows)):
        source = values[rows[i]]
        target = block[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]
