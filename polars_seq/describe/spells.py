"""A sequence column as flat arrays of spells, from which every description is computed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from llvmlite import ir
from numba import types

from polars_seq.core.jit import intrinsic, kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.encoding import cells_of

_CHUNK = 64


@dataclass(frozen=True)
class Spells:
    """Row i's spells are those from ``offsets[i]`` to ``offsets[i + 1]``."""

    alphabet: tuple[str, ...]
    states: Array
    """uint16; a missing state has the code ``len(alphabet)``."""
    starts: Array
    """int32: the position, from 0, of the spell's first cell."""
    durations: Array
    """int32."""
    offsets: Integers
    lengths: Integers
    """Each row's cells, missing ones included."""
    observed: Integers
    """Each row's cells that are not missing."""


def spells_of(column: pl.Series, gaps: Literal["keep", "close"]) -> Spells:
    """Find the spells. Closing gaps deletes missing cells, so that A, missing, A is one spell."""
    cells = cells_of(column)
    # Room for a spell in each cell; the pages that are never written take no memory.
    states = np.empty(len(cells.codes), dtype=np.uint16)
    starts, durations = (np.empty(len(cells.codes), dtype=np.int32) for _ in range(2))
    offsets, observed = np.zeros(len(column) + 1, dtype=np.int64), cells.lengths.copy()
    _find_spells(
        cells.codes, cells.lengths, len(cells.states), gaps == "close",
        states, starts, durations, offsets, observed,
    )  # fmt: skip
    n = offsets[-1]
    return Spells(
        cells.states, states[:n], starts[:n], durations[:n], offsets, cells.lengths, observed
    )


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
def _find_spells(
    codes: Array,
    lengths: Integers,
    missing: int,
    close_gaps: bool,
    states: Array,
    starts: Array,
    durations: Array,
    offsets: Integers,
    observed: Integers,
) -> None:
    # Unsigned indices spare numba's test for negative ones.
    first, n, one = 0, np.uint64(0), np.uint64(1)
    for row in range(len(lengths)):
        length, start, previous = lengths[row], 0, -1
        for chunk in range(0, length, _CHUNK):
            # A bit for each cell that ends a run.
            ends, left = 0, length - chunk
            if first + chunk + _CHUNK < len(codes):
                ends = _changes(codes, first + chunk)
            else:
                for cell in range(min(left - 1, _CHUNK)):
                    ends |= (codes[first + chunk + cell] != codes[first + chunk + cell + 1]) << cell
            if left <= _CHUNK:
                last = 1 << (left - 1)
                ends = ends & (last - 1) | last
            while ends:
                end = chunk + _lowest_bit(ends) + 1
                ends &= ends - 1
                state = codes[np.uint64(first + start)]
                if state == missing:
                    observed[row] -= end - start
                if state == previous:
                    durations[n - one] += end - start
                elif state != missing or not close_gaps:
                    states[n], starts[n], durations[n] = state, start, end - start
                    n, previous = n + one, state
                start = end
        first += length
        offsets[row + 1] = n
