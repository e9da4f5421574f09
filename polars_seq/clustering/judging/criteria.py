"""The ten criteria of a partition's quality, for many partitions on one distance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.jit import kernel
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import ClusterSums, cluster_sums
from polars_seq.stats.f_ratios import finite
from polars_seq.stats.pair_sums import Grouping
from polars_seq.stats.sorted_pairs import SortedPairs, map_sorted_pairs

_LANES = 16
# From this many units for each sequence, it is quicker to sort the pairs of sequences.
_UNITS_PER_SEQUENCE = 3
_KEYS_AT_ONCE = 2**14
# Each partition's tallies. The run is the pairs met so far at the current distance.
_N_TALLIES = 5
_WITHIN_IN_RUN, _WITHIN_BELOW, _BETWEEN_BELOW, _DISCORDANT, _TIED = range(_N_TALLIES)
# The last distance, the weight of its run, the weight and the sum so far, and the next mark.
_Position = tuple[float, float, float, float, int]
_Tally = tuple[Floats, _Position]
_NO_MARKS = np.array([np.inf])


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
        for sums, ranked in zip(scored, _rank_criteria(view, scored), strict=True)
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


def _rank_criteria(view: View, partitions: Sequence[ClusterSums]) -> Floats:
    """Return Hubert's gamma, Somers' D and Hubert's C of each partition; NaN where undefined.

    Each compares the pairs within clusters with those between clusters, from one sort of the pairs.
    Two such pairs are concordant if the first is the closer, and discordant if it is the farther.
    With C, D and T the weights of the concordant, discordant and tied, gamma is (C - D) / (C + D)
    and Somers' D (C - D) / (C + D + T / 2).
    """
    batches = [partitions[i : i + _LANES] for i in range(0, len(partitions), _LANES)]
    distinct, sequence, _ = view.distinct()
    if len(view) < _UNITS_PER_SEQUENCE * len(distinct):
        sweeps = [_Sweep(batch) for batch in batches]
    else:
        view = distinct
        sweeps = [_SequenceSweep(batch, sequence) for batch in batches]

    def walk(pairs: SortedPairs) -> tuple[SortedPairs, list[_Tally]]:
        return pairs, [sweep.walk(pairs) for sweep in sweeps]

    for pairs, tallies in map_sorted_pairs(walk, view):
        for sweep, tally in zip(sweeps, tallies, strict=True):
            sweep.add(pairs, tally)
    return np.concatenate([sweep.criteria() for sweep in sweeps])


class _Sweep:
    """A walk up the sorted pairs, with one partition in each vector lane.

    Each bucket is walked by itself, on any thread, and its tally then added to those before it.
    Weights are shares of the total, and a pair i < j stands for both of its orders.
    """

    def __init__(self, partitions: Sequence[ClusterSums]) -> None:
        total = partitions[0].weight.sum()
        self.weight = partitions[0].weight / total
        n_lanes = 2 ** (len(partitions) - 1).bit_length()  # Whole vectors are the quickest.
        self.codes = np.zeros((len(self.weight), n_lanes), dtype=np.int32)
        self.codes[:, : len(partitions)] = np.transpose([each.codes for each in partitions])
        self.within = np.array([np.sum((each.sizes / total) ** 2) / 2 for each in partitions])
        sums = [np.sum(each.sizes * each.within(squared=False)) for each in partitions]
        self.within_sum = np.array(sums) / total / total
        # Hubert's C needs the sum of the smallest distances up to each of these weights.
        marks = np.concatenate([self.within, 0.5 - self.within])
        self.mark_order = np.argsort(marks)
        self.marks = np.append(marks[self.mark_order], np.inf)
        self.sum_at_mark = np.full(len(marks), np.nan)
        self.selves_within = np.full(_LANES, np.sum(self.weight**2) / 2)
        self.between, self.discordant, self.tied = np.zeros((3, len(partitions)))
        self.reached = self.whole_sum = 0.0
        self.mark = 0

    def walk(self, pairs: SortedPairs) -> _Tally:
        """Return a bucket's own tally."""
        tallies = np.zeros((_N_TALLIES, _LANES))
        selves = 0.0
        if pairs.is_first:  # The pairs of each unit with itself are at distance 0.
            selves = float(np.sum(self.weight**2) / 2)
            tallies[_WITHIN_IN_RUN] = self.selves_within
        position = (0.0, selves, selves, 0.0, 0)
        marks = self.marks if pairs.is_first else _NO_MARKS  # Only it knows the weight below it.
        for keys, together in self._stretches(pairs):
            position = _walk(
                keys, pairs.low, pairs.width, self.weight, self.codes, together,
                tallies, position, marks, self.sum_at_mark,
            )  # fmt: skip
        return tallies, position

    def _stretches(self, pairs: SortedPairs) -> Iterator[tuple[Array, Floats | None]]:
        yield pairs.keys, None

    def add(self, pairs: SortedPairs, tally: _Tally) -> None:
        """Add the next bucket's tally, whose last run is still open."""
        tallies, (_, run, weight, total, mark) = tally
        within_in_run, within_below, between_below, discordant, tied = tallies[:, : len(self.tied)]
        self.discordant += discordant + within_in_run * between_below
        self.discordant += (within_below + within_in_run) * self.between
        self.tied += tied + within_in_run * (run - within_in_run)
        self.between += between_below + (run - within_in_run)
        if pairs.is_first:
            self.mark = mark
        elif self.reached + weight >= self.marks[self.mark]:
            self._pass_marks(pairs)
        self.reached += weight
        self.whole_sum += total

    def _pass_marks(self, pairs: SortedPairs) -> None:
        """Walk a bucket again, without any partition, now that the weight below it is known."""
        position = (0.0, 0.0, self.reached, self.whole_sum, self.mark)
        *_, self.mark = _walk(
            pairs.keys, pairs.low, pairs.width, self.weight, self.codes[:, :0].copy(), None,
            np.zeros((_N_TALLIES, _LANES)), position, self.marks, self.sum_at_mark,
        )  # fmt: skip

    def criteria(self) -> Floats:
        n = len(self.within)
        tied = self.tied
        whole_sum = self.whole_sum
        untied = self.within * self.between - tied
        surplus = untied - 2 * self.discordant

        sums = np.empty(2 * n)
        sums[self.mark_order] = np.where(np.isnan(self.sum_at_mark), whole_sum, self.sum_at_mark)
        least = sums[:n]
        greatest = whole_sum - sums[n:]
        with np.errstate(divide="ignore", invalid="ignore"):
            gamma = np.where(untied > SUM_TIE * tied, surplus / untied, np.nan)
            somers = surplus / (untied + tied / 2)
            c = np.where(self.between > 0, (self.within_sum - least) / (greatest - least), np.nan)
        return np.column_stack([gamma.clip(-1, 1), somers.clip(-1, 1), c.clip(0, 1)])


