"""Average marginal effects, with errors by the delta method."""

from __future__ import annotations

from functools import partial

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, real_number
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.regressions.design import chunks
from polars_seq.regressions.families import Family, log_probabilities
from polars_seq.regressions.fitting import Fit, fit_samples
from polars_seq.regressions.observations import Reference, observe
from polars_seq.regressions.predictability import Predictability
from polars_seq.regressions.tables import estimate_keys, wald_table, warn_of_unestimable

# Separated coefficients stop where probabilities are about 1e-8, which leaves traces of them in
# gradients and in averages.
_GRADIENT_TOLERANCE = 1e-5
_ZERO_PROBABILITY = 1e-7
# Open predictions for this share of the people leave an average right to three decimals.
_NEGLIGIBLE_SHARE = 5e-4
_IMAGINARY_STEP = 1e-100


def marginal_effects(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors_by: str | None = None,
    cluster: str = "cluster",
    sensitivity: bool = False,
    prefix: str = "",
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Return each covariate's average effect on the probability of each outcome.

    For a category, that is the change from the base level; for a number, the slope. Either is
    averaged over the sample's people, with their weights, through every interaction. Unlike
    coefficients, effects do not depend on the outcome's reference category. The columns and the
    other parameters are those of `regression`.

    Parameters
    ----------
    sensitivity
        Whether to report the four samples of `regression_sensitivity`, with its `prefix`.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 1, 2, 1, 2], "sex": list("ffffmm")})
    >>> effects = people.seq.marginal_effects("cluster ~ sex")
    >>> effects.select("outcome", "term", pl.col("estimate").round(2)).rows()
    [(1, 'sex=m', -0.25), (2, 'sex=m', 0.25)]
    """
    confidence = real_number("confidence", confidence, maximum=0.999999, positive=True)
    check_choice("sensitivity", sensitivity, (True, False))
    flag_prefix = prefix if sensitivity else None
    data = observe(frame, formula, reference, family, errors_by, cluster, prefix=flag_prefix)
    if not data.covariates:
        raise SeqError(f"The formula {formula!r} has no covariate, so it has no effects. Add one.")
    fits = fit_samples(data)
    table = pl.concat(_effects(sample, fitted, confidence) for sample, fitted in fits.items())
    if data.family == "binomial":
        table = table.filter(pl.col("outcome") == data.outcome_labels()[0])
    warn_of_unestimable(table, fits)
    return table


def _effects(sample: str, fitted: Fit, confidence: float) -> pl.DataFrame:
    data = fitted.data
    is_linear = data.family == "gaussian"
    weight = np.bincount(data.pattern, fitted.people * data.person_weight, data.matrix.shape[1])
    shares = weight / (weight.sum() or 1.0)
    average = partial(_average, fitted, shares, Predictability(fitted))
    effects: dict[str, tuple[Floats, Floats, Array]] = {}
    for name, variable in data.design.variables.items():
        if variable.base is None:
            slope, gradient = average(name, None)
            effects[name] = slope, gradient, np.ones(len(slope), dtype=np.bool_)
            continue
        levels = [average(name, level) for level in range(len(variable.levels))]
        base, base_gradient = levels[variable.base]
        for level, (mean, gradient) in enumerate(levels):
            # A probability of 0 would get a standard error of 0, however few people showed it.
            occurs = (np.minimum(mean, base) > _ZERO_PROBABILITY) | is_linear
            if level != variable.base:
                label = data.design.level_name(name, level)
                effects[label] = mean - base, gradient - base_gradient, occurs
    outcomes = data.outcome_labels() if is_linear else data.outcome.levels
    order = [0] if is_linear else np.argsort(data.outcome.base_first)
    estimate, gradients, occurs = (
        np.stack(part, axis=1)[order] for part in zip(*effects.values(), strict=True)
    )
    gradients = gradients.reshape(estimate.size, -1)
    determined = fitted.determines(gradients, _GRADIENT_TOLERANCE)
    estimable = occurs.ravel() & gradients.any(axis=1) & determined
    keys = estimate_keys(sample, outcomes, list(effects))
    return wald_table(keys, fitted, estimate.ravel(), gradients, estimable, confidence)


def _average(
    fitted: Fit, shares: Floats, predictability: Predictability, name: str, level: int | None
) -> tuple[Floats, Floats]:
    """Average the prediction with everyone at a level or, for None, its slope in a number.

    Returns a value for each outcome (NaN if the data leave it open), and its gradient in the
    coefficients. With x' for the slope of the design's row x, a logit has::

        ∂p_j/∂b_k  = p_j (δ_jk - p_k) x
        p'_j       = p_j (x'·b_j - Σ_k p_k x'·b_k)
        ∂p'_j/∂b_k = p_j (δ_jk - p_k) x' + (p'_j (δ_jk - p_k) - p_j p'_k) x
    """
    data = fitted.data
    coefficients = fitted.coefficients
    n_outcomes = len(coefficients) + (data.family != "gaussian")
    total = np.zeros(n_outcomes)
    gradient = np.zeros((n_outcomes, *coefficients.shape))
    open_share = 0.0
    present = np.flatnonzero(shares)
    for run in chunks(len(present)):
        patterns = present[run]
        share = shares[patterns]
        values = {each: column[patterns] for each, column in data.covariates.items()}
        if level is None:  # f(x + ih) = f(x) + ih f'(x), to the last digit for a tiny h.
            values[name] = values[name] + 1j * _IMAGINARY_STEP
        else:
            values[name] = np.full(len(patterns), level)
        built = data.design.matrix(values, len(patterns))
        matrix = np.ascontiguousarray(built.real)
        matrix_or_slope = built.imag / _IMAGINARY_STEP if level is None else matrix
        if data.family == "gaussian":
            total += coefficients @ matrix_or_slope @ share
            gradient += matrix_or_slope @ share
            continue
        probability = np.exp(log_probabilities(coefficients, matrix))
        gap = np.eye(n_outcomes)[:, 1:, None] - probability[1:]  # δ_jk - p_k
        gradient += (probability[:, None] * gap) @ (matrix_or_slope * share).T
        if level is not None:
            total += probability @ share
            open_share += float(share @ predictability.is_open(matrix, probability))
            if open_share > _NEGLIGIBLE_SHARE:
                return total + np.nan, gradient
            continue
        logit_slope = np.vstack([np.zeros(len(patterns)), coefficients @ matrix_or_slope])
        slope = probability * (logit_slope - (probability * logit_slope).sum(axis=0))
        total += slope @ share
        gradient += (slope[:, None] * gap - probability[:, None] * slope[1:]) @ (matrix * share).T
    return total, gradient
