"""Ranking a view's distances exactly: their histogram and average ranks."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Floats
from polars_seq.matrices.scratch import scratch_folder, working_array
from polars_seq.matrices.view import View
from polars_seq.stats.sorted_pairs import SortedPairs, map_sorted_pairs

_PIECE = 2**18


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
    rows_of = partial(_bucket_rows, np.array(weight, dtype=np.float64), float(zero_weight))
    pieces = map_sorted_pairs(rows_of, view)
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


def _bucket_rows(weight: Floats, zero_weight: float, pairs: SortedPairs) -> Floats:
    """Return a bucket's rows of the histogram. Going by pieces spares room for all its keys."""
    last = np.array([0.0, zero_weight])
    pieces = []
    for start in range(0, len(pairs.keys), _PIECE):
        keys = pairs.keys[start : start + _PIECE]
        rows = np.empty((len(keys) + 1, 2))
        rows[0] = last
        closed = _add_up(keys, pairs.low, pairs.width, weight, rows)
        last = rows[closed]
        pieces.append(rows[:closed].copy())
    return np.vstack([*pieces, last])[0 if pairs.is_first else 1 :]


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
