"""The one seeded permutation routine. It permutes people, never pairs."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.errors import whole_number
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.matrices.tasks import run_tasks

MAX_PEOPLE = 5_000
"""The people of a test are ``cases.sample(MAX_PEOPLE, seed).one_by_one()``."""
_MOST_TO_ENUMERATE = 12
_ORDER_STREAM = 1


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """A statistic, which may be an array, as observed and under each permutation."""

    observed: Floats
    null: Floats
    """Permutations first, then the statistic's own shape."""

    @property
    def p_value(self) -> Floats:
        """The share of values, the observed one among them, that reach it; NaN if it is NaN."""
        # A permutation that gives the observed value again may add its terms in another order.
        # A statistic near 0 is a difference of larger sums, so the margin has a floor.
        margin = SUM_TIE * np.maximum(np.abs(np.nan_to_num(self.observed)), 0.01)
        # A permutation that leaves the statistic undefined is no evidence against chance.
        reached = ~(self.null < self.observed - margin)
        share = (1 + reached.sum(axis=0)) / (1 + len(self.null))
        return np.where(np.isnan(self.observed), np.nan, share)

    @property
    def adjusted_p_value(self) -> Floats:
        """P-values of a vector of statistics that allow for their number, by step-down max-T.

        This is Westfall and Young's method: each standardised statistic meets the largest, in each
        permutation, of those that it is not below. The observed values are standardised together
        with the others, which keeps them exchangeable. NaN is never significant.
        """
        values = np.ma.masked_invalid(np.vstack([self.observed, self.null]))
        spread = np.maximum(values.std(axis=0), SUM_TIE**0.5)  # Rounding is no variation.
        z = ((values - values.mean(axis=0)) / spread).filled(-np.inf)
        order = np.argsort(z[0], kind="stable")
        largest = np.maximum.accumulate(z[:, order], axis=1)
        p_value = (largest >= z[0, order] - SUM_TIE**0.5).mean(axis=0)
        return np.asarray(np.maximum.accumulate(p_value[::-1])[::-1][np.argsort(order)])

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
        if number == 0:
            return orders
        return random_generator(seed, _ORDER_STREAM, number).permuted(orders, axis=1)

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
