"""Fitting one sample: its coefficients, which of them the data determine, and their covariance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.design import Span, chunks, log_probabilities, span_of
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
    """For a logit, outcomes by patterns: false where the probability tends to 0."""

    @cached_property
    def unwhitening(self) -> Floats:
        """From directions to the flattened coefficients."""
        return np.asarray(np.kron(np.eye(len(self.coefficients)), self.span.whitening))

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

    def scores(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield runs of units, with the score of one person of each, as directions by units.

        With a canonical link it is the person's weight × residual × row of the design.
        """
        present = np.flatnonzero(self.people)
        for run in chunks(len(present)):
            units = present[run]
            patterns = self.data.pattern[units]
            response = self.data.response[units]
            matrix = self.data.matrix[:, patterns]
            if self.possible is None:
                residuals = response - self.coefficients @ matrix
            else:
                logs = log_probabilities(self.coefficients, matrix, self.possible[:, patterns])
                residuals = ((response == np.arange(len(logs))[:, None]) - np.exp(logs))[1:]
            residuals *= self.data.person_weight[units]
            white = self.span.whitening.T @ matrix
            yield units, (residuals[:, None] * white).reshape(-1, len(units))

    def covariance(self) -> tuple[Floats, float]:
        """Return the flattened coefficients' covariance, and the degrees of freedom of t tests.

        The first is NaN if nothing is left to estimate it; the second is infinite for a logit.
        The sandwiches are those of R's ``sandwich()`` and ``vcovCL()``.
        """
        data = self.data
        is_linear = data.family == "gaussian"
        n = float(self.people.sum())
        residual_freedom = n - len(self.inverse_information) if is_linear else np.inf
        if n == 0 or residual_freedom <= 0:
            return np.full((self.coefficients.size,) * 2, np.nan), np.nan
        if data.error_group is not None:
            groups = np.count_nonzero(np.bincount(data.error_group, self.people))
            correction = groups / (groups - 1) if groups > 1 else np.nan
            correction *= (n - 1) / residual_freedom if is_linear else 1.0
            meat = correction * self._group_score_products(data.error_group)
            return self.sandwich(meat), float(groups - 1) if is_linear else np.inf
        if data.kind == "sampling":
            return self.sandwich(self.score_products(self.people)), residual_freedom
        covariance = self.unwhitening @ self.inverse_information @ self.unwhitening.T
        if is_linear:
            residuals = data.response - (self.coefficients[0] @ data.matrix)[data.pattern]
            covariance *= self.people @ residuals**2 / residual_freedom
        return covariance, residual_freedom

    @cached_property
    def errors(self) -> Floats:
        return standard_errors(self.covariance()[0])

    def sandwich(self, meat: Floats) -> Floats:
        """Return the covariance I⁻¹ M I⁻¹ that a variance M of the total score gives."""
        bread = self.unwhitening @ self.inverse_information
        return bread @ meat @ bread.T

    def score_products(self, multiples: Floats) -> Floats:
        """Add up the outer product of a person's score, so many times for each unit."""
        total = np.zeros_like(self.inverse_information)
        for units, scores in self.scores():
            total += (scores * multiples[units]) @ scores.T
        return total

    def _group_score_products(self, group: Integers) -> Floats:
        """Add up the outer product of each group's total score. Groups never decrease."""
        total = np.zeros_like(self.inverse_information)
        # A run's last group may go on in the next run, so its sum waits.
        waiting_sum = np.zeros(len(total))
        waiting_group = -1
        for units, scores in self.scores():
            terms = np.column_stack([waiting_sum, scores * self.people[units]])
            starts = np.flatnonzero(np.diff(group[units], prepend=waiting_group)) + 1
            sums = np.add.reduceat(terms, np.append(0, starts), axis=1)
            total += sums[:, :-1] @ sums[:, :-1].T
            waiting_sum = sums[:, -1]
            waiting_group = group[units[-1]]
        return total + np.outer(waiting_sum, waiting_sum)


def standard_errors(covariance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(np.diag(covariance), 0)))


def fit(data: Observations, people: Floats, wider: Fit | None = None) -> Fit:
    """Fit the model to so many people of each unit, starting from a fit to a `wider` sample."""
    n_columns, n_patterns = data.matrix.shape
    n_equations = 1 if data.family == "gaussian" else len(data.outcome.levels) - 1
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

    from polars_seq.regressions.logit import WeightedLogit  # statsmodels is slow to import.

    cell = data.response * n_patterns + data.pattern
    cell_shares = np.bincount(cell, shares, (n_equations + 1) * n_patterns).reshape(-1, n_patterns)
    inherited = None if wider is None else wider.possible
    possible = np.ones(cell_shares.shape, dtype=np.bool_) if inherited is None else inherited.copy()
    present = slice(None) if pattern_shares.all() else pattern_shares > 0
    model = WeightedLogit(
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
