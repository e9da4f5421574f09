"""Fixed point for the engines that cannot leave out a cost, however large it is."""

from __future__ import annotations

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Floats
from polars_seq.measures.engines.fixed_point import FixedPoint, narrowest

LARGEST_DISTANCE = 1e38


def precise(costs: Floats, largest_sum: float, fixed: FixedPoint | None = None) -> FixedPoint:
    """Return the narrowest type, or else `fixed`, refusing costs that it would round too much."""
    if largest_sum < LARGEST_DISTANCE:
        fixed = fixed or narrowest(costs, largest_sum)
        error = np.abs(np.rint(costs * fixed.scale) / fixed.scale - costs)
        if (error <= 1e-6 * costs + 1e-12).all():
            return fixed
    raise SeqError(
        f"Costs as small as {costs[costs > 0].min():.3g} and totals as large as {largest_sum:.3g} "
        "cannot be added up to six digits. Bring the costs and parameters closer to 1."
    )
