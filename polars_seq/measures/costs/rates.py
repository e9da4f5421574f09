"""Transition counts and rates, and the shares of states, on distinct sequences."""

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Floats
from polars_seq.sequences.encoding import Sequences
from polars_seq.sequences.spells import add_transitions, spells_of_rows

_MAX_TIME_VARYING_CELLS = 100_000_000


def transition_counts(sequences: Sequences, *, lag: int = 1, by_position: bool = False) -> Floats:
    """Return weighted counts, from-state by to-state; `by_position` puts positions first."""
    n_states = len(sequences.states)
    n_positions = max(sequences.codes.shape[1] - lag, 0)
    if by_position and n_positions * n_states**2 > _MAX_TIME_VARYING_CELLS:
        raise SeqError(
            f"Rates for each of {n_positions:,} periods and {n_states:,} states are above the "
            f"limit of {_MAX_TIME_VARYING_CELLS:,} values. Merge states, or use coarser periods."
        )
    counts = np.zeros((1, n_states, n_states, n_positions if by_position else 1))
    spells = spells_of_rows(sequences.codes, sequences.lengths)
    zeros = np.zeros(len(sequences), dtype=np.int64)  # One group, and one first period.
    rows = np.arange(len(sequences))
    add_transitions(spells, zeros, rows, zeros, sequences.weights, lag, bool(by_position), counts)
    return np.moveaxis(counts[0], 2, 0).copy() if by_position else counts[0, :, :, 0]


def row_shares(counts: Floats) -> Floats:
    """Divide along the last axis by its total; an empty row stays 0."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1))
