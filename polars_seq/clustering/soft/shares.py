"""The rule of all fuzzy methods: from a person's distances to the clusters, to memberships."""

import numpy as np

from polars_seq.core.errors import real_number
from polars_seq.core.typing import Array, Floats

MOST_EXACT = 20_000
"""Past this many distinct sequences, methods that need all pairs work on a sample."""
USUAL_SAMPLE = 2000


def check_exponent(m: float) -> float:
    """Return the exponent of fuzziness. Beyond these bounds, its powers leave the floats' range."""
    return real_number("m", m, minimum=1.01, maximum=10)


def check_noise(noise: float | None) -> float | None:
    """Return the distance of the noise cluster, if there is one."""
    return None if noise is None else real_number("noise", noise, positive=True)


def with_noise(distances: Array, noise: float | None) -> Floats:
    """Return distances, as clusters by units, with a last cluster as far from everyone."""
    extra = [] if noise is None else [np.full(distances.shape[1], noise)]
    return np.vstack([distances, *extra], dtype=np.float64)


def shares_from(distances: Floats, m: float) -> Floats:
    """Return the u that minimise Σ uᵐ d for each unit: u ∝ d^(-1 / (m - 1)).

    A unit at distance 0 from a cluster belongs wholly to it. So does one at a negative distance,
    which FANNY can give where the distances are not Euclidean.
    """
    least = distances.min(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        closeness = least / distances
    if (touching := np.flatnonzero(least <= 0)).size:
        closeness[:, touching] = distances[:, touching] == least[touching]
    closeness **= 1 / (m - 1)
    return np.asarray(closeness / closeness.sum(axis=0))
