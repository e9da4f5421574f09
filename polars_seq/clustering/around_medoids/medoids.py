"""The most central case of each cluster, and putting new cases with the nearest of them."""

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import column_names, id_column, one_column, read_columns
from polars_seq.core.groups import Groups
from polars_seq.core.ties import DISTANCE_TIE, first_least
from polars_seq.core.typing import AnyFrame, Columns, Floats, Frame, Integers
from polars_seq.distances.new_cases import NewColumn, distances_to_people
from polars_seq.distances.new_periods import (
    NEW_ALIGNMENTS,
    NewAlign,
    check_new_lengths,
    check_new_periods,
)
from polars_seq.matrices.handles import lookup, source_column
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.joint import measured_sequences
from polars_seq.sequences.columns import (
    resolve_sequence,
    sequence_columns,
    time_axes,
    with_time_axis,
)
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.within_groups import within_groups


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
    groups = cases.groups[names[0]] if names else Groups(np.zeros(len(cases), int), pl.Series([1]))
    units = find_medoids(cases.view, groups, cases.weight)
    units = units[cases.weight[units] > 0]
    eligible = np.isin(cases.unit, units) & (cases.row_weights.values > 0)
    rows = pl.DataFrame({"row": cases.rows[eligible], "unit": cases.unit[eligible]})
    if person := id_column(whole):
        rows = rows.with_columns(id=whole.get_column(person).gather(rows["row"]))
        rows = rows.sort("id", nulls_last=True, maintain_order=True)
    first = dict(rows.unique("unit", keep="first").select("unit", "row").rows())
    return whole[[first[each] for each in units.tolist()]]


def find_medoids(
    view: View, groups: Groups, weight: Floats, sums: Floats | None = None
) -> Integers:
    """Return each group's medoid unit, reading only the distances within the groups.

    Pass `sums` if each unit's weighted total distance to its own group is already known.
    """
    sums = within_groups(view, groups, weight).totals if sums is None else sums
    sums = np.where(weight > 0, sums, np.inf)
    found = [units[first_least(sums[units], DISTANCE_TIE)] for units in groups.members()]
    return np.array(found, dtype=np.int64)


def assign(
    frame: Frame,
    fitted: AnyFrame,
    *,
    cluster: str = "cluster",
    distance: str | None = None,
    sequence: Columns | None = None,
    align: NewAlign = "periods",
    name: str | None = None,
    overwrite: bool = False,
) -> Frame:
    """Add the cluster of `fitted` whose medoid is nearest, and ``{name}_distance`` to that medoid.

    States are matched by label, and the costs are those of `fitted`, never estimated again.

    Parameters
    ----------
    fitted
        A clustered frame, from this process or a `Study`; its medoids' rows alone will do.
    cluster, distance
        Columns of `fitted`. The distance may be joint; a case that lacks a domain then gets nulls.
    sequence
        The new cases' sequence column, or one for each domain in order. By default the only one,
        or else those with the names that `fitted` has.
    align
        New cases must cover the same periods as the fitted ones, and be no shorter or longer.
        ``"position"`` allows other labels, as of a later cohort; ``"none"`` allows anything.
    name
        By default, the same as `cluster`.

    Examples
    --------
    >>> fitted = ps.datasets.careers(100, periods=24).seq.om().seq.pam(3)
    >>> ps.datasets.careers(5, periods=24, seed=1).seq.assign(fitted).columns[-2:]
    ['cluster', 'cluster_distance']
    """
    cluster = one_column(fitted, "cluster", cluster)
    name = cluster if name is None else name
    check_free(frame, [name, f"{name}_distance"], overwrite=overwrite)
    check_choice("align", align, NEW_ALIGNMENTS)
    cases = load_cases(fitted, distance, groups=[cluster], columns=time_axes(fitted))
    table, columns = _new_columns(frame, sequence, cases, align)
    clusters = cases.groups[cluster]
    (entry,) = cases.entries.values()
    rows = cases.view.index[find_medoids(cases.view, clusters, cases.weight)]
    order = np.argsort(rows, kind="stable")  # Ties go to the first medoid, as they do in `pam`.
    distances = distances_to_people(entry, rows[order], columns)
    least = pl.Series(f"{name}_distance", distances.min(axis=1), dtype=pl.Float64).fill_nan(None)
    nearest = pl.Series(order[distances.argmin(axis=1)]).set(least.is_null(), None)
    results = [clusters.levels.gather(nearest).alias(name), least]
    return add_columns(frame, results, inputs=table, overwrite=overwrite, kind="clusters")


def _new_columns(
    frame: AnyFrame, sequence: Columns | None, fitted: Cases, align: NewAlign
) -> tuple[pl.DataFrame, list[NewColumn]]:
    """Read and check the new cases' column for each source of the fitted distance."""
    (distance,) = fitted.entries
    entry, rows = lookup(fitted.table.get_column(distance))
    found = [source_column(fitted.table, source, rows, distance) for source in entry.sources]
    known = [own or source.column for own, source in zip(found, entry.sources, strict=True)]
    domains = list(dict.fromkeys(known))
    if not domains:
        raise SeqError(
            f"{distance!r} was not computed from sequences, so new ones cannot be measured "
            "against it. Add their rows, and compute it again."
        )
    given = sequence_columns(frame) if sequence is None else column_names(frame, sequence)
    if sequence is None and set(domains) <= set(given):
        given = domains
    elif sequence is None and len(domains) == 1:
        given = [resolve_sequence(frame, None)]
    elif sequence is None or len(given) != len(domains):
        raise SeqError(
            f"{distance!r} is a distance on {listing(domains)}. Name the new cases' column for "
            "each, in that order, with sequence=."
        )
    names = [resolve_sequence(frame, given[domains.index(name)]) for name in known]
    table = read_columns(frame, [each for name in names for each in with_time_axis(frame, name)])

    measured = measured_sequences(entry.matrix.recipe, rows)
    for name, own, (_, lengths, _) in zip(names, found, measured, strict=False):
        if own is not None:  # With missing="drop", the distance has them shorter than they were.
            lengths = np.append(lengths, fitted.table[own].list.len().gather(fitted.rows))
        if align != "none":
            check_new_lengths(table.get_column(name), lengths)
        if align == "periods" and own is not None:
            check_new_periods(table, name, fitted.table, own)
    axes = [read_columns(table, with_time_axis(table, name)).get_columns() for name in names]
    has_axis = align == "periods"
    return table, [(own[0], own[1] if has_axis and own[1:] else None) for own in axes]
