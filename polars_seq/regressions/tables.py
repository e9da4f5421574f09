"""Tidy tables of estimates, and the warning about those that the data do not determine."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import listing, warn
from polars_seq.core.typing import Array, Floats
from polars_seq.regressions.covariance import covariance_of, standard_errors
from polars_seq.regressions.fitting import Fit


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
    covariance, freedom = covariance_of(fitted)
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
