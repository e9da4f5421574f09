"""Sequences from a row for each dated event, such as a visit or a prescription."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import col, schema_of
from polars_seq.core.typing import AnyFrame, Array, Frame, Integers
from polars_seq.sequences.columns import title_columns
from polars_seq.sequences.encoding import code_type
from polars_seq.sequences.reshape.episodes.follow_up import Absorbing, FollowUp, alphabet_with
from polars_seq.sequences.reshape.episodes.overlaps import Overlap
from polars_seq.sequences.reshape.episodes.periods import PeriodRule, Rules, lay_out
from polars_seq.sequences.reshape.grids import Ends, Layout, Runs
from polars_seq.sequences.reshape.long_table import BATCH_ROWS, LongTable, check_name, role_columns
from polars_seq.sequences.reshape.painting import vote
from polars_seq.sequences.states import States, find_states, spelling
from polars_seq.sequences.time.axis import Axis, Window
from polars_seq.sequences.time.steps import step_of
from polars_seq.sequences.time.times import DAY, Times, read_times

Bins = Sequence[int] | Mapping[Any, int]


def from_events(
    frame: Frame,
    state: str | None = None,
    *,
    id: str = "id",
    time: str = "time",
    name: str = "seq",
    every: float | str | None = None,
    bins: Bins | None = None,
    supply: str | float | None = None,
    grace: float = 0,
    stockpile: bool = False,
    overlap: Overlap = "error",
    rule: PeriodRule = "longest",
    priority: Sequence[Any] | None = None,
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
    """Make a row for each id, with its sequence on one shared time axis, from dated events.

    With `supply`, each event starts a spell. Without it, a period's state is its number of events
    or, given `state`, their commonest kind (of equals, the earliest); a period that is for the
    most part unobserved or absorbed is that instead. The other parameters are those of
    `from_spells`.

    Parameters
    ----------
    state
        A column with each event's kind, such as the drug. Events of no kind are left out. Without
        it, time under `supply` is ``"supplied"``.
    id, time
        Columns. A row with nothing in `time`, `state` and `supply` is a person without events.
    bins
        The counts at which each state begins. The default, ``[0, 1, 2]``, makes ``"0"``, ``"1"``
        and ``"2+"``. A mapping also names them: ``{"none": 0, "some": 1, "many": 4}``.
    supply
        How long an event lasts, its own day included: a column, or one number for all. It is in
        days, or in the unit of times that are numbers.
    grace
        Days for which a state goes on after its supply has run out, whether or not more follows.
    stockpile
        Keep an early refill until the earlier supply of its kind is used up. By default, what is
        left of that is lost.
    overlap, rule, priority
        As in `from_spells`. Without `supply`, ``rule="priority"`` lets a kind mark its period.
    fill
        The state of observed time without events or supply: by default, ``"none"``.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2]})
    >>> fills = pl.DataFrame({"id": 1, "time": ["2024-01-05", "2024-01-30"], "days": 30})
    >>> window = {"population": people, "every": "1mo", "censor": "2024-03"}
    >>> fills.seq.from_events(supply="days", grace=7, **window)["seq"].to_list()
    [['supplied', 'supplied', 'none'], ['none', 'none', 'none']]
    >>> fills.drop("days").seq.from_events(**window)["seq"].to_list()
    [['2+', '0', '0'], ['0', '0', '0']]
    """
    check_choice("stockpile", stockpile, (False, True))
    grace = real_number("grace", grace)
    _refuse_unused(
        {"bins": bins is not None},
        state is None and supply is None,
        "counts of events, without state= or supply=",
    )
    _refuse_unused(
        {"states": states is not None, "null_values": bool(as_list(null_values))},
        state is not None,
        "the kinds of events in state=",
    )
    _refuse_unused(
        {"fill": fill is not None, "rule": rule != "longest"},
        state is not None or supply is not None,
        "state= or supply=, not for counts, which bins= names",
    )
    _refuse_unused(
        {
            "grace": grace > 0,
            "stockpile": stockpile,
            "overlap": not (isinstance(overlap, str) and overlap == "error"),
            "rule": rule in ("first", "last"),
        },
        supply is not None,
        "events that last, by supply=",
    )
    roles = {"id": id, "time": time}
    roles |= {} if state is None else {"state": state}
    roles |= {"supply": supply} if isinstance(supply, str) else {}
    roles = dict(zip(roles, role_columns(frame, **roles), strict=True))
    check_name(name, roles["id"])
    has_labels = every is None and not origin
    times = read_times(frame, [roles["time"]], day_first=day_first, enums=has_labels)
    step = step_of(every, times, spells=True)
    instant = times.instants[roles["time"]]
    columns = {"time": instant}
    thresholds = None
    fill = "none" if fill is None else fill
    if state is not None:
        coding = find_states(frame, [roles["state"]], states, null_values)
        kinds = coding.dtype
        columns["state"] = coding.states_of(roles["state"])
    elif supply is not None:
        kinds = pl.Enum(["supplied"])
    else:
        kinds, thresholds = _count_states(bins)
        fill = kinds.categories[0]
    if supply is not None:
        columns["supply"] = _supplies(frame, roles.get("supply", supply), instant)
    dtype = alphabet_with(kinds, fill, absorbing)
    rules = Rules.of(dtype, overlap, rule, priority)
    summaries = {"earliest": instant.min(), "latest": instant.max()}
    used = list(roles.values())
    table = LongTable(
        frame, roles["id"], used, times, summaries, day_first=day_first, population=population
    )
    follow_up = FollowUp(table, dtype, origin, fill, entry, censor, absorbing)
    if state is None and min(follow_up.absorbing, default=np.inf) < len(kinds.categories):
        raise SeqError("Without state=, absorbing must map a new state to the column of its time.")
    batches = table.batches(**columns)
    events = follow_up.absorb(Runs.joined([_checked(*batch, follow_up) for batch in batches]))
    earliest, latest = (table.people[each].to_numpy() for each in summaries)
    axis = follow_up.axis(step, Window(first, last, day_first), earliest, latest)
    follow_up.end_absorption(axis)
    follow_up.refuse_blind_fill(axis, "event")
    layout = Layout(name, dtype, axis.labels, leading, trailing)
    if supply is None:
        grid = _by_period(events, follow_up, layout, axis, rules, thresholds)
    else:
        spells = _supplied(events, times, grace, stockpile=stockpile)
        grid = lay_out(spells, follow_up, layout, axis, rules)
    sequences = layout.from_grid(grid)
    follow_up.report_unseen(sequences.get_column(name), "event")
    sequences = sequences.with_columns(title_columns(name, axis.title(origin)))
    return table.with_sequences(frame, sequences, overwrite=overwrite)


def _refuse_unused(given: dict[str, bool], apply: bool, purpose: str) -> None:
    for parameter, is_given in given.items():
        if is_given and not apply:
            raise SeqError(f"This {parameter}= is for {purpose}. Leave it out.")


def _count_states(bins: Bins | None) -> tuple[pl.Enum, Integers]:
    """Return the states of counts, and the count at which each begins."""
    given = bins.values() if isinstance(bins, Mapping) else [0, 1, 2] if bins is None else bins
    lows = [whole_number("Each of bins", low, minimum=0) for low in as_list(given)]
    if len(lows) < 2 or lows[0] != 0 or any(low >= high for low, high in pairwise(lows)):
        raise SeqError(f"bins must rise from 0, as [0, 1, 4] does. It has {lows}.")
    labels = [str(low) if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(lows)]
    labels.append(f"{lows[-1]}+")
    if isinstance(bins, Mapping):
        labels = [spelling(label) or "" for label in bins]
        if "" in labels or len(set(labels)) < len(labels):
            raise SeqError(f"bins must give each state its own name, not {listing(bins)}.")
    return pl.Enum(labels), np.array(lows)


def _supplies(frame: AnyFrame, supply: str | float, instant: pl.Expr) -> pl.Expr:
    """Return each event's supply as a number, which is NaN for text that is none."""
    if not isinstance(supply, str):
        return pl.when(instant.is_not_null()).then(real_number("supply", supply, positive=True))
    dtype = schema_of(frame)[supply]
    if dtype == pl.Duration:
        return col(supply).dt.total_microseconds() / (1e6 * DAY)
    if dtype.is_numeric():
        return col(supply).cast(pl.Float64)
    if dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        raise SeqError(f"The supply {supply!r} has type {dtype}. Name a column of numbers of days.")
    return col(supply).cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)


