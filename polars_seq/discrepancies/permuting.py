"""The permutation tests of discrepancy: their people and distances, and the tests of groups.

A draw gives sequence i the covariates and the weight of person ``orders[i]``. Why the weight goes
with the covariates is in `stats/design_effects.py`.
"""

from collections.abc import Callable

import numpy as np

from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import (
    are_unequal,
    centred,
    design_effect,
    effective_axes,
    normal_scores,
    principal_coordinates,
)
from polars_seq.stats.f_ratios import between_statistics, quotient
from polars_seq.stats.permutations import MAX_PEOPLE, PermutationTest, permutation_test

BATCH = 32

Correction = Callable[[Integers], tuple[Floats, Floats]]
"""From draws by people, the design effects and the degrees of freedom, as draws by ratios."""


def tested_people(cases: Cases, seed: int) -> tuple[Integers, Floats]:
    """Return the unit among the cases, and the weight, of each person whom a test permutes."""
    people = cases.sample(MAX_PEOPLE, seed).one_by_one()
    return np.searchsorted(cases.origin, people.origin[people.unit]), people.row_weights.values


def people_square(view: View, unit: Integers) -> Block:
    """Return the distances among the people of a test, who are few enough to keep them."""
    people = view.subset(unit)
    people.require_passes(0.5, "The permutation test")
    return people.square()


def narrow_labels(codes: Integers) -> Array:
    """Number the groups of a test's people from 0, in a type that is compared many at a time."""
    return np.unique(codes, return_inverse=True)[1].astype(np.int16)


def group_leverage(labels: Array, weight: Floats) -> Floats:
    """Return each person's squared length on the groups' orthonormal directions."""
    return np.asarray(1 / np.bincount(labels, weight)[labels] - 1 / weight.sum())


def p_values(
    ratios: Callable[[Integers], Array],
    n_people: int,
    correction: Correction | None,
    *,
    permutations: int,
    seed: int,
    batch: int = BATCH,
) -> Floats:
    """Test ratios of mean squares, which are computed from an array of draws by people."""

    def statistic(draws: Integers) -> Array:
        orders = draws[:, 0]
        corrections = correction(orders) if correction else ()
        return np.stack(np.broadcast_arrays(ratios(orders), *corrections), axis=1)

    test = permutation_test(statistic, n_people, permutations=permutations, seed=seed, batch=batch)
    values, *corrections = np.concatenate([test.observed[None], test.null]).swapaxes(0, 1)
    if corrections:
        effect, df = corrections
        values = quotient(values, effect)
        # The mean counts the observed draw like any other, so the test stays exact.
        typical = np.nan_to_num(np.abs(values), posinf=0).mean(axis=0)
        values = normal_scores(values / np.where(typical > 0, typical, 1), df)
    # The arctangent keeps the ratios' order, and makes an infinite one a number.
    values = np.arctan(values)
    return PermutationTest(values[0], values[1:]).p_value


def group_correction(
    people: View, labels: Array, weight: Floats, *, squared: bool
) -> Correction | None:
    """Return the correction of a comparison of groups, or None if the weights are equal."""
    if not are_unequal(weight):
        return None
    points = principal_coordinates(people, squared=squared)
    leverage = group_leverage(labels, weight)

    def correction(orders: Integers) -> tuple[Floats, Floats]:
        residuals = centred(points[orders.argsort()], weight)
        df = labels.max() * effective_axes(residuals, weight)
        return design_effect(residuals, weight, leverage)[:, None], df[:, None]

    return correction


def between_p_values(
    cases: Cases, distance: str, codes: Integers, *, squared: bool, permutations: int, seed: int
) -> Floats:
    """Test F and Brown and Forsythe's F, by permuting the groups (`codes`, by unit) of people."""
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    view = cases.views[distance]
    square = people_square(view, unit)
    labels = narrow_labels(codes[unit])
    sizes = np.bincount(labels, weight).astype(np.float64)
    correction = group_correction(view.subset(unit), labels, weight, squared=squared)

    def ratios(orders: Integers) -> Floats:
        sums = np.zeros((len(orders), len(sizes) + 1))
        weights = weight.take(orders) if correction else np.empty((0, 0))
        _add_within(square, labels.take(orders), weights, squared, sums)
        within = sums[:, :-1] / sizes
        return between_statistics(within, sizes[None], sums[:, -1] / sizes.sum())[:, :2]

    return p_values(ratios, len(unit), correction, permutations=permutations, seed=seed)


def row_sums(
    square: Block, labels: Array, weight: Floats, orders: Integers, *, squared: bool = False
) -> Floats:
    """Return draws by people: the weighted sum from the sequence that each gets to their group."""
    sums = np.zeros(orders.shape)
    weights = weight.take(orders) if are_unequal(weight) else np.empty((0, 0))
    _add_rows(square, labels.take(orders), weights, squared, sums)
    return np.take_along_axis(sums, orders.argsort(), axis=1)


@kernel_reordering
def _add_rows(square: Block, labels: Array, weights: Floats, squared: bool, sums: Floats) -> None:
    """Sum each row over the columns of its group, in every draw. Without weights, all are 1."""
    scratch = np.empty(len(square))
    for person in range(len(square)):
        for j in range(len(square)):
            distance = np.float64(square[person, j])
            scratch[j] = distance * distance if squared else distance
        for draw in range(len(labels)):
            others = labels[draw]
            own = others[person]
            total = 0.0
            if len(weights):
                weight = weights[draw]
                for j in range(len(others)):
                    value = scratch[j] * weight[j]
                    total += value if others[j] == own else 0.0
            else:
                for j in range(len(others)):
                    value = scratch[j]
                    total += value if others[j] == own else 0.0
            sums[draw, person] = total


@kernel_reordering
def _add_within(square: Block, labels: Array, weights: Floats, squared: bool, sums: Floats) -> None:
    """Add each pair above the diagonal to its group, in every draw that puts the two together.

    The last column gets all the pairs. Without weights, all are 1.
    """
    scratch = np.empty(len(square))
    for person in range(len(square)):
        later = square[person, person + 1 :]
        everyone = 0.0
        for j in range(len(later)):
            distance = np.float64(later[j])
            scratch[j] = distance * distance if squared else distance
            everyone += scratch[j]
        for draw in range(len(labels)):
            own = labels[draw, person]
            others = labels[draw, person + 1 :]
            total = 0.0
            weight = 1.0
            if len(weights):
                weight = weights[draw, person]
                later_weights = weights[draw, person + 1 :]
                everyone = 0.0
                for j in range(len(others)):
                    value = scratch[j] * later_weights[j]
                    everyone += value
                    total += value if others[j] == own else 0.0
            else:
                for j in range(len(others)):
                    value = scratch[j]  # Read before the choice, so that the loop is vectorised.
                    total += value if others[j] == own else 0.0
            sums[draw, own] += weight * total
            sums[draw, -1] += weight * everyone
