"""Sizes past which input is taken for a mistake, and refused before it can exhaust memory."""

import re

from polars_seq.core.errors import SeqError

MAX_STATES = 2_000
MAX_PERIODS = 50_000
MAX_CELLS = 4_000_000_000
FIRST_YEAR = 1000
LAST_YEAR = 2199

_PLACEHOLDER = re.compile(r"9{3,}\d{0,4}|8{4,}|7{4,}")


def check_states(n_states: int, source: str) -> None:
    """Refuse an alphabet so large that ids or amounts must have been taken for states."""
    if n_states > MAX_STATES:
        raise SeqError(
            f"There are {n_states:,} different states in {source}, and the limit is "
            f"{MAX_STATES:,}. Check that no id or amount was taken for a state, or merge states."
        )


def check_grid(n_people: int, n_periods: int, source: str) -> None:
    """Refuse a time axis, or a table of people by periods, that is implausibly large."""
    if n_periods > MAX_PERIODS:
        raise SeqError(
            f"There are {n_periods:,} periods in {source}, and the limit is {MAX_PERIODS:,}. "
            "Check for a placeholder time such as 9999, or use a coarser step."
        )
    if n_people * n_periods > MAX_CELLS:
        raise SeqError(
            f"{n_people:,} people by {n_periods:,} periods in {source} is above the limit of "
            f"{MAX_CELLS:,} cells. Use a coarser step or a shorter window."
        )


def check_year(year: int, source: str) -> None:
    """Refuse a date that stands for "still going on" or "unknown", such as 9999-12-31."""
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise _placeholder(f"a date in the year {year}", source)


def check_time(time: float, others: float, source: str) -> None:
    """Refuse a number such as 9999 that lies far beyond the size of the `others`."""
    if is_placeholder(time) and abs(time) > 2 * others:
        raise _placeholder(f"the time {time:.0f}", source)


def is_placeholder(time: float) -> bool:
    """Tell whether a number is written like a code for "no time": 999, 9998, 99991231, -8888."""
    return time % 1 == 0 and _PLACEHOLDER.fullmatch(f"{abs(time):.0f}") is not None


def _placeholder(what: str, source: str) -> SeqError:
    return SeqError(
        f"There is {what} in {source}, which looks like a placeholder. Set the window with "
        "first= and last=, or replace it by a null and, for spells, pass open_end='extend'."
    )
