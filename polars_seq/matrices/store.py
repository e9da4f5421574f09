"""Where a matrix's values go: a mapped scratch file, an open study, or nowhere."""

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
from polars_seq.core.machine import after_fork
from polars_seq.matrices.matrix import Matrix, Stored
from polars_seq.matrices.matrix_file import MatrixFile, is_unfinished
from polars_seq.matrices.scratch import (
    create_mapped,
    file_lock,
    scratch_folder,
    scratch_path,
    stays_cached,
)
from polars_seq.matrices.tasks import computing_threads
from polars_seq.matrices.tiles import fill_square

Store = bool | Literal["auto"]
_MOST_COPIED = 250_000_000
_DISK_BYTES_PER_SECOND = 500e6

study_folders: ContextVar[tuple[Path, ...]] = ContextVar("study_folders", default=())
"""The matrix folders of the studies that this thread is inside, the innermost last."""

# The matrices that count towards the disk limit, the oldest first.
_claims: dict[Matrix, None] = {}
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
    with _claim(matrix):
        if stays_cached(2 * matrix.n_bytes):
            values = create_mapped(scratch_path(".matrix"), shape, np.float32)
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
    if matrix.n_bytes <= min(_MOST_COPIED, settings().memory_limit // 8):
        mapped = Stored(mapped.values.copy())
        mapped.values.flags.writeable = False
    matrix.stored = mapped


@contextlib.contextmanager
def _claim(matrix: Matrix) -> Iterator[None]:
    """Set room aside while a matrix is computed."""
    with _lock:
        _make_room(matrix.n_bytes)
        _claims[matrix] = None
    try:
        yield
    except BaseException:
        evict(matrix)
        raise


def _make_room(n_bytes: int) -> None:
    """Evict the oldest matrices until a new one fits the budget; OSError if it never would."""
    budget = settings().disk_limit
    used = sum(other.n_bytes for other in _claims)
    if budget is None:
        budget = (shutil.disk_usage(scratch_folder()).free + used) // 2
    finished = [other for other in _claims if other.stored is not None]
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
