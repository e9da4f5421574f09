"""The ten criteria of a partition's quality, for many partitions on one distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.concordance import rank_criteria
from polars_seq.core.typing import Integers
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import ClusterSums, cluster_sums
from polars_seq.stats.f_ratios import finite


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


def criteria_table(cases: Cases, distance: str, partitions: Sequence[Integers]) -> pl.DataFrame:
    """Return ``k``, the criteria and ``sampled`` for each partition; null where undefined."""
    # Units that differ only on another distance are one here.
    view, position, example = cases.views[distance].distinct(*partitions)
    view.require_passes(1.5, "Scoring the clusters")
    scored = cluster_sums(
        view,
        np.bincount(position, cases.weight),
        [codes[example] for codes in partitions],
        np.bincount(position, cases.self_weight),
    )
    rows = [
        [
            _point_biserial(sums),
            *ranked,
            sums.silhouette(),
            sums.silhouette(weighted=True),
            sums.between(squared=False, scale=cases.scale)[0],
            sums.r2(squared=False),
            sums.between(squared=True, scale=cases.scale)[0],
            sums.r2(squared=True),
        ]
        for sums, ranked in zip(scored, rank_criteria(view, scored), strict=True)
    ]
    table = finite(pl.DataFrame(np.array(rows), schema=list(CRITERIA), orient="row"))
    ks = pl.Series("k", [sums.k for sums in scored], dtype=pl.Int64)
    return table.insert_column(0, ks).with_columns(sampled=cases.sampled)


def _point_biserial(sums: ClusterSums) -> float:
    """Correlate the distance of a pair with its lying in different clusters.

    Over all ordered pairs, the mean of d (or d²) is twice the sum of squares over the weight.
    """
    weight = sums.sizes.sum()
    shares = sums.sizes / weight
    share_within = np.sum(shares**2)
    mean = 2 * sums.total(squared=False) / weight
    variance = 2 * sums.total(squared=True) / weight - mean**2
    both_variances = variance * share_within * (1 - share_within)
    if sums.k < 2 or both_variances <= 0:
        return np.nan
    covariance = mean * share_within - 2 * np.sum(shares * sums.within(squared=False)) / weight
    return float(np.clip(covariance / np.sqrt(both_variances), -1, 1))
