"""Fitting one sample: its coefficients, which of them the data determine, and its scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.design import Span, chunks, span_of
from polars_seq.regressions.families import log_probabilities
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

    def residuals(self, units: Integers) -> Floats:
        """Return the response less its fitted mean, as equations by units."""
        patterns = self.data.pattern[units]
        response = self.data.response[units]
        matrix = self.data.matrix[:, patterns]
        if self.possible is None:
            return np.asarray(response - self.coefficients @ matrix)
        fitted = np.exp(log_probabilities(self.coefficients, matrix, self.possible[:, patterns]))
        return np.asarray((response == np.arange(len(fitted))[:, None]) - fitted)[1:]

    def scores(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield runs of units, with the score of one person of each, as directions by units.

        With a canonical link it is the person's weight × residual × row of the design.
        """
        present = np.flatnonzero(self.people)
        for run in chunks(len(present)):
            units = present[run]
            white = self.span.whitening.T @ self.data.matrix[:, self.data.pattern[units]]
            residuals = self.residuals(units) * self.data.person_weight[units]
            yield units, (residuals[:, None] * white).reshape(-1, len(units))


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
