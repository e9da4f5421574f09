"""Fitting one sample: its coefficients, which of them the data determine, and their covariance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.errors.sandwich import Sandwich
from polars_seq.regressions.errors.survey import Replicates
from polars_seq.regressions.errors.variance import (
    Variance,
    replicated,
    square_root,
    with_freedom,
)
from polars_seq.regressions.formulas.design import Span, chunks, log_probabilities, span_of
from polars_seq.regressions.observations import Observations


@dataclass(frozen=True, eq=False)
class Fit:
    """A model fitted to some of each unit's people.

    Directions are those of the whitened design, for one equation after another.
    """

    data: Observations
    people: Floats
    span: Span
    coefficients: Floats
    """Equations by columns. Separated ones lie far out along their direction."""
    inverse_information: Floats
    separated: Floats
    """The directions in which the likelihood has no finite maximum, as columns."""
    possible: Array | None = None
    """For a logit, outcomes by patterns: false where the probability tends to 0. For a Poisson
    model, its second row is false where the rate does."""

    @cached_property
    def unwhitening(self) -> Floats:
        """From directions to the flattened coefficients."""
        return np.asarray(np.kron(np.eye(len(self.coefficients)), self.span.whitening))

    @cached_property
    def root(self) -> Floats:
        """The R for which R Rᵀ is the inverse information of the flattened coefficients."""
        return self.unwhitening @ square_root(self.inverse_information)

    @cached_property
    def estimable(self) -> Array:
        return self.determines(np.eye(self.coefficients.size))

    def determines(self, contrasts: Floats, tolerance: float = 1e-6) -> Array:
        """Tell for each row of weights on the coefficients whether the data fix their sum.

        They do if the row is orthogonal to every collinear or separated direction.
        """
        if not (self.span.collinear.size or self.separated.size):
            return np.ones(len(contrasts), dtype=np.bool_)
        scale = np.tile(self.span.scale, len(self.coefficients))
        collinear = np.kron(np.eye(len(self.coefficients)), self.span.collinear)
        free = np.hstack([collinear, self.unwhitening @ self.separated])
        free = np.linalg.qr(free * scale[:, None])[0]
        overlap = np.linalg.norm(contrasts / scale @ free, axis=1)
        return np.asarray(overlap <= tolerance * np.linalg.norm(contrasts / scale, axis=1))

    @cached_property
    def _by_pattern(self) -> Floats:
        """The probabilities, or else the linear predictor, of each pattern."""
        matrix = self.data.matrix
        if not self.data.is_logit or self.possible is None:
            return self.coefficients @ matrix
        runs = chunks(matrix.shape[1])
        logs = [
            log_probabilities(self.coefficients, matrix[:, r], self.possible[:, r]) for r in runs
        ]
        return np.asarray(np.exp(np.hstack(logs)))

    def predictions(self, units: Integers) -> Floats:
        """Return the probability of each outcome, or else the one expected value, by units."""
        patterns = self.data.pattern[units]
        predicted = self._by_pattern.take(patterns, axis=1)
        if self.data.is_logit or self.possible is None:
            return predicted
        offset = 0.0 if self.data.offset is None else self.data.offset[units]
        return np.asarray(np.exp(np.where(self.possible[1, patterns], predicted + offset, -np.inf)))

    def _rows(self, units: Integers) -> Floats:
        """Return the design, as columns by units."""
        return self.data.matrix.take(self.data.pattern[units], axis=1)

    def residuals(self, units: Integers) -> Floats:
        """Return the outcomes less their predictions, as equations by units."""
        response = self.data.response[units]
        predicted = self.predictions(units)
        if self.data.fractions is not None:
            return np.asarray(self.data.fractions[:, units] - predicted)[1:]
        if self.data.is_logit:
            return np.asarray((response == np.arange(len(predicted))[:, None]) - predicted)[1:]
        return np.asarray(response - predicted)

    def scores_along(self, directions: Floats, units: Integers) -> Floats:
        """Return the score of a person of weight 1, as units by 1 by directions.

        These `directions` are changes of the flattened coefficients, as columns.
        """
        rows = self.residuals(units)[:, None] * self._rows(units)
        return np.asarray(rows.reshape(-1, len(units)).T @ directions)[:, None]

    def information_along(self, directions: Floats, units: Integers) -> Floats:
        """Return that person's information Sᵀ S by its S, as units by rows by directions.

        In a logit it is the variance, over outcomes, of a direction's change in the log odds.
        """
        matrix = self._rows(units)
        changes = matrix.T @ directions.reshape(*self.coefficients.shape, -1)
        if self.data.family == "gaussian":
            return np.asarray(changes[0, :, None])
        fitted = self.predictions(units)
        if not self.data.is_logit:
            return np.asarray(changes[0] * np.sqrt(fitted.T))[:, None]
        # diag(p) - p pᵀ = SᵀS for S = diag(√p) (I - 1 pᵀ / (1 + √p₀)), with p₀ the base's share.
        changes -= np.einsum("ku,kud->ud", fitted[1:] / (1 + np.sqrt(fitted[0])), changes)
        changes *= np.sqrt(fitted[1:])[:, :, None]
        return np.asarray(changes.transpose(1, 0, 2))

    def leverage_bound(self, units: Integers) -> Floats:
        """Bound that person's leverage by its trace, without the part that -p pᵀ takes off."""
        matrix = self._rows(units)
        roots = self.root.reshape(*self.coefficients.shape, -1)
        variances = np.einsum("kcu,cu->ku", roots @ roots.mT @ matrix, matrix)
        if self.data.family != "gaussian":
            variances *= self.predictions(units)[-len(variances) :]
        return np.asarray(variances.sum(axis=0))

    def refit(self, people: Floats) -> Fit:
        """Fit the same model to other numbers of the same people."""
        return fit(self.data, people, self)

    @property
    def is_model_based(self) -> bool:
        """Whether the errors come from the likelihood alone, which real counts seldom follow."""
        data = self.data
        if data.fractions is not None:  # Memberships have only a quasi-likelihood.
            return False
        doubts_counts = data.family == "poisson" and data.survey.small_sample
        return not (data.kind == "sampling" or data.survey.is_complex or doubts_counts)

    @cached_property
    def variance(self) -> Variance:
        """The variance of the flattened coefficients."""
        survey = self.data.survey
        is_linear = self.data.family == "gaussian"
        n = float(self.people.sum())
        rank = self.span.whitening.shape[1]
        residual_freedom = n - rank if is_linear else np.inf
        if not self.root.any() or residual_freedom <= 0:
            return with_freedom(self.root, np.nan)
        if self.is_model_based:
            dispersion = self.residual_squares / residual_freedom if is_linear else 1.0
            return with_freedom(self.root * np.sqrt(dispersion), residual_freedom)
        if survey.replicates is not None:
            return self._replicated(survey.replicates, rank)
        return Sandwich(self, survey).variance(rank, is_linear=is_linear)

    @cached_property
    def residual_squares(self) -> float:
        """A linear model's weighted sum of squared residuals."""
        residuals = self.data.response - self._by_pattern[0, self.data.pattern]
        return float((self.people * self.data.person_weight) @ residuals**2)

    def _replicated(self, replicates: Replicates, rank: int) -> Variance:
        data = self.data
        # In a reduced sample, a unit keeps the same share of its weight in every replicate.
        people_per_weight = self.people / data.samples["all"] / data.person_weight
        refits = (self.refit(weight * people_per_weight) for weight in replicates.weights)
        return replicated(self, refits, data.survey, rank)

    @cached_property
    def errors(self) -> Floats:
        return self.variance.of(np.eye(self.coefficients.size))[0]


