"""A user's own matrix, as an engine."""

from __future__ import annotations

import numpy as np

from polars_seq.core.typing import Array, Integers
from polars_seq.measures.recipes.recipe import Recipe


class GivenEngine:
    """Reads blocks from the array in the recipe."""

    seconds_per_pair = 3e-9

    def __init__(self, recipe: Recipe) -> None:
        self._values = recipe.arrays["values"]

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        out[:] = self._values[np.ix_(rows, columns)]
