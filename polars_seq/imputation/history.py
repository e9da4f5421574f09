"""What a person's own past says of the next state, as rows of the model's table of odds."""

from typing import Any

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers

N_BANDS = 6
LONGEST_SPELL = 48
MOST_SPELLS = 3
# The factors are: everyone; a band of periods; the period; and then those that need the past.
N_BY_PERIOD = 3
N_OWN = 8
_N_DOUBLINGS = 7


def own_sizes(n_periods: int, n_states: int) -> list[int]:
    """Return the number of levels of each factor of `set_rows`."""
    previous = n_states + 1
    of_past = [previous, _N_DOUBLINGS, MOST_SPELLS + 1, previous * N_BANDS, LONGEST_SPELL + 1]
    return [1, N_BANDS, n_periods, *of_past]


@kernel
def set_rows(
    period: int, past: tuple[int, int, int, int], first_rows: Integers, rows: Array
) -> None:
    """Write the row of each of the first `N_OWN` factors, for the move into a period."""
    _, duration, previous, n_spells = past
    band = period * N_BANDS // (first_rows[3] - first_rows[2])
    doublings = 0
    while doublings < _N_DOUBLINGS - 1 and duration >> (doublings + 1):
        doublings += 1
    rows[0] = 0
    rows[1] = first_rows[1] + band
    rows[2] = first_rows[2] + period
    rows[3] = first_rows[3] + previous
    rows[4] = first_rows[4] + doublings
    rows[5] = first_rows[5] + n_spells
    rows[6] = first_rows[6] + previous * N_BANDS + band
    rows[7] = first_rows[7] + duration


@kernel
def after(past: tuple[int, int, int, int], state: Any) -> tuple[int, int, int, int]:
    """Add a period to a past: the state, the time in it, the state before, and the spells.

    Before the first period, both states are the code of the missing state.
    """
    current, duration, previous, n_spells = past
    if state == current:
        return current, min(duration + 1, LONGEST_SPELL), previous, n_spells
    return state, 1, current, min(n_spells + 1, MOST_SPELLS)


@kernel
def observed_moves(grid: Array, first: Integers, missing: int, moves: Array) -> int:
    """List the moves between two observed periods, and into an observed first one; count them.

    A column of `moves` gets the person, the period, the four parts of the past, and the new state.
    The past runs through a gap as if the state had changed at most once, in its middle.
    """
    count = 0
    for person in range(len(grid)):
        past = (missing, 0, missing, 0)
        last_seen = first[person] - 1
        for period in range(first[person], grid.shape[1]):
            state = np.int64(grid[person, period])
            if state == missing:
                continue
            gap = period - last_seen - 1
            if gap == 0:
                moves[0, count] = person
                moves[1, count] = period
                moves[2, count] = past[0]
                moves[3, count] = past[1]
                moves[4, count] = past[2]
                moves[5, count] = past[3]
                moves[6, count] = state
                count += 1
            for step in range(gap + 1):
                stays = step < gap // 2 and past[0] != missing
                past = after(past, past[0] if stays else state)
            last_seen = period
    return count


@kernel
def rows_of_moves(moves: Array, first_rows: Integers, rows: Array) -> None:
    """Do `set_rows` for each of `observed_moves`, into a column of `rows`."""
    own = np.empty(N_OWN, dtype=np.int32)
    for move in range(moves.shape[1]):
        past = (moves[2, move], moves[3, move], moves[4, move], moves[5, move])
        set_rows(moves[1, move], past, first_rows, own)
        for factor in range(N_OWN):
            rows[factor, move] = own[factor]
