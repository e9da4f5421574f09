"""A matrix in a file, with a checksum for each square of a grid: verifiable and resumable.

``NAME.f32`` holds the whole matrix as little-endian float32, row by row. ``NAME.sums`` holds
little-endian int64s: the side of the squares, then a checksum for each, row by row, or -1 for
one that is not written yet. A square counts only if it matches its checksum, so a write that
was cut short anywhere, even by a power failure, costs just that square.

Files are written with ordinary calls. Through a mapping, a full disk would kill the interpreter,
and a matrix larger than memory would have its pages written many times over.
"""

import contextlib
import gc
import mmap
import os
import weakref
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.registry import registry
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.matrix import Matrix, Stored, evict
from polars_seq.matrices.scratch import file_lock, open_private, open_temporary, remove, reserve
from polars_seq.matrices.squares import mirror
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.tiles import Tile, compute_tiles, square_side

_UNWRITTEN = -1
_CHUNK_BYTES = 2**21
_COPIED_SIDE = 1056


class MatrixFile:
    """The file of one matrix in a folder. Writers hold the lock at `lock_path`."""

    def __init__(self, matrix: Matrix, folder: Path) -> None:
        self.matrix = matrix
        self.path = folder / f"{matrix.recipe.id}.f32"
        self._sums_path = self.path.with_suffix(".sums")
        self.lock_path = self.path.with_suffix(".lock")

    def remove(self) -> None:
        _remove_files(self.path)

    def is_whole(self) -> bool:
        """Read the file, and tell whether every square is there and matches its checksum."""
        progress = self._progress()
        return progress is not None and bool(progress[1].all())

    def read(self) -> Stored | None:
        """Check the file and map it; None if any of it is missing or altered."""
        try:
            stored = self.map()
        except (OSError, ValueError):  # ValueError: it is shorter than the mapping.
            return None
        return stored if self.is_whole() and stored.is_intact and stored.is_intact() else None

    def take(self) -> Stored:
        """Map a scratch file, which goes with the mapping."""
        remove(self._sums_path)
        with open_temporary(self.path, "rb") as file:
            return Stored(self._values(self._mapping(file)))

    def map(self) -> Stored:
        """Map the file unchecked, and watch it from now on."""
        with self.path.open("rb") as file:
            mapping = self._mapping(file)
            descriptor = os.dup(file.fileno())
        weakref.finalize(mapping, os.close, descriptor)
        first = _stamp(descriptor)
        return Stored(self._values(mapping), is_intact=lambda: _stamp(descriptor) == first)

    def _mapping(self, file: IO[bytes]) -> mmap.mmap:
        return mmap.mmap(file.fileno(), self.matrix.n_bytes, access=mmap.ACCESS_READ)

    def _values(self, mapping: mmap.mmap) -> Block:
        return np.frombuffer(mapping, dtype="<f4").reshape(len(self.matrix), -1)

    def compute(self) -> None:
        """Compute the squares that the file lacks; OSError if the disk lacks the room."""
        n = len(self.matrix)
        side, good = self._progress() or self._start(square_side(self.matrix))
        with self.path.open("r+b") as file:
            reserve(file, self.matrix.n_bytes)
        corners = (side * np.argwhere(np.triu(~(good & good.T)))).tolist()
        tiles = [Tile(top, min(top + side, n), left, min(left + side, n)) for top, left in corners]

        def keep(tile: Tile, block: Block) -> None:
            image = block if tile.top == tile.left else np.empty(block.shape[::-1], np.float32)
            mirror(block, tile.left - tile.top, image, 0, 0)
            self._write_square(block, tile.top, tile.left, side)
            if image is not block:
                self._write_square(image, tile.left, tile.top, side)

        compute_tiles(self.matrix, tiles, keep)

    def copy(self, values: Block) -> None:
        """Write the file from values at hand; OSError if the disk lacks the room."""
        side, _ = self._start(_COPIED_SIDE)
        with self.path.open("r+b") as file:
            reserve(file, self.matrix.n_bytes)

        def copy_band(top: int) -> Integers:
            with self.path.open("r+b") as file:
                file.seek(4 * top * len(values))
                file.write(values[top : top + side].data)
            return self._band_sums(top, side, lambda start, stop: values[start:stop])

        bands = [partial(copy_band, top) for top in range(0, len(values), side)]
        self._write_sums(0, np.concatenate(run_tasks(bands, "Saving distances")))

    def _start(self, side: int) -> tuple[int, Array]:
        """Begin new files, leaving the old ones intact for whoever has them mapped."""
        n_squares = -(-len(self.matrix) // side)
        self.remove()
        with open_private(self.path, "xb"), open_private(self._sums_path, "xb") as file:
            file.write(np.append(side, np.full(n_squares**2, _UNWRITTEN)).astype("<i8").data)
        return side, np.zeros((n_squares, n_squares), dtype=bool)

    def _progress(self) -> tuple[int, Array] | None:
        """Return the side of the squares and a mask of the sound ones, or None without a file."""
        with contextlib.suppress(OSError, ValueError, IndexError):
            record = np.frombuffer(self._sums_path.read_bytes(), dtype="<i8")
            side = int(record[0])
            if side > 0 and self.path.stat().st_size <= self.matrix.n_bytes:
                n_squares = -(-len(self.matrix) // side)
                sums = record[1:].reshape(n_squares, n_squares)
                checks = [partial(self._check_band, i * side, side, s) for i, s in enumerate(sums)]
                return side, np.array(run_tasks(checks, "Checking distances"))
        return None

    def _check_band(self, top: int, side: int, expected: Integers) -> Array:
        n = len(self.matrix)
        end = 4 * n * min(top + side, n)
        if (expected == _UNWRITTEN).all() or self.path.stat().st_size < end:
            return np.zeros(len(expected), dtype=bool)
        with self.path.open("rb") as file:
            file.seek(4 * n * top)

            def read(start: int, stop: int) -> Block:
                return np.frombuffer(file.read(4 * n * (stop - start)), "<f4").reshape(-1, n)

            return np.asarray(self._band_sums(top, side, read) == expected)

    def _band_sums(self, top: int, side: int, rows: Callable[[int, int], Block]) -> Integers:
        """Return the checksums of a row of squares, from a few whole rows at a time."""
        n = len(self.matrix)
        sums = {left: self._seed(top, left) for left in range(0, n, side)}
        height = max(1, min(_CHUNK_BYTES, settings().memory_limit // 64) // (4 * n))
        for start in range(top, min(top + side, n), height):
            chunk = rows(start, min(start + height, top + side, n))
            for left, so_far in sums.items():
                sums[left] = zlib.crc32(chunk[:, left : left + side].copy().data, so_far)
        return np.array(list(sums.values()), dtype=np.int64)

    def _seed(self, top: int, left: int) -> int:
        """Tie a checksum to its matrix and place, so that no other file can pass for this one."""
        return zlib.crc32(f"{self.matrix.recipe.id} {top} {left}".encode())

    def _write_square(self, block: Block, top: int, left: int, side: int) -> None:
        n = len(self.matrix)
        with self.path.open("r+b") as file:
            for number, row in enumerate(block, top):
                file.seek(4 * (number * n + left))
                file.write(row.data)
        checksum = zlib.crc32(block.data, self._seed(top, left))
        self._write_sums(top // side * -(-n // side) + left // side, np.array([checksum]))

    def _write_sums(self, first: int, sums: Integers) -> None:
        with self._sums_path.open("r+b") as file:
            file.seek(8 * (1 + first))
            file.write(sums.astype("<i8").data)


def matrix_files(folder: Path) -> dict[str, Path]:
    """Return the file of values of each matrix in a folder, by its recipe's id."""
    return {path.stem: path for path in sorted(folder.glob("*.f32"))}


def remove_matrix(folder: Path, recipe_id: str) -> bool:
    """Remove a matrix's files, unless some process is writing them."""
    try:
        with file_lock(folder / f"{recipe_id}.lock").acquire(blocking=False):
            _remove_files(folder / f"{recipe_id}.f32")
    except TimeoutError:
        return False
    return True


def _remove_files(values_path: Path) -> None:
    """Remove the checksums, without which the values count for nothing, and then the values."""
    remove(values_path.with_suffix(".sums"), values_path)
    matrix = registry.matrices.get(values_path.stem)
    if values_path.exists() and matrix is not None:  # Windows deletes no file that is mapped.
        if matrix.stored is not None and matrix.stored.is_intact is not None:
            evict(matrix)
        gc.collect()
        remove(values_path)


def discarded_matrices(folder: Path) -> list[str]:
    """Return the matrices whose removal stopped at their values, which a program had open."""
    files = matrix_files(folder)
    return [name for name, path in files.items() if not path.with_suffix(".sums").exists()]


def is_unfinished(values_path: Path) -> bool:
    """Tell, without checking the values, whether some square of a file is yet to be written."""
    try:
        record = np.frombuffer(values_path.with_suffix(".sums").read_bytes(), dtype="<i8")
    except (OSError, ValueError):
        return False
    return _UNWRITTEN in record


def _stamp(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns
