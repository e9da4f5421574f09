"""How the states are distributed: in each period, and over each person's time."""

import math

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.describe.timelines import Missing, Timelines, load_timelines, tidy
from polars_seq.sequences.spells import Spells
from polars_seq.stats.cases import Cases
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.pooling import rubins_rules


def state_distribution(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
) -> pl.DataFrame:
    """Return the share of each state in each period.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    by
        Columns whose groups are described apart. A null is a group of its own.
    missing
        ``"skip"`` leaves missing cells out, and moves no other cell. ``"state"`` counts them as
        one more state, which is null in the result.

    Returns
    -------
    polars.DataFrame
        ``period, state, count, share``. The count is weighted. The share is of the people who have
        a state in that period, and null if nobody has.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.state_distribution()["share"].to_list()
    [0.0, 1.0, 0.5, 0.5]
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    counts = state_counts(cases, timelines)
    axes = [timelines.period_axis(), timelines.state_axis()]
    return tidy(cases, axes, count=counts, share=shares_of(counts))


def entropy_over_time(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
) -> pl.DataFrame:
    """Return how varied the states are in each period: 0 if all share one, 1 if evenly spread.

    The parameters are those of `state_distribution`.

    Returns
    -------
    polars.DataFrame
        ``period, count, entropy``: the weighted count of people who have a state, and Shannon's
        entropy of their states over its maximum for the alphabet.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.entropy_over_time()["entropy"].to_list()
    [0.0, 1.0]
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    counts = state_counts(cases, timelines)
    return tidy(
        cases, [timelines.period_axis()], count=counts.sum(axis=2), entropy=entropy_of(counts)
    )


def modal_states(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
) -> pl.DataFrame:
    """Return the commonest state of each period; in a tie, the first in the alphabet.

    The parameters are those of `state_distribution`.

    Returns
    -------
    polars.DataFrame
        ``period, state, share``. Both are null in a period in which nobody has a state.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school"] * 3, "t2": ["school", "job", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.modal_states()["state"].to_list()
    ['school', 'job']
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    modes, shares = modes_of(state_counts(cases, timelines))
    known = pl.Series(np.where(np.isnan(shares), np.nan, modes).ravel(), nan_to_null=True)
    states = timelines.state_axis().gather(known.cast(pl.UInt32))
    return tidy(cases, [timelines.period_axis()], state=states, share=shares)


def state_counts(cases: Cases, timelines: Timelines) -> Floats:
    """Return weighted counts, as groups by periods by states."""
    weights = cases.row_weights.values
    # Whole weights add exactly, so marking where spells start and end is enough. With fractions,
    # the running sum would not come back to 0.
    ends_only = bool((weights == np.floor(weights)).all() and weights.sum() < 2.0**53)
    # One period more, in which the last spells end.
    counts = timelines.zeros(len(cases), len(timelines.states), timelines.n_periods + 1)
    _count_states(
        timelines.spells,
        timelines.first_periods,
        cases.rows,
        cases.unit,
        weights,
        ends_only,
        counts,
    )
    if ends_only:
        counts.cumsum(axis=2, out=counts)
    return counts[..., :-1].transpose(0, 2, 1)


def shares_of(counts: Floats) -> Floats:
    """Divide counts by their period's total; NaN in a period without anybody."""
    return quotient(counts, counts.sum(axis=2, keepdims=True))


def entropy_of(counts: Floats) -> Floats:
    """Return each group's and period's normalised entropy."""
    shares = shares_of(counts)
    entropy = 0.0 - (shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=2)
    return np.asarray(np.minimum(entropy / math.log(max(counts.shape[2], 2)), 1))


def modes_of(counts: Floats) -> tuple[Integers, Floats]:
    """Return each group's and period's commonest state, and its share."""
    shares = shares_of(counts)
    if not shares.size:
        return np.zeros(shares.shape[:2], dtype=np.int64), np.zeros(shares.shape[:2])
    largest = shares.max(axis=2, keepdims=True)
    return np.argmax(shares >= largest * (1 - SUM_TIE), axis=2), largest[..., 0]


