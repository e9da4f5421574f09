"""The most central case of each cluster."""

from __future__ import annotations

from functools import partial

import numpy as np
import polars as pl

from polars_seq.core.frames import id_column, one_column
from polars_seq.core.groups import Groups
from polars_seq.core.jit import kernel_reordering
from polars_seq.core.typing import AnyFrame, Block, Floats, Integers
from polars_seq.matrices.view import View, map_rows
from polars_seq.stats.cases import Cases, load_cases

# Sums of float32 distances that are mathematically equal can differ by this much.
_TIE = 1e-7


def medoids(
    frame: AnyFrame, cluster: str | None = "cluster", *, distance: str | None = None
) -> pl.DataFrame:
    """Return each cluster's medoid: the row with the least weighted distance to its members.

    Ties go to the first sequence in the alphabet's order and, among people who share it, to the
    lowest ``id``. A row of weight 0 is never a medoid.

    Parameters
    ----------
    cluster
        Any column of groups, or None for the medoid of all the rows.

    Examples
    --------
    >>> ps.datasets.careers(60, periods=24).seq.om().seq.pam(3).seq.medoids()["cluster"].to_list()
    [1, 2, 3]
    """
    whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    names = [] if cluster is None else [one_column(whole, "cluster", cluster)]
    cases = load_cases(whole, distance, groups=names)
    groups = cases.groups[names[0]] if names else _one_group(len(cases))
    units = find_medoids(cases.view, groups, cases.weight)
    return whole[_rows_of(units[cases.weight[units] > 0], cases, whole)]


def _rows_of(units: Integers, cases: Cases, frame: pl.DataFrame) -> list[int]:
    eligible = np.isin(cases.unit, units) & (cases.row_weights.values > 0)
    rows, unit = np.flatnonzero(cases.analysed)[eligible], cases.unit[eligible]
    if person := id_column(frame):
        ids = frame.get_column(person).gather(rows).to_frame("id").with_row_index("place")
        order = ids.sort("id", nulls_last=True, maintain_order=True)["place"].to_numpy()
        rows, unit = rows[order], unit[order]
    first = dict(zip(unit[::-1].tolist(), rows[::-1].tolist(), strict=True))
    return [first[each] for each in units.tolist()]


def within_sums(view: View, groups: Groups, weight: Floats) -> Floats:
    """Return each unit's weighted total distance to the members of its own group."""
    sums = np.zeros(len(view))
    for members in groups.members():
        if len(members) > 1:
            reducer = partial(_panel_sums, weight[members])
            sums[members] = map_rows(reducer, view.subset(members), description="Medoids")
    return sums


def total_sums(view: View, weight: Floats) -> Floats:
    """Return each unit's weighted total distance to all the units."""
    return within_sums(view, _one_group(len(view)), weight)


def _one_group(size: int) -> Groups:
    return Groups(np.zeros(size, dtype=np.int64), pl.Series([1]))


def find_medoids(
    view: View, groups: Groups, weight: Floats, sums: Floats | None = None
) -> Integers:
    """Return each group's medoid unit. Pass `sums` if `within_sums` is already known."""
    sums = within_sums(view, groups, weight) if sums is None else sums
    costs = np.where(weight > 0, sums, np.inf)
    return np.array(
        [units[first_least(costs[units], _TIE)] for units in groups.members()], dtype=np.int64
    )


def first_least(values: Floats, tolerance: float) -> int:
    """Return the first position whose value is the least, give or take a relative tolerance."""
    least = values.min()
    return int(np.argmax(values <= least + tolerance * abs(least)))


def _panel_sums(weight: Floats, start: int, block: Block) -> Floats:
    sums = np.empty(len(block))
    _weighted_row_sums(block, weight, sums)
    return sums


@kernel_reordering
def _weighted_row_sums(block: Block, weight: Floats, sums: Floats) -> None:
    for row in range(len(block)):
        total = 0.0
        for column in range(len(weight)):
            total += weight[column] * block[row, column]
        sums[row] = total
