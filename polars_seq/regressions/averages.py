"""Average predictions where the data determine them, and their gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy.optimize import nnls

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.groups import members_of
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.formulas.design import chunks, log_probabilities
from polars_seq.regressions.models.fitting import Fit

MAX_SETTINGS = 1_000
# Separated coefficients stop where probabilities are about 1e-8, which leaves traces in averages.
ZERO_PROBABILITY = 1e-7
# Open predictions for this share of the people leave an average right to three decimals.
_NEGLIGIBLE_SHARE = 5e-4
_IMAGINARY_STEP = 1e-100
# Rows and directions are scaled to about 1, so less than this is rounding.
_ROUNDING = 1e-5


def populations_of(fitted: Fit, by: Sequence[str]) -> tuple[list[pl.DataFrame], list[Population]]:
    """Return the people of each subgroup, after a list that holds their values if there are any."""
    predictability = Predictability(fitted)
    if not by:
        return [], [Population(fitted, np.arange(len(fitted.people)), predictability)]
    codes, labels = fitted.data.subgroups(by)
    if labels.height > MAX_SETTINGS:
        raise SeqError(
            f"{listing(by)} would make {labels.height:,} groups, and the limit is "
            f"{MAX_SETTINGS:,}. Merge values, as with cut()."
        )
    members = members_of(codes, labels.height)
    return [labels], [Population(fitted, units, predictability) for units in members]


class Population:
    """Some of a fit's people, over whom predictions are averaged."""

    def __init__(self, fitted: Fit, units: Integers, predictability: Predictability) -> None:
        self.fitted = fitted
        self._predictability = predictability
        weight = fitted.people[units] * fitted.data.person_weight[units]
        totals = np.bincount(fitted.data.pattern[units], weight)
        self._patterns = np.flatnonzero(totals)
        self._shares = totals[self._patterns] / totals.sum()

    def average(
        self, setting: Mapping[str, float], slope_in: str | None = None
    ) -> tuple[Floats, Floats]:
        """Average the prediction, or its slope in a number, with everyone given some values.

        Returns a value for each outcome (NaN if the data leave it open), and its gradient in the
        coefficients. With x' for the slope of the design's row x, a logit has::

            ∂p_j/∂b_k  = p_j (δ_jk - p_k) x
            p'_j       = p_j (x'·b_j - Σ_k p_k x'·b_k)
            ∂p'_j/∂b_k = p_j (δ_jk - p_k) x' + (p'_j (δ_jk - p_k) - p_j p'_k) x

        A Poisson model's rate r has ∂r/∂b = r x, r' = r x'·b, and ∂r'/∂b = r x' + r' x.
        """
        data = self.fitted.data
        coefficients = self.fitted.coefficients
        n_outcomes = len(coefficients) + data.is_logit
        total = np.zeros(n_outcomes)
        gradient = np.zeros((n_outcomes, *coefficients.shape))
        open_share = 0.0
        for run in chunks(len(self._patterns)):
            share = self._shares[run]
            matrix, matrix_or_slope = self._design(self._patterns[run], setting, slope_in)
            if data.family == "gaussian":
                total += coefficients @ matrix_or_slope @ share
                gradient += matrix_or_slope @ share
                continue
            if data.is_logit:
                predicted = np.exp(log_probabilities(coefficients, matrix))
                likeliest = predicted.argmax(axis=0)
                gap = np.eye(n_outcomes)[:, 1:, None] - predicted[1:]  # δ_jk - p_k
            else:
                predicted = np.exp(coefficients @ matrix)
                likeliest = np.zeros(len(share), dtype=np.int64)
                gap = np.ones((1, 1, len(share)))
            gradient += (predicted[:, None] * gap) @ (matrix_or_slope * share).T
            if slope_in is None:
                total += predicted @ share
                open_share += float(share @ self._predictability.is_open(matrix, likeliest))
                if open_share > _NEGLIGIBLE_SHARE:
                    return total + np.nan, gradient
                continue
            slope = predicted * np.einsum("jku,ku->ju", gap, coefficients @ matrix_or_slope)
            total += slope @ share
            change = slope[:, None] * gap
            if data.is_logit:
                change -= predicted[:, None] * slope[1:]
            gradient += change @ (matrix * share).T
        return total, gradient

    def _design(
        self, patterns: Integers, setting: Mapping[str, float], slope_in: str | None
    ) -> tuple[Floats, Floats]:
        """Return the design of some patterns under a setting, and its slope or else it again."""
        data = self.fitted.data
        values = {name: column[patterns] for name, column in data.covariates.items()}
        values |= {name: np.full(len(patterns), value) for name, value in setting.items()}
        if slope_in is not None:  # f(x + ih) = f(x) + ih f'(x), to the last digit for a tiny h.
            values[slope_in] = values[slope_in] + 1j * _IMAGINARY_STEP
        built = data.design.matrix(values, len(patterns))
        matrix = np.ascontiguousarray(built.real)
        return matrix, matrix if slope_in is None else built.imag / _IMAGINARY_STEP


