"""Partitioning around medoids, exact and on samples."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import Literal, get_args

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.clustering.around_medoids.search import (
    MedoidSearch,
    Optimum,
    best_of,
    best_of_samples,
    drawn_units,
    spread_medoids,
    total_to_nearest,
)
from polars_seq.clustering.around_medoids.tie_order import Ties, in_tie_order
from polars_seq.clustering.hierarchy.dendrogram import dendrogram_of
from polars_seq.clustering.judging.missingness import warn_if_following_missingness
from polars_seq.clustering.judging.overlap import adjusted_rand
from polars_seq.clustering.labels import check_k, numbered_by_size
from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, check_choice, warn, whole_number
from polars_seq.core.groups import groups_of
from polars_seq.core.ties import DISTANCE_TIE, just_above
from polars_seq.core.typing import Array, Block, Floats, Frame, Integers
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases, load_cases

Init = Literal["build", "ward"]
# Up to this many distinct sequences, further starts cost next to nothing.
_SMALL = 2000
# For each medoid and unit: the table of swaps, the medoid's row, and their temporary copies.
_BYTES_PER_CELL = 32
# Smaller searches are mostly Python, and threads would only wait for each other.
_FEWEST_FOR_THREADS = 800
# Past this many, a start from a sample saves the passes of BUILD and most of the swaps.
_LARGE = 20_000
_SAMPLE = 4000
_SAMPLES_PER_START = 3
_PASSES_PER_START = 6
_PASSES_PER_LARGE_START = 1
# Ties are common with whole-number costs, and the rule among a handful of sequences. So `pam`
# speaks up only if they reshape a typology.
_SERIOUS_DISAGREEMENT = 0.6
_FEWEST_TO_WARN_OF = 30


def pam(
    frame: Frame,
    k: int,
    *,
    distance: str | None = None,
    name: str = "cluster",
    init: Init = "build",
    starts: int | None = None,
    ties: Ties = "alphabet",
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add clusters around k medoids, numbered from 1 by decreasing weighted size.

    The first start is classic PAM: a greedy choice of medoids, then always the best swap, until
    none lowers the weighted total distance to the nearest medoid. Above 20,000 distinct
    sequences, the swaps begin from the medoids of samples instead, and each
    that helps is made at once.

    A warning says if a very different partition has just the same total distance, so that the
    result is arbitrary; `arbitrariness` also finds milder cases.

    Parameters
    ----------
    init
        The first start: ``"build"``, the greedy choice, or ``"ward"``, the medoids of `ward`'s
        clusters.
    starts
        How many starts to take the best of; all but the first are random. By default 6 up to
        2,000 distinct sequences, 2 up to 20,000 (4 if those end apart), and else 1; from Ward, 1.
    ties
        As in `ward`. The random starts follow that order too.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(3)
    >>> careers["cluster"].unique().sort().to_list()
    [1, 2, 3]
    """
    check_free(frame, [name], overwrite=overwrite)
    cases = in_tie_order(load_cases(frame, distance), ties)
    (optima,) = local_optima(cases.view, cases.weight, [k], init=init, starts=starts, seed=seed)
    best = best_of(optima)
    codes = nearest_medoid(cases.view, best.medoids)
    _warn_if_arbitrary(cases, codes, best, optima)
    warn_if_following_missingness(cases, codes, "The clusters")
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

    def from_sample(units: Integers, times: Floats) -> Optimum:
        medoids = _medoids_of_sample(cases.view, k, units, times)
        return Optimum(total_to_nearest(cases.view.block(medoids), cases.weight), medoids)

    if np.count_nonzero(cases.weight) <= sample:
        best = best_of(local_optima(cases.view, cases.weight, [k], seed=seed)[0])
    else:
        rng = random_generator(seed, 0)
        best = best_of_samples(cases.weight, k, sample, starts, rng, from_sample)
    codes = nearest_medoid(cases.view, best.medoids)
    warn_if_following_missingness(cases, codes, "The clusters")
    clusters = cases.per_unit(name, numbered_by_size(codes, cases.weight))
    return add_columns(frame, [clusters], inputs=cases.inputs, overwrite=overwrite, kind="clusters")


