"""When each person is observed, and what they are in where no record says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list, is_several
from polars_seq.core.errors import SeqError, counted, warn
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.encoding import code_type
from polars_seq.sequences.reshape.episodes.overlaps import ranks_of
from polars_seq.sequences.reshape.grids import Runs
from polars_seq.sequences.reshape.long_table import LongTable
from polars_seq.sequences.states import loose_spelling, spelling
from polars_seq.sequences.time.axis import (
    Axis,
    Window,
    describe_instant,
    make_axis,
    read_instant,
    real_times,
)
from polars_seq.sequences.time.steps import Step, just_after, just_before
from polars_seq.sequences.time.times import DAY

Absorbing: TypeAlias = Sequence[Any] | Mapping[Any, str]


def alphabet_with(found: pl.Enum, fill: Any, absorbing: Absorbing) -> pl.Enum:
    """Add to an alphabet's end the states that need no rows. The others keep their codes."""
    states = found.categories.to_list()
    added = [] if fill is None else [("fill", fill)]
    if isinstance(absorbing, Mapping):
        added += [("absorbing", state) for state in absorbing]
    for parameter, value in added:
        label = None if is_several(value) else spelling(value)
        if label is None:
            raise SeqError(f"{parameter} must name a state, not {value!r}.")
        if label in states:
            continue
        if alike := [each for each in states if loose_spelling(each) == loose_spelling(label)]:
            raise SeqError(
                f"{parameter} has {label!r}, but the table has {alike[0]!r}. Spell it alike, or "
                "list both in states=."
            )
        states.append(label)
    return pl.Enum(states)


