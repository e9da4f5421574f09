"""Correlations between distance matrices, from one fused pass over their pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from polars_seq.core.jit import kernel, kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.domains.subgroups import Subgroup
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View, map_rows, panels
from polars_seq.stats.histogram import Ranks, average_ranks

Method = Literal["pearson", "spearman"]
METHODS = ("pearson", "spearman")
Source: TypeAlias = tuple[Block, Integers, Integers]
"""An array, and the rows and columns of it that make a panel."""

_DESCRIPTION = "Correlating the distances"
_BAND_CELLS = 2**17
_STRETCH = 1024
_PILOT = 33
# A variance this small beside the terms that it was taken from is their rounding.
_CONSTANT = 1e-13


@dataclass(frozen=True, eq=False)
class Scores:
    """What is correlated: each matrix's distances or ranks, less a typical value.

    The shift keeps sums of products from cancelling, and a constant matrix's at exactly 0.
    """

    shifts: Floats
    ranks: Sequence[Ranks] = ()

    def at_zero(self) -> Floats:
        """Return the products that a pair at distance 0 adds, laid out as in `row_sums`."""
        ranked = [scaled_ranks(ranks, np.zeros(1, dtype=np.float32))[0] for ranks in self.ranks]
        values = np.append(np.array(ranked or 0.0, dtype=np.float64) - self.shifts, 1.0)
        return np.outer(values, values)

    def row_sums(
        self, sources: Sequence[Source], first_row: int, weight: Floats, upper: bool
    ) -> Floats:
        """Return Σⱼ wⱼ x xᵀ for each row of a panel, where x is the scores followed by 1."""
        n, height, size = len(weight), len(sources[0][1]), len(sources) + 1
        narrow = [(v, r.astype(np.uint32), c.astype(np.uint32)) for v, r, c in sources]
        width = max(n - first_row * upper, 1)
        band = max(1, _BAND_CELLS // (width * len(sources)))
        packed = np.empty((len(sources), band * width), dtype=np.float32)
        sums, work = np.zeros((height, size, size)), np.empty((size, _STRETCH))
        for top in range(0, height, band):
            after = first_row + top + 1 if upper else 0
            for p, (values, rows, columns) in enumerate(narrow):
                count = _pack(values, rows[top : top + band], columns, after, upper, packed[p])
                if self.ranks:
                    packed[p, :count] = scaled_ranks(self.ranks[p], packed[p, :count])
            _add_products(packed, after, upper, weight, self.shifts, work, sums[top : top + band])
        return sums


def scaled_ranks(ranks: Ranks, distances: Block) -> Block:
    """Return ranks as shares of the total weight, which fit the distances' own type."""
    return np.multiply(ranks.of(distances), 1 / (ranks.total or 1), dtype=np.float64).astype(
        np.float32
    )


def ranks_of(view: View, weight: Floats, self_weight: Floats) -> Ranks:
    """Rank a view's pairs of people, reading each distinct row once."""
    distinct, row = np.unique(view.index, return_inverse=True)
    merged = np.bincount(row, weight).astype(np.float64)
    tied = (merged**2 - np.bincount(row, self_weight)).sum() / 2
    return average_ranks(View(view.matrix, distinct), merged, max(tied, 0.0))


def correlations(views: Sequence[View], group: Subgroup, method: Method) -> Floats:
    """Correlate views of the cases over a subgroup's pairs of people; NaN for a constant one."""
    scores, sums = _one_pass(views, group, method, upper=True)
    within_units = np.maximum(group.weight**2 - group.self_weight, 0).sum() / 2
    total = (group.weight[:, None, None] * sums).sum(axis=0) + within_units * scores.at_zero()
    return correlations_from(total)


def correlations_without_each(
    views: Sequence[View], group: Subgroup, method: Method
) -> tuple[Floats, Floats]:
    """Return the correlations, then those without one person of each of the subgroup's sets."""
    scores, sums = _one_pass(views, group, method, upper=False)
    each = group.each[:, None, None]
    with_others = each * (sums[group.member] - each * scores.at_zero())
    total = (group.count[:, None, None] * with_others).sum(axis=0) / 2
    return correlations_from(total), correlations_from(total - with_others)