class Predictability:
    """Whether a logit with collinear or separated coefficients determines a prediction.

    The covariates need not be in the data. A prediction's gradient does not always tell: where
    the solver happened to stop, an open probability may be 0 or 1, and then looks fixed.

    All that is known of the separated coefficients is that the log odds against each vanished
    cell grow without bound. By Farkas' lemma other log odds must then do so too only if they are
    a non-negative combination of those.
    """

    def __init__(self, fitted: Fit) -> None:
        self._fitted = fitted
        # The few observed log odds that combinations have needed, which are tried first.
        self._needed = np.zeros((fitted.separated.shape[1], 1))

    def is_open(self, matrix: Floats, likeliest: Integers) -> Array:
        """Mark the patterns of a design whose fitted probabilities the data leave open."""
        is_open: Array = np.linalg.norm(self._fitted.span.collinear.T @ matrix, axis=0) > _ROUNDING
        if self._fitted.separated.size:
            distinct, which, pattern = self._separated_log_odds(matrix, likeliest)
            grows = np.array([self._must_grow(each) for each in distinct], dtype=np.bool_)
            is_open[pattern[~grows[which]]] = True
        return is_open

    def _must_grow(self, log_odds: Floats) -> bool:
        if nnls(self._needed, log_odds)[1] <= _ROUNDING:
            return True
        multiples, residual = nnls(self._observed, log_odds)
        self._needed = np.hstack([self._needed, self._observed[:, multiples > 0]])
        return bool(residual <= _ROUNDING)

    @cached_property
    def _observed(self) -> Floats:
        """The log odds against the vanished cells, as columns."""
        fitted = self._fitted
        assert fitted.possible is not None
        has_people = np.bincount(fitted.data.pattern, fitted.people) > 0
        patterns = np.flatnonzero(has_people & ~fitted.possible.all(axis=0))
        found = [np.zeros((1, fitted.separated.shape[1]))]  # nnls() needs a column.
        for run in chunks(len(patterns)):
            matrix = fitted.data.matrix[:, patterns[run]]
            possible = fitted.possible[:, patterns[run]].argmax(axis=0)
            found.append(self._separated_log_odds(matrix, possible)[0])
        return np.vstack(found).T

    def _separated_log_odds(
        self, matrix: Floats, likeliest: Integers
    ) -> tuple[Floats, Integers, Integers]:
        """Find how the separated directions move the likeliest outcome's odds against the others.

        Returns the distinct moves, as rows of length 1, and for each cell that moves its row
        among them and its pattern.
        """
        fitted = self._fitted
        directions = fitted.unwhitening @ fitted.separated
        moves = matrix.T @ directions.reshape(*fitted.coefficients.shape, -1)
        moves = np.concatenate([np.zeros_like(moves[:1]), moves])  # Outcomes, patterns, directions.
        gaps = moves[likeliest, np.arange(matrix.shape[1])] - moves
        lengths = np.linalg.norm(gaps, axis=2)
        moving = lengths > _ROUNDING
        gaps = gaps[moving] / lengths[moving, None]
        # Sorting one mixture of the entries is much quicker than sorting rows.
        mixture = (gaps @ random_generator(0).normal(size=gaps.shape[1])).round(9)
        _, first, which = np.unique(mixture, return_index=True, return_inverse=True)
        return gaps[first], which, np.nonzero(moving)[1]
