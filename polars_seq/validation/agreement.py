"""The agreement of partitions with each other, and the method that comes closest to one."""

from itertools import combinations

import numpy as np
import polars as pl

from polars_seq.clustering.judging.overlap import adjusted_rand, jaccard, shared_weight
from polars_seq.clustering.partitions import METHODS
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.core.frames import column_names, read_columns
from polars_seq.core.ties import SUM_TIE, first_greatest
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.validation.replicates import partitions_of


def agreement(frame: AnyFrame, partitions: Columns) -> pl.DataFrame:
    """Measure how far partitions agree, for each pair of cluster columns.

    Returns ``a, b, adjusted_rand, n, weight``, each for the people who have both columns. The
    adjusted Rand index is 1 for partitions that differ only in their labels, and about 0 for
    unrelated ones. They may have different numbers of clusters.

    Examples
    --------
    >>> people = pl.DataFrame({"pam": [1, 1, 2, 2], "ward": list("bbaa"), "sex": list("fmfm")})
    >>> people.seq.agreement(["pam", "ward", "sex"])["adjusted_rand"].round(2).to_list()
    [1.0, -0.5, -0.5]
    """
    names = column_names(frame, partitions)
    if len(names) < 2:
        raise SeqError(
            f"agreement() compares two or more cluster columns, but has only {names[0]!r}. Add "
            "another, as with ward(k, name='ward'), and list both."
        )
    table = read_columns(frame, [*names, *weight_columns(frame)])
    rows = []
    for a, b in combinations(names, 2):
        cases = load_aligned(table, [], groups=[a, b])
        left = cases.groups[a].codes
        right = cases.groups[b].codes
        index = adjusted_rand(left, right, cases.weight, cases.self_weight)
        rows.append((a, b, index, cases.n, float(cases.weight.sum())))
    return pl.DataFrame(rows, ["a", "b", "adjusted_rand", "n", "weight"], orient="row")


def method_behind(cases: Cases, cluster: str, method: str) -> str:
    """Return the method that is named or, for ``"auto"``, the closest to a partition."""
    check_choice("method", method, ("auto", *METHODS))
    if method != "auto":
        return method
    old = cases.groups[cluster]
    scores = np.zeros(len(METHODS))
    for number, candidate in enumerate(METHODS):
        (new,) = partitions_of(cases, candidate, [len(old)], keep=True)
        shared = shared_weight(old.codes, new, cases.weight, (len(old), len(old)))
        scores[number] = np.nanmean(jaccard(shared).max(axis=1))
        if scores[number] >= 1 - SUM_TIE:
            break
    return METHODS[first_greatest(scores)]
