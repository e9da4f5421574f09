"""Whether the people thin out between two clusters, as they do between the modes of a density.

Two types that differ only in timing can have a narrower silhouette than a Markov chain, or than
one change at a uniform time. But those are as crowded at the border as within the clusters.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import map_rows
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.pair_sums import panel_products, total_sums
from polars_seq.validation.nulls.samples import Units

VALLEY_REPLICATES = 99
_LEAST_DEPTH = 1.645  # Significant at 5% against a flat density.
# The radius of a neighbourhood, as a share of the distance between the two centres.
_RADIUS = 0.25
_PLACES = np.array([[0], [0.5], [1]])
"""The first centre, the border, and the second centre."""


def valley_depth(units: Units, codes: Integers, step: float) -> float:
    """Return by how many standard errors the border is less crowded than both clusters' centres.

    It must have fewer people, and they must have fewer neighbours. Neither is enough: a continuum
    that curves piles up at both ends of the line between the centres, and people who never change
    state have many neighbours in any data. The depth is 0 if a neighbourhood is narrower than
    `step`, the distance that one period makes.
    """
    if codes.max() != 1:
        return 0.0
    place, span = _along_the_centres(units, codes)
    if not _RADIUS * span > step:
        return 0.0
    nearness = _epanechnikov((place - _PLACES) / _RADIUS)
    by_people = _least_fall(nearness @ units.weight, nearness, units)
    by_neighbours = _least_fall(*_mean_neighbours(units, nearness, _RADIUS * span), units)
    return min(by_people, by_neighbours)


def depth_needed(observed: float, simulated: Iterable[float]) -> float:
    """Return the depth that is evidence of types, reading replicates until one reaches the data.

    A model that usually has a valley, as a chain with long spells does, raises the bar by that.
    """
    if observed <= _LEAST_DEPTH:
        return _LEAST_DEPTH
    depths = []
    for depth in simulated:
        depths.append(depth)
        if depth >= observed:
            break
    return max(_LEAST_DEPTH, max(depths) + max(sum(depths) / len(depths), 0))


def _least_fall(crowding: Floats, influence: Floats, units: Units) -> float:
    """Standardise the fall from each centre to the border, given what a person adds to each."""
    errors = np.sqrt((influence[::2] - influence[1]) ** 2 @ units.self_weight)
    return float(np.nan_to_num(quotient(crowding[::2] - crowding[1], errors)).min())


def _mean_neighbours(units: Units, nearness: Floats, radius: float) -> tuple[Floats, Floats]:
    """Return the mean number of neighbours at each place, and each person's influence on it."""
    shares = np.nan_to_num(quotient(nearness, (nearness @ units.weight)[:, None]))
    vectors = np.vstack([units.weight, shares * units.weight])
    reducer = partial(_neighbour_sums, vectors, radius)
    sums = map_rows(reducer, units.view, description="The null test").T
    own = units.self_weight / units.weight
    neighbours = sums[0] - own
    means = vectors[1:] @ neighbours
    # Each person counts twice: as one whose neighbours are counted, and as a neighbour.
    return means, shares * (neighbours - means[:, None]) + sums[1:] - shares * own


def _along_the_centres(units: Units, codes: Integers) -> tuple[Floats, float]:
    """Return each unit's place, from 0 at one centre to 1 at the other, and their distance."""
    shares = units.weight * (codes == np.arange(2)[:, None])
    shares /= shares.sum(axis=1, keepdims=True)
    to_first, to_second = total_sums(units.view, shares, squared=True).T
    first, second = shares @ (to_first - to_second)
    place = quotient(to_first - to_second - first, second - first)
    return place, float(np.sqrt(max(second - first, 0) / 2))


def _neighbour_sums(vectors: Floats, radius: float, start: int, block: Block) -> Floats:
    return panel_products(vectors, False, start, _epanechnikov(block / radius).astype(np.float32))


def _epanechnikov(distance: Array) -> Floats:
    return np.asarray(np.maximum(1 - distance**2, 0))
