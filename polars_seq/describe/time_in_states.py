"""The mean time that people spend in each state."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.describe.sample import Missing, Sample, load_sample, ratio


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
    ``state, mean, sd, std_error, share, n``. `share` is the mean share of a person's own time,
    and `n` counts people. With sampling weights, `std_error` is a sandwich error. It and `sd` are
    null for a single person.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.mean_time().select("state", "mean").rows()
    [('job', 0.5), ('school', 1.5)]
    """
    sample = load_sample(frame, sequence, by, missing)
    return sample.tidy([sample.state_axis()], **time_statistics(sample))


def time_statistics(sample: Sample) -> dict[str, Floats]:
    """Return the columns of `mean_time`, each as groups by states."""
    spells, weights = sample.spells, sample.weights.values
    sums = sample.zeros(len(sample.states), 4)
    total, people = sample.group_totals(weights), sample.group_totals(sample.weights.people)
    _sum_times(
        spells.states, spells.durations, spells.offsets,
        spells.lengths if None in sample.states else spells.observed,
        sample.rows, sample.groups, weights, total,
        np.zeros(len(spells.alphabet) + 1), sums,
    )  # fmt: skip
    mean, shares, squares, weighted_squares = np.moveaxis(sums, 2, 0)
    total, people = total[:, None], people[:, None]
    if sample.weights.kind == "sampling":
        variance = ratio(squares * total, total**2 - sample.group_totals(weights**2)[:, None])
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
    }


@kernel
def _sum_times(
    states: Array,
    durations: Array,
    offsets: Integers,
    lengths: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    totals: Floats,
    times: Floats,
    sums: Floats,
) -> None:
    n_groups, n_states = sums.shape[:2]
    for i in range(len(rows)):
        row, group, weight = rows[i], groups[i], weights[i]
        each_period = weight / lengths[row]
        for spell in range(offsets[row], offsets[row + 1]):
            if states[spell] < n_states:
                sums[group, states[spell], 0] += weight * durations[spell]
                sums[group, states[spell], 1] += each_period * durations[spell]
    for group in range(n_groups):
        for state in range(n_states):
            sums[group, state, 0] /= totals[group]
    # Squares are taken about the means, in a second pass, so that no precision is lost.
    for i in range(len(rows)):
        row, group, weight = rows[i], groups[i], weights[i]
        for spell in range(offsets[row], offsets[row + 1]):
            times[states[spell]] += durations[spell]
        for state in range(n_states):
            square = weight * (times[state] - sums[group, state, 0]) ** 2
            sums[group, state, 2] += square
            sums[group, state, 3] += weight * square
            times[state] = 0
