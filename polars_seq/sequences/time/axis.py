"""The time axis that a long or spell table shares: its step, window, periods and labels."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.limits import FIRST_YEAR, LAST_YEAR, check_grid
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.times import DAY, EPOCH, Times, read_texts

Origins: TypeAlias = Floats | float

_SECONDS = {"s": 1.0, "m": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY, "tw": 7 * DAY}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_UNIT_NAMES = {
    "s": "Seconds", "m": "Minutes", "h": "Hours", "d": "Days", "w": "Weeks", "tw": "Weeks",
    "mo": "Months", "q": "Quarters", "y": "Years",
}  # fmt: skip
_STEP = re.compile(r"\s*([1-9]\d{0,5})\s*(mo|[smhdwqy])\s*", re.ASCII)
_PLACEHOLDER = re.compile(r"9{3,}\d{0,4}|8{4,}|7{4,}")  # 999, 9998, 99991231, 8888
_FIRST_MONDAY = 4 * DAY
_SERIAL_DATES = (10_000, 80_000)  # 1927 to 2119, in a spreadsheet's count of days.


@dataclass(frozen=True)
class Step:
    """`count` of a unit: ``"mo"``, ``"d"`` and so on, or none for times that are numbers.

    ``"tw"`` is Stata's week: a year has 52, of which the first starts on 1 January.
    """

    count: float
    unit: str = ""

    @property
    def months(self) -> int:
        """The calendar months in a period; 0 if periods have a fixed size."""
        return int(self.count) * _MONTHS.get(self.unit, 0)

    @property
    def size(self) -> float:
        """The instants in a period of fixed size."""
        return self.count * _SECONDS.get(self.unit, 1.0)

    def edge(self, periods: Integers, origins: Origins) -> Floats:
        """Return the instant at which each period begins."""
        if self.months:
            return add_months(origins, periods * self.months)
        if self.unit == "tw":
            years, weeks = np.divmod(_stata_week(origins) + periods * int(self.count), 52)
            return np.asarray(first_day(12 * years) + weeks * 7 * DAY)
        edges = np.asarray(origins + periods * self.size, dtype=np.float64)
        return edges.round(9) if self.size % 1 else edges

    def locate(self, instants: Floats, origins: Origins) -> Integers:
        """Return the period in which each instant lies, counted from its origin."""
        if self.unit == "tw":
            return (_stata_week(instants) - _stata_week(origins)) // int(self.count)
        if self.months:
            periods = (month_of(instants) - month_of(origins)) // self.months
            if not np.any(origins != first_day(month_of(origins))):
                return periods
        else:
            periods = np.floor((instants - origins) / self.size).astype(np.int64)
            if not self.size % 1 and not np.any(origins % 1):
                return periods
            # The division may have rounded either way.
            periods += self.edge(periods + 1, origins) <= instants
        return np.asarray(periods - (self.edge(periods, origins) > instants))


def month_of(instants: Origins) -> Integers:
    """Return the months since January 1970."""
    days = np.floor(np.asarray(instants) / DAY).astype(np.int64)
    return _converted(days, "D", "M")


def first_day(months: Integers) -> Floats:
    """Return the instant at which each month since January 1970 begins."""
    return _converted(months, "M", "D").astype(np.float64) * DAY


def _stata_week(instants: Origins) -> Integers:
    """Return Stata's weeks since January 1970. The last of a year has 8 or 9 days."""
    years = month_of(instants) // 12
    weeks = np.minimum((instants - first_day(12 * years)) // (7 * DAY), 51)
    return np.asarray(52 * years + weeks, dtype=np.int64)


def just_after(instants: Floats, times: Times) -> Floats:
    """Return the first instant after each time, which may stand for a whole month or week."""
    scale = times.scale
    if not (scale.months or scale.week):
        return instants + times.tick
    known = np.isfinite(instants)
    own = Step(scale.months, "mo") if scale.months else Step(1, scale.week)
    return np.where(known, own.edge(np.ones(1, np.int64), np.where(known, instants, 0)), instants)


def _converted(counts: Array, unit: str, to: str) -> Integers:
    """Change the calendar unit; through a table, where that saves NumPy's slow conversion."""
    counts = np.asarray(counts, dtype=np.int64)
    if counts.size > 1000 and counts.max() - (low := counts.min()) < counts.size // 2:
        return np.asarray(_converted(np.arange(low, counts.max() + 1), unit, to)[counts - low])
    return counts.astype(f"datetime64[{unit}]").astype(f"datetime64[{to}]").astype(np.int64)


def add_months(instants: Origins, months: Any) -> Floats:
    """Move instants by calendar months. 31 January becomes the last day of February."""
    own = month_of(instants)
    begins = first_day(own + months)
    into_month = instants - first_day(own)
    if not np.any(into_month):
        return begins
    on_last_day = first_day(own + months + 1) - DAY + instants % DAY
    return np.asarray(np.minimum(begins + into_month, on_last_day))


def step_of(every: Any, times: Times, *, spells: bool) -> Step:
    """Return the step that was asked for, or else the one that the times imply."""
    if not len(times.distinct):
        raise SeqError(f"No row has a time in {times.source}. Check the file, and any filter.")
    return _inferred_step(times, spells=spells) if every is None else given_step(every, times)


def given_step(every: Any, times: Times) -> Step:
    """Check a step against the times that it is for."""
    dated = times.scale.kind in ("date", "clock")
    match = _STEP.fullmatch(every) if isinstance(every, str) else None
    if dated and match:
        return Step(int(match[1]), (match[2] == "w" and times.scale.week) or match[2])
    if dated:
        raise SeqError(
            f"The times in {times.source} are dates, so every= must be a step such as '1y', "
            f"'1q', '1mo', '1w', '1d', '1h' or '10m' (minutes), not {every!r}."
        )
    if match and match[2] == "y" and FIRST_YEAR <= times.distinct[0] <= LAST_YEAR:
        return Step(int(match[1]))
    if match:
        raise SeqError(
            f"every={every!r} is a step for dates, but the times in {times.source} are numbers. "
            "Give a number, such as every=1. If they are a spreadsheet's serial numbers, format "
            "them as dates and save the file again."
        )
    if isinstance(every, str) and re.fullmatch(r"\d+(\.\d+)?", every, re.ASCII):
        every = float(every)
    return Step(real_number("every", every, minimum=1e-6))


def _inferred_step(times: Times, *, spells: bool) -> Step:
    """Return the step that times imply. Spells' ends imply none beyond their own precision."""
    scale = times.scale
    instants = times.distinct
    if scale.week:
        return Step(1, scale.week)
    if scale.months and spells:
        return Step(1, "mo") if scale.months == 1 else Step(scale.months // 3, "q")
    if scale.months:
        return _monthly(instants, scale.months)
    if scale.kind == "number" and not spells:
        _refuse_serial_dates(times)
    if scale.kind == "label" or (scale.kind == "number" and times.tick):
        return Step(1 if spells or scale.kind == "label" else _spacing(instants))
    if not spells and scale.kind != "number" and not (instants % 1).any():
        into_month = instants - first_day(month_of(instants))
        at_month_end = month_of(instants + DAY) > month_of(instants)
        if times.tick and (len(set(into_month.tolist())) == 1 or at_month_end.all()):
            return _monthly(instants, 1)
        seconds = _spacing(instants)
        if np.ptp(instants) / seconds < 2 * len(instants):
            unit = next(unit for unit in "dhms" if seconds % _SECONDS[unit] == 0)
            return Step(seconds // _SECONDS[unit], unit)
    examples = {"number": "every=1", "date": "every='1mo' or every='1y'", "clock": "every='10m'"}
    raise SeqError(
        f"The times in {times.source} do not show how long a period is. Say so, as in "
        f"{examples[scale.kind]}."
    )


def _refuse_serial_dates(times: Times) -> None:
    """Refuse counts of days that lie whole months apart, since most days would be empty periods."""
    days = times.distinct
    if len(days) < 3 or days[0] < _SERIAL_DATES[0] or days[-1] > _SERIAL_DATES[1]:
        return
    if 28 <= np.diff(days).min() > _spacing(days):
        raise SeqError(
            f"The times in {times.source}, such as {days[0]:.0f}, look like dates saved as a "
            "spreadsheet's serial numbers. Format them as dates and save the file again, or pass "
            "every=1 if they are numbers."
        )


def _spacing(instants: Array) -> int:
    return int(np.gcd.reduce(np.diff(instants).astype(np.int64))) or 1


def _monthly(instants: Floats, precision: int) -> Step:
    months = max(_spacing(np.unique(month_of(instants))), precision)
    unit = next(unit for unit in ("y", "q", "mo") if months % _MONTHS[unit] == 0)
    return Step(months // _MONTHS[unit], unit)


@dataclass(frozen=True)
class Axis:
    """Periods numbered from 0. `origins` is one instant for calendar time, or each person's own."""

    step: Step
    origins: Origins
    offset: int
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def locate(self, instants: Floats, person: Integers) -> Integers:
        """Return the period of each instant, which may lie outside the axis."""
        return self.step.locate(instants, self._origins(person)) - self.offset

    def edge(self, periods: Integers, person: Integers) -> Floats:
        """Return the instant at which each period begins."""
        return self.step.edge(periods + self.offset, self._origins(person))

    def title(self, origin: str | None) -> str | None:
        """Name the unit and the column of origins, if dated periods include the origin itself."""
        if origin is None or self.offset > 0 or not self.step.unit:
            return None
        return f"{_UNIT_NAMES[self.step.unit]} since {origin.replace('_', ' ')}"

    def _origins(self, person: Integers) -> Origins:
        return self.origins[person] if isinstance(self.origins, np.ndarray) else self.origins


@dataclass(frozen=True)
class Window:
    """The first and the last period that the user asked for, if any."""

    first: Any
    last: Any
    day_first: bool | None = None


def just_before(stops: Floats) -> Floats:
    """Return the last instants of stretches that leave their `stops` out."""
    # More than a float's rounding at any size, and less than any real difference in time.
    return stops - np.maximum(1e-7, np.abs(stops) * 1e-14)


def make_axis(
    times: Times,
    step: Step,
    window: Window,
    extent: tuple[Floats, Floats],
    origins: Floats | None = None,
) -> Axis:
    """Span the people's earliest and latest instants (`extent`; NaN for none), or the window."""
    refuse_placeholders(times, window)
    earliest, latest = extent
    begun = ~np.isnan(earliest)
    ended = ~np.isnan(latest)
    if not (begun.any() and ended.any()):
        raise SeqError(f"No row has a time in each of {times.source}. Check the file.")
    bounds: list[int | None]
    if origins is None:
        instants = [
            read_instant(getattr(window, side), side, times, window.day_first)
            for side in ("first", "last")
        ]
        start = earliest[begun].min() if instants[0] is None else instants[0]
        zero = _anchor(float(start), step, times)
        bounds = [
            None if at is None else int(step.locate(np.array([at]), zero)[0]) for at in instants
        ]
    else:
        bounds = [_age(window, side, step) for side in ("first", "last")]

    def periods_of(instants: Floats, known: Array) -> Integers:
        return step.locate(instants[known], zero if origins is None else origins[known])

    first, last = bounds
    if first is None:
        first = 0 if times.scale.kind == "label" else int(periods_of(earliest, begun).min())
    if last is None:
        last = max(int(periods_of(latest, ended).max()), len(times.scale.labels) - 1)
    if first > last:
        raise SeqError(
            f"The window first={window.first!r}, last={window.last!r} holds no time of "
            f"{times.source}. Check both against the data."
        )
    check_grid(len(earliest), last - first + 1, times.source)
    periods = np.arange(first, last + 1)
    if origins is not None:
        return Axis(step, origins, first, [_number(age) for age in periods * step.count])
    return Axis(step, zero, first, [_label(at, step, times) for at in step.edge(periods, zero)])


def describe_instant(instant: float, times: Times) -> str:
    """Spell an instant as the user would, for a message."""
    unit = "mo" if times.scale.months else "d" if times.tick else "s"
    return _label(instant, Step(1, unit), times)


def refuse_placeholders(times: Times, window: Window) -> None:
    """Refuse a time such as 9999, unless the window sets that end of the axis."""
    real = real_times(times)
    for bound, instant in ((window.first, times.distinct[0]), (window.last, times.distinct[-1])):
        if bound is None and instant not in real:
            is_date = times.scale.kind == "date"
            what = f"a date in the year {_year(instant)}" if is_date else f"the time {instant:.0f}"
            raise SeqError(
                f"There is {what} in {times.source}, which looks like a placeholder. Set the "
                "window with first= and last=, or replace it by a null and, for spells, pass "
                "open_end='extend'."
            )


def _year(instants: Origins) -> Integers:
    return 1970 + month_of(instants) // 12


def _anchor(start: float, step: Step, times: Times) -> float:
    """Return where periods are counted from: the year, week or day in which the data start."""
    if times.scale.kind == "label":
        return 0.0
    if step.months or step.unit == "tw":
        return float(first_day(month_of(start) // 12 * 12))
    if step.unit == "w":
        return start - (start - _FIRST_MONDAY) % (7 * DAY)
    if step.unit:
        return start - start % DAY
    return start if times.tick else round(start // step.size * step.size, 9)


def real_times(times: Times) -> Floats:
    """Return the distinct instants that are no placeholders, such as 9999-12-31 or 999."""
    instants = times.distinct
    if times.scale.kind == "date":
        years = _year(instants)
        return instants[(years >= FIRST_YEAR) & (years <= LAST_YEAR)]
    if times.scale.kind == "number":
        sizes = np.sort(np.abs(instants))[::-1]
        plain = (size for size in sizes if size % 1 or not _PLACEHOLDER.fullmatch(f"{size:.0f}"))
        return instants[np.abs(instants) <= 2 * next(plain, np.inf)]
    return instants


def read_instant(value: Any, side: str, times: Times, day_first: bool | None) -> float | None:
    """Read the argument `side`. A year or a month that ends a stretch is meant to its end."""
    is_end = side in ("last", "censor")
    if value is None:
        return None
    text = spelling(value) or ""
    kind = times.scale.kind
    if kind == "label":
        if text not in times.scale.labels:
            raise SeqError(f"{side}={value!r} is not among {listing(times.scale.labels)}.")
        return float(times.scale.labels.index(text))
    is_year = kind == "date" and len(text) == 4 and text.isdigit()
    spelt = f"{text}-01" if is_year else text
    scale, (instant,) = read_texts([spelt], f"{side}=", day_first=day_first)
    if scale.kind != kind or not abs(instant) < 2.0**52:
        raise SeqError(f"{side}={value!r} must be a {kind}, as the times in {times.source} are.")
    if kind == "clock" and is_end and instant < times.distinct[0] and times.distinct[-1] >= DAY:
        return instant + DAY  # In the night of a diary that passes midnight.
    if is_end and scale.week:
        return float(Step(1, scale.week).edge(np.ones(1, np.int64), instant)[0]) - 1
    months = 12 if is_year else scale.months
    return float(add_months(instant, months)) - 1 if is_end and months else instant


def _age(window: Window, side: str, step: Step) -> int | None:
    value = getattr(window, side)
    if value is None:
        return None
    age = real_number(f"With origin=, {side}", value, minimum=-1e9, maximum=1e9)
    return int(np.floor(age / step.count + 1e-9))


def _number(value: float) -> str:
    return str(spelling(round(float(value), 9)))


def _label(instant: float, step: Step, times: Times) -> str:
    if times.scale.kind == "label":
        return times.scale.labels[int(instant)]
    if times.scale.kind == "number":
        return _number(instant)
    if times.scale.kind == "clock":
        minutes, seconds = divmod(int(instant), 60)
        clock = f"{minutes // 60:02}:{minutes % 60:02}"
        return f"{clock}:{seconds:02}" if step.size % 60 else clock
    moment = EPOCH + dt.timedelta(seconds=float(instant))
    if step.unit == "q":
        return f"{moment.year}-Q{(moment.month + 2) // 3}"
    if step.unit == "tw":
        return f"{moment.year}w{int(_stata_week(instant)) % 52 + 1:02}"
    length = {"y": 4, "mo": 7, "w": 10, "d": 10, "h": 16, "m": 16, "s": 19}[step.unit]
    return moment.isoformat(" ")[:length]
