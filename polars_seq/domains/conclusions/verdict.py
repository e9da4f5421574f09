"""Which domains belong in one typology: those that are associated, and that one describes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.ties import SUM_TIE, first_greatest, first_least
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.domains.loading import Run
from polars_seq.domains.mantel import Association
from polars_seq.domains.partitions import Typologies
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.stats.permutations import PermutationTest
from polars_seq.stats.pooling import pooled_p_values

Verdict = Literal["joint", "blocks", "separate", "no_evidence"]
SIGNIFICANT = 0.05
# Within strata, clusters that only sort people by when they left explain about nothing.
_LEAST_R2 = 0.05


@dataclass(frozen=True, eq=False)
class Evidence:
    """One subgroup's tests and typologies, and what follows from them over the range `ks`.

    Each imputation has its own. Their statistics are averaged, and their p-values are pooled.
    """

    imputations: Sequence[tuple[Association, Typologies]]
    ks: Sequence[int]
    min_correlation: float
    min_described: float
    _r2: dict[Run, Floats] = field(default_factory=dict)

    @cached_property
    def associations(self) -> list[Association]:
        """Each imputation's test, beside the mean correlations."""
        r = np.mean([association.r for association, _ in self.imputations], axis=0)
        return [replace(association, r=r) for association, _ in self.imputations]

    @property
    def association(self) -> Association:
        return self.associations[0]

    @property
    def typologies(self) -> Typologies:
        return self.imputations[0][1]

    @property
    def _tests(self) -> list[PermutationTest]:
        return [each.test for each in self.associations if each.test is not None]

    @property
    def everything(self) -> Run:
        return self.typologies.loaded.everything

    @property
    def is_stratified(self) -> bool:
        """Whether the domains share gaps or states, which are then no part of the evidence."""
        return _is_stratified(self.association)

    @cached_property
    def by_chance(self) -> Floats:
        """The mean correlations of independent domains; 0 without a test."""
        means = [test.null.mean(axis=0) for test in self._tests]
        return np.mean(means, axis=0) if means else np.zeros_like(self.association.r)

    @cached_property
    def strength(self) -> Floats:
        """Each correlation's excess over chance, as a share of the most that it could be."""
        room = np.maximum(1 - self.by_chance, SUM_TIE)
        return np.asarray((self.association.r - self.by_chance) / room)

    @cached_property
    def p_value(self) -> Floats | None:
        """Each pair's p-value, adjusted for the number of pairs."""
        if not self._tests:
            return None
        a, b = np.triu_indices(len(self.everything), 1)
        pairs = (PermutationTest(test.observed[a, b], test.null[:, a, b]) for test in self._tests)
        p_value = np.ones_like(self.association.r)
        p_value[a, b] = pooled_p_values(np.array([test.adjusted_p_value for test in pairs]))
        return np.asarray(np.minimum(p_value, p_value.T))

    @cached_property
    def associated(self) -> Array:
        """A mask of the pairs that correlate beyond chance or, untested, by `min_correlation`."""
        if self.p_value is not None:
            return np.asarray(self.p_value <= SIGNIFICANT)
        others = ~np.eye(len(self.everything), dtype=np.bool_)
        return np.asarray(others & (self.strength >= self.min_correlation))

    @cached_property
    def blocks(self) -> list[Run]:
        """The sets of two or more associated domains that one typology describes."""
        return sorted(self._blocks_among(self.everything))

    @property
    def alone(self) -> list[int]:
        return [p for p in self.everything if not any(p in block for block in self.blocks)]

    @property
    def verdict(self) -> Verdict:
        if self.blocks:
            return "joint" if self.blocks == [self.everything] else "blocks"
        return "separate" if self.associated.any() else "no_evidence"

    def _blocks_among(self, run: Run) -> list[Run]:
        """Split by the tests; where no typology serves, by strength, or else drop the worst."""
        if len(run) < 2:
            return []
        parts = self._merged(run, -np.inf)
        if len(parts) == 1:
            if self.serving(run):
                return [run]
            parts = self._merged(run, self.min_correlation)
        if len(parts) == 1:
            shares = self.r2(run) / np.maximum(self.ceiling, SUM_TIE)
            worst = run[first_least(shares.mean(axis=0)[list(run)])]
            parts = [tuple(p for p in run if p != worst)]
        return [block for part in parts for block in self._blocks_among(part)]

    def _merged(self, run: Run, least: float) -> list[Run]:
        """Merge associated domains, the closest first, while their mean strength is `least`."""
        parts: list[Run] = [(p,) for p in run]
        while pairs := [
            pair for pair in combinations(parts, 2) if self.associated[np.ix_(*pair)].any()
        ]:
            means = np.array([self.strength[np.ix_(*pair)].mean() for pair in pairs])
            if means.max() < least:
                break
            first, second = pairs[first_greatest(means)]
            parts = [part for part in parts if part not in (first, second)]
            parts.append(tuple(sorted(first + second)))
        return parts

    def serving(self, run: Run) -> list[int]:
        """Return the numbers of clusters whose partition describes all of a run's domains.

        Enough clusters describe anything. So there are none unless they are half of the range, or
        include the k with the widest silhouette.
        """
        if not any(self.typologies.loaded.joint.design.weights[p] for p in run):
            return []
        is_enough = np.asarray(self.described(run)[:, list(run)].all(axis=1))
        ks = [k for k, enough in zip(self.ks, is_enough, strict=True) if enough]
        return ks if 2 * len(ks) >= len(self.ks) or self._widest(run, self.ks) in ks else []

    def described(self, run: Run) -> Array:
        """Mark, as ks by domains, where a run's partition comes near enough to a domain's own."""
        least = _LEAST_R2 if self.is_stratified else 0.0
        return np.asarray(self.r2(run) >= np.maximum(self.min_described * self.ceiling, least))

    def r2(self, run: Run) -> Floats:
        """Return the R² of a run's partitions, as ks by domains."""
        if run not in self._r2:
            self._r2[run] = np.transpose([self._explained(p, run) for p in self.everything])
        return self._r2[run]

    @cached_property
    def ceiling(self) -> Floats:
        """The R² of each domain's own partitions, as ks by domains."""
        return np.transpose([self._explained(p, (p,)) for p in self.everything])

    def best_k(self, run: Run, ks: Sequence[int]) -> int:
        """Return the k with the widest silhouette, of those `ks` that serve a run if any do."""
        serving = self.serving(run)
        return self._widest(run, [k for k in ks if k in serving] or ks)

    def _widest(self, run: Run, candidates: Sequence[int]) -> int:
        if len(candidates) == 1:
            return candidates[0]
        widths = [_silhouettes(typologies, run, candidates) for _, typologies in self.imputations]
        return candidates[first_greatest(np.mean(widths, axis=0))]

    def _explained(self, domain: int, run: Run) -> Floats:
        each = [_r2(*own, domain, own[1].codes(run, self.ks)) for own in self.imputations]
        return np.asarray(np.mean(each, axis=0))


