"""What leaving out the deviant cases does to estimates, and whether chance would do as much."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.arguments import listed, random_generator
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.groups import members_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.matrices.tasks import progress_bar
from polars_seq.regressions.errors.survey import SurveyColumns
from polars_seq.regressions.errors.variance import square_root
from polars_seq.regressions.estimates import numbers
from polars_seq.regressions.formulas.design import INTERCEPT, chunks
from polars_seq.regressions.models.fitting import Fit, fit, fit_samples
from polars_seq.regressions.observations import SAMPLES, Family, Reference, observe
from polars_seq.regressions.regression import estimate_keys, warn_of_unestimable
from polars_seq.sequences.weights import Weights
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.permutations import PermutationTest

_KEYS = ["sample", "outcome", "term"]
_DRAWS = 199
_MOST_UNITS_TO_REFIT = 2_000
# Two fits to the same people agree only as far as the solver converges.
_SOLVER_TOLERANCE = 1e-7
_COLUMNS = (
    "random_shift",
    "random_low",
    "random_high",
    "p_value",
    "p_adjusted",
    "random_std_error",
)


def read_estimates(frame: AnyFrame, columns: list[str]) -> pl.DataFrame:
    """Read the keys and some columns of a regression's table, refusing any other frame."""
    if absent := [name for name in [*_KEYS, *columns] if name not in schema_of(frame)]:
        raise SeqError(
            f"The frame has no {listing(absent)}. Use the table that multinomial(), "
            "regression_sensitivity() or marginal_effects() returns."
        )
    table = read_columns(frame, [*_KEYS, *columns])
    if table.is_empty():
        raise SeqError("The table of estimates has no row. Keep at least one term.")
    if table.select(_KEYS).is_duplicated().any():
        raise SeqError(
            "The table has a term twice for one sample and outcome. To compare several models, "
            "give each its own name in the column 'sample'."
        )
    return table


def coefficient_changes(frame: AnyFrame, *, alpha: float = 0.05) -> pl.DataFrame:
    """Set each estimate of `regression_sensitivity` beside that from all cases.

    Returns ``sample, outcome, term, estimate_all, estimate, shift``; ``shift_in_errors``, in
    standard errors of the full sample; ``p_value_all, p_value``; the Booleans ``changes_sign``
    and ``changes_significance``; and ``change`` in words, which is null if nothing changes.
    A table of `marginal_effects` works too.

    Parameters
    ----------
    alpha
        The level of significance.

    Examples
    --------
    >>> keys = {"sample": ["all", "without_noise"], "outcome": 2, "term": "sex=m"}
    >>> numbers = {"estimate": [0.1, 0.5], "std_error": 0.2, "p_value": [0.62, 0.01]}
    >>> table = pl.DataFrame(keys | numbers)
    >>> table.seq.coefficient_changes()["change"].to_list()
    ['becomes significant']
    """
    alpha = real_number("alpha", alpha, maximum=1.0, positive=True)
    table = read_estimates(frame, ["estimate", "std_error", "p_value"])
    is_all = pl.col("sample") == "all"
    full = table.filter(is_all).drop("sample")
    reduced = table.filter(~is_all)
    if full.is_empty() or reduced.is_empty():
        raise SeqError(
            "There is nothing to compare: the table needs the sample 'all' and another. "
            "Use regression_sensitivity(), or marginal_effects(sensitivity=True)."
        )
    before = pl.col("estimate_all")
    after = pl.col("estimate")
    was_significant = pl.col("p_value_all") < alpha
    is_significant = pl.col("p_value") < alpha
    flips = (before * after < 0).fill_null(False)
    in_words = pl.concat_list(
        pl.when(flips).then(pl.lit("changes sign")),
        pl.when(is_significant & ~was_significant).then(pl.lit("becomes significant")),
        pl.when(was_significant & ~is_significant).then(pl.lit("is no longer significant")),
        pl.when(before.is_not_null() & after.is_null()).then(pl.lit("is no longer estimable")),
    )
    paired = reduced.join(full, on=["outcome", "term"], suffix="_all", maintain_order="left")
    return paired.select(
        *_KEYS,
        before,
        after,
        (after - before).alias("shift"),
        ((after - before) / pl.col("std_error_all")).fill_nan(None).alias("shift_in_errors"),
        "p_value_all",
        "p_value",
        changes_sign=flips,
        changes_significance=(was_significant != is_significant).fill_null(False),
        change=in_words.list.join(" and ").replace("", None),
    )


