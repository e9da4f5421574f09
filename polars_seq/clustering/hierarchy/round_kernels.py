"""The loops of a `Forest`, whose file explains the method."""

import numpy as np

from polars_seq.clustering.hierarchy.chain import AVERAGE, COMPLETE, WARD, WARD_D
from polars_seq.core.jit import kernel
from polars_seq.core.ties import MERGE_TIE
from polars_seq.core.typing import Array, Block, Floats, Integers

_WAITING = -1
_LANES = 256
_BOUND_RANK = 36
# Neighbours are listed by costs in float32, so bounds keep clear of its rounding and its overflow.
_BELOW_TIES = 1 - 4 * MERGE_TIE
_LARGEST_BOUND = 1e37


@kernel
def list_neighbors(
    values: Block,
    index: Array,
    weight: Floats,
    linkage: int,
    is_whole: bool,
    listed: Array,
    bound: Floats,
    some: Integers,
) -> None:
    """List, for some leaves, all the others that cost less than a bound, and end with -1.

    A row is dealt out over lanes, so that a low one of their minima bounds a few dozen costs.
    """
    costs = np.empty(len(index), dtype=np.float32)
    minima = np.empty(min(_LANES, len(index)), dtype=np.float32)
    gathered = np.empty(len(index), dtype=np.float32)
    # Ward's cost is d (or d²) over the sum of two of these.
    lightness = np.empty(len(index), dtype=np.float32)
    for j in range(len(index)):
        lightness[j] = 0.5 / weight[j] if linkage <= WARD_D else 0.5
    for own in some:
        row = _row(values, index, is_whole, own, 0, gathered)
        own_lightness = lightness[own]
        for j in range(len(index)):
            cost = row[j] / (own_lightness + lightness[j])
            costs[j] = cost * row[j] if linkage == WARD else cost
        costs[own] = np.inf
        minima.fill(np.inf)
        for left in range(0, len(index), _LANES):
            for lane in range(min(_LANES, len(index) - left)):
                cost = costs[np.uint64(left + lane)]
                minima[lane] = cost if cost < minima[lane] else minima[lane]
        bound[own] = _list_below(costs, minima, listed[own])


@kernel
def _list_below(costs: Block, minima: Block, listed: Array) -> float:
    """List the costs below a low one of the minima, and return that bound; 0 if too many are."""
    too_low = -1.0
    enough = _LARGEST_BOUND
    for least in minima:
        if too_low < least < enough:
            rank = 0
            for lane in range(len(minima)):
                rank += minima[lane] <= least
            if rank < _BOUND_RANK:
                too_low = least
            else:
                enough = least
    bound = enough * _BELOW_TIES
    count = 0
    for lane in range(len(minima)):
        if minima[lane] < bound:
            for j in range(lane, len(costs), _LANES):
                if costs[j] < bound and count < len(listed) - 1:
                    listed[count] = j
                    count += 1
    listed[count] = -1
    return bound * (1 - MERGE_TIE) if count < len(listed) - 1 else 0.0


@kernel
def find_nearest(
    values: Block,
    index: Array,
    weight: Floats,
    linkage: int,
    listed: Array,
    cluster: Array,
    following: Array,
    size: Floats,
    spread: Floats,
    bound: Floats,
    nearest: Integers,
    least: Floats,
    some: Integers,
) -> None:
    """Find the first cheapest merge of some clusters. `following` leads from leaf to leaf."""
    asked_by = np.full(len(index), -1, dtype=np.int32)
    others = np.empty(len(index), dtype=np.int64)
    costs = np.empty(len(index))
    for own in some:
        asked_by[own] = own
        count = 0
        leaf = own
        while leaf >= 0:
            for place in range(listed.shape[1]):
                if listed[leaf, place] < 0:
                    break
                other = cluster[listed[leaf, place]]
                others[count] = other
                costs[count] = 0.0
                count += asked_by[other] != own
                asked_by[other] = own
            leaf = following[leaf]
        leaf = own
        while leaf >= 0:
            row = index[leaf]
            for place in range(count):
                member = others[place]
                while member >= 0:
                    d = np.float64(values[row, index[member]])
                    costs[place] = _with(costs[place], weight[leaf] * weight[member], d, linkage)
                    member = following[member]
            leaf = following[leaf]
        lowest = np.inf
        for place in range(count):
            other = others[place]
            if linkage <= WARD_D:
                excess = costs[place] - size[own] * size[other] * (spread[own] + spread[other])
                costs[place] = abs(2 * excess / (size[own] + size[other]))
            elif linkage == AVERAGE:
                costs[place] /= size[own] * size[other]
            lowest = min(lowest, costs[place])
        nearest[own] = _WAITING
        for place in range(count if lowest < bound[own] else 0):
            is_first = nearest[own] == _WAITING or others[place] < nearest[own]
            if is_first and costs[place] <= lowest * (1 + MERGE_TIE):
                nearest[own] = others[place]
                least[own] = costs[place]


