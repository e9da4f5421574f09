"""Finding a sequence column, its alphabet and its time axis in a frame."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col, only_column, require_columns, schema_of
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import AnyFrame, Integers


def is_sequence(dtype: pl.DataType) -> bool:
    """Tell whether a type is that of a sequence column, ``List(Enum)``."""
    return isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Enum)


def sequence_columns(frame: AnyFrame) -> list[str]:
    """Return the names of all the sequence columns."""
    return [name for name, dtype in schema_of(frame).items() if is_sequence(dtype)]


def resolve_sequence(frame: AnyFrame, sequence: str | None) -> str:
    """Return the sequence column that an argument names or, if it is None, the only one."""
    if sequence is None:
        remedy = "Make one with from_wide(), from_long(), from_spells() or from_lists()."
        return only_column(sequence_columns(frame), "sequence", remedy)
    require_columns(frame, [sequence])
    dtype = schema_of(frame)[sequence]
    if not is_sequence(dtype):
        if not dtype.is_nested() and (others := sequence_columns(frame)):
            raise SeqError(
                f"Column {sequence!r} has type {dtype}, but a sequence column is a List(Enum), as "
                f"{others[0]!r} is. Where a method takes groups, pass by={sequence!r}."
            )
        raise SeqError(
            f"Column {sequence!r} has type {dtype}, but a sequence column is a List(Enum). Make "
            "one with from_wide(), or from lists of text with from_lists()."
        )
    return sequence


def alphabet(dtype: pl.DataType) -> tuple[str, ...]:
    """Return the states of a sequence column's type, in order."""
    return tuple(cast(pl.Enum, cast(pl.List, dtype).inner).categories.to_list())


def start_column(sequence: str) -> str:
    """Return the name of the column that holds a sequence column's time axis."""
    return f"{sequence}_start"


def title_column(sequence: str) -> str:
    """Return the name of the column that holds the title of a sequence column's time axis."""
    return f"{sequence}_time_title"


def title_columns(sequence: str, title: str | None) -> list[pl.Expr]:
    """Return the column that holds a title, in its type, or none without a title."""
    return [] if title is None else [pl.lit(title, pl.Enum([title])).alias(title_column(sequence))]


def time_title(frame: AnyFrame, sequence: str | None = None) -> str | None:
    """Return the title of a time axis. A result table has at most one, and names no sequence."""
    for name, dtype in schema_of(frame).items():
        is_own = name.endswith(title_column("")) and sequence in (None, name.rsplit("_", 2)[0])
        if is_own and isinstance(dtype, pl.Enum) and len(dtype.categories) == 1:
            return str(dtype.categories[0])
    return None


def with_time_title(result: pl.DataFrame, frame: AnyFrame, sequence: str) -> pl.DataFrame:
    """Pass the title of a time axis on to a table by period, for the chart of that table."""
    return result.with_columns(title_columns(sequence, time_title(frame, sequence)))


def with_time_axis(frame: AnyFrame, sequence: str) -> list[str]:
    """Return the sequence column's name and, if the frame has it, that of its time axis."""
    start = start_column(sequence)
    return [sequence, start] if isinstance(schema_of(frame).get(start), pl.Enum) else [sequence]


def time_axes(frame: AnyFrame) -> list[str]:
    """Return all the sequence columns, each with its time axis."""
    return [name for each in sequence_columns(frame) for name in with_time_axis(frame, each)]


def period_labels(frame: AnyFrame, sequence: str) -> list[str]:
    """Return the labels of a sequence column's periods, for a result or an argument to use."""
    if len(with_time_axis(frame, sequence)) == 1:
        raise _without_axis(sequence)
    return periods_or_positions(frame, sequence)


def _without_axis(sequence: str) -> SeqError:
    # Nothing in a frame tells a column that never had an axis from one that has lost it.
    return SeqError(
        f"{sequence!r} has no time axis, so nothing says which periods it covers. Keep "
        f"{start_column(sequence)!r} beside it in select(), and rename both with seq.rename(). If "
        "all the sequences start together, seq.time_axis(start=1) numbers the periods 1, 2, 3."
    )


def periods_or_positions(frame: AnyFrame, sequence: str) -> list[str]:
    """Return the periods' labels or, without a time axis, the positions 1, 2 and so on."""
    axis = schema_of(frame).get(start_column(sequence))
    if isinstance(axis, pl.Enum):
        return axis.categories.to_list()
    longest = frame.lazy().select(col(sequence).list.len().max()).collect().item() or 0
    check_grid(0, longest, repr(sequence))
    return [str(period + 1) for period in range(longest)]


@dataclass(frozen=True)
class TimeAxis:
    """A sequence column's periods, and the one (from 0) in which each row's sequence starts."""

    sequence: str
    periods: tuple[str, ...]
    """As in `periods_or_positions`. Whatever shows or compares them reads `labels`."""
    starts: Integers
    is_known: bool

    @property
    def labels(self) -> tuple[str, ...]:
        """The periods, unless they are mere positions in the place of an axis."""
        if not self.is_known:
            raise _without_axis(self.sequence)
        return self.periods


def time_axis(table: pl.DataFrame, sequence: str) -> TimeAxis:
    """Read the time axis of a sequence column. Without one, all rows start together."""
    labels = tuple(periods_or_positions(table, sequence))
    lengths = table.get_column(sequence).list.len().fill_null(0).to_numpy()
    if len(with_time_axis(table, sequence)) == 1:
        return TimeAxis(sequence, labels, np.zeros(table.height, dtype=np.int64), False)
    start = table.get_column(start_column(sequence))
    starts = start.to_physical().fill_null(0).to_numpy().astype(np.int64)
    if (starts + lengths).max(initial=0) > len(labels):
        raise SeqError(
            f"Sequences in {sequence!r} run past the last period of their time axis "
            f"{start.name!r}. Edit them with window(), or drop {start.name!r} and give them "
            "another with time_axis()."
        )
    return TimeAxis(sequence, labels, starts, True)
