"""Computing the upper triangle of a matrix in tiles, on threads or on a cluster."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.typing import Block, Integers
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import computing_threads, run_tasks, stream_tasks
from polars_seq.measures.kernels.vectors import aligned_vectors, lanes_of
from polars_seq.measures.recipes.recipe import row_costs

_TILE_ROWS = 8192
_TILE_COLUMNS = 1056
_LARGEST_SQUARE = 4064
_TASK_SECONDS = 0.5
_SMALL_JOB_SECONDS = 0.02
# Putting reordered distances in their places takes about a nanosecond more for each pair.
_WORTH_ORDERING_SECONDS = 1e-8


@dataclass(frozen=True, eq=False)
class Tile:
    """Rows `top` to `bottom` by columns `left` to `right`; only its upper cells count."""

    top: int
    bottom: int
    left: int
    right: int
    order: Integers | None = None
    """The matrix's rows in the order that the bounds refer to, if that is not their own."""

    @property
    def rows(self) -> Integers:
        return self._between(self.top, self.bottom)

    @property
    def columns(self) -> Integers:
        return self._between(self.left, self.right)

    def _between(self, start: int, stop: int) -> Integers:
        return np.arange(start, stop) if self.order is None else np.sort(self.order[start:stop])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def n_pairs(self) -> float:
        return math.prod(self.shape) - max(0, self.bottom - self.left) ** 2 / 2


def tall_tiles(matrix: Matrix) -> list[Tile]:
    """Cover the upper triangle with tall tiles, the largest first so that threads end together.

    Engines share work among the rows of a tile, so tall ones are the quickest to compute. Where
    an engine's time depends on the rows, the cheap sequences come first, and so are mostly rows.
    """
    n = len(matrix)
    most_cells = _most_cells(matrix)
    height = min(n, _TILE_ROWS, max(32, int(most_cells) // 32))
    step = _whole_vectors(min(n / _n_strips(matrix), most_cells / height, _TILE_COLUMNS))
    order = _cheap_first(matrix, step)
    tiles = []
    for left in range(0, n, step):
        right = min(left + step, n)
        # Rows are computed in the matrix's order, so a triangle takes none from another strip.
        cuts = sorted({*range(0, right, height), right, 0 if order is None else left})
        tiles += [Tile(top, bottom, left, right, order) for top, bottom in pairwise(cuts)]
    return sorted(tiles, key=lambda tile: -tile.n_pairs)


def _cheap_first(matrix: Matrix, step: int) -> Integers | None:
    """Order the rows by cost, but within each strip as in the matrix; None if it does not pay."""
    if matrix.engine.seconds_per_pair < _WORTH_ORDERING_SECONDS or len(matrix) <= step:
        return None
    costs = row_costs(matrix.engine)
    if costs is None:
        return None
    strips = np.split(np.argsort(costs, kind="stable"), range(step, len(matrix), step))
    return np.concatenate([np.sort(strip) for strip in strips])


def square_side(matrix: Matrix) -> int:
    """Return the side of square tiles, which need the fewest writes to a file."""
    per_thread = len(matrix) / math.sqrt(2 * _n_strips(matrix) - 1)
    return _whole_vectors(min(per_thread, math.sqrt(_most_cells(matrix)), _LARGEST_SQUARE))


def _n_strips(matrix: Matrix) -> int:
    is_small = len(matrix) ** 2 / 2 * matrix.engine.seconds_per_pair < _SMALL_JOB_SECONDS
    return 1 if is_small else 5 * computing_threads()


def _most_cells(matrix: Matrix) -> float:
    """Bound a tile by the memory limit, and by the time that an interrupt has to wait."""
    in_memory = settings().memory_limit / (64 * settings().threads)
    return min(in_memory, _TASK_SECONDS / matrix.engine.seconds_per_pair)


def _whole_vectors(width: float) -> int:
    """Round up to whole vectors, avoiding the strides whose rows share a cache set."""
    columns = 32 * max(1, math.ceil(width / 32))
    return columns if columns % 256 else columns + 32


def compute_tile(matrix: Matrix, tile: Tile, out: Block | None = None) -> Block:
    """Return a tile, of which the cells on and above the matrix's diagonal are set."""
    block = np.zeros(tile.shape, dtype=np.float32) if out is None else out
    matrix.fill(tile.rows, tile.columns, block, upper=tile.bottom > tile.left)
    return block


def compute_tiles(
    matrix: Matrix, tiles: Sequence[Tile], keep: Callable[[Tile, Block], None]
) -> None:
    """Compute tiles, here or on a cluster, and lend each block to `keep` on this machine."""
    if settings().scheduler is not None:
        blocks = stream_tasks(partial(compute_tile, matrix), tiles, "Distances", remote=True)
        for tile, block in zip(tiles, blocks, strict=True):
            keep(tile, np.require(block, requirements=["C", "W"]))
        return
    own = threading.local()  # A buffer for each thread: fresh pages cost as much as the copying.
    most_cells = max((math.prod(tile.shape) for tile in tiles), default=0)

    def compute(tile: Tile) -> None:
        if not hasattr(own, "buffer"):
            own.buffer = aligned_vectors(most_cells // lanes_of(np.float32) + 1, np.float32)
        out = own.buffer[: math.prod(tile.shape)].reshape(tile.shape)
        keep(tile, compute_tile(matrix, tile, out))

    tasks = [partial(compute, tile) for tile in tiles]
    run_tasks(tasks, "Distances", sizes=[tile.n_pairs for tile in tiles])
