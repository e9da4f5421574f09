"""Which people an index plot draws, in what order and how tall."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import id_column, read_columns, schema_of
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.describe.similarity.seriation import SERIATIONS, ordering
from polars_seq.matrices.handles import checked_lookup, lookup, resolve_distance, source_column
from polars_seq.matrices.view import View
from polars_seq.plots.parts.panels import MOST_NAMED, names_people
from polars_seq.sequences.columns import sequence_columns, with_time_axis
from polars_seq.sequences.encoding import encode, has_data
from polars_seq.sequences.weights import read_weights, weight_columns

SORTS = ("auto", *SERIATIONS, "sequence", "end")
# No panel has more lines of pixels, so no more sequences need a place on a path.
MOST_LINES = 1000


@dataclass(frozen=True)
class Stack:
    """One panel's rows of the table from top to bottom, with their shares of its height."""

    rows: Integers
    shares: Floats
    n: float
    """How many people the panel stands for, drawn or not."""
    ids: list[str] | None
    """The rows' labels, if there are ids and few enough rows."""

    def lines(self, n_lines: int) -> Integers:
        """Return the row that each of so many equal lines shows."""
        return self.rows[_systematic(self.shares, n_lines)]


class People:
    """The rows that index plots can draw, ready to be stacked panel by panel.

    `sort` is one of `SORTS` or a column; `columns` are also read into `table`.
    """

    def __init__(
        self,
        frame: AnyFrame,
        sequences: Sequence[str],
        *,
        sort: str = "auto",
        distance: str | None = None,
        columns: Sequence[str] = (),
        ids: bool | None = None,
    ) -> None:
        if sort not in SORTS and sort not in schema_of(frame):
            raise SeqError(f"sort={sort!r} is neither a column nor one of {listing(SORTS)}.")
        self._id = id_column(frame)
        axes = [name for sequence in sequences for name in with_time_axis(frame, sequence)]
        distances = list(handle_keys(frame)) if distance is None else [distance]
        optional = [name for name in (self._id, None if sort in SORTS else sort) if name]
        names = [*axes, *columns, *distances, *optional, *weight_columns(frame)]
        self.table = read_columns(frame, [*names, *sequence_columns(frame)])
        if distance is None and sort in ("auto", *SERIATIONS):
            distance = _distance_of(self.table, sequences[0], distances)
        if sort == "auto":
            sort = "sequence" if distance is None else "tsp"
        self._sort = sort

        self.drawn: Array = np.logical_or.reduce([has_data(self.table[name]) for name in sequences])
        """A mask of the rows that have data and, if a distance orders them, a handle."""
        if sort in SERIATIONS:
            entry, self._key = checked_lookup(self.table, resolve_distance(self.table, distance))
            self._matrix = entry.matrix
            self.drawn &= self._key >= 0
        else:
            self._key = _sort_key(self.table, sequences[0], sort)
        if not self.drawn.any():
            raise SeqError(f"No row has data in {listing(sequences)}, so there is nothing to draw.")
        if not names_people(int(self.drawn.sum()), ids):
            self._id = None
        weights = read_weights(self.table, self.drawn)
        self._weight, self._people = np.zeros((2, self.table.height))
        self._weight[self.drawn], self._people[self.drawn] = weights.values, weights.people

    def stack(self, members: Array) -> Stack:
        """Order the rows of a Boolean mask."""
        members = members & self.drawn
        rows = np.flatnonzero(members & (self._weight > 0))
        labelled = self._id is not None and 0 < len(rows) <= MOST_NAMED
        ids = self.table.get_column(self._id) if self._id and labelled else None
        if ids is not None:
            rows = rows[np.argsort(groups_of(ids.gather(rows)).codes, kind="stable")]
        rows = rows[np.argsort(self._key[rows], kind="stable")]
        weight = self._weight[rows]
        if self._sort in SERIATIONS and len(rows):
            rows, weight = self._seriated(rows, weight)
        labels = None if ids is None else [str(label) for label in ids.gather(rows)]
        return Stack(rows, weight / (weight.sum() or 1), float(self._people[members].sum()), labels)

    def _seriated(self, rows: Integers, weight: Floats) -> tuple[Integers, Floats]:
        if np.count_nonzero(np.diff(self._key[rows])) >= MOST_LINES:
            picked, times = np.unique(_systematic(weight, MOST_LINES), return_counts=True)
            rows, weight = rows[picked], times.astype(np.float64)
        distinct, unit = np.unique(self._key[rows], return_inverse=True)
        path = ordering(
            View(self._matrix, distinct), group_sums(unit, weight, len(distinct)), self._sort
        )
        order = np.argsort(np.argsort(path)[unit], kind="stable")
        return rows[order], weight[order]


def _distance_of(table: pl.DataFrame, sequence: str, distances: list[str]) -> str | None:
    """Return the first distance column made from this sequence alone, or else the only one."""
    for name in distances:
        entry, rows = lookup(table.get_column(name))
        if [source_column(table, source, rows, name) for source in entry.sources] == [sequence]:
            return name
    return distances[0] if len(distances) == 1 else None


def _sort_key(table: pl.DataFrame, sequence: str, sort: str) -> Integers:
    column = table.get_column(sequence)
    by_states = encode(
        (column.list.reverse() if sort == "end" else column).to_frame(), sequence, "state"
    ).rows
    if sort in SORTS:
        return by_states
    values = groups_of(table.get_column(sort))
    return values.nulls_last() * (len(by_states) + 1) + by_states


def _systematic(weight: Floats, size: int) -> Integers:
    """Pick positions at even steps along the running total of the weights."""
    running = np.cumsum(weight)
    # Just off the middle of each step, so that rounding never decides between two neighbours.
    steps: Floats = (np.arange(size) + 0.4999123) / size * running[-1]
    return np.searchsorted(running, steps)
