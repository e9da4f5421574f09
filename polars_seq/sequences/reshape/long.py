"""Sequences from a row for each person and period, and back."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, warn
from polars_seq.core.frames import col
from polars_seq.core.typing import Array, Frame, Integers
from polars_seq.sequences.columns import resolve_sequence, start_column, with_time_axis
from polars_seq.sequences.reshape.grids import Ends, Layout, check_ends, period_labels
from polars_seq.sequences.reshape.people import (
    People,
    check_name,
    origin_summary,
    origins_of,
    require_times,
    role_columns,
)
from polars_seq.sequences.reshape.rows import ready_for_rows, unnested
from polars_seq.sequences.states import States, find_states
from polars_seq.sequences.time.axis import Axis, Window, make_axis
from polars_seq.sequences.time.steps import given_step, inferred_step
from polars_seq.sequences.time.times import read_times

Repeats = Literal["error", "first", "last"]


def from_long(
    frame: Frame,
    state: str,
    *,
    id: str = "id",
    time: str = "time",
    name: str = "seq",
    every: float | str | None = None,
    origin: str | None = None,
    first: Any = None,
    last: Any = None,
    repeats: Repeats = "error",
    states: States = None,
    null_values: Any = (),
    leading: Ends = "keep",
    trailing: Ends = "keep",
    day_first: bool | None = None,
    overwrite: bool = False,
) -> Frame:
    """Make a row for each id, with its sequence on one shared time axis.

    Rows may come in any order, and the result is sorted by id. A period without a row is a
    missing state. Columns that are constant within each id are kept. A LazyFrame is streamed,
    and the result holds just the people, so later steps never read the long table again.

    Parameters
    ----------
    state, id, time
        Columns. Times are numbers, dates, or text such as ``2024-01``, ``31 Jan 2024`` or ``t3``.
        Without `every` and `origin`, the labels of an Enum are the periods.
    every
        The length of a period: a number, or for dates ``"1y"``, ``"1q"``, ``"1mo"``, ``"1w"``,
        ``"1d"``, ``"1h"`` or ``"10m"``. By default, the spacing of the times.
    origin
        A column with each person's birth or other starting time. Periods are then ages: whole
        steps since it, in the unit of `every`.
    first, last
        The first and the last period to keep: times or, with `origin`, ages.
    repeats
        What to do with different states in one period: refuse them, or take the ``"first"`` or
        the ``"last"``, by time and then by row.
    day_first
        Whether ``01/02/2024`` is in February. Needed only if no date shows it.
    name, states, null_values, leading, trailing, overwrite
        As in `from_wide`.

    Examples
    --------
    >>> long = pl.DataFrame({"id": 1, "year": [2022, 2019, 2020], "job": ["b", "a", "a"]})
    >>> long.seq.from_long("job", time="year", every=1).rows()
    [(1, ['a', 'a', None, 'b'], '2019')]
    """
    check_ends(leading, trailing)
    check_choice("repeats", repeats, ("error", "first", "last"))
    state, id, time = role_columns(frame, state=state, id=id, time=time)
    origin = origin and role_columns(frame, origin=origin, time=time)[0]
    check_name(name, id)
    times = read_times(frame, [time], day_first=day_first, enums=every is None and not origin)
    require_times(times)
    step = inferred_step(times, spells=False) if every is None else given_step(every, times)
    coding = find_states(frame, [state], states, null_values)
    instant = times.instants[time]
    summaries = {"earliest": instant.min(), "latest": instant.max()}
    people = People(
        frame, id, [state, time], summaries | origin_summary(frame, origin, times, day_first)
    )
    extent = people.table["earliest"].to_numpy(), people.table["latest"].to_numpy()
    axis = make_axis(
        times, step, Window(first, last, day_first), extent, origins_of(people, origin)
    )
    layout = Layout(name, coding.dtype, axis.labels, leading, trailing)
    filler = _Filler(layout, axis, people, repeats)
    for person, batch in people.batches(instant=instant, state=coding.states_of(state)):
        filler.add(person, batch)
    if origin:
        people.require_constant(origin, "The origin")
    if every is None and not origin and times.scale.kind != "label":
        _report_absent_periods(axis, axis.locate(times.distinct, np.zeros(1, np.int64)), time)
    return people.with_sequences(frame, layout.from_grid(filler.grid), overwrite=overwrite)


class _Filler:
    """Writes batches of rows into a grid, settling periods that have more than one."""

    def __init__(self, layout: Layout, axis: Axis, people: People, repeats: Repeats) -> None:
        self.grid = layout.empty_grid(len(people))
        self._layout, self._axis, self._people, self._repeats = layout, axis, people, repeats
        self._best = np.full(0 if repeats == "error" else self.grid.size, -np.inf)

    def add(self, person: Integers, batch: pl.DataFrame) -> None:
        if batch["state"].has_nulls():
            observed = batch["state"].is_not_null()
            person, batch = (
                person[observed.to_numpy()],
                batch.select("instant", "state").filter(observed),
            )
        if batch["instant"].has_nulls():
            who = map(self._people.id_of, np.unique(person[batch["instant"].is_null().to_numpy()]))
            raise SeqError(
                f"Rows of {listing(who, quote=False)} have a state but no time. Fill it in, or "
                "drop those rows."
            )
        instants, codes = batch["instant"].to_numpy(), batch["state"].to_physical().to_numpy()
        period = self._axis.locate(instants, person)
        cell = person * len(self._axis) + period
        inside = (period >= 0) & (period < len(self._axis))
        if not inside.all():
            cell, instants, codes = cell[inside], instants[inside], codes[inside]
        if self._repeats == "error":
            self._write_agreeing(cell, codes)
        elif self._repeats == "last":
            self._write_best(cell, codes, instants, np.ones(len(cell), dtype=np.bool_))
        else:
            earlier = -instants > self._best[cell]
            self._write_best(cell[::-1], codes[::-1], -instants[::-1], earlier[::-1])

    def _write_best(self, cell: Integers, codes: Array, rank: Array, eligible: Array) -> None:
        np.maximum.at(self._best, cell, rank)
        wins = eligible & (rank == self._best[cell])
        self.grid.ravel()[cell[wins]] = codes[wins]  # Of equal ranks, the last is what stays.

    def _write_agreeing(self, cell: Integers, codes: Array) -> None:
        flat = self.grid.ravel()
        before = flat[cell]
        flat[cell] = codes
        other = np.where(before == self._layout.missing, flat[cell], before)
        if len(clashes := np.flatnonzero(other != codes)):
            row = clashes[0]
            person, period = divmod(int(cell[row]), len(self._axis))
            both = self._layout.states.categories.gather(sorted([int(codes[row]), int(other[row])]))
            raise SeqError(
                f"{self._people.id_of(person)} has two states in period "
                f"{self._axis.labels[period]}: {listing(both)}. Remove the repeated rows, use a "
                "finer step, or pass repeats='first' or repeats='last'."
            )


def _report_absent_periods(axis: Axis, seen: Integers, time: str) -> None:
    absent = np.setdiff1d(np.arange(len(axis)), seen)
    if len(absent):
        warn(
            f"Nobody has a row at {time} {listing((axis.labels[i] for i in absent), quote=False)}, "
            "so everyone's state is missing there. Pass every= to confirm or change the step."
        )


def to_long(
    frame: Frame, sequence: str | None = None, *, time: str = "time", state: str = "state"
) -> Frame:
    """Make a row for each person and period, repeating the other columns.

    A person without data keeps one row, with a null time and state. A frame without an ``id``
    column gets one that numbers its rows from 1.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    time, state
        Names for the new columns. Both are Enums, so they sort in the order of time and states.

    Examples
    --------
    >>> pl.DataFrame({"text": ["A-B"]}).seq.from_text("text").seq.to_long().rows()
    [(1, '1', 'A'), (1, '2', 'B')]
    """
    sequence = resolve_sequence(frame, sequence)
    frame = ready_for_rows(frame, sequence, [time, state])
    has_axis = len(with_time_axis(frame, sequence)) > 1
    start = col(start_column(sequence)).to_physical().fill_null(0) if has_axis else pl.lit(0)
    begins = start.cast(pl.Int64)
    periods = pl.int_ranges(begins, begins + col(sequence).list.len(), dtype=pl.UInt32)
    listed = frame.with_columns(periods.alias(time), col(sequence).alias(state))
    rows = unnested(listed, sequence, [time, state])
    return rows.with_columns(col(time).cat.to(pl.Enum(period_labels(frame, sequence))))
