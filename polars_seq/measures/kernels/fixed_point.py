"""Costs as integers: results are then symmetric, equal on every machine, and keep their ties."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Floats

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
    """An integer type, and how many of its units make a cost of 1."""

    dtype: type[np.signedinteger]
    scale: float

    def units(self, costs: Floats) -> Array:
        """Return costs in whole units, as int64."""
        return np.asarray(np.rint(costs * self.scale), dtype=np.int64)


def narrowest(costs: Floats, largest_sum: float) -> FixedPoint:
    """Choose the narrowest type that holds `largest_sum` and keeps every cost to 5e-7."""
    positive = np.unique(costs[costs > 0])
    denominator = _common_denominator(positive)
    for dtype, largest in _LARGEST.items():
        # The margin covers each term of the sum having been rounded up.
        room = largest * 0.97 / max(largest_sum, 1e-300)
        if denominator is not None and denominator <= room:
            return FixedPoint(dtype, float(denominator))
        scale = room // _ROUND * _ROUND if room > 10 * _ROUND else room
        error = np.abs(np.rint(positive * scale) / scale - positive) / positive
        if dtype is not np.int16 and error.max(initial=0) <= _RELATIVE_ERROR:
            break
    return FixedPoint(dtype, scale)


def precise(costs: Floats, largest_sum: float, fixed: FixedPoint | None = None) -> FixedPoint:
    """Return the narrowest type, or else `fixed`, refusing costs that it would round too much.

    For the engines that cannot leave out a cost, however large it is.
    """
    if largest_sum < LARGEST_DISTANCE:
        fixed = fixed or narrowest(costs, largest_sum)
        error = np.abs(np.rint(costs * fixed.scale) / fixed.scale - costs)
        if (error <= 1e-6 * costs + 1e-12).all():
            return fixed
    raise SeqError(
        f"Costs as small as {costs[costs > 0].min():.3g} and totals as large as {largest_sum:.3g} "
        "cannot be added up to six digits. Bring the costs and parameters closer to 1."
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
