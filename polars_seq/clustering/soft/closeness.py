"""How close everyone is to the medoids of any partition: representativeness and memberships."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.clustering.soft.columns import NOISE, stem_of
from polars_seq.clustering.soft.shares import (
    MOST_EXACT,
    USUAL_SAMPLE,
    check_exponent,
    check_noise,
    shares_from,
    with_noise,
)
from polars_seq.core.columns.adding import add_columns
from polars_seq.core.errors import SeqError, real_number, warn
from polars_seq.core.frames import one_column
from polars_seq.core.ties import exceeds
from polars_seq.core.typing import AnyFrame, Array, Floats, Frame, Integers
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.pair_sums import largest_distance

_MOST_CLUSTERS = 1000


def representativeness(
    frame: Frame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    max_distance: float | None = None,
    prefix: str = "",
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add ``representativeness_1`` and so on: 1 less the scaled distance to each cluster's medoid.

    It is 1 at the medoid and 0 at the largest distance (Helske, Helske and Chihaya 2024). Unlike
    memberships, all are low for a person who is like no cluster.

    Parameters
    ----------
    cluster
        Any column of groups. Rows with a null get values too, so a column that labels only some
        chosen rows makes those the medoids. Text without numbers is numbered in sorted order.
    max_distance
        The distance that counts as 0. By default, the largest between any two people.
    sample
        Find the medoids, and the largest distance, among this many people of each cluster. By
        default all are used up to 20,000 distinct sequences, and else 2,000, with a warning.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.pam(2)
    >>> careers.seq.representativeness()["representativeness_2"].max()
    1.0
    """
    stem = stem_of(prefix, "representativeness")
    if max_distance is not None:
        max_distance = real_number("max_distance", max_distance, positive=True)
    found = _medoids_of(frame, cluster, distance, sample, seed)
    cases = found.cases
    farthest = float(found.distances[:, cases.weight > 0].max())
    if max_distance is None:
        max_distance = max(largest_distance(cases.view.subset(found.searched)), farthest) or 1.0
    elif exceeds(np.array(farthest), max_distance):
        raise SeqError(
            f"max_distance={max_distance:g} is below a distance to a medoid, {farthest:g}. Raise "
            "it, or leave it out."
        )
    names = [f"{stem}_{number}" for number in found.numbers]
    columns = map(cases.per_unit, names, 1 - found.distances / max_distance)
    return add_columns(frame, columns, inputs=cases.inputs, overwrite=overwrite)


def medoid_memberships(
    frame: Frame,
    cluster: str = "cluster",
    *,
    m: float = 1.5,
    noise: float | None = None,
    distance: str | None = None,
    prefix: str = "",
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Frame:
    """Add ``membership_1`` and so on to a partition, from the distances to its medoids.

    `m` and `noise` are those of `fuzzy_clara`, and the other parameters those of
    `representativeness`.

    Examples
    --------
    >>> careers = ps.datasets.careers(60, periods=24).seq.om().seq.ward(2)
    >>> careers.seq.medoid_memberships().columns[-2:]
    ['membership_1', 'membership_2']
    """
    stem = stem_of(prefix)
    m = check_exponent(m)
    noise = check_noise(noise)
    found: _Medoids = _medoids_of(frame, cluster, distance, sample, seed)
    names = [f"{stem}_{label}" for label in [*found.numbers, *([NOISE] if noise else [])]]
    columns = map(found.cases.per_unit, names, shares_from(with_noise(found.distances, noise), m))
    return add_columns(frame, columns, inputs=found.cases.inputs, overwrite=overwrite)


@dataclass(frozen=True)
class _Medoids:
    cases: Cases
    numbers: list[int]
    distances: Floats
    """Medoids by units."""
    searched: Integers
    """The units with a weight, or those of them that were sampled."""


def _medoids_of(
    frame: AnyFrame, cluster: str, distance: str | None, sample: int | None, seed: int
) -> _Medoids:
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(frame, distance, by=[cluster])
    levels = cases.groups[cluster].levels.drop_nulls()
    if len(levels) > _MOST_CLUSTERS:
        raise SeqError(
            f"{cluster!r} has {len(levels):,} values, and the limit is {_MOST_CLUSTERS:,} "
            "clusters. Name a column of clusters."
        )
    if sample is None and np.count_nonzero(cases.weight) > MOST_EXACT:
        sample = USUAL_SAMPLE
        warn(
            f"With over {MOST_EXACT:,} distinct sequences, each medoid is that of {sample:,} "
            "people of its cluster. Set their number with sample=."
        )
    parts = [part.sample(sample, seed) for part in cases.split([cluster])]
    medoids = [
        part.origin[find_medoids(part.view, part.groups[cluster], part.weight)[0]]
        for part in parts
        if not part.groups[cluster].levels.has_nulls()
    ]
    if not medoids:
        raise SeqError(f"No row with a distance and a weight has a value in {cluster!r}.")
    numbers = _numbers_of(levels)[cases.groups[cluster].codes[medoids]].tolist()
    distances = cases.view.block(np.array(medoids)).astype(np.float64)
    return _Medoids(cases, numbers, distances, np.concatenate([part.origin for part in parts]))


def _numbers_of(levels: pl.Series) -> Array:
    """Return the clusters' own numbers, which `name_clusters` keeps, or else count from 1."""
    own = levels.cast(pl.String).str.extract(r"^([0-9]{1,9})(?: |$)").cast(pl.Int64)
    is_numbered = not own.has_nulls() and own.is_unique().all()
    return own.to_numpy() if is_numbered else np.arange(1, len(levels) + 1)
