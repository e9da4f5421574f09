"""The length of a period, as given or as the times imply, and counting in it by the calendar."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.limits import FIRST_YEAR, LAST_YEAR
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.time.times import DAY, Times

Origins: TypeAlias = Floats | float
_SECONDS = {"s": 1.0, "m": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY, "tw": 7 * DAY}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_STEP = re.compile(r"\s*([1-9]\d{0,5})\s*(mo|[smhdwqy])\s*", re.ASCII)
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
            years, weeks = np.divmod(stata_week(origins) + periods * int(self.count), 52)
            return np.asarray(first_day(12 * years) + weeks * 7 * DAY)
        edges = np.asarray(origins + periods * self.size, dtype=np.float64)
        return edges.round(9) if self.size % 1 else edges

    def locate(self, instants: Floats, origins: Origins) -> Integers:
        """Return the period in which each instant lies, counted from its origin."""
        if self.unit == "tw":
            return (stata_week(instants) - stata_week(origins)) // int(self.count)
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


def stata_week(instants: Origins) -> Integers:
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


def just_before(stops: Floats) -> Floats:
    """Return the last instants of stretches that leave their `stops` out."""
    # More than a float's rounding at any size, and less than any real difference in time.
    return stops - np.maximum(1e-7, np.abs(stops) * 1e-14)
