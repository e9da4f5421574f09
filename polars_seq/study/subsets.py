"""Cutting a matrix down to some of its rows, so that a study holds only its tables' people."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_seq.core.handles import format_handles, parse_handles
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import Matrix, matrix_for
from polars_seq.matrices.scratch import working_array
from polars_seq.measures.recipes.recipe import Recipe

# The arrays that have an item for each row. All others hold costs or parameters.
_BY_ROW = ("codes", "lengths", "rows", "weight")


@dataclass(frozen=True, eq=False)
class Subset:
    """The rows of a matrix that a table uses, and the entry that is saved for them."""

    whole: Entry
    rows: Integers
    entry: Entry
    """`whole` itself, if there is nothing to leave out."""

    @classmethod
    def of(cls, whole: Entry, rows: Integers) -> Subset:
        recipe = _restricted(whole.matrix.recipe, rows)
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
        return _square(values, self.rows) if self.is_cut and values is not None else values


def _restricted(recipe: Recipe, rows: Integers) -> Recipe:
    """Keep some rows, given in increasing order, and of the recipe's parts what they need.

    Costs stay, and so does the width of the codes, which sets the fixed-point scale.
    """
    needed = [rows] * len(recipe.parts)
    places = []
    if "rows" in recipe.arrays:  # Of a joint distance: each row's place in each domain.
        found = [np.unique(own, return_inverse=True) for own in recipe.arrays["rows"][rows].T]
        used, places = [own for own, _ in found], [place for _, place in found]
        # A joint recipe's parts are the combined distance, the domains, and maybe their channels.
        needed = used if recipe.engine == "summed" else [rows, *used, *used]
    parts = tuple(_restricted(part, own) for part, own in zip(recipe.parts, needed, strict=False))
    if len(rows) == recipe.size and parts == recipe.parts:
        return recipe
    arrays = {name: a[rows] if name in _BY_ROW else a for name, a in recipe.arrays.items()}
    if places:
        arrays["rows"] = np.column_stack(places)
    if recipe.engine == "given":
        arrays["values"] = _square(arrays["values"], rows)
    if recipe.engine == "custom":
        arrays |= _probes(recipe, rows)
    return Recipe(recipe.engine, len(rows), arrays, recipe.settings, parts)


def _probes(recipe: Recipe, rows: Integers) -> dict[str, Array]:
    """Choose, among the rows that stay, the sequences by which a user's function is known again."""
    n_probes = min(len(recipe.arrays["probe_lengths"]), len(rows))
    probes = rows[np.linspace(0, len(rows) - 1, n_probes, dtype=int)]
    distances = np.triu(matrix_for(recipe).block(probes, probes)).astype(np.float64)
    sequences = {f"probe_{name}": recipe.arrays[name][probes] for name in ("codes", "lengths")}
    return sequences | {"probe_distances": distances}


def _square(values: Array, rows: Integers) -> Array:
    square = working_array((len(rows), len(rows)), values.dtype)
    for place, row in enumerate(rows):
        square[place] = values[row, rows]
    return square
