"""Who is analysed: a frame's rows as distinct cases with weights, groups and distances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.stacks import IMPUTATION
from polars_seq.core.errors import SeqError, listing, whole_number
from polars_seq.core.frames import read_columns
from polars_seq.core.groups import Groups, distinct_tuples, group_sums, groups_of, members_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.matrices.handles import Entry, checked_lookup, resolve_distance
from polars_seq.matrices.view import View
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import Weights, read_weights, weight_columns

_SAMPLE_STREAM = (0, 1)


@dataclass(frozen=True, eq=False)
class Cases:
    """The analysed rows, collapsed into units that agree in every distance and grouping.

    Units are in canonical order (by matrix row, then by group), so row order changes nothing.
    A result on units must equal that on the full rows: pairs within a unit are at distance 0.
    A subgroup, a sample and a bootstrap resample are `Cases` too.
    """

    table: pl.DataFrame
    """The columns that were read, for every row of the frame."""
    inputs: pl.DataFrame
    """Those of them that results depend on, for `add_columns`."""
    rows: Integers
    """The analysed rows of the table. In a resample, or listed one by one, they may repeat."""
    unit: Integers
    """The unit of each analysed row."""
    row_weights: Weights
    """The weight of each analysed row."""
    entries: dict[str, Entry]
    views: dict[str, View]
    """Each distance column's distances among the units."""
    groups: dict[str, Groups]
    """Each grouping column's codes for the units; every level has a unit."""
    origin: Integers
    """Each unit's position among the units that were first loaded."""
    sampled: bool = False
    """Whether a sample left anyone out."""
    scale: float = 1.0
    """Times a total weight in a sample, the weight of all those whom it stands for."""

    def __len__(self) -> int:
        return len(self.origin)

    @property
    def view(self) -> View:
        """The first distance column's view."""
        return next(iter(self.views.values()))

    @cached_property
    def analysed(self) -> Array:
        """A mask of the table's rows that are analysed."""
        mask = np.zeros(self.table.height, dtype=np.bool_)
        mask[self.rows] = True
        return mask

    @cached_property
    def _has_every_row(self) -> bool:
        return np.array_equal(self.rows, np.arange(self.table.height))

    @cached_property
    def weight(self) -> Floats:
        """Each unit's total weight, which may be 0."""
        return self.sum_rows(self.row_weights.values)

    @cached_property
    def people(self) -> Floats:
        """How many people each unit stands for: its frequency weights, or else its rows."""
        copies = self.row_weights.copies  # Adding whole rows keeps whole people exact.
        return self.sum_rows(self.row_weights.people * copies) / copies

    @cached_property
    def self_weight(self) -> Floats:
        """The weight of each unit's pairs of a person with themselves, out of ``weight ** 2``."""
        return self.sum_rows(self.row_weights.values * self.row_weights.per_person)

    @property
    def n(self) -> float:
        """The number of people."""
        copies = self.row_weights.copies
        return float((self.people * copies).sum() / copies)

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
        if self._has_every_row:
            return column
        positions = np.full(self.table.height, len(column))
        positions[self.rows] = np.arange(len(column))
        return column.extend_constant(None, 1).gather(positions)

    def group_codes(self, by: Sequence[str]) -> tuple[Integers, Integers]:
        """Number each unit's combination of some groupings, and give a unit for each number."""
        everyone = np.zeros(len(self), dtype=np.int64)
        return distinct_tuples([self.groups[name].codes for name in by] or [everyone])

    def labels(self, by: Sequence[str], units: Integers) -> list[pl.Series]:
        """Return the values of some units in the grouping columns."""
        return [self.groups[name].levels.gather(self.groups[name].codes[units]) for name in by]

    def keep(self, positions: Integers, weights: Weights | None = None) -> Cases:
        """Return the cases of some of the analysed rows, with their own or other weights."""
        unit, example = distinct_tuples([self.unit[positions]])
        kept = self.unit[positions[example]]
        if weights is None:
            weights = replace(self.row_weights, values=self.row_weights.values[positions])
        return replace(
            self,
            rows=self.rows[positions],
            unit=unit,
            row_weights=weights,
            views={name: view.subset(kept) for name, view in self.views.items()},
            groups={name: groups.among(kept) for name, groups in self.groups.items()},
            origin=self.origin[kept],
        )

    def counted(self) -> Cases:
        """Return the cases without the rows of weight 0."""
        has_weight = self.row_weights.values > 0
        return self if has_weight.all() else self.keep(np.flatnonzero(has_weight))

    def split(self, by: Sequence[str]) -> list[Cases]:
        """Return the cases of each combination of some groupings that has any weight."""
        if not by:
            return [self]
        codes, examples = self.group_codes(by)
        parts = members_of(codes[self.unit], len(examples))
        return [self.keep(rows) for rows in parts if self.row_weights.values[rows].any()]

    def imputations(self) -> list[Cases]:
        """Return each imputation's cases, in which a row is a whole person again."""
        weights = self.row_weights
        if weights.copies == 1:
            return [self]
        numbers = groups_of(self.table[IMPUTATION].gather(self.rows)).with_null_level()
        whole = weights.people * weights.copies
        values = whole.round(9) * weights.per_person
        return [self.keep(rows, Weights(values[rows], weights.kind)) for rows in numbers.members()]

    def in_each_imputation(self, results: Callable[[Cases], list[pl.Series]]) -> list[pl.Series]:
        """Return result columns for which no one was compared with their own copies."""
        first, *others = self.imputations()
        columns = results(first)
        for part in others:
            pairs = zip(results(part), columns, strict=True)
            columns = [new.zip_with(pl.Series(part.analysed), old) for new, old in pairs]
        return columns

    def sample(self, n: int | None, seed: int) -> Cases:
        """Return a simple random sample of n of the people whose weight is above 0.

        All of them are returned if n is None or they are no more than n. A seed draws the same
        sequences and weights whatever the groupings and the order of the rows.
        """
        generator = random_generator(seed, *_SAMPLE_STREAM)
        everyone = self.counted()
        if n is None or whole_number("sample", n) >= everyone.n:
            return everyone
        # From a stack, one imputation's people: no one is then drawn twice.
        drawn = everyone.imputations()[0]
        if n < drawn.n:
            drawn = drawn._drawn(generator, n, with_replacement=False)
        scale = self.scale * float(everyone.weight.sum() / drawn.weight.sum())
        return replace(drawn, sampled=True, scale=scale)

    def resample(self, generator: np.random.Generator) -> Cases:
        """Return a bootstrap resample: as many people, drawn with replacement.

        Without sampling weights a unit's people are alike, so one of its rows stands for all who
        were drawn, with their number as its frequency weight. Billions then cost no more than few.
        """
        everyone = self.counted()
        n = int(everyone.n)
        if self.row_weights.kind == "sampling":
            return everyone._drawn(generator, n, with_replacement=True)
        examples = everyone._first_rows
        times = generator.multinomial(n, everyone.people / n).astype(np.float64)
        return everyone.keep(examples[times > 0], Weights(times[times > 0], "frequency"))

    def one_by_one(self) -> Cases:
        """List each person with a weight above 0 as a row, in canonical order, to permute them."""
        everyone = self.counted()
        order = everyone._canonical_order
        positions = np.repeat(order, everyone.row_weights.people[order].astype(np.int64))
        return everyone._of_people(positions)

    @cached_property
    def _canonical_order(self) -> Integers:
        """The analysed rows by sequence, then weight, then unit."""
        self.row_weights.require_whole("Drawing or permuting people")
        if self.row_weights.kind != "sampling":
            return np.argsort(self.unit, kind="stable")
        sequence = [self.view.index[self.unit]] if self.views else []
        return np.lexsort((self.unit, self.row_weights.values, *sequence))

    @cached_property
    def _first_rows(self) -> Integers:
        """Each unit's first analysed row."""
        self.row_weights.require_whole("Resampling")
        return distinct_tuples([self.unit])[1]

    def _drawn(self, generator: np.random.Generator, n: int, *, with_replacement: bool) -> Cases:
        order = self._canonical_order
        ends = np.cumsum(self.row_weights.people[order].astype(np.int64))
        chosen = np.sort(generator.choice(ends[-1], n, replace=with_replacement))
        return self._of_people(order[np.searchsorted(ends, chosen, side="right")])

    def _of_people(self, positions: Integers) -> Cases:
        """Return the cases of one person from each of these rows, with weights of mean 1."""
        weight = self.row_weights.per_person[positions]
        return self.keep(positions, Weights(weight / weight.mean(), self.row_weights.kind))


