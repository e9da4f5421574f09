"""Tables with a row for each chosen sequence of each group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted, listing
from polars_seq.core.frames import id_column, optional_columns, read_columns
from polars_seq.core.groups import Groups, distinct_tuples, groups_of
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.sequences.columns import sequence_columns, with_time_axis
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.sampling import shares_drawn


@dataclass(frozen=True)
class Grouped:
    """Cases in the groups that some columns form."""

    cases: Cases
    by: list[str]
    shown: list[str]
    """The columns that show a case: sequences with their time axes."""
    weight: Floats
    """Each unit's weight; in a sample, scaled so that each group keeps its total."""
    people: Floats
    """Each unit's people; in a sample, those who were drawn."""
    sampled: bool | None
    """Whether anyone was left out; None if no sample was asked for."""

    @classmethod
    def load(
        cls,
        frame: AnyFrame,
        distance: str | None,
        by: Columns | None,
        keys: Sequence[str],
        sample: int | None,
        seed: int,
    ) -> Grouped:
        """Read a frame. Units also agree in the columns `keys`."""
        names = optional_columns(frame, by)
        shown = [name for each in sequence_columns(frame) for name in with_time_axis(frame, each)]
        person = id_column(frame)
        columns = shown if person is None else [*shown, person]
        cases = load_cases(frame, distance, groups=[*names, *keys], columns=columns)
        shares = shares_drawn(cases, sample, seed)
        if shares is None:
            return cls(cases, names, shown, cases.weight, cases.people, None)
        drawn, group = cases.weight * shares, _group_codes(cases, names)
        totals, found = np.bincount(group, cases.weight), np.bincount(group, drawn)
        if lost := np.count_nonzero(totals) - np.count_nonzero(found):
            raise SeqError(
                f"sample={sample} holds nobody from {counted(int(lost), 'group')} of "
                f"{listing(names)}. Draw more people, or filter out the smallest groups."
            )
        weight = drawn * (totals / np.where(found > 0, found, 1))[group]
        sampled = not np.array_equal(drawn, cases.weight)
        return cls(cases, names, shown, weight, np.rint(cases.people * shares), sampled)

    def lowest_ids(self) -> Integers:
        """Return the rank of each unit's lowest ``id``; all equal if there is no such column."""
        cases, person = self.cases, id_column(self.cases.table)
        lowest = np.full(len(cases), cases.table.height)
        if person is not None:
            ranks = groups_of(cases.table.get_column(person)).codes[cases.analysed]
            counting = (ranks >= 0) & (cases.row_weights.values > 0)
            np.minimum.at(lowest, cases.unit[counting], ranks[counting])
        return lowest

    def members(self) -> list[Integers]:
        """Return each group's units of positive weight; a group without any is left out."""
        codes = _group_codes(self.cases, self.by)
        groups = Groups(np.where(self.weight > 0, codes, -1), pl.Series(np.unique(codes)))
        return [units for units in groups.members() if len(units)]


def _group_codes(cases: Cases, by: list[str]) -> Integers:
    keys = [np.zeros(len(cases), np.int64), *(cases.groups[name].codes for name in by)]
    return distinct_tuples(keys)[0]


def summary_frame(grouped: Grouped, results: pl.DataFrame) -> pl.DataFrame:
    """Replace the first column of results, ``unit``, by the groups and sequences of those units."""
    cases, units = grouped.cases, results["unit"].to_numpy()
    results = results.drop("unit").fill_nan(None)
    if grouped.sampled is not None:
        results = results.with_columns(sampled=grouped.sampled)
    shown = [name for name in [*grouped.shown, *cases.views] if name not in grouped.by]
    if taken := [name for name in [*grouped.by, *shown] if name in results]:
        raise SeqError(f"The result has its own column {listing(taken)}. Rename the frame's.")
    eligible = np.isin(cases.unit, units) & (cases.row_weights.values > 0)
    rows = read_columns(cases.table, [*grouped.by, *shown])[
        np.flatnonzero(cases.analysed)[eligible]
    ]
    # People with one handle can differ in another domain or their start; row order must not choose.
    order = rows.to_struct().arg_sort().to_numpy()
    present, first = np.unique(cases.unit[eligible][order], return_index=True)
    rows = rows[order[first[np.searchsorted(present, units)]]]
    before, after = map(rows.get_column, grouped.by), map(rows.get_column, shown)
    number, *statistics = results.get_columns()
    return pl.DataFrame([*before, number, *after, *statistics])
