"""What the permutation tests of discrepancy share: their people, distances and p-values."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test

_PANEL_ROWS = 256


def tested_people(cases: Cases, seed: int) -> tuple[Integers, Floats]:
    """Return the unit among the cases, and the weight, of each person whom a test permutes."""
    people = cases.sample(MAX_PEOPLE, seed).one_by_one()
    return np.searchsorted(cases.origin, people.origin[people.unit]), people.row_weights.values


class PeopleMatrix:
    """The distances among the people of a test: in memory if they fit, or else read again."""

    def __init__(self, view: View, n_passes: float) -> None:
        self._view = view
        self._square = view.in_memory()
        if self._square is None:
            view.require_passes(n_passes / 2, "The permutation test")

    def upper_panels(self) -> Iterator[tuple[int, Block]]:
        """Yield each panel's first row, and its rows, which are set from that column on."""
        n = len(self._view)
        room = settings().memory_limit // (64 * settings().threads)
        height = max(1, min(_PANEL_ROWS, room // n))
        for start in range(0, n, height):
            if self._square is None:
                yield start, self._view.upper_panel(start, min(start + height, n))
            else:
                yield start, self._square[start : start + height]


def p_values(
    ratios: Callable[[Integers], Array], n_people: int, permutations: int, seed: int, batch: int
) -> Floats:
    """Test F ratios, which are computed from an array of permutations by people."""
    test = permutation_test(
        # The arctangent keeps the ratios' order, and makes an infinite one a number.
        lambda draws: np.arctan(ratios(draws[:, 0])),
        n_people,
        permutations=permutations,
        seed=seed,
        batch=batch,
    )
    return test.p_value
