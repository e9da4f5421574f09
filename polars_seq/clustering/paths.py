"""A short travelling-salesman path through a square matrix of distances.

A path has the extra node ``n``, at distance 0 from all, at both ends, so that its ends are free.
"""

from __future__ import annotations

import numpy as np

from polars_seq.core.jit import kernel
from polars_seq.core.typing import Block, Integers

_NEIGHBORS = 10
_LONGEST_MOVED = 3


def path_through(square: Block) -> Integers:
    """Order the rows by farthest insertion, then improve by 2-opt and Or-opt among neighbours."""
    n = len(square)
    if n < 3:
        return np.arange(n)
    distances = np.pad(square, (0, 1))
    path = np.full(n + 2, n)
    _insert_farthest(distances, path, distances[0, :n].copy(), np.zeros(n + 1, dtype=np.float32))
    neighbors = np.empty((n, min(_NEIGHBORS, n - 1)), dtype=np.int64)
    _find_neighbors(distances, neighbors)
    place = np.zeros(n + 1, dtype=np.int64)
    place[path[1:-1]] = np.arange(1, n + 1)
    _improve(distances, neighbors, path, place)
    order = path[1:-1]
    return order if order[0] < order[-1] else order[::-1].copy()


@kernel
def _insert_farthest(distances: Block, path: Integers, gaps: Block, edges: Block) -> None:
    for size in range(len(gaps)):
        node = 0
        for other in range(len(gaps)):
            if gaps[other] > gaps[node]:
                node = other
        row, best, least = distances[node], 0, np.inf
        for edge in range(size + 1):
            detour = row[path[edge]] + row[path[edge + 1]] - edges[edge]
            if detour < least:
                best, least = edge, detour
        for edge in range(size, best, -1):
            path[edge + 1], edges[edge + 1] = path[edge], edges[edge]
        path[best + 1] = node
        edges[best], edges[best + 1] = row[path[best]], row[path[best + 2]]
        for other in range(len(gaps)):
            gaps[other] = min(gaps[other], row[other])
        gaps[node] = -1


@kernel
def _find_neighbors(distances: Block, neighbors: Integers) -> None:
    n, wanted = neighbors.shape
    for node in range(n):
        row, found, size, worst = distances[node], neighbors[node], 0, np.inf
        for other in range(n):
            if row[other] < worst and other != node:
                size = min(size + 1, wanted)
                slot = size - 1
                while slot and row[found[slot - 1]] > row[other]:
                    found[slot] = found[slot - 1]
                    slot -= 1
                found[slot] = other
                if size == wanted:
                    worst = row[found[-1]]


@kernel
def _reverse(path: Integers, place: Integers, first: int, last: int) -> None:
    while first < last:
        path[first], path[last] = path[last], path[first]
        place[path[first]], place[path[last]] = first, last
        first, last = first + 1, last - 1


@kernel
def _improve(distances: Block, neighbors: Integers, path: Integers, place: Integers) -> None:
    n, improved = len(neighbors), True
    while improved:
        improved = False
        for node in range(n):
            for choice in range(2 * neighbors.shape[1]):
                # The edge from `edge` to `edge + 1` lies on one side of a neighbour of the node.
                here, side = place[node], choice % 2
                edge = place[neighbors[node, choice // 2]] - side
                low, high = min(here - side, edge), max(here - side, edge)
                a, b, c, d = path[low], path[low + 1], path[high], path[high + 1]
                if (
                    np.float64(distances[a, c]) + distances[b, d]
                    < np.float64(distances[a, b]) + distances[c, d]
                ):
                    _reverse(path, place, low + 1, high)
                    improved = True
                    continue
                for extent in range(1 - _LONGEST_MOVED, _LONGEST_MOVED):
                    first, last = min(here, here + extent), max(here, here + extent)
                    if first >= 1 and last <= n and not first - 1 <= edge <= last:  # noqa: SIM102
                        if _move(distances, path, place, first, last, edge):
                            improved = True
                            break


@kernel
def _move(
    distances: Block, path: Integers, place: Integers, first: int, last: int, edge: int
) -> bool:
    """Move a stretch of the path into an edge, either way round, if that shortens the path."""
    before, head, tail, after = path[first - 1], path[first], path[last], path[last + 1]
    left, right = path[edge], path[edge + 1]
    old = np.float64(distances[before, head]) + distances[tail, after] + distances[left, right]
    forward = np.float64(distances[left, head]) + distances[tail, right]
    backward = np.float64(distances[left, tail]) + distances[head, right]
    if distances[before, after] + min(forward, backward) >= old * (1 - 1e-12):
        return False
    if forward < backward:
        _reverse(path, place, first, last)
    if edge > last:
        _reverse(path, place, last + 1, edge)
        _reverse(path, place, first, edge)
    else:
        _reverse(path, place, edge + 1, first - 1)
        _reverse(path, place, edge + 1, last)
    return True
