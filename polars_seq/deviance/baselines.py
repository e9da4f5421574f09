"""Whom the cut-offs come from: everyone, each cluster's members, or those who are no mere copies.

The paper sets each distance against its mean over all cases. Every exact copy of a medoid adds a 0
to that mean, so with a dominant sequence the cut-offs fall towards 0, and whole clusters are
flagged for being less tight than the dominant one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polars_seq.core.groups import Groups
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers

Baseline = Literal["auto", "all", "cluster"]
Units = Integers | slice
# Copies of medoids count in full up to the first share of the weight. Those of other clusters then
# fade out, until the second, so that no single case makes the cut-offs jump.
_DOMINANT = 0.25
_FADED = 0.5
_EVERYONE = slice(None)


@dataclass(frozen=True)
class Comparison:
    """The cut-offs of the units `judged` come from `sources`, each counted `factor` times."""

    judged: Units
    sources: Units
    factor: Floats | float = 1.0


@dataclass(frozen=True, eq=False)
class Baselines:
    """The units' clusters and sizes, and which of them are at distance 0 from their medoid."""

    clusters: Groups
    weight: Floats
    people: Floats
    is_copy: Array

    @property
    def copy_share(self) -> float:
        """The share of the weight that repeats a medoid, the medoids themselves aside."""
        codes = self.clusters.codes
        weight = np.bincount(codes, self.weight * self.is_copy)
        people = np.bincount(codes, self.people * self.is_copy * (self.weight > 0))
        return float((weight * (1 - 1 / np.maximum(people, 1))).sum() / self.weight.sum())

    @property
    def is_dominated(self) -> bool:
        """Whether ``"auto"`` departs from the paper's rule."""
        return self.copy_share > _DOMINANT + SUM_TIE and bool(self.weight[~self.is_copy].any())

    def comparisons(self, baseline: Baseline) -> Iterator[Comparison]:
        """Yield whom each unit is compared with, once."""
        if baseline == "cluster":
            yield from (Comparison(units, units) for units in self.clusters.members())
        elif baseline == "auto" and self.is_dominated:
            yield from self._with_fewer_copies()
        else:
            yield Comparison(_EVERYONE, _EVERYONE)

    def _with_fewer_copies(self) -> Iterator[Comparison]:
        """Count those who are no copies in full, and copies for at most as much as them.

        A cluster's own copies show how tight its type is. Without them, odd cases among
        otherwise identical ones would be compared only with each other, and pass for regular.
        """
        of_others = max(0.0, (_FADED - self.copy_share) / (_FADED - _DOMINANT))
        varied = self.weight[~self.is_copy].sum()
        for units in self.clusters.members():
            factor = of_others * self.is_copy
            factor[units] = self.is_copy[units]
            factor *= varied / max(varied, (factor * self.weight).sum())
            yield Comparison(units, _EVERYONE, np.where(self.is_copy, factor, 1.0))
