"""Computing a whole matrix, tile by tile, into a memory-mapped file within the disk budget."""

from __future__ import annotations

import contextlib
import shutil
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Block
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.scratch import create_mapped, scratch_folder, scratch_path
from polars_seq.matrices.tasks import run_tasks

Store = bool | Literal["auto"]
_TILE_ROWS = 8192
_TASK_SECONDS = 0.5
_SMALL_JOB_SECONDS = 0.02

_files: dict[Matrix, Path] = {}  # The least recently stored first.
_lock = threading.Lock()


@dataclass(frozen=True)
class Tile:
    """Rows `top` to `bottom` by columns `left` to `right`; only its upper cells count."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def n_pairs(self) -> float:
        below = max(0, self.bottom - self.left) ** 2 / 2
        return (self.bottom - self.top) * (self.right - self.left) - below


def store_matrix(matrix: Matrix, store: Store) -> None:
    """Compute and keep a matrix, if `store` is true or if it is ``"auto"`` and there is room."""
    check_choice("store", store, ("auto", True, False))
    with matrix.lock:
        if not store or matrix.values is not None or not len(matrix):
            return
        n_bytes = 4 * len(matrix) ** 2
        path = scratch_path(".matrix")
        values = None
        with _lock, contextlib.suppress(OSError):
            if _make_room(n_bytes):
                values = create_mapped(path, (len(matrix), len(matrix)), np.float32)
        if values is None and store == "auto":
            return
        if values is None:
            raise SeqError(
                f"The matrix of {len(matrix):,} distinct sequences needs {n_bytes / 1e9:.3g} GB, "
                f"more than {path.parent} has room for. Use store='auto' to compute distances as "
                "they are needed, or set ps.Config(disk_limit=..., scratch=...)."
            )
        try:
            fill_tiles(matrix, values, tiles_of(matrix))
        except BaseException:
            _remove(path)
            raise
        values.flags.writeable = False
        matrix.values = values
        with _lock:
            _files[matrix] = path


def _make_room(n_bytes: int) -> bool:
    """Evict the oldest files until a new one fits the budget; False if it never would."""
    used = sum(4 * len(matrix) ** 2 for matrix in _files)
    budget = settings().disk_limit
    if budget is None:
        budget = (shutil.disk_usage(scratch_folder()).free + used) // 2
    if n_bytes > budget:
        return False
    while used + n_bytes > budget:
        oldest = next(iter(_files))
        evict(oldest)
        used -= 4 * len(oldest) ** 2
    return True


def evict(matrix: Matrix) -> None:
    """Remove a matrix's scratch file; its handles stay valid, and its blocks are recomputed."""
    if (path := _files.pop(matrix, None)) is not None:
        matrix.values = None
        _remove(path)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows keeps a mapped file until exit.
        path.unlink()


def tiles_of(matrix: Matrix) -> list[Tile]:
    """Cover the upper triangle with tall tiles, the largest first so that threads end together."""
    n, seconds_per_pair = len(matrix), matrix.engine.seconds_per_pair
    n_strips = 1 if n * n * seconds_per_pair < 2 * _SMALL_JOB_SECONDS else 5 * settings().threads
    width = min(n / n_strips, _TASK_SECONDS / (seconds_per_pair * min(n, _TILE_ROWS)), 2048)
    width = min(width, settings().memory_limit / (64 * settings().threads * _TILE_ROWS))
    step = 32 * max(1, int(np.ceil(width / 32)))
    tiles = [
        Tile(top, min(top + _TILE_ROWS, left + step, n), left, min(left + step, n))
        for left in range(0, n, step)
        for top in range(0, min(left + step, n), _TILE_ROWS)
    ]
    return sorted(tiles, key=lambda tile: -tile.n_pairs)


def compute_tile(matrix: Matrix, tile: Tile) -> Block:
    """Return a tile, of which the cells on and above the matrix's diagonal are set."""
    block = np.empty((tile.bottom - tile.top, tile.right - tile.left), dtype=np.float32)
    rows, columns = np.arange(tile.top, tile.bottom), np.arange(tile.left, tile.right)
    matrix.engine.fill(rows, columns, block, True)
    return block


def fill_tiles(matrix: Matrix, values: Block, tiles: list[Tile]) -> None:
    """Compute tiles and write each, with its mirror image, into a square array."""

    def fill(tile: Tile) -> None:
        _place(compute_tile(matrix, tile), tile.top, tile.left, values)

    tasks = [partial(fill, tile) for tile in tiles]
    run_tasks(tasks, "Distances", sizes=[tile.n_pairs for tile in tiles])


@kernel
def _place(block: Block, top: int, left: int, values: Block) -> None:
    height, width = block.shape
    for i in range(height):
        first = max(0, top + i - left)
        source, target = block[i, first:], values[top + i, left + first :]
        for j in range(width - first):
            target[j] = source[j]
    # The mirror image goes in bands of rows, whose cache lines serve many columns each.
    for band in range(0, height, 256):
        for j in range(width):
            column, target = block[band:, j], values[left + j, top + band :]
            for i in range(min(256, height - band, left + j - top - band)):
                target[i] = column[i]
