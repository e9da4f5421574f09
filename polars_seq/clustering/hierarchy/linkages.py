"""Ward's method and the other linkages: their clusters, and their trees as frames."""

from typing import Literal

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.tie_order import Ties, in_tie_order
from polars_seq.clustering.hierarchy.chain import LINKAGES
from polars_seq.clustering.hierarchy.dendrogram import dendrogram_of
from polars_seq.clustering.judging.missingness import warn_if_following_missingness
from polars_seq.clustering.labels import numbered_by_size
from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import check_choice
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.stats.cases import load_cases

Linkage = Literal["ward", "ward_d", "average", "complete"]


def ward(
    frame: Frame,
    k: int,
    *,
    squared: bool = True,
    ties: Ties = "alphabet",
    distance: str | None = None,
    name: str = "cluster",
    overwrite: bool = False,
) -> Frame:
    """Add Ward's k clusters, numbered from 1 by decreasing weighted size.

    Weights act as repeated rows, unlike R's ``hclust(members=)``, and a row of weight 0 joins the
    cluster of the nearest row that has weight. Ties are settled by the sequences themselves, so
    neither the order of the rows nor the unit of the costs matters. The tree is kept, so another
    k costs next to nothing.

    Parameters
    ----------
    squared
        True works on squared distances, as R's ``ward.D2`` and SciPy do, and minimises the sum of
        squares behind ``pseudo_r2_sq``. False is R's ``ward.D``, which goes with ``pseudo_r2``.
    ties
        Ties go to the sequence that sorts first, with the states in the order of the
        ``"alphabet"`` or of their ``"labels"``. By labels, reordering the states changes nothing.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 4, 5], [4, 0, 1], [5, 1, 0]])
    >>> people.seq.ward(2)["cluster"].to_list()
    [2, 1, 1]
    """
    method = _ward_method(squared)
    return linkage(
        frame, k, method=method, ties=ties, distance=distance, name=name, overwrite=overwrite
    )


def linkage(
    frame: Frame,
    k: int,
    *,
    method: Linkage = "average",
    ties: Ties = "alphabet",
    distance: str | None = None,
    name: str = "cluster",
    overwrite: bool = False,
) -> Frame:
    """Add k hierarchical clusters, numbered from 1 by decreasing weighted size.

    Weights and `ties` are treated as in `ward`. A matrix that is not stored is computed once, into
    a working file if it does not fit the memory limit.

    Parameters
    ----------
    method
        The distance between two clusters: ``"average"``, the weighted mean over their members;
        ``"complete"``, the largest; or ``"ward"`` and ``"ward_d"``, Ward's on squared and on
        plain distances.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om()
    >>> careers.seq.linkage(3, method="complete")["cluster"].unique().sort().to_list()
    [1, 2, 3]
    """
    check_choice("method", method, LINKAGES)
    check_free(frame, [name], overwrite=overwrite)
    cases = in_tie_order(load_cases(frame, distance), ties)
    (codes,) = partition_codes(cases.view, cases.weight, method, [k])
    warn_if_following_missingness(cases, codes, "The clusters")
    clusters = cases.per_unit(name, numbered_by_size(codes, cases.weight))
    return add_columns(frame, [clusters], inputs=cases.inputs, overwrite=overwrite, kind="clusters")


def ward_tree(
    frame: AnyFrame, distance: str | None = None, *, squared: bool = True
) -> pl.DataFrame:
    """Return the merges of Ward's method as ``left, right, height, n``; see `linkage_tree`.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 4, 5], [4, 0, 1], [5, 1, 0]])
    >>> people.seq.ward_tree(squared=False).with_columns(pl.col("height").round(2)).rows()
    [(1, 2, 1.0, 2.0), (0, 3, 5.67, 3.0)]
    """
    return linkage_tree(frame, distance, method=_ward_method(squared))


def linkage_tree(
    frame: AnyFrame, distance: str | None = None, *, method: Linkage = "average"
) -> pl.DataFrame:
    """Return the merges of a hierarchical clustering of the rows, from the lowest up.

    Identical rows, and rows of weight 0, merge first, at height 0. Where every row has a distance
    and there are no frequency weights, ``to_numpy()`` is SciPy's linkage matrix.

    Parameters
    ----------
    method
        As for `linkage`.

    Returns
    -------
    polars.DataFrame
        ``left`` and ``right`` are what is merged: a row's number, from 0, or the frame's number of
        rows plus i for the cluster that merge i made. ``height`` is R's and SciPy's, and ``n``
        counts the new cluster's people.

    Examples
    --------
    >>> people = pl.DataFrame({"id": [1, 2, 3]}).seq.with_matrix([[0, 4, 5], [4, 0, 1], [5, 1, 0]])
    >>> people.seq.linkage_tree(method="average").rows()
    [(1, 2, 1.0, 2.0), (0, 3, 4.5, 3.0)]
    """
    check_choice("method", method, LINKAGES)
    cases = load_cases(frame, distance)
    tree = dendrogram_of(cases.view, cases.weight, method)

    # A unit's other rows join its first one by one, which then stands for the unit.
    order = np.argsort(cases.unit, kind="stable")
    is_first = np.diff(cases.unit[order], prepend=-1) > 0
    firsts = order[is_first]
    joins = np.column_stack([firsts[cases.unit[order]], order])[~is_first]
    node = cases.rows.tolist()
    copies = cases.row_weights.copies  # Adding whole rows keeps whole people exact.
    size = (cases.row_weights.people * copies).tolist()
    merges: list[tuple[int, int, float]] = []
    for kept, gone in np.concatenate([joins, firsts[tree.merges]]).tolist():
        size[kept] += size[gone]
        merges.append(
            (min(node[kept], node[gone]), max(node[kept], node[gone]), size[kept] / copies)
        )
        node[kept] = cases.table.height + len(merges) - 1
    table = pl.DataFrame(
        merges, {"left": pl.Int64, "right": pl.Int64, "n": pl.Float64}, orient="row"
    )
    return table.insert_column(
        2, pl.Series("height", np.append(np.zeros(len(joins)), tree.heights))
    )


def _ward_method(squared: bool) -> Linkage:
    check_choice("squared", squared, (True, False))
    return "ward" if squared else "ward_d"
