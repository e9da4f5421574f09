"""Whether two domains are more strongly associated in one subgroup than in another."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import column_names
from polars_seq.core.typing import AnyFrame, Columns, Floats
from polars_seq.domains.association import check_options, correlated_subgroups, require_variation
from polars_seq.domains.loading import domain_columns, load_domains
from polars_seq.domains.moments import Method, correlations_without_each

_ALMOST_ONE = 1 - 1e-12


def mantel_difference(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    by: str,
    method: Method = "pearson",
    confidence: float = 0.95,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Compare Mantel correlations between subgroups, with an interval for each difference.

    Returns a row for each pair of domains and of subgroups: ``a, b, group, other, r, r_other,
    difference, conf_low, conf_high, p_value, n, n_other``. The test is two-sided.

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
    names, groupings = domain_columns(frame, distances), column_names(frame, by)
    if len(groupings) > 1:
        raise SeqError(f"by= takes one column here. Combine {listing(groupings)} into one.")
    cases = load_domains(frame, names, groups=groupings)
    groups = correlated_subgroups(cases, sample, seed)
    if len(groups) < 2:
        raise SeqError(f"{groupings[0]!r} has one value, so there are no subgroups to compare.")
    a, b = np.triu_indices(len(names), 1)
    r, errors = np.empty((2, len(groups), len(a)))
    for i, group in enumerate(groups):
        whole, without = correlations_without_each(list(cases.views.values()), group, method)
        require_variation(names, whole.diagonal(), group)
        r[i], errors[i] = whole[a, b], _jackknife_error(_fisher(without[:, a, b]), group.count)

    normal = NormalDist()
    z, reach = _fisher(r), normal.inv_cdf((1 + confidence) / 2) * errors
    below, above = r - np.tanh(z - reach), np.tanh(z + reach) - r
    g, h = (np.tile(side, len(a)) for side in np.triu_indices(len(groups), 1))
    pair = np.repeat(np.arange(len(a)), len(g) // len(a))
    difference = r[g, pair] - r[h, pair]
    spread = np.hypot(errors[g, pair], errors[h, pair]).clip(min=1e-9)
    levels = pl.concat([group.keys[0] for group in groups])
    sizes = np.array([round(group.n) for group in groups], dtype=np.int64)
    sampled = np.array([bool(group.sampled) for group in groups])
    columns = {
        "a": pl.Series(names).gather(a[pair]),
        "b": pl.Series(names).gather(b[pair]),
        "group": levels.gather(g),
        "other": levels.gather(h),
        "r": r[g, pair],
        "r_other": r[h, pair],
        "difference": difference,
        "conf_low": difference - np.hypot(below[g, pair], above[h, pair]),
        "conf_high": difference + np.hypot(above[g, pair], below[h, pair]),
        "p_value": [2 * normal.cdf(-abs(t)) for t in (z[g, pair] - z[h, pair]) / spread],
        "n": sizes[g],
        "n_other": sizes[h],
        **({} if sample is None else {"sampled": sampled[g] | sampled[h]}),
    }
    return pl.DataFrame(columns).fill_nan(None)


def _fisher(r: Floats) -> Floats:
    return np.asarray(np.arctanh(r.clip(-_ALMOST_ONE, _ALMOST_ONE)))


def _jackknife_error(values: Floats, count: Floats) -> Floats:
    mean = np.average(values, axis=0, weights=count)
    variance = np.average((values - mean) ** 2, axis=0, weights=count)
    return np.asarray(np.sqrt((count.sum() - 1) * variance))
