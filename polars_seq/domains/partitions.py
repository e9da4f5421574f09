"""How well the clusters of a joint distance describe each domain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.arguments import listed
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import check_choice, whole_number
from polars_seq.core.groups import Groups
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.domains.chance.permuting import least_significant, rebuilding_test
from polars_seq.domains.chance.shared import SharedStates, Tested, load_histories
from polars_seq.domains.loading import (
    JointCases,
    Run,
    Without,
    joint_columns,
    load_domains,
    load_joint,
    require_variation,
    subgroup_table,
    subgroups,
)
from polars_seq.matrices.handles import resolve_distances
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import cluster_sums


def joint_partitions(
    frame: AnyFrame,
    k: int | Iterable[int],
    *,
    joint: str | None = None,
    method: str = "ward",
    without: Without = None,
    permutations: int = 0,
    shared_states: SharedStates = "auto",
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
        for the ``p_value``, ``null_95`` and ``null_mean`` of R².
    shared_states, by, sample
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
    runs = list(loaded.runs(without))
    histories = load_histories(loaded.cases, shared_states, permutations > 0)
    tables = []
    for group in subgroups(loaded.cases, sample, seed):
        check_k(max(ks), group.weight)
        tested = loaded.tested(histories, group, seed)
        typologies = Typologies(loaded, group, method, seed, reread=sample is None)
        tables.append(typologies.table(runs, ks, tested, permutations))
    return pl.concat(tables)


@dataclass(frozen=True, eq=False)
class Typologies:
    """One subgroup's partitions, by run and number of clusters. Each is found once."""

    loaded: JointCases
    group: Cases
    method: str
    seed: int
    reread: bool = True
    """Whether the runs' matrices are worth storing."""
    _views: dict[Run, View] = field(default_factory=dict)
    _codes: dict[tuple[Run, int], Integers] = field(default_factory=dict)

    @property
    def people(self) -> Cases:
        """Those who shape the partitions, and whose units the codes are for."""
        return self.group.counted()

    def view(self, run: Run) -> View:
        """Return a run's distances among the loaded units. A run of one domain has its own."""
        if run not in self._views:
            self._views[run] = self.loaded.view_of(run, reread=self.reread)
        return self._views[run]

    def codes(self, run: Run, ks: Sequence[int]) -> list[Integers]:
        """Return each unit's cluster, for each k."""
        if new := [k for k in ks if (run, k) not in self._codes]:
            found = _clustered(self.view(run), self.people, self.method, new, self.seed)
            self._codes.update(zip([(run, k) for k in new], found, strict=True))
        return [self._codes[run, k] for k in ks]

    def table(
        self,
        runs: Sequence[Run],
        ks: Sequence[int],
        tested: Tested | None = None,
        permutations: int = 0,
    ) -> pl.DataFrame:
        """Return the subgroup's rows of `joint_partitions`."""
        loaded = self.loaded
        names = [*loaded.domains, loaded.name]
        clustered = ((self.view(run), self.codes(run, ks)) for run in runs)
        r2, silhouette = _scores(loaded.domain_views, clustered, self.people)
        require_variation(names, r2.sum(axis=(0, 1)), self.group)
        alone = ((self.view((p,)), self.codes((p,), ks)) for p in loaded.everything)
        ceiling = r2.copy()
        ceiling[..., :-1] = _scores([], alone, self.people)[0].T
        run, size, distance = np.indices(r2.shape).reshape(3, -1)
        results = {
            "without": pl.Series(map(loaded.left_out, runs), dtype=pl.String).gather(run),
            "distance": pl.Series(names).gather(distance),
            "pseudo_r2_sq": r2.ravel(),
            "silhouette": silhouette.ravel(),
            "k": np.array(ks)[size],
            "ceiling": ceiling.ravel(),
        }
        if tested is None or not permutations:
            return subgroup_table(self.group, results, {})

        def r_squared(domains: list[View], joints: Iterable[View], people: Cases) -> Floats:
            again = ((v, _clustered(v, people, self.method, ks, self.seed)) for v in joints)
            return np.asarray(_scores(domains, again, people)[0])

        test = rebuilding_test(r_squared, loaded, runs, tested, permutations, self.seed)
        return subgroup_table(self.group, results, {"": least_significant(test)}, tested)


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
    return dispersion_table(cases.views, cases, cases.groups[cluster])


def dispersion_table(views: Mapping[str, View], cases: Cases, clusters: Groups) -> pl.DataFrame:
    """Return the table of `dispersion`, for views and clusters of the cases' units."""
    tables = []
    for name, view in views.items():
        (sums,) = cluster_sums(view, cases.weight, [clusters.codes])
        overall = sums.total(squared=True) / sums.sizes.sum()
        require_variation([name], np.array([overall or np.nan]), None)
        spread = sums.within(squared=True) / np.where(sums.sizes > 0, sums.sizes, np.nan)
        columns = {
            "cluster": clusters.levels,
            "distance": name,
            "n": np.bincount(clusters.codes, cases.people),
            "weight": sums.sizes * cases.scale,
            "dispersion": spread,
            "ratio": spread / overall,
        }
        tables.append(pl.DataFrame(columns).fill_nan(None))
    by_cluster = np.arange(len(views) * len(clusters)).reshape(len(views), -1).T.ravel()
    return pl.concat(tables)[by_cluster]


def cluster_counts(k: int | Iterable[int]) -> list[int]:
    """Return the distinct numbers of clusters that an argument gives, in increasing order."""
    return sorted(whole_number("k", each) for each in listed("k", k))


def _clustered(
    view: View, people: Cases, method: str, ks: Sequence[int], seed: int
) -> list[Integers]:
    """Return, for each k, the cluster of each of the people's units."""
    distinct, row, _ = view.subset(people.origin).distinct()
    weight = np.bincount(row, people.weight).astype(np.float64)
    # A distance that tells fewer than k people apart gets as many clusters as it can have.
    possible = [k for k in ks if k < len(distinct)]
    found = partition_codes(distinct, weight, method, possible, seed=seed) if possible else []
    return [codes[row] for codes in found] + [row] * (len(ks) - len(possible))


def _scores(
    domains: list[View], clustered: Iterable[tuple[View, list[Integers]]], people: Cases
) -> Floats:
    """Score some distances' partitions on each domain, and last on their own distance.

    Returns R², then silhouettes, each as clustered distances by ks by the distances scored on.
    """

    def scored(view: View, partitions: list[Integers]) -> list[tuple[float, float]]:
        own = view.subset(people.origin)
        found = cluster_sums(own, people.weight, partitions, people.self_weight)
        return [(sums.r2(squared=True), sums.silhouette()) for sums in found]

    partitions = []
    on_own = []
    for view, own in clustered:  # Each may be computed only now, and dropped before the next.
        partitions += own
        on_own += scored(view, own)
    on_domains = [scored(view, partitions) for view in domains]
    return np.array([*on_domains, on_own]).T.reshape(2, -1, len(own), len(domains) + 1)