def fit(data: Observations, people: Floats, wider: Fit | None = None) -> Fit:
    """Fit the model to so many people of each unit, starting from a fit to a `wider` sample."""
    n_columns, n_patterns = data.matrix.shape
    n_equations = len(data.outcome.levels) - 1 if data.is_logit else 1
    start = np.zeros((n_equations, n_columns)) if wider is None else wider.coefficients
    weight = people * data.person_weight
    total = float(weight.sum())
    shares = weight / (total or 1.0)
    pattern_shares = np.bincount(data.pattern, shares, n_patterns).astype(np.float64)
    span = span_of(data.matrix, pattern_shares)
    rank = span.whitening.shape[1]
    if rank == 0:
        return Fit(data, people * 0, span, start, np.zeros((0, 0)), np.zeros((0, 0)))
    if data.family == "gaussian":
        # On orthonormal columns least squares is a projection; WLS would decompose them again.
        sums = np.bincount(data.pattern, shares * data.response, n_patterns)
        white = sum(
            (span.whitening.T @ data.matrix[:, items]) @ sums[items] for items in chunks(n_patterns)
        )
        coefficients = (span.whitening @ white)[None]
        return Fit(data, people, span, coefficients, np.eye(rank) / total, np.zeros((rank, 0)))

    # statsmodels is slow to import.
    from polars_seq.regressions.models.logit import WeightedLogit
    from polars_seq.regressions.models.poisson import WeightedPoisson

    if data.fractions is not None:
        cell_shares = np.array(
            [np.bincount(data.pattern, shares * each, n_patterns) for each in data.fractions]
        )
    elif data.is_logit:
        cell = data.response * n_patterns + data.pattern
        cell_shares = np.bincount(cell, shares, (n_equations + 1) * n_patterns)
        cell_shares = cell_shares.reshape(-1, n_patterns)
    else:
        exposure = weight if data.offset is None else weight * np.exp(data.offset)
        total = float(weight @ data.response) or 1.0
        parts = (exposure, weight * data.response)
        cell_shares = np.array(
            [np.bincount(data.pattern, each / total, n_patterns) for each in parts]
        )
        if wider is None:  # Start where everyone has the overall rate.
            constant = span.whitening @ (span.whitening.T @ (data.matrix @ pattern_shares))
            start = -np.log(cell_shares[0].sum()) * constant[None]
    inherited = None if wider is None else wider.possible
    possible = np.ones(cell_shares.shape, dtype=np.bool_) if inherited is None else inherited.copy()
    present = slice(None) if pattern_shares.all() else pattern_shares > 0
    model = (WeightedLogit if data.is_logit else WeightedPoisson)(
        np.ascontiguousarray(cell_shares[:, present], dtype=np.float64),
        np.ascontiguousarray(data.matrix[:, present]),
        span.whitening,
        start,
        possible[:, present],
    )
    inverse_information = model.maximise() / total
    possible[:, present] = model.possible
    return Fit(
        data, people, span, model.coefficients, inverse_information, model.separated, possible
    )


def fit_samples(data: Observations) -> dict[str, Fit]:
    """Fit every sample, and a sample that repeats another only once."""
    fits: dict[str, Fit] = {}
    for name, people in data.samples.items():
        same = (each for each in fits.values() if np.array_equal(each.people, people))
        fits[name] = next(same, None) or fit(data, people, fits.get("all"))
    return fits
