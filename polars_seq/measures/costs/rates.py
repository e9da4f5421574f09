"""Transition counts and rates, and the shares of states, on distinct sequences."""

from __future__ import annotations

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.encoding import Sequences

_MAX_TIME_VARYING_CELLS = 100_000_000


def transition_counts(sequences: Sequences, *, lag: int = 1, by_position: bool = False) -> Floats:
    """Return weighted counts, from-state by to-state; `by_position` puts positions first."""
    n_states, n_positions = len(sequences.states), max(sequences.codes.shape[1] - lag, 0)
    if by_position and n_positions * n_states**2 > _MAX_TIME_VARYING_CELLS:
        raise SeqError(
            f"Rates for each of {n_positions:,} periods and {n_states:,} states are above the "
            f"limit of {_MAX_TIME_VARYING_CELLS:,} values. Merge states, or use coarser periods."
        )
    counts = np.zeros((n_positions if by_position else 1, n_states, n_states))
    _count(sequences.codes, sequences.lengths, sequences.weights, lag, int(by_position), counts)
    return counts if by_position else counts[0]


def row_shares(counts: Floats) -> Floats:
    """Divide along the last axis by its total; an empty row stays 0."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1))


@kernel
def _count(
    codes: Array, lengths: Integers, weights: Floats, lag: int, stride: int, counts: Floats
) -> None:
    for row in range(len(codes)):
        for position in range(lengths[row] - lag):
            counts[position * stride, codes[row, position], codes[row, position + lag]] += weights[
                row
            ]
