"""How strongly domains are associated: Mantel correlations, and what is derived from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.frames import optional_columns
from polars_seq.core.ties import SUM_TIE, first_greatest
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats
from polars_seq.domains.chance.permuting import correlation_test
from polars_seq.domains.chance.shared import Histories, SharedStates, Tested, load_histories
from polars_seq.domains.loading import (
    correlated_subgroups,
    domain_columns,
    in_order_of_names,
    load_domains,
    require_variation,
    share_a_domain,
    subgroup_table,
)
from polars_seq.domains.moments import Method, check_options, correlations
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import PermutationTest
from polars_seq.stats.pooling import pooled_by, pooled_tests


@pooled_by(pooled_tests)
def mantel(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    shared_states: SharedStates = "auto",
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
        How often to permute people for a one-sided test; with 0, ``p_value`` is null. People are
        permuted among those with the same drop-out, gaps and shared states, as far as the domains
        have these in common. A test adds ``null_mean`` and ``null_95``, the mean of independent
        domains and what they exceed one time in twenty; ``excess``, which is ``r`` less that mean;
        ``n_tested``, since past 5,000 people it uses a random 5,000, while ``r`` still uses
        everyone; and ``n_permuted``, those who had someone to change places with. A joint
        distance is not tested against what it is made of: `joint_fit` does that.
    shared_states
        The states that are one event in several domains, such as ``["dead"]``. By default, those
        that two domains have in all but the same periods of the same people.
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
    found = associations(frame, names, method, permutations, shared_states, by, sample, seed)
    table = pl.concat([each.mantel() for each in found])
    views = found[0].group.views
    is_apart = pl.Series(
        [not share_a_domain(views[a], views[b]) for a, b in table["a", "b"].rows()]
    )
    tests = pl.col("^(p_value|null_95|null_mean|excess)$")
    return table.with_columns(pl.when(is_apart).then(tests))


def cronbach(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    shared_states: SharedStates = "auto",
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
    found = associations(frame, names, method, permutations, shared_states, by, sample, seed)
    return pl.concat([each.cronbach() for each in found])


def domain_pca(
    frame: AnyFrame,
    distances: Columns | None = None,
    *,
    method: Method = "pearson",
    permutations: int = 0,
    shared_states: SharedStates = "auto",
    by: Columns | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Return the principal components of the Mantel correlations, which show blocks of domains.

    The columns are ``component, eigenvalue, share, domain, loading, n, weight, sampled``. A
    component's largest loading is positive. Eigenvalues are tested in sequence: each against the
    largest that chance gives once the earlier components are taken out, and no p-value is below
    the one before. Arguments are as in `cronbach`.

    Examples
    --------
    >>> lives = ps.datasets.domains(6, n=100).seq.om(cs.matches(r"^d\\d$"))
    >>> lives.seq.domain_pca().filter(pl.col("eigenvalue") > 1)["component"].n_unique()
    2
    """
    names = domain_columns(frame, distances)
    found = associations(frame, names, method, permutations, shared_states, by, sample, seed)
    return pl.concat([each.components() for each in found])


@dataclass(frozen=True, eq=False)
class Association:
    """One subgroup's correlation matrix and its null distribution, from which the tables follow."""

    names: list[str]
    group: Cases
    r: Floats
    test: PermutationTest | None = None
    tested: Tested | None = None

    def mantel(self) -> pl.DataFrame:
        a, b = np.triu_indices(len(self.names), 1)
        names = pl.Series(self.names)
        results = {"a": names[a], "b": names[b], "r": self.r[a, b], "p_value": np.nan}
        table = self._table(results, lambda r: r[..., a, b])
        if self.test is None:
            return table
        return table.with_columns(excess=pl.col("r") - pl.col("null_mean"))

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
        if self.test is None:
            return subgroup_table(self.group, results, {})
        observed = _largest_remaining(self.test.observed[None], self.test.observed)[0]
        null = _largest_remaining(self.test.null, self.test.observed)
        test = PermutationTest(observed.repeat(size), null.repeat(size, axis=1))
        table = subgroup_table(self.group, results, {"": test}, self.tested)
        return table.with_columns(pl.col("p_value").cum_max())

    def _table(self, results: dict[str, Any], statistic: Callable[[Floats], Array]) -> pl.DataFrame:
        """Return the results with the test of a statistic of the correlations, if there is one."""
        tests = {}
        if self.test is not None:
            tests[""] = PermutationTest(statistic(self.test.observed), statistic(self.test.null))
        return subgroup_table(self.group, results, tests, self.tested)


def associations(
    frame: AnyFrame,
    names: list[str],
    method: Method,
    permutations: int,
    shared_states: SharedStates,
    by: Columns | None,
    sample: int | None,
    seed: int,
) -> list[Association]:
    """Correlate distance columns in each subgroup."""
    check_options(method, permutations)
    cases = load_domains(frame, names, sort=True, by=optional_columns(frame, by))
    views = [cases.views[name] for name in names]
    histories = load_histories(cases, shared_states, permutations > 0)
    return [
        association_of(names, views, group, histories, method, permutations, seed)
        for group in correlated_subgroups(cases, sample, seed)
    ]


def association_of(
    names: list[str],
    views: Sequence[View],
    group: Cases,
    histories: Histories | None,
    method: Method,
    permutations: int,
    seed: int,
) -> Association:
    """Correlate views of the loaded units in one subgroup; with `histories`, test them too."""
    r = correlations(views, group, method)
    require_variation(names, r.diagonal(), group)
    if histories is None:
        return Association(names, group, r)
    by_name = in_order_of_names(names, views)
    tested = histories.tested(group, by_name, seed)
    test = correlation_test(by_name, tested, method, permutations, seed)
    place = np.argsort(np.argsort(names))
    test = PermutationTest(test.observed[place][:, place], test.null[:, place][:, :, place])
    return Association(names, group, r, test, tested)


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


def _largest_remaining(matrices: Floats, r: Floats) -> Floats:
    """Return each matrix's largest eigenvalue without the first 0, 1, 2... components of `r`.

    For `r` itself these are its eigenvalues. A matrix that has a NaN gets NaN.
    """
    vectors = np.linalg.eigh(np.nan_to_num(r))[1][:, ::-1]
    rotated = vectors.T @ np.nan_to_num(matrices) @ vectors
    largest = [np.linalg.eigvalsh(rotated[:, j:, j:])[:, -1] for j in range(len(r))]
    return np.where(np.isnan(matrices.sum(axis=(1, 2)))[:, None], np.nan, np.transpose(largest))
