"""The one seeded permutation routine. It permutes people, never pairs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.errors import whole_number
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.matrices.tasks import run_tasks
from polars_seq.stats.cases import Cases

MAX_PEOPLE = 5_000
# A permutation that gives the observed value again may add its terms in another order.
_ROUNDING = 1e-9
_MOST_TO_ENUMERATE = 12
_SUBSET_STREAM, _ORDER_STREAM = 0, 1


@dataclass(frozen=True, eq=False)
class People:
    """The people whom a test permutes, in an order that the frame's rows do not affect."""

    unit: Integers
    """Each person's unit in the `Cases`; never decreasing."""
    weight: Floats
    """Each person's sampling weight, scaled to mean 1; all 1 without such weights."""
    sampled: bool
    """Whether they are a random subset of those who were analysed."""

    def __len__(self) -> int:
        return len(self.unit)


def people_to_permute(
    cases: Cases, *, seed: int, limit: int = MAX_PEOPLE, units: Integers | None = None
) -> People:
    """List the people of all the units, or of some: a random subset if there are over `limit`.

    A frequency weight gives that many people, and a weight of 0 gives none.
    """
    weights = cases.row_weights
    weights.require_whole("A permutation test")
    kept = weights.values > 0
    if units is not None:
        kept &= np.isin(cases.unit, units)
    unit, people = cases.unit[kept], weights.people[kept].astype(np.int64)
    weight = weights.values[kept] / people
    order = np.lexsort((weight, unit))
    ends, total = np.cumsum(people[order]), int(people.sum())
    if total > limit:
        chosen = np.sort(_generator(seed, _SUBSET_STREAM).choice(total, limit, replace=False))
    else:
        chosen = np.arange(total)
    rows = order[np.searchsorted(ends, chosen, side="right")]
    mean = weight[rows].mean() if len(rows) else 1.0
    return People(unit[rows], weight[rows] / mean, total > limit)


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """A statistic, which may be an array, as observed and under each permutation."""

    observed: Floats
    null: Floats
    """Permutations first, then the statistic's own shape."""

    @property
    def p_value(self) -> Floats:
        """The share of values, the observed one among them, that reach it; NaN if it is NaN."""
        margin = _ROUNDING * np.maximum(np.abs(np.nan_to_num(self.observed)), 1e-3)
        # A permutation that leaves the statistic undefined is no evidence against chance.
        reached = ~(self.null < self.observed - margin)
        share = (1 + reached.sum(axis=0)) / (1 + len(self.null))
        return np.where(np.isnan(self.observed), np.nan, share)

    def quantile(self, probability: float) -> Floats:
        """A benchmark: the value that the statistic stays within by chance, this often."""
        if not len(self.null):
            return np.full(np.shape(self.observed), np.nan)
        return np.asarray(np.quantile(self.null, probability, axis=0, method="inverted_cdf"))


def permutation_test(
    statistic: Callable[[Integers], Array],
    n_people: int,
    *,
    permutations: int,
    seed: int,
    shuffles: int = 1,
    batch: int = 8,
    description: str = "Permutations",
) -> PermutationTest:
    """Evaluate a statistic on people as they are and in random orders, on local threads.

    `statistic` takes up to `batch` draws, as an array of draws by `shuffles` by `n_people`, and
    returns a value or an array for each draw. A draw holds `shuffles` independent permutations,
    for things that are shuffled apart. Each draw has its own random stream, so `batch` and the
    threads change nothing. If there are no more possible draws than were asked for, each is
    taken once, and the test is exact.
    """
    permutations = whole_number("permutations", permutations, minimum=0)
    seed = whole_number("seed", seed, minimum=0)
    every_draw = _enumerated(n_people, shuffles, permutations + 1)
    n_draws = permutations + 1 if every_draw is None else len(every_draw)

    def draw(number: int) -> Integers:
        if every_draw is not None:
            return np.asarray(every_draw[number])
        orders = np.tile(np.arange(n_people, dtype=np.int64), (shuffles, 1))
        return (
            _generator(seed, _ORDER_STREAM, number).permuted(orders, axis=1) if number else orders
        )

    def evaluate(start: int) -> Array:
        numbers = range(start, min(start + batch, n_draws))
        return np.asarray(statistic(np.stack([draw(number) for number in numbers])))

    tasks = [partial(evaluate, start) for start in range(0, n_draws, batch)]
    values = np.concatenate(run_tasks(tasks, description)).astype(np.float64)
    return PermutationTest(np.asarray(values[0]), values[1:])


def _enumerated(n_people: int, shuffles: int, most: int) -> Integers | None:
    """Return every possible draw, the unchanged order first, if there are at most `most`."""
    if n_people > _MOST_TO_ENUMERATE or math.factorial(n_people) ** shuffles > most:
        return None
    orders = itertools.permutations(range(n_people))
    return np.array(list(itertools.product(orders, repeat=shuffles)), dtype=np.int64)


def _generator(seed: int, *stream: int) -> np.random.Generator:
    entropy = whole_number("seed", seed, minimum=0)
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))
