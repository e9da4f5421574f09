"""Predicted probabilities, with errors by the delta method."""

import itertools
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import optional_columns
from polars_seq.core.typing import AnyFrame, Array, Columns
from polars_seq.regressions.averages import MAX_SETTINGS, ZERO_PROBABILITY, populations_of
from polars_seq.regressions.errors.survey import Errors, ReplicateScale, SurveyColumns
from polars_seq.regressions.errors.variance import GRADIENT_TOLERANCE
from polars_seq.regressions.estimates import check_key_names, confidence_level
from polars_seq.regressions.formulas.design import place_of
from polars_seq.regressions.models.fitting import fit_samples
from polars_seq.regressions.observations import Observations, observe
from polars_seq.regressions.pooling import pooled_estimates
from polars_seq.regressions.regression import estimates_of, warn_of_unestimable
from polars_seq.stats.pooling import pooled_by


@pooled_by(partial(pooled_estimates, scale="logit"))
def predicted_probabilities(
    frame: AnyFrame,
    formula: str,
    *,
    by: Columns | None = None,
    at: Mapping[str, Any] | None = None,
    within: Columns | None = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Return each outcome's probability if everyone had the same values of some covariates.

    People keep their other covariates, and their predictions from a multinomial logit are averaged
    with their weights. So two rows differ by the covariate's marginal effect. Returns ``outcome``;
    the columns of `by`, `at` and `within`; ``estimate, std_error, conf_low, conf_high``; and ``n,
    weight, estimable, n_missing, df`` of the model. Intervals are symmetric in log odds. The other
    parameters are those of `multinomial`.

    Parameters
    ----------
    by
        Covariates to set to each combination of their values.
    at
        Covariates to set to the values given, such as ``{"age": [20, 30, 40]}``.
    within
        Columns, in the formula or not, within whose groups to average. One model serves them all.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 1, 2, 1, 2], "sex": list("ffffmm")})
    >>> table = people.seq.predicted_probabilities("cluster ~ sex", by="sex")
    >>> table.select("outcome", "sex", pl.col("estimate").round(2)).rows()
    [(1, 'f', 0.75), (1, 'm', 0.5), (2, 'f', 0.25), (2, 'm', 0.5)]
    """
    confidence = confidence_level(confidence)
    if at is not None and not isinstance(at, Mapping):
        raise SeqError(f"at maps covariates to values, as in {{'age': [20, 30]}}, not {at!r}.")
    subgroups = optional_columns(frame, within)
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(frame, formula, None, "multinomial", survey, by=subgroups)
    chosen = _chosen_values(data, optional_columns(frame, by), at or {})
    check_key_names([*chosen, *subgroups])
    fits = fit_samples(data)
    groups, populations = populations_of(fits["all"], subgroups)
    keys = data.outcome.levels.to_frame("outcome")
    n_settings = len(populations) * math.prod(len(values) for _, values in chosen.values())
    if n_settings > MAX_SETTINGS:
        raise SeqError(
            f"{listing([*chosen, *subgroups])} have {n_settings:,} combinations of values, and the "
            f"limit is {MAX_SETTINGS:,}. Choose some of a number's values with at=."
        )
    for part in [*(labels.to_frame() for labels, _ in chosen.values()), *groups]:
        keys = keys.join(part, how="cross", maintain_order="left_right")
    averages = [
        population.average(dict(zip(chosen, setting, strict=True)))
        for setting in itertools.product(*(values for _, values in chosen.values()))
        for population in populations
    ]
    estimate, gradients = (np.stack(part, axis=1) for part in zip(*averages, strict=True))
    estimate = estimate.ravel()
    gradients = gradients.reshape(len(estimate), -1)
    # A probability of 0 or 1 would get a standard error of 0, however few people showed it.
    estimable = np.minimum(estimate, 1 - estimate) > ZERO_PROBABILITY
    estimable &= fits["all"].determines(gradients, GRADIENT_TOLERANCE)
    found = estimates_of(fits["all"], "all", keys, estimate, gradients, estimable)
    table = found.table(confidence, "logit")
    warn_of_unestimable(table, fits)
    return table


def _chosen_values(
    data: Observations, by: list[str], at: Mapping[str, Any]
) -> dict[str, tuple[pl.Series, Array]]:
    """Return the values to give each covariate: as the table shows them, and for the design."""
    variables = data.design.variables
    chosen = {}
    for name in dict.fromkeys([*by, *at]):
        if name not in variables:
            raise SeqError(
                f"{name!r} is no covariate of the formula, so setting it changes no prediction. "
                f"Add it to the formula, or average over its groups with within={name!r}."
            )
        variable = variables[name]
        if name not in at:
            chosen[name] = variable.levels, variable.values(np.arange(len(variable.levels)))
            continue
        parameter = f"at[{name!r}]"
        given = listed(parameter, at[name])
        if variable.base is None:
            numbers = np.array([real_number(parameter, each, minimum=-math.inf) for each in given])
            chosen[name] = pl.Series(name, numbers), numbers
        else:
            places = np.array([place_of(variable.levels, each, "at") for each in given])
            chosen[name] = variable.levels.gather(places), places
    return chosen
