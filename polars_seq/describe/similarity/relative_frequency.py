"""Relative-frequency groups: the sorted cases cut into equal parts, each shown by its medoid."""

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.core.errors import SeqError, check_choice, counted, whole_number
from polars_seq.core.frames import one_column, optional_columns
from polars_seq.core.groups import Groups
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.describe.similarity.mds import AXIS_PRECISION, mds_points
from polars_seq.describe.similarity.representatives import load_shown, summary_frame
from polars_seq.stats.cases import Cases
from polars_seq.stats.pair_sums import total_sums

_MOST_BY_DEFAULT = 100
SPREAD = {"minimum": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "maximum": 1.0}


def relative_frequency(
    frame: AnyFrame,
    k: int | None = None,
    *,
    distance: str | None = None,
    by: Columns | None = None,
    sort: str | None = None,
    whole_rows: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Sort the cases, cut them into k equal parts, and summarise each by its medoid.

    This is Fasang and Liao's smoothing of an index plot. A row for each part holds the `by`
    columns, ``part``, the medoid's sequence and handle, its people ``n`` and their ``weight``, the
    ``total_distance`` to the medoid, and that distance's ``minimum``, ``q1``, ``median``, ``q3``
    and ``maximum``. ``pseudo_r2`` and ``pseudo_f`` compare the parts' medoids with one medoid for
    the whole group. ``sampled`` says whether anyone was left out.

    Parameters
    ----------
    k
        By default a tenth of the group's people, from 1 to 100.
    sort
        A column to sort by; rows with a null in it are left out. By default, the first axis of
        `mds` within the group.
    whole_rows
        Make parts of equally many people, the first ones a person larger. By default the parts
        have equal weight, and a case that straddles a cut is shared.
    sample
        Estimate everything from this many people of each group, weighted up to its total.

    Examples
    --------
    >>> ps.datasets.careers(90, periods=24).seq.om().seq.relative_frequency(4)["n"].to_list()
    [22.5, 22.5, 22.5, 22.5]
    """
    k = None if k is None else whole_number("k", k)
    check_choice("whole_rows", whole_rows, (True, False))
    sort = None if sort is None else one_column(frame, "sort", sort)
    by = optional_columns(frame, by)
    cases = load_shown(frame, distance, by, [] if sort is None else [sort])
    if whole_rows:
        cases.row_weights.require_whole("whole_rows=True")
    parts = []
    for everyone in cases.split(by):
        group = everyone.sample(sample, seed)
        key = _first_axis(group) if sort is None else group.groups[sort].codes
        order = np.argsort(key, kind="stable")
        parts.append(_summarise(group, order, k, whole_rows, everyone.counted().n))
    return summary_frame(cases, by, pl.concat(parts))


def _first_axis(group: Cases) -> Floats:
    axis = mds_points(group.view, group.weight, 1)[:, 0]
    return np.round(axis / float(np.abs(axis).max() or 1) / AXIS_PRECISION)  # Noise breaks no tie.


def _summarise(
    group: Cases, order: Integers, k: int | None, whole_rows: bool, population: float
) -> pl.DataFrame:
    n = group.n
    k = k or int(np.clip(n // 10, 1, _MOST_BY_DEFAULT))
    if k > max(n, 1):
        raise SeqError(f"k={k} is more than a group's {counted(n, 'person', 'people')}. Lower it.")
    sizes = group.people if whole_rows else group.weight
    ends = np.cumsum(sizes[order])
    lengths = n // k + (np.arange(k) < n % k) if whole_rows else np.full(k, ends[-1] / k)
    position, part, length = _pieces(ends, np.cumsum(lengths))
    canonical = np.argsort(order[position], kind="stable")  # Tied medoids go by this order.
    unit = order[position][canonical]
    part = part[canonical]
    length = length[canonical]
    weight = length * (group.weight / sizes)[unit] * group.scale

    view = group.view.subset(unit)
    parts = Groups(part, pl.Series(np.arange(k)))
    medoids = find_medoids(view, parts, weight)
    gaps = view.pairs(medoids[part], np.arange(len(unit))).astype(np.float64)
    within = np.bincount(part, weight * gaps, k)
    total = total_sums(group.view, group.weight * group.scale).min()
    r2 = 1 - within.sum() / (total or np.nan)
    f = r2 / (k - 1) * (population - k) / (1 - r2) if 1 < k < n and r2 < 1 else np.nan
    shares = np.maximum(np.array([*SPREAD.values()]) - SUM_TIE, 0)  # Rounding must not pass a step.
    spread = [
        np.quantile(gaps[members], shares, weights=weight[members], method="inverted_cdf")
        for members in parts.members()
    ]
    return pl.DataFrame(
        {
            "unit": group.origin[unit[medoids]],
            "part": np.arange(1, k + 1),
            "n": np.bincount(part, length * (group.people / sizes)[unit], k),
            "weight": np.bincount(part, weight, k),
            "total_distance": within,
            **dict(zip(SPREAD, np.transpose(spread), strict=True)),
            "pseudo_r2": r2,
            "pseudo_f": f,
            "sampled": group.sampled,
        }
    )


def _pieces(ends: Floats, cuts: Floats) -> tuple[Integers, Integers, Floats]:
    """Overlay two divisions of one line: return each piece's place in both, and its length."""
    edges = np.unique(np.concatenate([[0], ends, cuts]))
    lengths = np.diff(edges)
    real = lengths > SUM_TIE * ends[-1]  # Not a sliver between two roundings of one edge.
    middles = (edges[:-1] + lengths / 2)[real]
    return np.searchsorted(ends[:-1], middles), np.searchsorted(cuts[:-1], middles), lengths[real]
