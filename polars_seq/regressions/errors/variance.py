"""The sampling variance of a model's coefficients, and of any function of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from polars_seq.core.typing import Floats
from polars_seq.regressions.errors.survey import Survey

if TYPE_CHECKING:
    from polars_seq.regressions.models.fitting import Fit

# Separated coefficients stop where probabilities are about 1e-8, which leaves traces in gradients.
GRADIENT_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Variance:
    """A covariance F Fᵀ of the coefficients, with the degrees of freedom of its t tests."""

    factor: Floats
    freedom: Callable[[Floats], Floats]
    """From rows of gradients to degrees of freedom: infinite for z tests, NaN if there are none."""

    def of(self, gradients: Floats) -> tuple[Floats, Floats]:
        """Return the errors and degrees of freedom of some functions, by the delta method."""
        freedom = self.freedom(gradients)
        error = np.linalg.norm(gradients @ self.factor, axis=1)
        return np.where(freedom > 0, error, np.nan), np.where(freedom > 0, freedom, np.nan)


def with_freedom(factor: Floats, freedom: float) -> Variance:
    """Return a variance whose degrees of freedom are the same for every estimate."""
    return Variance(factor, lambda gradients: np.full(len(gradients), freedom))


def square_root(matrix: Floats) -> Floats:
    """Return an R for which R Rᵀ is this symmetric matrix, which may be singular."""
    strength, directions = np.linalg.eigh(matrix)
    return np.asarray(directions * np.sqrt(np.maximum(strength, 0)))


def replicate_deviations(estimate: Floats, repeated: Floats, survey: Survey) -> Floats:
    """Return the factor of a covariance, from the estimates under each replicate's weights.

    Deviations from the full sample's estimate include the replicates' bias. R's default, the
    plain one, takes them from the replicates' mean.
    """
    assert survey.replicates is not None
    scale = survey.replicates.scale
    centre = estimate if survey.small_sample else repeated[scale > 0].mean(axis=0)
    return np.asarray((repeated - centre).T * np.sqrt(scale))


def replicated(full: Fit, refits: Iterable[Fit], survey: Survey, rank: int) -> Variance:
    """Return the variance among fits to replicates: unknown where one leaves an estimate open."""
    assert survey.replicates is not None
    coefficients = []
    incomplete = []
    for refit in refits:
        coefficients.append(refit.coefficients.ravel())
        if not refit.estimable.all():
            incomplete.append(refit)
    factor = replicate_deviations(full.coefficients.ravel(), np.array(coefficients), survey)
    freedom = survey.replicates.freedom - (0 if survey.small_sample else rank - 1)

    def freedom_of(gradients: Floats) -> Floats:
        known = np.ones(len(gradients), dtype=np.bool_)
        for refit in incomplete:
            known &= refit.determines(gradients, GRADIENT_TOLERANCE)
        return np.where(known, freedom, np.nan)

    return Variance(factor, freedom_of)
