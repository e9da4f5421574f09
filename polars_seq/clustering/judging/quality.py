"""Judging partitions: ten criteria, each case's silhouette, and a comparison of methods and k."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from polars_seq.clustering.judging.criteria import criteria_table
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.arguments import listed
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.frames import (
    column_names,
    one_column,
    only_column,
    optional_columns,
    read_columns,
)
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import AnyFrame, Columns, Floats, Frame
from polars_seq.matrices.handles import resolve_distances
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned, load_cases
from polars_seq.stats.cluster_sums import cluster_sums

_USUAL_KS = range(2, 16)


def quality(
    frame: AnyFrame,
    cluster: Columns = "cluster",
    *,
    distance: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Score each cluster column on each distance column, by ten criteria.

    The numbers are those of R's WeightedCluster, in which a pair weighs the product of its rows'
    weights and a row with itself is a pair too. Each score covers the rows that have both its
    cluster and its distance. A criterion that is undefined, as most are for one cluster, is null.

    Parameters
    ----------
    distance
        By default, the one that the clusters were made from or, if that is unknown, all.
    sample
        Estimate the criteria from this many people.

    Returns
    -------
    polars.DataFrame
        ``partition``, ``distance``, ``k``, the criteria and ``sampled``. Higher is better, but for
        Hubert's C.

        - ``point_biserial``: the correlation of a pair's distance with being in two clusters.
        - ``hubert_gamma``: how much more often a distance within clusters is below one between
          clusters than above it. ``hubert_somers`` also counts the ties, at half their weight.
        - ``hubert_c``: where the sum of the distances within clusters lies between the least (0)
          and the greatest (1) that so many pairs could have.
        - ``silhouette``, ``silhouette_weighted``: the means of `silhouettes`. The first is null
          if a cluster weighs less than 1.
        - ``pseudo_r2``: the share of the discrepancy that the clusters explain; ``pseudo_f``: its
          F ratio (Calinski-Harabasz); ``pseudo_r2_sq``, ``pseudo_f_sq``: on squared distances.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 2, 2]})
    >>> people = people.seq.with_matrix([[0, 4, 5], [4, 0, 1], [5, 1, 0]])
    >>> people.seq.quality().select("k", "hubert_gamma", pl.col("pseudo_r2").round(3)).row(0)
    (2, 1.0, 0.85)
    """
    clusters = column_names(frame, cluster)
    distances = resolve_distances(frame, distance, of=clusters)
    needed = [*clusters, *distances, *weight_columns(frame), *sequence_columns(frame)]
    table = read_columns(frame, needed)
    on_the_same_rows: dict[bytes, list[str]] = {}
    for name in clusters:
        has_value = groups_of(table.get_column(name)).codes >= 0
        on_the_same_rows.setdefault(has_value.tobytes(), []).append(name)
    scores = {}
    for on in distances:
        for names in on_the_same_rows.values():
            cases = load_cases(table, on, groups=names).sample(sample, seed)
            found = criteria_table(cases, on, [cases.groups[name].codes for name in names])
            scores.update({(name, on): found[row] for row, name in enumerate(names)})
    pairs = [(name, on) for name in clusters for on in distances]
    names_table = pl.DataFrame(pairs, schema=["partition", "distance"], orient="row")
    return names_table.hstack(pl.concat(scores[pair] for pair in pairs))


