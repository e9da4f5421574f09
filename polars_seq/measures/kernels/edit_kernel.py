"""The edit recurrence whose costs depend on context, on vectors of costs.

A cell is the least of ``above + deletion``, ``left + insertion`` and ``diagonal + substitution +
band``, where the band prices the distance from the main diagonal. Measures differ only in the
rule that writes the three rows of costs, which is done once for each *step* of the query: a run of
positions with the same costs.

Each lane holds another target. One array of vectors holds rows of `stride` columns: the cells,
the rows named below, then for each state its entries in two tables against the targets' states.
If the array has no room for all the states, it holds a step's own and previous state alone.
Column 0 stands for the start of a target. Cells past a target's end hold rubbish that none reads.
"""

from typing import Any

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.vectors import VECTOR_BYTES, inlined, least, load, spread, store

LOCAL, WARPING, SPELLS, MEAN_LENGTHS, GMEAN_LENGTHS = range(5)
_DELETIONS, _INSERTIONS, _SUBSTITUTIONS, _SIZES, FIRST_PROFILE = range(1, 6)
# The columns of the table of steps, and of that of their prices.
STATE, PREVIOUS, REPEATS = range(3)
GAP, SIZE = range(2)


@inlined
def _cell(diagonal: Any, above: Any, left: Any, costs: Any, band: Any) -> Any:
    deletion, insertion, substitution = costs
    best = least(diagonal + (substitution + band), above + deletion)
    return least(best, left + insertion)


@kernel
def _advance(
    work: Array, bands: Array, band: int, repeats: int, subs: int, stride: int, width: int
) -> None:
    """Advance by `repeats` rows with the same costs; `band` is the first row's at column 0."""
    deletions = _DELETIONS * stride
    insertions = _INSERTIONS * stride
    while repeats >= 4:  # Four rows in registers share their loads, and overlap their latencies.
        edge = load(work, deletions)
        diagonal = load(work, 0)
        one = diagonal + edge
        two = one + edge
        three = two + edge
        four = three + edge
        store(work, 0, four)
        near = spread(work, bands[band])
        middle = spread(work, bands[band - 1])
        far = spread(work, bands[band - 2])
        for j in range(1, width + 1):
            costs = load(work, deletions + j), load(work, insertions + j), load(work, subs + j)
            above = load(work, j)
            own = spread(work, bands[np.uint64(band + j)])
            first = _cell(diagonal, above, one, costs, own)
            second = _cell(one, first, two, costs, near)
            third = _cell(two, second, three, costs, middle)
            four = _cell(three, third, four, costs, far)
            store(work, j, four)
            diagonal = above
            one = first
            two = second
            three = third
            far = middle
            middle = near
            near = own
        repeats -= 4
        band -= 4
    for row in range(repeats):
        diagonal = load(work, 0)
        left = diagonal + load(work, deletions)
        store(work, 0, left)
        for j in range(1, width + 1):
            costs = load(work, deletions + j), load(work, insertions + j), load(work, subs + j)
            above = load(work, j)
            own = spread(work, bands[np.uint64(band - row + j)])
            left = _cell(diagonal, above, left, costs, own)
            store(work, j, left)
            diagonal = above


@kernel
def _write_costs(
    work: Array, rule: int, step: tuple[int, int, float], stride: int, width: int
) -> int:
    """Write a step's rows of costs, and return where its substitutions are."""
    state, previous, gap_units = step
    own = (FIRST_PROFILE + 2 * state) * stride
    before = (FIRST_PROFILE + 2 * previous) * stride
    deletions = _DELETIONS * stride
    subs = _SUBSTITUTIONS * stride
    gap = spread(work, gap_units)
    if rule == LOCAL:  # The second table is half the cost of a neighbour's difference.
        left = load(work, own + stride)
        for j in range(width + 1):
            here = load(work, own + stride + j)
            shared = gap + here
            store(work, deletions + j, shared + left)
            store(work, _INSERTIONS * stride + j, shared + load(work, before + stride + j))
            left = here
        return own
    for j in range(width + 1):
        store(work, deletions + j, gap)
    if rule == WARPING:
        for j in range(1, width + 1):
            store(work, subs + j, load(work, own + j) + load(work, before + j - 1))
    return subs


@inlined
def _advance_spell(
    work: Array, state: int, gap: float, size: float, stride: int, width: int
) -> None:
    """Advance by a spell. It is a single row, so its costs are used as they are found."""
    own = (FIRST_PROFILE + 2 * state) * stride
    deletion = spread(work, gap)
    ours = spread(work, size)
    diagonal = load(work, 0)
    left = diagonal + deletion
    store(work, 0, left)
    for j in range(1, width + 1):
        above = load(work, j)
        theirs = load(work, _SIZES * stride + j)
        # The second table is 0 for another state, and caps nothing for the same one.
        shared = least(least(ours, theirs), load(work, own + stride + j))
        unshared = (ours - shared) + (theirs - shared)
        costs = deletion, load(work, _INSERTIONS * stride + j), load(work, own + j) + unshared
        left = _cell(diagonal, above, left, costs, spread(work, 0))
        store(work, j, left)
        diagonal = above


