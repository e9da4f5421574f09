"""How many cases the criteria flag: in each cluster, and as their settings vary."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np
import polars as pl

from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, real_number, whole_number
from polars_seq.core.frames import one_column, read_columns
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.typing import AnyFrame
from polars_seq.deviance.criteria import NOISE, Criteria, members_of
from polars_seq.deviance.flags import FLAGS, flag_columns
from polars_seq.deviance.thresholds import Threshold
from polars_seq.sequences.weights import read_weights, weight_columns
from polars_seq.stats.cases import load_cases

# In the order of the bits far_from_cluster (1), far_from_medoid (2) and noise (4).
_OVERLAPS = ("a_only", "b_only", "a_and_b", "c_only", "a_and_c", "b_and_c", "all_three")


def deviance_summary(
    frame: AnyFrame, cluster: str = "cluster", *, prefix: str = ""
) -> pl.DataFrame:
    """Count the flags of `flag_deviant`, and their overlaps, in each cluster.

    Returns ``cluster``, ``n``, ``regular``, ``far_from_cluster`` (a), ``far_from_medoid`` (b),
    ``noise`` (c), ``deviant`` and its ``share`` of ``n``. Then come the seven ways to meet the
    criteria, which exclude each other: ``a_only``, ``b_only``, ``c_only``, ``a_and_b``,
    ``a_and_c``, ``b_and_c`` and ``all_three``. Counts are weighted.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3).seq.flag_deviant()
    >>> careers.seq.deviance_summary()["deviant"].sum() == careers["deviant"].sum()
    True
    """
    cluster = one_column(frame, "cluster", cluster)
    names = flag_columns(frame, prefix)
    table = read_columns(frame, [cluster, *names, *weight_columns(frame)])
    known = table.select(pl.all_horizontal(pl.selectors.by_name(names).is_not_null())).to_series()
    table = table.filter(known & pl.Series(groups_of(table.get_column(cluster)).codes >= 0))
    clusters, weight = groups_of(table.get_column(cluster)), read_weights(table).values
    flags = [table.get_column(name).to_numpy() for name in names]
    pattern = sum(flag.astype(np.int64) << bit for bit, flag in enumerate(flags))
    counts = group_sums(clusters.codes * 16 + pattern, weight, 16 * len(clusters)).reshape(-1, 16)
    overlaps = dict(zip(_OVERLAPS, (counts[:, 1:8] + counts[:, 9:]).T, strict=True))
    summary = {
        "cluster": clusters.levels,
        "n": counts.sum(axis=1),
        "regular": counts[:, :8].sum(axis=1),
        **{name: counts[:, np.arange(16) >> bit & 1 == 1].sum(1) for bit, name in enumerate(FLAGS)},
    }
    share = (pl.col("deviant") / pl.col("n")).fill_nan(None)
    order = sorted(overlaps, key=lambda name: (_OVERLAPS.index(name) + 1).bit_count())
    return pl.DataFrame(summary).with_columns(
        share.alias("share"), *(pl.Series(name, overlaps[name]) for name in order)
    )


def deviance_sweep(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    thresholds: float | str | Iterable[float] | Iterable[str] = (1, 1.25, 1.5, 1.75, 2, 2.5, 3),
    neighbors: int | Iterable[int] = (3, 5, 10),
    quantiles: float | Iterable[float] = (0.8, 0.85, 0.9, 0.95, 0.99),
) -> pl.DataFrame:
    """Count what `flag_deviant` would flag under each combination of settings, in one pass.

    Returns ``threshold``, ``neighbors`` and ``quantile``; the distances that they stand for,
    ``mean_cutoff``, ``medoid_cutoff`` and ``radius``; and the weighted counts ``n``,
    ``far_from_cluster``, ``far_from_medoid``, ``dissimilar`` (either), ``noise`` and ``deviant``,
    with the last one's ``share``.

    Parameters
    ----------
    thresholds
        Each serves as both ``mean_threshold`` and ``medoid_threshold``. Give multiples of the
        mean, or percentiles such as ``["p90", "p95"]``.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> sweep = careers.seq.deviance_sweep(thresholds=["p80", "p90"], neighbors=5, quantiles=0.95)
    >>> sweep["far_from_cluster"].to_list()
    [40.0, 20.0]
    """
    given = listed("thresholds", thresholds)
    limits = [Threshold.of("thresholds", threshold) for threshold in given]
    if len({limit.is_quantile for limit in limits}) > 1:
        raise SeqError("thresholds mixes multiples of the mean with percentiles. Sweep each alone.")
    ks = [whole_number("neighbors", k) for k in listed("neighbors", neighbors)]
    levels = [real_number("quantiles", q, maximum=1) for q in listed("quantiles", quantiles)]
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, groups=[cluster])
    members, _ = members_of(cases)
    criteria, weight = Criteria(cases.view, cases.groups[cluster], members, max(ks)), members.weight

    noises = []
    for k, quantile in product(ks, levels):
        density = criteria.density(k, quantile)
        noises.append((k, quantile, density.radius, np.flatnonzero(density.codes == NOISE)))
    rows = []
    for threshold, limit in zip(given, limits, strict=True):
        from_cluster, mean_cutoff = criteria.far(criteria.mean_distance, limit)
        from_medoid, medoid_cutoff = criteria.far(criteria.medoid_distance, limit)
        either = from_cluster | from_medoid
        counts = {
            "n": weight.sum(),
            "far_from_cluster": weight[from_cluster].sum(),
            "far_from_medoid": weight[from_medoid].sum(),
            "dissimilar": weight[either].sum(),
        }
        rows += [
            {
                "threshold": threshold if limit.is_quantile else limit.value,
                "neighbors": k,
                "quantile": quantile,
                "mean_cutoff": mean_cutoff,
                "medoid_cutoff": medoid_cutoff,
                "radius": radius,
                **counts,
                "noise": weight[noise].sum(),
                "deviant": counts["dissimilar"] + weight[noise[~either[noise]]].sum(),
            }
            for k, quantile, radius, noise in noises
        ]
    return pl.DataFrame(rows).fill_nan(None).with_columns(share=pl.col("deviant") / pl.col("n"))
