"""Sums of squares and silhouettes of many partitions, from one pass over the distances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel, kernel_part
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View, map_rows
from polars_seq.stats.f_ratios import between_statistics, quotient
from polars_seq.stats.pair_sums import Grouping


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

    def within(self, *, squared: bool) -> Floats:
        """Return each cluster's sum of squares, Σ wᵢwⱼd (or d²) over twice its weight."""
        pairs = self._by_cluster(self.weight * self.own[:, int(squared)])
        return np.nan_to_num(quotient(pairs, 2 * self.sizes))

    def total(self, *, squared: bool) -> float:
        """Return the sum of squares of all the units together."""
        pairs = self._by_cluster(self.weight * self.everyone[:, int(squared)])
        return float(pairs.sum() / (2 * self.sizes.sum()))

    def discrepancies(self, *, squared: bool) -> Floats:
        """Return each cluster's sum of squares over its weight: the analogue of a variance."""
        return quotient(self.within(squared=squared), self.sizes)

    def to_center(self, *, squared: bool) -> Floats:
        """Return each unit's mean distance to its cluster, less the cluster's discrepancy."""
        mean_distance = quotient(self.own[:, int(squared)], self.sizes[self.codes])
        return mean_distance - self.discrepancies(squared=squared)[self.codes]

    def r2(self, *, squared: bool) -> float:
        """Return the share of the total sum of squares that lies between the clusters."""
        total = self.total(squared=squared)
        if total == 0:
            return np.nan
        return 1 - float(self.within(squared=squared).sum()) / total if self.k > 1 else 0.0

    def between(self, *, squared: bool, scale: float = 1.0) -> Floats:
        """Return `between_statistics`. F grows with the weight, so a sample gives its `scale`."""
        within = self.within(squared=squared)
        total = self.total(squared=squared)
        return between_statistics(scale * within, scale * self.sizes, scale * total)

    def silhouettes(self, *, weighted: bool = False) -> Floats:
        """Return each unit's silhouette, which is 0 for a lone member and where a = b = 0.

        The mean distance to a unit's own cluster divides by the cluster's weight less 1, so it is
        undefined where that is negative. With `weighted` it divides by the whole weight.
        """
        sizes = self.sizes[self.codes]
        selves = self._by_cluster(self.self_weight)[self.codes]
        is_lone = np.abs(sizes**2 - selves) <= SUM_TIE * selves
        b = self.neighbor_distance
        with np.errstate(divide="ignore", invalid="ignore"):
            a = self.own[:, 0] / (sizes if weighted else sizes - 1)
            widths = np.where(a == b, 0.0, (b - a) / np.maximum(a, b))
        if weighted:
            is_lone &= self._by_cluster(self.weight > 0)[self.codes] == 1
        else:
            is_lone |= np.abs(sizes - 1) <= SUM_TIE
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
    view: View, weight: Array, partitions: Sequence[Integers], self_weight: Array | None = None
) -> list[ClusterSums]:
    """Score partitions, each a code from 0 up for every unit, in one pass.

    `self_weight` is that of `Cases`; it tells a lone row with a sampling weight from a group.
    """
    weight = np.array(weight, dtype=np.float64)
    # The first partition holds everyone in one cluster.
    labels = [np.zeros(len(view), dtype=np.int64), *(np.asarray(p, np.int64) for p in partitions)]
    # Units that share a cluster in every partition form a cell, and each row is summed by cell.
    cell, example = distinct_tuples(labels)
    clusters = np.array([codes[example] for codes in labels])
    n_codes = int(clusters.max()) + 1
    sizes = np.array([np.bincount(codes, weight, n_codes) for codes in labels], dtype=np.float64)
    distinct, sequence, _ = view.distinct()
    cells = Grouping(sequence, cell, weight)
    reducer = partial(_panel_sums, cells, clusters, sizes)
    sums = map_rows(reducer, distinct, description="Summing the distances")[cells.entry]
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
    cells: Grouping, clusters: Integers, sizes: Floats, start: int, block: Block
) -> Floats:
    """Return entries by partitions by three: d and d² to the own cluster, and the neighbour's d."""
    bands = []
    for entries, rows, by_cell in cells.bands(start, block):
        sums = np.empty((len(rows), len(clusters), 3))
        by_cluster = np.empty((sizes.shape[1], *by_cell.shape[1:]))
        _fold_cells(by_cell, clusters, sizes, cells.group[entries], rows, by_cluster, sums)
        bands.append(sums)
    return np.concatenate(bands)


@kernel
def _fold_cells(
    by_cell: Floats,
    clusters: Integers,
    sizes: Floats,
    own_cell: Integers,
    rows: Integers,
    by_cluster: Floats,
    sums: Floats,
) -> None:
    for p in range(len(clusters)):
        k = 0
        for code in clusters[p]:
            k = max(k, code + 1)
        for code in range(k):
            for power in range(2):
                for row in range(by_cell.shape[2]):
                    by_cluster[code, power, row] = 0.0
        for cell, code in enumerate(clusters[p]):
            for power in range(2):
                for row in range(by_cell.shape[2]):
                    by_cluster[code, power, row] += by_cell[cell, power, row]
        for entry, row in enumerate(rows):
            # Searching once for all of a row's entries keeps the time linear in the clusters.
            if entry == 0 or row != rows[entry - 1]:
                nearest, least, second = _two_least_means(by_cluster[:, 0, row], sizes[p, :k])
            own = clusters[p, own_cell[entry]]
            sums[entry, p, 0] = by_cluster[own, 0, row]
            sums[entry, p, 1] = by_cluster[own, 1, row]
            sums[entry, p, 2] = second if own == nearest else least


@kernel_part
def _two_least_means(totals: Floats, sizes: Floats) -> tuple[int, float, float]:
    """Return the nearest cluster, its mean distance, and that of the next nearest."""
    nearest = -1
    least = second = np.inf
    for code in range(len(sizes)):
        mean = totals[code] / sizes[code] if sizes[code] > 0 else np.inf
        second = min(second, max(mean, least))
        if mean < least:
            nearest = code
            least = mean
    return nearest, least, second