def load_cases(
    frame: AnyFrame,
    distance: str | None,
    *,
    groups: Sequence[str] = (),
    by: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> Cases:
    """Read and check what an analysis of one distance needs, in one pass.

    A `distance` of None is the one that the groupings were made from, or else the only one. Rows
    that lack the distance, or a value in one of `groups`, are left out. In the groupings `by`, a
    null is a group of its own, the last. `columns` are merely read, into `Cases.table`.
    """
    name = resolve_distance(frame, distance, of=[*groups, *by])
    return load_aligned(frame, [name], groups=groups, by=by, columns=columns)


def load_aligned(
    frame: AnyFrame,
    names: Sequence[str],
    *,
    groups: Sequence[str] = (),
    by: Sequence[str] = (),
    columns: Sequence[str] = (),
    among: Array | None = None,
) -> Cases:
    """Like `load_cases`, for any number of distance columns, whose views share their units.

    `among` is a mask of the rows that may be analysed; with it, there may be no cases at all.
    """
    needed = [*names, *by, *groups, *columns, *weight_columns(frame)]
    table = read_columns(frame, [*needed, *(sequence_columns(frame) if names else [])])
    found = {name: checked_lookup(table, name) for name in names}
    grouped = {name: groups_of(table.get_column(name)).with_null_level() for name in by}
    grouped |= {name: groups_of(table.get_column(name)) for name in groups}
    keys = [index for _, index in found.values()] + [group.codes for group in grouped.values()]
    keys = keys or [np.zeros(table.height, dtype=np.int64)]
    analysed = np.logical_and.reduce([key >= 0 for key in keys])
    if among is not None:
        analysed &= among
    rows = np.flatnonzero(analysed)
    if not len(rows) and among is None:
        raise SeqError(f"No row has a value in each of {listing([*names, *groups])}.")
    unit, example = distinct_tuples(keys if analysed.all() else [key[rows] for key in keys])
    example = rows[example]
    return Cases(
        table=table,
        inputs=read_columns(table, needed),
        rows=rows,
        unit=unit,
        row_weights=read_weights(table, analysed),
        entries={name: entry for name, (entry, _) in found.items()},
        views={name: View(entry.matrix, index[example]) for name, (entry, index) in found.items()},
        groups={name: group.among(example) for name, group in grouped.items()},
        origin=np.arange(len(example)),
    )
