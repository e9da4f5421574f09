"""Whether a partition is only one of several that are as good."""

from dataclasses import dataclass

import numpy as np

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.clustering.around_medoids.pam import local_optima, rival_partitions, tied_share
from polars_seq.clustering.around_medoids.search import Optimum
from polars_seq.clustering.hierarchy.chain import LINKAGES
from polars_seq.clustering.judging.overlap import adjusted_rand
from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.arguments import random_generator
from polars_seq.core.frames import one_column
from polars_seq.core.interface.display import Displayed
from polars_seq.core.typing import AnyFrame, Integers
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.validation.agreement import method_behind

_AS_GOOD = 1e-3
_DIFFERENT = 0.8
_MANY_TIED = 0.1


@dataclass(frozen=True)
class Arbitrariness(Displayed):
    """What `arbitrariness` found. Printing it gives the findings in words."""

    adjusted_rand: float
    """The least agreement with any partition that was found to be as good; 1 if there is none."""
    tied: float | None
    """The share of the weight that is equally near to two medoids; None for a hierarchy."""
    is_arbitrary: bool
    """Whether ``adjusted_rand`` is below 0.8, or a tenth or more is ``tied``."""
    method: str
    explanation: str

    def __str__(self) -> str:
        return self.explanation


def arbitrariness(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    method: str = "auto",
    seed: int = 0,
) -> Arbitrariness:
    """Tell whether the same method could as well have given another partition of the same data.

    For PAM, a rival is a partition whose total distance to the medoids is at most 0.1% higher. It
    comes from another start, or from giving tied people to their other medoid. For a hierarchy,
    it comes from settling tied merges in another order. The search makes 10 tries up to 2,000
    distinct sequences and 2 up to 5,000. Past that, it tries one order of merges, and no start.

    Parameters
    ----------
    method
        The one that made the clusters, as in `stability`; for `clara`, ``"pam"``.

    Examples
    --------
    >>> corners = [[0, 1, 2, 1], [1, 0, 1, 2], [2, 1, 0, 1], [1, 2, 1, 0]]
    >>> square = pl.DataFrame({"id": [1, 2, 3, 4]}).seq.with_matrix(corners).seq.pam(2)
    >>> square.seq.arbitrariness().is_arbitrary
    True
    """
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, groups=[cluster]).counted()
    method = method_behind(cases, cluster, method)
    clusters = cases.groups[cluster]
    n_distinct = len(cases.view.distinct()[0])
    tries = 10 if n_distinct <= 2000 else 2 if n_distinct <= 5000 else 0
    k = min(len(clusters), n_distinct)
    tied = None
    if method in LINKAGES:
        rivals = _other_merges(cases, method, k, max(tries, 1), seed)
    else:
        medoids = find_medoids(cases.view, clusters, cases.weight)
        to_medoids = cases.view.block(medoids)
        objective = float(cases.weight @ to_medoids[clusters.codes, np.arange(len(cases))])
        optima = [Optimum(objective, medoids)]
        if tries:
            optima += local_optima(cases.view, cases.weight, [k], starts=tries, seed=seed)[0]
        rivals = rival_partitions(cases.view, optima, objective * (1 + _AS_GOOD))
        tied = tied_share(to_medoids, cases.weight)
    least = min(
        adjusted_rand(clusters.codes, rival, cases.weight, cases.self_weight) for rival in rivals
    )
    is_arbitrary = least < _DIFFERENT or (tied or 0) >= _MANY_TIED
    return Arbitrariness(least, tied, is_arbitrary, method, _explanation(least, tied, is_arbitrary))


def _other_merges(cases: Cases, method: str, k: int, tries: int, seed: int) -> list[Integers]:
    """Cluster the sequences in random orders, which changes only how ties are settled."""
    view, position, _ = cases.view.distinct()
    weight = np.bincount(position, cases.weight).astype(np.float64)
    rivals = []
    for number in range(tries):
        order = random_generator(seed, number).permutation(len(view))
        (codes,) = partition_codes(view.subset(order), weight[order], method, [k], keep=False)
        rivals.append(codes[np.argsort(order)][position])
    return rivals


def _explanation(least: float, tied: float | None, is_arbitrary: bool) -> str:
    if not is_arbitrary:
        return "No clearly different partition was found that the method could as well have given."
    rival = "Another that fits the distances at least as well, to within 0.1%,"
    if tied is None:
        rival = "Settling tied merges in another order gives one that"
    sentences = [
        "The partition is partly arbitrary.",
        f"{rival} agrees with it at an adjusted Rand index of {least:.2f}, where 1 is full "
        "agreement.",
    ]
    if tied is not None and tied >= 0.01:
        sentences.append(f"{tied:.0%} of the people are equally near to two or more medoids.")
    return " ".join(sentences)
