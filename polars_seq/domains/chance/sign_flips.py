"""The null distribution of weighted correlations, by a wild bootstrap over people.

A sampling weight may depend on any of a person's sequences, so a permutation would part it from
what it stands for. Here everyone keeps their sequences and their weight. Split each distance as in
a two-way analysis of variance, by the strata s and t of its two people:

    a(i, j) = m(s, t) + u(i, t) + u(j, s) + e(i, j)

The parts are orthogonal under the weights, so for a second domain, with primes,

    Σ wᵢwⱼ a a' = Σ wᵢwⱼ m m' + 2 Σᵢ wᵢ Σₜ Wₜ u u' + Σ wᵢwⱼ e e'

The first sum is what the strata explain. If the domains are independent within strata, each
person's terms in the other two are as likely to add as to subtract, so giving each person a random
sign shows how those sums vary by chance.

A person's distance to themselves is no pair. Left at 0, it would make heavy people look central in
every domain. So it takes the value that the model gives it, and its terms are taken out.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.domains.chance.shared import Tested
from polars_seq.domains.moments import correlations_from
from polars_seq.stats.permutations import PermutationTest

_SIGN_STREAM = 3
_BAND = 128
_FITTING_ROUNDS = 100


def sign_flip_test(
    squares: Sequence[Block], sums: Floats, tested: Tested, draws: int, seed: int
) -> PermutationTest:
    """Test the correlations that `sums` give, over the pairs of people in `squares`."""
    weight = tested.people.weight
    strata = tested.strata
    total = np.bincount(strata, weight)
    share = weight / total[strata]
    signs = random_generator(seed, _SIGN_STREAM).choice([-1.0, 1.0], (draws, len(weight))).T
    # Centring shrinks the products of residuals: in a stratum of m equal weights their squares add
    # up to (m - 1) / m of the variance of their sum. Here m is Kish's effective size.
    kept = 1 - np.bincount(strata, share**2)[strata]
    signs /= np.sqrt(np.where(kept > SUM_TIE, kept, 1))[:, None]
    signs = np.column_stack([np.ones(len(weight)), signs]) * weight[:, None]

    to_strata = [_stratum_means(square, tested, share) for square in squares]
    everyone = np.arange(len(weight))
    for means in to_strata:
        means[everyone, strata] = _with_fitted_diagonal(means[everyone, strata], strata, share)
    between = [_stratum_means(means, tested, share) for means in to_strata]
    pairs = list(combinations(range(len(squares)), 2))
    flipped = np.zeros((len(pairs), draws + 1))
    for top in range(0, len(weight), _BAND):
        band = slice(top, top + _BAND)
        main = [own[band] - m[strata[band]] for own, m in zip(to_strata, between, strict=True)]
        residuals = [
            square[band] - own[:, strata[band]].T - u[:, strata]
            for square, own, u in zip(squares, to_strata, main, strict=True)
        ]
        rows = np.arange(len(main[0]))
        for residual in residuals:
            residual[rows, top + rows] = 0
        for number, (p, q) in enumerate(pairs):
            products = main[p] * main[q]
            linear = 2 * products @ total - 4 * weight[band] * products[rows, strata[band]]
            quadratic = (residuals[p] * residuals[q]) @ signs
            terms = signs[band] * (linear[:, None] + quadratic)
            flipped[number] += terms.sum(axis=0)

    null = np.tile(sums, (draws + 1, 1, 1))
    for (p, q), values in zip(pairs, flipped, strict=True):
        null[:, p, q] += (values - values[0]) / 2  # `sums` has each pair once.
        null[:, q, p] = null[:, p, q]
    r = correlations_from(null)
    return PermutationTest(r[0], r[1:])


def _with_fitted_diagonal(means: Floats, strata: Integers, share: Floats) -> Floats:
    """Return people's mean distances to their own stratum, with m + 2u as that to themselves."""
    fitted = means
    for _ in range(_FITTING_ROUNDS):
        fitted = means + share * (2 * fitted - np.bincount(strata, share * fitted)[strata])
    return fitted


def _stratum_means(values: Block | Floats, tested: Tested, share: Floats) -> Floats:
    """Return each column's weighted mean over each stratum's people, as columns by strata."""
    means = np.zeros((tested.strata.max() + 1, values.shape[1]))
    for row, stratum, own in zip(values, tested.strata, share, strict=True):
        means[stratum] += own * row
    return np.ascontiguousarray(means.T)
