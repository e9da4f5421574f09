"""LCP and RLCP: distances by the longest common prefix or suffix."""

from __future__ import annotations

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.distances.normalising import normalised, resolve_norm
from polars_seq.distances.optimal_matching import Measured
from polars_seq.distances.recipe import Recipe
from polars_seq.sequences.encoding import Sequences, distinct_rows


def common_prefix(sequences: Sequences, *, norm: str | None = None) -> Measured:
    """LCP: the positions that follow the common beginning."""
    return _measured(sequences, norm, from_end=False)


def common_suffix(sequences: Sequences, *, norm: str | None = None) -> Measured:
    """RLCP: the positions that precede the common end."""
    return _measured(sequences, norm, from_end=True)


def _measured(sequences: Sequences, norm: str | None, *, from_end: bool) -> Measured:
    arrays = {"codes": sequences.codes, "lengths": sequences.lengths}
    raw = Recipe("prefix", len(sequences), arrays, {"from_end": from_end})
    norm = resolve_norm(norm, auto="gmean")
    return Measured(normalised(raw, norm, sequences.lengths, per_gap=1, per_match=2))


class PrefixEngine:
    """In sorted order, two sequences share the least that any neighbours between them share."""

    seconds_per_pair = 2e-9

    def __init__(self, recipe: Recipe) -> None:
        codes, lengths = recipe.arrays["codes"], recipe.arrays["lengths"]
        self._lengths, self._ranks = lengths, np.arange(recipe.size)
        if recipe.settings["from_end"]:
            flat = codes[np.arange(codes.shape[1]) < lengths[:, None]]
            ranks, codes, lengths = distinct_rows(flat[::-1], lengths[::-1])
            self._ranks = ranks[::-1].copy()
        differs = np.ones((recipe.size - 1, codes.shape[1] + 1), dtype=np.bool_)
        np.not_equal(codes[1:], codes[:-1], out=differs[:, :-1])
        # `least[level, rank]` is the least over 2 ** level pairs of neighbours, from `rank` on.
        self._least = np.zeros((recipe.size.bit_length(), recipe.size), dtype=np.uint16)
        self._least[0, :-1] = np.minimum(differs.argmax(axis=1), lengths[:-1])
        for level in range(1, len(self._least)):
            below, half = self._least[level - 1], 2 ** (level - 1)
            self._least[level, :-half] = np.minimum(below[:-half], below[half:])
        self._levels = (np.frexp(np.arange(recipe.size).clip(1))[1] - 1).astype(np.uint8)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        left, right = [(self._ranks[side], self._lengths[side]) for side in (rows, columns)]
        _fill(self._least, self._levels, *left, *right, out)


@kernel
def _fill(
    least: Array,
    levels: Array,
    row_ranks: Integers,
    row_lengths: Integers,
    column_ranks: Integers,
    column_lengths: Integers,
    out: Array,
) -> None:
    for i in range(len(row_ranks)):
        rank, length = row_ranks[i], row_lengths[i]
        for j in range(len(column_ranks)):
            low, high = min(rank, column_ranks[j]), max(rank, column_ranks[j])
            if low == high:
                out[i, j] = 0
                continue
            level = levels[np.uint64(high - low)]
            shared = min(least[level, np.uint64(low)], least[level, np.uint64(high - (1 << level))])
            out[i, j] = length + column_lengths[j] - 2 * np.int64(shared)
