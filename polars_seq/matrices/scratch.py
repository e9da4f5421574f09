"""The private folder that holds this process's matrices, and memory-mapped files in it."""

from __future__ import annotations

import atexit
import contextlib
import math
import mmap
import os
import shutil
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array

_folders: dict[tuple[int, Path], Path] = {}
_lock = threading.Lock()


def scratch_folder() -> Path:
    """Return this process's private (0700) folder, which is removed at exit."""
    parent = settings().scratch
    with _lock:
        folder = _folders.get((os.getpid(), parent))
        if folder is None or not folder.is_dir():
            try:
                parent.mkdir(parents=True, exist_ok=True)
                folder = Path(tempfile.mkdtemp(prefix="polars-seq-", dir=parent))
            except OSError as error:
                raise SeqError(
                    f"No scratch folder can be made in {parent}: {error.strerror}. "
                    "Choose another with ps.Config(scratch=...)."
                ) from error
            _folders[os.getpid(), parent] = folder
    return folder


@atexit.register
def _remove_folders() -> None:
    for (owner, _), folder in _folders.items():
        if owner == os.getpid():  # A forked child must leave its parent's files alone.
            shutil.rmtree(folder, ignore_errors=True)


def scratch_path(suffix: str) -> Path:
    """Return an unused path in the scratch folder."""
    return scratch_folder() / f"{uuid.uuid4().hex}{suffix}"


def create_mapped(path: Path, shape: tuple[int, ...], dtype: Any) -> Array:
    """Create a file of zeros and map it for writing; OSError if the disk lacks the room."""
    n_bytes = max(1, math.prod(shape) * np.dtype(dtype).itemsize)
    try:
        with path.open("x+b") as file:
            _reserve(file, n_bytes)
            mapping = mmap.mmap(file.fileno(), n_bytes)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    # Large pages save most of the page faults, where the file system has them.
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, dtype=dtype, count=math.prod(shape)).reshape(shape)


def _reserve(file: Any, n_bytes: int) -> None:
    """Claim the space now: running out of it under a mapping would kill the interpreter."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, n_bytes)
        return
    zeros = bytes(min(n_bytes, 2**24))
    for start in range(0, n_bytes, len(zeros)):
        file.write(zeros[: n_bytes - start])
    file.flush()


def working_array(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros: in memory if they take at most half the memory limit, and else on disk."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes <= settings().memory_limit // 2:
        return np.zeros(shape, dtype=dtype)
    path = scratch_path(".work")
    try:
        array = create_mapped(path, shape, dtype)
    except OSError as error:
        raise SeqError(
            f"A working file of {n_bytes / 1e9:.1f} GB cannot be made in {path.parent}: "
            f"{error.strerror}. Free some space, set ps.Config(scratch=...), or use a sample."
        ) from error
    with contextlib.suppress(PermissionError):  # Windows keeps a mapped file until exit.
        path.unlink()
    return array
