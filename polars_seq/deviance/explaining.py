"""What kind of case each deviant one is, and how it differs from its medoid."""

from functools import partial

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, listing, whole_number
from polars_seq.core.frames import one_column, read_columns
from polars_seq.core.jit import kernel
from polars_seq.core.ties import exceeds, just_above
from polars_seq.core.typing import Array, Floats, Frame, Integers
from polars_seq.deviance.criteria import counted_quantile
from polars_seq.deviance.flags import flag_columns, prefixed
from polars_seq.matrices.handles import resolve_distance, sequence_behind
from polars_seq.matrices.view import View, map_rectangle
from polars_seq.sequences.columns import sequence_columns, time_axis, with_time_axis
from polars_seq.sequences.encoding import cells_of
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.neighbors import weight_within

KINDS = ("regular", "peculiar", "outlier")
_RESULTS = ("deviant_kind", "nearest_cluster", "nearest_distance")
_NEEDED = ("deviant", "medoid_distance", "neighbor_distance")
_REGULAR_QUANTILE = 0.9
_DIFFERENCES = (
    "excess_state",
    "excess_time",
    "lacking_state",
    "lacking_time",
    "differs_from",
    "differs_to",
)


def explain_deviant(
    frame: Frame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    sequence: str | None = None,
    neighbors: int = 5,
    prefix: str = "",
    overwrite: bool = False,
) -> Frame:
    """Tell each deviant case's kind, and how it differs from its cluster's medoid.

    Call it on the whole result of `flag_deviant`, and filter afterwards. It adds:

    - ``deviant_kind``: ``regular``; ``peculiar`` (structurally), a deviant case with close
      neighbours somewhere in the data; or ``outlier``, one without.
    - ``nearest_cluster``, ``nearest_distance``: the other cluster with the nearest medoid.
    - ``excess_state``, ``excess_time``: the state in which it most exceeds the medoid's time, and
      by how many periods. ``lacking_state``, ``lacking_time``: the reverse.
    - ``differs_from``, ``differs_to``: the first and last period of the longest stretch in which
      it is in another state than the medoid, position by position.

    All but the kind are null for regular cases. A frame without sequences gets the first three.

    Parameters
    ----------
    neighbors
        The number given to `flag_deviant`. A deviant case has close neighbours if this many other
        people, of any cluster, are within the radius, or one deviant case that has so many. The
        radius is the 90th percentile of the regular cases' ``medoid_distance``, zeros aside.
    prefix
        That of the columns of `flag_deviant`. The new columns get it too.

    Examples
    --------
    >>> careers = ps.datasets.careers(600, periods=60).seq.om().seq.pam(4).seq.flag_deviant()
    >>> farmers = careers.seq.explain_deviant().filter(pl.col("career_type") == "farming")
    >>> farmers.select(pl.col("deviant_kind", "excess_state").mode()).row(0)
    ('peculiar', 'farming')
    """
    neighbors = whole_number("neighbors", neighbors)
    flag, *measures = flag_columns(frame, prefix, _NEEDED)
    cluster = one_column(frame, "cluster", cluster)
    distance = resolve_distance(frame, distance, of=[cluster])
    shown: list[str] = []
    if sequence is not None or sequence_columns(frame):
        shown = with_time_axis(frame, sequence_behind(frame, sequence, distance))
    names = prefixed(prefix, [*_RESULTS, *(_DIFFERENCES if shown else ())])
    check_free(frame, names, overwrite=overwrite)

    def explained(cases: Cases) -> list[pl.Series]:
        cases.row_weights.require_whole("The search for neighbours")
        table = read_columns(cases.table, [*measures, *shown]).filter(pl.Series(cases.analysed))
        to_medoid, to_neighbor = (table.get_column(name).to_numpy() for name in measures)

        clusters = cases.groups[cluster]
        deviant = cases.labels([flag], np.arange(len(cases)))[0].to_numpy()
        medoid_rows = _medoid_rows(cases, cluster, to_medoid, table, shown)
        kind = deviant.astype(np.uint8)
        kind[_outliers(cases, deviant, to_medoid, to_neighbor, neighbors)] += 1

        medoids = np.where(medoid_rows >= 0, cases.unit[medoid_rows], -1)
        nearest, gap = _nearest_other(cases.view, clusters.codes, medoids, deviant)
        columns = [
            cases.per_unit(names[0], pl.Series(kind).cat.to(pl.Enum(KINDS))),
            cases.per_unit(names[1], clusters.levels.extend_constant(None, 1).gather(nearest)),
            cases.per_unit(names[2], gap),
        ]
        if shown:
            reference = np.where(deviant, medoid_rows[clusters.codes], -1)[cases.unit]
            columns += map(cases.per_row, names[3:], _differences(table, shown[0], reference))
        return columns

    everyone = load_cases(frame, distance, groups=[cluster, flag], columns=[*measures, *shown])
    columns = everyone.in_each_imputation(explained)
    return add_columns(frame, columns, inputs=everyone.inputs, overwrite=overwrite)


