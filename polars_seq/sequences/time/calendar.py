"""Reading dates, periods and times of day from text, without guessing between day and month."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from polars_seq.core.errors import SeqError

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for length in (3, len(name))
} | {"sept": 9}
MONTH_PATTERN = "|".join(sorted(MONTHS, key=len, reverse=True))

_PIECES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d{4}|\d\d)",
    "M": r"(?P<month>0[1-9]|1[0-2])",
    "m": r"(?P<month>0?[1-9]|1[0-2])",
    "B": rf"(?P<month>{MONTH_PATTERN})",
    "D": r"(?P<day>\d\d)",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "Q": r"q(?P<quarter>[1-4])",
    "H": r"h(?P<half>[12])",
    "n": "m",
    "-": r"[-/._, ]+",
    "~": r"[-/._,' ]*",
}
_CLOCK = re.compile(
    r"(?P<hour>\d{1,3})(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
)
_DATE_AND_CLOCK = re.compile(r"(?P<date>.+?)[ t](?P<clock>\d\d?:\d\d[\d:.apm ]*)z?", re.ASCII)
_ISO_WEEK = re.compile(r"(\d{4})-?W(\d\d?)", re.ASCII)
_STATA_WEEK = re.compile(r"(\d{4})w([1-9]|[0-4]\d|5[0-2])", re.ASCII)
# Each form, with the months that one of its values covers (0 for a day).
_FORMS = {
    "Y-m-d": 0, "YMD": 0, "d~B~y": 0, "B~d-y": 0, "Y-B-d": 0,
    "Y-m": 1, "Y~nm": 1, "YM": 1, "m-Y": 1, "B~y": 1, "Y~B": 1, "y~Q": 3, "Q~y": 3,
    "Y~H": 6,
}  # fmt: skip
_DAY_FIRST = "d-m-y"
_MONTH_FIRST = "m-d-y"


@dataclass(frozen=True)
class Dates:
    """Moments read from text. Each stands for `months` whole months, or if 0 for itself."""

    moments: list[dt.datetime]
    months: int


def read_dates(texts: Sequence[str], *, day_first: bool | None = None) -> Dates | None:
    """Read texts that are all days, all months or all quarters, and otherwise return None."""
    if any(len(text) < 5 for text in texts):  # Such as q101, which is a question, not a quarter.
        return None
    readings = {}
    for order, allowed in ((_DAY_FIRST, day_first is not False), (_MONTH_FIRST, not day_first)):
        if allowed and (dates := _read(texts, _FORMS | {order: 0})):
            readings[order] = dates
    if len(readings) == 2:
        both = zip(texts, *(dates.moments for dates in readings.values()), strict=True)
        for text, one, other in both:
            if one != other:
                raise SeqError(
                    f"{text!r} may be {one:%Y-%m-%d} or {other:%Y-%m-%d}: no value shows whether "
                    "the day or the month comes first. Write dates as YYYY-MM-DD or, in "
                    "from_long() and from_spells(), pass day_first=True or day_first=False."
                )
    return next(iter(readings.values()), None)


def read_clock(text: str) -> int | None:
    """Return the seconds since midnight of ``13:00``, ``1 PM`` or, in the next night, ``28:00``."""
    clock = _CLOCK.fullmatch(text.strip().lower())
    if clock is None or not (clock["minute"] or clock["half"]):
        return None
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    return 3600 * hour + 60 * int(clock["minute"] or 0) + int(clock["second"] or 0)


def read_weeks(texts: Sequence[str]) -> tuple[str, list[dt.datetime]] | None:
    """Return the unit and the first days of ISO weeks (``2024-W05``) or Stata's (``2024w5``)."""
    for unit, pattern in (("w", _ISO_WEEK), ("tw", _STATA_WEEK)):
        weeks = [(int(each[1]), int(each[2])) for each in map(pattern.fullmatch, texts) if each]
        if len(weeks) < len(texts):
            continue
        try:
            return unit, [
                dt.datetime.fromisocalendar(year, week, 1)
                if unit == "w"
                else dt.datetime(year, 1, 1) + dt.timedelta(weeks=week - 1)
                for year, week in weeks
            ]
        except ValueError:  # Such as week 60.
            break
    return None


def is_date(text: str) -> bool:
    """Tell whether a text is a day, a month or a quarter, in any order of day and month."""
    return any(read_dates([text], day_first=order) for order in (True, False))


def full_years(short: Sequence[int]) -> dict[int, int]:
    """Give two-digit years the centuries that bring them closest together: 98, 99, 00, 01."""
    years = sorted(set(short))
    if not years:
        return {}
    gaps = pairwise([years[-1] - 100, *years])
    _, earliest = max(gaps, key=lambda gap: gap[1] - gap[0])
    wraps = earliest != years[0]
    century = 1900 if wraps or earliest >= 50 else 2000
    return {year: year + century + (100 if year < earliest else 0) for year in years}


def _read(texts: Sequence[str], forms: dict[str, int]) -> Dates | None:
    patterns = {
        re.compile("".join(_PIECES[piece] for piece in form), re.ASCII): months
        for form, months in forms.items()
    }
    found = []
    spans = set()
    for text in texts:
        date = text.strip().lower()
        seconds: int | None = 0
        if both := _DATE_AND_CLOCK.fullmatch(date):
            date = both["date"]
            seconds = read_clock(both["clock"])
        match = next(filter(None, (pattern.fullmatch(date) for pattern in patterns)), None)
        if match is None or seconds is None:
            return None
        found.append((match.groupdict(), dt.timedelta(seconds=seconds)))
        spans.add(patterns[match.re])
    if len(spans) != 1:
        return None
    years = full_years([int(parts["year"]) for parts, _ in found if len(parts["year"]) == 2])
    try:
        return Dates([_day(parts, years) + clock for parts, clock in found], spans.pop())
    except (ValueError, OverflowError):  # Such as 30 February.
        return None


def _day(parts: dict[str, str], years: dict[int, int]) -> dt.datetime:
    year = years[int(parts["year"])] if len(parts["year"]) == 2 else int(parts["year"])
    if "quarter" in parts:
        return dt.datetime(year, 3 * int(parts["quarter"]) - 2, 1)
    if "half" in parts:
        return dt.datetime(year, 6 * int(parts["half"]) - 5, 1)
    month = MONTHS.get(parts["month"]) or int(parts["month"])
    return dt.datetime(year, month, int(parts.get("day", 1)))
