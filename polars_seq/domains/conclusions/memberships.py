"""Everyone's cluster in a typology that may have been found on a sample."""

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.clustering.labels import numbered_by_size
from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Integers
from polars_seq.distances.new_cases import to_references
from polars_seq.domains.loading import JointCases, Run
from polars_seq.domains.partitions import Typologies


def cluster_numbers(
    everyone: JointCases, drawn: Integers, typologies: Typologies, run: Run, k: int
) -> Integers:
    """Return each unit's cluster, numbered by size. `drawn` are the units of `typologies`.

    Sequences that were not drawn join the cluster of the nearest medoid.
    """
    is_sampled = typologies.group.sampled
    view = everyone.view_of(run, reread=False) if is_sampled else typologies.view(run)
    distinct, row, _ = view.distinct()
    weight = np.bincount(row, everyone.cases.weight).astype(np.float64)
    if is_sampled:
        (own,) = typologies.codes(run, [k])
        clusters = groups_of(pl.Series(own))
        medoids = find_medoids(typologies.view(run), clusters, typologies.group.weight)
        codes = to_references(view.matrix, distinct.index, view.index[drawn[medoids]]).argmin(
            axis=1
        )
        codes[row[drawn]] = clusters.codes
    else:
        k = min(k, int(np.count_nonzero(weight)))
        (codes,) = partition_codes(distinct, weight, typologies.method, [k], seed=typologies.seed)
    return numbered_by_size(codes, weight)[row]
