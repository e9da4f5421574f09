"""A short travelling-salesman path through a square matrix of distances.

A path has the extra node ``n``, at distance 0 from all, at both ends, so that its ends are free.
"""

from __future__ import annotations

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.jit import kernel
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Block, Integers
from polars_seq.stats.neighbors import nearest_columns

_NEIGHBORS = 10
_LONGEST_MOVED = 3
_MOST_PERTURBATIONS = 600
_PERTURBATION_REACH = 30
# The rows of a tour: the node at each place, each node's place, and which nodes to look at again.
_PATH, _PLACE, _UNSETTLED = range(3)


def path_through(square: Block) -> Integers:
    """Order the rows by farthest insertion, then improve by 2-opt and Or-opt among neighbours."""
    n = len(square)
    if n < 3:
        return np.arange(n)
    distances = np.pad(square, (0, 1))
    path = np.full(n + 2, n)
    _insert_farthest(distances, path, distances[0, :n].copy(), np.zeros(n + 1, dtype=np.float32))
    neighbors, _ = nearest_columns(square, min(_NEIGHBORS, n - 1), 0)
    place = np.zeros(n + 2, dtype=np.int64)
    place[path[1:-1]] = np.arange(1, n + 1)
    rng = random_generator(0)
    reach = min(_PERTURBATION_REACH, n // 2)
    steps = rng.integers(1, reach + 1, (min(n, _MOST_PERTURBATIONS), 3))
    steps[:, 0] = rng.integers(1, n + 2 - steps[:, 1] - steps[:, 2])
    tour = np.stack([path, place, np.ones(n + 2, dtype=np.int64)])
    _shorten(distances, neighbors, tour, tour.copy(), steps.cumsum(axis=1))
    order = tour[_PATH, 1:-1]
    return order if order[0] < order[-1] else order[::-1].copy()


@kernel
def _insert_farthest(distances: Block, path: Integers, gaps: Block, edges: Block) -> None:
    """`gaps` holds each node's distance to the path so far, and `edges` that path's steps."""
    for size in range(len(gaps)):
        node = 0
        for other in range(len(gaps)):
            if gaps[other] > gaps[node]:
                node = other
        row = distances[node]
        best = 0
        least = np.inf
        for edge in range(size + 1):
            detour = row[path[edge]] + row[path[edge + 1]] - edges[edge]
            if detour < least:
                best = edge
                least = detour
        for edge in range(size, best, -1):
            path[edge + 1] = path[edge]
            edges[edge + 1] = edges[edge]
        path[best + 1] = node
        edges[best] = row[path[best]]
        edges[best + 1] = row[path[best + 2]]
        for other in range(len(gaps)):
            gaps[other] = min(gaps[other], row[other])
        gaps[node] = -1


@kernel
def _reverse(tour: Integers, first: int, last: int) -> None:
    path = tour[_PATH]
    place = tour[_PLACE]
    for end in (first - 1, first, last, last + 1):
        tour[_UNSETTLED, path[end]] = 1
    while first < last:
        path[first], path[last] = path[last], path[first]
        place[path[first]] = first
        place[path[last]] = last
        first += 1
        last -= 1


@kernel
def _shorten(
    distances: Block, neighbors: Integers, tour: Integers, best: Integers, perturbations: Integers
) -> None:
    """Iterated local search: swap two adjacent stretches, improve, and keep what ends shorter."""
    path = tour[_PATH]
    shortest = np.inf
    for attempt in range(len(perturbations) + 1):
        if attempt:
            first, middle, end = perturbations[attempt - 1]
            _reverse(tour, first, middle - 1)
            _reverse(tour, middle, end - 1)
            _reverse(tour, first, end - 1)
        improved = True
        while improved:
            improved = False
            for node in range(len(neighbors)):
                if tour[_UNSETTLED, node]:
                    tour[_UNSETTLED, node] = 0
                    improved |= _improve_at(distances, neighbors[node], tour, node)
        length = 0.0
        for edge in range(len(neighbors)):
            length += distances[path[edge], path[edge + 1]]
        source = tour if length < shortest else best
        target = best if length < shortest else tour
        shortest = min(shortest, length)
        for row in range(_UNSETTLED):
            for cell in range(len(path)):
                target[row, cell] = source[row, cell]


@kernel
def _improve_at(distances: Block, neighbors: Integers, tour: Integers, node: int) -> bool:
    """Make the first 2-opt or Or-opt move towards a neighbour that shortens the path."""
    path = tour[_PATH]
    here = tour[_PLACE, node]
    longest = max(distances[node, path[here - 1]], distances[node, path[here + 1]])
    for neighbor in neighbors:
        if distances[node, neighbor] > longest:
            break
        for side in range(2):
            edge = tour[_PLACE, neighbor] - side
            low = min(here - side, edge)
            high = max(here - side, edge)
            # Reversing what lies between the edges a-b and c-d replaces them by a-c and b-d.
            a = path[low]
            b = path[low + 1]
            c = path[high]
            d = path[high + 1]
            old = np.float64(distances[a, b]) + distances[c, d]
            if low < high and np.float64(distances[a, c]) + distances[b, d] < old:
                _reverse(tour, low + 1, high)
                return True
            for extent in range(1 - _LONGEST_MOVED, _LONGEST_MOVED):
                first = min(here, here + extent)
                last = max(here, here + extent)
                fits = first >= 1 and last < len(path) - 1 and not first - 1 <= edge <= last
                if fits and _move(distances, tour, first, last, edge):
                    return True
    return False


@kernel
def _move(distances: Block, tour: Integers, first: int, last: int, edge: int) -> bool:
    """Move a stretch of the path into an edge, either way round, if that shortens the path."""
    path = tour[_PATH]
    before = path[first - 1]
    head = path[first]
    tail = path[last]
    after = path[last + 1]
    left = path[edge]
    right = path[edge + 1]
    old = np.float64(distances[before, head]) + distances[tail, after] + distances[left, right]
    forward = np.float64(distances[left, head]) + distances[tail, right]
    backward = np.float64(distances[left, tail]) + distances[head, right]
    if distances[before, after] + min(forward, backward) >= old * (1 - SUM_TIE):
        return False
    if forward < backward:
        _reverse(tour, first, last)
    if edge > last:
        _reverse(tour, last + 1, edge)
        _reverse(tour, first, edge)
    else:
        _reverse(tour, edge + 1, first - 1)
        _reverse(tour, edge + 1, last)
    return True
