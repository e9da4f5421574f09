"""Optimal matching in one or several domains: its arguments, recipe and engine."""

import math
from collections.abc import Sequence

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument, resolve_costs
from polars_seq.measures.kernels.fixed_point import COST_ROUNDING, FLOATING, FixedPoint, narrowest
from polars_seq.measures.kernels.om_kernel import align
from polars_seq.measures.kernels.om_plan import costs_as_queries, make_plan
from polars_seq.measures.kernels.om_sweeps import TALLEST_SWEEP
from polars_seq.measures.kernels.plain_om_kernel import N_ROWS, plain_distances
from polars_seq.measures.kernels.vectors import (
    VECTOR_BYTES,
    aligned_vectors,
    lanes_of,
    vectors_allowed,
)
from polars_seq.measures.normalising import normalised_om, resolve_norm
from polars_seq.measures.recipes.recipe import Measured, Recipe, fill_in_pieces, rows_needed
from polars_seq.sequences.encoding import Sequences
from polars_seq.sequences.spells import spells_of_rows

# Queries are planned in batches whose shared ends stay in the processor's last cache.
_BATCH_BYTES = 32_000_000
_SUMS_BYTES = 6_000_000
# Rows of the work array: those that any plan has, and the most that one more query can add.
_FIXED_ROWS = TALLEST_SWEEP + 4
_ROWS_PER_QUERY = 3


def optimal_matching(
    sequences: Sequences,
    *,
    costs: CostsArgument = "trate",
    indel: IndelArgument = 1.0,
    norm: str | None = None,
) -> Measured:
    """Resolve OM's arguments into a recipe."""
    norm = resolve_norm(norm, auto="maxlength")
    resolved = resolve_costs(sequences, costs, indel)
    raw = om_recipe(sequences.codes, sequences.lengths, [resolved.substitution], [resolved.indel])
    largest = resolved.indel.max(initial=0), resolved.substitution.max(initial=0)
    return Measured(normalised_om(raw, norm, *largest), resolved.estimated)


def om_recipe(
    codes: Array,
    lengths: Integers,
    substitutions: Sequence[Floats],
    indels: Sequence[Floats],
    tokens: Array | None = None,
) -> Recipe:
    """Describe OM on sorted distinct sequences, with costs for each domain.

    In one domain the codes are states. In several, ``tokens[code]`` is the state in each domain,
    and an operation costs the sum of the domains' costs.
    """
    if tokens is None:
        tokens = np.arange(len(indels[0]))[:, None]
    arrays = {"codes": codes, "lengths": lengths, "tokens": tokens.astype(np.int32)}
    for domain, (substitution, indel) in enumerate(zip(substitutions, indels, strict=True)):
        arrays[f"substitution_{domain}"] = substitution
        arrays[f"indel_{domain}"] = indel
    return Recipe("om", len(lengths), arrays)


