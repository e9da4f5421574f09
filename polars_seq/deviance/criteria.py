"""The three criteria of deviance, on arrays, from one pass over the pairs within clusters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.clustering.medoids import find_medoids
from polars_seq.core.groups import Groups, distinct_tuples, group_sums
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.ties import exceeds
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.deviance.thresholds import Threshold, counted_quantile
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View, map_panels
from polars_seq.stats.cases import Cases

DENSITIES = ("core", "border", "noise")
CORE, BORDER, NOISE = range(3)
_STRETCH = 64
_SMALL = 2000


@dataclass(frozen=True)
class Members:
    """Sets of rows that get the same results, because they share a unit and one person's weight."""

    unit: Integers
    people: Floats
    """How many people each set holds."""
    weight: Floats
    """Their total weight."""
    own_people: Floats
    """How many of the unit's people a member is: 1, or 0 for a row that counts for nobody."""
    own_weight: Floats
    """How much of the unit's weight is one member's own."""

    def unit_weight(self, n_units: int) -> Floats:
        return np.bincount(self.unit, self.weight, n_units).astype(np.float64, copy=False)


def members_of(cases: Cases) -> tuple[Members, Integers]:
    """Collapse the analysed rows, in canonical order, and return each row's set too."""
    weights = cases.row_weights
    weights.require_whole("The search for neighbours")
    own_people = np.minimum(weights.people, 1.0)
    own_weight = weights.values if weights.kind == "sampling" else own_people
    keys = [cases.unit]
    if own_weight.min() != own_weight.max():
        keys.append(np.unique(own_weight, return_inverse=True)[1])
    member, example = distinct_tuples(keys)
    people = group_sums(member, weights.people, len(example))
    own_people, own_weight = own_people[example], own_weight[example]
    return Members(cases.unit[example], people, people * own_weight, own_people, own_weight), member


@dataclass(frozen=True)
class Density:
    """Each member's distance to the k-th neighbour, its place in `DENSITIES`, and the radius."""

    neighbor_distance: Floats
    codes: Array
    radius: float


