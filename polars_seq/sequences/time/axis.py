"""The time axis that a long or spell table shares: its window, periods and labels."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.limits import FIRST_YEAR, LAST_YEAR, check_grid
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.steps import (
    Origins,
    Step,
    add_months,
    first_day,
    month_of,
    stata_week,
)
from polars_seq.sequences.time.times import DAY, EPOCH, Times, read_texts

_UNIT_NAMES = {
    "s": "Seconds", "m": "Minutes", "h": "Hours", "d": "Days", "w": "Weeks", "tw": "Weeks",
    "mo": "Months", "q": "Quarters", "y": "Years",
}  # fmt: skip
_PLACEHOLDER = re.compile(r"9{3,}\d{0,4}|8{4,}|7{4,}")  # 999, 9998, 99991231, 8888
_FIRST_MONDAY = 4 * DAY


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
        return f"{moment.year}w{int(stata_week(instant)) % 52 + 1:02}"
    length = {"y": 4, "mo": 7, "w": 10, "d": 10, "h": 16, "m": 16, "s": 19}[step.unit]
    return moment.isoformat(" ")[:length]