class OmEngine:
    """Runs a kernel over blocks: rows are its queries, and columns its lanes.

    The plain kernel takes the costs that no integers can hold, and the alphabets whose profiles
    would not fit in memory. Given whole units, it adds them exactly, and so agrees with the other.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._codes = recipe.arrays["codes"]
        self._lengths = recipe.arrays["lengths"]
        self._tokens = np.array(recipe.arrays["tokens"], order="C")
        domains = range(self._tokens.shape[1])
        indels = [recipe.arrays[f"indel_{domain}"] for domain in domains]
        top_score = 2 * sum(indel.max(initial=0) for indel in indels)
        # A substitution dearer than every possible pair of indels is never used.
        substitutions = [np.minimum(recipe.arrays[f"substitution_{d}"], top_score) for d in domains]
        costs = np.concatenate([table.ravel() for table in (*substitutions, *indels)])
        self._fixed = narrowest(costs, top_score * max(self._codes.shape[1], len(domains)))
        sizes = [len(indel) for indel in indels]
        # The domains' tables, stacked: a row for each state, and a last column for padding.
        self._substitutions = np.zeros((sum(sizes), max(sizes) + 1))
        self._scores = np.zeros(self._substitutions.shape, dtype=self._fixed.dtype)
        self._matches_itself_best = True
        first_rows = np.cumsum([0, *sizes[:-1]])
        for first, substitution, indel in zip(first_rows, substitutions, indels, strict=True):
            own = slice(first, first + len(indel)), slice(len(indel))
            self._substitutions[own], scores = _in_units(substitution, indel, self._fixed)
            # Among several domains, only the sum of the scores is floored at 0.
            self._scores[own] = scores.clip(min=0) if len(domains) == 1 else scores
            self._matches_itself_best &= bool((scores <= scores.diagonal()).all())
        self._domains = np.repeat(domains, sizes)
        self._score_rows = self._tokens + first_rows
        self._token_indels = np.sum(
            [self._fixed.units(indels[d])[self._tokens[:, d]] for d in domains], axis=0, dtype=float
        )
        self._totals = self._total_indels()
        vectors_per_pair = self._cells_per_pair() / lanes_of(self._fixed.dtype)
        self.seconds_per_pair = 2e-9 + 3.6e-10 * vectors_per_pair
        if self._fixed is FLOATING or self._spare_rows() < _ROWS_PER_QUERY:
            cells = float(np.mean(self._lengths**2)) if recipe.size else 0.0
            self.seconds_per_pair = 2e-9 + 4e-9 * cells / lanes_of(np.float64)

    @property
    def row_costs(self) -> Array:
        return costs_as_queries(spells_of_rows(self._codes, self._lengths))

    def _cells_per_pair(self) -> float:
        """Estimate the cells that remain to be computed: long spells spare most of them."""
        some = self._codes[:: len(self._codes) // 100 + 1]
        if not some.size:
            return 0.0
        changes = np.count_nonzero(np.diff(some)) / some.size
        return float(np.mean(self._lengths) ** 2 * min(0.7, 0.1 + 2 * changes))

    def _total_indels(self) -> Floats:
        if np.unique(self._token_indels).size <= 1:
            return np.asarray(self._lengths * self._token_indels.max(initial=0))
        totals = np.zeros(len(self._lengths))
        for position, codes in enumerate(self._codes.T):
            totals += self._token_indels[codes] * (position < self._lengths)
        return totals

    def _spare_rows(self) -> int:
        """Return how many rows of the work array the memory limit leaves beside the profiles."""
        stride: int = self._codes.shape[1] + 1
        return vectors_allowed() // stride - len(self._scores) - _FIXED_ROWS

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        fitting = self._spare_rows() // _ROWS_PER_QUERY
        if self._fixed is FLOATING or fitting < 1:
            self._fill_plainly(rows, columns, out, upper)
            return
        stride = self._codes.shape[1] + 1
        cached = max(64, _BATCH_BYTES // (VECTOR_BYTES * stride))
        n_batches = math.ceil(len(rows) / min(cached, fitting, 8192))
        # The kernel gets a copy of its targets, at 8 bytes a position or less.
        width = 32 * max(1, vectors_allowed() * VECTOR_BYTES // (32 * 8 * stride))
        shape = math.ceil(len(rows) / n_batches), width
        fill_in_pieces(self._fill_batch, shape, rows, columns, out, upper)

    def _fill_plainly(self, rows: Integers, columns: Integers, out: Array, upper: bool) -> None:
        stride = int(self._lengths[columns].max()) + 1
        work = aligned_vectors(N_ROWS * stride, np.float64)
        work[:] = 0
        costs = self._tokens, self._score_rows, self._substitutions, self._token_indels
        block = rows, columns, rows_needed(rows, columns, upper)
        sequences = self._codes, self._lengths
        plain_distances(sequences, (*costs, self._fixed.scale), block, work, stride, out)

    def _fill_batch(self, rows: Integers, columns: Integers, out: Array, upper: bool) -> None:
        queries = self._codes[rows]
        plan = make_plan(queries, self._lengths[rows])
        lengths = self._lengths[columns]
        wanted = rows_needed(rows, columns, upper)
        stride = int(lengths.max()) + 1
        dtype = self._fixed.dtype
        # Where each part of the work array starts, in vectors, after the rows of the recurrence.
        spare = plan.n_rows * stride
        first_sum = spare + stride
        first_profile = first_sum + TALLEST_SWEEP * stride

        # Only the states that the queries have need a profile.
        is_used = np.zeros(len(self._scores), dtype=np.bool_)
        uses = np.bincount(plan.tokens, minlength=len(self._tokens))
        is_used[self._score_rows[uses > 0]] = True
        profiles = np.column_stack([self._domains[is_used], np.flatnonzero(is_used)])
        token_profiles = first_profile + (np.cumsum(is_used) - 1)[self._score_rows] * stride
        first_kept = first_profile + len(profiles) * stride
        ready = token_profiles[:, 0].copy()
        presummed = np.zeros(0, dtype=np.int64)
        if self._tokens.shape[1] > 1:
            # Adding up the domains costs as much as the recurrence, so common sums are kept.
            room = min(_SUMS_BYTES // (stride * VECTOR_BYTES), int(np.count_nonzero(uses)))
            ready[:] = 0
            presummed = np.argsort(-uses)[:room].copy()
            ready[presummed] = first_kept + np.arange(room) * stride
        work = aligned_vectors(first_kept + len(presummed) * stride, dtype)
        work[: stride * lanes_of(dtype)] = 0
        query_totals = self._totals[rows].astype(dtype)
        totals = np.pad(self._totals[columns].astype(dtype), (0, lanes_of(dtype)))
        targets = self._codes[columns], lengths, totals, wanted
        tables = self._tokens, profiles, self._scores, token_profiles, ready, presummed
        costs = *tables, self._matches_itself_best, self._fixed.scale
        memory = work, stride, spare, first_sum, first_profile
        align((*plan, query_totals, ready[plan.tokens]), targets, costs, memory, out)


def _in_units(substitution: Floats, indel: Floats, fixed: FixedPoint) -> tuple[Array, Array]:
    """Return the substitutions, and what each saves over a deletion and an insertion."""
    both = indel[:, None] + indel
    both_units = fixed.units(indel)[:, None] + fixed.units(indel)
    # A substitution that costs as much as two indels must still do so after rounding.
    is_tied = np.abs(both - substitution) <= COST_ROUNDING * both
    units = np.where(is_tied, both_units, fixed.units(substitution))
    return units, both_units - units
