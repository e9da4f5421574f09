"""Computing a whole matrix: its upper triangle in tiles, each with its mirror image."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Block
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import computing_threads, run_tasks, stream_tasks

_TILE_ROWS = 8192
_TILE_COLUMNS = 1056
_LARGEST_SQUARE = 4064
_TASK_SECONDS = 0.5
_SMALL_JOB_SECONDS = 0.02


@dataclass(frozen=True)
class Tile:
    """Rows `top` to `bottom` by columns `left` to `right`; only its upper cells count."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def n_pairs(self) -> float:
        return math.prod(self.shape) - max(0, self.bottom - self.left) ** 2 / 2


def tall_tiles(matrix: Matrix) -> list[Tile]:
    """Cover the upper triangle with tall tiles, the largest first so that threads end together.

    Engines share work among the rows of a tile, so tall ones are the quickest to compute.
    """
    n = len(matrix)
    most_cells = _most_cells(matrix)
    height = min(n, _TILE_ROWS, max(32, int(most_cells) // 32))
    step = _whole_vectors(min(n / _n_strips(matrix), most_cells / height, _TILE_COLUMNS))
    tiles = [
        Tile(top, min(top + height, left + step, n), left, min(left + step, n))
        for left in range(0, n, step)
        for top in range(0, min(left + step, n), height)
    ]
    return sorted(tiles, key=lambda tile: -tile.n_pairs)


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
    rows = np.arange(tile.top, tile.bottom)
    columns = np.arange(tile.left, tile.right)
    matrix.fill(rows, columns, block, True)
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
            own.buffer = np.zeros(most_cells, dtype=np.float32)
        out = own.buffer[: math.prod(tile.shape)].reshape(tile.shape)
        keep(tile, compute_tile(matrix, tile, out))

    tasks = [partial(compute, tile) for tile in tiles]
    run_tasks(tasks, "Distances", sizes=[tile.n_pairs for tile in tiles])


def fill_square(matrix: Matrix, values: Block) -> None:
    """Compute a whole matrix into a square array."""

    def place(tile: Tile, block: Block) -> None:
        target = values[tile.top : tile.bottom, tile.left : tile.right]
        n_whole = max(0, tile.left - tile.top)  # The diagonal crosses the later rows.
        target[:n_whole] = block[:n_whole]
        height, width = block[n_whole:].shape
        below = np.tri(height, width, tile.top + n_whole - tile.left - 1, bool)
        np.copyto(target[n_whole:], block[n_whole:], where=~below)
        mirror(block, tile.left - tile.top, values, tile.left, tile.top)

    compute_tiles(matrix, tall_tiles(matrix), place)


@kernel
def mirror(block: Block, diagonal: int, values: Block, top: int, left: int) -> None:
    """Write a block's cells with ``i < j + diagonal``, transposed, from ``values[top, left]``."""
    height, width = block.shape
    # In bands of rows, whose cache lines serve many columns each.
    for band in range(0, height, 256):
        for j in range(width):
            column = block[band:, j]
            target = values[top + j, left + band :]
            for i in range(min(256, height - band, diagonal + j - band)):
                target[i] = column[i]
