"""Cutting a matrix down to some of its rows, so that a study holds only its tables' people."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.handles import format_handles, parse_handles
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import Matrix, matrix_for
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Subset:
    """The rows of a matrix that a table uses, and the entry that is saved for them."""

    whole: Entry
    rows: Integers
    entry: Entry
    """`whole` itself, if there is nothing to leave out."""

    @classmethod
    def of(cls, whole: Entry, rows: Integers) -> Subset:
        recipe = whole.matrix.recipe.take(rows, _square_of)
        if recipe is whole.matrix.recipe:
            return cls(whole, rows, whole)
        sources = tuple(replace(s, fingerprints=s.fingerprints[rows]) for s in whole.sources)
        return cls(whole, rows, replace(whole, matrix=Matrix(recipe), sources=sources))

    @property
    def is_cut(self) -> bool:
        return self.entry is not self.whole

    def handles(self, column: pl.Series) -> pl.Series:
        """Point a distance column of the whole matrix at the saved one."""
        if column.null_count() == len(column):
            return column
        old = parse_handles(column)[1]
        new = np.where(old < 0, -1, np.searchsorted(self.rows, old))
        return format_handles(column.name, self.entry.key, new)

    def values(self) -> Block | None:
        """Return the saved matrix's values, if those of the whole are stored."""
        values = self.whole.matrix.values
        if not self.is_cut or values is None:
            return values
        return View(self.whole.matrix, self.rows).square()


def _square_of(recipe: Recipe, rows: Integers, dtype: Any) -> Array:
    """Use stored distances, if any: a user's measure may not be registered in this process."""
    return View(matrix_for(recipe), rows).copy_into(working_array((len(rows), len(rows)), dtype))
