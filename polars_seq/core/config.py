"""Settings: threads, memory, disk and progress. None of them changes a result."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import tempfile
import threading
from pathlib import Path
from typing import Any, Self

from polars_seq.core.errors import SeqError, real_number, whole_number
from polars_seq.core.machine import after_fork, heap_limit

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE | re.ASCII)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The values in force; `Config` explains each."""

    threads: int
    memory_limit: int
    scratch: Path
    scheduler: Any = None
    disk_limit: int | None = None
    time_limit: float = 3600.0
    progress: bool | None = None


class Config:
    """Change settings for the rest of the process or, in a ``with`` block, for that block.

    Parameters
    ----------
    threads
        Worker threads. By default, one for each core that the process may use.
    scheduler
        A ``dask.distributed.Client`` that runs distances and one-pass reductions, or
        ``"threads"``, the default.
    memory_limit
        Working memory for an analysis, in bytes or as ``"3GB"``. By default, half of what the
        machine, its container or its job allows.
    disk_limit
        Room for stored matrices. By default, half the free space of the scratch folder's disk.
    time_limit
        Seconds of recomputing distances past which a method refuses to start, with its estimate.
        One hour by default.
    scratch
        Where the private folder for matrices is made. By default, the system's temporary folder.
    progress
        Whether to show progress bars. By default, only in terminals and notebooks.

    Examples
    --------
    >>> with ps.Config(threads=1, memory_limit="1GB"):
    ...     ps.datasets.careers(50, periods=24).seq.om().height
    50
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        scheduler: Any = None,
        memory_limit: int | str | None = None,
        disk_limit: int | str | None = None,
        time_limit: float | None = None,
        scratch: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> None:
        changes: dict[str, Any] = {}
        if threads is not None:
            changes["threads"] = whole_number("threads", threads)
        if scheduler is not None:
            changes["scheduler"] = _client(scheduler)
        if memory_limit is not None:
            changes["memory_limit"] = _bytes("memory_limit", memory_limit)
        if disk_limit is not None:
            changes["disk_limit"] = _bytes("disk_limit", disk_limit)
        if time_limit is not None:
            changes["time_limit"] = real_number("time_limit", time_limit)
        if scratch is not None:
            if not isinstance(scratch, str | os.PathLike):
                raise SeqError(f"scratch must be a folder's path, not {scratch!r}.")
            changes["scratch"] = Path(scratch).expanduser().absolute()
        if progress is not None:
            changes["progress"] = bool(progress)
        self._changes = changes
        self.__enter__()

    def __enter__(self) -> Self:
        with _lock:
            if self not in _layers:
                _layers.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        # Removing one layer, not restoring a snapshot, is right when threads' blocks interleave.
        with _lock:
            if self in _layers:
                _layers.remove(self)


_layers: list[Config] = []
_lock = threading.Lock()


@after_fork
def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


def settings() -> Settings:
    """Return the settings in force."""
    with _lock:
        changes = {name: value for layer in _layers for name, value in layer._changes.items()}
    return dataclasses.replace(_machine_defaults(), **changes) if changes else _machine_defaults()


@functools.cache
def _machine_defaults() -> Settings:
    usable = getattr(os, "sched_getaffinity", None)
    return Settings(
        threads=len(usable(0)) if usable else os.cpu_count() or 1,
        memory_limit=heap_limit() // 2,
        scratch=Path(tempfile.gettempdir()),
    )


def _client(scheduler: Any) -> Any:
    if isinstance(scheduler, str) and scheduler == "threads":
        return None
    if not hasattr(scheduler, "scatter"):
        raise SeqError(
            f"scheduler={scheduler!r} is not known. Use 'threads' or a dask.distributed.Client."
        )
    return scheduler


def _bytes(parameter: str, size: int | str) -> int:
    if not isinstance(size, str):
        return int(real_number(parameter, size))
    match = _SIZE.fullmatch(size)
    if match is None:
        raise SeqError(f"{parameter}={size!r} is not a size. Give bytes, or text such as '3GB'.")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(real_number(parameter, float(number) * (1024 if binary else 1000) ** power))
