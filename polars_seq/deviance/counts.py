"""How many cases the criteria flag: in each cluster, and as their settings vary."""

import math
from collections.abc import Iterable
from itertools import product
from typing import get_args

import numpy as np
import polars as pl

from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, check_choice, real_number, whole_number
from polars_seq.core.frames import one_column, read_columns
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.deviance.baselines import Baseline
from polars_seq.deviance.criteria import NOISE, Criteria, Threshold, split_by_weight
from polars_seq.deviance.flags import FLAGS, flag_columns
from polars_seq.sequences.weights import read_weights, weight_columns
from polars_seq.stats.cases import load_cases

# Whether a case is far from its cluster (a), far from its medoid (b), and noise (c).
_OVERLAPS = {
    "a_only": (1, 0, 0),
    "b_only": (0, 1, 0),
    "c_only": (0, 0, 1),
    "a_and_b": (1, 1, 0),
    "a_and_c": (1, 0, 1),
    "b_and_c": (0, 1, 1),
    "all_three": (1, 1, 1),
}


def deviance_summary(
    frame: AnyFrame, cluster: str = "cluster", *, prefix: str = ""
) -> pl.DataFrame:
    """Count the flags of `flag_deviant`, and their overlaps, in each cluster.

    Returns ``cluster``, its people ``n`` and their ``weight``, and the parts of that weight that
    are ``regular``, ``far_from_cluster`` (a), ``far_from_medoid`` (b), ``noise`` (c) and
    ``deviant``, with the last one's ``share``. Then come the seven ways to meet the criteria, which
    exclude each other: ``a_only``, ``b_only``, ``c_only``, ``a_and_b``, ``a_and_c``, ``b_and_c``
    and ``all_three``.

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
    clusters = groups_of(table.get_column(cluster))
    weights = read_weights(table)
    flags = np.array([table.get_column(name).to_numpy() for name in names], dtype=np.bool_)

    def weight_of(rows: Array | slice) -> Floats:
        return group_sums(clusters.codes[rows], weights.values[rows], len(clusters))

    summary = {
        "cluster": clusters.levels,
        "n": group_sums(clusters.codes, weights.people, len(clusters)),
        "weight": weight_of(slice(None)),
        "regular": weight_of(~flags[-1]),
        **dict(zip(FLAGS, map(weight_of, flags), strict=True)),
    }
    return pl.DataFrame(summary).with_columns(
        share=(pl.col("deviant") / pl.col("weight")).fill_nan(None),
        **{
            name: weight_of(np.flatnonzero(np.equal(flags[:3].T, met).all(axis=1)))
            for name, met in _OVERLAPS.items()
        },
    )


def deviance_sweep(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    thresholds: float | str | Iterable[float] | Iterable[str] = (1, 1.25, 1.5, 1.75, 2, 2.5, 3),
    neighbors: int | Iterable[int] = (3, 5, 10),
    quantiles: float | Iterable[float] = (0.8, 0.85, 0.9, 0.95, 0.99),
    baseline: Baseline = "auto",
) -> pl.DataFrame:
    """Count what `flag_deviant` would flag under each combination of settings, in one pass.

    Returns ``threshold``, ``neighbors`` and ``quantile``; the distances that they stand for,
    ``mean_cutoff``, ``medoid_cutoff`` and ``radius``; the people ``n`` and their ``weight``; and
    the parts of that weight that are ``far_from_cluster``, ``far_from_medoid``, ``dissimilar``
    (either), ``noise`` and ``deviant``, with the last one's ``share``.

    Parameters
    ----------
    thresholds
        Each serves as both ``mean_threshold`` and ``medoid_threshold``. Give multiples of the
        mean, or percentiles such as ``["p90", "p95"]``.
    baseline
        As in `flag_deviant`. Where the clusters have their own cut-offs, the table gives the mean
        over the people.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> sweep = careers.seq.deviance_sweep(thresholds=["p80", "p90"], neighbors=5, quantiles=0.95)
    >>> sweep["far_from_cluster"].to_list()
    [40.0, 20.0]
    """
    check_choice("baseline", baseline, get_args(Baseline))
    given = listed("thresholds", thresholds)
    limits = [Threshold.of("thresholds", threshold) for threshold in given]
    if len({limit.is_quantile for limit in limits}) > 1:
        raise SeqError("thresholds mixes multiples of the mean with percentiles. Sweep each alone.")
    ks = [whole_number("neighbors", k) for k in listed("neighbors", neighbors)]
    levels = [real_number("quantiles", q, maximum=1) for q in listed("quantiles", quantiles)]
    cluster = one_column(frame, "cluster", cluster)
    cases = split_by_weight(load_cases(frame, distance, groups=[cluster]))
    criteria = Criteria(cases, cluster, max(ks))
    weight = cases.weight

    noises = []
    for k, quantile in product(ks, levels):
        density = criteria.density(k, quantile, baseline)
        radius = _typical(density.radius, cases.people)
        noises.append((k, quantile, radius, np.flatnonzero(density.codes == NOISE)))
    rows = []
    for threshold, limit in zip(given, limits, strict=True):
        from_cluster, mean_cutoff = criteria.far(criteria.mean_distance, limit, baseline)
        from_medoid, medoid_cutoff = criteria.far(criteria.medoid_distance, limit, baseline)
        either = from_cluster | from_medoid
        cutoffs = {
            "mean_cutoff": _typical(mean_cutoff, cases.people),
            "medoid_cutoff": _typical(medoid_cutoff, cases.people),
        }
        counts = {
            "n": cases.n,
            "weight": weight.sum(),
            "far_from_cluster": weight[from_cluster].sum(),
            "far_from_medoid": weight[from_medoid].sum(),
            "dissimilar": weight[either].sum(),
        }
        rows += [
            {
                "threshold": threshold if limit.is_quantile else limit.value,
                "neighbors": k,
                "quantile": quantile,
                **cutoffs,
                "radius": radius,
                **counts,
                "noise": weight[noise].sum(),
                "deviant": counts["dissimilar"] + weight[noise[~either[noise]]].sum(),
            }
            for k, quantile, radius, noise in noises
        ]
    return (
        pl.DataFrame(rows).fill_nan(None).with_columns(share=pl.col("deviant") / pl.col("weight"))
    )


def _typical(cutoffs: Floats, people: Floats) -> float:
    """Return the one cut-off, or else the mean of those that are defined."""
    defined = ~np.isnan(cutoffs) & (people > 0)
    if not defined.any():
        return math.nan
    first = cutoffs[defined][0]
    return float(first + np.average(cutoffs[defined] - first, weights=people[defined]))
