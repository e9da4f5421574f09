"""The test of a tree's split, which allows for the search over covariates and their splits."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.discrepancies.permuting import tested_people
from polars_seq.discrepancies.splits import subsets_of
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import (
    are_unequal,
    principal_coordinates,
    squared_lengths,
)
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.permutations import PermutationTest, permutation_test

_MOST_LEVELS_TO_ENUMERATE = 10
# A side's sums: its weight, then of w|e|² and of w²|e|², then of we on each axis.
_WEIGHT = 0
_COUNTED = 1
_SAMPLED = 2
_AXES = slice(3, None)


def covariate_p_values(
    node: Cases,
    categorical: set[str],
    least_share: float,
    *,
    squared: bool,
    permutations: int,
    seed: int,
) -> dict[str, float]:
    """Return how often, under permutation, any covariate's best split is as good as each one's.

    This is Westfall and Young's max-T. Splits are scored on the leading principal coordinates, so
    that a search costs a step for each person, where the distances would cost one for each pair.
    Each side must have over `least_share` of the node's weight.

    A search finds the very splits on which a design effect is a poor estimate. So unequal weights
    are tested twice, staying with the covariates and with the sequences, and the larger p-value
    counts. It is valid exactly if they depend on either alone.
    """
    unit, weight = tested_people(node, seed)
    points = principal_coordinates(node.view.subset(unit), squared=squared)
    members = {name: _members(groups.codes[unit]) for name, groups in node.groups.items()}

    def best_ratios(weights_move: bool, draws: Integers) -> Floats:
        orders = draws[:, 0].T
        weights = (weight[orders] if weights_move else weight[:, None])[..., None]
        residuals = points[orders]
        residuals -= (weights * residuals).mean(axis=0)
        counted = weights * squared_lengths(residuals)[..., None]
        totals = np.broadcast_arrays(weights, counted, weights * counted)
        by_person = np.concatenate([*totals, weights * residuals], axis=-1)
        everyone = by_person.sum(axis=0)
        best = []
        for name, levels in members.items():
            sums = (levels @ by_person.reshape(len(unit), -1)).reshape(-1, *everyone.shape)
            left = _left_sides(sums, name in categorical)
            best.append(_ratios(left, everyone, least_share).max(axis=0))
        return np.column_stack(best)

    def p_values(weights_move: bool) -> Floats:
        statistic = partial(best_ratios, weights_move)
        test = permutation_test(statistic, len(unit), permutations=permutations, seed=seed)
        # A covariate with more splits has a higher best by chance, so each is put on its own scale.
        # The cube root makes a ratio of mean squares nearly normal.
        roots = np.cbrt(np.vstack([test.observed, test.null]))
        spread = roots.std(axis=0)
        scores = (roots - roots.mean(axis=0)) / np.where(spread > SUM_TIE, spread, np.inf)
        return PermutationTest(scores[0], scores[1:].max(axis=1, keepdims=True)).p_value

    largest = (
        np.maximum(p_values(False), p_values(True)) if are_unequal(weight) else p_values(False)
    )
    return dict(zip(members, largest, strict=True))


def _members(codes: Array) -> csr_array:
    """Return the indicator matrix of the levels that occur, by people."""
    _, level = np.unique(codes, return_inverse=True)
    return csr_array((np.ones(len(level)), (level, np.arange(len(level)))))


def _left_sides(sums: Floats, is_categorical: bool) -> Floats:
    """From the levels' sums, as levels by draws by sums, return those of each candidate side."""
    if is_categorical and len(sums) <= _MOST_LEVELS_TO_ENUMERATE:
        return np.tensordot(subsets_of(len(sums)), sums, 1)
    if is_categorical and sums[..., _AXES].size:
        # Cut along the first principal axis of the levels' centres.
        root = np.sqrt(sums[..., _WEIGHT]).T
        scaled = sums[..., _AXES].swapaxes(0, 1) / root[..., None]
        axis = np.linalg.eigh(scaled.mT @ scaled)[1][..., -1:]
        order = ((scaled @ axis)[..., 0] / root).argsort()
        sums = np.take_along_axis(sums, order.T[..., None], axis=0)
    return sums.cumsum(axis=0)


def _ratios(left: Floats, everyone: Floats, least_share: float) -> Floats:
    """Return each split's sum of squares over the mean square, divided by its design effect.

    With p the left side's share of the weight W, that sum is |Σ we|² / (W p (1 - p)) over the side.
    The leverages of `design_effect` are (1 - p)² on the left and p² on the right, up to a factor.
    """
    share = left[..., _WEIGHT] / everyone[:, _WEIGHT]

    def leveraged(column: int) -> Floats:
        right = everyone[:, column] - left[..., column]
        return np.asarray((1 - share) ** 2 * left[..., column] + share**2 * right)

    explained = squared_lengths(left[..., _AXES]) * leveraged(_COUNTED)
    expected = share * (1 - share) * everyone[:, _COUNTED] * leveraged(_SAMPLED)
    is_allowed = np.minimum(share, 1 - share) > least_share + SUM_TIE
    return np.where(is_allowed, quotient(explained, expected), 0)
