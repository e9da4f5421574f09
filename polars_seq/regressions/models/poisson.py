"""The weighted Poisson model, also where the rate of some people tends to 0.

It is maximised as the logit is, on two rows of cells: the exposure, which never vanishes, and the
events. statsmodels' own GLM would return an arbitrary number for a category without events.
"""

import numpy as np

from polars_seq.core.typing import Array, Floats
from polars_seq.regressions.formulas.design import chunks
from polars_seq.regressions.models.logit import WeightedLogit


class WeightedPoisson(WeightedLogit):
    """The likelihood of `shares`: each pattern's exposure above its events, which sum to 1."""

    def _derivatives(self, coefficients: Floats, possible: Array) -> tuple[float, Floats, Floats]:
        """With μ = exposure × rate, they are Σ y log rate - μ; Σ (y - μ) z; and Σ μ z zᵀ."""
        rank = self.whitening.shape[1]
        log_likelihood = 0.0
        score = np.zeros(rank)
        information = np.zeros((rank, rank))
        for items in chunks(self.matrix.shape[1]):
            exposure, events = self.shares[:, items]
            log_rate = coefficients[0] @ self.matrix[:, items]
            expected = np.where(possible[1, items], exposure * np.exp(log_rate), 0.0)
            white = self.whitening.T @ self.matrix[:, items]
            log_likelihood += float(events @ log_rate - expected.sum())
            score += white @ (events - expected)
            information += (white * expected) @ white.T
        return log_likelihood, score, information

    def _information_at_zero(self, possible: Array) -> Floats:
        return np.asarray(super()._information_at_zero(possible) / self.shares[0].sum())

    def _log_fitted(self, items: slice) -> Floats:
        """Return each rate over the overall one, which no unit of exposure makes small."""
        log_rate = self.coefficients @ self.matrix[:, items]
        return np.vstack([np.zeros_like(log_rate), log_rate + np.log(self.shares[0].sum())])
