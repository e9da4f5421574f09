"""One pass over the pairs within groups: each unit's total distance, and its nearest others.

Each pair is read once, in square tiles of a group's upper triangle, and serves both of its units.
The tiles depend on the group's size alone and are added up in a fixed order, so neither the threads
nor the memory limit change a result.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from polars_seq.core.config import settings
from polars_seq.core.groups import Groups
from polars_seq.core.jit import kernel, kernel_reordering
from polars_seq.core.typing import Array, Block, Floats, Integers
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.tasks import stream_tasks
from polars_seq.matrices.view import View

Tile: TypeAlias = tuple[Integers, Integers]
"""The units in a tile's rows and in its columns."""
Nearest: TypeAlias = tuple[Array, Block]
"""For each of some units, its nearest others and their distances, in increasing order."""

_TILES_ACROSS = 8
_VECTOR = 32  # Engines compute so many columns at once.
_LEAST_SIDE = 544
_LONGEST_SIDE = 4128
_BAND_CELLS = 2**22
_CELLS_WORTH_THREADS = 500_000
_STRETCH = 64
# Finding so many neighbours costs little beside computing the distances, and serves the defaults
# of the flags and of their sweep.
_USUAL_DEPTH = 10


@dataclass(frozen=True, eq=False)
class WithinGroups:
    """What lies around each unit in its own group."""

    totals: Floats
    """The weighted sum of its distances to the members."""
    nearest: Array
    """Units by ranks: the nearest other members."""
    distances: Block
    """The distances to those. A rank that no member fills has the unit itself, infinitely far."""


def within_groups(
    view: View, groups: Groups, weight: Floats, depth: int = 0, eligible: Array | None = None
) -> WithinGroups:
    """Return the totals, and at least the `depth` nearest of the members that are `eligible`.

    A matrix that is not stored remembers its last pass: the medoids, the names and the flags of one
    partition then compute its distances once.
    """
    weight = np.asarray(weight, dtype=np.float64)
    eligible = np.ones(len(view), dtype=np.bool_) if eligible is None else eligible
    if view.is_stored or depth > _USUAL_DEPTH:
        return _one_pass(view, groups, weight, depth, eligible)
    inputs = (view.index, groups.codes.astype(np.int64), weight, eligible)
    key = hashlib.sha256(b"".join(values.tobytes() for values in inputs)).digest()
    last_key, found = view.matrix.memo.get("within_groups", (None, None))
    if last_key != key:
        found = _one_pass(view, groups, weight, _USUAL_DEPTH, eligible)
        view.matrix.memo["within_groups"] = key, found
    assert isinstance(found, WithinGroups)
    return found


def tiles_of(members: Integers) -> list[Tile]:
    """Cover a group's pairs, from the diagonal outwards.

    Sorted sequences resemble those next to them, so the first tiles leave few neighbours to find.
    """
    n_vectors = math.ceil(len(members) / (_TILES_ACROSS * _VECTOR))
    side = min(max(n_vectors * _VECTOR, _LEAST_SIDE), _LONGEST_SIDE)
    parts = np.split(members, range(side, len(members), side))
    return [
        (parts[first], parts[first + gap])
        for gap in range(len(parts))
        for first in range(len(parts) - gap)
    ]


def _one_pass(
    view: View, groups: Groups, weight: Floats, depth: int, eligible: Array
) -> WithinGroups:
    members = [units for units in groups.members() if len(units) > 1]
    description = "Comparing the members of each cluster"
    cells = sum(len(units) ** 2 for units in members) / 2
    view.require_passes(cells / max(len(view), 1) ** 2, description)
    depth = min(depth, max(map(len, members), default=1))
    totals = np.zeros(len(view))
    nearest = working_array((len(view), depth), np.int32)
    distances = working_array((len(view), depth), np.float32)
    nearest[:] = np.arange(len(view))[:, None]
    distances[:] = np.inf
    # Tasks read this while it falls. A value that is out of date only finds them more to discard.
    farthest = np.full(len(view), np.inf, dtype=np.float32)

    tiles = [tile for units in members for tile in tiles_of(units)]
    read = partial(_read_tile, view, weight, eligible, farthest, depth)
    remote = settings().scheduler is not None and not view.is_stored
    at_once = 1 if view.is_stored and cells < _CELLS_WORTH_THREADS else settings().threads
    results = stream_tasks(read, tiles, description, remote=remote, at_once=at_once)
    for tile, sides in zip(tiles, results, strict=True):
        for units, (sums, found) in zip(tile, sides, strict=True):
            totals[units] += sums
            if depth:
                _merge(units, found, (nearest, distances))
                farthest[units] = distances[units, -1]
    return WithinGroups(totals, nearest, distances)


