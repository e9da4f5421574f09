"""Whom each panel of an index plot draws, in what order and how tall."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.spreading import spread_over_clusters
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import id_column, read_columns, schema_of
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.describe.similarity.seriation import SERIATIONS, ordering
from polars_seq.matrices.handles import resolve_distance, resolve_distances, source_columns
from polars_seq.plots.parts.panels import MOST_NAMED, Order, panel_names, panel_order
from polars_seq.sequences.columns import sequence_columns, with_time_axis
from polars_seq.sequences.encoding import encode, has_data
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import load_aligned

SORTS = ("auto", *SERIATIONS, "sequence", "end")
# No panel has more lines of pixels, so no more sequences need a place on a path.
MOST_LINES = 1000


@dataclass(frozen=True)
class Lines:
    """One panel's rows of the table from top to bottom, with their shares of its height."""

    rows: Integers
    shares: Floats
    n: float
    """How many people the panel stands for, drawn or not."""
    weight: float
    ids: list[str] | None
    """The rows' labels, if there are ids and few enough rows."""
    total: float
    """The weight of everyone in the chart."""

    def rows_at(self, n_lines: int) -> Integers:
        """Return the row that each of so many equal lines shows."""
        return self.rows[_systematic(self.shares, n_lines)]


class LineSorter:
    """Orders the cases of index plots, panel by panel. Its masks are of the analysed rows.

    `sort` is one of `SORTS` or a column; `by` and `groups` are as in `load_cases`. Rows are left
    out if they have no data or, when a distance orders them, no distance.
    """

    def __init__(
        self,
        frame: AnyFrame,
        sequences: Sequence[str],
        *,
        sort: str,
        distance: str | None,
        ids: bool | None,
        by: Sequence[str] = (),
        groups: Sequence[str] = (),
        membership: str | None = None,
    ) -> None:
        if sort not in SORTS and sort not in schema_of(frame):
            raise SeqError(f"sort={sort!r} is neither a column nor one of {listing(SORTS)}.")
        person = id_column(frame)
        axes = [name for sequence in sequences for name in with_time_axis(frame, sequence)]
        distances = list(handle_keys(frame)) if distance is None else [distance]
        optional = [name for name in (person, None if sort in SORTS else sort) if name]
        soft = None if membership is None else membership_columns(frame, membership)
        optional += soft.names if soft else []
        names = [*axes, *by, *groups, *distances, *optional, *weight_columns(frame)]
        self.table = read_columns(frame, [*names, *sequence_columns(frame)])
        if distance is None and sort in ("auto", *SERIATIONS):
            distance = _distance_of(self.table, sequences[0], distances)
        by_membership = soft and sort == "auto"
        if sort == "auto":
            sort = "sequence" if distance is None or soft else "tsp"
        self._sort = sort

        ordering_by = [resolve_distance(self.table, distance)] if sort in SERIATIONS else []
        among = np.logical_or.reduce([has_data(self.table[name]) for name in sequences])
        self.cases = load_aligned(
            self.table,
            ordering_by,
            by=by,
            groups=groups,
            columns=[*sequences, *optional],
            among=among,
        )
        if not len(self.cases):
            needed = listing([*sequences, *groups])
            raise SeqError(f"No row has data in {needed}, so there is nothing to draw.")
        if soft:
            self.cases, shares = spread_over_clusters(self.cases, soft)
        if ordering_by:
            self._key = self.cases.view.index[self.cases.unit]
        else:
            self._key = _sort_key(self.table, sequences[0], sort)[self.cases.rows]
        if by_membership:
            rank = np.unique(-shares, return_inverse=True)[1]
            self._key = rank * (self._key.max() + 1) + self._key
        self._ids = None
        if person and ids:
            self._ids = self.table.get_column(person).gather(self.cases.rows)

    def panels(self, by: Sequence[str], order: Order = None) -> list[tuple[str | None, Array]]:
        """Return the name and the mask of each combination of some groupings."""
        codes, examples = self.cases.group_codes(by)
        keys = self.cases.labels(by, examples)
        names = panel_names(keys)
        weights = group_sums(codes, self.cases.weight, len(names)).tolist()
        panel_of_row = codes[self.cases.unit]
        return [(names[own], panel_of_row == own) for own in panel_order(order, keys, weights)]

    def lines(self, members: Array) -> Lines:
        """Order the rows of a mask."""
        weights = self.cases.row_weights
        drawn = np.flatnonzero(members & (weights.values > 0))
        ids = self._ids if 0 < len(drawn) <= MOST_NAMED else None
        if ids is not None:  # Labelled lines that tie go by id, never by the order of the rows.
            drawn = drawn[np.argsort(groups_of(ids.gather(drawn)).codes, kind="stable")]
        drawn = drawn[np.argsort(self._key[drawn], kind="stable")]
        heights = weights.values[drawn]
        if self._sort in SERIATIONS and len(drawn):
            drawn, heights = self._seriated(drawn, heights)
        return Lines(
            rows=self.cases.rows[drawn],
            shares=heights / (heights.sum() or 1),
            n=float(weights.people[members].sum()),
            weight=float(weights.values[members].sum()),
            ids=None if ids is None else [str(label) for label in ids.gather(drawn)],
            total=float(weights.values.sum()),
        )

    def _seriated(self, drawn: Integers, heights: Floats) -> tuple[Integers, Floats]:
        if np.count_nonzero(np.diff(self._key[drawn])) >= MOST_LINES:
            picked, times = np.unique(_systematic(heights, MOST_LINES), return_counts=True)
            drawn = drawn[picked]
            heights = times.astype(np.float64)
        view, position, _ = self.cases.view.subset(self.cases.unit[drawn]).distinct()
        path = ordering(view, group_sums(position, heights, len(view)), self._sort)
        order = np.argsort(np.argsort(path)[position], kind="stable")
        return drawn[order], heights[order]


def own_distance(frame: AnyFrame, distance: str | None, groupings: Sequence[str]) -> str | None:
    """Return the distance that is named, or else the one of several that made the groups."""
    if distance is not None or len(handle_keys(frame)) < 2:
        return distance
    candidates = resolve_distances(frame, None, of=groupings)
    return candidates[0] if len(candidates) == 1 else None


def _distance_of(table: pl.DataFrame, sequence: str, distances: list[str]) -> str | None:
    """Return the first distance column made from this sequence alone, or else the only one."""
    for name in distances:
        if source_columns(table, name) == [sequence]:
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
