"""Whether subgroups differ in how strongly their domains are associated."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from polars_seq.core.errors import SeqError, real_number, warn
from polars_seq.core.frames import one_column
from polars_seq.core.groups import members_of
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.domains.chance.shared import SharedStates, load_histories
from polars_seq.domains.loading import (
    FEWEST_PEOPLE,
    correlated_subgroups,
    domain_columns,
    load_domains,
    require_variation,
    sizes_of,
)
from polars_seq.domains.moments import (
    Method,
    check_options,
    correlations_without_each,
)
from polars_seq.stats.cases import Cases
from polars_seq.stats.pooling import pooled_by, pooled_tests, rubins_rules

_ALMOST_ONE = 1 - 1e-12  # Fisher's z is infinite at 1.
_LEAST_ERROR = 1e-9  # So two perfect correlations differ by 0 errors, not by 0 / 0.


def _pooled(tables: list[pl.DataFrame], arguments: Mapping[str, Any]) -> pl.DataFrame:
    """Apply Rubin's rules to each side of the interval, and to the signed normal scores."""
    pooled = pooled_tests(tables, arguments)
    difference, low, high, p_value = (
        np.array([table[name].to_numpy() for table in tables])
        for name in ("difference", "conf_low", "conf_high", "p_value")
    )
    level = (1 + arguments["confidence"]) / 2

    def with_between(within: Floats, values: Floats) -> tuple[Floats, Floats]:
        return rubins_rules(within, values.var(axis=0, ddof=1), within + np.inf, len(tables))

    columns = {}
    for name, end, sign in (("conf_low", low, -1), ("conf_high", high, 1)):
        within = (((end - difference) / special.ndtri(level)) ** 2).mean(axis=0)
        error, freedom = with_between(within, difference)
        columns[name] = difference.mean(axis=0) + sign * special.stdtrit(freedom, level) * error
    scores = -np.sign(difference) * special.ndtri(p_value.clip(min=np.finfo(float).tiny) / 2)
    error, freedom = with_between(np.ones(pooled.height), scores)
    columns["p_value"] = 2 * special.stdtr(freedom, -np.abs(scores.mean(axis=0)) / error)
    return pooled.with_columns(pl.DataFrame(columns, nan_to_null=True))


@pooled_by(_pooled)
def mantel_difference(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    by: str,
    method: Method = "pearson",
    confidence: float = 0.95,
    shared_states: SharedStates = "auto",
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Compare Mantel correlations between subgroups, with an interval for each difference.

    Returns a row for each pair of domains and of subgroups: ``a, b, group, other, r, r_other,
    difference, conf_low, conf_high, p_value, n, weight, n_other, weight_other, sampled``. The test
    is two-sided. People with a null in `by` are left out.

    Subgroups that differ in drop-out, gaps or deaths would differ in ``r`` for that alone. So where
    the domains share those, as in `mantel`, ``r`` is over the pairs of people who have the same.

    Each correlation's error comes from leaving out one person at a time (the jackknife, on
    Fisher's z; ranks stay as they are), and the two are combined by Zou's method. The interval is
    null if a subgroup's variation rests on one person. Other arguments are as in `cronbach`.

    Examples
    --------
    >>> lives = ps.datasets.domains(1, n=100).seq.om(["d1", "d2"])
    >>> halves = lives.with_columns(odd=pl.col("id") % 2)
    >>> halves.seq.mantel_difference(by="odd").select("group", "other", "n", "n_other").rows()
    [(0, 1, 50, 50)]
    """
    check_options(method, 0)
    if real_number("confidence", confidence, maximum=1, positive=True) == 1:
        raise SeqError("confidence must be below 1, such as 0.95.")
    names = domain_columns(frame, distances)
    by = one_column(frame, "by", by)
    cases = load_domains(frame, names, sort=True, groups=[by])
    views = [cases.views[name] for name in names]
    groups = correlated_subgroups(cases, sample, seed)
    if len(groups) < 2:
        raise SeqError(f"{by!r} has one value, so there are no subgroups to compare.")
    a, b = np.triu_indices(len(names), 1)
    histories = load_histories(cases, shared_states, True)
    assert histories is not None
    r, errors = np.full((2, len(groups), len(a)), np.nan)
    for i, group in enumerate(groups):
        people = group.counted()
        stratum = histories.strata(people, seed)
        strata = _large_enough(people, stratum)
        if not strata:
            warn(
                "In one subgroup, no three people have the same shared gaps or states, so it has "
                "no correlation to compare. Impute the gaps, or use coarsen() or window().",
                public=True,
            )
            continue
        whole, without, count = correlations_without_each(views, strata, method)
        if not np.ptp(stratum):
            require_variation(names, whole.diagonal(), group)
        r[i] = whole[a, b]
        # The jackknife's variance is n - 1 times that of the n values that leave out one person.
        values = _fisher(without[:, a, b])
        deviations = values - np.average(values, axis=0, weights=count)
        errors[i] = np.sqrt((count.sum() - 1) * np.average(deviations**2, axis=0, weights=count))

    normal = NormalDist()
    z = _fisher(r)
    margin = normal.inv_cdf((1 + confidence) / 2) * errors
    below = r - np.tanh(z - margin)
    above = np.tanh(z + margin) - r
    # A row for each pair of domains, and within it for each two subgroups g and h.
    g, h = np.tile(np.triu_indices(len(groups), 1), len(a))
    pair = np.repeat(np.arange(len(a)), len(g) // len(a))
    difference = r[g, pair] - r[h, pair]
    error = np.hypot(errors[g, pair], errors[h, pair]).clip(min=_LEAST_ERROR)
    levels = pl.concat([group.groups[by].levels for group in groups])
    sizes = pl.DataFrame([sizes_of(group) for group in groups])
    columns = {
        "a": pl.Series(names).gather(a[pair]),
        "b": pl.Series(names).gather(b[pair]),
        "group": levels.gather(g),
        "other": levels.gather(h),
        "r": r[g, pair],
        "r_other": r[h, pair],
        "difference": difference,
        # Zou's method: each end combines the two intervals' margins on the sides that move it.
        "conf_low": difference - np.hypot(below[g, pair], above[h, pair]),
        "conf_high": difference + np.hypot(above[g, pair], below[h, pair]),
        "p_value": [2 * normal.cdf(-abs(t)) for t in (z[g, pair] - z[h, pair]) / error],
        **{name: sizes[name][g] for name in ("n", "weight")},
        **{f"{name}_other": sizes[name][h] for name in ("n", "weight")},
        "sampled": sizes["sampled"][g] | sizes["sampled"][h],
    }
    return pl.DataFrame(columns).fill_nan(None)


def _large_enough(people: Cases, stratum: Integers) -> list[Cases]:
    """Return the strata that have pairs to correlate."""
    members = members_of(stratum, int(stratum.max()) + 1)
    counts = people.row_weights.people
    return [people.keep(rows) for rows in members if counts[rows].sum() >= FEWEST_PEOPLE]


def _fisher(r: Floats) -> Floats:
    return np.asarray(np.arctanh(r.clip(-_ALMOST_ONE, _ALMOST_ONE)))
