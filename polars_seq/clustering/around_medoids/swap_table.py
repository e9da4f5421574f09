"""The objective of every possible next move of PAM, kept up to date as the medoids change.

With ``near`` and ``second`` a case's distances to its two closest medoids, adding candidate c
gives the objective ``added[c] = sum(w * min(d, near))``. Also removing medoid m adds
``removal[m, c] = sum(w * (min(d, second) - min(d, near)))`` over m's cases. A move changes the two
closest medoids of only some cases, about 3 in k, and only their rows are read again. Each column
is summed in row order, so the work is vectorised across candidates and splits freely by columns.
"""

from functools import partial

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View

_CELLS_WORTH_THREADS = 30_000_000
_STRIP_COLUMNS = 4096
_BLOCK_CELLS = 8_000_000


class SwapTable:
    """The sums above, for up to k medoids. `square` is the view's matrix, if it is at hand."""

    def __init__(self, view: View, square: Block | None, weight: Floats, k: int) -> None:
        self._view = view
        self._square = square
        self._weight = weight
        self.added = np.zeros(len(view))
        self.removal = np.zeros((k, len(view)))
        # What each case now contributes with: its closest medoid, then `near` and `second`.
        self._closest = np.zeros(len(view), dtype=np.int64)
        self._limits = np.zeros((len(view), 2), dtype=np.float32)

    @property
    def objective(self) -> float:
        return float(np.sum(self._weight * self._limits[:, 0]))

    def update(self, to_medoids: Block, *, removals: bool = True) -> None:
        """Bring the sums up to date with the medoids' rows; `removal` only if asked."""
        closest = np.empty_like(self._closest)
        limits = np.empty_like(self._limits)
        _two_closest(to_medoids, closest, limits)
        if not removals:
            limits[:, 1] = limits[:, 0]
        moved = (closest != self._closest) | (limits[:, 0] != self._limits[:, 0])
        moved |= limits[:, 1] != self._limits[:, 1]
        changed = np.flatnonzero(moved & (self._weight > 0))
        change = (self._weight, self._closest, self._limits, closest, limits)
        sums = (self.added, self.removal)
        n = len(self._view)
        threads = settings().threads

        def update_strip(left: int, right: int) -> None:
            if self._square is not None:
                _update(self._square, changed, left, changed, left, right, change, sums)
                return
            cells = min(_BLOCK_CELLS, settings().memory_limit // (32 * threads))
            height = max(1, cells // (right - left))
            for start in range(0, len(changed), height):
                cases = changed[start : start + height]
                block = self._view.block(cases, slice(left, right))
                _update(block, np.arange(len(cases)), 0, cases, left, right, change, sums)

        n_strips = threads if len(changed) * n >= _CELLS_WORTH_THREADS else 1
        if self._square is None:
            n_strips *= -(-n // (n_strips * _STRIP_COLUMNS))
        width = -(-n // n_strips)
        strips = [partial(update_strip, left, min(left + width, n)) for left in range(0, n, width)]
        run_tasks(strips, "PAM")
        self._closest = closest
        self._limits = limits


@kernel
def _two_closest(to_medoids: Block, closest: Integers, limits: Block) -> None:
    for case in range(len(closest)):
        near = second = np.float32(np.inf)
        best = 0
        for medoid in range(len(to_medoids)):
            distance = to_medoids[medoid, case]
            second = min(second, max(near, distance))
            best = medoid if distance < near else best
            near = min(near, distance)
        closest[case] = best
        limits[case, 0] = near
        limits[case, 1] = second


@kernel
def _update(
    block: Block,
    rows: Integers,
    offset: int,
    cases: Integers,
    left: int,
    right: int,
    change: tuple[Floats, Integers, Block, Integers, Block],
    sums: tuple[Floats, Floats],
) -> None:
    """Move each case's terms in the columns `left` to `right` from its old limits to its new."""
    weight, old_closest, old_limits, closest, limits = change
    added, removal = sums
    for i, case in enumerate(cases):
        distances = block[rows[i], offset:]
        w = weight[case]
        old_near, old_second = old_limits[case]
        near, second = limits[case]
        same = near == old_near and closest[case] == old_closest[case]
        if not same:
            _shift(added[left:right], distances, w, old_near, near)
            _shift(removal[old_closest[case], left:right], distances, w, old_second, old_near)
        old_cap = old_second if same else near
        _shift(removal[closest[case], left:right], distances, w, old_cap, second)


@kernel
def _shift(sums: Floats, distances: Block, weight: float, old_cap: float, cap: float) -> None:
    if cap != old_cap:
        for j in range(len(sums)):
            d = distances[j]
            sums[j] += weight * (
                np.float64(d if d < cap else cap) - (d if d < old_cap else old_cap)
            )
