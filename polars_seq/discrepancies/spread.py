"""The test of whether groups are equally spread out, wherever their centres lie.

Each group is moved onto a common centre, and the sequences are then permuted, with the centres
found again in each draw: Anderson's PERMDISP, with statistics that allow for weights and sizes.
"""

import numpy as np
from scipy.sparse import csr_array

from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.discrepancies.permuting import (
    group_leverage,
    narrow_labels,
    p_values,
    row_sums,
    tested_people,
)
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.view import View, panels
from polars_seq.stats.cases import Cases
from polars_seq.stats.f_ratios import dispersion_statistics, quotient

_CHANCE = 2  # Times its expectation, the sum of squares between centres that is left as it is.


def spread_p_values(
    cases: Cases, distance: str, codes: Integers, *, squared: bool, permutations: int, seed: int
) -> Floats:
    """Test Levene's and Bartlett's statistics. A lone member has no spread, and is left out."""
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    has_company = np.bincount(codes[unit])[codes[unit]] > 1
    if not has_company.any():
        return np.full(2, np.nan)
    unit = unit[has_company]
    weight = weight[has_company] / weight[has_company].mean()
    labels = narrow_labels(codes[unit])
    square = _on_one_center(cases.views[distance].subset(unit), labels, weight, squared)
    variance_weight = weight**2 * group_leverage(labels, weight)

    def statistics(to_group: Floats) -> Floats:
        to_center = _to_center_of_others(to_group, labels, weight)
        mean = weight @ to_center / len(weight)
        squares = (to_center - mean) ** 2
        # Levene's statistic takes the variance of these distances to be the same for everyone, and
        # Bartlett's to go with their squared mean. Each person's own deviation replaces both.
        assumed = np.array([weight @ squares / len(weight), mean**2])
        ratios = dispersion_statistics(to_center, weight, labels)
        return quotient(ratios * assumed, squares @ variance_weight)

    def ratios(orders: Integers) -> Floats:
        to_group = row_sums(square, labels, weight, orders)
        return np.array([statistics(each) for each in to_group])

    return p_values(ratios, len(unit), None, permutations=permutations, seed=seed)


def _to_center_of_others(to_group: Floats, labels: Array, weight: Floats) -> Floats:
    """Return each person's distance to the centre of the other members, from the sum to them.

    People draw their group's centre towards them, the more so the smaller the group and the larger
    their weight, and a test would take that for less spread. The mean distance to the others, less
    half the mean distance between two of them, has no such bias. In a pair, it is half the
    distance.
    """

    def of_group(values: Floats) -> Floats:
        return np.asarray(np.bincount(labels, values)[labels])

    others = of_group(weight) - weight
    among_others = of_group(weight * to_group) - 2 * weight * to_group
    pairs = others**2 - (of_group(weight**2) - weight**2)
    mean = to_group / np.where(others > 0, others, 1)
    has_pairs = (np.bincount(labels)[labels] > 2) & (pairs > 0)
    return np.asarray(mean - np.divide(among_others, pairs, out=mean.copy(), where=has_pairs) / 2)


def _on_one_center(people: View, labels: Array, weight: Floats, squared: bool) -> Block:
    """Return the distances (or their squares) that people would have if the centres were one.

    Within a group they stay. With e a person's deviation from their centre, that between i in g
    and j in h becomes |eᵢ|² + |eⱼ|² - 2 eᵢ·eⱼ. The last term is the doubly centred distance,
    d(i, j) - d(i, h) - d(j, g) + d(g, h), where the distance to a group is the mean one.

    The change is shrunk, as in James and Stein's estimator, to none if the centres are no further
    apart than chance puts them. For groups that do not differ at all, the test is then near exact.
    """
    people.require_passes(0.5, "The permutation test")
    n = len(people)
    square = people.copy_into(working_array((n, n), np.float32), np.square if squared else None)
    sizes = np.bincount(labels, weight)
    means = csr_array((weight / sizes[labels], (labels, np.arange(n))))
    to_groups = np.vstack([(means @ square[top:end].T).T for top, end in panels(people)])
    between = means @ to_groups
    lengths = _to_center_of_others(to_groups[np.arange(n), labels] * sizes[labels], labels, weight)
    # Each person's part of the change, towards each group.
    shifts = lengths[:, None] - to_groups + between[labels] / 2
    shifts[np.arange(n), labels] = 0
    explained = (sizes @ between @ sizes / n - sizes @ between.diagonal()) / 2
    by_chance = _CHANCE * lengths @ (weight**2 * group_leverage(labels, weight))
    shifts *= 1 - by_chance / explained if explained > max(by_chance, 0) else 0
    for top, end in panels(people):
        square[top:end] += shifts[top:end, labels] + shifts[:, labels[top:end]].T
    square.flags.writeable = False
    return square
