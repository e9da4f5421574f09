"""Groups compared on their sequences: sums of squares, their statistics, and their tests."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.discrepancies.pair_sums import Grouping, distinct_view, pair_sums
from polars_seq.discrepancies.population import PeopleMatrix, p_values
from polars_seq.matrices.view import View
from polars_seq.stats.permutations import People

_BATCH = 32
_ROUNDING = 1e-12


def quotient(numerator: Array | float, denominator: Array | float) -> Floats:
    """Divide, giving NaN where the denominator is not above 0."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))


def f_ratio(explained: Array, df: Array | float, left: Array, spare: Array | float) -> Floats:
    """Return a ratio of mean squares: infinite if nothing is left, and NaN if it is undefined."""
    noise = _ROUNDING * np.abs(explained + left)
    is_perfect = (np.abs(left) <= noise) & (explained > noise) & (spare > 0)
    ratio = quotient(quotient(explained, df), quotient(left, spare))
    return np.where(is_perfect, np.inf, ratio)


def between_statistics(within: Floats, sizes: Floats, total: float) -> Floats:
    """Return F, Brown and Forsythe's F and R², from each group's sum of squares and weight.

    Groups are on the last axis, which the three statistics take in the result.
    """
    k, weight = np.count_nonzero(sizes, axis=-1), sizes.sum(axis=-1)
    left = within.sum(axis=-1)
    between = np.where(k > 1, total - left, np.nan)
    spread = np.nansum((1 - sizes / weight[..., None]) * quotient(within, sizes), axis=-1)
    robust = f_ratio(between, 1, spread, np.minimum(weight - k, 1) > 0)
    pseudo_f = f_ratio(between, k - 1, left, weight - k)
    return np.stack([pseudo_f, robust, quotient(between, total)], axis=-1)


def dispersion_statistics(to_center: Floats, weight: Floats, codes: Integers) -> Floats:
    """Return Levene's and Bartlett's statistics, from the distances to the groups' centres."""
    sizes = np.bincount(codes, weight)
    means = quotient(np.bincount(codes, weight * to_center), sizes)
    left = np.asarray(weight @ (to_center - means[codes]) ** 2)
    means, sizes = means[sizes > 0], sizes[sizes > 0]
    k, total = len(sizes), sizes.sum()
    between = np.asarray(sizes @ (means - sizes @ means / total) ** 2)
    varies = between + left > _ROUNDING * (weight @ to_center**2)
    levene = f_ratio(between, k - 1, left, total - k) if varies and k > 1 else np.nan
    if k < 2 or (means <= 0).any() or (sizes <= 1).any():
        return np.array([levene, np.nan])
    own, spare = sizes - 1, total - k
    ratio = spare * np.log(own @ means / spare) - own @ np.log(means)
    return np.array([levene, ratio / (1 + ((1 / own).sum() - 1 / spare) / (3 * (k - 1)))])


@dataclass(frozen=True, eq=False)
class Comparison:
    """One grouping on one distance."""

    grouping: Grouping
    own: Floats
    """Each entry's weighted sum of distances to its group."""
    total: float
    """The sum of squares of all the groups together."""

    @cached_property
    def sizes(self) -> Floats:
        return self.grouping.by_group()

    @cached_property
    def within(self) -> Floats:
        """Each group's sum of squares."""
        return np.nan_to_num(quotient(self.grouping.by_group(self.own), 2 * self.sizes))

    @property
    def discrepancies(self) -> Floats:
        return quotient(self.within, self.sizes)

    @property
    def overall_discrepancy(self) -> float:
        return self.total / float(self.sizes.sum())

    @cached_property
    def to_center(self) -> Floats:
        """Each entry's distance to its group's centre."""
        group = self.grouping.group
        return quotient(self.own, self.sizes[group]) - self.discrepancies[group]

    def between(self) -> Floats:
        return between_statistics(self.within, self.sizes, self.total)

    def dispersion(self) -> Floats:
        return dispersion_statistics(self.to_center, self.grouping.weight, self.grouping.group)


def compare(view: View, codes: Integers, weight: Floats, *, squared: bool) -> Comparison:
    """Compare the groups of a view's units, in one pass."""
    distinct, sequence = distinct_view(view)
    grouping = Grouping.of(sequence, codes, weight)
    (sums,) = pair_sums(distinct, [grouping], crossed=[False], squared=squared)
    total = grouping.by_group(sums[:, 2]).sum() / (2 * grouping.weight.sum())
    return Comparison(grouping, sums[:, 0], float(total))


def between_p_values(
    view: View, codes: Integers, people: People, *, squared: bool, permutations: int, seed: int
) -> Floats:
    """Test F and Brown and Forsythe's F, by dealing the units' groups out to people at random."""
    matrix = PeopleMatrix(view, people, permutations / _BATCH + 2)
    labels = np.unique(codes[people.unit], return_inverse=True)[1].astype(np.int16)
    k = int(labels.max()) + 1

    def squares(dealt: Array) -> tuple[Floats, Floats]:
        sums, scratch = np.zeros((len(dealt), k)), np.empty(len(people))
        for start, panel in matrix.upper_panels():
            _add_within(panel, start, dealt, people.weight, squared, scratch, sums)
        sizes = np.array([np.bincount(each, people.weight, k) for each in dealt], dtype=float)
        return np.nan_to_num(quotient(sums, sizes)), sizes

    total = float(squares(np.zeros_like(labels)[None])[0].sum())

    def statistic(orders: Integers) -> Floats:
        ratios = between_statistics(*squares(np.ascontiguousarray(labels[orders])), total)[:, :2]
        return np.arctan(ratios)  # It keeps their order, and makes an infinite ratio a number.

    return p_values(statistic, people, permutations, seed, _BATCH)


def dispersion_p_values(
    comparison: Comparison, people: People, *, permutations: int, seed: int
) -> Floats:
    """Test Levene's and Bartlett's statistics, by dealing out the distances to the centres.

    The centres stay as observed, so groups that differ only in their centres are not rejected.
    """
    entry = comparison.grouping.entry[people.unit]
    to_center, codes = comparison.to_center[entry], comparison.grouping.group[entry]

    def statistic(orders: Integers) -> Floats:
        found = [dispersion_statistics(to_center, people.weight, codes[each]) for each in orders]
        return np.arctan(found)

    return p_values(statistic, people, permutations, seed, _BATCH)


@kernel_reordering
def _add_within(
    panel: Block,
    start: int,
    labels: Array,
    weight: Floats,
    squared: bool,
    scratch: Floats,
    sums: Floats,
) -> None:
    """Add each pair above the diagonal to its group, in every draw that puts the two together."""
    for row in range(len(panel)):
        person = start + row
        later, later_weight = panel[row, person + 1 :], weight[person + 1 :]
        for j in range(len(later)):
            distance = np.float64(later[j])
            scratch[j] = later_weight[j] * (distance * distance if squared else distance)
        for draw in range(len(labels)):
            own, others = labels[draw, person], labels[draw, person + 1 :]
            total = 0.0
            for j in range(len(others)):
                value = scratch[j]
                total += value if others[j] == own else 0.0
            sums[draw, own] += weight[person] * total
