"""The states and periods in which sequences differ most from their references."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.columns import time_axis
from polars_seq.sequences.encoding import cells_of

DIFFERENCES = (
    "excess_state",
    "excess_time",
    "lacking_state",
    "lacking_time",
    "differs_from",
    "differs_to",
)


def differences(table: pl.DataFrame, sequence: str, reference: Integers) -> list[pl.Series]:
    """Compare each row with its reference row, and return `DIFFERENCES`; nulls where it is -1."""
    cells = cells_of(table.get_column(sequence))
    axis = time_axis(table, sequence)
    found = np.full((len(DIFFERENCES), table.height), -1, dtype=np.int64)
    balance = np.zeros(len(cells.states) + 1, dtype=np.int64)
    _compare(cells.codes, cells.offsets, reference, axis.starts, balance, tuple(found))
    states = pl.Enum(cells.states)
    periods = pl.Enum(axis.labels)
    columns = [pl.Series(values).replace(-1, None) for values in found]
    types = (states, None, states, None, periods, periods)
    return [
        column if labels is None else column.cast(pl.UInt32).cat.to(labels)
        for column, labels in zip(columns, types, strict=True)
    ]


@kernel
def _compare(
    codes: Array,
    offsets: Integers,
    reference: Integers,
    starts: Integers,
    balance: Integers,
    found: tuple[Integers, ...],
) -> None:
    """`balance` is working space, for a row's time in each state less its reference's."""
    excess_state, excess_time, lacking_state, lacking_time, differs_from, differs_to = found
    for row in range(len(reference)):
        if reference[row] < 0:
            continue
        own = codes[offsets[row] : offsets[row + 1]]
        other = codes[offsets[reference[row]] : offsets[reference[row] + 1]]
        for code in other:
            balance[code] -= 1
        run = longest = 0
        for t in range(len(own)):
            balance[own[t]] += 1
            run = 0 if t < len(other) and own[t] == other[t] else run + 1
            if run > longest:
                longest = run
                differs_from[row] = starts[row] + t + 1 - run
                differs_to[row] = starts[row] + t
        for state in range(len(balance) - 1):  # The last is the missing state.
            if balance[state] > max(excess_time[row], 0):
                excess_state[row] = state
                excess_time[row] = balance[state]
            elif -balance[state] > max(lacking_time[row], 0):
                lacking_state[row] = state
                lacking_time[row] = -balance[state]
            balance[state] = 0
