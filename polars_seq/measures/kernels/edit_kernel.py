"""Blocks of OMspell, OMslen, OMloc and TWED: each query's steps, against a vector of targets.

`edit_rows` has the recurrence and the layout of the work array. If that array has no room for
all the states' profiles, it holds those of a step's own and previous state alone.
"""

from typing import NamedTuple

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.edit_rows import (
    FIRST_PROFILE,
    INSERTIONS,
    LOCAL,
    ROWS_AT_ONCE,
    SIZES,
    SPELLS,
    SUBSTITUTIONS,
    WARPING,
    advance,
    advance_by_one_spell,
    advance_by_scores,
    advance_in_band,
    copy_row,
    costs_from_scores,
    insert_up_to,
    join,
    outer_spell_row,
    scale_costs,
    write_costs,
)
from polars_seq.measures.kernels.vectors import VECTOR_BYTES, load, spread, store

# The columns of the table of steps, and of that of their prices.
STATE, PREVIOUS, REPEATS = range(3)
GAP, SIZE = range(2)


class PricedSequences(NamedTuple):
    """Sequence i has the steps from ``offsets[i]`` to ``offsets[i + 1]``."""

    offsets: Integers
    origins: Integers
    """The state that stands in column 0."""
    lengths: Integers
    steps: Integers
    prices: Array
    factors: Floats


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
def _fill_lanes(
    work: Array, sequences: PricedSequences, group: Integers, states: Array, factors: Floats
) -> None:
    """Write each target's states, factors, insertions and sizes into its lane."""
    offsets, origins, _, steps, prices, step_factors = sequences
    stride, lanes = states.shape
    for lane, target in enumerate(group):
        states[0, lane] = origins[target]
        j = 1
        for step in range(offsets[target], offsets[target + 1]):
            for _ in range(steps[step, REPEATS]):
                states[j, lane] = steps[step, STATE]
                factors[j * lanes + lane] = step_factors[step]
                work[(INSERTIONS * stride + j) * lanes + lane] = prices[step, GAP]
                work[(SIZES * stride + j) * lanes + lane] = prices[step, SIZE]
                j += 1