def correlations_from(sums: Floats) -> Floats:
    """Turn sums of products, in the last two axes, into correlations."""
    with np.errstate(invalid="ignore", divide="ignore"):
        products = sums[..., :-1, :-1] / sums[..., -1:, -1:]
        means = sums[..., -1, :-1] / sums[..., -1, -1:]
        covariance = products - means[..., :, None] * means[..., None, :]
        variance = np.diagonal(covariance, axis1=-2, axis2=-1)
        varies = variance > _CONSTANT * np.diagonal(products, axis1=-2, axis2=-1)
        variance = np.where(varies, variance, np.nan)
        scale = np.sqrt(variance[..., :, None] * variance[..., None, :])
        return np.asarray(np.clip(covariance / scale, -1, 1))


def _one_pass(
    views: Sequence[View], group: Subgroup, method: Method, *, upper: bool
) -> tuple[Scores, Floats]:
    views, weight = [view.subset(group.units) for view in views], group.weight
    for view in views:
        view.require_passes((0.5 if upper else 1) + 0.5 * (method == "spearman"), _DESCRIPTION)
    pilot = np.linspace(0, len(weight) - 1, _PILOT).astype(np.int64)
    typical = [np.sort(view.block(pilot[:1], pilot)[0])[[_PILOT // 2]] for view in views]
    ranks = []
    if method == "spearman":
        ranks = [ranks_of(view, weight, group.self_weight) for view in views]
        typical = [scaled_ranks(*each) for each in zip(ranks, typical, strict=True)]
    scores = Scores(np.concatenate(typical).astype(np.float64), ranks)

    squares = [square for view in views if (square := view.matrix.values) is not None]
    if len(squares) < len(views):
        reducer = partial(_block_sums, scores=scores, weight=weight, upper=upper)
        return scores, map_rows(reducer, *views, description=_DESCRIPTION, upper=upper)

    # Blocks would copy whole rows out to memory; straight from the squares, half stay in cache.
    def reduce(start: int, stop: int) -> Floats:
        stored = zip(squares, views, strict=True)
        sources = [(square, view.index[start:stop], view.index) for square, view in stored]
        return scores.row_sums(sources, start, weight, upper)

    tasks = [partial(reduce, *panel) for panel in panels(*views)]
    return scores, np.concatenate(run_tasks(tasks, _DESCRIPTION))


def _block_sums(start: int, *blocks: Block, scores: Scores, weight: Floats, upper: bool) -> Floats:
    rows, columns = np.arange(len(blocks[0])), np.arange(len(weight))
    return scores.row_sums([(block, rows, columns) for block in blocks], start, weight, upper)


@kernel
def _pack(values: Block, rows: Array, columns: Array, after: int, upper: bool, out: Block) -> int:
    """Copy each row's columns from `after` on, end to end; with `upper`, one fewer each row."""
    count = 0
    for i in range(len(rows)):
        source, wanted, target = values[rows[i]], columns[after + i * upper :], out[count:]
        for j in range(len(wanted)):
            target[j] = source[wanted[j]]
        count += len(wanted)
    return count


@kernel_reordering
def _add_products(
    packed: Block,
    after: int,
    upper: bool,
    weight: Floats,
    shifts: Floats,
    work: Floats,
    sums: Floats,
) -> None:
    last, position = len(packed), 0
    weighted = work[last]
    for i in range(len(sums)):
        row = sums[i]
        for start in range(after + i * upper, len(weight), _STRETCH):
            w = weight[start : start + _STRETCH]
            for p in range(last):
                source, centred, shift = packed[p, position:], work[p], shifts[p]
                total, first, second = 0.0, 0.0, 0.0
                for j in range(len(w)):
                    x = source[j] - shift
                    wx = w[j] * x
                    centred[j], weighted[j] = x, wx
                    total, first, second = total + w[j], first + wx, second + wx * x
                row[last, last] += total if p == 0 else 0.0
                row[last, p] += first
                row[p, p] += second
                for q in range(p):
                    other, product = work[q], 0.0
                    for j in range(len(w)):
                        product += weighted[j] * other[j]
                    row[p, q] += product
            position += len(w)
        for p in range(last + 1):
            for q in range(p):
                row[q, p] = row[p, q]
