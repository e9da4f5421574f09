"""Groups compared on their sequences: statistics of spread, and the permutation tests."""

from __future__ import annotations

import numpy as np

from polars_seq.core.jit import kernel_reordering
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.discrepancies.permuting import PeopleMatrix, p_values, tested_people
from polars_seq.stats.cases import Cases
from polars_seq.stats.f_ratios import between_statistics, f_ratio, quotient

_BATCH = 32


def dispersion_statistics(to_center: Floats, weight: Floats, codes: Integers) -> Floats:
    """Return Levene's and Bartlett's statistics, from the distances to the groups' centres.

    Levene's is the F of those distances. Their mean in a group is its discrepancy, which takes the
    place of the variance in Bartlett's (Studer et al. 2011).
    """
    sizes = np.bincount(codes, weight)
    means = quotient(np.bincount(codes, weight * to_center), sizes)
    residual = np.asarray(weight @ (to_center - means[codes]) ** 2)
    means = means[sizes > 0]
    sizes = sizes[sizes > 0]
    k = len(sizes)
    residual_df = sizes.sum() - k
    between = np.asarray(sizes @ (means - sizes @ means / sizes.sum()) ** 2)
    varies = between + residual > SUM_TIE * (weight @ to_center**2)
    levene = f_ratio(between, k - 1, residual, residual_df) if varies and k > 1 else np.nan
    if k < 2 or (means <= 0).any() or (sizes <= 1).any():
        return np.array([levene, np.nan])
    df = sizes - 1
    log_ratio = residual_df * np.log(df @ means / residual_df) - df @ np.log(means)
    correction = 1 + ((1 / df).sum() - 1 / residual_df) / (3 * (k - 1))
    return np.array([levene, log_ratio / correction])


def between_p_values(
    cases: Cases, distance: str, codes: Integers, *, squared: bool, permutations: int, seed: int
) -> Floats:
    """Test F and Brown and Forsythe's F, by permuting the groups (`codes`, by unit) of people."""
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    matrix = PeopleMatrix(cases.views[distance].subset(unit), permutations / _BATCH + 2)
    # Narrow labels are compared many at a time.
    labels = np.unique(codes[unit], return_inverse=True)[1].astype(np.int16)
    k = int(labels.max()) + 1

    def squares(permuted: Array) -> tuple[Floats, Floats]:
        sums = np.zeros((len(permuted), k))
        scratch = np.empty(len(weight))
        for start, panel in matrix.upper_panels():
            _add_within(panel, start, permuted, weight, squared, scratch, sums)
        sizes = np.array([np.bincount(each, weight, k) for each in permuted], dtype=float)
        return np.nan_to_num(quotient(sums, sizes)), sizes

    total = float(squares(np.zeros_like(labels)[None])[0].sum())

    def ratios(orders: Integers) -> Floats:
        return between_statistics(*squares(np.ascontiguousarray(labels[orders])), total)[:, :2]

    return p_values(ratios, len(unit), permutations, seed, _BATCH)


def dispersion_p_values(
    cases: Cases, to_center: Floats, codes: Integers, permutations: int, seed: int
) -> Floats:
    """Test Levene's and Bartlett's statistics, by permuting people's distances to the centres.

    The centres stay as observed, so groups that differ only in their centres are not rejected.
    """
    if not permutations:
        return np.full(2, np.nan)
    unit, weight = tested_people(cases, seed)
    to_center = to_center[unit]
    codes = codes[unit]

    def ratios(orders: Integers) -> Floats:
        return np.array([dispersion_statistics(to_center, weight, codes[each]) for each in orders])

    return p_values(ratios, len(unit), permutations, seed, _BATCH)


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
        later = panel[row, person + 1 :]
        later_weight = weight[person + 1 :]
        for j in range(len(later)):
            distance = np.float64(later[j])
            scratch[j] = later_weight[j] * (distance * distance if squared else distance)
        for draw in range(len(labels)):
            own = labels[draw, person]
            others = labels[draw, person + 1 :]
            total = 0.0
            for j in range(len(others)):
                value = scratch[j]  # Read before the choice, so that the loop is vectorised.
                total += value if others[j] == own else 0.0
            sums[draw, own] += weight[person] * total
