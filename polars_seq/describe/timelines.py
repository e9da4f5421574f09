"""What a summary reads: a sequence column's spells on its time axis, and who is described."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import id_column, optional_columns, read_columns
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.sequences.columns import TimeAxis, resolve_sequence, time_axis, with_time_axis
from polars_seq.sequences.encoding import cells_of
from polars_seq.sequences.spells import Spells, spells_of
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned

Missing = Literal["skip", "state"]
MISSING_CHOICES = ("skip", "state")
MAX_RESULT_ROWS = 100_000_000


@dataclass(frozen=True)
class Timelines:
    """Every row's spells, missing ones included, and the period in which the row starts."""

    name: str
    spells: Spells
    first_periods: Integers
    alphabet: tuple[str, ...]
    states: tuple[str | None, ...]
    """The alphabet, followed by None if missing is a state."""
    axis: TimeAxis
    n_periods: int

    @property
    def periods(self) -> tuple[str, ...]:
        """The periods' labels."""
        return self.axis.labels[: self.n_periods]

    def zeros(self, *shape: int) -> Floats:
        """Return an array for a summary, refusing one too large to be meant."""
        if math.prod(shape) > MAX_RESULT_ROWS:
            raise SeqError(
                f"The summary of {self.name!r} would have {math.prod(shape):,} values, and the "
                f"limit is {MAX_RESULT_ROWS:,}. Use fewer groups in by=, fewer states or coarser "
                "periods."
            )
        return np.zeros(shape)

    def state_axis(self, name: str = "state") -> pl.Series:
        """Return the states as a column, in which a null is the missing state."""
        return pl.Series(name, self.states, dtype=pl.Enum(self.alphabet))

    def period_axis(self) -> pl.Series:
        """Return the periods as a column."""
        return pl.Series("period", self.periods, dtype=pl.Enum(self.periods))


def load_timelines(
    frame: AnyFrame,
    sequence: str | None,
    by: Columns | None,
    missing: str,
    also: Sequence[str] = (),
) -> tuple[Cases, Timelines]:
    """Read what a summary needs. The cases have data and weight, and a unit is a group of `by`."""
    check_choice("missing", missing, MISSING_CHOICES)
    sequence = resolve_sequence(frame, sequence)
    grouping = optional_columns(frame, by)
    timed = with_time_axis(frame, sequence)
    weight = weight_columns(frame)
    person = id_column(frame) if weight else None  # To name the rows of bad weights.
    table = read_columns(frame, [*timed, *grouping, *also, *weight, *([person] if person else [])])
    cells = cells_of(table.get_column(sequence))
    spells = spells_of(cells)
    cases = load_aligned(table, [], by=grouping, columns=table.columns, among=spells.observed > 0)
    if weight:  # In order of weight, the rounding of sums never depends on the order of the rows.
        weights = cases.row_weights.values
        cases = cases.keep(np.argsort(weights)[np.count_nonzero(weights == 0) :])
    axis = time_axis(table, sequence)
    n_periods = len(axis.periods) if axis.is_known else spells.lengths[cases.rows].max(initial=0)
    states = (*cells.states, None) if missing == "state" else cells.states
    return cases, Timelines(
        sequence, spells, axis.starts, cells.states, states, axis, int(n_periods)
    )


def tidy(cases: Cases, axes: list[pl.Series], **values: Array | pl.Series) -> pl.DataFrame:
    """Lay out arrays of groups by `axes` as a row for each entry; a NaN becomes a null."""
    shape = (len(cases), *map(len, axes))
    groups, *positions = np.indices(shape, dtype=np.uint32).reshape(len(shape), -1)
    columns = [axis.gather(at) for axis, at in zip(axes, positions, strict=True)]
    for name, value in values.items():
        flat = value if isinstance(value, pl.Series) else value.ravel()
        columns.append(pl.Series(name, flat, nan_to_null=True))
    return with_groups(cases, groups, columns)


def with_groups(cases: Cases, groups: Array, columns: list[pl.Series]) -> pl.DataFrame:
    """Return a result's columns, after those that name each row's group."""
    columns = [*cases.labels(list(cases.groups), groups), *columns]
    names = [column.name for column in columns]
    if clashes := sorted({name for name in names if names.count(name) > 1}):
        raise SeqError(
            f"The result has a column of its own called {listing(clashes)}. Rename the "
            "frame's column of that name first."
        )
    return pl.DataFrame(columns)