def _checked(person: Integers, batch: pl.DataFrame, follow_up: FollowUp) -> Runs:
    """Return a batch's events as runs, whose `stop` holds the supply."""
    if "state" in batch.columns:
        is_event = batch["state"].is_not_null()
    else:
        is_event = batch["time"].is_not_null()
        if "supply" in batch.columns:
            is_event |= batch["supply"].is_not_null()
    person = person[is_event.to_numpy()]
    batch = batch.filter(is_event)
    zeros = pl.zeros(batch.height, eager=True)
    time = batch["time"].to_numpy()
    supply = batch.get_column("supply", default=zeros).to_numpy()
    code = batch.get_column("state", default=zeros).to_physical().to_numpy()
    is_supplied = (np.isfinite(supply) & (supply >= 0)) | np.isin(code, follow_up.absorbing)
    faults = {"no time": np.isnan(time), "a supply that is no number of 0 or more": ~is_supplied}
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            who = listing(map(follow_up.table.id_of, np.unique(person[is_faulty])), quote=False)
            raise SeqError(f"Events of {who} have {fault}. Fill it in, or drop those rows.")
    return Runs(person.astype(np.int32), time, supply, code.astype(code_type(follow_up.missing)))


def _supplied(events: Runs, times: Times, grace: float, *, stockpile: bool) -> Runs:
    """Return the spell that each event starts, in the table's order."""
    scale = times.scale
    if scale.kind not in ("date", "number") or scale.months or scale.week:
        raise SeqError(
            f"A supply runs from its day, but the times in {times.source} do not give one. Use "
            "dates or numbers, or count the events without supply=."
        )
    unit = DAY if scale.kind == "date" else 1.0
    supply = events.stop * unit
    runs_out = events.start + supply
    if stockpile:
        # e(i) = max(e(i - 1), t(i)) + s(i) unrolls to S(i) + max over j ≤ i of t(j) - S(j - 1),
        # where S sums the supplies s, and t are the times.
        total = pl.col("supply").cum_sum()
        unrolled = total + (pl.col("time") - total + pl.col("supply")).cum_max()
        order = np.lexsort((supply, events.start, events.code, events.person))
        people = events.person[order]
        cuts = np.unique(np.searchsorted(people, people[::BATCH_ROWS]))
        for begin, end in pairwise([*cuts, len(order)]):
            rows = order[begin:end]
            part = events[rows]
            table = pl.DataFrame(
                {"id": part.person, "code": part.code, "time": part.start, "supply": supply[rows]}
            )
            runs_out[rows] = table.select(unrolled.over("id", "code")).to_series().to_numpy()
    spells = Runs(events.person, events.start, runs_out + grace * unit, events.code)
    return spells[spells.start < spells.stop]


