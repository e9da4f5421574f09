"""The order in which the OM kernel works through its queries, sharing what they have in common.

Sorted queries share beginnings, whose rows of the recurrence are kept on a stack. They also share
ends, which are aligned backwards once each. A query's score joins its two halves.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.om_kernel import (
    JOIN,
    LONG_SPELL,
    MIXED,
    ROWS_AT_ONCE,
    SHORT_SPELL,
    SPELL,
    START,
    TALL_SWEEP,
)
from polars_seq.sequences.spells import Spells

# Keeping an end costs a row of memory traffic and a join. A sixth of the periods repays that.
_WORTH_SHARING = 3, 12
# Row 0 is all zeros, and rows 1 and 2 are for what nobody reuses.
_FIRST_FREE_ROW = 3


class Plan(NamedTuple):
    """Steps of ``needed_by, kind, start, height, source, target``.

    A step advances row `source` over `height` tokens from `start` on, into row `target`. It is
    skipped if the first query that needs it is. A `JOIN` scores that query from its two rows.
    """

    steps: Array
    n_backward: int
    """How many of the first steps are over the shared ends."""
    tokens: Array
    """The ends, reversed, and then the queries."""
    n_rows: int


def make_plan(queries: Array, lengths: Integers) -> Plan:
    """Plan the alignment of padded rows of tokens: in any order, but best when sorted."""
    shared = shared_with_previous(queries, lengths)
    end_lengths = np.zeros(len(queries), dtype=np.int64)
    flipped, order = _sorted_ends(queries, lengths, lengths)
    end_lengths[order] = _shared_with_either(shared_with_previous(flipped, lengths[order]))
    end_lengths = np.minimum(end_lengths, lengths - _shared_with_either(shared))
    end_lengths[end_lengths < np.clip(queries.shape[1] // 6, *_WORTH_SHARING)] = 0

    ends, order = _sorted_ends(queries, lengths, end_lengths)
    end_shared = shared_with_previous(ends, end_lengths[order])
    end_rows = np.zeros(len(queries), dtype=np.int64)
    backward, n_rows = _walk(
        ends, end_lengths[order], end_shared, order, end_rows, _FIRST_FREE_ROW, True
    )
    numbers = np.arange(len(queries))
    forward, n_rows = _walk(
        queries, lengths - end_lengths, shared, numbers, end_rows, n_rows, False
    )
    forward[:, START] += ends.size
    tokens = np.concatenate([ends.ravel(), queries.ravel()])
    return Plan(np.concatenate([backward, forward]), len(backward), tokens, n_rows)


def costs_as_queries(spells: Spells) -> Floats:
    """Estimate each query's own work, in rows: its first and last spells are mostly shared."""
    owners = spells.owners
    is_inner = (spells.starts > 0) & (spells.starts + spells.durations < spells.lengths[owners])
    rows = is_inner * spells.durations.clip(SHORT_SPELL, 2 * LONG_SPELL)
    return np.asarray(np.bincount(owners, rows, len(spells.lengths)), dtype=np.float64)


def _sorted_ends(queries: Array, lengths: Integers, taken: Integers) -> tuple[Array, Integers]:
    """Return the last `taken` tokens of each query, reversed and sorted, and their order."""
    keys = np.zeros((len(queries), int(taken.max(initial=1))), dtype=queries.dtype)
    _reverse_from_one(queries, lengths, taken, keys)
    order = pl.Series(keys.view(f"S{keys[0].nbytes}").ravel()).arg_sort().to_numpy()
    return keys[order] - 1, order.astype(np.int64)


@kernel
def _reverse_from_one(queries: Array, lengths: Integers, taken: Integers, keys: Array) -> None:
    """Number the tokens from 1, so that an end sorts before those that extend it."""
    for query in range(len(queries)):
        tokens = queries[query]
        key = keys[query]
        last = lengths[query] - 1
        for position in range(taken[query]):
            key[position] = tokens[np.uint64(last - position)] + 1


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
def _walk(
    items: Array,
    lengths: Integers,
    shared: Integers,
    numbers: Integers,
    end_rows: Integers,
    first_row: int,
    are_ends: bool,
) -> tuple[Array, int]:
    """Walk the sorted items as a trie. Ends get a lasting row each; beginnings are joined."""
    width = items.shape[1]
    # Two steps cover `SHORT_SPELL` tokens or more, unless a branch or a join cuts them short.
    most = (lengths.sum() - shared.sum()) * 2 // SHORT_SPELL + 6 * len(items) + 1
    steps = np.empty((most, 6), dtype=np.int32)
    depths, rows, level_rows, stops = np.zeros((4, width + 2), dtype=np.int64)
    top = 0
    n_steps = 0
    n_rows = first_row
    for item in range(len(items)):
        while depths[top] > shared[item]:
            top -= 1
        # Stop wherever a later item branches off; `stops` holds those depths, the deepest first.
        stops[0] = lengths[item]
        n_stops = 1
        needed_by = numbers[item]
        later = item + 1
        while shared[later] > shared[item]:
            if shared[later] < stops[n_stops - 1]:
                stops[n_stops] = shared[later]
                n_stops += 1
            needed_by = min(needed_by, numbers[later])
            later += 1
        position = depths[top]
        row = rows[top]
        for remaining in range(n_stops - 1, -1, -1):
            stop = stops[remaining]
            while position < stop:
                kind, height = _next_step(items[item, position:stop])
                # A long spell must change rows. Other steps stay, and so in the first cache.
                target = 2 if row == (1 if height >= LONG_SPELL else 2) else 1
                is_wanted_later = remaining or are_ends or shared[item + 1] == stop
                if position + height == stop and is_wanted_later:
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
                start = item * width + position
                _set_step(steps[n_steps], (needed_by, kind, start, height, row, target))
                n_steps += 1
                position += height
                row = target
        if are_ends:
            end_rows[numbers[item]] = row
        else:
            _set_step(steps[n_steps], (item, JOIN, 0, 0, row, end_rows[item]))
            n_steps += 1
    return steps[:n_steps], n_rows


@kernel
def _set_step(step: Array, fields: tuple[int, ...]) -> None:
    # For an assignment of the whole row, numba takes 2 s to compile its error message.
    for field in range(len(step)):
        step[field] = fields[field]


@kernel
def _next_step(tokens: Array) -> tuple[int, int]:
    """Return a step's kind and height: a spell, or else one sweep that stops before the next."""
    start = 0
    while start < min(len(tokens), TALL_SWEEP):
        end = start + 1
        while end < len(tokens) and tokens[np.uint64(end)] == tokens[np.uint64(start)]:
            end += 1
        if end - start >= SHORT_SPELL:
            return (MIXED, min(start, ROWS_AT_ONCE)) if start else (SPELL, end)
        start = end
    return MIXED, TALL_SWEEP if start >= TALL_SWEEP else min(start, ROWS_AT_ONCE)
