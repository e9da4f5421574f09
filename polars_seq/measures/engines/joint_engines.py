"""The engines of joint distances."""

from __future__ import annotations

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.recipes.recipe import Engine, Recipe


def joint_engine(recipe: Recipe) -> Engine:
    """Return the first part's engine. The other parts are the domains that it was made from."""
    return recipe.parts[0].build()


class SummedEngine:
    """A weighted sum of other distances, added before any is rounded, so that ties stay ties."""

    def __init__(self, recipe: Recipe) -> None:
        self._parts = [part.build() for part in recipe.parts]
        self._rows = recipe.arrays["rows"]
        self._weights = recipe.settings["weights"]
        self.seconds_per_pair = sum(part.seconds_per_pair + 1e-9 for part in self._parts)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        total = np.zeros(out.shape)
        for part, own, weight in zip(self._parts, self._rows.T, self._weights, strict=True):
            own_rows, row_of = np.unique(own[rows], return_inverse=True)
            own_columns, column_of = np.unique(own[columns], return_inverse=True)
            block = np.empty((len(own_rows), len(own_columns)))
            part.fill(own_rows, own_columns, block)
            _add(total, block, row_of, column_of.astype(np.uint32), float(weight))
        out[:] = total


@kernel
def _add(total: Floats, block: Floats, rows: Integers, columns: Array, weight: float) -> None:
    for i in range(len(rows)):
        source = block[rows[i]]
        target = total[i]
        for j in range(len(columns)):
            target[j] += weight * source[columns[j]]