def _by_period(
    events: Runs,
    follow_up: FollowUp,
    layout: Layout,
    axis: Axis,
    rules: Rules,
    thresholds: Integers | None,
) -> Array:
    """Return the grid of the events' counts, or without `thresholds` of their kinds."""
    grid = lay_out(events[:0], follow_up, layout, axis, rules)
    flat = grid.ravel()
    opens, closes = follow_up.observed(np.arange(len(follow_up)), axis)
    events = events[(events.start >= opens[events.person]) & (events.start < closes[events.person])]
    n_people = max(1, BATCH_ROWS * len(follow_up) // max(len(events), 1))
    for begin in range(0, len(follow_up), n_people):
        part = events[(events.person >= begin) & (events.person < begin + n_people)]
        person = part.person.astype(np.int64)
        cell = person * len(axis) + axis.locate(part.start, person)
        is_observed = flat[cell] == follow_up.fill
        cell = cell[is_observed]
        part = part[is_observed]
        if thresholds is None:
            once = np.ones(len(cell))
            vote(
                flat,
                "earliest",
                rules.ranks,
                cell=cell,
                code=part.code,
                start=part.start,
                length=once,
            )
        else:
            cells, counts = np.unique(cell, return_counts=True)
            flat[cells] = np.searchsorted(thresholds, counts, side="right") - 1
    return grid
