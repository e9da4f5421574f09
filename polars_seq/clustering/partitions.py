"""The partitions that any clustering method gives, for several numbers of clusters."""

from collections.abc import Sequence

from polars_seq.clustering.around_medoids.pam import Init, local_optima, nearest_medoid
from polars_seq.clustering.around_medoids.search import best_of
from polars_seq.clustering.hierarchy.chain import LINKAGES
from polars_seq.clustering.hierarchy.dendrogram import dendrogram_of
from polars_seq.clustering.labels import check_k
from polars_seq.core.errors import check_choice
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.view import View

METHODS = ("pam", *LINKAGES, "pam_ward")
_INITS: dict[str, Init] = {"pam": "build", "pam_ward": "ward"}


def partition_codes(
    view: View, weight: Floats, method: str, ks: Sequence[int], *, seed: int = 0, keep: bool = True
) -> list[Integers]:
    """Return, for each k, every unit's cluster from 0 to k - 1. `keep` is for `dendrogram_of`."""
    check_choice("method", method, METHODS)
    ks = [check_k(k, weight) for k in ks]
    if method not in LINKAGES:
        found = local_optima(view, weight, ks, init=_INITS[method], seed=seed)
        return [nearest_medoid(view, best_of(optima).medoids) for optima in found]
    tree = dendrogram_of(view, weight, method, keep=keep)
    return [tree.cut(k) for k in ks]
