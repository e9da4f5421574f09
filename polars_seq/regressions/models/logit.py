"""The weighted multinomial logit, also where some of its coefficients run off to infinity.

Under separation (Albert and Anderson 1984) the probability of some cells, each an outcome in a
pattern of covariates, tends to 0. Those cells are taken out of the likelihood. What remains has
a finite maximum, and shows which coefficients it determines.

statsmodels maximises the likelihood, which is given here because that of its MNLogit ignores
weights, overflows under separation, and cannot leave cells out.
"""

import contextlib

import numpy as np
from statsmodels.base.model import LikelihoodModel
from threadpoolctl import threadpool_limits

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats
from polars_seq.regressions.formulas.design import chunks, log_probabilities

# The probability below which an empty cell may have vanished, in each round. A finite maximum is
# reached in the first rounds; after them, rounding keeps separated cells from falling further.
_VANISHED = (1e-8,) * 5 + (1e-6, 1e-4, 1e-3) + (1e-2,) * 12
_LOG_ODDS_OF_NEVER = -30.0
# Information is of order 1 in whitened directions, so less than this is rounding.
NO_INFORMATION = 1e-11
QUIET = {"disp": False, "warn_convergence": False, "skip_hessian": True}
NOT_CONVERGED = (
    "The model did not converge. Check the covariates for extreme values, such as a code for "
    "'unknown', or leave out some terms."
)


