"""The moves of PAM: the greedy choice of medoids, swaps until none helps, and starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from polars_seq.clustering.around_medoids.swap_kernels import first_helpful
from polars_seq.clustering.around_medoids.swap_table import SwapTable, two_closest
from polars_seq.core.config import settings
from polars_seq.core.ties import SUM_TIE, first_least
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.matrices.tasks import stop_if_abandoned
from polars_seq.matrices.view import View

IMPROVED = 1 - 10 * SUM_TIE
"""A swap must gain more than a tie, or tied candidates could replace each other for ever."""
_SHORTLISTED_PER_MEDOID = 32


class Optimum(NamedTuple):
    """Where a search ends: its medoids, and their objective."""

    objective: float
    medoids: Integers


def best_of(optima: Sequence[Optimum]) -> Optimum:
    """Return the first of the optima with the least objective."""
    return optima[first_least(np.array([each.objective for each in optima]))]


class MedoidSearch:
    """The moves on one view. `square` is its matrix, if that is at hand.

    The objective is the weighted total distance to the nearest medoid.
    """

    def __init__(self, view: View, weight: Floats) -> None:
        self._view = view
        self._weight = weight
        self.square = view.in_memory()
        self._weightless = np.where(weight > 0, 0, np.inf)

    def _rows(self, units: Integers | list[int]) -> Block:
        positions = np.array(units, dtype=np.int64)
        return self._view.block(positions).copy() if self.square is None else self.square[positions]

    def _barred(self, medoids: Integers) -> Floats:
        """Return infinity for the units that have no weight or are medoids already, else 0."""
        barred = self._weightless.copy()
        barred[medoids] = np.inf
        return barred

    def build(self, k: int) -> Integers:
        """Add, one at a time, the medoid that lowers the objective most."""
        table = SwapTable(self._view, self.square, self._weight, 1)
        nearest = np.full((1, len(self._view)), np.inf, dtype=np.float32)
        medoids = np.empty(k, dtype=np.int64)
        for number in range(k):
            table.update(nearest, swaps=False)
            medoids[number] = first_least(table.after_adding() + self._barred(medoids[:number]))
            nearest = np.minimum(nearest, self._rows([medoids[number]]))
        return medoids

    def swap(self, start: Integers) -> Optimum:
        """Make the best swap until none helps, as classic PAM does."""
        medoids = start.copy()
        rows = self._rows(start)
        table = SwapTable(self._view, self.square, self._weight, len(start))
        before = np.inf
        while True:
            stop_if_abandoned()
            table.update(rows)
            objective = table.objective
            candidate, leaving, after = table.best_swap(self._barred(medoids))
            # The sums gather rounding errors, so the last swap must also have truly helped.
            if objective >= before or after >= objective * IMPROVED:
                return Optimum(objective, np.sort(medoids))
            before = objective
            medoids[leaving] = candidate
            rows[leaving] = self._rows([candidate])[0]

    def swap_shortlisted(self, start: Integers, judges: Floats) -> Optimum:
        """Swap among each medoid's most promising replacements, until none of those helps.

        Promise is judged with the weights `judges`, and only rows that have one are read; a swap
        must help everyone. With a sample's weights, good medoids take a fraction of a pass. With
        everyone's, no swap at all improves the result.
        """
        medoids = start.copy()
        rows = self._rows(start)
        table = SwapTable(self._view, self.square, judges, len(start))
        while True:
            table.update(rows)
            shortlist = _shortlist(table.after_swapping() + self._barred(medoids))
            n_rounds = 0
            while self._try_each(shortlist, medoids, rows):
                n_rounds += 1
            if not n_rounds:
                return Optimum(total_to_nearest(rows, self._weight), np.sort(medoids))

    def eager_medoids(self, k: int, rng: np.random.Generator) -> Integers:
        """Draw k medoids, then try a third of the units in their place, all drawn by weight.

        Many small steps lead to better optima than the best swaps do, and leave fewer of those.
        """
        units = np.flatnonzero(self._weight)
        drawn = units[np.argsort(rng.exponential(1 / self._weight[units]))]
        medoids = drawn[:k]
        self._try_each(drawn[k : len(drawn) // 3], medoids, self._rows(medoids))
        return medoids

    def _try_each(self, candidates: Integers, medoids: Integers, rows: Block) -> bool:
        """Make each candidate's best swap at once if it helps, and say if any did."""
        weight = self._weight
        closest = two_closest(rows)
        objective = first = total_to_nearest(rows, weight)
        after = np.empty(len(medoids))
        height = max(1, min(2**24, settings().memory_limit // 64) // len(weight))
        for some in np.split(candidates, range(height, len(candidates), height)):
            stop_if_abandoned()
            block = self._view.block(some) if self.square is None else self.square
            places = np.arange(len(some)) if self.square is None else some
            at = first_helpful(block, places, weight, closest, objective * IMPROVED, after)
            while at < len(some):
                leaving = first_least(after)
                medoids[leaving] = some[at]
                rows[leaving] = block[places[at]]
                closest = two_closest(rows)
                objective = float(after[leaving])
                at += 1
                goal = objective * IMPROVED
                at += first_helpful(block, places[at:], weight, closest, goal, after)
        return objective < first


def total_to_nearest(to_medoids: Block, weight: Floats) -> float:
    """Return PAM's objective, from the medoids' rows of distances."""
    return float(np.sum(weight * to_medoids.min(axis=0)))


def _shortlist(objectives: Floats) -> Integers:
    """Return the candidates with the least objectives for any medoid (a row), in order."""
    last = min(_SHORTLISTED_PER_MEDOID, objectives.shape[1] - 1)
    is_listed = np.zeros(objectives.shape[1], dtype=np.bool_)
    for after in objectives[np.isfinite(objectives).any(axis=1)]:
        is_listed |= after < np.partition(after, last)[last] * (1 - SUM_TIE)
        is_listed[first_least(after)] = True  # Even if very many tie with it.
    return np.flatnonzero(is_listed)


def best_of_samples(
    weight: Floats,
    k: int,
    size: int,
    n_samples: int,
    rng: np.random.Generator,
    search: Callable[[Integers, Floats], Optimum],
) -> Optimum:
    """Return the best result of several samples, each of which includes the best medoids so far.

    `search` gets a sample's units and how often each was drawn, and judges its result on everyone.
    """
    best = Optimum(np.inf, np.argsort(-weight, kind="stable")[:k])
    for _ in range(n_samples):
        drawn = np.append(best.medoids, drawn_units(weight, size, rng))
        units, times = np.unique(drawn, return_counts=True)
        best = best_of([best, search(units, times.astype(np.float64))])
    return best


def spread_medoids(view: View, weight: Floats, k: int, rng: np.random.Generator) -> Integers:
    """Draw medoids with chances in proportion to weight times distance from those before."""
    free = weight.copy()
    nearest = np.ones(len(view), dtype=np.float32)
    medoids = np.empty(k, dtype=np.int64)
    for number in range(k):
        chances = free * nearest
        medoids[number] = medoid = drawn_units(chances if chances.any() else free, 1, rng)[0]
        free[medoid] = 0
        row = view.block(slice(medoid, medoid + 1))[0]
        nearest = np.minimum(nearest, row) if number else row
    return medoids


def drawn_units(chances: Floats, size: int, rng: np.random.Generator) -> Integers:
    """Draw units with replacement, in proportion to their chances."""
    # The draws of `rng.choice`, whose checks would take most of a small search's time.
    ends = chances.cumsum()
    return np.asarray(ends.searchsorted(rng.random(size) * ends[-1], side="right"))