def compare_partitions(
    frame: AnyFrame,
    k: int | Iterable[int] = _USUAL_KS,
    *,
    methods: str | Iterable[str] = ("pam", "ward"),
    distance: Columns | None = None,
    evaluate_on: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Cluster by each method into each number of clusters, and score every partition.

    The partitions are those that `pam`, `ward` and `linkage` add, and they share their passes over
    the distances. Draw the result with ``.seq.plot.quality()``, or read it with `choose_k`.

    Parameters
    ----------
    k
        The numbers of clusters. The default stops at the number of distinct sequences.
    methods
        Any of ``"pam"``, ``"ward"``, ``"ward_d"`` (on plain distances), ``"average"``,
        ``"complete"`` and ``"pam_ward"`` (PAM started from Ward).
    distance
        What to cluster on; by default, every distance column. Each is clustered and scored by
        itself.
    evaluate_on
        Score on these distance columns instead, such as each domain of a joint distance. Only the
        rows that have all of them are clustered and scored.
    sample
        Cluster and score this many people.

    Returns
    -------
    polars.DataFrame
        ``method``, ``k``, the ``distance`` scored on, the criteria of `quality`, and ``sampled``.

    Examples
    --------
    >>> table = ps.datasets.careers(60, periods=24).seq.om().seq.compare_partitions([2, 3])
    >>> table.select("method", "k").rows()
    [('pam', 2), ('pam', 3), ('ward', 2), ('ward', 3)]
    """
    ks = [whole_number("k", each) for each in listed("k", k)]
    chosen = listed("methods", methods)
    for method in chosen:
        check_choice("method", method, METHODS)
    distances = resolve_distances(frame, distance)
    others = optional_columns(frame, evaluate_on)
    if others:
        only_column(distances, "distance", "")
    tables = []
    for source in distances:
        cases = load_aligned(frame, list(dict.fromkeys([source, *others]))).sample(sample, seed)
        if k is _USUAL_KS:
            n_distinct = len(cases.view.distinct()[0])
            ks = [each for each in _USUAL_KS if each <= max(2, n_distinct)]
        tables.append(score_partitions(cases, others or [source], chosen, ks, seed))
    return pl.concat(tables)


def score_partitions(
    cases: Cases, distances: Sequence[str], methods: Sequence[str], ks: Sequence[int], seed: int
) -> pl.DataFrame:
    """Cluster on the cases' first distance, and return the table of `compare_partitions`."""
    view, position, _ = cases.view.distinct()
    if len(view) == len(cases):  # Keep the order of the units, which settles ties.
        view = cases.view
        position = np.arange(len(cases))
    weight = np.bincount(position, cases.weight).astype(np.float64)
    for on in distances:  # Refuse now, not after the clustering.
        cases.views[on].require_passes(1.5, "Scoring the clusters")
    partitions = [
        codes[position]
        for method in methods
        for codes in partition_codes(view, weight, method, ks, seed=seed)
    ]
    tables = []
    for on in distances:
        labels = [(method, k, on) for method in methods for k in ks]
        table = pl.DataFrame(labels, schema=["method", "k", "distance"], orient="row")
        tables.append(table.hstack(criteria_table(cases, on, partitions).drop("k")))
    return pl.concat(tables)


def silhouettes(
    frame: Frame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    weighted: bool = False,
    name: str = "silhouette",
    overwrite: bool = False,
) -> Frame:
    """Add each row's silhouette, (b - a) / max(a, b), from -1 (misplaced) to 1 (well placed).

    a is the row's mean distance to the others in its cluster, and b its least mean distance to
    another cluster. The silhouette is 0 for a lone member, and where a = b = 0.

    Parameters
    ----------
    weighted
        False divides a's weighted sum by the cluster's weight less 1, as for counts of people, and
        gives nulls in a cluster that weighs less than 1. True divides by the whole weight, which
        suits fractional weights. Both use the frame's weights.

    Examples
    --------
    >>> people = pl.DataFrame({"cluster": [1, 2, 2]})
    >>> people = people.seq.with_matrix([[0, 4, 5], [4, 0, 1], [5, 1, 0]])
    >>> people.seq.silhouettes()["silhouette"].to_list()
    [0.0, 0.75, 0.8]
    """
    check_free(frame, [name], overwrite=overwrite)
    cases, widths = unit_silhouettes(frame, cluster, distance, weighted=weighted)
    column = cases.per_unit(name, widths)
    return add_columns(frame, [column], inputs=cases.inputs, overwrite=overwrite)


def unit_silhouettes(
    frame: AnyFrame, cluster: str, distance: str | None, *, weighted: bool
) -> tuple[Cases, Floats]:
    """Return the cases, grouped by the cluster column alone, and each unit's silhouette."""
    check_choice("weighted", weighted, (True, False))
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, groups=[cluster])
    codes = cases.groups[cluster].codes
    if np.count_nonzero(np.bincount(codes, cases.weight)) < 2:
        raise SeqError(
            f"Silhouettes compare clusters, but {cluster!r} has only one (rows of weight 0 do not "
            "count). Give a partition with two or more."
        )
    (sums,) = cluster_sums(cases.view, cases.weight, [codes], cases.self_weight)
    return cases, sums.silhouettes(weighted=weighted)
