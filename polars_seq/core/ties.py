"""The rule for ties: values that differ only by rounding are equal, and the first of them wins.

Things are kept in canonical order, so "the first" never depends on the order of the rows.
"""

import numpy as np

from polars_seq.core.typing import Array

DISTANCE_TIE = 1.5e-7
"""The relative difference within which two float32 distances, or sums of them, are equal.

One rounding step is 1.2e-7.
"""

SUM_TIE = 1e-10
"""The same for float64 sums of the same terms in another order: weights, shares, statistics."""

MERGE_TIE = 5e-7
"""The same for the costs of merging clusters, which square distances and then subtract them."""


def exceeds(values: Array, cutoff: float | Array) -> Array:
    """Mark the distances above a cut-off by more than rounding. NaN, on either side, never is."""
    return np.asarray(values > np.asarray(cutoff, np.float64) * (1 + DISTANCE_TIE))


def just_above(cutoff: float) -> float:
    """Return the largest distance that ties with a cut-off."""
    return cutoff * (1 + DISTANCE_TIE)


def just_below(cutoff: float) -> float:
    """Return the largest distance that is below a cut-off by more than rounding."""
    return cutoff * (1 - DISTANCE_TIE)


def sort_key(values: Array) -> Array:
    """Round sums that are not negative, so that tied ones sort as equal whatever their unit."""
    return np.asarray(np.round(values / (values.max(initial=0) or 1) / SUM_TIE))


def first_least(values: Array, tie: float = SUM_TIE) -> int:
    """Return the first position whose value ties with the least."""
    least = values.min()
    return int(np.argmax(values <= least + tie * abs(least)))


def first_greatest(values: Array, tie: float = SUM_TIE) -> int:
    """Return the first position whose value ties with the greatest."""
    return first_least(-values, tie)
