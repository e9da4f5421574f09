"""Weighted sums of distances within and between groups, in one pass over distinct sequences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.view import View, map_panels, map_rows

_BAND_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Grouping:
    """Units collapsed to entries: a sequence in a group. Entries are in order of sequence."""

    entry: Integers
    """Each unit's entry."""
    sequence: Integers
    group: Integers
    weight: Floats
    n_groups: int

    @classmethod
    def of(cls, sequence: Integers, codes: Integers, weight: Floats) -> Grouping:
        entry, first = distinct_tuples([sequence, codes])
        totals = np.bincount(entry, weight).astype(np.float64)
        return cls(entry, sequence[first], codes[first], totals, int(codes.max()) + 1)

    def by_group(self, values: Array | float = 1.0) -> Floats:
        """Add up a value of each entry by group, with the entries' weights."""
        return np.bincount(self.group, self.weight * values, self.n_groups).astype(np.float64)


def distinct_view(view: View) -> tuple[View, Integers]:
    """Return the view of the distinct sequences, and each unit's position in it."""
    rows, position = np.unique(view.index, return_inverse=True)
    return View(view.matrix, rows), position


def pair_sums(
    view: View, groupings: Sequence[Grouping], *, crossed: Sequence[bool], squared: bool
) -> list[Floats]:
    """Add up weighted distances for several groupings of one distinct view.

    A `crossed` grouping gives the sums over all the pairs, as groups by groups. Any other gives a
    row for each entry: its sums to its own group, to the earlier groups, and to everyone.
    """
    layouts = [_Layout.of(each, cross) for each, cross in zip(groupings, crossed, strict=True)]
    results = [
        np.zeros((each.n_groups,) * 2 if cross else (len(each.group), 3))
        for each, cross in zip(groupings, crossed, strict=True)
    ]
    reducer = partial(_reduce_panel, layouts, squared)
    for panel in map_panels(reducer, view, description="Discrepancy"):
        for each, cross, result, (entries, rows, sums) in zip(
            groupings, crossed, results, panel, strict=True
        ):
            if not cross:
                result[entries] = sums
                continue
            for first in range(0, len(rows), 1024):  # Entry by entry, whatever the panels are.
                run = slice(first, first + 1024)
                weighted = each.weight[entries][run, None] * sums[rows[run]]
                np.add.at(result, each.group[entries][run], weighted)
    return results


@dataclass(frozen=True, eq=False)
class _Layout:
    """A grouping's entries as the kernel reads them: group after group."""

    sequence: Integers
    group: Integers
    crossed: bool
    starts: Integers
    columns: Array
    weight: Floats

    @classmethod
    def of(cls, grouping: Grouping, crossed: bool) -> _Layout:
        order = np.argsort(grouping.group, kind="stable")
        starts = np.searchsorted(grouping.group[order], np.arange(grouping.n_groups + 1))
        columns, weight = grouping.sequence[order].astype(np.uint32), grouping.weight[order]
        return cls(grouping.sequence, grouping.group, crossed, starts, columns, weight)

    def totals(self, block: Block, squared: bool) -> Floats:
        totals = np.empty((len(block), len(self.starts) - 1))
        _group_totals(block, self.starts, self.columns, self.weight, squared, totals)
        return totals

    def reduce(self, start: int, block: Block, squared: bool) -> tuple[slice, Integers, Floats]:
        """Return the panel's entries, their rows in it, and the sums of its rows or entries."""
        entries = slice(*np.searchsorted(self.sequence, [start, start + len(block)]))
        rows, group = self.sequence[entries] - start, self.group[entries]
        if self.crossed:
            return entries, rows, self.totals(block, squared)
        sums, height = np.empty((len(rows), 3)), max(1, _BAND_CELLS // len(self.starts))
        for top in range(0, len(block), height):
            totals = self.totals(block[top : top + height], squared)
            band = slice(*np.searchsorted(rows, [top, top + height]))
            cells, running = (rows[band] - top, group[band]), totals.cumsum(axis=1)
            own = totals[cells]
            sums[band] = np.column_stack([own, running[cells] - own, running[cells[0], -1]])
        return entries, rows, sums


def _reduce_panel(
    layouts: list[_Layout], squared: bool, start: int, block: Block
) -> list[tuple[slice, Integers, Floats]]:
    return [layout.reduce(start, block, squared) for layout in layouts]


def quadratic_form(view: View, vectors: Floats, *, squared: bool) -> Floats:
    """Return U D Uᵀ for vectors U with an entry for each row of the view."""
    reducer = partial(_panel_products, np.ascontiguousarray(vectors), squared)
    return vectors @ map_rows(reducer, view, description="Discrepancy")


def _panel_products(vectors: Floats, squared: bool, start: int, block: Block) -> Floats:
    products = np.empty((len(block), len(vectors)))
    _row_products(block, vectors, squared, products)
    return products


@kernel_reordering
def _group_totals(
    block: Block, starts: Integers, columns: Array, weight: Floats, squared: bool, totals: Floats
) -> None:
    for i in range(len(block)):
        row = block[i]
        for group in range(len(starts) - 1):
            own_columns = columns[starts[group] : starts[group + 1]]
            own_weight = weight[starts[group] : starts[group + 1]]
            total = 0.0
            for j in range(len(own_columns)):
                distance = np.float64(row[own_columns[j]])
                total += own_weight[j] * (distance * distance if squared else distance)
            totals[i, group] = total


@kernel_reordering
def _row_products(block: Block, vectors: Floats, squared: bool, products: Floats) -> None:
    for i in range(len(block)):
        for v in range(len(vectors)):
            total = 0.0
            for j in range(block.shape[1]):
                distance = np.float64(block[i, j])
                total += vectors[v, j] * (distance * distance if squared else distance)
            products[i, v] = total
