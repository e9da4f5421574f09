"""How well a joint distance, and the clusters made from it, describe each domain."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.arguments import listed
from polars_seq.core.errors import check_choice, whole_number
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.domains.loading import (
    Without,
    correlated_subgroups,
    joint_columns,
    load_domains,
    load_joint,
    require_variation,
    subgroup_table,
    subgroups,
)
from polars_seq.domains.moments import Method, check_options, correlations
from polars_seq.domains.nulls import rebuilding_test
from polars_seq.matrices.handles import resolve_distances
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.permutations import PermutationTest


def joint_fit(
    frame: AnyFrame,
    joint: str | None = None,
    *,
    without: Without = None,
    method: Method = "pearson",
    permutations: int = 0,
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Correlate each domain with a joint distance, and with that distance without each domain.

    Returns ``without, domain, r, ssc, mean_ssc, n, weight, sampled``; ``without`` is null for the
    joint distance itself. ``ssc`` is the sum of the squared correlations of the domains that a run
    keeps.

    Parameters
    ----------
    joint
        A column made by `joint`; by default, the only one.
    without
        Each item is one more run: a domain, or a list left out together. By default, each domain.
    permutations
        Each permutes the domains apart and computes every run's distances again, since a joint
        distance resembles its domains even when they are independent. ``p_value`` and ``null_95``
        are then those of ``ssc``, and ``r_p_value`` and ``r_null_95`` those of ``r``.
    method, by, sample
        As in `mantel`.

    Examples
    --------
    >>> lives = ps.datasets.domains(4, n=100).seq.om(["d1", "d2", "d5"]).seq.joint()
    >>> lives.seq.joint_fit().sort("mean_ssc")["without"][-1]
    'd5_om'
    """
    check_options(method, permutations)
    loaded = load_joint(frame, joint, by)
    runs = loaded.runs(without)
    size = len(loaded.domains)
    groups = correlated_subgroups(loaded.cases, sample, seed)
    joints = [loaded.view_of(run, reread=method == "spearman" and sample is None) for run in runs]
    kept = np.array([[p in run for p in range(size)] for run in runs])

    def fit(domains: list[View], joints: Iterable[View], people: Cases) -> Floats:
        return correlations([*domains, *joints], people, method)[size:, :size]

    def ssc(r: Floats) -> Floats:
        """Return each run's sum of squared correlations, beside each of its domains."""
        return np.broadcast_to((r**2 * kept).sum(axis=-1, keepdims=True), r.shape)

    tables = []
    for group in groups:
        matrix = correlations([*loaded.domain_views, *joints], group, method)
        names = [*loaded.domains, *[loaded.name] * len(runs)]
        require_variation(names, matrix.diagonal(), group)
        r = matrix[size:, :size]  # Runs by domains.
        results = {
            "without": pl.Series([out for out in runs.values() for _ in kept.T], dtype=pl.String),
            "domain": loaded.domains * len(runs),
            "r": r.ravel(),
            "ssc": ssc(r).ravel(),
            "mean_ssc": (ssc(r) / kept.sum(axis=1, keepdims=True)).ravel(),
        }
        tests = {}
        if permutations:
            test = rebuilding_test(fit, loaded, list(runs), group, permutations, seed)
            tests = {"": PermutationTest(ssc(test.observed), ssc(test.null)), "r_": test}
        tables.append(subgroup_table(group, results, tests))
    return pl.concat(tables)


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

    Returns ``without, distance, pseudo_r2_sq, silhouette, k, ceiling, n, weight, sampled``.
    ``without`` is null for the joint distance itself. The row whose ``distance`` is the joint
    column scores a run on its own, reduced distance. ``ceiling`` is the R² of that distance's own
    partition into k clusters; clustering is not optimal, so a joint partition can pass it.

    Parameters
    ----------
    k
        One or several numbers of clusters.
    method
        ``"ward"``, ``"ward_d"``, ``"pam"``, ``"average"`` or ``"complete"``.
    without
        Each item is one more run: a domain, or a list left out together. By default, each domain.
    permutations
        Each permutes the domains apart, then computes and clusters every run's distances again,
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
    loaded = load_joint(frame, joint, by)
    runs = loaded.runs(without)
    names = [*loaded.domains, loaded.name]
    view_of = cache(partial(loaded.view_of, reread=sample is None))
    scores = partial(_scores, method=method, ks=ks, seed=seed)

    def r_squared(domains: list[View], joints: Iterable[View], people: Cases) -> Floats:
        return np.asarray(scores(domains, joints, people)[0])

    tables = []
    for group in subgroups(loaded.cases, sample, seed):
        check_k(max(ks), group.weight)
        people = group.counted()
        r2, silhouette = scores(loaded.domain_views, map(view_of, runs), people)
        require_variation(names, r2.sum(axis=(0, 1)), group)
        ceiling = r2.copy()
        ceiling[..., :-1] = r_squared([], loaded.domain_views, people).T
        run, size, distance = np.indices(r2.shape).reshape(3, -1)
        results = {
            "without": pl.Series(list(runs.values()), dtype=pl.String).gather(run),
            "distance": pl.Series(names).gather(distance),
            "pseudo_r2_sq": r2.ravel(),
            "silhouette": silhouette.ravel(),
            "k": np.array(ks)[size],
            "ceiling": ceiling.ravel(),
        }
        tests = {}
        if permutations:
            tests[""] = rebuilding_test(r_squared, loaded, list(runs), group, permutations, seed)
        tables.append(subgroup_table(group, results, tests))
    return pl.concat(tables)


def dispersion(
    frame: AnyFrame, cluster: str = "cluster", *, distance: Columns | None = None
) -> pl.DataFrame:
    """Return each cluster's spread on each distance.

    The columns are ``cluster, distance, n, weight, dispersion, ratio``. ``dispersion`` is half the
    mean squared distance within the cluster, and ``ratio`` compares it with that of the whole
    sample: near or above 1, the cluster does not describe that domain.

    Parameters
    ----------
    distance
        One or several distance columns. By default, the one that the clusters were made from; or
        all, if that is unknown or is a joint distance, whose clusters are judged on its domains.

    Examples
    --------
    >>> points = pl.DataFrame({"cluster": [1, 1, 2]})
    >>> points.seq.with_matrix([[0, 2, 4], [2, 0, 4], [4, 4, 0]]).seq.dispersion().rows()
    [(1, 'distance', 2.0, 2.0, 1.0, 0.25), (2, 'distance', 1.0, 1.0, 0.0, 0.0)]
    """
    names = resolve_distances(frame, distance, of=[cluster])
    if distance is None and names[0] in joint_columns(frame):
        names = list(handle_keys(frame))
    cases = load_domains(frame, names, groups=[cluster])
    clusters = cases.groups[cluster]
    tables = []
    for name, view in cases.views.items():
        (sums,) = cluster_sums(view, cases.weight, [clusters.codes])
        overall = sums.total(squared=True) / sums.sizes.sum()
        require_variation([name], np.array([overall or np.nan]), None)
        spread = sums.within(squared=True) / np.where(sums.sizes > 0, sums.sizes, np.nan)
        columns = {
            "cluster": clusters.levels,
            "distance": name,
            "n": np.bincount(clusters.codes, cases.people),
            "weight": sums.sizes,
            "dispersion": spread,
            "ratio": spread / overall,
        }
        tables.append(pl.DataFrame(columns).fill_nan(None))
    by_cluster = np.arange(len(names) * len(clusters)).reshape(len(names), -1).T.ravel()
    return pl.concat(tables)[by_cluster]


def cluster_counts(k: int | Iterable[int]) -> list[int]:
    """Return the distinct numbers of clusters that an argument gives, in increasing order."""
    return sorted(whole_number("k", each) for each in listed("k", k))


def _scores(
    domains: list[View],
    joints: Iterable[View],
    people: Cases,
    *,
    method: str,
    ks: Sequence[int],
    seed: int,
) -> Floats:
    """Cluster each of `joints`; score the clusters on each domain, and last on their own distance.

    Returns R², then silhouettes, each as joints by ks by the distances that are scored on.
    """

    def scored(view: View, partitions: list[Integers]) -> list[tuple[float, float]]:
        own = view.subset(people.origin)
        found = cluster_sums(own, people.weight, partitions, people.self_weight)
        return [(sums.r2(squared=True), sums.silhouette()) for sums in found]

    partitions = []
    on_own = []
    for view in joints:  # Each may be computed only now, and dropped before the next.
        distinct, row, _ = view.subset(people.origin).distinct()
        weight = np.bincount(row, people.weight).astype(np.float64)
        # A distance that tells fewer than k people apart gets as many clusters as it can have.
        possible = [k for k in ks if k < len(distinct)]
        found = partition_codes(distinct, weight, method, possible, seed=seed) if possible else []
        own = [codes[row] for codes in found] + [row] * (len(ks) - len(possible))
        partitions += own
        on_own += scored(view, own)
    on_domains = [scored(view, partitions) for view in domains]
    return np.array([*on_domains, on_own]).T.reshape(2, -1, len(ks), len(domains) + 1)
