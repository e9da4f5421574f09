"""Regression of clusters on covariates, or of an outcome on clusters, as tidy tables."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import counted, listing, warn
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats
from polars_seq.regressions.errors.survey import Errors, ReplicateScale, SurveyColumns
from polars_seq.regressions.estimates import Estimates, confidence_level
from polars_seq.regressions.models.fitting import Fit, fit_samples
from polars_seq.regressions.observations import Family, Observations, Reference, observe
from polars_seq.regressions.pooling import pooled_estimates, ratios
from polars_seq.stats.pooling import pooled_by

_NAMED_TERMS = 3
_NAME_WIDTH = 70


@pooled_by(pooled_estimates)
def multinomial(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Fit a multinomial logit, usually of the cluster on covariates.

    Returns ``sample, outcome, term, estimate, std_error, p_value, conf_low, conf_high, n,
    weight, estimable``; ``n_missing``, the people left out for a null; ``df``, the degrees of
    freedom of a t test, or null for a z test; the ``base`` level that a category is compared with;
    ``odds_ratio`` with its interval; and the outcome's ``reference``. A term that separation, an
    empty cell or collinearity leaves undetermined has null numbers, with a warning; the other
    terms remain valid. Sampling weights, `errors_by` and `strata` give sandwich errors. On a stack
    from `impute`, the model is fitted to each imputation and pooled by Rubin's rules.

    Parameters
    ----------
    formula
        Such as ``"cluster ~ sex * cohort + age + I(age**2)"``. Text, Booleans and clusters are
        categories; so is a number in ``C()`` or in `reference`. ``log()`` and ``sqrt()`` work
        too, and a name with spaces goes between backticks. ``membership`` stands for the columns
        of `fanny`, on either side, and ``representativeness`` for its own, as predictors.
    reference
        The base level of any variable, the outcome too. By default, the first in order.
    errors
        ``"small_sample"`` corrects sandwich errors for each group's leverage, and takes degrees
        of freedom from the groups that an estimate rests on. ``"plain"`` gives those of R.
    errors_by
        A column, such as a household or a primary sampling unit, within whose groups errors may
        be correlated.
    strata
        A column of the survey's strata, within which those groups, or else people, were drawn.
    replicate_weights
        The survey's columns of replicate weights, in place of `errors_by` and `strata`.
    replicate_scale
        What a replicate's squared deviation counts: ``"bootstrap"``, ``"brr"``, ``"jk1"``,
        ``"jk2"``, ``"sdr"``, a number, or a number for each replicate.
    confidence
        The level of the intervals.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 1, 2, 1, 2], "sex": list("ffffmm")})
    >>> people.seq.multinomial("cluster ~ sex").select("term", pl.col("odds_ratio").round(2)).rows()
    [('Intercept', 0.33), ('sex=m', 3.0)]
    """
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(frame, formula, reference, "multinomial", survey)
    return _coefficients(data, confidence)


