"""Where a matrix's values go: memory, a scratch file, an open study, or nowhere."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice, warn
from polars_seq.core.machine import after_fork, heap_limit
from polars_seq.matrices.matrix import Matrix, Stored
from polars_seq.matrices.matrix_file import MatrixFile, is_unfinished
from polars_seq.matrices.remote import computing_threads
from polars_seq.matrices.scratch import (
    create_mapped,
    file_lock,
    scratch_folder,
    scratch_path,
    stays_cached,
)
from polars_seq.matrices.tiles import fill_square

Store = bool | Literal["auto"]
_MOST_IN_MEMORY = 2_000_000_000
_DISK_BYTES_PER_SECOND = 500e6

study_folders: ContextVar[tuple[Path, ...]] = ContextVar("study_folders", default=())
"""The matrix folders of the studies that this thread is inside, the innermost last."""

# The matrices that count towards the limits, the oldest first, and whether each is in memory.
_claims: dict[Matrix, bool] = {}
_lock = threading.RLock()


def store_matrix(matrix: Matrix, store: Store) -> None:
    """Compute and keep a matrix, if `store` is true or if it is ``"auto"`` and that pays."""
    check_choice("store", store, ("auto", True, False))
    if not store or not len(matrix):
        return
    with matrix.lock:
        if matrix.values is None:
            _store(matrix, is_required=store != "auto")


def _store(matrix: Matrix, *, is_required: bool) -> None:
    if not is_required and not _is_worth_storing(matrix):
        return
    folders = study_folders.get()
    for folder in (*folders[-1:], None):
        try:
            if folder is None:
                _store_privately(matrix)
            else:
                _store_in_study(matrix, folder)
            return
        except OSError as error:
            problem = (
                f"The matrix of {len(matrix):,} distinct sequences needs "
                f"{matrix.n_bytes / 1e9:.3g} GB, and there is no room for it in "
                f"{folder or settings().scratch} ({error.strerror})."
            )
            if is_required:
                raise SeqError(
                    f"{problem} Use store='auto' to compute distances as they are needed, or set "
                    "ps.Config(disk_limit=..., scratch=...)."
                ) from error
            if folder is not None:
                warn(f"{problem} The work goes on, but cannot resume if it is interrupted.")


def load_later(matrix: Matrix, folder: Path) -> None:
    """Take a matrix's values from a study when they are first wanted: checking reads them all."""

    def load() -> None:
        if matrix.stored is not None:
            return
        file = MatrixFile(matrix, folder)
        if (stored := file.read()) is not None:
            _adopt(matrix, stored)
            return
        if file.path.exists() and not is_unfinished(file.path):
            warn(
                f"{file.path} is truncated or altered, so its distances are computed again. "
                "Save the table again to repair it."
            )
        _store(matrix, is_required=False)

    with matrix.lock:
        if matrix.stored is None:
            matrix.load = load


def evict(matrix: Matrix) -> None:
    """Drop a matrix's values; its handles stay valid, and its blocks are recomputed."""
    with _lock:
        _claims.pop(matrix, None)
        matrix.stored = None


def _is_worth_storing(matrix: Matrix) -> bool:
    """Values beyond the page cache come from the disk, which a quick engine outruns."""
    if matrix.n_bytes < 1e8 or stays_cached(matrix.n_bytes):
        return True
    return matrix.engine.seconds_per_pair / computing_threads() > 4 / _DISK_BYTES_PER_SECOND


def _store_privately(matrix: Matrix) -> None:
    shape = (len(matrix), len(matrix))
    with _claim(matrix) as in_memory:
        values = None
        if in_memory:
            with contextlib.suppress(MemoryError):
                values = np.empty(shape, dtype=np.float32)
        if values is None and stays_cached(2 * matrix.n_bytes):
            _claims[matrix] = False
            values = create_mapped(scratch_path(".matrix"), shape, np.float32)
        if values is not None:
            fill_square(matrix, values)
            values.flags.writeable = False
            matrix.stored = Stored(values)
            return
        file = MatrixFile(matrix, scratch_folder())
        try:
            file.compute()
            matrix.stored = Stored(file.map().values)
        finally:
            file.remove()


def _store_in_study(matrix: Matrix, folder: Path) -> None:
    """Compute what the study's file lacks. What an interrupted call finished stays there."""
    file, limit = MatrixFile(matrix, folder), settings().disk_limit
    if limit is not None and matrix.n_bytes > limit:
        raise OSError(errno.ENOSPC, "it is above the disk limit")
    if not os.access(folder, os.W_OK) and (stored := file.read()) is not None:
        _adopt(matrix, stored)
        return
    with file_lock(file.lock_path):
        file.compute()
        _adopt(matrix, file.map())


def _adopt(matrix: Matrix, mapped: Stored) -> None:
    """Use a study's file: a copy if it is small, which leaves the folder free to be moved."""
    with _lock:
        if in_memory := _fits_in_memory(matrix):
            _claims[matrix] = True
    if in_memory:
        mapped = Stored(mapped.values.copy())
        mapped.values.flags.writeable = False
    matrix.stored = mapped


def _fits_in_memory(matrix: Matrix) -> bool:
    """Memory spares a small matrix the file system's page faults; analyses get the most of it."""
    room = min(settings().memory_limit // 4, heap_limit() // 8, _MOST_IN_MEMORY)
    used = sum(other.n_bytes for other, in_memory in _claims.items() if in_memory)
    return used + matrix.n_bytes <= room


@contextlib.contextmanager
def _claim(matrix: Matrix) -> Iterator[bool]:
    """Set room aside while a matrix is computed, and yield whether that is in memory."""
    with _lock:
        if settings().disk_limit is not None or not _fits_in_memory(matrix):
            _make_room(matrix.n_bytes)
        in_memory = _claims[matrix] = _fits_in_memory(matrix)
    try:
        yield in_memory
    except BaseException:
        evict(matrix)
        raise


def _make_room(n_bytes: int) -> None:
    """Evict the oldest matrices until a new one fits the budget; OSError if it never would."""
    budget = settings().disk_limit
    counted = [other for other, in_memory in _claims.items() if budget is not None or not in_memory]
    used = sum(other.n_bytes for other in counted)
    if budget is None:
        budget = (shutil.disk_usage(scratch_folder()).free + used) // 2
    finished = [other for other in counted if other.stored is not None]
    if used - sum(other.n_bytes for other in finished) + n_bytes > budget:
        raise OSError(errno.ENOSPC, f"the budget is {budget / 1e9:.3g} GB")
    for oldest in finished:
        if used + n_bytes <= budget:
            break
        evict(oldest)
        used -= oldest.n_bytes


@after_fork
def _drop_unfinished_claims() -> None:
    global _lock
    _lock = threading.RLock()
    for matrix in [matrix for matrix in _claims if matrix.stored is None]:
        del _claims[matrix]
