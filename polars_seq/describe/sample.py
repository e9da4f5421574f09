"""The rows that a summary describes, with their weights and groups, and its tidy result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import id_column, optional_columns, read_columns
from polars_seq.core.groups import distinct_tuples, groups_of
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.describe.spells import Spells, spells_of
from polars_seq.sequences.columns import resolve_sequence, time_axis, with_time_axis
from polars_seq.sequences.weights import Weights, read_weights, weight_columns

Missing = Literal["skip", "state"]
MISSING_CHOICES = ("skip", "state")
MAX_RESULT_ROWS = 100_000_000


@dataclass(frozen=True)
class Sample:
    """The rows with data and a weight above 0. Arrays follow `rows`, unless they are by group."""

    table: pl.DataFrame
    sequence: str
    spells: Spells
    """Of all the table's rows, with missing spells kept."""
    states: tuple[str | None, ...]
    """The alphabet, followed by None if missing is a state."""
    periods: tuple[str, ...]
    rows: Integers
    """In order of weight, so that the rounding of sums never depends on the order of the rows."""
    starts: Integers
    weights: Weights
    groups: Integers
    n_groups: int
    keys: list[pl.Series]
    """Each ``by`` column's value in each group."""

    def group_totals(self, values: Floats) -> Floats:
        """Add up a value for each row, by group."""
        if self.n_groups == 1:
            return np.array([values.sum()])
        return np.bincount(self.groups, values, self.n_groups).astype(np.float64, copy=False)

    def zeros(self, *shape: int) -> Floats:
        """Return an array of this shape for each group, refusing one too large to be meant."""
        size = self.n_groups * math.prod(shape)
        if size > MAX_RESULT_ROWS:
            raise SeqError(
                f"The summary of {self.sequence!r} would have {size:,} values, and the limit is "
                f"{MAX_RESULT_ROWS:,}. Use fewer groups in by=, fewer states or coarser periods."
            )
        return np.zeros((self.n_groups, *shape))

    def state_axis(self, name: str = "state") -> pl.Series:
        """Return the states as a column, in which a null is the missing state."""
        return pl.Series(name, self.states, dtype=pl.Enum(self.spells.alphabet))

    def period_axis(self) -> pl.Series:
        """Return the periods as a column."""
        return pl.Series("period", self.periods, dtype=pl.Enum(self.periods))

    def tidy(self, axes: list[pl.Series], **values: Array | pl.Series) -> pl.DataFrame:
        """Lay out arrays of groups by `axes` as a row for each entry; a NaN becomes a null."""
        shape = (self.n_groups, *map(len, axes))
        groups, *positions = np.indices(shape, dtype=np.uint32).reshape(len(shape), -1)
        columns = [axis.gather(at) for axis, at in zip(axes, positions, strict=True)]
        for name, value in values.items():
            flat = value if isinstance(value, pl.Series) else value.ravel()
            columns.append(pl.Series(name, flat, nan_to_null=True))
        return self.with_keys(groups, columns)

    def with_keys(self, groups: Array, columns: list[pl.Series]) -> pl.DataFrame:
        """Return a result's columns, after those that name each row's group."""
        columns = [*(key.gather(groups) for key in self.keys), *columns]
        names = [column.name for column in columns]
        if clashes := sorted({name for name in names if names.count(name) > 1}):
            raise SeqError(
                f"The result has a column of its own called {listing(clashes)}. Rename the "
                "frame's column of that name first."
            )
        return pl.DataFrame(columns)


def load_sample(frame: AnyFrame, sequence: str | None, by: Columns | None, missing: str) -> Sample:
    """Read what a summary needs. A null in a ``by`` column is a value, and sorts last."""
    check_choice("missing", missing, MISSING_CHOICES)
    sequence = resolve_sequence(frame, sequence)
    grouping = optional_columns(frame, by)
    timed, weight = with_time_axis(frame, sequence), weight_columns(frame)
    person = id_column(frame) if weight else None  # To name the rows of bad weights.
    table = read_columns(frame, [*timed, *grouping, *weight, *([person] if person else [])])
    spells = spells_of(table.get_column(sequence), "keep")

    complete = bool(spells.observed.all())
    rows = np.arange(table.height) if complete else np.flatnonzero(spells.observed)
    weights = read_weights(table, None if complete else spells.observed > 0)
    if weights.kind is not None:
        order = np.argsort(weights.values)[np.count_nonzero(weights.values == 0) :]
        rows, weights = rows[order], Weights(weights.values[order], weights.kind)

    axis = time_axis(table, sequence)
    in_order = complete and weights.kind is None
    periods = axis.labels if len(timed) > 1 else axis.labels[: spells.lengths[rows].max(initial=0)]
    groups, n_groups, keys = _group([table.get_column(name) for name in grouping], rows)
    states = (*spells.alphabet, None) if missing == "state" else spells.alphabet
    return Sample(
        table, sequence, spells, states, periods, rows,
        axis.starts if in_order else axis.starts[rows], weights, groups, n_groups, keys,
    )  # fmt: skip


def _group(columns: list[pl.Series], rows: Integers) -> tuple[Integers, int, list[pl.Series]]:
    if not columns:
        return np.zeros(len(rows), dtype=np.int64), min(len(rows), 1), []
    coded = [groups_of(column) for column in columns]
    codes = [each.nulls_last()[rows] for each in coded]
    groups, example = distinct_tuples(codes)
    keys = [
        each.levels.clone().append(each.levels.clear(1)).gather(code[example])
        for each, code in zip(coded, codes, strict=True)
    ]
    return groups, len(example), keys


def ratio(numerator: Array, denominator: Array) -> Floats:
    """Divide, giving NaN (a null in results) where the denominator is not above 0."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
