"""The edit recurrence whose costs depend on context, on vectors of costs.

A cell is the least of ``above + deletion``, ``left + insertion`` and ``diagonal + substitution +
band``, where the band prices the distance from the main diagonal. Measures differ only in the
rule that writes the three rows of costs, which is done once for each *step* of the query: a run of
positions with the same costs.

Each lane holds another target. One array of vectors holds rows of `stride` columns: the cells,
the rows named below, then for each state its entries in two tables against the targets' states.
Column 0 stands for the start of a target. Cells past a target's end hold rubbish that none reads.
"""

from typing import Any

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.kernels.om_sweeps import LONG_SPELL, advance_spell
from polars_seq.measures.kernels.vectors import greatest, inlined, least, load, spread, store

LOCAL, WARPING, SPELLS, MEAN_LENGTHS, GMEAN_LENGTHS = range(5)
DELETIONS, INSERTIONS, SUBSTITUTIONS, SIZES, FIRST_PROFILE = range(1, 6)
ROWS_AT_ONCE = 4


@inlined
def _cell(diagonal: Any, above: Any, left: Any, costs: Any, band: Any) -> Any:
    deletion, insertion, substitution = costs
    best = least(diagonal + (substitution + band), above + deletion)
    return least(best, left + insertion)


@inlined
def _band(work: Array, bands: Array | None, index: int) -> Any:
    if bands is None:
        return spread(work, 0)
    return spread(work, bands[np.uint64(index)])


@inlined
def _sweep(
    work: Array, bands: Array | None, band: int, height: int, subs: int, stride: int, columns: Any
) -> None:
    """Advance by up to four rows, which share their loads in registers and overlap latencies."""
    first, last = columns
    deletions = DELETIONS * stride
    insertions = INSERTIONS * stride
    edge = load(work, deletions + first)
    diagonal = load(work, first)
    one = diagonal + edge
    two = one + edge
    three = two + edge
    four = three + edge
    store(work, first, _lowest_row(height, one, two, three, four))
    near = _band(work, bands, band + first)
    middle = _band(work, bands, band + first - 1)
    far = _band(work, bands, band + first - 2)
    for j in range(first + 1, last + 1):
        costs = load(work, deletions + j), load(work, insertions + j), load(work, subs + j)
        above = load(work, j)
        own = _band(work, bands, band + j)
        new_one = _cell(diagonal, above, one, costs, own)
        new_two = _cell(one, new_one, two, costs, near)
        new_three = _cell(two, new_two, three, costs, middle)
        four = _cell(three, new_three, four, costs, far)
        diagonal = above
        one = new_one
        two = new_two
        three = new_three
        store(work, j, _lowest_row(height, one, two, three, four))
        far = middle
        middle = near
        near = own


@inlined
def _lowest_row(height: int, one: Any, two: Any, three: Any, four: Any) -> Any:
    return four if height == 4 else three if height == 3 else two if height == 2 else one


@kernel
def advance(
    work: Array,
    bands: Array | None,
    band: int,
    repeats: int,
    subs: int,
    stride: int,
    columns: tuple[int, int],
) -> None:
    """Advance by `repeats` rows with the same costs; `band` is the first row's at column 0.

    Only the `columns` from the first to the last are computed, and the first by deletions alone.
    """
    # With its height as a constant, a sweep is compiled without the rows that it does not need.
    while repeats >= ROWS_AT_ONCE:
        _sweep(work, bands, band, ROWS_AT_ONCE, subs, stride, columns)
        repeats -= ROWS_AT_ONCE
        band -= ROWS_AT_ONCE
    if repeats == 3:
        _sweep(work, bands, band, 3, subs, stride, columns)
    elif repeats == 2:
        _sweep(work, bands, band, 2, subs, stride, columns)
    elif repeats == 1:
        _sweep(work, bands, band, 1, subs, stride, columns)


@inlined
def insert_up_to(work: Array, stride: int, known: int, last: int) -> None:
    """Reach the columns after `known` by insertions alone."""
    total = load(work, known)
    for j in range(known + 1, last + 1):
        total += load(work, INSERTIONS * stride + j)
        store(work, j, total)


@inlined
def copy_row(work: Array, source: int, target: int, width: int) -> None:
    for j in range(width + 1):
        store(work, target + j, load(work, source + j))


@kernel
def write_costs(
    work: Array, rule: int, step: tuple[int, int, float], stride: int, columns: tuple[int, int]
) -> int:
    """Write a step's rows of costs, and return where its substitutions are."""
    state, previous, gap_units = step
    first, last = columns
    own = (FIRST_PROFILE + 2 * state) * stride
    before = (FIRST_PROFILE + 2 * previous) * stride
    deletions = DELETIONS * stride
    subs = SUBSTITUTIONS * stride
    gap = spread(work, gap_units)
    if rule == LOCAL:  # The second table is half the cost of a neighbour's difference.
        left = load(work, own + stride)
        for j in range(last + 1):
            here = load(work, own + stride + j)
            shared = gap + here
            store(work, deletions + j, shared + left)
            store(work, INSERTIONS * stride + j, shared + load(work, before + stride + j))
            left = here
        return own
    for j in range(first, last + 1):
        store(work, deletions + j, gap)
    if rule == WARPING:
        for j in range(first + 1, last + 1):
            store(work, subs + j, load(work, own + j) + load(work, before + j - 1))
    return subs


