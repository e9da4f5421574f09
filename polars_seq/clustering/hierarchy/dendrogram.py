"""The tree of a hierarchical clustering of units, and its cuts."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from polars_seq.clustering.hierarchy.agglomeration import agglomerate
from polars_seq.core.ties import MERGE_TIE
from polars_seq.core.typing import Block, Floats, Integers
from polars_seq.matrices.view import View, map_rectangle

_TREES_KEPT = 8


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
        _nearest, view, weightless, heavy, description="Hierarchical clustering"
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
    lifted = []
    for (kept, gone), cost in zip(merges.tolist(), costs.tolist(), strict=True):
        reached[kept] = max(cost, reached[kept], reached[gone])
        lifted.append(reached[kept])
    costs = np.array(lifted)
    order = np.argsort(costs, kind="stable")
    ranked = costs[order]
    tie = np.cumsum(np.diff(ranked, prepend=0.0) > MERGE_TIE * ranked)
    return order[np.lexsort((order, tie))], ranked


def _nearest(start: int, block: Block) -> Integers:
    """Return the first column that ties with each row's nearest."""
    return np.asarray((block <= block.min(axis=1, keepdims=True) * (1 + MERGE_TIE)).argmax(axis=1))
