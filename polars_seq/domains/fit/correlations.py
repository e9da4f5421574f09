"""How well a joint distance stands for each of its domains."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.domains.loading import Without, load_joint
from polars_seq.domains.moments import Method, check_options, correlations
from polars_seq.domains.nulls import rebuilding_test
from polars_seq.domains.subgroups import correlated_subgroups, require_variation, subgroup_table
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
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
    kept = np.array([[p in run.kept for p in range(size)] for run in runs])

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
            "without": pl.Series([run.without for run in runs for _ in kept.T], dtype=pl.String),
            "domain": loaded.domains * len(runs),
            "r": r.ravel(),
            "ssc": ssc(r).ravel(),
            "mean_ssc": (ssc(r) / kept.sum(axis=1, keepdims=True)).ravel(),
        }
        tests = {}
        if permutations:
            test = rebuilding_test(fit, loaded, runs, group, permutations, seed)
            tests = {"": PermutationTest(ssc(test.observed), ssc(test.null)), "r_": test}
        tables.append(subgroup_table(group, results, tests))
    return pl.concat(tables)
