"""The mixed model that pools a table of estimates, people by replicates, fitted by REML.

It is y = μ + α(person) + β(replicate) + ε, where ε has variance σ² / p, and the effects θa σ² and
θb σ². Given θa, the people drop out one by one (Woodbury's identity), since each has an effect of
their own. That leaves one system as large as the number of replicates.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from polars_seq.core.typing import Floats

# Clusters that never change leave no residual at all. This share of the variance stands in for it.
_NUGGET = 1e-7
_LARGEST_LOG_RATIO = 40.0


@dataclass(frozen=True, eq=False)
class Pooled:
    """μ with its standard error, the effects' standard deviations, and each person's effect."""

    mean: float
    error: float
    sd_replicate: float
    sd_person: float
    person_effects: Floats


def pool(values: Floats, precision: Floats, multiples: Floats) -> Pooled:
    """Fit the model. A `precision` of 0 marks an absent value; each row and column has another.

    A person counts `multiples` times, which is how sampling weights enter.
    """
    centre = float(np.average(values, weights=precision * multiples[:, None]))
    values = np.where(precision > 0, values - centre, 0)
    if np.abs(values).max() <= 1e-12 * abs(centre):
        return Pooled(centre, 0.0, 0.0, 0.0, np.zeros(len(values)))
    model = _Model(values, precision / precision[precision > 0].mean(), multiples)
    # In log(1 + θ × a level's total precision), the criterion's curvature is about the number of
    # levels. So steps of that scale are nearly Newton's, and θ = 0 is an ordinary bound.
    typical = np.array([model.by_person.mean(), model.by_replicate.mean()])
    scale = np.sqrt(values.shape)

    def ratios(point: Floats) -> Floats:
        return np.asarray(np.expm1(point / scale) / typical)

    def criterion(point: Floats) -> tuple[float, Floats]:
        deviance, gradient, _ = model.at(*ratios(point))
        return deviance, gradient * np.exp(point / scale) / (typical * scale)

    start = np.log1p(model.rough_ratios() * typical) * scale
    bounds = [(0, _LARGEST_LOG_RATIO * each) for each in scale]
    options = {"gtol": 1e-4, "ftol": 1e-11, "maxls": 8}
    best = minimize(criterion, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    _, _, fitted = model.at(*ratios(best.x))
    return replace(fitted, mean=centre + fitted.mean)


class _Model:
    def __init__(self, values: Floats, precision: Floats, multiples: Floats) -> None:
        self._precision = precision
        self._multiples = multiples
        weighted = precision * values
        self.by_person = precision.sum(axis=1)
        self.by_replicate = multiples @ precision
        self._person_sums = weighted.sum(axis=1)
        self._replicate_sums = multiples @ weighted
        self._squares = float(multiples @ (weighted * values).sum(axis=1))
        self._freedom = float(multiples @ np.count_nonzero(precision, axis=1)) - 1

    def rough_ratios(self) -> Floats:
        """Return θa and θb from the replicates' means, and the people's means beyond those."""
        replicate = self._replicate_sums / self.by_replicate
        person = (self._person_sums - self._precision @ replicate) / self.by_person
        explained = replicate @ self._replicate_sums
        explained += self._multiples @ (self.by_person * person**2)
        variance = max(self._squares - float(explained), _NUGGET * self._squares) / self._freedom
        noise = np.array([np.mean(1 / self.by_person), np.mean(1 / self.by_replicate)])
        return np.maximum(np.array([np.mean(person**2), np.var(replicate)]) / variance - noise, 0)

    def at(self, theta_a: float, theta_b: float) -> tuple[float, Floats, Pooled]:
        """Return the REML deviance with σ² profiled out, its gradient, and the estimates.

        With V the covariance over σ², the deviance is (N - 1) log(rᵀV⁻¹r) + log|V| + log(1ᵀV⁻¹1).
        Its slope in the θ of effects Z is tr(ZᵀPZ) - |ZᵀV⁻¹r|² / σ², where P is V⁻¹ less its part
        along 1 (Harville 1977).
        """
        precision = self._precision
        multiples = self._multiples
        kept = 1 / (1 + theta_a * self.by_person)
        removed = multiples * theta_a * kept
        # The replicates' information and totals, once the people's effects are taken out.
        information = np.diag(self.by_replicate) - (precision.T * removed) @ precision
        totals = self._replicate_sums - (removed * self._person_sums) @ precision
        system = np.eye(len(totals)) + theta_b * information
        inverse = np.linalg.inv(system)
        of_mean = inverse @ information.sum(axis=1)
        mean_information = of_mean.sum()
        solved = inverse @ totals
        mean = solved.sum() / mean_information
        squares = self._squares * (1 + _NUGGET) - removed @ self._person_sums**2
        squares -= theta_b * totals @ solved + mean**2 * mean_information
        variance = squares / self._freedom
        deviance = self._freedom * np.log(squares) + np.log(mean_information)
        deviance += np.linalg.slogdet(system)[1] - multiples @ np.log(kept)

        replicate_scores = solved - mean * of_mean
        person_scores = kept * (self._person_sums - precision @ (mean + theta_b * replicate_scores))
        through = precision @ inverse
        shared = theta_b * (through * precision).sum(axis=1)
        shared += through.sum(axis=1) ** 2 / mean_information
        slope_a = multiples @ (kept * (self.by_person - kept * shared))
        slope_a -= multiples @ person_scores**2 / variance
        slope_b = np.vdot(information, inverse) - of_mean @ of_mean / mean_information
        slope_b -= replicate_scores @ replicate_scores / variance
        fitted = Pooled(
            mean=float(mean),
            error=float(np.sqrt(variance / mean_information)),
            sd_replicate=float(np.sqrt(theta_b * variance)),
            sd_person=float(np.sqrt(theta_a * variance)),
            person_effects=theta_a * person_scores,
        )
        return float(deviance), np.array([slope_a, slope_b]), fitted
