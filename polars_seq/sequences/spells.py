"""Sequences as flat arrays of spells, on which descriptions and most distances are computed."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.encoding import Cells

_CHUNK = 64
_NO_CODE = -1
_MANY_CELLS = 2**24


class Spells(NamedTuple):
    """Maximal runs of one state. Row i's are those from ``offsets[i]`` to ``offsets[i + 1]``.

    It is a named tuple, so that kernels can take it whole.
    """

    states: Array
    """Each spell's code: uint16, unless made by `spells_of_rows`."""
    starts: Array
    """The position, from 0, of the spell's first cell."""
    durations: Array
    offsets: Integers
    lengths: Integers
    """Each row's cells, missing ones included."""
    observed: Integers
    """Each row's cells that are not missing."""

    @property
    def owners(self) -> Integers:
        """The row that each spell belongs to."""
        return np.repeat(np.arange(len(self.lengths)), np.diff(self.offsets))


def spells_of(cells: Cells, *, close_gaps: bool = False) -> Spells:
    """Find the spells. Closing gaps deletes missing cells, so that A, missing, A is one spell."""
    return _spells(cells.codes, cells.lengths, len(cells.states), close_gaps, np.uint16, np.int32)


def spells_of_rows(codes: Array, lengths: Integers) -> Spells:
    """Find the spells of rows of codes, padded or end to end, as int64 for index arithmetic."""
    is_padded = lengths.sum() < codes.size
    flat = codes[np.arange(codes.shape[1]) < lengths[:, None]] if is_padded else codes.ravel()
    flat.flags.writeable = False  # As in `cells_of`, so that the kernel compiles once.
    return _spells(flat, lengths.astype(np.int64), _NO_CODE, False, np.int64, np.int64)


def _spells(
    codes: Array, lengths: Integers, missing: int, close_gaps: bool, state: type, position: type
) -> Spells:
    # Room for a spell in each cell. Pages that are never written take no memory, but they do count
    # towards a cap on the heap.
    most = len(codes)
    if most > _MANY_CELLS:
        parts = np.array_split(codes, most // _MANY_CELLS + 1)
        most = len(lengths) + sum(1 + int(np.count_nonzero(np.diff(part))) for part in parts)
    states: Array = np.empty(most, dtype=state)
    starts: Array = np.empty(most, dtype=position)
    durations = np.empty_like(starts)
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    room = Spells(states, starts, durations, offsets, lengths, observed=lengths.copy())
    _find_spells(codes, missing, close_gaps, room)
    n = offsets[-1]
    return room._replace(states=states[:n], starts=starts[:n], durations=durations[:n])


# Finding spells is most of a description's time. Without these two intrinsics, through NumPy's
# comparison and `flatnonzero`, a whole `state_distribution` takes at least 1.6 times as long.
@intrinsic
def _changes(context: Any, codes: Any, first: Any) -> Any:
    """Set bit i if ``codes[first + i]`` differs from the next code, for `_CHUNK` codes at once."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(codes)(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_value_type(codes.dtype), _CHUNK)
        places = (arguments[1], builder.add(arguments[1], arguments[1].type(1)))
        pointers = [builder.bitcast(builder.gep(data, [at]), vector.as_pointer()) for at in places]
        here, after = (builder.load(pointer, align=1, typ=vector) for pointer in pointers)
        return builder.bitcast(builder.icmp_unsigned("!=", here, after), ir.IntType(_CHUNK))

    return types.int64(codes, types.int64), emit


@intrinsic
def _lowest_bit(context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@kernel
def _find_spells(codes: Array, missing: int, close_gaps: bool, found: Spells) -> None:
    states, starts, durations, offsets, lengths, observed = found
    # Unsigned indices spare numba's test for negative ones.
    n = np.uint64(0)
    one = np.uint64(1)
    first = 0
    for row in range(len(lengths)):
        length = lengths[row]
        start = 0
        previous = _NO_CODE
        for chunk in range(0, length, _CHUNK):
            # A bit for each cell that ends a run.
            ends = 0
            left = length - chunk
            if first + chunk + _CHUNK < len(codes):
                ends = _changes(codes, first + chunk)
            else:
                for cell in range(min(left - 1, _CHUNK)):
                    ends |= (codes[first + chunk + cell] != codes[first + chunk + cell + 1]) << cell
            if left <= _CHUNK:
                last = 1 << (left - 1)
                ends = ends & (last - 1) | last  # The row's end, and nothing of the next row.
            while ends:
                end = chunk + _lowest_bit(ends) + 1
                ends &= ends - 1  # Clears that bit.
                state = codes[np.uint64(first + start)]
                if state == missing:
                    observed[row] -= end - start
                if state == previous:
                    durations[n - one] += end - start
                elif state != missing or not close_gaps:
                    states[n] = state
                    starts[n] = start
                    durations[n] = end - start
                    previous = state
                    n += one
                start = end
        first += length
        offsets[row + 1] = n


@kernel
def add_transitions(
    spells: Spells,
    first_periods: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    lag: int,
    by_period: bool,
    counts: Floats,
) -> None:
    """Add the weights of some rows to `counts`: groups by from-state by to-state by periods.

    `groups` and `weights` follow `rows`. A state whose code is too large for `counts` is left out.
    """
    n_states = counts.shape[1]
    for i in range(len(rows)):
        group = groups[i]
        weight = weights[i]
        first = first_periods[rows[i]]
        end = spells.offsets[rows[i] + 1]
        # Walk the row's spells twice, `lag` apart: the pair is the same until either spell ends.
        origin = target = spells.offsets[rows[i]]
        position = 0
        while target < end:
            origin_end = spells.starts[origin] + spells.durations[origin]
            target_end = spells.starts[target] + spells.durations[target] - lag
            stop = min(origin_end, target_end)
            a = spells.states[origin]
            b = spells.states[target]
            if stop > position and a < n_states and b < n_states:
                if by_period:
                    for period in range(first + position, first + stop):
                        counts[group, a, b, period] += weight
                else:
                    counts[group, a, b, 0] += weight * (stop - position)
            position = max(position, stop)
            origin += origin_end == stop
            target += target_end == stop
