"""Ordering cases so that similar ones are neighbours."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.errors import check_choice
from polars_seq.core.frames import optional_columns
from polars_seq.core.groups import members_of
from polars_seq.core.typing import Columns, Floats, Frame, Integers
from polars_seq.describe.similarity.mds import mds_points
from polars_seq.describe.similarity.paths import path_through
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases

SERIATIONS = ("tsp", "mds")
_WHOLE_PATH = 5000
_PIECES = 32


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
        return path_through(view.block())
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
