"""Whether a logit with collinear or separated coefficients determines a prediction.

A prediction's gradient does not always tell: where the solver happened to stop, an open
probability may be 0 or 1, and then looks fixed.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from polars_seq.core.arguments import random_generator
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.design import chunks
from polars_seq.regressions.fitting import Fit

# Rows and directions are scaled to about 1, so less than this is rounding.
_TOLERANCE = 1e-5


class Predictability:
    """Judges rows of covariates that need not be in the data.

    All that is known of the separated coefficients is that the log odds against each vanished
    cell grow without bound. By Farkas' lemma other log odds must then do so too only if they are
    a non-negative combination of those.
    """

    def __init__(self, fitted: Fit) -> None:
        self._fitted = fitted
        # The few observed log odds that combinations have needed, which are tried first.
        self._needed = np.zeros((fitted.separated.shape[1], 1))

    def is_open(self, matrix: Floats, probability: Floats) -> Array:
        """Mark the patterns of a design whose fitted probabilities the data leave open."""
        is_open: Array = np.linalg.norm(self._fitted.span.collinear.T @ matrix, axis=0) > _TOLERANCE
        if self._fitted.separated.size:
            distinct, which, pattern = self._separated_log_odds(matrix, probability)
            grows = np.array([self._must_grow(each) for each in distinct], dtype=np.bool_)
            is_open[pattern[~grows[which]]] = True
        return is_open

    def _must_grow(self, log_odds: Floats) -> bool:
        if nnls(self._needed, log_odds)[1] <= _TOLERANCE:
            return True
        multiples, residual = nnls(self._observed, log_odds)
        self._needed = np.hstack([self._needed, self._observed[:, multiples > 0]])
        return bool(residual <= _TOLERANCE)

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
            found.append(self._separated_log_odds(matrix, fitted.possible[:, patterns[run]])[0])
        return np.vstack(found).T

    def _separated_log_odds(
        self, matrix: Floats, probability: Array
    ) -> tuple[Floats, Integers, Integers]:
        """Find how the separated directions move the likeliest outcome's odds against the others.

        Returns the distinct moves, as rows of length 1, and for each cell that moves its row
        among them and its pattern.
        """
        fitted = self._fitted
        directions = fitted.unwhitening @ fitted.separated
        moves = matrix.T @ directions.reshape(*fitted.coefficients.shape, -1)
        moves = np.concatenate([np.zeros_like(moves[:1]), moves])  # Outcomes, patterns, directions.
        gaps = moves[probability.argmax(axis=0), np.arange(matrix.shape[1])] - moves
        lengths = np.linalg.norm(gaps, axis=2)
        moving = lengths > _TOLERANCE
        gaps = gaps[moving] / lengths[moving, None]
        # Sorting one mixture of the entries is much quicker than sorting rows.
        mixture = (gaps @ random_generator(0).normal(size=gaps.shape[1])).round(9)
        _, first, which = np.unique(mixture, return_index=True, return_inverse=True)
        return gaps[first], which, np.nonzero(moving)[1]
