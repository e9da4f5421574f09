"""How strongly domains are associated: Mantel correlations, and what is derived from them."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.frames import one_column, optional_columns
from polars_seq.core.ties import SUM_TIE, first_greatest
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats
from polars_seq.domains.loading import (
    correlated_subgroups,
    domain_columns,
    load_domains,
    require_variation,
    sizes_of,
    subgroup_table,
)
from polars_seq.domains.moments import (
    Method,
    check_options,
    correlations,
    correlations_without_each,
)
from polars_seq.domains.nulls import correlation_test
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import PermutationTest

_ALMOST_ONE = 1 - 1e-12  # Fisher's z is infinite at 1.
_LEAST_ERROR = 1e-9  # So two perfect correlations differ by 0 errors, not by 0 / 0.


def mantel(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Correlate distance columns over all the pairs of people: ``a, b, r, p_value``.

    A pair weighs the product of its people's weights. Only people who have every column count:
    ``n, weight, sampled`` follow, with their number and their total weight.

    Parameters
    ----------
    distances
        By default, all the distance columns.
    method
        ``"pearson"``, or ``"spearman"`` with weighted average ranks.
    permutations
        How often to permute people for a one-sided test; with 0, ``p_value`` is null. A test adds
        ``null_95``, which independent domains exceed one time in twenty, and ``n_tested``: past
        5,000 people it uses a random 5,000, while ``r`` still uses everyone.
    by
        Columns whose subgroups are analysed apart; nulls are one more, the last.
        `mantel_difference` compares subgroups.
    sample
        Use a random sample of this many people from each subgroup.

    Examples
    --------
    >>> lives = ps.datasets.domains(1, n=100).seq.om(["d1", "d2"])
    >>> lives.seq.mantel(permutations=99).select("a", "b", "p_value", "n").rows()
    [('d1_om', 'd2_om', 0.01, 100)]
    """
    names = domain_columns(frame, distances, joints=True)
    found = associations(frame, names, method, permutations, by, sample, seed)
    return pl.concat([each.mantel() for each in found])


