"""A sequence column as flat arrays of spells, from which every description is computed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.encoding import cells_of


@dataclass(frozen=True)
class Spells:
    """Row i's spells are those from ``offsets[i]`` to ``offsets[i + 1]``."""

    alphabet: tuple[str, ...]
    states: Array
    """uint16; a missing state has the code ``len(alphabet)``."""
    starts: Array
    """int32: the position, from 0, of the spell's first cell."""
    durations: Array
    """int32."""
    offsets: Integers
    lengths: Integers
    """Each row's cells, missing ones included."""
    observed: Integers
    """Each row's cells that are not missing."""


def spells_of(column: pl.Series, gaps: Literal["keep", "close"]) -> Spells:
    """Find the spells. Closing gaps deletes missing cells, so that A, missing, A is one spell."""
    cells = cells_of(column)
    # Room for a spell in each cell; the pages that are never written take no memory.
    states = np.empty(len(cells.codes), dtype=np.uint16)
    starts, durations = (np.empty(len(cells.codes), dtype=np.int32) for _ in range(2))
    offsets, observed = np.zeros(len(column) + 1, dtype=np.int64), cells.lengths.copy()
    edges = np.empty(cells.lengths.max(initial=0) + 1, dtype=np.uint32)
    _find_spells(
        cells.codes, cells.lengths, len(cells.states), gaps == "close", edges,
        states, starts, durations, offsets, observed,
    )  # fmt: skip
    n = offsets[-1]
    return Spells(
        cells.states, states[:n], starts[:n], durations[:n], offsets, cells.lengths, observed
    )


@kernel
def _find_spells(
    codes: Array,
    lengths: Integers,
    missing: int,
    close_gaps: bool,
    edges: Array,
    states: Array,
    starts: Array,
    durations: Array,
    offsets: Integers,
    observed: Integers,
) -> None:
    first, n = 0, 0
    for row in range(len(lengths)):
        cells = codes[first : first + lengths[row]]
        first += lengths[row]
        # No branch on the data, and an unsigned index, which spares numba's test for negatives.
        n_runs, previous = np.uint64(0), -1
        for position in range(len(cells)):
            edges[n_runs] = position
            n_runs += np.uint64(cells[position] != previous)
            previous = cells[position]
        edges[n_runs] = len(cells)
        previous = -1
        for run in range(np.int64(n_runs)):
            state, duration = cells[edges[run]], edges[run + 1] - edges[run]
            if state == missing:
                observed[row] -= duration
                if close_gaps:
                    continue
            if state == previous:
                durations[n - 1] += duration
            else:
                states[n], starts[n], durations[n] = state, edges[run], duration
                n, previous = n + 1, state
        offsets[row + 1] = n
