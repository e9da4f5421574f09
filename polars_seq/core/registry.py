"""The one owner of what the process remembers between calls: matrices, handles and steps.

Frames carry no metadata, so these are kept here. Each stays while a column that needs it exists,
which `tied` arranges. Beyond that, only the most recently used stay, bounded in number and bytes.
"""

import threading
import weakref
from collections.abc import Hashable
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


registry = Registry()


@after_fork
def _forget_other_threads() -> None:
    """Renew the locks, and give back the room that was set aside for unfinished matrices."""
    registry.lock = threading.RLock()
    for matrix in registry.matrices.items():
        matrix.lock = threading.RLock()
        if matrix.stored is None:
            registry.stored.pop(matrix, None)


def tied(column: pl.Series, owner: object) -> pl.Series:
    """Return the same column, without a copy, in memory that keeps `owner` alive.

    Arrow releases a foreign buffer's base once no array uses the buffer. Texts over 12 bytes, as
    handles are, stay in their buffer through filters, sorts and joins. Numbers are copied by them.
    """
    if column.dtype.is_nested() or column.dtype == pl.Categorical:
        return column
    array = _as_arrow(column)
    if column.dtype == pl.String and _LACKS_VIEWS:
        array = column.rechunk().to_arrow()  # A copy, whose buffer polars then shares.
    buffers = [
        None if buffer is None else pa.foreign_buffer(buffer.address, buffer.size, (buffer, owner))
        for buffer in array.buffers()
    ]
    shared = pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset)
    result = pl.Series(column.name, shared)
    return result.cat.to(column.dtype) if column.dtype == pl.Enum else result.cast(column.dtype)


def share_memory(one: pl.Series, other: pl.Series) -> bool:
    """Tell whether two columns are the very same values, and not merely equal ones."""
    if one.dtype.is_nested() or not len(one) or one.n_chunks() > 1 or len(one) != len(other):
        return False
    first, second = (_as_arrow(column).buffers()[-1] for column in (one, other))
    return first is not None and second is not None and first.address == second.address


def _as_arrow(column: pl.Series) -> Any:
    # The newest level passes polars's own layout of text as it is.
    return column.to_physical().rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