def coefficient_shifts(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    family: Family | None = None,
    errors_by: str | None = None,
    cluster: str = "cluster",
    prefix: str = "",
    samples: str | Iterable[str] = SAMPLES[1:],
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

    Among many coefficients, some move by chance. ``p_adjusted`` allows for all of a sample's,
    except the intercepts, for which it is null: by the largest standardised shift in each random
    sample (max-T), or without draws by Bonferroni's rule.

    Parameters
    ----------
    cluster
        The clusters within which people are drawn.
    samples
        Which of the reduced samples to test; by default, all three.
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
    samples = listed("samples", samples)
    for sample in samples:
        check_choice("samples", sample, SAMPLES[1:])
    survey = SurveyColumns(frame, errors_by=errors_by)
    data = observe(
        frame, formula, reference, family, survey, cluster, prefix=prefix, by_cluster=True
    )
    assert data.cluster is not None
    everyone = data.samples["all"]
    Weights(everyone, "frequency").require_whole("Dropping cases at random")
    if draws is None:
        draws = _DRAWS if len(everyone) <= _MOST_UNITS_TO_REFIT else 0
    draws = whole_number("draws", draws, minimum=0)
    wanted = {name: data.samples[name] for name in ["all", *samples]}
    fits = fit_samples(replace(data, samples=wanted))
    full = fits.pop("all")
    is_slope = np.tile(np.array(data.design.names) != INTERCEPT, len(data.outcome_labels()))
    benchmarks = {
        reduced: _refitted(full, reduced, data.cluster, is_slope, draws, seed)
        if draws
        else _approximated(full, reduced, data.cluster, is_slope)
        for reduced in dict.fromkeys(fits.values())
    }
    tables = []
    for sample, reduced in fits.items():
        estimable = full.estimable & reduced.estimable
        found = {
            "shift": _shift(full, reduced),
            **dict(zip(_COLUMNS, benchmarks[reduced], strict=True)),
            "std_error": reduced.errors,
        }
        keys = estimate_keys(sample, data.outcome_labels(), data.design.names)
        columns = {name: numbers(values, estimable) for name, values in found.items()}
        tables.append(keys.with_columns(**columns, estimable=estimable, draws=draws))
    table = pl.concat(tables)
    warn_of_unestimable(table, fits)
    return table


def _refitted(
    full: Fit, reduced: Fit, cluster: Integers, is_slope: Array, draws: int, seed: int
) -> list[Floats]:
    """Return `_COLUMNS` from fits to random samples with the reduced sample's cluster sizes."""
    generator = random_generator(seed)
    shifts, errors = np.empty((2, draws, full.coefficients.size))
    clusters = members_of(cluster, cluster.max() + 1)
    people = full.data.samples["all"].astype(np.int64)
    with progress_bar("Random samples", draws) as advance:
        for draw in range(draws):
            kept = np.empty(len(people))
            for units in clusters:
                size = int(reduced.people[units].sum())
                kept[units] = generator.multivariate_hypergeometric(people[units], size)
            random = fit(full.data, kept, full)
            shifts[draw] = np.where(random.estimable, _shift(full, random), np.nan)
            errors[draw] = np.where(random.estimable, random.errors, np.nan)
            advance(1)
    # polars, since NumPy warns about a term that no draw can estimate.
    drawn = pl.from_numpy(shifts, orient="row").fill_nan(None)
    summaries = [
        drawn.mean(),
        drawn.quantile(0.025, "linear"),
        drawn.quantile(0.975, "linear"),
        pl.from_numpy(errors, orient="row").fill_nan(None).median(),
    ]
    mean, low, high, error = pl.concat(summaries).to_numpy()
    observed = np.abs(_shift(full, reduced) - mean)
    # A draw in which the term runs off to infinity has moved it at least as far.
    reached = ~(np.abs(shifts - mean) < observed - _negligible(full))
    p_value = (1 + reached.sum(axis=0)) / (1 + draws)
    tested = is_slope & full.estimable & reduced.estimable
    adjusted = np.full(len(p_value), np.nan)
    together = np.vstack([_shift(full, reduced), shifts])[:, tested]
    sizes = np.abs(together - np.nanmean(together, axis=0))
    sizes = quotient(sizes, np.nanmax(sizes, axis=0))  # A covariate's unit must not matter.
    adjusted[tested] = PermutationTest(sizes[0], sizes[1:]).adjusted_p_value
    return [mean, low, high, p_value, np.maximum(adjusted, p_value), error]


def _approximated(full: Fit, reduced: Fit, cluster: Integers, is_slope: Array) -> list[Floats]:
    """Return `_COLUMNS` by linearising the estimates around the average random sample.

    Keeping a share f of a cluster's N people gives their total score the variance
    f (1 - f) N / (N - 1) × (Σ s sᵀ - Σ s Σ sᵀ / N), as in sampling without replacement.
    """
    people = full.data.samples["all"]
    sizes = np.bincount(cluster, people)
    kept = np.bincount(cluster, reduced.people, len(sizes)) / sizes
    factor = kept * (1 - kept) * sizes / np.maximum(sizes - 1, 1)
    typical = fit(full.data, kept[cluster] * people, full)
    root = typical.root
    totals = np.zeros((len(sizes), root.shape[1]))
    meat = np.zeros((root.shape[1], root.shape[1]))
    present = np.flatnonzero(typical.people)
    for run in chunks(len(present)):
        units = present[run]
        scores = typical.scores_along(root, units)[:, 0] * typical.data.person_weight[units, None]
        totals += (np.arange(len(sizes))[:, None] == cluster[units]) * people[units] @ scores
        meat += scores.T * (factor[cluster[units]] * people[units]) @ scores
    meat -= totals.T * (factor / sizes) @ totals
    spread = np.linalg.norm(root @ square_root(meat), axis=1)
    mean = _shift(full, typical)
    gap = np.abs(_shift(typical, reduced))
    with np.errstate(all="ignore"):
        p_value = np.where(gap > _negligible(full), 2 * special.ndtr(-gap / spread), 1.0)
    margin = special.ndtri(0.975) * spread
    error = typical.errors
    if full.data.survey.group is not None:  # Thinning a group also adds noise to its total score.
        error = np.hypot(error, spread)
    tested = is_slope & full.estimable & reduced.estimable
    adjusted = np.where(tested, np.minimum(p_value * tested.sum(), 1), np.nan)
    return [mean, mean - margin, mean + margin, p_value, adjusted, error]


def _shift(before: Fit, after: Fit) -> Floats:
    return (after.coefficients - before.coefficients).ravel()


def _negligible(fitted: Fit) -> Floats:
    """Return for each coefficient, in its own unit, the shift that may be the solver's error."""
    size = np.abs(fitted.coefficients.ravel()) + np.nan_to_num(fitted.errors)
    return np.asarray(_SOLVER_TOLERANCE * size)
