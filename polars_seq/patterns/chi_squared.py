"""Tests of whether the people who have a pattern are spread over the groups as others are."""

import numpy as np
from scipy import sparse, special

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.groups import group_sums
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.patterns.histories import Histories
from polars_seq.patterns.search import Search, Steps
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import effective_counts
from polars_seq.stats.permutations import PermutationTest, permutation_test

_PERMUTATIONS = 999
# Past these, permutations are slow, and are made only on request.
_MOST_PEOPLE = 50_000
_MOST_HOLDERS = 5_000_000
_MAX_PERMUTED = 5_000_000
_BYTES_PER_HOLDER = 20


def tally(history: Integers, cases: Cases, n_histories: int) -> Floats:
    """Return histories by sums by groups: the weight and, if weights are sampling, its square."""
    weights = cases.row_weights
    values = [weights.values, weights.values**2] if weights.kind == "sampling" else [weights.values]
    cell = history * len(cases) + cases.unit
    sums = [group_sums(cell, each, n_histories * len(cases)) for each in values]
    return np.stack([each.reshape(n_histories, -1) for each in sums], axis=1)


def tables_of(held: Floats, totals: Floats) -> Floats:
    """From patterns by sums by groups, make sums by groups by patterns by (with it, without)."""
    others = np.where(totals - held > SUM_TIE * totals, totals - held, 0)
    return np.stack([held, others], axis=-1).transpose(1, 2, 0, 3)


def expected_of(counts: Floats) -> Floats:
    sizes = counts.sum(axis=2, keepdims=True)
    return np.asarray(sizes * counts.sum(axis=0) / sizes.sum(axis=0))


def pearson(counts: Floats) -> Floats:
    """Return each pattern's Σ (O - E)² / E. It is 0 for a pattern that everyone has."""
    expected = expected_of(counts)
    squares = _excess(counts, expected) ** 2
    return np.asarray((squares / np.where(expected > 0, expected, 1)).sum(axis=(0, 2)))


def _likelihood_ratio(counts: Floats) -> Floats:
    expected = expected_of(counts)
    observed = np.maximum(expected + _excess(counts, expected), 0)
    return np.asarray(np.maximum(2 * special.rel_entr(observed, expected).sum(axis=(0, 2)), 0))


def _excess(counts: Floats, expected: Floats) -> Floats:
    """Return O - E, less Yates's half person if there are two groups."""
    excess = counts - expected
    correction = 0.5 if len(counts) == 2 else 0.0
    return np.asarray(np.sign(excess) * np.maximum(np.abs(excess) - correction, 0))


def _effective(tables: Floats) -> Floats:
    """Return the counts of equally weighted people that would tell as much."""
    if len(tables) == 1:
        return np.asarray(tables[0])
    counts, squares = tables
    overall = counts.sum(axis=0, keepdims=True) / counts.sum(axis=(0, 2), keepdims=True)
    return np.nan_to_num(effective_counts(counts, squares, overall)[0], nan=1.0)


def number_of_permutations(asked: int | None, cases: Cases, n_holders: int) -> int:
    """Choose or check the number. `n_holders` counts each history once for each of its patterns."""
    if asked is None:
        is_whole = not (cases.row_weights.people % 1).any()
        is_small = cases.n <= _MOST_PEOPLE and n_holders <= _MOST_HOLDERS
        return _PERMUTATIONS if is_whole and is_small else 0
    if whole_number("permutations", asked, minimum=0):
        cases.row_weights.require_whole("A permutation test")
        if cases.n > _MAX_PERMUTED or n_holders * _BYTES_PER_HOLDER > settings().memory_limit:
            raise SeqError(
                f"Permuting {cases.n:,.0f} people with so many patterns would pass memory_limit, "
                f"or the limit of {_MAX_PERMUTED:,} people. Pass permutations=0."
            )
    return int(asked)


def unadjusted_p_values(tables: Floats) -> Floats:
    return np.asarray(special.chdtrc(tables.shape[1] - 1, pearson(_effective(tables))))


def bonferroni_p_values(tables: Floats) -> Floats:
    counts = _effective(tables)
    # Far out in its tail, χ² overstates an excess in a small cell, and G² a shortfall.
    cautious = np.minimum(pearson(counts), _likelihood_ratio(counts))
    return np.asarray(np.minimum(special.chdtrc(len(counts) - 1, cautious) * len(cautious), 1))


def max_t_p_values(
    tables: Floats,
    patterns: list[Steps],
    histories: Histories,
    search: Search,
    permutations: int,
    seed: int,
) -> tuple[Floats, int]:
    """Return Westfall and Young's max-T p-values, and the permutations that were made.

    The test is exact only for a family of patterns that no permutation would change. But one heavy
    person makes a pattern both frequent and unequally spread. So the family is of the patterns that
    are frequent without sampling weights, and any other gets at least Bonferroni's p-value.
    """
    cases = histories.cases
    people = histories.total(cases, cases.row_weights.people)
    family = search.run(histories, people, lambda steps, holders: holders)
    if not (family and patterns):
        return bonferroni_p_values(tables), 0
    largest = _largest_scores(histories, list(family.values()), permutations, seed)
    p_value = PermutationTest(pearson(_effective(tables)), largest[:, None]).p_value
    is_member = [steps in family for steps in patterns]
    return np.maximum(p_value, np.where(is_member, 0, bonferroni_p_values(tables))), len(largest)


def _largest_scores(
    histories: Histories, holders: list[Array], permutations: int, seed: int
) -> Floats:
    """Return the largest χ² of all under each permutation.

    People keep their group and their weight, and the whole histories are permuted among them.
    """
    cases = histories.cases
    weights = cases.row_weights
    history = histories.of_row[cases.rows]
    order = np.lexsort((cases.unit, weights.per_person, history))
    rows = np.repeat(order, weights.people[order].astype(np.int64))
    history = history[rows]
    n_sums = 2 if weights.kind == "sampling" else 1
    values = np.concatenate([weights.per_person[rows] ** (1 + i) for i in range(n_sums)])
    columns = np.arange(n_sums)[:, None] * len(cases) + cases.unit[rows]
    totals = np.bincount(columns.ravel(), values).astype(np.float64).reshape(n_sums, len(cases))
    offsets = np.cumsum([0, *map(len, holders)])
    holds = sparse.csr_array(
        (np.ones(offsets[-1]), np.concatenate(holders), offsets), (len(holders), len(histories))
    )

    def largest(permuted: Integers) -> float:
        cells = (history[permuted] * totals.size + columns).ravel()
        by_history = np.bincount(cells, values, len(histories) * totals.size)
        held = (holds @ by_history.reshape(-1, totals.size)).reshape(-1, *totals.shape)
        return float(pearson(_effective(tables_of(held, totals))).max())

    def statistic(draws: Integers) -> Floats:
        return np.array([largest(permuted) for (permuted,) in draws])

    return permutation_test(statistic, len(rows), permutations=permutations, seed=seed).null