class FollowUp:
    """Each person's observed time, from `entry` up to `exit`, and their absorption, as instants."""

    def __init__(
        self,
        table: LongTable,
        alphabet: pl.Enum,
        origin: str | None,
        fill: Any,
        entry: Any,
        censor: Any,
        absorbing: Absorbing,
    ) -> None:
        self.table = table
        self.states: list[str] = alphabet.categories.to_list()
        self.missing = len(self.states)
        self.fill = self.missing if fill is None else self.states.index(spelling(fill) or "")
        self.origins = table.origins(origin)
        self.entry = np.nan_to_num(self._limits("entry", entry), nan=-np.inf)
        self.exit = np.nan_to_num(self._limits("censor", censor), nan=np.inf)
        listed = [] if absorbing is None else as_list(absorbing)
        if listed:
            ranks_of("absorbing", listed, self.states)
        self.absorbing = [self.states.index(spelling(state) or "") for state in listed]
        self.absorbed_at = np.full(len(self), np.inf)
        self.absorbed_in = np.zeros(len(self), code_type(self.missing))
        self.absorbed_until = np.full(len(self), np.inf)
        self._onsets = {}
        if isinstance(absorbing, Mapping):
            for code, column in zip(self.absorbing, absorbing.values(), strict=True):
                self._onsets[code] = self._own_times("absorbing time", column)

    def __len__(self) -> int:
        return self.table.people.height

    def _limits(self, side: str, value: Any) -> Floats:
        """Read ``entry`` as the first observed instants, or ``censor`` as the first after them."""
        times = self.table.times
        if value is None:
            return np.full(len(self), np.nan)
        if self.table.has_column(value):
            return self._own_times(side, value)
        try:
            instant = read_instant(value, side, times, self.table.day_first)
        except SeqError as error:
            raise SeqError(f"{side}={value!r} is neither a column nor a time. {error}") from error
        assert instant is not None
        if side == "censor" and times.scale.kind == "date":
            # A day, a month or a year is observed whole, even if spells have times of day.
            if instant % DAY in (0, DAY - 1):
                instant += DAY - instant % DAY
        elif side == "censor":
            instant += times.tick
        return np.full(len(self), instant)

    def _own_times(self, role: str, column: str) -> Floats:
        instants, own = self.table.own_times(role, column)
        if not len(own.distinct):
            return instants
        # A placeholder such as 9999-12-31 means "never", as a null does.
        both = replace(own, distinct=np.union1d(own.distinct, self.table.times.distinct))
        instants = np.where(np.isin(instants, real_times(both)), instants, np.nan)
        if role != "censor":
            return instants
        return just_after(instants, own if own.scale.kind == "date" else both)

    def absorb(self, spells: Runs) -> Runs:
        """Note who is absorbed when, and return the spells in other states."""
        if not self.absorbing:
            return spells
        for code in self.absorbing:  # Of two at one time, the earlier in the list counts.
            onsets = np.nan_to_num(self._onsets.get(code, np.full(len(self), np.nan)), nan=np.inf)
            own = spells[spells.code == code]
            np.minimum.at(onsets, own.person, own.start)
            is_first = onsets < np.minimum(self.absorbed_at, self.exit)
            self.absorbed_at[is_first] = onsets[is_first]
            self.absorbed_in[is_first] = code
        return spells[~np.isin(spells.code, self.absorbing)]

    def axis(self, step: Step, window: Window, earliest: Floats, latest: Floats) -> Axis:
        """Span the window, or else everyone's observed time, or else their records."""
        times = self.table.times
        is_censored = np.isfinite(self.exit)
        earliest = np.where(np.isfinite(self.entry), self.entry, earliest)
        exits = just_before(np.where(is_censored, self.exit, np.nan))
        # A death after all the records does not show that the living were observed until then.
        latest = np.where(is_censored, exits, latest)
        real = real_times(times)
        if is_censored.all() and len(real):  # Then no placeholder can stretch the axis's end.
            times = replace(times, distinct=times.distinct[times.distinct <= real[-1]])
        return make_axis(times, step, window, (earliest, latest), self.origins)

    def end_open_spells(self, spells: Runs, axis: Axis) -> None:
        """End observation at the table's latest time, if open spells would run on past it.

        On a calendar axis they run to a last period that all share. Counted from an origin, that
        period may lie in a person's future.
        """
        recorded = self._recorded_time()
        if self.origins is None or recorded is None:
            return
        _, stop = recorded
        uncensored = ~np.isfinite(self.exit)
        if not uncensored[spells.person[spells.stop > stop]].any():
            return
        self.exit = np.where(uncensored, stop, self.exit)
        closes = np.minimum(axis.edge(np.array([len(axis)]), self._everyone), self.absorbed_at)
        if n_cut := np.count_nonzero(uncensored & (closes > stop)):
            warn(
                f"The periods of {counted(n_cut, 'person', 'people')} run past the latest time in "
                f"the table, {self._time(real_times(self.table.times)[-1])}, after which their "
                "states are missing. Pass censor= with the last time that was observed.",
                public="Observation was taken to end at the latest time among the spells.",
            )

    def end_absorption(self, axis: Axis) -> None:
        """End absorbing states when the last of the living is censored.

        In later periods only the dead would be known, and their share would grow towards 100%.
        """
        is_living = np.isinf(self.absorbed_at)
        exits = self.exit
        recorded = self._recorded_time()
        if self.origins is not None and self.fill == self.missing and recorded:
            exits = np.where(np.isinf(exits), recorded[1], exits)
        end = exits[is_living].max(initial=-np.inf)
        if (_ends(axis, self._everyone)[1][is_living] > end).any():
            self.absorbed_until = np.maximum(exits, end)

    def refuse_blind_fill(self, axis: Axis, record: str) -> None:
        """Refuse to fill periods that lie, for the most part, outside all the table's times.

        Counted from an origin, nothing says whether the register covered them.
        """
        recorded = self._recorded_time()
        if self.fill == self.missing or self.origins is None or recorded is None:
            return
        opens, closes = self.observed(self._everyone, axis)
        first, last = (
            sum(axis.edge(np.array([edge]), self._everyone) for edge in (period, period + 1)) / 2
            for period in (0, len(axis) - 1)
        )
        before = np.isinf(self.entry) & (first < recorded[0]) & (opens < closes)
        after = np.isinf(self.exit) & (np.minimum(last, closes) > recorded[1])
        real = real_times(self.table.times)
        sides = {
            f"before the table's first time, {self._time(real[0])}": ("entry", "first", before),
            f"after the table's latest time, {self._time(real[-1])}": ("censor", "last", after),
        }
        faults = [
            f"{counted(who.sum(), 'person has', 'people have')} periods {where}: pass {option}= "
            f"with the {end} time that was observed."
            for where, (option, end, who) in sides.items()
            if who.any()
        ]
        if faults:
            raise SeqError(
                f"Time without any {record} is {self.states[self.fill]!r} if it was observed, and "
                f"missing if not. {' '.join(faults)}"
            )

    def _recorded_time(self) -> tuple[float, float] | None:
        """Return the table's first instant, and the first after its latest time."""
        real = real_times(self.table.times)
        return (real[0], just_after(real[-1:], self.table.times)[0]) if len(real) else None

    @property
    def _everyone(self) -> Integers:
        return np.arange(len(self))

    def _time(self, instant: float) -> str:
        return describe_instant(instant, self.table.times)

    def observed(self, person: Integers, axis: Axis) -> tuple[Floats, Floats]:
        """Return when people's records begin and cease to count, within the axis."""
        opens, closes = _ends(axis, person)
        exits = np.minimum(self.exit[person], self.absorbed_at[person])
        return np.maximum(opens, self.entry[person]), np.minimum(closes, exits)

    def clipped(self, runs: Runs, people: Integers, axis: Axis) -> Runs:
        """Cut the runs of consecutive `people` to their observed time."""
        opens, closes = (ends[runs.person - people[0]] for ends in self.observed(people, axis))
        runs = replace(
            runs, start=np.maximum(runs.start, opens), stop=np.minimum(runs.stop, closes)
        )
        return runs[runs.start < runs.stop]

    def completed(self, runs: Runs, people: Integers, axis: Axis) -> Runs:
        """Add filled, absorbed and missing time to `clipped` runs, so that they tile the axis."""
        if self.fill != self.missing:
            runs = _with_gaps(runs, people, *self.observed(people, axis), self.fill)
        opens, closes = _ends(axis, people)
        if self.absorbing:
            onsets = np.maximum(np.maximum(self.absorbed_at[people], self.entry[people]), opens)
            stops = np.minimum(closes, self.absorbed_until[people])
            absorbed = Runs(people, onsets, stops, self.absorbed_in[people])
            runs = _inserted(runs, np.searchsorted(runs.person, people, side="right"), absorbed)
        return _with_gaps(runs, people, opens, closes, self.missing)

    def report_unseen(self, sequences: pl.Series, record: str) -> None:
        """Warn of people whom analyses will leave out, or whom the table cannot have."""
        is_filled = self.fill != self.missing
        n_unrecorded = self.table.people["earliest"].null_count()
        if n_empty := sequences.null_count():
            remedy = (
                "They were observed for too little of the window: check entry= and censor=."
                if is_filled
                else f"If time without a {record} is a state, such as at work, name it with fill=."
            )
            warn(
                f"{n_empty:,} of {counted(len(self), 'person', 'people')} got a null sequence, "
                f"and will be left out of every analysis. {remedy}",
                public="Some people have no state in any period, and are left out.",
            )
        if is_filled and not (self.table.has_population or n_unrecorded):
            warn(
                f"People without any {record} are not in the table, so {self.states[self.fill]!r} "
                "may be undercounted. Pass population=, a frame with a row for each person.",
                public=f"No population was given, so people without any {record} are absent.",
            )