@kernel
def _scale_costs(costs: Array, factors: Floats, factor: float, rule: int, scaled: Array) -> None:
    """Weigh substitutions by both spells' factors, which come ready to add or to multiply."""
    if rule == MEAN_LENGTHS:
        for cell in range(len(costs)):
            scaled[cell] = costs[cell] * (factor + factors[cell])
    else:
        for cell in range(len(costs)):
            scaled[cell] = costs[cell] * (factor * factors[cell])


@kernel
def _fill_profile(
    work: Array, tables: Array, state: int, slot: int, targets: Array, row_cells: int
) -> None:
    """Write a state's entries against the targets' states into a pair of rows."""
    for table in range(len(tables)):
        entries = tables[table, state]
        profile = work[(FIRST_PROFILE + 2 * slot + table) * row_cells :]
        for cell in range(len(targets)):
            profile[cell] = entries[targets[cell]]


@kernel
def edit_distances(
    rule: int,
    tables: Array,
    bands: Array,
    sequences: tuple[Integers, Integers, Integers, Integers, Array, Floats],
    rows: Integers,
    targets: tuple[Integers, Integers, Integers],
    work: Array,
    stride: int,
    scale: float,
    out: Array,
) -> None:
    """Fill `out` for `rows`, against targets given as their rows, places in `out` and queries."""
    offsets, origins, lengths, steps, prices, step_factors = sequences
    columns, places, needed = targets
    lanes = VECTOR_BYTES // work.itemsize
    states = np.empty((stride, lanes), np.uint32)
    factors = np.zeros(stride * lanes)
    result_places = np.empty((2, lanes), np.uint32)
    padding = tables.shape[1] - 1
    row_cells = stride * lanes
    holds_all = len(work) >= (FIRST_PROFILE + 2 * tables.shape[1]) * row_cells
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        width = 0
        n_queries = 0
        for lane in range(n_lanes):
            length = lengths[columns[first + lane]]
            result_places[0, lane] = length * lanes + lane  # Where it is in `work`.
            result_places[1, lane] = places[first + lane]  # Where it goes in `out`.
            width = max(width, length)
            n_queries = max(n_queries, needed[first + lane])
        for lane in range(lanes):
            j = 0
            if lane < n_lanes:
                target = columns[first + lane]
                states[0, lane] = origins[target]
                j = 1
                for step in range(offsets[target], offsets[target + 1]):
                    for _ in range(steps[step, REPEATS]):
                        states[j, lane] = steps[step, STATE]
                        factors[j * lanes + lane] = step_factors[step]
                        work[(_INSERTIONS * stride + j) * lanes + lane] = prices[step, GAP]
                        work[(_SIZES * stride + j) * lanes + lane] = prices[step, SIZE]
                        j += 1
            states[j : width + 1, lane] = padding
        n_cells = (width + 1) * lanes
        flat = states.ravel()[:n_cells]
        for state in range(padding + 1 if holds_all else 0):
            _fill_profile(work, tables, state, state, flat, row_cells)

        for query in range(n_queries):
            row = rows[query]
            origin = origins[row]
            if not holds_all:
                _fill_profile(work, tables, origin, 0, flat, row_cells)
                origin = 0
            total = spread(work, 0)
            band = len(bands) // 2 - 1
            if rule == LOCAL:  # Its gap is the same in every step.
                _write_costs(work, rule, (origin, origin, prices[0, GAP]), stride, width)
            elif rule == WARPING:
                total = load(work, (FIRST_PROFILE + 2 * origin) * stride)
            store(work, 0, total)
            for j in range(1, width + 1):
                total += load(work, _INSERTIONS * stride + j)
                store(work, j, total)
            for step in range(offsets[row], offsets[row + 1]):
                state = steps[step, STATE]
                previous = steps[step, PREVIOUS]
                repeats = steps[step, REPEATS]
                gap = prices[step, GAP]
                if not holds_all:
                    _fill_profile(work, tables, state, 0, flat, row_cells)
                    _fill_profile(work, tables, previous, 1, flat, row_cells)
                    state = 0
                    previous = 1
                if rule == SPELLS:
                    _advance_spell(work, state, gap, prices[step, SIZE], stride, width)
                    continue
                subs = _write_costs(work, rule, (state, previous, gap), stride, width)
                if rule >= MEAN_LENGTHS:
                    start = (FIRST_PROFILE + 2 * state) * stride * lanes
                    costs = work[start : start + n_cells]
                    _scale_costs(costs, factors, step_factors[step], rule, work[subs * lanes :])
                _advance(work, bands, band, repeats, subs, stride, width)
                band -= repeats
            for lane in range(n_lanes):
                out[query, result_places[1, lane]] = work[result_places[0, lane]] / scale
