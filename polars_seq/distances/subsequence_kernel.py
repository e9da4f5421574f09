"""Sums over the pairs of matching subsequences of two sequences, with a target in each lane.

A pair that ends at items i and j extends one that ends before both. So each *sum* has a running
total over the two prefixes, and a cell's new term comes from the totals at its diagonal. A total
grows by its row's terms plus its column's: nothing is subtracted, and exchanging the two sequences
exchanges only the operands of one addition, so results are exactly symmetric.

`COUNT` keeps one sum, of 1 for each pair. `SHARED_TIME` adds the sum of the time that the pair
shares. `DURATIONS` adds the sums of either side's duration, and of their product. Each length of
subsequence has its own *level* of sums, which extends the level below; level 0 holds the empty
subsequence. If all lengths count alike, level 0 extends itself and is the only one.

One array of vectors holds rows of `stride` columns: the targets' sizes, each sum's new terms, each
level's and sum's totals and column sums, and each state's matches with the targets' states.
`add_item` also runs uncompiled, on a list of decimals, for the pairs that need more digits.
"""

from __future__ import annotations

import operator
from typing import Any

from numba.extending import overload

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.distances.edit_kernel import splat
from polars_seq.distances.vectors import Vector, load, store

COUNT, SHARED_TIME, DURATIONS = 1, 2, 4  # Each rule's number of sums.
FIRST_TOTAL = 5


def _read(work: Any, index: int) -> Any:
    return work[index]


def _write(work: Any, index: int, value: Any) -> None:
    work[index] = value


def _spread(work: Any, value: Any) -> Any:
    return value


@intrinsic
def _plus(typing_context: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, pair: builder.fadd(*pair)


@intrinsic
def _times(typing_context: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, pair: builder.fmul(*pair)


@intrinsic
def _lesser(typing_context: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *pair), *pair)

    return left(left, left), emit


def _on_float_vectors(function: Any, operation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and left.element.name == "float64":
            return lambda left, right: operation(left, right)
        return None

    overload(function, strict=False)(choose)  # Strictness would compare the annotations too.


def _least(left: Any, right: Any) -> Any:
    return min(left, right)


overload(_read)(lambda work, index: lambda work, index: load(work, index))
overload(_write)(lambda work, index, value: lambda work, index, value: store(work, index, value))
overload(_spread)(lambda work, value: lambda work, value: splat(work, value))
_on_float_vectors(operator.add, _plus)
_on_float_vectors(operator.mul, _times)
_on_float_vectors(_least, _lesser)


@kernel
def add_item(
    work: Any, rule: int, top_level: int, matches: int, size: Any, stride: int, width: int
) -> None:
    """Extend the query by an item of this size, whose row of matches starts at `matches`."""
    own, next_sum = _spread(work, size), 2 * stride
    for level in range(top_level, 0 if top_level else -1, -1):
        source = FIRST_TOTAL * stride + max(level - 1, 0) * rule * next_sum - 1
        for j in range(1, width + 1):
            match, count = _read(work, matches + j), _read(work, source + j)
            _write(work, stride + j, match * count)
            if rule == SHARED_TIME:
                shared = _read(work, source + next_sum + j) + count * _least(own, _read(work, j))
                _write(work, 2 * stride + j, match * shared)
            elif rule == DURATIONS:
                other = _read(work, j)
                ours = _read(work, source + next_sum + j)
                theirs = _read(work, source + 2 * next_sum + j)
                growth = (own * theirs + other * ours) + (own * other) * count
                _write(work, 2 * stride + j, match * (ours + own * count))
                _write(work, 3 * stride + j, match * (theirs + other * count))
                product = _read(work, source + 3 * next_sum + j) + growth
                _write(work, 4 * stride + j, match * product)
        for which in range(rule):
            totals = FIRST_TOTAL * stride + (level * rule + which) * next_sum
            diagonal, in_row = _read(work, totals), _spread(work, 0)
            for j in range(1, width + 1):
                term, in_column = (
                    _read(work, (1 + which) * stride + j),
                    _read(work, totals + stride + j),
                )
                above = _read(work, totals + j)
                _write(work, totals + j, diagonal + ((in_row + in_column) + term))
                _write(work, totals + stride + j, in_column + term)
                diagonal, in_row = above, in_row + term


@kernel
def products(
    rule: int,
    level_weights: Floats,
    proximities: Floats,
    sequences: tuple[Integers, Integers, Floats],
    rows: Integers,
    targets: tuple[Integers, Integers, Integers],
    only_own: bool,
    buffers: tuple[Floats, Array],
    out: Floats,
) -> None:
    """Fill `out` for `rows`, against targets given as their rows, places in `out` and queries.

    With `only_own`, rows and targets are the same, and `out` is one row of each with itself.
    """
    offsets, item_states, sizes = sequences
    columns, places, needed = targets
    work, states = buffers
    stride, lanes = states.shape
    top_level, padding = len(level_weights) - 1, len(proximities) - 1
    first_match = FIRST_TOTAL + 2 * rule * len(level_weights)
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        width, n_queries = 0, 0
        for lane in range(n_lanes):
            target = columns[first + lane]
            width = max(width, offsets[target + 1] - offsets[target])
            n_queries = max(n_queries, needed[first + lane])
        for lane in range(lanes):
            for j in range(width + 1):
                states[j, lane] = padding
            if lane < n_lanes:
                start = offsets[columns[first + lane]] - 1
                for j in range(1, offsets[columns[first + lane] + 1] - start):
                    states[j, lane], work[j * lanes + lane] = (
                        item_states[start + j],
                        sizes[start + j],
                    )
        flat = states.ravel()
        for state in range(padding):
            entries, matches = proximities[state], work[(first_match + state) * stride * lanes :]
            for cell in range((width + 1) * lanes):
                matches[cell] = entries[flat[cell]]

        for query in range(first if only_own else 0, first + n_lanes if only_own else n_queries):
            for row in range(FIRST_TOTAL, first_match):
                initial = splat(work, 1.0 if row == FIRST_TOTAL else 0.0)
                for j in range(width + 1):
                    store(work, row * stride + j, initial)
            start = offsets[rows[query]]
            for item in range(start, offsets[rows[query] + 1]):
                own = (first_match + item_states[item]) * stride
                add_item(
                    work, rule, min(top_level, item - start + 1), own, sizes[item], stride, width
                )
            for lane in range(n_lanes):
                target, total = columns[first + lane], 0.0
                for level in range(top_level + 1):
                    last = (FIRST_TOTAL + 2 * (level * rule + rule - 1)) * stride
                    cell = last + offsets[target + 1] - offsets[target]
                    total += level_weights[level] * work[cell * lanes + lane]
                if not only_own:
                    out[query, places[first + lane]] = total
                elif query == first + lane:
                    out[0, places[query]] = total
