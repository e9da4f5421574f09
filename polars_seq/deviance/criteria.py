"""The three criteria of deviance and their thresholds, from one pass within the clusters."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.groups import Groups, distinct_tuples
from polars_seq.core.ties import exceeds
from polars_seq.core.typing import Array, Floats
from polars_seq.deviance.baselines import Baseline, Baselines
from polars_seq.stats.cases import Cases
from polars_seq.stats.within_groups import within_groups

_PERCENTILE = re.compile(r"\s*p(\d+(?:\.\d+)?)\s*", re.IGNORECASE | re.ASCII)
DENSITIES = ("core", "border", "noise")
CORE, BORDER, NOISE = range(3)


def counted_quantile(values: Floats, people: Floats, quantile: float) -> float:
    """Return R's type 7 quantile of values repeated `people` times, leaving out NaN."""
    kept = np.flatnonzero(~np.isnan(values) & (people > 0))
    if not len(kept):
        return math.nan
    kept = kept[np.argsort(values[kept])]
    ends = np.cumsum(people[kept])
    # Rounded, since people who count in part can add up to a whole number only nearly.
    ends = np.round(ends, 6)
    rank = max(ends[-1] - 1, 0) * quantile
    around = np.searchsorted(ends, [math.floor(rank), math.ceil(rank)], side="right")
    low, high = values[kept[np.minimum(around, len(kept) - 1)]]
    return float(low + (rank - math.floor(rank)) * (high - low))


@dataclass(frozen=True)
class Threshold:
    """A multiple of the deviations' mean or, if `is_quantile`, a quantile of them."""

    value: float
    is_quantile: bool

    @classmethod
    def of(cls, parameter: str, given: float | str) -> Threshold:
        """Read an argument such as ``1.5`` or ``"p95"``."""
        if not isinstance(given, str):
            return cls(real_number(parameter, given), is_quantile=False)
        match = _PERCENTILE.fullmatch(given)
        if match is None or float(match[1]) > 100:
            raise SeqError(
                f"{parameter}={given!r} is not a threshold. Give a multiple of the mean, such as "
                "1.5, or a percentile from 'p0' to 'p100', such as 'p95'."
            )
        return cls(float(match[1]) / 100, is_quantile=True)

    def cutoff(self, deviations: Floats, weight: Floats, people: Floats) -> float:
        """Return the distance that the threshold stands for; NaN if no deviation is defined."""
        if self.is_quantile:
            return counted_quantile(deviations, people, self.value)
        defined = ~np.isnan(deviations)
        total = weight[defined].sum()
        if total == 0:
            return math.nan
        return float(self.value * (weight[defined] * deviations[defined]).sum() / total)


def split_by_weight(cases: Cases) -> Cases:
    """Split the units until each one's people have the same weight, and so the same results."""
    weights = cases.row_weights
    weights.require_whole("The search for neighbours")
    own_weight = weights.values if weights.kind == "sampling" else weights.values > 0
    if own_weight.min() == own_weight.max():
        return cases
    unit, example = distinct_tuples([cases.unit, np.unique(own_weight, return_inverse=True)[1]])
    parent = cases.unit[example]
    return replace(
        cases,
        unit=unit,
        views={name: view.subset(parent) for name, view in cases.views.items()},
        groups={name: groups.among(parent) for name, groups in cases.groups.items()},
        origin=np.arange(len(parent)),
    )


@dataclass(frozen=True)
class Density:
    """Each unit's distance to the k-th neighbour, its place in `DENSITIES`, and its radius."""

    neighbor_distance: Floats
    codes: Array
    radius: Floats