class Criteria:
    """Every member's deviations from its cluster; NaN where one is undefined.

    The pass keeps each unit's `depth` nearest others. A case that is not core has fewer than k
    neighbours within the radius, so that list also tells border from noise, for any k to `depth`.
    """

    def __init__(self, view: View, clusters: Groups, members: Members, depth: int) -> None:
        self.members = members
        self._people = group_sums(members.unit, members.people, len(view))
        weight = members.unit_weight(len(view))
        sums = self._scan(view, clusters, weight, depth)

        totals = np.bincount(clusters.codes, weight, len(clusters))
        others = totals[clusters.codes[members.unit]] - members.own_weight
        self.mean_distance: Floats = sums[members.unit] / np.where(others > 0, others, np.nan)

        medoid = find_medoids(view, clusters, weight, sums)[clusters.codes]
        to_medoid = view.pairs(medoid, np.arange(len(view))).astype(np.float64)
        self.medoid_distance: Floats = np.where(weight[medoid] > 0, to_medoid, np.nan)[members.unit]

    def _scan(self, view: View, clusters: Groups, weight: Floats, depth: int) -> Floats:
        """Fill the lists of nearest units, and return each unit's total distance to its cluster."""
        parts = clusters.members()
        view.require_passes(sum((len(part) / len(view)) ** 2 for part in parts), "Flagging")
        depth = min(depth, max(map(len, parts)))
        sums = np.empty(len(view))
        self._nearest = working_array((depth, len(view)), np.int32)
        self._gaps = working_array((depth, len(view)), np.float32)

        def scan(part: Integers) -> None:
            reducer = partial(_scan_panel, weight[part], self._people[part], depth)
            done = 0
            for total, nearest, gaps in map_panels(
                reducer, view.subset(part), description="Flagging"
            ):
                rows = part[done : done + len(total)]
                sums[rows] = total
                self._nearest[:, rows], self._gaps[:, rows] = part[nearest.T], gaps.T
                done += len(total)

        # A small stored cluster has too few panels for the threads, so several go at once.
        small = _SMALL if view.is_stored else 0
        run_tasks([partial(scan, part) for part in parts if len(part) <= small], "Flagging")
        for part in parts:
            if len(part) > small:
                scan(part)
        return sums

    def far(self, deviations: Floats, threshold: Threshold) -> tuple[Array, float]:
        """Return which deviations lie above a threshold, and the distance that it stands for."""
        cutoff = threshold.cutoff(deviations, self.members.weight, self.members.people)
        return exceeds(deviations, cutoff), cutoff

    def neighbor_distance(self, neighbors: int) -> Floats:
        """Return the distance to the k-th nearest other person of the cluster."""
        unit = self.members.unit
        wanted = neighbors - (self._people[unit] - self.members.own_people)
        distance = np.zeros(len(unit))
        for nearest, gaps in zip(self._nearest[:neighbors], self._gaps, strict=False):
            distance = np.where(wanted > 0, gaps[unit], distance)
            wanted -= self._people[nearest][unit]
        return np.where((wanted > 0) | np.isinf(distance), np.nan, distance)

    def density(self, neighbors: int, quantile: float) -> Density:
        """Classify the members as DBSCAN would within each cluster."""
        unit, people = self.members.unit, self.members.people
        distance = self.neighbor_distance(neighbors)
        radius = counted_quantile(distance, people, quantile)
        defined = ~np.isnan(distance) & (not np.isnan(radius))
        core = defined & ~exceeds(distance, radius)
        holds_core = np.bincount(unit[core & (people > 0)], minlength=len(self._people)) > 0
        reached = holds_core.copy()
        for nearest, gaps in zip(self._nearest[:neighbors], self._gaps, strict=False):
            reached |= holds_core[nearest] & ~exceeds(gaps, radius)
        codes = np.where(core, CORE, np.where(reached[unit], BORDER, NOISE))
        return Density(distance, codes.astype(np.uint8), radius)


def _scan_panel(
    weight: Floats, people: Floats, depth: int, start: int, block: Block
) -> tuple[Floats, Array, Block]:
    sums = np.empty(len(block))
    nearest = np.zeros((len(block), depth), dtype=np.int32)
    gaps = np.full((len(block), depth), np.inf, dtype=np.float32)
    _sums_and_nearest(block, start, weight, people, sums, nearest, gaps)
    return sums, nearest, gaps


@kernel_reordering
def _sums_and_nearest(
    block: Block,
    start: int,
    weight: Floats,
    people: Floats,
    sums: Floats,
    nearest: Array,
    gaps: Block,
) -> None:
    n, last = block.shape[1], gaps.shape[1] - 1
    for i in range(len(block)):
        row, own = block[i], start + i
        total = 0.0
        for j in range(n):
            total += weight[j] * row[j]
        sums[i] = total
        # Sorted sequences resemble those next to them, so starting there saves most insertions.
        worst, first = gaps[i, last], max(own - last, 0)
        for low, high in ((first, n), (0, first)):
            for left in range(low, high, _STRETCH):
                stretch, any_nearer = row[left : min(left + _STRETCH, high)], False
                for j in range(len(stretch)):  # Vectorised, and most stretches end here.
                    any_nearer |= stretch[j] < worst
                for j in range(len(stretch) if any_nearer else 0):
                    if stretch[j] < worst and left + j != own and people[left + j] > 0:
                        place = last
                        while place > 0 and gaps[i, place - 1] > stretch[j]:
                            gaps[i, place] = gaps[i, place - 1]
                            nearest[i, place] = nearest[i, place - 1]
                            place -= 1
                        gaps[i, place], nearest[i, place] = stretch[j], left + j
                        worst = gaps[i, last]
