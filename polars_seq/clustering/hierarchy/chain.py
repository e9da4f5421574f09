"""Merging by the nearest-neighbour chain, on rows that are brought up to date only when read.

A cluster's row holds, for every other cluster, the weighted sum of the distances between their
members (for complete linkage, the largest). A merge adds two rows and is written to a log; any
other row catches up with the log when the chain next reaches it. So no column is ever written,
each row of the matrix is read once, and only the clusters in use need a working row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel, kernel_part
from polars_seq.core.ties import MERGE_TIE
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import stop_if_abandoned

LINKAGES = ("ward", "ward_d", "average", "complete")
WARD, WARD_D, AVERAGE, COMPLETE = range(4)
_STRETCH = 256
_CELLS_BETWEEN_INTERRUPTS = 2**27
# The counters: merges done, the chain's length, and free working rows.
_DONE, _DEPTH, _N_FREE = range(3)


class Leaves(NamedTuple):
    """What is to be merged, and by which of `LINKAGES`. `rows` are theirs in `values`."""

    values: Block
    rows: Array
    weight: Floats
    linkage: int


def merge_by_chain(leaves: Leaves, advance: Callable[[float], object]) -> tuple[Integers, Floats]:
    """Merge leaves of positive weight until one cluster is left, advancing a progress bar.

    Returns the merges in the order found, each as the first leaves of its two clusters, and their
    costs: heights, but squared for ``"ward"``.
    """
    n = len(leaves.rows)
    size = leaves.weight.copy()
    spread = np.zeros(n)
    merges = np.zeros((n - 1, 2), dtype=np.uint32)
    costs = np.zeros(n - 1)
    slot = np.full(n, -1)
    seen, chain, free = np.zeros((3, n), dtype=np.int64)
    in_chain = np.zeros(n, dtype=np.bool_)
    counters = np.zeros(3, dtype=np.int64)
    rows = np.empty((0, n))
    scratch = np.empty(n + n // _STRETCH + 1)
    while (done := int(counters[_DONE])) < n - 1:
        stop_if_abandoned()
        if counters[_N_FREE] == 0:
            larger = working_array((_more_rows(len(rows), n), n), np.float64)
            larger[: len(rows)] = rows
            counters[_N_FREE] = added = len(larger) - len(rows)
            free[:added] = np.arange(len(rows), len(larger))[::-1]
            rows = larger
        stop = min(n - 1, done + 1 + _CELLS_BETWEEN_INTERRUPTS // n)
        _follow_chain(
            *leaves, stop, rows, slot, seen, free,
            size, spread, chain, in_chain, counters, scratch, merges, costs,
        )  # fmt: skip
        advance(int(counters[_DONE]) - done)
    return merges.astype(np.int64), costs


def _more_rows(height: int, n: int) -> int:
    """Return how many working rows to have next. Untouched ones are free, but growing copies."""
    fitting = settings().memory_limit // (8 * n)
    wanted = max(4, min(fitting // 8, 2**25 // n), 2 * height)
    # The square may hold half the memory, so past a quarter, ask for enough to get a file.
    return min(n, wanted if wanted <= fitting // 4 else max(wanted, fitting // 2 + 1))


@kernel
def _follow_chain(
    values: Block,
    index: Array,
    weight: Floats,
    linkage: int,
    stop: int,
    rows: Floats,
    slot: Integers,
    seen: Integers,
    free: Integers,
    size: Floats,
    spread: Floats,
    chain: Integers,
    in_chain: Array,
    counters: Integers,
    scratch: Floats,
    merges: Array,
    costs: Floats,
) -> None:
    """Go on until `stop` merges are done or the working rows run out.

    A cluster goes by its first unit. `slot` is its working row, and `seen` how much of the log
    that row reflects. `spread` is its variance, or minus infinity once it has been absorbed.
    """
    done, depth, n_free = counters
    while done < stop:
        if depth == 0:
            chain[0] = 0
            in_chain[0] = True
            depth = 1
        top = chain[depth - 1]
        if slot[top] < 0:
            if n_free == 0:
                break
            n_free -= 1
            slot[top] = free[n_free]
            _read_row(values[index[top]], index, weight, weight[top], linkage, rows[slot[top]])
        row = rows[slot[top]]
        _catch_up(row, merges[seen[top] : done], linkage)
        seen[top] = done
        nearest, tied = _nearest(row, top, size, spread, linkage, scratch)
        previous = chain[max(depth - 2, 0)]
        if depth == 1 or not (scratch[previous] <= tied or in_chain[nearest]):
            chain[depth] = nearest
            in_chain[nearest] = True
            depth += 1
            continue
        other = rows[slot[previous]]
        kept = min(top, previous)
        gone = max(top, previous)
        merges[done, 0] = kept
        merges[done, 1] = gone
        costs[done] = scratch[previous]
        _catch_up(other, merges[seen[previous] : done], linkage)
        _combine(row, other, linkage)
        _catch_up(row, merges[done : done + 1], linkage)
        free[n_free] = slot[previous]
        slot[kept] = slot[top]
        in_chain[top] = in_chain[previous] = False
        done += 1
        depth -= 2
        n_free += 1
        seen[kept] = done
        size[kept] += size[gone]
        spread[gone] = -np.inf
        if linkage <= WARD_D:
            spread[kept] = row[kept] / (2 * size[kept] * size[kept])
    counters[_DONE] = done
    counters[_DEPTH] = depth
    counters[_N_FREE] = n_free


@kernel_part
def _read_row(
    source: Block, index: Array, weight: Floats, own: float, linkage: int, row: Floats
) -> None:
    for j in range(len(row)):
        row[j] = source[index[j]]
    if linkage == WARD:
        for j in range(len(row)):
            row[j] *= row[j] * (own * weight[j])
    elif linkage != COMPLETE:
        for j in range(len(row)):
            row[j] *= own * weight[j]


@kernel
def _catch_up(row: Floats, merges: Array, linkage: int) -> None:
    if linkage == COMPLETE:
        for step in range(len(merges)):
            row[merges[step, 0]] = max(row[merges[step, 0]], row[merges[step, 1]])
    else:
        for step in range(len(merges)):
            row[merges[step, 0]] += row[merges[step, 1]]


@kernel_part
def _combine(row: Floats, other: Floats, linkage: int) -> None:
    for j in range(len(row)):
        row[j] = max(row[j], other[j]) if linkage == COMPLETE else row[j] + other[j]


@kernel_part
def _nearest(
    row: Floats, top: int, size: Floats, spread: Floats, linkage: int, scratch: Floats
) -> tuple[int, float]:
    """Write the cost of each merge to `scratch`; return the first cheapest, and the tie's bound."""
    n = len(row)
    own_size = size[top]
    own_spread = spread[top]
    spread[top] = -np.inf
    if linkage <= WARD_D:
        # Ward's cost is 2ab / (a + b) times the squared distance between the centroids of clusters
        # of weights a and b. That distance is row[j] / ab less the two clusters' variances.
        for j in range(n):
            excess = row[j] - own_size * size[j] * (own_spread + spread[j])
            scratch[j] = abs(2 * excess / (own_size + size[j]))
    elif linkage == AVERAGE:
        for j in range(n):
            scratch[j] = abs(row[j] / (own_size * size[j]) - spread[j])
    else:
        for j in range(n):
            scratch[j] = abs(row[j] - spread[j])
    spread[top] = own_spread
    # Floats that are not negative sort as their bits do, and a minimum of integers is vectorised.
    minima = scratch[n:]
    least = np.inf
    for stretch in range(len(minima)):
        part = scratch[stretch * _STRETCH : min(n, (stretch + 1) * _STRETCH)]
        bits = 0x7FF0000000000000  # Infinity.
        for j in range(len(part)):
            bits = min(bits, np.float64(part[j]).view(np.int64))  # type: ignore[assignment]
        minima[stretch] = np.int64(bits).view(np.float64)
        least = min(least, minima[stretch])
    tied = least * (1 + MERGE_TIE)
    nearest = 0
    while minima[nearest // _STRETCH] > tied:
        nearest += _STRETCH
    while scratch[nearest] > tied:
        nearest += 1
    return nearest, tied
