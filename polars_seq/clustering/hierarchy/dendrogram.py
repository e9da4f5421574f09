"""The tree of a hierarchical clustering of units, and its cuts."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from polars_seq.clustering.hierarchy.agglomeration import TIE, agglomerate
from polars_seq.core.config import settings
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.view import View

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


def dendrogram_of(view: View, weight: Floats, method: str) -> Dendrogram:
    """Return the tree for one of `LINKAGES`. The last few are kept with the matrix."""
    inputs = hashlib.sha256(view.index.tobytes() + np.asarray(weight, np.float64).tobytes())
    key = (method, inputs.digest())
    trees: dict[tuple[str, bytes], Dendrogram] = view.matrix.memo.setdefault("dendrograms", {})
    tree = trees.pop(key, None) or _build(view, weight, method)
    trees[key] = tree
    for oldest in list(trees)[:-_TREES_KEPT]:
        trees.pop(oldest, None)
    return tree


def _build(view: View, weight: Floats, method: str) -> Dendrogram:
    heavy, weightless = np.flatnonzero(weight > 0), np.flatnonzero(weight == 0)
    # Shares keep the products of huge or tiny weights within the range of floats.
    scale = float(2.0 ** np.floor(np.log2(weight.max())))
    shares = np.maximum(weight[heavy] / scale, 1e-100)
    merges, costs = agglomerate(view.subset(heavy), shares, method)
    order, costs = _from_the_lowest(merges, costs)
    if method in ("ward", "ward_d"):
        costs *= scale
    attached = np.column_stack([_nearest_of(view, weightless, heavy), weightless])
    heights = np.sqrt(costs) if method == "ward" else costs
    return Dendrogram(
        merges=np.concatenate([attached, heavy[merges[order]]]),
        heights=np.concatenate([np.zeros(len(weightless)), heights]),
    )


def _from_the_lowest(merges: Integers, costs: Floats) -> tuple[Integers, Floats]:
    """Order merges by cost, and tied ones as they were found, which puts children first."""
    reached, lifted = [0.0] * (len(merges) + 1), []
    for (kept, gone), cost in zip(merges.tolist(), costs.tolist(), strict=True):
        reached[kept] = max(cost, reached[kept], reached[gone])
        lifted.append(reached[kept])
    costs = np.array(lifted)
    order = np.argsort(costs, kind="stable")
    ranked = costs[order]
    tie = np.cumsum(np.diff(ranked, prepend=0.0) > TIE * ranked)
    return order[np.lexsort((order, tie))], ranked


def _nearest_of(view: View, units: Integers, candidates: Integers) -> Integers:
    """Return the first nearest candidate of each unit."""
    view.require_passes(len(units) * len(candidates) / len(view) ** 2, "Hierarchical clustering")
    nearest = np.empty(len(units), dtype=np.int64)
    height = max(1, min(settings().memory_limit // 64, 2**24) // len(candidates))
    for start in range(0, len(units), height):
        block = view.block(units[start : start + height], candidates)
        is_nearest = block <= block.min(axis=1, keepdims=True) * (1 + TIE)
        nearest[start : start + height] = candidates[is_nearest.argmax(axis=1)]
    return nearest
