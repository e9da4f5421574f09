"""Standard errors of the covariates' coefficients, which allow for the uncertain clusters."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse.linalg import LinearOperator, cg

from polars_seq.core.typing import Floats
from polars_seq.markov.em import Expectation, cluster_shares, expect, log_priors
from polars_seq.markov.observed import Observed
from polars_seq.regressions.estimates import Estimates
from polars_seq.stats.cases import Cases

_NUDGE = 1e-5
_LEAST_COUNT = 0.01  # A probability with a smaller expected count is on the boundary, and stays.
_MOST_ITERATIONS = 300


class _Neighbourhood:
    """The likelihood around its maximum, in coordinates that make the information about 1.

    A probability's coordinate is its logarithm times the root of its expected count. Those of the
    coefficients come last, and are whitened and scaled by the root of the total weight.
    """

    def __init__(self, data: Observed, fit: Expectation) -> None:
        self.data = data
        self.fit = fit
        self.scales = [(each > _LEAST_COUNT) / np.sqrt(each + 1e-300) for each in fit.counts]
        self.whitening = data.whitening / np.sqrt(data.weight.sum())
        self.at_maximum = self._score(fit)

    def nudged(self, direction: Floats) -> tuple[Expectation, float]:
        """Return the fit a little way along a direction, and how far that is."""
        distance = _NUDGE / float(np.linalg.norm(direction))
        *parts, last = np.split(distance * direction, np.cumsum([s.size for s in self.scales]))
        parameters = self.fit.parameters
        moved = parameters.in_proportion_to(
            own * np.exp(scale * part.reshape(own.shape))
            for own, scale, part in zip(parameters.distributions, self.scales, parts, strict=True)
        )
        change = last.reshape(parameters.k - 1, -1) @ self.whitening.T
        moved = replace(moved, coefficients=parameters.coefficients + change)
        return expect(self.data, moved), distance

    def information_times(self, direction: Floats) -> Floats:
        """Multiply by the observed information, which is the rate at which the score falls."""
        fit, distance = self.nudged(direction)
        return (self.at_maximum - self._score(fit)) / distance

    def _score(self, fit: Expectation) -> Floats:
        """By Fisher's identity, it is the expected counts less those that the parameters imply."""
        triples = zip(fit.counts, fit.parameters.distributions, self.scales, strict=True)
        parts = [scale * (n - n.sum(axis=-1, keepdims=True) * p) for n, p, scale in triples]
        shares = cluster_shares(self.data, fit)
        priors = np.exp(log_priors(self.data, fit.parameters)).T
        residuals = (shares - shares.sum(axis=0) * priors)[1:] * self.data.weight.sum()
        parts.append(residuals @ self.data.design.T @ self.whitening)
        return np.concatenate([part.ravel() for part in parts])


def coefficient_errors(data: Observed, cases: Cases, fit: Expectation) -> tuple[Floats, Floats]:
    """Return each coefficient's standard error and degrees of freedom, or NaN if it has none.

    For the contrast c, conjugate gradients solve I·x = c without forming the information I. The
    model's variance is c·x, and the sandwich's is the sum of people's squared weighted scores along
    x. The larger counts: the first is too small under weights or a wrong model, and the second
    under separation. The degrees of freedom are Satterthwaite's for that sum.
    """
    near = _Neighbourhood(data, fit)
    size = len(near.at_maximum)
    information = LinearOperator((size, size), near.information_times, dtype=np.float64)
    contrasts = np.kron(np.eye(fit.parameters.k - 1), near.whitening)
    errors = np.full(len(contrasts), np.nan)
    freedom = np.full(len(contrasts), np.nan)
    weights = cases.row_weights
    squared_weight = cases.self_weight
    fourth_powers = cases.sum_rows(weights.people * weights.per_person**4)
    counted = data.weight > 0
    for number, own in enumerate(contrasts):
        contrast = np.concatenate([np.zeros(size - len(own)), own])
        with np.errstate(all="ignore"):
            solution, failed = cg(information, contrast, rtol=1e-3, maxiter=_MOST_ITERATIONS)
        if failed or not contrast @ solution > 0:
            continue
        moved, distance = near.nudged(solution)
        gains = moved.unit_log_likelihoods[counted] - fit.unit_log_likelihoods[counted]
        squares = (gains / distance) ** 2
        sandwich = (squared_weight[counted] * squares).sum()
        errors[number] = np.sqrt(max(sandwich, contrast @ solution))
        freedom[number] = sandwich**2 / ((fourth_powers[counted] * squares**2).sum() + 1e-300)
    return errors, freedom


def with_errors(
    table: pl.DataFrame, data: Observed, cases: Cases, fit: Expectation, *, at_maximum: bool
) -> pl.DataFrame:
    """Add tests and 95% intervals to the coefficients of a model with covariates."""
    errors = np.full(table.height, np.nan)
    freedom = errors
    if at_maximum and table.height and 1 < len(data.terms) == data.whitening.shape[1]:
        errors, freedom = coefficient_errors(data, cases, fit)
    estimates = Estimates(
        keys=table.select("cluster", "term"),
        estimate=table["estimate"].to_numpy(),
        error=errors,
        freedom=freedom,
        estimable=np.ones(table.height, dtype=np.bool_),
        n=cases.n,
        weight=float(data.weight.sum()),
        n_missing=0.0,
    )
    columns = [*table.columns, "std_error", "p_value", "conf_low", "conf_high"]
    return estimates.table(confidence=0.95).select(columns)