@pooled_by(pooled_estimates)
def regression(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    offset: str | None = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
    cluster: str = "cluster",
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Fit a linear, logit or Poisson model, in which the cluster may be the outcome or a predictor.

    The result and the other parameters are those of `multinomial`; a linear model has no odds
    ratios, and uses t tests. A Poisson model has ``rate_ratio``, and sandwich errors unless they
    are ``"plain"``, since counts seldom vary as little as it assumes.

    Parameters
    ----------
    family
        ``"multinomial"``, ``"binomial"``, ``"gaussian"`` or ``"poisson"``. By default, a logit for
        categories and for 0 and 1, and a linear model for other numbers.
    offset
        A term of a Poisson model whose coefficient is 1, usually the logarithm of the time at
        risk: ``"log(years)"``, or a column that holds it.
    cluster
        A column whose numbers are categories.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 2, 2], "wage": [9.0, 11.0, 14.0, 16.0]})
    >>> people.seq.regression("wage ~ cluster").select("term", pl.col("estimate").round(2)).rows()
    [('Intercept', 10.0), ('cluster=2', 5.0)]
    """
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(frame, formula, reference, family, survey, cluster, offset=offset)
    return _coefficients(data, confidence)


@pooled_by(pooled_estimates)
def regression_sensitivity(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    offset: str | None = None,
    errors: Errors = "small_sample",
    errors_by: str | None = None,
    strata: str | None = None,
    replicate_weights: Columns | None = None,
    replicate_scale: ReplicateScale = None,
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
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(frame, formula, reference, family, survey, cluster, offset=offset, prefix=prefix)
    return _coefficients(data, confidence)


def _coefficients(data: Observations, confidence: float) -> pl.DataFrame:
    confidence = confidence_level(confidence)
    fits = fit_samples(data)
    table = pl.concat(coefficient_table(*each, confidence) for each in fits.items())
    warn_of_unestimable(table, fits)
    if data.is_logit:
        reference = data.outcome.levels.gather([data.outcome.base_first[0]] * table.height)
        return table.with_columns(**ratios("odds_ratio"), reference=reference)
    return table.with_columns(**ratios("rate_ratio")) if data.family == "poisson" else table


def coefficient_table(sample: str, fitted: Fit, confidence: float) -> pl.DataFrame:
    """Return a row for each coefficient of a fit."""
    design = fitted.data.design
    keys = estimate_keys(sample, fitted.data.outcome_labels(), design.names)
    estimate = fitted.coefficients.ravel()
    found = estimates_of(fitted, sample, keys, estimate, np.eye(len(estimate)), fitted.estimable)
    bases = pl.Series(design.compared_with * len(fitted.coefficients), dtype=pl.String)
    return found.table(confidence).with_columns(base=bases)


def estimate_keys(sample: str, outcomes: pl.Series, terms: Sequence[str]) -> pl.DataFrame:
    """Return ``sample, outcome, term`` for each term of each outcome."""
    outcome = outcomes.gather(np.repeat(np.arange(len(outcomes)), len(terms)))
    return pl.DataFrame(
        {"sample": [sample] * len(outcome), "outcome": outcome, "term": [*terms] * len(outcomes)}
    )


def estimates_of(
    fitted: Fit,
    sample: str,
    keys: pl.DataFrame,
    estimate: Floats,
    gradients: Floats,
    estimable: Array,
) -> Estimates:
    """Return some functions of a fit's coefficients, given their gradients in those."""
    error, freedom = fitted.variance.of(gradients)
    n = float(fitted.people.sum())
    weight = float((fitted.people * fitted.data.person_weight).sum())
    missing = fitted.data.missing[sample]
    return Estimates(keys, estimate, error, freedom, estimable, n, weight, missing)


def warn_of_unestimable(table: pl.DataFrame, fits: Mapping[str, Fit]) -> None:
    """Say in a few lines which estimates or errors came back null, and why."""
    lost = table.filter(~pl.col("estimable"))
    if lost.height:
        samples = [name for name in fits if len(fits) == 1 or name in lost["sample"]]
        affected = [fits[name] for name in samples]
        causes = []
        if any(each.span.collinear.size for each in affected):
            causes.append("collinear or empty columns")
        if not causes or any(each.separated.size for each in affected):
            causes.append("separation (an outcome never occurs there)")
        where = f"In {listing(samples)}, " if len(fits) > 1 else ""
        how_many = f"{lost.height:,} of {counted(table.height, 'estimate')} cannot be made"
        why = f"through {' and '.join(causes)}"
        warn(
            f"{where}{how_many}: {_first_of(lost)}, {why}. Their rows have estimable=False, and "
            "the others are valid. Merge rare categories, or leave out a term.",
            public=f"{how_many}, {why}. The others are valid.",
        )
    bare = table.filter("estimable", pl.col("std_error").is_null())
    if bare.height:
        remedy = "Merge rare categories, or leave out a term."
        if any(each.data.family == "poisson" for each in fits.values()):
            remedy += " If each row is a cell of a table, pass errors='plain'."
        warn(
            f"No standard error can be given for {_first_of(bare)}: too few rows, groups of "
            f"errors_by or replicates bear on that. {remedy}",
            public="Some estimates have no standard error: too few rows bear on them.",
        )


def _first_of(rows: pl.DataFrame) -> str:
    """Name the first few terms, each with the outcome if it is only one."""
    if "term" not in rows.columns:
        return f"outcome {listing(rows['outcome'].unique(maintain_order=True), _NAMED_TERMS)}"
    by_term = rows.group_by("term", maintain_order=True).agg(pl.col("outcome").unique())
    names = [
        f"{term!r} (outcome {outcomes[0]!r})" if len(outcomes) == 1 else repr(term)
        for term, outcomes in by_term.iter_rows()
    ]
    short = (textwrap.shorten(name, _NAME_WIDTH, placeholder="...") for name in names)
    return listing(short, _NAMED_TERMS, quote=False)
