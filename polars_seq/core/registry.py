"""The one owner of what the process remembers between calls: matrices, handles and steps.

Frames carry no metadata, so these are kept here. Each stays while a column that needs it exists,
which `tied` arranges. Beyond that, only the most recently used stay, bounded in number and bytes.
"""

import threading
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

import polars as pl
import pyarrow as pa

from polars_seq.core.config import after_fork, settings

Item = TypeVar("Item")

MOST_BYTES = 256_000_000
# However large they are, since a frame may be on its way back from pandas or DuckDB.
_ALWAYS_KEPT = 4
# Colab has pyarrow 18, which cannot build polars's layout of text from buffers.
_LACKS_VIEWS = int(pa.__version__.split(".")[0]) < 19


def bytes_allowed() -> int:
    """Return the memory that each shelf may spend on items that nothing else refers to."""
    return min(MOST_BYTES, settings().memory_limit // 8)


class Shelf(Generic[Item]):
    """Items by key, which stay while anything refers to them, or while they were used lately."""

    def __init__(self, most_items: int, *, is_cache: bool = True) -> None:
        self._most_items = most_items
        self._is_cache = is_cache
        """Steps cannot be made again, so no setting may decide how long they stay."""
        self._alive: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        self._recent: dict[Hashable, tuple[Item, int]] = {}
        self.n_bytes = 0
        """The size of the recent items."""

    def get(self, key: Hashable) -> Item | None:
        item: Item | None = self._alive.get(key)
        return item

    def keep(self, key: Hashable, item: Item, n_bytes: int) -> Item:
        """Return the item that has this key, or else this one, and count it as just used."""
        allowed = bytes_allowed() if self._is_cache else MOST_BYTES
        with registry.lock:
            item = self._alive.setdefault(key, item)
            if key in self._recent:
                self.n_bytes -= self._recent.pop(key)[1]
            self._recent[key] = (item, n_bytes)
            self.n_bytes += n_bytes
            while len(self._recent) > self._most_items or (
                self.n_bytes > allowed and len(self._recent) > _ALWAYS_KEPT
            ):
                self.n_bytes -= self._recent.pop(next(iter(self._recent)))[1]
        return item

    def items(self) -> list[Item]:
        with registry.lock:
            return list(self._alive.values())

    def release_all(self) -> None:
        """Keep only the items that something else refers to."""
        with registry.lock:
            self._recent.clear()
            self.n_bytes = 0


@dataclass(frozen=True)
class _Tie:
    """A column's buffer, and what stays alive as long as that does."""

    buffer: Any
    owners: tuple[object, ...]


class Registry:
    """What is remembered. The items' types belong to higher layers."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.matrices: Shelf[Any] = Shelf(128)
        """Each `Matrix`, by its recipe's id."""
        self.entries: Shelf[Any] = Shelf(128)
        """Each `Entry`, by the key in its handles. It holds the steps that read those handles."""
        self.steps: Shelf[Any] = Shelf(128, is_cache=False)
        """Each `Step` that read sequences, and no distance."""
        self.stored: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        """The matrices whose values take room, the oldest first, each with its place."""
        self.ties: weakref.WeakValueDictionary[int, _Tie] = weakref.WeakValueDictionary()
        """What each tied buffer keeps alive, by its address."""


registry = Registry()


@after_fork
def _forget_other_threads() -> None:
    """Renew the locks, and give back the room that was set aside for unfinished matrices."""
    registry.lock = threading.RLock()
    for matrix in registry.matrices.items():
        matrix.lock = threading.RLock()
        if matrix.stored is None:
            registry.stored.pop(matrix, None)


def tied(column: pl.Series, *owners: object) -> pl.Series:
    """Return an equal column, in memory that keeps `owners` alive.

    Arrow releases a foreign buffer's base once no array uses the buffer. Texts over 12 bytes, as
    handles are, stay in their buffer through filters, sorts and joins. Numbers are copied by them.
    """
    if column.dtype.is_nested() or column.dtype in (pl.Categorical, pl.Null) or column.is_empty():
        return column
    array = column.to_physical().rechunk().to_arrow() if _LACKS_VIEWS else _as_arrow(column)
    validity, *buffers = array.buffers()
    if column.dtype == pl.String:  # A copy, so that a column's earlier owners are let go.
        validity = None if validity is None else pa.py_buffer(validity.to_pybytes())
        buffers = [pa.py_buffer(buffer.to_pybytes()) for buffer in buffers]
    for place, buffer in enumerate(buffers):
        tie = registry.ties[buffer.address] = _Tie(buffer, owners)
        buffers[place] = pa.foreign_buffer(buffer.address, buffer.size, tie)
    shared = pa.Array.from_buffers(array.type, len(array), [validity, *buffers], -1, array.offset)
    result = series_of(shared).alias(column.name)
    return result.cat.to(column.dtype) if column.dtype == pl.Enum else result.cast(column.dtype)


def series_of(array: Any) -> pl.Series:
    """Wrap an Arrow array. Given it directly, polars would import Arrow's compute functions."""
    capsule: Any = SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__)
    return pl.Series(capsule)


def owners_of(column: pl.Series) -> list[object]:
    """Return what a column's memory is tied to. That of an equal copy is tied to nothing."""
    buffers = (buffer for buffer in _as_arrow(column).buffers() if buffer is not None)
    ties = (registry.ties.get(buffer.address) for buffer in buffers if buffer.size)
    return [owner for tie in ties if tie is not None for owner in tie.owners]


def _as_arrow(column: pl.Series) -> Any:
    # The newest level passes polars's own layout of text as it is.
    return column.to_physical().rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
