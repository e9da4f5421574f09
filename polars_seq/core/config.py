"""Settings, which change no estimate, and the machine that gives them their defaults."""

import dataclasses
import functools
import os
import re
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from polars_seq.core.errors import SeqError, absolute_path, real_number, whole_number
from polars_seq.core.machine import heap_limit, usable_cores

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
    min_cell: int = 0


class Config:
    """Change settings for the rest of the process or, in a ``with`` block, for that block.

    Parameters
    ----------
    threads
        Worker threads. By default, one for each core that the machine, container or job allows.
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
    min_cell
        Disclosure control: reports, charts and `write_table` show no person, and no cell of fewer
        people than this, or else refuse. Frames that methods return stay whole. 0 turns it off.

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
        min_cell: int | None = None,
    ) -> None:
        given: list[tuple[str, Any, Callable[[str, Any], Any]]] = [
            ("threads", threads, whole_number),
            ("scheduler", scheduler, _client),
            ("memory_limit", memory_limit, _bytes),
            ("disk_limit", disk_limit, _bytes),
            ("time_limit", time_limit, real_number),
            ("scratch", scratch, absolute_path),
            ("progress", progress, lambda _, shown: bool(shown)),
            ("min_cell", min_cell, _cell_size),
        ]
        self._changes = {key: read(key, value) for key, value, read in given if value is not None}
        _forget_overridden()
        self.__enter__()

    def __enter__(self) -> Self:
        _layers[weakref.ref(self)] = self._changes
        return self

    def __exit__(self, *exception: object) -> None:
        # Removing one layer, not restoring a snapshot, is right when threads' blocks interleave.
        _layers.pop(weakref.ref(self), None)


# Each use is one atomic operation on the dict, so threads need no lock.
_layers: dict[weakref.ref[Config], dict[str, Any]] = {}


def _forget_overridden() -> None:
    """Drop the layers that can never count again. That of a `Config` which is gone is for good."""
    settled: set[str] = set()
    for config, changes in reversed(_layers.copy().items()):
        if config() is None:
            if settled.issuperset(changes):
                _layers.pop(config, None)
            settled.update(changes)


def settings() -> Settings:
    """Return the settings in force."""
    changes = {name: value for layer in _layers.copy().values() for name, value in layer.items()}
    return dataclasses.replace(_machine_defaults(), **changes) if changes else _machine_defaults()


@functools.cache
def _machine_defaults() -> Settings:
    return Settings(
        threads=usable_cores(),
        memory_limit=heap_limit() // 2,
        scratch=Path(tempfile.gettempdir()),
    )


def _cell_size(parameter: str, size: Any) -> int:
    # At 2, a reader who sees that a cell is hidden would know that one person is in it.
    if whole_number(parameter, size, minimum=0) in (1, 2):
        raise SeqError(f"{parameter} must be 3 or more, such as 10, or 0 to turn it off.")
    return int(size)


def _client(parameter: str, scheduler: Any) -> Any:
    if isinstance(scheduler, str) and scheduler == "threads":
        return None
    if not hasattr(scheduler, "scatter"):
        raise SeqError(
            f"{parameter}={scheduler!r} is not known. Use 'threads' or a dask.distributed.Client."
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


def after_fork(reset: Callable[[], None]) -> Callable[[], None]:
    """Run a function in each forked child, which inherits locks but not their threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset
