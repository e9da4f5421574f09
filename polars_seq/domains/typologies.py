"""How well clusters from a joint distance describe each domain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.domains.association import columns_of_test, require_variation
from polars_seq.domains.loading import Run, Without, grouping_columns, load_domains, load_joint
from polars_seq.domains.nulls import rebuilding_test
from polars_seq.domains.subgroups import Subgroup, subgroups
from polars_seq.matrices.handles import resolve_distances
from polars_seq.matrices.view import View
from polars_seq.stats.cluster_sums import ClusterSums, cluster_sums


def joint_partitions(
    frame: AnyFrame,
    k: int | Iterable[int],
    *,
    joint: str | None = None,
    method: str = "ward",
    without: Without = None,
    permutations: int = 0,
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Cluster on a joint distance, and on it without some domains; score each on every domain.

    Returns ``without, distance, pseudo_r2_sq, silhouette, k, ceiling, n``. ``without`` is null for
    the joint distance itself. The row whose ``distance`` is the joint column scores a run on its
    own, reduced distance. ``ceiling`` is the R² of that distance's own partition into k clusters;
    clustering is not optimal, so a joint partition can pass it.

    Parameters
    ----------
    k
        One or several numbers of clusters.
    method
        ``"ward"``, ``"ward_d"``, ``"pam"``, ``"average"`` or ``"complete"``.
    without
        Each item is one more run: a domain, or a list left out together. By default, each domain.
    permutations
        Each shuffles the domains apart, then computes and clusters every run's distances again,
        for the ``p_value`` and ``null_95`` of R².
    by, sample
        As in `mantel`.

    Examples
    --------
    >>> lives = ps.datasets.domains(4, n=100).seq.om(["d1", "d2", "d5"]).seq.joint()
    >>> lives.seq.joint_partitions(5, without=[]).sort("pseudo_r2_sq")["distance"][0]
    'd5_om'
    """
    ks = cluster_counts(k)
    check_choice("method", method, METHODS)
    whole_number("permutations", permutations, minimum=0)
    loaded = load_joint(frame, joint, groups=grouping_columns(frame, by))
    runs, names = loaded.runs(without), [*loaded.domains, loaded.name]
    view_of = cache(partial(loaded.view_of, reread=sample is None))
    cluster = partial(_partitions, method=method, ks=ks, seed=seed)
    tables = []
    for group in subgroups(loaded.cases, sample, seed):
        check_k(max(ks), group.weight)
        domains = loaded.domain_views()
        r2, silhouette = _scores(runs, cluster, domains, view_of, group)
        require_variation(names, r2.sum(axis=(0, 1)), group)
        ceiling = r2.copy()
        for p, view in enumerate(domains):
            own = _scored(view, group, cluster(view, group))
            ceiling[:, :, p] = [sums.r2(squared=True) for sums in own]
        run, size, distance = np.indices(r2.shape).reshape(3, -1)
        results = {
            "without": pl.Series([each.without for each in runs], dtype=pl.String).gather(run),
            "distance": pl.Series(names).gather(distance),
            "pseudo_r2_sq": r2.ravel(),
            "silhouette": silhouette.ravel(),
            "k": np.array(ks)[size],
            "ceiling": ceiling.ravel(),
        }
        tests: dict[str, Any] = {}
        if permutations:
            people = group.tested(loaded.cases, seed)
            test = rebuilding_test(
                lambda *shuffled: _scores(runs, cluster, *shuffled)[0],
                *(loaded, runs, people, permutations, seed),
            )
            tests = columns_of_test(test, len(people))
        tables.append(group.table(results, tests))
    return pl.concat(tables)


def dispersion(
    frame: AnyFrame, cluster: str = "cluster", *, distance: Columns | None = None
) -> pl.DataFrame:
    """Return each cluster's spread on each distance: ``cluster, distance, n, dispersion, ratio``.

    ``dispersion`` is half the mean squared distance within the cluster, and ``ratio`` compares it
    with that of the whole sample: near or above 1, the cluster does not describe that domain.

    Parameters
    ----------
    distance
        One or several distance columns; by default, all.

    Examples
    --------
    >>> points = pl.DataFrame({"cluster": [1, 1, 2]})
    >>> points.seq.with_matrix([[0, 2, 4], [2, 0, 4], [4, 4, 0]]).seq.dispersion().rows()
    [(1, 'distance', 2.0, 1.0, 0.25), (2, 'distance', 1.0, 0.0, 0.0)]
    """
    names = resolve_distances(frame, distance)
    cases = load_domains(frame, names, groups=[cluster])
    clusters, tables = cases.groups[cluster], []
    for name, view in cases.views.items():
        (sums,) = cluster_sums(view, cases.weight, [clusters.codes])
        overall = sums.total(squared=True) / sums.sizes.sum()
        require_variation([name], np.array([overall or np.nan]), None)
        spread = sums.within(squared=True) / np.where(sums.sizes > 0, sums.sizes, np.nan)
        columns = {
            "cluster": clusters.levels,
            "distance": name,
            "n": np.bincount(clusters.codes, cases.people),
            "dispersion": spread,
            "ratio": spread / overall,
        }
        tables.append(pl.DataFrame(columns).fill_nan(None))
    by_cluster = np.arange(len(names) * len(clusters)).reshape(len(names), -1).T.ravel()
    return pl.concat(tables)[by_cluster]


def cluster_counts(k: int | Iterable[int]) -> list[int]:
    """Return the distinct numbers of clusters that an argument gives, in increasing order."""
    several = isinstance(k, Iterable) and not isinstance(k, str)
    ks = sorted({whole_number("k", each) for each in (k if several else [k])})  # type: ignore[union-attr]
    if not ks:
        raise SeqError("k is empty. Give a number of clusters, or several as in range(2, 11).")
    return ks


def _partitions(
    view: View, group: Subgroup, *, method: str, ks: Sequence[int], seed: int
) -> list[Integers]:
    """Cluster a subgroup's units on one distance; into fewer, if it tells fewer than k apart."""
    distinct, row = np.unique(view.index[group.units], return_inverse=True)
    weight = np.bincount(row, group.weight).astype(np.float64)
    possible = sorted({min(k, len(distinct)) for k in ks})
    found = partition_codes(View(view.matrix, distinct), weight, method, possible, seed=seed)
    return [found[possible.index(min(k, len(distinct)))][row] for k in ks]


def _scored(view: View, group: Subgroup, partitions: Sequence[Integers]) -> list[ClusterSums]:
    return cluster_sums(view.subset(group.units), group.weight, partitions, group.self_weight)


def _scores(
    runs: Sequence[Run],
    cluster: Callable[[View, Subgroup], list[Integers]],
    domains: list[View],
    view_of: Callable[[Run], View],
    group: Subgroup,
) -> Floats:
    """Return R², then silhouettes, as runs by ks by the domains and the run's own distance."""
    partitions, on_own = [], []
    for view in map(view_of, runs):
        found = cluster(view, group)
        partitions += found
        on_own += _statistics(_scored(view, group, found))
    on_domains = [_statistics(_scored(view, group, partitions)) for view in domains]
    return np.array([*on_domains, on_own]).T.reshape(2, len(runs), -1, len(domains) + 1)


def _statistics(scored: list[ClusterSums]) -> list[tuple[float, float]]:
    return [(sums.r2(squared=True), sums.silhouette()) for sums in scored]
