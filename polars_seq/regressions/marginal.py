"""Average marginal effects where the data determine them, with errors by the delta method."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy.optimize import nnls

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.regressions.design import chunks, log_probabilities
from polars_seq.regressions.errors.survey import Errors, ReplicateScale
from polars_seq.regressions.errors.variance import GRADIENT_TOLERANCE
from polars_seq.regressions.estimates import confidence_level
from polars_seq.regressions.fitting import Fit, fit_samples
from polars_seq.regressions.observations import Family, Reference, observe
from polars_seq.regressions.regression import estimate_keys, estimates_of, warn_of_unestimable

# Separated coefficients stop where probabilities are about 1e-8, which leaves traces in averages.
_ZERO_PROBABILITY = 1e-7
# Open predictions for this share of the people leave an average right to three decimals.
_NEGLIGIBLE_SHARE = 5e-4
_IMAGINARY_STEP = 1e-100
# Rows and directions are scaled to about 1, so less than this is rounding.
_ROUNDING = 1e-5


def marginal_effects(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
    cluster: str = "cluster",
    sensitivity: bool = False,
    prefix: str = "",
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Return each covariate's average effect on the probability of each outcome.

    For a category, that is the change from the base level; for a column of 0 and 1, the change
    from 0 to 1; for any other number, the slope. Each is averaged over the sample's people, with
    their weights, through every interaction. Unlike coefficients, effects do not depend on the
    outcome's reference category. The columns and the other parameters are those of `regression`.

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
    confidence = confidence_level(confidence)
    check_choice("sensitivity", sensitivity, (True, False))
    flag_prefix = prefix if sensitivity else None
    data = observe(
        frame,
        formula,
        reference,
        family,
        errors_by,
        cluster,
        prefix=flag_prefix,
        errors=errors,
        strata=strata,
        replicate_weights=replicate_weights,
        replicate_scale=replicate_scale,
    )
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
        if variable.base is None and name not in data.indicators:
            slope, gradient = average(name, None)
            effects[name] = slope, gradient, np.ones(len(slope), dtype=np.bool_)
            continue
        n_levels = 2 if variable.base is None else len(variable.levels)
        base_level = variable.base or 0
        levels = [average(name, level) for level in range(n_levels)]
        base, base_gradient = levels[base_level]
        for level, (mean, gradient) in enumerate(levels):
            # A probability of 0 would get a standard error of 0, however few people showed it.
            occurs = (np.minimum(mean, base) > _ZERO_PROBABILITY) | is_linear
            if level != base_level:
                label = name if variable.base is None else data.design.level_name(name, level)
                effects[label] = mean - base, gradient - base_gradient, occurs
    outcomes = data.outcome_labels() if is_linear else data.outcome.levels
    order = [0] if is_linear else np.argsort(data.outcome.base_first)
    estimate, gradients, occurs = (
        np.stack(part, axis=1)[order] for part in zip(*effects.values(), strict=True)
    )
    gradients = gradients.reshape(estimate.size, -1)
    determined = fitted.determines(gradients, GRADIENT_TOLERANCE)
    estimable = occurs.ravel() & gradients.any(axis=1) & determined
    keys = estimate_keys(sample, outcomes, list(effects))
    found = estimates_of(fitted, sample, keys, estimate.ravel(), gradients, estimable)
    return found.table(confidence)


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

    def is_open(self, matrix: Floats, probability: Floats) -> Array:
        """Mark the patterns of a design whose fitted probabilities the data leave open."""
        is_open: Array = np.linalg.norm(self._fitted.span.collinear.T @ matrix, axis=0) > _ROUNDING
        if self._fitted.separated.size:
            distinct, which, pattern = self._separated_log_odds(matrix, probability)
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
        moving = lengths > _ROUNDING
        gaps = gaps[moving] / lengths[moving, None]
        # Sorting one mixture of the entries is much quicker than sorting rows.
        mixture = (gaps @ random_generator(0).normal(size=gaps.shape[1])).round(9)
        _, first, which = np.unique(mixture, return_index=True, return_inverse=True)
        return gaps[first], which, np.nonzero(moving)[1]