def _read_tile(
    view: View, weight: Floats, eligible: Array, farthest: Block, depth: int, tile: Tile
) -> list[tuple[Floats, Nearest]]:
    """Return the totals and the neighbours within `farthest`, of the rows and of the columns."""
    rows, columns = tile
    sums = np.zeros(len(rows)), np.zeros(len(columns))
    of_rows, of_columns = (
        (np.zeros((len(units), depth), np.int32), farthest[units, None].repeat(depth, axis=1))
        for units in tile
    )
    is_diagonal = rows[0] == columns[0]
    cells = min(_BAND_CELLS, settings().memory_limit // (16 * settings().threads))
    height = math.ceil(len(rows) / math.ceil(len(rows) * len(columns) / cells))
    # From the last row up, so that a column meets its likeliest neighbours first.
    for top in reversed(range(0, len(rows), height)):
        band = view.block(rows[top : top + height], columns)
        _add_up(band, top, is_diagonal, (weight[rows], weight[columns]), sums)
        if depth:
            limits = of_columns[1][:, -1].copy()
            _find_nearer(band, top, is_diagonal, tile, eligible, of_rows, of_columns, limits)
    return [(sums[0], of_rows), (sums[1], of_columns)]


@kernel_reordering
def _add_up(
    band: Block,
    top: int,
    is_diagonal: bool,
    weights: tuple[Floats, Floats],
    sums: tuple[Floats, Floats],
) -> None:
    for row in range(top + len(band) - 1, top - 1, -1):
        first = row + 1 if is_diagonal else 0
        distances = band[row - top, first:]
        column_weight = weights[1][first:]
        column_sums = sums[1][first:]
        row_weight = weights[0][row]
        total = 0.0
        for j in range(len(distances)):
            total += column_weight[j] * distances[j]
            column_sums[j] += row_weight * distances[j]
        sums[0][row] = total


@kernel
def _find_nearer(
    band: Block,
    top: int,
    is_diagonal: bool,
    tile: Tile,
    eligible: Array,
    of_rows: Nearest,
    of_columns: Nearest,
    column_farthest: Block,
) -> None:
    rows, columns = tile
    for row in range(top + len(band) - 1, top - 1, -1):
        row_farthest = of_rows[1][row, -1]
        for left in range(row + 1 if is_diagonal else 0, len(columns), _STRETCH):
            stretch = band[row - top, left : left + _STRETCH]
            limits = column_farthest[left:]
            any_near = False
            for j in range(len(stretch)):  # Vectorised, and most stretches end here.
                any_near |= (stretch[j] < row_farthest) | (stretch[j] < limits[j])
            for j in range(len(stretch) if any_near else 0):
                if stretch[j] < row_farthest and eligible[columns[left + j]]:
                    row_farthest = _insert(of_rows, row, columns[left + j], stretch[j])
                if stretch[j] < limits[j] and eligible[rows[row]]:
                    limits[j] = _insert(of_columns, left + j, rows[row], stretch[j])


@kernel
def _merge(units: Integers, found: Nearest, known: Nearest) -> None:
    for row, unit in enumerate(units):
        for rank in range(found[1].shape[1]):
            if not found[1][row, rank] < known[1][unit, -1]:
                break
            other: Any = np.int64(found[0][row, rank])  # So that `_insert` compiles once.
            _insert(known, unit, other, found[1][row, rank])


@kernel
def _insert(lists: Nearest, row: int, other: int, distance: float) -> float:
    """Put a neighbour in a row's list, in place of the last. Returns the new last distance."""
    nearest, distances = lists
    rank = nearest.shape[1] - 1
    while rank and distance < distances[row, rank - 1]:
        nearest[row, rank] = nearest[row, rank - 1]
        distances[row, rank] = distances[row, rank - 1]
        rank -= 1
    nearest[row, rank] = other
    distances[row, rank] = distance
    return distances[row, -1]  # type: ignore[no-any-return]
