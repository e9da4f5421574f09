"""The refined typology: each cluster's regular cases, and new clusters of the deviant ones."""

import numpy as np
import polars as pl

from polars_seq.clustering.labels import numbered_by_size
from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.frames import one_column
from polars_seq.core.groups import group_sums
from polars_seq.core.typing import Frame
from polars_seq.deviance.flags import flag_columns
from polars_seq.stats.cases import load_cases


def refine(
    frame: Frame,
    k: int,
    *,
    cluster: str = "cluster",
    distance: str | None = None,
    prefix: str = "",
    name: str = "subtype",
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Cluster the deviant cases again by PAM, and add the refined typology as an Enum.

    The regular cases of cluster 1 are ``R1``, or ``R1 name`` if the clusters have names. The k
    clusters of deviant cases follow as ``D1``, ``D2``..., by decreasing weighted size.

    Parameters
    ----------
    prefix
        That of the columns of `flag_deviant`.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(2).seq.flag_deviant()
    >>> careers.seq.refine(3)["subtype"].dtype.categories.to_list()
    ['R1', 'R2', 'D1', 'D2', 'D3']
    """
    (flag,) = flag_columns(frame, prefix, ["deviant"])
    check_free(frame, [name], overwrite=overwrite)
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, groups=[cluster, flag])
    clusters = cases.groups[cluster]
    deviant = cases.labels([flag], np.arange(len(cases)))[0].to_numpy()
    # One sequence can be in several of a user's own clusters; PAM must see it once.
    view, position, _ = cases.view.subset(deviant).distinct()
    weight = group_sums(position, cases.weight[deviant], len(view))
    available = np.count_nonzero(weight)
    if whole_number("k", k) > available:
        remedy = f"Choose k of at most {available}" if available else "Lower the thresholds"
        raise SeqError(
            f"k={k}, but the cases flagged in {flag!r} have "
            f"{counted(available, 'distinct sequence')}. {remedy}."
        )
    (codes,) = partition_codes(view, weight, "pam", [k], seed=seed)
    subtype = clusters.codes.astype(np.uint32)
    subtype[deviant] = len(clusters) - 1 + numbered_by_size(codes, weight)[position]
    labels = _regular_labels(clusters.levels) + [f"D{number + 1}" for number in range(k)]
    column = cases.per_unit(name, pl.Series(subtype).cat.to(pl.Enum(labels)))
    return add_columns(frame, [column], inputs=cases.inputs, overwrite=overwrite)


def _regular_labels(levels: pl.Series) -> list[str]:
    """Keep the clusters' numbers, or else number their names in order."""
    texts = levels.cast(pl.String).to_list()
    if all(text.isdecimal() for text in texts):
        return [f"R{text}" for text in texts]
    positions = levels.to_physical() if levels.dtype == pl.Enum else range(len(levels))
    return [
        f"R{position + 1} {text.removeprefix(f'{position + 1} ')}"
        for position, text in zip(positions, texts, strict=True)
    ]
