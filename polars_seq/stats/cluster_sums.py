"""Sums of squares and silhouettes of many partitions, from one pass over the distances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View, map_rows

_BAND = 16
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """One partition of a view's units, on that view. What is undefined is NaN.

    Sums run over ordered pairs, a unit with itself included. A cluster of weight 0 is ignored.
    """

    codes: Integers
    weight: Floats
    self_weight: Floats
    own: Floats
    """Each unit's weighted sum of d (column 0) and of d² (column 1) to its own cluster."""
    everyone: Floats
    """The same sums to all the units."""
    neighbor_distance: Floats
    """Each unit's least mean distance to another cluster; infinite if there is none."""

    @cached_property
    def sizes(self) -> Floats:
        """Each cluster's weight, by code."""
        return self._by_cluster(self.weight)

    @property
    def k(self) -> int:
        return int(np.count_nonzero(self.sizes))

    def pair_sums(self, *, squared: bool) -> tuple[Floats, float]:
        """Return Σ wᵢwⱼd (or d²) within each cluster, and over all the pairs."""
        column = int(squared)
        overall = np.cumsum(self.weight * self.everyone[:, column])[-1]  # In bincount's order.
        return self._by_cluster(self.weight * self.own[:, column]), float(overall)

    def within(self, *, squared: bool) -> Floats:
        """Return each cluster's sum of squares, Σ wᵢwⱼd (or d²) over twice its weight."""
        sizes: Floats = np.where(self.sizes > 0, self.sizes, 1)
        return self.pair_sums(squared=squared)[0] / (2 * sizes)

    def total(self, *, squared: bool) -> float:
        """Return the sum of squares of all the units together."""
        return self.pair_sums(squared=squared)[1] / (2 * float(self.sizes.sum()))

    def r2(self, *, squared: bool) -> float:
        """Return the share of the total sum of squares that lies between the clusters."""
        total = self.total(squared=squared)
        if total == 0:
            return np.nan
        return 1 - float(self.within(squared=squared).sum()) / total if self.k > 1 else 0.0

    def pseudo_f(self, *, squared: bool, population: float | None = None) -> float:
        """Return the Calinski-Harabasz ratio of the mean squares between and within clusters.

        It grows with the total weight, so a sample gives that of its `population`.
        """
        r2, spare = self.r2(squared=squared), (population or float(self.sizes.sum())) - self.k
        if self.k < 2 or spare <= _ROUNDING * self.k or not r2 < 1:
            return np.nan
        return r2 / (self.k - 1) / ((1 - r2) / spare)

    def silhouettes(self, *, weighted: bool = False) -> Floats:
        """Return each unit's silhouette, which is 0 for a lone member and where a = b = 0.

        The mean distance to a unit's own cluster divides by the cluster's weight less 1, so it is
        undefined where that is negative. With `weighted` it divides by the whole weight.
        """
        sizes = self.sizes[self.codes]
        selves = self._by_cluster(self.self_weight)[self.codes]
        is_lone = np.abs(sizes**2 - selves) <= _ROUNDING * selves
        with np.errstate(divide="ignore", invalid="ignore"):
            a, b = self.own[:, 0] / (sizes if weighted else sizes - 1), self.neighbor_distance
            widths = np.where(a == b, 0.0, (b - a) / np.maximum(a, b))
        if weighted:
            is_lone &= self._by_cluster(self.weight > 0)[self.codes] == 1
        else:
            is_lone |= np.abs(sizes - 1) <= _ROUNDING
            widths[sizes < 1] = np.nan
        widths[is_lone] = 0.0
        widths[(sizes == 0) | np.isinf(b)] = np.nan
        return widths

    def silhouette(self, *, weighted: bool = False) -> float:
        """Return the average silhouette width."""
        counted = self.weight > 0
        widths = self.silhouettes(weighted=weighted)
        return float(np.average(widths[counted], weights=self.weight[counted]))

    def _by_cluster(self, values: Array) -> Floats:
        return np.bincount(self.codes, weights=values).astype(np.float64, copy=False)


def cluster_sums(
    view: View, weight: Floats, partitions: Sequence[Integers], self_weight: Floats | None = None
) -> list[ClusterSums]:
    """Score partitions, each a code from 0 up for every unit, in one pass.

    `self_weight` is that of `Cases`; it tells a lone row with a sampling weight from a group.
    """
    weight = np.array(weight, dtype=np.float64)
    labels = [np.zeros(len(view), dtype=np.int64), *(np.asarray(p, np.int64) for p in partitions)]
    # Units that share a cluster in every partition form a cell, and each row is summed by cell.
    cell, example = distinct_tuples(labels)
    clusters = np.array([codes[example] for codes in labels])
    n_codes = int(clusters.max()) + 1
    sizes = np.array([np.bincount(codes, weight, n_codes) for codes in labels], dtype=np.float64)
    reducer = partial(_panel_sums, weight=weight, cell=cell, clusters=clusters, sizes=sizes)
    sums = map_rows(reducer, view, description="Scoring the clusters")
    return [
        ClusterSums(
            codes=codes,
            weight=weight,
            self_weight=weight if self_weight is None else self_weight,
            own=sums[:, p, :2],
            everyone=sums[:, 0, :2],
            neighbor_distance=sums[:, p, 2],
        )
        for p, codes in enumerate(labels)
        if p
    ]


def _panel_sums(
    start: int, block: Block, *, weight: Floats, cell: Integers, clusters: Integers, sizes: Floats
) -> Floats:
    sums = np.empty((len(block), len(clusters), 3))
    by_cell = np.empty((clusters.shape[1], 2 * _BAND))
    by_cluster = np.empty((sizes.shape[1], 2 * _BAND))
    for top in range(0, len(block), _BAND):
        by_cell.fill(0)
        _sum_by_cell(block[top : top + _BAND], weight, cell, by_cell)
        _fold(by_cell, clusters, sizes, cell[start + top :], by_cluster, sums[top : top + _BAND])
    return sums


@kernel
def _sum_by_cell(band: Block, weight: Floats, cell: Integers, by_cell: Floats) -> None:
    """Add up d and d² for a band of rows at once, so that no addition waits for the last."""
    for j in range(band.shape[1]):
        target, w = by_cell[cell[j]], weight[j]
        for row in range(len(band)):
            distance = np.float64(band[row, j])
            target[2 * row] += w * distance
            target[2 * row + 1] += w * distance * distance


@kernel
def _fold(
    by_cell: Floats,
    clusters: Integers,
    sizes: Floats,
    own_cell: Integers,
    by_cluster: Floats,
    sums: Floats,
) -> None:
    for p in range(len(clusters)):
        for code in range(len(by_cluster)):
            for lane in range(by_cluster.shape[1]):
                by_cluster[code, lane] = 0.0
        for cell in range(len(by_cell)):
            source, target = by_cell[cell], by_cluster[clusters[p, cell]]
            for lane in range(len(source)):
                target[lane] += source[lane]
        for row in range(len(sums)):
            own, least = clusters[p, own_cell[row]], np.inf
            for code in range(len(by_cluster)):
                if code != own and sizes[p, code] > 0:
                    least = min(least, by_cluster[code, 2 * row] / sizes[p, code])
            sums[row, p, 0] = by_cluster[own, 2 * row]
            sums[row, p, 1] = by_cluster[own, 2 * row + 1]
            sums[row, p, 2] = least
