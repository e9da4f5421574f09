"""The covariance of a fit's coefficients, under each way of sampling."""

from __future__ import annotations

import numpy as np

from polars_seq.core.typing import Floats, Integers
from polars_seq.regressions.design import chunks
from polars_seq.regressions.fitting import Fit


def covariance_of(fitted: Fit) -> tuple[Floats, float]:
    """Return the covariance of the flattened coefficients, and the degrees of freedom of t tests.

    The first is NaN if nothing is left to estimate it from; the second is infinite for a logit.
    The sandwiches are those of R's ``sandwich()`` and ``vcovCL()``.
    """
    data = fitted.data
    is_linear = data.family == "gaussian"
    n = float(fitted.people.sum())
    residual_freedom = n - len(fitted.inverse_information) if is_linear else np.inf
    if n == 0 or residual_freedom <= 0:
        return np.full((fitted.coefficients.size,) * 2, np.nan), np.nan
    if data.error_group is not None:
        groups = np.count_nonzero(np.bincount(data.error_group, fitted.people))
        correction = groups / (groups - 1) if groups > 1 else np.nan
        correction *= (n - 1) / residual_freedom if is_linear else 1.0
        meat = correction * _group_score_products(fitted, data.error_group)
        return sandwich(fitted, meat), float(groups - 1) if is_linear else np.inf
    if data.kind == "sampling":
        return sandwich(fitted, score_products(fitted, fitted.people)), residual_freedom
    covariance = fitted.unwhitening @ fitted.inverse_information @ fitted.unwhitening.T
    if is_linear:
        units = np.arange(len(fitted.people))
        residuals = np.hstack([fitted.residuals(units[run])[0] for run in chunks(len(units))])
        covariance *= fitted.people @ residuals**2 / residual_freedom
    return covariance, residual_freedom


def sandwich(fitted: Fit, meat: Floats) -> Floats:
    """Return the covariance I⁻¹ M I⁻¹ that a variance M of the total score gives."""
    bread = fitted.unwhitening @ fitted.inverse_information
    return bread @ meat @ bread.T


def score_products(fitted: Fit, multiples: Floats) -> Floats:
    """Add up the outer product of a person's score, so many times for each unit."""
    total = np.zeros_like(fitted.inverse_information)
    for units, scores in fitted.scores():
        total += (scores * multiples[units]) @ scores.T
    return total


def _group_score_products(fitted: Fit, group: Integers) -> Floats:
    """Add up the outer product of each group's total score. Groups never decrease."""
    total = np.zeros_like(fitted.inverse_information)
    # A run's last group may go on in the next run, so its sum waits.
    waiting_sum = np.zeros(len(total))
    waiting_group = -1
    for units, scores in fitted.scores():
        terms = np.column_stack([waiting_sum, scores * fitted.people[units]])
        starts = np.flatnonzero(np.diff(group[units], prepend=waiting_group)) + 1
        sums = np.add.reduceat(terms, np.append(0, starts), axis=1)
        total += sums[:, :-1] @ sums[:, :-1].T
        waiting_sum = sums[:, -1]
        waiting_group = group[units[-1]]
    return total + np.outer(waiting_sum, waiting_sum)


def standard_errors(covariance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(np.diag(covariance), 0)))
