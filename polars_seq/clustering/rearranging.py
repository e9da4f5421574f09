"""Putting clusters in another order, and merging some of them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list, is_several
from polars_seq.core.columns.adding import check_free
from polars_seq.core.columns.lineage import Origin, certain_origins, derived_from, remember
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, one_column, read_columns
from polars_seq.core.groups import group_sums, groups_of
from polars_seq.core.ties import sort_key
from polars_seq.core.typing import Frame
from polars_seq.sequences.weights import read_weights, weight_columns


def reorder_clusters(
    frame: Frame, order: Sequence[Any] | Literal["size"], *, cluster: str = "cluster"
) -> Frame:
    """Put clusters in another order, for every chart, table and model.

    The column becomes an Enum. Each cluster keeps its number or name, so flags, subtypes and
    other results stay true.

    Parameters
    ----------
    order
        The clusters that come first, or ``"size"`` for the heaviest first.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(3)
    >>> careers.seq.reorder_clusters([3, 1])["cluster"].dtype
    Enum(categories=['3', '1', '2'])
    """
    cluster = one_column(frame, "cluster", cluster)
    table = read_columns(frame, [cluster, *weight_columns(frame)])
    groups = groups_of(table[cluster])
    labels: list[str] = groups.levels.cast(pl.String).to_list()
    first: list[str]
    if isinstance(order, str) and order == "size":
        known = groups.codes >= 0
        sizes = group_sums(groups.codes[known], read_weights(table, known).values, len(groups))
        first = [labels[place] for place in np.argsort(-sort_key(sizes), kind="stable")]
    else:
        first = _among("order", as_list(order), labels)
    ordered = pl.Enum([*first, *(label for label in labels if label not in first)])
    own = [origin for origin in certain_origins(frame) if cluster in origin.results]
    return remember(frame.with_columns(col(cluster).cast(pl.String).cast(ordered)), own)


def merge_clusters(
    frame: Frame,
    groups: Sequence[Any] | Mapping[str, Sequence[Any]],
    *,
    cluster: str = "cluster",
    name: str | None = None,
    overwrite: bool = False,
) -> Frame:
    """Merge clusters. A merged one stands where the first of its parts stood.

    Parameters
    ----------
    groups
        The clusters to merge, a list of such lists, or a mapping from new names to them. Without
        a name, clusters 1 and 3 become ``1 + 3``.
    name
        A new column for the result. By default, the cluster column is edited.
    overwrite
        Allow an edit that drops the flags and other results of the old clusters.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(4)
    >>> careers.seq.merge_clusters({"employed": [1, 3]})["cluster"].dtype
    Enum(categories=['employed', '2', '4'])
    """
    cluster = one_column(frame, "cluster", cluster)
    name = cluster if name is None else name
    labels = groups_of(read_columns(frame, [cluster]).to_series()).levels.cast(pl.String).to_list()
    merges = _named_merges(groups)
    _among("groups", [part for parts in merges.values() for part in parts], labels)
    new = {str(part): label for label, parts in merges.items() for part in parts}
    if taken := [label for label in merges if label in labels and label not in new]:
        raise SeqError(f"Another cluster is called {listing(taken)}. Merge it too, or rename it.")
    if name != cluster:
        check_free(frame, [name], overwrite=overwrite)
    stale = sorted(derived_from(frame, [name], siblings=True) - {name})
    if stale and not overwrite:
        raise SeqError(
            f"{listing(stale)} came from {name!r}, and would no longer fit it. Pass "
            "overwrite=True to drop them, or name= to put the result in a new column."
        )
    names = [new.get(label, label) for label in labels]
    dtype = pl.Enum(list(dict.fromkeys(names)))
    merged = col(cluster).cast(pl.String).replace_strict(labels, names, return_dtype=dtype)
    own = [
        Origin((name,), origin.anchor, origin.inputs, origin.kind)
        for origin in certain_origins(frame)
        if cluster in origin.results
    ]
    return remember(frame.with_columns(merged.alias(name)).drop(pl.selectors.by_name(stale)), own)


def _named_merges(groups: Any) -> dict[str, list[Any]]:
    if isinstance(groups, Mapping):
        merges = {str(label): as_list(parts) for label, parts in groups.items()}
    else:
        given = as_list(groups)
        lists = list(map(as_list, given)) if any(map(is_several, given)) else [given]
        merges = {" + ".join(map(str, parts)): parts for parts in lists}
    if max(map(len, merges.values()), default=0) < 2:
        raise SeqError(f"groups must list two or more clusters, as in [1, 3], not {groups!r}.")
    return merges


def _among(parameter: str, values: list[Any], labels: list[str]) -> list[str]:
    named = list(map(str, values))
    if len(set(named)) < len(named) or not set(named) <= set(labels):
        raise SeqError(
            f"{parameter} has {listing(values)}, but it must name some of the clusters "
            f"{listing(labels, 12)}, once each."
        )
    return named
