"""The two-way split of a node that leaves the least sum of squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.discrepancies.pair_sums import Grouping, distinct_view, pair_sums
from polars_seq.matrices.view import View

MOST_LEVELS_TO_ENUMERATE = 18
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Split:
    """The codes of one variable that go left, of those that the node holds."""

    variable: str
    left: Integers
    right: Integers


def best_split(
    view: View,
    weight: Floats,
    codes: dict[str, Integers],
    categorical: set[str],
    *,
    min_size: float,
    squared: bool,
) -> Split | None:
    """Search every variable in one pass. Ties go to the earlier variable."""
    distinct, sequence = distinct_view(view)
    coded = {name: np.unique(each, return_inverse=True) for name, each in codes.items()}
    names = [name for name, (levels, _) in coded.items() if len(levels) > 1]
    if not names or len(distinct) == 1:
        return None
    groupings = [Grouping.of(sequence, coded[name][1], weight) for name in names]
    crossed = [name in categorical for name in names]
    found = pair_sums(distinct, groupings, crossed=crossed, squared=squared)
    best, most = None, 0.0
    for name, grouping, sums in zip(names, groupings, found, strict=True):
        search = _best_subset if name in categorical else _best_threshold
        gain, goes_left = search(grouping, sums, min_size)
        if gain > most + _ROUNDING:
            levels = coded[name][0]
            best, most = Split(name, levels[goes_left], levels[~goes_left]), gain
    return best


def _gains(
    inside: Floats, touching: Floats, size: Floats, pairs: float, weight: float, min_size: float
) -> Floats:
    """Return the R² of candidates, from the left side's sums to itself and to everyone."""
    other = weight - size
    allowed = (np.minimum(size, other) > min_size + _ROUNDING * weight) & (pairs > 0)
    with np.errstate(all="ignore"):
        left = inside / size + (pairs - 2 * touching + inside) / other
        return np.where(allowed, 1 - left / (pairs / weight), -np.inf)


def _first_best(gains: Floats) -> int:
    return int(np.argmax(gains >= gains.max() - _ROUNDING))


def _best_threshold(grouping: Grouping, sums: Floats, min_size: float) -> tuple[float, Array]:
    own, earlier, everyone = sums.T
    inside, touching, size = (
        grouping.by_group(values).cumsum() for values in (own + 2 * earlier, everyone, 1.0)
    )
    gains = _gains(inside, touching, size, touching[-1], size[-1], min_size)
    best = _first_best(gains)
    return float(gains[best]), np.arange(grouping.n_groups) <= best


def _best_subset(grouping: Grouping, pairs: Floats, min_size: float) -> tuple[float, Array]:
    sizes, n_levels = grouping.by_group(), grouping.n_groups

    def best_of(subsets: Array) -> tuple[float, Array]:
        sums = subsets @ pairs
        inside, touching = (sums * subsets).sum(axis=1), sums.sum(axis=1)
        gains = _gains(inside, touching, subsets @ sizes, pairs.sum(), sizes.sum(), min_size)
        best = _first_best(gains)
        return float(gains[best]), subsets[best] == subsets[best, 0]

    if n_levels <= MOST_LEVELS_TO_ENUMERATE:
        return best_of(np.arange(1, 2**n_levels, 2)[:, None] >> np.arange(n_levels) & 1)
    # Cut along the first principal axis of the levels' centres, then move levels while that helps.
    shares = sizes / sizes.sum()
    centring = np.eye(n_levels) - shares
    gower = -centring @ (pairs / np.outer(sizes, sizes)) @ centring.T
    axis = np.linalg.eigh(gower * np.sqrt(np.outer(shares, shares)))[1][:, -1] / np.sqrt(shares)
    gain, subset = best_of(axis <= np.sort(axis)[:, None])
    while (moved := best_of(subset ^ np.eye(n_levels, dtype=np.bool_)))[0] > gain + _ROUNDING:
        gain, subset = moved
    return gain, subset
