"""Costs as integers: results are then symmetric, equal on every machine, and keep their ties.

Costs that lie too far apart for 64 bits, such as 1 beside 1e15, stay floating-point numbers.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats

# Distances are stored as float32, which has all its digits between these.
SMALLEST_DISTANCE = 1e-37
LARGEST_DISTANCE = 1e38
COST_ROUNDING = 1e-13
"""The relative error that a few float64 operations leave in a cost."""
_RELATIVE_ERROR = 5e-7
# Scales are multiples of this, so that round costs stay exact beside estimated ones.
_ROUND = 3600
_LARGEST: dict[type[np.signedinteger], int] = {
    np.int16: 2**15 - 1,
    np.int32: 2**31 - 1,
    np.int64: 2**52,
}


@dataclass(frozen=True)
class FixedPoint:
    """A type of number, and how many of its units make a cost of 1."""

    dtype: type[np.signedinteger] | type[np.float64]
    scale: float

    def units(self, costs: Floats) -> Array:
        """Return costs in whole units, as int64; `FLOATING` leaves them as they are."""
        if self.dtype is np.float64:
            return costs
        return np.asarray(np.rint(costs * self.scale), dtype=np.int64)

    def keeps(self, costs: Floats) -> bool:
        """Tell whether rounding changes no cost by more than 5e-7 of itself."""
        error = np.abs(np.rint(costs * self.scale) / self.scale - costs)
        return bool((error <= _RELATIVE_ERROR * costs).all())


FLOATING = FixedPoint(np.float64, 1.0)
"""No rounding at all. A kernel may add and compare such costs, but must subtract no sums."""


def narrowest(costs: Floats, largest_sum: float) -> FixedPoint:
    """Choose the narrowest type that holds `largest_sum` and keeps every cost to 5e-7."""
    positive = _storable(costs, largest_sum)
    denominator = _common_denominator(positive)
    for dtype, largest in _LARGEST.items():
        # The margin covers each term of the sum having been rounded up.
        room = largest * 0.97 / max(largest_sum, SMALLEST_DISTANCE)
        if denominator is not None and denominator <= room:
            return FixedPoint(dtype, float(denominator))
        fixed = FixedPoint(dtype, room // _ROUND * _ROUND if room > 10 * _ROUND else room)
        if dtype is not np.int16 and fixed.keeps(positive):
            return fixed
    return FLOATING


def finest(costs: Floats, largest_sum: float) -> FixedPoint:
    """Like `narrowest`, but with the smallest units that 64 bits allow."""
    positive = _storable(costs, largest_sum)
    fixed = FixedPoint(np.int64, 2**61 / max(largest_sum, 1))
    return fixed if fixed.keeps(positive) else FLOATING


def _storable(costs: Floats, largest_sum: float) -> Floats:
    """Return the distinct positive costs, refusing those whose distances could not be stored."""
    positive = np.unique(costs[costs > 0])
    if not largest_sum < LARGEST_DISTANCE:
        raise out_of_range(f"these costs can add up to {largest_sum:.3g}")
    if positive.min(initial=1) < SMALLEST_DISTANCE:
        raise out_of_range(f"one step costs {positive.min():.3g}")
    return positive


def out_of_range(cause: str) -> SeqError:
    return SeqError(
        f"A distance must be 0, or from {SMALLEST_DISTANCE:g} to {LARGEST_DISTANCE:g}, but "
        f"{cause}. Bring the costs and parameters closer to 1."
    )


def _common_denominator(costs: Floats) -> int | None:
    """Return the least scale at which all the costs are whole, if it is of a usable size."""
    common = 1
    while True:
        scaled = costs * common
        uneven = scaled[np.abs(scaled - np.rint(scaled)) > COST_ROUNDING * scaled]
        if not len(uneven):
            return common
        fraction = Fraction(float(uneven[0])).limit_denominator(10_000)
        common *= fraction.denominator
        if common > 10**6 or not math.isclose(fraction, uneven[0], rel_tol=COST_ROUNDING):
            return None