class WeightedLogit(LikelihoodModel):  # type: ignore[misc]
    """The likelihood of `shares`, which are outcomes by patterns and sum to 1.

    statsmodels' parameters are a step from `coefficients` along the directions that the
    `possible` cells determine, so its Hessian is never singular. The others are `separated`.
    A direction has an entry for each outcome after the first and each whitened column.

    `start` and `possible` may come from a fit to more data: a cell that vanishes there also
    vanishes here.
    """

    def __init__(
        self, shares: Floats, matrix: Floats, whitening: Floats, start: Floats, possible: Array
    ) -> None:
        super().__init__(shares.T, matrix.T, hasconst=False)
        self.shares = shares
        self.matrix = matrix
        self.whitening = whitening
        self.coefficients = start
        self.possible = possible.copy()
        self._rule_out_empty_categories()
        self.determined, self.separated = self._directions(self.possible)
        self._latest: dict[bytes, tuple[float, Floats, Floats]] = {}

    def loglike(self, params: Floats) -> float:
        return self._at(params)[0]

    def score(self, params: Floats) -> Floats:
        return self._at(params)[1] @ self.determined

    def hessian(self, params: Floats) -> Floats:
        return -self.determined.T @ self._at(params)[2] @ self.determined

    def maximise(self) -> Floats:
        """Move `coefficients` to the maximum, and return the inverse of the information there."""
        # On long, thin arrays BLAS's threads mostly spin; on short ones, limiting them costs more.
        is_thin = self.matrix.shape[1] > 10_000 and self.coefficients.size < 200
        one_thread = threadpool_limits(1, "blas") if is_thin else contextlib.nullcontext()
        with one_thread, np.errstate(all="ignore"):
            for threshold in _VANISHED:
                if not self.determined.size:
                    return self.determined @ self.determined.T
                step, inverse = self._step()
                self.coefficients = self.coefficients + self._unwhitened(self.determined @ step)
                self._latest = {}
                vanished = self._vanished(threshold)
                if vanished.any():
                    self.possible &= ~vanished
                    self.determined, self.separated = self._directions(self.possible)
                elif inverse is not None:
                    return self.determined @ inverse @ self.determined.T
        raise SeqError(NOT_CONVERGED)

    def _step(self) -> tuple[Floats, Floats | None]:
        """Return a step uphill and, if it reaches the maximum, the inverse information there."""
        origin = np.zeros(self.determined.shape[1])
        before = self.loglike(origin)
        with contextlib.suppress(np.linalg.LinAlgError):
            result = self.fit(origin, "newton", maxiter=8, tol=1e-6, ridge_factor=0, **QUIET)
            # Newton's full steps can overshoot, and a step to NaN is reported as converged.
            if self.loglike(result.params) >= before - 1e-12:
                converged = result.mle_retvals["converged"]
                return result.params, result.normalized_cov_params if converged else None
        tolerance = 1e-8 / len(self.endog)  # statsmodels divides the score by the patterns.
        result = self.fit(origin, "minimize", 32, min_method="trust-exact", gtol=tolerance, **QUIET)
        return result.params, None

    def _at(self, step: Floats) -> tuple[float, Floats, Floats]:
        """One pass over the data serves the likelihood, score and Hessian of the same step."""
        key = step.tobytes()
        if key not in self._latest:
            coefficients = self.coefficients + self._unwhitened(self.determined @ step)
            self._latest = {key: self._derivatives(coefficients, self.possible)}
        return self._latest[key]

    def _derivatives(self, coefficients: Floats, possible: Array) -> tuple[float, Floats, Floats]:
        """Return the log-likelihood, and the score and information in whitened directions.

        Over patterns z with shares s_j of total t, they are Σ s_j log p_j; Σ (s_j - t p_j) z for
        outcome j; and Σ t p_j (δ_jk - p_k) z zᵀ for outcomes j and k.
        """
        rank = self.whitening.shape[1]
        size = len(coefficients) * rank
        log_likelihood = 0.0
        score = np.zeros(size)
        information = np.zeros((size, size))
        diagonal_blocks = np.zeros((size, rank))
        for items in chunks(self.matrix.shape[1]):
            shares = self.shares[:, items]
            total = shares.sum(axis=0)
            logs = log_probabilities(coefficients, self.matrix[:, items], possible[:, items])
            fitted = np.exp(logs[1:])
            white = self.whitening.T @ self.matrix[:, items]
            log_likelihood += float(np.vdot(shares, logs))
            score += ((shares[1:] - total * fitted) @ white.T).ravel()
            white *= np.sqrt(total)
            by_outcome = (fitted[:, None] * white).reshape(size, -1)
            information -= by_outcome @ by_outcome.T
            # p(1 - p) as a product: as a difference of sums it would drown in rounding near 1.
            variance = fitted * (1 - fitted)
            diagonal_blocks += (variance[:, None] * white).reshape(size, -1) @ white.T
        for start in range(0, size, rank):
            block = slice(start, start + rank)
            information[block, block] = diagonal_blocks[block]
        return log_likelihood, score, information

    def _directions(self, possible: Array) -> tuple[Floats, Floats]:
        """Return the directions that these cells determine, scaled, and the others."""
        if possible.all():
            size = len(self.coefficients) * self.whitening.shape[1]
            return np.eye(size), np.zeros((size, 0))
        # The information has the same null space at all finite coefficients.
        strength, directions = np.linalg.eigh(self._information_at_zero(possible))
        known = strength > NO_INFORMATION
        return directions[:, known] / np.sqrt(strength[known]), directions[:, ~known]

    def _information_at_zero(self, possible: Array) -> Floats:
        return self._derivatives(np.zeros_like(self.coefficients), possible)[2]

    def _unwhitened(self, direction: Floats) -> Floats:
        return direction.reshape(len(self.coefficients), -1) @ self.whitening.T

    def _rule_out_empty_categories(self) -> None:
        """Rule out an outcome wherever an indicator's people never have it, without a search."""
        log_odds = np.zeros((len(self.shares), len(self.matrix)))
        for outcome, column in np.argwhere(self.shares @ self.matrix.T == 0):
            inside = self.matrix[column] == 1
            if (inside | (self.matrix[column] == 0)).all() and self.possible[outcome, inside].any():
                self.possible[outcome, inside] = False
                log_odds[outcome, column] = _LOG_ODDS_OF_NEVER
        self.coefficients = self.coefficients + log_odds[1:] - log_odds[0]

    def _log_fitted(self, items: slice) -> Floats:
        return log_probabilities(self.coefficients, self.matrix[:, items], self.possible[:, items])

    def _vanished(self, threshold: float) -> Array:
        """Find empty cells whose probability is near 0, and is not held there by the others."""
        tiny: Array = self.possible & (self.shares == 0)
        for items in chunks(tiny.shape[1]):
            tiny[:, items] &= self._log_fitted(items) < np.log(threshold)
        if not tiny.any():
            return tiny
        free = self._directions(self.possible & ~tiny)[1]
        # A cell that any of the free directions moves is moved by a random mixture of them.
        mixture = free @ random_generator(0).normal(size=free.shape[1])
        moves = np.vstack([np.zeros(tiny.shape[1]), self._unwhitened(mixture) @ self.matrix])
        moves -= moves[self.shares.argmax(axis=0), np.arange(tiny.shape[1])]
        return np.asarray(tiny & (np.abs(moves) > 1e-6))
