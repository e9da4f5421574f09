"""How far two partitions of the same weighted units agree."""

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Floats, Integers
from polars_seq.stats.f_ratios import quotient

# Hennig's (2007) limits for a cluster's Jaccard similarity to its best match.
DISSOLVED = 0.5
RECOVERED = 0.75


def adjusted_rand(left: Integers, right: Integers, weight: Floats, self_weight: Floats) -> float:
    """Return Hubert and Arabie's (1985) index: 1 for equal partitions, and 0 by chance.

    It is (both - expected) / (mean of left and right - expected), in pairs of two people who share
    a cluster. A pair weighs the product of their weights; `self_weight` is that of `Cases`.
    """
    alone = np.minimum(self_weight, weight**2).sum()  # A fraction of a person has no pairs.

    def pairs(*keys: Integers) -> float:
        return float((np.bincount(distinct_tuples(list(keys))[0], weight) ** 2).sum() - alone)

    in_both = pairs(left, right)
    in_left = pairs(left)
    in_right = pairs(right)
    mean = (in_left + in_right) / 2
    if mean - in_both <= SUM_TIE * (weight**2).sum():
        return 1.0
    expected = in_left * in_right / (weight.sum() ** 2 - alone)
    return float((in_both - expected) / (mean - expected))


def shared_weight(old: Integers, new: Integers, weight: Floats, shape: tuple[int, int]) -> Floats:
    """Return the cross-table of old clusters by new ones."""
    cells = np.bincount(old * shape[1] + new, weight, shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)


def jaccard(shared: Floats) -> Floats:
    """Return each cell of a cross-table over the union of its clusters; NaN for an empty row."""
    sizes = shared.sum(axis=1, keepdims=True)
    return quotient(shared, (sizes > 0) * (sizes + shared.sum(axis=0) - shared))