def _ends(axis: Axis, person: Integers) -> tuple[Floats, Floats]:
    opens = axis.edge(np.array([0]), person)
    closes = axis.edge(np.array([len(axis)]), person)
    return np.broadcast_to(opens, person.shape), np.broadcast_to(closes, person.shape)


def _with_gaps(runs: Runs, people: Integers, opens: Floats, closes: Floats, code: int) -> Runs:
    """Give a state to the time between runs, from when each of consecutive `people` opens."""
    firsts = np.searchsorted(runs.person, people)
    stops = np.append(firsts[1:], len(runs))
    # A person with m runs has m + 1 gaps: one before each run, and one at the end.
    person = np.insert(runs.person, stops, people)
    gaps = Runs(
        person,
        np.insert(runs.stop, firsts, opens),
        np.insert(runs.start, stops, closes),
        np.full(len(person), code, dtype=runs.code.dtype),
    )
    return _inserted(runs, np.arange(len(gaps)) - (person - people[0]), gaps)


def _inserted(runs: Runs, places: Array, others: Runs) -> Runs:
    """Put those of the `others` that have any length before the runs at `places`."""
    lasts = others.start < others.stop
    if not lasts.any():
        return runs
    columns = zip(vars(runs).values(), vars(others[lasts]).values(), strict=True)
    return Runs(*(np.insert(own, places[lasts], new) for own, new in columns))
