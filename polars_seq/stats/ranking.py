"""Ranking a view's distances exactly: its pairs in order, their histogram and average ranks."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.scratch import scratch_folder, working_array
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
_DESCRIPTION = "Ranking the distances"
_PIECE = 2**18


@dataclass(frozen=True)
class SortedPairs:
    """The pairs i < j in one range of distances, ordered by distance, then i, then j.

    Each key is ``(bits - low) << 2 * width | i << width | j``, where `bits` are those of the
    float32 distance. Equal distances are never split between two ranges.
    """

    keys: Array
    low: int
    width: int


def sorted_pairs(view: View) -> Iterator[SortedPairs]:
    """Yield all the pairs in increasing order. Each range's keys are overwritten by the next."""
    width = max(1, (len(view) - 1).bit_length())
    ranges = _ranges(view, width)
    buffer = working_array((max(count for _, _, count in ranges),), np.uint64)
    for low, high, count in ranges:
        keys = buffer[:count]
        filled = 0
        packer = partial(_panel_keys, low=low, high=high, width=width)
        for found in map_panels(packer, view, description=_DESCRIPTION, upper=True):
            keys[filled : filled + len(found)] = found
            filled += len(found)
        _sort_on_threads(keys)
        yield SortedPairs(keys, low, width)


def _ranges(view: View, width: int) -> list[tuple[int, int, int]]:
    """Return ranges of bits, with their numbers of pairs, that fit the memory and the key."""
    n_pairs = len(view) * (len(view) - 1) // 2
    capacity = settings().memory_limit // 16
    if view.is_stored:  # Another pass is then cheaper than a larger sort.
        capacity = min(capacity, _KEYS_AT_ONCE)
    capacity = max(capacity, n_pairs // _MOST_RANGES, 1)
    most_bins = 2 ** (64 - 2 * width - _BIN_BITS)
    if n_pairs <= capacity and most_bins >= _N_BINS:
        return [(0, 2**31, n_pairs)]
    view.require_passes((2 + n_pairs // capacity) / 2, _DESCRIPTION)
    counts = np.zeros(_N_BINS, dtype=np.int64)
    for bins, found in map_panels(_panel_counts, view, description=_DESCRIPTION, upper=True):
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


def _sort_on_threads(keys: Array) -> None:
    parts = [keys]
    while len(parts) < settings().threads and len(parts[0]) > _KEYS_FOR_ONE_THREAD:
        run_tasks([partial(part.partition, len(part) // 2) for part in parts], _DESCRIPTION)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    run_tasks([part.sort for part in parts], _DESCRIPTION)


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


@dataclass(frozen=True, eq=False)
class Ranks:
    """Average ranks: the weight of the pairs below a distance, plus half of those tied with it.

    Their weighted mean is ``total / 2``.
    """

    total: float
    """The weight of all the pairs."""
    table: Floats
    """A row for each distinct distance, in increasing order from 0: the distance and its rank."""
    words: Array
    """For 32 neighbouring floats, a bit for each that occurs, under the table row of the first."""
    shift: int
    """How many low bits are 0 in every distance, as they are with round costs."""
    base: int

    def of(self, distances: Block) -> Floats:
        """Return the rank of each of the view's distances, in an array of any shape."""
        # With a binary search in place of `words`, a Spearman `mantel` takes four times as long.
        bits = np.ascontiguousarray(distances, dtype=np.float32).reshape(-1).view(np.uint32)
        bits.flags.writeable = False
        ranks = np.empty(distances.shape)
        _look_up(bits, self.words, self.shift, self.base, self.table, ranks.reshape(-1))
        return ranks


def histogram(view: View, weight: Floats, zero_weight: float = 0.0) -> Floats:
    """Return a row for each distinct distance, in increasing order: the distance and its weight.

    A pair i < j weighs ``weight[i] * weight[j]``. The first row is always distance 0, to which
    `zero_weight` is added: the weight of the pairs within units. A histogram that is large beside
    the memory limit is mapped from a file.
    """
    pieces = _pieces(view, np.array(weight, dtype=np.float64), float(zero_weight))
    allowance = settings().memory_limit // 16  # Several are held at once, one for each domain.
    kept = []
    for piece in pieces:
        kept.append(piece)
        allowance -= piece.nbytes
        if allowance < 0:
            return _mapped(kept, pieces)
    return np.concatenate(kept)


def average_ranks(view: View, weight: Floats, zero_weight: float = 0.0) -> Ranks:
    """Rank a view's distances exactly, with pairs weighted as in `histogram`."""
    table = histogram(view, weight, zero_weight)
    total, used_bits = _weights_to_ranks(table)
    shift = max(0, (used_bits & -used_bits).bit_length() - 1)
    least, greatest = table[[min(1, len(table) - 1), -1], 0].astype(np.float32).view(np.uint32)
    base = max(0, (int(least) >> shift) - 1)  # Slot 0 is distance 0, far below all the others.
    words = working_array((((int(greatest) >> shift) - base) // 32 + 1,), np.uint64)
    _mark(table, shift, base, words)
    return Ranks(total, table, words, shift, base)


def _pieces(view: View, weight: Floats, zero_weight: float) -> Iterator[Floats]:
    """Yield the histogram's rows. The last row stays open, as the next keys may add to it."""
    last = np.array([0.0, zero_weight])
    for pairs in sorted_pairs(view):
        for start in range(0, len(pairs.keys), _PIECE):
            keys = pairs.keys[start : start + _PIECE]
            rows = np.empty((len(keys) + 1, 2))
            rows[0] = last
            closed = _add_up(keys, pairs.low, pairs.width, weight, rows)
            last = rows[closed]
            yield rows[:closed].copy()
    yield last[None]


def _mapped(first: list[Floats], others: Iterator[Floats]) -> Floats:
    folder = scratch_folder()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            while first:
                file.write(first.pop(0).data)
            for piece in others:
                file.write(piece.data)
            file.flush()
            return np.asarray(np.memmap(file, dtype=np.float64, mode="r+")).reshape(-1, 2)
    except OSError as error:
        raise SeqError(
            f"The ranks of the distances cannot be written to {folder}: {error.strerror}. "
            "Free some space, set ps.Config(scratch=...), or use a sample."
        ) from error


@kernel
def _add_up(keys: Array, low: int, width: int, weight: Floats, rows: Floats) -> int:
    """Add sorted keys to the open first row and to new ones; return the row that is left open."""
    step = np.uint64(width)
    mask = np.uint64((1 << width) - 1)
    row = 0
    distance, tied = rows[0]
    for key in keys:
        value = np.uint32((key >> step >> step) + np.uint64(low)).view(np.float32)
        is_new = value != distance
        row += is_new
        tied = tied * (not is_new) + weight[key >> step & mask] * weight[key & mask]
        distance = value
        rows[row, 0] = distance
        rows[row, 1] = tied
    return row


@kernel
def _weights_to_ranks(table: Floats) -> tuple[float, int]:
    below = 0.0
    used_bits = 0
    for row in range(len(table)):
        tied = table[row, 1]
        table[row, 1] = below + tied / 2
        below += tied
        used_bits |= np.float32(table[row, 0]).view(np.int32)  # type: ignore[assignment]
    return below, used_bits


@kernel
def _mark(table: Floats, shift: int, base: int, words: Array) -> None:
    for row in range(len(table)):
        slot = max((int(np.float32(table[row, 0]).view(np.int32)) >> shift) - base, 0)
        if words[slot >> 5] == 0:
            words[slot >> 5] = row << 32
        words[slot >> 5] |= np.uint64(1 << (slot & 31))


@kernel
def _look_up(bits: Array, words: Array, shift: int, base: int, table: Floats, out: Floats) -> None:
    last_slot = 32 * len(words) - 1
    last_row = len(table) - 1
    # Two short loops over a stretch let the processor wait for many cache misses at once.
    for start in range(0, len(bits), 1024):
        source = bits[start : start + 1024]
        target = out[start : start + 1024]
        for i in range(len(source)):
            slot = min(max(((source[i] & 0x7FFFFFFF) >> shift) - base, 0), last_slot)
            word = np.int64(words[np.uint64(slot >> 5)])
            # The row is the word's first, plus a count of its bits below this slot.
            ones = word & ((1 << (slot & 31)) - 1)
            ones -= (ones >> 1) & 0x55555555
            ones = (ones & 0x33333333) + ((ones >> 2) & 0x33333333)
            ones = (((ones + (ones >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
            target[i] = min(int((word >> 32) + ones), last_row)
        for i in range(len(source)):
            target[i] = table[np.uint64(np.int64(target[i])), 1]
