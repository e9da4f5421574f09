"""Rates of transition between states."""

from __future__ import annotations

import polars as pl

from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.jit import kernel
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.describe.sample import Missing, Sample, load_sample
from polars_seq.measures.costs.rates import row_shares


def transition_rates(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    lag: int = 1,
    by_period: bool = False,
    changes_only: bool = False,
    missing: Missing = "skip",
) -> pl.DataFrame:
    """Return the share of those in each state who are in each state `lag` periods later.

    Parameters
    ----------
    sequence, by
        As in `state_distribution`.
    lag
        How many periods lie between the two states.
    by_period
        Give the rates out of each period apart, with a ``period`` column.
    changes_only
        Leave out those who stay, so that the rates say where people go when they leave a state.
    missing
        ``"skip"`` leaves out a pair with a missing cell at either end, and does not bridge the
        gap. ``"state"`` counts missing as one more state, which is null in the result.

    Returns
    -------
    ``from_state, to_state, count, rate``. The count is weighted. The rates out of a state sum to
    1, or are all 0 if it has no transition.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> rates = wide.seq.from_wide(["t1", "t2"]).seq.transition_rates()
    >>> rates.filter(from_state="school").select("to_state", "rate").rows()
    [('job', 0.5), ('school', 0.5)]
    """
    sample = load_sample(frame, sequence, by, missing)
    counts = pair_counts(sample, lag, by_period=by_period, changes_only=changes_only)
    axes = [sample.state_axis("from_state"), sample.state_axis("to_state")]
    if by_period:
        axes.insert(0, sample.period_axis().head(counts.shape[1]))
    return sample.tidy(axes, count=counts, rate=row_shares(counts))


def pair_counts(sample: Sample, lag: int, *, by_period: bool, changes_only: bool) -> Floats:
    """Return weighted counts, as groups by periods (one, if pooled) by from-state by to-state."""
    lag, n_periods = whole_number("lag", lag), len(sample.periods)
    if lag >= max(n_periods, 2):
        raise SeqError(
            f"lag={lag} leaves no transition, as {sample.sequence!r} has "
            f"{counted(n_periods, 'period')}. Use a smaller lag."
        )
    n_states, spells = len(sample.states), sample.spells
    counts = sample.zeros(n_states, n_states, max(n_periods - lag, 0) if by_period else 1)
    _count_pairs(
        spells.states, spells.starts, spells.durations, spells.offsets,
        sample.rows, sample.starts, sample.groups, sample.weights.values,
        lag, bool(by_period), counts,
    )  # fmt: skip
    if changes_only:
        counts[:, range(n_states), range(n_states)] = 0
    return counts.transpose(0, 3, 1, 2)


@kernel
def _count_pairs(
    states: Array,
    starts: Array,
    durations: Array,
    offsets: Integers,
    rows: Integers,
    first_periods: Integers,
    groups: Integers,
    weights: Floats,
    lag: int,
    by_period: bool,
    counts: Floats,
) -> None:
    n_states = counts.shape[1]
    for i in range(len(rows)):
        group, weight, end = groups[i], weights[i], offsets[rows[i] + 1]
        # Walk the row's spells twice, `lag` apart: the pair is the same until either spell ends.
        origin = target = offsets[rows[i]]
        position = 0
        while target < end:
            origin_end = starts[origin] + durations[origin]
            target_end = starts[target] + durations[target] - lag
            stop = min(origin_end, target_end)
            a, b = states[origin], states[target]
            if stop > position and a < n_states and b < n_states:
                if by_period:
                    for period in range(first_periods[i] + position, first_periods[i] + stop):
                        counts[group, a, b, period] += weight
                else:
                    counts[group, a, b, 0] += weight * (stop - position)
            position = max(position, stop)
            origin += origin_end == stop
            target += target_end == stop
