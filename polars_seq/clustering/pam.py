"""Partitioning around medoids, exact and on samples."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from polars_seq.clustering.labels import check_k, numbered_by_size
from polars_seq.clustering.swap_table import SwapTable
from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.arguments import random_generator
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.ties import SUM_TIE, first_least
from polars_seq.core.typing import Block, Floats, Frame, Integers
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases

# A swap must gain more than a tie, or tied candidates could replace each other for ever.
_IMPROVED = 1 - 10 * SUM_TIE
# Up to this many distinct sequences, further starts cost next to nothing.
_SMALL = 2000
_MANY_CLUSTERS = 8
# Past this many, a start from a sample saves the passes of BUILD and most of the swaps.
_LARGE = 20_000
_SAMPLE = 4000
_PASSES_PER_START = 6


def pam(
    frame: Frame,
    k: int,
    *,
    distance: str | None = None,
    name: str = "cluster",
    starts: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add clusters around k medoids, numbered from 1 by decreasing weighted size.

    The first start is classic PAM: a greedy choice of medoids, then always the best swap, until
    none lowers the weighted total distance to the nearest medoid. Above 20,000 distinct
    sequences, the swaps begin from the medoids of a sample instead.

    Parameters
    ----------
    starts
        How many starts to take the best of; all but the first are random. By default 6 up to
        2,000 distinct sequences, 2 up to 20,000 (4 from k = 8), and else 1.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(3)
    >>> careers["cluster"].unique().sort().to_list()
    [1, 2, 3]
    """
    check_free(frame, [name], overwrite=overwrite)
    cases = load_cases(frame, distance)
    (codes,) = pam_codes(cases.view, cases.weight, [k], starts=starts, seed=seed)
    clusters = cases.per_unit(name, numbered_by_size(codes, cases.weight))
    return add_columns(frame, [clusters], inputs=cases.inputs, overwrite=overwrite, kind="clusters")


