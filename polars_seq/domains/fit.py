"""How well a joint distance describes each domain."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.domains.chance.permuting import least_significant, rebuilding_test
from polars_seq.domains.chance.shared import SharedStates, Tested, load_histories
from polars_seq.domains.loading import (
    JointCases,
    Run,
    Without,
    correlated_subgroups,
    load_joint,
    require_variation,
    subgroup_table,
)
from polars_seq.domains.moments import Method, check_options, correlations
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
    shared_states: SharedStates = "auto",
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
        distance resembles its domains even when they are independent. ``p_value``, ``null_95``
        and ``null_mean`` are then those of ``ssc``, and the same after ``r_`` those of ``r``.
    method, shared_states, by, sample
        As in `mantel`.

    Examples
    --------
    >>> lives = ps.datasets.domains(4, n=100).seq.om(["d1", "d2", "d5"]).seq.joint()
    >>> lives.seq.joint_fit().sort("mean_ssc")["without"][-1]
    'd5_om'
    """
    check_options(method, permutations)
    loaded = load_joint(frame, joint, by)
    runs = list(loaded.runs(without))
    groups = correlated_subgroups(loaded.cases, sample, seed)
    joints = [loaded.view_of(run, reread=method == "spearman" and sample is None) for run in runs]
    histories = load_histories(loaded.cases, shared_states, permutations > 0)
    tables = []
    for group in groups:
        tested = loaded.tested(histories, group, seed)
        tables.append(fit_table(loaded, runs, joints, group, tested, method, permutations, seed))
    return pl.concat(tables)


def fit_table(
    loaded: JointCases,
    runs: Sequence[Run],
    joints: Sequence[View],
    group: Cases,
    tested: Tested | None,
    method: Method,
    permutations: int,
    seed: int,
) -> pl.DataFrame:
    """Return one subgroup's rows of `joint_fit`, given each run's view."""
    size = len(loaded.domains)
    kept = np.array([[p in run for p in range(size)] for run in runs])

    def fit(domains: list[View], joints: Iterable[View], people: Cases) -> Floats:
        return correlations([*domains, *joints], people, method)[size:, :size]

    def ssc(r: Floats) -> Floats:
        """Return each run's sum of squared correlations, beside each of its domains."""
        return np.broadcast_to((r**2 * kept).sum(axis=-1, keepdims=True), r.shape)

    matrix = correlations([*loaded.domain_views, *joints], group, method)
    require_variation([*loaded.domains, *[loaded.name] * len(runs)], matrix.diagonal(), group)
    r = matrix[size:, :size]  # Runs by domains.
    left_out = [loaded.left_out(run) for run in runs for _ in range(size)]
    results = {
        "without": pl.Series(left_out, dtype=pl.String),
        "domain": loaded.domains * len(runs),
        "r": r.ravel(),
        "ssc": ssc(r).ravel(),
        "mean_ssc": (ssc(r) / kept.sum(axis=1, keepdims=True)).ravel(),
    }
    if tested is None or not permutations:
        return subgroup_table(group, results, {})
    test = rebuilding_test(fit, loaded, runs, tested, permutations, seed)
    of_ssc = PermutationTest(ssc(test.observed), ssc(test.null))
    tests = {"": least_significant(of_ssc), "r_": least_significant(test)}
    return subgroup_table(group, results, tests, tested)
