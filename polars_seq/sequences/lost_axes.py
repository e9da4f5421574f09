"""Noticing a sequence column that has been parted from its time axis, as by ``select``.

A column's type cannot hold its periods, and a frame cannot tell whether it ever had them. So the
process notes which sequences it has seen on an axis other than 1, 2, 3. This only ever leads to a
refusal: equal sequences may stand in other periods, so the axis is never guessed from it.

A few short sequences may well equal another frame's by chance. They are refused only if they lie
in the very memory of a column that had an axis.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col, schema_of
from polars_seq.core.registry import registry, series_of
from polars_seq.core.typing import AnyFrame, Array

# Each alphabet has a table of this many marks, in which a sequence's hash is its place.
_SLOTS = 2**21
_UNSEEN, _RENUMBERED, _DATED = range(3)
_ROWS_AT_ONCE = 20_000
# So many cells of distinct sequences, or so many rows, seldom equal another frame's by chance.
_TELLING_CELLS = 24
_TELLING_ROWS = 1000


def note_axis(sequences: pl.Series, starts: pl.Series) -> None:
    """Note a sequence column with its time axis."""
    assert isinstance(starts.dtype, pl.Enum)
    labels = starts.dtype.categories.to_list()
    are_positions = labels == [str(period + 1) for period in range(len(labels))]
    is_dated = not are_positions or bool(starts.to_physical().max())
    marks = registry.axes.get(sequences.dtype)
    if marks is None and not is_dated:
        return
    marks = np.zeros(_SLOTS, dtype=np.uint8) if marks is None else marks
    marks = registry.axes.keep(sequences.dtype, marks, marks.nbytes)
    if is_dated and 0 < len(sequences) < _TELLING_ROWS:
        # The column is held, so that no other gets its address.
        registry.dated.keep(_address(sequences), sequences, int(sequences.estimated_size()))
    for first in range(0, len(sequences), _ROWS_AT_ONCE):
        slots = _slots(sequences.slice(first, _ROWS_AT_ONCE))
        marks[slots] = _DATED if is_dated else np.minimum(marks[slots], _RENUMBERED)


def refuse_lost_axis(frame: AnyFrame, sequence: str, start: str) -> None:
    """Refuse a column without the axis `start`, if its periods are known not to be 1, 2, 3."""
    marks = registry.axes.get(schema_of(frame)[sequence])
    if marks is None:
        return
    rows = frame.lazy().select(col(sequence)).head(_ROWS_AT_ONCE).collect().to_series()
    slots = _slots(rows)
    found = marks[slots]
    # Unrelated frames share their commonest sequences, so one of those settles nothing.
    if _DATED not in found or _UNSEEN in found:
        return
    n_cells = rows.drop_nulls().list.len().to_numpy()[np.unique(slots, return_index=True)[1]].sum()
    is_telling = n_cells >= _TELLING_CELLS or len(rows) >= _TELLING_ROWS
    if is_telling or registry.dated.get(_address(rows)) is not None:
        raise SeqError(
            f"{sequence!r} has lost its time axis, so its periods would be numbered from 1. Keep "
            f"{start!r} beside it in select(), and rename both with seq.rename(). To number the "
            "periods anew, call time_axis(start=1)."
        )


def _address(sequences: pl.Series) -> int:
    """Return where the cells of a column's first chunk are; `select` and `head` keep them there."""
    cells = sequences.get_chunks()[0].to_physical().to_arrow().values.buffers()[1]
    return 0 if cells is None else int(cells.address)


def _slots(sequences: pl.Series) -> Array:
    """Hash each sequence as a string of bytes, which is many times quicker than as a list."""
    lists = sequences.drop_nulls().to_physical()
    cells = lists.explode(empty_as_null=False)
    codes = (cells + 1).fill_null(0).to_numpy()
    offsets = np.zeros(len(lists) + 1, dtype=np.int64)
    offsets[1:] = lists.list.len().to_numpy().cumsum() * codes.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(codes)]
    texts = series_of(pa.Array.from_buffers(pa.large_binary(), len(lists), buffers))
    return np.asarray(texts.hash().to_numpy() % _SLOTS)
