"""Regression of clusters on covariates, or of an outcome on clusters."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.errors import real_number
from polars_seq.core.typing import AnyFrame
from polars_seq.regressions.families import Family
from polars_seq.regressions.fitting import fit_samples
from polars_seq.regressions.observations import Observations, Reference, observe
from polars_seq.regressions.tables import estimate_keys, wald_table, warn_of_unestimable


def multinomial(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    errors_by: str | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Fit a multinomial logit, usually of the cluster on covariates.

    Returns ``sample, outcome, term, estimate, std_error, p_value, conf_low, conf_high, n,
    weight, estimable``; ``n_missing``, the people left out for a null; ``odds_ratio`` with its
    interval; and the outcome's ``reference``. A term that separation, an empty cell or
    collinearity leaves undetermined has null numbers and is named in a warning; the other terms
    remain valid. Sampling weights give sandwich errors.

    Parameters
    ----------
    formula
        Such as ``"cluster ~ sex * cohort + age + I(age**2)"``. Text, Booleans and clusters are
        categories; so is a number in ``C()`` or in `reference`. ``log()`` and ``sqrt()`` work
        too, and a name with spaces goes between backticks.
    reference
        The base level of any variable, the outcome too. By default, the first in order.
    errors_by
        A column, such as a household, within whose groups errors may be correlated.
    confidence
        The level of the intervals.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 1, 2, 1, 2], "sex": list("ffffmm")})
    >>> people.seq.multinomial("cluster ~ sex").select("term", pl.col("odds_ratio").round(2)).rows()
    [('Intercept', 0.33), ('sex=m', 3.0)]
    """
    data = observe(frame, formula, reference, "multinomial", errors_by)
    return _coefficients(data, confidence)


def regression(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors_by: str | None = None,
    cluster: str = "cluster",
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Fit a linear or logit model, in which the cluster may be the outcome or a predictor.

    The result and the other parameters are those of `multinomial`; a linear model has no odds
    ratios, and uses t tests.

    Parameters
    ----------
    family
        ``"multinomial"``, ``"binomial"`` or ``"gaussian"``. By default, a logit for categories
        and for 0 and 1, and a linear model for other numbers. Whole numbers count as categories
        unless `cluster` is among the predictors.
    cluster
        A column whose numbers are categories.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 2, 2], "wage": [9.0, 11.0, 14.0, 16.0]})
    >>> people.seq.regression("wage ~ cluster").select("term", pl.col("estimate").round(2)).rows()
    [('Intercept', 10.0), ('cluster=2', 5.0)]
    """
    data = observe(frame, formula, reference, family, errors_by, cluster)
    return _coefficients(data, confidence)


def regression_sensitivity(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors_by: str | None = None,
    cluster: str = "cluster",
    prefix: str = "",
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Fit one model with and without the deviant cases, to see which conclusions rest on them.

    The samples are ``all``, ``without_dissimilar`` (far from the cluster or from its medoid),
    ``without_noise`` and ``without_deviant``. They share one design matrix and one reference
    category, so every sample has every row. The result and the other parameters are those of
    `regression`.

    Parameters
    ----------
    prefix
        The one that was given to `flag_deviant`.

    Examples
    --------
    >>> careers = ps.datasets.careers(400, periods=24).seq.om().seq.pam(3).seq.flag_deviant()
    >>> table = careers.seq.regression_sensitivity("cluster ~ region")
    >>> table["sample"].unique(maintain_order=True).to_list()
    ['all', 'without_dissimilar', 'without_noise', 'without_deviant']
    """
    data = observe(frame, formula, reference, family, errors_by, cluster, prefix=prefix)
    return _coefficients(data, confidence)


def _coefficients(data: Observations, confidence: float) -> pl.DataFrame:
    confidence = real_number("confidence", confidence, maximum=0.999999, positive=True)
    fits = fit_samples(data)
    tables = []
    for sample, fitted in fits.items():
        keys = estimate_keys(sample, data.outcome_labels(), data.design.names)
        estimate = fitted.coefficients.ravel()
        gradients = np.eye(len(estimate))
        tables.append(wald_table(keys, fitted, estimate, gradients, fitted.estimable, confidence))
    table = pl.concat(tables)
    warn_of_unestimable(table, fits)
    if data.family == "gaussian":
        return table
    return table.with_columns(
        odds_ratio=pl.col("estimate").exp(),
        odds_ratio_low=pl.col("conf_low").exp(),
        odds_ratio_high=pl.col("conf_high").exp(),
        reference=data.outcome.levels.gather([data.outcome.base_first[0]] * table.height),
    )
