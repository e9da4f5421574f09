"""What the names of period columns say: their labels, their order in time, and ranges of them."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.calendar import (
    MONTH_PATTERN,
    MONTHS,
    full_years,
    is_date,
    read_clock,
    read_dates,
)

_DIGITS = re.compile(r"\d{1,30}", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?", re.ASCII)
_MONTH = re.compile(rf"(?<![a-z])(?:{MONTH_PATTERN})(?![a-z])")
_SEPARATORS = "_.-: /"
# The last hour of a day, month of a year, and week of a year.
_CYCLE_ENDS = (12, 23, 24, 52, 53)
_HALF_DAY = re.compile(r"\d ?[ap]\.?m\.?$", re.IGNORECASE)
_HHMM = re.compile(r"([01]?\d|2[0-4])[0-5]\d", re.ASCII)


def labels_of(names: Sequence[str]) -> list[str]:
    """Return the periods' labels: their columns' names without a text prefix that all share."""
    prefix = shared_prefix(names)
    labels = [name.removeprefix(prefix) for name in names]
    if all(label.endswith(".0") for label in labels):  # Whole numbers that were saved as floats.
        return [label.removesuffix(".0") for label in labels]
    return labels


def shared_prefix(names: Sequence[str]) -> str:
    """Return the text before the time in each name: ``work_`` in ``work_1`` and ``work_Jul.93``."""
    common = os.path.commonprefix(list(names))  # noqa: RUF071 (names, not paths)
    if not common[:1].isalpha() or all(map(is_date, names)):
        return ""
    cuts = [
        cut
        for cut in range(1, len(common) + 1)
        if not common[cut - 1].isdigit() and all(_starts_label(name, cut) for name in names)
    ]
    # A date keeps its year, and a number its decimals, even where all the names share them.
    whole = (
        cut
        for cut in cuts
        if all(is_date(name[cut:]) for name in names)
        or all(_NUMBER.fullmatch(name[cut:]) and name[cut] != "-" for name in names)
    )
    return common[: next(whole, cuts[-1] if cuts else 0)]


def _starts_label(name: str, cut: int) -> bool:
    rest = name[cut:]
    if _NUMBER.match(rest):
        return True
    return rest[:1].isalnum() and (name[cut - 1] in _SEPARATORS or is_date(rest))


def shape_of(name: str) -> str:
    """Return a name with its numbers and months blanked, which a series of periods shares."""
    blanked = _DIGITS.sub("#", _MONTH.sub("@", name.casefold()))
    return re.sub(r"(?<![#@])-#", "#", blanked)


def in_time_order(names: Sequence[str]) -> list[str]:
    """Sort period columns by the times in their names, unless their own order may be meant."""
    keys = time_keys(names)
    if keys is None:
        _refuse_strays(names)
        return list(names)
    if not _starts_again(names, keys):
        return _sorted(names, keys)
    if _is_cycle(names, keys):
        return list(names)
    raise SeqError(
        f"The period columns run from {names[0]!r} to {names[-1]!r}, and their numbers start "
        f"again on the way. If that order is meant, write {names[0]}:{names[-1]}; to sort them, "
        f"write {names[keys.index(min(keys))]}:{names[keys.index(max(keys))]}."
    )


def _starts_again(names: Sequence[str], keys: list[Any]) -> bool:
    """Tell whether times rise, fall back once, and rise to below the first: 22, 23, 0, 1."""
    if not isinstance(keys[0], float) or min(keys) > 1440:  # Dates and years never start again.
        return False
    falls = sum(after <= before for before, after in pairwise(keys))
    is_chance = list(names) == sorted(names) or (len(names) < 4 and not _is_cycle(names, keys))
    return falls == 1 and keys[-1] < keys[0] and not is_chance


def _is_cycle(names: Sequence[str], keys: list[Any]) -> bool:
    """Recognise times of day that pass midnight, and months or weeks that pass New Year."""
    labels = labels_of(names)
    if all(read_clock(label) is not None for label in labels):
        return True
    if all(map(_HHMM.fullmatch, (label.zfill(3) for label in labels))) and max(keys) >= 1800:
        return True
    return max(keys) in _CYCLE_ENDS and min(keys) in (0, 1)


def _sorted(names: Sequence[str], keys: list[Any]) -> list[str]:
    ordered = sorted(zip(keys, names, strict=True))
    for (key, name), (next_key, next_name) in pairwise(ordered):
        if key == next_key:
            raise SeqError(
                f"The columns {name!r} and {next_name!r} name the same period. Keep one, or "
                "give the period columns as a list in time order."
            )
    return [name for _, name in ordered]


def time_keys(names: Sequence[str]) -> list[Any] | None:
    """Return a sortable time for each name, or None if the names do not show one."""
    labels = [label.lower() for label in labels_of([name.casefold() for name in names])]
    if dates := _dates(labels):
        return dates
    if all(_NUMBER.fullmatch(label) for label in labels):
        return _numbers(labels)
    minutes = [clock / 60 for clock in map(read_clock, labels) if clock is not None]
    if len(minutes) == len(labels):
        return minutes
    if all(label in MONTHS for label in labels):
        months = [MONTHS[label] for label in labels]
        runs_on = all((after - before) % 12 == 1 for before, after in pairwise(months))
        return list(range(len(months))) if runs_on else months  # A school year starts in autumn.
    if len({_DIGITS.sub("#", label) for label in labels}) == 1:
        return _several_numbers(names, [_DIGITS.findall(label) for label in labels])
    return None


def _dates(labels: list[str]) -> list[Any] | None:
    try:
        dates = read_dates(labels)
    except SeqError:
        # Day or month first: the columns' own order settles it if one reading keeps that order.
        for day_first in (True, False):
            dates = read_dates(labels, day_first=day_first)
            if dates and dates.moments == sorted(dates.moments):
                break
        else:
            raise
    return dates.moments if dates else None


def _numbers(labels: Sequence[str]) -> list[float]:
    """Read numbers. Those that may be years around 2000, as 99 and 00, must stand in order."""
    values = [float(label) for label in labels]
    if not all(len(label) == 2 and label.isdigit() for label in labels):
        return values
    given = list(dict.fromkeys(map(int, labels)))
    rising = sorted(given)
    if rising[-1] < 90 or all(after - before <= 40 for before, after in pairwise(rising)):
        return values
    years = full_years(given)
    if given == sorted(given, key=years.__getitem__):
        return [years[int(value)] for value in values]
    if given == rising and rising[0] >= 10:
        return values
    raise SeqError(
        f"The numbers {listing(dict.fromkeys(labels))} in the period columns may be years around "
        "2000, or plain numbers such as ages. Give the columns as a list in time order."
    )


def _several_numbers(names: Sequence[str], numbers: list[list[str]]) -> list[Any] | None:
    """Order names such as ``y1_m2``, in which either number may be the one that counts first."""
    varying = [_numbers(place) for place in zip(*numbers, strict=True) if len(set(place)) > 1]
    if not varying:
        return None
    if len(varying) == 1:
        return list(map(float, varying[0]))
    forwards, backwards = (list(zip(*each, strict=True)) for each in (varying, varying[::-1]))
    for keys in (forwards, backwards):
        if keys == sorted(keys):
            return keys
    raise SeqError(
        f"The period columns {listing(names)} are not in time order, and their names hold "
        "several numbers. Give them as a list in time order."
    )


def _refuse_strays(names: Sequence[str]) -> None:
    """Refuse a selection that is one series of periods plus a few other columns."""
    shape, times = Counter(map(shape_of, names)).most_common(1)[0]
    if len(names) / 2 < times < len(names) and "#" in shape:
        strays = [name for name in names if shape_of(name) != shape]
        example = next(name for name in names if shape_of(name) == shape)
        raise SeqError(
            f"The selector picks {listing(strays)} beside periods such as {example!r}, so the "
            "order in time is not known. Narrow it, or give the columns as a list in time order."
        )


def period_range(frame: AnyFrame, text: str) -> list[str]:
    """Return the columns from FIRST to LAST, both included, in time order.

    If the two names belong to one series (``t1:t12``, ``Jul.93:Jun.99``), the result is that
    series, wherever its columns stand in the file. Otherwise it is the columns between the two.

    Examples
    --------
    >>> frame = pl.DataFrame(schema=["id", "t1", "t10", "sex", "t2", "t3"])
    >>> period_range(frame, "t2:t10")
    ['t2', 't3', 't10']
    """
    names = schema_of(frame).names()
    first, last = _ends(names, text)
    series = _series(names, first, last)
    if series.index(first) > series.index(last):
        swapped = f"{last}:{first}"
        whole = f"{series[0]}:{series[-1]}"
        also = "" if series is names or whole == swapped else f", or {whole} for all of them"
        raise SeqError(
            f"The periods {text!r} run backwards: {last!r} comes before {first!r}. "
            f"Write {swapped}{also}."
        )
    return series[series.index(first) : series.index(last) + 1]


def find_name(names: list[str], text: str) -> str | None:
    """Return the name that is `text`, or else the only one that is, but for case and spaces."""
    if text in names:
        return text
    alike = [name for name in names if spelling(name.casefold()) == spelling(text.casefold())]
    return alike[0] if len(alike) == 1 else None


def _ends(names: list[str], text: str) -> tuple[str, str]:
    # Names such as 08:30 hold colons themselves, so each colon is tried.
    splits = [(text[:i], text[i + 1 :]) for i, character in enumerate(text) if character == ":"]
    found = [(find_name(names, first), find_name(names, last)) for first, last in splits]
    valid = [(first, last) for first, last in found if first is not None and last is not None]
    if len(valid) == 1:
        return valid[0]
    if len(splits) != 1:
        raise SeqError(
            f"The periods {text!r} are not one range of columns. Write FIRST:LAST, with the "
            f"names of the first and the last period column. The columns are {listing(names, 20)}."
        )
    unknown = next(end for end in splits[0] if find_name(names, end) is None)
    nearest = difflib.get_close_matches(unknown, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"There are {listing(names, 20)}."
    raise SeqError(f"The periods {text!r} name {unknown!r}, which is not a column. {hint}")


def _series(names: list[str], first: str, last: str) -> list[str]:
    """Return, in time order, columns among which are the two ends and all that lie between."""
    if first == last:
        return [first]
    if shape_of(first) != shape_of(last) or _HALF_DAY.search(first):
        return names
    prefix = shared_prefix([first, last]).casefold()
    series = [
        name
        for name in names
        if shape_of(name) == shape_of(first) and name.casefold().startswith(prefix)
    ]
    keys = time_keys(series)
    if keys is None:
        return names
    ordered = _sorted(series, keys)
    if not _starts_again(series, keys) or (first, last) == (ordered[0], ordered[-1]):
        return ordered
    passes_the_end = ordered.index(first) > ordered.index(last)
    return series if passes_the_end or _is_cycle(series, keys) else ordered
