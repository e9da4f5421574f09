"""The order in which the OM kernel works through its queries, sharing what they have in common.

Sorted queries share beginnings, whose rows of the recurrence are kept on a stack. They also share
ends, which are aligned backwards once each. A query's score joins its two halves.

A plan is an array of steps: ``needed_by, query, start, stop, source, target``. A step advances row
``source`` over ``query[start:stop]`` into row ``target``; it is skipped if the first query that
needs it is. A step with ``stop < start`` joins rows ``source`` and ``target`` into a score.
Row 0 is all zeros.
"""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.kernels.om_kernel import LONG_SPELL, ROWS_AT_ONCE

# Keeping an end costs a row of memory traffic and a join, which only so many rows repay.
_WORTH_SHARING = 12
_FIRST_FREE_ROW = 3


def make_plan(queries: Array, lengths: Integers) -> tuple[Integers, int, Array, int]:
    """Plan the alignment of padded rows of int32 tokens: in any order, but best when sorted.

    Returns the steps; how many of the first are over the queries' shared ends; those ends,
    reversed; and how many rows of the recurrence the steps need.
    """
    shared = shared_with_previous(queries, lengths)
    end_lengths = np.zeros(len(queries), dtype=np.int64)
    if queries.shape[1] >= 2 * _WORTH_SHARING:
        flipped, order = _sorted_reversed(queries, lengths, lengths)
        end_lengths[order] = _shared_with_either(shared_with_previous(flipped, lengths[order]))
        end_lengths = np.minimum(end_lengths, lengths - _shared_with_either(shared))
        end_lengths[end_lengths < _WORTH_SHARING] = 0

    ends, order = _sorted_reversed(queries, lengths, end_lengths)
    end_shared = shared_with_previous(ends, end_lengths[order])
    end_rows = np.zeros(len(queries), dtype=np.int64)
    backward, n_rows = _walk(
        ends, end_lengths[order], end_shared, order, end_rows, _FIRST_FREE_ROW, True
    )
    numbers = np.arange(len(queries))
    forward, n_rows = _walk(
        queries, lengths - end_lengths, shared, numbers, end_rows, n_rows, False
    )
    return np.concatenate([backward, forward]), len(backward), ends, n_rows


def _sorted_reversed(queries: Array, lengths: Integers, taken: Integers) -> tuple[Array, Integers]:
    """Return the last `taken` tokens of each query, reversed and sorted, and their order."""
    flipped = np.zeros((len(queries), int(taken.max(initial=1))), dtype=np.int32)
    _reverse(queries, lengths, taken, flipped)
    # Padding looks like token 0, so ties go by length: an end must precede those that extend it.
    order = np.lexsort((taken, flipped.view(f"S{flipped.shape[1] * 4}").ravel()))
    return flipped[order], order


def shared_with_previous(rows: Array, lengths: Integers) -> Integers:
    """Return the length of each padded row's common prefix with the row before, and then a 0."""
    shared = np.zeros(len(rows) + 1, dtype=np.int64)
    differs = np.ones((len(rows) - 1, rows.shape[1] + 1), dtype=np.bool_)
    np.not_equal(rows[1:], rows[:-1], out=differs[:, :-1])
    shared[1:-1] = np.minimum(differs.argmax(axis=1), np.minimum(lengths[1:], lengths[:-1]))
    return shared


def _shared_with_either(shared: Integers) -> Integers:
    return np.maximum(shared[:-1], shared[1:])


@kernel
def _reverse(queries: Array, lengths: Integers, taken: Integers, flipped: Array) -> None:
    for query in range(len(queries)):
        for position in range(taken[query]):
            flipped[query, position] = queries[query, lengths[query] - 1 - position]


@kernel
def _walk(
    items: Array,
    lengths: Integers,
    shared: Integers,
    numbers: Integers,
    end_rows: Integers,
    first_row: int,
    are_ends: bool,
) -> tuple[Integers, int]:
    """Walk the sorted items as a trie. Ends get a lasting row each; beginnings are joined."""
    # Each branch, spell and join adds at most one step to those of whole sweeps.
    most = (lengths.sum() - shared.sum()) * 2 // ROWS_AT_ONCE + 4 * len(items) + 1
    steps = np.empty((most, 6), dtype=np.int64)
    depths, rows, level_rows, stops = np.zeros((4, items.shape[1] + 2), dtype=np.int64)
    top = 0
    n_steps = 0
    n_rows = first_row
    for item in range(len(items)):
        while depths[top] > shared[item]:
            top -= 1
        # Stop wherever a later item branches off; `stops` holds those depths, the deepest first.
        stops[0] = lengths[item]
        n_stops = 1
        later = item + 1
        while shared[later] > shared[item]:
            if shared[later] < stops[n_stops - 1]:
                stops[n_stops] = shared[later]
                n_stops += 1
            later += 1
        position = depths[top]
        row = rows[top]
        needed_by = numbers[item]
        for other in range(item + 1, later):
            needed_by = min(needed_by, numbers[other])
        for remaining in range(n_stops - 1, -1, -1):
            stop = stops[remaining]
            while position < stop:
                end = _step_end(items[item], position, stop)
                target = 1 if row != 1 else 2  # Rows that nobody reuses alternate between these.
                if end == stop and (remaining or are_ends or shared[item + 1] == stop):
                    top += 1
                    if are_ends and not remaining:
                        target = n_rows
                        n_rows += 1
                    else:
                        if not level_rows[top]:
                            level_rows[top] = n_rows
                            n_rows += 1
                        target = level_rows[top]
                    depths[top] = stop
                    rows[top] = target
                steps[n_steps] = needed_by, item, position, end, row, target
                n_steps += 1
                position = end
                row = target
        if are_ends:
            end_rows[numbers[item]] = row
        else:
            steps[n_steps] = item, item, 1, 0, row, end_rows[item]
            n_steps += 1
    return steps[:n_steps], n_rows


@kernel
def _step_end(item: Array, position: int, stop: int) -> int:
    """End a step after a long spell, before the next long spell, or after one sweep."""
    spell_start = position
    while spell_start < min(stop, position + ROWS_AT_ONCE):
        end = spell_start + 1
        while end < stop and item[end] == item[spell_start]:
            end += 1
        if end - spell_start >= LONG_SPELL:
            return end if spell_start == position else spell_start
        spell_start = end
    return min(stop, position + ROWS_AT_ONCE)
