"""The people of a discrepancy analysis, and their distances as permutation tests read them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.groups import Groups
from polars_seq.core.typing import AnyFrame, Array, Block, Columns, Floats, Integers
from polars_seq.matrices.handles import resolve_distances
from polars_seq.matrices.view import View
from polars_seq.regressions.design import present_levels
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.stats.permutations import MAX_PEOPLE, People, people_to_permute, permutation_test

_PANEL_ROWS = 256


@dataclass(frozen=True, eq=False)
class Population:
    """The units that have every distance, every covariate, and a weight above 0."""

    cases: Cases
    units: Integers
    """Their positions among the cases."""
    weight: Floats
    views: dict[str, View]
    groups: dict[str, Groups]
    n: float
    drawn: People | None
    """The people of a sample, if the units are only theirs."""
    seed: int

    def labels(self) -> dict[str, pl.Expr]:
        """The columns that say whom a result rests on."""
        return {"n": pl.lit(self.n), "sampled": pl.lit(self.drawn is not None)}

    def to_permute(self, among: Integers | None = None) -> People:
        """List the people of all the units or of some, who are numbered as here."""
        chosen = self.units if among is None else self.units[among]
        if self.drawn is None:
            people = people_to_permute(self.cases, seed=self.seed, units=chosen)
        else:
            kept = np.flatnonzero(np.isin(self.drawn.unit, chosen))
            generator = np.random.default_rng(self.seed)
            kept = np.sort(generator.permutation(kept)[:MAX_PEOPLE])
            weight = self.drawn.weight[kept]
            people = People(self.drawn.unit[kept], weight / weight.mean(), True)
        return People(np.searchsorted(self.units, people.unit), people.weight, people.sampled)


def load_population(
    frame: AnyFrame,
    distances: Columns | None,
    columns: Sequence[str],
    *,
    also: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
) -> Population:
    """Read distances (by default, all) and covariates, of everyone or of a random sample.

    Columns in `also` are merely read, into the cases' table.
    """
    names = resolve_distances(frame, distances)
    if both := [name for name in columns if name in names]:
        raise SeqError(f"{both[0]!r} is a distance column, so it cannot also be a covariate.")
    cases = load_aligned(frame, names, groups=columns, columns=also)
    weight, drawn = cases.weight, None
    n = float(np.sort(cases.row_weights.people[cases.row_weights.values > 0]).sum())
    if sample is not None and whole_number("sample", sample, minimum=2) < n:
        drawn = people_to_permute(cases, seed=seed, limit=sample)
        weight, n = np.bincount(drawn.unit, drawn.weight, len(cases)).astype(np.float64), len(drawn)
    units = np.flatnonzero(weight)
    return Population(
        cases=cases,
        units=units,
        weight=weight[units],
        views={name: view.subset(units) for name, view in cases.views.items()},
        groups={name: present_levels(groups, units) for name, groups in cases.groups.items()},
        n=float(n),
        drawn=drawn,
        seed=seed,
    )


class PeopleMatrix:
    """The distances among the people of a test: in memory if they fit, or else read again."""

    def __init__(self, view: View, people: People, n_passes: float) -> None:
        self._view = view.subset(people.unit)
        self._square = self._view.in_memory()
        if self._square is None:
            self._view.require_passes(n_passes / 2, "The permutation test")

    def upper_panels(self) -> Iterator[tuple[int, Block]]:
        """Yield each panel's first row, and its rows, which are set from that column on."""
        n, room = len(self._view), settings().memory_limit // (64 * settings().threads)
        height = max(1, min(_PANEL_ROWS, room // n))
        for start in range(0, n, height):
            if self._square is None:
                yield start, self._view.upper_panel(start, min(start + height, n))
            else:
                yield start, self._square[start : start + height]


def p_values(
    statistic: Callable[[Integers], Array], people: People, permutations: int, seed: int, batch: int
) -> Floats:
    """Test statistics, which are computed from an array of draws by people."""
    test = permutation_test(
        lambda draws: statistic(draws[:, 0]),
        len(people),
        permutations=permutations,
        seed=seed,
        batch=batch,
    )
    return test.p_value
