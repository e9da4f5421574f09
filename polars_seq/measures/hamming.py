"""Hamming distances, which add up a cost for each period: HAM and DHD."""

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.costs.arguments import CostsArgument, resolve_costs
from polars_seq.measures.costs.estimation import estimate
from polars_seq.measures.costs.tables import substitution_by_period
from polars_seq.measures.kernels.fixed_point import FLOATING, narrowest
from polars_seq.measures.kernels.vectors import (
    aligned_vectors,
    lanes_of,
    load,
    spread,
    store,
    vectors_allowed,
)
from polars_seq.measures.normalising import normalised, resolve_norm
from polars_seq.measures.recipes.recipe import Measured, Recipe, rows_needed
from polars_seq.sequences.encoding import Sequences
from polars_seq.sequences.spells import spells_of_rows


def hamming(
    sequences: Sequences, *, costs: CostsArgument = 1.0, norm: str | None = None
) -> Measured:
    """Resolve HAM's arguments into a recipe."""
    norm = resolve_norm(norm, auto="maxlength")
    n_periods = _common_length(sequences.lengths)
    if isinstance(costs, pl.DataFrame | pl.LazyFrame) and "period" in costs.collect_schema():
        table = substitution_by_period(costs.lazy().collect(), sequences.states, n_periods)
        return Measured(_normalised_hamming(sequences, table, norm))
    if isinstance(costs, str) and costs.lower() == "constant":
        costs = 1.0  # With no indels to weigh it against, the constant just counts differences.
    resolved = resolve_costs(sequences, costs, 1.0)
    return Measured(_normalised_hamming(sequences, resolved.substitution, norm), resolved.estimated)


def dynamic_hamming(
    sequences: Sequences, *, costs: str | pl.DataFrame = "trate", norm: str | None = None
) -> Measured:
    """Resolve DHD's arguments into a recipe: HAM, with transition rates for each period."""
    if not isinstance(costs, str):
        return hamming(sequences, costs=costs, norm=norm)
    check_choice("costs", costs.lower(), ("trate",))
    norm = resolve_norm(norm, auto="maxlength")
    _common_length(sequences.lengths)
    table = estimate(sequences, "trate", time_varying=True).substitution
    return Measured(_normalised_hamming(sequences, table, norm), estimated=True)


def _normalised_hamming(sequences: Sequences, substitution: Floats, norm: str | None) -> Recipe:
    raw = hamming_recipe(sequences.codes, sequences.lengths, substitution)
    largest = substitution.max(axis=(-2, -1), initial=0)
    mean = float(largest.mean()) if largest.size else 0.0
    return normalised(raw, norm, per_gap=mean, per_match=mean)


def hamming_recipe(codes: Array, lengths: Integers, substitution: Floats) -> Recipe:
    """Describe HAM, with costs that are states by states, or periods by states by states."""
    arrays = {"codes": codes, "lengths": lengths, "substitution_0": substitution}
    return Recipe("ham", len(lengths), arrays)


def _common_length(lengths: Integers) -> int:
    if len(lengths) and lengths.min() != lengths.max():
        raise SeqError(
            "Hamming distances compare the same periods, but the sequences have lengths from "
            f"{lengths.min():,} to {lengths.max():,}. Cut them to common periods with window(), "
            "keep the unobserved ones with missing='state', or use om()."
        )
    return int(lengths.max(initial=0))


class HammingEngine:
    """Keeps running totals of each state's cost against a target, so a spell is one difference.

    Where those would not fit in memory, or would cancel as floats, it adds period by period.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._codes = recipe.arrays["codes"]
        lengths = recipe.arrays["lengths"]
        n_periods = _common_length(lengths)
        costs = recipe.arrays["substitution_0"]
        costs = costs[None] if costs.ndim == 2 else costs
        largest = costs.max(axis=(1, 2), initial=0)
        self._fixed = narrowest(costs.ravel(), largest.sum() * n_periods / max(len(costs), 1))
        self._costs = self._fixed.units(costs).astype(self._fixed.dtype)
        spells = spells_of_rows(self._codes, lengths)
        self._offsets = spells.offsets
        self._starts = spells.states * (n_periods + 1) + spells.starts
        self._ends = self._starts + spells.durations
        per_sequence = len(self._starts) / max(recipe.size, 1)
        self.seconds_per_pair = 2e-9 + 1e-9 * per_sequence / lanes_of(self._fixed.dtype)
        self._n_totals = self._costs.shape[1] * (self._codes.shape[1] + 1)
        if not self._keeps_totals():
            self.seconds_per_pair = 2e-9 + 1e-9 * n_periods

    def _keeps_totals(self) -> bool:
        return self._fixed is not FLOATING and self._n_totals <= vectors_allowed()

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        block = rows, columns, rows_needed(rows, columns, upper)
        if not self._keeps_totals():
            _fill_by_period(self._codes, self._costs, block, self._fixed.scale, out)
            return
        totals = aligned_vectors(self._n_totals, self._fixed.dtype)
        sums = aligned_vectors(1, self._fixed.dtype)
        spells = (self._offsets, self._starts, self._ends)
        _fill(totals, sums, self._codes, self._costs, spells, block, self._fixed.scale, out)


@kernel
def _fill_by_period(
    codes: Array, costs: Array, block: tuple[Integers, Integers, Integers], scale: float, out: Array
) -> None:
    rows, columns, needed = block
    for j in range(len(columns)):
        target = codes[columns[j]]
        for i in range(needed[j]):
            query = codes[rows[i]]
            total = 0.0
            for period in range(len(query)):
                total += costs[period if len(costs) > 1 else 0, query[period], target[period]]
            out[i, j] = total / scale


@kernel
def _fill(
    totals: Array,
    sums: Array,
    codes: Array,
    costs: Array,
    spells: tuple[Integers, Integers, Integers],
    block: tuple[Integers, Integers, Integers],
    scale: float,
    out: Array,
) -> None:
    offsets, starts, ends = spells
    lanes = len(sums)
    rows, columns, needed = block
    n_periods = codes.shape[1]
    targets = np.empty((lanes, n_periods), dtype=codes.dtype)
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        for lane in range(n_lanes):
            for period in range(n_periods):
                targets[lane, period] = codes[columns[first + lane], period]
        for state in range(costs.shape[1]):
            origin = state * (n_periods + 1)
            for period in range(n_periods):
                table = period if len(costs) > 1 else 0
                cell = (origin + period + 1) * lanes
                for lane in range(n_lanes):
                    totals[cell + lane] = costs[table, state, targets[lane, period]]
            total = spread(totals, 0)
            store(totals, origin, total)
            for index in range(origin + 1, origin + n_periods + 1):
                total += load(totals, index)
                store(totals, index, total)
        for query in range(needed[first + n_lanes - 1]):
            total = spread(totals, 0)
            for spell in range(offsets[rows[query]], offsets[rows[query] + 1]):
                total += load(totals, ends[spell]) - load(totals, starts[spell])
            store(sums, 0, total)
            distances = out[query, first:]
            for lane in range(n_lanes):
                distances[lane] = sums[lane] / scale