@kernel
def merge_mutual(
    cluster: Array,
    following: Array,
    size: Floats,
    spread: Floats,
    bound: Floats,
    nearest: Integers,
    least: Floats,
    merges: Integers,
    costs: Floats,
) -> int:
    """Merge the clusters that are each other's nearest, and count those merges."""
    made = 0
    for kept in range(len(cluster)):
        gone = nearest[kept]
        if gone > kept and nearest[gone] == kept:
            merges[made, 0] = kept
            merges[made, 1] = gone
            costs[made] = least[kept]
            made += 1
            nearest[gone] = _WAITING
            total = size[kept] + size[gone]
            bound[kept] = (size[kept] * bound[kept] + size[gone] * bound[gone]) / total
            squares = size[kept] * spread[kept] + size[gone] * spread[gone] + least[kept] / 2
            spread[kept] = squares / total
            size[kept] = total
            last = leaf = gone
            while leaf >= 0:
                cluster[leaf] = kept
                last = leaf
                leaf = following[leaf]
            following[last] = following[kept]
            following[kept] = gone
    return made


@kernel
def fill_upper(
    values: Block,
    index: Array,
    weight: Floats,
    linkage: int,
    is_whole: bool,
    place: Array,
    following: Array,
    firsts: Integers,
    size: Floats,
    spread: Floats,
    square: Block,
    some: Integers,
) -> None:
    """Fill some clusters' rows of their square, from the diagonal on."""
    to_leaves = np.empty(len(index))
    to_clusters = np.empty(len(size))
    gathered = np.empty(len(index), dtype=np.float32)
    for own in some:
        later = range(np.uint64(firsts[own]), np.uint64(len(index)))
        to_leaves[firsts[own] :].fill(0.0)
        leaf = firsts[own]
        while leaf >= 0:
            row = _row(values, index, is_whole, leaf, firsts[own], gathered)
            share = weight[leaf] / size[own]
            for j in later:
                to_leaves[j] = _with(to_leaves[j], share, np.float64(row[j]), linkage)
            leaf = following[leaf]
        to_clusters.fill(0.0)
        for j in later:
            if linkage == COMPLETE:
                to_clusters[place[j]] = max(to_clusters[place[j]], to_leaves[j])
            else:
                to_clusters[place[j]] += weight[j] * to_leaves[j]
        own_spread = spread[own]
        for other in range(np.uint64(own + 1), np.uint64(len(size))):
            d = to_clusters[other] / (1.0 if linkage == COMPLETE else size[other])
            if linkage <= WARD_D:
                d = abs(d - own_spread - spread[other])
            square[own, other] = np.sqrt(d) if linkage == WARD else d


@kernel
def _row(values: Block, index: Array, is_whole: bool, leaf: int, start: int, out: Block) -> Block:
    """Return a leaf's distances to the leaves from `start` on, in `out` if they are scattered."""
    source: Block = values[index[leaf]]
    if is_whole:
        return source
    for j in range(np.uint64(start), np.uint64(len(index))):
        out[j] = source[index[j]]
    return out


@kernel
def _with(total: float, weight: float, d: float, linkage: int) -> float:
    """Add a pair to a weighted sum of d or d²; for complete linkage, keep the largest d."""
    if linkage == COMPLETE:
        return d if d > total else total
    return total + weight * d * (d if linkage == WARD else 1.0)
