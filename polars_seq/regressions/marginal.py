"""Average marginal effects where the data determine them, with errors by the delta method."""

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import optional_columns
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats
from polars_seq.regressions.averages import ZERO_PROBABILITY, Population, populations_of
from polars_seq.regressions.errors.survey import Errors, ReplicateScale, SurveyColumns
from polars_seq.regressions.errors.variance import GRADIENT_TOLERANCE
from polars_seq.regressions.estimates import check_key_names, confidence_level
from polars_seq.regressions.models.fitting import Fit, fit_samples
from polars_seq.regressions.observations import Family, Reference, observe
from polars_seq.regressions.pooling import pooled_estimates
from polars_seq.regressions.regression import estimate_keys, estimates_of, warn_of_unestimable
from polars_seq.stats.pooling import pooled_by


@pooled_by(pooled_estimates)
def marginal_effects(
    frame: AnyFrame,
    formula: str,
    *,
    by: Columns | None = None,
    reference: Reference = None,
    family: Family | None = None,
    offset: str | None = None,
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
    outcome's reference category. In a Poisson model they are on the rate, where the offset is 0.
    The columns and the other parameters are those of `regression`.

    Parameters
    ----------
    by
        Columns, in the formula or not, within whose groups to average. One model serves them all.
        They follow ``sample`` in the table.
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
    subgroups = optional_columns(frame, by)
    check_key_names(subgroups)
    flag_prefix = prefix if sensitivity else None
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(
        frame,
        formula,
        reference,
        family,
        survey,
        cluster,
        prefix=flag_prefix,
        by=subgroups,
        offset=offset,
    )
    if not data.covariates:
        raise SeqError(f"The formula {formula!r} has no covariate, so it has no effects. Add one.")
    fits = fit_samples(data)
    table = pl.concat(
        _effects(sample, fitted, confidence, subgroups) for sample, fitted in fits.items()
    )
    if data.family == "binomial":
        table = table.filter(pl.col("outcome") == data.outcome_labels()[0])
    warn_of_unestimable(table, fits)
    return table


def _effects(sample: str, fitted: Fit, confidence: float, by: list[str]) -> pl.DataFrame:
    data = fitted.data
    groups, populations = populations_of(fitted, by)
    effects = [effects_in(population) for population in populations]
    outcomes = data.outcome.levels if data.is_logit else data.outcome_labels()
    order = np.argsort(data.outcome.base_first) if data.is_logit else [0]
    # Each part becomes groups by outcomes by terms.
    estimate, gradients, occurs = (
        np.array([[each[part] for each in found.values()] for found in effects]).swapaxes(1, 2)
        for part in range(3)
    )
    gradients = gradients[:, order].reshape(estimate.size, -1)
    determined = fitted.determines(gradients, GRADIENT_TOLERANCE)
    estimable = occurs[:, order].ravel() & gradients.any(axis=1) & determined
    keys = estimate_keys(sample, outcomes, list(effects[0]))
    for labels in groups:
        keys = labels.join(keys, how="cross", maintain_order="left_right")
        keys = keys.select("sample", pl.exclude("sample"))
    found = estimates_of(fitted, sample, keys, estimate[:, order].ravel(), gradients, estimable)
    bases = pl.col("term").replace_strict(data.design.bases, default=None, return_dtype=pl.String)
    return found.table(confidence).with_columns(base=bases)


def effects_in(population: Population) -> dict[str, tuple[Floats, Floats, Array]]:
    """Return each term's effects and their gradients, and whether each outcome occurs at all."""
    data = population.fitted.data
    effects = {}
    for name, variable in data.design.variables.items():
        if variable.base is None and name not in data.indicators:
            slope, gradient = population.average({}, slope_in=name)
            effects[name] = slope, gradient, np.ones(len(slope), dtype=np.bool_)
            continue
        n_levels = 2 if variable.base is None else len(variable.levels)
        base_level = variable.base or 0
        levels = [population.average({name: level}) for level in range(n_levels)]
        base, base_gradient = levels[base_level]
        for level, (mean, gradient) in enumerate(levels):
            # A probability of 0 would get a standard error of 0, however few people showed it.
            zero = ZERO_PROBABILITY * (1.0 if data.is_logit else np.maximum(mean, base))
            occurs = (np.minimum(mean, base) > zero) | (data.family == "gaussian")
            if level != base_level:
                label = name if variable.base is None else data.design.level_name(name, level)
                effects[label] = mean - base, gradient - base_gradient, occurs
    return effects
