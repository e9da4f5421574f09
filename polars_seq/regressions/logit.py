"""The weighted multinomial logit, also where some of its coefficients run off to infinity.

statsmodels' own MNLogit ignores weights, and reports separated coefficients as converged. Here
the cells (a pattern of covariates by an outcome) whose probability tends to 0 are taken out of
the likelihood. What remains has a finite maximum, and shows which coefficients it determines.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

import numpy as np

# Both are in statsmodels' manual. Its model classes would also import all of scipy.stats.
from statsmodels.base.optimizer import _fit_minimize, _fit_newton
from threadpoolctl import threadpool_limits

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats
from polars_seq.regressions.design import chunks

# The probability below which an empty cell may have vanished, in each round. A finite maximum is
# reached in the first rounds; after them, rounding keeps separated cells from falling further.
_VANISHED = (1e-8,) * 5 + (1e-6, 1e-4, 1e-3) + (1e-2,) * 12
_FAR = 30.0
_NO_INFORMATION = 1e-11
_STEPS = 8
_LONG, _WIDE = 10_000, 200


@dataclass(frozen=True, eq=False)
class LogitSolution:
    """A maximum of the likelihood. Directions are those of the whitened design, by outcome."""

    coefficients: Floats
    """Outcomes after the first, by columns. Separated ones lie far out along their direction."""
    possible: Array
    """Outcomes by patterns: false where the probability tends to 0."""
    inverse_information: Floats
    separated: Floats
    """The directions about which the possible cells say nothing."""


def log_probabilities(
    coefficients: Floats, matrix: Floats, possible: Array | None = None
) -> Floats:
    """Return the logarithm of each outcome's probability, by patterns."""
    linear = np.zeros((len(coefficients) + 1, matrix.shape[1]))
    np.matmul(coefficients, matrix, out=linear[1:])
    if possible is not None:
        linear[~possible] = -1e300
    linear -= linear.max(axis=0)
    linear -= np.log(np.exp(linear).sum(axis=0))
    return linear


@dataclass(frozen=True, eq=False)
class _Cells:
    matrix: Floats
    shares: Floats
    whitening: Floats

    def derivatives(self, coefficients: Floats, possible: Array) -> tuple[float, Floats, Floats]:
        """Return the log-likelihood, and the score and information in whitened directions."""
        n_logits, rank = len(coefficients), self.whitening.shape[1]
        value, score = 0.0, np.zeros((n_logits, rank))
        own, cross = np.zeros((n_logits * rank, rank)), np.zeros((n_logits * rank,) * 2)
        for items in chunks(self.matrix.shape[1]):
            shares, matrix = self.shares[:, items], self.matrix[:, items]
            logs = log_probabilities(coefficients, matrix, possible[:, items])
            fitted, total = np.exp(logs[1:]), shares.sum(axis=0)
            white = self.whitening.T @ matrix
            value += float((shares * logs).sum())
            score += (shares[1:] - total * fitted) @ white.T
            white *= np.sqrt(total)
            spread = (fitted[:, None] * white).reshape(n_logits * rank, -1)
            cross -= spread @ spread.T
            # p(1 - p) as a product: as a difference of sums it would drown in rounding near 1.
            variance = fitted * (1 - fitted)
            own += (variance[:, None] * white).reshape(spread.shape) @ white.T
        for start in range(0, n_logits * rank, rank):
            cross[start : start + rank, start : start + rank] = own[start : start + rank]
        return value, score.ravel(), cross

    def directions(self, possible: Array) -> tuple[Floats, Floats]:
        """Return the directions that the possible cells determine, scaled, and the others."""
        n_logits = len(self.shares) - 1
        if possible.all():
            size = n_logits * self.whitening.shape[1]
            return np.eye(size), np.zeros((size, 0))
        even = np.zeros((n_logits, len(self.matrix)))
        strength, directions = np.linalg.eigh(self.derivatives(even, possible)[2])
        known = strength > _NO_INFORMATION
        return directions[:, known] / np.sqrt(strength[known]), directions[:, ~known]

    def unwhitened(self, direction: Floats) -> Floats:
        return direction.reshape(len(self.shares) - 1, -1) @ self.whitening.T


