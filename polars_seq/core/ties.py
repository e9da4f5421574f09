"""Comparing float32 distances with a cut-off, which is often exactly one of them."""

from __future__ import annotations

import numpy as np

from polars_seq.core.typing import Array

# Values within one rounding step (1.2e-7) of the cut-off are ties.
_TIE = 1.5e-7


def exceeds(values: Array, cutoff: float) -> Array:
    """Mark the values above a cut-off by more than rounding. NaN, on either side, never is."""
    return np.asarray(values > np.float64(cutoff * (1 + _TIE)))


def just_below(cutoff: float) -> float:
    """Return the largest distance that is below a cut-off by more than rounding."""
    return cutoff * (1 - _TIE)
