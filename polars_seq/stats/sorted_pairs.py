"""All the pairs of a view in order of distance, in buckets that threads sort and use apart.

The buckets depend on the distances alone, so neither threads nor memory change a sum over them.
A pass over the matrix collects as many buckets as fit the memory.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import stream_tasks
from polars_seq.matrices.view import View, map_panels

Result = TypeVar("Result")
# A float32 that is not negative sorts as its bits do. A bin is all the values that differ only
# in these low bits, and a bucket is a run of bins.
_BIN_BITS = 14
_N_BINS = 2 ** (31 - _BIN_BITS)
_MAGNITUDE = 0x7FFFFFFF  # Without the sign, -0.0 is 0.0.
_BUCKET_KEYS = 2**17
_MOST_BUCKETS = 512
_SAMPLED_UNITS = 200
# However little memory there is, the matrix is read about this often at most; the keys then go
# to a working file.
_MOST_PASSES = 48
_KEYS_AT_ONCE = 2**27
_DESCRIPTION = "Ranking the distances"


@dataclass(frozen=True)
class SortedPairs:
    """The pairs i < j in one bucket, ordered by distance, then i, then j.

    Each key is ``(bits - low) << 2 * width | i << width | j``, where `bits` are those of the
    float32 distance. Equal distances are never split between two buckets.
    """

    keys: Array
    low: int
    width: int
    is_first: bool
    """Whether this is the bucket of distance 0, which comes even if it is empty."""


def map_sorted_pairs(function: Callable[[SortedPairs], Result], view: View) -> Iterator[Result]:
    """Yield the function's result for each bucket, in increasing order. It runs on threads."""
    width = max(1, (len(view) - 1).bit_length())
    passes = _passes(view, width)
    buffer = working_array((max(count for _, count in passes),), np.uint64)
    for edges, _ in passes:
        starts = _collect(view, edges, width, buffer)
        sizes = np.diff(starts).sum(axis=0)
        wanted = np.flatnonzero((sizes > 0) | (edges[:-1] == 0)).tolist()
        use = partial(_use_bucket, function, buffer, starts, edges, width)
        yield from stream_tasks(use, wanted, _DESCRIPTION)


