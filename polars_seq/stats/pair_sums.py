"""Weighted sums along the rows of a distance matrix: over all its columns, or group by group."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View, map_panels, map_rows

_BAND_CELLS = 2**16  # Groups times rows: their totals stay in the processor's cache.


def total_sums(view: View, weight: Floats, *, squared: bool = False) -> Floats:
    """Return each unit's weighted sum of d (or d²) to all the units.

    A stack of weight vectors gives a column for each.
    """
    reducer = partial(panel_products, np.array(weight, order="C", ndmin=2), squared)
    sums = map_rows(reducer, view, description="Summing the distances")
    return sums if weight.ndim == 2 else sums[:, 0]


def largest_distance(view: View) -> float:
    """Return the largest distance between any two units."""
    distinct, _, _ = view.distinct()
    return max(map_panels(_largest_above, distinct, description="The largest distance", upper=True))


def _largest_above(start: int, block: Block) -> float:
    return float(block[:, start:].max())


class Grouping:
    """Units collapsed to entries, each a sequence in a group, in order of sequence.

    Summing by group then takes sequences × entries steps, however many groups there are.
    """

    def __init__(self, sequence: Integers, codes: Integers, weight: Floats) -> None:
        """`sequence` is each unit's position in a distinct view, and `codes` its group."""
        self.entry, example = distinct_tuples([sequence, codes])
        self.sequence = sequence[example]
        self.group = codes[example]
        self.weight = np.bincount(self.entry, weight).astype(np.float64)
        self.sizes = np.bincount(self.group, self.weight).astype(np.float64)
        self.n_groups = len(self.sizes)
        # The kernel reads the entries group after group. Unsigned, they need no check of sign.
        order = np.argsort(self.group, kind="stable")
        self._starts = np.searchsorted(self.group[order], np.arange(self.n_groups + 1))
        self._columns = self.sequence[order].astype(np.uint32)
        self._column_weight = self.weight[order]

    def bands(self, start: int, block: Block) -> Iterator[tuple[slice, Integers, Floats]]:
        """Yield, for each band of a panel's rows: its entries, the row of each, and the totals.

        The totals are groups by 2 by rows: the weighted sums of d, then of d².
        """
        height = max(1, _BAND_CELLS // self.n_groups)
        for top in range(0, len(block), height):
            band = block[top : top + height]
            totals = np.empty((self.n_groups, 2, len(band)))
            _group_totals(band, self._starts, self._columns, self._column_weight, totals)
            first = start + top
            entries = slice(*np.searchsorted(self.sequence, [first, first + len(band)]))
            yield entries, self.sequence[entries] - first, totals


def panel_products(vectors: Floats, squared: bool, start: int, block: Block) -> Floats:
    """Multiply a panel of d (or d²) by each of some vectors."""
    products = np.empty((len(block), len(vectors)))
    _row_products(block, vectors, squared, products)
    return products


@kernel_reordering
def _group_totals(
    band: Block, starts: Integers, columns: Array, weight: Floats, totals: Floats
) -> None:
    ordered = np.empty(len(columns), dtype=np.float32)
    for i, row in enumerate(band):
        # Gathering the row first, in a loop of its own, nearly halves the time.
        for j in range(len(columns)):
            ordered[j] = row[columns[j]]
        for group in range(len(totals)):
            plain = 0.0
            squares = 0.0
            for j in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                distance = np.float64(ordered[j])
                plain += weight[j] * distance
                squares += weight[j] * distance * distance
            totals[group, 0, i] = plain
            totals[group, 1, i] = squares


@kernel_reordering
def _row_products(block: Block, vectors: Floats, squared: bool, products: Floats) -> None:
    # Unlike a BLAS product, this rounds the same way whatever the height of the block.
    # Two rows by two vectors share their loads. An odd one out is paired with itself.
    for upper in range(0, len(block), 2):
        lower = upper + (upper + 1 < len(block))
        for first in range(0, len(vectors), 2):
            second = first + (first + 1 < len(vectors))
            upper_first = upper_second = lower_first = lower_second = 0.0
            for j in range(block.shape[1]):
                above = np.float64(block[upper, j])
                below = np.float64(block[lower, j])
                if squared:
                    above *= above
                    below *= below
                upper_first += vectors[first, j] * above
                upper_second += vectors[second, j] * above
                lower_first += vectors[first, j] * below
                lower_second += vectors[second, j] * below
            products[upper, first] = upper_first
            products[upper, second] = upper_second
            products[lower, first] = lower_first
            products[lower, second] = lower_second
