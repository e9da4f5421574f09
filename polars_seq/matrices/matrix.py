"""A distance matrix: a recipe, with a file as its cache."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Any

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.distances.recipe import Engine, Recipe

# Engines spread columns over vector lanes, so fewer than this are better taken as rows.
_FEW_COLUMNS = 32


class Matrix:
    """The distances among a recipe's distinct sequences, read from a file or computed again."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.values: Block | None = None
        """The read-only square matrix, while it is stored. Take a reference before using it."""
        self.lock = threading.Lock()
        self.memo: dict[Any, Any] = {}
        """Small results worth keeping, such as a tree, under a key that covers all their inputs."""

    def __reduce__(self) -> tuple[Any, ...]:
        return matrix_for, (self.recipe,)

    def __len__(self) -> int:
        return self.recipe.size

    @cached_property
    def engine(self) -> Engine:
        return self.recipe.build()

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
        distinct_rows, row_of = np.unique(rows, return_inverse=True)
        distinct_columns, column_of = np.unique(columns, return_inverse=True)
        block = np.zeros((len(distinct_rows), len(distinct_columns)), dtype=dtype)
        if block.size:
            self.engine.fill(distinct_rows, distinct_columns, block)
        if not np.array_equal(rows, distinct_rows):
            block = block[row_of]
        if not np.array_equal(columns, distinct_columns):
            block = block.take(column_of, axis=1)
        return block

    def pairs(self, left: Integers, right: Integers) -> Block:
        """Return the distance of each pair."""
        values = self.values
        if values is not None:
            return values[left, right]
        if len(np.unique(right)) < len(np.unique(left)):
            left, right = right, left
        distances = np.empty(len(left), dtype=np.float32)
        order = np.argsort(left, kind="stable")
        for same in np.split(order, np.flatnonzero(np.diff(left[order])) + 1):
            distances[same] = self.compute(left[same[:1]], right[same], np.float32).ravel()
        return distances


_matrices: dict[str, Matrix] = {}


def matrix_for(recipe: Recipe) -> Matrix:
    """Return the process's one matrix for a recipe."""
    return _matrices.setdefault(recipe.id, Matrix(recipe))


@kernel
def _gather(values: Block, rows: Array, columns: Array, block: Block) -> None:
    for i in range(len(rows)):
        source, target = values[rows[i]], block[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]
