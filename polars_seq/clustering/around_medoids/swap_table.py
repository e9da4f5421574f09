"""The objective of every possible next move of PAM, kept up to date as the medoids change.

Let ``near`` and ``second`` be a case's distances to its two closest medoids, and d that to a
candidate. With the candidate added, the case costs ``w * min(d, near)``; with its own medoid also
removed, ``w * min(d, second)``. The table sums both costs over each medoid's cases. A move changes
the two closest medoids of only some cases, about 3 in k, and only their rows are read again. The
work is vectorised across candidates, and splits freely by columns.
"""

import math
from functools import partial
from itertools import combinations_with_replacement, pairwise

import numpy as np

from polars_seq.clustering.around_medoids import swap_kernels
from polars_seq.clustering.around_medoids.swap_kernels import Closest, Side
from polars_seq.core.config import settings
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.matrices.tasks import run_tasks, stream_tasks
from polars_seq.matrices.view import View

_CELLS_WORTH_THREADS = 30_000_000
_STRIP_COLUMNS = 4096
_BLOCK_CELLS = 2080**2  # Whole vectors, and rows that share no cache set.


def two_closest(to_medoids: Block) -> Closest:
    """Return each case's closest medoid, and the rows ``near`` and ``second``."""
    n = to_medoids.shape[1]
    closest = np.empty(n, dtype=np.int64), np.empty((2, n), dtype=np.float32)
    swap_kernels.find_closest(to_medoids, closest)
    return closest


class SwapTable:
    """The sums above, for k medoids. `square` is the view's matrix, if it is at hand."""

    def __init__(self, view: View, square: Block | None, weight: Floats, k: int) -> None:
        n = len(view)
        self._view = view
        self._square = square
        self._weight = weight
        self._sums = np.zeros((2, k, n))
        self._closest = np.zeros(n, dtype=np.int64), np.zeros((2, n), dtype=np.float32)
        self._threads = settings().threads
        self._block_cells = min(_BLOCK_CELLS, settings().memory_limit // (32 * self._threads))

    @property
    def objective(self) -> float:
        return float((self._weight * self._closest[1][0]).sum())

    def after_adding(self) -> Floats:
        """Return the objective with each candidate as one more medoid."""
        return np.asarray(self._sums[0].sum(axis=0))

    def after_swapping(self) -> Floats:
        """Return the objective with each medoid (a row) replaced by each candidate (a column)."""
        return np.asarray(self._sums[1] - self._sums[0] + self.after_adding())

    def best_swap(self, barred: Floats) -> tuple[int, int, float]:
        """Return the candidate, the medoid and the objective; `barred` is infinite, or else 0."""
        return swap_kernels.best_swap(self._sums, barred, np.empty((2, len(barred))))

    def update(self, to_medoids: Block, *, swaps: bool = True) -> None:
        """Bring the sums up to date with the medoids' rows; without `swaps`, only for adding."""
        k, n = to_medoids.shape
        closest = two_closest(to_medoids)
        if not swaps:
            closest[1][1] = 0
        keys = np.empty(n, dtype=np.int64)
        n_changed = swap_kernels.list_changes(self._weight, self._closest, closest, k, keys)
        if self._square is None and 2 * n_changed > n:
            self._sum_afresh(*closest)
        else:
            self._move_terms(np.sort(keys[:n_changed]) % n, closest)
        self._closest = closest

    def _move_terms(self, changed: Integers, closest: Closest) -> None:
        n = len(self._weight)
        move = partial(swap_kernels.move_terms, self._sums, self._weight, self._closest, closest)

        def move_in_strip(left: int, right: int) -> None:
            if self._square is not None:
                move(changed, left, right, self._square, changed, left)
                return
            height = max(1, self._block_cells // (right - left))
            for start in range(0, len(changed), height):
                cases = changed[start : start + height]
                block = self._view.block(cases, slice(left, right))
                move(cases, left, right, block, np.arange(len(cases)), 0)

        n_strips = self._threads if len(changed) * n >= _CELLS_WORTH_THREADS else 1
        if self._square is None:
            n_strips = max(n_strips, -(-n // _STRIP_COLUMNS))
        if n_strips == 1:  # Small searches make thousands of moves.
            move_in_strip(0, n)
            return
        edges = [n * strip // n_strips for strip in range(n_strips + 1)]
        run_tasks([partial(move_in_strip, *strip) for strip in pairwise(edges)], "PAM")

    def _sum_afresh(self, medoid: Integers, limits: Block) -> None:
        """Compute each distance once, and use it with either of the two as the candidate."""
        order = np.argsort(medoid, kind="stable")
        side = max(1, math.isqrt(self._block_cells))
        parts = np.split(order, range(side, len(order), side))
        tiles = list(combinations_with_replacement(parts, 2))

        def side_of(cases: Integers) -> Side:
            own = medoid[cases]
            starts = np.searchsorted(own, np.arange(own[0], own[-1] + 2))
            return starts, self._weight[cases], limits.take(cases, axis=1)

        def sum_tile(tile: tuple[Integers, Integers]) -> tuple[Floats, Floats]:
            return swap_kernels.tile_sums(self._view.block(*tile), *map(side_of, tile))

        def add(cases: Integers, candidates: Integers, sums: Floats) -> None:
            first, last = medoid[cases[[0, -1]]]
            self._sums[:, first : last + 1, candidates] += sums

        self._sums.fill(0)
        found = stream_tasks(sum_tile, tiles, "PAM")
        for (rows, columns), (down, across) in zip(tiles, found, strict=True):
            add(rows, columns, down)
            if rows is not columns:
                add(columns, rows, across)