@kernel
def _count_states(
    spells: Spells,
    first_periods: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    ends_only: bool,
    counts: Floats,
) -> None:
    n_states = counts.shape[1]
    for i in range(len(rows)):
        # Unsigned indices spare numba's test for negative ones.
        group = np.uint64(groups[i])
        first = np.uint64(first_periods[rows[i]])
        weight = weights[i]
        for spell in range(
            np.uint64(spells.offsets[rows[i]]), np.uint64(spells.offsets[rows[i] + 1])
        ):
            state = spells.states[spell]
            end = first + np.uint64(spells.durations[spell])
            if state < n_states and ends_only:
                counts[group, state, first] += weight
                counts[group, state, end] -= weight
            elif state < n_states:
                for period in range(first, end):
                    counts[group, state, period] += weight
            first = end


def mean_time(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    missing: Missing = "skip",
) -> pl.DataFrame:
    """Return the mean number of periods in each state, over all people, visitors or not.

    The parameters are those of `state_distribution`.

    Returns
    -------
    polars.DataFrame
        ``state, mean, sd, std_error, share, n, weight``. `share` is the mean share of a person's
        own time, `n` counts people and `weight` is their total weight. With sampling weights,
        `std_error` is a sandwich error. It and `sd` are null for a single person.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.mean_time().select("state", "mean").rows()
    [('job', 0.5), ('school', 1.5)]
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    return tidy(cases, [timelines.state_axis()], **time_statistics(cases, timelines))


def _pooled_squared_error(cases: Cases, timelines: Timelines) -> Floats:
    """Add the variance between imputations to that within; NaN if one lacks the group."""
    parts = cases.imputations()
    means, errors = np.full((2, len(parts), len(cases), len(timelines.states)), np.nan)
    for number, part in enumerate(parts):
        found = time_statistics(part, timelines)
        groups = np.searchsorted(cases.origin, part.origin)
        means[number, groups] = found["mean"]
        errors[number, groups] = found["std_error"]
    between = means.var(axis=0, ddof=1) if len(parts) > 1 else means[0] * np.nan
    return rubins_rules((errors**2).mean(axis=0), between, between + np.inf, len(parts))[0] ** 2


def time_statistics(cases: Cases, timelines: Timelines) -> dict[str, Floats]:
    """Return the columns of `mean_time`, each as groups by states."""
    spells = timelines.spells
    sums = timelines.zeros(len(cases), len(timelines.states), 4)
    lengths = spells.lengths if None in timelines.states else spells.observed
    weights = cases.row_weights.values
    times = np.zeros(len(timelines.alphabet) + 1)
    _sum_times(spells, lengths, cases.rows, cases.unit, weights, cases.weight, times, sums)
    mean, shares, squares, weighted_squares = np.moveaxis(sums, 2, 0)
    total = cases.weight[:, None]
    people = cases.people[:, None]
    if cases.row_weights.kind == "sampling":
        # With d a person's deviation from the mean and W = Σw, the unbiased variance is
        # Σwd² / (W - Σw²/W), and the mean's sandwich variance is n / (n - 1) Σ(wd)² / W².
        variance = quotient(squares * total, total**2 - cases.self_weight[:, None])
        error = quotient(weighted_squares * people, (people - 1) * total**2)
    else:
        variance = quotient(squares, total - 1)
        error = variance / total
    if cases.row_weights.copies > 1:
        error = _pooled_squared_error(cases, timelines)
    return {
        "mean": mean,
        "sd": np.sqrt(variance),
        "std_error": np.sqrt(error),
        "share": shares / total,
        "n": np.broadcast_to(people, mean.shape),
        "weight": np.broadcast_to(total, mean.shape),
    }


@kernel
def _sum_times(
    spells: Spells,
    lengths: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    totals: Floats,
    times: Floats,
    sums: Floats,
) -> None:
    """Sum, by group and state: the mean time, the weighted shares, w d² and (w d)²."""
    n_states = sums.shape[1]
    for i, row in enumerate(rows):
        own = sums[groups[i]]
        each_period = weights[i] / lengths[row]
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            if spells.states[spell] < n_states:
                own[spells.states[spell], 0] += weights[i] * spells.durations[spell]
                own[spells.states[spell], 1] += each_period * spells.durations[spell]
    for group, total in enumerate(totals):
        for state in range(n_states):
            sums[group, state, 0] /= total
    # Squares are taken about the means, in a second pass, so that no precision is lost.
    for i, row in enumerate(rows):
        own = sums[groups[i]]
        weight = weights[i]
        for spell in range(spells.offsets[row], spells.offsets[row + 1]):
            times[spells.states[spell]] += spells.durations[spell]
        for state in range(n_states):
            square = weight * (times[state] - own[state, 0]) ** 2
            own[state, 2] += square
            own[state, 3] += weight * square
            times[state] = 0
