"""Each coefficient's shift, against the shifts from dropping as many cases at random."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.typing import AnyFrame, Floats, Integers
from polars_seq.matrices.tasks import progress_bar
from polars_seq.regressions.fitting import Fit, fit, fit_samples
from polars_seq.regressions.observations import Family, Observations, Reference, observe
from polars_seq.regressions.tables import (
    estimate_keys,
    numbers,
    outcome_labels,
    standard_errors,
    warn_of_unestimable,
)

_DRAWS = 199
_MOST_UNITS_TO_REFIT = 2_000
_ROUNDING = 1e-7
_COLUMNS = ("random_shift", "random_low", "random_high", "p_value", "random_std_error")


def coefficient_shifts(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors_by: str | None = None,
    cluster: str = "cluster",
    prefix: str = "",
    draws: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Test whether leaving out the deviant cases moves a coefficient more than chance would.

    A smaller sample has other estimates and wider errors, whoever is left out. So each reduced
    sample of `regression_sensitivity` is set against samples that drop as many people from each
    cluster, at random. Returns ``sample, outcome, term``; the observed ``shift`` from the full
    sample; ``random_shift``, the random ones' mean, with ``random_low`` and ``random_high``
    around 95% of them; a two-sided ``p_value``; ``std_error`` beside the typical
    ``random_std_error``; ``estimable``; and the number of ``draws``.

    Parameters
    ----------
    cluster
        The clusters within which people are drawn.
    draws
        How many random samples to fit. With 0, the normal distribution that their estimates
        approach in large samples is used. By default 199, or 0 past 2,000 distinct rows.

    Examples
    --------
    >>> careers = ps.datasets.careers(400, periods=24).seq.om().seq.pam(3).seq.flag_deviant()
    >>> careers.seq.coefficient_shifts("cluster ~ region", draws=19).columns[3:8]
    ['shift', 'random_shift', 'random_low', 'random_high', 'p_value']
    """
    seed = whole_number("seed", seed, minimum=0)
    data = observe(
        frame,
        formula,
        reference=reference,
        family=family,
        errors_by=errors_by,
        cluster=cluster,
        prefix=prefix,
        stratified=True,
    )
    if (data.people % 1).any():
        raise SeqError(
            "Dropping cases at random counts people, but 'seq_count' has fractions. "
            "Use weighted(kind='sampling') for those."
        )
    if draws is None:
        draws = _DRAWS if len(data.people) <= _MOST_UNITS_TO_REFIT else 0
    draws = whole_number("draws", draws, minimum=0)
    fits = fit_samples(data)
    full = fits.pop("all")
    benchmarks = {
        reduced: _refitted(full, reduced, draws, seed) if draws else _approximated(full, reduced)
        for reduced in dict.fromkeys(fits.values())
    }
    tables = []
    for sample, reduced in fits.items():
        estimable = full.estimable & reduced.estimable
        found = {
            "shift": (reduced.coefficients - full.coefficients).ravel(),
            **dict(zip(_COLUMNS, benchmarks[reduced], strict=True)),
            "std_error": standard_errors(reduced.covariance),
        }
        keys = estimate_keys(sample, outcome_labels(data), data.design.names)
        columns = {name: numbers(values, estimable) for name, values in found.items()}
        tables.append(keys.with_columns(**columns, estimable=estimable, draws=draws))
    table = pl.concat(tables)
    warn_of_unestimable(table, fits)
    return table


def _strata(data: Observations) -> list[Integers]:
    assert data.stratum is not None
    return [np.flatnonzero(data.stratum == code) for code in range(data.stratum.max() + 1)]


def _refitted(full: Fit, reduced: Fit, draws: int, seed: int) -> list[Floats]:
    data, generator = full.data, np.random.default_rng(seed)
    shifts, errors = np.empty((2, draws, full.coefficients.size))
    strata, people = _strata(data), data.people.astype(np.int64)
    with progress_bar("Random samples", draws) as advance:
        for draw in range(draws):
            kept = np.empty(len(people))
            for units in strata:
                size = int(reduced.people[units].sum())
                kept[units] = generator.multivariate_hypergeometric(people[units], size)
            random = fit(data, kept, full)
            shift = (random.coefficients - full.coefficients).ravel()
            shifts[draw] = np.where(random.estimable, shift, np.nan)
            errors[draw] = np.where(random.estimable, standard_errors(random.covariance), np.nan)
            advance(1)
    drawn = pl.from_numpy(shifts, orient="row").fill_nan(None)
    mean, low, high, error = (
        summary.cast(pl.Float64).to_numpy()[0]
        for summary in (
            drawn.mean(),
            drawn.quantile(0.025, "linear"),
            drawn.quantile(0.975, "linear"),
            pl.from_numpy(errors, orient="row").fill_nan(None).median(),
        )
    )
    observed = np.abs((reduced.coefficients - full.coefficients).ravel() - mean)
    # A draw in which the term runs off to infinity has moved it at least as far.
    reached = ~(np.abs(shifts - mean) < observed - _ROUNDING * _sizes(full))
    return [mean, low, high, (1 + reached.sum(axis=0)) / (1 + draws), error]


def _approximated(full: Fit, reduced: Fit) -> list[Floats]:
    """Linearise the estimates around the average random sample, drawn without replacement."""
    data, strata = full.data, _strata(full.data)
    kept, variance = np.empty((2, len(data.people)))
    sizes = np.array([data.people[units].sum() for units in strata])
    for units, size in zip(strata, sizes, strict=True):
        kept[units] = share = reduced.people[units].sum() / size
        variance[units] = share * (1 - share) * size / max(size - 1, 1)
    typical = fit(data, kept * data.people, full)
    totals = np.zeros((len(typical.bread), len(strata)))
    for units, scores in typical.scores():
        inside = np.asarray(data.stratum)[units, None] == np.arange(len(strata))
        totals += (scores * data.people[units] * np.sqrt(variance[units])) @ inside
    meat = typical.meat(variance * data.people) - (totals / sizes) @ totals.T
    spread = standard_errors(typical.sandwich(meat))
    mean = (typical.coefficients - full.coefficients).ravel()
    gap = np.abs((reduced.coefficients - typical.coefficients).ravel())
    with np.errstate(all="ignore"):
        p_value = np.where(gap > _ROUNDING * _sizes(full), 2 * special.ndtr(-gap / spread), 1.0)
    margin = special.ndtri(0.975) * spread
    error = standard_errors(typical.covariance)
    if data.error_group is not None:  # Thinning a group also adds noise to its total score.
        error = np.hypot(error, spread)
    return [mean, mean - margin, mean + margin, p_value, error]


def _sizes(fitted: Fit) -> Floats:
    """A size for each coefficient, in its own unit, against which to judge rounding."""
    return np.abs(fitted.coefficients.ravel()) + np.nan_to_num(standard_errors(fitted.covariance))
