"""The permutation tests of discrepancy: their people and distances, and the tests of groups."""

from collections.abc import Callable

import numpy as np

from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.f_ratios import between_statistics, dispersion_statistics, quotient
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test

_BATCH = 32


def tested_people(cases: Cases, seed: int) -> tuple[Integers, Floats]:
    """Return the unit among the cases, and the weight, of each person whom a test permutes."""
    people = cases.sample(MAX_PEOPLE, seed).one_by_one()
    return np.searchsorted(cases.origin, people.origin[people.unit]), people.row_weights.values


def people_square(view: View, unit: Integers) -> Block:
    """Return the distances among the people of a test, who are few enough to keep them."""
    people = view.subset(unit)
    people.require_passes(0.5, "The permutation test")
    return people.square()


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
    square = people_square(cases.views[distance], unit)
    # Narrow labels are compared many at a time.
    labels = np.unique(codes[unit], return_inverse=True)[1].astype(np.int16)
    k = int(labels.max()) + 1

    def squares(permuted: Array) -> tuple[Floats, Floats]:
        sums = np.zeros((len(permuted), k))
        _add_within(square, permuted, weight, squared, np.empty(len(weight)), sums)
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
    square: Block, labels: Array, weight: Floats, squared: bool, scratch: Floats, sums: Floats
) -> None:
    """Add each pair above the diagonal to its group, in every draw that puts the two together."""
    for person in range(len(square)):
        later = square[person, person + 1 :]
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
