"""How well a joint distance stands for each of its domains."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.domains.association import (
    check_options,
    columns_of_test,
    correlated_subgroups,
    require_variation,
)
from polars_seq.domains.loading import Run, Without, grouping_columns, load_joint
from polars_seq.domains.moments import Method, correlations
from polars_seq.domains.nulls import rebuilding_test
from polars_seq.domains.subgroups import Subgroup
from polars_seq.matrices.view import View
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

    Returns ``without, domain, r, ssc, mean_ssc, n``; ``without`` is null for the joint distance
    itself. ``ssc`` is the sum of the squared correlations of the domains that a run keeps.

    Parameters
    ----------
    joint
        A column made by `joint`; by default, the only one.
    without
        Each item is one more run: a domain, or a list left out together. By default, each domain.
    permutations
        Each shuffles the domains apart and computes every run's distances again, since a joint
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
    loaded = load_joint(frame, joint, groups=grouping_columns(frame, by))
    runs, size = loaded.runs(without), len(loaded.domains)
    groups = correlated_subgroups(loaded.cases, sample, seed)
    joints = [loaded.view_of(run, reread=method == "spearman" and sample is None) for run in runs]
    kept = np.array([[p in run.kept for p in range(size)] for run in runs])
    tables = []
    for group in groups:
        matrix = correlations([*loaded.domain_views(), *joints], group, method)
        require_variation([*loaded.domains, *[loaded.name] * len(runs)], matrix.diagonal(), group)
        r = matrix[size:, :size]
        ssc = _ssc(r, kept)
        results = {
            "without": pl.Series(
                [run.without for run in runs for _ in range(size)], dtype=pl.String
            ),
            "domain": loaded.domains * len(runs),
            "r": r.ravel(),
            "ssc": ssc.ravel(),
            "mean_ssc": (ssc / kept.sum(axis=1, keepdims=True)).ravel(),
        }
        tests: dict[str, Any] = {}
        if permutations:
            people = group.tested(loaded.cases, seed)
            statistic = partial(_fit, runs, method)
            test = rebuilding_test(statistic, loaded, runs, people, permutations, seed)
            of_ssc = PermutationTest(_ssc(test.observed, kept), _ssc(test.null, kept))
            tests, of_r = columns_of_test(of_ssc, len(people)), columns_of_test(test, len(people))
            tests |= {"r_p_value": of_r["p_value"], "r_null_95": of_r["null_95"]}
        tables.append(group.table(results, tests))
    return pl.concat(tables)


def _fit(
    runs: Sequence[Run],
    method: Method,
    domains: list[View],
    view_of: Callable[[Run], View],
    group: Subgroup,
) -> Floats:
    """Return the correlations as runs by domains."""
    size = len(domains)
    return correlations([*domains, *map(view_of, runs)], group, method)[size:, :size]


def _ssc(r: Floats, kept: Floats) -> Floats:
    """Return each run's sum of squared correlations, beside each of its domains."""
    return np.broadcast_to((r**2 * kept).sum(axis=-1, keepdims=True), r.shape)
