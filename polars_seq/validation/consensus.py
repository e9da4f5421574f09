"""The partition on which many clusterings of reweighted data agree."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from polars_seq.clustering.judging.overlap import adjusted_rand
from polars_seq.clustering.labels import check_k, numbered_by_size
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.arguments import listed
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import check_choice, warn, whole_number
from polars_seq.core.ties import SUM_TIE, first_greatest
from polars_seq.core.typing import Array, Floats, Frame
from polars_seq.deviance.criteria import split_by_weight
from polars_seq.stats.cases import load_cases
from polars_seq.validation.replicates import run_replicates

_STARTS = 5
_PASSES_PER_RUN = 2


def consensus(
    frame: Frame,
    k: int,
    *,
    methods: str | Iterable[str] = "pam",
    replicates: int = 100,
    distance: str | None = None,
    name: str = "cluster",
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add the k clusters on which many clusterings agree, and how certain each person's is.

    Each run clusters everyone under random weights (the Bayesian bootstrap). The runs' clusters
    are matched to each other, and a person joins the one in which most runs put them (Monti et al.
    2003). ``{name}_certainty`` is the share of those runs. ``{name}_agreement``, the same in every
    row, is the result's mean adjusted Rand index with the runs.

    Parameters
    ----------
    methods
        One or several of those of `compare_partitions`.
    replicates
        The runs of each method.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24).seq.om().seq.consensus(3, replicates=20)
    >>> careers.columns[-3:]
    ['cluster', 'cluster_certainty', 'cluster_agreement']
    """
    chosen = listed("methods", methods)
    for method in chosen:
        check_choice("method", method, METHODS)
    replicates = whole_number("replicates", replicates, minimum=2)
    names = [name, f"{name}_certainty", f"{name}_agreement"]
    check_free(frame, names, overwrite=overwrite)
    cases = load_cases(frame, distance)
    k = check_k(k, cases.weight)
    cases.view.require_passes(_PASSES_PER_RUN * replicates * len(chosen), "The consensus")
    cases.row_weights.require_whole("Reweighting")
    alike = split_by_weight(cases).counted()
    unit = np.searchsorted(cases.view.index, alike.view.index)

    def cluster_again(method: str, generator: np.random.Generator) -> Array:
        # The sum of m people's exponential weights is gamma with shape m.
        drawn = generator.standard_gamma(alike.people) * alike.weight / alike.people
        weight = np.bincount(unit, drawn, len(cases)).astype(np.float64)
        (codes,) = partition_codes(cases.view, weight, method, [k], keep=False)
        return codes.astype(np.min_scalar_type(k))

    runs: list[Array] = []
    for method in sorted(chosen):
        run = partial(cluster_again, method)
        runs += run_replicates(
            run, replicates, n_units=len(cases), seed=seed, description="Consensus"
        )
    ends = [_memberships(runs, start, cases.weight, k) for start in runs[:_STARTS]]
    # The mean squared difference from the runs' indicators is 1 - Σ membership².
    best = ends[first_greatest(np.array([(end**2).sum(axis=0) @ cases.weight for end in ends]))]
    codes = best.argmax(axis=0)
    if (found := np.count_nonzero(np.bincount(codes, cases.weight))) < k:
        warn(f"The runs agree on only {found} of the {k} clusters. Choose a smaller k.")
    indices = [adjusted_rand(codes, run, cases.weight, cases.self_weight) for run in runs]
    results = [
        numbered_by_size(codes, cases.weight),
        best.max(axis=0),
        np.full(len(cases), np.mean(indices)),
    ]
    columns = map(cases.per_unit, names, results)
    return add_columns(frame, columns, inputs=cases.inputs, overwrite=overwrite, kind="clusters")


def _memberships(runs: list[Array], start: Array, weight: Floats, k: int) -> Floats:
    """Relabel each run to fit the memberships, and average the runs, until nothing is gained."""
    units = np.arange(len(weight))
    memberships: Floats = (start == np.arange(k)[:, None]).astype(np.float64)
    before = 0.0
    while True:
        weighted = memberships * weight
        votes = np.zeros_like(memberships)
        for run in runs:
            overlap = np.array([np.bincount(run, row, k) for row in weighted])
            _, label = linear_sum_assignment(overlap.T, maximize=True)
            votes[label[run], units] += 1
        memberships = votes / len(runs)
        purity = float((memberships**2).sum(axis=0) @ weight)
        if purity <= before * (1 + SUM_TIE):
            return memberships
        before = purity
