"""The private folder that holds this process's large arrays, and memory-mapped files in it."""

from __future__ import annotations

import atexit
import contextlib
import errno
import math
import mmap
import os
import platform
import shutil
import sys
import tempfile
import threading
import uuid
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from polars_seq.core.config import after_fork, settings
from polars_seq.core.errors import SeqError
from polars_seq.core.machine import total_memory
from polars_seq.core.typing import Array

if TYPE_CHECKING:
    from filelock import BaseFileLock

_PREFIX = "polars-seq-"
_OWNER_LOCK = "owner.lock"
_OWNER_HOST = "owner.host"

_folders: dict[Path, tuple[Path, BaseFileLock]] = {}
_lock = threading.Lock()


def scratch_folder() -> Path:
    """Return this process's private (0700) folder, which is removed at exit."""
    parent = settings().scratch
    with _lock:
        if parent not in _folders or not _folders[parent][0].is_dir():
            try:
                parent.mkdir(parents=True, exist_ok=True)
                _sweep(parent)
                folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
                lock = file_lock(folder / _OWNER_LOCK)
                lock.acquire()
                # Written last, so that no sweep takes a folder whose owner has yet to lock it.
                (folder / _OWNER_HOST).write_bytes(platform.node().encode())
                _folders[parent] = (folder, lock)
            except OSError as error:
                raise SeqError(
                    f"No scratch folder can be made in {parent}: {error.strerror}. "
                    "Choose another with ps.Config(scratch=...)."
                ) from error
        return _folders[parent][0]


def file_lock(path: Path) -> BaseFileLock:
    """Return a lock among processes, which the system releases when its holder dies."""
    from filelock import FileLock

    return FileLock(path, mode=0o600, thread_local=False)


def _sweep(parent: Path) -> None:
    """Remove the folders of this host's dead processes; another host's locks may not show."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # Among them, the timeout of a lock that is held.
            if (folder / _OWNER_HOST).read_bytes() == platform.node().encode():
                with file_lock(folder / _OWNER_LOCK).acquire(blocking=False):
                    pass
                _remove_folder(folder)


@atexit.register
def _remove_folders() -> None:
    for folder, lock in _folders.values():
        lock.release()
        with contextlib.suppress(OSError):
            _remove_folder(folder)


def _remove_folder(folder: Path) -> None:
    """Remove a scratch folder. If any data stay, so does the mark by which a sweep knows it."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in (_OWNER_HOST, _OWNER_LOCK):
            path.unlink(missing_ok=True)
    shutil.rmtree(folder)


@after_fork
def _disown_folders() -> None:
    global _lock
    _lock = threading.Lock()
    for _, lock in _folders.values():
        # An older filelock releases a lock that is dropped, and this one is still the parent's.
        vars(lock)["release"] = lambda force=False: None
    _folders.clear()


def scratch_path(suffix: str) -> Path:
    """Return an unused path in the scratch folder."""
    return scratch_folder() / f"{uuid.uuid4().hex}{suffix}"


def open_private(path: Path, mode: str) -> IO[bytes]:
    """Open a binary file which, if it is new, only its owner can read."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def open_temporary(path: Path, mode: str) -> IO[bytes]:
    """Open a private file that goes when it is closed and unmapped, even if by a kill."""
    # Windows cannot delete an open file, but can be told to do so afterwards.
    on_closing = getattr(os, "O_TEMPORARY", 0)
    file = open(path, mode, opener=lambda name, flags: os.open(name, flags | on_closing, 0o600))  # noqa: SIM115
    if not on_closing:
        remove(path)
    return file


def remove(*paths: Path) -> None:
    """Delete files. One that is mapped stays readable; Windows refuses to delete it."""
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


def stays_cached(n_bytes: int) -> bool:
    """Tell whether files of this size can be expected to stay in the system's page cache."""
    return n_bytes <= 0.6 * total_memory()


def create_mapped(path: Path, shape: tuple[int, ...], dtype: Any) -> Array:
    """Map a new file of zeros for writing; OSError if the disk lacks the room.

    Nothing else can truncate the file, and a kill leaves nothing behind.
    """
    n_bytes = max(1, math.prod(shape) * np.dtype(dtype).itemsize)
    with open_temporary(path, "x+b") as file:
        reserve(file, n_bytes)
        mapping = mmap.mmap(file.fileno(), n_bytes)
    # Large pages save most page faults, but out of memory they turn each write into 2 MB.
    if sys.platform == "linux" and stays_cached(2 * n_bytes):
        with contextlib.suppress(OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, dtype=dtype, count=math.prod(shape)).reshape(shape)


def reserve(file: IO[bytes], n_bytes: int) -> None:
    """Extend a file with zeros now: running out of space under a mapping kills the interpreter."""
    size = file.seek(0, os.SEEK_END)
    if size >= n_bytes:
        return
    # Asking anyway would fill the disk, for every program, before it failed.
    if n_bytes - size > shutil.disk_usage(Path(file.name).parent).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), size, n_bytes - size)
        return
    zeros = bytes(min(n_bytes, 2**24))
    for start in range(size, n_bytes, len(zeros)):
        file.write(zeros[: n_bytes - start])
    file.flush()


def working_array(shape: tuple[int, ...], dtype: Any, *, on_disk: bool = False) -> Array:
    """Return zeros: on disk if so asked, or if they take over half the memory limit."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if not on_disk and n_bytes <= settings().memory_limit // 2:
        with contextlib.suppress(MemoryError):
            return np.zeros(shape, dtype=dtype)
    path = scratch_path(".work")
    try:
        return create_mapped(path, shape, dtype)
    except OSError as error:
        raise SeqError(
            f"A working file of {n_bytes / 1e9:.1f} GB cannot be made in {path.parent}: "
            f"{error.strerror}. Free some space, set ps.Config(scratch=...), or use a sample."
        ) from error
