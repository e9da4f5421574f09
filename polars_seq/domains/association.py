"""How strongly domains are associated: Mantel correlations, Cronbach's alpha and components."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, counted, whole_number
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats
from polars_seq.domains.loading import domain_columns, grouping_columns, load_domains
from polars_seq.domains.moments import METHODS, Method, correlations
from polars_seq.domains.nulls import correlation_test
from polars_seq.domains.subgroups import BENCHMARK, Subgroup, subgroups
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import PermutationTest

_TIED_LOADINGS = 1e-9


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
    """Correlate distance columns over all the pairs of people: ``a, b, r, p_value, n``.

    A pair weighs the product of its people's weights. Only people who have every column count.

    Parameters
    ----------
    distances
        By default, all the distance columns.
    method
        ``"pearson"``, or ``"spearman"`` with weighted average ranks.
    permutations
        How often to shuffle people for a one-sided test; with 0, ``p_value`` is null. A test adds
        ``null_95``, which independent domains exceed one time in twenty, and ``n_tested``: past
        5,000 people it uses a random 5,000, while ``r`` still uses everyone.
    by
        Columns whose subgroups are analysed apart. `mantel_difference` compares them.
    sample
        Use a random sample of this many people from each subgroup, and add ``sampled``.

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
    """Return Cronbach's alpha of the domains, and without each: ``without, alpha, n``.

    ``without`` is null for all the domains. Alpha rises without the odd one out, and is null for
    a single domain. `distances` defaults to all that are not joint; options are as in `mantel`.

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

    The columns are ``component, eigenvalue, share, domain, loading, n``. A component's largest
    loading is positive, and tests are of its eigenvalue. Arguments are as in `cronbach`.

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
    group: Subgroup
    r: Floats
    test: PermutationTest | None = None
    n_tested: int = 0

    def mantel(self) -> pl.DataFrame:
        a, b = np.triu_indices(len(self.names), 1)
        names, tests = pl.Series(self.names), self._tests(lambda r: r[..., a, b])
        p_value = tests.pop("p_value", np.full(len(a), np.nan))
        pairs = {"a": names.gather(a), "b": names.gather(b)}
        return self.group.table({**pairs, "r": self.r[a, b], "p_value": p_value}, tests)

    def cronbach(self) -> pl.DataFrame:
        results = {"without": [None, *self.names], "alpha": alphas(self.r)}
        return self.group.table(results, self._tests(alphas))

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
        return self.group.table(results, self._tests(lambda r: _eigenvalues(r).repeat(size, -1)))

    def _tests(self, statistic: Callable[[Floats], Array]) -> dict[str, Any]:
        if self.test is None:
            return {}
        test = PermutationTest(statistic(self.test.observed), statistic(self.test.null))
        return columns_of_test(test, self.n_tested)


def columns_of_test(test: PermutationTest, n_tested: int) -> dict[str, Any]:
    """Return the columns that a permutation test adds to a table."""
    benchmark = test.quantile(BENCHMARK).ravel()
    return {"p_value": test.p_value.ravel(), "null_95": benchmark, "n_tested": n_tested}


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
    cases = load_domains(frame, names, groups=grouping_columns(frame, by))
    views, found = list(cases.views.values()), []
    for group in correlated_subgroups(cases, sample, seed):
        r = correlations(views, group, method)
        require_variation(names, r.diagonal(), group)
        if permutations:
            people = group.tested(cases, seed)
            test = correlation_test(views, people, method, permutations, seed)
            found.append(Association(names, group, r, test, len(people)))
        else:
            found.append(Association(names, group, r))
    return found


def check_options(method: Method, permutations: int) -> None:
    """Refuse bad options before any work."""
    check_choice("method", method, METHODS)
    whole_number("permutations", permutations, minimum=0)


def correlated_subgroups(cases: Cases, sample: int | None, seed: int) -> list[Subgroup]:
    """Return the subgroups, refusing those with too few pairs of people to correlate."""
    cases.row_weights.require_whole("A correlation over pairs")
    groups = subgroups(cases, sample, seed)
    for group in groups:
        if group.count.sum() < 3:
            raise SeqError(
                f"Correlating distances takes at least 3 people with a weight above 0, but has "
                f"{counted(group.count.sum(), 'person', 'people')}{group.where}. "
                + ("Merge or filter out that subgroup." if group.keys else "Keep more rows.")
            )
    return groups


def require_variation(names: Sequence[str], statistics: Array, group: Subgroup | None) -> None:
    """Refuse the distances whose statistic is NaN, because they are the same for every pair."""
    if constant := [name for name, value in zip(names, statistics, strict=True) if np.isnan(value)]:
        where = group.where if group else ""
        raise SeqError(
            f"The distance {constant[0]!r} is constant{where}: every pair of people is "
            "equally far apart, as when all share one sequence. It has nothing to correlate or "
            f"explain, so leave it out{', or merge that subgroup' if where else ''}."
        )


def alphas(r: Floats) -> Floats:
    """Return alpha of correlation matrices (the last two axes), then without each domain."""
    size, total = r.shape[-1], r.sum(axis=(-2, -1))[..., None]
    sums = np.concatenate([total, total - 2 * r.sum(axis=-1) + 1], axis=-1)
    sizes = np.array([size, *[size - 1] * size])
    with np.errstate(divide="ignore", invalid="ignore"):
        values = sizes / (sizes - 1) * (1 - sizes / sums)
    return np.where((sizes > 1) & (sums > 1e-12), values, np.nan)


def principal_components(r: Floats) -> tuple[Floats, Floats]:
    """Return decreasing eigenvalues, and loadings as domains by components."""
    values, vectors = np.linalg.eigh(r)
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    sizes = np.abs(vectors)
    largest = (sizes >= sizes.max(axis=0) - _TIED_LOADINGS).argmax(axis=0)
    return values, vectors * np.sign(vectors[largest, np.arange(len(r))]) * np.sqrt(values)


def _eigenvalues(r: Floats) -> Floats:
    values = np.linalg.eigvalsh(np.nan_to_num(r))[..., ::-1]
    return np.where(np.isnan(r.sum(axis=(-2, -1)))[..., None], np.nan, values)
