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


def hidden_cells(people: Array) -> Array:
    """Choose the cells to hide along the last axis, whose total is public.

    The hidden cells of a line are shown as one, since their sum follows from the total anyway. So
    the small cells are joined by the next smallest, until the sum is not small, and is too large
    to imply that each has one person. Empty cells go too: the reader cannot tell which are the
    small ones.
    """
    least = min_cell()
    order = np.argsort(people, axis=-1, kind="stable")
    rising = np.take_along_axis(people, order, axis=-1)
    n_people = _before(rising)
    n_large = _before(rising >= least)
    n_small = _before(is_small(rising))
    is_needed = (rising < least) | (n_people < np.maximum(least, 2 * (n_small + n_large)))
    # A reader knows that no hidden cell exceeds one that is shown, which bounds the small ones
    # from below. Where that would leave them hardly a choice of values, the next cell goes too.
    highest = (least - 1) * np.where(n_large > 0, 1, n_small)
    is_needed |= n_people - n_large * rising >= highest - 1
    is_needed |= np.diff(rising, prepend=-1) == 0  # Or the order of a tie would tell its place.
    hidden = np.empty(people.shape, dtype=np.bool_)
    np.put_along_axis(hidden, order, np.logical_and.accumulate(is_needed, axis=-1), axis=-1)
    return np.asarray(hidden & is_small(people).any(axis=-1, keepdims=True))


def rounded_down(people: Floats) -> Floats:
    """Return how many people to show of each cell along the last axis, whose total is public.

    Lines that follow the same people can be subtracted from each other: 120 dead in May and 123 in
    June are three deaths. So each cell shows a multiple of ``min_cell``, unless it has everyone.
    """
    least = min_cell()
    people = people.round(6)  # Adding up the copies of a stack leaves 9.999...
    shown = people // least * least
    n_hidden = (people - shown).sum(axis=-1, keepdims=True)
    n_cells = (people > 0).sum(axis=-1, keepdims=True)
    # The most that can be left over would tell each remainder, so other lines must look the same.
    short_of_most = n_cells * (least - 1) - n_hidden
    needs_more = is_small(n_hidden) | np.isin(short_of_most, (least, least + 1))
    is_largest = np.arange(people.shape[-1]) == shown.argmax(axis=-1, keepdims=True)
    shown -= least * (needs_more & (n_hidden > 0) & is_largest & (shown > 0))
    return np.where(n_cells == 1, people, shown)


def _before(values: Array) -> Array:
    """Sum what precedes each place along the last axis."""
    return np.asarray(np.cumsum(values, axis=-1) - values)
