"""How well a model fits, and joint tests of its terms."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special, stats

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.typing import AnyFrame, Array, Columns
from polars_seq.regressions.errors.survey import Errors, ReplicateScale, SurveyColumns
from polars_seq.regressions.formulas.parsing import Term
from polars_seq.regressions.models.fitting import Fit, fit
from polars_seq.regressions.observations import Family, Reference, observe
from polars_seq.stats.f_ratios import finite
from polars_seq.stats.pooling import pooled_by, pooled_tests

SCHEMA = {"statistic": pl.String, "term": pl.String} | dict.fromkeys(
    ("value", "df", "df_residual", "p_value"), pl.Float64
)
_ALL_TERMS = "(all)"
Row = dict[str, str | float]


@pooled_by(pooled_tests)
def fit_statistics(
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
) -> pl.DataFrame:
    """Return a model's likelihood, information criteria and R², and a joint test of each term.

    Returns ``statistic, term, value, df, df_residual, p_value``. The statistics are ``n``,
    ``n_missing``, ``parameters``, ``log_likelihood``, ``null_log_likelihood``, ``aic`` and
    ``bic``; then ``r2`` and ``adjusted_r2`` for a linear model, or else ``mcfadden_r2`` and
    ``nagelkerke_r2``. A row for each term follows, after one for ``(all)``: a
    ``likelihood_ratio`` test, or a ``wald_f`` test in a linear model and with sandwich errors. It
    covers every outcome, and every interaction that holds the term. The parameters are those of
    `regression`.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 1, 2, 2], "wage": [9.0, 11.0, 14.0, 16.0]})
    >>> table = people.seq.fit_statistics("wage ~ cluster")
    >>> round(table.filter(statistic="r2")["value"].item(), 3)
    0.862
    """
    survey = SurveyColumns(frame, errors, errors_by, strata, replicate_weights, replicate_scale)
    data = observe(frame, formula, reference, family, survey, cluster, offset=offset)
    terms = list(dict.fromkeys(column.term for column in data.design.columns))
    if terms[0]:
        raise SeqError(
            "R² and the tests compare a model with its intercept alone. Take the 0 or -1 out of "
            f"{formula!r}."
        )
    full = fit(data, data.samples["all"])
    slopes = np.arange(len(data.matrix)) > 0
    rows: list[Row] = [
        {"statistic": name, "value": value}
        for name, value in _measures(full, _without(full, slopes)).items()
    ]
    if slopes.any():
        rows.append(joint_test(full, _ALL_TERMS, slopes))
    for term in terms[1:]:
        label = " × ".join(factor.label for factor in term)
        rows.append(joint_test(full, label, columns_holding(full, term)))
    table = table_of(rows)
    untested = table.filter(pl.col("term").is_not_null(), pl.col("p_value").is_null())["term"]
    if len(untested):
        warn(
            f"The tests of {listing(untested, 3)} are null: a coefficient of each cannot be "
            "estimated, or there are too few groups for so many. Merge rare categories, or leave "
            "out a term."
        )
    return table


def table_of(rows: list[Row]) -> pl.DataFrame:
    """Return statistics as a table, in which whatever is undefined or infinite is null."""
    return finite(pl.DataFrame(rows, SCHEMA))


def columns_holding(fitted: Fit, term: Term) -> Array:
    """Mark the design's columns of a term, and of the interactions that hold it."""
    return np.array([set(term) <= set(column.term) for column in fitted.data.design.columns])


def _without(full: Fit, columns: Array) -> Fit:
    return fit(replace(full.data, matrix=full.data.matrix[~columns]), full.people)


def _measures(full: Fit, null: Fit) -> dict[str, float]:
    n = float(full.people.sum())
    is_linear = full.data.family == "gaussian"
    parameters = _rank(full) + is_linear  # The residuals' variance is one too.
    counts = {"n": n, "n_missing": full.data.missing["all"], "parameters": float(parameters)}
    if full.data.fractions is not None:  # Memberships have no likelihood.
        return counts
    likelihood = _log_likelihood(full)
    null_likelihood = _log_likelihood(null)
    found = counts | {
        "log_likelihood": likelihood,
        "null_log_likelihood": null_likelihood,
        "aic": 2 * parameters - 2 * likelihood,
        "bic": math.log(n) * parameters - 2 * likelihood,
    }
    with np.errstate(all="ignore"):
        if is_linear:
            unexplained = np.divide(full.residual_squares, null.residual_squares)
            adjusted = 1 - unexplained * (n - 1) / (n - _rank(full))
            return found | {"r2": 1 - unexplained, "adjusted_r2": adjusted}
        cox_snell = -np.expm1(2 * (null_likelihood - likelihood) / n)
        return found | {
            "mcfadden_r2": 1 - np.divide(likelihood, null_likelihood),
            "nagelkerke_r2": cox_snell / -np.expm1(2 * null_likelihood / n),
        }


def _rank(fitted: Fit) -> int:
    return len(fitted.inverse_information)


def _log_likelihood(fitted: Fit) -> float:
    data = fitted.data
    weight = fitted.people * fitted.data.person_weight
    if data.family == "gaussian":
        n = weight.sum()
        with np.errstate(divide="ignore"):
            return float(-n / 2 * (np.log(2 * np.pi * fitted.residual_squares / n) + 1))
    units = np.arange(len(weight))
    predicted = fitted.predictions(units)
    if data.is_logit:
        return float(weight @ np.log(predicted[data.response, units]))
    counts = data.response
    logs = special.xlogy(counts, predicted[0]) - predicted[0] - special.gammaln(counts + 1)
    return float(weight @ logs)


def joint_test(full: Fit, term: str, columns: Array) -> Row:
    """Test that the coefficients of some columns are 0 in every equation."""
    if not full.is_model_based or full.data.family == "gaussian":
        return wald_test(full, term, columns)
    reduced = _without(full, columns)
    value = max(2 * (_log_likelihood(full) - _log_likelihood(reduced)), 0.0)
    freedom = float(_rank(full) - _rank(reduced))
    p_value = stats.chi2.sf(value, freedom)
    found: Row = {"value": value, "df": freedom, "p_value": p_value}
    return {"statistic": "likelihood_ratio", "term": term} | found


def wald_test(full: Fit, term: str, columns: Array) -> Row:
    """Test q coefficients by F = bᵀV⁻¹b / q, if the data determine them all and their errors."""
    tested = np.tile(columns, len(full.coefficients))
    q = int(tested.sum())
    row: Row = {"statistic": "wald_f", "term": term, "df": float(q)}
    error, freedom = full.variance.of(np.eye(len(tested))[tested])
    if not (full.estimable[tested] & (error > 0)).all():
        return row
    scaled = full.variance.factor[tested] / error[:, None]
    ratios = full.coefficients.ravel()[tested] / error
    solution, _, rank, _ = np.linalg.lstsq(scaled, ratios, rcond=1e-7)
    value = float(solution @ solution) / q
    residual_freedom = float(freedom.mean())
    if not full.is_model_based and full.data.survey.small_sample:
        # V is itself estimated, on few degrees of freedom: Hotelling's T² as an F.
        value *= 1 - (q - 1) / residual_freedom
        residual_freedom -= q - 1
    if rank < q or residual_freedom <= 0:
        return row
    is_exact = math.isinf(residual_freedom)
    p_value = stats.chi2.sf(q * value, q) if is_exact else stats.f.sf(value, q, residual_freedom)
    return row | {"value": value, "df_residual": residual_freedom, "p_value": p_value}
