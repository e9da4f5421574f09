"""Making the low merges of many leaves on all threads, in rounds.

A merge never brings a cluster nearer than one of its parts was. So all the pairs of clusters that
are each other's nearest can merge at once, and only those whose nearest has merged need to look
again. They look among the neighbours that one pass has listed for each leaf: all that cost less
than the leaf's bound. No other merge of a cluster costs less than the mean of its leaves' bounds,
so a cluster that finds none below that waits. When most wait, the clusters become the leaves of a
smaller square. Nothing here depends on the threads.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from polars_seq.clustering.hierarchy import round_kernels
from polars_seq.clustering.hierarchy.chain import Leaves
from polars_seq.core.config import settings
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.squares import mirror

_MOST_LISTED = 64
# A round that merges a smaller share of the leaves is the last.
_LEAST_SHARE_MERGED = 0.005
_TASK_ROWS = 128


class Forest:
    """Clusters of leaves. Each goes by its first leaf, from which `following` leads to the rest."""

    def __init__(self, leaves: Leaves, for_each: Callable[..., None]) -> None:
        """`for_each` is that of `standing_threads`."""
        n = len(leaves.rows)
        self._for_each = for_each
        self._leaves = leaves
        self._is_whole = np.array_equal(leaves.rows, np.arange(len(leaves.values)))
        self._cluster = np.arange(n, dtype=np.uint32)
        self._following = np.full(n, -1, dtype=np.int32)
        self._size = leaves.weight.copy()
        self._spread = np.zeros(n)

    def merge_in_rounds(self) -> tuple[Integers, Floats]:
        """Merge until few pairs are left that can. Returns what `merge_by_chain` does."""
        n = len(self._size)
        listed = np.empty((n, _MOST_LISTED), dtype=np.int32)
        bound, least, costs = np.empty((3, n))
        nearest = np.empty(n, dtype=np.int64)
        merges = np.empty((n, 2), dtype=np.int64)
        state = (self._cluster, self._following, self._size, self._spread, bound, nearest, least)
        looking = np.arange(n)
        list_neighbors = partial(round_kernels.list_neighbors, *self._leaves, self._is_whole)
        self._in_parts(partial(list_neighbors, listed, bound), looking)
        arguments = (*self._leaves, listed, *state)
        done = 0
        while True:
            self._in_parts(partial(round_kernels.find_nearest, *arguments), looking)
            made = round_kernels.merge_mutual(*state, merges[done:], costs[done:])
            has_merged = np.zeros(n + 1, dtype=np.bool_)  # The last is for those that wait.
            has_merged[merges[done : done + made]] = True
            looking = np.flatnonzero(has_merged[nearest])
            done += made
            if made <= _LEAST_SHARE_MERGED * n:
                return merges[:done], costs[:done]

    def as_leaves(self) -> tuple[Leaves, Integers]:
        """Return the clusters as leaves that go on to merge as they would, and the first of each.

        Their distances are the largest or the mean; for Ward's method, those between centroids.
        """
        is_first = self._cluster == np.arange(len(self._cluster))
        firsts = np.flatnonzero(is_first)
        place = (np.cumsum(is_first) - 1).astype(np.uint32)[self._cluster]
        size = self._size[firsts]
        clusters = (place, self._following, firsts, size, self._spread[firsts])
        arguments = (*self._leaves, self._is_whole, *clusters)
        # The last square, the matrix and the chain's working rows may be in memory too.
        is_large = 4 * len(firsts) ** 2 > settings().memory_limit // 8
        square = working_array((len(firsts), len(firsts)), np.float32, on_disk=is_large)

        def fill(rows: Integers) -> None:
            round_kernels.fill_upper(*arguments, square, rows)
            top = int(rows[0])
            mirror(square[top : top + len(rows)], -top, square, 0, top)

        self._in_parts(fill, np.arange(len(firsts)))
        square.flags.writeable = False
        index = np.arange(len(firsts), dtype=np.uint32)
        return Leaves(square, index, size, self._leaves.linkage), firsts

    def _in_parts(self, work: Callable[[Integers], None], rows: Integers) -> None:
        self._for_each(work, [rows[top:][:_TASK_ROWS] for top in range(0, len(rows), _TASK_ROWS)])
