"""What becomes of each of a study's clusters in another partition, which may have another k."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from polars_seq.clustering.judging.overlap import RECOVERED, jaccard, shared_weight
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Floats, Integers

_CLOSE = RECOVERED + SUM_TIE


@dataclass(frozen=True, eq=False)
class Counterparts:
    """The new clusters, each taken as one of the old."""

    label: Integers
    """The old cluster that each new one stands for."""
    similarity: Floats
    """Each old cluster's Jaccard similarity to the new ones that stand for it."""
    statuses: list[str]
    """For each old cluster: ``"same"``, ``"split"``, ``"merged"`` or ``"changed"``."""


def counterparts(old: Integers, new: Integers, weight: Floats) -> Counterparts:
    """Pair clusters for the greatest total similarity; spare new ones go where most came from.

    More clusters must split some, and fewer must merge some. That is told from a real change by
    whether the parts together match the whole.
    """
    n_old = int(old.max()) + 1
    n_new = int(new.max()) + 1
    shared = shared_weight(old, new, weight, (n_old, n_new))
    pairwise = np.nan_to_num(jaccard(shared))
    paired_old, paired_new = linear_sum_assignment(pairwise, maximize=True)
    label = shared.argmax(axis=0)
    label[paired_new] = paired_old
    joined = shared_weight(old, label[new], weight, (n_old, n_old))
    similarity = np.nan_to_num(np.diag(jaccard(joined)))

    target = shared.argmax(axis=1)
    of_merged = np.nan_to_num(
        np.diag(jaccard(shared_weight(target[old], new, weight, (n_new,) * 2)))
    )
    stays_together = shared.max(axis=1) > _CLOSE * shared.sum(axis=1)
    has_partner = np.bincount(target)[target] > 1
    is_merged = (n_new < n_old) & stays_together & has_partner & (of_merged[target] > _CLOSE)
    is_close = similarity > _CLOSE
    is_split = is_close & (pairwise.max(axis=1) <= _CLOSE)
    statuses = np.select([is_split, is_close, is_merged], ["split", "same", "merged"], "changed")
    return Counterparts(label, similarity, statuses.tolist())
