"""How well the map of a joint distance describes each domain."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.describe.similarity.mds import check_dimensions, mds_points
from polars_seq.domains.loading import (
    JointCases,
    Run,
    Without,
    load_joint,
    require_variation,
    subgroup_table,
    subgroups,
)
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.pair_sums import total_sums


def joint_mds(
    frame: AnyFrame,
    dimensions: int = 3,
    *,
    joint: str | None = None,
    without: Without = (),
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Scale a joint distance as `mds` does, and score the axes on every domain.

    Returns ``without, distance, dimensions, pseudo_r2_sq, ceiling, n, weight, sampled``.
    ``pseudo_r2_sq`` is the share of a distance's sum of squares that the first so many axes
    explain, and ``ceiling`` the share that as many of its own do. Edit distances are not
    Euclidean, so a share can pass 1.

    Parameters
    ----------
    dimensions
        The most axes to score.
    without
        As in `joint_partitions`, but by default no domain is left out.
    by, sample
        As in `mantel`.

    Examples
    --------
    >>> lives = ps.datasets.domains(4, n=100).seq.om(["d1", "d2", "d3", "d5"]).seq.joint()
    >>> lives.seq.joint_mds(1).sort("pseudo_r2_sq")["distance"][0]
    'd5_om'
    """
    dimensions = check_dimensions(dimensions)
    loaded = load_joint(frame, joint, by)
    runs = list(loaded.runs(without))
    view_of = cache(partial(loaded.view_of, reread=sample is None))
    groups = subgroups(loaded.cases, sample, seed)
    return pl.concat([mds_table(loaded, runs, view_of, group, dimensions) for group in groups])


def mds_table(
    loaded: JointCases,
    runs: Sequence[Run],
    view_of: Callable[[Run], View],
    group: Cases,
    dimensions: int,
) -> pl.DataFrame:
    """Return one subgroup's rows of `joint_mds`."""
    people = group.counted()
    names = [*loaded.domains, loaded.name]

    def axes_of(view: View) -> Floats:
        distinct, row, _ = view.subset(people.origin).distinct()
        weight = np.bincount(row, people.weight).astype(np.float64)
        return mds_points(distinct, weight, dimensions)[row]

    shares = []
    for run in runs:
        axes = axes_of(view_of(run))
        shares.append([_explained(v, people, axes) for v in (*loaded.domain_views, view_of(run))])
    r2 = np.transpose(shares, (0, 2, 1))  # Runs by dimensions by distances.
    require_variation(names, r2.sum(axis=(0, 1)), group)
    ceiling = r2.copy()
    own = [_explained(view, people, axes_of(view)) for view in loaded.domain_views]
    ceiling[..., :-1] = np.transpose(own)
    run_of, axis, distance = np.indices(r2.shape).reshape(3, -1)
    results = {
        "without": pl.Series(map(loaded.left_out, runs), dtype=pl.String).gather(run_of),
        "distance": pl.Series(names).gather(distance),
        "dimensions": axis + 1,
        "pseudo_r2_sq": r2.ravel(),
        "ceiling": ceiling.ravel(),
    }
    return subgroup_table(group, results, {})


def _explained(view: View, people: Cases, axes: Floats) -> Floats:
    """Return the share of a view's sum of squares that the first 1, 2... axes explain.

    This is distance-based regression. A centred axis x explains -Σ wᵢwⱼxᵢxⱼd² / (2 Σ wx²) of the
    total Σ wᵢwⱼd² / (2 Σ w), and the axes are uncorrelated, so their shares add up.
    """
    weight = people.weight
    columns = np.column_stack([np.ones(len(weight)), axes])
    vectors = weight[:, None] * columns
    forms = (vectors * total_sums(view.subset(people.origin), vectors.T, squared=True)).sum(axis=0)
    norms = (vectors * columns).sum(axis=0)
    parts = forms / np.where(norms > 0, norms, np.inf)
    return np.asarray(-parts[1:].cumsum() / (parts[0] or np.nan))
