"""Sequences from a row for each episode, and back."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import with_computed
from polars_seq.core.errors import check_choice
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    title_columns,
    with_time_axis,
)
from polars_seq.sequences.reshape.episodes.follow_up import Absorbing, FollowUp, alphabet_with
from polars_seq.sequences.reshape.episodes.overlaps import Overlap
from polars_seq.sequences.reshape.episodes.periods import PeriodRule, Rules, lay_out
from polars_seq.sequences.reshape.episodes.reading import read_spells, stops_of
from polars_seq.sequences.reshape.grids import (
    Ends,
    Layout,
    labelled,
    ready_for_rows,
    runs_of,
    split_at,
    unnested,
)
from polars_seq.sequences.reshape.long_table import LongTable, check_name, role_columns
from polars_seq.sequences.states import States, find_states
from polars_seq.sequences.time.axis import Window
from polars_seq.sequences.time.midnight import past_midnight
from polars_seq.sequences.time.steps import just_before, step_of
from polars_seq.sequences.time.times import read_times


def from_spells(
    frame: Frame,
    state: str,
    *,
    id: str = "id",
    start: str = "start",
    end: str = "end",
    name: str = "seq",
    every: float | str | None = None,
    closed: Literal["both", "left"] = "both",
    overlap: Overlap = "error",
    rule: PeriodRule = "longest",
    priority: Sequence[Any] | None = None,
    open_end: Literal["error", "extend"] = "error",
    population: AnyFrame | None = None,
    fill: Any = None,
    entry: Any = None,
    censor: Any = None,
    absorbing: Absorbing = (),
    origin: str | None = None,
    first: Any = None,
    last: Any = None,
    states: States = None,
    null_values: Any = (),
    leading: Ends = "keep",
    trailing: Ends = "keep",
    day_first: bool | None = None,
    overwrite: bool = False,
) -> Frame:
    """Make a row for each id, with its sequence on one shared time axis, from episodes.

    Time that no spell covers is missing, or `fill`, and competes for a period as any state does.
    Warnings count the spells that no period shows, and the people who are left without data.
    Otherwise as `from_long`, whose other parameters apply here too.

    Parameters
    ----------
    state, id, start, end
        Columns.
    every
        The length of a period, such as ``"1mo"``. Dates need one; whole numbers count by 1.
    closed
        ``"both"``: a spell includes its end. ``"left"``: it stops just before.
    overlap
        Which spell counts where different states overlap: that with the ``"later_start"`` or
        the ``"earlier_start"`` (then the shorter one, then the earlier state), the
        ``"last_row"``, or a list of states, of which the earlier wins (then the later start).
    rule
        The state of a period that spells share: the ``"longest"`` in it (of equals, the
        earliest), that at its ``"first"`` or ``"last"`` moment, or by ``"priority"``.
    priority
        For ``rule="priority"``: states that mark a period however briefly they last, of which the
        earlier wins. A period with none of them takes the longest. By default, `overlap`'s list.
    open_end
        ``"extend"`` runs a spell without an end to the last period, or to `censor`. With `origin`
        and no `censor`, observation then ends at the latest time in the table.
    population
        A frame with a row for each id: the people of the result, whether or not they have a
        spell. Its columns are kept, in the place of any of the same name.
    fill
        The state of observed time that no spell covers. A spell whose state is null or among
        `null_values` stays missing. With `origin`, periods outside the table's times need `entry`
        or `censor`, to say whether they were observed.
    entry, censor
        The first and the last observed time, both included; other time is missing. Each is a
        column, in which a null sets no limit, or one time for all.
    absorbing
        States such as death, which last from their first start, whatever follows and past the
        person's own `censor`, until nobody living is observed. Or a mapping from such a state to
        the column of its time.

    Examples
    --------
    >>> spells = pl.DataFrame(
    ...     {"id": 1, "start": ["2024-01-01", "2024-02-10"], "end": ["2024-02-09", "2024-03-31"]}
    ... ).with_columns(job=pl.Series(["school", "work"]))
    >>> spells.seq.from_spells("job", every="1mo").rows()
    [(1, ['school', 'work', 'work'], '2024-01')]
    """
    check_choice("closed", closed, ("both", "left"))
    check_choice("open_end", open_end, ("error", "extend"))
    state, id, start, end = role_columns(frame, state=state, id=id, start=start, end=end)
    check_name(name, id)
    times = read_times(frame, [start, end], day_first=day_first, enums=every is None and not origin)
    times = past_midnight(frame, id, times)
    step = step_of(every, times, spells=True)
    coding = find_states(frame, [state], states, null_values)
    dtype = alphabet_with(coding.dtype, fill, absorbing)
    rules = Rules.of(dtype, overlap, rule, priority)
    begins = times.instants[start]
    ends = times.instants[end]
    still_open = pl.when(ends.is_null()).then(begins)
    summaries = {"earliest": begins.min(), "latest": ends.max(), "open": still_open.max()}
    table = LongTable(
        frame, id, [state], times, summaries, day_first=day_first, population=population
    )
    follow_up = FollowUp(table, dtype, origin, fill, entry, censor, absorbing)
    columns = {"start": begins, "end": ends, "state": coding.states_of(state)}
    spells = follow_up.absorb(read_spells(table, follow_up, columns, closed, open_end))
    earliest, latest, last_opened = (table.people[each].to_numpy() for each in summaries)
    latest = np.fmax(just_before(stops_of(latest, times, closed)), last_opened)
    axis = follow_up.axis(step, Window(first, last, day_first), earliest, latest)
    follow_up.end_open_spells(spells, axis)
    follow_up.end_absorption(axis)
    follow_up.refuse_blind_fill(axis, "spell")
    layout = Layout(name, dtype, axis.labels, leading, trailing)
    sequences = layout.from_grid(lay_out(spells, follow_up, layout, axis, rules))
    follow_up.report_unseen(sequences.get_column(name), "spell")
    sequences = sequences.with_columns(title_columns(name, axis.title(origin)))
    return table.with_sequences(frame, sequences, overwrite=overwrite)


def to_spells(
    frame: Frame,
    sequence: str | None = None,
    *,
    state: str = "state",
    start: str = "start",
    end: str = "end",
    duration: str = "duration",
) -> Frame:
    """Make a row for each spell, repeating the other columns.

    A stretch of missing states is a spell with a null state. People without data or without an
    ``id`` column are treated as in `to_long`.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    state, start, end, duration
        Names for the new columns: the state, the labels of its first and last period (Enums, in
        time order), and the number of periods.

    Examples
    --------
    >>> pl.DataFrame({"text": ["A-A-B"]}).seq.from_text("text").seq.to_spells().rows()
    [(1, 'A', '1', '2', 2), (1, 'B', '3', '3', 1)]
    """
    sequence = resolve_sequence(frame, sequence)
    names = [state, start, end, duration]
    frame = ready_for_rows(frame, sequence, names)
    periods = pl.Enum(period_labels(frame, sequence))
    states = pl.Enum(alphabet(schema_of(frame)[sequence]))

    def spells(table: pl.DataFrame) -> pl.DataFrame:
        runs = runs_of(table, sequence)
        columns = [
            labelled(runs.code, states),
            labelled(runs.start, periods),
            labelled(runs.stop - 1, periods),
            pl.Series(runs.stop - runs.start),
        ]
        offsets = runs.offsets(table.height)
        return pl.DataFrame([split_at(column, offsets) for column in columns], schema=names)

    dtypes = map(pl.List, (states, periods, periods, pl.Int64()))
    schema = pl.Schema(zip(names, dtypes, strict=True))
    listed = with_computed(frame, with_time_axis(frame, sequence), spells, schema)
    return unnested(listed, sequence, names)
