"""Cases in which each person counts in every cluster, as far as they belong to it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import NOISE, MembershipColumns
from polars_seq.core.errors import SeqError
from polars_seq.core.groups import Groups, distinct_tuples
from polars_seq.core.typing import Floats
from polars_seq.sequences.weights import Weights
from polars_seq.stats.cases import Cases


@dataclass(frozen=True)
class SharedWeights(Weights):
    """The weights of rows that each stand for a share of their people."""

    shares: Floats

    @property
    def people(self) -> Floats:
        return self.shares if self.kind != "frequency" else self.values


def cluster_names(columns: MembershipColumns) -> pl.Series:
    """Name the clusters for a chart."""
    names = ["Noise" if label == NOISE else f"Cluster {label}" for label in columns.labels]
    return pl.Series(columns.stem, names)


def spread_over_clusters(cases: Cases, columns: MembershipColumns) -> tuple[Cases, Floats]:
    """Return cases with a row for each row and cluster, and those rows' memberships.

    The cluster is one more grouping, the last. These cases are to describe, not to draw from.
    """
    shares = columns.read(cases.table)[:, cases.rows]
    cluster, row = np.nonzero(shares > 0)
    if not len(row):
        raise SeqError(f"No row with data has a value in {columns.names[0]!r}.")
    share = shares[cluster, row]
    unit, example = distinct_tuples([cases.unit[row], cluster])
    kept = cases.unit[row[example]]
    groups = {name: each.among(kept) for name, each in cases.groups.items()}
    groups[columns.stem] = Groups(cluster, cluster_names(columns)).among(example)
    weights = cases.row_weights
    spread = replace(
        cases,
        rows=cases.rows[row],
        unit=unit,
        row_weights=SharedWeights(
            weights.values[row] * share, weights.kind, share / weights.copies
        ),
        views={name: view.subset(kept) for name, view in cases.views.items()},
        groups=groups,
        origin=cases.origin[kept],
    )
    return spread, share
