"""Ordering cases so that similar ones are neighbours, as along a travelling salesman's path."""

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import check_choice
from polars_seq.core.frames import optional_columns
from polars_seq.core.groups import members_of
from polars_seq.core.jit import kernel, kernel_part
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Block, Columns, Floats, Frame, Integers
from polars_seq.describe.similarity.mds import mds_points
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases
from polars_seq.stats.neighbors import nearest_columns

SERIATIONS = ("tsp", "mds")
_WHOLE_PATH = 5000
_PIECES = 32
_NEIGHBORS = 10
_LONGEST_MOVED = 3
_FEWEST_PERTURBATIONS = 30
_MOST_PERTURBATIONS = 600
_PERTURBATION_REACH = 30
# The rows of a tour: the node at each place, each node's place, and which nodes to look at again.
_PATH, _PLACE, _UNSETTLED = range(3)


def seriate(
    frame: Frame,
    distance: str | None = None,
    *,
    by: Columns | None = None,
    method: Literal["tsp", "mds"] = "tsp",
    name: str = "order",
    overwrite: bool = False,
) -> Frame:
    """Add each row's rank, from 1, in an order that puts similar sequences side by side.

    Parameters
    ----------
    by
        Order and rank each group of these columns on its own.
    method
        ``"tsp"`` is a short travelling-salesman path; above 5,000 distinct sequences it is joined
        from the paths through pieces of similar ones. ``"mds"`` sorts by the first MDS axis.

    Examples
    --------
    >>> points = pl.DataFrame({"x": [0, 9, 1]}).seq.with_matrix([[0, 9, 1], [9, 0, 8], [1, 8, 0]])
    >>> points.seq.seriate()["order"].to_list()
    [1, 3, 2]
    """
    check_choice("method", method, SERIATIONS)
    check_free(frame, [name], overwrite=overwrite)
    by = optional_columns(frame, by)
    cases = load_cases(frame, distance, by=by)
    group, examples = cases.group_codes(by)
    place = np.empty(len(cases), dtype=np.int64)
    for units in members_of(group, len(examples)):
        order = ordering(cases.view.subset(units), cases.weight[units], method)
        place[units[order]] = np.arange(len(units))
    rows = pl.DataFrame({"group": group[cases.unit], "place": place[cases.unit]})
    ranks = rows.select(pl.col("place").rank("ordinal").over("group").cast(pl.Int64)).to_series()
    column = cases.per_row(name, ranks)
    return add_columns(frame, [column], inputs=cases.inputs, overwrite=overwrite)


def ordering(view: View, weight: Floats, method: str) -> Integers:
    """Return a view's positions in the order of a seriation method."""
    if method == "tsp" or np.count_nonzero(weight) < 2:
        return short_path(view)
    return np.argsort(mds_points(view, weight, 1)[:, 0], kind="stable")


def short_path(view: View) -> Integers:
    """Return a view's positions along a short path."""
    if len(view) <= _WHOLE_PATH:
        return _path_through(view.block())
    landmarks = np.linspace(0, len(view) - 1, _PIECES).astype(np.int64)
    landmarks = landmarks[short_path(view.subset(landmarks))]
    piece = view.block(landmarks).argmin(axis=0)
    if np.bincount(piece).max() > 0.9 * len(view):  # Nearly all distances are tied.
        piece = np.arange(len(view)) * _PIECES // len(view)
    paths: list[Integers] = []
    for members in members_of(piece, _PIECES):
        if len(members):
            path = members[short_path(view.subset(members))]
            to_ends = view.block((paths or [path])[-1][-1:], path[[0, -1]])[0]
            paths.append(path if to_ends[0] <= to_ends[1] else path[::-1])
    return np.concatenate(paths)


def _path_through(square: Block) -> Integers:
    """Order the rows by farthest insertion, then improve by 2-opt and Or-opt among neighbours.

    The path has the extra node ``n``, at distance 0 from all, at both ends, so that they are free.
    """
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
    attempts = min(max(n, _FEWEST_PERTURBATIONS), _MOST_PERTURBATIONS)
    steps = rng.integers(1, reach + 1, (attempts, 3))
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
            node = other if gaps[other] > gaps[node] else node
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


@kernel_part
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


@kernel  # As a `kernel_part`, it makes the search a third slower.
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
    is_ahead = edge > last
    _reverse(tour, last + 1 if is_ahead else edge + 1, edge if is_ahead else first - 1)
    _reverse(tour, min(first, edge + 1), max(last, edge))
    return True