def cronbach(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Return Cronbach's alpha of the domains, and without each: ``without, alpha``.

    ``without`` is null for all the domains. Alpha rises without the odd one out, and is null for
    a single domain. `distances` defaults to all that are not joint. The options, and the
    columns ``n, weight, sampled``, are as in `mantel`.

    Examples
    --------
    >>> lives = ps.datasets.domains(4, n=100).seq.om(["d1", "d2", "d5"])
    >>> lives.seq.cronbach().sort("alpha")["without"][-1]
    'd5_om'
    """
    names = domain_columns(frame, distances)
    found = associations(frame, names, method, permutations, by, sample, seed)
    return pl.concat([each.cronbach() for each in found])


def domain_pca(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Return the principal components of the Mantel correlations, which show blocks of domains.

    The columns are ``component, eigenvalue, share, domain, loading, n, weight, sampled``. A
    component's largest loading is positive, and tests are of its eigenvalue. Arguments are as in
    `cronbach`.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=100).seq.om(cs.matches(r"^d\\d$"))
    >>> lives.seq.domain_pca().filter(pl.col("eigenvalue") > 1)["component"].n_unique()
    2
    """
    names = domain_columns(frame, distances)
    found = associations(frame, names, method, permutations, by, sample, seed)
    return pl.concat([each.components() for each in found])


@dataclass(frozen=True, eq=False)
class Association:
    """One subgroup's correlation matrix and its null distribution, from which the tables follow."""

    names: list[str]
    group: Cases
    r: Floats
    test: PermutationTest | None

    def mantel(self) -> pl.DataFrame:
        a, b = np.triu_indices(len(self.names), 1)
        names = pl.Series(self.names)
        results = {"a": names[a], "b": names[b], "r": self.r[a, b], "p_value": np.nan}
        return self._table(results, lambda r: r[..., a, b])

    def cronbach(self) -> pl.DataFrame:
        return self._table({"without": [None, *self.names], "alpha": alphas(self.r)}, alphas)

    def components(self) -> pl.DataFrame:
        size = len(self.names)
        values, loadings = principal_components(self.r)
        results = {
            "component": np.repeat(np.arange(1, size + 1), size),
            "eigenvalue": np.repeat(values, size),
            "share": np.repeat(values / size, size),
            "domain": self.names * size,
            "loading": loadings.T.ravel(),
        }
        return self._table(results, lambda r: _eigenvalues(r).repeat(size, axis=-1))

    def _table(self, results: dict[str, Any], statistic: Callable[[Floats], Array]) -> pl.DataFrame:
        """Return the results with the test of a statistic of the correlations, if there is one."""
        tests = {}
        if self.test is not None:
            tests[""] = PermutationTest(statistic(self.test.observed), statistic(self.test.null))
        return subgroup_table(self.group, results, tests)


def associations(
    frame: AnyFrame,
    names: list[str],
    method: Method,
    permutations: int,
    by: Columns | None,
    sample: int | None,
    seed: int,
) -> list[Association]:
    """Correlate distance columns in each subgroup."""
    check_options(method, permutations)
    cases = load_domains(frame, names, by=optional_columns(frame, by))
    views = list(cases.views.values())
    found = []
    for group in correlated_subgroups(cases, sample, seed):
        r = correlations(views, group, method)
        require_variation(names, r.diagonal(), group)
        test = correlation_test(views, group, method, permutations, seed) if permutations else None
        found.append(Association(names, group, r, test))
    return found


def alphas(r: Floats) -> Floats:
    """Return alpha of correlation matrices (the last two axes), then without each domain.

    For p standardised domains, α = p / (p - 1) · (1 - p / Σ r), where Σ r, over the whole matrix,
    is the variance of their sum. Leaving a domain out takes its row and its column from Σ r.
    """
    size = r.shape[-1]
    total = r.sum(axis=(-2, -1))[..., None]
    variances = np.concatenate([total, total - 2 * r.sum(axis=-1) + 1], axis=-1)
    sizes = np.array([size, *[size - 1] * size])
    with np.errstate(divide="ignore", invalid="ignore"):
        values = sizes / (sizes - 1) * (1 - sizes / variances)
    return np.where((sizes > 1) & (variances > SUM_TIE), values, np.nan)


def principal_components(r: Floats) -> tuple[Floats, Floats]:
    """Return decreasing eigenvalues, and loadings as domains by components."""
    increasing, vectors = np.linalg.eigh(r)
    values = increasing[::-1].clip(min=0)
    signed = [each * np.sign(each[first_greatest(np.abs(each))]) for each in vectors.T[::-1]]
    return values, np.transpose(signed) * np.sqrt(values)


def _eigenvalues(r: Floats) -> Floats:
    """Return the decreasing eigenvalues of many matrices; NaN for one that has a NaN."""
    values = np.linalg.eigvalsh(np.nan_to_num(r))[..., ::-1]
    return np.where(np.isnan(r.sum(axis=(-2, -1)))[..., None], np.nan, values)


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
    difference, conf_low, conf_high, p_value, n, weight, n_other, weight_other, sampled``. The test
    is two-sided. People with a null in `by` are left out.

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
    cases = load_domains(frame, names, groups=[by])
    groups = correlated_subgroups(cases, sample, seed)
    if len(groups) < 2:
        raise SeqError(f"{by!r} has one value, so there are no subgroups to compare.")
    a, b = np.triu_indices(len(names), 1)
    r, errors = np.empty((2, len(groups), len(a)))
    for i, group in enumerate(groups):
        whole, without, count = correlations_without_each([*cases.views.values()], group, method)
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


def _fisher(r: Floats) -> Floats:
    return np.asarray(np.arctanh(r.clip(-_ALMOST_ONE, _ALMOST_ONE)))