class _SequenceSweep(_Sweep):
    """A walk up the pairs of sequences, each of whose people may be spread over many clusters.

    If shares s and t of two sequences' weights are in each cluster, Σ st of their pair is within.
    """

    def __init__(self, partitions: Sequence[ClusterSums], sequence: Integers) -> None:
        super().__init__(partitions)
        by_unit = self.weight
        self.weight = np.bincount(sequence, by_unit).astype(np.float64)
        self.spreads = []
        for lane, partition in enumerate(partitions):
            entries = Grouping(sequence, partition.codes, by_unit)
            totals = np.bincount(entries.sequence, entries.weight)[entries.sequence]
            shares = entries.weight / np.where(totals > 0, totals, 1)
            starts = np.searchsorted(entries.sequence, np.arange(len(self.weight) + 1))
            self.spreads.append((starts, entries.group, shares))
            together = np.bincount(entries.sequence, shares**2)
            self.selves_within[lane] = np.sum(self.weight**2 * together) / 2

    def _stretches(self, pairs: SortedPairs) -> Iterator[tuple[Array, Floats | None]]:
        for first in range(0, len(pairs.keys), _KEYS_AT_ONCE):
            keys = pairs.keys[first : first + _KEYS_AT_ONCE]
            together = np.zeros((self.codes.shape[1], len(keys)))
            for spread, lane in zip(self.spreads, together, strict=False):
                _shares_together(keys, pairs.width, *spread, lane)
            yield keys, together


@kernel
def _shares_together(
    keys: Array, width: int, starts: Integers, clusters: Integers, shares: Floats, out: Floats
) -> None:
    """Merge two sequences' sorted lists of clusters, for each pair."""
    mask = np.uint64((1 << width) - 1)
    for place, key in enumerate(keys):
        i = np.int64(key >> np.uint64(width) & mask)
        j = np.int64(key & mask)
        one = starts[i]
        other = starts[j]
        total = 0.0
        while one < starts[i + 1] and other < starts[j + 1]:
            gap = clusters[one] - clusters[other]
            total += shares[one] * shares[other] * (gap == 0)
            one += gap <= 0
            other += gap >= 0
        out[place] = total


@kernel
def _walk(
    keys: Array,
    low: int,
    width: int,
    weight: Floats,
    codes: Array,
    together: Floats | None,
    tallies: Floats,
    position: _Position,
    marks: Floats,
    sum_at_mark: Floats,
) -> _Position:
    step = np.uint64(width)
    mask = np.uint64((1 << width) - 1)
    last, run, reached, total, mark = position
    # Nothing else points to a fresh array, so the compiler checks for no overlap at each pair.
    local = np.empty((_N_TALLIES, _LANES))
    for cell in np.ndindex(_N_TALLIES, _LANES):
        local[cell] = tallies[cell]
    for place, key in enumerate(keys):
        i = key >> step & mask
        j = key & mask
        distance = np.float64(np.uint32((key >> step >> step) + np.uint64(low)).view(np.float32))
        pair = weight[i] * weight[j]
        # A new distance closes the run. Multiplying by 0 or 1 avoids a branch on every pair.
        closes = np.float64(distance != last)
        for p in range(codes.shape[1]):
            within = local[_WITHIN_IN_RUN, p] * closes
            between = run * closes - within
            local[_DISCORDANT, p] += within * local[_BETWEEN_BELOW, p]
            local[_TIED, p] += within * between
            local[_WITHIN_BELOW, p] += within
            local[_BETWEEN_BELOW, p] += between
            local[_WITHIN_IN_RUN, p] -= within
            if together is None:
                local[_WITHIN_IN_RUN, p] += pair if codes[i, p] == codes[j, p] else 0.0
            else:
                local[_WITHIN_IN_RUN, p] += pair * together[p, place]
        while reached + pair >= marks[mark]:
            sum_at_mark[mark] = total + max(marks[mark] - reached, 0.0) * distance
            mark += 1
        last = distance
        run = run * (1 - closes) + pair
        reached += pair
        total += pair * distance
    for cell in np.ndindex(_N_TALLIES, _LANES):
        tallies[cell] = local[cell]
    return last, run, reached, total, mark
