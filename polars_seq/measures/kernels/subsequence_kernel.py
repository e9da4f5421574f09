"""Sums over the pairs of matching subsequences of two sequences, with a target in each lane.

A pair that ends at items i and j extends one that ends before both. So each *sum* has a running
total over the two prefixes, and a cell's new term comes from the totals at its diagonal. A total
grows by its row's terms plus its column's: nothing is subtracted, and exchanging the two sequences
exchanges only the operands of one addition, so results are exactly symmetric.

`COUNT` keeps one sum, of 1 for each pair. `SHARED_TIME` adds the sum of the time that the pair
shares. `DURATIONS` adds the sums of either side's duration, and of their product. Each length of
subsequence has its own *level* of sums, which extends the level below; level 0 holds the empty
subsequence. If all lengths count alike, level 0 extends itself and is the only one.

One array of vectors holds rows of `stride` columns: the targets' sizes, each level's and
sum's totals and column sums, and each state's matches with the targets' states (those of the
current item alone, if the array has no room for all the states).
`add_item` also runs uncompiled, on a list of decimals, for the pairs that need more digits.
"""

from typing import Any

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.vectors import VECTOR_BYTES, inlined, least, load, spread, store

# Each rule's number of sums.
COUNT = 1
SHARED_TIME = 2
DURATIONS = 4
FIRST_TOTAL = 1


@inlined
def _grow(work: Any, cell: int, below: int, stride: int, term: Any, carried: Any) -> Any:
    """Add a term to a sum. `carried` is the extended diagonal, the own one and the row's sum."""
    _, diagonal, in_row = carried
    extended = load(work, cell - below)
    above = load(work, cell)
    in_column = load(work, cell + stride)
    store(work, cell, diagonal + ((in_row + in_column) + term))
    store(work, cell + stride, in_column + term)
    return extended, above, in_row + term


@inlined
def add_item(
    work: Any, rule: int, top_level: int, matches: int, size: Any, stride: int, width: int
) -> None:
    """Extend the query by an item of this size, whose row of matches starts at `matches`."""
    own = spread(work, size)
    zero = spread(work, 0)
    gap = 2 * stride
    below = rule * gap if top_level else 0
    for level in range(top_level, 0 if top_level else -1, -1):
        start = FIRST_TOTAL * stride + level * rule * gap
        counts = load(work, start - below), load(work, start), zero
        ours = theirs = both = zero, zero, zero
        for j in range(1, width + 1):
            match = load(work, matches + j)
            count = counts[0]
            cell = start + j
            counts = _grow(work, cell, below, stride, match * count, counts)
            if rule == SHARED_TIME:
                term = match * (both[0] + count * least(own, load(work, j)))
                both = _grow(work, cell + gap, below, stride, term, both)
            elif rule == DURATIONS:
                other = load(work, j)
                growth = (own * theirs[0] + other * ours[0]) + (own * other) * count
                ours = _grow(work, cell + gap, below, stride, match * (ours[0] + own * count), ours)
                term = match * (theirs[0] + other * count)
                theirs = _grow(work, cell + 2 * gap, below, stride, term, theirs)
                both = _grow(work, cell + 3 * gap, below, stride, match * (both[0] + growth), both)


@kernel
def _fill_matches(matches: Floats, proximities: Floats, targets: Array) -> None:
    for cell in range(len(targets)):
        matches[cell] = proximities[targets[cell]]


@kernel
def products(
    rule: int,
    level_weights: Floats,
    proximities: Floats,
    sequences: tuple[Integers, Integers, Floats],
    rows: Integers,
    targets: tuple[Integers, Integers, Integers],
    only_own: bool,
    work: Floats,
    stride: int,
    out: Floats,
) -> None:
    """Fill `out` for `rows`, against targets given as their rows, places in `out` and queries.

    With `only_own`, rows and targets are the same, and `out` is one row of each with itself.
    """
    offsets, item_states, sizes = sequences
    columns, places, needed = targets
    lanes = VECTOR_BYTES // work.itemsize
    states = np.empty((stride, lanes), np.uint32)
    # Where each lane's result is in `work`, at level 0, and where it goes in `out`.
    result_places = np.empty((2, lanes), np.uint64)
    top_level = len(level_weights) - 1
    padding = len(proximities) - 1
    span = 2 * rule * stride * lanes
    first_match = FIRST_TOTAL + 2 * rule * len(level_weights)
    row_cells = stride * lanes
    holds_all = len(work) >= (first_match + padding) * row_cells
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        width = 0
        n_queries = 0
        for lane in range(n_lanes):
            length = offsets[columns[first + lane] + 1] - offsets[columns[first + lane]]
            last = (FIRST_TOTAL + 2 * (rule - 1)) * stride + length
            result_places[0, lane] = last * lanes + lane
            result_places[1, lane] = places[first + lane]
            width = max(width, length)
            n_queries = max(n_queries, needed[first + lane])
        states[: width + 1] = padding
        for lane in range(n_lanes):
            start = offsets[columns[first + lane]] - 1
            for j in range(1, offsets[columns[first + lane] + 1] - start):
                states[j, lane] = item_states[start + j]
                work[j * lanes + lane] = sizes[start + j]
        flat = states.ravel()[: (width + 1) * lanes]
        for state in range(padding if holds_all else 0):
            _fill_matches(work[(first_match + state) * row_cells :], proximities[state], flat)

        for query in range(first if only_own else 0, first + n_lanes if only_own else n_queries):
            for row in range(FIRST_TOTAL, first_match):
                initial = spread(work, 1.0 if row == FIRST_TOTAL else 0.0)
                for j in range(width + 1):
                    store(work, row * stride + j, initial)
            start = offsets[rows[query]]
            for item in range(start, offsets[rows[query] + 1]):
                state = item_states[item]
                own = (first_match + (state if holds_all else 0)) * stride
                if not holds_all:
                    _fill_matches(work[own * lanes :], proximities[state], flat)
                level = min(top_level, item - start + 1)
                add_item(work, rule, level, own, sizes[item], stride, width)
            for lane in range(n_lanes):
                total = 0.0
                for level in range(top_level + 1):
                    place = result_places[0, lane] + np.uint64(level * span)
                    total += level_weights[level] * work[place]
                if not only_own:
                    out[query, result_places[1, lane]] = total
                elif query == first + lane:
                    out[0, result_places[1, lane]] = total
