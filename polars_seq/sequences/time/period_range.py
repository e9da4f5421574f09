"""The period columns that a text such as ``Jul.93:Jun.99`` stands for."""

from __future__ import annotations

import difflib

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.period_names import in_time_order, shape_of, shared_prefix, time_keys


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
        raise SeqError(
            f"The periods {text!r} run backwards: {last!r} comes before {first!r}. "
            f"Write {last}:{first}."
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
    if shape_of(first) != shape_of(last):
        return names
    prefix = shared_prefix([first, last]).casefold()
    series = [
        name
        for name in names
        if shape_of(name) == shape_of(first) and name.casefold().startswith(prefix)
    ]
    return names if time_keys(series) is None else in_time_order(series)