class Criteria:
    """The deviations from its cluster of each unit of `split_by_weight`; NaN if undefined.

    In a resample, `people` are how many were drawn from each unit, and `copies` how many of those
    are the very person who is judged.

    The pass is over points, the distinct sequences of each cluster, and keeps each one's `depth`
    nearest others. A case that is not core has fewer than k neighbours within the radius, so that
    list also tells border from noise, for any k to `depth`.
    """

    def __init__(
        self,
        cases: Cases,
        cluster: str,
        depth: int,
        people: Floats | None = None,
        copies: Floats | None = None,
    ) -> None:
        self._people = cases.people if people is None else people
        self._copies = np.minimum(cases.people, 1) if copies is None else copies
        per_person = cases.weight / np.maximum(cases.people, 1)
        self._weight = self._people * per_person

        view, self._point, example = cases.view.distinct(cases.groups[cluster].codes)
        clusters = Groups(cases.groups[cluster].codes[example], cases.groups[cluster].levels)
        self._point_people = np.bincount(self._point, self._people)
        weight = np.bincount(self._point, self._weight).astype(np.float64)
        within = within_groups(view, clusters, weight, depth, eligible=self._point_people > 0)
        self._nearest = within.nearest.T
        self._distances = within.distances.T

        totals = np.bincount(clusters.codes, weight)[clusters.codes]
        others = totals[self._point] - self._copies * per_person
        self.mean_distance: Floats = within.totals[self._point] / np.where(
            others > 0, others, np.nan
        )

        medoid = find_medoids(view, clusters, weight, within.totals)[clusters.codes]
        to_medoid = view.pairs(medoid, np.arange(len(view))).astype(np.float64)
        self.medoid_distance: Floats = np.where(weight[medoid] > 0, to_medoid, np.nan)[self._point]
        is_copy = self.medoid_distance == 0
        self.baselines = Baselines(cases.groups[cluster], self._weight, self._people, is_copy)

    def cutoffs(self, deviations: Floats, threshold: Threshold, baseline: Baseline) -> Floats:
        """Return the distance that a threshold stands for, for each unit."""
        cutoffs = np.empty(len(deviations))
        for each in self.baselines.comparisons(baseline):
            weight = self._weight[each.sources] * each.factor
            people = self._people[each.sources] * each.factor
            cutoffs[each.judged] = threshold.cutoff(deviations[each.sources], weight, people)
        return cutoffs

    def far(
        self, deviations: Floats, threshold: Threshold, baseline: Baseline
    ) -> tuple[Array, Floats]:
        """Return which deviations lie above a threshold, and their `cutoffs`."""
        cutoffs = self.cutoffs(deviations, threshold, baseline)
        return exceeds(deviations, cutoffs), cutoffs

    def neighbor_distance(self, neighbors: int) -> Floats:
        """Return the distance to the k-th nearest other person of the cluster."""
        wanted = neighbors - (self._point_people[self._point] - self._copies)
        distance = np.zeros(len(wanted))
        for nearest, distances in zip(self._nearest[:neighbors], self._distances, strict=False):
            distance = np.where(wanted > 0, distances[self._point], distance)
            wanted -= self._point_people[nearest][self._point]
        return np.where((wanted > 0) | np.isinf(distance), np.nan, distance)

    def density(self, neighbors: int, quantile: float, baseline: Baseline) -> Density:
        """Classify the units as DBSCAN would within each cluster."""
        distance = self.neighbor_distance(neighbors)
        radius = self.cutoffs(distance, Threshold(quantile, is_quantile=True), baseline)
        defined = ~np.isnan(distance) & ~np.isnan(radius)
        core = defined & ~exceeds(distance, radius)
        holds_core = np.bincount(self._point, core * self._people) > 0
        reached = holds_core.copy()
        point_radius = np.empty(len(reached))
        point_radius[self._point] = radius
        for nearest, distances in zip(self._nearest[:neighbors], self._distances, strict=False):
            reached |= holds_core[nearest] & ~exceeds(distances, point_radius)
        codes = np.where(core, CORE, np.where(reached[self._point], BORDER, NOISE))
        return Density(distance, codes.astype(np.uint8), radius)
