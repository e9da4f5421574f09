"""Counting transitions: the pairs of states that lie some periods apart."""

from __future__ import annotations

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Floats, Integers
from polars_seq.sequences.spells import Spells


@kernel
def add_transitions(
    spells: Spells,
    first_periods: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    lag: int,
    by_period: bool,
    counts: Floats,
) -> None:
    """Add the weights of some rows to `counts`: groups by from-state by to-state by periods.

    `groups` and `weights` follow `rows`. A state whose code is too large for `counts` is left out.
    """
    n_states = counts.shape[1]
    for i in range(len(rows)):
        group = groups[i]
        weight = weights[i]
        first = first_periods[rows[i]]
        end = spells.offsets[rows[i] + 1]
        # Walk the row's spells twice, `lag` apart: the pair is the same until either spell ends.
        origin = target = spells.offsets[rows[i]]
        position = 0
        while target < end:
            origin_end = spells.starts[origin] + spells.durations[origin]
            target_end = spells.starts[target] + spells.durations[target] - lag
            stop = min(origin_end, target_end)
            a = spells.states[origin]
            b = spells.states[target]
            if stop > position and a < n_states and b < n_states:
                if by_period:
                    for period in range(first + position, first + stop):
                        counts[group, a, b, period] += weight
                else:
                    counts[group, a, b, 0] += weight * (stop - position)
            position = max(position, stop)
            origin += origin_end == stop
            target += target_end == stop