def clara(
    frame: Frame,
    k: int,
    *,
    distance: str | None = None,
    name: str = "cluster",
    sample: int = _SAMPLE,
    starts: int = 5,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add clusters like `pam`, for any number of people, from the best medoids of several samples.

    Each sample's medoids are judged on everybody, and everybody joins the nearest medoid. Data
    with no more distinct sequences than `sample` get exact PAM.

    Parameters
    ----------
    sample
        People drawn for each sample, with chances in proportion to their weights.
    starts
        The number of samples.

    Examples
    --------
    >>> ps.datasets.careers(300, periods=24).seq.om().seq.clara(3, sample=50)["cluster"].n_unique()
    3
    """
    check_free(frame, [name], overwrite=overwrite)
    cases = load_cases(frame, distance)
    k = check_k(k, cases.weight)
    sample = whole_number("sample", sample, minimum=k)
    starts = whole_number("starts", starts)
    if np.count_nonzero(cases.weight) <= sample:
        (codes,) = pam_codes(cases.view, cases.weight, [k], seed=seed)
    else:
        rng = random_generator(seed, 0)
        medoids = _sampled_medoids(cases.view, cases.weight, k, sample, starts, rng)
        codes = _nearest(cases.view, medoids)
    clusters = cases.per_unit(name, numbered_by_size(codes, cases.weight))
    return add_columns(frame, [clusters], inputs=cases.inputs, overwrite=overwrite, kind="clusters")


def pam_codes(
    view: View, weight: Floats, ks: Sequence[int], *, starts: int | None = None, seed: int = 0
) -> list[Integers]:
    """Return each unit's cluster, from 0, for each number of clusters."""
    ks = [check_k(k, weight) for k in ks]
    n = int(np.count_nonzero(weight))
    starts = None if starts is None else whole_number("starts", starts)
    n_starts = [starts or _usual_starts(n, k) for k in ks]
    if 16 * max(ks) * len(view) > settings().memory_limit:
        raise SeqError(
            f"PAM with k={max(ks):,} on {len(view):,} distinct sequences does not fit the memory "
            "limit. Choose a smaller k, or raise ps.Config(memory_limit=...)."
        )
    view.require_passes(1, "PAM")
    search = _Search(view, weight)
    if search.square is None:
        view.require_passes(_PASSES_PER_START * sum(n_starts), "PAM")
    greedy = search.build(max(ks)) if n <= _LARGE else None

    def from_start(k: int, start: int) -> tuple[float, Integers]:
        rng = random_generator(seed, start)
        if start:
            return search.swap(search.spread(k, rng))
        first = _sampled_medoids(view, weight, k, _SAMPLE, 3, rng) if greedy is None else greedy[:k]
        return search.swap(first, eager=greedy is None)

    plan = zip(ks, n_starts, strict=True)
    tasks = [partial(from_start, k, start) for k, count in plan for start in range(count)]
    # A large search has work for all the threads by itself.
    ends = iter([task() for task in tasks] if n > _LARGE else run_tasks(tasks, "PAM"))
    partitions = []
    for count in n_starts:
        objectives, medoids = zip(*islice(ends, count), strict=True)
        partitions.append(_nearest(view, np.sort(medoids[first_least(np.array(objectives))])))
    return partitions


def _usual_starts(n: int, k: int) -> int:
    """More starts where they are cheap, and where many medoids make poor local optima likely."""
    return 6 if n <= _SMALL else 1 if n > _LARGE else 4 if k >= _MANY_CLUSTERS else 2


class _Search:
    """The moves of PAM on one view."""

    def __init__(self, view: View, weight: Floats) -> None:
        self._view = view
        self._weight = weight
        self.square = view.in_memory()
        self._barred = np.where(weight > 0, 0, np.inf)

    def _rows(self, units: Integers | list[int]) -> Block:
        positions = np.array(units, dtype=np.int64)
        return self._view.block(positions).copy() if self.square is None else self.square[positions]

    def build(self, k: int) -> Integers:
        """Add, one at a time, the medoid that lowers the objective most."""
        table = SwapTable(self._view, self.square, self._weight, 1)
        nearest = np.full((1, len(self._view)), np.inf, dtype=np.float32)
        barred = self._barred.copy()
        medoids = np.empty(k, dtype=np.int64)
        for number in range(k):
            table.update(nearest, removals=False)
            medoids[number] = medoid = first_least(table.added + barred)
            barred[medoid] = np.inf
            nearest = np.minimum(nearest, self._rows([medoid]))
        return medoids

    def spread(self, k: int, rng: np.random.Generator) -> Integers:
        """Draw medoids with chances in proportion to weight times distance from those before."""
        free = self._weight.copy()
        nearest = np.ones(len(self._view), dtype=np.float32)
        medoids = np.empty(k, dtype=np.int64)
        for number in range(k):
            chances = free * nearest
            medoids[number] = medoid = _draw(chances if chances.any() else free, 1, rng)[0]
            free[medoid] = 0
            row = self._rows([medoid])[0]
            nearest = np.minimum(nearest, row) if number else row
        return medoids

    def swap(self, start: Integers, *, eager: bool = False) -> tuple[float, Integers]:
        """Make the best swap until none helps; return the objective and the medoids.

        An eager search also makes each other medoid's best swap, if that still helps, before it
        reads the matrix again. It needs fewer passes, but is not the classic algorithm.
        """
        medoids = start.copy()
        rows = self._rows(start)
        table = SwapTable(self._view, self.square, self._weight, len(start))
        before = np.inf
        while True:
            table.update(rows)
            after = table.added + table.removal.min(axis=0) + self._barred
            after[medoids] = np.inf
            candidate = first_least(after)
            objective = table.objective
            # The sums gather rounding errors, so the last swap must also have truly helped.
            if objective >= before or after[candidate] >= objective * _IMPROVED:
                return objective, medoids
            before = objective
            leaving = first_least(table.added[candidate] + table.removal[:, candidate])
            medoids[leaving] = candidate
            rows[leaving] = self._rows([candidate])[0]
            for other in range(len(medoids) if eager else 0):
                after = table.added + table.removal[other] + self._barred
                after[medoids] = np.inf
                candidate = first_least(after)
                if other != leaving and after[candidate] < objective * _IMPROVED:
                    self._swap_if_better(medoids, rows, other, candidate)

    def _swap_if_better(self, medoids: Integers, rows: Block, leaving: int, candidate: int) -> None:
        kept = np.delete(rows, leaving, axis=0).min(axis=0)
        row = self._rows([candidate])[0]
        now, then = (np.sum(self._weight * np.minimum(kept, each)) for each in (rows[leaving], row))
        if then < now * _IMPROVED:
            medoids[leaving] = candidate
            rows[leaving] = row


def _sampled_medoids(
    view: View, weight: Floats, k: int, size: int, n_samples: int, rng: np.random.Generator
) -> Integers:
    """Return the best medoids of several samples, each of which includes the best so far."""
    best = np.sort(np.argsort(-weight, kind="stable")[:k])
    lowest = np.inf
    for _ in range(n_samples):
        drawn = np.concatenate([best, _draw(weight, size, rng)])
        units, times = np.unique(drawn, return_counts=True)
        search = _Search(view.subset(units), times.astype(np.float64))
        medoids = np.sort(units[search.swap(search.build(k))[1]])
        objective = float(np.sum(weight * view.block(medoids).min(axis=0)))
        if objective < lowest * (1 - SUM_TIE):
            best = medoids
            lowest = objective
    return best


def _nearest(view: View, medoids: Integers) -> Integers:
    codes: Integers = view.block(medoids).argmin(axis=0)
    codes[medoids] = np.arange(len(medoids))  # Even where two medoids are at distance 0.
    return codes


def _draw(chances: Floats, size: int, rng: np.random.Generator) -> Integers:
    return rng.choice(len(chances), size, p=chances / chances.sum())
