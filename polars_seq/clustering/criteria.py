"""The ten criteria of a partition's quality, for many partitions on one distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.concordance import rank_criteria
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cluster_sums import ClusterSums, cluster_sums


@dataclass(frozen=True)
class Criterion:
    """How a criterion is named, and how it is read."""

    label: str
    is_minimised: bool = False
    always_rises: bool = False
    """Whether more clusters all but always raise it, so that its best k says nothing."""


CRITERIA = {
    "point_biserial": Criterion("Point-biserial correlation"),
    "hubert_gamma": Criterion("Hubert's gamma"),
    "hubert_somers": Criterion("Hubert's Somers' D"),
    "hubert_c": Criterion("Hubert's C", is_minimised=True),
    "silhouette": Criterion("Average silhouette width"),
    "silhouette_weighted": Criterion("Weighted silhouette width"),
    "pseudo_f": Criterion("Pseudo F"),
    "pseudo_r2": Criterion("Pseudo R²", always_rises=True),
    "pseudo_f_sq": Criterion("Pseudo F, squared distances"),
    "pseudo_r2_sq": Criterion("Pseudo R², squared distances", always_rises=True),
}


def criteria_table(
    view: View,
    weight: Floats,
    self_weight: Floats,
    partitions: Sequence[Integers],
    population: float,
) -> pl.DataFrame:
    """Return ``k`` and the criteria of each partition, with nulls where they are undefined.

    `population` is the total weight, or that of the people whom a sample stands for.
    """
    # Units that differ only on another distance are one here, and those of weight 0 are none.
    kept = np.flatnonzero(weight > 0)
    merged, example = distinct_tuples([key[kept] for key in (view.index, *partitions)])
    view, partitions = view.subset(kept[example]), [codes[kept[example]] for codes in partitions]
    weight, self_weight = (
        np.bincount(merged, each[kept]).astype(np.float64) for each in (weight, self_weight)
    )

    view.require_passes(1.5, "Scoring the clusters")
    scored = cluster_sums(view, weight, partitions, self_weight)
    rows = [
        [
            _point_biserial(sums),
            *ranked,
            sums.silhouette(),
            sums.silhouette(weighted=True),
            sums.pseudo_f(squared=False, population=population),
            sums.r2(squared=False),
            sums.pseudo_f(squared=True, population=population),
            sums.r2(squared=True),
        ]
        for sums, ranked in zip(scored, rank_criteria(view, scored), strict=True)
    ]
    table = pl.DataFrame(np.array(rows), schema=list(CRITERIA), orient="row").fill_nan(None)
    return table.insert_column(0, pl.Series("k", [sums.k for sums in scored], dtype=pl.Int64))


def _point_biserial(sums: ClusterSums) -> float:
    """Correlate the distance of a pair with its lying in different clusters."""
    total = float(sums.sizes.sum())
    by_cluster, overall = sums.pair_sums(squared=False)
    mean, inside = overall / total**2, float(np.sum((sums.sizes / total) ** 2))
    variance = (sums.pair_sums(squared=True)[1] / total**2 - mean**2) * inside * (1 - inside)
    if sums.k < 2 or variance <= 0:
        return np.nan
    covariance = mean * inside - float(by_cluster.sum()) / total**2
    return float(np.clip(covariance / np.sqrt(variance), -1, 1))
