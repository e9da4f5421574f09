"""Putting new cases into the clusters of an earlier analysis."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_seq.clustering.medoids import find_medoids
from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.frames import one_column, read_columns
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.distances.new_cases import distances_to_rows
from polars_seq.sequences.columns import resolve_sequence, with_time_axis
from polars_seq.stats.cases import load_cases


def assign(
    frame: Frame,
    fitted: AnyFrame,
    *,
    cluster: str = "cluster",
    distance: str | None = None,
    sequence: str | None = None,
    name: str | None = None,
    overwrite: bool = False,
) -> Frame:
    """Add the cluster of `fitted` whose medoid is nearest, and ``{name}_distance`` to that medoid.

    States are matched by label, and the costs are those of `fitted`, never estimated again.

    Parameters
    ----------
    fitted
        A clustered frame, from this process or a `Study`; its medoids' rows alone will do.
    cluster, distance
        Columns of `fitted`.
    sequence
        The new cases' sequence column.
    name
        By default, the same as `cluster`.

    Examples
    --------
    >>> fitted = ps.datasets.careers(100, periods=24).seq.om().seq.pam(3)
    >>> ps.datasets.careers(5, periods=24, seed=1).seq.assign(fitted).columns[-2:]
    ['cluster', 'cluster_distance']
    """
    cluster = one_column(fitted, "cluster", cluster)
    name = cluster if name is None else name
    check_free(frame, [name, f"{name}_distance"], overwrite=overwrite)
    table = read_columns(frame, with_time_axis(frame, resolve_sequence(frame, sequence)))
    cases = load_cases(fitted, distance, groups=[cluster])
    clusters = cases.groups[cluster]
    (entry,) = cases.entries.values()
    rows = cases.view.index[find_medoids(cases.view, clusters, cases.weight)]
    order = np.argsort(rows, kind="stable")  # Ties go to the first medoid, as they do in `pam`.
    distances = distances_to_rows(entry, rows[order], *table.get_columns())
    least = pl.Series(f"{name}_distance", distances.min(axis=1), dtype=pl.Float64).fill_nan(None)
    nearest = pl.Series(order[distances.argmin(axis=1)]).set(least.is_null(), None)
    results = [clusters.levels.gather(nearest).alias(name), least]
    return add_columns(frame, results, inputs=table, overwrite=overwrite, kind="clusters")
