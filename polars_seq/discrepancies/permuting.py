"""The permutation tests of discrepancy: their people and distances, and the tests of groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.f_ratios import between_statistics, dispersion_statistics, quotient
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test

_PANEL_ROWS = 256
_BATCH = 32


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


def between_p_values(
    cases: Cases, distance: str, codes: Integers, *, squared: bool, permutations: int, seed: int
) -> Floats:
    """Test F and Brown and Forsythe's F, by permuting the groups (`codes`, by unit) of people."""
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    matrix = PeopleMatrix(cases.views[distance].subset(unit), permutations / _BATCH + 2)
    # Narrow labels are compared many at a time.
    labels = np.unique(codes[unit], return_inverse=True)[1].astype(np.int16)
    k = int(labels.max()) + 1

    def squares(permuted: Array) -> tuple[Floats, Floats]:
        sums = np.zeros((len(permuted), k))
        scratch = np.empty(len(weight))
        for start, panel in matrix.upper_panels():
            _add_within(panel, start, permuted, weight, squared, scratch, sums)
        sizes = np.array([np.bincount(each, weight, k) for each in permuted], dtype=float)
        return np.nan_to_num(quotient(sums, sizes)), sizes

    total = float(squares(np.zeros_like(labels)[None])[0].sum())

    def ratios(orders: Integers) -> Floats:
        return between_statistics(*squares(np.ascontiguousarray(labels[orders])), total)[:, :2]

    return p_values(ratios, len(unit), permutations, seed, _BATCH)


def dispersion_p_values(
    cases: Cases, to_center: Floats, codes: Integers, permutations: int, seed: int
) -> Floats:
    """Test Levene's and Bartlett's statistics, by permuting people's distances to the centres.

    The centres stay as observed, so groups that differ only in their centres are not rejected.
    """
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    to_center = to_center[unit]
    codes = codes[unit]

    def ratios(orders: Integers) -> Floats:
        return np.array([dispersion_statistics(to_center, weight, codes[each]) for each in orders])

    return p_values(ratios, len(unit), permutations, seed, _BATCH)


@kernel_reordering
def _add_within(
    panel: Block,
    start: int,
    labels: Array,
    weight: Floats,
    squared: bool,
    scratch: Floats,
    sums: Floats,
) -> None:
    """Add each pair above the diagonal to its group, in every draw that puts the two together."""
    for row in range(len(panel)):
        person = start + row
        later = panel[row, person + 1 :]
        later_weight = weight[person + 1 :]
        for j in range(len(later)):
            distance = np.float64(later[j])
            scratch[j] = later_weight[j] * (distance * distance if squared else distance)
        for draw in range(len(labels)):
            own = labels[draw, person]
            others = labels[draw, person + 1 :]
            total = 0.0
            for j in range(len(others)):
                value = scratch[j]  # Read before the choice, so that the loop is vectorised.
                total += value if others[j] == own else 0.0
            sums[draw, own] += weight[person] * total
