"""LCP and RLCP: distances by the longest common prefix or suffix."""

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.kernels.om_plan import shared_with_previous
from polars_seq.measures.normalising import normalised, resolve_norm
from polars_seq.measures.recipes.recipe import Measured, Recipe
from polars_seq.sequences.encoding import Sequences, distinct_rows


def common_prefix(sequences: Sequences, *, norm: str | None = None) -> Measured:
    """LCP: the positions that follow the common beginning."""
    return _measured(sequences, norm, from_end=False)


def common_suffix(sequences: Sequences, *, norm: str | None = None) -> Measured:
    """RLCP: the positions that precede the common end."""
    return _measured(sequences, norm, from_end=True)


def _measured(sequences: Sequences, norm: str | None, *, from_end: bool) -> Measured:
    raw = Recipe.of("prefix", sequences, {}, from_end=from_end)
    norm = resolve_norm(norm, auto="gmean")
    return Measured(normalised(raw, norm, per_gap=1, per_match=2))


class PrefixEngine:
    """In sorted order, two sequences share the least that any neighbours between them share."""

    seconds_per_pair = 1e-9

    def __init__(self, recipe: Recipe) -> None:
        codes = recipe.arrays["codes"]
        lengths = recipe.arrays["lengths"]
        self._lengths = lengths
        self._ranks = np.arange(recipe.size)
        if recipe.settings["from_end"]:
            flat = codes[np.arange(codes.shape[1]) < lengths[:, None]]
            ranks, codes, lengths = distinct_rows(flat[::-1], lengths[::-1])
            self._ranks = ranks[::-1].copy()
        # `least[level, rank]` is the least over 2 ** level pairs of neighbours, from `rank` on.
        self._least = np.zeros((recipe.size.bit_length(), recipe.size), dtype=np.uint16)
        self._least[0] = shared_with_previous(codes, lengths)[1:]
        for level in range(1, len(self._least)):
            below = self._least[level - 1]
            half = 2 ** (level - 1)
            self._least[level, :-half] = np.minimum(below[:-half], below[half:])
        self._sorted_lengths = lengths

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        places = np.argsort(self._ranks[columns], kind="stable")
        row_ranks = self._ranks[rows]
        ranks = self._ranks[columns[places]]
        # Each row's place among the sorted columns, and what it shares with those on either side.
        splits = np.searchsorted(ranks, row_ranks)
        before, after = (ranks[(splits + step).clip(0, len(ranks) - 1)] for step in (-1, 0))
        queries = (
            self._lengths[rows],
            splits,
            self._shared(row_ranks, before),
            self._shared(row_ranks, after),
        )
        links = np.pad(self._shared(ranks[:-1], ranks[1:]), 1)
        _fill(queries, self._lengths[columns[places]], links, places.astype(np.uint32), out)

    def _shared(self, left: Integers, right: Integers) -> Integers:
        """Return the common prefix of each pair of ranks."""
        low = np.minimum(left, right)
        high = np.maximum(left, right)
        level = np.frexp(np.maximum(high - low, 1))[1] - 1
        least = np.minimum(self._least[level, low], self._least[level, high - (1 << level)])
        return np.where(low == high, self._sorted_lengths[low], least)


@kernel
def _fill(
    queries: tuple[Integers, Integers, Integers, Integers],
    lengths: Integers,
    links: Integers,
    places: Array,
    out: Array,
) -> None:
    """Walk outwards from each row; `links[j]` is what sorted columns j - 1 and j share."""
    row_lengths, splits, before, after = queries
    for i in range(len(splits)):
        distances = out[i]
        length = row_lengths[i]
        split = np.uint64(splits[i])
        shared = after[i]
        for j in range(split, np.uint64(len(lengths))):
            distances[places[j]] = length + lengths[j] - 2 * shared
            shared = min(shared, links[j + np.uint64(1)])
        shared = before[i]
        for back in range(split):
            left = split - back - np.uint64(1)
            distances[places[left]] = length + lengths[left] - 2 * shared
            shared = min(shared, links[left])
