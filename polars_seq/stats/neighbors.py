"""What lies near each row of a block of distances: the nearest k, or the weight within a radius."""

import numpy as np

from polars_seq.core.jit import kernel, kernel_reordering
from polars_seq.core.typing import Block, Floats, Integers

_STRETCH = 64


def nearest_columns(
    block: Block, k: int, diagonal: int, *, with_own: bool = False
) -> tuple[Integers, Block]:
    """Return each row's k nearest columns, and their distances. Ties go to the first column.

    `diagonal` is the column of the first row's own case, which is a neighbour only `with_own`.
    Places left unfilled are infinitely far.
    """
    nearest = np.zeros((len(block), k), dtype=np.int64)
    distances = np.full((len(block), k), np.inf, dtype=np.float32)
    _keep_nearest(block, diagonal, with_own, nearest, distances)
    return nearest, distances


@kernel
def _keep_nearest(
    block: Block, diagonal: int, with_own: bool, nearest: Integers, distances: Block
) -> None:
    last = nearest.shape[1] - 1
    for i in range(len(block)):
        own = -1 if with_own else diagonal + i
        worst = distances[i, last]
        # Sorted sequences resemble those next to them, so starting there saves most insertions.
        first = min(max(diagonal + i - last, 0), block.shape[1])
        for low, high in ((first, block.shape[1]), (0, first)):
            for left in range(low, high, _STRETCH):
                stretch = block[i, left : min(left + _STRETCH, high)]
                any_near = False
                for j in range(len(stretch)):  # Vectorised, and most stretches end here.
                    any_near |= stretch[j] <= worst
                for j in range(len(stretch) if any_near else 0):
                    found = (stretch[j], left + j)
                    if stretch[j] <= worst and left + j != own:
                        place = last + 1
                        while place and found < (distances[i, place - 1], nearest[i, place - 1]):
                            place -= 1
                            if place < last:
                                distances[i, place + 1] = distances[i, place]
                                nearest[i, place + 1] = nearest[i, place]
                            distances[i, place], nearest[i, place] = found
                        worst = distances[i, last]


def weight_within(radius: float, weight: Floats, start: int, block: Block) -> Floats:
    """Return the weight of the columns that are at most `radius` from each row: a panel reducer."""
    sums = np.empty(len(block))
    _weight_within(block, weight, radius, sums)
    return sums


@kernel_reordering
def _weight_within(block: Block, weight: Floats, radius: float, sums: Floats) -> None:
    for row in range(len(block)):
        total = 0.0
        for column in range(len(weight)):
            total += weight[column] * (block[row, column] <= radius)
        sums[row] = total
