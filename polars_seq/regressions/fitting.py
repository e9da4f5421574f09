"""Fitting one sample: coefficients, which of them the data determine, and their covariance."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.design import Span, chunks, span_of
from polars_seq.regressions.logit import log_probabilities, solve_logit
from polars_seq.regressions.observations import Observations


@dataclass(frozen=True, eq=False)
class Fit:
    """A model fitted to some of each unit's people."""

    data: Observations
    people: Floats
    span: Span
    coefficients: Floats
    """Equations by columns."""
    bread: Floats
    """The inverse of the information, in the directions of the whitened design."""
    separated: Floats
    possible: Array | None = None
    """For a logit, outcomes by patterns: false where the probability tends to 0."""

    @cached_property
    def n(self) -> float:
        return float(self.people.sum())

    @cached_property
    def unwhitening(self) -> Floats:
        """From whitened directions to the flattened coefficients."""
        return np.asarray(np.kron(np.eye(len(self.coefficients)), self.span.whitening))

    @property
    def degrees_of_freedom(self) -> float:
        """Of the t distribution for tests; infinite where the normal is used."""
        if self.data.family != "gaussian":
            return np.inf
        if self.data.error_group is not None:
            return self._n_error_groups - 1
        return self.n - len(self.bread)

    @cached_property
    def _n_error_groups(self) -> int:
        assert self.data.error_group is not None
        return int(np.count_nonzero(np.bincount(self.data.error_group, self.people)))

    def determines(self, contrasts: Floats, tolerance: float = 1e-6) -> Array:
        """Tell for each row of weights on the coefficients whether the data fix their sum."""
        scale = np.tile(self.span.scale, len(self.coefficients))
        collinear = np.kron(np.eye(len(self.coefficients)), self.span.collinear)
        free = np.hstack([collinear, self.unwhitening @ self.separated])
        free = np.linalg.qr(free * scale[:, None])[0]
        leak = np.linalg.norm(contrasts / scale @ free, axis=1)
        return np.asarray(leak <= tolerance * np.linalg.norm(contrasts / scale, axis=1))

    @cached_property
    def estimable(self) -> Array:
        return self.determines(np.eye(self.coefficients.size))

    @cached_property
    def covariance(self) -> Floats:
        """Of the flattened coefficients; NaN if nothing is left to estimate the errors from."""
        data, rank = self.data, self.span.whitening.shape[1]
        linear = data.family == "gaussian"
        if self.n == 0 or (linear and self.n <= rank):
            return np.full((self.coefficients.size,) * 2, np.nan)
        if data.error_group is not None:
            groups = self._n_error_groups
            correction = groups / (groups - 1) if groups > 1 else np.nan
            correction *= (self.n - 1) / (self.n - rank) if linear else 1.0
            return self.sandwich(correction * self._clustered_meat(data.error_group))
        if data.kind == "sampling":
            return self.sandwich(self.meat(self.people))
        variance = 1.0
        if linear:
            squares = self._residuals(np.arange(len(self.people)))[0] ** 2
            variance = float(self.people @ squares) / (self.n - rank)
        return variance * self.unwhitening @ self.bread @ self.unwhitening.T

    def sandwich(self, meat: Floats) -> Floats:
        """Return the covariance that a variance of the total score gives the coefficients."""
        bread = self.unwhitening @ self.bread
        return bread @ meat @ bread.T

    def meat(self, multiples: Floats) -> Floats:
        """Add up the outer products of a person's score, so many times for each unit."""
        total = np.zeros_like(self.bread)
        for units, scores in self.scores():
            total += (scores * multiples[units]) @ scores.T
        return total

    def _clustered_meat(self, group: Integers) -> Floats:
        total, pending, latest = np.zeros_like(self.bread), np.zeros(len(self.bread)), -1
        for units, scores in self.scores():
            starts = np.flatnonzero(np.diff(group[units], prepend=-1))
            sums = np.add.reduceat(scores * self.people[units], starts, axis=1)
            if group[units[0]] == latest:  # The group runs on from the previous chunk.
                sums[:, 0] += pending
            else:
                total += np.outer(pending, pending)
            total += sums[:, :-1] @ sums[:, :-1].T
            pending, latest = sums[:, -1], group[units[-1]]
        return total + np.outer(pending, pending)

    def scores(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield runs of units, with the weighted score of one person of each, by directions."""
        present = np.flatnonzero(self.people)
        for run in chunks(len(present)):
            units = present[run]
            white = self.span.whitening.T @ self.data.matrix[:, self.data.pattern[units]]
            residuals = self._residuals(units) * self.data.person_weight[units]
            yield units, (residuals[:, None] * white).reshape(len(self.bread), len(units))

    def _residuals(self, units: Integers) -> Floats:
        patterns, response = self.data.pattern[units], self.data.response[units]
        if self.possible is None:
            return np.asarray(response - (self.coefficients @ self.data.matrix)[:, patterns])
        matrix = self.data.matrix[:, patterns]
        fitted = np.exp(log_probabilities(self.coefficients, matrix, self.possible[:, patterns]))
        return np.asarray((response == np.arange(len(fitted))[:, None]) - fitted)[1:]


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
        sums = np.bincount(data.pattern, shares * data.response, n_patterns)
        # On orthonormal columns, least squares is a projection.
        white = sum(
            (span.whitening.T @ data.matrix[:, items]) @ sums[items] for items in chunks(n_patterns)
        )
        coefficients = (span.whitening @ white)[None]
        return Fit(data, people, span, coefficients, np.eye(rank) / total, np.zeros((rank, 0)))

    shape = (n_equations + 1, n_patterns)
    table = np.bincount(data.response * n_patterns + data.pattern, shares, shape[0] * n_patterns)
    inherited = None if wider is None else wider.possible
    possible = np.ones(shape, dtype=np.bool_) if inherited is None else inherited.copy()
    present = slice(None) if pattern_shares.all() else pattern_shares > 0
    solution = solve_logit(
        np.ascontiguousarray(data.matrix[:, present]),
        np.ascontiguousarray(table.reshape(shape)[:, present], dtype=np.float64),
        span.whitening,
        start,
        np.ascontiguousarray(possible[:, present]),
    )
    possible[:, present] = solution.possible
    bread = solution.inverse_information / total
    return Fit(data, people, span, solution.coefficients, bread, solution.separated, possible)


def fit_samples(data: Observations) -> dict[str, Fit]:
    """Fit every sample, and a sample that repeats another only once."""
    fits = {"all": fit(data, data.people)}
    for name in list(data.samples)[1:]:
        people = data.people_in(name)
        same = (each for each in fits.values() if np.array_equal(each.people, people))
        fits[name] = next(same, None) or fit(data, people, fits["all"])
    return fits
