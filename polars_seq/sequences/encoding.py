"""From a sequence column to integer arrays: distinct sequences in canonical order."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted
from polars_seq.core.groups import group_sums
from polars_seq.core.limits import check_grid, check_states
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.columns import alphabet
from polars_seq.sequences.weights import read_weights

Missing = Literal["error", "state", "drop"]
MISSING_POLICIES = ("error", "state", "drop")


@dataclass(frozen=True)
class Cells:
    """A sequence column, flat. A missing state has the code ``len(states)``."""

    codes: Array
    """All the rows' codes, end to end: uint8, or uint16 for more than 254 states."""
    lengths: Integers
    """Each row's length; 0 for a null."""
    states: tuple[str, ...]

    @property
    def offsets(self) -> Integers:
        """Where each row starts in `codes`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.lengths)])


@dataclass(frozen=True)
class Sequences:
    """The distinct sequences of a column, sorted, and which of them each row holds."""

    name: str
    states: tuple[str | None, ...]
    """The alphabet, followed by None if any missing state remains."""
    codes: Array
    """uint16, distinct sequences by positions; 0 past a sequence's end."""
    lengths: Integers
    weights: Floats
    """The total weight of each distinct sequence's rows."""
    rows: Integers
    """Each row's distinct sequence, or -1 for a person without data."""

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def has_missing(self) -> bool:
        """Whether the last state is the missing state."""
        return None in self.states


def code_type(n_states: int) -> type[np.unsignedinteger]:
    """Return the narrowest type for the codes of an alphabet and of its missing state."""
    return np.uint8 if n_states < 255 else np.uint16


def cells_of(column: pl.Series) -> Cells:
    """Flatten a sequence column."""
    states = alphabet(column.dtype)
    check_states(len(states), repr(column.name))
    lengths = column.list.len().fill_null(0).cast(pl.Int64).to_numpy(writable=True)
    check_grid(0, int(lengths.max(initial=0)), repr(column.name))
    flat = column.to_physical().explode(empty_as_null=False, keep_nulls=False)
    width = pl.UInt8 if code_type(len(states)) is np.uint8 else pl.UInt16
    codes = flat.cast(width).fill_null(len(states)).to_numpy()
    codes.flags.writeable = False  # Always read-only, so that kernels compile once.
    return Cells(codes, lengths, states)


def padded(codes: Array, lengths: Integers, fill: int = 0) -> Array:
    """Lay flat codes out as a row for each sequence, with `fill` past its end."""
    width = int(lengths.max(initial=0))
    if len(codes) == len(lengths) * width:
        return codes.reshape(len(lengths), width)
    check_grid(len(lengths), width, "the sequences")
    table = np.full((len(lengths), width), fill, dtype=codes.dtype)
    table[np.arange(width) < lengths[:, None]] = codes
    return table


def has_data(column: pl.Series) -> Array:
    """Mark the rows that are neither null nor made of missing states alone."""
    n_observed = column.list.eval(pl.element().count()).list.first()
    return ((n_observed > 0) | (column.list.len() == 0)).fill_null(False).to_numpy()


def encode(table: pl.DataFrame, sequence: str, missing: str) -> Sequences:
    """Encode a column under a policy for missing states, with the table's weights."""
    column = table.get_column(sequence)
    present = has_data(column)
    if not present.all():
        column = column.filter(pl.Series(present))
    cells = cells_of(column.list.drop_nulls() if missing == "drop" else column)
    n_missing = np.count_nonzero(cells.codes == len(cells.states))
    if n_missing and missing == "error":
        raise SeqError(
            f"Column {sequence!r} has {counted(n_missing, 'missing cell')}. For gaps and "
            "drop-out, call impute() first (--missing impute). For censoring that should not be "
            "filled in, missing='observed' compares people over the periods observed in both. "
            "missing='state' treats them as one more state, and missing='drop' deletes them and "
            "closes the gap: both can make clusters of the people with gaps."
        )
    number, codes, lengths = distinct_rows(cells.codes, cells.lengths)
    rows = np.full(table.height, -1, dtype=np.int64)
    rows[present] = number
    weights = group_sums(number, read_weights(table, present).values, len(lengths))
    states = (*cells.states, None) if n_missing or missing == "observed" else cells.states
    return Sequences(sequence, states, codes.astype(np.uint16), lengths, weights, rows)


def distinct_rows(codes: Array, lengths: Integers) -> tuple[Integers, Array, Integers]:
    """Sort and collapse sequences given as flat unsigned codes.

    Returns each sequence's number, then the distinct ones as padded rows, and their lengths.
    """
    table = padded(codes, lengths)
    if table.size == 0:
        return np.zeros(len(lengths), dtype=np.int64), table[:1], lengths[:1]
    # Big-endian bytes sort as the numbers do; the 1 keeps a real state apart from padding.
    shifted = padded(codes + 1, lengths).astype(codes.dtype.newbyteorder(">"), copy=False)
    keys = pl.Series(shifted.view(f"S{shifted.shape[1] * shifted.itemsize}").ravel())
    number = keys.rank("dense").cast(pl.Int64).to_numpy() - 1
    example = np.empty(number.max() + 1, dtype=np.int64)
    example[number] = np.arange(len(number))
    return number, table[example], lengths[example]
