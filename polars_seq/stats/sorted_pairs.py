"""Every pair of a view in order of distance, a range of distances at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View, map_panels

# A float32 that is not negative sorts as its bits do. A bin is all the values that differ only
# in these low bits.
_BIN_BITS = 14
_N_BINS = 2 ** (31 - _BIN_BITS)
_MAGNITUDE = 0x7FFFFFFF  # Without the sign, -0.0 is 0.0.
# However little memory there is, the matrix is read about this often at most; the keys then go
# to a working file.
_MOST_RANGES = 48
_KEYS_AT_ONCE = 2**27
_KEYS_FOR_ONE_THREAD = 2**19


@dataclass(frozen=True)
class SortedPairs:
    """The pairs i < j in one range of distances, ordered by distance, then i, then j.

    Each key is ``(bits - low) << 2 * width | i << width | j``, where `bits` are those of the
    float32 distance. Equal distances are never split between two ranges.
    """

    keys: Array
    low: int
    width: int


def sorted_pairs(view: View, description: str) -> Iterator[SortedPairs]:
    """Yield all the pairs in increasing order. Each range's keys are overwritten by the next."""
    width = max(1, (len(view) - 1).bit_length())
    ranges = _ranges(view, width, description)
    buffer = working_array((max(count for _, _, count in ranges),), np.uint64)
    for low, high, count in ranges:
        keys = buffer[:count]
        filled = 0
        packer = partial(_panel_keys, low=low, high=high, width=width)
        for found in map_panels(packer, view, description=description, upper=True):
            keys[filled : filled + len(found)] = found
            filled += len(found)
        _sort_on_threads(keys, description)
        yield SortedPairs(keys, low, width)


def _ranges(view: View, width: int, description: str) -> list[tuple[int, int, int]]:
    """Return ranges of bits, with their numbers of pairs, that fit the memory and the key."""
    n_pairs = len(view) * (len(view) - 1) // 2
    capacity = settings().memory_limit // 16
    if view.is_stored:  # Another pass is then cheaper than a larger sort.
        capacity = min(capacity, _KEYS_AT_ONCE)
    capacity = max(capacity, n_pairs // _MOST_RANGES, 1)
    most_bins = 2 ** (64 - 2 * width - _BIN_BITS)
    if n_pairs <= capacity and most_bins >= _N_BINS:
        return [(0, 2**31, n_pairs)]
    view.require_passes((2 + n_pairs // capacity) / 2, description)
    counts = np.zeros(_N_BINS, dtype=np.int64)
    for bins, found in map_panels(_panel_counts, view, description=description, upper=True):
        counts[bins] += found
    occupied = np.flatnonzero(counts)
    before = np.concatenate([[0], np.cumsum(counts[occupied])])
    ranges = []
    first = 0
    while first < len(occupied):
        fitting = int(np.searchsorted(before, before[first] + capacity, side="right")) - 1
        spanned = int(np.searchsorted(occupied, occupied[first] + most_bins))
        stop = max(first + 1, min(fitting, spanned))
        low = int(occupied[first]) << _BIN_BITS
        high = int(occupied[stop - 1] + 1) << _BIN_BITS
        ranges.append((low, high, int(before[stop] - before[first])))
        first = stop
    return ranges


def _panel_counts(start: int, block: Block) -> tuple[Integers, Integers]:
    counts = np.zeros(_N_BINS, dtype=np.uint32)
    _count_bins(block.view(np.uint32), start, counts)
    bins = np.flatnonzero(counts != 0)
    return bins, counts[bins].astype(np.int64)


def _panel_keys(start: int, block: Block, *, low: int, high: int, width: int) -> Array:
    keys = np.empty(len(block) * (block.shape[1] - start), dtype=np.uint64)
    count = _pack(block.view(np.uint32), start, low, high, width, keys)
    return keys[:count] if 2 * count > len(keys) else keys[:count].copy()


def _sort_on_threads(keys: Array, description: str) -> None:
    parts = [keys]
    while len(parts) < settings().threads and len(parts[0]) > _KEYS_FOR_ONE_THREAD:
        run_tasks([partial(part.partition, len(part) // 2) for part in parts], description)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    run_tasks([part.sort for part in parts], description)


@kernel
def _count_bins(bits: Array, start: int, counts: Array) -> None:
    for row in range(len(bits)):
        above = bits[row, start + row + 1 :]
        for column in range(len(above)):
            counts[np.uint32((above[column] & _MAGNITUDE) >> _BIN_BITS)] += 1


@kernel
def _pack(bits: Array, start: int, low: int, high: int, width: int, keys: Array) -> int:
    count = np.uint64(0)
    span = np.uint64(high - low)
    shift = np.uint64(2 * width)
    for row in range(len(bits)):
        i = start + row
        above = bits[row, i + 1 :]
        first_pair = (i << width) + i + 1
        for column in range(len(above)):
            # Always writing, and advancing only for a pair in range, needs no branch.
            offset = np.uint64((above[column] & _MAGNITUDE) - low)
            keys[count] = offset << shift | np.uint64(first_pair + column)
            count += np.uint64(offset < span)
    return np.int64(count)  # type: ignore[return-value]
