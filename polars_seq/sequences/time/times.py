"""Columns of times as instants: numbers as they are, and dates as seconds since 1970."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.sequences.states import distinct_values, shown_code, spelling
from polars_seq.sequences.time.calendar import is_date, read_clock, read_dates, read_weeks
from polars_seq.sequences.time.period_names import labels_of

DAY = 86_400.0
EPOCH = dt.datetime(1970, 1, 1)

_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)
_PACKED_DATE = re.compile(r"(?:1[5-9]\d\d|2[01]\d\d|9999)\d\d(?:\d\d)?", re.ASCII)

Kind = Literal["number", "date", "clock", "label"]


@dataclass(frozen=True)
class Scale:
    """What some times are. A date stands for `months` whole months, or if 0 for itself."""

    kind: Kind
    months: int = 0
    labels: Sequence[str] = ()
    week: str = ""
    """The unit of the step, ``"w"`` or Stata's ``"tw"``, if each date stands for a whole week."""


@dataclass(frozen=True)
class Times:
    """Columns of times on one scale: an expression for each, and all their distinct instants."""

    scale: Scale
    distinct: Floats
    source: str
    instants: dict[str, pl.Expr] = field(repr=False)

    def __post_init__(self) -> None:
        if np.abs(self.distinct).max(initial=0) > 2.0**52:
            raise SeqError(
                f"The times in {self.source} are infinite or too large to count. Correct them, "
                "or convert them to dates."
            )

    @property
    def tick(self) -> float:
        """How long one time lasts: a unit for whole numbers, a day for dates, else nothing."""
        unit = DAY if self.scale.kind in ("date", "clock") else 1.0
        return 0.0 if (self.distinct % unit).any() or self.scale.kind == "clock" else unit


def read_times(
    frame: AnyFrame, columns: Sequence[str], *, day_first: bool | None, enums: bool
) -> Times:
    """Find what columns of times hold. With `enums`, an Enum's labels are the periods."""
    source = listing(columns)
    values = distinct_values(frame, columns)
    if nested := [name for name, found in values.items() if found.dtype.is_nested()]:
        raise SeqError(f"{listing(nested)} holds lists or structs. Name a column of times.")
    dtypes = {found.dtype for found in values.values() if len(found)}
    if enums and len(dtypes) == 1 and isinstance(dtype := next(iter(dtypes)), pl.Enum):
        labels = dtype.categories.to_list()
        place = {label: float(i) for i, label in enumerate(labels)}
        return _looked_up(values, place, Scale("label", labels=labels), source, exact=True)
    if all(dtype.is_numeric() for dtype in dtypes) and not _are_packed_dates(values):
        return _native(values, Scale("number"), source)
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        return _native(values, Scale("date"), source)
    if all(dtype in (pl.Time, pl.Duration) for dtype in dtypes):
        return _native(values, Scale("clock"), source)
    texts = sorted({text for found in values.values() for text in map(spelling, found) if text})
    # Value labels such as "[13] Jan 84" show their codes.
    codes = [code for text in texts if text.startswith("[") and (code := shown_code(text))]
    scale, instants = read_texts(
        codes if len(codes) == len(texts) else texts, source, day_first=day_first
    )
    return _looked_up(values, dict(zip(texts, instants, strict=True)), scale, source)


def read_texts(
    texts: Sequence[str], source: str, *, day_first: bool | None = None
) -> tuple[Scale, list[float]]:
    """Read texts that are all dates, weeks or times of day, or numbers after a shared prefix."""
    for spelt in (texts, labels_of(texts)):
        numbers = all(_NUMBER.fullmatch(text) for text in spelt)
        if numbers and not _packed(spelt):
            return Scale("number"), [float(text) for text in spelt]
        real = [text for text in spelt if not (numbers and set(text) == {"9"})]
        if dates := read_dates(real, day_first=day_first):
            moments = dict(zip(real, dates.moments, strict=True))
            never = dt.datetime(9999, 12, 1)
            seconds = [(moments.get(text, never) - EPOCH).total_seconds() for text in spelt]
            return Scale("date", dates.months), seconds
        if weeks := read_weeks(spelt):
            unit, days = weeks
            return Scale("date", week=unit), [(day - EPOCH).total_seconds() for day in days]
        clocks = [float(clock) for clock in map(read_clock, spelt) if clock is not None]
        if len(clocks) == len(spelt):
            return Scale("clock"), clocks
    numeric = [text for text in texts if _NUMBER.fullmatch(text)]
    odd = [
        text
        for text in (*texts[:500], *texts[-50:])
        if not (_NUMBER.fullmatch(text) or is_date(text) or read_clock(text) is not None)
    ]
    examples = list(dict.fromkeys(odd or [*numeric[:1], texts[0], texts[-1]]))
    raise SeqError(
        f"The times in {source} cannot be read: they hold {listing(examples, 4)}. Write them "
        "all as numbers, all as dates (2024-01-31), all as months (2024-01) or all as times of "
        "day (13:00). If they are value labels, read the file with labels=False."
    )


def _packed(texts: Sequence[str]) -> bool:
    """Recognise dates written as numbers, 202401 or 20240131, which do not count evenly."""
    real = [text for text in texts if set(text) != {"9"}]
    return all(map(_PACKED_DATE.fullmatch, real)) and read_dates(real) is not None


def _are_packed_dates(values: dict[str, pl.Series]) -> bool:
    numbers = pl.concat([found.cast(pl.Float64) for found in values.values()]).drop_nans()
    if not len(numbers) or not numbers.is_between(150_000, 99_999_999).all():
        return False
    return _packed([str(spelling(number)) for number in numbers])


def _native(values: dict[str, pl.Series], scale: Scale, source: str) -> Times:
    instants = {}
    for name, found in values.items():
        time = col(name)
        if not len(found):
            time = pl.repeat(None, pl.len())
        elif found.dtype == pl.Date:
            time = time.to_physical().cast(pl.Float64) * DAY
        elif found.dtype == pl.Datetime:  # The time on the wall, so that days stay whole.
            time = time.dt.replace_time_zone(None).dt.epoch("us") / 1e6
        elif found.dtype == pl.Time:
            time = time.to_physical() // 1000 / 1e6
        elif found.dtype == pl.Duration:
            time = time.dt.total_microseconds() / 1e6
        instants[name] = time.cast(pl.Float64).fill_nan(None)
    each = [
        found.to_frame(name).select(instants[name]).to_series() for name, found in values.items()
    ]
    distinct = np.unique(np.concatenate([found.drop_nulls().to_numpy() for found in each]))
    return Times(scale, distinct, source, instants)


def _looked_up(
    values: dict[str, pl.Series],
    instant_of: dict[str, float],
    scale: Scale,
    source: str,
    *,
    exact: bool = False,
) -> Times:
    instants = {}
    seen: set[float] = set()
    for name, found in values.items():
        new = [instant_of.get(value if exact else spelling(value) or "") for value in found]
        seen.update(each for each in new if each is not None)
        lookup = col(name).replace_strict(
            found, pl.Series(new, dtype=pl.Float64), default=None, return_dtype=pl.Float64
        )
        instants[name] = lookup if len(found) else pl.repeat(None, pl.len(), dtype=pl.Float64)
    return Times(scale, np.array(sorted(seen), dtype=np.float64), source, instants)
