"""The effects of covariates on belonging to each cluster, from a binary logit for each.

A bootstrap needs thousands of them, so what they share is built once, and they stay arrays.
"""

import contextlib
from dataclasses import replace

import numpy as np
from scipy.special import expit

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.regressions.errors.variance import GRADIENT_TOLERANCE
from polars_seq.regressions.models.fitting import fit
from polars_seq.regressions.observations import Observations

_IMAGINARY_STEP = 1e-100


class MembershipEffects:
    """The average marginal effects of a design, whose outcome and people are yet to be given."""

    def __init__(self, data: Observations) -> None:
        self._data = data
        self.terms: list[str] = []
        # For each term, the design at its level and at the base; for a number, it and its slope.
        pairs = []
        is_slope = []
        size = data.matrix.shape[1]
        variables = data.design.variables

        n_terms = sum(1 if v.base is None else len(v.levels) - 1 for v in variables.values())
        if (needed := 4 * n_terms * data.matrix.nbytes) > max(settings().memory_limit, 2**28):
            raise SeqError(
                f"{n_terms} effects on {size:,} distinct rows of covariates need "
                f"{needed / 1e9:,.1f} GB, above the memory limit. Pass sample=, or round the "
                "continuous covariates."
            )

        def design_at(name: str, values: Array) -> Floats:
            return data.design.matrix(data.covariates | {name: values}, size)

        for name, variable in variables.items():
            if name in data.indicators:
                self.terms.append(name)
                pairs.append([design_at(name, np.ones(size)), design_at(name, np.zeros(size))])
                is_slope.append(False)
                continue
            if variable.base is None:  # f(x + ih) = f(x) + ih f'(x), for a tiny h.
                moved = design_at(name, data.covariates[name] + 1j * _IMAGINARY_STEP)
                self.terms.append(name)
                pairs.append([data.matrix, moved.imag / _IMAGINARY_STEP])
                is_slope.append(True)
                continue
            base = design_at(name, np.full(size, variable.base))
            for level in variable.base_first[1:]:
                self.terms.append(data.design.level_name(name, level))
                pairs.append([design_at(name, np.full(size, level)), base])
                is_slope.append(False)
        self._pairs = np.array(pairs)
        self._is_slope = np.array(is_slope)

    def of(
        self, codes: Integers, k: int, pattern: Integers, people: Floats, person_weight: Floats
    ) -> tuple[Floats, Floats]:
        """Return the effects and their errors, as terms by clusters; NaN where undetermined.

        The arguments describe units of people who share a cluster, covariates and a weight.
        """
        data = replace(self._data, pattern=pattern, person_weight=person_weight)
        weight = np.bincount(pattern, people * person_weight, data.matrix.shape[1])
        shares = np.asarray(weight / (weight.sum() or 1.0), dtype=np.float64)
        effects, errors = np.full((2, len(self.terms), k), np.nan)
        present = np.flatnonzero(np.bincount(codes, people, k))
        fits = {}
        for cluster in present if len(present) > 1 else ():
            with contextlib.suppress(SeqError):  # One resample that has no fit spoils no other.
                fits[cluster] = fit(replace(data, response=(codes == cluster) * 1), people)
        if not fits:
            return effects, errors
        coefficients = np.concatenate([each.coefficients for each in fits.values()])
        estimates, gradients = self._averages(coefficients, shares)
        for place, (cluster, fitted) in enumerate(fits.items()):
            gradient = gradients[:, place]
            error, _ = fitted.variance.of(gradient)
            is_known = fitted.determines(gradient, GRADIENT_TOLERANCE) & (error > 0)
            effects[is_known, cluster] = estimates[is_known, place]
            errors[is_known, cluster] = error[is_known]
        return effects, errors

    def _averages(self, coefficients: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Return the effects, terms by clusters, and their gradients in each cluster's logit.

        With p = expit(x·b) and q = p (1 - p), a category's effect p₁ - p₀ has the gradient
        q₁ x₁ - q₀ x₀. A number's, q x'·b, has q (1 - 2p) (x'·b) x + q x'.
        """
        first, second = (coefficients @ self._pairs).swapaxes(0, 1)
        p = expit(first)
        q = p * (1 - p)
        base = expit(second)
        is_slope = self._is_slope[:, None, None]
        effects = np.where(is_slope, q * second, p - base)
        on_first = np.where(is_slope, q * (1 - 2 * p) * second, q) * shares
        on_second = np.where(is_slope, q, -base * (1 - base)) * shares
        gradients = on_first @ self._pairs[:, 0].mT + on_second @ self._pairs[:, 1].mT
        return effects @ shares, gradients
