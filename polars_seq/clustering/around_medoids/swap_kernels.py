"""The loops of PAM. `swap_table.py` explains the sums.

A case's `limits` are ``near`` and ``second``, and `sums` are those two by medoids by candidates.
"""

from typing import Any

import numpy as np

from polars_seq.core.jit import kernel, kernel_fusing, kernel_part, kernel_reordering
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Block, Floats, Integers

# Memory delivers this many rows, read side by side, twice as fast as one after another.
_ROWS_AT_ONCE = 8

Closest = tuple[Integers, Block]
"""Each case's closest medoid, and its limits."""
Side = tuple[Integers, Floats, Block]
"""For cases in order of medoid: where each medoid's begin, their weights, and their limits."""


@kernel
def find_closest(to_medoids: Block, closest: Closest) -> None:
    """Fill in `closest` from the medoids' rows of distances."""
    medoid, limits = closest
    near = limits[0]
    second = limits[1]
    for case in range(len(medoid)):
        medoid[case] = 0
        near[case] = second[case] = np.inf
    for number in range(len(to_medoids)):
        for case in range(len(medoid)):
            distance = to_medoids[number, case]
            farther = distance if distance > near[case] else near[case]
            second[case] = farther if farther < second[case] else second[case]
            medoid[case] = number if distance < near[case] else medoid[case]
            near[case] = distance if distance < near[case] else near[case]


@kernel
def list_changes(weight: Floats, old: Closest, new: Closest, k: int, keys: Integers) -> int:
    """Count the cases whose terms change, and give each a key: old medoid, new medoid, case."""
    count = 0
    for case in range(len(weight)):
        keys[count] = (old[0][case] * k + new[0][case]) * len(weight) + case
        has_changed = old[0][case] != new[0][case]
        for rank in range(2):
            has_changed |= old[1][rank, case] != new[1][rank, case]
        count += has_changed & (weight[case] > 0)
    return count


@kernel
def best_swap(sums: Floats, barred: Floats, work: Floats) -> tuple[int, int, float]:
    """Return the first best candidate, the first medoid that it may replace, and the objective."""
    added = work[0]
    removal = work[1]
    for j in range(len(added)):
        added[j] = barred[j]
        removal[j] = np.inf
    for medoid in range(sums.shape[1]):
        for j in range(len(added)):
            added[j] += sums[0, medoid, j]
            loss = sums[1, medoid, j] - sums[0, medoid, j]
            removal[j] = loss if loss < removal[j] else removal[j]
    least = np.inf
    for j in range(len(added)):
        least = added[j] + removal[j] if added[j] + removal[j] < least else least
    tied = least + SUM_TIE * abs(least)
    candidate = leaving = 0
    while added[candidate] + removal[candidate] > tied:
        candidate += 1
    while added[candidate] + (sums[1, leaving, candidate] - sums[0, leaving, candidate]) > tied:
        leaving += 1
    return candidate, leaving, least


@kernel_fusing
def move_terms(
    sums: Floats,
    weight: Floats,
    old: Closest,
    new: Closest,
    cases: Integers,
    left: int,
    right: int,
    block: Block,
    rows: Integers,
    offset: int,
) -> None:
    """Move the cases' terms in the columns `left` to `right` from their old limits to their new.

    Their distances are in some `rows` of the block, from the column `offset` on. A term changes by
    ``w * (min(d, after) - min(d, before))``, which is ±w times d clipped to those two limits, less
    the lower one.
    """
    batch = np.empty((_ROWS_AT_ONCE, 4))
    stop = 0
    while stop < len(cases):
        start = stop
        leaves = old[0][cases[start]]
        joins = new[0][cases[start]]
        while stop < len(cases) and stop < start + _ROWS_AT_ONCE:
            if old[0][cases[stop]] != leaves or new[0][cases[stop]] != joins:
                break
            stop += 1
        # For each rank: the sums that the cases join, then any others that they leave.
        for turn in range(2 if leaves == joins else 4):
            rank = turn % 2
            is_leaving = turn >= 2
            n_terms = 0
            lowest = 0.0
            for place in range(start, stop):
                case = cases[place]
                before = old[1][rank, case] if leaves == joins or is_leaving else 0.0
                after = 0.0 if is_leaving else new[1][rank, case]
                if before != after:
                    batch[n_terms, 0] = rows[place]
                    batch[n_terms, 1] = weight[case] if before < after else -weight[case]
                    batch[n_terms, 2] = before if before < after else after
                    batch[n_terms, 3] = after if before < after else before
                    lowest += batch[n_terms, 1] * batch[n_terms, 2]
                    n_terms += 1
            if n_terms == 0:
                continue
            for unused in range(n_terms, _ROWS_AT_ONCE):
                batch[unused, 0] = batch[0, 0]
                batch[unused, 1] = batch[unused, 2] = batch[unused, 3] = 0.0
            # The compiler keeps the terms of a tuple in registers, but not those of an array.
            terms = (
                _term(batch[0]),
                _term(batch[1]),
                _term(batch[2]),
                _term(batch[3]),
                _term(batch[4]),
                _term(batch[5]),
                _term(batch[6]),
                _term(batch[7]),
            )
            medoid = leaves if is_leaving else joins
            for j in range(right - left):
                total = sums[rank, medoid, np.uint64(left + j)]
                other = -lowest  # Two totals take turns, so that an addition need not wait.
                for number in range(_ROWS_AT_ONCE):
                    row, signed_weight, lower, upper = terms[number]
                    d = block[row, np.uint64(offset + j)]
                    d = d if d < upper else upper
                    total, other = other, total + signed_weight * (d if d > lower else lower)
                sums[rank, medoid, np.uint64(left + j)] = total + other


