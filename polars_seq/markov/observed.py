"""What a model is fitted to: the distinct sequences and covariates of a frame, as arrays."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.domains.alignment import Align, check_aligned
from polars_seq.markov.chain_kernels import list_moves
from polars_seq.regressions.formulas.covariates import design_of
from polars_seq.regressions.formulas.design import categorical_columns, span_of
from polars_seq.regressions.formulas.parsing import Formula
from polars_seq.sequences.columns import alphabet
from polars_seq.sequences.encoding import cells_of, distinct_rows
from polars_seq.stats.cases import Cases, load_aligned


@dataclass(frozen=True, eq=False)
class Observed:
    """Units of people who agree in every domain and covariate, the shortest sequences first."""

    alphabets: dict[str, tuple[str, ...]]
    codes: Array
    """uint16, units by domains by periods. Missing cells and padding have the code `missing`."""
    lengths: Integers
    weight: Floats
    pattern: Integers
    """Each unit's column of `design`."""
    terms: tuple[str, ...]
    design: Floats
    """Terms by distinct patterns of covariates."""

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def missing(self) -> int:
        """The size of the largest alphabet."""
        return max(map(len, self.alphabets.values()))

    @cached_property
    def n_cells(self) -> float:
        """The weighted number of observed cells, averaged over the domains."""
        cells = np.count_nonzero(self.codes != self.missing, axis=(1, 2))
        return float((self.weight * cells).sum()) / len(self.alphabets)

    @cached_property
    def whitening(self) -> Floats:
        """Terms by rank: it makes the design orthonormal."""
        weight = np.bincount(self.pattern, self.weight)
        return span_of(self.design, weight / weight.sum()).whitening

    @cached_property
    def longest_lag(self) -> int:
        """The most periods from an observed state of the first domain, or the start, to another."""
        lag = np.zeros(len(self), dtype=np.int32)
        longest = 1
        for is_seen in (self.codes[:, 0] != self.missing).T:
            lag += 1
            longest = max(longest, int((lag * is_seen).max()))
            lag *= ~is_seen
        return longest

    @cached_property
    def moves(self) -> tuple[Integers, Array, Array]:
        """All that a chain needs of the sequences, as `list_moves` gives it."""
        n_moves = self.longest_lag * (self.missing + 1) ** 2
        offsets = np.zeros(len(self) + 1, dtype=np.int64)
        for _ in ("measure the lists", "fill them"):
            moves = np.zeros(offsets[-1], dtype=np.uint32)
            times = np.zeros(offsets[-1], dtype=np.uint16)
            list_moves(self.codes, self.missing, np.full(n_moves, -1), offsets, moves, times)
        return offsets, moves, times

    def sample(self, n: int, generator: np.random.Generator) -> Observed:
        """Return a systematic sample of n draws in proportion to weight, of the same total."""
        ends = np.cumsum(self.weight)
        marks = (np.arange(n) + generator.uniform(0.01, 0.99)) * ends[-1] / n
        units, times = np.unique(np.searchsorted(ends, marks), return_counts=True)
        patterns, pattern = np.unique(self.pattern[units], return_inverse=True)
        return replace(
            self,
            codes=self.codes[units],
            lengths=self.lengths[units],
            weight=times * ends[-1] / n,
            pattern=pattern,
            design=self.design[:, patterns],
        )


def observe(
    frame: pl.DataFrame, sequences: Sequence[str], formula: Formula, align: Align
) -> tuple[Observed, Cases]:
    """Return the units of the rows that have an observed state and every covariate."""
    present = {
        name: (frame[name].list.drop_nulls().list.len() > 0).fill_null(False).to_numpy()
        for name in sequences
    }
    for one, other in itertools.combinations(sequences, 2):
        check_aligned(frame, [one, other], present[one] & present[other], align)
    has_states = np.logical_or.reduce(list(present.values()))
    covariates = formula.covariates
    cases = load_aligned(frame, [], groups=covariates, columns=sequences, among=has_states)
    if not len(cases):
        needed = f", and a value in each of {listing(covariates)}" if covariates else ""
        raise SeqError(f"No row has an observed state in {listing(sequences)}{needed}.")
    if n_lost := np.count_nonzero(has_states) - len(cases.rows):
        warn(
            f"The model leaves out {counted(n_lost, 'row')} with a null in "
            f"{listing(covariates)}. To keep them, fill the nulls with a category of their own."
        )
    design, matrix = design_of(cases, formula, categorical_columns(frame, formula))

    domains = [_distinct(frame[name], cases.rows, present[name]) for name in sequences]
    lengths = np.maximum.reduce([own[number] for number, _, own in domains])
    unit, example = distinct_tuples([lengths, *(number for number, _, _ in domains), cases.unit])
    alphabets = {name: alphabet(frame.schema[name]) for name in sequences}
    missing = max(map(len, alphabets.values()))
    codes = np.full((len(example), len(domains), lengths.max()), missing, dtype=np.uint16)
    for domain, states in enumerate(alphabets.values()):
        number, table, own = domains[domain]
        table = table[number[example]]
        is_seen = (table < len(states)) & (np.arange(table.shape[1]) < own[number[example], None])
        np.copyto(codes[:, domain, : table.shape[1]], table, where=is_seen)
    pattern = cases.unit[example]
    cases = replace(cases, unit=unit, origin=np.arange(len(example)), groups={})
    observed = Observed(
        alphabets, codes, lengths[example], cases.weight, pattern, tuple(design.names), matrix
    )
    return observed, cases


def _distinct(
    column: pl.Series, rows: Integers, present: Array
) -> tuple[Integers, Array, Integers]:
    """Collapse some rows of a domain, in which those without an observed state have no cells."""
    kept = rows[present[rows]]
    cells = cells_of(column if len(kept) == len(column) else column.gather(kept))
    lengths = np.zeros(len(rows), dtype=np.int64)
    lengths[present[rows]] = cells.lengths
    return distinct_rows(cells.codes, lengths)
