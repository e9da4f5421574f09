"""The two-way split of a node that leaves the least sum of squares."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.ties import SUM_TIE, first_greatest
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View, map_panels
from polars_seq.stats.pair_sums import Grouping

MOST_LEVELS_TO_ENUMERATE = 18


@dataclass(frozen=True, eq=False)
class Split:
    """The codes of one variable that go left, of those that the node holds."""

    variable: str
    left: Integers
    is_categorical: bool


def best_split(
    view: View,
    weight: Floats,
    codes: dict[str, Integers],
    categorical: set[str],
    min_size: float,
    *,
    squared: bool,
) -> Split | None:
    """Search every variable in one pass. Ties go to the earlier variable."""
    distinct, sequence, _ = view.distinct()
    coded = {name: np.unique(each, return_inverse=True) for name, each in codes.items()}
    names = [name for name, (levels, _) in coded.items() if len(levels) > 1]
    if not names or len(distinct) == 1:
        return None
    groupings = {name: Grouping(sequence, coded[name][1], weight) for name in names}
    # Ordered levels need three sums each, and categories one for every pair of them.
    sums = {
        name: np.zeros((each.n_groups, each.n_groups if name in categorical else 3))
        for name, each in groupings.items()
    }
    reducer = partial(_panel_sums, groupings, categorical, squared)
    for panel in map_panels(reducer, distinct, description="Searching for a split"):
        for name, entries, rows, by_row in panel:
            grouping = groupings[name]
            _add_rows(sums[name], grouping.group[entries], grouping.weight[entries], by_row, rows)
    best = None
    greatest_gain = 0.0
    for name, grouping in groupings.items():
        search = _best_subset if name in categorical else _best_threshold
        gain, goes_left = search(grouping.sizes, sums[name], min_size)
        if gain > greatest_gain + SUM_TIE:
            levels, _ = coded[name]
            best = Split(name, levels[goes_left], name in categorical)
            greatest_gain = gain
    return best


def _panel_sums(
    groupings: dict[str, Grouping], categorical: set[str], squared: bool, start: int, block: Block
) -> list[tuple[str, slice, Integers, Floats]]:
    """Return each variable's bands of entries, with a table of sums and their rows in it.

    The sums are to every category, or else to the entry's level, the lower levels and everyone.
    """
    found = []
    for name, grouping in groupings.items():
        for entries, rows, both_powers in grouping.bands(start, block):
            totals = both_powers[:, int(squared)]
            if name in categorical:
                found.append((name, entries, rows, totals.T.copy()))
            else:
                cells = (grouping.group[entries], rows)
                running = totals.cumsum(axis=0)
                sums = [totals[cells], running[cells] - totals[cells], running[-1, rows]]
                found.append((name, entries, np.arange(len(rows)), np.column_stack(sums)))
    return found


@kernel
def _add_rows(sums: Floats, group: Integers, weight: Floats, table: Floats, rows: Integers) -> None:
    """Add up by group, entry after entry, so that the size of the panels changes nothing."""
    for entry, row in enumerate(rows):
        for column in range(table.shape[1]):
            sums[group[entry], column] += weight[entry] * table[row, column]


def _gains(
    inside: Floats, touching: Floats, size: Floats, pairs: float, weight: float, min_size: float
) -> Floats:
    """Return the R² of candidates, from the left side's sums to itself and to everyone.

    Sums run over ordered pairs, so the right side's own is ``pairs - 2 * touching + inside``.
    """
    other = weight - size
    allowed = (np.minimum(size, other) > min_size + SUM_TIE * weight) & (pairs > 0)
    with np.errstate(all="ignore"):
        residual = inside / size + (pairs - 2 * touching + inside) / other
        return np.where(allowed, 1 - residual / (pairs / weight), -np.inf)


def _best_threshold(sizes: Floats, sums: Floats, min_size: float) -> tuple[float, Array]:
    own, lower, everyone = sums.T
    inside = (own + 2 * lower).cumsum()
    touching = everyone.cumsum()
    size = sizes.cumsum()
    gains = _gains(inside, touching, size, touching[-1], size[-1], min_size)
    best = first_greatest(gains)
    return float(gains[best]), np.arange(len(sizes)) <= best


def subsets_of(n_levels: int) -> Integers:
    """Return, as rows of 0 and 1, the subsets that hold the first level: each odd number's bits."""
    return np.arange(1, 2**n_levels, 2)[:, None] >> np.arange(n_levels) & 1


def _best_subset(sizes: Floats, pairs: Floats, min_size: float) -> tuple[float, Array]:
    n_levels = len(sizes)

    def best_of(subsets: Array) -> tuple[float, Array]:
        sums = subsets @ pairs
        inside = (sums * subsets).sum(axis=1)
        touching = sums.sum(axis=1)
        gains = _gains(inside, touching, subsets @ sizes, pairs.sum(), sizes.sum(), min_size)
        best = first_greatest(gains)
        return float(gains[best]), subsets[best] == subsets[best, 0]

    if n_levels <= MOST_LEVELS_TO_ENUMERATE:
        return best_of(subsets_of(n_levels))
    # Cut along the first principal axis of the levels' centres, then move levels while that helps.
    shares = sizes / sizes.sum()
    centring = np.eye(n_levels) - shares
    gower = -centring @ (pairs / np.outer(sizes, sizes)) @ centring.T
    axis = np.linalg.eigh(gower * np.sqrt(np.outer(shares, shares)))[1][:, -1] / np.sqrt(shares)
    gain, subset = best_of(axis <= np.sort(axis)[:, None])
    while (moved := best_of(subset ^ np.eye(n_levels, dtype=np.bool_)))[0] > gain + SUM_TIE:
        gain, subset = moved
    return gain, subset