def _medoid_rows(
    cases: Cases, cluster: str, to_medoid: Floats, table: pl.DataFrame, shown: list[str]
) -> Integers:
    """Find an analysed row that is each cluster's medoid, or -1 for a cluster without weight."""
    clusters = cases.groups[cluster]
    code = clusters.codes[cases.unit]
    rows = np.flatnonzero((to_medoid == 0) & (cases.row_weights.values > 0))
    # Rows at distance 0 can still differ, as by their missing states; row order must not choose.
    keys = [pl.Series(cases.unit[rows]), *(table.get_column(name)[rows] for name in shown)]
    rows = rows[pl.DataFrame(keys).to_struct().arg_sort().to_numpy()]
    while True:
        medoid_rows = np.full(len(clusters), -1)
        medoid_rows[code[rows[::-1]]] = rows[::-1]
        medoids = np.where(medoid_rows >= 0, cases.unit[medoid_rows], -1)
        found = cases.view.pairs(medoids[clusters.codes], np.arange(len(cases)))[cases.unit]
        # The column may have passed through a file that rounded it.
        agrees = (medoids[code] >= 0) & np.isclose(found, to_medoid, rtol=1e-5, atol=0)
        stale = np.unique(code[~agrees & ~np.isnan(to_medoid)])
        if (medoids[stale] < 0).all():
            break
        # Over the observed periods, a drop-out can be at 0 from the medoid without being it.
        rows = rows[~np.isin(cases.unit[rows], medoids[stale])]
    if len(stale):
        raise SeqError(
            f"The flags do not fit {cluster!r} {listing(clusters.levels.gather(stale))}: its "
            "medoid was filtered out, or they are of other clusters or distances. Call "
            "explain_deviant() on the whole result of flag_deviant(), and filter afterwards."
        )
    return medoid_rows


def _outliers(
    cases: Cases, deviant: Array, to_medoid: Floats, to_neighbor: Floats, neighbors: int
) -> Integers:
    """Return the deviant units that lie in no dense part of the data, nor at the border of one.

    The radius is how far the regular cases of a type lie from its centre. The distances between
    neighbours would not do: they shrink as a type grows, so no rare type matches a common one's,
    and their upper quantiles are set by the outliers themselves once those are many.
    """
    is_varied = ~deviant[cases.unit] & (to_medoid > 0)
    people = cases.row_weights.people * is_varied
    radius = float(np.nan_to_num(counted_quantile(to_medoid, people, _REGULAR_QUANTILE)))
    # Most have their neighbours within their cluster, and need no search.
    is_settled = ~np.isnan(to_neighbor) & ~exceeds(to_neighbor, radius)
    doubtful = np.flatnonzero(deviant & (cases.sum_rows(is_settled) == 0))
    oneself = np.minimum(cases.people[doubtful], 1)
    sparse = doubtful[_people_within(cases, doubtful, cases.people, radius) - oneself < neighbors]
    dense_people = cases.people * deviant
    dense_people[sparse] = 0
    return np.asarray(sparse[_people_within(cases, sparse, dense_people, radius) == 0])


def _people_within(cases: Cases, units: Integers, people: Floats, radius: float) -> Floats:
    """Count those of the `people`, of any cluster, within the radius of each of these units."""
    count = partial(weight_within, just_above(radius), people)
    counts = map_rectangle(count, cases.view, units, description="The search for neighbours")
    return np.concatenate([[], *counts])


def _nearest_other(
    view: View, codes: Integers, medoids: Integers, wanted: Array
) -> tuple[Integers, Floats]:
    """Return the wanted units' nearest other cluster (else the number of clusters), and how far."""
    units = np.flatnonzero(wanted)
    nearest = np.full(len(view), len(medoids))
    gap = np.full(len(view), np.inf)
    for other in np.flatnonzero(medoids >= 0):
        row = view.block(medoids[[other]], units)[0]
        closer = (row < gap[units]) & (codes[units] != other)
        nearest[units[closer]] = other
        gap[units[closer]] = row[closer]
    return nearest, np.where(np.isinf(gap), np.nan, gap)


def _differences(table: pl.DataFrame, sequence: str, reference: Integers) -> list[pl.Series]:
    """Compare each row with its reference row, and return `_DIFFERENCES`; nulls where it is -1."""
    cells = cells_of(table.get_column(sequence))
    axis = time_axis(table, sequence)
    found = np.full((len(_DIFFERENCES), table.height), -1, dtype=np.int64)
    balance = np.zeros(len(cells.states) + 1, dtype=np.int64)
    _compare(cells.codes, cells.offsets, reference, axis.starts, balance, tuple(found))
    states = pl.Enum(cells.states)
    periods = pl.Enum(axis.labels)
    columns = [pl.Series(values).replace(-1, None) for values in found]
    types = (states, None, states, None, periods, periods)
    return [
        column if labels is None else column.cast(pl.UInt32).cat.to(labels)
        for column, labels in zip(columns, types, strict=True)
    ]


@kernel
def _compare(
    codes: Array,
    offsets: Integers,
    reference: Integers,
    starts: Integers,
    balance: Integers,
    found: tuple[Integers, ...],
) -> None:
    """`balance` is working space, for a row's time in each state less its reference's."""
    excess_state, excess_time, lacking_state, lacking_time, differs_from, differs_to = found
    for row in range(len(reference)):
        if reference[row] < 0:
            continue
        own = codes[offsets[row] : offsets[row + 1]]
        other = codes[offsets[reference[row]] : offsets[reference[row] + 1]]
        for code in other:
            balance[code] -= 1
        run = longest = 0
        for t in range(len(own)):
            balance[own[t]] += 1
            run = 0 if t < len(other) and own[t] == other[t] else run + 1
            if run > longest:
                longest = run
                differs_from[row] = starts[row] + t + 1 - run
                differs_to[row] = starts[row] + t
        for state in range(len(balance) - 1):  # The last is the missing state.
            if balance[state] > max(excess_time[row], 0):
                excess_state[row] = state
                excess_time[row] = balance[state]
            elif -balance[state] > max(lacking_time[row], 0):
                lacking_state[row] = state
                lacking_time[row] = -balance[state]
            balance[state] = 0