def _passes(view: View, width: int) -> list[tuple[Integers, int]]:
    """Return, for each pass, the bins at its buckets' edges and its number of pairs."""
    n_pairs = len(view) * (len(view) - 1) // 2
    capacity = settings().memory_limit // 16
    if view.is_stored:  # Another pass is then cheaper than more fresh memory.
        capacity = min(capacity, _KEYS_AT_ONCE)
    capacity = max(capacity, n_pairs // _MOST_PASSES, 1)
    most_bins = min(_N_BINS, 2 ** (64 - 2 * width - _BIN_BITS))  # What a key has room for.
    edges = np.union1d(_sampled_edges(view, n_pairs), np.arange(0, _N_BINS + 1, most_bins))
    if n_pairs <= capacity and most_bins == _N_BINS:
        return [(edges, n_pairs)]
    view.require_passes((2 + n_pairs // capacity) / 2, _DESCRIPTION)
    counts = np.zeros(_N_BINS + 1, dtype=np.int64)
    for bins, found in map_panels(_panel_counts, view, description=_DESCRIPTION, upper=True):
        counts[bins + 1] += found
    before = np.cumsum(counts)[edges]
    passes = []
    first = 0
    while first == 0 or before[first] < n_pairs:
        fitting = np.searchsorted(before, before[first] + capacity, side="right") - 1
        spanned = np.searchsorted(edges, edges[first] + most_bins, side="right") - 1
        stop = max(first + 1, int(min(fitting, spanned)))
        if first == 0 or before[stop] > before[first]:
            passes.append((edges[first : stop + 1], int(before[stop] - before[first])))
        first = stop
    return passes


def _sampled_edges(view: View, n_pairs: int) -> Integers:
    """Return bins that split the distances of some evenly spaced units into equal parts."""
    n_buckets = min(n_pairs // _BUCKET_KEYS, _MOST_BUCKETS)
    if n_buckets < 2:
        return np.zeros(1, dtype=np.int64)
    units = np.linspace(0, len(view) - 1, 2 * _SAMPLED_UNITS).astype(np.int64)
    bits = view.block(units[::2], units[1::2]).view(np.uint32) & _MAGNITUDE
    bins = np.sort(bits, axis=None).astype(np.int64) >> _BIN_BITS
    return bins[np.arange(1, n_buckets) * len(bins) // n_buckets]


def _collect(view: View, edges: Integers, width: int, buffer: Array) -> Integers:
    """Put the keys between some edges in the buffer, each panel's bucket by bucket.

    Returns panels by edges: where each bucket's keys start.
    """
    n_buckets = len(edges) - 1
    # One bucket needs no table, and small views are too quick to pay for one.
    spans = np.diff(edges) * (n_buckets > 1)
    bucket_of = np.repeat(np.arange(n_buckets, dtype=np.uint16), spans)
    lock = threading.Lock()
    filled = 0

    def keep(keys: Array) -> Integers:
        nonlocal filled
        with lock:
            starts = np.full(n_buckets + 1, filled)
            filled += len(keys)
        if n_buckets > 1:
            _distribute(keys, 2 * width + _BIN_BITS, bucket_of, starts, buffer)
        else:
            starts[1] += len(keys)
            buffer[starts[0] : starts[1]] = keys
        return starts

    low, high = (edges[[0, -1]] << _BIN_BITS).tolist()
    pack = partial(_panel_keys, low=low, high=high, width=width)
    over_panels = partial(map_panels, description=_DESCRIPTION, upper=True)
    if settings().scheduler is not None:  # A cluster's workers cannot write to the buffer.
        return np.array([keep(keys) for keys in over_panels(pack, view)])
    return np.array([*over_panels(lambda start, block: keep(pack(start, block)), view)])


def _use_bucket(
    function: Callable[[SortedPairs], Result],
    buffer: Array,
    starts: Integers,
    edges: Integers,
    width: int,
    bucket: int,
) -> Result:
    size = int((starts[:, bucket + 1] - starts[:, bucket]).sum())
    if len(edges) == 2:
        keys = buffer[:size]
    else:
        # Tied distances can make a bucket of any size, and each thread holds a few.
        allowed = max(settings().memory_limit // (128 * settings().threads), 4 * _BUCKET_KEYS)
        keys = working_array((size,), np.uint64, on_disk=size > allowed)
        _gather(buffer, starts, bucket, keys)
    keys.sort()
    return function(SortedPairs(keys, int(edges[0]) << _BIN_BITS, width, edges[bucket] == 0))


def _panel_counts(start: int, block: Block) -> tuple[Integers, Integers]:
    counts = np.zeros(_N_BINS, dtype=np.uint32)
    _count_bins(block.view(np.uint32), start, counts)
    bins = np.flatnonzero(counts != 0)
    return bins, counts[bins].astype(np.int64)


def _panel_keys(start: int, block: Block, *, low: int, high: int, width: int) -> Array:
    keys = np.empty(len(block) * (block.shape[1] - start), dtype=np.uint64)
    return keys[: _pack(block.view(np.uint32), start, low, high, width, keys)]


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


@kernel
def _distribute(keys: Array, shift: int, bucket_of: Array, starts: Integers, out: Array) -> None:
    """Sort keys by bucket, by counting. All of `starts` begin as the place of the first key."""
    first = starts[0]
    for key in keys:
        starts[bucket_of[key >> np.uint64(shift)]] += 1
    end = first
    for bucket in range(len(starts)):
        end += starts[bucket] - first
        starts[bucket] = end
    for key in keys:
        bucket = bucket_of[key >> np.uint64(shift)]
        starts[bucket] -= 1
        out[np.uint64(starts[bucket])] = key


@kernel
def _gather(buffer: Array, starts: Integers, bucket: int, keys: Array) -> None:
    count = np.uint64(0)
    for panel in starts:
        for place in range(np.uint64(panel[bucket]), np.uint64(panel[bucket + 1])):
            keys[count] = buffer[place]
            count += np.uint64(1)
