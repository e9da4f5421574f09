"""Optimal matching in one or several domains, as an engine."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.distances.fixed_point import FixedPoint, narrowest
from polars_seq.distances.om_kernel import ROWS_AT_ONCE, fill_profiles, run_steps, write_distances
from polars_seq.distances.om_plan import make_plan
from polars_seq.distances.recipe import Recipe
from polars_seq.distances.vectors import VECTOR_BYTES, aligned_vectors, lanes_of

# Queries are planned in batches whose shared ends stay in the processor's last cache.
_BATCH_BYTES = 32_000_000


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
    """Runs the kernel over blocks: rows are its queries, and columns its lanes."""

    def __init__(self, recipe: Recipe) -> None:
        self._codes, self._lengths = recipe.arrays["codes"], recipe.arrays["lengths"]
        self._tokens = recipe.arrays["tokens"]
        domains = range(self._tokens.shape[1])
        indels = [recipe.arrays[f"indel_{domain}"] for domain in domains]
        top_score = 2 * sum(indel.max(initial=0) for indel in indels)
        # A substitution dearer than every possible pair of indels is never used.
        substitutions = [np.minimum(recipe.arrays[f"substitution_{d}"], top_score) for d in domains]
        costs = np.concatenate([table.ravel() for table in (*substitutions, *indels)])
        self._fixed = narrowest(costs, top_score * max(self._codes.shape[1], len(domains)))
        floor = 0 if len(domains) == 1 else None
        self._scores = [
            _scores(substitution, indel, self._fixed, floor)
            for substitution, indel in zip(substitutions, indels, strict=True)
        ]
        self._token_indels = np.sum(
            [self._fixed.units(indels[d])[self._tokens[:, d]] for d in domains], axis=0, dtype=float
        )
        self._totals = self._total_indels()
        cells = float(np.mean(self._lengths)) ** 2 if recipe.size else 0.0
        self.seconds_per_pair = 2e-9 + 2e-10 * cells / lanes_of(self._fixed.dtype)

    def _total_indels(self) -> Floats:
        if np.unique(self._token_indels).size <= 1:
            return np.asarray(self._lengths * self._token_indels.max(initial=0))
        totals = np.zeros(len(self._lengths))
        for position, codes in enumerate(self._codes.T):
            totals += self._token_indels[codes] * (position < self._lengths)
        return totals

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        most = max(64, _BATCH_BYTES // (VECTOR_BYTES * (self._codes.shape[1] + 1)))
        size = -(-len(rows) // -(-len(rows) // min(most, 8192)))
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            self._fill_batch(rows[batch], columns, out[batch], upper)

    def _fill_batch(self, rows: Integers, columns: Integers, out: Array, upper: bool) -> None:
        dtype, lanes = self._fixed.dtype, lanes_of(self._fixed.dtype)
        queries = self._codes[rows].astype(np.int32)
        plan = make_plan(queries, self._lengths[rows])
        stride = int(self._lengths[columns].max()) + 1
        spare_row = plan.n_rows
        first_sum = spare_row + 1
        *first_profiles, n_rows = accumulate(
            map(len, self._scores), initial=first_sum + ROWS_AT_ONCE
        )
        profile_rows = self._tokens + np.array(first_profiles)
        work = aligned_vectors(n_rows * stride, dtype)
        work[: stride * lanes] = 0
        scores = aligned_vectors(len(rows), dtype)
        offsets = np.empty(ROWS_AT_ONCE, dtype=np.int64)
        row_totals = self._totals[rows]

        for start in range(0, len(columns), lanes):
            targets = columns[start : start + lanes]
            n_queries = int(np.searchsorted(rows, targets[-1], "right")) if upper else len(rows)
            if not n_queries:
                continue
            width = self._fill_profiles(work, first_profiles, stride, targets)
            layout = (stride, width, spare_row * stride, first_sum * stride)
            for steps, items, direction in (
                (plan.backward, plan.ends, -1),
                (plan.forward, queries, 1),
            ):
                run_steps(
                    work, steps, items, profile_rows, layout, direction, n_queries, offsets, scores
                )
            write_distances(
                scores.reshape(-1, lanes),
                row_totals[:n_queries],
                self._totals[targets],
                self._fixed.scale,
                out,
                start,
            )

    def _fill_profiles(
        self, work: Array, first_rows: list[int], stride: int, targets: Integers
    ) -> int:
        """Put a target in each lane, and return the length of the longest."""
        lengths = self._lengths[targets]
        width = int(lengths.max())
        tokens = self._codes[targets, :width].T
        inside = np.arange(width)[:, None] < lengths
        for domain, (first_row, scores) in enumerate(zip(first_rows, self._scores, strict=True)):
            padding = len(scores)
            states = np.full((width, lanes_of(work.dtype)), padding, dtype=np.uint32)
            states[:, : len(targets)] = np.where(inside, self._tokens[:, domain][tokens], padding)
            fill_profiles(work, first_row, stride, scores, states, width)
        return width


def _scores(substitution: Floats, indel: Floats, fixed: FixedPoint, floor: int | None) -> Array:
    """Return each state's score against each state and, in a last column, against padding."""
    both, units = indel[:, None] + indel, fixed.units(indel)
    scores = units[:, None] + units - fixed.units(substitution)
    # A substitution that costs as much as two indels must still do so after rounding.
    scores[np.abs(both - substitution) <= 1e-13 * both] = 0
    return np.pad(scores.clip(min=floor), ((0, 0), (0, 1))).astype(fixed.dtype)
