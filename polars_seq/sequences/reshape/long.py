"""Sequences from a row for each person and period, and back."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.frames import col
from polars_seq.core.typing import AnyFrame, Array, Floats, Frame, Integers
from polars_seq.sequences.columns import (
    period_labels,
    resolve_sequence,
    start_column,
    title_columns,
    with_time_axis,
)
from polars_seq.sequences.reshape.grids import Ends, Layout, ready_for_rows, unnested
from polars_seq.sequences.reshape.long_table import LongTable, check_name, role_columns
from polars_seq.sequences.states import States, find_states
from polars_seq.sequences.time.axis import Axis, Window, make_axis
from polars_seq.sequences.time.midnight import past_midnight
from polars_seq.sequences.time.steps import step_of
from polars_seq.sequences.time.times import Times, read_times

Repeats = Literal["error", "first", "last"]
_Cells: TypeAlias = tuple[Integers, Array, Floats]  # Places in the flat grid, codes and instants.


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
    missing state. Columns that are constant within each id are kept, and a warning names the
    others. A LazyFrame is streamed, and the result holds just the people, so later steps never
    read the long table again.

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
    check_choice("repeats", repeats, ("error", "first", "last"))
    state, id, time = role_columns(frame, state=state, id=id, time=time)
    check_name(name, id)
    times = read_times(frame, [time], day_first=day_first, enums=every is None and not origin)
    times = past_midnight(frame, id, times)
    step = step_of(every, times, spells=False)
    coding = find_states(frame, [state], states, null_values)
    instant = times.instants[time]
    summaries = {"earliest": instant.min(), "latest": instant.max()}
    table = LongTable(frame, id, [state], times, summaries, day_first=day_first)
    extent = table.people["earliest"].to_numpy(), table.people["latest"].to_numpy()
    axis = make_axis(times, step, Window(first, last, day_first), extent, table.origins(origin))
    layout = Layout(name, coding.dtype, axis.labels, leading, trailing)
    rows = table.batches(instant=instant, state=coding.states_of(state))
    grid = layout.empty_grid(len(table.people))
    cells = (_cells(table, axis, *batch) for batch in rows)
    if repeats == "error":
        n_rows = _write_agreeing(grid, cells, table, layout)
        # With several times in a period, more rows than cells is what the user asked for.
        if len(times.distinct) <= len(axis) and n_rows > np.count_nonzero(grid != layout.missing):
            _report_repeated_rows(frame, id, time, coding.states_of(state))
    else:
        _write_first_or_last(grid.ravel(), cells, repeats)
    if every is None and not origin:
        _report_absent_periods(axis, times, time)
    sequences = layout.from_grid(grid).with_columns(title_columns(name, axis.title(origin)))
    return table.with_sequences(frame, sequences, overwrite=overwrite)


def _cells(table: LongTable, axis: Axis, person: Integers, batch: pl.DataFrame) -> _Cells:
    """Place a batch's rows that have a state, and lie inside the window, in the flat grid."""
    if batch["state"].has_nulls():
        observed = batch["state"].is_not_null()
        person = person[observed.to_numpy()]
        batch = batch.select("instant", "state").filter(observed)
    if batch["instant"].has_nulls():
        who = map(table.id_of, np.unique(person[batch["instant"].is_null().to_numpy()]))
        raise SeqError(
            f"Rows of {listing(who, quote=False)} have a state but no time. Fill it in, or "
            "drop those rows."
        )
    instants = batch["instant"].to_numpy()
    codes = batch["state"].to_physical().to_numpy()
    period = axis.locate(instants, person)
    cell = person * len(axis) + period
    inside = (period >= 0) & (period < len(axis))
    kept = slice(None) if inside.all() else inside
    return cell[kept], codes[kept], instants[kept]


def _write_first_or_last(flat: Array, batches: Iterable[_Cells], repeats: Repeats) -> None:
    """Give each cell the state of its first or last row, by time and then by row."""
    best = np.full(len(flat), -np.inf)
    direction = 1 if repeats == "last" else -1
    for cell, codes, instants in batches:
        rank = direction * instants
        # Of equal times, a later batch replaces an earlier one only for "last".
        eligible = repeats == "last" or rank > best[cell]
        np.maximum.at(best, cell, rank)
        wins = np.flatnonzero(eligible & (rank == best[cell]))[::direction]
        flat[cell[wins]] = codes[wins]  # Within a batch, the last one written stays.


def _write_agreeing(
    grid: Array, batches: Iterable[_Cells], table: LongTable, layout: Layout
) -> int:
    """Write the states, refusing two different ones in a cell, and count the rows."""
    flat = grid.ravel()
    n_rows = 0
    for cell, codes, _ in batches:
        n_rows += len(cell)
        before = flat[cell]
        flat[cell] = codes
        other = np.where(before == layout.missing, flat[cell], before)
        if len(clashes := np.flatnonzero(other != codes)):
            row = clashes[0]
            person, period = divmod(int(cell[row]), len(layout.periods))
            both = layout.states.categories.gather(sorted([int(codes[row]), int(other[row])]))
            raise SeqError(
                f"{table.id_of(person)} has two states in period {layout.periods[period]}: "
                f"{listing(both)}. Remove the repeated rows, use a finer step, or pass "
                "repeats='first' or repeats='last'."
            )
    return n_rows


def _report_repeated_rows(frame: AnyFrame, id: str, time: str, state: pl.Expr) -> None:
    rows = frame.lazy().filter(state.is_not_null()).select(id=col(id), time=col(time))
    repeated = rows.group_by("id", "time").len().filter(pl.col("len") > 1).sort("id", "time")
    if len(found := repeated.collect()):
        where = (f"{id} {person!r} at {time} {when}" for person, when, _ in found.iter_rows())
        warn(
            f"{counted(int(found['len'].sum()) - len(found), 'repeated row')} skipped: "
            f"{listing(where, 4, quote=False)}. Pass repeats='first' to confirm that, or check "
            "that no two people share an id.",
            public="Repeated rows were skipped.",
        )


def _report_absent_periods(axis: Axis, times: Times, time: str) -> None:
    seen = axis.locate(times.distinct, np.zeros(1, np.int64))
    absent = np.setdiff1d(np.arange(len(axis)), seen)
    remedy = " Pass every= to confirm or change the step."
    if times.scale.kind == "label":  # An Enum may well begin or end with labels that nobody has.
        absent = absent[(seen[0] < absent) & (absent < seen[-1])]
        remedy = ""
        _report_uneven_labels(axis.labels, time)
    if len(absent):
        labels = listing((axis.labels[i] for i in absent), quote=False)
        warn(f"Nobody has a row at {time} {labels}, so everyone's state is missing there.{remedy}")


def _report_uneven_labels(labels: list[str], time: str) -> None:
    """Warn where a factor's levels, such as 2001, 2002 and 2004, close up a gap in time."""
    if not all(label.isdecimal() and len(label) < 9 for label in labels):
        return
    steps = np.diff(list(map(int, labels)))
    if len(steps) and 0 < steps.min() < steps.max():
        before, after = labels[steps.argmax() :][:2]
        warn(
            f"The labels of {time!r} are the periods, so {after} directly follows {before}. To "
            f"count the time between them as missing, pass every={np.gcd.reduce(steps)}."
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
