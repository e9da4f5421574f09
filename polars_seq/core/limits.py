"""Sizes past which input is taken for a mistake, and refused before it can exhaust memory."""

from polars_seq.core.errors import SeqError

MAX_STATES = 2_000
MAX_PERIODS = 50_000
MAX_CELLS = 4_000_000_000
FIRST_YEAR = 1000
LAST_YEAR = 2199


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