@kernel
def edit_distances(
    costs: tuple[int, Array, float],
    sequences: PricedSequences,
    block: tuple[Integers, Integers, Integers, Integers],
    work: Array,
    stride: int,
    out: Array,
    band: tuple[Array, int] | None,
    n_levels: int | None,
    by_scores: bool | None,
) -> None:
    """Fill `out` for a block: rows, targets by length, their places, and the rows that each needs.

    Each of the last three arguments is for one measure, and what is None is not compiled. TWED's
    `band` has its costs, and how far from the diagonal a match can pay. OMloc keeps `n_levels` rows
    of each first and last spell. OMslen goes `by_scores` if its costs are whole.
    """
    rule, tables, scale = costs
    offsets, origins, lengths, steps, prices, step_factors = sequences
    rows, columns, places, needed = block
    lanes = VECTOR_BYTES // work.itemsize
    n_states = tables.shape[1]
    states = np.empty((stride, lanes), np.uint32)
    factors = np.zeros(stride * lanes)
    result_places = np.empty((2, lanes), np.uint32)
    n_filled = np.empty(2 * n_states, np.int64)
    row_cells = stride * lanes
    first_kept = FIRST_PROFILE + 2 * n_states
    after_first_spell = (FIRST_PROFILE + 1) * stride  # OMslen has no second table.
    holds_all = len(work) >= first_kept * row_cells
    for first in range(0, len(columns), lanes):
        group = columns[first : first + lanes]
        shortest = lengths[group[0]]
        width = lengths[group[-1]]
        n_queries = 0
        for lane in range(len(group)):
            result_places[0, lane] = lengths[group[lane]] * lanes + lane  # Where it is in `work`.
            result_places[1, lane] = places[first + lane]  # Where it goes in `out`.
            n_queries = max(n_queries, needed[first + lane])
        flat = states.ravel()[: (width + 1) * lanes]
        flat[:] = n_states - 1  # The last state is padding.
        _fill_lanes(work, sequences, group, states, factors)
        for state in range(n_states if holds_all else 0):
            _fill_profile(work, tables, state, state, flat, row_cells)
        n_filled[:] = 0
        kept_spell = -1, 0

        for query in range(n_queries):
            row = rows[query]
            origin = origins[row]
            if not holds_all:
                _fill_profile(work, tables, origin, 0, flat, row_cells)
                origin = 0
            # Only the query's positions from `start` to `stop` are left to align.
            start = 0
            stop = lengths[row]
            ending = 0
            if n_levels is not None and stop:
                spacing = ROWS_AT_ONCE * (1 + stride // (ROWS_AT_ONCE * n_levels))
                kept = n_filled, first_kept, n_levels, spacing
                level = min(steps[offsets[row], REPEATS] // spacing, n_levels - 1)
                start = level * spacing
                opening = origin, level, prices[0, GAP]
                # The row at the join must have the costs of the last step.
                last = offsets[row + 1] - 1
                level = min(min(steps[last, REPEATS] - 1, stop - start) // spacing, n_levels - 1)
                if level and shortest == width:
                    closing = steps[last, STATE], level, prices[0, GAP]
                    ending = outer_spell_row(work, closing, kept, True, stride, width)
                    stop -= level * spacing
                copy_row(work, outer_spell_row(work, opening, kept, False, stride, width), 0, width)
            elif by_scores is not None:
                work[: len(flat)] = 0
            else:
                store(work, 0, spread(work, 0))
                if rule == LOCAL:  # Its gap is the same in every step.
                    write_costs(work, rule, (origin, origin, prices[0, GAP]), stride, (0, width))
                elif rule == WARPING:
                    store(work, 0, load(work, (FIRST_PROFILE + 2 * origin) * stride))
                insert_up_to(work, stride, 0, width)
            end = 0
            deleted = 0
            for step in range(offsets[row], offsets[row + 1]):
                done = max(end, start)
                end += steps[step, REPEATS]
                repeats = min(end, stop) - done
                state = steps[step, STATE]
                previous = steps[step, PREVIOUS]
                gap = prices[step, GAP]
                if repeats <= 0:
                    continue
                deleted += gap * repeats
                spell = state, repeats
                if by_scores is not None and not done and spell == kept_spell:
                    copy_row(work, after_first_spell, 0, width)
                    continue
                if not holds_all:
                    _fill_profile(work, tables, state, 0, flat, row_cells)
                    _fill_profile(work, tables, previous, 1, flat, row_cells)
                    state = 0
                    previous = 1
                if band is not None:
                    bands, reach = band
                    sides = max(reach, stop - shortest), max(reach, width - stop)
                    own = state, previous, gap
                    advance_in_band(work, bands, own, (done, end), sides, stride, width)
                    continue
                if rule == SPELLS:
                    advance_by_one_spell(work, state, gap, prices[step, SIZE], stride, width)
                    continue
                if rule != LOCAL:
                    profile = work[(FIRST_PROFILE + 2 * state) * row_cells :][: len(flat)]
                    scaled = work[SUBSTITUTIONS * row_cells :]
                    scale_costs(profile, factors, step_factors[step], rule, scaled)
                if by_scores is not None:
                    advance_by_scores(work, gap, repeats, stride, width)
                    if not done:  # Sorted queries often begin with the same spell.
                        copy_row(work, 0, after_first_spell, width)
                        kept_spell = spell
                    continue
                subs = write_costs(work, rule, (state, previous, gap), stride, (0, width))
                advance(work, None, 0, repeats, subs, stride, (0, width))
            if by_scores is not None:
                costs_from_scores(work, deleted, stride, width)
            if ending:
                join(work, ending, width)
            for lane in range(len(group)):
                out[query, result_places[1, lane]] = work[result_places[0, lane]] / scale
