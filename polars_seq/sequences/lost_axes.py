"""Noticing a sequence column that has been parted from its time axis, as by ``select``.

A column's type cannot hold its periods, and a frame cannot tell whether it ever had them. So the
process notes which sequences it has seen on an axis other than 1, 2, 3. This only ever leads to a
refusal: equal sequences may stand in other periods, so the axis is never guessed from it.
"""

from dataclasses import dataclass, field

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col, schema_of
from polars_seq.core.registry import registry
from polars_seq.core.typing import AnyFrame

_MOST_ROWS = 5_000
_MOST_HASHES = 50_000
_BYTES_PER_ITEM = 70


@dataclass
class _Dated:
    """The sequences of one alphabet whose axis, when last seen, said more than their positions."""

    hashes: set[int] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)
    """All that is noted of columns too long to hash in passing."""


def note_axis(sequences: pl.Series, starts: pl.Series) -> None:
    """Note a sequence column with its time axis."""
    assert isinstance(starts.dtype, pl.Enum)
    labels = starts.dtype.categories.to_list()
    are_positions = labels == [str(period + 1) for period in range(len(labels))]
    is_dated = not are_positions or bool(starts.to_physical().max())
    if not is_dated and registry.axes.get(sequences.dtype) is None:
        return
    is_short = len(sequences) <= _MOST_ROWS
    hashes = set(sequences.drop_nulls().hash()) if is_short else set()
    lengths = set(sequences.list.len().drop_nulls().unique())
    with registry.lock:
        known = registry.axes.get(sequences.dtype) or _Dated()
        if not is_dated:
            known.hashes -= hashes
            known.lengths -= set() if is_short else lengths
        elif is_short and len(known.hashes) < _MOST_HASHES:
            known.hashes |= hashes
        else:
            known.lengths |= lengths
        n_bytes = _BYTES_PER_ITEM * (len(known.hashes) + len(known.lengths))
        registry.axes.keep(sequences.dtype, known, n_bytes)


def refuse_lost_axis(frame: AnyFrame, sequence: str, start: str) -> None:
    """Refuse a column without the axis `start`, if its periods are known not to be 1, 2, 3."""
    known = registry.axes.get(schema_of(frame)[sequence])
    if known is None:
        return
    rows = frame.lazy().select(col(sequence)).drop_nulls().head(_MOST_ROWS).collect().to_series()
    if len(rows) and (rows.list.len().max() in known.lengths or set(rows.hash()) <= known.hashes):
        raise SeqError(
            f"{sequence!r} has lost its time axis, so its periods would be numbered from 1. Keep "
            f"{start!r} beside it in select(), and rename both with seq.rename(). To number the "
            "periods anew, call time_axis(start=1)."
        )
