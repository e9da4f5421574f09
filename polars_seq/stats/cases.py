"""A frame's rows as an analysis sees them: distinct cases with weights, and their distances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns
from polars_seq.core.groups import Groups, distinct_tuples, group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.matrices.registry import Entry, checked_lookup, resolve_distance
from polars_seq.matrices.view import View
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import Weights, read_weights, weight_columns


@dataclass(frozen=True, eq=False)
class Cases:
    """The analysed rows, collapsed into units that agree in every distance and grouping.

    Units are in canonical order (by matrix row, then by group), so row order changes nothing.
    A result on units must equal that on the full rows: pairs within a unit are at distance 0.
    """

    table: pl.DataFrame
    """The columns that were read, for every row of the frame."""
    inputs: pl.DataFrame
    """Those of them that results depend on, for `add_columns`."""
    analysed: Array
    """A mask of the rows that have every distance and every grouping."""
    unit: Integers
    """The unit of each analysed row."""
    row_weights: Weights
    """The weight of each analysed row."""
    entries: dict[str, Entry]
    views: dict[str, View]
    """Each distance column's distances among the units."""
    groups: dict[str, Groups]
    """Each grouping column's codes for the units; every level has a unit."""

    def __len__(self) -> int:
        return len(self.view)

    @property
    def view(self) -> View:
        """The first distance column's view."""
        return next(iter(self.views.values()))

    @cached_property
    def weight(self) -> Floats:
        """Each unit's total weight, which may be 0."""
        return self.sum_rows(self.row_weights.values)

    @cached_property
    def people(self) -> Floats:
        """How many people each unit stands for: its frequency weights, or else its rows."""
        return self.sum_rows(self.row_weights.people)

    @cached_property
    def self_weight(self) -> Floats:
        """The weight of each unit's pairs of a person with themselves, out of ``weight ** 2``."""
        values = self.row_weights.values
        return self.sum_rows(values**2 if self.row_weights.kind == "sampling" else values)

    def sum_rows(self, values: Array) -> Floats:
        """Add up a value of each analysed row by unit."""
        return group_sums(self.unit, values, len(self))

    def per_unit(self, name: str, values: Array | pl.Series) -> pl.Series:
        """Return a column for the frame from a value for each unit."""
        return self.per_row(name, pl.Series(values).gather(self.unit))

    def per_row(self, name: str, values: Array | pl.Series) -> pl.Series:
        """Return a column from a value for each analysed row; other rows and NaN are null."""
        column = pl.Series(values).alias(name)
        if column.dtype.is_float():
            column = column.cast(pl.Float64).fill_nan(None)
        if self.analysed.all():
            return column
        positions = np.where(self.analysed, np.cumsum(self.analysed) - 1, len(column))
        return column.extend_constant(None, 1).gather(positions)


def load_cases(
    frame: AnyFrame,
    distance: str | None,
    *,
    groups: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> Cases:
    """Read and check what an analysis of one distance (None: the only one) needs, in one pass.

    Rows that lack the distance, or a value in one of `groups`, are left out. `columns` are merely
    read, into `Cases.table`.
    """
    return load_aligned(frame, [resolve_distance(frame, distance)], groups=groups, columns=columns)


def load_aligned(
    frame: AnyFrame,
    names: Sequence[str],
    *,
    groups: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> Cases:
    """Like `load_cases`, for several distance columns, whose views share their units."""
    needed = [*names, *groups, *columns, *weight_columns(frame)]
    table = read_columns(frame, [*needed, *sequence_columns(frame)])
    found = {name: checked_lookup(table, name) for name in names}
    grouped = {name: groups_of(table.get_column(name)) for name in groups}
    keys = [rows for _, rows in found.values()] + [group.codes for group in grouped.values()]
    analysed = np.logical_and.reduce([key >= 0 for key in keys])
    if not analysed.any():
        raise SeqError(f"No row has a value in each of {listing([*names, *groups])}.")
    unit, example = distinct_tuples([key[analysed] for key in keys])
    example = np.flatnonzero(analysed)[example]
    return Cases(
        table=table,
        inputs=read_columns(table, needed),
        analysed=analysed,
        unit=unit,
        row_weights=read_weights(table, analysed),
        entries={name: entry for name, (entry, _) in found.items()},
        views={name: View(entry.matrix, rows[example]) for name, (entry, rows) in found.items()},
        groups={name: _among(group, example) for name, group in grouped.items()},
    )


def _among(groups: Groups, rows: Integers) -> Groups:
    present, codes = np.unique(groups.codes[rows], return_inverse=True)
    return Groups(codes, groups.levels.gather(present))
