"""Dates, times and periods, which Stata, SPSS and SAS store as numbers with a display format.

A month, quarter, half-year or week becomes text, since a date would stand for its first day only.
"""

import datetime as dt
import re

import numpy as np
import polars as pl

from polars_seq.sequences.time.times import DAY, EPOCH

_ZERO_1960 = (dt.datetime(1960, 1, 1) - EPOCH).total_seconds()
_SPSS_ZERO = (dt.datetime(1582, 10, 14) - EPOCH).total_seconds()
_PERIODS_IN_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
# The months (as YYYYMM) that began with a leap second, from the IERS's Bulletin C.
_AFTER_LEAP_SECONDS = (
    197207, 197301, 197401, 197501, 197601, 197701, 197801, 197901, 198001, 198107, 198207, 198307,
    198507, 198801, 199001, 199101, 199207, 199307, 199407, 199601, 199707, 199901, 200601, 200901,
    201207, 201507, 201701,
)  # fmt: skip

# What each format shows. The first pattern that fits counts.
_SPSS = {
    "MOYR": "m",
    "QYR": "q",
    "WKYR": "w",
    "[AEJS]?DATE": "day",
    "DATETIME|YMDHMS": "moment",
    "[DM]?TIME": "clock",
}
_SAS = {
    "MONYY|YYMON|(MMYY|YYMM)[CDNPS]?|NLDATEYM[LMNS]?|EURDFMY": "m",
    "YYQR?[CDNPS]?|NLDATEYQ[LMS]?": "q",
    "YEAR|NLDATEYR": "y",
    "DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|EURDFDT|(IS|[BE])8601(D[NTXZ]|LX)": "moment",
    "TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM[A-Z]+|(IS|[BE])8601(T[MXZ]|LZ)": "clock",
    "DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(IS|[BE])8601DA|(WEEK|WORD)DAT[EX]|NLDATE[A-Z]*"
    "|EURDF[A-Z]+|JULIAN|JULDAY|DAY|DOWNAME|WEEKDAY|MONNAME|MONTH|QTRR?|(YY)?WEEK[UVW]"
    "|NENGO|MINGUO": "day",
}


def from_stata(counts: pl.Series, display: str) -> pl.Series:
    """Convert a variable by its format, as defined in Stata's ``help datetime``."""
    match = re.match(r"%-?(?:t([cCdwmqhy])|d)(.*)", display)
    if match is None:
        return counts
    unit = match[1] or "d"
    numbers = counts.cast(pl.Float64)
    if unit == "y":
        return numbers.floor().cast(pl.Int64)
    if unit == "d":
        return moments(numbers * DAY + _ZERO_1960).dt.date()
    if unit in _PERIODS_IN_A_YEAR:
        whole = numbers.floor().cast(pl.Int64)
        per_year = _PERIODS_IN_A_YEAR[unit]
        return periods(1960 + whole // per_year, whole % per_year + 1, unit)
    seconds = numbers / 1000
    shows_only_the_clock = bool(match[2]) and not re.search(r"[CYyNnDdJj]|[Mm]on", match[2])
    if shows_only_the_clock and seconds.is_between(0, 366 * DAY).all():
        return clock(seconds)
    seconds += _ZERO_1960
    return moments(_without_leap_seconds(seconds) if unit == "C" else seconds)


def from_spss(seconds: pl.Series, display: str) -> pl.Series:
    """Convert a variable by its format. SPSS counts seconds from 14 October 1582."""
    shown = _shown(_SPSS, display)
    if shown is None:
        return seconds
    return clock(seconds) if shown == "clock" else _as_shown(seconds + _SPSS_ZERO, shown)


def from_sas(counts: pl.Series, display: str) -> pl.Series:
    """Convert a variable by its format. SAS counts days, or seconds, from 1960."""
    shown = _shown(_SAS, display)
    if shown is None:
        return counts
    if shown == "clock":
        return clock(counts)
    return _as_shown(counts * (1 if shown == "moment" else DAY) + _ZERO_1960, shown)


def moments(seconds: pl.Series) -> pl.Series:
    """Return datetimes from the seconds since 1970."""
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


def clock(seconds: pl.Series) -> pl.Series:
    """Return times of day, or durations if some lie outside the day, as 28:00 does."""
    microseconds = (seconds * 1e6).round().cast(pl.Int64, strict=False)
    if microseconds.is_between(0, DAY * 1e6, closed="left").all():
        return (microseconds * 1000).cast(pl.Time)
    return microseconds.cast(pl.Duration("us"))


def format_name(display: str) -> str:
    """Return a format of SPSS or SAS without its width: ``DATE`` for ``date9.``."""
    return re.sub(r"[\d.]+$", "", display).upper()


def _shown(formats: dict[str, str], display: str) -> str | None:
    name = format_name(display)
    return next((shown for pattern, shown in formats.items() if re.fullmatch(pattern, name)), None)


def _as_shown(seconds: pl.Series, shown: str) -> pl.Series:
    """Return moments, days or, if the format hides no day within them, whole periods."""
    if shown == "moment":
        return moments(seconds)
    days = moments(seconds).dt.date()
    if shown == "w":
        before = days.dt.ordinal_day() - 1
        if ((before % 7 == 0) & (before < 7 * 52)).all():
            return periods(days.dt.year(), before // 7 + 1, shown)
    elif shown != "day":
        months = 12 // _PERIODS_IN_A_YEAR.get(shown, 1)
        before = days.dt.month() - 1
        if ((before % months == 0) & (days.dt.day() == 1)).all():
            years = days.dt.year()
            return years if shown == "y" else periods(years, before // months + 1, shown)
    return days


def periods(years: pl.Series, numbers: pl.Series, unit: str) -> pl.Series:
    """Spell periods as ``2024-01``, ``2024-Q1``, ``2024-H1`` or, in Stata's weeks, ``2024w01``."""
    between = {"m": "-", "q": "-Q", "h": "-H", "w": "w"}[unit]
    digits = 2 if unit in "mw" else 1
    return years.cast(pl.String) + between + numbers.cast(pl.String).str.zfill(digits)


def _without_leap_seconds(seconds: pl.Series) -> pl.Series:
    starts = (dt.datetime(*divmod(month, 100), 1) - EPOCH for month in _AFTER_LEAP_SECONDS)
    leaps = [start.total_seconds() + earlier for earlier, start in enumerate(starts)]
    return seconds - pl.Series(np.searchsorted(leaps, seconds.to_numpy(), side="right"))
