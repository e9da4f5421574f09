"""What sampling weights do to a ratio of mean squares, so that a permutation test can undo it.

A test keeps each weight with its person's covariates, and permutes the sequences against both. It
is then exact if the weights depend on the covariates in any way. If they depend on the sequences
too, the observed ratio varies more or less than the permuted ones. So each ratio, observed or
permuted, is divided by its own design effect and given its own degrees of freedom: Rao and Scott's
first- and second-order corrections. With equal weights, neither changes the order of the ratios.
"""

import numpy as np

from polars_seq.core.ties import DISTANCE_TIE, SUM_TIE
from polars_seq.core.typing import Array, Floats
from polars_seq.matrices.view import View
from polars_seq.stats.f_ratios import quotient

_LANDMARKS = 300
_AXES = 16


def are_unequal(weight: Floats) -> bool:
    """Tell whether people's weights differ by more than rounding."""
    return bool(np.ptp(weight) > SUM_TIE * weight.max())


def principal_coordinates(people: View, *, squared: bool) -> Floats:
    """Return people by axes: points whose squared distances approach d, or d² if `squared`.

    The leading axes of evenly spaced landmarks are found by classical scaling, and everyone is
    placed on them by Gower's formula. They depend on the sequences alone, so a permutation test
    that uses them is valid however well they fit.
    """
    landmarks = np.linspace(0, len(people) - 1, min(len(people), _LANDMARKS)).astype(np.int64)
    products = people.block(columns=landmarks).astype(np.float64) ** (1 + squared) / -2
    products -= products[landmarks].mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(products[landmarks])
    kept = np.flatnonzero(values > 10 * DISTANCE_TIE * np.abs(values).max())[-_AXES:]
    return np.asarray(products @ (vectors[:, kept] / np.sqrt(values[kept])))


def centred(points: Floats, weight: Floats) -> Floats:
    """Subtract the weighted mean from each of a stack of people by axes."""
    return np.asarray(points - (weight @ points / weight.sum())[:, None])


def squared_lengths(points: Floats) -> Floats:
    return np.asarray(np.einsum("...k,...k->...", points, points))


def design_effect(residuals: Floats, weight: Floats, leverage: Floats) -> Floats:
    """Return how many times the weights inflate a term's sum of squares, in each draw.

    `residuals` are draws by people by axes, without the term. If x is the term's orthonormal
    directions, `leverage` is |xᵢ|². The sum of squares is |Σ wᵢ xᵢ ⊗ eᵢ|². Its expectation is
    Σ wᵢ² |xᵢ|² |eᵢ|², and would have wᵢ for wᵢ² if the weights counted people.
    """
    lengths = squared_lengths(residuals)
    return quotient(lengths @ (weight**2 * leverage), lengths @ (weight * leverage))


def effective_axes(residuals: Floats, weight: Floats) -> Floats:
    """Return Satterthwaite's degrees of freedom of |Σ wᵢeᵢ|²: (Σ λ)² / Σ λ² of its covariance."""
    scores = residuals * weight[:, None]
    covariance = scores.mT @ scores
    return quotient(np.trace(covariance, axis1=1, axis2=2) ** 2, (covariance**2).sum(axis=(1, 2)))


def normal_scores(ratio: Array, df: Array) -> Floats:
    """Put values of χ² / df on one scale whatever the df, by Wilson and Hilferty's cube root."""
    variance = quotient(2, 9 * df)
    return np.asarray((np.cbrt(ratio) - 1 + variance) / np.sqrt(variance))


def effective_counts(counts: Floats, squares: Floats, overall: Floats) -> tuple[Floats, Floats]:
    """Return the equally weighted people, in a state and in all, who would tell as much.

    `counts` are groups by tests by states, `squares` their sums of w², and `overall` everyone's
    shares. The design effect is Kish's, Σ w² / Σ w, or else that of the share itself,
    Σ w² (y - p)² / Σ w (y - p)², if the weights of the state's people make it larger.
    """

    def total(sums: Floats) -> Floats:
        return np.asarray(sums.sum(axis=2, keepdims=True))

    def deviations(sums: Floats) -> Floats:
        return np.asarray(sums * (1 - overall) ** 2 + (total(sums) - sums) * overall**2)

    size = total(counts)
    size = np.where(size > SUM_TIE * size.sum(axis=0), size, np.nan)
    effect = np.maximum(total(squares) / size, quotient(deviations(squares), deviations(counts)))
    return quotient(counts, effect), quotient(size, effect)
