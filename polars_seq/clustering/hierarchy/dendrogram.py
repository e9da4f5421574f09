"""The tree of a hierarchical clustering of units, and its cuts."""

import hashlib
from dataclasses import dataclass

import numpy as np

from polars_seq.clustering.hierarchy.chain import LINKAGES, Leaves, merge_by_chain
from polars_seq.clustering.hierarchy.rounds import Forest
from polars_seq.core.ties import MERGE_TIE
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.matrices.tasks import progress_bar, standing_threads
from polars_seq.matrices.view import View, map_rectangle

_TREES_KEPT = 8
# Rounds on all threads pay from the first size. Past the second the matrix may lie on disk, which
# the chain reads only once.
_SIZES_FOR_ROUNDS = range(8_001, 30_001)
_FEW_LEAVES = 1000
# Ties can keep most leaves waiting. A smaller square then costs more than it saves.
_LEAST_SHARE_MERGED = 0.2


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The merges of a view's units, from the lowest up.

    A unit of weight 0 shapes nothing: it joins the nearest unit that has weight, at height 0.
    """

    merges: Integers
    """For each merge, a unit that stands for the joined cluster, and the one that it absorbs."""
    heights: Floats

    def cut(self, k: int) -> Integers:
        """Return each unit's cluster, from 0 to k - 1, for a k that `check_k` accepts."""
        parent = np.arange(len(self.merges) + 1)
        kept, gone = self.merges[: len(parent) - k].T
        parent[gone] = kept
        while not np.array_equal(above := parent[parent], parent):
            parent = above
        return np.asarray(np.cumsum(parent == np.arange(len(parent))) - 1)[parent]


def dendrogram_of(view: View, weight: Floats, method: str, *, keep: bool = True) -> Dendrogram:
    """Return the tree for one of `LINKAGES`. The last few are kept with the matrix.

    A tree that nobody will ask for again is not to `keep`, so that it pushes out no other.
    """
    inputs = hashlib.sha256(view.index.tobytes() + np.asarray(weight, np.float64).tobytes())
    key = (method, inputs.digest())
    trees: dict[tuple[str, bytes], Dendrogram] = view.matrix.memo.setdefault("dendrograms", {})
    if not keep:
        return trees.get(key) or _build(view, weight, method)
    tree = trees.pop(key, None) or _build(view, weight, method)
    trees[key] = tree
    for oldest in list(trees)[:-_TREES_KEPT]:
        trees.pop(oldest, None)
    return tree


def _build(view: View, weight: Floats, method: str) -> Dendrogram:
    heavy = np.flatnonzero(weight > 0)
    weightless = np.flatnonzero(weight == 0)
    # Shares keep the products of huge or tiny weights within the range of floats.
    scale = float(2.0 ** np.floor(np.log2(weight.max())))
    shares = np.maximum(weight[heavy] / scale, 1e-100)
    merges, costs = agglomerate(view.subset(heavy), shares, method)
    order, costs = _from_the_lowest(merges, costs)
    if method in ("ward", "ward_d"):
        costs *= scale
    nearest = map_rectangle(
        _first_nearest, view, weightless, heavy, description="Hierarchical clustering"
    )
    attached = np.column_stack([heavy[np.concatenate([weightless[:0], *nearest])], weightless])
    heights = np.sqrt(costs) if method == "ward" else costs
    return Dendrogram(
        merges=np.concatenate([attached, heavy[merges[order]]]),
        heights=np.concatenate([np.zeros(len(weightless)), heights]),
    )


def _from_the_lowest(merges: Integers, costs: Floats) -> tuple[Integers, Floats]:
    """Order merges by cost, and tied ones as they were found, which puts children first."""
    # Rounding can leave a merge cheaper than one below it; it then takes that one's cost.
    reached = [0.0] * (len(merges) + 1)
    lifted = costs.tolist()
    for number, (kept, gone) in enumerate(zip(*merges.T.tolist(), strict=True)):
        reached[kept] = lifted[number] = max(lifted[number], reached[kept], reached[gone])
    costs = np.array(lifted)
    order = np.argsort(costs, kind="stable")
    ranked = costs[order]
    tie = np.cumsum(np.diff(ranked, prepend=0.0) > MERGE_TIE * ranked)
    return order[np.lexsort((order, tie))], ranked


def _first_nearest(start: int, block: Block) -> Integers:
    """Return the first column that ties with each row's nearest."""
    return np.asarray((block <= block.min(axis=1, keepdims=True) * (1 + MERGE_TIE)).argmax(axis=1))


def agglomerate(view: View, weight: Floats, method: str) -> tuple[Integers, Floats]:
    """Merge units of positive weight until one cluster is left.

    Returns the merges and their costs, as `merge_by_chain` does.
    """
    n = len(view)
    values = view.matrix.values
    index = view.index.astype(np.uint32)
    if values is None:  # Rows are needed in no foreseeable order, which engines do slowly.
        view.require_passes(0.5, "Hierarchical clustering")
        values = view.square()
        index = np.arange(n, dtype=np.uint32)
    leaves = Leaves(values, index, np.array(weight, dtype=np.float64), LINKAGES.index(method))
    units = np.arange(n)
    found = []
    with progress_bar("Building the tree", n - 1) as advance, standing_threads() as for_each:
        while n in _SIZES_FOR_ROUNDS and len(units) > _FEW_LEAVES:
            forest = Forest(leaves, for_each)
            merges, costs = forest.merge_in_rounds()
            if len(merges) < _LEAST_SHARE_MERGED * len(units):
                break
            found.append((units[merges], costs))
            leaves, firsts = forest.as_leaves()
            units = units[firsts]
            advance(len(merges))
        merges, costs = merge_by_chain(leaves, advance)
    found.append((units[merges], costs))
    merges, costs = map(np.concatenate, zip(*found, strict=True))
    return merges, costs
