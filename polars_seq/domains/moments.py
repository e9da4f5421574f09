"""Correlations between distance matrices, from one fused pass over their pairs.

Give each pair of people the vector x of its distances, followed by 1. The weighted sum of x xᵀ
over the pairs then holds all that a correlation needs: the sums of products, the plain sums in its
last row, and the total weight in its last corner. These are the "sums" throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from polars_seq.core.errors import check_choice, whole_number
from polars_seq.core.jit import kernel, kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.tasks import run_tasks
from polars_seq.matrices.view import View, map_rows, panels
from polars_seq.stats.cases import Cases
from polars_seq.stats.ranking import Ranks, average_ranks

Method = Literal["pearson", "spearman"]
Source: TypeAlias = tuple[Block, Integers, Integers]
"""An array, and the rows and columns of it that make a panel."""

_DESCRIPTION = "Correlating the distances"
_BAND_CELLS = 2**17  # Distances gathered at a time, to stay in the second cache.
_STRETCH = 1024  # Columns multiplied at a time, to stay in the first.
_PILOT = 33  # Distances whose median is taken as typical.
# A variance this small beside the terms that it was taken from is their rounding.
_CONSTANT = 1e-13


def check_options(method: Method, permutations: int) -> None:
    """Refuse bad options before any work."""
    check_choice("method", method, ("pearson", "spearman"))
    whole_number("permutations", permutations, minimum=0)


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
        height = len(sources[0][1])
        size = len(sources) + 1
        # Unsigned indices spare the kernel a check for negative ones.
        narrow = [(v, r.astype(np.uint32), c.astype(np.uint32)) for v, r, c in sources]
        width = max(len(weight) - first_row * upper, 1)
        band = max(1, _BAND_CELLS // (width * len(sources)))
        packed = np.empty((len(sources), band * width), dtype=np.float32)
        sums = np.zeros((height, size, size))
        work = np.empty((size, _STRETCH))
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
    return (ranks.of(distances) * (1 / (ranks.total or 1))).astype(np.float32)


def ranks_of(view: View, cases: Cases) -> Ranks:
    """Rank the pairs of people in a view of the cases' units, reading each distinct row once."""
    distinct, row, _ = view.distinct()
    weight = np.bincount(row, cases.weight).astype(np.float64)
    return average_ranks(distinct, weight, _within_units(weight, cases))


def _within_units(weight: Floats, cases: Cases) -> float:
    """Return the weight of the pairs of two people in one unit, who are at distance 0."""
    return max(float((weight**2).sum() - cases.self_weight.sum()) / 2, 0.0)


def correlations(views: Sequence[View], group: Cases, method: Method) -> Floats:
    """Correlate views of the loaded units over a subgroup's pairs; NaN for a constant view."""
    people = group.counted()
    scores, sums = _one_pass(views, people, method, upper=True)
    between_units = (people.weight[:, None, None] * sums).sum(axis=0)
    within_units = _within_units(people.weight, people) * scores.at_zero()
    return correlations_from(between_units + within_units)


def correlations_without_each(
    views: Sequence[View], strata: Sequence[Cases], method: Method
) -> tuple[Floats, Floats, Floats]:
    """Return the correlations, those without one person of each row, and the rows' people.

    Only the pairs within a stratum count, each as it differs from that stratum's means.
    """
    totals, own_pairs, counts = zip(*(_own_pairs(views, s, method) for s in strata), strict=True)
    centred = [total - np.outer(total[-1], total[-1] / total[-1, -1]) for total in totals]
    pooled = np.sum(centred, axis=0)
    # Centred sums have no mean and no weight, so they add only to a stratum's covariances.
    with_others = [total + (pooled - own) for total, own in zip(totals, centred, strict=True)]
    without = [total - own for total, own in zip(with_others, own_pairs, strict=True)]
    whole = correlations_from(with_others[0])
    return whole, correlations_from(np.concatenate(without)), np.concatenate(counts)


def _own_pairs(
    views: Sequence[View], group: Cases, method: Method
) -> tuple[Floats, Floats, Floats]:
    """Return the sums over all pairs, those over one person's of each row, and the rows' people."""
    people = group.counted()
    scores, sums = _one_pass(views, people, method, upper=False)
    weights = people.row_weights
    order = np.lexsort((weights.people, weights.values, people.unit))  # Not the frame's order.
    count = weights.people[order]
    weight = weights.per_person[order, None, None]
    # A person's pairs are those of their unit's row, less the one with themselves.
    own_pairs = weight * (sums[people.unit[order]] - weight * scores.at_zero())
    return (count[:, None, None] * own_pairs).sum(axis=0) / 2, own_pairs, count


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
    views: Sequence[View], people: Cases, method: Method, *, upper: bool
) -> tuple[Scores, Floats]:
    """Return the scores, and each unit's sums: with `upper`, over the later units only."""
    views = [view.subset(people.origin) for view in views]
    weight = people.weight
    for view in views:
        view.require_passes((0.5 if upper else 1) + 0.5 * (method == "spearman"), _DESCRIPTION)
    pilot = np.linspace(0, len(weight) - 1, _PILOT).astype(np.int64)
    typical = [np.sort(view.block(pilot[:1], pilot)[0])[[_PILOT // 2]] for view in views]
    ranks = []
    if method == "spearman":
        ranks = [ranks_of(view, people) for view in views]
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
    sources = [(block, np.arange(len(block)), np.arange(len(weight))) for block in blocks]
    return scores.row_sums(sources, start, weight, upper)


@kernel
def _pack(values: Block, rows: Array, columns: Array, after: int, upper: bool, out: Block) -> int:
    """Copy each row's columns from `after` on, end to end; with `upper`, one fewer each row."""
    count = 0
    for i in range(len(rows)):
        source = values[rows[i]]
        wanted = columns[after + i * upper :]
        target = out[count:]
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
    """Add w x xᵀ of each packed pair to its row's sums."""
    last = len(packed)
    position = 0
    weighted = work[last]
    for i in range(len(sums)):
        row = sums[i]
        for start in range(after + i * upper, len(weight), _STRETCH):
            w = weight[start : start + _STRETCH]
            for p in range(last):
                source = packed[p, position:]
                centred = work[p]
                shift = shifts[p]
                sum_w = sum_wx = sum_wxx = 0.0
                for j in range(len(w)):
                    x = source[j] - shift
                    wx = w[j] * x
                    centred[j] = x
                    weighted[j] = wx
                    sum_w += w[j]
                    sum_wx += wx
                    sum_wxx += wx * x
                row[last, last] += sum_w if p == 0 else 0.0
                row[last, p] += sum_wx
                row[p, p] += sum_wxx
                for q in range(p):
                    other = work[q]
                    product = 0.0
                    for j in range(len(w)):
                        product += weighted[j] * other[j]
                    row[p, q] += product
            position += len(w)
        for p in range(last + 1):
            for q in range(p):
                row[q, p] = row[p, q]
