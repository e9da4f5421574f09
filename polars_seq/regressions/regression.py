"""Regression of clusters on covariates, or of an outcome on clusters, as tidy tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import listing, real_number, warn
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.regressions.fitting import Fit, fit_samples, standard_errors
from polars_seq.regressions.observations import Family, Observations, Reference, observe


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


def estimate_keys(sample: str, outcomes: pl.Series, terms: Sequence[str]) -> pl.DataFrame:
    """Return ``sample, outcome, term`` for each term of each outcome."""
    outcome = outcomes.gather(np.repeat(np.arange(len(outcomes)), len(terms)))
    return pl.DataFrame(
        {"sample": [sample] * len(outcome), "outcome": outcome, "term": [*terms] * len(outcomes)}
    )


def numbers(values: Floats, estimable: Array) -> pl.Series:
    """Return a column that is null where a value is not estimable, or not a finite number."""
    return pl.Series(np.where(estimable & np.isfinite(values), values, np.nan), nan_to_null=True)


def wald_table(
    keys: pl.DataFrame,
    fitted: Fit,
    estimate: Floats,
    gradients: Floats,
    estimable: Array,
    confidence: float,
) -> pl.DataFrame:
    """Add each estimate's test and interval to its keys, from its gradient in the coefficients."""
    covariance, freedom = fitted.covariance()
    error = standard_errors(gradients @ covariance @ gradients.T)  # The delta method.
    margin = special.stdtrit(freedom, (1 + confidence) / 2) * error
    with np.errstate(all="ignore"):
        p_value = 2 * special.stdtr(freedom, -np.abs(estimate / error))
    return keys.with_columns(
        estimate=numbers(estimate, estimable),
        std_error=numbers(error, estimable),
        p_value=numbers(p_value, estimable),
        conf_low=numbers(estimate - margin, estimable),
        conf_high=numbers(estimate + margin, estimable),
        n=pl.lit(float(fitted.people.sum())),
        weight=pl.lit(float((fitted.people * fitted.data.person_weight).sum())),
        estimable=pl.Series(estimable),
        n_missing=pl.lit(fitted.data.missing[keys["sample"][0]]),
    )


def warn_of_unestimable(table: pl.DataFrame, fits: dict[str, Fit]) -> None:
    """Name the terms that came back null, with the samples and the causes."""
    samples_by_finding: dict[str, list[str]] = {}
    for sample, fitted in fits.items():
        lost = table.filter(pl.col("sample") == sample, ~pl.col("estimable"))
        by_term = lost.group_by("term", maintain_order=True).agg("outcome").iter_rows()
        terms = [f"{term!r} (outcome {listing(outcomes)})" for term, outcomes in by_term]
        causes = ["collinear or empty columns"] if fitted.span.collinear.size else []
        if fitted.separated.size or not causes:
            causes.append("separation: an outcome never occurs there")
        if terms:
            finding = f"{listing(terms, 20, quote=False)}, through {' and '.join(causes)}"
            samples_by_finding.setdefault(finding, []).append(sample)
    if samples_by_finding:
        findings = [f"In {listing(names)}: {text}." for text, names in samples_by_finding.items()]
        warn(
            f"Some terms cannot be estimated, and are null. {' '.join(findings)} The other terms "
            "are valid. To estimate all, merge rare categories or leave out a term."
        )
