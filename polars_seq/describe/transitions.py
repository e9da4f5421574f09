"""Rates of transition between states."""

import polars as pl

from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.describe.timelines import Missing, Timelines, load_timelines, tidy
from polars_seq.measures.costs.rates import row_shares
from polars_seq.sequences.spells import add_transitions
from polars_seq.stats.cases import Cases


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
    polars.DataFrame
        ``from_state, to_state, count, rate``. The count is weighted. The rates out of a state sum
        to 1, or are all 0 if it has no transition.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school", "school"], "t2": ["school", "job"]})
    >>> rates = wide.seq.from_wide(["t1", "t2"]).seq.transition_rates()
    >>> rates.filter(from_state="school").select("to_state", "rate").rows()
    [('job', 0.5), ('school', 0.5)]
    """
    cases, timelines = load_timelines(frame, sequence, by, missing)
    counts = pair_counts(cases, timelines, lag, by_period=by_period, changes_only=changes_only)
    axes = [timelines.state_axis("from_state"), timelines.state_axis("to_state")]
    if by_period:
        axes.insert(0, timelines.period_axis().head(counts.shape[1]))
    return tidy(cases, axes, count=counts, rate=row_shares(counts))


def pair_counts(
    cases: Cases, timelines: Timelines, lag: int, *, by_period: bool, changes_only: bool
) -> Floats:
    """Return weighted counts, as groups by periods (one, if pooled) by from-state by to-state."""
    lag = whole_number("lag", lag)
    n_periods = timelines.n_periods
    if lag >= max(n_periods, 2):
        raise SeqError(
            f"lag={lag} leaves no transition, as {timelines.name!r} has "
            f"{counted(n_periods, 'period')}. Use a smaller lag."
        )
    n_states = len(timelines.states)
    counts = timelines.zeros(
        len(cases), n_states, n_states, max(n_periods - lag, 0) if by_period else 1
    )
    add_transitions(
        timelines.spells, timelines.first_periods,
        cases.rows, cases.unit, cases.row_weights.values,
        lag, bool(by_period), counts,
    )  # fmt: skip
    if changes_only:
        counts[:, range(n_states), range(n_states)] = 0
    return counts.transpose(0, 3, 1, 2)
