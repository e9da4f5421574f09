"""The mean time that people spend in each state."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.describe.timelines import (
    Missing,
    Timelines,
    load_timelines,
    ratio,
    tidy,
)
from polars_seq.sequences.spells import Spells
from polars_seq.stats.cases import Cases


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
    ``state, mean, sd, std_error, share, n, weight``. `share` is the mean share of a person's own
    time, `n` counts people and `weight` is their total weight. With sampling weights, `std_error`
    is a sandwich error. It and `sd` are null for a single person.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.mean_time().select("state", "mean").rows()
    [('job', 0.5), ('school', 1.5)]
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    return tidy(cases, [timelines.state_axis()], **time_statistics(cases, timelines))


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
        variance = ratio(squares * total, total**2 - cases.self_weight[:, None])
        error = ratio(weighted_squares * people, (people - 1) * total**2)
    else:
        variance = ratio(squares, total - 1)
        error = variance / total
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
