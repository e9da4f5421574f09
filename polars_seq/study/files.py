"""A study's files: private, put in place atomically, and checked against their digests."""

import contextlib
import hashlib
import itertools
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array
from polars_seq.matrices.scratch import open_private, remove, working_array

TEMPORARY_SUFFIX = ".partial"
# A user's own matrix is an array of its recipe, and may be larger than memory.
_MAPPED_BYTES = 200_000_000


def damaged(path: Path, reason: str) -> SeqError:
    return SeqError(
        f"{path} is damaged: {reason}. Restore it from a copy, or save the analysis again."
    )


@contextlib.contextmanager
def temporary_file(folder: Path) -> Iterator[Path]:
    """Yield a new, private file, which is removed unless it has been moved into place."""
    path = folder / f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}"
    try:
        open_private(path, "xb").close()
        yield path
    finally:
        remove(path)


def move_into_place(temporary: Path, target: Path) -> None:
    """Rename a finished file so that, even after a power failure, it is whole or absent."""
    with temporary.open("r+b") as file:
        os.fsync(file.fileno())
    for _ in range(100):
        with contextlib.suppress(PermissionError):  # On Windows, while a reader has it open.
            temporary.replace(target)
            break
        time.sleep(0.02)
    else:
        temporary.replace(target)
    with contextlib.suppress(OSError):  # Windows and some network disks cannot sync a folder.
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def nameless_until_written(target: Path) -> Iterator[IO[bytes]]:
    """Yield a private file that becomes `target`, and of which a kill meanwhile leaves nothing.

    Only Linux can give a nameless file a name. Elsewhere the finished file is copied, under a
    visible name that the next attempt reuses.
    """
    partial = target.with_name(target.name + TEMPORARY_SUFFIX)
    linkable = _linkable_file(target.parent)
    with linkable or tempfile.TemporaryFile(dir=target.parent) as file:
        yield file
        file.flush()
        try:
            remove(partial)
            if linkable:
                os.fsync(file.fileno())
                # Only with a descriptor, which an absolute path ignores, is the link followed.
                os.link(f"/proc/self/fd/{file.fileno()}", partial, src_dir_fd=file.fileno())
            else:
                file.seek(0)
                with open_private(partial, "xb") as copy:
                    shutil.copyfileobj(file, copy)
            move_into_place(partial, target)
        finally:
            remove(partial)


def _linkable_file(folder: Path) -> IO[bytes] | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with contextlib.suppress(OSError):  # Network file systems have no such files.
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "r+b")
    return None


def write_atomically(target: Path, text: str) -> None:
    with temporary_file(target.parent) as temporary:
        temporary.write_bytes(text.encode())
        move_into_place(temporary, target)


def refuse_links(folder: Path) -> None:
    """Refuse a study with a link in it, through which other files would be changed or removed."""
    inner = (path for child in folder.iterdir() if child.is_dir() for path in child.glob("*"))
    for path in itertools.chain(folder.iterdir(), inner):
        if path.is_symlink():
            raise SeqError(
                f"{path} is a link, and a study uses only files inside its own folder. Replace "
                "the link by a copy, or move the whole study and link to that."
            )


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def keep_unless_present(temporary: Path, target: Path, digest: str) -> None:
    """Move a file into place, unless a sound copy is there, which readers may have open."""
    if not target.exists() or digest_of(target) != digest:
        move_into_place(temporary, target)


@contextlib.contextmanager
def open_checked(path: Path, digest: str) -> Iterator[IO[bytes]]:
    """Open a file that matches its digest."""
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise damaged(path, "it does not match its checksum")
            file.seek(0)
            yield file
    except OSError as error:
        raise damaged(path, f"it cannot be read ({error.strerror})") from error


def write_array(folder: Path, array: Array) -> str:
    """Save an array under its digest, and return that."""
    with temporary_file(folder) as temporary:
        with temporary.open("wb") as file:
            # Given the file itself, NumPy writes through C and misses a failure of the last bytes.
            np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)
        digest = digest_of(temporary)
        keep_unless_present(temporary, folder / f"{digest}.npy", digest)
    return digest


def read_array(folder: Path, digest: str) -> Array:
    path = folder / f"{digest}.npy"
    with open_checked(path, digest) as file:
        try:
            if os.fstat(file.fileno()).st_size <= _MAPPED_BYTES:
                return np.asarray(np.lib.format.read_array(file, allow_pickle=False))
            mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise damaged(path, "it is not an array of numbers") from error
    # A recipe, unlike a matrix, cannot be computed again if its file changes.
    copy = working_array(mapped.shape, mapped.dtype)
    copy[...] = mapped
    return copy