@kernel
def advance_in_band(
    work: Array,
    bands: Array,
    step: tuple[int, int, float],
    rows: tuple[int, int],
    reach: tuple[int, int],
    stride: int,
    width: int,
) -> None:
    """Advance TWED from one row to another, as far as `reach` on either side of the diagonal."""
    done, stop = rows
    behind, ahead = reach
    while done < stop:
        height = min(stop - done, ROWS_AT_ONCE * (1 + ahead // 16))
        columns = max(0, done - behind), min(width, done + height + ahead)
        insert_up_to(work, stride, min(width, done + ahead), columns[1])
        subs = write_costs(work, WARPING, step, stride, columns)
        advance(work, bands, len(bands) // 2 - 1 - done, height, subs, stride, columns)
        done += height


@inlined
def advance_by_one_spell(
    work: Array, state: int, gap: float, size: float, stride: int, width: int
) -> None:
    """Advance OMspell. A spell is a single row, so its costs are used as they are found."""
    own = (FIRST_PROFILE + 2 * state) * stride
    deletion = spread(work, gap)
    ours = spread(work, size)
    diagonal = load(work, 0)
    left = diagonal + deletion
    store(work, 0, left)
    for j in range(1, width + 1):
        above = load(work, j)
        theirs = load(work, SIZES * stride + j)
        # The second table is 0 for another state, and caps nothing for the same one.
        shared = least(least(ours, theirs), load(work, own + stride + j))
        unshared = (ours - shared) + (theirs - shared)
        costs = deletion, load(work, INSERTIONS * stride + j), load(work, own + j) + unshared
        left = _cell(diagonal, above, left, costs, spread(work, 0))
        store(work, j, left)
        diagonal = above


@kernel
def scale_costs(costs: Array, factors: Floats, factor: float, rule: int, scaled: Array) -> None:
    """Weigh substitutions by both spells' factors, which come ready to add or to multiply."""
    if rule == MEAN_LENGTHS:
        for cell in range(len(costs)):
            scaled[cell] = costs[cell] * (factor + factors[cell])
    else:
        for cell in range(len(costs)):
            scaled[cell] = costs[cell] * (factor * factors[cell])


@kernel
def advance_by_scores(work: Array, gap: float, repeats: int, stride: int, width: int) -> None:
    """Advance OMslen over a spell as OM does: the cells hold what matches save over gaps."""
    scores = SUBSTITUTIONS * stride
    deletion = spread(work, gap)
    for j in range(1, width + 1):
        score = deletion + load(work, INSERTIONS * stride + j) - load(work, scores + j)
        store(work, scores + j, greatest(score, spread(work, 0)))
    source = 0
    if repeats >= LONG_SPELL:
        source = DELETIONS * stride
        copy_row(work, 0, source, width)
    advance_spell(work, (source, 0, SIZES * stride), scores, 1, repeats, width)


@inlined
def costs_from_scores(work: Array, deleted: float, stride: int, width: int) -> None:
    """Take what the matches save from the cost of deleting the query and inserting the targets."""
    gaps = spread(work, deleted)
    store(work, 0, gaps)
    for j in range(1, width + 1):
        gaps += load(work, INSERTIONS * stride + j)
        store(work, j, gaps - load(work, j))


@kernel
def outer_spell_row(
    work: Array,
    spell: tuple[int, int, float],
    kept: tuple[Integers, int, int, int],
    is_last: bool,
    stride: int,
    width: int,
) -> int:
    """Return where OMloc's row is after some levels of a first spell, or before those of a last.

    These rows depend on the state alone, so they are kept: ``n_levels`` for each state and end,
    ``spacing`` positions apart. A last spell's are aligned backwards. The cells are overwritten.
    """
    state, level, gap = spell
    n_filled, first_kept, n_levels, spacing = kept
    table = 2 * state + is_last
    first = (first_kept + table * n_levels) * stride
    if level < n_filled[table]:
        return first + level * stride
    subs = write_costs(work, LOCAL, (state, state, gap), stride, (0, width))
    if is_last:
        copy_row(work, subs, SUBSTITUTIONS * stride, width)
        subs = SUBSTITUTIONS * stride
        _reverse(work, DELETIONS * stride, DELETIONS * stride + width)
        _reverse(work, INSERTIONS * stride + 1, INSERTIONS * stride + width)
        _reverse(work, subs + 1, subs + width)
    for own in range(n_filled[table], level + 1):
        if own:
            copy_row(work, first + (own - 1) * stride, 0, width)
            advance(work, None, 0, spacing, subs, stride, (0, width))
        else:
            store(work, 0, spread(work, 0))
            insert_up_to(work, stride, 0, width)
        copy_row(work, 0, first + own * stride, width)
    n_filled[table] = level + 1
    return first + level * stride


@inlined
def _reverse(work: Array, first: int, last: int) -> None:
    for j in range((last - first + 1) // 2):
        held = load(work, first + j)
        store(work, first + j, load(work, last - j))
        store(work, last - j, held)


@inlined
def join(work: Array, backward: int, width: int) -> None:
    """Put into the last cell the least sum of the cells and a row that was aligned backwards."""
    best = load(work, width) + load(work, backward)
    for j in range(width):
        best = least(best, load(work, j) + load(work, backward + width - j))
    store(work, width, best)
