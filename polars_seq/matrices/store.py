"""Where a matrix's values go: a mapped scratch file, an open study, or nowhere."""

import contextlib
import errno
import gc
import math
import os
import shutil
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice, warn
from polars_seq.core.registry import bytes_allowed, registry
from polars_seq.matrices.matrix import Matrix, Stored, evict
from polars_seq.matrices.matrix_file import MatrixFile, is_unfinished
from polars_seq.matrices.scratch import (
    create_mapped,
    file_lock,
    scratch_folder,
    scratch_path,
    stays_cached,
)
from polars_seq.matrices.squares import fill_square
from polars_seq.matrices.tasks import computing_threads
from polars_seq.measures.recipes.recipe import Recipe

Store = bool | Literal["auto"]
Place = Literal["heap", "scratch", "study"]
# Each mapped matrix holds one or two files open, of which macOS allows a process 256.
_MOST_STORED = 48
# A matrix this small is not worth a file.
_SMALL_BYTES = 1_000_000
_DISK_BYTES_PER_SECOND = 500e6

study_folders: ContextVar[tuple[Path, ...]] = ContextVar("study_folders", default=())
"""The matrix folders of the studies that this thread is inside, the innermost last."""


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
    with matrix.lock:
        load = partial(_load, folder)
        if matrix.stored is None:
            matrix.load = load
        if _needs_a_function(matrix.recipe):
            matrix.reload = load


def _load(folder: Path, matrix: Matrix) -> None:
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
    matrix.reload = None
    _store(matrix, is_required=False)


def _needs_a_function(recipe: Recipe) -> bool:
    return recipe.engine == "custom" or any(map(_needs_a_function, recipe.parts))


def clear() -> None:
    """Free the memory and the scratch files of all the distances that this process has kept.

    No result changes. The distance columns of existing frames stay valid, and are computed again
    as they are needed; measure again, with ``overwrite=True``, to store one again. Without this
    call, old matrices are dropped as new ones need the room.

    Examples
    --------
    >>> careers = ps.datasets.careers(50, periods=24).seq.om()
    >>> ps.clear()
    >>> careers.seq.pam(3)["cluster"].n_unique()
    3
    """
    registry.entries.release_all()
    registry.matrices.release_all()
    gc.collect()
    for matrix in registry.matrices.items():
        with matrix.lock:
            evict(matrix)
            matrix.memo.clear()
            vars(matrix).pop("engine", None)


def _is_worth_storing(matrix: Matrix) -> bool:
    """Values beyond the page cache come from the disk, which a quick engine outruns."""
    if matrix.n_bytes < 1e8 or stays_cached(matrix.n_bytes):
        return True
    return matrix.engine.seconds_per_pair / computing_threads() > 4 / _DISK_BYTES_PER_SECOND


def _store_privately(matrix: Matrix) -> None:
    shape = (len(matrix), len(matrix))
    is_small = matrix.n_bytes <= min(_SMALL_BYTES, bytes_allowed())
    on_heap = is_small and settings().disk_limit is None  # A limit that is set covers every matrix.
    with _claim(matrix, "heap" if on_heap else "scratch"):
        if on_heap or stays_cached(2 * matrix.n_bytes):
            if on_heap:
                values = np.empty(shape, dtype=np.float32)
            else:
                values = create_mapped(scratch_path(".matrix"), shape, np.float32)
            fill_square(matrix, values)
            values.flags.writeable = False
            matrix.stored = Stored(values)
            return
        file = MatrixFile(matrix, scratch_folder())
        try:
            file.compute()
            matrix.stored = file.take()
        except BaseException:
            file.remove()
            raise


def _store_in_study(matrix: Matrix, folder: Path) -> None:
    """Compute what the study's file lacks. What an interrupted call finished stays there."""
    file = MatrixFile(matrix, folder)
    limit = settings().disk_limit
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
    on_heap = matrix.n_bytes <= bytes_allowed()
    with _claim(matrix, "heap" if on_heap else "study"):
        if on_heap:
            mapped = Stored(mapped.values.copy())
            mapped.values.flags.writeable = False
        matrix.stored = mapped


@contextlib.contextmanager
def _claim(matrix: Matrix, place: Place) -> Iterator[None]:
    """Set room aside while a matrix is computed, by evicting the oldest; OSError if too large."""
    with registry.lock:
        others = [other for other, own in registry.stored.items() if own == place]
        used = sum(other.n_bytes for other in others)
        budget = 2 * bytes_allowed() if place == "heap" else math.inf
        if place == "scratch":
            half_the_room = (shutil.disk_usage(scratch_folder()).free + used) // 2
            limit = settings().disk_limit
            budget = half_the_room if limit is None else limit
        finished = [other for other in others if other.stored is not None]
        unfinished = used - sum(other.n_bytes for other in finished)
        if place == "scratch" and unfinished + matrix.n_bytes > budget:
            raise OSError(errno.ENOSPC, f"the budget is {budget / 1e9:.3g} GB")
        for oldest in finished:
            if used + matrix.n_bytes > budget:
                evict(oldest)
                used -= oldest.n_bytes
        for oldest in list(registry.stored)[: -_MOST_STORED + 1]:
            evict(oldest)
        registry.stored[matrix] = place
    try:
        yield
    except BaseException:
        evict(matrix)
        raise
