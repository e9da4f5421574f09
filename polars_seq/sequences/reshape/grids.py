"""Between sequence columns and grids (arrays of state codes, people by periods), runs or rows.

In a grid, as in `Cells`, the code of a missing state is the number of states.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import id_column, schema_of, without
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Array, Frame, Integers
from polars_seq.sequences.columns import start_column, time_axis, with_time_axis
from polars_seq.sequences.encoding import cells_of, code_type

Ends = Literal["keep", "drop"]


@dataclass(frozen=True)
class Layout:
    """What a new sequence column is called and made of, and what happens to its missing ends."""

    name: str
    states: pl.Enum
    periods: Sequence[str]
    leading: Ends = "keep"
    trailing: Ends = "keep"

    def __post_init__(self) -> None:
        check_choice("leading", self.leading, ("keep", "drop"))
        check_choice("trailing", self.trailing, ("keep", "drop"))

    @property
    def missing(self) -> int:
        """The code of a missing state."""
        return len(self.states.categories)

    @property
    def schema(self) -> pl.Schema:
        """The types of the sequence column and of its time axis."""
        axis = pl.Enum(self.periods)
        return pl.Schema({self.name: pl.List(self.states), start_column(self.name): axis})

    def empty_grid(self, n_people: int) -> Array:
        """Return a grid in which every state is missing."""
        check_grid(n_people, len(self.periods), repr(self.name))
        try:
            shape = (n_people, len(self.periods))
            return np.full(shape, self.missing, dtype=code_type(self.missing))
        except MemoryError as error:
            raise SeqError(
                f"{n_people:,} people by {len(self.periods):,} periods do not fit in memory. "
                "Use a coarser step or a shorter window."
            ) from error

    def from_grid(self, grid: Array, span: tuple[Integers, Integers] | None = None) -> pl.DataFrame:
        """Make the two columns from codes. `span` is each row's first period and its stop."""
        return self.from_cells(labelled(grid.ravel(), self.states), len(grid), span)

    def from_cells(
        self, cells: pl.Series, n_people: int, span: tuple[Integers, Integers] | None = None
    ) -> pl.DataFrame:
        """Make the two columns from all the people's states, end to end."""
        width = len(self.periods)
        if cells.null_count() == len(cells):
            return self.schema.to_frame().clear(n_people)
        first, stop = span or (np.zeros(n_people, np.int64), np.full(n_people, width))
        present: Array = np.ones(n_people, dtype=np.bool_)
        if cells.has_nulls():
            observed = cells.is_not_null().to_numpy().reshape(n_people, width)
            present = np.asarray(observed.any(axis=1))
            if self.leading == "drop":
                first = observed.argmax(axis=1)
            if self.trailing == "drop":
                stop = width - observed[:, ::-1].argmax(axis=1)
        parts = pl.DataFrame(
            {
                "whole": cells.reshape((n_people, width)).arr.to_list(),
                "first": np.where(present, first, 0),
                "length": np.where(present, stop - first, width),
                "present": present,
            }
        )
        sequence = pl.col("whole")
        start = pl.col("first").cat.to(pl.Enum(self.periods))
        if (parts["length"] != width).any():
            sequence = sequence.list.slice("first", "length")
        if not present.all():
            sequence, start = (pl.when("present").then(each) for each in (sequence, start))
        return parts.select(sequence.alias(self.name), start.alias(start_column(self.name)))


def labelled(codes: Array, dtype: pl.Enum) -> pl.Series:
    """Turn codes into an Enum, in which the code after the last label is a null."""
    code = pl.col("code")
    known = pl.when(code < len(dtype.categories)).then(code)
    return pl.DataFrame({"code": codes}).select(known.cat.to(dtype)).to_series()


def grid_of(table: pl.DataFrame, sequence: str, n_periods: int) -> tuple[Array, Integers, Integers]:
    """Lay a sequence column on its time axis. Returns the grid, and each row's first and stop."""
    cells = cells_of(table.get_column(sequence))
    first = time_axis(table, sequence).starts
    stop = first + cells.lengths
    if len(cells.codes) == table.height * n_periods:
        return cells.codes.reshape(table.height, n_periods), first, stop
    check_grid(table.height, n_periods, repr(sequence))
    grid = np.full((table.height, n_periods), len(cells.states), dtype=cells.codes.dtype)
    grid[within(first, stop, n_periods)] = cells.codes
    return grid, first, stop


def within(first: Integers, stop: Integers, n_periods: int) -> Array:
    """Mark the cells of a grid that lie inside their row's sequence."""
    periods = np.arange(n_periods)
    return (periods >= first[:, None]) & (periods < stop[:, None])


@dataclass(frozen=True)
class Runs:
    """Stretches of one state, from `start` up to but without `stop`, by person and then time."""

    person: Integers
    start: Array
    stop: Array
    code: Array

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, which: Array | slice) -> Runs:
        return Runs(self.person[which], self.start[which], self.stop[which], self.code[which])

    def offsets(self, n_people: int) -> Integers:
        """Return where each person's runs start, and where the last one's end."""
        return np.searchsorted(self.person, np.arange(n_people + 1))

    @staticmethod
    def joined(parts: Sequence[Runs]) -> Runs:
        """Put runs end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Runs(*map(np.concatenate, columns))


def runs_of(table: pl.DataFrame, sequence: str) -> Runs:
    """Lay a sequence column's spells, those of the missing state too, on its time axis."""
    from polars_seq.sequences.spells import spells_of  # Reshaping alone needs no numba.

    spells = spells_of(cells_of(table.get_column(sequence)))
    person = spells.owners
    start = time_axis(table, sequence).starts[person] + spells.starts
    return Runs(person, start, start + spells.durations, spells.states)


def ready_for_rows(frame: Frame, sequence: str, names: Sequence[str]) -> Frame:
    """Check that new columns' names are free, and number the people if they have no id."""
    others = set(schema_of(frame)).difference(with_time_axis(frame, sequence))
    if taken := [name for name in names if name in others or names.count(name) > 1]:
        raise SeqError(
            f"The new columns need their own names, but {listing(taken)} is taken. Pass another "
            "name, or rename the frame's column."
        )
    return frame if id_column(frame) else frame.with_row_index("id", offset=1)


def unnested(frame: Frame, sequence: str, names: Sequence[str]) -> Frame:
    """Replace a sequence column by a row for each item of some lists; none gives a row of nulls."""
    rows = without(frame, [name for name in with_time_axis(frame, sequence) if name not in names])
    return rows.explode(pl.selectors.by_name(names), empty_as_null=True, keep_nulls=True)


def split_at(values: pl.Series, offsets: Integers) -> pl.Series:
    """Cut values into a list for each row, where each starts and where the last one ends."""
    table = values.to_frame().to_arrow()
    kind = pa.large_list(table.field(0))  # The field, unlike its type, tells an Enum.
    lists = pa.LargeListArray.from_arrays(offsets, table[0].combine_chunks(), kind)
    return pl.Series(values.name, lists)
