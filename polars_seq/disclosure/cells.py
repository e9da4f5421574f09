"""Which counts of people are too small to show, and which others must be hidden with them."""

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import counted
from polars_seq.core.typing import Array, Floats

HIDDEN = "(hidden)"
HIDDEN_COLOR = "#8c8c8c"
MERGED = "(merged)"


def min_cell() -> int:
    """Return the fewest people that a cell may show; 0 without disclosure control."""
    return settings().min_cell


def is_small(people: Array | float) -> Array:
    """Tell which counts may not be shown. An empty cell shows nobody."""
    return np.asarray((np.asarray(people) > 0) & (np.asarray(people) < min_cell()))


def counted_safely(n: float, singular: str, plural: str | None = None) -> str:
    """Like `counted`, but a small count is ``fewer than 10 rows``."""
    if is_small(n):
        return f"fewer than {counted(min_cell(), singular, plural)}"
    return counted(n, singular, plural)


def hidden_cells(people: Array, last: Array | bool = False) -> Array:
    """Choose the cells to hide along the last axis, whose total is public.

    The hidden cells of a line are shown as one, since their sum follows from the total anyway. So
    the small cells are joined by the next smallest, until the sum is not small, and is too large
    to imply that each has one person. Empty cells go too: the reader cannot tell which are the
    small ones. Cells marked `last` are taken only if no other will do.
    """
    least = min_cell()
    is_last = last & (people >= least)
    order = np.lexsort((people, is_last), axis=-1)
    rising = np.take_along_axis(people, order, axis=-1)
    n_people = _before(rising)
    n_large = _before(rising >= least)
    n_small = _before(is_small(rising))
    is_needed = (rising < least) | (n_people < np.maximum(least, 2 * (n_small + n_large)))
    # A reader knows that no hidden cell exceeds one that is shown, which bounds the small ones
    # from below. Where that would leave them hardly a choice of values, the next cell goes too.
    highest = (least - 1) * np.where(n_large > 0, 1, n_small)
    is_pinned = n_people - n_large * rising >= highest - 1
    is_needed |= is_pinned & ~np.take_along_axis(is_last, order, axis=-1)
    is_needed |= np.diff(rising, prepend=-1) == 0  # Or the order of a tie would tell its place.
    hidden = np.empty(people.shape, dtype=np.bool_)
    np.put_along_axis(hidden, order, np.logical_and.accumulate(is_needed, axis=-1), axis=-1)
    return np.asarray(hidden & is_small(people).any(axis=-1, keepdims=True))


def topped_up(people: Floats, last: Array | bool = False) -> tuple[Array, Floats]:
    """Like `hidden_cells`, but mask the small cells with a few people of the largest, if it can.

    One rare state would otherwise hide a common one altogether. The hidden people come to the
    next multiple of ``min_cell``, which tells nothing of how many were in small cells. Returns the
    cells to hide whole, and how many people to hide of each other cell.
    """
    least = min_cell()
    hidden = hidden_cells(people, last)
    is_under = people < least
    n_small = np.where(is_under, people, 0).sum(axis=-1, keepdims=True)
    candidates = np.where(last | is_under, 0, people)
    is_largest = np.arange(people.shape[-1]) == candidates.argmax(axis=-1, keepdims=True)
    n_taken = least - n_small % least
    # The test is of what is shown, so the way that was chosen tells the reader nothing more.
    can_give = candidates.max(axis=-1, keepdims=True) - n_taken >= 2 * least
    is_topped_up = can_give & (hidden & ~is_under).any(axis=-1, keepdims=True)
    return np.where(is_topped_up, is_under, hidden), n_taken * (is_topped_up & is_largest)


def _before(values: Array) -> Array:
    """Sum what precedes each place along the last axis."""
    return np.asarray(np.cumsum(values, axis=-1) - values)
