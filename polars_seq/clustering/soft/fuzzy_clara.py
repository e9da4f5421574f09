"""Fuzzy medoids, on samples, with or without a cluster of noise (Davé 1991).

The objective is the weighted mean of Σ uᵐ d over the clusters. At the best u for given medoids,
that sum is (Σ d^(-1 / (m - 1)))^(1 - m). So swaps of a medoid can be judged directly, as in PAM.
Medoids that no swap improves are also a fixed point of FCMdd's two alternating steps.
"""

import numpy as np

from polars_seq.clustering.around_medoids.pam import local_optima
from polars_seq.clustering.around_medoids.search import IMPROVED, Optimum, best_of, best_of_samples
from polars_seq.clustering.labels import check_k
from polars_seq.clustering.soft.columns import add_soft_clusters, numbered_names, stem_of
from polars_seq.clustering.soft.shares import check_exponent, check_noise, shares_from, with_noise
from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import check_free
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.ties import first_least
from polars_seq.core.typing import Floats, Frame, Integers
from polars_seq.matrices.tasks import stop_if_abandoned
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases

_CANDIDATES_AT_ONCE = 32
_BYTES_PER_PAIR = 12
_BYTES_ALWAYS_ALLOWED = 2**25


def fuzzy_clara(
    frame: Frame,
    k: int,
    *,
    m: float = 1.5,
    noise: float | None = None,
    distance: str | None = None,
    name: str = "cluster",
    prefix: str = "",
    sample: int = 1000,
    starts: int = 5,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add fuzzy clusters around k medoids, for any number of people, from several samples.

    The columns are those of `fanny`. The medoids are the rows with a membership of 1. Each
    sample's medoids are judged on everybody; data with no more distinct sequences than `sample`
    are used whole.

    Parameters
    ----------
    m
        The fuzziness, from 1.01 (almost a partition) to 10.
    noise
        Adds ``membership_noise``, in a cluster at this distance from everyone. People farther
        than that from every medoid belong most to it, and hardly move the medoids. Their
        ``cluster`` is still the nearest medoid's.
    sample
        People drawn for each sample, with chances in proportion to their weights.
    starts
        The number of samples, or of starts on the whole data.

    Examples
    --------
    >>> ps.datasets.careers(100, periods=24).seq.om().seq.fuzzy_clara(2, noise=20).columns[-4:]
    ['cluster', 'membership_1', 'membership_2', 'membership_noise']
    """
    m = check_exponent(m)
    noise = check_noise(noise)
    starts = whole_number("starts", starts)
    stem = stem_of(prefix)
    check_free(frame, [name], overwrite=overwrite)
    cases = load_cases(frame, distance)
    k = check_k(k, cases.weight)
    sample = whole_number("sample", sample, minimum=k)
    names = numbered_names(stem, k, noise=noise is not None)
    check_free(frame, names, overwrite=overwrite, naming="prefix=")
    counted = np.flatnonzero(cases.weight)
    _check_size(min(sample, len(counted)))

    def from_sample(units: Integers, times: Floats, n_starts: int = 1) -> Optimum:
        medoids = units[_Search(cases.view.subset(units), times, m, noise).best(k, n_starts, seed)]
        distances = with_noise(cases.view.block(medoids), noise)
        return Optimum(mean_cost(shares_from(distances, m), distances, cases.weight, m), medoids)

    if len(counted) <= sample:
        best = from_sample(counted, cases.weight[counted], starts)
    else:
        best = best_of_samples(cases.weight, k, sample, starts, random_generator(seed), from_sample)
    shares = shares_from(with_noise(cases.view.block(best.medoids), noise), m)
    return add_soft_clusters(frame, cases, shares, k, name, stem, overwrite=overwrite)


def mean_cost(shares: Floats, distances: Floats, weight: Floats, m: float) -> float:
    """Return the objective: the weighted mean of Σ uᵐ d."""
    return float(np.average((shares**m * distances).sum(axis=0), weights=weight))


def _check_size(n: int) -> None:
    if _BYTES_PER_PAIR * n**2 > max(settings().memory_limit, _BYTES_ALWAYS_ALLOWED):
        raise SeqError(
            f"A sample of {n:,} distinct sequences does not fit the memory limit. Lower sample=, "
            "or raise ps.Config(memory_limit=...)."
        )


class _Search:
    """Swaps of fuzzy medoids on one small view."""

    def __init__(self, view: View, weight: Floats, m: float, noise: float | None) -> None:
        self._view = view
        self._weight = weight
        self._m = m
        closeness = view.square().astype(np.float64)
        # In units of the largest distance no power falls to 0, and an infinite one costs 0.
        unit = closeness.max() or np.float64(1)
        closeness /= unit
        with np.errstate(divide="ignore", over="ignore"):
            closeness **= -1 / (m - 1)
            self._to_noise = 0.0 if noise is None else (noise / unit) ** (-1 / (m - 1))
        self._closeness = closeness

    def best(self, k: int, starts: int, seed: int) -> Integers:
        """Return the best medoids that swaps reach from those of PAM's starts."""
        (crisp,) = local_optima(self._view, self._weight, [k], starts=starts, seed=seed)
        distinct = dict.fromkeys(tuple(each.medoids) for each in crisp)
        return best_of([self._swap(np.array(each)) for each in distinct]).medoids

    def _swap(self, medoids: Integers) -> Optimum:
        """Replace each medoid in turn by the best candidate, until none of them changes."""
        leaving = 0
        n_settled = 0
        while n_settled < len(medoids):
            stop_if_abandoned()
            objectives = self._objectives_beside(np.delete(medoids, leaving))
            candidate = first_least(objectives)
            n_settled += 1
            if objectives[candidate] < objectives[medoids[leaving]] * IMPROVED:
                medoids[leaving] = candidate
                n_settled = 1
            objective = float(objectives[medoids[leaving]])
            leaving = (leaving + 1) % len(medoids)
        return Optimum(objective, np.sort(medoids))

    def _objectives_beside(self, kept: Integers) -> Floats:
        """Return the objective with each unit as one more medoid."""
        objectives = np.empty(len(self._weight))
        with np.errstate(over="ignore"):
            others = self._closeness[kept].sum(axis=0) + self._to_noise
            for top in range(0, len(objectives), _CANDIDATES_AT_ONCE):
                rows = slice(top, top + _CANDIDATES_AT_ONCE)
                costs = 1 / (self._closeness[rows] + others) ** (self._m - 1)
                objectives[rows] = costs @ self._weight
        objectives[kept] = np.inf
        return objectives
