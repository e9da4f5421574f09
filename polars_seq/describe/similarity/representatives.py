"""A few observed sequences that stand for the rest."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import check_choice, real_number, whole_number
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.ties import exceeds, just_below
from polars_seq.core.typing import AnyFrame, Block, Columns, Floats, Integers
from polars_seq.describe.similarity.summaries import Grouped, summary_frame
from polars_seq.matrices.view import View, map_rows
from polars_seq.stats.pair_sums import total_sums

Criterion = Literal["density", "freq", "dist"]


def representatives(
    frame: AnyFrame,
    criterion: Criterion = "density",
    *,
    distance: str | None = None,
    by: Columns | None = None,
    k: int | None = None,
    coverage: float = 0.25,
    radius: float = 0.1,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Choose representative sequences, as TraMineR's ``seqrep`` does.

    Candidates are ranked by `criterion`, and each is kept unless it is within the radius of one
    kept before. Everyone is then assigned to the nearest. A row for each holds the `by` columns,
    its ``rank``, its sequence and handle, and:

    - ``n`` and ``share``: the weight assigned to it; ``n_covered`` and ``coverage``: the part of
      that within the radius. Both shares are of the group's weight.
    - ``total_distance`` and ``mean_distance`` of those cases to it; ``center_distance``, their
      total distance to the group's virtual centre; and ``gain``, 1 minus the ratio of the totals.
    - ``quality``, the gain of the whole set, and ``radius`` as a distance.

    Parameters
    ----------
    criterion
        ``"density"``: most weight within the radius. ``"freq"``: most frequent. ``"dist"``: least
        total distance. Ties go to the lowest ``id``, which gives R's choice for rows in that order;
        without that column, to the first sequence in the alphabet's order.
    k, coverage
        Stop at k representatives or, without k, when this share of the weight is covered.
    radius
        A share of the largest distance in the whole frame, so that groups can be compared.
    sample
        Estimate everything from this many people, weighted up to their groups' totals. The result
        then has a column ``sampled``.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om()
    >>> careers.seq.representatives(by="cohort", k=2)["rank"].to_list()
    [1, 2, 1, 2]
    """
    check_choice("criterion", criterion, ("density", "freq", "dist"))
    k = None if k is None else whole_number("k", k)
    coverage = real_number("coverage", coverage, maximum=1, positive=True)
    radius = real_number("radius", radius, maximum=1)
    grouped = Grouped.load(frame, distance, by, [], sample, seed)
    view, weight = grouped.cases.view, grouped.weight
    counting = view.subset(weight > 0)
    counting.require_passes(2.5, "Choosing representatives")
    largest = map_rows(_row_maxima, counting, description="Radius", upper=True).max()
    rule = _Rule(criterion, k, coverage, radius * float(largest))
    ids = grouped.lowest_ids()
    parts = [rule.describe(view, weight, units, ids[units]) for units in grouped.members()]
    return summary_frame(grouped, pl.concat(parts))


@dataclass(frozen=True)
class _Rule:
    criterion: Criterion
    k: int | None
    coverage: float
    radius: float

    def describe(
        self, whole: View, weights: Floats, units: Integers, ids: Integers
    ) -> pl.DataFrame:
        view, weight = whole.subset(units), weights[units]
        sums, total = total_sums(view, weight), weight.sum()
        candidates = np.lexsort([ids, self._scores(view, weight, sums)])
        chosen, assigned, nearest = self._choose(view, weight, candidates)
        to_center = sums / total - (weight * sums).sum() / (2 * total**2)
        n, covered, spread, central = (
            np.bincount(assigned, weight * values, len(chosen))
            for values in (1, self._covers(nearest), nearest, to_center)
        )
        return pl.DataFrame(
            {
                "unit": units[chosen],
                "rank": np.arange(1, len(chosen) + 1),
                "n": n,
                "share": n / total,
                "n_covered": covered,
                "coverage": covered / total,
                "total_distance": spread,
                "mean_distance": spread / n,
                "center_distance": central,
                "gain": 1 - spread / np.where(central > 0, central, np.nan),
                "quality": 1 - spread.sum() / (central.sum() or np.nan),
                "radius": self.radius,
            }
        )

    def _covers(self, distances: Floats) -> Floats:
        # An identical sequence is covered even where the radius is 0.
        return np.asarray(distances <= just_below(self.radius), dtype=np.float64)

    def _scores(self, view: View, weight: Floats, sums: Floats) -> Floats:
        """Score the best candidate lowest. Rounding keeps ties whatever the unit of the weights."""
        if self.criterion == "dist":
            return np.asarray(np.round(sums / (sums.max() or 1), 10))
        reach = just_below(self.radius) if self.criterion == "density" else 0.0
        near = map_rows(partial(_panel_weights, weight, reach), view, description="Density")
        return np.asarray(-np.round(near / weight.sum(), 12))

    def _choose(
        self, view: View, weight: Floats, candidates: Integers
    ) -> tuple[list[int], Integers, Floats]:
        """Return the representatives, and each unit's nearest one and distance to it."""
        chosen: list[int] = []
        assigned, nearest = np.zeros(len(view), dtype=np.int64), np.full(len(view), np.inf)
        while len(candidates):
            row = view.block(candidates[:1])[0]
            assigned[row < nearest * just_below(1)] = len(chosen)
            nearest = np.minimum(nearest, row)
            chosen.append(int(candidates[0]))
            candidates = candidates[exceeds(row[candidates], self.radius)]
            covered = (weight * self._covers(nearest)).sum() / weight.sum()
            if len(chosen) == self.k or (self.k is None and covered >= self.coverage - 1e-12):
                break
        return chosen, assigned, nearest


def _row_maxima(start: int, block: Block) -> Block:
    return np.asarray(block[:, start:].max(axis=1))


def _panel_weights(weight: Floats, reach: float, start: int, block: Block) -> Floats:
    sums = np.empty(len(block))
    _weight_within(block, weight, reach, sums)
    return sums


@kernel_reordering
def _weight_within(block: Block, weight: Floats, reach: float, sums: Floats) -> None:
    for row in range(len(block)):
        total = 0.0
        for column in range(len(weight)):
            total += weight[column] * (block[row, column] <= reach)
        sums[row] = total