class _Loss:
    """Minus the log-likelihood, as a function of a step from a start along given directions."""

    def __init__(self, cells: _Cells, start: Floats, possible: Array, directions: Floats) -> None:
        self.cells, self.start, self.possible, self.directions = cells, start, possible, directions
        self._latest: dict[bytes, tuple[float, Floats, Floats]] = {}

    def coefficients(self, step: Floats) -> Floats:
        return self.start + self.cells.unwhitened(self.directions @ step)

    def _at(self, step: Floats) -> tuple[float, Floats, Floats]:
        key = step.tobytes()
        if key not in self._latest:
            self._latest = {key: self.cells.derivatives(self.coefficients(step), self.possible)}
        return self._latest[key]

    def value(self, step: Floats) -> float:
        return -self._at(step)[0]

    def gradient(self, step: Floats) -> Floats:
        return -self._at(step)[1] @ self.directions

    def hessian(self, step: Floats) -> Floats:
        return self.directions.T @ self._at(step)[2] @ self.directions

    def descend(self) -> tuple[Floats, bool]:
        """Take a few steps downhill, and tell whether they reached the bottom."""
        origin = np.zeros(self.directions.shape[1])
        before, problem = self.value(origin), (self.value, self.gradient, origin, ())
        options = {"hess": self.hessian, "disp": False, "full_output": True}
        with np.errstate(all="ignore"):
            with contextlib.suppress(np.linalg.LinAlgError):
                newton = {"tol": 1e-6, "ridge_factor": 0}
                step, report = _fit_newton(*problem, newton, maxiter=_STEPS, **options)
                if self.value(step) <= before + 1e-12:
                    return step, bool(report["converged"])
            # Newton's full steps overshot.
            cautious = {"min_method": "trust-exact", "tol": 1e-10}
            return _fit_minimize(*problem, cautious, maxiter=4 * _STEPS, **options)[0], False


def solve_logit(
    matrix: Floats, shares: Floats, whitening: Floats, start: Floats, possible: Array
) -> LogitSolution:
    """Maximise the likelihood of `shares`: outcomes by patterns, summing to 1.

    `start` and `possible` may come from a solution on more data: a cell that vanishes there also
    vanishes here.
    """
    # On long, thin arrays BLAS's threads mostly spin; on short ones, limiting them costs more.
    is_thin = matrix.shape[1] > _LONG and start.size < _WIDE
    with threadpool_limits(1, "blas") if is_thin else contextlib.nullcontext():
        return _maximise(_Cells(matrix, shares, whitening), start, possible)


def _maximise(cells: _Cells, start: Floats, possible: Array) -> LogitSolution:
    coefficients, possible = _without_empty_cells(cells, start, possible)
    known, separated = cells.directions(possible)
    for threshold in _VANISHED:
        if not known.size:
            return LogitSolution(coefficients, possible, known @ known.T, separated)
        loss = _Loss(cells, coefficients, possible, known)
        step, converged = loss.descend()
        coefficients = loss.coefficients(step)
        vanished = _vanished(cells, coefficients, possible, threshold)
        if vanished.any():
            possible = possible & ~vanished
            known, separated = cells.directions(possible)
        elif converged:
            inverse = known @ np.linalg.solve(loss.hessian(step), known.T)
            return LogitSolution(coefficients, possible, inverse, separated)
    raise SeqError(
        "The model did not converge. Check the covariates for extreme values, such as a code for "
        "'unknown', or leave out some terms."
    )


def _without_empty_cells(cells: _Cells, start: Floats, possible: Array) -> tuple[Floats, Array]:
    """Rule out an outcome wherever an indicator's people never have it, which needs no search."""
    possible, push = possible.copy(), np.zeros((len(possible), len(cells.matrix)))
    for outcome, column in np.argwhere(cells.shares @ cells.matrix.T == 0):
        inside = cells.matrix[column] == 1
        if (inside | (cells.matrix[column] == 0)).all() and possible[outcome, inside].any():
            possible[outcome, inside] = False
            push[outcome, column] = -_FAR
    return start + push[1:] - push[0], possible


def _vanished(cells: _Cells, coefficients: Floats, possible: Array, threshold: float) -> Array:
    """Find empty cells whose probability is near 0, and is not held there by the other cells."""
    tiny: Array = possible & (cells.shares == 0)
    if tiny.any():
        for items in chunks(tiny.shape[1]):
            logs = log_probabilities(coefficients, cells.matrix[:, items], possible[:, items])
            tiny[:, items] &= logs < np.log(threshold)
    if not tiny.any():
        return tiny
    free = cells.directions(possible & ~tiny)[1]
    # A cell that any of the free directions moves is moved by a random mixture of them.
    mixture = free @ np.random.default_rng(0).normal(size=free.shape[1])
    moves = np.vstack([np.zeros(tiny.shape[1]), cells.unwhitened(mixture) @ cells.matrix])
    moves -= moves[cells.shares.argmax(axis=0), np.arange(tiny.shape[1])]
    return np.asarray(tiny & (np.abs(moves) > 1e-6))
