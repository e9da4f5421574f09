"""Filling a square array with a whole matrix: each tile, and its mirror image."""

import mmap
from functools import partial

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.tiles import Tile, compute_tiles, tall_tiles
from polars_seq.measures.kernels.vectors import copy_transposed, lanes_of

_LANES = lanes_of(np.float32)
# Copies go in bands of rows, whose cache lines serve many columns each.
_BAND = 256
_CELLS_WORTH_THREADS = 30_000_000


def fill_square(matrix: Matrix, values: Block) -> None:
    """Compute a whole matrix into a square array."""
    tiles = tall_tiles(matrix)
    if not tiles or tiles[0].order is None:
        _touch_pages(values)
        compute_tiles(matrix, tiles, partial(_place, values))
        return

    def scatter(tile: Tile, block: Block) -> None:
        rows = tile.rows.astype(np.uint32)
        _scatter_transposed(block, tile.left - tile.top, rows, tile.columns, values)

    compute_tiles(matrix, tiles, scatter)
    places = np.argsort(tiles[0].order).astype(np.int32)
    bands = [partial(_complete, values, places, top) for top in range(0, len(values), _BAND)]
    run_tasks(bands, "Distances")


def _touch_pages(values: Block) -> None:
    """Share out the fresh pages. Tall tiles span the same ones, and would queue for each."""
    if values.size < _CELLS_WORTH_THREADS:
        return
    on_each_page = values[:, :: mmap.PAGESIZE // values.itemsize]
    bands = np.split(on_each_page, range(_BAND, len(values), _BAND))
    run_tasks([partial(np.copyto, band, 0) for band in bands], "Distances")


def _place(values: Block, tile: Tile, block: Block) -> None:
    """Copy a tile and its mirror image, which overwrites what was copied below the diagonal."""
    for top in range(tile.top, tile.bottom, _BAND):
        band = block[top - tile.top : top - tile.top + _BAND]
        left = max(tile.left, top)
        values[top : top + len(band), left : tile.right] = band[:, left - tile.left :]
        mirror(band, tile.left - top, values, tile.left, top)


@kernel
def mirror(block: Block, diagonal: int, values: Block, top: int, left: int) -> None:
    """Write a block's cells with ``i < j + diagonal``, transposed, from ``values[top, left]``."""
    height, width = block.shape
    for band in range(0, height, _BAND):
        for first in range(0, width, _LANES):
            last = min(first + _LANES, width)
            stop = min(band + _BAND, height)
            start = band
            while last - first == _LANES and start + _LANES <= min(stop, first + diagonal):
                copy_transposed(block, (start, first), values, (top + first, left + start))
                start += _LANES
            for j in range(first, last):
                for i in range(start, min(stop, j + diagonal)):
                    values[top + j, left + i] = block[i, j]


@kernel
def _scatter_transposed(
    block: Block, diagonal: int, rows: Array, columns: Array, values: Block
) -> None:
    """Write a block's cells with ``i <= j + diagonal`` to ``values[columns[j], rows[i]]``."""
    height, width = block.shape
    for band in range(0, height, _BAND):
        places = rows[band:]
        for j in range(width):
            column = block[band:, j]
            target = values[columns[j]]
            for i in range(min(_BAND, height - band, diagonal + j + 1 - band)):
                target[places[i]] = column[i]


@kernel
def _complete(values: Block, places: Array, top: int) -> None:
    """Make a band of rows and columns symmetric, from the row that has the later place."""
    n = len(values)
    for left in range(top, n, _LANES):
        for i in range(top, min(top + _BAND, left + _LANES, n)):
            for j in range(max(left, i), min(left + _LANES, n)):
                own = values[np.uint64(i), np.uint64(j)]
                other = values[np.uint64(j), np.uint64(i)]
                value = own if places[np.uint64(i)] > places[np.uint64(j)] else other
                values[np.uint64(i), np.uint64(j)] = value
                values[np.uint64(j), np.uint64(i)] = value