@kernel
def _term(term: Floats) -> tuple[Any, ...]:
    """Return a term's row, signed weight, and lower and upper limit, each in its own type."""
    return np.uint64(term[0]), term[1], np.float32(term[2]), np.float32(term[3])


@kernel_reordering
def tile_sums(tile: Block, rows: Side, columns: Side) -> tuple[Floats, Floats]:
    """Return the sums with the columns as the candidates, and those with the rows."""
    row_starts, row_weight, row_limits = rows
    starts, weight, limits = columns
    down = np.zeros((2, len(row_starts) - 1, tile.shape[1]))
    across = np.zeros((2, len(starts) - 1, len(tile)))
    own = 0
    for i in range(len(tile)):
        while i >= row_starts[own + 1]:
            own += 1
        for rank in range(2):
            own_weight = row_weight[i]
            own_limit = row_limits[rank, i]
            for medoid in range(len(starts) - 1):
                total = 0.0
                for j in range(np.uint64(starts[medoid]), np.uint64(starts[medoid + 1])):
                    d = tile[i, j]
                    limit = limits[rank, j]
                    down[rank, own, j] += own_weight * (d if d < own_limit else own_limit)
                    total += weight[j] * (d if d < limit else limit)
                across[rank, medoid, i] = total
    return down, across


@kernel_reordering
def first_helpful(
    block: Block, rows: Integers, weight: Floats, closest: Closest, goal: float, after: Floats
) -> int:
    """Return the first of some rows whose candidate can get below a goal, or else their number.

    `after` then holds the objective with each medoid replaced by that candidate.
    """
    starts, order, weight, limits = _by_medoid(weight, closest, len(after))
    distances = np.empty(len(weight), dtype=np.float32)
    for place, row in enumerate(rows):
        for case in range(len(distances)):  # Memory delivers a row faster in its own order.
            distances[case] = block[row, case]
        added = 0.0
        for medoid in range(len(after)):
            staying = leaving = 0.0
            for j in range(starts[medoid], starts[medoid + 1]):
                d = distances[order[j]]
                staying += weight[j] * (d if d < limits[0, j] else limits[0, j])
                leaving += weight[j] * (d if d < limits[1, j] else limits[1, j])
            added += staying
            after[medoid] = leaving - staying
        helps = False
        for medoid in range(len(after)):
            after[medoid] += added
            helps |= after[medoid] < goal
        if helps:
            return place
    return len(rows)


@kernel_part
def _by_medoid(weight: Floats, closest: Closest, k: int) -> tuple[Array, Array, Floats, Block]:
    """Sort the cases by medoid, so that each one's sums are a loop of vectors."""
    medoids, limits = closest
    starts = np.zeros(k + 2, dtype=np.uint64)
    for medoid in medoids:
        starts[medoid + 2] += 1
    for medoid in range(k):
        starts[medoid + 2] += starts[medoid + 1]
    order = np.empty(len(weight), dtype=np.uint32)
    sorted_weight = np.empty(len(weight))
    sorted_limits = np.empty(limits.shape, dtype=np.float32)
    for case, medoid in enumerate(medoids):
        j = starts[medoid + 1]
        starts[medoid + 1] += 1
        order[j] = case
        sorted_weight[j] = weight[case]
        for rank in range(2):
            sorted_limits[rank, j] = limits[rank, case]
    return starts, order, sorted_weight, sorted_limits