def _is_stratified(association: Association) -> bool:
    return association.tested is not None and bool(association.tested.strata.any())


def _silhouettes(typologies: Typologies, run: Run, ks: Sequence[int]) -> Floats:
    people = typologies.people
    view = typologies.view(run).subset(people.origin)
    found = cluster_sums(view, people.weight, typologies.codes(run, ks), people.self_weight)
    return np.nan_to_num([sums.silhouette() for sums in found], nan=-1.0)


def _r2(
    association: Association, typologies: Typologies, domain: int, partitions: list[Integers]
) -> Floats:
    """Return the R² of some partitions on a domain; with strata, of what those leave."""
    people = typologies.people
    view = typologies.loaded.domain_views[domain]
    tested = association.tested
    if tested is None or not _is_stratified(association):
        found = cluster_sums(view.subset(people.origin), people.weight, partitions)
        return np.array([sums.r2(squared=True) for sums in found])
    # Small strata, cut again by clusters, leave little within them by chance alone. So this
    # compares mean squares, as an adjusted R² does.
    units = np.searchsorted(people.origin, tested.people.origin)
    cells = [distinct_tuples([tested.strata, codes[units]])[0] for codes in partitions]
    own = view.subset(tested.people.origin)
    found = cluster_sums(own, tested.people.weight, [tested.strata, *cells])
    before, *after = (
        sums.within(squared=True).sum() / max(len(units) - sums.k, 1) for sums in found
    )
    return np.maximum(1 - np.array(after) / before, 0) if before else np.zeros(len(after))
