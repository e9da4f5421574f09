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
from polars_seq.stats.cases import Cases

# The steps read about two matrices for each domain, several times over. Past this many distinct
# sequences that takes minutes and gigabytes, for figures that a sample gives to two decimals.
MOST_UNSAMPLED = 10_000


def cluster_numbers(
    everyone: JointCases, group: Cases, typologies: Typologies, run: Run, k: int
) -> Integers:
    """Return each unit's cluster, numbered by size. `group` has the units of `typologies`.

    A stack is clustered whole, unless it is large. Otherwise, sequences outside the group join the
    cluster of the nearest medoid.
    """
    is_stack = everyone.cases.row_weights.copies > 1
    is_partial = group.sampled or is_stack
    view = everyone.view_of(run, reread=False) if is_partial else typologies.view(run)
    distinct, row, _ = view.distinct()
    weight = np.bincount(row, everyone.cases.weight).astype(np.float64)
    if group.sampled or (is_stack and len(distinct) > MOST_UNSAMPLED):
        people = typologies.people
        drawn = group.origin[people.origin]
        (own,) = typologies.codes(run, [k])
        clusters = groups_of(pl.Series(own))
        among = typologies.view(run).subset(people.origin)
        medoids = view.index[drawn[find_medoids(among, clusters, people.weight)]]
        codes = to_references(view.matrix, distinct.index, medoids).argmin(axis=1)
        codes[row[drawn]] = clusters.codes
    else:
        k = min(k, int(np.count_nonzero(weight)))
        (codes,) = partition_codes(distinct, weight, typologies.method, [k], seed=typologies.seed)
    return numbered_by_size(codes, weight)[row]