def local_optima(
    view: View,
    weight: Floats,
    ks: Sequence[int],
    *,
    init: Init = "build",
    starts: int | None = None,
    seed: int = 0,
) -> list[list[Optimum]]:
    """Return where each start ends, for each number of clusters."""
    check_choice("init", init, get_args(Init))
    ks = [check_k(k, weight) for k in ks]
    n = int(np.count_nonzero(weight))
    is_large = n > _LARGE
    if starts is None:
        fewest, most = (1, 1) if init == "ward" or is_large else _usual_starts(n)
    else:
        fewest = most = whole_number("starts", starts)
    bytes_per_start = _BYTES_PER_CELL * max(ks) * len(view)
    if bytes_per_start > settings().memory_limit:
        raise SeqError(
            f"PAM with k={max(ks):,} on {len(view):,} distinct sequences does not fit the memory "
            "limit. Choose a smaller k, or raise ps.Config(memory_limit=...)."
        )
    view.require_passes(1, "PAM")
    search = MedoidSearch(view, weight)
    if search.square is None:
        passes = _PASSES_PER_LARGE_START if is_large else _PASSES_PER_START
        view.require_passes(passes * most * len(ks), "PAM")
    tree = dendrogram_of(view, weight, "ward", keep=False) if init == "ward" else None
    greedy = cache(partial(search.build, max(ks)))
    if len(ks) > 1 and tree is None and not is_large:
        greedy()  # Every k shares it. For one k, it runs beside the random starts.

    def from_start(k: int, start: int) -> Optimum:
        rng = random_generator(seed, start)
        if start and _SMALL < n <= _LARGE:
            first = search.eager_medoids(k, rng)
        elif start:
            first = spread_medoids(view, weight, k, rng)
        elif tree is not None:
            first = find_medoids(view, groups_of(pl.Series(tree.cut(k))), weight)
        elif is_large:
            first = best_of_samples(
                weight, k, _SAMPLE, _SAMPLES_PER_START, rng, partial(from_sample, k, rng)
            ).medoids
        else:
            first = greedy()[:k]
        if not is_large:
            return search.swap(first)
        return search.swap_shortlisted(guided(first, _SAMPLE, rng).medoids, weight)

    def from_sample(k: int, rng: np.random.Generator, units: Integers, times: Floats) -> Optimum:
        return guided(_medoids_of_sample(view, k, units, times), _SAMPLE // 4, rng)

    def guided(medoids: Integers, n_judges: int, rng: np.random.Generator) -> Optimum:
        judges = np.bincount(drawn_units(weight, n_judges, rng), minlength=len(view))
        return search.swap_shortlisted(medoids, judges.astype(np.float64))

    # A large search has work for all the threads by itself, as has one that computes its blocks.
    in_turn = is_large or search.square is None or n < _FEWEST_FOR_THREADS
    at_once = 1 if in_turn else settings().memory_limit // (2 * bytes_per_start)
    optima: dict[int, list[Optimum]] = {k: [] for k in ks}

    def add_starts(wanted: Iterable[int], numbers: range) -> None:
        plan = list(product(wanted, numbers))
        ends = run_tasks([partial(from_start, *each) for each in plan], "PAM", at_once=at_once)
        for (k, _), end in zip(plan, ends, strict=True):
            optima[k].append(end)

    add_starts(optima, range(fewest))
    add_starts([k for k, ends in optima.items() if _end_apart(ends)], range(fewest, most))
    return [optima[k] for k in ks]


def rival_partitions(view: View, optima: Sequence[Optimum], most: float) -> list[Integers]:
    """Return the partitions of the optima up to an objective, with ties going either way."""
    rivals = []
    for medoids in {tuple(each.medoids) for each in optima if each.objective <= most}:
        is_nearest = _is_nearest(view.block(np.array(medoids)))
        rivals += [is_nearest.argmax(axis=0), is_nearest[::-1].argmax(axis=0)]
    return rivals


def tied_share(to_medoids: Block, weight: Floats) -> float:
    """Return the share of the weight that has more than one nearest medoid."""
    return float(weight @ (_is_nearest(to_medoids).sum(axis=0) > 1) / weight.sum())


def _is_nearest(to_medoids: Block) -> Array:
    return np.asarray(to_medoids <= to_medoids.min(axis=0) * np.float64(1 + DISTANCE_TIE))


def _warn_if_arbitrary(cases: Cases, codes: Integers, best: Optimum, optima: list[Optimum]) -> None:
    if np.count_nonzero(cases.weight) < _FEWEST_TO_WARN_OF:
        return
    rivals = rival_partitions(cases.view, optima, just_above(best.objective))
    least = min(adjusted_rand(codes, rival, cases.weight, cases.self_weight) for rival in rivals)
    if least < _SERIOUS_DISAGREEMENT:
        tied = tied_share(cases.view.block(best.medoids), cases.weight)
        ties = f", and {tied:.0%} of the people are tied between medoids" if tied >= 0.01 else ""
        warn(
            f"These {len(best.medoids)} clusters are arbitrary: another partition fits exactly as "
            f"well but agrees with them at an adjusted Rand index of only {least:.2f}{ties}. Try "
            "another k, or costs that tell more sequences apart, or see from consensus() whose "
            "cluster is certain.",
            public=True,
        )


def _usual_starts(n: int) -> tuple[int, int]:
    """Return how many starts to make in any case, and how many if those end apart."""
    return (6, 6) if n <= _SMALL else (2, 4)


def _end_apart(optima: Sequence[Optimum]) -> bool:
    return max(each.objective for each in optima) > just_above(best_of(optima).objective)


def _medoids_of_sample(view: View, k: int, units: Integers, times: Floats) -> Integers:
    search = MedoidSearch(view.subset(units), times)
    return units[search.swap(search.build(k)).medoids]


def nearest_medoid(view: View, medoids: Integers) -> Integers:
    """Return each unit's cluster, from 0."""
    codes: Integers = view.block(medoids).argmin(axis=0)
    codes[medoids] = np.arange(len(medoids))  # Even where two medoids are at distance 0.
    return codes
