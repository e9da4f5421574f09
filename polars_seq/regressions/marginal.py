"""Average marginal effects, with errors by the delta method."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, real_number
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.regressions.design import chunks
from polars_seq.regressions.fitting import Fit, fit_samples
from polars_seq.regressions.logit import log_probabilities
from polars_seq.regressions.observations import Family, Reference, observe
from polars_seq.regressions.tables import (
    estimate_keys,
    outcome_labels,
    wald_table,
    warn_of_unestimable,
)

# Separated coefficients stop where probabilities are about 1e-8, which leaves such traces.
_TRACE = 1e-5
_NEVER = 1e-7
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
    data = observe(
        frame,
        formula,
        reference=reference,
        family=family,
        errors_by=errors_by,
        cluster=cluster,
        prefix=prefix if sensitivity else None,
    )
    if not data.covariates:
        raise SeqError(f"The formula {formula!r} has no covariate, so it has no effects. Add one.")
    fits = fit_samples(data)
    table = pl.concat(_effects(sample, fitted, confidence) for sample, fitted in fits.items())
    if data.family == "binomial":
        table = table.filter(pl.col("outcome") == outcome_labels(data)[0])
    warn_of_unestimable(table, fits)
    return table


def _effects(sample: str, fitted: Fit, confidence: float) -> pl.DataFrame:
    data = fitted.data
    weight = np.bincount(data.pattern, fitted.people * data.person_weight, data.matrix.shape[1])
    shares = weight / (weight.sum() or 1.0)
    effects: dict[str, tuple[Floats, Floats, Array]] = {}
    for name, variable in data.design.variables.items():
        if variable.base is None:
            slope, gradient = _average(fitted, shares, name, None)
            effects[name] = slope, gradient, np.ones(len(slope), dtype=np.bool_)
            continue
        levels = [_average(fitted, shares, name, level) for level in range(len(variable.levels))]
        base, base_gradient = levels[variable.base]
        for level, (mean, gradient) in enumerate(levels):
            # A probability of 0 would get a standard error of 0, however few people showed it.
            inside = (np.minimum(mean, base) > _NEVER) | (data.family == "gaussian")
            if level != variable.base:
                label = data.design.level_name(name, level)
                effects[label] = mean - base, gradient - base_gradient, inside
    outcomes = outcome_labels(data, with_reference=True)
    order = [0] if data.family == "gaussian" else np.argsort(data.categories)
    estimate, gradients, inside = (
        np.stack(part, axis=1)[order] for part in zip(*effects.values(), strict=True)
    )
    gradients = gradients.reshape(estimate.size, -1)
    estimable = inside.ravel() & gradients.any(axis=1) & fitted.determines(gradients, _TRACE)
    keys = estimate_keys(sample, outcomes.gather(order), list(effects))
    covariance = gradients @ fitted.covariance @ gradients.T
    return wald_table(keys, fitted, estimate.ravel(), covariance, estimable, confidence)


def _average(fitted: Fit, shares: Floats, name: str, level: int | None) -> tuple[Floats, Floats]:
    """Average the prediction with everyone at a level or, for None, its slope in a number.

    Returns a value for each outcome, and its gradient in the coefficients.
    """
    data, coefficients = fitted.data, fitted.coefficients
    n_outcomes = len(coefficients) + (data.family != "gaussian")
    total, gradient = np.zeros(n_outcomes), np.zeros((n_outcomes, *coefficients.shape))
    present = np.flatnonzero(shares)
    for run in chunks(len(present)):
        patterns = present[run]
        values = {each: column[patterns] for each, column in data.covariates.items()}
        if level is None:  # An imaginary step gives the design's derivative to the last digit.
            values[name] = values[name] + 1j * _IMAGINARY_STEP
        else:
            values[name] = np.full(len(patterns), level)
        built = data.design.matrix(values, len(patterns))
        matrix, share = np.ascontiguousarray(built.real), shares[patterns]
        measured = built.imag / _IMAGINARY_STEP if level is None else matrix
        if data.family == "gaussian":
            total += coefficients @ measured @ share
            gradient += measured @ share
            continue
        chance = np.exp(log_probabilities(coefficients, matrix))
        gap = np.eye(n_outcomes)[:, 1:, None] - chance[1:]
        gradient += (chance[:, None] * gap) @ (measured * share).T
        if level is not None:
            total += chance @ share
            continue
        pull = np.vstack([np.zeros(len(patterns)), coefficients @ measured])
        slope = chance * (pull - (chance * pull).sum(axis=0))
        total += slope @ share
        gradient += (slope[:, None] * gap - chance[:, None] * slope[1:]) @ (matrix * share).T
    return total, gradient
